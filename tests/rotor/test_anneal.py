"""`anneal`, against enumeration, known optima and simulated annealing."""

import itertools
import logging
import subprocess
import sys
import tracemalloc

import dimod
import networkx as nx
import numpy as np
import pytest
from dwave.samplers import SimulatedAnnealingSampler
from scipy import sparse

from quiesce import InputError, anneal
from quiesce.annealing import schedules
from quiesce.annealing.sizing import resolution
from quiesce.golden.rotor.schedule import Stage

PAIR = [[0, 1], [1, 0]]


def matrix(graph):
    return nx.to_scipy_sparse_array(graph, weight=None, dtype=float)


def symmetric(values):
    return np.triu(values, 1) + np.triu(values, 1).T


def cuts(J, result):
    return J.sum() / 4 - result.energies / 2


def from_qubo(Q):
    """J, h and the offset for xᵀQx with x = (s + 1)/2."""
    return symmetric(Q) / 2, Q.sum(axis=1) / 2, (Q.sum() + Q.trace()) / 4


def one_hot_rows_and_columns(n):
    eye, ones = np.eye(n), np.ones((n, n))
    return np.kron(eye, ones - 2 * eye) + np.kron(ones - 2 * eye, eye)


KARATE = matrix(nx.karate_club_graph())


@pytest.mark.parametrize("core", [None, "rotor", "rotor-gset"])
@pytest.mark.parametrize("engine", ["float", "fixed"])
def test_karate_club(engine, core):
    result = anneal(KARATE, reads=8, engine=engine, core=core)
    assert cuts(KARATE, result).max() == 61
    assert result.cycles is None and result.settled.all()


@pytest.mark.parametrize(("engine", "core"), [("rtl", None), ("rtl", "rotor"), ("cocotb", None)])
def test_hardware_gives_the_models_bits(engine, core):
    starts = np.random.default_rng(0).choice([-1, 1], (2, 34))
    for options in ({"seed": 3}, {"initial": starts}):
        expected = anneal(KARATE, sweeps=4, reads=2, core=core, **options)
        found = anneal(KARATE, sweeps=4, reads=2, core=core, engine=engine, **options)
        assert np.array_equal(found.spins, expected.spins)
        assert found.cycles > 2 * 4 * 34 and found.load_cycles > KARATE.nnz


@pytest.mark.parametrize("engine", ["float", "fixed"])
@pytest.mark.parametrize("seed", range(8))
def test_small_problems_reach_the_enumerated_minimum(seed, engine):
    rng = np.random.default_rng(seed)
    J, h = symmetric(rng.normal(size=(11, 11))), rng.normal(size=11) * seed / 2
    states = np.array(list(itertools.product([-1, 1], repeat=11)))

    def energy(s):
        return np.einsum("ri,ij,rj->r", s, J, s) / 2 + s @ h + 2.5

    result = anneal(J, h, reads=32, offset=2.5, engine=engine)
    assert result.energies == pytest.approx(energy(result.spins))
    assert result.energies.min() == pytest.approx(energy(states).min())


@pytest.mark.parametrize(
    ("graph", "best"),
    [
        (nx.grid_2d_graph(16, 16, periodic=True), 512),
        (nx.complete_graph(40), 400),
        (nx.complete_bipartite_graph(30, 20), 600),
        (nx.star_graph(1000), 1000),
        (nx.cycle_graph(21), 20),
        (nx.disjoint_union(nx.petersen_graph(), nx.empty_graph(5)), 12),
        (nx.disjoint_union_all([nx.path_graph(2)] * 50), 50),
    ],
)
@pytest.mark.parametrize("core", [None, "rotor-gset"])
def test_known_maximum_cuts(graph, best, core):
    J = matrix(graph)
    found = cuts(J, anneal(J, reads=16, core=core))
    assert found.max() == best and found.mean() > 0.95 * best


def awkward_problems():
    rng = np.random.default_rng(0)
    torus = matrix(nx.grid_2d_graph(16, 16, periodic=True)).toarray()
    graph = matrix(nx.gnp_random_graph(80, 0.1, 0)).toarray()
    yield symmetric(torus * rng.choice([-1, 1], torus.shape)), np.zeros(256)
    yield symmetric(rng.integers(0, 11, (80, 80))), np.zeros(80)
    yield symmetric(2 - graph), np.zeros(80)  # bisection
    yield from_qubo(symmetric(rng.integers(-50, 51, (80, 80))) + np.diag(rng.normal(0, 60, 80)))[:2]
    yield from_qubo(graph - np.eye(80))[:2]  # an independent set
    yield from_qubo(2000 * one_hot_rows_and_columns(7) + np.diag(rng.integers(1, 20, 49)))[:2]


@pytest.mark.parametrize(("J", "h"), list(awkward_problems()))
def test_defaults_beat_simulated_annealing_at_equal_sweeps(J, h):
    model = dimod.BQM(h, np.triu(J), 0, "SPIN")
    peer = SimulatedAnnealingSampler().sample(model, num_reads=64, num_sweeps=100, seed=1)
    assert anneal(J, h, reads=64).energies.mean() < peer.record.energy.mean()


@pytest.mark.parametrize("penalty", [30, 1e3, 1e6])
def test_heavy_penalties_are_obeyed(penalty):
    costs = np.random.default_rng(0).integers(1, 20, 36)
    J, h, _ = from_qubo(penalty * one_hot_rows_and_columns(6) + np.diag(costs))
    x = anneal(J, h, reads=16).spins.reshape(16, 6, 6) > 0
    assert (x.sum(axis=1) == 1).all() and (x.sum(axis=2) == 1).all()


@pytest.mark.parametrize("core", [None, "rotor", "rotor-gset"])
def test_huge_biases_and_isolated_spins_leave_the_rest_intact(core):
    J = sparse.block_diag([matrix(nx.path_graph(6)), sparse.csr_array((3, 3))])
    h = [1e300, 0, 0, 0, 0, 0, 1e-300, -5, 0]
    spins = anneal(J, h, reads=8, core=core).spins
    assert (spins[:, :8] == [-1, 1, -1, 1, -1, 1, -1, 1]).all()


@pytest.mark.parametrize("factor", [1e-200, 1e-9, 0.1, 3.7, 1e12, 1e200])
@pytest.mark.parametrize("core", [None, "rotor-gset"])
def test_rescaling_changes_nothing(factor, core):
    rng = np.random.default_rng(0)
    for values in (rng.integers(-6, 7, (60, 60)), rng.normal(size=(60, 60))):
        J, h = symmetric(values), values.diagonal()
        expected = anneal(J, h, sweeps=10, reads=8, core=core)
        found = anneal(J * factor, h * factor, sweeps=10, reads=8, core=core)
        assert np.array_equal(found.spins, expected.spins)


@pytest.mark.parametrize(
    ("largest", "bits"), [(127, 8), (128, 16), (32767, 16), (1e8, 32), (np.pi, 32)]
)
def test_weight_precision_suits_the_problem(largest, bits):
    result = anneal(symmetric([[0, 1, largest], [0, 0, 3], [0, 0, 0]]) / 7)
    assert result.core.weight_bits == bits
    assert result.rounding.error <= (2**-30 if largest == np.pi else 0)


def test_resolution():
    def steps(couplings, biases):
        return resolution(np.array(couplings, float), np.array(biases))

    assert steps([0.25, -1.5, 0.75], [0.125, 1e300]) == (1.5, 6, 12)
    assert steps([1, 2], [1e-12]) == (2, 2, None)
    assert steps([1, 2**0.5, 3**0.5], [0]).couplings is None


def test_a_named_core_says_what_it_rounded_away(caplog):
    J = symmetric([[0, 1, 1000], [0, 0, 1000], [0, 0, 0]])
    with caplog.at_level(logging.WARNING):
        assert anneal(J).rounding.dropped == 0 and not caplog.text
        result = anneal(J, core="rotor-gset")
    assert result.rounding.dropped == 2 and "round 2 coefficients to zero" in caplog.text
    assert result.energies[0] == -1999


@pytest.mark.parametrize(
    ("graph", "needs"), [(nx.path_graph(65), "units = 65"), (nx.complete_graph(40), "words = 1600")]
)
def test_a_problem_too_large_is_refused_with_its_size(graph, needs):
    with pytest.raises(InputError, match=f"needs .*{needs}"):
        anneal(matrix(graph), core="rotor")


def test_seeds():
    J = matrix(nx.gnm_random_graph(200, 800, 0))
    first, again, other, more = (
        anneal(J, sweeps=5, seed=seed, reads=reads).spins
        for seed, reads in [(0, 3), (0, 3), (1, 3), (0, 9)]
    )
    assert np.array_equal(first, again) and np.array_equal(first, more[:3])
    assert len(np.unique(np.vstack([first, other]), axis=0)) == 6
    # Short reads, since two full anneals often end in the same state.
    assert not np.array_equal(*(anneal(J, sweeps=5, reads=9, seed=None).spins for _ in range(2)))


def test_a_seed_gives_the_same_bits_in_another_process():
    code = "import quiesce, numpy; print(quiesce.anneal(1 - numpy.eye(30), seed=7).spins.tolist())"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert output.strip() == str(anneal(1 - np.eye(30), seed=7).spins.tolist())


@pytest.mark.parametrize(("engine", "core"), [("float", None), ("fixed", None), ("fixed", "rotor")])
@pytest.mark.parametrize(
    ("J", "h", "least"),
    [
        ([[0, 5, 0], [5, 0, 4], [0, 4, 0]], [0, 3, 5], -11),
        ([[0, -2, 5, -5], [-2, 0, 4, 0], [5, 4, 0, -2], [-5, 0, -2, 0]], [-4, 3, -2, 3], -18),
    ],
)
def test_minima_that_the_mean_field_leads_away_from_are_found(J, h, least, engine, core):
    assert np.mean(anneal(J, h, reads=64, engine=engine, core=core).energies == least) > (
        0.1 if core else 0.5
    )


def test_every_tiny_problem_is_solved_in_twenty_reads():
    rng = np.random.default_rng(0)
    for n in rng.integers(3, 11, 300):
        values = rng.integers(-5, 6, (n, n))
        J, h = symmetric(values), values.diagonal() * rng.integers(2)
        states = np.array(list(itertools.product([-1, 1], repeat=n)))
        least = np.min(np.einsum("ri,ri->r", states @ J, states) / 2 + states @ h)
        assert anneal(J, h, reads=20).energies.min() == least


@pytest.mark.parametrize("core", [None, "rotor", "rotor-gset"])
@pytest.mark.parametrize("sweeps", [1, 100])
def test_a_free_spin_comes_out_either_way(core, sweeps):
    J = sparse.block_diag([PAIR, [[0]]])
    assert 0.2 < np.mean(anneal(J, sweeps=sweeps, reads=256, core=core).spins[:, 2] == 1) < 0.8


def test_longer_reads_find_the_optimum_more_often():
    J = matrix(nx.gnm_random_graph(300, 4000, 0))
    runs = [anneal(J, sweeps=sweeps, reads=64).energies for sweeps in (100, 1000, 5000)]
    shares = [np.mean(energies == np.min(runs)) for energies in runs]
    assert shares == sorted(shares) and shares[-1] > 0.5


@pytest.mark.parametrize("core", [None, "rotor", "rotor-gset"])
@pytest.mark.parametrize("engine", ["float", "fixed"])
@pytest.mark.parametrize("sweeps", [1, 3, 30])
def test_a_warm_start_never_comes_back_worse(core, engine, sweeps):
    rng = np.random.default_rng(0)
    J, h = symmetric(rng.integers(-9, 10, (22, 22))), rng.integers(-9, 10, 22)
    given = [anneal(J, h, sweeps=length, reads=4) for length in (1, 200)]
    starts = np.vstack([result.spins for result in given]) * rng.uniform(1e-9, 1, (8, 22))
    found = anneal(J, h, sweeps, initial=starts, core=core, engine=engine)
    assert np.all(found.energies <= np.concatenate([result.energies for result in given]))


def test_a_hot_schedule_cannot_lose_a_warm_start_among_badly_scaled_couplings():
    J = symmetric(np.random.default_rng(0).normal(size=(30, 30)) * np.geomspace(0.01, 1, 30))
    J[0, 1] = J[1, 0] = 1e6 / 3
    good = anneal(J, reads=8)
    found = anneal(J, initial=good.spins, schedule=[Stage(0.3, 50, dither=0.5, judge=True)])
    assert np.all(found.energies <= good.energies + 1e-9)


def test_clamped_spins_are_held_and_counted():
    rng = np.random.default_rng(0)
    J, h = symmetric(rng.integers(-5, 6, (9, 9))), rng.integers(-5, 6, 9)
    states = np.array(list(itertools.product([-1, 1], repeat=9)))
    states = states[(states[:, 2] == -1) & (states[:, 7] == 1)]
    least = np.min(np.einsum("ri,ri->r", states @ J, states) / 2 + states @ h)
    for start in (None, np.ones(9)):
        result = anneal(J, h, reads=20, clamped={2: -1, 7: 1}, offset=3, initial=start)
        assert (result.spins[:, [2, 7]] == [-1, 1]).all() and result.settled.all()
        assert result.energies.min() == least + 3
    assert anneal(PAIR, clamped={0: 1, 1: 1}).energies == [1]


def cancelling_star(ratio, last):
    """Spin 0 is tied by ratio, −ratio and `last` to three spins that their biases hold at +1."""
    J = np.zeros((4, 4))
    J[0, 1:] = J[1:, 0] = ratio, -ratio, last
    return J, [0, -4 * ratio, -4 * ratio, -4 * ratio]


@pytest.mark.parametrize("ratio", [1e8, np.pi * 1e8])
@pytest.mark.parametrize("last", [-1, 1])
def test_a_small_coupling_decides_where_large_ones_cancel(ratio, last):
    assert (anneal(*cancelling_star(ratio, last), reads=8).spins[:, 0] == -last).all()


def test_a_deciding_coupling_that_no_core_holds_is_refused():
    J, h = cancelling_star(1e13, 1)
    with pytest.raises(InputError, match="couplings of unit 0 cancel"):
        anneal(J, h)
    J[0, 2] = J[2, 0] = 1 - 1e13
    with pytest.raises(InputError, match="couplings of unit 0 cancel"):
        anneal(J, h)
    assert anneal(J, clamped={1: 1, 2: 1, 3: 1}).spins[0, 0] == -1
    J[0, 2] = J[2, 0] = 1e13  # now nothing cancels
    assert anneal(J, h).settled.all()


def test_the_knots_for_strong_biases_earn_their_place(monkeypatch):
    rng = np.random.default_rng(0)
    couplings = symmetric(rng.integers(-20, 21, (400, 400)) * (rng.random((400, 400)) < 0.05))
    J, h, _ = from_qubo(couplings)
    tuned = anneal(J, h, reads=64).energies
    monkeypatch.setattr(schedules, "_BIAS_SHARES", (8, 9))
    assert tuned.mean() < anneal(J, h, reads=64).energies.mean() - tuned.std() / 2


def test_a_warm_start_refines_its_states():
    J = matrix(nx.gnm_random_graph(400, 4000, 0))
    rough = anneal(J, sweeps=8, reads=16)
    warm = anneal(J, sweeps=20, reads=16, initial=rough.spins)
    assert warm.energies.mean() < rough.energies.mean()
    assert (warm.spins == rough.spins).mean() > 0.75


@pytest.mark.parametrize("sweeps", [1, 2, 3, 100, 5000])
@pytest.mark.parametrize("core", [None, "rotor"])
def test_the_schedule_has_the_sweeps_that_were_asked_for(sweeps, core):
    schedule = anneal(PAIR, sweeps=sweeps, core=core).schedule
    assert sum(stage.sweeps for stage in schedule) == sweeps


def test_a_given_schedule_is_played():
    default = anneal(KARATE, reads=4)
    assert np.array_equal(anneal(KARATE, reads=4, schedule=default.schedule).spins, default.spins)
    hot = anneal(KARATE, reads=4, schedule=[Stage(1e3, dither=0.5)], scale=1)
    assert not hot.settled.any()


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.float32,
        np.uint8,
        np.bool_,
        np.asfortranarray,
        sparse.coo_matrix,
        sparse.lil_array,
    ],
)
def test_any_ordinary_matrix_gives_the_same_spins(form):
    assert np.array_equal(anneal(form(KARATE.toarray())).spins, anneal(KARATE).spins)


def test_the_callers_matrix_is_left_alone():
    J = sparse.csr_array(([0.0, 0.5, 0.5, 1.0], [0, 1, 1, 0], [0, 3, 4]))
    anneal(J)
    assert J.data.tolist() == [0, 0.5, 0.5, 1] and J.indices.tolist() == [0, 1, 1, 0]


def test_problems_without_couplings():
    assert anneal([[0]], [2]).spins.tolist() == [[-1]]
    assert anneal(np.zeros((3, 3)), offset=4).energies.tolist() == [4]
    assert anneal(np.zeros((0, 0)), reads=2).spins.shape == (2, 0)


@pytest.mark.parametrize(
    ("J", "options", "message"),
    [
        ([[0, 1], [0, 0]], {}, r"symmetric.*J \+ J.T"),
        ([[0, 1], [1, 3]], {}, r"J\[1, 1\] is 3.0.*go in h"),
        ([[0, np.nan], [np.nan, 0]], {}, r"J\[0, 1\] is nan"),
        (sparse.csr_array([[0, np.inf], [np.inf, 0]]), {}, r"J\[0, 1\] is inf"),
        ([[0, 1j], [1j, 0]], {}, "real"),
        ([[0, 1], [1]], {}, "array of real numbers"),
        ([1, 2], {}, "square"),
        (sparse.coo_array((10**9, 10**9)), {}, "limit"),
        (PAIR, {"h": [1, 2, 3]}, r"shape \(2,\)"),
        (PAIR, {"sweeps": 0}, "sweeps must be from 1"),
        (PAIR, {"reads": 1.5}, "reads must be a whole number"),
        (PAIR, {"reads": 10**12}, "reads must be from 1"),
        (PAIR, {"seed": -1}, "seed"),
        (PAIR, {"engine": "gpu"}, "unknown engine"),
        (PAIR, {"core": "kwta"}, "needs a rotor core"),
        (PAIR, {"initial": [2, 1]}, "from −1 to 1"),
        (PAIR, {"schedule": [1.0]}, "Stage"),
        (PAIR, {"schedule": [Stage(0)]}, "temperature"),
        (PAIR, {"schedule": [Stage(1, 1.5)]}, "whole number"),
        (PAIR, {"schedule": [Stage("hot")]}, "real numbers"),
        (PAIR, {"clamped": {0: 0}}, "must be −1 or"),
        (PAIR, {"clamped": {2: 1}}, "from 0 to 1"),
        (np.ma.masked_equal(PAIR, 1), {}, "masked"),
        (list(np.ma.masked_equal(PAIR, 1)), {}, "masked"),
        (PAIR, {"h": np.ma.masked_equal([1, 2], 1)}, "masked"),
        (PAIR, {"core": "rotor", "schedule": [Stage(judge=True)]}, "keeper"),
        (PAIR, {"scale": 2}, "schedule"),
        (PAIR, {"scale": 1e-300, "schedule": [Stage()]}, "scale must be within"),
    ],
)
def test_bad_input(J, options, message):
    with pytest.raises(InputError, match=message):
        anneal(J, **options)


def test_memory_is_linear_in_the_edges():
    def peak(n):
        ring = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(n, n))
        tracemalloc.start()
        found = cuts(ring, anneal(ring, sweeps=10))[0]
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert found > 0.9 * n
        return used

    anneal(PAIR)
    assert peak(100_000) < 11 * peak(10_000)
