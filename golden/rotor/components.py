"""Vector networks whose couplings act alike on all components.

A vector problem has few reads and many components. So for these networks the kernel's lanes hold
one unit's components, and its rows are units. Every bit is the same as with a read in each lane.
"""

import dataclasses
import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from quiesce._support.lanes import aligned_zeros
from quiesce.golden.rotor.batch import Batch, Components
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.quantise import DITHER, FixedNetwork, Ints, Longs
from quiesce.golden.rotor.sums import ByUnit

_FULL_LANES = 8  # with this many components, lanes along them are as quick for any number of reads
_BY_ROW = "states", "before", "sent", "signs", "kept"  # fields of a `Batch`
_BY_READ = "noise", "levels", "energies", "goals"


def expand(
    starts: Longs, sources: Ints, couplings: NDArray[Any], active: int, dim: int
) -> sparse.csr_array:
    """The matrix with a row for each component, in which each coupling acts on the first `active`.

    A coupling is one number; or two, for a complex one, which acts on each pair of components; or
    a square block, which acts on each group of that size.
    """
    if dim == 1:
        return sparse.csr_array((couplings.ravel(), sources, starts), (len(starts) - 1,) * 2)
    if couplings.shape[1:] == (2,):
        real, imaginary = couplings.T
        couplings = np.stack([real, -imaginary, imaginary, real], axis=1).reshape(-1, 2, 2)
    size, units = couplings.shape[1], len(starts) - 1
    shape = (units * size,) * 2
    one = sparse.bsr_array((couplings.reshape(-1, size, size), sources, starts), shape).tocoo()
    firsts = np.arange(0, active, size)[:, None]
    places = tuple((x // size * dim + x % size + firsts).ravel() for x in one.coords)
    matrix = sparse.csr_array((np.tile(one.data, len(firsts)), places), (units * dim,) * 2)
    matrix.eliminate_zeros()
    return matrix


@dataclasses.dataclass(frozen=True, eq=False)
class SharedNetwork:
    """A network that stores each coupling once. It also has the members of a `FixedNetwork`.

    Its core has no keeper.

    Attributes:
        couplings: Of shape (entries, 1), (entries, 2) or (entries, size, size); see `expand`.
        active: The components that the couplings act on. The others' sums are their biases.
    """

    unit_starts: Longs  # (units + 1,)
    unit_sources: Ints
    couplings: Ints
    active: int
    biases: Longs  # (rows,)
    mantissas: Ints
    exponents: Ints
    shifts: Ints

    @property
    def dim(self) -> int:
        return len(self.biases) // len(self.exponents)

    @functools.cached_property
    def expanded(self) -> FixedNetwork:
        entries = self.unit_starts, self.unit_sources, self.couplings.ravel()
        if self.dim > 1:
            matrix = expand(*entries[:2], self.couplings, self.active, self.dim)
            entries = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data
        return FixedNetwork(*entries, self.biases, self.mantissas, self.exponents, self.shifts)

    def __getattr__(self, name: str) -> Any:
        if name not in ("starts", "sources", "weights", "largest_sum"):
            raise AttributeError(name)
        return getattr(self.expanded, name)

    def width(self, reads: int) -> int:
        """1 where the lanes hold components."""
        whole = self.couplings.ndim == 2 and self.dim > 1 and self.dim.bit_count() == 1
        few = self.dim >= _FULL_LANES or reads <= self.dim
        return 1 if whole and few else self.expanded.width(reads)

    def work(self, reads: int) -> int:
        return self.couplings.size * (self.dim if self.width(reads) > 1 else 1)

    def running(self, core: RotorCore, batch: Batch, reads: int) -> FixedNetwork:
        return self.expanded

    def by_components(self, core: RotorCore, batch: Batch, stages: Longs) -> tuple[ByUnit, Batch]:
        """The network, and a view of a batch of one read, with a row for each unit."""
        narrow = core.work_bits <= 16 and self._largest_field * core.sent_limit < 2**30
        kind = np.int32 if narrow and np.abs(self.biases).max() < 2**30 else np.int64
        biases, lane = aligned_zeros((len(self.exponents), self.dim), kind), np.arange(self.dim)
        biases[:] = self.biases.reshape(biases.shape)
        signs = np.array([np.ones(self.dim), lane % 2 * 2 - 1]) * (lane < self.active)
        noisy = int(np.flatnonzero(stages[:, DITHER]).max(initial=-1)) + 1
        batch = batch._replace(
            **{name: getattr(batch, name).reshape(biases.shape) for name in _BY_ROW},
            **{name: np.repeat(getattr(batch, name), self.dim, axis=-1) for name in _BY_READ},
            sums=aligned_zeros((1, self.dim), kind),
            targets=aligned_zeros((1, self.dim), np.int32),
            biases=biases,
            components=Components(self.dim, lane[None].astype(np.int32), signs.astype(kind), noisy),
        )
        real, imaginary, *_ = *np.ascontiguousarray(self.couplings.T), None
        rows = self.biases, self.mantissas, self.exponents, self.shifts
        return ByUnit(self.unit_starts, self.unit_sources, real, imaginary, *rows), batch

    @functools.cached_property
    def _largest_field(self) -> int:
        totals = np.append(0, np.cumsum(np.abs(self.couplings), dtype=np.int64))
        return int(np.diff(totals[self.unit_starts * self.couplings.shape[1]]).max())
