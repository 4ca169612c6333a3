"""Lifting, convergence, bounds and means, against optima that are known by other ways."""

import dataclasses
import itertools
import pickle

import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.special import i0, i1

from quiesce import InputError, Stage, anneal, anneal_rotors
from quiesce.annealing.constrained.entries import row_sums
from quiesce.annealing.sparse.couplings import SparseCouplings
from quiesce.annealing.vectors import bound
from quiesce.golden.rotor import fixed, packets
from quiesce.golden.rotor.params import RotorCore


def measured(graph, noise=0.0, smooth=False):
    """Noisy differences of angles along a graph's edges, and the true phases."""
    rng = np.random.default_rng(0)
    i, j = np.array(nx.convert_node_labels_to_integers(graph).edges).T
    angles = np.cumsum(rng.normal(0, 0.03 if smooth else 3, len(graph)))
    turns = np.exp(1j * (angles[i] - angles[j] + rng.normal(0, noise, len(i))))
    half = sparse.csr_array((-turns, (i, j)), (len(graph),) * 2)
    return half + half.conj().T, np.exp(1j * angles)


def degrees(found, truth):
    turns = found * truth.conj()
    return np.abs(np.angle(turns / turns.sum(), deg=True)).mean()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("graph", "smooth"),
    [(nx.cycle_graph(400), False), (nx.path_graph(1500), True), (nx.grid_2d_graph(30, 30), False)],
)
def test_exact_measurements_give_the_true_phases(graph, smooth, seed):
    J, truth = measured(graph, smooth=smooth)
    result = anneal_rotors(J, seed=seed)
    assert result.converged and degrees(result.phasors[0], truth) < 0.3
    assert -len(graph.edges) - 1e-4 < result.bound <= -len(graph.edges)


def test_a_noisy_loop_shares_its_error_equally():
    J, _ = measured(nx.cycle_graph(300), noise=0.2)
    error = np.angle(np.prod([-J[n, (n + 1) % 300] for n in range(300)]))
    result, optimum = anneal_rotors(J, reads=2), -300 * np.cos(error / 300)
    assert result.energies == pytest.approx(optimum, abs=1e-6) and result.bound <= optimum


def test_a_weak_link_between_two_clusters_is_not_taken_for_rest():
    J, truth = measured(nx.barbell_graph(20, 0))
    J[19, 20], J[20, 19] = J[19, 20] / 100, J[20, 19] / 100
    assert degrees(anneal_rotors(J).phasors[0], truth) < 1


def test_a_clamp_fixes_a_long_loop_and_enters_the_bound():
    J, truth = measured(nx.cycle_graph(200))
    result = anneal_rotors(J, clamped={7: truth[7]})
    assert np.abs(result.phasors[0] - truth).max() < 5e-3 and result.places[7] == -1
    assert -200 - 1e-4 < result.bound <= -200 + 1e-9


@pytest.mark.parametrize("dim", [2, 3])
def test_real_couplings_and_blocks_unwind_too(dim):
    ring = nx.to_numpy_array(nx.cycle_graph(120))
    frames = np.linalg.qr(np.random.default_rng(0).normal(size=(120, dim, dim))).Q
    for J in (-ring, -np.einsum("ij,ika,jla->ikjl", ring, frames, frames)):
        result = anneal_rotors(J, dim=dim)
        assert result.energies[0] == pytest.approx(-120, abs=1e-4) and result.bound <= -120 + 1e-9


def test_given_sweeps_are_obeyed_and_say_whether_they_were_enough():
    J, _ = measured(nx.cycle_graph(100))
    short, long = (anneal_rotors(J, sweeps=count) for count in (40, 3000))
    assert [sum(stage.sweeps for stage in r.schedule) for r in (short, long)] == [40, 3000]
    assert long.converged and not short.converged and short.bound <= -100


def test_the_gap_shows_a_relaxation_that_is_not_tight():
    J, _ = measured(nx.gnm_random_graph(80, 400, 0), noise=9)
    result = anneal_rotors(J, reads=4)
    assert result.converged and result.bound < result.energies.min() - 1
    assert pickle.loads(pickle.dumps(result)).bound == result.bound
    filled = anneal_rotors(J, time_limit=0.3)
    assert filled.energies.min() <= result.energies[0] + 1e-6 or filled.seconds.max() > 0.25


def test_an_interrupted_search_has_not_converged():
    result = anneal_rotors(measured(nx.cycle_graph(2000))[0], interrupt=lambda: True)
    assert result.interrupted and not result.converged
    assert np.abs(result.phasors) == pytest.approx(1)


@pytest.mark.parametrize("form", ["real", "complex", "blocks"])
@pytest.mark.parametrize("graph", [nx.cycle_graph(150), nx.gnm_random_graph(150, 900, 0)])
def test_a_bound_holds_at_any_states_and_is_near_the_best_that_they_give(form, graph):
    rng, J = np.random.default_rng(0), measured(graph, noise=0.5)[0]
    if form == "blocks":
        J = sparse.bsr_array(sparse.kron(J.real, [[1, 0.5], [0.5, -1]]), blocksize=(2, 2))
    couplings = SparseCouplings(J.real if form == "real" else J, np.zeros((150, 2)), 2)
    near = anneal_rotors(couplings.matrix, dim=2).rotors[0]
    for states in (near, near + rng.normal(0, 0.01, near.shape), rng.normal(size=near.shape)):
        states = states / np.linalg.norm(states, axis=1, keepdims=True)
        multipliers = -(states * couplings.fields(states)).sum(axis=1)
        weights, rows = row_sums(J, couplings.magnitudes), 1 + (form == "blocks")
        scales = np.repeat(weights, rows) ** -0.5
        S = couplings.matrix.toarray() + np.diag(np.repeat(multipliers, rows))
        loss = max(0, -np.linalg.eigvalsh(S * np.outer(scales, scales))[0]) * weights.sum() / 2
        found = -multipliers.sum() / 2 - bound.lower_bound(couplings, states)
        assert loss <= found <= 1.5 * loss + 1e-7


@pytest.mark.parametrize("seed", range(4))
def test_no_spins_lie_below_the_bound(seed):
    rng = np.random.default_rng(seed)
    upper, h = np.triu(rng.normal(size=(10, 10)), 1), rng.normal(size=10) * (seed % 2)
    J, states = upper + upper.T, np.array(list(itertools.product([-1, 1], repeat=10)))
    clamped = {3: -1} if seed > 1 else {}
    states = states[states[:, 3] == -1] if clamped else states
    least = (np.einsum("ri,ij,rj->r", states, J, states) / 2 + states @ h).min()
    found = anneal(J, h, offset=5, clamped=clamped, bound=True).bound - 5
    assert 1.3 * least < found <= least


def test_over_relaxation_is_not_caught_in_a_cycle_on_small_frustrated_graphs():
    """A cycle loses a tenth or more. Rest beside a saddle leaves the bound up to 0.3% loose."""
    for seed in range(60):
        upper = np.triu(np.random.default_rng(seed).normal(size=(3 + seed % 12,) * 2), 1)
        result = anneal_rotors(J := upper + upper.T, dim=8)
        assert result.converged and result.energies[0] < 0.995 * result.bound
        assert anneal(J, bound=True).bound > 1.005 * result.energies[0]


def test_the_bound_is_within_its_tolerance_of_a_known_relaxation():
    # Each edge of the Petersen graph has the cosine −⅔ at the optimum, and of an odd ring, its own.
    for graph, value in (
        (nx.petersen_graph(), -10),
        (nx.cycle_graph(101), -101 * np.cos(np.pi / 101)),
    ):
        J = nx.to_scipy_sparse_array(graph)
        cut = J.sum() / 4 - value / 2
        assert cut <= J.sum() / 4 - anneal(J, bound=True).bound / 2 <= 1.001 * cut
    assert anneal(J).bound is None and anneal(np.zeros((3, 3)), bound=True).bound == 0
    with pytest.raises(InputError, match="no account of constraints"):
        anneal(J, bound=True, constraints=[])


def test_a_lone_rotor_has_the_mean_of_the_von_mises_distribution():
    means = anneal_rotors(np.zeros((1, 1)), [[0, -3]], dim=2, temperature=1.5).means
    assert means[0, 0] == pytest.approx([0, i1(2) / i0(2)], abs=1e-4)


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_means_agree_with_sampling(dim):
    """Mean-field theory leaves out terms in (J/T)², which here come to about 0.02."""
    rng, temperature = np.random.default_rng(0), 2.0
    upper = np.triu(rng.normal(0.15, 0.1, (8, 8)), 1)
    J, h = -(upper + upper.T), rng.normal(0, 1.5, (8, dim))
    states = np.tile(np.eye(dim)[0], (4000, 8, 1))
    for unit in list(range(8)) * 40:  # Metropolis chains, with uniform proposals
        new = rng.normal(size=(4000, dim))
        new /= np.linalg.norm(new, axis=1, keepdims=True)
        rise = ((new - states[:, unit]) * (J[unit] @ states + h[unit])).sum(axis=1)
        taken = rng.exponential(temperature, 4000) > rise
        states[taken, unit] = new[taken]
    result = anneal_rotors(J, h, dim=dim, temperature=temperature)
    alone = anneal_rotors(0 * J, h, dim=dim, temperature=temperature)
    errors = [np.abs(r.means[0] - states.mean(axis=0)).mean() for r in (result, alone)]
    assert result.converged and errors[0] < 0.02 and errors[0] < 0.7 * errors[1]
    assert result.confidence[0] == pytest.approx(np.linalg.norm(states.mean(0), axis=1), abs=0.05)


@pytest.mark.parametrize(
    ("phases", "core"),
    [
        (True, RotorCore(dim=4, words=4096, parallel=2, sent_bits=12, work_bits=20)),
        (False, RotorCore(dim=16, words=8192, weight_bits=8)),
    ],
)
def test_lanes_along_components_give_the_bits_of_lanes_along_reads(phases, core):
    J = measured(nx.gnm_random_graph(30, 90, 0), noise=1)[0]
    stages = [Stage(0.3, 3, 1.5, 0.25), Stage(0.1, 2, dither=0.01), Stage(1e-9, 4, 1.9)]
    h = np.random.default_rng(0).normal(size=(30, 2))
    job = anneal_rotors(J if phases else J.real, h, dim=2, reads=2, core=core, schedule=stages).job
    for active in (2, core.dim):
        shared = job._replace(network=dataclasses.replace(job.network, active=active))
        expanded = job._replace(network=shared.network.expanded)
        assert fixed.batch_width(shared) == 1 < fixed.batch_width(expanded)
        assert np.array_equal(fixed.run(core, shared), fixed.run(core, expanded))


@pytest.mark.parametrize(
    "options", [{}, {"sweeps": 20}, {"schedule": [Stage(0.01, 30, dither=0.01)]}]
)
def test_a_core_with_scalar_couplings_answers_in_the_users_dimension(options):
    J, truth = measured(nx.gnm_random_graph(30, 150, 0))
    result = anneal_rotors(J, core="rotor-vector", **options)
    assert degrees(result.phasors[0], truth) < 2
    packets.pack_job(result.core, result.job)
    warm = anneal_rotors(J, core="rotor-vector", initial=result.phasors[0], sweeps=10)
    assert np.abs(warm.phasors - result.phasors).max() < 0.1


@pytest.mark.ci
def test_the_vector_preset_gives_the_models_bits_through_lifting_and_back():
    J = measured(nx.cycle_graph(40), noise=0.1)[0]
    for couplings, dim in ((J, 2), (J.real, 8)):
        model, rtl = (
            anneal_rotors(couplings, dim=dim, core="rotor-vector", engine=engine)
            for engine in ("fixed", "rtl")
        )
        assert model.converged and np.array_equal(model.means, rtl.means)


@pytest.mark.ci
def test_hardware_waits_out_the_lag_of_many_components():
    J = nx.to_numpy_array(nx.complete_graph(6))
    model, rtl = (anneal_rotors(J, dim=32, sweeps=4, engine=name) for name in ("fixed", "rtl"))
    assert model.core.lag > 64 and np.array_equal(model.means, rtl.means)


def test_the_float_engine_lifts_too():
    J, truth = measured(nx.cycle_graph(60))
    assert degrees(anneal_rotors(J, engine="float").phasors[0], truth) < 0.01
