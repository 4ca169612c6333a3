"""The bit-true arithmetic of the constrained rule, which `kernel.sweep` calls. See `network`.

A row's multiplier is held divided by its stiffness, and is added into its sum, so that a term reads
one number and a shift. The stiffness is a power of two, and moves by one octave a sweep at most.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quiesce._support import lanes
from quiesce._support.jit import compiled, inlined
from quiesce._support.lanes import aligned_zeros, clip, i16, i32, i64, u32, where
from quiesce.golden.rotor import sums, update
from quiesce.golden.rotor.batch import Batch, Formats
from quiesce.golden.rotor.constraints.quantise import FixedConstraints
from quiesce.golden.rotor.constraints.widths import (
    COST_BITS,
    COST_FRACTION,
    DOWN,
    EASING_RATIO,
    EXCESS_DROP,
    FACTOR_BITS,
    FEEDBACK,
    INFEASIBLE,
    MULTIPLIER_BITS,
    MULTIPLIER_DROP,
    OCTAVE_FRACTION,
    PUSH,
    PUSH_STEP,
    RATE,
    RATE_FRACTION,
    SELF_TERM,
    SELF_TERM_FRACTION,
    SHIFT_BITS,
    STIFFNESS,
    STIFFNESS_FRACTION,
    UP,
    WEIGHT_BITS,
)
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.quantise import FixedNetwork, Ints, Longs

WIDTH = 32  # reads in a batch
_FEW_TERMS = 4  # so few take less time than a wrong guess at whether any read moved
_LONGEST_SHIFT, _HEAVIEST = (1 << SHIFT_BITS) - 1, (1 << WEIGHT_BITS) - 1
_FACTOR_END, _MULTIPLIER_END = 1 << (FACTOR_BITS - 1), 1 << (MULTIPLIER_BITS - 1)
_STEP_DROP = RATE_FRACTION + MULTIPLIER_DROP - EXCESS_DROP


class Terms(NamedTuple):
    """Each unit's coefficients in some of the rows, in compressed sparse rows."""

    starts: Longs
    rows: Ints
    coefficients: Ints


class Exact(NamedTuple):
    """The rows in lowest terms, which tell feasibility as the core's do. Most then fit 16 bits."""

    terms: Terms
    bounds: Longs
    wide_terms: Terms  # of the others, which are numbered apart
    wide_rows: Ints


class RowSums(NamedTuple):
    """What several reads hold of their constraints, in the narrowest types that serve."""

    soft: Ints  # (rows, reads): the sum that steers, with the multiplier
    shifts: NDArray[np.int8]  # (rows, 2, reads): the stiffness, before and after a product
    exact: NDArray[np.int16]  # (rows, reads): Σ coefficient·x − bound of the signs, or its sign
    wide: Longs  # (wide rows, reads): the same
    multipliers: Ints
    weights: NDArray[np.int16]
    penalties: NDArray[np.int16]  # (stages, columns, reads)
    energy: Longs  # (reads,): of the signs
    broken: Ints  # (reads,): the rows that they broke in the last sweep; −1 before the first
    easing: NDArray[np.int16]  # (reads,)
    sum_bits: int  # that hold any unit's couplings' sum; 64 unless its bias also fits 32
    sign_bits: int  # and that sum over signs


@compiled
def lowest_terms(system: FixedConstraints) -> Exact:
    """Undo the factors by which the rows fill the core's coefficients."""
    starts, rows, coefficients = system.starts, system.rows, system.coefficients
    divisors, reach = np.abs(system.bounds), np.abs(system.bounds)
    for term in range(len(rows)):
        row, size = rows[term], abs(coefficients[term])
        reach[row] += size
        if size != divisors[row] and divisors[row] != 1:
            divisors[row] = math.gcd(divisors[row], size)
    places, wide_rows, count = np.full(len(reach), -1), np.empty(len(reach), np.int32), 0
    bounds = system.bounds.copy()
    for row in range(len(reach)):
        divisors[row] = max(divisors[row], 1)
        bounds[row] //= divisors[row]
        if reach[row] >= divisors[row] << 15:
            places[row], wide_rows[count], count = count, row, count + 1
    least, wide = coefficients.copy(), Terms(starts.copy(), rows.copy(), coefficients.copy())
    for unit in range(len(starts) - 1):
        end = wide.starts[unit]
        for term in range(starts[unit], starts[unit + 1]):
            least[term] = coefficients[term] / divisors[rows[term]]
            wide.rows[end], wide.coefficients[end] = places[rows[term]], least[term]
            end += places[rows[term]] >= 0
        wide.starts[unit + 1] = end
    return Exact(Terms(starts, rows, least), bounds, wide, wide_rows[:count])


def row_sums(
    core: RotorCore, network: FixedNetwork, system: FixedConstraints, batch: Batch, penalties: Any
) -> tuple[Exact, RowSums]:
    """The memories before a first sweep, in which every unit counts as off."""
    rows, width, exact = len(system.bounds), len(batch.energies), lowest_terms(system)

    def memory(dtype: Any, *shape: int, start: Any = 0) -> NDArray[Any]:
        array = aligned_zeros((*shape, width), dtype)
        array[...] = start
        return array

    def bits(largest: int) -> int:
        return 64 if largest + np.abs(biases).max() >= 2**31 else 32 if largest >= 2**15 else 16

    batch.sent[...] = -core.sent_limit
    biases = network.biases[:, None] if batch.biases is None else batch.biases
    off = 2 * biases.sum(axis=0) - core.sent_limit * network.weights.sum(dtype=np.int64)
    couplings = network.largest_sum(core)
    return exact, RowSums(
        memory(np.int32, rows, start=system.origins[:, None]),
        memory(np.int8, rows, 2),
        memory(np.int16, rows, start=-exact.bounds[:, None]),
        memory(np.int64, len(exact.wide_rows), start=-exact.bounds[exact.wide_rows, None]),
        memory(np.int32, rows),
        memory(np.int16, rows),
        penalties,
        memory(np.int64, start=off),
        memory(np.int32, start=-1),
        memory(np.int16),
        bits(couplings),
        bits(-(-couplings // core.sent_limit)),
    )


@inlined
def _terms(system: Any, unit: int) -> range:
    return range(np.uint64(system.starts[unit]), np.uint64(system.starts[unit + 1]))


@inlined
def _couplings(network: FixedNetwork, unit: int, values: Any, bits: int) -> Any:
    """Σ weight·value, added up in so many bits, since the narrowest type is the fastest."""
    zero = values[unit, 0] & 0
    if bits == 16:
        return i64(sums.add_couplings(network, unit, values, i16(zero)))
    if bits == 32:
        return i64(sums.add_couplings(network, unit, values, i32(zero)))
    return sums.add_couplings(network, unit, values, i64(zero))


@inlined
def _shifted(total: Any, shift: int, bits: int) -> Any:
    """(total << COST_FRACTION) >> shift, saturated, for a total of so many bits."""
    right, left = clip(shift - COST_FRACTION, 0, bits - 1), max(COST_FRACTION - shift, 0) & 31
    end = 1 << (COST_BITS - 1)
    return min(i32(clip(total >> right, -end >> left, end >> left)) << left, end - 1)


@inlined
def _cost(network: FixedNetwork, batch: Batch, state: RowSums, unit: int, shift: int) -> Any:
    """A unit's sum, in the narrowest type that holds it, as a cost."""
    zero, bias = batch.levels[0] & 0, sums.own_bias(network.biases, batch.biases, unit)
    if network.starts[unit] == network.starts[unit + 1]:
        return zero + _shifted(bias, shift, 64)
    if state.sum_bits == 16:
        total = i32(sums.add_couplings(network, unit, batch.sent, i16(zero)))
    elif state.sum_bits == 32:
        total = sums.add_couplings(network, unit, batch.sent, zero)
    else:
        return _shifted(sums.add_couplings(network, unit, batch.sent, i64(zero)) + bias, shift, 64)
    return _shifted(total + i32(bias), shift, 32)


@inlined
def field(
    form: Formats,
    network: FixedNetwork,
    system: FixedConstraints,
    batch: Batch,
    state: RowSums,
    stage: int,
    unit: int,
) -> Any:
    """A unit's cost, less the forces of its rows. It wraps in 32 bits."""
    limit, self_term = (1 << (form.sent_bits - 1)) - 1, state.penalties[stage, SELF_TERM, 0]
    half = 1 << (SELF_TERM_FRACTION - 1)
    below = i32((self_term * (i16(batch.sent[unit, 0]) + limit) + half) >> SELF_TERM_FRACTION)
    above = i32((self_term * (2 * limit) + half) >> SELF_TERM_FRACTION) - below
    total, lean = _cost(network, batch, state, unit, system.shift), above - below
    for term in _terms(system, unit):
        row, share = u32(system.rows[term]), system.shares[term]
        soft, first = state.soft[row, 0], state.shifts[row, 0, 0]
        if system.equal[row]:
            mode = max((soft + soft + lean * share) >> first, -_FACTOR_END)
        else:
            mode = (max(soft - below * share, 0) + max(soft + above * share, 0)) >> first
        total -= (min(mode, _FACTOR_END - 1) * share) >> state.shifts[row, 1, 0]
    return total


@inlined
def add_move(system: FixedConstraints, state: RowSums, unit: int, change: Any) -> None:
    """Add the change in what a unit sends to the sums of its rows."""
    terms = _terms(system, unit)
    if len(terms) <= _FEW_TERMS or lanes.any_of(change):
        for term in terms:
            state.soft[u32(system.rows[term]), 0] += i32(change) * system.shares[term]


@inlined
def add_flips(
    form: Formats, network: FixedNetwork, exact: Exact, batch: Batch, state: RowSums
) -> None:
    """After a sweep, add each change of sign to the exact sums and to the energy."""
    energy, narrow, wide = state.energy[0], exact.terms, exact.wide_terms
    for unit in range(len(batch.states)):
        sign = i16(update.full_scale(batch.states[unit, 0], 1))
        flip = (sign - batch.signs[unit, 0]) >> 1
        if not lanes.any_of(flip):
            continue
        batch.signs[unit, 0] = sign
        for term in _terms(narrow, unit):
            state.exact[u32(narrow.rows[term]), 0] += flip * narrow.coefficients[term]
        for term in _terms(wide, unit):
            state.wide[u32(wide.rows[term]), 0] += i32(flip) * wide.coefficients[term]
        energy -= 4 * sums.own_bias(network.biases, batch.biases, unit) * i64(flip)
        if network.starts[unit] < network.starts[unit + 1]:
            pull = _couplings(network, unit, batch.signs, state.sign_bits)
            energy -= pull * (flip * (4 * ((1 << (form.sent_bits - 1)) - 1)))
    state.energy[0] = energy
    for place in range(len(exact.wide_rows)):
        state.exact[exact.wide_rows[place], 0] = clip(state.wide[place, 0], -1, 1)


@inlined
def review(system: FixedConstraints, state: RowSums, stage: int) -> Any:
    """After a sweep, step each row's multiplier and weight. Returns the score of the signs."""
    penalty, last = state.penalties[stage], state.broken[0]
    rate, up, down = i32(penalty[RATE, 0]), penalty[UP, 0], 0 - penalty[DOWN, 0]
    push, step = (1 << penalty[PUSH, 0]) >> 1 << PUSH_STEP, (1 << penalty[FEEDBACK, 0]) >> 1
    easing = clip(state.easing[0] + where(last == 0, EASING_RATIO * step, 0 - step), 0, _HEAVIEST)
    common = easing - (penalty[STIFFNESS, 0] << (OCTAVE_FRACTION - STIFFNESS_FRACTION))
    slew, broken = i16(where(last < 0, _LONGEST_SHIFT, 1)), last & 0
    for row in range(len(system.bounds)):
        equal = int(system.equal[row])
        side, multiplier = clip(state.exact[row, 0], -equal, 1), state.multipliers[row, 0]
        soft = state.soft[row, 0] - (multiplier << MULTIPLIER_DROP)
        excess = clip((soft >> EXCESS_DROP) + side * push, -_FACTOR_END, _FACTOR_END - 1)
        multiplier += (excess * rate + (1 << (_STEP_DROP - 1))) >> _STEP_DROP
        weight = clip(state.weights[row, 0] + where(side == 0, down, up), 0, _HEAVIEST)

        old = i16(state.shifts[row, 0, 0] + state.shifts[row, 1, 0])
        new = clip((common - weight + system.bases[row]) >> OCTAVE_FRACTION, 0, _LONGEST_SHIFT)
        new = clip(new, old - slew, old + slew)
        multiplier = where(new < old, multiplier >> 1, multiplier)
        multiplier = where(old < new, multiplier + multiplier, multiplier)
        multiplier = clip(multiplier, -_MULTIPLIER_END * equal, _MULTIPLIER_END - 1)

        state.soft[row, 0] = soft + (multiplier << MULTIPLIER_DROP)
        state.shifts[row, 0, 0], state.shifts[row, 1, 0] = (new + 1) >> 1, new >> 1
        state.multipliers[row, 0], state.weights[row, 0] = multiplier, weight
        broken = where(side == 0, broken, broken + 1)
    state.broken[0], state.easing[0] = broken, easing
    return where(broken == 0, state.energy[0], i64(broken) + INFEASIBLE)
