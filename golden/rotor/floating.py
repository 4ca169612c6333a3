"""The `float` engine: a core's sweeps with the true activation and no rounding."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quiesce.golden.rotor.constraints.floating import RowSums
from quiesce.golden.rotor.move import move, signs
from quiesce.golden.rotor.network import Floats, Network, activation
from quiesce.golden.rotor.params import HOTTEST, LEVEL_BITS, SEED_STRIDE
from quiesce.golden.rotor.quantise import Longs
from quiesce.golden.rotor.schedule import UNSUMMED, Rule, Stage

_INFEASIBLE = 2.0**960  # the energy of each broken constraint


def _uncoupled_runs(network: Network, free: range) -> Iterator[slice]:
    """Split `free` into runs in which no unit reads an earlier one.

    Updating a run at once is then the same as updating its units in sequence.
    """
    rows, columns = (x // network.dim for x in network.weights.tocoo().coords)
    latest = np.full(network.units, -1)
    np.maximum.at(latest, rows[columns < rows], columns[columns < rows])
    start = free.start
    for unit in free:
        if latest[unit] >= start:
            yield slice(start, unit)
            start = unit
    if free:
        yield slice(start, free.stop)


def _runs(network: Network, free: range) -> list[tuple[slice, int]]:
    """The units that are updated at once; and for each run, the first unit that it sees as old."""
    if network.blocks is None:
        return [(run, run.start) for run in _uncoupled_runs(network, free)]
    bounds = pairwise([*network.blocks.starts(free.stop).tolist(), free.stop])
    horizons = network.blocks.horizons(free.stop).tolist()
    return [(slice(start, stop), horizons[start]) for start, stop in bounds]


def noise_levels(seed: int, reads: int) -> Longs:
    """Each read's noise level: the top bits of its seed."""
    return (seed + np.arange(reads) * SEED_STRIDE) % 2**32 >> (32 - LEVEL_BITS)


def _by_read(network: Network, biases: Floats | None) -> Floats:
    """Each read's own biases, or else the network's, of shape (units, dim, reads or 1)."""
    given = network.biases if biases is None else biases
    return given.reshape(-1, *network.biases.shape).transpose(1, 2, 0)


class Keeper:
    """The best signs that each read has met, of shape (units, dim, reads), and their energies.

    `scales` multiplies each unit's rows, to undo any scaling that made the couplings unequal.
    `biases` has a row for each read. Once a read's energy is at or below `target`, it stays.
    """

    def __init__(
        self,
        network: Network,
        reads: int,
        scales: ArrayLike = 1.0,
        biases: Floats | None = None,
        target: float = -np.inf,
    ) -> None:
        self._biases, self._target = _by_read(network, biases), target
        self._network, self._scales = network, np.broadcast_to(scales, network.units)
        self._signs = np.zeros((network.units, network.dim, reads))
        self.energies = np.full(reads, np.inf)

    def judge(self, states: Floats, free: slice, broken: Any = 0) -> None:
        """Keep signs that are the best yet: that have the fewest `broken` constraints, and with
        none the least energy. Clamped units' couplings count half."""
        seen = states.copy()
        seen[free] = signs(states[free])
        pulls = (self._network.weights @ seen.reshape(-1, seen.shape[2])).reshape(seen.shape)
        pulls = pulls / 2 + self._biases
        energies = -np.einsum("i,ikr,ikr->r", self._scales[free], seen[free], pulls[free])
        energies = np.where(broken, broken * _INFEASIBLE, energies)
        wins = (energies <= self.energies) & (self.energies > self._target)
        self._signs[:, :, wins], self.energies[wins] = seen[:, :, wins], energies[wins]

    def best(self, states: Floats, units: slice) -> Floats:
        """These units' kept signs or, in a read that has kept none, the signs of `states`."""
        return np.where(self.energies < np.inf, self._signs[units], signs(states[units]))


def sweeps(
    network: Network,
    states: Floats,
    schedule: Iterable[Stage],
    free: range | None = None,
    seed: int | np.random.Generator = 0,
    keeper: Keeper | None = None,
    held: NDArray[np.bool_] | None = None,
    biases: Floats | None = None,
    constraints: RowSums | None = None,
) -> Iterator[Floats]:
    """Yield the states after each sweep.

    Units outside `free` are clamped, and so are those that `held`, of shape (reads, units), marks.
    `biases`, with a row for each read, take the place of the network's. A stage may hold a value
    for each read in any field but its sweeps, its rule and its judging. With `constraints`, every
    unit is free, and none is coupled to itself.
    """
    rng = np.random.default_rng(seed)
    reads, units, dim = states.shape
    free, keeper = range(units) if free is None else free, keeper or Keeper(network, reads)
    levels = noise_levels(seed if isinstance(seed, int) else 0, reads)
    now = np.array(states.transpose(1, 2, 0), dtype=np.float64, order="C")
    before, seen, own = now.copy(), now.copy(), _by_read(network, biases)
    flat = seen.reshape(units * dim, reads)
    runs = [
        (run, horizon, network.weights[run.start * dim : run.stop * dim])
        for run, horizon in ([] if constraints else _runs(network, free))
    ]
    swept = slice(free.start, free.stop)
    for index, stage in enumerate(schedule):
        rule, doublings = stage.played_rule, np.maximum(0, levels + stage.spread - HOTTEST)
        samples = (rule == Rule.SAMPLE) | (rule == Rule.MEAN) & (doublings == HOTTEST)
        peak, each, sampling = stage.dither * 2.0**doublings, np.ones(reads), samples.any()
        moves = int(rule), stage.relax * each, stage.momentum * each, samples
        for _ in range(stage.sweeps):
            start, dither, uniform = now.copy(), np.zeros_like(now), np.zeros_like(now)
            dither[swept] = peak * rng.triangular(-1, 0, 1, now[swept].shape)
            if sampling:
                uniform[swept] = rng.uniform(-1, 1, now[swept].shape)
            if rule in UNSUMMED:
                new = dither[swept] if rule == Rule.RESTART else keeper.best(now, swept)
                before[swept], now[swept] = new, np.clip(new, -1, 1)
                now[...] = now if held is None else np.where(held.T[:, None], start, now)
            elif constraints:
                inputs = own, stage.temperature * each, dither, uniform
                constraints.sweep(index, moves, now, before, *inputs)
            else:
                known = 0
                for run, horizon, weights in runs:
                    seen[known:horizon], known = now[known:horizon], horizon
                    old = start[run]
                    fields = (weights @ flat).reshape(old.shape) + own[run]
                    fields *= network.gains[run, None, None] / stage.temperature
                    target = activation(fields.swapaxes(1, 2)).swapaxes(1, 2)
                    new, before[run] = move(
                        moves, old, before[run], target, dither[run], uniform[run]
                    )
                    now[run] = new if held is None else np.where(held.T[run, None], old, new)
            seen[...] = now
            broken = constraints.review(index, now) if constraints else 0
            if stage.judge:
                keeper.judge(now, swept, broken)
            yield now.transpose(2, 0, 1).copy()


def anneal(
    network: Network,
    states: Floats,
    schedule: Iterable[Stage],
    free: range | None = None,
    seed: int | np.random.Generator = 0,
    keeper: Keeper | None = None,
    **others: Any,
) -> Floats:
    """The states after all `sweeps` or, with a `keeper`, the best signs met."""
    final = states
    for after in sweeps(network, states, schedule, free, seed, keeper, **others):
        final = after
    return (
        keeper.best(final.transpose(1, 2, 0), slice(None)).transpose(2, 0, 1) if keeper else final
    )
