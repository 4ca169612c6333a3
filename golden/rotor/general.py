"""The bit-true general activation: f(U) for rotors of any dimension."""

from typing import Any

from numba import types

from quiesce._support import lanes
from quiesce._support.jit import by_types, inlined
from quiesce._support.lanes import i64, where
from quiesce.golden.rotor.batch import Batch, Formats
from quiesce.golden.rotor.tables import Table


@by_types
def _whole_unit(components: Any, join: Any, value: Any) -> Any:
    """A value of a unit's rows, joined across the lanes if these hold its components."""
    if components == types.none:
        return lambda components, join, value: value
    return lambda components, join, value: join(value)


@inlined
def _length_factor(form: Formats, table: Table, square: Any, power: Any) -> tuple[Any, Any]:
    """g(|U|²), and the shift from u·g to a state, where U = u·2^power and `square` is Σu²."""
    point = form.work_bits - 1
    fraction_bits = point - form.table_bits
    top = lanes.bit_length(square | (1 << (2 * point - 4))) - 1
    mantissa = (square >> (top - point)) & ((1 << point) - 1)
    octave = max(top + 2 * power, table.low)
    octave = where(octave >= table.high, table.high - 2 + (octave & 1), octave)
    entry = ((octave - table.low) << form.table_bits) + (mantissa >> fraction_bits)
    fall = lanes.take(table.drops, entry) * (mantissa & ((1 << fraction_bits) - 1))
    g = lanes.take(table.values, entry) - ((fall + (1 << (fraction_bits - 1))) >> fraction_bits)
    return g, min(max(top >> 1, 0 - power) + (point - form.state_bits), 2 * point)


@inlined
def activate(form: Formats, table: Table, batch: Batch, scale: Any, exponent: Any) -> None:
    """Block-normalise the sums, scale them to u, look up g(|U|²), and rescale u by it."""
    sums, targets, point = batch.sums, batch.targets, form.work_bits - 1
    top, peak = lanes.bits(sums) - 1, lanes.like(0, sums)
    for k in range(form.dim):
        peak |= sums[k, 0] ^ (sums[k, 0] >> top)
    length = lanes.bit_length(i64(_whole_unit(batch.components, lanes.or_across, peak)))
    squares = i64(lanes.like(0, sums))
    for k in range(form.dim):
        normal = (sums[k, 0] << (top - length)) >> (top - point)
        targets[k, 0] = u = (normal * scale + (1 << (point - 1))) >> point
        squares += i64(u) * i64(u)
    square = _whole_unit(batch.components, lanes.sum_across, squares)
    g, shift = _length_factor(form, table, square, length + exponent)
    for k in range(form.dim):
        targets[k, 0] = (((lanes.like(targets[k, 0], sums) * g) >> shift) + 1) >> 1
