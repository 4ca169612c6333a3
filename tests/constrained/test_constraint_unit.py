"""The constraint unit's exported Verilog under cocotb, with and without planted faults."""

import dataclasses

import numpy as np
import pytest
from scipy.optimize import LinearConstraint

from quiesce import anneal
from quiesce._support.errors import InputError
from quiesce.golden.rotor import packets
from quiesce.golden.rotor.constraints import vectors
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.presets import PRESETS
from quiesce.hdl.rotor.constraints import review
from quiesce.hdl.rotor.core import Rotor
from quiesce.sim.checks import constraints, rotor
from quiesce.sim.checks.verdict import Verdict
from quiesce.sim.engines.simulators import Bench

PRESET = PRESETS["rotor-constrained"]
SMALL = dataclasses.replace(
    PRESET, units=16, words=256, lanes=2, constraints=40, stages=16, width=2, interleave=2
)
ALONE = dataclasses.replace(SMALL, width=1, interleave=1, read_stages=False)
CORES = {
    "preset": PRESET,
    "wide": dataclasses.replace(ALONE, weight_bits=32, coefficient_bits=30, lanes=1, state_bits=12),
    "least": dataclasses.replace(
        ALONE,
        units=2,
        words=4,
        stages=4,
        constraints=2,
        weight_bits=2,
        coefficient_bits=2,
        sent_bits=4,
    ),
}


def failures(core):
    bench = Bench(Rotor(core), "icarus")
    verdict = Verdict.of(constraints.check(core, bench, seed=1))
    return [item.name for item in verdict.checks if not item.passed]


def test_the_unit_equals_its_models():
    assert failures(SMALL) == []


@pytest.mark.ci
@pytest.mark.parametrize(
    ("name", "simulator"), [("preset", "verilator"), ("wide", "icarus"), ("least", "icarus")]
)
def test_whole_cores(name, simulator):
    verdict = Verdict.of(rotor.check(CORES[name], Bench(Rotor(CORES[name]), simulator), seed=2))
    assert any(item.name.startswith("constraints") for item in verdict.checks)
    assert [item.name for item in verdict.checks if not item.passed] == []


@pytest.mark.ci
def test_a_sum_that_is_one_clock_stale_is_caught(monkeypatch):
    bench, lag = Bench(Rotor(ALONE)), ALONE.term_lag
    monkeypatch.setattr(RotorCore, "term_lag", lag - 1)
    verdict = Verdict.of(constraints.check(ALONE, bench, seed=1))
    assert any("updates that differ" in c.name and not c.passed for c in verdict.checks)


@pytest.mark.ci
def test_a_multiplier_that_steps_twice_as_far_is_caught(monkeypatch):
    monkeypatch.setattr(review, "_STEP_DROP", review._STEP_DROP - 1)
    assert any("updates that differ" in name for name in failures(ALONE))


def test_the_harsh_job_needs_idle_words():
    job = vectors.harsh_job(SMALL, np.random.default_rng(1))
    words = packets.lay_out(SMALL, job)
    assert np.diff(words.first_words)[1] > np.diff(job.constraints.starts)[1]
    assert 0 <= words.waits.min() <= words.waits.max() < 64


@pytest.mark.parametrize("change", [{"keeper": False}, {"parallel": 2}, {"direct": False}])
def test_a_core_that_cannot_hold_constraints_is_refused(change):
    with pytest.raises(InputError):
        RotorCore(**dataclasses.asdict(PRESET) | change)


def test_random_problems_give_the_models_spins_in_any_number_of_contexts():
    core, rng = (
        SMALL.varied(units=64, words=1024, stages=256, interleave=4),
        np.random.default_rng(0),
    )
    for seed in range(40):
        n, reads, rows = rng.integers(2, 40), rng.integers(1, 10), rng.choice([0, 1, 8, 40])
        upper = np.triu(rng.random((n, n)) < rng.choice([0, 0.03, 0.2]), 1)
        A = rng.integers(-3, 6, (rows, n)) * (rng.random((rows, n)) < rng.choice([0.05, 0.3]))
        limits = LinearConstraint(A, ub=A @ rng.choice([-1, 1], n)) if rows else None
        problem = 1.0 * (upper | upper.T), rng.integers(-2, 3, n), 6, reads, seed
        model, rtl = (anneal(*problem, name, core, constraints=limits) for name in ("fixed", "rtl"))
        assert np.array_equal(model.spins, rtl.spins), seed
