"""The bit-true arithmetic of the learning unit, compiled with Numba.

As in the update unit's kernel, arrays hold a row for each state component, and here a column for
each pattern of a block.
"""

from typing import Any, NamedTuple

from numpy import int64, uint32

from quiesce._support.jit import UNCOUNTED, called, compiled
from quiesce._support.lanes import in_lanes
from quiesce.golden.rotor.batch import Batch, Formats
from quiesce.golden.rotor.kernel import publish, sweep
from quiesce.golden.rotor.learning.layout import Bools, Wiring
from quiesce.golden.rotor.learning.lesson import PROGRESS_SHIFT, RATE_STEPS, ROUNDS
from quiesce.golden.rotor.learning.params import (
    GRADIENT_FRACTION,
    IDLE,
    LEAST,
    MANTISSA_FRACTION,
    MANTISSAS,
    MARK,
    MASTER_BITS,
    MAX_SHIFT,
    PUSH_BITS,
    SHARE_BITS,
    Checkpoint,
    LearnOptions,
    LearnRegisters,
)
from quiesce.golden.rotor.quantise import SWEEPS, FixedNetwork, Ints, Longs
from quiesce.golden.rotor.tables import Table
from quiesce.golden.rotor.update import begin_stage

BLOCK = 64  # patterns relaxed at once, as the lanes of one vector
_VECTOR = (0,) * BLOCK
_compiled: Any = compiled(**UNCOUNTED)


class PhaseMemory(NamedTuple):
    """What the learning unit keeps beside the update unit's memories."""

    held: Bools  # (swept units, patterns): which keep their states
    free: Ints  # (rows, patterns): a copy of the states after the free phase


class Workspace(NamedTuple):
    """The update unit with its memories, which take a block of patterns at a time."""

    form: Formats
    table: Table
    network: FixedNetwork
    stages: Longs
    batch: Batch
    marks: PhaseMemory


class PatternBlocks(NamedTuple):
    """The fields of the patterns' words, each of the shape (blocks, visible rows, `BLOCK`)."""

    states: Ints
    holds: Ints
    slacks: Ints
    starts: Longs  # (blocks + 1,): each block's first pattern. No block spans two batches.


@_compiled
def relax(work: Workspace, stages: Longs, units: int) -> None:
    """Play the stages on the first `units` units, except where they are held."""
    form, table, network = work.form, work.table, work.network
    batch, held = in_lanes(work.batch, _VECTOR), in_lanes(work.marks, _VECTOR).held
    for index in range(len(stages)):
        stage = begin_stage(stages, index, batch)
        for _ in range(stages[index, SWEEPS]):
            sweep(form, table, network, stage, batch, units, held)


@_compiled
def complete(work: Workspace, free: int, states: Ints, held: Bools, seeds: Longs) -> None:
    """Relax each row of `states` in place, as a RUN with its seed and its `held` units would."""
    batch, (reads, rows) = work.batch, states.shape
    for first in range(0, reads, BLOCK):
        count = min(BLOCK, reads - first)
        for column in range(count):
            read = first + column
            batch.noise[0, column] = seeds[read] | 1
            for row in range(rows):
                batch.states[row, column] = states[read, row]
            for unit in range(free):
                work.marks.held[unit, column] = held[read, unit]
        publish(work.form, batch, 0, rows // work.form.dim)
        relax(work, work.stages, free)
        for column in range(count):
            for row in range(rows):
                states[first + column, row] = batch.states[row, column]


@called
def _present(
    work: Workspace, given: LearnRegisters, blocks: PatternBlocks, index: int, turn: int
) -> None:
    """Ready a free phase: inputs and held outputs take the patterns, and the rest their poles."""
    form, batch = work.form, work.batch
    for row in range(given.hidden_rows, given.rows):
        states, word = batch.states[row], row - given.hidden_rows
        if row < given.free_rows:
            rest = (1 << (form.state_bits - 1)) - 1 if (row + 1) % form.dim == 0 else 0
            held, holds = work.marks.held[row // form.dim], blocks.holds[index, word]
            for column in range(BLOCK):
                target = blocks.states[index, word, column]
                held[column] = (holds[column] >> turn) & 1
                states[column] = target if held[column] else rest
        else:
            for column in range(BLOCK):
                states[column] = blocks.states[index, word, column]
    publish(form, batch, given.hidden_rows // form.dim, given.rows // form.dim)


@called
def _clamp(
    work: Workspace, given: LearnRegisters, nudge: int, blocks: PatternBlocks, index: int
) -> int:
    """Keep the free states, and move the outputs toward their targets.

    Returns Σ share·|V − target| over the output signals of the patterns that are scored.
    """
    form, batch, start, error = work.form, work.batch, blocks.starts[index], 0
    first, stop = given.first_scored - start, blocks.starts[index + 1] - start
    for row in range(given.rows):
        for column in range(BLOCK):
            work.marks.free[row, column] = batch.states[row, column]
    for row in range(given.hidden_rows, given.free_rows):
        states, word = batch.states[row], row - given.hidden_rows
        targets, slacks = blocks.states[index, word], blocks.slacks[index, word]
        signal = (row < given.scored_rows) & ((row + 1) % form.dim != 0)
        for column in range(BLOCK):
            share = (1 << SHARE_BITS) - slacks[column]
            pull = ((targets[column] - states[column]) * share) >> SHARE_BITS
            states[column] += (pull + ((1 << nudge) >> 1)) >> nudge
            error += abs(pull) if signal & (first <= column) & (column < stop) else 0
    publish(form, batch, given.hidden_rows // form.dim, given.free_rows // form.dim)
    return error


@called
def _correlate(work: Workspace, wiring: Wiring, count: int, gradients: Longs) -> None:
    """Add the terms of the block's first `count` patterns. In the others the phases are made
    equal, so that every loop has the same length."""
    clamped, free = work.batch.states, work.marks.free
    for row in range(len(free)):
        for column in range(count, BLOCK):
            free[row, column] = clamped[row, column]
    for link in range(len(gradients)):
        low, high = uint32(wiring.low[link]), uint32(wiring.high[link])
        a, b, c, d = clamped[low], clamped[high], free[low], free[high]
        total = 0
        for column in range(BLOCK):
            total += int64(a[column]) * b[column] - int64(c[column]) * d[column]
        gradients[link] += total


@called
def _judge(state: Checkpoint, error: int, dropped: int, latest: int) -> None:
    tally = state.tally
    if error < tally[LEAST] or latest:
        tally[LEAST] = error
        for link in range(len(state.best)):
            state.best[link] = state.weights[link] >> dropped
    tally[IDLE] += 1
    if error < tally[MARK] - (tally[MARK] >> PROGRESS_SHIFT):
        tally[MARK], tally[IDLE] = error, 0


@called
def _step(
    state: Checkpoint, given: LearnRegisters, options: LearnOptions, gradients: Longs, align: int
) -> None:
    """Move every weight by `LearningRule`."""
    for link in range(len(gradients)):
        gradient, weight = gradients[link] << align, state.weights[link]
        expected = 0 if options.minibatch else int64(gradient < 0)
        rate = state.rates[link] + (given.rise if state.negative[link] == expected else -given.fall)
        rate = min(max(rate, given.least_rate), given.greatest_rate)
        wanted = gradient >> (MAX_SHIFT - rate // RATE_STEPS)
        limit = max(1, (1 << (PUSH_BITS - 1)) >> (state.clip_shifts[link] + options.decay_shift))
        coarse = min(max(wanted, -limit), limit - 1)
        push = (coarse * MANTISSAS[rate % RATE_STEPS]) >> MANTISSA_FRACTION
        velocity = state.velocities[link] + push
        velocity -= velocity >> given.inertia
        leak = weight >> (state.decays[link] + options.decay_shift) if state.decays[link] else 0
        top = 1 << (MASTER_BITS - 1)
        state.weights[link] = min(max(weight - leak + velocity + push, -top), top - 1)
        state.velocities[link], state.rates[link] = velocity, rate
        state.negative[link] = int64(coarse != wanted) if options.minibatch else expected


@called
def _begin_batch(
    work: Workspace, wiring: Wiring, state: Checkpoint, dropped: int, gradients: Longs
) -> None:
    for link in range(len(gradients)):
        weight = state.weights[link] >> dropped
        work.network.weights[wiring.forward[link]] = weight
        work.network.weights[wiring.backward[link]] = weight
        gradients[link] = 0


@_compiled
def learn(
    work: Workspace,
    given: LearnRegisters,
    options: LearnOptions,
    wiring: Wiring,
    weight_bits: int,
    blocks: PatternBlocks,
    state: Checkpoint,
    gradients: Longs,
    curve: Longs,
) -> int:
    """Advance `state` until `curve` is full or patience runs out, and return the epochs run."""
    dropped = MASTER_BITS - weight_bits
    align = GRADIENT_FRACTION - 2 * (work.form.state_bits - 1)
    hidden, swept = given.hidden_rows // work.form.dim, given.free_rows // work.form.dim
    free_phase, settling = work.stages[: given.stages], work.stages[given.stages :]
    for epoch in range(len(curve)):
        if state.tally[IDLE] >= given.patience:
            return epoch
        error = 0
        _begin_batch(work, wiring, state, dropped, gradients)
        for index in range(len(blocks.states)):
            start, stop = blocks.starts[index], blocks.starts[index + 1]
            _present(work, given, blocks, index, (options.round + epoch) % ROUNDS)
            relax(work, free_phase, swept)
            if start < given.trained:
                relax(work, settling, hidden)
            error += _clamp(work, given, options.nudge, blocks, index)
            if start < given.trained:
                relax(work, settling, hidden)
                _correlate(work, wiring, min(stop, given.trained) - start, gradients)
            if options.batch and stop % options.batch == 0 and stop < given.trained:
                _step(state, given, options, gradients, align)
                _begin_batch(work, wiring, state, dropped, gradients)
        curve[epoch] = error
        _judge(state, error, dropped, options.latest)
        _step(state, given, options, gradients, align)
    return len(curve)
