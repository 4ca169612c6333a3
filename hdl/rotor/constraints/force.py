"""One channel's forces: from its constraints' common modes to what a unit's sum must lose."""

from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed

from quiesce.golden.rotor.constraints import widths
from quiesce.golden.rotor.params import (
    ASK_CLOCKS,
    COST_CLOCKS,
    FORCE_BITS,
    FORCE_CLOCKS,
    RAM_CLOCKS,
    RotorCore,
)
from quiesce.hdl.lib.pipeline import delay, gate, narrowed, register

# Clocks after a term's own state
ANSWERED = ASK_CLOCKS + RAM_CLOCKS  # its constraint has been read
_CLIPPED = ANSWERED + 2  # z₀ and z₁ have been clipped, and added
_NARROWED = _CLIPPED + 2  # their sum has been shifted, and saturated
_FINE_BITS = 3  # of a shift that takes two clocks


class Term(NamedTuple):
    """What all the channels share of a term, each at its time after the unit's own state."""

    share: Value  # at ANSWERED − 1
    equal: Value  # at ANSWERED
    valid: Value  # at FORCE_CLOCKS − 2
    opens: Value  # at FORCE_CLOCKS − 1: no earlier term of its row has come


def force(
    m: Module, core: RotorCore, term: Term, own: Value, self_term: Value, mode: Value, shift: Value
) -> Value:
    """Σ share·(z₀ + z₁)·2^−shift over a row's terms, FORCE_CLOCKS after the last one's `own` state.

    z₀ and z₁ are the `mode` as it would be with the unit off and on, with a `self_term` that comes
    a clock after the state. `mode` and `shift` come at ANSWERED.
    """
    point = widths.SELF_TERM_FRACTION
    half = 1 << (point - 1)
    level = register(m, own + core.sent_limit, "level", core.sent_bits)
    full = self_term.shift_left(core.sent_bits) - self_term.shift_left(1)  # self_term·2·sent_limit
    span = register(m, (full + half)[point:], "span", len(self_term) + core.sent_bits - point)
    below = register(m, self_term * level, "below")
    off = register(m, (below + half)[point:], "off", len(span))
    on = register(m, (Cat(Const(half - 1, point), span) - below)[point:], "on", len(span))
    z0 = register(m, mode - register(m, term.share * off, "to_off"), "z0")
    z1 = register(m, mode + register(m, term.share * on, "to_on"), "z1")
    equal = register(m, term.equal, "equal")
    both = register(m, gate(equal | ~z0[-1], z0) + gate(equal | ~z1[-1], z1), "both")

    # Half of the shift comes before the product, and half after it.
    first = delay(m, register(m, (shift + 1)[1:], "first_shift"), _CLIPPED - ANSWERED - 1, "first")
    mean = register(m, both >> first, "shifted")
    mean = register(m, narrowed(mean, widths.FACTOR_BITS), "mean")
    product = register(m, delay(m, term.share, _NARROWED - ANSWERED + 1, "share") * mean, "product")
    second = delay(m, shift[1:], _NARROWED + 1 - ANSWERED, "second")
    part = register(m, gate(term.valid, product >> second), "part")
    total = Signal(signed(FORCE_BITS), name="force", reset_less=True)
    m.d.sync += total.eq(Mux(term.opens, 0, total) + part)
    return total


def field(
    m: Module, core: RotorCore, on: Value, shift: Value, total: Value, forces: Value
) -> Value:
    """A row's `total` in the forces' units, less its `forces`, `core.penalty_latency` after it.

    While the unit is not `on`, `shift` must undo the change of units.
    """
    cost = total.shift_left(widths.COST_FRACTION) >> shift[_FINE_BITS:].shift_left(_FINE_BITS)
    cost = register(m, register(m, cost, "rough_cost") >> shift[:_FINE_BITS], "fine_cost")
    shape = signed(max(widths.COST_BITS, len(total)))
    cost = register(m, Mux(on, narrowed(cost, widths.COST_BITS), cost), "cost", shape)
    cost = delay(m, cost, core.penalty_latency - 1 - COST_CLOCKS, "late_cost")
    early = core.sum_latency + core.penalty_latency - (core.state_latency + FORCE_CLOCKS)
    difference = cost - delay(m, forces, early, "late_force")
    if core.field_bits > FORCE_BITS:
        difference = Mux(on, difference[:FORCE_BITS].as_signed(), difference)
    return register(m, difference, "field", signed(core.field_bits))
