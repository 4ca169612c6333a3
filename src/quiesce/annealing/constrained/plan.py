"""From a problem and its constraints to what a core holds: measured, ordered and rounded."""

import dataclasses
from typing import cast

import numpy as np

from quiesce._support.errors import InputError
from quiesce.annealing import sizing
from quiesce.annealing.constrained import measures
from quiesce.annealing.constrained.integers import integer_system
from quiesce.annealing.constrained.rows import Rows
from quiesce.annealing.options import Options
from quiesce.annealing.plan import Plan, PlannedConstraints
from quiesce.annealing.sparse.couplings import SparseCouplings
from quiesce.annealing.sparse.order import constrained_order
from quiesce.annealing.sparse.plan import Scaled, on_core, rounded
from quiesce.golden.rotor import params, program, quantise
from quiesce.golden.rotor.constraints.network import Constraints
from quiesce.golden.rotor.constraints.quantise import quantise_constraints, row_limits
from quiesce.golden.rotor.network import Floats, Network, reorder
from quiesce.golden.rotor.params import MAX_WORDS, RotorCore
from quiesce.golden.rotor.quantise import FixedNetwork

_SENT_BITS, _NARROW = 6, 16  # of a sized core; and its coefficients' bits, if those are enough
_ENERGY_BITS = 60
_SHIFTED = 4  # the typical field is at most so many times that without the shared costs


def constrained_plan(couplings: SparseCouplings, rows: Rows, options: Options) -> Plan | None:
    """The problem on the core that the user named, or else on one sized to it. None if no row
    rules out some states and leaves others. Fields count in the typical one, or in `scale`."""
    named, scale = options.core, options.scale
    if not len(rows.lower):
        return None
    if named and not named.constraints:
        raise InputError(
            "this core has no constraint unit: name rotor-constrained, a core whose `constraints` "
            "is above 0, or no core"
        )
    widest = params.MAX_COEFFICIENT_BITS, _SENT_BITS
    widths = (named.coefficient_bits, named.sent_bits) if named else widest
    system = integer_system(rows, *row_limits(*widths))
    if not len(system.bounds):
        return None
    order = constrained_order(system.matrix)
    system = system._replace(matrix=system.matrix[:, order].sorted_indices())
    problem = reorder(Network(-couplings.matrix, -couplings.biases, np.ones(len(order))), order)
    centre, places = measures.central_states(system), np.argsort(order)
    whole = _typical_field(problem, centre)
    problem, grid, shared = _without_shared_costs(problem, system, centre)
    core = named or _sized_core(problem, grid, system)

    weights, biases = problem.weights / grid.largest, problem.biases / grid.largest
    field = (scale or min(whole, _SHIFTED * _typical_field(problem, centre))) / grid.largest
    gains = problem.gains if scale else measures.gains(weights)
    weights, worth, ones = weights / field, _step(core, problem, grid), np.ones(len(order))
    values, step = weights.data[:, None], worth / grid.largest / field
    codes = rounded(weights, values, step * ones)
    scaled = Scaled(weights, values, codes, biases / field, ones / field, gains, step * ones)
    plan = on_core(core, scaled, np.arange(len(order)), options)
    fixed, constraints = quantise_constraints(core, system, cast(FixedNetwork, plan.fixed), step)
    if not named:
        words = program.words_needed(core, fixed, len(order), constraints)
        core = dataclasses.replace(core, words=min(sizing.standard_size(words, 4096), MAX_WORDS))
    program.require_fit(core, fixed, len(order), constraints)
    plan = plan._replace(core=core, fixed=fixed, places=places, step=worth, offset=shared)
    return plan._replace(constraints=PlannedConstraints(system, constraints, centre[places]))


def _typical_field(problem: Network, centre: Floats) -> float:
    """It is found on numbers near 1, whose squares stay in range."""
    largest = max(np.abs(problem.weights.data).max(initial=0), np.abs(problem.biases).max()) or 1
    unit = problem._replace(weights=problem.weights / largest, biases=problem.biases / largest)
    return measures.typical_field(unit, centre) * largest


def _without_shared_costs(
    problem: Network, system: Constraints, centre: Floats
) -> tuple[Network, sizing.Resolution, float]:
    """Also what they came to. They come off in whole steps, so that exact biases stay exact."""
    grid = sizing.resolution(problem.weights.data, problem.biases)
    unit = problem._replace(weights=problem.weights / grid.largest)
    unit = unit._replace(biases=problem.biases / grid.largest)
    if not (costs := measures.shared_costs(unit, system, centre)).any():
        return problem, grid, 0.0
    if grid.coefficients:
        costs = np.rint(costs * grid.coefficients) * (grid.largest / grid.coefficients)
    else:
        costs *= grid.largest
    problem = problem._replace(biases=problem.biases - (costs @ system.matrix)[:, None])
    spin_sums = 2 * system.bounds - system.matrix.sum(axis=1)  # the bounds are on bits
    return (
        problem,
        sizing.resolution(problem.weights.data, problem.biases),
        -float(costs @ spin_sums),
    )


def _sized_core(problem: Network, grid: sizing.Resolution, system: Constraints) -> RotorCore:
    """A core that holds the problem, exactly if any does, but for its `words`."""
    if (count := len(system.bounds)) > params.MAX_CONSTRAINTS:
        raise InputError(f"the limit is {params.MAX_CONSTRAINTS} constraints, not {count}")
    if grid.coefficients:  # no bias may be clipped here, since a constraint can overrule it
        lead = max(1.0, np.abs(problem.biases).max() / grid.largest / problem.units)
        grid = grid._replace(coefficients=int(np.ceil(min(grid.coefficients * lead, 2**31))))
    sizes, (largest, total) = np.abs(system.matrix.data), row_limits(_NARROW, _SENT_BITS)
    narrow = sizes.max() <= largest and system.by_row(np.add, sizes).max() <= total
    return dataclasses.replace(
        sizing.ising_core(np.diff(problem.weights.indptr), grid),
        sent_bits=_SENT_BITS,
        constraints=min(sizing.standard_size(count, 64), params.MAX_CONSTRAINTS),
        coefficient_bits=_NARROW if narrow else params.MAX_COEFFICIENT_BITS,
    )


def _step(core: RotorCore, problem: Network, grid: sizing.Resolution) -> float:
    """A weight's last place: the coarsest that holds the problem exactly, or else the finest."""
    couplings, biases = np.abs(problem.weights.data), np.abs(problem.biases)
    finest = max(
        couplings.max(initial=0) / core.weight_limit,
        biases.max() / quantise.bias_limit(core),
        (couplings.sum() + 2 * biases.sum()) * (core.sent_limit / 2**_ENERGY_BITS),
    )
    if not finest:
        return 1.0
    for count in (grid.coefficients, grid.couplings if problem.weights.nnz else None):
        if count and (room := int(grid.largest / count / finest * (1 + 1e-12))):
            return grid.largest / count / (1 if count == grid.coefficients else room)
    return finest
