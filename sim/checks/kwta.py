"""Compares a KWTA core with its models: every reply, and every neuron after every step."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from quiesce.golden.kwta import fixed, floating, model, packets, probes, timing, vectors, workloads
from quiesce.golden.kwta.fixed import Trace
from quiesce.golden.kwta.keys import contestants, encode
from quiesce.golden.kwta.lists import Lists
from quiesce.golden.kwta.packets import Options, Request, Status
from quiesce.golden.kwta.params import RANGE_BITS, KwtaCore, Phase, TableFormat
from quiesce.sim.checks.verdict import Check, Findings, Plot, Series, limit_line, overlay
from quiesce.sim.engines.recording import Recording
from quiesce.sim.engines.simulators import Bench

Ints = NDArray[np.int64]

SOFT_TOLERANCE = 0.005
SOLUTION_TOLERANCE = 0.03  # RMS, at hλ = 1/16
_PLOTTED_KEYS = 6  # few enough to tell apart in a plot
_STIFF_KEYS = 24  # too many for a plain Euler step of 1/16
_SOFT_KEYS = 32
_STEEPEST_BEND = 0.77  # the most that |tanh″| reaches
_COARSE = Options(schedule="paper")
_MIDDLE, _FINE = replace(_COARSE, step=1 / 16), replace(_COARSE, step=1 / 64)


class NetworkJob(NamedTuple):
    """A list for the network."""

    codes: Ints
    k: int
    options: Options = _COARSE


class _Answer(NamedTuple):
    """A valid request, and what the hardware replied."""

    request: Request
    codes: Ints
    reply: bytes


def check(core: KwtaCore, bench: Bench, seed: int = 0) -> Findings:
    """Run lists of every kind through a bench of the core, and judge what came out."""
    rng = np.random.default_rng(seed)
    jobs = network_jobs(core, rng) if core.paper else []
    requests = [packets.pack_request(core, *job) for job in jobs] + _other_requests(core, rng)
    expected = [model.respond(core, request) for request in requests]
    clocks = sum(_most_clocks(core, request) for request in requests)
    recording = bench(requests, seed=seed, max_clocks=3 * clocks + 10_000)
    answers = _answers(core, requests, recording)

    wrong = sum(got != reply for got, reply in zip(recording.replies, expected, strict=True))
    yield Check("replies unlike the bit-true model's", wrong, 0, "exact")
    if core.paper:
        runs = probes.traces(core, recording.probes, [len(job.codes) for job in jobs])
        yield from _states(core, jobs, runs)
        yield from _against_float(core, jobs[0], runs[0], "fine")
        yield from _against_float(core, jobs[1], runs[1], "coarse")
        yield from _against_solution(core, jobs[2], runs[2])
        yield from _against_reset(core, runs[0])
    if core.soft:
        yield from _against_equilibrium(core, answers)
    yield from _against_sort(core, answers)
    if core.paper:
        yield from _table(core.paper_table)


def observe(core: KwtaCore, bench: Bench, jobs: Sequence[NetworkJob]) -> list[Trace]:
    """What the neurons did for each job, its reset included."""
    sent = [packets.pack_request(core, *job) for job in [*jobs, jobs[-1]]]  # waits for that reset
    recording = bench(sent, stalls=False, reset=False)
    return probes.traces(core, recording.probes, [len(job.codes) for job in jobs])


def network_jobs(core: KwtaCore, rng: Generator) -> list[NetworkJob]:
    """One list at a fine step and at the coarsest, and a longer one between; then the hard cases.

    Those are a gain that is too low, a full list, and keys of each family.
    """

    def spread(count: int) -> Ints:
        count = min(count, core.capacity, 1 << core.key_bits)
        levels = np.linspace(-0.9, 0.9, count) + rng.uniform(-0.5, 0.5, count) / count
        levels = rng.permutation(levels).clip(-1, 0.999)
        return np.floor(levels * 2 ** (core.key_bits - 1)).astype(np.int64)

    few, stiff, full = spread(_PLOTTED_KEYS), spread(_STIFF_KEYS), spread(core.capacity)
    jobs = [
        *(NetworkJob(few, len(few) // 2 - 1, options) for options in (_FINE, _COARSE)),
        NetworkJob(stiff, len(stiff) // 3, _MIDDLE),
        NetworkJob(few[:2], 1, replace(_COARSE, gain=1)),
        NetworkJob(full, len(full) // 4),
    ]
    for n, family in enumerate(workloads.FAMILIES):
        codes = workloads.generate(family, (1, min(3 + n, core.capacity)), core.key_bits, rng)[0]
        jobs.append(NetworkJob(codes, int(rng.integers(1, len(codes)))))
    return jobs


def table_tolerance(shape: TableFormat) -> float:
    """A chord's distance from tanh; a bit each for knots, product and x; and the flat ends."""
    width = 2.0 ** (RANGE_BITS - shape.table_bits)
    flat = 1 - np.tanh(2 ** (shape.range_bits - 1) - width)
    return float(_STEEPEST_BEND * width**2 / 8 + 3 * 2.0**-shape.fraction_bits + flat)


def _other_requests(core: KwtaCore, rng: Generator) -> list[bytes]:
    """Every form of request, and enough of them to use every slot again."""
    requests = []
    if core.soft:
        length = min(_SOFT_KEYS, core.capacity)
        options = Options(temperature=max(0, core.key_bits - 5))
        requests.append(vectors.request(core, rng, "normal", length, length // 4, options))
    if core.ranks:
        requests += _streams(core, rng)
    if core.tkeep:
        whole = vectors.cut_short(core, [1, 0, -1] * core.keys_per_beat + [1], 2)
        requests += [whole, whole[: -core.entry_bytes - 1], whole[:3]]
    while len(requests) <= core.slots + 8:
        requests += vectors.requests(core, rng, list(workloads.FAMILIES))
    return requests


def _streams(core: KwtaCore, rng: Generator) -> list[bytes]:
    """One long enough for sure losers to be dropped, one that ascends, and a tie across blocks."""
    options, size = Options(records=True, ranked=True), core.capacity
    blocks = 3 + core.radix_select * core.latency(size, 0) // core.beats
    rising = np.sort(workloads.generate("random", (1, 2 * size + 1), core.key_bits, rng)[0])
    tied = np.where(np.arange(3 * size) % (size - 1), -1, 1)
    return [
        vectors.request(core, rng, "normal", blocks * size + 1, core.ranks, options),
        packets.pack_request(core, rising, core.ranks, options),
        packets.pack_request(core, tied, min(core.ranks, 3), options),
    ]


def _most_clocks(core: KwtaCore, packet: bytes) -> int:
    """A generous time for one request."""
    keys, request = len(packet) // core.entry_bytes, packets.unpack_request(core, packet)
    clocks = timing.records_bound(core, keys + 1, core.capacity)
    length = min(keys + 1, core.capacity)
    if core.soft:
        clocks += timing.weights_clocks(core, length)
    if core.paper:
        steps = core.step_bound(
            "paper", request.options.step if isinstance(request, Request) else 1
        )
        clocks += (steps + core.reset_steps) * timing.sweep_clocks(core, length)
    return clocks


def _answers(core: KwtaCore, requests: Sequence[bytes], recording: Recording) -> list[_Answer]:
    pairs = zip(requests, recording.replies, strict=True)
    read = [(packets.unpack_request(core, packet), reply) for packet, reply in pairs]
    return [
        _Answer(request, encode(core, request.keys, request.options).astype(np.int64), reply)
        for request, reply in read
        if isinstance(request, Request)
    ]


def _states(core: KwtaCore, jobs: Sequence[NetworkJob], runs: Sequence[Trace]) -> Findings:
    astray = 0
    for job, run in zip(jobs, runs, strict=True):
        trace = fixed.trace(core, *job)
        sweeps = min(len(trace.phase) - 1, len(run.phase))
        astray += abs(len(trace.phase) - 1 - len(run.phase))
        astray += sum(np.sum(a[:sweeps] != b[:sweeps]) for a, b in zip(trace, run, strict=True))
    residue = sum(np.count_nonzero(run.x[:1]) for run in runs)
    yield Check("states unlike the bit-true model's", int(astray), 0, "exact")
    yield Check("state left by a reset", int(residue), 0, "the next list starts from zero")


def _against_sort(core: KwtaCore, answers: Sequence[_Answer]) -> Findings:
    """Every reply's winners, and their order where it is ranked, beside a stable sort's."""
    wrong, shown = 0, []
    for (keys, k, options, ids, valid), codes, reply in answers:
        if options.soft or (not options.open and reply[-core.out_bytes] == Status.UNDECIDED):
            continue
        left, kept = contestants(core, Lists.of(keys[None], k)._replace(valid=valid), options)
        truth = np.asarray(kept)[np.argsort(-left.keys.astype(np.int64), kind="stable")[:k]]
        if not options.ranked and len(codes) <= core.capacity:
            truth.sort()
        if options.records:
            winners = packets.unpack_records(reply).ids
        else:
            winners = packets.unpack_reply(reply, options.indices, core.out_bytes).winners
        wrong += not np.array_equal(winners, ids[truth])
        if not options.ids:
            shown.append((codes, winners[winners < len(codes)].astype(np.int64)))
    yield Check("winners unlike a stable sort's", wrong, 0, "exact")

    codes, winners = max(shown, key=lambda pair: len(pair[0]))
    some = np.arange(0, len(codes), len(codes) // 1000 + 1)
    dots = Series("keys", some, codes[some], "dots")
    series = [dots, Series("RTL", winners, codes[winners], "ring")]
    yield Plot(f"The top {len(winners)} of {len(codes)}", "position", "key", series)


def _against_equilibrium(core: KwtaCore, answers: Sequence[_Answer]) -> Findings:
    """The soft weights beside a root solve in double precision."""
    errors, sums, curves = [], [], []
    for (_, k, options, *_), codes, reply in answers:
        if options.temperature is not None:
            weights = packets.unpack_weights(reply, core.out_bytes).weights
            exact = floating.soften(Lists.of(codes[None] / 2**options.temperature, k))
            errors.append(np.abs(weights - exact).max() if len(weights) == len(exact) else np.inf)
            sums.append(abs(weights.sum() - k))
            curves.append((k, codes, exact, np.resize(weights, len(exact))))
    yield Check("soft: |weight − float weight|", max(errors), SOFT_TOLERANCE, "the table's chords")
    yield Check("soft: |Σ weights − K|", max(sums), SOFT_TOLERANCE, "the last bit of θ")
    k, codes, exact, weights = curves[0]
    order = np.argsort(codes)
    series = [Series("float", codes[order], exact[order]), Series("RTL", codes, weights, "dots")]
    yield Plot(f"Soft output: {k} of {len(codes)}", "key", "weight", series)


def _run_tolerance(core: KwtaCore) -> float:
    return min(1.0, 6 * table_tolerance(core.paper_table))


def _against_float(core: KwtaCore, job: NetworkJob, run: Trace, name: str) -> Findings:
    """The hardware's steps beside the float model's own, from zero to the stop."""
    v = run.v[run.phase == Phase.RUN] / 2.0**core.fraction_bits
    exact, steps = floating.beside(core, *job, run), np.arange(len(v))
    error, limit = np.abs(v - exact).max(axis=1), _run_tolerance(core)
    reason = "the table's error, which positive feedback amplifies up to sixfold as these keys part"
    yield Check(f"{name} step: |v − float v|", error.max(), limit, reason)
    if len(v) <= core.paper_patience / job.options.step and len(set(job.codes)) == len(job.codes):
        epsilon = 2.0**-core.settle_bits
        yield Check(f"{name} step, at the stop: 1 − |v|", 1 - np.abs(v[-1]).min(), epsilon, "ε")

    at = f"at hλ = 1/{round(1 / job.options.step)}".removesuffix("/1")
    race, stop = overlay(steps, exact, v, dots=60), {"stop": len(v) - 1.0}
    yield Plot(f"The top {job.k} of {len(job.codes)}, {at}", "step", "output v", race, marks=stop)
    errors = [Series("RTL", steps, error), limit_line("tolerance", steps, limit)]
    yield Plot(f"Error {at}", "step", "largest |v − float v|", errors, marks=stop)


def _against_solution(core: KwtaCore, job: NetworkJob, run: Trace) -> Findings:
    """The hardware's steps beside an ODE solver's solution of the paper's equation."""
    v, gain = run.v[run.phase == Phase.RUN] / 2.0**core.fraction_bits, 2**core.gain_shift
    times = np.arange(len(v) + 1) * job.options.step / gain
    exact = np.tanh(gain * floating.solution(core, job.codes, job.k, gain, times))[:-1]
    limit = max(SOLUTION_TOLERANCE, _run_tolerance(core) / 3)
    reason = "a step of first order; or on a coarse table, that table's error"
    distance = np.sqrt(np.mean((v - exact) ** 2))
    yield Check("hλ = 1/16: RMS of v − the solution's v", distance, limit, reason)
    series = overlay(times[:-1], exact, v, "ODE solver", dots=40)
    yield Plot(f"Equation (6) for {len(job.codes)} keys, at hλ = 1/16", "t", "output v", series)


def _against_reset(core: KwtaCore, run: Trace) -> Findings:
    """The hardware's reset beside the float model's, from the same state."""
    network, rows = floating.network(core), run.phase == Phase.RESET
    v, start = run.v[rows] / 2.0**core.fraction_bits, run.x[rows][0] / 2.0**core.state_fraction
    later = islice(network.reset(start / network.gain), len(v) - 1)
    exact = np.tanh([start, *(network.reset_gain * u for u in later)])
    limit = table_tolerance(core.paper_table)
    yield Check("reset: |v − float v|", np.abs(v - exact).max(), limit, "the table's error")
    series = overlay(np.arange(len(v)), exact, v)
    yield Plot("Reset: inputs off, gain below λ_r", "steps after the stop", "output v", series)


def _table(shape: TableFormat) -> Findings:
    v, limit = fixed.tanh_outputs(shape) / 2.0**shape.fraction_bits, table_tolerance(shape)
    x = (np.arange(len(v)) - len(v) // 2) / 2.0**shape.fraction_bits
    error, shown = v - np.tanh(x), slice(None, None, len(v) // 2000 | 1)
    bounds = Series("tolerance", [x[0], x[-1]], [[-limit, limit]] * 2, "limit")
    yield Plot("tanh table", "x", "v − tanh x", [Series("table", x[shown], error[shown]), bounds])
    reason = "a chord's distance from tanh, and rounding"
    yield Check("table: |v − tanh x|", np.abs(error).max(), limit, reason)
