"""How sparse spins are scaled and measured. Coefficients stay exact wherever they fit."""

from typing import TYPE_CHECKING

import numpy as np

from quiesce._support.jit import compiled
from quiesce.annealing import sizing
from quiesce.annealing.constrained.entries import spread
from quiesce.annealing.options import Options
from quiesce.annealing.plan import (
    Plan,
    in_order,
    in_steps,
    largest_biases,
    require_near,
    typical_biases,
)
from quiesce.annealing.schedules import Measures, scrambled
from quiesce.annealing.sparse.order import update_order
from quiesce.annealing.sparse.plan import Scaled, gains, on_core, rounded
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.quantise import Ints, bias_limit

if TYPE_CHECKING:
    from quiesce.annealing.sparse.couplings import SparseCouplings

_SNAP = 2.0**40  # ratios are rounded to this, so that rescaling leaves no trace in their last bits
_LEAST_ROW_BITS = 12  # a small row gives up its other bits to count truly in the energy


def plan(couplings: "SparseCouplings", options: Options) -> tuple[Plan, Measures]:
    """The spins on a core, with each row divided by its largest coupling; and their measures.

    All rows count in one step, so that their sums add up to an energy. Only a small row that
    must be rounded has a finer step, by a power of two that its shift undoes.
    """
    matrix, sizes, coupled = couplings.matrix, couplings.sizes, couplings.degrees > 0
    grid = sizing.resolution(couplings.magnitudes, couplings.biases)
    core = options.core or sizing.ising_core(couplings.degrees, grid)
    limit, longest = core.weight_limit, 2**core.shift_bits - 1
    whole = grid.coefficients is not None and grid.coefficients <= limit
    exact = grid.couplings is not None and grid.couplings <= limit
    codes = limit  # of the largest coupling
    if exact and grid.couplings:
        codes = (whole and grid.coefficients) or limit // grid.couplings * grid.couplings

    # A bias past the sum of its couplings decides the spin, however far past it is.
    most = bias_limit(core) / codes
    with np.errstate(over="ignore"):
        scales = _snapped(np.clip(sizes / grid.largest, 2.0**-1000, most))
    octaves = np.maximum(0, np.floor(-np.log2(scales))).astype(np.int32)
    octaves -= np.clip(octaves - longest, 0, max(0, core.weight_bits - _LEAST_ROW_BITS))
    octaves[whole | (exact & coupled)] = 0
    scaled = np.ldexp(scales, octaves)
    reach = (most / scaled)[:, None]
    with np.errstate(over="ignore"):
        given = largest_biases(couplings.biases)
        biases = _snapped(np.clip(given / -sizes[:, None], -(2.0**60), 2.0**60))
    excess = np.abs(given[:, 0]) - np.ldexp(most * grid.largest, -octaves)

    require_near(options.scale, sizes)
    values, steps = _snapped(matrix.data / spread(matrix, -sizes)), 1 / (codes * scaled)
    gain = (sizes / options.scale if options.scale else gains(matrix, values)) * core.dim
    weights, biases = rounded(matrix, values[:, None], steps), np.clip(biases, -reach, reach)
    problem = Scaled(matrix, values[:, None], weights, biases, np.ones(len(sizes)), gain, steps)
    plan = on_core(core, problem, order := update_order(core, matrix), options)
    plan.fixed.shifts[plan.places] = np.minimum(octaves, longest)
    if not core.keeper:  # the least nudge, so that a spin in zero field does not end undecided
        plan.fixed.biases[plan.places[coupled] * core.dim] += 1
        plan.network.biases[plan.places[coupled], 0] += 1 / _SNAP
    offset, scales = -excess[excess > 0].sum(), in_order(scales * codes, order, 1)
    plan = plan._replace(step=grid.largest / codes, offset=offset, scales=scales)
    return plan, _measure(plan, couplings.biases)


def _measure(plan: Plan, h: Floats) -> Measures:
    matrix, biases = plan.network.weights, plan.network.biases
    if h.shape[1] > 1:
        biases = in_steps(plan, typical_biases(h)[None]) * plan.steps[:, None]
    count, *totals = _survey(matrix.indptr, matrix.indices, matrix.data, biases.ravel())
    return Measures(int(count), *(x / count for x in totals)) if count else Measures(0)


@compiled(fastmath={"reassoc"})
def _survey(starts: Ints, sources: Ints, weights: Floats, biases: Floats) -> tuple[float, ...]:
    """The totals of the `Measures`. Fields are those of a fourth greedy sweep."""
    spins = scrambled(len(biases))
    pulls, count, fields, leaning = np.zeros(len(biases)), 0.0, 0.0, 0.0
    for sweep in range(4):
        for row in range(len(biases)):
            entries, field = range(np.uint64(starts[row]), np.uint64(starts[row + 1])), biases[row]
            for at in entries:
                field += weights[at] * spins[np.uint32(sources[at])]
            spins[row] = 1.0 if field >= 0 else -1.0
            if sweep == 3 and len(entries):
                unit = np.sum(weights[starts[row] : starts[row + 1]] ** 2) ** -0.5
                for at in entries:
                    pulls[np.uint32(sources[at])] += abs(weights[at]) * unit
                count += 1
                fields += min(abs(field) * unit, 3)
                leaning += min(abs(biases[row]) * unit, 1)
    return count, len(weights) * 1.0, fields, max(leaning, pulls.max())


def _snapped(values: Floats) -> Floats:
    """Values rounded to log₂ _SNAP significant bits, by Veltkamp's splitting."""
    wide = values * (2**53 / _SNAP + 1)
    wide -= wide - values
    return wide
