"""The one planner of sparse problems, whose units may be spins, constrained spins or vectors."""

from typing import Any, NamedTuple

import numpy as np

from quiesce._support.errors import InputError
from quiesce.annealing.constrained.entries import lengths, row_sums, spread
from quiesce.annealing.options import Options
from quiesce.annealing.plan import Plan, Rounding, in_order
from quiesce.golden.rotor.components import SharedNetwork, expand
from quiesce.golden.rotor.network import HOLE, Floats, Network
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.program import require_fit
from quiesce.golden.rotor.quantise import Ints, Longs, quantise_rows

NOISE = 2.0**-48  # beside its unit's largest, a coefficient this small is a double's rounding error
_EXACT = 2.0**-38  # and an error this small is that of scaling


class Scaled(NamedTuple):
    """A problem with the paper's signs, in which each unit's rows may have a scale of their own."""

    pattern: Any  # a compressed matrix, with an entry for each coupled pair of units
    values: Floats  # for each entry, in the shape that a `SharedNetwork` gives it
    weights: Ints  # the same, as whole numbers of its unit's step
    biases: Floats  # (units, dim)
    sizes: Floats  # for each unit, its largest coupling
    gains: Floats
    steps: Floats  # a weight's last place


def rounded(pattern: Any, values: Floats, steps: Floats) -> Ints:
    """Real couplings, of shape (entries, 1), as the nearest whole numbers of their units' steps."""
    return np.rint(values / spread(pattern, steps)[:, None]).astype(np.int32)


def gains(pattern: Any, ratios: Floats) -> Floats:
    """For each unit, its largest coupling over the root-mean-square field that random neighbours
    give it. `ratios` are the couplings over their units' largest."""
    squares = row_sums(pattern, ratios * ratios)
    return np.where(squares > 0, squares, 1) ** -0.5


def on_core(
    core: RotorCore, problem: Scaled, order: Longs, options: Options, active: int = 1
) -> Plan:
    """The plan that updates the units in this `order`. Couplings act on `active` components."""
    pattern, dim = problem.pattern, problem.biases.shape[1]
    if core.dense:
        raise InputError("a dense core serves `anneal` without constraints: name another, or none")
    if dim > core.dim:
        raise InputError(f"the problem needs dim = {dim}, but the core has {core.dim}")
    taken = np.flatnonzero(order != HOLE)
    places = np.empty(len(taken), np.int32)
    places[order[taken]] = taken
    degrees = in_order(lengths(pattern), order)
    starts = np.append(0, np.cumsum(degrees, dtype=np.int64))
    entries = np.repeat(pattern.indptr[order] - starts[:-1], degrees)
    entries += np.arange(len(entries))
    sources = places.take(pattern.indices.take(entries))

    biases = np.zeros((len(order), core.dim))
    biases[places, :dim] = problem.biases
    gains, steps = (in_order(values, order, 1) for values in (problem.gains, problem.steps))
    rows = quantise_rows(core, biases, gains, steps)
    fixed: Any = SharedNetwork(starts, sources, problem.weights.take(entries, 0), active, *rows)
    fixed = fixed.expanded if core.keeper or active == 1 else fixed
    if options.core:
        require_fit(core, fixed, len(order))
    weights = None  # a row for each component would take vectors longer than their sweeps
    if options.engine == "float" or active == 1:
        weights = expand(starts, sources, problem.values.take(entries, 0), active, core.dim)
    losses = _losses(problem, fixed.biases.reshape(biases.shape)[places])
    return Plan(core, Network(weights, biases, gains), fixed, places, *losses, steps)


def _losses(problem: Scaled, biases: Longs) -> tuple[Rounding, Floats]:
    """What rounding did; and for each unit, the sum of what it dropped, over its size."""
    pattern, sizes, within = problem.pattern, problem.sizes, tuple(range(1, problem.values.ndim))
    lost = np.abs(problem.biases).max(axis=1) / sizes * ~biases.any(axis=1)
    lost *= lost > NOISE
    count = int(np.count_nonzero(lost))
    misses = (problem.weights.T * spread(pattern, problem.steps)).T - problem.values
    if not misses.any():
        return Rounding(count, 0.0), lost
    misses = np.abs(misses).max(axis=within) / spread(pattern, sizes)
    dropped, error = ~problem.weights.any(axis=within), float(misses.max())
    lost += row_sums(pattern, misses * (dropped & (misses > NOISE)))
    return Rounding(count + int(dropped.sum()), error * (error > _EXACT)), lost
