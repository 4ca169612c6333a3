"""`anneal`: Ising problems on the rotor core."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quiesce._support.errors import InputError
from quiesce.annealing.arrays import (
    checked_biases,
    checked_starts,
    coupling_matrix,
    real_array,
    shaped,
)
from quiesce.annealing.constrained.rows import Rows, checked_rows
from quiesce.annealing.couplings import Couplings, spin_couplings
from quiesce.annealing.options import Options
from quiesce.annealing.problem import Problem, solve
from quiesce.annealing.results import Run
from quiesce.annealing.runs import Columns
from quiesce.annealing.vectors.spin_bound import spin_bound
from quiesce.engines import Engine
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.quantise import Longs

if TYPE_CHECKING:
    from quiesce.kinds import CoreSpec

MAX_SPINS = 2**30  # over all the reads of a call
MAX_BIASES = 2**26  # likewise, where the reads have their own
_SCORED_READS = 64  # at a time, which fit the cache


@dataclasses.dataclass(frozen=True)
class AnnealResult(Run):
    """The reads of `anneal`, in the order in which they ran. Energies include the offset.

    Attributes:
        spins: −1 or +1, of shape (reads, n).
        settled: For each read, whether no single flip of a free spin would lower its energy.
            It takes no account of constraints.
        satisfied: Whether each read meets each row of the constraints, by their own numbers.
        settings: With constraints, those that the race ended on, for a later call.
        bound: An energy below which no state lies, if it was asked for.
        problems: If `h` had a row for each of several problems, the row that each read solved.
    """

    spins: NDArray[np.int8]
    settled: NDArray[np.bool_]
    satisfied: NDArray[np.bool_] = dataclasses.field(repr=False)
    settings: dict[str, float] | None = dataclasses.field(default=None, repr=False)
    bound: float | None = None
    problems: Longs | None = dataclasses.field(default=None, repr=False)

    @property
    def feasible(self) -> NDArray[np.bool_]:
        """For each read, whether it meets every constraint."""
        return np.all(self.satisfied, axis=1)

    @property
    def best(self) -> Any:
        """The feasible read of the lowest energy; or, if there is none, the nearest to feasible.
        With several `problems`, an array of each one's best read."""
        if self.problems is not None:
            order = np.lexsort((self.energies, self.problems))
            return order[np.diff(self.problems[order], prepend=-1) > 0]
        return int(np.lexsort((self.energies, -self.satisfied.sum(axis=1)))[0])


def anneal(
    J: Any,
    h: Any = None,
    sweeps: int | None = None,
    reads: int | None = None,
    seed: int | None = 0,
    engine: Engine = "fixed",
    core: "CoreSpec | None" = None,
    *,
    offset: float = 0.0,
    constraints: Any = None,
    clamped: Mapping[int, int] | None = None,
    initial: ArrayLike | None = None,
    bound: bool | float = False,
    **options: Any,
) -> AnnealResult:
    """Minimise E(s) = ½ sᵀJs + hᵀs + offset over s in {−1, +1}ⁿ.

    This is dimod's sign, so a graph's weight matrix as J gives its maximum cut. Each read returns
    the best state that the core judged in it. Ctrl-C or SIGTERM hands back the reads so far.

    Args:
        J: Symmetric, with a zero diagonal; dense or scipy.sparse.
        h: The n biases; or a row of them for each of several problems, which share one load of J.
            The result then has `reads` rows for each problem in turn, by default one.
        sweeps: Updates of every spin in a read. By default as `time_limit` allows; or else 100,
            and 1,000 with constraints.
        reads: Independent anneals. By default one for each warm start, or as `time_limit` allows;
            or else one, and 64 with constraints.
        seed: With the same core and seed, every engine but `float` gives the same spins.
            None draws a fresh seed.
        engine: "float", "fixed", "rtl", "cocotb", "board", or a transport to your own hardware.
        core: A preset's name, a TOML file or a `RotorCore`. By default, one sized to the problem,
            whose layout is dense if J is.
        offset: A constant that is added to the energies.
        constraints: A `scipy.optimize.LinearConstraint` on the spins, or a list of them. Each read
            returns the best feasible state that it met, or else the nearest; `feasible` says which.
        clamped: For some spins' indices, the value, −1 or +1, at which to hold them.
        initial: A warm start: values from −1 to 1, of shape (n,) or (reads, n). No read returns
            anything worse than their signs.
        bound: Also solve the semidefinite relaxation, with vector rotors, for a lower bound on the
            energy. It aims to be within 0.1% of the relaxation's value, or within this share of it.

    Options:
        schedule: Stages to play in place of the default and of `sweeps`.
        scale: The unit of that schedule's temperatures. By default each spin has its own, the
            norm of its row of J.
        settings: With constraints, the `settings` of an earlier result on a like problem.
        time_limit: Seconds for the whole call.
        target: An energy at or below which a read stops. A time limit ends with the first read that
            reaches it; or, if the reads are counted, once they all do.
        workers: Threads; by default, one for each of the machine's cores. For given sweeps and
            reads, the result does not depend on them.
        scheduler: The address of a Dask scheduler, whose workers then run the reads.
        interrupt: A function that is called after each read, and now and then during long ones.
            If it returns true, the call ends as after Ctrl-C.
        callback: A function that is given the energy and the spins of each feasible read that is
            the best so far. If it returns a string, the progress bar shows it.
        trace: Record the energy of a running read, for the result's `plot`.
    """
    chosen = Options(sweeps, reads, seed, engine, core, **options)
    if chosen.temperature or chosen.tolerance:
        raise InputError("temperature and tolerance are for anneal_rotors; dim=1 there gives spins")
    may_be_dense, offsets = constraints is None, shaped("offset", offset, ())
    if clamped is None:
        couplings = spin_couplings(J, h, chosen.core, may_be_dense)
    count = len(couplings.biases) if clamped is None else (J := coupling_matrix(J)).shape[0]
    given = None if initial is None else real_array("initial", initial)
    starts, is_held = checked_starts(given, clamped, (count,), _checked_spin)
    if np.abs(starts).max(initial=0) > 1:
        raise InputError("initial must hold spins, or other values from −1 to 1")
    held, free = (starts[0] * is_held).astype(np.int8), np.flatnonzero(~is_held)
    if clamped is not None:  # the clamped spins' couplings join the others' biases
        biases, pulls = checked_biases(h, count), J @ held
        offsets, J = offsets + (pulls / 2 + biases) @ held, J[free][:, free]
        couplings = spin_couplings(J, (biases + pulls)[:, free], chosen.core, may_be_dense)
    offsets, problems = np.broadcast_to(offsets, couplings.biases.shape[1]), None
    if np.ndim(h) == 2:
        if constraints is not None or bound is not False or chosen.callback:
            raise InputError("constraints, bound and callback take one problem: give one row of h")
        problems = _problems_of_reads(len(offsets), count, chosen)
        starts = starts[problems] if len(starts) == len(offsets) > 1 else starts
    if bound is not False and constraints is not None:
        raise InputError("bound takes no account of constraints: leave one of them out")

    rows = None if constraints is None else checked_rows(constraints, count)
    on_free = rows and rows.given(None if clamped is None else held)
    score = functools.partial(_score, couplings, offsets, problems, held, rows and rows.widened())
    starts, warm = starts[:, free, None], initial is not None
    problem = Problem(couplings, starts, warm, score, ~is_held, on_free, offsets, problems)
    least = None if bound is False else offsets[0] + spin_bound(J, couplings.biases, bound, chosen)
    return AnnealResult(**solve(problem, chosen, MAX_SPINS // max(count, 64)), bound=least)


def _problems_of_reads(problems: int, spins: int, options: Options) -> Longs:
    """Each read's problem. The options then count the reads of all problems."""
    each = options.reads or 1
    options.reads = problems * each
    if (size := options.reads * max(spins, 4)) > MAX_BIASES:
        raise InputError(f"the limit is {MAX_BIASES} biases over all reads, not {size}: split h")
    return np.repeat(np.arange(problems), each)


def _checked_spin(name: str, value: Any) -> Floats:
    if abs(spin := shaped(name, value, ())) != 1:
        raise InputError(f"{name} must be −1 or +1, not {value}")
    return spin


def _score(
    couplings: Couplings,
    offsets: Floats,
    problems: Longs | None,
    held: NDArray[np.int8],
    rows: Rows | None,
    states: NDArray[Any],
    first: int = 0,
) -> Columns:
    """From the free spins' states. `held` has each spin's clamped value, or 0 if it is free."""
    spins = np.int8(1) - np.int8(2) * (states[:, :, 0] < 0).view(np.int8)
    energies, settled = np.empty(len(spins)), np.empty(len(spins), bool)
    posed = {} if problems is None else {"problems": problems[first : first + len(spins)]}
    for start in range(0, len(spins), _SCORED_READS):
        some = slice(start, start + _SCORED_READS)
        own = posed["problems"][some] if posed else slice(1)
        columns = np.ascontiguousarray(spins[some].T, dtype=np.float64)
        pairs, linear = columns * couplings.times(columns), columns * couplings.biases[:, own]
        # Summing along rows gives a read the same last bits, whatever others share its part.
        energies[some] = np.ascontiguousarray((pairs / 2 + linear).T).sum(axis=1) + offsets[own]
        settled[some] = (pairs + linear <= couplings.ties[:, None]).all(axis=0)
    if held.any():
        spins, found = np.tile(held, (len(spins), 1)), spins
        spins[:, held == 0] = found
    met = rows.satisfied(spins) if rows else np.empty((len(spins), 0), bool)
    return {"energies": energies, "spins": spins, "settled": settled, "satisfied": met} | posed
