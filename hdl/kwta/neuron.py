"""One lane of the network: a neuron's Euler step, the tanh table, and the stop's comparators."""

from typing import Any, NamedTuple

from amaranth import Cat, Module, Mux, Value, signed
from amaranth.lib import data

from quiesce.golden.kwta import timing
from quiesce.golden.kwta.params import KwtaCore, TableFormat
from quiesce.golden.kwta.tables import tanh_table
from quiesce.hdl.kwta.parts import ram_delay
from quiesce.hdl.lib.pipeline import all_equal, delay, gate, narrowed, register, rom, taps

WORD_CLOCK = 2  # after a row's address, its stored state has left the RAM
STATE_CLOCK = WORD_CLOCK + 2  # less the common shift, and clipped
_SHIFT_CLOCKS = 2
STORE_CLOCKS = 3 + _SHIFT_CLOCKS  # from v to the next stored state


class Controls(NamedTuple):
    """What all lanes share, each on the clock that needs it. V is the clock of the output v."""

    shift: Value  # WORD_CLOCK: what the last step took from every neuron
    running: Value  # STATE_CLOCK: the state carries over, and leaks
    gain: Value  # V − 2: log₂ λ
    feeds_back: Value  # V − 1
    driven: Value  # V: the input is on
    bisects: Value  # V: the comparators look at the state's sign
    checks: Value  # V: the table is being added up
    step: Value  # V + 2: −log₂ hλ
    stores: Value  # V + 4


class Neuron(NamedTuple):
    """A lane's results: `z` on V + `STORE_CLOCKS`, and the others on V + 1, or zero unless live."""

    z: Value
    x: Value
    v: Value  # with the table's fraction
    slope: Value  # 1 − |v|
    above: Value  # v ≥ 1 − ε
    reaches: Value  # v > −1 + ε
    key: Value


def neuron(
    m: Module, core: KwtaCore, controls: Controls, stored: Value, code: Value, live: Value
) -> Neuron:
    """A step from the `stored` state on `WORD_CLOCK`, and the key's `code` and `live` on V.

        x = clip(z − shift)      v = tanh x      z ← x + hλ·(v + d − x/λ)

    Each stage keeps order: a larger (z, d) never gives a smaller result. A reset switches the input
    off and drops x, which makes the step hℓ = 1, and then hλ is its gain. A half takes the input's
    place, so that the state rounds to zero from both sides.
    """
    clocks, extra, width = timing.tanh_clocks(core.paper_table), core.output_shift, core.state_bits
    x = register(m, narrowed(register(m, stored - controls.shift, "moved"), width), "x")
    kept = taps(m, gate(controls.running, x), clocks - 1, "kept")
    wait = ram_delay if timing.is_lean(core) else delay
    old = wait(m, kept[-1], STORE_CLOCKS, "old")
    v, odd = tanh(m, core.paper_table, x[extra:], kept[1][:extra], controls.feeds_back)

    leak = _shifted(m, kept[-_SHIFT_CLOCKS], controls.gain, "leak")
    key = register(m, gate(controls.driven, Cat(code[:-1], ~code[-1])), "input").as_signed()
    half = register(m, ~controls.driven, "undriven") << (core.reset_shift - 1)
    d = (key.shift_left(core.key_shift).as_unsigned() | half)[: core.state_fraction - 1]
    own = register(m, v - leak, "own", signed(width))
    rate = register(m, own + d.as_signed(), "rate", signed(width))
    stores = controls.stores & delay(m, live, STORE_CLOCKS - 1, "live")
    z = register(m, gate(stores, old + _shifted(m, rate, controls.step, "change")), "z")

    output = v[extra:].as_signed()
    size = Mux(output[-1], output[:-1], ~output[:-1])
    settled = all_equal(Cat(output[-1 - core.settle_bits : -1], ~output[-1]))
    negative, nonzero = delay(m, Cat(x[-1], x.any()), clocks, "sign")
    above = Mux(controls.bisects, nonzero, settled) & ~negative
    results = {
        "x": delay(m, x, clocks, "probed_x"),
        "v": output,
        "slope": size[-core.slope_bits :],
        "above": Mux(controls.checks, odd, above),
        "reaches": ~negative | (~controls.bisects & ~settled),
    }
    held = {name: register(m, gate(live, one), name) for name, one in results.items()}
    return Neuron(z=z, key=key, **held)


def tanh(m: Module, shape: TableFormat, x: Value, low: Value, enable: Value) -> tuple[Value, Value]:
    """`timing.tanh_clocks` after x: v, or 0 unless `enable` a clock before; and its rise's bit 0.

    `low` comes a clock after x, and has further bits of it. They pass through to v, so that close
    states draw apart. If each segment is one bit wide, they need no multiplier.
    """
    table, along_bits = tanh_table(shape), shape.segment_bits + len(low)
    layout = data.StructLayout(
        {"base": shape.fraction_bits, "rise": range(int(table.rise.max()) + 1)}
    )
    one = 1 << shape.fraction_bits
    words = [
        {"base": int(base) % one, "rise": int(rise)} for base, rise in zip(*table, strict=True)
    ]
    read = rom(m, "tanh", layout, words)
    address = Cat(x[shape.segment_bits : -1], ~x[-1])
    if not shape.segment_bits:
        m.d.comb += read.addr.eq(address)
        entry: Any = register(m, read.data, "entry")
        v = Cat(gate(entry.rise, register(m, low, "along")), entry.base, delay(m, x[-1], 2, "sign"))
        return register(m, gate(enable, v), "v").as_signed(), register(m, entry.rise, "odd")

    # The multiplier and the ROM may be far apart, so each has registers that serve it alone.
    m.d.comb += read.addr.eq(address)
    entry = register(m, read.data, "entry")
    along = delay(m, Cat(low, register(m, x[: shape.segment_bits], "along")), 2, "along")
    product = register(m, register(m, entry.rise, "rise") * along, "climb")
    climb = register(m, product[along_bits - len(low) :], "climbed")
    base = Cat(delay(m, entry.base, 3, "base"), delay(m, x[-1], 5, "sign"))
    v = ((base << len(low)) + climb)[: len(base) + len(low)]
    return register(m, gate(enable, v), "v").as_signed(), delay(m, entry.rise[0], 4, "odd")


def _shifted(m: Module, value: Value, by: Value, name: str) -> Value:
    """`_SHIFT_CLOCKS` later, `value` shifted right: by up to 3 places, and then by fours."""
    nearly = register(m, value >> by[:2], f"{name}_nearly")
    return register(m, nearly >> (register(m, by[2:], f"{name}_fours") << 2), name)
