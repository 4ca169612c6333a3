"""Compares a rotor core's constraint unit with both models, and its answers with the rules."""

import numpy as np

from quiesce.golden.rotor import fixed, floating
from quiesce.golden.rotor.constraints import vectors
from quiesce.golden.rotor.constraints.floating import RowSums
from quiesce.golden.rotor.constraints.widths import INFEASIBLE
from quiesce.golden.rotor.network import Floats, energy
from quiesce.golden.rotor.packets import unpack_outcome
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.quantise import Ints, real_states
from quiesce.golden.rotor.tables import activation_tolerance
from quiesce.sim.checks.jobs import clock_check, compare
from quiesce.sim.checks.verdict import Check, Findings, Plot, overlay
from quiesce.sim.engines.simulators import Bench

_NAME = "constraints: "


def check(core: RotorCore, bench: Bench, seed: int) -> Findings:
    """Run the trials back to back, with stalls and a reset."""
    rng = np.random.default_rng(seed)
    gentle, stirred = vectors.gentle_trial(core), vectors.stirred_trial(core, rng)
    search = stirred.job(core, 5, seed)  # five reads in a row have all four noise levels
    harsh = vectors.harsh_job(core, rng)
    plain = search._replace(constraints=None, penalties=None, reads=1)  # the unit must switch off
    jobs = [gentle.job(core, 1, seed), search, harsh, plain]
    stopped = [search._replace(target=2**40)]  # at the first feasible signs
    checks, traces, replies = compare(core, bench, jobs, seed, stopped=stopped, name=_NAME)
    yield from checks
    yield clock_check(core, bench, [search._replace(reads=1), harsh], _NAME)
    if traces:
        kept = unpack_outcome(core, search, replies[1])
        yield _judge_keeper(core, stirred, traces[1][..., 0], kept)
        yield from _judge_states(core, gentle, real_states(core, traces[0][0, ..., 0]))


def _judge_keeper(core: RotorCore, trial: vectors.Trial, codes: Ints, kept: fixed.Outcome) -> Check:
    """Of the signs that the RTL itself passed through, it must keep the best."""
    assert kept.energies is not None
    stages, wrong = trial.schedule, 0
    judged = np.repeat([stage.judge for stage in stages], [stage.sweeps for stage in stages])
    for sweeps, state, reported in zip(codes, kept.states, kept.energies.tolist(), strict=True):
        signs = np.where(np.vstack([sweeps[judged], state.T]) < 0, -1, 1)
        energies = energy(trial.network, signs[:, :, None]) * 2 * core.sent_limit / trial.step
        broken = np.count_nonzero(trial.system.excess((signs + 1) // 2), axis=1)
        scores = np.where(broken, INFEASIBLE + broken, np.rint(energies).astype(np.int64))
        wrong += not reported == scores[-1] == scores[:-1].min()
    reason = "the constraints and the energy are worked out again from the problem's own numbers"
    return Check(f"{_NAME}reads that kept the wrong state", wrong, 0, reason)


def _judge_states(core: RotorCore, trial: vectors.Trial, states: Floats) -> Findings:
    start = np.zeros((1, trial.network.units, 1))
    rows = RowSums(trial.network, trial.system, trial.penalties, 1)
    steps = floating.sweeps(trial.network, start, trial.schedule, constraints=rows)
    truth = np.concatenate(list(steps))[:, :, 0]
    stiffness = (2**0.5 - 1) * np.abs(np.arctanh(truth) * (1 - truth**2)).max()
    limit = 2 * (activation_tolerance(core) + 2.0 ** (1 - core.sent_bits)) + stiffness
    reason = (
        "the activation's tolerance and the rounding of sent states, doubled by feedback; and a "
        "field that is off by √2, since the core's stiffness is a power of two"
    )
    yield Check(f"{_NAME}error against float", np.abs(states - truth).max(), limit, reason)
    series = overlay(np.arange(len(states)), truth, states)
    yield Plot("Constraints draw the spins", "sweep", "V", series)
