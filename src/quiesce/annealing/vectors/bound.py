"""A lower bound on the energy, from the dual of the semidefinite relaxation.

For any multipliers λ, let S = J + diag(λ). If S + δ·D has no negative eigenvalue, for a positive
diagonal D, then no unit vectors of any dimension have an energy below −½ Σλ − ½ δ·ΣD. Good states
give good multipliers, λ_i = −v_i·(J·v + h)_i, and at the relaxation's optimum δ is 0. Biases are
couplings to further, fixed vectors, whose multipliers form a small matrix.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from quiesce._support import lanes
from quiesce._support.jit import UNCOUNTED, compiled
from quiesce.annealing.constrained.entries import row_sums
from quiesce.annealing.sparse.couplings import SparseCouplings
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.quantise import Ints

RISK = 1e-9  # the chance, over its random start, that Lanczos's method gives too high a bound
LEAST_SHIFT = 2.0**-36  # the least δ that is sought, with S scaled to a norm of about 2
_ROUNDING = 2.0**-42  # is added to δ, for the rounding in forming S and in Lanczos's method
_SLACK = 0.1  # δ is near enough if it is at most this share above the least possible
_MOST_STEPS, _MOST_WORK = 4096, 2**32  # of Lanczos's method; work counts multiplications
_FACTOR_SPEED = 2  # products in the envelope, against the time of one in a Lanczos step
_LEAST_STEPS = 100  # take as long as the quickest factorisation
_COLUMNS = (0,) * 8


def lower_bound(couplings: SparseCouplings, states: Floats, gap: float | None = None) -> float:
    """The bound that these unit vectors give, of shape (units, any dim).

    With a `gap`, it only tries for a bound that near to their energy; it returns −inf if these
    states are seen to give none.
    """
    multipliers = -np.einsum("ik,ik->i", states, couplings.fields(states))
    weights = row_sums(couplings.matrix, couplings.magnitudes)
    weights += (pulls := np.linalg.norm(couplings.biases, axis=1))
    if not weights.any():
        return 0.0
    copies = couplings.matrix.shape[0] // couplings.units
    matrix, diagonal = couplings.matrix.tocsr(), np.repeat(multipliers, copies)
    value, total, scales = -multipliers.sum() / 2, weights.sum() / 2, np.repeat(weights, copies)
    if couplings.biases.any():
        h = couplings.columns(couplings.biases)
        corner = -h.conj().T @ couplings.columns(states[:, : couplings.dim])
        corner, own = (corner + corner.conj().T) / 2, np.full(h.shape[1], pulls.sum())
        matrix = sparse.block_array([[matrix, h], [h.conj().T, corner]], format="csr")
        diagonal, scales = np.append(diagonal, 0 * own), np.append(scales, own)
        value, total = value - corner.trace().real / 2, total + own.sum() / 2

    factors = np.where(scales > 0, scales, np.inf) ** -0.5
    data = matrix.data * factors[matrix.indices] * np.repeat(factors, np.diff(matrix.indptr))
    scaled = sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
    wanted = LEAST_SHIFT if gap is None else gap / total - _ROUNDING
    shift = _shift(scaled, diagonal * factors**2, wanted, gap is not None)
    return float(value - (shift + _ROUNDING) * total)


def _shift(matrix: sparse.csr_array, diagonal: Floats, wanted: float, only: bool) -> float:
    """A δ that makes matrix + diagonal + δ positive: `wanted` or less, or else nearly the least.

    Lanczos's method is quick on well-connected graphs, and a factorisation on chain-like ones. The
    first runs until it has taken as long as the second would.
    """
    real, own = matrix, diagonal
    if matrix.dtype.kind == "c":  # this has the same eigenvalues
        real = sparse.block_array([[matrix.real, -matrix.imag], [matrix.imag, matrix.real]]).tocsr()
        own = np.tile(diagonal, 2)
    size, work = len(own), real.nnz + 8 * len(own)
    most = min(_MOST_STEPS, max(256, _MOST_WORK // work))
    vectors = lanes.aligned_zeros((2, size, len(_COLUMNS)), np.float64)
    np.random.default_rng(0).standard_normal(out=vectors[0])
    vectors[0] /= math.sqrt(np.einsum("ik,ik", vectors[0], vectors[0]))
    # The square of the start's component along an eigenvector has the distribution B(4, 4n − 4).
    growth = math.sqrt(4 * size / (24 * RISK) ** 0.25)
    arrays = real.indptr.astype(np.int64), real.indices.astype(np.uint32), real.data, own
    terms, steps, factoring = np.zeros((most + 1, 2)), 0, None
    while True:
        steps = _lanczos(*arrays, vectors, terms, steps, min(most, steps + 8 + steps // 8))
        low, high = _least_eigenvalue(terms[1 : steps + 1], growth)
        if only and high < -wanted:
            return math.inf
        if -low <= (enough := wanted if only else max(wanted, -high * (1 + _SLACK))):
            return max(-low, 0)
        ended = steps == most or terms[steps, 1] < _ROUNDING
        if steps >= _LEAST_STEPS or ended:
            factoring = factoring or _envelope_work(matrix) / _FACTOR_SPEED
        if factoring is not None and factoring <= (_MOST_WORK if ended else steps * work):
            return _factored_shift(matrix, diagonal, enough, -low, only)
        if ended:
            return -low


@compiled(**UNCOUNTED)
def _lanczos(
    starts: Ints,
    columns: Ints,
    values: Floats,
    diagonal: Floats,
    memories: Floats,
    terms: Floats,
    first: int,
    stop: int,
) -> int:
    """Take these steps, from the last two vectors in `memories`, and put each α and β in `terms`.

    A vector has eight columns, which the matrix multiplies at the price of one. A random start is
    then hardly ever near to orthogonal to an eigenvector, so a proof takes a quarter of the steps.
    Returns the steps so far, which are fewer than `stop` if they have spanned all that they can.
    """
    vectors, size = lanes.in_lanes(memories, _COLUMNS), len(diagonal)
    for step in range(first, stop):
        now, other, beta = step & 1, ~step & 1, terms[step, 1]
        products = squares = lanes.like(0.0, vectors)
        for row in range(size):
            total = diagonal[row] * vectors[now, row, 0] - beta * vectors[other, row, 0]
            for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                total += values[at] * vectors[now, columns[at], 0]
            vectors[other, row, 0] = total
            products += total * vectors[now, row, 0]
        alpha = lanes.sum_across(products)
        for row in range(size):
            vectors[other, row, 0] = rest = vectors[other, row, 0] - alpha * vectors[now, row, 0]
            squares += rest * rest
        beta = math.sqrt(lanes.sum_across(squares))
        terms[step + 1, 0], terms[step + 1, 1] = alpha, beta
        if beta < _ROUNDING:
            return step + 1
        for row in range(size):
            vectors[other, row, 0] = vectors[other, row, 0] * (1 / beta)
    return stop


@compiled
def _least_eigenvalue(terms: Floats, growth: float) -> tuple[float, float]:
    """Bounds on the least eigenvalue λ. The upper one is the least Ritz value.

    The next Lanczos vector is p(S) times the first, and has length 1. So |p(λ)| is at most 1 over
    the first's component along λ's eigenvector, which is seldom below 1/`growth`; and p only grows
    below the least Ritz value. See van Dorsselaer, Hochstenbach and van der Vorst, "Computing
    probabilistic bounds for extreme eigenvalues of symmetric matrices with the Lanczos method".
    """
    found = np.zeros(2)
    for side, needed in enumerate((growth, 0.0)):
        low, high = -4.0, 4.0  # the scaled matrix's eigenvalues lie between these
        for _ in range(44):
            middle, pivot, beta, size = (low + high) / 2, 1.0, 0.0, 1.0
            for step in range(len(terms)):
                pivot, beta = terms[step, 0] - middle - beta * beta / pivot, terms[step, 1]
                if pivot <= 0:
                    break
                size = min(size * pivot / max(beta, 1e-100), 1e200)
            low, high = (middle, high) if pivot > 0 and size >= needed else (low, middle)
        found[side] = low
    return found[0], found[1]


def _envelope_work(matrix: sparse.csr_array) -> float:
    """The products in a factorisation in the Cuthill–McKee order; a better order needs fewer."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    places = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True))
    firsts = np.minimum.reduceat(np.append(places[matrix.indices], len(places)), matrix.indptr[:-1])
    widths = np.maximum(places - firsts, 0) * (np.diff(matrix.indptr) > 0)
    return float(np.sum(widths.astype(float) ** 2))


def _factored_shift(
    matrix: sparse.csr_array, diagonal: Floats, shift: float, known: float, only: bool
) -> float:
    """`shift` if it is enough. Or else, unless `only` that will do, a δ within √2 of the least, or
    the `known` one."""
    factor = 4.0
    while shift < known and (found := _proved_shift(matrix, diagonal, shift)) == math.inf:
        if only:
            return math.inf
        shift, factor = 4 * shift, 2.0
    known = min(known, found) if shift < known else known
    while 1.4 < factor < 4:  # the least lies between this and a quarter of it
        known = min(known, _proved_shift(matrix, diagonal, known / factor))
        factor **= 0.5
    return known


def _proved_shift(matrix: sparse.csr_array, diagonal: Floats, shift: float) -> float:
    """A δ next to `shift`, if Cholesky's method works there; or else infinity."""
    from scipy.sparse.linalg import splu

    exactly = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True, "Equil": False}}
    shifted = sparse.csc_array(matrix + sparse.diags_array(diagonal + 0.99 * shift))
    try:
        factors = splu(shifted, "MMD_AT_PLUS_A", **exactly)
    except RuntimeError:  # a pivot of zero
        return math.inf
    upper = factors.U
    if np.any(factors.perm_r != factors.perm_c) or not np.all(upper.diagonal().real > 0):
        return math.inf
    # The factors are exact for a matrix within this of the one given (Higham).
    return 0.99 * shift + 2.0**-51 * np.diff(upper.indptr).max() * _product_norm(upper)


def _product_norm(upper: Any) -> float:
    """The largest row sum of |L|·|U|, where L = Uᴴ·diag(U)⁻¹."""
    sizes = abs(upper)
    return float((sizes.T @ (sizes.sum(axis=1) / sizes.diagonal())).max())
