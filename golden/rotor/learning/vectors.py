"""A short self-test for any core with a learning unit."""

import numpy as np

from quiesce.golden.core import Vector
from quiesce.golden.rotor.learning import packets
from quiesce.golden.rotor.learning.fixed import FixedLearner
from quiesce.golden.rotor.learning.layout import Layout
from quiesce.golden.rotor.learning.lesson import PUSH_LIMIT, RECIPES, ROUNDS, LearningRule, Lesson
from quiesce.golden.rotor.learning.start import initial_weights
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.packets import Status, pack_reply
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.schedule import Stage


def _fitting(core: RotorCore, shapes: list[tuple[Layout, int]]) -> tuple[Layout, int]:
    """The first layout and count of patterns that the core holds, or else the last."""
    return next((shape for shape in shapes if not packets.too_small(core, *shape)), shapes[-1])


def trial(core: RotorCore, seed: int, held_out: int = 0) -> tuple[Lesson, Floats]:
    """A small map that fits the core, and its first weights."""
    schedule, rule, anchored = RECIPES["fast"]
    shapes = [(Layout(core.dim, 1, 1, hidden, anchored), hidden + 1) for hidden in (3, 2, 1)]
    layout, count = _fitting(core, shapes)
    x = np.random.default_rng(seed).permutation(np.linspace(-1, 1, count))[:, None]
    lesson = Lesson(layout, layout.encode(x, np.sin(2 * x + 1)), count - held_out, schedule, rule)
    return lesson, initial_weights(lesson, seed)


def completion_trial(core: RotorCore, seed: int, held_out: int = 0) -> tuple[Lesson, Floats]:
    """A small lesson with all that `trial` lacks: masks, shares, a nudge, batches and decay."""
    rng, width = np.random.default_rng(seed), core.dim - 1
    shapes = [
        (Layout(core.dim, 0, units * width, hidden, True, True, True, True, True), count)
        for units, hidden, count in ((3, 2, 6), (2, 0, 3), (1, 1, 2))
    ]
    layout, count = _fitting(core, shapes)
    outputs, links = layout.free - layout.hidden, layout.links
    lesson = Lesson(
        layout,
        layout.encode(np.zeros((count, 0)), rng.uniform(-2, 2, (count, layout.outputs))),
        count - held_out,
        [Stage(restart=True), Stage(0.5), Stage(0.1, sweeps=2)],
        LearningRule(5, 9, 2, (3, -2, 6), nudge=2, batch=2, minibatch=True, halving=2),
        holds=rng.random((ROUNDS, count, outputs)) < 0.4,
        shares=rng.choice([0, 0.25, 0.875, 1], (count, outputs, core.dim), p=[0.1, 0.3, 0.3, 0.3]),
        limits=PUSH_LIMIT / 2 ** rng.integers(4, size=links),
        decays=rng.choice([0, 2.0**-5, 2.0**-9], links),
        latest=not held_out,
    )
    return lesson, rng.uniform(-0.5, 0.5, links)


def loads(learner: FixedLearner) -> list[Vector]:
    """The requests that load a lesson, and their replies."""
    return [Vector(request, pack_reply(learner.core)) for request in packets.pack_lesson(learner)]


def learning(learner: FixedLearner, epochs: int) -> Vector:
    """A LEARN for a core that is loaded, and its reply. The learner advances."""
    request, curve = packets.pack_learn(learner, epochs), learner.advance(epochs)
    return Vector(request, packets.pack_learnt(learner.core, curve, learner.checkpoint))


def vectors(core: RotorCore, seed: int = 0) -> list[Vector]:
    """Two refusals, and two epochs of each trial, for a core that has no lesson yet."""
    learner = FixedLearner(core, *trial(core, seed, held_out=1))
    completer = FixedLearner(core, *completion_trial(core, seed))
    too_long = packets.pack_learn(learner, core.curve + 1)
    return [
        Vector(packets.pack_learn(learner, 1), pack_reply(core, status=Status.NOT_LOADED)),
        *loads(learner),
        Vector(too_long, pack_reply(core, status=Status.OUT_OF_RANGE)),
        learning(learner, 2),
        *loads(completer),
        learning(completer, 2),
    ]
