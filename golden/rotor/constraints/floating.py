"""The constrained rule of `network`, in doubles, for `floating.sweeps`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from quiesce._support.jit import compiled
from quiesce.golden.rotor import move
from quiesce.golden.rotor.constraints import widths
from quiesce.golden.rotor.constraints.network import NOISE_PER_DITHER, Constraints, Penalty
from quiesce.golden.rotor.network import Floats, Network

_OCTAVES = 2 ** (widths.WEIGHT_BITS - widths.OCTAVE_FRACTION)


def _arrays(matrix: sparse.sparray) -> tuple[Any, Any, Floats]:
    rows = matrix.tocsr()
    return rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data.astype(float)


@compiled
def _sweep(problem: Any, rows: Any, moves: Any, now: Floats, before: Floats, inputs: Any) -> None:
    """Update each unit in turn, and add its move to the sums of its rows."""
    (starts, sources, weights), (firsts, numbers, entries), gains, floors = problem
    (sums, multipliers, stiffness, self_term), (biases, temperature, dither, uniform) = rows, inputs
    for unit in range(len(now)):
        field, old, reads = biases[unit].copy(), now[unit].copy(), range(now.shape[1])
        for at in range(starts[unit], starts[unit + 1]):
            for read in reads:
                field[read] += weights[at] * now[sources[at], read]
        for at in range(firsts[unit], firsts[unit + 1]):
            row, entry = numbers[at], entries[at]
            for read in reads:
                own = self_term[read] * stiffness[row, read] * entry
                mode = multipliers[row, read] + stiffness[row, read] * sums[row, read]
                off = mode - own * (old[read] + 1) / 2
                field[read] -= entry * (max(off, floors[row]) + max(off + own, floors[row])) / 2
        target = np.tanh(field * gains[unit] / temperature + NOISE_PER_DITHER * dither[unit])
        new, origin = move.move(moves, old, before[unit], target, 0.0, uniform[unit])
        for read in reads:
            now[unit, read], before[unit, read] = new[read], origin[read]
            for at in range(firsts[unit], firsts[unit + 1]):
                sums[numbers[at], read] += entries[at] * (new[read] - old[read]) / 2


class RowSums:
    """What the reads of one float anneal hold of their constraints, in a column for each."""

    def __init__(
        self, network: Network, system: Constraints, penalties: Sequence[Penalty], reads: int
    ) -> None:
        self._system, self._penalties, scales = system, penalties, system.scales()
        self._matrix = sparse.csr_array(sparse.diags_array(1 / scales) @ system.matrix)
        self._bounds = (system.bounds / scales)[:, None]
        self._largest = system.by_row(np.maximum, np.abs(system.matrix.data)) / scales
        self._floors = np.where(system.equal, -np.inf, 0)
        self._problem = (
            _arrays(network.weights),
            _arrays(self._matrix.T),
            network.gains,
            self._floors,
        )
        self._multipliers, self._weights, self._stiffness = np.zeros((3, len(scales), reads))
        self._easing, self._feasible = np.zeros(reads), np.zeros(reads, bool)

    def _sums(self, now: Floats) -> Floats:
        return self._matrix @ ((now[:, 0] + 1) / 2) - self._bounds

    def sweep(self, stage: int, moves: Any, now: Floats, before: Floats, *inputs: Floats) -> None:
        """One sweep, in place. The inputs are the biases, T, the dither and uniform noise."""
        biases, temperature, dither, uniform = inputs
        self_term = self._penalties[stage].self_term * np.ones(now.shape[2])
        rows = self._sums(now), self._multipliers, self._stiffness, self_term
        biases = np.broadcast_to(biases, now.shape)[:, 0].copy()
        flat = biases, temperature, dither[:, 0], uniform[:, 0]
        _sweep(self._problem, rows, moves, now[:, 0], before[:, 0], flat)

    def review(self, stage: int, now: Floats) -> Any:
        """After a sweep, step the multipliers and weights. Returns each read's broken rows."""
        penalty, feedback = self._penalties[stage], self._penalties[stage].feedback
        sides = np.sign(self._system.excess((now[:, 0].T >= 0).astype(np.int64))).T
        excess = self._sums(now) + sides * penalty.push * self._largest[:, None]
        self._multipliers += penalty.rate * self._stiffness * excess
        self._multipliers = np.maximum(self._multipliers, self._floors[:, None])
        self._weights += np.where(sides, penalty.up, -penalty.down)
        self._easing += np.where(self._feasible, feedback, -feedback / widths.EASING_RATIO)
        self._weights, self._easing = (
            np.clip(x, 0, _OCTAVES) for x in (self._weights, self._easing)
        )
        self._stiffness = penalty.stiffness * 2 ** (self._weights - self._easing)
        self._feasible = ~sides.any(axis=0)
        return np.count_nonzero(sides, axis=0)
