"""Rows that only forbid pairs of literals, as cliques.

Literal j is bit j, and literal n + j is its negation.
"""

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
from quiesce.programs.program import Program
from quiesce.programs.propagation import Inequalities, binaries
from quiesce.programs.reduction import Reduction

_VISITS, _SPARE = 20, 4 * 10**7  # steps for each pair, and besides


def _pairs(program: Program, sides: Inequalities) -> tuple[Flags, sparse.csr_array]:
    """The rows that only forbid one literal with each of their others, and the graph of those."""
    matrix, n = sides.matrix, len(program.linear)
    weights, literals = np.abs(matrix.data), matrix.indices + n * (matrix.data < 0)
    rooms = sides.bounds - activity(matrix, program.lows, program.highs)[0]
    total, largest = row_sums(matrix, weights), reduced(np.maximum, matrix, weights)
    chosen = ~sides.equal & (row_sums(matrix, ~binaries(program)[matrix.indices]) == 0)
    chosen &= (lengths(matrix) > 1) & (largest <= rooms)
    chosen &= largest + reduced(np.minimum, matrix, weights) > rooms
    chosen &= total - largest <= rooms
    heaviest = np.where(weights == spread(matrix, largest), literals, -1)
    hubs = spread(matrix, reduced(np.maximum, matrix, heaviest))
    spokes = spread(matrix, chosen) & (literals != hubs)
    ends = np.append(hubs[spokes], literals[spokes]), np.append(literals[spokes], hubs[spokes])
    return chosen, sparse.csr_array((np.ones(len(ends[0])), ends), (2 * n, 2 * n))


def _negations(n: int) -> tuple[np.ndarray, sparse.csr_array]:
    """The literals are shift + change·x."""
    entries = np.repeat([1.0, -1.0], n), np.tile(np.arange(n), 2), np.arange(2 * n + 1)
    return np.repeat([0.0, 1.0], n), sparse.csr_array(entries, (2 * n, n))


def merge_pairs(reduction: Reduction) -> None:
    """Split each row like Σx ≤ M·y into pairs, and cover all the pairs greedily by cliques."""
    program, sides = reduction.program, Inequalities.of(reduction.program)
    chosen, graph = _pairs(program, sides)
    if not graph.nnz:
        return
    graph.data[:] = 1
    starts, members = _cover(Entries.of(graph), _VISITS * graph.nnz + _SPARE)
    cliques = sparse.csr_array(
        (np.ones(len(members)), members, starts), (len(starts) - 1, graph.shape[0])
    )
    shift, change = _negations(len(program.linear))
    sides.bounds[chosen] = np.inf
    rest = sides.joined(program)
    reduction.program = program.with_rows(
        sparse.vstack([rest.matrix, cliques @ change], format="csr"),
        np.append(rest.lower, np.full(cliques.shape[0], -np.inf)),
        np.append(rest.upper, 1 - cliques @ shift),
    )


@compiled
def _cover(graph: Entries, work: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Cliques that hold every edge, as starts and members. An edge's value is 0 once it is held.

    Each node first gets one clique, so that the large ones are found before their edges are taken.
    """
    count, edges = len(graph.starts) - 1, len(graph.places)
    starts, members = np.zeros(edges // 2 + 1, np.int32), np.empty(edges, np.int32)
    made = size = stamp = 0
    stamps, served = np.zeros(count, np.int64), np.zeros(count, np.bool_)
    common, gains, fresh = np.zeros(count), np.zeros(count), np.zeros(count)
    candidates = np.empty(count, np.int32)
    for turn in range(2 * count):
        node = turn % count
        first, last = graph.starts[node], graph.starts[node + 1]
        if work < 0 or (turn < count and served[node]):
            continue
        if turn < count:  # prefer the neighbours that have most neighbours in common with it
            stamp += 1
            for at in range(first, last):
                stamps[graph.places[at]] = stamp
            for at in range(first, last):
                other, shared = graph.places[at], 0
                for far in range(graph.starts[other], graph.starts[other + 1]):
                    shared += stamps[graph.places[far]] == stamp
                common[other] = shared / count
                work -= graph.starts[other + 1] - graph.starts[other]
        while work >= 0:
            for at in range(first, last):
                candidates[at - first], gains[graph.places[at]] = graph.places[at], graph.values[at]
            left, members[size], end = last - first, node, size + 1
            work -= left
            while True:
                pick, best = -1, 0.0
                for other in candidates[:left]:
                    score = gains[other] + (common[other] if turn < count else 0.0)
                    if gains[other] > 0 and score > best:
                        pick, best = other, score
                if pick < 0:
                    break
                members[end], end, stamp, kept = pick, end + 1, stamp + 1, 0
                for at in range(graph.starts[pick], graph.starts[pick + 1]):
                    stamps[graph.places[at]], fresh[graph.places[at]] = stamp, graph.values[at]
                for other in candidates[:left]:
                    if stamps[other] == stamp:
                        candidates[kept], kept = other, kept + 1
                        gains[other] += fresh[other]
                left = kept
            if end == size + 1:
                break
            stamp += 1
            for member in members[size:end]:
                stamps[member], served[member] = stamp, True
            for member in members[size:end]:
                for at in range(graph.starts[member], graph.starts[member + 1]):
                    if stamps[graph.places[at]] == stamp:
                        graph.values[at] = 0
                work -= 2 * (graph.starts[member + 1] - graph.starts[member])
            made, size = made + 1, end
            starts[made] = size
            if turn < count:
                break
    for node in range(count):
        for at in range(graph.starts[node], graph.starts[node + 1]):
            if graph.values[at] and node < graph.places[at]:
                members[size], members[size + 1] = node, graph.places[at]
                made, size = made + 1, size + 2
                starts[made] = size
    return starts[: made + 1], members[:size]
