"""Sparse couplings between spins or unit vectors."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quiesce.annealing.constrained.entries import reduced, spread
from quiesce.annealing.options import Options
from quiesce.annealing.plan import TIE, Plan, largest_biases
from quiesce.annealing.schedules import Measures
from quiesce.annealing.sparse import spins
from quiesce.golden.rotor.network import Floats


class SparseCouplings:
    """A checked J, and biases h of shape (units, dim), or for spins (units, problems).

    `matrix` is real or complex CSR, with an entry for each coupled pair; or BSR, with a block for
    each. States may have more components than `dim`. A scalar then acts on each, a complex number
    on each pair and a block on each group of `dim`, while the biases act on the first `dim` alone.
    See `Couplings` for the methods that the dense layout shares.
    """

    def __init__(self, matrix: Any, biases: Floats, dim: int = 1) -> None:
        self.matrix, self.biases, self.units, self.dim = matrix, biases, len(biases), dim
        self.phases = matrix.dtype.kind == "c"
        self.group = dim if self.phases or matrix.format == "bsr" else 1
        self.degrees = np.diff(matrix.indptr)

    def columns(self, states: Floats) -> NDArray[Any]:
        """States of shape (units, any dim), as the columns that `matrix` multiplies."""
        if self.matrix.format == "csr":
            return np.ascontiguousarray(states).view(self.matrix.dtype)
        groups = states.reshape(self.units, -1, self.dim)
        return groups.swapaxes(1, 2).reshape(self.units * self.dim, -1)

    def states(self, columns: NDArray[Any]) -> Floats:
        """The inverse of `columns`."""
        if self.matrix.format == "csr":
            return np.ascontiguousarray(columns).view(np.float64)
        return columns.reshape(self.units, self.dim, -1).swapaxes(1, 2).reshape(self.units, -1)

    def of_units(self, kept: NDArray[np.bool_], biases: Floats) -> "SparseCouplings":
        """The couplings among these units, with their rows of other `biases`."""
        rows = np.flatnonzero(np.repeat(kept, self.matrix.shape[0] // self.units))
        matrix = self.matrix.tocsr()[rows][:, rows]
        matrix = matrix.tobsr((self.dim,) * 2) if self.matrix.format == "bsr" else matrix
        return SparseCouplings(matrix, biases[kept], self.dim)

    def times(self, states: Floats) -> Floats:
        """J·v for each unit."""
        return self.states(self.matrix @ self.columns(states))

    def fields(self, states: Floats) -> Floats:
        """J·v + h for each unit."""
        fields = self.times(states)
        fields[:, : self.dim] += self.biases
        return fields

    def energy(self, states: Floats) -> float:
        linear = np.einsum("ik,ik", states[:, : self.dim], self.biases)
        return float(np.einsum("ik,ik", states, self.fields(states)) + linear) / 2

    @functools.cached_property
    def values(self) -> Floats:
        """The couplings, in the shape that a `SharedNetwork` gives them."""
        data = self.matrix.data
        return data if data.ndim == 3 else data[:, None].view(np.float64)

    @functools.cached_property
    def magnitudes(self) -> Floats:
        """For each coupling, the most by which it lengthens a vector."""
        data = self.matrix.data
        return np.linalg.norm(data, 2, axis=(1, 2)) if data.ndim == 3 else np.abs(data)

    @functools.cached_property
    def sizes(self) -> Floats:
        """Each unit's largest coupling; or its largest bias, if it has no couplings; or else 1."""
        largest = reduced(np.maximum, self.matrix, self.magnitudes)
        sizes = np.where(largest > 0, largest, np.abs(largest_biases(self.biases)[:, 0]))
        return np.where(sizes > 0, sizes, 1)

    @functools.cached_property
    def ratios(self) -> Floats:
        """Each coupling's magnitude, over its unit's size."""
        return self.magnitudes / spread(self.matrix, self.sizes)

    @functools.cached_property
    def ties(self) -> Floats:
        return TIE * reduced(np.add, self.matrix, self.magnitudes)

    def plan(self, options: Options) -> tuple[Plan, Measures]:
        return spins.plan(self, options)

    def doubts(self, plan: Plan) -> tuple[Floats, Floats]:
        # Between spins, whole numbers are meant to their last digit.
        whole = bool(plan.step and np.all(self.values % 1 == 0))
        return plan.lost + whole * plan.rounding.error * self.degrees, self.sizes
