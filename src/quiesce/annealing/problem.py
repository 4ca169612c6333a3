"""The one way that a checked problem goes: measured, planned, scheduled, run and scored."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quiesce.annealing import schedules
from quiesce.annealing.constrained.plan import constrained_plan
from quiesce.annealing.constrained.race import race
from quiesce.annealing.constrained.rows import Rows
from quiesce.annealing.couplings import require_resolved
from quiesce.annealing.options import CONSTRAINED_EFFORT, EFFORT, VECTOR_EFFORT, Options
from quiesce.annealing.plan import Plan, Prepared, in_steps, prepare
from quiesce.annealing.runs import Runner, Score, timed_rounds, with_room
from quiesce.annealing.schedules import JUDGE, Measures
from quiesce.annealing.vectors.search import search
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.quantise import Longs


class Problem(NamedTuple):
    """Minimise ½ sᵀJs + hᵀs over spins or unit vectors."""

    couplings: Any  # `Couplings`, which are sparse for constraints and for vectors
    starts: Floats  # (reads or 1, units, dim)
    warm: bool  # whether reads begin at `starts`
    score: Score
    free: NDArray[np.bool_]  # of the user's units; the others were clamped, and are now biases
    constraints: Rows | None = None
    offsets: Any = None  # what `score` adds to each problem's energies; None for vectors
    problems: Longs | None = None  # where there are several: each read's column of the biases


def solve(problem: Problem, options: Options, most_reads: int) -> dict[str, Any]:
    """Anneal, and return the fields of the result. A call can return `most_reads`."""
    couplings, vectors = problem.couplings, problem.offsets is None
    effort = EFFORT if problem.constraints is None else CONSTRAINED_EFFORT
    options.complete(len(problem.starts), most_reads, VECTOR_EFFORT if vectors else effort)
    if not len(couplings.biases) and options.core and options.core.dense:
        options.core = None  # the sparse layout runs an empty problem

    free, rows = np.flatnonzero(problem.free), problem.constraints
    constrained = rows and constrained_plan(couplings, rows, options)
    with Runner(options).running() as runner:
        if vectors:
            plan, fields = search(runner, couplings, problem.starts, problem.warm, problem.score)
        elif constrained:
            plan = _whole(problem, constrained, options)
            starts = problem.starts[:, :, 0] if problem.warm else None
            fields = race(runner, plan, starts, problem.score, free)
        else:
            plan, measures = couplings.plan(options)
            plan, own = _whole(problem, plan, options), None
            if problem.problems is not None:
                own = in_steps(plan, couplings.biases.T)[problem.problems]
            prepared = functools.partial(_prepare, problem, plan, measures, own, options)
            fields = timed_rounds(runner, plan, prepared, problem.score)

    if not (options.core or constrained) and any(fields["rounding"]):
        read = fields["energies"].argmin()
        best = fields["rotors" if vectors else "spins"][read, free].reshape(len(free), -1)
        h = couplings.biases[:, [fields["problems"][read]] if "problems" in fields else slice(None)]
        require_resolved(couplings, plan, best.astype(float), h, free)
    places = np.full(len(problem.free), -1)
    places[free] = fields["places"]
    return fields | {"places": places}


def _whole(problem: Problem, plan: Plan, options: Options) -> Plan:
    """The plan `with_room`, and with the problem's offset. Several problems may differ in theirs,
    and then it has the highest, by which no read stops short of a target."""
    clipped = plan.offset * (len(problem.offsets) == 1)
    return with_room(plan, options)._replace(offset=float(clipped + problem.offsets.max()))


def _prepare(
    problem: Problem,
    plan: Plan,
    measures: Measures,
    own: Floats | None,
    options: Options,
    sweeps: int,
) -> Prepared:
    """The spins' schedule, after a restart; or after judging a warm start, which it must beat."""
    core, starts, warm = plan.core, problem.starts, problem.warm
    default = schedules.spin_schedule if options.target is None else schedules.often_judged
    stages = options.schedule or default(measures, sweeps, core, warm)
    played = list(stages) if warm else [schedules.restart(core), *stages]
    if warm and core.keeper:
        played = [JUDGE, *stages, *[JUDGE] * (not stages[-1].judge)]
    elif warm and not options.schedule:
        starts = np.where(starts < 0, -1.0, 1.0)
    return prepare(plan, starts, played, stages, own, options.target)
