"""From real constraints and penalties to the integers that a core holds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quiesce.golden.rotor.constraints import widths
from quiesce.golden.rotor.constraints.network import Constraints, Penalty
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.quantise import FixedNetwork, Ints, Longs, columns_of

_SHARE_LIMIT = (1 << (widths.SHARE_BITS - 1)) - 1
_OCTAVE = 1 << widths.OCTAVE_FRACTION
_FIELD_BITS = 8, 14  # the least and the usual bits below a field of 1, in a cost
_LONGEST_SHIFT = 63


class FixedConstraints(NamedTuple):
    """The terms of each unit, in compressed sparse rows; and then a value for each constraint."""

    starts: Longs  # (units + 1,)
    rows: Ints
    coefficients: Ints  # a, times a whole factor for each row
    shares: Ints  # their top `SHARE_BITS`, rounded
    origins: Ints  # the sum that steers, when every unit is off
    bounds: Longs  # b, times the same factor
    bases: Ints  # the shift that gives a stiffness of 1, with `OCTAVE_FRACTION`
    equal: NDArray[np.bool_]
    shift: int  # of the costs


def shares_of(core: RotorCore, coefficients: NDArray[np.integer]) -> Longs:
    """The top bits of each coefficient."""
    dropped, wide = core.coefficient_bits - widths.SHARE_BITS, coefficients.astype(np.int64)
    return (wide + (1 << dropped >> 1)) >> dropped if dropped > 0 else wide << -dropped


def row_limits(coefficient_bits: int, sent_bits: int) -> tuple[int, int]:
    """The most that the size of a coefficient may be, and the sum of the sizes in its row."""
    total = 1 << (widths.REACH_BITS - max(0, sent_bits - 6))
    largest, total = (
        (n << coefficient_bits) >> widths.SHARE_BITS for n in (_SHARE_LIMIT, total - 1)
    )
    return largest, total


def _factors(core: RotorCore, system: Constraints) -> Longs:
    """For each row, the largest factor that fits. Small coefficients get exact shares."""
    sizes = np.abs(system.matrix.data)
    largest, total = row_limits(core.coefficient_bits, core.sent_bits)
    most = np.minimum(
        largest // system.by_row(np.maximum, sizes), total // system.by_row(np.add, sizes)
    )
    exact = 1 << max(0, core.coefficient_bits - widths.SHARE_BITS)
    return np.where(most >= exact, most - most % exact, most)


def _cost_shift(core: RotorCore, network: FixedNetwork, step: float) -> int:
    """The shift that leaves a field of 1 its usual bits, or fewer if the largest cost needs it."""
    field = math.log2(core.sent_limit / step) + widths.COST_FRACTION
    largest = math.log2(1 + network.largest_sum(core) + int(np.abs(network.biases).max()))
    needed = largest + widths.COST_FRACTION - (widths.COST_BITS - 1)
    shift = min(max(field - _FIELD_BITS[1], needed), field - _FIELD_BITS[0])
    return min(max(math.ceil(shift), 0), _LONGEST_SHIFT)


def quantise_constraints(
    core: RotorCore, system: Constraints, network: FixedNetwork, step: float
) -> tuple[FixedNetwork, FixedConstraints]:
    """Round constraints that are within `row_limits`, for symmetric weights that count in `step`.

    Returns the network too, with gains that undo the shift of the costs.
    """
    factors, terms = _factors(core, system), system.matrix.tocsc()
    coefficients, bounds = terms.data * factors[terms.indices], system.bounds * factors
    shift = _cost_shift(core, network, step)
    field = core.sent_limit / step * 2.0 ** (widths.COST_FRACTION - shift)
    share = 2.0 ** (widths.SHARE_BITS - core.coefficient_bits)  # of a coefficient of 1
    octaves = np.log2((factors * share * system.scales()) ** 2 * 4 * core.sent_limit / field)
    constraints = FixedConstraints(
        terms.indptr.astype(np.int64),
        terms.indices.astype(np.int32),
        coefficients.astype(np.int32),
        shares_of(core, coefficients).astype(np.int32),
        np.rint(-bounds * share * 2 * core.sent_limit).astype(np.int32),
        bounds.astype(np.int64),
        np.clip((octaves + 0.5) * _OCTAVE, 0, (1 << widths.BASE_BITS) - 1).astype(np.int32),
        system.equal.astype(np.bool_),
        shift,
    )
    exponents = network.exponents + np.int32(shift - widths.COST_FRACTION)
    return network._replace(exponents=exponents), constraints


def _power_code(values: Floats) -> Floats:
    """The n for which (1 << n) >> 1 is nearest."""
    return np.log2(np.maximum(2 * values, 1))


def quantise_penalties(core: RotorCore, penalties: Sequence[Penalty]) -> Longs:
    """The nearest codes, of shape (reads or 1, stages, columns)."""
    given = Penalty(*columns_of(penalties).reshape(len(Penalty._fields), -1, len(penalties)))
    flip = _SHARE_LIMIT * 2 * core.sent_limit >> widths.EXCESS_DROP
    columns = (
        np.log2(given.stiffness) * 2**widths.STIFFNESS_FRACTION,
        given.rate * 2**widths.RATE_FRACTION,
        given.self_term * 2**widths.SELF_TERM_FRACTION,
        given.up * _OCTAVE,
        given.down * _OCTAVE,
        _power_code(given.feedback * _OCTAVE / widths.EASING_RATIO),
        _power_code(given.push * flip / 2**widths.PUSH_STEP),
    )
    counts = 1 << np.array(widths.PENALTY_BITS)
    least = -counts // 2 * (np.arange(len(counts)) == widths.STIFFNESS)
    return np.clip(np.rint(np.stack(columns, axis=-1)), least, least + counts - 1).astype(np.int64)
