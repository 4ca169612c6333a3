"""Rows that say the same in smaller numbers, or that say nothing."""

import numpy as np
from scipy import sparse

from quiesce._support.jit import compiled
from quiesce.annealing.constrained.entries import (
    Entries,
    Flags,
    Indices,
    common_divisors,
    lengths,
    reduced,
    row_sums,
    spread,
    with_values,
)
from quiesce.golden.rotor.network import Floats
from quiesce.programs.program import Program
from quiesce.programs.propagation import Inequalities, Infeasible, binaries
from quiesce.programs.reduction import Reduction


def normalise(reduction: Reduction) -> None:
    """Put each row in lowest terms with its first entry positive, and join those that are alike."""
    program, matrix = reduction.program, reduction.program.matrix
    used = lengths(matrix) > 0
    divisors = common_divisors(matrix, matrix.data)
    divisors[used] *= np.sign(matrix.data[matrix.indptr[:-1][used]])
    ends = np.array([program.lower, program.upper]) / divisors
    lower, upper = np.where(divisors > 0, ends, ends[::-1])
    lower, upper = np.ceil(lower), np.floor(upper)
    matrix = with_values(matrix, matrix.data / spread(matrix, divisors))

    keys = matrix @ np.random.default_rng(0).random(matrix.shape[1])
    order = np.argsort(keys, kind="stable")
    repeats = np.append(False, np.diff(keys[order]) == 0)[: len(order)]
    firsts = order[np.maximum.accumulate(np.where(repeats, 0, np.arange(len(order))))]
    copies, originals = order[repeats], firsts[repeats]
    same = lengths(sparse.csr_array(matrix[copies] - matrix[originals])) == 0
    np.maximum.at(lower, originals[same], lower[copies[same]])
    np.minimum.at(upper, originals[same], upper[copies[same]])
    if (lower > upper).any() or (~used & ((lower > 0) | (upper < 0))).any():
        raise Infeasible
    used[copies[same]] = False
    reduction.program = program.with_rows(matrix[used], lower[used], upper[used])


def _counts(program: Program) -> Flags:
    """The normalised rows that allow at most one of their bits."""
    matrix = program.matrix
    others = (matrix.data != 1) | ~binaries(program)[matrix.indices]
    return (row_sums(matrix, others) == 0) & (program.upper == 1)


def _owners(program: Program, rows: Indices) -> Indices:
    """For each variable, the first of these rows that it is in, or −1."""
    part, owners = program.matrix[rows[::-1]], np.full(len(program.linear), -1)
    owners[part.indices] = spread(part, rows[::-1])
    return owners


def _one_hot(program: Program) -> Indices:
    """For each variable, its own among disjoint rows that each choose exactly one bit, or −1."""
    rows = np.flatnonzero(_counts(program) & (program.lower == 1))
    owners = _owners(program, rows)
    owned = np.bincount(owners + 1, minlength=len(program.lower) + 1)[rows + 1]
    return _owners(program, rows[owned == lengths(program.matrix)[rows]])


def centre_rows(reduction: Reduction) -> None:
    """From a row that holds all the bits of a one-hot row, subtract that times their median."""
    program, matrix = reduction.program, reduction.program.matrix
    count, owners = matrix.shape[0], _one_hot(program)[matrix.indices]
    rows = spread(matrix, np.arange(count))
    chosen = np.flatnonzero((owners >= 0) & (owners != rows))
    keys = rows[chosen] * count + owners[chosen]
    order = np.argsort(keys, kind="stable")
    sizes = np.unique(keys[order], return_counts=True)[1]
    whole = np.repeat(sizes, sizes) == lengths(matrix)[owners[chosen[order]]]
    chosen, keys = chosen[order[whole]], keys[order[whole]]
    if not len(chosen):
        return
    chosen = chosen[np.lexsort((matrix.data[chosen], keys))]
    _, starts, sizes = np.unique(keys, return_index=True, return_counts=True)
    middles, values = chosen[starts + (sizes - 1) // 2], matrix.data.copy()
    values[chosen] -= np.repeat(matrix.data[middles], sizes)
    moved = np.bincount(rows[middles], matrix.data[middles], count)
    sides = program.lower - moved, program.upper - moved
    reduction.program = program.with_rows(with_values(matrix, values), *sides)


def centre_costs(reduction: Reduction) -> None:
    """Move the least cost in each one-hot row into the offset, where it sets no scale.

    Where such rows overlap, doing so for some would only make the costs less even.
    """
    program = reduction.program
    groups = program.matrix[_counts(program) & (program.lower == 1)]
    groups = groups[groups @ groups.sum(axis=0) == lengths(groups)]
    least = reduced(np.minimum, groups, program.linear[groups.indices])
    linear, offset = program.linear - least @ groups, program.offset + least.sum()
    reduction.program = program.replace(linear=linear, offset=offset)


def tighten(reduction: Reduction) -> None:
    """Shrink big Ms, drop inequalities that always hold, and fix bits that cannot fit.

    A row's sum is bounded group by group, where at most one bit of a group is set.
    """
    program, n = reduction.program, len(reduction.program.linear)
    rows = np.flatnonzero(_counts(program))
    owners = _owners(program, rows[np.argsort(-lengths(program.matrix)[rows], kind="stable")])
    groups = np.where(owners < 0, np.arange(n), n + owners)
    is_group = np.zeros(len(program.lower) + 1, bool)
    is_group[owners] = True
    sides = Inequalities.of(program)
    kept = sides.equal | (is_group[sides.rows] & (sides.bounds == 1))
    lows, highs = program.lows.copy(), program.highs.copy()
    if not _tighten(Entries.of(sides.matrix), sides.bounds, kept, groups, lows, highs):
        raise Infeasible
    reduction.program = sides.joined(program)
    reduction.narrow(lows, highs)


@compiled
def _tighten(
    rows: Entries, bounds: Floats, kept: Flags, groups: Indices, lows: Floats, highs: Floats
) -> bool:
    """Change the rows that are not `kept` in place. One that always holds gets no bound."""
    count = groups.max() + 1 if len(groups) else 0
    tops, bottoms, sizes = np.zeros(count), np.zeros(count), np.zeros(count, np.int32)
    is_bit = np.zeros(len(lows), np.bool_)
    for row in range(len(bounds)):
        first, last = rows.starts[row], rows.starts[row + 1]
        least = most = size = 0.0
        for at in range(first, last):
            group = groups[rows.places[at]]
            tops[group], bottoms[group], sizes[group] = 0, 0, 0
        for at in range(first, last):
            a, j = rows.values[at], rows.places[at]
            group, is_bit[j] = groups[j], lows[j] == 0 and highs[j] == 1
            if is_bit[j]:
                most, least = most + max(a - tops[group], 0), least + min(a - bottoms[group], 0)
                tops[group], bottoms[group] = max(a, tops[group]), min(a, bottoms[group])
                sizes[group] += 1
            else:
                most += max(a * lows[j], a * highs[j])
                least += min(a * lows[j], a * highs[j])
            for end in (lows[j], highs[j]):
                size += abs(a * end) if np.isfinite(end) else 0
        room, excess = bounds[row] - least, most - bounds[row]
        if size >= 2.0**53:  # the sums were rounded
            continue
        if room < 0:
            return False
        if excess <= 0 and not kept[row]:
            bounds[row] = np.inf
            continue
        for at in range(first, last):
            a, j = rows.values[at], rows.places[at]
            if is_bit[j] and a - bottoms[groups[j]] > room:
                highs[j] = 0
            elif is_bit[j] and sizes[groups[j]] == 1 and -a > room:
                lows[j] = 1
        # A choice that leaves the row no way to fail is raised until it only just does.
        for at in range(first, first if kept[row] else last):
            a, j = rows.values[at], rows.places[at]
            if is_bit[j]:
                floor = tops[groups[j]] - excess
                rows.values[at] = max(a, floor) - max(floor, 0)
                bounds[row] -= max(floor, 0) * (sizes[groups[j]] > 0)
                sizes[groups[j]] = 0
            elif abs(a) > excess:
                rows.values[at] = excess if a > 0 else -excess
                bounds[row] -= (a - rows.values[at]) * (highs[j] if a > 0 else lows[j])
    return True
