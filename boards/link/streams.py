"""The steps between a buffer of bytes and a core's ports: delimiting, width and clock domain."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from quiesce.boards.protocol import LAST, LITERAL
from quiesce.hdl.lib.stream import packet_stream

BYTES = stream.Signature(8)


class Converter(wiring.Component):
    """A component with one stream in and one out."""

    i: stream.Interface
    o: stream.Interface

    def __init__(self, i: stream.Signature, o: stream.Signature) -> None:
        super().__init__({"i": In(i), "o": Out(o)})


class Stuffer(Converter):
    """`protocol.stuff` in hardware: packets of single bytes in, delimited bytes out."""

    def __init__(self, escape: int) -> None:
        self._escape = escape
        super().__init__(packet_stream(1), BYTES)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o = self.i, self.o
        marked = Signal()  # this byte ends a packet, and that has been announced
        escaped = Signal()  # the byte sent last was an escape
        announcing = i.payload.last & ~marked
        m.d.comb += o.valid.eq(i.valid)
        with m.If(escaped):
            m.d.comb += o.payload.eq(Mux(announcing, LAST, LITERAL))
        with m.Else():
            m.d.comb += o.payload.eq(Mux(announcing, self._escape, i.payload.data))
        with m.If(o.valid & o.ready):
            m.d.sync += escaped.eq(o.payload == self._escape)
            with m.If(o.payload != self._escape):
                m.d.sync += marked.eq(announcing)
                m.d.comb += i.ready.eq(~announcing)
        return m


class Unstuffer(Converter):
    """The inverse of `Stuffer`. Whatever came before, a packet's ending puts it back in step."""

    def __init__(self, escape: int) -> None:
        self._escape = escape
        super().__init__(BYTES, packet_stream(1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o = self.i, self.o
        escaped = Signal()
        is_escape, is_mark = i.payload == self._escape, escaped & (i.payload == LAST)
        m.d.comb += [
            i.ready.eq(o.ready),
            o.valid.eq(i.valid & ~is_escape & ~is_mark),
            o.payload.data.eq(Mux(escaped, self._escape, i.payload)),
        ]
        with m.If(i.valid & i.ready):
            m.d.sync += escaped.eq(is_escape)
            with m.If(~is_escape):
                m.d.sync += o.payload.last.eq(is_mark)
        return m


class Widener(Converter):
    """Collects single bytes into the `beats` of a stream, first byte lowest.

    A packet's end ends its beat, and `keep`, if the stream has it, says which bytes were filled.
    """

    def __init__(self, beats: stream.Signature) -> None:
        super().__init__(packet_stream(1), beats)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o = self.i, self.o
        beat = Signal.like(o.payload.data, reset_less=True)
        filled = Signal(len(beat) // 8)  # a 1 for each byte that the beat holds
        m.d.comb += [o.valid.eq(filled[-1] | o.payload.last), i.ready.eq(~o.valid)]
        m.d.comb += o.payload.data.eq(beat)
        if "keep" in o.payload.shape().members:
            m.d.comb += o.payload.keep.eq(filled)
        for n in range(len(filled)):
            with m.If(~filled[n] & ~o.payload.last):  # each empty byte takes what is offered
                m.d.sync += beat.word_select(n, 8).eq(i.payload.data)
        with m.If(i.valid & i.ready):
            m.d.sync += [filled.eq(Cat(1, filled)), o.payload.last.eq(i.payload.last)]
        with m.If(o.valid & o.ready):
            m.d.sync += [filled.eq(0), o.payload.last.eq(0)]
        return m


class Narrower(Converter):
    """Hands on each beat as single bytes, lowest first."""

    def __init__(self, beat_bytes: int) -> None:
        self._beat_bytes = beat_bytes
        super().__init__(packet_stream(beat_bytes), packet_stream(1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o = self.i, self.o
        index = Signal(range(self._beat_bytes))
        final = index == self._beat_bytes - 1
        m.d.comb += [
            o.valid.eq(i.valid),
            o.payload.data.eq(i.payload.data.word_select(index, 8)),
            o.payload.last.eq(i.payload.last & final),
            i.ready.eq(o.ready & final),
        ]
        with m.If(o.valid & o.ready):
            m.d.sync += index.eq(Mux(final, 0, index + 1))
        return m


class BeatCrossing(Converter):
    """Carries beats between unrelated clocks, one at a time. Reset both sides together.

    Only a toggle is synchronised. The payload stays on `i`, as the stream rules demand, until the
    far side has registered it. `i.ready` and all of `o` come straight from registers.
    """

    def __init__(self, beats: stream.Signature, *, i_domain: str, o_domain: str) -> None:
        self._i_domain, self._o_domain = i_domain, o_domain
        super().__init__(beats, beats)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o = self.i, self.o
        near, far = m.d[self._i_domain], m.d[self._o_domain]
        offered, offered_far = Signal(name="offered"), Signal(name="offered_far")
        taken, taken_near = Signal(name="taken"), Signal(name="taken_near")
        m.submodules.offer = FFSynchronizer(offered, offered_far, o_domain=self._o_domain)
        m.submodules.take = FFSynchronizer(taken, taken_near, o_domain=self._i_domain)

        waiting = Signal()
        near += i.ready.eq(0)
        with m.If(~waiting & i.valid & ~i.ready):
            near += [waiting.eq(1), offered.eq(~offered)]
        with m.If(waiting & (offered == taken_near)):
            near += [waiting.eq(0), i.ready.eq(1)]

        capture = Signal()
        beat = Signal.like(o.payload, reset_less=True)
        m.d.comb += o.payload.eq(beat)
        far += capture.eq((offered_far != taken) & ~o.valid & ~capture)
        with m.If(capture):
            far += [beat.eq(i.payload), o.valid.eq(1), taken.eq(~taken)]
        with m.Elif(o.ready):
            far += o.valid.eq(0)
        return m
