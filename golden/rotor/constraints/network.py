"""Linear constraints, and the one rule that holds the spins to them.

With x = (V + 1)/2, a row is a·x = b or a·x ≤ b, divided by its scale. For each unit in turn,

    z  = θ + ρ·(a·x − b)                      for each of its rows, with a current sum
    z₀ = z − σ·ρ·a_i·x_i                      what z would be if the unit were off
    z₁ = z₀ + σ·ρ·a_i                         and if it were on; for ≤, neither is below 0
    U_i = (b_i + Σ_j W_ij·V_j − Σ a_i·(z₀ + z₁)/2) / T + noise

and the unit moves as in any stage. The stage's dither is that noise, and leaves the state alone.
z is KWTA's common mode, and the self term σ is its self-excitation. After each sweep,

    θ ← θ + rate·ρ·(a·x − b ± push·max|a|)    the push only if the signs break the row
    w ← w + up if they do, else w − down      the row's weight, from 0 to 16
    e ← e + feedback if the signs were feasible a sweep ago, else e − feedback/4; from 0 to 16
    ρ = stiffness·2^(w − e)

The multiplier θ takes up the steady pull of the cost. For ≤ it is not below 0.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from quiesce.golden.rotor.network import Floats

NOISE_PER_DITHER = 4.0  # the peak of the noise on U, for a dither of 1


class Constraints(NamedTuple):
    """`matrix` @ x ≤ `bounds`, with equality where `equal` is true, on x in {0, 1}ⁿ.

    Entries and bounds are integers, no row is empty, and each bound is within its row's reach.
    """

    matrix: sparse.csr_array
    bounds: NDArray[np.int64]
    equal: NDArray[np.bool_]

    def by_row(self, ufunc: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """For each row, a reduction of a value that each entry has."""
        return ufunc.reduceat(values, self.matrix.indptr[:-1])

    def scales(self) -> Floats:
        """The root mean square of each row's entries."""
        squares = self.by_row(np.add, np.square(self.matrix.data, dtype=float))
        return np.sqrt(squares / np.diff(self.matrix.indptr))

    def excess(self, x: NDArray[Any]) -> NDArray[Any]:
        """By how much each row of `x` passes each bound; 0 where it meets the constraint."""
        excess = (self.matrix @ x.T).T - self.bounds
        return np.where(self.equal, excess, np.maximum(excess, 0))


class Penalty(NamedTuple):
    """What the constraints do during one stage. A field may hold a value for each read.

    A read's first stage must be one sweep that restarts or has no relax or momentum, with the
    default penalty: it adds up the rows' sums.
    """

    stiffness: Any = 1.0
    rate: Any = 0.0
    self_term: Any = 1.0
    up: Any = 0.0
    down: Any = 0.0
    feedback: Any = 0.0
    push: Any = 0.0
