"""Bounds that the rows imply."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from quiesce._support.jit import compiled
from quiesce.annealing.constrained.entries import Entries, Flags, Indices
from quiesce.golden.rotor.network import Floats
from quiesce.programs.program import INFINITE, Program

_VISITS = 20  # of each entry on average, since bounds can creep towards each other for ever


class Infeasible(Exception):
    """Presolve has proved that the program has no solution."""


class Inequalities(NamedTuple):
    """A copy of a program's rows as matrix·x ≤ bounds. An equality or a range gives two."""

    matrix: sparse.csr_array
    bounds: Floats
    rows: Indices  # which of the program's each is
    equal: Flags

    @classmethod
    def of(cls, program: Program) -> "Inequalities":
        above, below = (np.flatnonzero(np.isfinite(b)) for b in (program.upper, program.lower))
        rows = np.append(above, below)
        matrix = program.matrix[rows]
        matrix.data[matrix.indptr[len(above)] :] *= -1
        bounds = np.append(program.upper[above], -program.lower[below])
        return cls(matrix, bounds, rows, (program.lower == program.upper)[rows])

    def joined(self, program: Program) -> Program:
        """The program with its equalities, and with these inequalities where they have bounds."""
        first = np.arange(len(self.rows)) < np.isfinite(program.upper).sum()
        kept = np.isfinite(self.bounds) & (first | ~self.equal)
        lower = np.where(self.equal, self.bounds, -np.inf)
        return program.with_rows(self.matrix[kept], lower[kept], self.bounds[kept])


def binaries(program: Program) -> Flags:
    return (program.lows == 0) & (program.highs == 1)


def implied_bounds(program: Program) -> tuple[Floats, Floats, bool]:
    """For integers under rows of whole numbers: lows, highs, and whether every row may be met."""
    matrix, bounds, _, _ = Inequalities.of(program)
    lows, highs = program.lows.copy(), program.highs.copy()
    work = _VISITS * matrix.nnz + 10**5
    possible = _propagate(Entries.of(matrix), Entries.of(matrix.tocsc()), bounds, lows, highs, work)
    return lows, highs, possible


@compiled
def _propagate(
    rows: Entries, columns: Entries, bounds: Floats, lows: Floats, highs: Floats, work: int
) -> bool:
    """Narrow the bounds in place, from a ring of the rows whose least sum has risen."""
    count = len(bounds)
    ring, waiting = np.arange(count), np.ones(count, np.bool_)
    head, tail, possible = 0, count, True
    while head < tail and work > 0:
        row = ring[head % count]
        head, waiting[row] = head + 1, False
        room, size, endless = bounds[row], abs(bounds[row]), 0
        for at in range(rows.starts[row], rows.starts[row + 1]):
            a, j = rows.values[at], rows.places[at]
            least = a * (lows[j] if a > 0 else highs[j])
            if least == -np.inf:
                endless += 1
            else:
                room, size = room - least, size + abs(least)
        if size >= 2.0**53:  # the sum was rounded
            room += size * 2.0**-48
        work -= rows.starts[row + 1] - rows.starts[row]
        if endless == 0 and room < 0:
            possible, room = False, 0.0
        for at in range(rows.starts[row], rows.starts[row + 1] if endless < 2 else 0):
            a, j = rows.values[at], rows.places[at]
            near, far = (lows[j], highs[j]) if a > 0 else (-highs[j], -lows[j])
            if (endless == 1) != (near == -np.inf) or (
                not endless and abs(a) * (far - near) <= room
            ):
                continue
            bound = room // abs(a) + (0.0 if endless else near)
            if bound >= far or abs(bound) >= INFINITE:
                continue
            if a > 0:
                highs[j] = bound
            else:
                lows[j] = -bound
            work -= columns.starts[j + 1] - columns.starts[j]
            for use in range(columns.starts[j], columns.starts[j + 1]):
                other = columns.places[use]
                if columns.values[use] * a < 0 and not waiting[other]:
                    ring[tail % count], waiting[other] = other, True
                    tail += 1
    return possible
