"""A problem on a core, and the job of its reads."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quiesce._support.errors import InputError
from quiesce.golden.rotor import fixed, floating
from quiesce.golden.rotor.constraints.floating import RowSums
from quiesce.golden.rotor.constraints.network import Constraints, Penalty
from quiesce.golden.rotor.constraints.quantise import FixedConstraints, quantise_penalties
from quiesce.golden.rotor.layout import Quantised
from quiesce.golden.rotor.network import Floats, Network
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.quantise import Longs, bias_limit, quantise_schedule, quantise_states
from quiesce.golden.rotor.schedule import Stage

TIE = 1e-12  # of a row's magnitudes: a field this small is a double's rounding error
_SCALE_OCTAVES = 64

OnFloats = Callable[[range, int], Floats]  # from some of a job's reads and a seed, to their states


class Rounding(NamedTuple):
    """What a core's weights lost of a problem."""

    dropped: int  # matrix entries and biases that became zero; a pair of units has two entries
    error: float  # the worst error of a coupling, over the largest coupling of its unit


class PlannedConstraints(NamedTuple):
    """Constraints on a plan's units, in its order."""

    system: Constraints
    fixed: FixedConstraints
    centre: Floats  # in the problem's order: where a read begins, unless it is given a start


class Plan(NamedTuple):
    """A problem on a core. Unit n of the problem is unit `places[n]` of both networks."""

    core: RotorCore
    network: Network  # for the float engine
    fixed: Quantised
    places: NDArray[Any]
    rounding: Rounding
    lost: Floats  # in the problem's order: what each unit lost, over its largest coupling
    steps: Floats  # for each unit, a weight's last place in `network`
    step: float = 0.0  # for spins: the last place of the keeper's weights, as an energy
    offset: float = 0.0  # the energy that `fixed` leaves out, which all good states share
    scales: Any = 1.0  # for each unit, what its rows of `network` were divided by, over `step`
    constraints: PlannedConstraints | None = None

    @property
    def energy_scale(self) -> tuple[float, float] | None:
        """The factor and the offset from the keeper's energy to the problem's."""
        judges = self.step and self.core.keeper
        return (self.step / (2 * self.core.sent_limit), self.offset) if judges else None


class Prepared(NamedTuple):
    """Reads of one length, for any engine. A round gives the job its reads and its seed."""

    job: fixed.Job
    schedule: list[Stage]  # as the result shows it
    on_floats: OnFloats


def largest_biases(biases: Floats) -> Floats:
    """Each unit's largest bias in any problem, as a column. The weights' step must hold these."""
    return np.take_along_axis(biases, np.abs(biases).argmax(axis=1, keepdims=True), axis=1)


def typical_biases(biases: Floats) -> Floats:
    """Those of the problem whose biases are of middling size. The schedule follows these."""
    return biases[:, np.argsort(np.abs(biases).max(axis=0, initial=0))[biases.shape[1] // 2]]


def require_near(scale: float | None, sizes: Any) -> None:
    """Refuse a unit of temperature that no gain could bring these units' couplings to."""
    if scale and np.abs(np.log2(sizes) - np.log2(scale)).max(initial=0) > _SCALE_OCTAVES:
        raise InputError(f"scale must be within 2^±{_SCALE_OCTAVES} of each unit's couplings")


def in_order(values: NDArray[Any], order: Longs, idle: int = 0) -> NDArray[Any]:
    """A value for each unit, in an order of updates whose holes are `idle`."""
    return np.append(values, idle)[order]


def placed(plan: Plan, start: Floats) -> Floats:
    """States of shape (reads, n, d) in the plan's order, padded to the core's dimension."""
    states = np.zeros((len(start), len(plan.fixed.exponents), plan.core.dim))
    states[:, plan.places, : start.shape[2]] = start
    return states


def in_steps(plan: Plan, h: Floats) -> Floats:
    """Biases of shape (problems, n), `placed` and counted in the last places of the weights."""
    limit, worths = bias_limit(plan.core), (plan.scales * plan.steps)[plan.places]
    with np.errstate(over="ignore"):
        return placed(plan, np.clip(-h / plan.step / worths, -limit, limit)[:, :, None])


def prepare(
    plan: Plan,
    start: Floats,
    played: list[Stage],
    shown: Sequence[Stage],
    biases: Floats | None = None,
    target: float | None = None,
    penalties: Sequence[Penalty] = (),
) -> Prepared:
    """Reads that begin at `start` and play `played`. If they judge, they return their best.

    `biases` has each read's own, from `in_steps`. A read stops at the `target` energy. A plan with
    constraints needs `penalties` for each stage.
    """
    core, states, rows = plan.core, placed(plan, start), plan.constraints
    best, stages = any(stage.judge for stage in played), quantise_schedule(core, played)
    if best:  # the start is judged by its signs, so none may round to 0
        states = np.where(states < 0, np.minimum(states, -1 / core.state_limit), states)
    job = fixed.Job(plan.fixed, stages, quantise_states(core, states), len(plan.steps), best=best)
    goal = -math.inf
    if rows:
        job = job._replace(constraints=rows.fixed, penalties=quantise_penalties(core, penalties))
    if biases is not None:
        codes = np.rint(biases * core.sent_limit).astype(np.int64)
        codes[:, :, 0] += not core.keeper  # so that a spin in zero field does not end undecided
        job = job._replace(biases=codes.reshape(len(codes), -1))
    if target is not None and best and (scale := plan.energy_scale):
        goal = min(max((target - scale[1]) / scale[0], -(2.0**62)), 2.0**62)
        job = job._replace(target=math.floor(goal))

    def on_floats(reads: range, seed: int) -> Floats:
        own = None if biases is None else biases[reads] * plan.steps[:, None]
        judging = plan.scales, own, goal / (2 * core.sent_limit)
        keeper = floating.Keeper(plan.network, len(reads), *judging) if best else None
        sums = rows and RowSums(plan.network, rows.system, of_reads(penalties, reads), len(reads))
        first, stages = states[np.array(reads) % len(states)], of_reads(played, reads)
        return floating.anneal(
            plan.network, first, stages, seed=seed, keeper=keeper, biases=own, constraints=sums
        )

    return Prepared(job, list(shown), on_floats)


def of_reads(rows: Sequence, reads: range | int) -> list:
    """Stages or penalties as some of the reads, or one, play them."""
    return [row._make(x[reads] if isinstance(x, np.ndarray) else x for x in row) for row in rows]
