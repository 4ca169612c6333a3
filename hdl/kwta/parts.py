"""Small circuits that several blocks of the KWTA core use."""

from collections.abc import Sequence
from typing import Any

from amaranth import C, Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from quiesce.golden.kwta.timing import GROUP, MANY_LANES
from quiesce.hdl.kwta.messages import pushed
from quiesce.hdl.lib.pipeline import copies, delay, ram, register, strobes


def exceeds(a: Value, b: Value) -> Value:
    """`a > b`, as the borrow of one carry chain. Yosys adds a test for equality to `>`."""
    return (b - a)[-1]


def bundle(**fields: Any) -> Any:
    """Values as the fields of one."""
    layout = data.StructLayout({name: value.shape() for name, value in fields.items()})
    return layout(Cat(fields.values()))


def groups(bits: Any) -> list[Value]:
    """Bits in groups that one look-up table takes."""
    return [Cat(bits[first : first + GROUP]) for first in range(0, len(bits), GROUP)]


def named(m: Module, value: Any, name: str) -> Any:
    """`value` as a wire. Amaranth builds a bare expression anew wherever it is used."""
    wire = Signal(value.shape(), name=name)
    m.d.comb += wire.eq(value)
    return wire


def small_sum(values: Sequence[Value], most: int) -> Value:
    """A sum that is at most `most`, by a tree of adders."""
    if len(values) <= 1:
        return values[0] if values else C(0, 1)
    half = len(values) // 2
    return (small_sum(values[:half], most) + small_sum(values[half:], most))[: most.bit_length()]


def ones(bits: Value) -> Value:
    """The number of ones in one group, from a table."""
    if len(bits) <= 1:
        return bits.any()
    table = Cat(C(value.bit_count(), GROUP) for value in range(1 << len(bits)))
    return C.cast(table).bit_select(Cat(C(0, 2), bits), len(bits).bit_length())


def count_ones(m: Module, bits: Any, name: str) -> Value:
    """The number of ones, `timing.count_clocks` later."""
    parts, most = [register(m, ones(group), name) for group in groups(bits)], GROUP
    while len(parts) > 1:
        most = min(4 * most, len(bits))
        fours = (parts[first : first + 4] for first in range(0, len(parts), 4))
        parts = [register(m, small_sum(four, most), name) for four in fours]
    return parts[0]


def ram_delay(m: Module, value: Value, clocks: int, name: str) -> Value:
    """`delay`, by up to 16 clocks, in a RAM."""
    write, read = ram(m, name, value.shape(), 16)
    ahead, behind = Signal(4, init=clocks - 1), Signal(4)
    m.d.sync += [ahead.eq(ahead + 1), behind.eq(behind + 1)]
    m.d.comb += [write.en.eq(1), write.addr.eq(ahead), write.data.eq(value), read.addr.eq(behind)]
    return read.data


def regrouped(
    m: Module,
    name: str,
    writes: Value,
    at: Value,
    values: list[Value],
    place: Value,
    count: int,
    lean: bool,
) -> list[Value]:
    """A RAM that is written `values` at a time, and read `count` at a time.

    `at` and `place` number those groups. Where the reads are the wider, it has a bank for each part
    of one. Many banks lie far apart, so each few get their own copy of what they share.
    `timing.regroup_clocks` has the latency.
    """
    bank_bits, part_bits = (
        max(a // b, 1).bit_length() - 1 for a, b in [(count, len(values)), (len(values), count)]
    )
    given = bundle(bank=at[:bank_bits], address=at[bank_bits:], word=Cat(values))
    address, words = place[part_bits:], []
    for bank in range(1 << bank_bits):
        if count < MANY_LANES:
            near, reads, enable = given, address, writes & (given.bank == bank)
        else:
            if bank % 2 == 0:
                [near], [reads] = copies(m, given, 1, name), copies(m, address, 1, f"{name}_place")
            enable = strobes(m, writes & (given.bank == bank), 1, f"{name}_writes")[1]
        write, read = ram(m, f"{name}_{bank}", len(given.word), 1 << len(address))
        m.d.comb += [write.en.eq(enable), write.addr.eq(near.address), write.data.eq(near.word)]
        m.d.comb += read.addr.eq(reads)
        words.append(delay(m, read.data, 1 - lean, f"{name}_word"))
    word, bits = Cat(words), len(values[0])
    part = delay(m, place[:part_bits], 2 - lean + (count >= MANY_LANES), f"{name}_part")
    while len(part):  # a quarter of the word in each clock
        part, quarter = part[:-2], part[-2:]
        word = register(m, word.word_select(quarter, len(word) >> len(quarter)), f"{name}_picked")
        part = register(m, part, f"{name}_part")
    return [word.word_select(n, bits) for n in range(count)]


class Queue(wiring.Component):
    """A FIFO whose output comes from a register, and not from its slow RAM.

    Nothing stops a write: the sender watches `level`, the words in the RAM a clock ago, and keeps
    it below `depth`, a power of two. `timing.queue_clocks` has the latency.

    A RAM that is `far` from its reader cannot be stalled in time, and nor can the register after
    it. It feeds a second, short queue, for as long as that has plenty of room. A `lean`
    queue has no register after its RAM, and is deep enough not to be built of flip-flops.
    """

    _NEAR_DEPTH = 16

    i: stream.Interface
    o: stream.Interface
    level: Signal

    def __init__(self, layout: Any, depth: int, far: bool = False, lean: bool = False) -> None:
        depth = max(depth, self._NEAR_DEPTH) if lean else depth
        self._layout, self._depth, self._far, self._lean = layout, depth, far, lean
        super().__init__(
            {
                "i": In(pushed(layout)),
                "o": Out(stream.Signature(layout)),
                "level": Out(range(depth)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, i, o = Module(), self.i, self.o
        write, read = ram(m, "words", self._layout, self._depth)
        m.d.comb += [write.en.eq(i.valid), write.data.eq(i.payload)]
        m.d.sync += [write.addr.eq(write.addr + i.valid), self.level.eq(write.addr - read.addr)]
        waiting, fetches = named(m, write.addr != read.addr, "waiting"), Signal()
        with m.If(fetches):
            m.d.sync += read.addr.eq(read.addr + 1)

        if self._far:
            m.submodules.near = near = Queue(self._layout, self._NEAR_DEPTH)
            wiring.connect(m, near.o, wiring.flipped(o))
            m.d.comb += [
                fetches.eq(waiting & ~near.level[-1]),
                near.i.valid.eq(strobes(m, fetches, 2, "fetched")[-1]),
                near.i.payload.eq(register(m, read.data, "word")),
            ]
            return m

        fetched, moves = Signal(), ~o.valid | o.ready
        if self._lean:
            m.d.comb += [read.en.eq(moves), fetches.eq(moves & waiting), o.payload.eq(read.data)]
            with m.If(moves):
                m.d.sync += o.valid.eq(waiting)
            return m

        m.d.comb += [read.en.eq(moves | ~fetched), fetches.eq(read.en & waiting)]
        with m.If(read.en):
            m.d.sync += fetched.eq(waiting)
        with m.If(moves):
            m.d.sync += o.valid.eq(fetched)
        m.d.comb += o.payload.eq(register(m, read.data, "word", when=moves & fetched))
        return m
