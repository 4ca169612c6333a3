"""Compares a core's learning unit with its models, epoch by epoch."""

import numpy as np

from quiesce.golden.core import Vector
from quiesce.golden.rotor.fixed import Job
from quiesce.golden.rotor.learning import params, vectors
from quiesce.golden.rotor.learning.fixed import FixedLearner, complete
from quiesce.golden.rotor.learning.floating import FloatLearner
from quiesce.golden.rotor.learning.lesson import RATE_STEPS, Lesson
from quiesce.golden.rotor.learning.packets import pack_completion, unpack_learnt
from quiesce.golden.rotor.learning.timing import RECORD_CLOCKS, epoch_clocks
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.packets import Opcode, pack_reply
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.quantise import quantise_states
from quiesce.golden.rotor.tables import activation_tolerance
from quiesce.sim.checks.verdict import Check, Findings, Plot, overlay
from quiesce.sim.engines.simulators import Bench

_EPOCHS = 6
_INPUT_GAIN = 8  # the most by which the first weights magnify a rounding of an input


def check(core: RotorCore, bench: Bench, seed: int = 0) -> Findings:
    """Learn one epoch a request, so that each reply shows the whole state after that epoch."""
    lesson, weights = vectors.trial(core, seed)
    learner = FixedLearner(core, lesson, weights)
    expected = [
        *vectors.vectors(core, seed),
        *_extremes(core, seed),
        *_completion(core, seed),
        *vectors.loads(learner),
    ]
    expected += [vectors.learning(learner, 1) for _ in range(_EPOCHS)]
    replies = bench([vector.request for vector in expected], seed=seed).replies

    wrong = sum(vector.reply != reply for vector, reply in zip(expected, replies, strict=True))
    name = f"learning: replies that differ, of {len(expected)}"
    reason = "every weight, velocity, step size and error must equal the bit-true model's"
    yield Check(name, wrong, 0, reason)
    yield _clock_check(core, bench, seed)
    if list(map(len, replies)) != [len(vector.reply) for vector in expected]:
        return

    epochs = [unpack_learnt(core, lesson.layout.links, [reply]) for reply in replies[-_EPOCHS:]]
    errors = learner.real_errors(np.concatenate([curve for curve, _ in epochs]))
    path = np.array([weights, *(state.weights / 2**params.MASTER_FRACTION for _, state in epochs)])
    yield from _float_checks(core, lesson, errors, path)
    yield from _plots(lesson, errors, path)


def _extremes(core: RotorCore, seed: int) -> list[Vector]:
    """A run that meets every limit: of step sizes, pushes and weights, and then of patience."""
    rng = np.random.default_rng(seed)
    lesson, weights = vectors.trial(core, seed)
    rule = lesson.rule._replace(rise=11, fall=13, inertia=3, rates=(0, -1, 1), patience=2)
    learner = FixedLearner(core, lesson._replace(rule=rule), weights)
    state, limit = learner.checkpoint, 1 << params.MASTER_BITS - 1
    state.velocities[::3] = rng.integers(-limit, limit, len(state.velocities[::3]))
    state.velocities[:2] = limit - 1, -limit
    state.rates[:] += rng.integers(-RATE_STEPS, RATE_STEPS, len(weights))
    state.tally[params.MARK] = 0
    return [*vectors.loads(learner), vectors.learning(learner, 3)]


def _completion(core: RotorCore, seed: int) -> list[Vector]:
    """Epochs with masks, batches and decay, past a halving; then a recall with units held."""
    lesson, weights = vectors.completion_trial(core, seed, held_out=1)
    learner, layout = FixedLearner(core, lesson, weights), lesson.layout
    script = [*vectors.loads(learner), *(vectors.learning(learner, 2) for _ in range(2))]
    held = lesson.all_holds[0, :2]
    starts = quantise_states(core, layout.start(lesson.patterns[:2], held))
    job = Job(learner.network, learner.stages[:-1], starts, layout.free, reads=2)
    ends = iter(complete(core, layout, job, held)[:, None, : layout.free])
    return script + [
        Vector(request, pack_reply(core, next(ends) if request[0] == Opcode.RUN else None))
        for request in pack_completion(core, layout, job, held)
    ]


def _clock_check(core: RotorCore, bench: Bench, seed: int) -> Check:
    """An epoch's clocks are those that it adds to a LEARN, less its record in the reply."""
    miss = 0
    for trial in (vectors.trial, vectors.completion_trial):
        learner = FixedLearner(core, *trial(core, seed))
        script = [*vectors.loads(learner), *(vectors.learning(learner, n) for n in (2, 3))]
        recording = bench([vector.request for vector in script], stalls=False, reset=False)
        two, three = np.subtract(recording.finished, recording.started)[-2:]
        miss += abs(three - two - RECORD_CLOCKS - epoch_clocks(learner))
    return Check("learning: clocks off an epoch's formula", int(miss), 0, "latency is exact")


def _float_checks(core: RotorCore, lesson: Lesson, errors: Floats, path: Floats) -> Findings:
    """The float model starts each epoch from the RTL's weights, so no difference builds up."""
    step = params.weight_step(core)
    held = path[:-1] // step * step
    learners = [FloatLearner(lesson, weights) for weights in held]
    truth = np.concatenate([learner.run(1) for learner in learners])
    first_move = learners[0].weights - held[0]

    state_error = 2 * activation_tolerance(core) + _INPUT_GAIN * 2.0**-core.sent_bits
    rate = 2 ** (lesson.rates[0] + lesson.rule.rise / RATE_STEPS)
    rounding = 2.0**-params.MANTISSA_FRACTION * np.abs(first_move).max()
    limit = state_error / (2 * lesson.layout.output_gain)
    reason = "a state's error (two activations and a rounded input), over the coded output range"
    yield Check("learning: error against float", np.abs(errors - truth).max(), limit, reason)
    limit = 2 * rate * 4 * lesson.trained * state_error + rounding
    reason = "four states' errors a pattern, times η, twice with momentum; and η's 8-bit mantissa"
    miss = np.abs(path[1] - path[0] - first_move).max()
    yield Check("learning: first step against float", miss, limit, reason)


def _plots(lesson: Lesson, errors: Floats, path: Floats) -> Findings:
    """The RTL's run beside a float run of its own."""
    learner, epochs = FloatLearner(lesson, path[0]), np.arange(len(path))
    curve, weights = [], [path[0]]
    for _ in errors:
        curve.append(learner.run(1)[0])
        weights.append(learner.weights)
    falling = overlay(epochs[1:], 100 * np.array(curve), 100 * errors)
    yield Plot("Learning: the error", "epoch", "% of the output range", falling)
    moves = overlay(epochs, np.array(weights) - path[0], path - path[0])
    yield Plot("Learning: the weights", "epoch", "change since the start", moves)
