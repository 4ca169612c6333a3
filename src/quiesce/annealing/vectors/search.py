"""The search for the best unit vectors: lift, over-relax until nothing moves, and come back.

Vectors of few dimensions get caught in vortices, which no number of sweeps removes. With twice the
components these unwind, and the states reach the optimum of a semidefinite relaxation. Where that
is tight they lie in a subspace of the problem's own dimension. The host turns them into it, and the
core descends from there.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from quiesce._support.errors import InputError
from quiesce.annealing import schedules
from quiesce.annealing.plan import Plan, Prepared, prepare
from quiesce.annealing.runs import Columns, Round, Runner, timed_rounds, with_room
from quiesce.annealing.sparse import vectors
from quiesce.annealing.sparse.couplings import SparseCouplings
from quiesce.annealing.vectors.bound import lower_bound
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.params import MAX_UNITS, RotorCore, bits_for
from quiesce.golden.rotor.quantise import real_states
from quiesce.golden.rotor.schedule import Stage

MOST_LIFTED = 4  # vectors of more dimensions have few vortices, and are not given twice as many
PROVED = 1e-7  # a gap to the bound that is this share of the energy is rounding
# Set by hand, on generated graphs like those of `benchmarks.rotor.phases --draw 0`.
_FIRST_SWEEPS, _FEWEST_SWEEPS, _GROWTH = 16, 5, 1.6
_SHRINKAGE = 0.25  # a round whose movement fell by this was long enough
_STILL = 2.5  # last places of a state, for each sweep of a round: as far as rounding moves it
_SETTLED = 1e-7  # a round's fall in energy, over the height above the unfrustrated energy
_RISE = 1e-6  # of the unfrustrated energy: a round that rose by this had relax too near 2
_NEAR, _STUCK = 3, 0.01  # that fall over the gap that is wanted: seek a proof; give up
_LEAST_LIFTED_SWEEPS, _DESCENT_SHARE = 32, 8  # where the user gives the sweeps
_MOST_SWEEPS, _SWEEPS_A_UNIT, _MOST_WORK = 4000, 16, 2**36  # work counts multiplications


class Found:
    """What is known of the optimum, from the best `states` in any dimension and the best `energy`
    in the problem's own. Both attributes are worked out when first asked for, unless given."""

    def __init__(self, couplings: SparseCouplings, states: Floats, energy: float) -> None:
        self._couplings, self._states, self._energy = couplings, states, energy

    @functools.cached_property
    def bound(self) -> float:
        return lower_bound(self._couplings, self._states)

    @functools.cached_property
    def converged(self) -> bool:
        return self._energy - self.bound <= PROVED * abs(self._energy)


def directions(means: Floats) -> Floats:
    """Unit vectors along the last axis. Any is as good as another for a unit with no field."""
    lengths = np.sqrt(np.einsum("...k,...k", means, means))[..., None]
    unit = means / np.where(lengths > 0, lengths, 1)
    unit[..., :1] += lengths == 0
    return unit


def _polar(matrix: Any) -> Any:
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def _projected(couplings: SparseCouplings, states: Floats) -> Floats:
    """Lifted reads in the problem's dimension: each one's main axes, turned to face the biases."""
    reads, kept = [], couplings.dim // couplings.group
    for columns in map(couplings.columns, states):
        axes = np.linalg.eigh(columns.conj().T @ columns).eigenvectors[:, -kept:]
        reads.append(couplings.states(columns @ (axes @ _polar(axes[:kept]).conj().T)))
    return directions(np.array(reads))


def _movement(couplings: SparseCouplings, old: Floats, new: Floats) -> float:
    """The root-mean-square change of the states, less any turn of them all that changes nothing."""
    old, new = couplings.columns(old), couplings.columns(new)
    fixed = couplings.dim // couplings.group if couplings.biases.any() else 0
    change = new - old
    if fixed < old.shape[1]:
        old, new = old[:, fixed:], new[:, fixed:]
        change[:, fixed:] = new - old @ _polar(old.conj().T @ new)
    return math.sqrt(np.vdot(change, change).real / couplings.units)


class VectorSearch:
    """Rounds on one core, each of which goes on from the states that the last one left."""

    def __init__(
        self, runner: Runner, couplings: SparseCouplings, core: RotorCore, dim: int, starts: Floats
    ) -> None:
        self.runner, self.options, self.couplings = runner, runner.options, couplings
        self.plan = with_room(vectors.plan(couplings, core, dim, runner.options), runner.options)
        self.dim, self.states, self.energies = dim, starts, np.full(len(starts), np.inf)
        self.rounds: list[Round] = []
        self.converged, self.is_proved, self.bound = True, False, -math.inf
        self._relaxed: tuple[float, Floats] | None = None  # the best read before the projection

    def real(self, states: Any) -> Floats:
        states = states[:, :, : self.dim]
        return states if states.dtype.kind == "f" else real_states(self.plan.core, states)

    def prepared(self, stages: Sequence[Stage], restart: bool) -> Prepared:
        return prepare(self.plan, self.states, [*[schedules.RESTART] * restart, *stages], stages)

    def anneal(self, sweeps: int, warm: bool) -> list[Stage]:
        named = bool(self.options.temperature)
        return schedules.vector_schedule(self.dim, sweeps, self.plan.core, warm, named)

    def play(self, stages: Sequence[Stage], restart: bool = False) -> None:
        def score(codes: Any, _: int = 0) -> Columns:
            states = self.real(codes)
            energies = np.array([self.couplings.energy(directions(one)) for one in states])
            # These are not yet answers, so no callback is told of them.
            return {"energies": energies, "states": states, "satisfied": np.zeros((len(states), 1))}

        reads = len(self.states) if self.rounds else self.options.reads or 1
        self.rounds.append(
            self.runner.play(self.plan, self.prepared(stages, restart), reads, score)
        )
        self.states, self.energies = (
            self.rounds[-1].columns.pop(x) for x in ("states", "energies")
        )

    def relax(self, warm: bool = False, hasty: bool = False) -> None:
        """Play ever longer rounds, with relax ever nearer 2, until the states are still.

        A `hasty` search descends without an anneal, and at once seeks a proof of its tolerance.
        That serves most graphs, but can leave a few units turning for ever.
        """
        couplings, core, named = self.couplings, self.plan.core, bool(self.options.temperature)
        if hasty:
            self.play(schedules.FIRST_DESCENT, restart=True)
            if not self.runner.clock.is_up() and self._is_near(None):
                return
        elif not warm:
            self.play(self.anneal(_FIRST_SWEEPS, False), restart=True)
        floor = -couplings.magnitudes.sum() / 2 - np.linalg.norm(couplings.biases, axis=1).sum()
        work = (couplings.values.size + 16 * couplings.units) * self.dim
        left = min(_MOST_SWEEPS + _SWEEPS_A_UNIT * couplings.units, max(_MOST_WORK // work, 256))
        sweeps, longest, moved = _FIRST_SWEEPS * (1 + hasty), left, math.inf
        while left > 0:
            old, before, last = self.states, self.energies, moved
            self.play(schedules.over_relaxation(sweeps, core, named))
            if self.runner.clock.is_up():
                break
            falls, left = before - self.energies, left - sweeps
            least = _SETTLED * (self.energies.min() - floor) * (not named)
            if falls.min() < -least - _RISE * abs(floor) and not named and sweeps > _FEWEST_SWEEPS:
                # Relax was too near 2, and the states may be caught in a cycle: undo the round.
                sweeps = longest = max(round(sweeps / _GROWTH**2), _FEWEST_SWEEPS)
                self.states, self.energies = np.broadcast_to(old, self.states.shape), before
                continue
            if self.options.tolerance and self._is_near(np.abs(falls).max()):
                self.converged &= self.is_proved
                return
            old = np.broadcast_to(old, self.states.shape)
            moved = max(map(functools.partial(_movement, couplings), old, self.states))
            if moved <= _STILL * sweeps / core.state_limit:
                return
            if np.abs(falls).max() <= least and moved <= last:
                return
            if moved > _SHRINKAGE * last:
                sweeps = min(round(sweeps * _GROWTH), longest)
        self.converged = False

    def _is_near(self, fall: float | None) -> bool:
        """Whether the best read is proved to be within the tolerance, or never will be, if the last
        round's energy fell by so much."""
        couplings, energy = self.couplings, self.energies.min()
        size = abs(energy)
        if couplings.group == 1 and not couplings.biases.any():  # twice the cut, unless it is tiny
            size = max(couplings.values.sum() / 2 - energy, size / 8)
        gap = size * (self.options.tolerance or 0)
        if self._relaxed is None and (fall is None or fall <= _NEAR * gap):
            self.bound = max(self.bound, lower_bound(couplings, self._best()[1], gap))
        self.is_proved = energy - self.bound <= gap * (1 + 1e-9)
        return self.is_proved or (fall is not None and fall <= _STUCK * gap)

    def _best(self) -> tuple[float, Floats]:
        return self.energies.min(), directions(self.states[self.energies.argmin()])

    def project(self) -> None:
        """Bring the states to the problem's own dimension. The core's other components stay 0."""
        self._relaxed, self.dim = self._best(), self.couplings.dim
        self.states = _projected(self.couplings, self.states)
        self.energies = np.array(list(map(self.couplings.energy, self.states)))

    @property
    def is_tight(self) -> bool:
        """Whether the projection lost nothing."""
        return not self._relaxed or self.energies.min() - self._relaxed[0] <= PROVED * abs(
            self._relaxed[0]
        )

    def found(self) -> Found:
        _, states = min(filter(None, (self._best(), self._relaxed)), key=lambda pair: pair[0])
        found = Found(self.couplings, states, self.energies.min())
        if self.is_proved:
            found.bound = self.bound
        if not self.options.sweeps:
            found.converged = self.converged
        return found

    def joined(self, score: Callable[[Floats], Columns]) -> Round:
        """The last round, with the answers, and with the stages, clocks and trace of all."""
        last, stages = self.rounds[-1], [s for one in self.rounds for s in one.prepared.schedule]
        columns = score(self.states) | {"seconds": last.columns["seconds"]}
        self.runner.announce(columns)
        return last._replace(
            prepared=last.prepared._replace(schedule=stages),
            columns=columns,
            clocks=[clocks for one in self.rounds for clocks in one.clocks],
            trace=[point for one in self.rounds for point in one.trace],
        )


def _lifted(couplings: SparseCouplings, core: RotorCore | None) -> int:
    """The dimension in which to search: all that a named core has, or else a power of two."""
    dim, group = couplings.dim, couplings.group
    wanted = max(2 * dim, MOST_LIFTED) if dim <= MOST_LIFTED else dim
    most = core.dim if core else min(1 << bits_for(wanted), MAX_UNITS // couplings.units)
    return max(dim, most - most % group)


def search(
    runner: Runner,
    couplings: SparseCouplings,
    starts: Floats,
    warm: bool,
    score: Callable[[Floats], Columns],
) -> tuple[Plan, dict[str, Any]]:
    """The plan, and the fields of the result. `score` takes real states."""
    options, dim = runner.options, couplings.dim
    if options.temperature and options.core and options.core.dim != dim:
        raise InputError(
            f"means in {dim} dimensions need a core of that dim, not {options.core.dim}"
        )
    # A schedule, a brief anneal, and given sweeps that are to fill a time limit are played as such.
    sweeps = options.sweeps or 0
    plain = options.schedule or (sweeps and (sweeps < _LEAST_LIFTED_SWEEPS or not options.reads))
    whole = options.core and options.core.scalar  # its couplings act on all of its components
    kept = (plain or warm or options.temperature) and not whole
    lifted = dim if kept else _lifted(couplings, options.core)

    def begin(active: int) -> VectorSearch:
        core = options.core or vectors.sized_core(couplings, active, precise=not options.tolerance)
        return VectorSearch(runner, couplings, core, active, starts)

    def anneals(run: VectorSearch, earlier: Sequence[Round] = ()) -> dict[str, Any]:
        def prepared(length: int) -> Prepared:
            return run.prepared(options.schedule or run.anneal(length, warm), not warm)

        def answers(codes: Any, _: int = 0) -> Columns:
            states = run.real(codes)
            return score(_projected(couplings, states) if run.dim > dim else states)

        return timed_rounds(runner, run.plan, prepared, answers, earlier)

    run = begin(lifted)
    if sweeps and (lifted == dim or plain or warm):
        fields = anneals(run)
        return run.plan, fields | {"_found": None}

    if sweeps:
        run.play(run.anneal(sweeps - sweeps // _DESCENT_SHARE, False), restart=True)
        run.project()
        run.play(run.anneal(sweeps // _DESCENT_SHARE, True))
    else:
        run.relax(warm)
        if lifted > dim:
            run.project()
            run.relax(warm=True)
    joined = run.joined(score)
    if options.reads or whole or run.is_tight or run.is_proved or runner.clock.is_up():
        fields = runner.result([joined], joined)
    else:  # there is time left, and there may be better answers
        fields = anneals(begin(dim), [joined])
    return run.plan, fields | {"_found": run.found()}
