"""What the annealer asks of couplings, and the choice between their two layouts."""

from typing import Any, Protocol

import numpy as np
from scipy import sparse

from quiesce._support.errors import InputError
from quiesce.annealing.arrays import checked_biases, coupling_matrix, real_array
from quiesce.annealing.dense.couplings import DenseCouplings
from quiesce.annealing.dense.matrix import Matrix
from quiesce.annealing.options import Options
from quiesce.annealing.plan import Plan
from quiesce.annealing.schedules import Measures
from quiesce.annealing.sparse.couplings import SparseCouplings
from quiesce.golden.rotor.dense import tiling
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.quantise import Longs

LEAST_SPINS, LEAST_DENSITY = 128, 0.25  # from these on, the dense layout is chosen
MAX_SPINS = 32768
_NOISE = 2.0**-50  # of a double's rounding
# A unit is in doubt if its field is within this many times what rounding lost: enough to flip a
# spin, or to turn a vector by a degree.
_SPIN_MARGIN, _VECTOR_MARGIN = 1.01, 64


class Couplings(Protocol):
    """The J and h of E = ½ sᵀJs + hᵀs, in one layout."""

    biases: Floats  # (units, problems)

    @property
    def ties(self) -> Floats:
        """For each spin, the field below which it has no preference."""

    def times(self, columns: Floats) -> Floats:
        """J @ columns."""

    def plan(self, options: Options) -> tuple[Plan, Measures]:
        """The spins on the core that was named, or on one sized to them; and their measures."""

    def doubts(self, plan: Plan) -> tuple[Floats, Floats]:
        """For each unit, by how much rounding may have changed its field, and in what unit."""


def spin_couplings(J: Any, h: Any, core: RotorCore | None, may_be_dense: bool = True) -> Couplings:
    """J and h, checked, in the layout of the core that was named or else the one that suits."""
    if may_be_dense and (not core or core.dense) and (dense := _as_dense(J, core)):
        couplings = DenseCouplings(dense, checked_biases(h, len(dense.values)).T, core)
        if core or couplings.shares_a_step:
            return couplings
    matrix = coupling_matrix(J)
    return SparseCouplings(matrix, checked_biases(h, matrix.shape[0]).T)


def _suits(units: int, entries: int) -> bool:
    return LEAST_SPINS <= units <= MAX_SPINS and entries >= LEAST_DENSITY * units**2


def _as_dense(J: Any, core: RotorCore | None) -> Matrix | None:
    """J as a dense matrix, if a dense core is named or would suit it."""
    plain = type(J) is np.ndarray and J.dtype.kind in "biuf" and J.itemsize <= 8
    given = J if plain or sparse.issparse(J) else real_array("J", J)
    if given.ndim != 2 or given.shape[0] != given.shape[1] or not given.shape[0]:
        return None  # the sparse layout says what is wrong, or runs nothing
    units = given.shape[0]
    if core:
        tiling.require_fit(core, units, 1)
    elif not _suits(units, given.size):  # a sparse matrix's size counts its entries
        return None
    matrix = Matrix.of(coupling_matrix(given).toarray() if sparse.issparse(given) else given)
    return matrix if core or _suits(units, matrix.entries) else None


def require_resolved(couplings: Any, plan: Plan, state: Floats, h: Floats, indices: Longs) -> None:
    """Refuse a state, of shape (units, dim), in which a unit hangs on what even the widest weights
    rounded away. `h` has its problem's biases. The user knows the units by their `indices`."""
    doubts, sizes = couplings.doubts(plan)
    if not doubts.any():
        return
    fields = couplings.times(state) + h
    lengths = np.linalg.norm(fields / sizes[:, None], axis=1)
    margin = _SPIN_MARGIN if plan.step else _VECTOR_MARGIN
    if len(units := np.flatnonzero((lengths > _NOISE) & (lengths <= margin * doubts + _NOISE))):
        raise InputError(
            f"the couplings of unit {indices[units[0]]} cancel to {lengths[units[0]]:.1e} of their "
            f"largest, so it hangs on terms that {plan.core.weight_bits}-bit weights round away: "
            "shrink the large couplings, or use the float engine"
        )
