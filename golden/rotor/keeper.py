"""The bit-true keeper: the energy of a read's signs, and the best signs that it has met."""

from typing import Any

from quiesce._support import lanes
from quiesce._support.jit import inlined
from quiesce._support.lanes import i64, where
from quiesce.golden.rotor import sums, update
from quiesce.golden.rotor.batch import Batch, Formats


@inlined
def score(form: Formats, network: Any, batch: Batch, rows: int) -> Any:
    """The SIGNS and SCORE passes: the energy of the signs of the first `rows` states."""
    limit, total = (1 << (form.sent_bits - 1)) - 1, batch.energies[0] & 0
    for row in range(rows):
        batch.signs[row, 0] = sign = update.full_scale(batch.states[row, 0], 1)
        batch.sent[row, 0] = sign * limit
    for row in range(rows):
        term = i64(sums.row_sum(network, batch, row)) + sums.bias(network, batch, row)
        term = term >> network.shifts[row // form.dim]
        total += where(batch.signs[row, 0] < 0, term, 0 - term)
    for row in range(rows):
        batch.sent[row, 0] = update.sent(form, batch.states[row, 0])
    return total


@inlined
def keep(batch: Batch, rows: int, scores: Any) -> None:
    """The KEEP pass: store the signs of each read that has met none better, nor its goal."""
    least = batch.energies[0]
    wins = (least >= scores) & (batch.goals[0] < least)
    if lanes.any_of(wins):
        batch.energies[0] = where(wins, scores, least)
        for row in range(rows):
            batch.kept[row, 0] = where(wins, batch.signs[row, 0], batch.kept[row, 0])
