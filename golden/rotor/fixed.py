"""The bit-true model of a rotor core: whole jobs, run on the kernel."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from quiesce._support.lanes import aligned_zeros
from quiesce.golden.rotor import kernel
from quiesce.golden.rotor.activation import Direct
from quiesce.golden.rotor.batch import Batch, Formats
from quiesce.golden.rotor.constraints import kernel as constrained
from quiesce.golden.rotor.constraints.quantise import FixedConstraints
from quiesce.golden.rotor.params import LEVEL_BITS, NO_ENERGY, SEED_SPREAD, SEED_STRIDE, RotorCore
from quiesce.golden.rotor.quantise import RULE, SWEEPS, Ints, Longs
from quiesce.golden.rotor.schedule import Rule
from quiesce.golden.rotor.tables import Table, activation_table

_USUAL = (8, 10, 9, True)  # state, work and table bits, and direct: these get a kernel of their own
_CALL_WORK = 1 << 21  # vector operations between returns to Python, which lets Ctrl-C through
_HURRIED_SWEEPS = 4
CLOSING_STAGES = 4  # the last of a constrained schedule, which make its signs feasible
_NO_GOAL = -(2**63)


class Job(NamedTuple):
    """Anneals of one network. Units 0 to `free` − 1 are updated, and the rest are clamped.

    `states` holds codes, of shape (reads, units, dim), or (1, units, dim) when all reads start
    alike. With `best`, a read returns the best signs that it judged, and not its last states.

    Attributes:
        stages: Of shape (stages, columns); or (reads, stages, columns), where the reads differ in
            anything but their sweeps, rules and judging.
        biases: Of shape (reads, rows), in place of the network's.
        target: A read keeps the first signs that it judges at or below this energy, and no later
            ones. It needs `best`.
        constraints: For a core that holds them. The weights are then symmetric, with no shifts,
            and no unit is clamped.
        penalties: With constraints: their settings, of shape (reads or 1, stages, columns).
    """

    network: Any  # `Quantised`, in the core's layout
    stages: Longs
    states: Ints
    free: int
    reads: int = 1
    seed: int = 0
    best: bool = False
    constraints: FixedConstraints | None = None
    table: Table | None = None  # in place of the core's, to see what a fault in its ROM would do
    biases: Longs | None = None
    target: int | None = None
    penalties: Longs | None = None

    @property
    def shared_stages(self) -> Longs:
        """The first read's stages, whose sweeps, rules and judging are those of every read."""
        return self.stages if self.stages.ndim == 2 else self.stages[0]

    def part(self, reads: range) -> "Job":
        """The job of some of these reads. Each gives the bits that it would give here."""

        def own(array: Any, axes: int) -> Any:
            shared = array is None or array.ndim < axes or len(array) == 1
            return array if shared else array[reads.start : reads.stop]

        return self._replace(
            states=own(self.states, 3),
            stages=own(self.stages, 3),
            biases=own(self.biases, 2),
            penalties=own(self.penalties, 3),
            reads=len(reads),
            seed=read_seed(self.seed, reads.start),
        )


class Outcome(NamedTuple):
    """What a core returns of a job.

    An energy is −Σ sign·(2·bias + Σ weight·sent)·2^−shift over the free rows, with every free unit
    sending its sign. That is 2·sent_limit·E, in a weight's last place. Signs that break
    constraints have the energy `INFEASIBLE` plus the number of those.
    """

    states: Ints  # codes, of shape (reads, units, dim)
    energies: Longs | None  # of a job with `best`; NO_ENERGY for a read that judged nothing


def read_seed(seed: int, read: Any) -> Any:
    """The 32-bit seed of a job's read, or of each in an array."""
    return (seed + read * SEED_STRIDE) % 2**32


def kernel_format(core: RotorCore) -> Formats:
    """The core, as the kernel takes it."""
    return Formats(*(int(getattr(core, field)) for field in Formats._fields))


def new_batch(core: RotorCore, states: Ints, seeds: list[int], sums: DTypeLike = np.int64) -> Batch:
    """Memories that hold `states`, of shape (reads, units, dim), with one seed for each read.

    `sums` is a type that holds every row's sum.
    """
    reads, units, dim = states.shape

    def memory(dtype: DTypeLike, *rows: int, start: Any = 0) -> NDArray[Any]:
        array = aligned_zeros((*rows, reads), dtype)
        array[...] = start
        return array

    spread = np.arange(core.parallel)[:, None] * SEED_SPREAD
    state = np.int16 if _is_usual(core) else np.int32  # twice the reads in an instruction
    batch = Batch(
        states=memory(state, units * dim, start=states.reshape(reads, -1).T),
        before=memory(state, units * dim),
        sent=memory(np.int8 if core.sent_bits <= 8 else np.int32, units * dim),
        noise=memory(np.uint32, core.parallel, start=(np.array(seeds) ^ spread) | 1),
        sums=memory(sums, dim),
        targets=memory(state, dim),
        levels=memory(np.int32, start=np.array(seeds) >> (32 - LEVEL_BITS)),
        signs=memory(np.int8, units * dim, start=-1),
        kept=memory(np.int8, units * dim),
        energies=memory(np.int64, start=NO_ENERGY),
        goals=memory(np.int64, start=_NO_GOAL),
        stages=None,
        biases=None,
    )
    kernel.publish(kernel_format(core), batch, 0, units)
    return batch


def _is_usual(core: RotorCore) -> bool:
    return (core.state_bits, core.work_bits, core.table_bits, core.direct) == _USUAL


def batch_width(job: Job) -> int:
    """How many of a job's reads run at once, in the time that one would take."""
    return constrained.WIDTH if job.constraints else job.network.width(job.reads)


def _sum_type(core: RotorCore, job: Job) -> DTypeLike:
    """The narrowest type for the rows' sums, which puts most reads in an instruction."""
    if job.constraints or not _is_usual(core):
        return np.int64
    biases = job.network.biases if job.biases is None else job.biases
    worst = job.network.largest_sum(core) + int(np.abs(biases).max())
    return np.int16 if worst < 2**15 else np.int32 if worst < 2**31 else np.int64


def _hurried(job: Job, left: Longs) -> Longs:
    """Of the sweeps `left`, those that end a read at once: a few of the first stage, which sets the
    start, and of each from the last soft one on, which are the quench and any judging."""
    soft = np.flatnonzero(np.isin(job.shared_stages[:, RULE], (Rule.MEAN, Rule.SAMPLE)))
    first = len(left) - CLOSING_STAGES if job.constraints else soft.max(initial=0)
    index = np.arange(len(left))
    return np.minimum(left, _HURRIED_SWEEPS) * ((index == 0) | (index >= first))


def _columns(array: NDArray[Any], width: int, dtype: DTypeLike) -> NDArray[Any]:
    """An array with a row for each read, or one for all, as the `width` columns of a batch."""
    columns = aligned_zeros((*array.shape[1:], width), dtype)
    columns[...] = np.moveaxis(array[np.arange(width) % len(array)], 0, -1)
    return columns


def _job_batch(core: RotorCore, job: Job, width: int) -> Batch:
    """The memories of a job's reads, which repeat to fill the `width`."""
    seeds, kind = [read_seed(job.seed, read) for read in range(width)], _sum_type(core, job)
    batch = new_batch(core, job.states[np.arange(width) % len(job.states)], seeds, kind)
    if job.target is not None:
        batch.goals[: job.reads], batch.goals[job.reads :] = job.target, NO_ENERGY
    own = job.stages.ndim == 3 or job.constraints  # one compiled kernel serves all constrained jobs
    stages = job.stages.reshape(-1, *job.shared_stages.shape)
    return batch._replace(
        stages=_columns(stages, width, np.int32) if own else None,
        biases=None if job.biases is None else _columns(job.biases, width, kind),
    )


def _play(
    core: RotorCore, job: Job, width: int, most: int, hurry: Callable[[], object] = bool
) -> Iterator[tuple[Batch, int]]:
    """After every `most` sweeps, and at the end, yield the memories and the sweeps left."""
    batch, stages = _job_batch(core, job, width), job.shared_stages
    form, given = kernel_format(core), job.table or activation_table(core)
    if width == 1:
        form, width = form._replace(dim=1), core.dim
        network, memories = job.network.by_components(core, batch, stages)
    else:
        network, memories = job.network.running(core, batch, job.reads), batch
    values = given.values.astype(batch.states.dtype, copy=False)
    table = Direct(values, given.low, given.high) if core.direct else given
    usual = _USUAL[:3] if _is_usual(core) else None
    sums: Any = None, None
    play = kernel.player(width, usual)
    if job.constraints and job.penalties is not None:
        penalties = _columns(job.penalties, width, np.int16)
        sums = constrained.row_sums(core, network, job.constraints, batch, penalties)
    piece, left = stages.copy(), stages[:, SWEEPS].copy()
    while left.any():
        if hurry():
            left = _hurried(job, left)
        piece[:, SWEEPS] = np.diff(np.minimum(np.cumsum(left), most), prepend=0)
        done = play(form, table, network, piece, memories, job.free, job.constraints, *sums)
        left -= left if done else piece[:, SWEEPS]
        yield batch, int(left.sum())


def _by_read(core: RotorCore, job: Job, columns: Ints) -> Ints:
    return columns.T[: job.reads].reshape(job.reads, -1, core.dim)


def _reply(core: RotorCore, job: Job, batch: Batch) -> Ints:
    """The states that the core sends. They overwrite the batch's."""
    if job.best:
        free = batch.states[: job.free * core.dim]
        down = np.where(batch.energies == NO_ENERGY, free < 0, batch.kept[: len(free)] < 0)
        np.multiply(1 - 2 * down.view(np.int8), free.dtype.type(core.state_limit), out=free)
    return _by_read(core, job, batch.states)


def outcome(
    core: RotorCore,
    job: Job,
    progress: Callable[[float], object] | None = None,
    hurry: Callable[[], object] = bool,
    watch: Callable[[Ints], object] | None = None,
) -> Outcome:
    """Run a job, and call these every few milliseconds.

    Args:
        progress: It is given the fraction that is done.
        hurry: Once it returns true, reads skip to the end of their schedule.
        watch: It is given the running reads' states, a hundred times a read at least.
    """
    rows, width = len(job.network.biases), batch_width(job)
    terms = 4 * len(job.constraints.rows) if job.constraints else 0
    most = _CALL_WORK // (job.network.work(min(job.reads, width)) + 16 * rows + terms)
    total = int(job.shared_stages[:, SWEEPS].sum())
    most = max(1, min(most, total // 100) if watch else most)
    states = np.empty((job.reads, *job.states.shape[1:]), np.int32)
    energies = np.empty(job.reads, np.int64)
    for start in range(0, job.reads, width):
        part = job.part(range(start, min(start + width, job.reads)))
        for batch, left in _play(core, part, width, most, hurry):
            if watch:
                watch(_by_read(core, part, batch.states))
            if progress:
                progress((start + part.reads * (1 - left / total)) / job.reads)
        states[start : start + width] = _reply(core, part, batch)
        energies[start : start + width] = batch.energies[: part.reads]
    return Outcome(states, energies if job.best else None)


def run(core: RotorCore, job: Job, progress: Callable[[float], object] | None = None) -> Ints:
    """The state codes that a job returns, of shape (reads, units, dim)."""
    return outcome(core, job, progress).states


def trace(core: RotorCore, job: Job) -> Ints:
    """The state codes after every sweep, of shape (reads, sweeps, units, dim)."""
    reads, width = [], batch_width(job._replace(reads=1))
    for start in range(0, job.reads, width):
        part = job.part(range(start, min(start + width, job.reads)))
        steps = _play(core, part._replace(target=None), width, 1)
        reads.append(np.stack([_by_read(core, part, b.states).copy() for b, _ in steps], axis=1))
    return np.concatenate(reads, dtype=np.int32)
