"""Compares a rotor core with its models: an anneal, every table entry, and every feature."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from quiesce.golden.rotor import fixed, floating, vectors
from quiesce.golden.rotor.dense import vectors as dense
from quiesce.golden.rotor.network import Floats, Network, activation, energy
from quiesce.golden.rotor.packets import unpack_outcome
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.quantise import (
    finest_steps,
    quantise_schedule,
    quantise_states,
    real_states,
)
from quiesce.golden.rotor.schedule import Rule, Stage, paper_schedule
from quiesce.golden.rotor.tables import DIRECT_RANGE_BITS, activation_tolerance
from quiesce.sim.checks import constraints, learning
from quiesce.sim.checks.jobs import clock_check, compare
from quiesce.sim.checks.verdict import Check, Findings, Plot, Series, limit_line, overlay
from quiesce.sim.engines.simulators import Bench

_OCTAVES = range(-20, 34)  # of |U|²: |U| from 2⁻¹⁰ to 2¹⁷
_BIAS_LEAD = 3  # the anneal's biases, over their unit's couplings


class _Trial(NamedTuple):
    """One read of the paper's update, in real numbers."""

    network: Network
    schedule: list[Stage]
    start: Floats
    free: int

    def loaded(self, core: RotorCore) -> Network:
        """The network, with biases enlarged to undo their rounding to a saturated state's scale."""
        full_scale = core.sent_limit / (core.sent_limit + 1)
        return self.network._replace(biases=self.network.biases / full_scale)

    def job(self, core: RotorCore) -> fixed.Job:
        stages, start = quantise_schedule(core, self.schedule), quantise_states(core, self.start)
        return fixed.Job(vectors.quantised(core, self.loaded(core)), stages, start, self.free)

    def float_states(self) -> Floats:
        """The free states after each sweep."""
        steps = floating.sweeps(self.network, self.start, self.schedule, range(self.free))
        return np.concatenate(list(steps))[:, : self.free]


def check(core: RotorCore, bench: Bench, seed: int = 0) -> Findings:
    """Run the trials back to back, with stalls and a reset in mid-run, and judge every sweep."""
    rng = np.random.default_rng(seed)
    anneal, probes = _anneal_trial(core, rng), _table_trials(core, rng)
    stirred = vectors.stirred_job(core, rng, groups=4)
    searches = _searches(core, rng) if core.keeper else []
    tiled = dense.jobs(core, rng) if core.dense else []
    batched = [vectors.batch_job(core, rng)] if core.batch > 1 else []
    jobs = [*(trial.job(core) for trial in (anneal, *probes)), stirred, *tiled, *batched, *searches]
    stopped = [vectors.targeted_job(core, rng)] if core.keeper else []
    checks, traces, replies = compare(core, bench, jobs, seed, vectors.refusals(core), stopped)
    yield from checks
    yield clock_check(core, bench, [stirred, *tiled, *batched, *searches[:1]])
    if not traces:
        return
    states = [real_states(core, trace).reshape(-1, core.dim) for trace in traces]
    yield from _judge_anneal(core, anneal, states[0])
    yield from _judge_table(core, probes, np.concatenate(states[1 : 1 + len(probes)]))
    if core.keeper:
        yield from _judge_search(core, searches[-1], replies[-1], states[-1])
    if core.constraints:
        yield from constraints.check(core, bench, seed)
    if core.learning:
        yield from learning.check(core, bench, seed)


def _searches(core: RotorCore, rng: np.random.Generator) -> list[fixed.Job]:
    """Reads of every noise level and rule; one that is never judged; last, one always judged."""
    job = vectors.search_job(core, rng)
    unjudged = [Stage(restart=True, dither=0.5), Stage(rule=Rule.RECALL), Stage(0.5, dither=0.1)]
    hot = [Stage(restart=True, dither=1, judge=True), Stage(2.0, 6, rule=Rule.SAMPLE, judge=True)]
    unshifted = job.network._replace(shifts=0 * job.network.shifts)
    return [
        job,
        job._replace(stages=quantise_schedule(core, unjudged), reads=1),
        job._replace(network=unshifted, stages=quantise_schedule(core, hot), reads=1),
    ]


def _judge_search(
    core: RotorCore, job: fixed.Job, replies: Sequence[bytes], states: Floats
) -> Findings:
    """The float keeper judges the RTL's own sweeps, and must keep the same signs and energy."""
    given, start = job.network, job.states[0]
    entries = given.weights if core.dense else (given.weights, given.sources, given.starts)
    weights = sparse.csr_array(entries, (start.size,) * 2)
    network = Network(weights, given.biases.reshape(start.shape) / core.sent_limit, start[:, 0])
    now = fixed.new_batch(core, job.states, [0]).sent.reshape(*start.shape, 1) / core.sent_limit
    keeper, free, best = floating.Keeper(network, 1), slice(job.free), []
    for sweep in states.reshape(-1, job.free, core.dim, 1):
        now[free] = sweep
        keeper.judge(now, free)
        best.append(2 * core.sent_limit * keeper.energies[0])
    found, energies = unpack_outcome(core, job, replies)
    assert energies is not None
    wrong = np.sum(np.sign(found[0, free]) != keeper.best(now, free)[:, :, 0])
    reason = "both add the same integers; the float model does so in doubles"
    yield Check("search: kept signs that differ from float", int(wrong), 0, reason)
    yield Check("search: energy against float", abs(energies[0] - best[-1]), 0.25, reason)
    sweeps = np.arange(len(best))
    series = [Series("float", sweeps, best), Series("RTL", sweeps[-1:], energies, "ring")]
    yield Plot("The best energy met", "sweep", "energy, in codes", series)


def _reach(network: Network) -> Floats:
    """For each unit, the longest field that its couplings can give: Σ_j ‖W_ij‖."""
    blocks = network.weights.toarray().reshape(2 * network.biases.shape)
    return np.linalg.norm(blocks, 2, axis=(1, 3)).sum(axis=1)


def _anneal_trial(core: RotorCore, rng: np.random.Generator) -> _Trial:
    """The paper's schedule on a network whose biases lead, so that errors cannot grow."""
    network, free = vectors.trial_network(core, rng, groups=5)
    sizes = np.repeat(np.geomspace(0.1, 0.7, network.units), core.dim) * (core.dim / 8) ** 0.5
    network = network._replace(weights=sparse.csr_array(network.weights * np.outer(sizes, sizes)))
    biases = vectors.random_directions(rng, *network.biases.shape)
    network = network._replace(biases=biases * _BIAS_LEAD * _reach(network)[:, None])
    schedule = paper_schedule()
    start = vectors.random_directions(rng, 1, *biases.shape)
    start[:, :free] = 0
    return _Trial(network, schedule[:: -(-len(schedule) // core.stages)], start, free)


def _judge_anneal(core: RotorCore, trial: _Trial, states: Floats) -> Findings:
    network, truth = trial.network, trial.float_states()
    states = states.reshape(truth.shape)
    errors = np.linalg.norm(states - truth, axis=2).max(axis=1)

    # A field is at least twice its reach, so f passes on at most half of the neighbours' errors.
    couplings = np.diff(network.weights.indptr).max() + 1
    steps = (dense.common_step if core.dense else finest_steps)(core, trial.loaded(core))
    weight_error = (couplings * steps / 2 / _reach(network)).max()
    sent_error = 2.0 ** (1 - core.sent_bits)
    limit = 2 * activation_tolerance(core) + core.dim**0.5 * (weight_error + sent_error)
    reason = (
        "the activation's tolerance and the rounding of weights and sent states, doubled by "
        "feedback: this network passes on at most half of any error"
    )
    yield Check("anneal: error against float", errors.max(), limit, reason)

    t = np.array([stage.temperature for stage in trial.schedule])
    against_t = partial(Plot, x_label="temperature T", log_x=True, reverse_x=True)
    both = np.repeat([trial.start, trial.start], len(t), axis=1)  # with the clamped units
    both[:, :, : trial.free] = truth, states
    series = overlay(t, np.linalg.norm(truth, axis=2), np.linalg.norm(states, axis=2))
    yield against_t("Rotors freeze as T falls", y_label="|V|", series=series)
    series = overlay(t, energy(network, both[0]), energy(network, both[1]))
    yield against_t("Energy during the anneal", y_label="E", series=series)
    series = [Series("largest", t, errors, "dots"), limit_line("tolerance", t, limit)]
    yield against_t("Error at each sweep", y_label="|V − V float|", series=series, log_y=True)


def _table_trials(core: RotorCore, rng: np.random.Generator) -> list[_Trial]:
    """Uncoupled units, whose biases and temperatures between them reach every table entry."""
    places = (np.arange(1 << core.table_bits) + rng.uniform(0.3, 0.7)) / 2**core.table_bits
    if core.direct:
        biases, schedule = (places[:, None] - 0.5) * 2**DIRECT_RANGE_BITS, [Stage(1.0)]
    else:
        biases = (
            vectors.random_directions(rng, len(places), core.dim) * (1 + places[:, None]) ** 0.5
        )
        schedule = [Stage(2.0 ** (-octave / 2)) for octave in _OCTAVES]
    most = core.lanes if core.dense else min(core.units, core.words // core.dim * core.parallel)
    trials = []
    for first in range(0, len(biases), most):
        part = biases[first : first + most]
        part = np.pad(part, ((0, -len(part) % core.parallel), (0, 0)), mode="edge")
        network = Network(sparse.csr_array((part.size, part.size)), part, np.ones(len(part)))
        for stage in range(0, len(schedule), core.stages):
            stages = schedule[stage : stage + core.stages]
            trials.append(_Trial(network, stages, np.zeros((1, *part.shape)), len(part)))
    return trials


def _judge_table(core: RotorCore, trials: Sequence[_Trial], states: Floats) -> Findings:
    fields = np.concatenate(
        [t.network.biases / stage.temperature for t in trials for stage in t.schedule]
    )
    errors = np.linalg.norm(states - activation(fields), axis=1)
    limit, norms = activation_tolerance(core), np.linalg.norm(fields, axis=1)
    reason = "the table's step or interpolation, and the rounding of its products and of the state"
    yield Check("activation: error against float", errors.max(), limit, reason)
    series = [Series("RTL", norms, errors, "dots"), limit_line("tolerance", norms, limit)]
    yield Plot("Error of the activation table", "|U|", "|V − f(U)|", series, log_x=True)
