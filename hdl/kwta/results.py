"""Keeps what the network finds, and gives it out in the order in which the lists came."""

from typing import Any

from amaranth import C, Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from quiesce.golden.kwta.timing import MANY_LANES, is_lean, regroup_clocks
from quiesce.hdl.kwta.messages import Messages, message, pushed
from quiesce.hdl.kwta.parts import Queue, regrouped
from quiesce.hdl.kwta.winners import Sides, give_winners
from quiesce.hdl.lib.pipeline import copies, delay, gate, ram, register, strobes

_QUEUE_DEPTH = 32  # half of it is for the beats on their way


class Results(wiring.Component):
    """Each sweep writes its rows' `sides`, and the last one's stand when the list `stops`.

    `outcome` is that of the oldest list that the picker has not `closed`, two clocks after that.
    """

    sides: stream.Interface
    stops: stream.Interface
    winners: stream.Interface
    closed: Signal
    outcome: Any

    def __init__(self, messages: Messages) -> None:
        self._core, self._messages = (core := messages.core), messages
        slot = range(core.network_slots)
        sides = message(row=range(core.rows), slot=slot, flags=data.ArrayLayout(2, core.lanes))
        stop = message(
            slot=slot,
            last=range(core.beats),
            dense=1,
            places=range(core.capacity + 1),
            outcome=messages.outcome,
        )
        super().__init__(
            {
                "sides": In(pushed(sides)),
                "stops": In(pushed(stop)),
                "winners": Out(stream.Signature(messages.winners)),
                "closed": In(1),
                "outcome": Out(messages.outcome),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, core, messages = Module(), self._core, self._messages
        lean, comes, given = is_lean(core), self.sides.valid, self.sides.payload
        if core.lanes >= MANY_LANES:  # they come from all over the chip
            comes, [given] = strobes(m, comes, 1, "comes")[1], copies(m, given, 1, "given")
        m.submodules.queue = queue = Queue(messages.winners, _QUEUE_DEPTH, lean=lean)
        wiring.connect(m, queue.o, wiring.flipped(self.winners))
        slot, closing = Signal.like(given.slot), Signal.like(given.slot, name="closing")
        m.d.sync += closing.eq(closing + self.closed)
        m.d.comb += self.outcome.eq(self._recall(m, "outcomes", closing + self.closed).outcome)

        # Go through the beats of each list in turn, once it has stopped.
        stop, stopped = self._recall(m, "stops", slot), Signal(core.network_slots)
        sending, number, waited = Signal(), Signal(range(core.beats)), Signal()
        goes, last = sending & ~queue.level[-1], number == stop.last
        m.d.sync += waited.eq(self._is_set(m, stopped, slot, ~sending) & ~waited)
        with m.If(waited):
            m.d.sync += [sending.eq(1), stopped.bit_select(slot, 1).eq(0)]
        with m.If(goes):
            m.d.sync += [
                sending.eq(~last),
                number.eq(gate(~last, number + 1)),
                slot.eq(slot + last),
            ]
        with m.If(self.stops.valid):
            m.d.sync += stopped.bit_select(self.stops.payload.slot, 1).eq(1)

        width, place = core.keys_per_beat, Cat(given.row, given.slot)
        flags = regrouped(
            m, "sides", comes, place, list(given.flags), Cat(number, slot), width, lean
        )
        clocks, decided = regroup_clocks(core.lanes, width, lean), ~stop.outcome.undecided
        first, last, dense, decided = delay(
            m, Cat(number == 0, last, stop.dense & decided, decided), clocks, "marks"
        )
        sides = Sides(
            strobes(m, goes, clocks, "goes")[-1],
            first,
            last,
            gate(decided, Cat(flag[0] for flag in flags)),
            gate(decided, Cat(flag[1] & ~flag[0] for flag in flags)),
            -stop.places if core.network_slots == 1 else delay(m, -stop.places, clocks, "places"),
            dense,
            C(0),
        )
        restart = int(messages.blank_heads) if core.radix_select else None
        wiring.connect(m, give_winners(m, messages, sides, False, restart), queue.i)
        return m

    def _is_set(self, m: Module, flags: Value, slot: Value, steady: Value) -> Value:
        """A slot's flag, while the slot is `steady`. Where lists take turns, it is a clock late."""
        if self._core.interleaved:
            low = len(slot) // 2
            group = gate(steady, flags.word_select(slot[low:], 1 << low))
            flags, slot = Signal(len(group), name="flags"), slot[:low]
            m.d.sync += flags.eq(group)
        return flags.bit_select(slot, 1) & steady

    def _recall(self, m: Module, name: str, slot: Value) -> Any:
        """What a list stopped with, two clocks after its `slot` is given."""
        stop = self.stops.payload
        if self._core.network_slots == 1:
            return register(m, stop, name, when=self.stops.valid)
        write, read = ram(m, name, stop.shape(), self._core.network_slots)
        m.d.comb += [write.en.eq(self.stops.valid), write.addr.eq(stop.slot), write.data.eq(stop)]
        m.d.comb += read.addr.eq(slot)
        return register(m, read.data, name)
