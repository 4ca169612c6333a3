"""A dense network in the integers that a core holds."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quiesce._support.lanes import aligned_zeros
from quiesce.golden.rotor.dense.blocks import Blocks
from quiesce.golden.rotor.dense.kernel import TYPES, WIDTH, Running
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.quantise import Ints, Longs

_LINE = 32  # fields in a cache line, at most


def narrowest(largest: int, *types: Any) -> Any:
    """The first of these integer types that holds ±`largest`."""
    return next(kind for kind in types if largest <= np.iinfo(kind).max)


class DenseNetwork(NamedTuple):
    """A symmetric matrix with a zero diagonal, and its rows' numbers as in a `FixedNetwork`.

    With one plane, every other weight is ±1. With more, −weight, which is J, is a signed number of
    that many bits. Up to `core.parallel` − 1 rows with no couplings may follow the matrix's own.
    """

    weights: NDArray[Any]  # (units, units), of any signed type
    planes: int
    blocks: Blocks
    biases: Longs  # (rows,)
    mantissas: Ints
    exponents: Ints
    shifts: Ints

    def work(self, reads: int) -> int:
        return reads * self.weights.nbytes // 256  # a third of the units change in a sweep

    def _largest_field(self, core: RotorCore) -> int:
        return (len(self.weights) * core.sent_limit) << (self.planes - 1)

    def width(self, reads: int) -> int:
        return WIDTH

    def largest_sum(self, core: RotorCore) -> int:
        return 2**62  # with the widest sums, every dense job shares one compiled kernel

    def running(self, core: RotorCore, batch: Any, reads: int) -> Running:
        units, rows = len(self.weights), len(self.biases)
        size = min(self.weights.itemsize, 4)
        kind = next(
            n
            for n, (weight, total) in enumerate(TYPES)
            if size <= np.dtype(weight).itemsize
            and self._largest_field(core) <= np.iinfo(total).max
        )
        pairs = [(np.zeros((0, 0), weight), np.zeros((0, 0), total)) for weight, total in TYPES]
        pairs[kind] = (
            np.require(self.weights, TYPES[kind][0], ["C", "W"]),
            aligned_zeros((reads, -(-rows // _LINE) * _LINE), TYPES[kind][1]),
        )
        return Running(
            self.biases,
            self.mantissas,
            self.exponents,
            self.shifts,
            kind,
            tuple(pairs),
            self.blocks.horizons(rows),
            batch.sent,
            seen=np.zeros((reads, units), np.int32),
            moved=np.zeros((2, units + 1), np.int32),
            block=aligned_zeros((rows, WIDTH), np.int64),
            first=np.zeros(1, np.int64),
        )
