"""Graph formats that state their size: rudy, OR-Library, DIMACS, qbsolv, METIS, Matrix Market."""

import re
import warnings
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from itertools import filterfalse, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quiesce._support.errors import InputError
from quiesce.reading.edges import numbered, require_nodes
from quiesce.reading.grid import Grid, count_words
from quiesce.reading.listings import MAX_NODES, Listing, nowhere
from quiesce.reading.numbers import Numbers

PROGRAM_LINE = re.compile(r"^p[ \t]+([a-z]+)(?:[ \t]+\w+)?(?:[ \t]+\d+){2}", re.I | re.MULTILINE)
_BANNER = re.compile(r"%\s*matrixmarket\b(.*)", re.IGNORECASE)
_COMMENT = re.compile(r"\s*[%#]")
_WHOLE = re.compile(r"\d{1,30}(\.0*)?")


def whole_numbers(cells: list[str]) -> list[int]:
    """The cells as counts, or nothing unless all of them are."""
    counts = all(map(_WHOLE.fullmatch, cells))
    return [int(cell.partition(".")[0]) for cell in cells] if counts else []


def rudy(grid: Grid) -> Iterator[Listing]:
    """A line `n m`, then m lines `i j [w]` counted from 1: rudy, the G-set and Biq Mac."""
    nodes, entries = _sizes(grid, "nodes entries")
    yield _entries(grid, nodes, entries)


def or_library(grid: Grid) -> Iterator[Listing]:
    """The number of problems, and then each in rudy's layout. Only their `n m` has two cells."""
    (count,) = _sizes(grid, "problems")
    pair = re.compile(r"\n[ \t]*+\d++[ \t,;]++\d++[ \t,;]*+(?=\n|\Z)")
    starts = [found.start() for found in pair.finditer(grid.text, grid.offset(grid.start))]
    if len(starts) != count or grid.head[1].width != 2:
        raise grid.fault(0, f"the file promises {count:,} problems, but has {len(starts):,}")
    for start, end in zip(starts, [*starts[1:], len(grid.text)], strict=True):
        part = copy(grid)  # whose lines keep their numbers
        part.text = "\n" * grid.text.count("\n", 0, start) + grid.text[start:end]
        del part.head
        yield from rudy(part)


def dimacs(grid: Grid) -> Iterator[Listing]:
    """`p edge n m`, then lines `e i j [w]`. An edge may be listed from both of its ends."""
    nodes, edges = _sizes(grid, "p edge nodes edges", 2)
    listing = _entries(grid, nodes, edges, doubled=True)
    yield replace(listing, repeats="once")


def qbsolv(grid: Grid) -> Iterator[Listing]:
    """`p qubo topology maxNodes nNodes nCouplers`, then lines `i j w` counted from 0."""
    nodes, diagonal, couplers = _sizes(grid, "p qubo topology maxNodes nNodes nCouplers", 3)
    listing = _entries(grid, nodes, diagonal + couplers, first=0)
    used = numbered(grid, np.column_stack([listing.i, listing.j]), listing.weights)
    yield replace(used, mirrors="other")


def without_letters(name: str, text: str, program: str) -> str:
    """DIMACS's or qbsolv's text without each edge's `e`, and without the lines that do not bear on
    the graph: comments, the nodes' weights, and the geometry that it was generated from."""
    text = re.sub(r"\n[ \t]*[cndvx].*", "\n", "\n" + text).replace("\ne", "\n")
    other = re.search(r"\n([a-oq-z])\s", text)
    if program not in ("edge", "edges", "col", "clq", "qubo") or other:
        lines = f" with `{other[1]}` lines" if other else ""
        raise InputError(f"{name}: DIMACS's `p {program}`{lines} is not read; give `p edge`")
    return text[1:]


def metis(grid: Grid) -> Iterator[Listing]:
    """`n m [fmt [ncon]]`, then a line of neighbours for each node. A blank line has none."""
    form = " ".join(["nodes", "edges", "fmt", "ncon"][: max(grid.head[0].width, 2)])
    sizes = _sizes(grid, form)
    if not fits_metis(grid):
        raise grid.fault(
            0,
            f"the lines do not list the neighbours of {sizes[0]:,} nodes with {sizes[1]:,} edges; "
            "correct the counts, or fetch the file again if it was cut short",
        )
    lead, step = _metis_layout(sizes)
    degrees: list[int] = []

    def words() -> Iterator[str]:
        yield "0"  # NumPy warns of an empty file
        for text in islice(_neighbours(grid), sizes[0]):
            row = text.split()[lead:]
            degrees.append(len(row) // step)
            yield from row if len(row) % step == 0 else ["a neighbour with no weight"]

    try:
        with warnings.catch_warnings(action="error"):  # or NumPy before 2.3 reads 1.5 as 1
            entries = np.loadtxt(words(), np.int32, comments=None, ndmin=1)[1:].reshape(-1, step)
    except ValueError:
        lines = islice(enumerate(grid.lines(), 1), grid.head[0].last, None)
        line = [number for number, text in lines if not _COMMENT.match(text)][len(degrees) - 1]
        raise InputError(f"{grid.name}:{line}: node {len(degrees)}'s line does not fit") from None
    i, j = np.repeat(np.arange(len(degrees), dtype=np.int32), degrees), entries[:, 0] - 1
    if (outside := (j < 0) | (j >= sizes[0])).any():
        bad = outside.argmax()
        raise InputError(
            f"{grid.name}: node {i[bad] + 1} has the neighbour {j[bad] + 1}, which is out of "
            f"range; use 1 to {sizes[0]}"
        )
    weights = entries[:, 1] if step == 2 else np.ones(len(i), np.int8)
    yield Listing(range(1, sizes[0] + 1), i, j, weights, nowhere(grid.name), "matrix")


def fits_metis(grid: Grid) -> bool:
    """Whether the file has as many values as its first line would promise, in no more lines."""
    sizes = whole_numbers(grid.head[0].cells)
    if not 2 <= len(sizes) <= 4 or not re.fullmatch("[01]{0,3}", "".join(map(str, sizes[2:3]))):
        return False
    (nodes, edges), (lead, step) = sizes[:2], _metis_layout(sizes)
    lines = _neighbours(grid)
    values = count_words("".join(islice(lines, min(nodes, len(grid.text)))))
    return values == nodes * lead + 2 * edges * step and not "".join(islice(lines, 100)).strip()


def _neighbours(grid: Grid) -> Iterator[str]:
    return filterfalse(_COMMENT.match, islice(grid.lines(), grid.head[0].last, None))


def _metis_layout(sizes: list[int]) -> tuple[int, int]:
    """The values that start a line, and the values for each neighbour."""
    fmt, weights = sizes[2] if sizes[2:] else 0, sizes[3] if sizes[3:] else 1
    return fmt // 100 + fmt // 10 % 10 * weights, 1 + fmt % 10


def banner(grid: Grid) -> str | None:
    """The words of a Matrix Market banner above the first row."""
    found = _BANNER.search(grid.text, 0, grid.offset(grid.head[0].line - 1))
    return " ".join(re.findall(r"[\w-]+", found[1].lower())) if found else None


def matrix_market(grid: Grid) -> Iterator[Listing]:
    """A banner, a size line, and then entries `i j [w]` or each column's values in turn."""
    kind = (found := banner(grid)) or "matrix coordinate real general"
    fields, symmetries = "real|double|(?:unsigned-)?integer|pattern", "general|symmetric|hermitian"
    if not (form := re.fullmatch(rf"matrix (coordinate|array) ({fields}) ({symmetries})", kind)):
        raise InputError(
            f"{grid.name}:1: cannot use a Matrix Market {kind}; "
            "save a real, integer or pattern matrix, general or symmetric"
        )
    dense, whole = form[1] == "array", form[3] == "general"
    nodes, columns, *stated = _sizes(grid, "rows columns" + ("" if dense else " entries"))
    if columns != nodes:
        raise grid.fault(0, f"the matrix is {nodes} by {columns}; couplings are a square matrix")
    if dense:
        values = _counted(grid, 1, nodes * nodes if whole else nodes * (nodes + 1) // 2)[:, 0]
        j, i = np.divmod(np.arange(len(values)), nodes) if whole else np.triu_indices(nodes)
        listing = Listing(range(1, nodes + 1), i, j, values, grid.fault)
    else:
        width = (2 if form[2] == "pattern" else 3) if found else 0
        listing = _entries(grid, nodes, stated[0], width=width)
    if "integer" in form[2] and (fractions := listing.weights % 1 != 0).any():
        raise listing.fault(int(fractions.argmax()), "is no integer, though the banner says so")
    yield replace(listing, mirrors="matrix" if whole else "same", triangle=not whole)


def _sizes(grid: Grid, form: str, words: int = 0) -> list[int]:
    """The numbers on a size line, after its `words`. Nothing is allocated before this check."""
    cells = grid.head[0].cells
    sizes = whole_numbers(cells[words:])
    if len(cells) != len(form.split()) or not sizes:
        raise grid.fault(0, f"expected the line `{form}`; correct it, or pass another --format")
    if not 1 <= sizes[0] <= MAX_NODES:
        raise grid.fault(
            0, f"{sizes[0]:,} nodes is outside the limit of 1 to {MAX_NODES:,}; correct the header"
        )
    return sizes


def _counted(grid: Grid, width: int, entries: int, doubled: bool = False) -> NDArray[Any]:
    """The rows below a size line. If `doubled`, they may be twice its count."""
    grid.drop(1)
    values = Numbers(grid, width).read()
    if len(values) not in (entries, entries << doubled):
        raise InputError(
            f"{grid.name}:{grid.start}: the header promises {entries:,} entries, but "
            f"{len(values):,} follow; correct it, or fetch the file again if it was cut short"
        )
    return values


def _entries(
    grid: Grid, nodes: int, entries: int, first: int = 1, doubled: bool = False, width: int = 0
) -> Listing:
    """The lines `i j [w]` below a size line."""
    width = width or (2 if grid.head[1:] and grid.head[1].width == 2 else 3)
    values = _counted(grid, width, entries, doubled)
    last = nodes - 1 + first
    require_nodes(grid, values[:, :2], first, last, f"from {first} to {last}, as in the header")
    i, j = values[:, :2].T.astype(np.int32) - first
    weights = values[:, 2].copy() if width == 3 else np.ones(len(values), np.int8)
    return Listing(range(first, last + 1), i, j, weights, grid.fault, triangle=True)
