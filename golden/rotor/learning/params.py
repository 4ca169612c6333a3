"""The integers of the learning unit, which its bit-true model and its hardware share."""

from typing import NamedTuple

import numpy as np

from quiesce.golden.bits import adjacent
from quiesce.golden.rotor.learning.lesson import (
    MAX_DECAY_SHIFT,
    PUSH_LIMIT,
    RATE_STEPS,
    ROUNDS,
    WEIGHT_LIMIT,
    Lesson,
)
from quiesce.golden.rotor.network import Floats, Network
from quiesce.golden.rotor.params import RotorCore, bits_for
from quiesce.golden.rotor.quantise import FixedNetwork, Ints, Longs, quantise_network

MASTER_BITS = 32  # of a weight and of its velocity; the update unit gets the weight's top bits
MASTER_FRACTION = 27
GRADIENT_FRACTION = 38  # products of the widest states have this many; narrower ones are aligned
PUSH_BITS = 24  # rate·gradient saturates here, so a velocity cannot overflow
RATE_BITS = 10  # η = 2^(rate/16 − RATE_BIAS)
MAX_SHIFT = 2**RATE_BITS // RATE_STEPS - 1
RATE_BIAS = MAX_SHIFT + MASTER_FRACTION - GRADIENT_FRACTION
MAX_INERTIA = 7
MAX_PATIENCE = 2**24 - 1
MANTISSA_FRACTION = 7
MANTISSAS = np.rint(2 ** (np.arange(RATE_STEPS) / RATE_STEPS + MANTISSA_FRACTION)).astype(np.int64)
SHARE_BITS = 8  # a target's share is 1 − slack/256
MAX_CLIP_SHIFT = 15  # a link's limit is PUSH_LIMIT·2^−(its clip shift + decay_shift)
MAX_DECAY = 31  # a step takes 2^−(decay + decay_shift) of its weight away; 0 takes nothing
# A LEARN carries these in its header's seed. All zeros give plain phases, and one step.
OPTIONS = adjacent(
    batch=12,
    nudge=3,
    round=bits_for(ROUNDS),
    decay_shift=bits_for(MAX_DECAY_SHIFT),
    graded=1,
    minibatch=1,
    latest=1,
)


class LearnOptions(NamedTuple):
    """The values of `OPTIONS`. `LearningRule` and `Lesson` explain most of them."""

    batch: int
    nudge: int
    round: int  # the clamp masks of the first epoch
    decay_shift: int  # halves every limit and decay so many times
    graded: int  # if not, the patterns' holds and slacks are ignored, and so is the nudge
    minibatch: int
    latest: int  # every epoch's weights count as the best


class LearnRegisters(NamedTuple):
    """A lesson, as the registers of the learning unit hold it."""

    hidden_rows: int
    free_rows: int
    rows: int
    scored_rows: int  # rows from here on carry no output signal
    patterns: int
    trained: int
    first_scored: int
    links: int
    stages: int  # of the free phase; the settling stage follows them
    rise: int
    fall: int
    inertia: int
    least_rate: int
    greatest_rate: int
    patience: int


class Checkpoint(NamedTuple):
    """All that the learning unit carries from one epoch to the next, as a LEARN's reply has it."""

    tally: Longs  # indexed by the names below
    weights: Longs
    velocities: Longs
    best: Longs  # as the update unit holds them
    rates: Longs
    negative: Longs  # 1 where the last gradient was negative or, in minibatches, clipped
    clip_shifts: Longs
    decays: Longs


TALLY = ("least", "mark", "idle")  # the least error, the error at the last progress, epochs since
LEAST, MARK, IDLE = range(len(TALLY))


def weight_step(core: RotorCore) -> float:
    """The value of the last place of a weight in the update unit."""
    return WEIGHT_LIMIT / 2 ** (core.weight_bits - 1)


def fixed_network(core: RotorCore, network: Network) -> FixedNetwork:
    """The network in a core's integers: as the learning unit would hold it, if that is exact."""
    step = weight_step(core)
    steps = None if np.any(network.weights.data % step) else np.full(network.units, step)
    return quantise_network(core, network, steps)


def register_ranges(core: RotorCore) -> dict[str, range]:
    """The records of a LEARN request, in order, and the values that each may take."""
    rows, words = range(1, core.rows + 1), range(1, core.words + 1)
    patterns, errors = range(1, core.pattern_words + 1), range(1 << core.error_bits)
    rates, changes, waits = range(1 << RATE_BITS), range(2 * RATE_STEPS), range(MAX_PATIENCE + 1)
    given = (range(core.rows + 1), rows, rows, rows, patterns, patterns, range(core.pattern_words))
    sizes = (range(1, core.links + 1), range(1, core.stages))
    rule = (changes, changes, range(MAX_INERTIA + 1), rates, rates, waits)
    return {
        **dict(zip(LearnRegisters._fields, (*given, *sizes, *rule), strict=True)),
        "hidden_words": range(core.words + 1),  # of the coupling program
        "free_words": words,
        **dict(zip(TALLY, (errors, errors, waits), strict=True)),
        "epochs": range(core.curve + 1),
    }


def _rate_codes(lesson: Lesson) -> list[int]:
    return [(rate + RATE_BIAS) * RATE_STEPS for rate in lesson.rates]


def settings(lesson: Lesson) -> LearnRegisters:
    layout, rule, (_, least, greatest) = lesson.layout, lesson.rule, _rate_codes(lesson)
    return LearnRegisters(
        hidden_rows=layout.hidden * layout.dim,
        free_rows=layout.free * layout.dim,
        rows=layout.units * layout.dim,
        scored_rows=int(layout.output_rows[-1]) + 1,
        patterns=len(lesson.patterns),
        trained=lesson.trained,
        first_scored=lesson.first_scored,
        links=layout.links,
        stages=len(lesson.schedule),
        rise=rule.rise,
        fall=rule.fall,
        inertia=rule.inertia,
        least_rate=least,
        greatest_rate=greatest,
        patience=rule.patience,
    )


def pattern_marks(lesson: Lesson) -> tuple[Ints, Ints]:
    """The holds, a bit for each round, and the slack of each word of each pattern."""
    layout, count = lesson.layout, len(lesson.patterns)
    holds, slacks = np.zeros((2, count, layout.visible, layout.dim), np.int32)
    outputs = layout.free - layout.hidden
    holds[:, :outputs] = np.packbits(lesson.all_holds, axis=0, bitorder="little")[0, ..., None]
    slacks[:, :outputs] = np.rint((1 - lesson.all_shares) * 2**SHARE_BITS)
    return holds.reshape(count, -1), slacks.reshape(count, -1)


def _halvings(fractions: Floats | float, links: int, most: int) -> Longs:
    """The n of each 2^−n, and 0 for a zero."""
    exponents = np.frexp(np.broadcast_to(fractions, links))[1].astype(np.int64)
    return np.where(np.equal(fractions, 0), 0, np.minimum(1 - exponents, most))


def first_checkpoint(core: RotorCore, lesson: Lesson, weights: Floats) -> Checkpoint:
    """The state before the first epoch."""
    master = np.rint(weights * 2**MASTER_FRACTION).astype(np.int64)
    worst = (1 << core.error_bits) - 1
    return Checkpoint(
        weights=master,
        velocities=np.zeros_like(master),
        rates=np.full_like(master, _rate_codes(lesson)[0]),
        negative=np.zeros_like(master),
        best=master >> (MASTER_BITS - core.weight_bits),
        tally=np.array([worst, worst, 0], np.int64),
        clip_shifts=_halvings(lesson.limits / PUSH_LIMIT, len(master), MAX_CLIP_SHIFT),
        decays=_halvings(lesson.decays, len(master), MAX_DECAY),
    )
