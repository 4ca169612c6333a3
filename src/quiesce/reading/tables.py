"""Tables of numbers: text, workbooks and arrays."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quiesce._support.errors import InputError
from quiesce.reading.delimiters import NAMES, open_grid
from quiesce.reading.dialect import Dialect
from quiesce.reading.grid import Grid
from quiesce.reading.header import commented_names, find_column, first_column, listed, take_header
from quiesce.reading.numbers import Numbers
from quiesce.reading.source import MAX_BYTES, Source, read_source

log = logging.getLogger(__name__)


class DataTable(NamedTuple):
    values: NDArray[Any]  # two-dimensional; a one-dimensional array is a column
    header: list[str] | None


def read_table(
    path: str | Path, dialect: Dialect | None = None, finite: bool = True, missing: bool = False
) -> DataTable:
    """Read a file, or standard input for "-".

    Infinities are refused if `finite`. Empty cells and NaN are refused, unless `missing`.
    """
    source, dialect = read_source(path), dialect or Dialect()
    if source.is_array:
        values = dense_array(source, finite, missing)
        describe(source, values.shape)
        return DataTable(values, None)
    grid, header, width, columns = open_table(source, dialect, missing)
    values = Numbers(grid, width, columns, finite).read()
    names = header and [header[column].strip().removeprefix("# ") for column in columns]
    describe(source, values.shape, grid, names)
    return DataTable(values, names)


def read_lists(
    path: str | Path, dialect: Dialect | None = None, missing: bool = False
) -> NDArray[Any]:
    """Lists of keys, one to a row. A single column is one list, and infinities are ordinary."""
    keys = read_table(path, dialect, finite=False, missing=missing).values
    return keys.T if keys.shape[1] == 1 else keys


def dense_array(source: Source, finite: bool, missing: bool = False) -> NDArray[Any]:
    """The array in a file, in two dimensions."""
    values = source.array()
    if not isinstance(values, np.ndarray):
        if np.prod(values.shape, dtype=float) * values.dtype.itemsize > MAX_BYTES:
            raise InputError(
                f"{source.name}: a dense table of shape {values.shape} is larger than the limit "
                f"of {MAX_BYTES >> 30} GiB; split it"
            )
        values = values.toarray()
    bad = (np.isinf(values) & finite) | (np.isnan(values) & (not missing))
    if bad.any():
        place = list(map(int, np.unravel_index(bad.argmax(), bad.shape)))
        raise InputError(
            f"{source.name}: element {place} is {values[tuple(place)]}; replace it with a number"
        )
    return values.reshape(len(values), -1)


def open_table(
    source: Source, dialect: Dialect, gaps: bool
) -> tuple[Grid, list[str] | None, int, Sequence[int]]:
    """The rows of data, their header, their width, and the places of the columns to read."""
    grid = open_grid(source, source.text(dialect.sheet, dialect.encoding), dialect, gaps)
    header = take_header(grid)
    if not header and grid.delimiter != " ":  # with spaces, any remark could pass for names
        header = commented_names(grid) or None
    _refuse_split_numbers(grid, header)
    width = len(header) if header else max(row.width for row in grid.head[: None if gaps else 1])
    if dialect.columns:
        return (
            grid,
            header,
            width,
            [find_column(grid.name, header, width, n) for n in dialect.columns],
        )
    return grid, header, width, range(first_column(grid, header, width), width)


def _refuse_split_numbers(grid: Grid, header: list[str] | None) -> None:
    """One column of numbers such as 1,05 or 1 200 is also a table of two columns."""
    mark, lines = grid.delimiter, [row.text for row in grid.head]
    if grid.dialect.delimiter or mark not in ", " or (mark == "," and header):
        return
    grouped = re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:{mark}\d{{3}})+(?:[.,]\d+)?").fullmatch
    short = any(len(row.cells[0].lstrip("+-")) < 3 for row in grid.head)
    thousands = len(lines) > 1 and short and all(map(grouped, lines))
    halves = mark == "," and all(re.fullmatch(r"[-+]?\d+,\d+", line) for line in lines)
    for number, line in enumerate(lines):
        if thousands or (halves and re.match(r"-0,|.*,0\d", line)):
            one = "--delimiter tab" if thousands else "--decimal comma"
            several = "--delimiter " + ("," if mark == "," else "space")
            raise grid.fault(
                number, f"{line[:40]!r} could be one number ({one}) or several ({several})"
            )


def describe(
    source: Source, shape: Sequence[int], grid: Grid | None = None, header: list[str] | None = None
) -> None:
    """Tell the user how a table was read."""
    notes = [f"{shape[0]:,} row(s) of {shape[1]:,} column(s)"]
    if grid:
        notes.append(f"named {listed(header)}" if header else "no header")
        if shape[1] > 1 and not source.is_workbook:
            notes.append(f"split at {NAMES.get(grid.delimiter, grid.delimiter)}")
    kind = "a table" if grid else "an array"
    log.info("%s: %s, %s", source.name, kind, "; ".join(notes + source.notes))
