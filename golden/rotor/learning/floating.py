"""The floating-point golden model of learning."""

import math

import numpy as np

from quiesce.golden.rotor.floating import anneal
from quiesce.golden.rotor.learning.layout import Bools, Layout
from quiesce.golden.rotor.learning.lesson import (
    PROGRESS_SHIFT,
    RATE_STEPS,
    ROUNDS,
    WEIGHT_LIMIT,
    Lesson,
)
from quiesce.golden.rotor.network import Floats, Network
from quiesce.golden.rotor.schedule import Stage


def phases(
    lesson: Lesson, weights: Floats, chosen: slice = slice(None), age: int = 0
) -> tuple[Floats, Floats]:
    """The free and the clamped states of the `chosen` patterns, in the epoch after `age` others.

    Both phases end by settling the hidden units. They are then equal wherever the output is
    right, even if the schedule was too short for the free phase to come to rest.
    """
    layout, patterns = lesson.layout, lesson.patterns[chosen]
    network, hidden = layout.network(weights), range(layout.hidden)
    outputs, held = slice(layout.hidden, layout.free), lesson.all_holds[age % ROUNDS, chosen]
    free = relax(layout, network, layout.start(patterns, held), lesson.schedule, held)
    free = anneal(network, free, [lesson.settling], hidden)
    clamped = free.copy()
    misses = patterns[:, : layout.free - layout.hidden] - free[:, outputs]
    clamped[:, outputs] += misses * lesson.all_shares[chosen] / 2**lesson.rule.nudge
    return free, anneal(network, clamped, [lesson.settling], hidden)


def relax(
    layout: Layout, network: Network, states: Floats, schedule: list[Stage], held: Bools | None
) -> Floats:
    """The end of a free phase. `held` is as for `Layout.start`."""
    others = (layout.hidden, layout.units - layout.free)
    clamped = None if held is None else np.pad(held, [(0, 0), others])
    return anneal(network, states, schedule, range(layout.free), held=clamped)


def gradient(lesson: Lesson, free: Floats, clamped: Floats) -> Floats:
    """The bracket of rule (3.4) for each link, summed over the patterns."""
    plus, minus = (states.reshape(len(states), -1) for states in (clamped, free))
    wiring = lesson.layout.wiring
    return (plus.T @ plus - minus.T @ minus)[wiring.low, wiring.high]


class FloatLearner:
    """Learns in doubles. `best` holds the weights that have given the least error so far."""

    def __init__(self, lesson: Lesson, weights: Floats) -> None:
        self.lesson = lesson
        self.weights = self.best = weights
        self._velocities = np.zeros_like(weights)
        self._log_rates = np.full_like(weights, lesson.rates[0])
        self._memory = np.zeros(len(weights), bool)  # g was negative or, in minibatches, clipped
        self._least = self._mark = math.inf
        self._idle = self._age = 0
        self._error_scale = lesson.error_scale

    @property
    def stopped(self) -> bool:
        """Whether patience has run out."""
        return self._idle >= self.lesson.rule.patience

    def run(self, epochs: int) -> Floats:
        """Learn for at most `epochs` more epochs, and return the error of each."""
        errors: list[float] = []
        while len(errors) < epochs and not self.stopped:
            errors.append(self._epoch())
            self._age += 1
        return np.array(errors)

    def _epoch(self) -> float:
        """Step after each batch. The last step comes after the held-out patterns are scored."""
        lesson, error = self.lesson, 0.0
        for start in range(0, lesson.trained, lesson.batch):
            last = start + lesson.batch >= lesson.trained
            chosen = slice(start, None if last else start + lesson.batch)
            free, clamped = phases(lesson, self.weights, chosen, self._age)
            scored, trained = max(0, lesson.first_scored - start), lesson.trained - start
            pulls = np.abs(clamped - free)[scored:].sum(axis=0)
            error += pulls.ravel()[lesson.layout.output_rows].sum() * 2**lesson.rule.nudge
            if last:
                self._judge(error * self._error_scale)
            self._update(gradient(lesson, free[:trained], clamped[:trained]))
        return error * self._error_scale

    def _judge(self, error: float) -> None:
        if error < self._least or self.lesson.latest:
            self._least, self.best = error, self.weights
        self._idle += 1
        if error < self._mark * (1 - 2.0**-PROGRESS_SHIFT):
            self._mark, self._idle = error, 0

    def _update(self, gradients: Floats) -> None:
        lesson, rule, (_, least, greatest) = self.lesson, self.lesson.rule, self.lesson.rates
        rising = ~self._memory if rule.minibatch else (gradients < 0) == self._memory
        change = np.where(rising, rule.rise, -rule.fall) / RATE_STEPS
        self._log_rates = np.clip(self._log_rates + change, least, greatest)
        octaves, fraction = np.divmod(self._log_rates, 1)
        scale = 2.0 ** -rule.decay_shift(self._age)
        wanted, limits = gradients * 2**octaves, lesson.limits * scale
        self._memory = np.abs(wanted) > limits if rule.minibatch else gradients < 0
        push = np.clip(wanted, -limits, limits) * 2**fraction
        self._velocities = (1 - 2.0**-rule.inertia) * (self._velocities + push)
        moved = self.weights * (1 - lesson.decays * scale) + self._velocities + push
        self.weights = np.clip(moved, -WEIGHT_LIMIT, WEIGHT_LIMIT)
