"""Orders of updates, chosen so that the pipeline seldom waits for a state that it needs."""

from typing import Any

import numpy as np
from scipy import sparse

from quiesce._support.jit import compiled
from quiesce.golden.rotor.network import HOLE
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.quantise import Ints, Longs

_WINDOW, _CONSTRAINED_WINDOW = 256, 32  # candidates for each place, which keeps the time linear
_TERM_LAG = 40  # above that of any usual core, so that the order need not depend on it
_BALANCING_PASSES = 16
_STEEPNESS = 3.0  # one more coupling in a row's bank costs this many times as much as the last


def update_order(core: RotorCore, matrix: sparse.csr_array) -> Longs:
    """For spins: the units and some holes, in one or more groups of `core.parallel` uncoupled ones.

    Long rows come first, so that the rows of a group are about as long as each other.
    """
    starts, others = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
    lengths = np.zeros((len(starts) - 1, core.dim), np.int64)  # a spin is its first component
    lengths[:, 0], spare = np.diff(starts), 2 * (core.banks - 1)  # banks do not fill quite alike
    if not len(lengths):
        return np.full(core.parallel, HOLE)
    words = np.maximum(1, -(-(lengths + spare) // core.lanes)).sum(axis=1)
    queue = np.argsort(-words, kind="stable")
    order = _fill_groups(starts, others, words, queue, core.parallel, core.lag)
    if core.banks > 1:
        groups = order.reshape(-1, core.parallel)
        room = np.zeros(len(starts), np.int64)
        room[groups] = np.append(words, 0)[groups].max(axis=1, keepdims=True) * core.lanes
        _balance(starts, others, room // (core.dim * core.banks), groups, core.banks)
    return order


def colour_order(core: RotorCore, matrix: Any) -> Longs:
    """For vectors: colour by colour, each filled out to whole groups with holes.

    Units of one colour are not coupled, so they follow each other without a wait. On a lattice this
    is the red-black order, in which over-relaxation works best.
    """
    colours = _colours(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32))
    order, counts = np.lexsort((-np.diff(matrix.indptr), colours)), np.bincount(colours)
    return np.insert(order, np.repeat(np.cumsum(counts), -counts % core.parallel), HOLE)


def constrained_order(matrix: sparse.csr_array) -> Longs:
    """For the columns of constraints: nearly at random, so that no unit has first pick."""
    terms, order = matrix.tocsc(), np.random.default_rng(0).permutation(matrix.shape[1])
    ready = np.zeros(matrix.shape[0], np.int64)
    _schedule(terms.indptr.astype(np.int64), terms.indices.astype(np.int32), ready, order)
    return order


@compiled
def _colours(starts: Longs, sources: Ints) -> Longs:
    """For each unit in turn, the least number that none of its neighbours has."""
    colours, seen = np.full(len(starts) - 1, -1), np.full(len(starts) + 1, -1)
    for unit in range(len(colours)):
        for other in sources[starts[unit] : starts[unit + 1]]:
            seen[colours[other]] = unit
        colour = 0
        while seen[colour] == unit:
            colour += 1
        colours[unit] = colour
    return colours


@compiled
def _schedule(starts: Longs, rows: Ints, ready: Longs, order: Longs) -> None:
    """List scheduling, at a term a clock. Each place goes to the first unit that need not wait for
    a row's sum, or for the last unit's terms to be replayed; or else to the soonest."""
    now = replayed = 0
    for place in range(len(order)):
        best, soonest = place, 2**62
        for at in range(place, min(place + _CONSTRAINED_WINDOW, len(order))):
            first, count = starts[order[at]], starts[order[at] + 1] - starts[order[at]]
            begin = max(now, replayed - count)
            for n in range(count):
                begin = max(begin, ready[rows[first + n]] - n)
                if begin >= soonest:
                    break
            if begin < soonest:
                best, soonest = at, begin
            if begin == now:
                break
        order[place], order[best] = order[best], order[place]
        own = rows[starts[order[place]] : starts[order[place] + 1]]
        now = soonest + max(len(own), 1)
        replayed = now + len(own)
        for n in range(len(own)):
            ready[own[n]] = now + _TERM_LAG + n


@compiled
def _balance(starts: Longs, others: Longs, room: Longs, groups: Longs, banks: int) -> None:
    """Swap units within their groups, so that no bank of a row has more couplings than `room`.

    A unit's bank follows from its place in its group. Each swap lowers Σ steepness^(count − room).
    """
    load = np.empty((len(room), banks))
    for unit in range(len(room)):
        load[unit] = _STEEPNESS ** -min(room[unit], 600.0)

    def move(unit: int, bank: int, factor: float) -> float:
        change = 0.0
        if unit != HOLE:
            for other in others[starts[unit] : starts[unit + 1]]:
                change += load[other, bank] * (factor - 1)
                load[other, bank] *= factor
        return change

    def swap(group: Longs, a: int, b: int) -> float:
        change = 0.0
        for here, there in ((a, b), (b, a)):
            change += move(group[here], here % banks, 1 / _STEEPNESS)
            change += move(group[here], there % banks, _STEEPNESS)
        group[a], group[b] = group[b], group[a]
        return change

    for group in groups:
        for place, unit in enumerate(group):
            move(unit, place % banks, _STEEPNESS)
    for _ in range(_BALANCING_PASSES):
        for group in groups:
            for a in range(len(group)):
                for b in range(a):
                    if (a - b) % banks and not swap(group, a, b) < 0:
                        swap(group, a, b)


@compiled
def _fill_groups(
    starts: Longs, others: Longs, words: Longs, queue: Longs, parallel: int, lag: int
) -> Longs:
    """List scheduling. Each place goes to a unit whose inputs are ready, or soonest so; then to
    the longest; then to the one with most neighbours unplaced, which thins out the leftovers."""
    order = np.full(len(queue) * parallel, HOLE)
    ready = np.zeros(len(words), np.int64)  # the clock from which a unit's inputs are all written
    barred = np.full(len(words), -1)  # the last group that holds a neighbour
    unplaced = np.diff(starts)
    head = group = now = 0
    while head < len(queue):
        longest = 0
        for place in range(group * parallel, (group + 1) * parallel):
            best, least = -1, (0, 0, 0)
            for at in range(head, min(head + _WINDOW, len(queue))):
                unit = queue[at]
                cost = (max(ready[unit], now), -words[unit], -unplaced[unit])
                if barred[unit] != group and (best < 0 or cost < least):
                    best, least = at, cost
                    if parallel == 1 and ready[unit] <= now:  # it has no group to fill out
                        break
            if best < 0:
                break
            unit = order[place] = queue[best]
            queue[best] = queue[head]
            head += 1
            now, longest = least[0], max(longest, words[unit])
            for other in others[starts[unit] : starts[unit + 1]]:
                barred[other] = group
                unplaced[other] -= 1
        now += longest
        for unit in order[group * parallel : (group + 1) * parallel]:
            if unit != HOLE:
                for other in others[starts[unit] : starts[unit + 1]]:
                    ready[other] = now - 1 + lag
        group += 1
    return order[: group * parallel]
