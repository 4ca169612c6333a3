"""The compiled constrained rule, against plain integers and against the float model."""

import dataclasses

import numpy as np
import pytest
from scipy import sparse

from quiesce.golden.rotor import fixed, floating
from quiesce.golden.rotor.constraints import widths
from quiesce.golden.rotor.constraints.floating import RowSums
from quiesce.golden.rotor.constraints.network import Constraints, Penalty
from quiesce.golden.rotor.constraints.quantise import quantise_constraints, quantise_penalties
from quiesce.golden.rotor.network import Network
from quiesce.golden.rotor.presets import PRESETS
from quiesce.golden.rotor.quantise import quantise_network, quantise_schedule, real_states
from quiesce.golden.rotor.schedule import Stage
from quiesce.golden.rotor.tables import activation_table

CORE = dataclasses.replace(PRESETS["rotor-constrained"], sent_bits=6, weight_bits=28)
UNITS, STEP = 9, 2.0**-9


def problem(rng, largest=100):
    upper = np.triu(rng.integers(-largest, largest + 1, (UNITS, UNITS)), 1)
    upper[0], upper[:, 0] = 0, 0  # a unit without couplings
    biases = rng.integers(-largest, largest + 1, (UNITS, 1)) * STEP
    matrix = rng.integers(-3000, 3001, (4, UNITS)) * (rng.random((4, UNITS)) < 0.7)
    matrix[0] = 1
    bounds, equal = matrix @ (np.arange(UNITS) % 2), np.arange(4) == 0
    network = Network(sparse.csr_array((upper + upper.T) * STEP), biases, np.ones(UNITS))
    return network, Constraints(sparse.csr_array(matrix), bounds, equal)


def job_of(network, system, stages, penalties):
    rounded = quantise_network(CORE, network, np.full(UNITS, STEP))
    rounded, rows = quantise_constraints(CORE, system, rounded, STEP)
    codes, states = quantise_schedule(CORE, stages), np.zeros((1, UNITS, 1), np.int32)
    held = {"constraints": rows, "penalties": quantise_penalties(CORE, penalties)}
    return fixed.Job(rounded, codes, states, UNITS, best=True, **held)


def saturate(value, bits):
    return np.clip(value, -(1 << (bits - 1)), (1 << (bits - 1)) - 1)


def plain_read(job):
    """The datasheet's arithmetic, without dither. Yields the states and the score of each sweep."""
    net, rows, limit, table = job.network, job.constraints, 31, activation_table(CORE).values
    weights = sparse.csr_array((net.weights, net.sources, net.starts), (UNITS,) * 2).toarray()
    shares, exact = (
        sparse.csr_array((x.astype(np.int64), rows.rows, rows.starts)).toarray()
        for x in (rows.shares, rows.coefficients)
    )
    floor, soft = np.where(rows.equal, -(2**40), 0), rows.origins.astype(np.int64)
    (state, before), (u, w, shift) = np.zeros((2, UNITS), int), np.zeros((3, len(soft)), int)
    sent, easing, broken = np.full(UNITS, -limit), 0, None
    for stage, penalty in zip(job.stages, job.penalties[0], strict=True):
        beta, exponent, sweeps, relax, momentum, *_ = stage
        stiffness, rate, self_term, up, down, feedback, push = penalty
        for _ in range(sweeps):
            for i, share in enumerate(shares):
                below = (self_term * (limit + sent[i]) + 16) >> 5
                above = ((self_term * 2 * limit + 16) >> 5) - below
                both = sum(np.maximum(soft + share * a, floor) for a in (-below, above))
                force = ((share * saturate(both >> ((shift + 1) >> 1), 18)) >> (shift >> 1)).sum()
                cost = saturate(((net.biases[i] + weights[i] @ sent) << 12) >> rows.shift, 27)
                total = (cost - force + 2**31) % 2**32 - 2**31
                scale = ((16 + int(net.mantissas[i])) * int(beta)) >> 4
                power = int(net.exponents[i] + exponent) + 16 + (scale >> 9)
                field = int(total) << power if power > 0 else int(total) >> -power
                field = min(max(field, -1024), 1023)
                target = table[((field * (scale >> (scale >> 9))) >> 11) + 256]
                move = relax * (target - state[i]) + momentum * (state[i] - before[i])
                before[i], state[i] = state[i], np.clip(state[i] + ((move + 8) >> 4), -127, 127)
                new = np.sign(state[i]) * min((abs(state[i]) + 2) >> 2, limit)
                soft, sent[i] = soft + share * (new - sent[i]), new
            step = (1 << feedback) >> 1
            easing = np.clip(easing + (4 * step if broken == 0 else -step), 0, 8191)
            sides = np.sign(np.maximum((state >= 0) @ exact - rows.bounds, floor))
            soft = soft - (u << 5)
            u = u + ((saturate((soft >> 7) + sides * ((1 << push) >> 1 << 3), 18) * rate + 32) >> 6)
            w = np.clip(w + np.where(sides, up, -down), 0, 8191)
            new = np.clip((rows.bases + easing - w - (stiffness << 6)) >> 9, 0, 31)
            new = new if broken is None else np.clip(new, shift - 1, shift + 1)
            u = np.select([new > shift, new < shift], [u << 1, u >> 1], u)
            u, shift = saturate(np.maximum(u, floor), 23), new
            soft, broken, signs = (
                soft + (u << 5),
                np.count_nonzero(sides),
                np.where(state < 0, -1, 1),
            )
            energy = -signs @ (2 * net.biases + limit * (weights.astype(np.int64) @ signs))
            yield state.copy(), widths.INFEASIBLE + broken if broken else energy


@pytest.mark.parametrize("largest", [100, 10**4, 10**8])  # sums of 16, 32 and 64 bits
@pytest.mark.parametrize("harsh", [False, True])
def test_the_kernel_gives_the_plain_arithmetic_s_bits(largest, harsh):
    rng, size = np.random.default_rng(largest + harsh), largest / 100
    stages = [Stage(relax=0), *(Stage(t, 12, 1.5, 0.25, judge=True) for t in (0.4, 0.2, 0.1))]
    gentle = [Penalty(), *[Penalty(0.3, 0.3, 0.9, 0.1, 0.05, 0.1, 0.05)] * 3]
    network, system = problem(rng, largest)
    job = job_of(network._replace(gains=network.gains / size), system, stages, gentle)
    if harsh:
        job.penalties[0, 1:] = rng.integers(1 << np.array(widths.PENALTY_BITS), size=(3, 7))
        job.penalties[0, 1:, widths.STIFFNESS] -= 128
    states, scores = map(np.array, zip(*plain_read(job), strict=True))
    assert np.array_equal(fixed.trace(CORE, job)[0, :, :, 0], states)
    assert fixed.outcome(CORE, job).energies[0] == scores[1:].min()


def test_the_kernel_follows_the_float_model():
    network, _ = problem(np.random.default_rng(0), 40)
    matrix = sparse.csr_array([[1] * 5 + [0] * 4, [0] * 3 + [-1] * 6])
    system = Constraints(matrix, np.array([1, -5]), np.array([True, False]))
    stages = [Stage(relax=0), Stage(1.0, 12)]
    # A core's stiffness is a power of two, so the float model is given the one that it plays.
    job = job_of(network, system, stages, [Penalty(0.5), Penalty(0.5, 0.25, 0.5)])
    octaves = job.constraints.bases[0] / 2**widths.OCTAVE_FRACTION
    played = 2 ** (octaves - 0.5 - np.floor(octaves + 1))
    sums = RowSums(network, system, [Penalty(played), Penalty(played, 0.25, 0.5)], 1)
    truth = np.concatenate(list(floating.sweeps(network, job.states, stages, constraints=sums)))
    assert np.abs(truth[-1]).max() > 0.5
    # Neighbours see a state to within 1/62, and the table's step is 1/32.
    assert real_states(CORE, fixed.trace(CORE, job))[0] == pytest.approx(truth, abs=0.06)
