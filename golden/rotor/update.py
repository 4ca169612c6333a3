"""The bit-true move of a state toward its target, by the rule of a stage."""

from typing import Any

from numba import types

from quiesce._support import lanes
from quiesce._support.jit import by_types, inlined
from quiesce._support.lanes import clip, i32, u32, where
from quiesce.golden.rotor.batch import Batch, Formats, Playing
from quiesce.golden.rotor.params import DITHER_BITS, HOTTEST, NO_ENERGY, STEP_FRACTION
from quiesce.golden.rotor.quantise import (
    BETA,
    DITHER,
    EXPONENT,
    MOMENTUM,
    RELAX,
    RULE,
    SPREAD,
    Longs,
)
from quiesce.golden.rotor.schedule import Rule

MEAN, RESTART, SAMPLE, SETTLE, RECALL = (rule.value for rule in Rule if rule < Rule.SIGNS)


@by_types
def _column(shared: Any, own: Any, index: Any, column: Any) -> Any:
    if own == types.none:
        return lambda shared, own, index, column: shared[index, column]
    return lambda shared, own, index, column: own[index, column, 0]


@inlined
def begin_stage(stages: Longs, index: int, batch: Batch) -> Playing:
    """A stage's settings, with the dither that each read's noise level calls for."""
    own, rule = batch.stages, stages[index, RULE]
    doublings = max(0, batch.levels[0] + (_column(stages, own, index, SPREAD) - HOTTEST))
    bits = min(doublings + _column(stages, own, index, DITHER), (1 << DITHER_BITS) - 1)
    samples = where(doublings == HOTTEST, int(rule == MEAN), 0) | int(rule == SAMPLE)
    return Playing(
        index,
        rule,
        rule > RESTART or lanes.any_of(samples),
        _column(stages, own, index, BETA),
        _column(stages, own, index, EXPONENT),
        lanes.as_wide_as(_column(stages, own, index, RELAX), batch.states),
        lanes.as_wide_as(_column(stages, own, index, MOMENTUM), batch.states),
        lanes.like((1 << bits) - 1, batch.states),
        samples,
    )


@inlined
def full_scale(value: Any, limit: int) -> Any:
    """±limit, by the value's sign."""
    return where(value < 0, -limit, (value & 0) + limit)


@inlined
def xorshift(x: Any) -> Any:
    """The next state of Marsaglia's xorshift32."""
    x = u32(x ^ (x << 13))
    x = u32(x ^ (x >> 17))
    return u32(x ^ (x << 5))


@inlined
def _advance(noise: Any, generator: int, stage: int, components: Any) -> Any:
    """A generator's next state; or one for each of a unit's components, in turn."""
    random = last = noise[generator, 0]
    if components is None:
        random = last = xorshift(last)
    else:
        for k in range(components.dim if stage < components.noisy_stages else 0):
            last = xorshift(last)
            random = where(components.numbers[0, 0] == k, last, random)
    noise[generator, 0] = last
    return random


@inlined
def draw(form: Formats, stage: Playing, batch: Batch, unit: int) -> tuple[Any, Any]:
    """The next state of a unit's generator, and the dither that it gives."""
    random = _advance(batch.noise, unit & (form.parallel - 1), stage.number, batch.components)
    low, high = lanes.like(random, batch.states), lanes.like(random >> 16, batch.states)
    reach = 1 << (lanes.bits(batch.states) - 2)  # more would saturate a state just the same
    return random, clip((low & stage.mask) - (high & stage.mask), -reach, reach)


@inlined
def sent(form: Formats, state: Any) -> Any:
    """A state rounded to the neighbours' width, halves away from zero."""
    dropped, limit = (form.state_bits - form.sent_bits) & 31, (1 << (form.sent_bits - 1)) - 1
    if not dropped:
        return state
    nudge = max(min(state, 0), -1) + (1 << (dropped - 1))
    return clip((state + nudge) >> dropped, -limit, limit)


@inlined
def move(
    form: Formats, stage: Playing, batch: Batch, row: int, target: Any, random: Any, jitter: Any
) -> Any:
    """Update one component, send it, and return its new state."""
    limit, old = i32((1 << (form.state_bits - 1)) - 1), batch.states[row, 0]
    step = stage.relax * (target - old) + stage.momentum * (old - batch.before[row, 0])
    mean = old + ((step + (1 << (STEP_FRACTION - 1))) >> STEP_FRACTION) + jitter
    new = clip(jitter if stage.rule == RESTART else mean, -limit, limit)
    before = new if stage.rule == RESTART else old
    if stage.hardens:  # a sign with no momentum takes the mean's place
        if stage.rule == SETTLE:
            new = before = full_scale(new, limit)
        elif stage.rule == RECALL:
            best = where(batch.energies[0] == NO_ENERGY, old, batch.kept[row, 0])
            new = before = full_scale(best, limit)
        else:
            unused = (32 - form.state_bits) & 31
            uniform = lanes.like(i32(random << unused) >> unused, batch.states)
            sign = full_scale(target + uniform, limit)
            new = where(stage.samples == 0, new, sign)
            before = where(stage.samples == 0, before, sign)
    batch.states[row, 0], batch.before[row, 0], batch.sent[row, 0] = new, before, sent(form, new)
    return new
