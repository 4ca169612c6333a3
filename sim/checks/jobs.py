"""Runs jobs on a rotor core's RTL, and compares every reply, update and clock with the model's."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from quiesce.golden.core import Vector
from quiesce.golden.rotor import fixed, model
from quiesce.golden.rotor.packets import lay_out, pack_job, run_reads
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.quantise import SWEEPS, Ints
from quiesce.golden.rotor.records import run_opcodes
from quiesce.golden.rotor.timing import LOAD_CLOCKS, run_clocks
from quiesce.sim.checks.verdict import Check
from quiesce.sim.engines.recording import Recording
from quiesce.sim.engines.simulators import Bench

_EXACT = "the RTL must equal the bit-true model"


class Comparison(NamedTuple):
    checks: list[Check]
    traces: list[Ints]  # for each job, (reads, sweeps, free, dim); none if updates were missing
    replies: list[list[bytes]]  # for each job


def compare(
    core: RotorCore,
    bench: Bench,
    jobs: Sequence[fixed.Job],
    seed: int,
    before: Sequence[Vector] = (),
    stopped: Sequence[fixed.Job] = (),
    name: str = "",
) -> Comparison:
    """Run the jobs back to back, with stalls and a reset in mid-run.

    Of those that may be `stopped` early by a target, only the replies are compared.
    """
    parts = [before, *(model.job_vectors(core, job) for job in (*jobs, *stopped))]
    expected = [vector for part in parts for vector in part]
    recording = bench([vector.request for vector in expected], seed=seed)
    wrong = sum(v.reply != reply for v, reply in zip(expected, recording.replies, strict=True))
    wanted = [fixed.trace(core, job)[:, :, : job.free] for job in jobs]
    total = sum(trace.size for trace in wanted) // core.dim
    traces, spare = _traces(core, recording, jobs)
    updates = total
    if traces and (stopped or not spare):
        updates = sum(int((a != b).any(axis=-1).sum()) for a, b in zip(traces, wanted, strict=True))
    checks = [
        Check(f"{name}replies that differ, of {len(expected)}", wrong, 0, _EXACT),
        Check(f"{name}unit updates that differ, of {total}", updates, 0, _EXACT),
    ]
    ends = np.cumsum([len(part) for part in parts])[: len(jobs) + 1]
    return Comparison(checks, traces, [recording.replies[a:b] for a, b in pairwise(ends)])


def _traces(
    core: RotorCore, recording: Recording, jobs: Sequence[fixed.Job]
) -> tuple[list[Ints], int]:
    """Each job's states, from the probes; and how many writes were left over."""
    bits, words = core.state_bits, recording.probes["probe_states"]
    lanes = range(core.width * core.parallel)
    codes = np.array([[(word >> (bits * n)) % (1 << bits) for n in lanes] for word in words])
    codes -= (codes >> (bits - 1)) << bits
    owners = np.asarray(recording.probes.get("probe_context", np.zeros(len(words))))
    queues = [codes[owners == context] for context in range(core.interleave)]
    traces = []
    for job in jobs:
        batch, sweeps = lay_out(core, job).reads, int(job.shared_stages[:, SWEEPS].sum())
        count, reads = sweeps * job.free * core.dim // core.parallel, []
        for _ in range(0, job.reads, batch):
            found = [queue[:count] for queue in queues[: core.contexts(batch)]]
            if any(len(writes) < count for writes in found):
                return [], 0
            queues[: len(found)] = [queue[count:] for queue in queues[: len(found)]]
            shaped = np.reshape(
                found, (len(found), sweeps, -1, core.dim, core.width, core.parallel)
            )
            by_read = shaped.transpose(0, 4, 1, 2, 5, 3).reshape(-1, sweeps, job.free, core.dim)
            reads.append(by_read[:batch])
        traces.append(np.concatenate(reads)[: job.reads].astype(np.int32))
    return traces, sum(map(len, queues))


def stated_clocks(core: RotorCore, job: fixed.Job) -> list[tuple[bytes, int]]:
    """A job's requests, each with the clocks that the datasheet gives it."""
    laid_out, stages = lay_out(core, job), job.shared_stages

    def clocks(request: bytes) -> int:
        if request[0] not in run_opcodes(core):
            return len(request) // core.in_bytes + LOAD_CLOCKS
        return run_clocks(core, laid_out, stages, run_reads(request), job.best, job.constraints)

    return [(request, clocks(request)) for request in pack_job(core, job)]


def clock_check(core: RotorCore, bench: Bench, jobs: Sequence[fixed.Job], name: str = "") -> Check:
    """With streams that never stall, each request must take exactly its clocks."""
    requests, stated = zip(
        *(pair for job in jobs for pair in stated_clocks(core, job)), strict=True
    )
    recording = bench(list(requests), stalls=False, reset=False)
    miss = np.abs(np.subtract(recording.finished, recording.started) - stated).sum()
    return Check(f"{name}clocks off the datasheet's formulas", int(miss), 0, "latency is exact")
