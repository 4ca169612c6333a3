"""The bit-true activation: from a unit's sums to its targets, f(U)."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from quiesce._support import lanes
from quiesce._support.jit import by_types, inlined
from quiesce._support.lanes import clip, i32, where
from quiesce.golden.rotor import general
from quiesce.golden.rotor.batch import Batch, Formats
from quiesce.golden.rotor.params import GAIN_FRACTION, GUARD_BITS
from quiesce.golden.rotor.tables import DIRECT_RANGE_BITS


class Direct(NamedTuple):
    """A direct `Table`. Its own type lets a kernel compile only the activation that it uses."""

    values: NDArray[Any]  # of the states' type
    low: int
    high: int


@inlined
def gain_over_t(form: Formats, network: Any, unit: int, beta: Any, exponent: Any) -> Any:
    """gain/T as (mantissa, exponent), with the mantissa's top 1 at bit work_bits − 2."""
    product = ((network.mantissas[unit] + (1 << GAIN_FRACTION)) * beta) >> GAIN_FRACTION
    carry = product >> (form.work_bits - 1)
    return product >> carry, network.exponents[unit] + exponent + carry


@inlined
def direct_entry(form: Formats, total: Any, scale: Any, exponent: Any, sum_bits: int) -> Any:
    """Shift a sum of `sum_bits` to the table's range, saturate, and scale it to an index."""
    top = form.table_bits + GUARD_BITS - 1
    shift = exponent + (top + form.work_bits - DIRECT_RANGE_BITS)
    left, right = clip(shift, 0, top) & 31, clip(0 - shift, 0, sum_bits - 1)
    low, high = i32(-1 << top), i32((1 << top) - 1)
    drop, middle = (form.work_bits - 1 + GUARD_BITS) & 31, i32(1 << (form.table_bits - 1))
    coarse = i32(clip(total >> right, low, high))
    field = clip(i32(coarse << left), low, high)
    return i32((i32(field * i32(scale)) >> drop) + middle)


@inlined
def direct_value(table: Direct, entry: Any) -> Any:
    """tanh at an index. It is odd and soon saturates, so a short run of the table gives it all."""
    near = min(max(entry, 2 * table.low - 1 - entry), table.high)
    value = lanes.take_near(table.values, near, table.low, table.high)
    return where(entry < table.low, 0 - value, value)


@inlined
def _direct(form: Formats, table: Direct, batch: Batch, scale: Any, exponent: Any) -> None:
    entry = direct_entry(form, batch.sums[0, 0], scale, exponent, lanes.bits(batch.sums))
    batch.targets[0, 0] = direct_value(table, lanes.like(entry, batch.states))


@by_types
def activate(form: Any, table: Any, batch: Any, scale: Any, exponent: Any) -> Any:
    """Fill `batch.targets` from `batch.sums`, for this gain/T."""
    chosen = _direct if table.instance_class is Direct else general.activate
    return lambda form, table, batch, scale, exponent: chosen(form, table, batch, scale, exponent)
