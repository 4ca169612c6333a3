"""Text as a grid of cells. The csv module splits it, and only then is a row called a comment."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quiesce._support.errors import InputError
from quiesce.reading.cells import COMMENT, ERROR, NUMBER, REMARK, is_word, numeric_columns
from quiesce.reading.dialect import Dialect
from quiesce.reading.source import Source

BLOCK = 1 << 16  # characters that are handled at a time
_CACHED = 1 << 13  # or that become cells at a time, which then stay in the CPU's cache
_HEAD_ROWS = 100
_PLAIN = re.compile(r"[-+\d\s.,;|eE]*")
_SPACE = re.compile(r"\t|[\xa0\u2009\u202f](?!(?<=\d.)\d{3}(?!\d))")  # but no thousands mark

Record = tuple[int, int, list[str]]  # a row's first and last lines, from 1, and its cells as typed
Span = tuple[int, int, int | None]  # the lines before some pieces, and where those start and stop
Batch = tuple[Sequence[int], NDArray[Any]]  # some rows' lines, and their cells
Loader = Callable[[str], NDArray[Any] | None]  # a piece as an array, if it is plain enough


class Row(NamedTuple):
    line: int
    last: int  # a quoted cell may run over several lines
    cells: list[str]  # stripped, without the empty ones at the end; only the first, if very many
    width: int
    padded: int  # the width with those empty cells
    text: str


class Grid:
    """The rows of a file that are still to be read. Comments and blank lines are not rows.

    The delimiter " " is any run of white space. With `gaps`, cells may be missing or be text, and
    a line of delimiters alone is a row.
    """

    def __init__(
        self, source: Source, text: str, dialect: Dialect, delimiter: str, gaps: bool = False
    ) -> None:
        self.name, self.notes, self.dialect = source.name, source.notes, dialect
        self.text, self.delimiter, self.gaps = text, delimiter, gaps
        self.start = dialect.skip  # the lines that have been passed
        self.comments: dict[int, Row] = {}  # those among the first rows, by their lines
        self.skips_spaces = delimiter == " " or ('"' in text and f'{delimiter} "' in text)

    def pieces(self, offset: int = 0, stop: int | None = None, size: int = BLOCK) -> Iterator[str]:
        """The text, cut after line ends."""
        while offset < (stop or len(self.text)):
            end = self.text.find("\n", offset + size) + 1 or len(self.text)
            yield self.text[offset:end]
            offset = end

    def lines(self, offset: int = 0, stop: int | None = None) -> Iterator[str]:
        """Only bytes are split at line ends and at nothing else."""
        split = (piece.encode().splitlines(True) for piece in self.pieces(offset, stop))
        return map(bytes.decode, chain.from_iterable(split))

    def offset(self, line: int) -> int:
        """Where a line ends in the text."""
        return sum(map(len, islice(self.lines(), line)))

    def split(self, lines: Iterable[str], before: int = 0) -> Iterator[Record]:
        """Every row of some lines, which follow `before` others."""
        if self.delimiter == " " and ("\t" in self.text or not self.text.isascii()):
            lines = (_SPACE.sub(" ", line) for line in lines)
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.skips_spaces)
        last = before
        try:
            for cells in reader:
                if before + reader.line_num > last + 1 and self._has_stray_quotes:
                    raise csv.Error("a cell runs over several lines")
                first, last = last + 1, before + reader.line_num
                yield first, last, cells
        except csv.Error as error:
            fix = "look for a stray quotation mark here or below, or pass --delimiter"
            raise InputError(f"{self.name}:{last + 1}: {error}; {fix}") from None

    @cached_property
    def _has_stray_quotes(self) -> bool:
        """Whether a cell of several lines lacks its closing mark, and so has swallowed rows."""
        ends = f"{self.delimiter}\t\r\n"
        quoted = re.finditer(rf'(?<![^{ends}]) ?"((?:[^"]|"")*+)(" *(?![^{ends}]))?', self.text)
        return any(not cell[2] and re.search("[\r\n]", cell[1]) for cell in quoted)

    def _top(self) -> Iterator[Row]:
        """The rows that are left, comments too. A very long line of numbers is only counted."""
        seen: list[str] = []

        def shortened(line: str) -> str:
            seen.append(line)
            return line[:BLOCK] if _is_long_and_plain(line) else line

        lines = map(shortened, islice(self.lines(), self.start, None))
        for first, last, typed in self.split(lines, self.start):
            text, seen[:] = "".join(seen).strip("\r\n"), []
            if cells := _trimmed(typed):
                marked = "#" in text and not COMMENT.match(cells[0])
                kept = self._without_remark(cells, self._least_width) if marked else cells
                width, padding = len(kept), len(typed) - len(cells) if self.delimiter != " " else 0
                if _is_long_and_plain(text):
                    marks = text.rstrip(self.delimiter + " \t").count(self.delimiter)
                    width = count_words(text) if self.delimiter == " " else marks + 1
                    kept, padding = kept[:-1] or kept, 0
                yield Row(first, last, kept, width, width + padding, text[:BLOCK].strip())

    @cached_property
    def _least_width(self) -> int:
        """Of the first rows, below any titles. A remark only adds cells, so none starts before."""
        if self.delimiter == " " or self.dialect.comments:
            return 1
        lines = islice(self.lines(), self.start, None)
        rows = (cells for _, _, cells in islice(self.split(lines, self.start), _HEAD_ROWS))
        widths = [len(row) for row in rows if any(row) and not COMMENT.match(row[0].strip())]
        return min(widths[len(widths) // 2 :], default=1)

    @cached_property
    def sample(self) -> list[Row]:
        """The first rows that cannot be comments, which show the table's shape."""
        unmarked = (row for row in self._top() if not COMMENT.match(row.cells[0]))
        return _first(unmarked) or _first(self._top())

    @cached_property
    def _shape(self) -> tuple[set[int], list[int]]:
        """The widths of the table's rows, and its columns of numbers."""
        rows = self.sample[len(self.sample) // 2 :]
        widths = {width for row in rows for width in (row.width, row.padded)}
        return widths, numeric_columns([row.cells for row in rows])

    def _is_comment(self, cells: list[str], padded: int) -> bool:
        """A row that starts with a mark is a comment only if it could not be one of the table's."""
        first, (widths, numeric) = cells[0], self._shape
        if self.dialect.comments is not None:
            return self.dialect.comments and first.startswith(("#", "%", "//", "```"))
        if not (mark := COMMENT.match(first)):
            return False
        if not {len(cells), padded} & widths:
            return True
        if first[mark.end() : mark.end() + 1].strip() or ERROR.fullmatch(first):
            return False  # "#note" could be a tag, where "# note" reads as prose
        words = any(is_word(cells[column]) for column in numeric if column < len(cells))
        return self.delimiter == " " or (words and not any(map(NUMBER.fullmatch, cells)))

    def _without_remark(self, cells: list[str], width: int) -> list[str]:
        """A row without the comment that follows its last number, from cell `width` on."""
        if self.gaps and len(cells) <= width and not self.dialect.comments:
            return cells  # where text is welcome, "12 # 1" is an address
        for place, cell in enumerate(cells[width - 1 :], width - 1):
            if "#" not in cell or self.dialect.comments is False or ERROR.fullmatch(cell.strip()):
                continue
            value, *remark = REMARK.split(f" {cell}", 1)
            if remark and place + bool(value) >= width:
                before = value or cells[place - 1]
                alone = (words := self.delimiter == " ") and cell == "#"
                spaced = remark[0][:1] in " " or value or (words and not self.gaps)
                if self.dialect.comments or alone or (spaced and NUMBER.fullmatch(before)):
                    return [*cells[:place], value[1:]] if value else cells[:place]
        return cells

    @cached_property
    def head(self) -> list[Row]:
        """The first rows: fewer, if they are very long."""

        def is_row(row: Row) -> bool:
            if is_comment := self._is_comment(row.cells, row.padded):
                self.comments[row.line] = row
            return not is_comment

        return _first(filter(is_row, self._top()))

    def column(self, place: int) -> list[str]:
        """One cell of each of the first rows."""
        return [row.cells[place] if place < len(row.cells) else "" for row in self.head]

    def drop(self, count: int) -> None:
        """Go past the first `count` rows, once they have been understood."""
        if count:
            self.start = self.head[count - 1].last
            del self.head

    def records(self, width: int | None, span: Span | None = None) -> Iterator[Record]:
        """The rows that are left, or those of a `span`, each of `width` cells."""
        line, offset, stop = span or (self.start, self.offset(self.start), None)
        for record in self.split(self.lines(offset, stop), line):
            first, last, typed = record
            if len(typed) == width and typed[0].lstrip()[:1] not in "#%/`" and "#" not in typed[-1]:
                yield record
            elif (cells := _trimmed(typed)) and self._is_comment(cells, len(typed)):
                if last > first:
                    raise InputError(f"{self.name}:{first}: a stray quotation mark; remove it")
            elif cells or self._is_empty_row(typed, width):
                typed = self._without_remark(typed, width or self._least_width)
                if width and (len(typed) < width or any(map(str.strip, typed[width:]))):
                    raise InputError(f"{self.name}:{first}: {self._ragged(typed, width)}")
                yield first, last, typed[:width]

    def _is_empty_row(self, typed: list[str], width: int | None) -> bool:
        quoted = typed == [""] and width == 1 and self.delimiter != " "
        return quoted or (self.gaps and self.delimiter != " " and len(typed) >= max(width or 0, 2))

    def blocks(
        self, width: int, span: Span | None = None
    ) -> Iterator[tuple[list[int], NDArray[np.object_]]]:
        """The same, many at a time: their lines, and their cells."""
        records = self.records(width, span)
        while block := list(islice(records, 1 + 4096 // width)):
            cells = chain.from_iterable([record[2] for record in block])
            lines = [record[0] for record in block]
            yield lines, np.fromiter(cells, object, len(block) * width).reshape(-1, width)

    def batches(self, width: int, load: Loader | None = None) -> Iterator[Batch]:
        """The same, but quicker: a piece of plain rows goes as a whole, to `load` if it can."""
        line, offset = self.start, self.offset(self.start)
        for piece in self.pieces(offset, size=BLOCK if load else _CACHED):
            loaded = load(piece) if load else None
            if loaded is not None or (loaded := self._plain_cells(piece, width)) is not None:
                yield range(line + 1, line + 1 + len(loaded)), loaded
            elif '"' in piece:  # a quoted cell may run on into the next piece
                yield from self.blocks(width, (line, offset, None))
                return
            else:
                yield from self.blocks(width, (line, offset, offset + len(piece)))
            line, offset = line + piece.count("\n"), offset + len(piece)

    def _plain_cells(self, piece: str, width: int) -> NDArray[np.object_] | None:
        """A piece's cells, if each of its lines is a full row with no quotes and no comment."""
        piece = piece.replace("\r\n", "\n")
        if self.skips_spaces or any(mark in piece for mark in '"#\r'):
            return None
        lines = piece.removesuffix("\n").split("\n")
        if set(map(str.count, lines, repeat(self.delimiter))) != {width - 1}:
            return None
        cells = self.delimiter.join(lines).split(self.delimiter)
        if {cell.lstrip()[:1] for cell in cells[::width]} & {"", *"%/`"}:
            return None
        return np.fromiter(cells, object, len(cells)).reshape(-1, width)

    def _ragged(self, cells: list[str], width: int) -> str:
        fix = "fill in the empty cells" if len(cells) < width else "remove the extra cells"
        if self.delimiter in ", " and min(len(cells), width) == 1:
            fix += ", or pass --delimiter tab if each line is one number"
        return f"{len(cells)} values where {width} are expected; {fix}"

    def fault(self, row: int, message: str) -> InputError:
        """An error that names the line of a row, counted from 0 among those that are left."""
        found = next(islice(self.records(None), row, None), None)
        return InputError(f"{self.name}:{found[0] if found else self.start + 1}: {message}")


def _is_long_and_plain(line: str) -> bool:
    """Whether a line starts with a whole block of numbers, and its delimiters can be counted."""
    countable = len(line) > BLOCK and line.isascii() and '"' not in line and "#" not in line
    return countable and _PLAIN.fullmatch(line, 0, BLOCK) is not None


def _trimmed(typed: list[str]) -> list[str]:
    cells = list(map(str.strip, typed))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _first(rows: Iterable[Row]) -> list[Row]:
    first: list[Row] = []
    for row in islice(rows, _HEAD_ROWS):
        first.append(row)
        if len(first) > 3 and len(first) * row.width > BLOCK // 2:
            break
    return first


def count_words(text: str) -> int:
    """The number of runs of characters between white space, without making a string of each."""
    filled = np.frombuffer(text.encode(), np.uint8) > ord(" ")
    return int(np.count_nonzero(filled[1:] > filled[:-1]) + filled[:1].sum())
