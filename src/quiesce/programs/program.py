"""`Program`: the one form that every file, array and dimod model takes."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from quiesce._support.errors import InputError
from quiesce.annealing.constrained.entries import Flags, largest_entries, row_sums
from quiesce.annealing.constrained.rows import Rows
from quiesce.golden.rotor.network import Floats
from quiesce.programs import ising

INFINITE = 1e20  # a bound from here on is no bound, as in other solvers
_ABSOLUTE = 1.001e-6  # other solvers' tolerance, so that 3 × 0.333333 = 1
_OF_SMALL_ENTRIES = 1e-5  # so that a row of tiny numbers still binds
_OF_LARGE_NUMBERS = 5e-12  # half of the last of the 12 digits that PuLP writes


@dataclasses.dataclass(frozen=True)
class Program:
    """Minimise, or maximise, linear·x + xᵀ·quadratic·x + offset, with lower ≤ matrix·x ≤ upper.

    Attributes:
        quadratic: Need not be symmetric, and may have a diagonal.
        lows, highs: The variables' bounds.
        integral: For each variable, whether it is a whole number.
        weights: For each row, what a unit of violation costs; infinite if the row must hold.
        squared: For each soft row, whether it is the violation's square that costs.
        variables, constraints: Names, where the model has them.
    """

    linear: Floats
    quadratic: sparse.csr_array
    offset: float
    maximise: bool
    matrix: sparse.csr_array
    lower: Floats
    upper: Floats
    weights: Floats
    squared: Flags
    lows: Floats
    highs: Floats
    integral: Flags
    variables: Sequence[Any] | None = dataclasses.field(default=None, repr=False)
    constraints: Sequence[Any] | None = dataclasses.field(default=None, repr=False)

    @classmethod
    def of(
        cls,
        linear: ArrayLike,
        quadratic: Any = None,
        matrix: Any = None,
        lower: ArrayLike = -np.inf,
        upper: ArrayLike = np.inf,
        *,
        lows: ArrayLike = 0,
        highs: ArrayLike = 1,
        integral: ArrayLike = True,
        weights: ArrayLike = np.inf,
        squared: ArrayLike = False,
        offset: float = 0.0,
        maximise: bool = False,
        variables: Sequence[Any] | None = None,
        constraints: Sequence[Any] | None = None,
    ) -> "Program":
        """A checked program, of bits unless told otherwise. One value may stand for all."""
        costs = np.array(linear, float)
        n = len(costs)
        pairs = _canonical((n, n) if quadratic is None else quadratic)
        rows = _canonical((0, n) if matrix is None else matrix)
        m = rows.shape[0]
        program = cls(
            linear=costs,
            quadratic=pairs,
            offset=float(offset),
            maximise=maximise,
            matrix=rows,
            lower=_bounds(lower, m),
            upper=_bounds(upper, m),
            weights=np.full(m, weights, float),
            squared=np.full(m, squared, bool),
            lows=_bounds(lows, n),
            highs=_bounds(highs, n),
            integral=np.full(n, integral, bool),
            variables=variables,
            constraints=constraints,
        )
        program._check()
        return program

    def _check(self) -> None:
        for kind, name, lower, upper in (
            ("variable", self.variable, self.lows, self.highs),
            ("constraint", self.constraint, self.lower, self.upper),
        ):
            empty = ~(lower <= upper) | (lower == np.inf) | (upper == -np.inf)
            if empty.any():
                at = int(empty.argmax())
                raise InputError(
                    f"the {kind} {name(at)!r} has no room between {lower[at]:g} and {upper[at]:g}"
                )
        if not (allowed := self.weights >= 0).all():
            row = self.constraint(int(allowed.argmin()))
            raise InputError(f"the weight of the soft constraint {row!r} must be 0 or more")
        soft = self.weights[np.isfinite(self.weights)]
        numbers = (self.linear, self.quadratic.data, self.matrix.data, soft, [self.offset])
        if not (largest := np.abs(np.concatenate(numbers)).max()) < 1e100:
            raise InputError(f"the model has a coefficient of {largest:g}; the limit is 1e+100")

    def variable(self, at: int) -> Any:
        """A variable's name."""
        return f"x[{at}]" if self.variables is None else self.variables[at]

    def constraint(self, at: int) -> Any:
        """A row's name."""
        name = None if self.constraints is None else self.constraints[at]
        return f"row {at + 1}" if name is None else name

    def replace(self, **changes: Any) -> "Program":
        return dataclasses.replace(self, **changes)

    @property
    def hard(self) -> Flags:
        return np.isinf(self.weights)

    @property
    def tolerance(self) -> Floats:
        """By how much each row may be missed: not at all, if it has only whole numbers."""
        matrix = self.matrix
        sides = np.nan_to_num([self.lower, self.upper], posinf=0, neginf=0)
        inexact = (matrix.data != np.rint(matrix.data)) | ~self.integral[matrix.indices]
        exact = (row_sums(matrix, inexact) == 0) & (sides == np.rint(sides)).all(axis=0)
        largest = largest_entries(matrix)
        small = np.minimum(_ABSOLUTE, _OF_SMALL_ENTRIES * largest)
        large = _OF_LARGE_NUMBERS * np.maximum(largest, np.abs(sides).max(axis=0))
        return np.where(exact, 0, small + large)

    def evaluate(self, states: NDArray[Any]) -> tuple[Floats, Flags]:
        """Each state's objective with its soft rows' costs, and whether it meets each row."""
        x = np.ascontiguousarray(states.T, float)
        sums = (self.matrix @ x).T
        missed = np.maximum(self.lower - sums, sums - self.upper)
        met, soft = missed <= self.tolerance, ~self.hard
        violations = np.where(met[:, soft], 0, missed[:, soft]) ** (1 + self.squared[soft])
        costs = violations @ self.weights[soft]
        slopes = self.linear[:, None] + self.quadratic @ x
        values = np.ascontiguousarray((x * slopes).T).sum(axis=1) + self.offset
        return values + (-costs if self.maximise else costs), met

    def substituted(self, shift: Floats, change: Any, **fields: Any) -> "Program":
        """The same objective and rows in y, where x = shift + change·y. `fields` describe y."""
        pulls, moved = self.quadratic @ shift, self.matrix @ shift
        return self.replace(
            linear=(self.linear + pulls + shift @ self.quadratic) @ change,
            quadratic=_canonical(change.T @ self.quadratic @ change, copy=False),
            offset=self.offset + shift @ (self.linear + pulls),
            matrix=_canonical(self.matrix @ change, copy=False),
            lower=self.lower - moved,
            upper=self.upper - moved,
            **fields,
        )

    def with_rows(self, matrix: Any, lower: Floats, upper: Floats) -> "Program":
        """The same objective and variables, under these hard rows."""
        return self.replace(
            matrix=_canonical(matrix, copy=False),
            lower=lower,
            upper=upper,
            weights=np.full(len(lower), np.inf),
            squared=np.zeros(len(lower), bool),
            constraints=None,
        )

    def on_bits(self, shift: Floats, change: Any, variables: Any = None) -> "Program":
        """The same in bits y, where x = shift + change·y."""
        ones = np.ones(change.shape[1])
        fields = {"lows": 0 * ones, "highs": ones, "integral": ones > 0, "variables": variables}
        return self.substituted(shift, change, **fields)

    def ising(self) -> dict[str, Any]:
        """For a minimisation on bits with hard rows, the arguments that pose it to `anneal`."""
        linear = self.linear + self.quadratic.diagonal()
        J, h, offset = ising.on_spins(ising.symmetric(self.quadratic), linear)
        rows = Rows.on_bits(self.matrix, self.lower, self.upper)
        return {"J": J, "h": h, "offset": offset + self.offset, "constraints": rows}


def _canonical(given: Any, copy: bool = True) -> sparse.csr_array:
    """Doubles, sorted, with no zeros or repeats. One type of index saves compiling for two."""
    matrix = sparse.csr_array(given, dtype=float, copy=copy)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    matrix.indices = matrix.indices.astype(np.int32, copy=False)
    matrix.indptr = matrix.indptr.astype(np.int32, copy=False)
    return matrix


def _bounds(values: ArrayLike, count: int) -> Floats:
    bounds = np.full(count, values, float)
    return np.where(np.abs(bounds) >= INFINITE, np.copysign(np.inf, bounds), bounds)
