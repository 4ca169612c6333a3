"""The bit-true model against the float one, and the host's preparation of a network."""

import dataclasses
import json

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import quiesce
from quiesce._support.errors import InputError, ToolError
from quiesce.golden.rotor import fixed, floating, packets, vectors
from quiesce.golden.rotor.network import Network, activation
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.presets import PRESETS
from quiesce.golden.rotor.program import lay_out
from quiesce.golden.rotor.quantise import (
    quantise_network,
    quantise_schedule,
    quantise_states,
    real_states,
)
from quiesce.golden.rotor.schedule import Stage
from quiesce.golden.rotor.tables import activation_tolerance
from quiesce.golden.rotor.usage import usage

WIDE = PRESETS["rotor-gset"]


def job_for(core, network, schedule, start, free):
    stages, codes = quantise_schedule(core, schedule), quantise_states(core, start)
    return fixed.Job(quantise_network(core, network), stages, codes, free, len(start))


def activation_error(core, count=20_000):
    rng = np.random.default_rng(0)
    fields = vectors.random_directions(rng, count, core.dim) * 2 ** rng.uniform(-10, 17, (count, 1))
    biases = 0.7 * fields * (core.sent_limit + 1) / core.sent_limit
    network = Network(sparse.csr_array((fields.size,) * 2), biases, np.ones(count))
    job = job_for(core, network, [Stage(0.7)], np.zeros((1, *fields.shape)), count)
    found = real_states(core, fixed.run(core, job))[0]
    return np.linalg.norm(found - activation(fields), axis=1).max()


@pytest.mark.parametrize("dim", [1, 2, 3, 4, 8])
def test_activation_is_within_two_to_the_minus_12(dim):
    assert activation_error(dataclasses.replace(PRESETS["rotor"], dim=dim)) < 2**-12


@pytest.mark.parametrize("dim", [1, 2, 5, 16])
@pytest.mark.parametrize(
    ("state", "work", "table"),
    [(4, 8, 1), (10, 8, 4), (8, 20, 8), (20, 20, 1), (20, 20, 8), (20, 18, 4), (12, 12, 3)],
)
def test_activation_keeps_its_stated_tolerance(dim, state, work, table):
    core = RotorCore(dim=dim, state_bits=state, sent_bits=4, work_bits=work, table_bits=table)
    assert activation_error(core, 4000) <= activation_tolerance(core)


@pytest.mark.parametrize(("state", "work", "table"), [(8, 10, 9), (4, 8, 5), (16, 17, 12)])
def test_direct_activation_keeps_its_stated_tolerance(state, work, table):
    core = dataclasses.replace(WIDE, state_bits=state, work_bits=work, table_bits=table)
    assert activation_error(core) <= activation_tolerance(core)


@pytest.mark.parametrize("dim", [1, 2, 4])
def test_over_relaxation_and_momentum_follow_the_float_model(dim):
    core, rng = RotorCore(dim=dim), np.random.default_rng(dim)
    network, free = vectors.trial_network(core, rng, groups=6)
    start = vectors.random_directions(rng, 3, network.units, dim) / 2
    schedule = [Stage(1.5 / dim, 4, relax=1.75, momentum=0.625)]
    found = real_states(core, fixed.run(core, job_for(core, network, schedule, start, free)))
    # Four sweeps amplify the activation's error of about 2⁻¹⁴ a few times each.
    assert found == pytest.approx(floating.anneal(network, start, schedule, range(free)), abs=2**-9)


def test_dither_wakes_a_network_that_has_died_at_zero():
    core = RotorCore(dim=1)
    network = Network(sparse.csr_array(1 - np.eye(4)), np.zeros((4, 1)), np.ones(4))

    def magnitude(dither):
        schedule = [Stage(30, 20, dither=dither), Stage(0.5, 30, dither=dither)]
        job = job_for(core, network, schedule, np.full((1, 4, 1), 0.5), 4)
        return np.abs(real_states(core, fixed.run(core, job))).min()

    assert magnitude(0) == 0
    assert magnitude(2**-20) > 0.99


def test_dither_is_unbiased_and_has_the_float_models_spread():
    core = RotorCore(dim=1)
    network = Network(sparse.csr_array((500, 500)), np.zeros((500, 1)), np.ones(500))
    schedule, start = [Stage(restart=True, dither=0.25)], np.zeros((40, 500, 1))
    found = real_states(core, fixed.run(core, job_for(core, network, schedule, start, 500)))
    assert abs(found.mean()) < 0.003
    assert found.std() == pytest.approx(floating.anneal(network, start, schedule).std(), rel=0.03)


def test_a_read_does_not_depend_on_how_the_job_is_cut_up(monkeypatch):
    job = vectors.stirred_job(WIDE, np.random.default_rng(0), 4)._replace(reads=131)
    together = fixed.run(WIDE, job)
    monkeypatch.setattr(fixed, "_CALL_WORK", 1)
    fractions = []
    assert np.array_equal(fixed.run(WIDE, job, fractions.append), together)
    assert fractions == sorted(fractions) and fractions[-1] == 1
    alone = job._replace(reads=1, seed=fixed.read_seed(job.seed, 130))
    assert np.array_equal(fixed.run(WIDE, alone)[0], together[130])


def test_sums_too_large_for_32_bits_are_exact():
    core = WIDE.varied(weight_bits=24, sent_bits=8, parallel=1)
    network = Network(sparse.csr_array(1 - np.eye(40)), np.zeros((40, 1)), np.ones(40))
    job = job_for(core, network, [Stage(1.0)], np.ones((1, 40, 1)), 40)
    assert (fixed.run(core, job) == core.state_limit).all()


@pytest.mark.parametrize(
    "graph",
    [
        nx.grid_2d_graph(20, 20),
        nx.complete_graph(30),
        nx.star_graph(90),
        nx.gnm_random_graph(300, 3000, 0),
    ],
)
def test_no_word_reads_a_state_that_is_still_in_the_pipeline(graph):
    result = quiesce.anneal(nx.to_scipy_sparse_array(graph), sweeps=1, core=WIDE)
    program = lay_out(WIDE, result.job.network, result.job.free)
    issued = np.cumsum(program.waits + 1)
    ended = issued[program.last == 1][program.sources // WIDE.parallel]
    age = issued[:, None] - ended
    assert not ((age > 0) & (age < WIDE.lag)).any()
    assert np.array_equal(program.weights.flat[program.slots], result.job.network.weights)


@pytest.mark.parametrize("graph", [nx.grid_2d_graph(40, 40), nx.gnm_random_graph(2000, 20_000, 0)])
def test_the_order_nearly_removes_the_waits_of_large_graphs(graph):
    job = quiesce.anneal(nx.to_scipy_sparse_array(graph), sweeps=1, core=WIDE).job
    program = lay_out(WIDE, job.network, job.free)
    assert program.waits.sum() < 0.1 * len(program.waits)


def test_coupled_units_may_not_share_a_group():
    network = Network(sparse.csr_array(1 - np.eye(4)), np.zeros((4, 1)), np.ones(4))
    with pytest.raises(InputError, match="share a group"):
        lay_out(WIDE, quantise_network(WIDE, network), 4)


def test_usage_reports_ranges_and_saturation():
    result = quiesce.anneal([[0, -1], [-1, 0]], [-1, -1], core=WIDE)
    signals = usage(WIDE, result.job)
    assert signals["weight"].high == 1
    assert signals["sum"].high == 2 * WIDE.sent_limit
    assert 0 < signals["field"].saturated < 1
    assert all(u.floor <= u.low <= u.high <= u.ceiling for u in signals.values())


def test_an_error_status_raises():
    with pytest.raises(ToolError, match="NOT_LOADED"):
        packets.unpack_reply(WIDE, packets.pack_reply(WIDE, status=packets.Status.NOT_LOADED))


def test_the_datasheet_is_json():
    sheet = json.loads(json.dumps(WIDE.datasheet()))
    assert sheet["packets"]["requests"]["SLOTS"]["records_per_address"] == 56


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dim": 0}, "dim must be from 1 to 64"),
        ({"parallel": 3}, "power of two"),
        ({"parallel": 4, "units": 18}, "multiple of parallel"),
        ({"sent_bits": 17}, "sent_bits must be from 2 to 16"),
        ({"direct": True}, "direct needs dim = 1"),
        ({"units": 2**20, "weight_bits": 24}, "lower weight_bits"),
    ],
)
def test_bad_parameters_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        RotorCore(**fields)
