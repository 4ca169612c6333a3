"""The board's end of the serial link, from the UART's pins to the core's ports."""

from fractions import Fraction
from itertools import pairwise
from typing import Any

from amaranth import ClockDomain, DomainRenamer, Module, ResetInserter, Signal
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from quiesce.boards.link import uart
from quiesce.boards.link.responder import Responder
from quiesce.boards.link.streams import BeatCrossing, Narrower, Stuffer, Unstuffer, Widener
from quiesce.boards.protocol import FRAME_ESCAPE, PACKET_ESCAPE
from quiesce.hdl.lib.stream import PacketCore, packet_stream, request_stream


class LinkedCore(wiring.Component):
    """A core behind a UART.

    The link runs in the `sync` domain, whose clock sets the baud rate, and the core runs on
    `core_clock`. The two need not be related, so the link is never the core's critical path.
    `rate` is bits a `sync` clock, and `depth` the bytes in each of the two buffers.
    """

    rx: Signal
    tx: Signal
    core_clock: Signal

    def __init__(self, design: PacketCore, identity: bytes, rate: Fraction, depth: int) -> None:
        self._design, self._identity, self._rate, self._depth = design, identity, rate, depth
        super().__init__({"rx": In(1, init=1), "tx": Out(1, init=1), "core_clock": In(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.responder = responder = Responder(self._identity, self._depth)
        self._connect_pins(m, responder)
        self._connect_core(m, responder)
        return m

    def _connect_pins(self, m: Module, responder: Responder) -> None:
        m.submodules.receiver = receiver = uart.Receiver(self._rate)
        m.submodules.poll_unstuffer = polls = Unstuffer(FRAME_ESCAPE)
        m.submodules.answer_stuffer = answers = Stuffer(FRAME_ESCAPE)
        m.submodules.transmitter = transmitter = uart.Transmitter(self._rate)
        m.d.comb += [receiver.line.eq(self.rx), self.tx.eq(transmitter.line)]
        m.d.comb += [polls.i.valid.eq(receiver.o.valid), polls.i.payload.eq(receiver.o.payload)]
        wiring.connect(m, polls.o, responder.polls)
        wiring.connect(m, responder.answers, answers.i)
        wiring.connect(m, answers.o, transmitter.i)

    def _connect_core(self, m: Module, responder: Responder) -> None:
        domain: Any = ClockDomain("core")
        m.domains += domain
        m.d.comb += domain.clk.eq(self.core_clock)
        m.submodules.core_reset = FFSynchronizer(
            ~responder.running, domain.rst, o_domain="core", init=1, stages=3
        )
        core = self._design
        m.submodules.core = DomainRenamer("core")(core)
        requests, out_bytes = request_stream(core.parameters), core.parameters.out_bytes
        inward = {
            "request_unstuffer": Unstuffer(PACKET_ESCAPE),
            "widener": Widener(requests),
            "request_crossing": BeatCrossing(requests, i_domain="sync", o_domain="core"),
        }
        outward = {
            "reply_crossing": BeatCrossing(
                packet_stream(out_bytes), i_domain="core", o_domain="sync"
            ),
            "narrower": Narrower(out_bytes),
            "reply_stuffer": Stuffer(PACKET_ESCAPE),
        }
        for name, stage in (inward | outward).items():
            m.submodules[name] = ResetInserter(~responder.running)(stage)
        stages: list[Any] = [*inward.values(), core, *outward.values()]
        wiring.connect(m, responder.requests, stages[0].i)
        for before, following in pairwise(stages):
            wiring.connect(m, before.o, following.i)
        wiring.connect(m, stages[-1].o, responder.replies)
