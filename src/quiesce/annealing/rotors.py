"""`anneal_rotors`: problems whose unknowns are unit vectors."""

import dataclasses
import functools
import numbers
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from quiesce._support.errors import InputError, whole_number
from quiesce.annealing.arrays import (
    as_vectors,
    checked_starts,
    coupling_matrix,
    is_complex,
    real_array,
    shaped,
)
from quiesce.annealing.options import Options
from quiesce.annealing.problem import Problem, solve
from quiesce.annealing.results import Run
from quiesce.annealing.runs import Columns
from quiesce.annealing.sizing import require_size
from quiesce.annealing.sparse.couplings import SparseCouplings
from quiesce.annealing.vectors.search import Found, directions
from quiesce.engines import Engine
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.params import MAX_DIM

if TYPE_CHECKING:
    from quiesce.kinds import CoreSpec

MAX_COMPONENTS = 2**26  # over all the reads of a call


@dataclasses.dataclass(frozen=True)
class RotorResult(Run):
    """The reads of `anneal_rotors`, in the order in which they ran.

    Attributes:
        rotors: Unit vectors, of shape (reads, n, d). Clamped ones are as they were given.
        means: The network's final states V, whose directions those are.
    """

    rotors: Floats
    means: Floats = dataclasses.field(repr=False)
    _found: Found = dataclasses.field(repr=False)
    _offset: float = dataclasses.field(repr=False)

    @property
    def bound(self) -> float:
        """An energy below which no state lies. It is worked out when it is first asked for.

        If the best read's energy is next to it, that read is optimal.
        """
        return self._found.bound + self._offset

    @property
    def converged(self) -> bool:
        """Whether the states came to rest, or were proved to be within the `tolerance`. With given
        sweeps or a given schedule, whether `bound` proves them optimal."""
        return self._found.converged

    @property
    def confidence(self) -> Floats:
        """The length of each mean, of shape (reads, n). At a `temperature` it runs from 0, for a
        unit that could point anywhere, to 1."""
        return np.minimum(np.linalg.norm(self.means, axis=2), 1)

    @property
    def phasors(self) -> NDArray[np.complex128]:
        """Rotors of two dimensions as complex numbers, of shape (reads, n)."""
        if self.rotors.shape[2] != 2:
            raise InputError(f"phasors need dim = 2, not {self.rotors.shape[2]}")
        return self.rotors @ np.array([1, 1j])


def anneal_rotors(
    J: Any,
    h: ArrayLike | None = None,
    sweeps: int | None = None,
    reads: int | None = None,
    seed: int | None = 0,
    engine: Engine = "fixed",
    core: "CoreSpec | None" = None,
    *,
    dim: int | None = None,
    clamped: Mapping[int, ArrayLike] | None = None,
    initial: ArrayLike | None = None,
    **options: Any,
) -> RotorResult:
    """Minimise E(v) = ½ Σ v_i·J_ij·v_j + Σ h_i·v_i over n unit vectors of dimension d.

    The paper's weights are W = −J. Other arguments and options are as in `anneal`, but
    there are no `offset`, `constraints`, `bound` and `target`.

    Args:
        J: Scalar couplings, as an (n, n) matrix together with `dim`; or d×d blocks, as an
            (n, d, n, d) array or a scipy.sparse BSR matrix with that block size. Symmetric, and
            zero between a unit and itself. A complex Hermitian (n, n) matrix means phases: then
            E(z) = ½ zᴴJz + Re hᴴz, and `h`, `clamped` and `initial` may hold complex numbers.
        h: Biases, of shape (n, d).
        dim: d, from 1 to 64.
        clamped: For some units, the vector at which to hold them.
        initial: A warm start, of shape (n, d) or (reads, n, d). It only descends.
        sweeps: By default, as many as it takes to converge.

    Options:
        temperature: Return the mean-field `means` at this temperature, in the units of J.
        tolerance: Stop once `bound` is within this share of the energy.
    """
    chosen = Options(sweeps, reads, seed, engine, core, **options)
    if chosen.target is not None:
        raise InputError("target is for anneal; vectors stop at a tolerance")
    matrix, dim = _couplings(J, dim)
    shape = len(matrix.indptr) - 1, dim
    require_size(*shape)
    biases = np.zeros(shape) if h is None else shaped("h", as_vectors("h", h, 1), shape)
    given = None if initial is None else as_vectors("initial", initial, 1, 2)
    starts, held = checked_starts(given, clamped, shape, functools.partial(_checked_vector, dim))
    if held.all():
        raise InputError("the problem needs at least one unit that is not clamped")
    if np.linalg.norm(starts, axis=2).max() > 1 + 1e-6:
        raise InputError("initial and clamped vectors must be no longer than 1")

    whole = couplings = SparseCouplings(matrix, biases, dim)
    clamps, offset = starts[0] * held[:, None], 0.0
    if held.any():  # the clamped units' couplings join the others' biases
        couplings, offset = whole.of_units(~held, whole.fields(clamps)), whole.energy(clamps)
    score = functools.partial(_score, whole, clamps, held)
    problem = Problem(couplings, starts[:, ~held], initial is not None, score, ~held)
    fields = solve(problem, chosen, MAX_COMPONENTS // max(biases.size, 4))
    if not fields["_found"]:
        best = fields["energies"].argmin()
        fields["_found"] = Found(
            couplings, fields["rotors"][best, ~held], fields["energies"][best] - offset
        )
    return RotorResult(**fields, _offset=offset)


def _checked_vector(dim: int, name: str, vector: Any) -> Floats:
    phase = dim == 2 and isinstance(vector, numbers.Complex)
    return shaped(name, as_vectors(name, complex(vector) if phase else vector, 0), (dim,))


def _score(
    whole: SparseCouplings, clamps: Floats, held: NDArray[np.bool_], free: Floats
) -> Columns:
    means = np.tile(clamps, (len(free), 1, 1))
    means[:, ~held] = free
    rotors = directions(means)
    rotors[:, held] = clamps[held]
    return {"energies": np.array(list(map(whole.energy, rotors))), "rotors": rotors, "means": means}


def _couplings(couplings: Any, dim: int | None) -> tuple[Any, int]:
    """J as `SparseCouplings` takes it, and d."""
    if dim is not None:
        dim = whole_number("dim", dim, 1, MAX_DIM)
    if is_complex(couplings):
        if dim not in (None, 2):
            raise InputError(f"a complex J couples phases, so dim is 2, not {dim}")
        return coupling_matrix(couplings, phases=True), 2
    block = None
    if not sparse.issparse(couplings):
        couplings = real_array("J", couplings)
        if couplings.ndim == 4 and couplings.shape[:2] == couplings.shape[2:] and couplings.size:
            block = couplings.shape[1]
            couplings = couplings.reshape(len(couplings) * block, -1)
    elif couplings.format == "bsr" and couplings.blocksize != (1, 1):
        block = couplings.blocksize[0]
    if block is not None:
        if dim not in (None, block):
            raise InputError(f"dim is {dim}, but J has {block}×{block} blocks")
        dim = whole_number("J's block size", block, 1, MAX_DIM)
        return _in_blocks(coupling_matrix(couplings, dim), dim), dim
    if dim is None:
        raise InputError("pass dim with scalar couplings, or J as blocks of shape (n, d, n, d)")
    return coupling_matrix(couplings), dim


def _in_blocks(matrix: sparse.csr_array, dim: int) -> Any:
    """The matrix as blocks; or, if all of them are multiples of the identity, or all turn and
    stretch the plane, as the real or complex numbers that do the same."""
    blocks = matrix.tobsr((dim, dim))
    blocks.sort_indices()
    data, shape = blocks.data, (matrix.shape[0] // dim,) * 2
    if np.array_equal(data, data[:, :1, :1] * np.eye(dim)):
        return sparse.csr_array((data[:, 0, 0].copy(), blocks.indices, blocks.indptr), shape)
    if dim == 2 and np.array_equal(data[:, :, 1], data[:, ::-1, 0] * [-1, 1]):
        return sparse.csr_array((data[:, :, 0] @ [1, 1j], blocks.indices, blocks.indptr), shape)
    return blocks
