"""A program's one way through the annealer."""

import dataclasses
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from quiesce._support.errors import InputError
from quiesce.annealing.arrays import real_array
from quiesce.annealing.constrained.entries import Flags, activity, lengths
from quiesce.annealing.options import time_left
from quiesce.annealing.spins import AnnealResult, anneal
from quiesce.golden.rotor.network import Floats
from quiesce.programs.encoding import MAX_SPAN, Encoding, encode
from quiesce.programs.integers import integer_program, violations
from quiesce.programs.presolve import bound_integers
from quiesce.programs.presolve import presolve as reduce
from quiesce.programs.program import Program
from quiesce.programs.reduction import Reduction

_PRESOLVE_SHARE = 0.1  # of a time limit, after which no further round begins
_BLOCK = 64  # reads that are evaluated at a time


class Posed(NamedTuple):
    """A user's program, and the minimisation on `bits` that stands for it."""

    program: Program
    bits: Program
    infeasible: bool  # proved so
    reduction: Reduction
    encoding: Encoding

    def states(self, spins: np.ndarray) -> Floats:
        """The user's variables in each read."""
        x = self.reduction.restore(self.encoding.values(spins > 0))[:, : len(self.program.linear)]
        return np.where(self.program.integral, np.rint(x), x)

    def spins(self, states: Floats) -> Floats:
        """The spins nearest to these states of the user's variables."""
        values = np.hstack([states, violations(self.program, states)]) * self.reduction.factors
        return 2.0 * self.encoding.bits(values) - 1


def pose(program: Program, presolve: bool = True, deadline: float = np.inf) -> Posed:
    """Without `presolve`, a program of bits keeps them all, in their order."""
    reduction = integer_program(program)
    possible = not presolve or reduce(reduction, deadline)
    if not possible:  # it is annealed as it is, to show which rows fail
        reduction = integer_program(program)
    if not (presolve and possible):
        bound_integers(reduction)
    if not possible:
        lows, highs = reduction.program.lows, reduction.program.highs
        nearest = np.clip(0, lows, highs)
        reduction.narrow(*np.where(highs - lows > MAX_SPAN, nearest, (lows, highs)))
    encoding = encode(reduction.program)
    bits = reduction.program.on_bits(encoding.lows, encoding.digits)
    least, most = activity(bits.matrix, bits.lows, bits.highs)
    unmet = (bits.lower > np.minimum(bits.upper, most)) | (bits.upper < least)
    kept = ~unmet & (lengths(bits.matrix) > 0)
    bits = bits.with_rows(bits.matrix[kept], bits.lower[kept], bits.upper[kept])
    return Posed(program, bits, not possible or bool(unmet.any()), reduction, encoding)


@dataclasses.dataclass(frozen=True)
class SolveResult:
    """The best solution that was found, in the user's own variables.

    Attributes:
        x: Its variables; None if no read was feasible.
        fun: Its objective, with the costs of the soft constraints; None likewise.
        status: "optimal" or "infeasible" where that was proved, and else "feasible" or "unknown".
        interrupted: Whether Ctrl-C, SIGTERM or `interrupt` ended the call.
        run: The annealer's own result, on the bits that presolve left.
    """

    x: Floats | None
    fun: float | None
    status: str
    interrupted: bool
    run: AnnealResult = dataclasses.field(repr=False)
    _reads: "_Reads" = dataclasses.field(repr=False)

    @property
    def success(self) -> bool:
        """Whether a feasible solution was found."""
        return self.x is not None

    @property
    def settings(self) -> dict[str, float] | None:
        """Those that the race ended on, for a later call; None if no constraint was left."""
        return self.run.settings

    @property
    def variables(self) -> Any:
        """The names of the variables, if the model has them."""
        return self._reads.posed.program.variables

    def states(self, reads: Any = slice(None)) -> Floats:
        """The variables of every read, or of those that a slice or a list of numbers picks."""
        return self._reads.states(np.arange(len(self.run.spins))[reads])

    @functools.cached_property
    def _evaluated(self) -> tuple[Floats, Flags]:
        blocks = [block[1:] for block in self._reads.evaluated(np.arange(len(self.run.spins)))]
        values, satisfied = map(np.concatenate, zip(*blocks, strict=True))
        return values, satisfied

    @property
    def values(self) -> Floats:
        """Each read's objective."""
        return self._evaluated[0]

    @property
    def satisfied(self) -> Flags:
        """Whether each read meets each constraint, soft ones too."""
        return self._evaluated[1]

    @property
    def feasible(self) -> Flags:
        """Whether each read meets every hard constraint."""
        return np.all(self.satisfied[:, self._reads.posed.program.hard], axis=1)


class _Reads(NamedTuple):
    posed: Posed
    spins: np.ndarray
    starts: Floats | None

    def states(self, reads: np.ndarray) -> Floats:
        """Presolve may have cut a warm start off, so a read that is worse gives way to it."""
        program, x = self.posed.program, self.posed.states(self.spins[reads])
        if self.starts is not None:
            starts = self.starts[reads % len(self.starts)]
            before, after = (_costs(program, *program.evaluate(states)) for states in (starts, x))
            x[before < after] = starts[before < after]
        return x

    def evaluated(self, reads: np.ndarray) -> Iterator[tuple[Floats, Floats, Flags]]:
        for block in np.split(reads, range(1, len(reads), _BLOCK)):  # the first is often enough
            states = self.states(block)
            yield states, *self.posed.program.evaluate(states)


def _costs(program: Program, values: Floats, satisfied: Flags) -> Floats:
    """Less is better, and an infeasible state's is infinite."""
    feasible = satisfied[:, program.hard].all(axis=1)
    return np.where(feasible, -values if program.maximise else values, np.inf)


def solve_program(
    program: Program,
    *,
    initial: Any = None,
    presolve: bool = True,
    time_limit: float | None = None,
    interrupt: Callable[[], object] | None = None,
    callback: Callable[[float, Floats], object] | None = None,
    **options: Any,
) -> SolveResult:
    """`quiesce.solve` describes the arguments. `options` go to `anneal`."""
    started = time.perf_counter()
    allowed = np.inf if time_limit is None else _PRESOLVE_SHARE * time_left(time_limit, started)
    for name, function in (("interrupt", interrupt), ("callback", callback)):
        if not (function is None or callable(function)):
            raise InputError(f"{name} must be a function, not {function!r}")
    starts = None if initial is None else _checked_starts(program, initial)
    posed = pose(program, presolve, started + allowed)
    bits = posed.bits
    if posed.infeasible or not len(bits.linear):
        time_limit = None
    watch = _Watch(
        posed, interrupt, callback, stops=time_limit is not None and not options.get("reads")
    )
    run = anneal(
        **bits.ising(),
        initial=None if starts is None else posed.spins(starts),
        time_limit=time_limit and time_left(time_limit, started),
        interrupt=watch.is_over if interrupt or watch.stops else None,
        callback=watch.improved,
        **options,
    )

    # The annealer's energies rank the reads, and the user's own numbers judge them.
    reads, best, x = _Reads(posed, run.spins, starts), np.inf, None
    order = np.lexsort((run.energies, ~run.feasible))
    all_count = starts is not None and len(starts) > 1
    for states, values, met in reads.evaluated(
        order if starts is not None else order[: max(run.feasible.sum(), 1)]
    ):
        costs = _costs(program, values, met)
        if costs.min() < best:
            best, x = float(costs.min()), states[costs.argmin()]
        if x is not None and not all_count:
            break
    if x is None:
        status, fun = "infeasible" if posed.infeasible else "unknown", None
    else:
        status = "optimal" if watch.is_least(best) else "feasible"
        fun = 0.0 - best if program.maximise else best
    return SolveResult(x, fun, status, run.interrupted and not watch.stopped, run, reads)


class _Watch:
    """Follows the best value so far, and ends a timed call at one that nothing can beat."""

    def __init__(self, posed: Posed, interrupt: Any, callback: Any, stops: bool) -> None:
        self._posed, self._interrupt, self._callback = posed, interrupt, callback
        self.stops, self.stopped, self._best = stops, False, np.inf
        terms = np.append(posed.bits.linear, posed.bits.quadratic.data)
        self._floor = posed.bits.offset + np.minimum(terms, 0).sum()
        self._rounding = 1e-13 * (abs(posed.bits.offset) + np.abs(np.minimum(terms, 0)).sum())

    def is_least(self, cost: float) -> bool:
        return not self._posed.infeasible and cost <= self._floor + self._rounding

    def improved(self, _: float, spins: np.ndarray) -> str | None:
        program, states = self._posed.program, self._posed.states(spins[None])
        values, met = program.evaluate(states)
        if (cost := _costs(program, values, met)[0]) < self._best:
            self._best = cost
            if self._callback:
                self._callback(float(values[0]), states[0])
        shown = 0 - self._best if program.maximise else self._best
        return f"best {shown:.12g}" if np.isfinite(shown) else None

    def is_over(self) -> bool:
        self.stopped = self.stops and self.is_least(self._best)
        return self.stopped or bool(self._interrupt and self._interrupt())


def _checked_starts(program: Program, initial: Any) -> Floats:
    given, n = real_array("initial", initial), len(program.linear)
    if given.ndim not in (1, 2) or given.shape[-1] != n or given.shape[:-1] == (0,):
        raise InputError(f"initial must have the shape ({n},) or (reads, {n}), not {given.shape}")
    given = np.atleast_2d(given)
    starts = np.where(program.integral, np.rint(given), np.clip(given, program.lows, program.highs))
    outside = (starts < program.lows) | (starts > program.highs)
    if (wrong := outside | (~program.integral & (np.abs(starts - given) > 1e-6))).any():
        read, at = np.argwhere(wrong)[0]
        name = program.variable(at)
        raise InputError(
            f"initial gives {name!r} the value {given[read, at]:g}, outside its bounds"
        )
    return starts
