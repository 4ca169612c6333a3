"""The bit-true model of learning."""

from abc import ABC, abstractmethod

import numpy as np

from quiesce._support.lanes import aligned_zeros
from quiesce.golden.rotor.fixed import Job, kernel_format, new_batch, read_seed
from quiesce.golden.rotor.learning import kernel, params
from quiesce.golden.rotor.learning.kernel import BLOCK
from quiesce.golden.rotor.learning.layout import Bools, Layout
from quiesce.golden.rotor.learning.lesson import ROUNDS, Lesson
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.quantise import (
    FixedNetwork,
    Ints,
    Longs,
    quantise_schedule,
    quantise_states,
    real_states,
)
from quiesce.golden.rotor.tables import activation_table


class IntegerLearner(ABC):
    """A lesson in a core's integers, and the state of its learning."""

    def __init__(self, core: RotorCore, lesson: Lesson, weights: Floats) -> None:
        self.core, self.lesson = core, lesson
        self.settings = params.settings(lesson)
        self.checkpoint = params.first_checkpoint(core, lesson, weights)
        self.stages = quantise_schedule(core, [*lesson.schedule, lesson.settling])
        self.network = params.fixed_network(core, lesson.layout.network(self.best))
        self.patterns = quantise_states(core, lesson.patterns).reshape(len(lesson.patterns), -1)
        self.holds, self.slacks = params.pattern_marks(lesson)
        self.age = 0  # the epochs that have run
        self._error_scale = lesson.error_scale

    @property
    def options(self) -> params.LearnOptions:
        """Those of the next LEARN."""
        lesson, rule = self.lesson, self.lesson.rule
        return params.LearnOptions(
            batch=lesson.batch % lesson.trained,
            nudge=rule.nudge,
            round=self.age % ROUNDS,
            decay_shift=rule.decay_shift(self.age),
            graded=int(lesson.graded),
            minibatch=int(rule.minibatch),
            latest=int(lesson.latest),
        )

    @property
    def best(self) -> Floats:
        """The weights that have given the least error so far."""
        return self.checkpoint.best.astype(float) * params.weight_step(self.core)

    @property
    def stopped(self) -> bool:
        """Whether patience has run out."""
        return bool(self.checkpoint.tally[params.IDLE] >= self.settings.patience)

    def run(self, epochs: int) -> Floats:
        """Learn for at most `epochs` more epochs, and return the error of each.

        One LEARN has one decay shift, so a run also ends where that rises.
        """
        period = self.lesson.rule.halving
        most = min(epochs, period - self.age % period) if period else epochs
        return self.real_errors(self.advance(most))

    def real_errors(self, sums: Longs) -> Floats:
        """The core's sums of errors, as fractions of the output range."""
        return real_states(self.core, sums) * self._error_scale

    @abstractmethod
    def advance(self, epochs: int) -> Longs:
        """One LEARN of at most `epochs`, which adds to `age`. Returns the core's own sums."""


class FixedLearner(IntegerLearner):
    """Learns exactly as the hardware does. `gradients` holds the last step's sums."""

    def __init__(self, core: RotorCore, lesson: Lesson, weights: Floats) -> None:
        super().__init__(core, lesson, weights)
        count = len(self.patterns)
        batch = self.options.batch or count
        starts = np.append(np.flatnonzero(np.arange(count) % batch % BLOCK == 0), count)
        places = np.minimum(starts[:-1, None] + np.arange(BLOCK), count - 1)
        fields = (self.patterns, self.holds, self.slacks)
        blocks = (np.ascontiguousarray(words[places].swapaxes(1, 2)) for words in fields)
        self._blocks = kernel.PatternBlocks(next(blocks), next(blocks), next(blocks), starts)
        network = self.network._replace(weights=self.network.weights.copy())
        self._work = _workspace(core, lesson.layout, network, self.stages)
        self.gradients = np.zeros(lesson.layout.links, np.int64)

    def advance(self, epochs: int) -> Longs:
        curve = np.zeros(epochs, np.int64)
        done = kernel.learn(
            self._work,
            self.settings,
            self.options,
            self.lesson.layout.wiring,
            self.core.weight_bits,
            self._blocks,
            self.checkpoint,
            self.gradients,
            curve,
        )
        self.age += done
        return curve[:done]


def complete(core: RotorCore, layout: Layout, job: Job, held: Bools | None = None) -> Ints:
    """The final state codes of a job of this layout, on a core with the learning unit.

    With `held`, as for `Layout.start`, each read is a RUN of its own. Without, this equals
    `fixed.run`, which spends longer on setting up each batch than a recall's few sweeps take.
    """
    seeds, marks = np.zeros(job.reads, np.int64), np.zeros((job.reads, layout.free), bool)
    if held is None:
        seeds[:] = read_seed(job.seed, np.arange(job.reads))
    else:
        marks[:, layout.hidden :] = held
    states, work = job.states.copy(), _workspace(core, layout, job.network, job.stages)
    kernel.complete(work, job.free, states.reshape(job.reads, -1), marks, seeds)
    return states


def _workspace(
    core: RotorCore, layout: Layout, network: FixedNetwork, stages: Longs
) -> kernel.Workspace:
    batch = new_batch(core, np.zeros((BLOCK, layout.units, core.dim), np.int32), [0] * BLOCK)
    marks = kernel.PhaseMemory(
        np.zeros((layout.free, BLOCK), bool), aligned_zeros(batch.states.shape, np.int32)
    )
    return kernel.Workspace(
        kernel_format(core), activation_table(core), network, stages, batch, marks
    )
