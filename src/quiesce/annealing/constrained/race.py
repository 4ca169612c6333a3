"""The race of settings: each read draws its own, and later rounds draw nearer to the best.

The host only chooses settings, and hands the best state so far to some reads as their warm start.
"""

import dataclasses
from typing import Any

import numpy as np

from quiesce.annealing import schedules
from quiesce.annealing.constrained import settings
from quiesce.annealing.plan import Plan, of_reads, prepare
from quiesce.annealing.runs import Columns, Round, Runner, Score
from quiesce.golden.rotor.constraints.kernel import WIDTH
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.quantise import SWEEPS
from quiesce.golden.rotor.schedule import Stage

# How the settings move
_LEADERS = 0.25  # the share of a round's reads that the next round's settings follow
_STEP, _SPREAD_STEP = 0.75, 0.4  # how far the mean and the variance move toward theirs
_INFORMATIVE = 50  # the fewest sweeps of a round that they follow
# Shares of the prior's spread: the least; about given settings; and for the first warm reads
_NARROWEST, _KNOWN, _RESUMED = 0.12, 0.3, 0.7
_FINAL_WIDTH = 0.7  # of the spread, for the last of the reads that a caller counted

# Rounds under a time limit
_FIRST_SECONDS, _GROWTH = 0.008, 1.18  # for the first round, so that planning it is a small part
_PROBE, _SHORTEST, _FASTEST_GROWTH = 16, 100, 8  # sweeps
_COLD_ROUNDS, _COLD_SHARE = 10, 0.3  # after either, of rounds or of the time, warm rounds begin
_WARM_LENGTH = 0.3  # of a cold round's
_PATIENCE, _MOST_PATIENCE = 2, 8  # warm rounds in turn that may bring nothing
_UNJUDGED = 0.3  # of a warm round, whose reads would otherwise only keep their start
_STRETCH, _LAST_SHARE = 2.5, 0.85  # with time for fewer cold rounds, one takes this share of it
_AIM, _ENOUGH = 0.96, 0.97  # of the time left, for a last round; and of the limit

# Rounds before a fixed effort
_PILOT_SHARE = 0.5  # of that effort, which is added for them
_MOST_PILOTS, _PILOT = 16, 60  # and the fewest sweeps of one
_LEAST_UPDATES = 10**6  # of units and terms in a pilot, so that small problems are raced well
_WARM_SHARE = 1 / 8  # of the counted reads, which begin at the race's best state


@dataclasses.dataclass
class _Gaussian:
    mean: Floats
    spread: Floats

    def draw(self, rng: np.random.Generator, count: int, final: bool = False) -> Floats:
        """Settings in pairs about the mean, which halves the noise of a step. A `final` draw
        begins at the mean itself, and widens from read to read."""
        half = rng.standard_normal(((count + 1) // 2, len(self.mean)))
        widths = _FINAL_WIDTH * np.linspace(0, 1, count)[:, None] ** 2 if final else 1
        return self.mean + np.vstack([half, -half])[:count] * self.spread * widths

    def follow(self, ranked: Floats) -> None:
        """Move toward the first of these settings, and most toward the very first."""
        if count := round(len(ranked) * _LEADERS):
            moves = ranked[:count] - self.mean
            shares = np.log((count + 1) / np.arange(1, count + 1))
            step, square = (np.average(x, axis=0, weights=shares) for x in (moves, moves**2))
            variance = self.spread**2 + _SPREAD_STEP * (square - self.spread**2)
            self.spread = np.clip(np.sqrt(variance), *np.outer((_NARROWEST, 1), settings.SPREADS))
            self.mean = np.clip(self.mean + _STEP * step, settings.LEAST, settings.MOST)


class _Race:
    """Reads that start afresh and reads that start warm each have settings of their own."""

    def __init__(
        self, runner: Runner, plan: Plan, starts: Floats | None, score: Score, kept: Any
    ) -> None:
        assert plan.constraints
        self._runner, self._plan, self._score, self._kept = runner, plan, score, kept
        self._centre, self.terms = plan.constraints.centre, len(plan.constraints.fixed.rows)
        self._rng, given = np.random.default_rng(runner.options.seed), runner.options.settings
        self.cold = _Gaussian(settings.MEANS, settings.SPREADS)
        if given is not None:
            self.cold = _Gaussian(settings.checked(given), _KNOWN * settings.SPREADS)
        self._warm: _Gaussian | None = None
        self._given, self._best, self.least = starts, starts, (np.inf, np.inf)
        if starts is not None and len(starts) == 1:
            self.least = _ranks(score(starts[:, :, None]))[0]
        self._bar, self.given = self.least, starts is not None

    def _start(self, warm: Any, final: bool) -> Floats:
        """The states from which reads begin."""
        if self._best is None or not warm.any():
            return self._centre[None]
        several = final and self._given is not None and len(self._given) > 1
        states: Any = self._given if several else self._best[:1]
        return states if warm.all() else np.where(warm[:, None], states, self._centre)

    def play(self, sweeps: int, reads: int, share: float = 0, final: bool = False) -> Round:
        """A round, of which a `share` starts warm. In a `final` one, warm reads keep their start
        unless they beat it, and all are warm if the user gave a start."""
        plan, own = self._plan, self._runner.options.schedule
        share = 1 if final and self._given is not None else share * (self._best is not None)
        warm = np.arange(reads) < reads * share
        drawn = self.cold.draw(self._rng, reads - warm.sum(), final)
        if warm.any():
            self._warm = self._warm or _Gaussian(self.cold.mean, _RESUMED * settings.SPREADS)
            drawn = np.vstack([self._warm.draw(self._rng, warm.sum(), final), drawn])
        unjudged = _UNJUDGED * (warm.any() and not final)
        stages, penalties = (
            settings.for_schedule(drawn, own)
            if own
            else settings.schedule(drawn, sweeps, plan.core.stages, warm, unjudged)
        )
        first = Stage(relax=0, judge=final and share > 0)
        first = schedules.restart(plan.core) if own and not warm.any() else first
        start, played = self._start(warm, final)[:, :, None], [first, *stages]
        prepared = prepare(plan, start, played, of_reads(stages, 0), penalties=penalties)
        done = self._runner.play(plan, prepared, reads, self._score)
        informative = sweeps >= _INFORMATIVE and not (final or self._runner.clock.is_up())
        self._learn(done, drawn, warm, informative)
        return done

    def _learn(self, done: Round, drawn: Floats, warm: Any, informative: bool) -> None:
        """Note the best state, and follow the best reads. One that ties its warm start is last."""
        ranks, spins = _ranks(done.columns), done.columns["spins"][:, self._kept]
        idle = warm[: len(ranks)] & [rank == self.least for rank in ranks]
        order = np.array(sorted(range(len(ranks)), key=lambda read: (idle[read], ranks[read])))
        if min(ranks) <= self.least:
            best = self._rng.choice([read for read in order if ranks[read] == min(ranks)])
            self._best, self.least = spins[best, None].astype(float), ranks[best]
        if informative:
            self.cold.follow(drawn[order[~warm[order]]])
            if self._warm:
                self._warm.follow(drawn[order[warm[order]]])

    def no_worse_than_given(self, done: Round) -> Round:
        """The round, without the reads that a user's start beats."""
        if self._given is None:
            return done
        good = np.array([rank <= self._bar for rank in _ranks(done.columns)])
        return done._replace(columns={name: x[good] for name, x in done.columns.items()})


def _ranks(columns: Columns) -> list[tuple[float, float]]:
    """For each read, its broken rows; and its energy, if it is feasible."""
    broken = np.count_nonzero(~columns["satisfied"], axis=1)
    energies = np.where(broken, 0, columns["energies"])
    return list(zip(broken.tolist(), energies.tolist(), strict=True))


def _pilots(state: _Race, runner: Runner, size: int, sweeps: int, reads: int) -> list[Round]:
    """The rounds before reads of a fixed effort: the same on any engine and any workers.

    A sweep makes `size` updates. If the reads will start warm, so does the later half of these.
    """
    total = int(sweeps * reads * _PILOT_SHARE / WIDTH)
    count = min(total // (sweeps if runner.options.schedule else _PILOT), _MOST_PILOTS)
    length = max(min(total // max(count, 1), sweeps), min(_LEAST_UPDATES // size, sweeps // 2))
    going = (at for at in range(count) if not runner.clock.is_up())
    return [state.play(length, WIDTH, state.given and 2 * at >= count) for at in going]


def _patience(gains: int) -> int:
    """More, where the best state owes many gains to warm rounds since a cold one found it."""
    return min(_PATIENCE + gains // 2, _MOST_PATIENCE)


def _timed(state: _Race, runner: Runner, end: float, width: int) -> tuple[list[Round], float]:
    """Rounds until the time `end`; and the sweeps a second of `width` reads.

    Cold rounds grow. Short warm ones follow each, for as long as they bring better states.
    """
    clock, options = runner.clock, runner.options
    start, rounds, room = clock.elapsed(), list[Round](), options.most_reads
    length = work = cold = options.sweeps or _PROBE  # work counts in sweeps of `width` reads
    wanted, patience, gains = 0.0, 0, 0
    while True:
        began, sweeps, least = clock.elapsed(), options.sweeps or work, state.least
        reads = min(work // sweeps * width, room)
        rounds.append(state.play(sweeps, reads, patience > 0, state.given and not rounds))
        speed, room = work / (clock.elapsed() - began), room - reads
        end = min(end, clock.limit)
        most = speed * (end - clock.elapsed()) * _AIM
        if clock.interrupted or clock.elapsed() > _ENOUGH * end or most < length or not room:
            return rounds, speed
        if patience:
            gains += state.least < least
            patience = _patience(gains) if state.least < least else patience - 1
        else:
            gains *= state.least == least
            cold, passed = work, (clock.elapsed() - start) / max(end - start, 1e-9)
            due = state.given or len(rounds) >= _COLD_ROUNDS or passed > _COLD_SHARE
            patience = _patience(gains) * due
        if patience:
            work = int(min(max(cold * _WARM_LENGTH, _SHORTEST), most))
        else:
            shortest = max(speed * _FIRST_SECONDS, _SHORTEST)
            wanted = max(shortest, wanted * _GROWTH if cold >= wanted - length else wanted)
            limit = min(most, max(cold * _FASTEST_GROWTH, 2 * _SHORTEST), settings.MOST_SWEEPS)
            work = int(min(wanted if most > _STRETCH * wanted else _LAST_SHARE * most, limit))
        work = max(length, work - work % (options.sweeps or 1))


def race(
    runner: Runner, plan: Plan, starts: Floats | None, score: Score, kept: Any
) -> dict[str, Any]:
    """Anneal from `starts`, of shape (reads or 1, units), or afresh. Returns the result's fields.

    If the reads are counted, they are one final round. `kept` says where the units are in the
    `spins` that `score` gives.
    """
    options, clock, width = runner.options, runner.clock, WIDTH * runner.workers.count
    state, sweeps = _Race(runner, plan, starts, score, kept), options.sweeps
    if sweeps and options.reads:
        size = len(plan.places) + state.terms + plan.network.weights.nnz // 4
        rounds = [] if options.settings else _pilots(state, runner, size, sweeps, options.reads)
    else:
        end = (clock.limit + clock.elapsed()) / 2 if options.reads else clock.limit
        rounds, speed = _timed(state, runner, end, width)
    if options.reads:
        if not sweeps:
            each = speed * (clock.limit - clock.elapsed()) * _AIM / -(-options.reads // width)
            sweeps = int(np.clip(each, 1, settings.MOST_SWEEPS))
        shown = state.play(sweeps, options.reads, _WARM_SHARE, final=True)
        returned = [shown._replace(clocks=[c for one in (*rounds, shown) for c in one.clocks])]
    else:
        shown = max(rounds, key=lambda one: one.prepared.job.shared_stages[:, SWEEPS].sum())
        returned = [rounds[0], *map(state.no_worse_than_given, rounds[1:])]
    found = dict(zip(settings.PRIOR, state.cold.mean.round(3).tolist(), strict=True))
    return runner.result(returned, shown) | {"settings": found}
