"""The bit-true sweep, compiled with Numba, for one vector of reads. See `batch`."""

import functools
from typing import Any

from quiesce._support import lanes
from quiesce._support.jit import UNCOUNTED, compiled, inlined
from quiesce._support.lanes import where
from quiesce.golden.rotor import activation, keeper, sums, update
from quiesce.golden.rotor.batch import Batch, Formats, Playing
from quiesce.golden.rotor.constraints import kernel as constraints
from quiesce.golden.rotor.quantise import JUDGE, SWEEPS, Longs
from quiesce.golden.rotor.update import RECALL, RESTART


@inlined
def sweep(
    form: Formats,
    table: Any,
    network: Any,
    stage: Playing,
    batch: Batch,
    units: int,
    held: Any = None,
    system: Any = None,
    state: Any = None,
) -> None:
    """Update the first `units` units in turn, except in the reads where any `held` marks them.

    With a `system` of constraints, whose sums are in `state`, the dither goes to U.
    """
    summed = stage.rule != RESTART and stage.rule != RECALL
    for unit in range(units):
        scale, power = activation.gain_over_t(form, network, unit, stage.beta, stage.exponent)
        if system is None and summed:
            for k in range(form.dim):
                batch.sums[k, 0] = sums.row_sum(network, batch, unit * form.dim + k)
            activation.activate(form, table, batch, scale, power)
        for k in range(form.dim):
            row, (random, jitter) = unit * form.dim + k, update.draw(form, stage, batch, unit)
            old, sent, target = batch.states[row, 0], batch.sent[row, 0], batch.targets[k, 0]
            if system is not None and summed:
                field = constraints.field(form, network, system, batch, state, stage.number, unit)
                entry = activation.direct_entry(form, field, scale, power, 32)
                entry = lanes.like(entry, batch.states) + jitter
                target, jitter = activation.direct_value(table, entry), jitter & 0
            new = update.move(form, stage, batch, row, target, random, jitter)
            if system is not None:
                constraints.add_move(system, state, unit, update.sent(form, new) - sent)
            if held is not None:
                batch.states[row, 0] = new = where(held[unit, 0] == 0, new, old)
                batch.sent[row, 0] = update.sent(form, new)


@compiled(**UNCOUNTED)
def publish(form: Formats, batch: Batch, first: int, stop: int) -> None:
    """Finish a write to the states of units `first` to `stop` − 1, as the core's write port does:
    the neighbours see them, and they have no momentum. Here the batch is not viewed as vectors."""
    for row in range(first * form.dim, stop * form.dim):
        states, before, sent = batch.states[row], batch.before[row], batch.sent[row]
        for read in range(len(states)):
            before[read], sent[read] = states[read], update.sent(form, states[read])


@functools.cache
def player(width: int, known: tuple[int, int, int] | None) -> Any:
    """A kernel that plays stages on the first `free` units of a batch of `width` reads. It returns
    whether it stopped because every read had met its goal.

    The state, work and table bits of a direct core may be `known`, and are then compiled in.
    """
    vector, constants = (0,) * width, known

    def play(
        form: Formats,
        table: Any,
        network: Any,
        stages: Longs,
        memories: Batch,
        free: int,
        system: Any,
        exact: Any,
        row_sums: Any,
    ) -> bool:
        if constants is not None:
            state_bits, work_bits, table_bits = constants
            form = Formats(1, form.parallel, state_bits, form.sent_bits, work_bits, table_bits, 1)
        batch, state = lanes.in_lanes(memories, vector), lanes.in_lanes(row_sums, vector)
        for index in range(len(stages)):
            stage, rows = update.begin_stage(stages, index, batch), free * form.dim
            for _ in range(stages[index, SWEEPS]):
                sweep(form, table, network, stage, batch, free, None, system, state)
                if system is not None:
                    constraints.add_flips(form, network, exact, batch, state)
                    scores = constraints.review(system, state, index)
                if stages[index, JUDGE]:
                    if system is None:
                        scores = keeper.score(form, network, batch, rows)
                    keeper.keep(batch, rows, scores)
                    if not lanes.any_of(batch.goals[0] < batch.energies[0]):
                        return True
        return False

    return compiled(play, **UNCOUNTED)
