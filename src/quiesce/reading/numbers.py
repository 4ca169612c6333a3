"""Cells as numbers: decimal marks, thousands marks, and integers that are never rounded."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quiesce._support.errors import InputError
from quiesce.reading.cells import COMMENT, MISSING, NUMBER, is_word
from quiesce.reading.grid import BLOCK, Grid

_EXACT_IN_FLOAT = 2**53
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}' ]\d{{3}})+(?:[{decimal}]\d*)?")
    for mark, decimal in (",.", ".,")
}
_WHOLE = re.compile(r"[-+]?\d+(?:\.0*)?")
_ASCII = str.maketrans("−’．\xa0\u2009\u202f", "-'.   ")
_EVIDENCE = 8  # blocks searched for a cell that shows which mark is the decimal one


class Numbers:
    """Some columns of rows that have `width` cells, as an array: of integers, if all cells are.

    NaN and empty cells are refused unless the grid allows gaps, and infinities if `finite`.
    """

    def __init__(
        self, grid: Grid, width: int, columns: Sequence[int] | None = None, finite: bool = True
    ) -> None:
        self.grid, self.width, self.finite, self.missing = grid, width, finite, grid.gaps
        self.columns = columns = range(width) if columns is None else columns
        self._pick = np.s_[:, columns.start :] if isinstance(columns, range) else np.s_[:, columns]

    def read(self) -> NDArray[Any]:
        """NumPy reads each piece whose lines are all plain numbers, and the grid reads the rest."""
        parts = [
            _narrow(self.convert(lines, cells) if cells.dtype == object else cells)
            for lines, cells in self.grid.batches(self.width, self._plain)
        ]
        return join(parts, len(self.columns))

    def _plain(self, text: str) -> NDArray[Any] | None:
        delimiter = self.grid.delimiter
        if ("." in text or "," in text) and self.decimal == ",":
            text = "" if "." in text or delimiter == "," else text.replace(",", ".")
        if not self.missing and text.rstrip("\r\n").endswith(delimiter):
            text = (
                text.replace("\r\n", "\n").replace(delimiter + "\n", "\n").removesuffix(delimiter)
            )
        if not text or text.isspace():
            return None
        load = partial(
            np.loadtxt,
            dtype=float if any(sign in text for sign in ".eEnN") else np.int64,
            comments=None,
            delimiter=None if delimiter == " " else delimiter,
            ndmin=2,
            quotechar='"',
        )
        lines = text.split("\n")
        try:
            if self.width < BLOCK or any(lines[1:]):
                values = load(lines)
            else:  # NumPy needs 15 times the size of a line, so a very long one goes in pieces
                pieces = re.finditer(rf"(.{{1,{BLOCK}}})(?:{re.escape(delimiter)}|\Z)", lines[0])
                values = np.hstack([load([piece[1]]) for piece in pieces])
        except ValueError:
            return None
        exact = values.min() > -_EXACT_IN_FLOAT and values.max() < _EXACT_IN_FLOAT
        return values[self._pick] if exact and values.shape[1] == self.width else None

    def convert(self, lines: Sequence[int], cells: NDArray[np.object_]) -> NDArray[Any]:
        """The numbers in some rows' cells."""
        typed = cells[self._pick].ravel().tolist()
        try:
            return self.values(typed).reshape(len(cells), len(self.columns))
        except BadCell as bad:
            index, message = bad.args
            row, column = divmod(index, len(self.columns))
            shown = repr(typed[index].strip()[:40]) if typed[index].strip() else "empty"
            where = f"{self.grid.name}:{lines[row]}: column {self.columns[column] + 1}"
            raise InputError(f"{where} is {shown}{message}") from None

    def values(self, cells: list[str]) -> NDArray[Any]:
        text = "|".join(cells)
        odd = not text.isascii() or (" " in text and re.search(r" (?<=\d )\d", text))
        if odd or any(mark in text for mark in ",'_") or ("." in text and self.decimal == ","):
            cells = self._without_marks(cells)
        for integer in (np.int64, np.uint64):
            with suppress(ValueError, OverflowError):
                return np.array(cells, integer)
        try:
            values = np.array(cells, float)
        except ValueError:
            values = np.array([self._float(*cell) for cell in enumerate(cells)])
        if not self.missing and np.isnan(values).any():
            raise BadCell(np.isnan(values).argmax(), "; replace NaN with a number")
        for index in np.flatnonzero(np.isinf(values)):
            if "inf" not in cells[index].lower():
                raise BadCell(index, ", beyond the range of float64; scale it down")
            if self.finite:
                raise BadCell(index, ", which is infinite; use a finite number")
        return _without_rounding(values, cells)

    def _float(self, index: int, cell: str) -> float:
        try:
            return float(cell)
        except ValueError:
            if self.missing and MISSING.fullmatch(cell):
                return np.nan
        if not cell.strip():
            raise BadCell(index, "; fill it in, or remove the row")
        other = "pass --comments" if COMMENT.match(cell) else "choose others with --columns"
        raise BadCell(index, f", not a number; correct it, or {other}")

    def _without_marks(self, cells: list[str]) -> list[str]:
        """Cells with a decimal point, and no thousands marks."""
        decimal = self.decimal
        thousands = "," if decimal == "." else "."
        grouped, plain = _GROUPED[thousands].fullmatch, []
        for index, cell in enumerate(cells):
            cell = (cell if cell.isascii() else cell.translate(_ASCII)).strip()
            if grouped(cell):
                for mark in thousands + "' ":
                    cell = cell.replace(mark, "")
            elif thousands in cell and NUMBER.fullmatch(cell):
                fix = "use one throughout, or pass --decimal"
                raise BadCell(index, f", but the decimal mark here is {decimal!r}; {fix}")
            elif "_" in cell:  # Python would read 1_2 as 12
                cell = "not a number"
            plain.append(cell.replace(decimal, "."))
        return plain

    @cached_property
    def decimal(self) -> str:
        """The decimal mark: that of the first cell which can be read in only one way."""
        grid, doubt, mixed = self.grid, dict[str, str](), False
        if grid.dialect.decimal:
            return "," if grid.dialect.decimal == "comma" else "."
        quotes_needed = grid.delimiter == "," and '"' not in grid.text
        if quotes_needed or (self.width >= BLOCK and "," not in grid.text):
            return "."
        blocks = ((lines, cells[self._pick]) for lines, cells in grid.blocks(self.width))
        marked = (block for block in blocks if re.search("[.,]", "".join(block[1].ravel())))
        for lines, cells in islice(marked, _EVIDENCE):
            for index, cell in enumerate(map(str.strip, cells.ravel().tolist())):
                if (place := max(cell.rfind(","), cell.rfind("."))) < 0 or is_word(cell):
                    continue
                if cell.count(mark := cell[place]) > 1:
                    return "," if mark == "." else "."
                if not _GROUPED[mark].fullmatch(cell):
                    return mark
                doubt.setdefault(mark, f"{lines[index // cells.shape[1]]}: {cell!r}")
            bare = np.vectorize(lambda cell: cell.strip(" +-").isdigit())(cells)
            mixed |= (bare.any(axis=0) & ~bare.all(axis=0)).any() and grid.delimiter != ","
        # Every marked cell looks like 1,234. Columns of fixed decimals have no bare integers.
        usual = "," if grid.delimiter == ";" else "."
        if doubt and (mixed or set(doubt) != {usual}):
            raise InputError(
                f"{grid.name}:{min(doubt.values())} could have a decimal or a thousands mark; "
                "pass --decimal point or comma"
            )
        return usual if doubt else "."


class BadCell(Exception):
    """A cell's index in its block, and what is wrong with it."""


def _without_rounding(values: NDArray[np.float64], cells: list[str]) -> NDArray[Any]:
    """Widen the array if float64 changed an integer; refuse what no real type holds."""
    for index in np.flatnonzero(np.abs(values) >= _EXACT_IN_FLOAT):
        cell = cells[index].strip()
        if _WHOLE.fullmatch(cell) and (whole := int(Decimal(cell))) != int(values[index]):
            values = values.astype(np.longdouble, copy=False)
            values[index] = np.longdouble(str(whole))
            if int(values[index]) != whole:
                raise BadCell(index, ", too long to hold exactly; write it with an exponent")
    return values


def _narrow(values: NDArray[Any]) -> NDArray[Any]:
    """Small integers in two bytes, so that the parts and their whole fit in memory together."""
    small = values.dtype.kind == "i" and (values.astype(np.int16) == values).all()
    return values.astype(np.int16) if small else values


def join(parts: list[NDArray[Any]], width: int) -> NDArray[Any]:
    """Blocks of rows as one array, of a type that holds each exactly."""
    parts = [part for part in parts if part.size] or [np.zeros((0, width), np.int64)]
    kinds = {part.dtype.kind for part in parts}
    ends = [
        int(end)
        for part in parts
        if part.dtype.kind != "f"
        for end in (part.min(initial=0), part.max(initial=0))
    ]
    dtype: Any = np.int64
    if kinds != {"i"}:
        large = max(map(abs, ends), default=0) >= _EXACT_IN_FLOAT
        dtype = np.result_type(np.longdouble if large else float, *{part.dtype for part in parts})
        dtype = np.uint64 if "f" not in kinds and min(ends) >= 0 else dtype
    return np.concatenate(parts, dtype=dtype, casting="unsafe")
