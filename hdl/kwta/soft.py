"""The soft output: the network's equilibrium at a finite gain, by bisection on its own lanes."""

from typing import Any

from amaranth import C, Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from quiesce.golden.kwta import timing
from quiesce.golden.kwta.packets import WEIGHT_FRACTION_BITS
from quiesce.golden.kwta.params import RANGE_BITS
from quiesce.golden.kwta.tables import checksum
from quiesce.hdl.kwta.messages import Messages, Op, pushed
from quiesce.hdl.kwta.neuron import tanh
from quiesce.hdl.kwta.parts import bundle
from quiesce.hdl.lib.pipeline import adder_tree, gate, narrowed, ram, register, strobes, taps

_OUTPUT_CLOCK = 4 + timing.INTERPOLATE_CLOCKS  # after a row's address: the key, key − θ, x and v
SEND_CLOCKS = _OUTPUT_CLOCK + 2  # from `room` to a token


class SoftOutput(wiring.Component):
    """Takes one list, a key in each clock, and gives the tokens of its weights.

    θ starts at the weakest winner. Each sweep over the list bisects it toward Σv = 2K − N, with
    v = tanh((key − θ)/2T), and a last sweep sends (v + 1)/2. After a hardware reset every lane adds
    up its table. `started` then rises, with `broken` if the sum is wrong.
    """

    i: stream.Interface
    room: Signal
    o: stream.Interface
    finished: Signal
    started: Signal
    broken: Signal

    def __init__(self, messages: Messages) -> None:
        self._core = messages.core
        super().__init__(
            {
                "i": In(pushed(messages.token)),
                "room": In(1),
                "o": Out(pushed(messages.token)),
                **{name: Out(1) for name in ("finished", "started", "broken")},
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, core, given, shape = Module(), self._core, self.i.payload, self._core.soft_table
        opens, closes = (self.i.valid & (given.op == op) for op in (Op.OPEN, Op.CLOSE))
        ticket = register(m, given.ticket, "ticket", when=opens)
        place = given.word[: core.index_bits]
        key = bundle(
            value=given.code.shift_left(core.soft_fraction) >> ticket.temperature,
            place=place,
            won=given.mask.bit_select(place[: core.beat_bits], 1),
        )
        key, comes = register(m, key, "key"), Signal()
        m.d.sync += comes.eq(self.i.valid & (given.op == Op.ITEM) & (place <= ticket.last))

        theta = Signal(signed(max(core.key_bits, RANGE_BITS) + core.soft_fraction + 2))
        sends, again = Signal(), Signal(init=1)  # a sweep is due
        ramp = Signal(shape.table_bits, init=(1 << shape.table_bits) - 1)
        summed = _OUTPUT_CLOCK + core.lane_bits
        valid, rows = self._sweep(m, again, sends, ticket.last, ramp.all(), summed + 2)
        outputs = [self._lane(m, n, key, comes, theta, rows) for n in range(core.lanes)]

        part = adder_tree(m, [v for v, _ in outputs], "total")
        odd = adder_tree(m, [odd for _, odd in outputs], "odd")
        total = Signal(signed(len(part) + max(core.index_bits, shape.table_bits)), reset_less=True)
        odds = Signal(len(odd) + shape.table_bits, reset_less=True)
        with m.If(valid[summed]):
            m.d.sync += total.eq(gate(~rows[summed].first, total) + part)
            m.d.sync += odds.eq(gate(~rows[summed].first, odds) + odd)
        balance = register(m, (ticket.count << 1) - ticket.last - 1, "balance")
        enough = register(m, (total >> shape.fraction_bits) >= balance, "enough")
        swept = valid[summed + 2] & rows[summed + 2].final

        move = Signal(core.soft_steps, reset_less=True)
        m.d.sync += [again.eq(closes), self.finished.eq(swept & sends)]
        with m.If(~self.started):  # take a key of zero round the far ends of the table's segments
            far_end = Cat(C(1, shape.segment_bits), ramp).as_signed()
            m.d.sync += [ramp.eq(ramp + 1), theta.eq(far_end), self.started.eq(swept)]
            found = register(m, total + odds, "found")
            m.d.sync += self.broken.eq(swept & (found != core.lanes * checksum(shape)))
        with m.Elif(opens):
            m.d.sync += [theta.eq((1 << len(key.value)) - 1), move.eq(1 << (len(move) - 1))]
        with m.Elif(swept):
            m.d.sync += [theta.eq(theta + Mux(enough, move, -move)), move.eq(move >> 1)]
            m.d.sync += [again.eq(~sends), sends.eq(move[0])]
        with m.Elif(comes & key.won & (key.value < theta)):
            m.d.sync += theta.eq(key.value)

        lane = rows[_OUTPUT_CLOCK].place[: core.lane_bits]
        v = register(m, Cat(v for v, _ in outputs).word_select(lane, len(outputs[0][0])), "sent")
        token, is_item = self.o.payload, valid[_OUTPUT_CLOCK + 1] & sends
        m.d.comb += [
            self.o.valid.eq((again & sends) | is_item),
            token.op.eq(Mux(is_item, Op.ITEM, Op.OPEN)),
            token.ticket.eq(ticket),
            token.ticket.count.eq(ticket.last + 1),
            token.word.eq(Cat(v[:-1], ~v[-1]) << (WEIGHT_FRACTION_BITS - len(v))),
        ]
        return m

    def _sweep(
        self, m: Module, start: Value, by_key: Value, last: Value, checked: Value, clocks: int
    ) -> tuple[Value, list[Any]]:
        """A row in each clock, or a key in each clock that the writer has room; by clock."""
        core = self._core
        busy, first, place = Signal(), Signal(), Signal(core.index_bits)
        goes = busy & (self.room | ~by_key)
        last_row = self.started & (place[core.lane_bits :] == last[core.lane_bits :])
        final = last_row & (~by_key | (place[: core.lane_bits] == last[: core.lane_bits]))
        final = Mux(self.started, final, checked)
        m.d.sync += [busy.eq(start | (busy & ~(goes & final))), first.eq(start)]
        with m.If(goes):
            m.d.sync += place.eq(gate(~final, place + Mux(by_key, 1, core.lanes)))
        live = Cat(~last_row | (last[: core.lane_bits] >= n) for n in range(core.lanes))
        row = bundle(place=place, first=first, final=final, live=live)
        return strobes(m, goes, clocks + 1, "valid")[1:], taps(m, row, clocks + 1, "row")[1:]

    def _lane(
        self, top: Module, n: int, key: Any, comes: Value, theta: Value, rows: list[Any]
    ) -> tuple[Value, Value]:
        """A lane's v on `_OUTPUT_CLOCK`, and the bit that its check adds."""
        core, shape = self._core, self._core.soft_table
        top.submodules[f"lane_{n}"] = m = Module()
        write, read = ram(m, "keys", len(key.value), core.rows)
        m.d.comb += [
            write.en.eq(comes & (key.place[: core.lane_bits] == n)),
            write.addr.eq(key.place[core.lane_bits :]),
            write.data.eq(key.value),
            read.addr.eq(rows[0].place[core.lane_bits :]),
        ]
        distance = register(
            m, register(m, gate(self.started, read.data), "key") - theta, "distance"
        )
        x = register(m, narrowed(distance, shape.fraction_bits + RANGE_BITS), "x")
        return tanh(m, shape, x, C(0, 0), rows[_OUTPUT_CLOCK - 1].live[n])
