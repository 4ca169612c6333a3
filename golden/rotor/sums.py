"""The bit-true sum of a row, bias + Σ weight·sent, in any layout of couplings."""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from quiesce._support import lanes
from quiesce._support.jit import by_types, inlined
from quiesce._support.lanes import u32
from quiesce.golden.rotor.batch import Batch
from quiesce.golden.rotor.dense import kernel as dense
from quiesce.golden.rotor.quantise import FixedNetwork, Ints, Longs


class ByUnit(NamedTuple):
    """A `FixedNetwork` with a row for each unit, whose couplings act on all its components."""

    starts: Longs
    sources: Ints
    weights: Ints
    imaginary: Ints | None  # the weights' other parts, if they are complex
    biases: Longs
    mantissas: Ints
    exponents: Ints
    shifts: Ints


@by_types
def own_bias(shared: Any, own: Any, row: Any) -> Any:
    """A row's bias: a vector if the reads have their own, and else one number."""
    if own == types.none:
        return lambda shared, own, row: shared[row]
    return lambda shared, own, row: own[row, 0]


@inlined
def bias(network: Any, batch: Batch, row: int) -> Any:
    """A row's bias in each read."""
    return lanes.like(own_bias(network.biases, batch.biases, row), batch.sums)


@inlined
def add_couplings(network: FixedNetwork, row: int, values: Any, total: Any) -> Any:
    """`total` + Σ weight·value over a sparse row, in the type of `total`."""
    zero = total & 0
    for at in range(np.uint64(network.starts[row]), np.uint64(network.starts[row + 1])):
        total += (values[u32(network.sources[at]), 0] | zero) * network.weights[at]
    return total


@inlined
def _unit_sums(network: ByUnit, imaginary: Any, batch: Any, unit: int) -> Any:
    """The sums of a unit's components. A complex weight acts on each pair of them."""
    real = turned = lanes.like(0, batch.sums)
    for at in range(np.uint64(network.starts[unit]), np.uint64(network.starts[unit + 1])):
        sent = lanes.like(batch.sent[u32(network.sources[at]), 0], batch.sums)
        real += sent * network.weights[at]
        if imaginary is not None:
            turned += sent * imaginary[at]
    signs = batch.components.signs
    return bias(network, batch, unit) + real * signs[0, 0] + lanes.swap_pairs(turned) * signs[1, 0]


@by_types
def row_sum(network: Any, batch: Any, row: Any) -> Any:
    """bias + Σ weight·sent. A sweep asks for the rows in order."""
    if network.instance_class is ByUnit:
        return lambda network, batch, row: _unit_sums(network, network.imaginary, batch, row)
    if network.instance_class is dense.Running:
        return lambda network, batch, row: (
            bias(network, batch, row) + dense.field(network, batch.sums, row)
        )
    return lambda network, batch, row: add_couplings(
        network, row, batch.sent, bias(network, batch, row)
    )
