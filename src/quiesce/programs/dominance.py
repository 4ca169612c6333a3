"""Rows that others imply, and variables that some optimum does without."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from quiesce._support.jit import compiled
from quiesce.annealing.constrained.entries import (
    Entries,
    Flags,
    activity,
    lengths,
    reduced,
    row_sums,
    spread,
)
from quiesce.golden.rotor.network import Floats
from quiesce.programs.program import Program
from quiesce.programs.propagation import Inequalities, Infeasible, binaries
from quiesce.programs.reduction import Reduction, in_terms

_VISITS, _SPARE = 20, 2 * 10**6  # comparisons for each entry, and besides
_LONGER = 16  # a row is compared with those up to this many times its length


def _signatures(matrix: sparse.csr_array, chosen: Flags) -> NDArray[np.uint64]:
    """For each row, a bit for each chosen entry. A subset's signature is within its set's."""
    bits = chosen.astype(np.uint64) << (matrix.indices % 64).astype(np.uint64)
    return reduced(np.bitwise_or, matrix, bits)


def useful_bounds(program: Program) -> tuple[Floats, Floats]:
    """Bounds at which the rows that a variable helps always hold, if going further only costs."""
    matrix, bounds, _, _ = Inequalities.of(program)
    lows, highs, columns = program.lows, program.highs, matrix.indices
    own = matrix.data * np.where(matrix.data > 0, highs[columns], lows[columns])
    endless = np.isinf(own)
    own[endless] = 0
    others = spread(matrix, row_sums(matrix, own) - bounds) - own
    others[spread(matrix, row_sums(matrix, endless)) > endless] = np.inf
    needed, rising = np.ceil(others / np.abs(matrix.data)), matrix.data < 0
    up, down = np.full((2, len(lows)), -np.inf)
    np.maximum.at(up, columns[rising], needed[rising])
    np.maximum.at(down, columns[~rising], needed[~rising])

    least = most = program.linear  # of the objective's slope
    if program.quadratic.nnz:
        least, most = least + activity(program.quadratic + program.quadratic.T, lows, highs)
    up[(up == -np.inf) & (down == -np.inf) & (least == 0) & (most == 0) & np.isinf(lows)] = 0
    top, bottom = np.clip(up, lows, highs), np.clip(-down, lows, highs)
    highs = np.where((least >= 0) & np.isfinite(top), top, highs)
    bottom = np.minimum(bottom, highs)
    return np.where((most <= 0) & np.isfinite(bottom), bottom, lows), highs


def clear_dear_bits(reduction: Reduction) -> None:
    """Clear a bit that only covers rows, if the cheapest such bit in each does that for less."""
    program, (matrix, bounds, _, _) = reduction.program, Inequalities.of(reduction.program)
    costs, columns = program.linear, matrix.indices
    covers = binaries(program) & ~in_terms(program) & (costs > 0)
    covers[columns[matrix.data > 0]] = False
    if covers.any():
        excess = spread(matrix, activity(matrix, program.lows, program.highs)[1] - bounds)
        suffices = covers[columns] & (-matrix.data >= excess)
        cheapest = reduced(np.minimum, matrix, np.where(suffices, costs[columns], np.inf))
        dear = covers & (np.bincount(columns, spread(matrix, cheapest), len(costs)) < costs)
        reduction.narrow(program.lows, np.where(dear, 0, program.highs))


def drop_dominated_rows(reduction: Reduction) -> None:
    """Compare each row with those that hold all of its variables."""
    program, sides = reduction.program, Inequalities.of(reduction.program)
    matrix, lows, highs = sides.matrix, program.lows.copy(), program.highs.copy()
    size = np.maximum(-lows, highs)[matrix.indices] * np.abs(matrix.data)
    usable = row_sums(matrix, size) < 2**52  # bounded, and summed exactly
    marks, work = _signatures(matrix, matrix.data != 0), _VISITS * matrix.nnz + _SPARE
    entries = Entries.of(matrix), Entries.of(matrix.tocsc())
    if not _compare_rows(*entries, sides.bounds, sides.equal, usable, marks, lows, highs, work):
        raise Infeasible
    reduction.program = sides.joined(program)
    reduction.narrow(lows, highs)


@compiled
def _compare_rows(
    rows: Entries,
    columns: Entries,
    bounds: Floats,
    kept: Flags,
    usable: Flags,
    marks: NDArray[np.uint64],
    lows: Floats,
    highs: Floats,
    work: int,
) -> bool:
    """Unbound a row that another implies, and fix the variables that their sum leaves no room."""
    short = np.zeros(len(lows))
    for row in range(len(bounds)):
        first, last = rows.starts[row], rows.starts[row + 1]
        if not usable[row] or first == last or work < 0:
            continue
        rarest, fewest = 0, len(bounds) + 1
        for at in range(first, last):
            j = rows.places[at]
            short[j] = rows.values[at]
            if columns.starts[j + 1] - columns.starts[j] < fewest:
                rarest, fewest = j, columns.starts[j + 1] - columns.starts[j]
        work -= fewest
        for use in range(columns.starts[rarest], columns.starts[rarest + 1]):
            other = columns.places[use]
            if marks[row] & ~marks[other] or other == row or not usable[other]:
                continue
            start, end = rows.starts[other], rows.starts[other + 1]
            if not last - first <= end - start <= _LONGER * (last - first):
                continue
            work -= end - start
            shared, above, below, least = 0, 0.0, 0.0, 0.0
            for at in range(start, end):
                a, j = rows.values[at], rows.places[at]
                shared += short[j] != 0
                above += max((a - short[j]) * lows[j], (a - short[j]) * highs[j])
                below += min((a - short[j]) * lows[j], (a - short[j]) * highs[j])
                least += min((a + short[j]) * lows[j], (a + short[j]) * highs[j])
            if shared < last - first:
                continue
            room = bounds[row] + bounds[other] - least
            if room < 0:
                return False
            for at in range(start, end):
                j = rows.places[at]
                if rows.values[at] + short[j] > room:
                    highs[j] = lows[j]
                elif rows.values[at] + short[j] < -room:
                    lows[j] = highs[j]
            if bounds[row] + above <= bounds[other] and not kept[other]:
                bounds[other], usable[other] = np.inf, False
            elif bounds[other] - below <= bounds[row] and not kept[row]:
                bounds[row], usable[row] = np.inf, False
                break
        for at in range(first, last):
            short[rows.places[at]] = 0
    return True


def fix_dominated_bits(reduction: Reduction) -> None:
    """Clear a bit if another is as good in every row and costs no more, and one of them is enough.

    One is enough if they cannot both be set, or if the better alone meets the other's rows.
    """
    program, (matrix, bounds, _, _) = reduction.program, Inequalities.of(reduction.program)
    free = binaries(program) & ~in_terms(program)
    if not (free.any() and matrix.nnz):
        return
    least, most = activity(matrix, program.lows, program.highs)
    columns, rooms = matrix.T.tocsr(), bounds - least
    # The better bit is in each row that the worse helps; or else look where two cannot be set.
    helped, crowded = columns.data < 0, 2 * columns.data > rooms[columns.indices]
    keys = np.where(helped, 0, np.where(crowded, 1, 2)) << 60
    keys |= lengths(matrix).astype(np.int64)[columns.indices] << 30 | columns.indices
    keys = reduced(np.minimum, columns, keys)
    homes = np.where(free & (lengths(columns) > 0) & (keys >> 60 < 2), keys % 2**30, -1)
    marks = np.array([_signatures(columns, helped), _signatures(columns, ~helped)])
    alive, work = free.copy(), _VISITS * matrix.nnz + _SPARE
    entries = Entries.of(matrix), Entries.of(columns)
    _compare_bits(*entries, rooms, most - bounds, program.linear, homes, marks, alive, work)
    reduction.narrow(program.lows, np.where(free & ~alive, 0, program.highs))


@compiled
def _compare_bits(
    rows: Entries,
    columns: Entries,
    rooms: Floats,
    excesses: Floats,
    costs: Floats,
    homes: NDArray[np.int64],
    marks: NDArray[np.uint64],
    alive: Flags,
    work: int,
) -> None:
    """Clear `alive` for each bit that another in its home row dominates."""
    worse = np.zeros(len(rooms))
    for k in range(len(costs)):
        if homes[k] < 0 or work < 0:
            continue
        helps = 0
        for at in range(columns.starts[k], columns.starts[k + 1]):
            worse[columns.places[at]] = columns.values[at]
            helps += columns.values[at] < 0
        work -= rows.starts[homes[k] + 1] - rows.starts[homes[k]]
        for place in range(rows.starts[homes[k]], rows.starts[homes[k] + 1]):
            j = rows.places[place]
            if (marks[0, k] & ~marks[0, j]) | (marks[1, j] & ~marks[1, k]):
                continue
            if j == k or not alive[j] or costs[j] > costs[k]:
                continue
            matched, exclusive, suffices = 0, False, costs[k] >= 0
            for at in range(columns.starts[j], columns.starts[j + 1]):
                a, row = columns.values[at], columns.places[at]
                work -= 1
                if a > worse[row]:
                    matched = -1
                    break
                matched += worse[row] < 0
                exclusive |= a > 0 and a + worse[row] > rooms[row]
                suffices &= worse[row] >= 0 or -a >= excesses[row]
            if matched == helps and (exclusive or suffices):
                alive[k] = False
                break
        for at in range(columns.starts[k], columns.starts[k + 1]):
            worse[columns.places[at]] = 0
