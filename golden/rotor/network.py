"""The floating-point golden model of the rotor network.

    E = −½ Σ V_i·W_ij·V_j − Σ b_i·V_i
    U_i = (Σ_j W_ij·V_j + b_i) / T          V_i = U_i/|U_i| · I_{d/2}(|U_i|) / I_{d/2−1}(|U_i|)

States have the shape (reads, units, dim): every function works on a batch that shares weights.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from quiesce._support.errors import InputError
from quiesce.golden.rotor.dense.blocks import Blocks

Floats = NDArray[np.float64]

HOLE = -1  # in an order of units: a place that none takes


class Network(NamedTuple):
    """Couplings between rotors. Component k of unit i is row i·dim + k.

    `gains` multiplies each unit's field, which gives it a temperature of its own. In the paper
    all are 1.
    """

    weights: sparse.csr_array
    biases: Floats  # (units, dim)
    gains: Floats  # (units,)
    blocks: Blocks | None = None  # those of a dense core; `weights` may then be an array

    @property
    def units(self) -> int:
        return self.biases.shape[0]

    @property
    def dim(self) -> int:
        return self.biases.shape[1]

    @classmethod
    def from_blocks(cls, blocks: ArrayLike, biases: ArrayLike = 0.0) -> "Network":
        """The network with W_ikjl = blocks[i, k, j, l], which must equal W_jlik."""
        w = np.asarray(blocks, dtype=np.float64)
        if w.ndim != 4 or w.shape[:2] != w.shape[2:]:
            raise InputError(f"blocks must have the shape (n, d, n, d), not {w.shape}")
        if not np.allclose(w, w.transpose(2, 3, 0, 1), rtol=1e-12, atol=0):
            raise InputError("blocks must be symmetric: W[i, k, j, l] = W[j, l, i, k]")
        units, dim = w.shape[:2]
        matrix = sparse.csr_array(w.reshape(units * dim, -1))
        return cls(matrix, np.zeros((units, dim)) + np.asarray(biases), np.ones(units))


def bessel_ratio(dim: int, norm: ArrayLike) -> Floats:
    """F(u) = I_{d/2}(u) / I_{d/2−1}(u): the length of a rotor's mean in a field of length u."""
    from scipy.special import ive  # slow to import, and Ising problems never need it

    u = np.asarray(norm, dtype=np.float64)
    inner = np.clip(u, 1e-8, 1e8)  # outside, one term of each series is exact in doubles
    ratio = ive(dim / 2, inner) / ive(dim / 2 - 1, inner)
    far = 1 - (dim - 1) / (2 * np.maximum(u, 1))
    return np.where(u < 1e-8, u / dim, np.where(u > 1e8, far, ratio))


def activation(fields: Floats) -> Floats:
    """f(U), for fields whose last axis holds the components."""
    dim = fields.shape[-1]
    if dim == 1:
        return np.tanh(fields)
    norm = np.linalg.norm(fields, axis=-1, keepdims=True)
    return fields * bessel_ratio(dim, norm) / np.where(norm > 0, norm, 1)


def energy(network: Network, states: Floats) -> Floats:
    """E for each read."""
    flat = states.reshape(len(states), -1)
    pull = (network.weights @ flat.T).T / 2 + network.biases.ravel()
    return -np.einsum("ri,ri->r", flat, pull)


def free_energy(network: Network, states: Floats, temperature: float) -> Floats:
    """E − T·S for each read, with S measured from the uniform distribution. It needs |V| < 1.

    No update V_i ← f(U_i) raises it, so long as no unit is coupled to itself.
    """
    from scipy.special import gammaln, ive

    dim, order = network.dim, network.dim / 2 - 1
    length = np.linalg.norm(states, axis=-1)
    low, high = np.full_like(length, -18.0), np.full_like(length, 18.0)
    for _ in range(52):  # bisect on log u for the field that gives this length
        middle = (low + high) / 2
        above = bessel_ratio(dim, np.exp(middle)) > length
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    u = np.exp(low)
    log_partition = np.log(ive(order, u)) + u - order * np.log(u / 2) + gammaln(dim / 2)
    entropy = (log_partition - u * length) / network.gains
    return energy(network, states) - temperature * entropy.sum(axis=1)


def reorder(network: Network, order: NDArray[np.int64]) -> Network:
    """The network whose unit n is `order[n]`. A hole becomes a unit without couplings."""
    dim, size = network.dim, len(order) * network.dim
    units = np.where(order == HOLE, network.units, order)
    rows = (units[:, None] * dim + np.arange(dim)).ravel()
    place = np.zeros((network.units + 1) * dim, np.int32)
    place[rows] = np.arange(size)
    old = network.weights
    starts = np.pad(old.indptr, (0, dim), mode="edge")
    renamed = sparse.csr_array((old.data, place[old.indices], starts), shape=(len(place), size))
    biases = np.vstack([network.biases, np.zeros(dim)])
    return Network(renamed[rows], biases[units], np.append(network.gains, 1.0)[units])
