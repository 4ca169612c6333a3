"""Which delimiter a file has: the one whose cells make the most regular table."""

import re
from dataclasses import replace
from itertools import pairwise

from quiesce._support.errors import InputError
from quiesce.reading.cells import NUMBER, is_word
from quiesce.reading.dialect import Dialect
from quiesce.reading.grid import Grid, Row
from quiesce.reading.header import commented_names
from quiesce.reading.source import Source

NAMES = {",": "commas", ";": "semicolons", "|": "bars", "\t": "tabs", " ": "white space"}
_OPTIONS = {"\t": "tab", " ": "space", ";": "';'", "|": "'|'"}  # as they are typed in a shell
_EXCEL_HINT = re.compile(r'"?sep=([,;|\t])"?[\r\n]')


def open_grid(source: Source, text: str, dialect: Dialect, gaps: bool = False) -> Grid:
    """The grid's dialect names its delimiter only if the user or the file did."""
    if hint := _EXCEL_HINT.match(text):
        dialect = replace(dialect, delimiter=dialect.delimiter or hint[1], skip=dialect.skip or 1)
    if named := "," if source.is_workbook else dialect.delimiter:
        mark = {"tab": "\t", "space": " "}.get(named, named)
        return Grid(source, text, replace(dialect, delimiter=named), mark, gaps)

    marks = [mark for mark in "\t;,|" if mark in text and (mark, dialect.decimal) != (",", "comma")]
    spaces = [" "] * any(space in text for space in " \t\xa0")
    grids = {mark: Grid(source, text, dialect, mark, gaps) for mark in marks + spaces}
    scores, faults = {}, []
    for mark, grid in grids.items():
        try:
            if score := _score(grid):
                scores[mark] = score
        except InputError as fault:  # with another delimiter, the quotation marks may be in order
            faults += [fault] * (f'{mark}"' in text)
    if faults and not set(scores) - {" "}:
        raise faults[0]
    if " " in scores and set(scores) & set(";,|"):
        words = re.sub('"[^"]*"', "", grids[" "].sample[-1].text).split()
        marked = [word for word in words if set(word) & set(";,|")]
        if not all(map(NUMBER.fullmatch, marked)):
            del scores[" "]  # the spaces lie within cells, as in "Store 1,6.1,12.2"
        elif not marked and scores[" "] >= max(scores.values()):
            scores = {" ": scores.pop(" "), **scores}  # the first of equals
        elif "," in scores and scores[" "][0] == scores[","][0] and not scores[" "][1]:
            _require_clear_comma(grids[" "])
    if not scores:  # one column, whose cells may hold spaces and commas
        return Grid(source, text, dialect, "\t", gaps)
    best = max(scores, key=scores.__getitem__)
    if gaps or dialect.columns:  # cells may be text, so it proves nothing that they are numbers
        for mark, (regular, numbers) in scores.items():
            if regular == scores[best][0] and _is_rival(grids[best], grids[mark], numbers > 0):
                raise _doubt(grids[best], mark)
    return grids[best]


def _score(grid: Grid) -> tuple[float, int] | None:
    """How regular the rows are, and then how much of them is numbers. None: they are not split.

    Later rows count for more, because titles come first.
    """
    rows, split, whole = grid.sample, 0, 0
    for place, (row, below) in enumerate(pairwise(rows), 1):
        if row.width == below.width or row.padded == below.padded:
            split += place**2 * (row.padded > 1)
            whole += place**2 * (row.padded == 1)
    if not rows or not (split > whole or any(map(_is_numbers, rows)) or rows[-1].width > 1 > whole):
        return None
    regular = split / max(1, sum(place**2 for place in range(len(rows))))
    words = rows[-1].text.split()[:50] if grid.delimiter == " " else []
    if not all(NUMBER.fullmatch(word) and not re.match(r"0\d", word) for word in words):
        return regular, 0  # the spaces may lie within a name, or a telephone number
    numbers = (
        cell for row in rows[1:] or rows for cell in row.cells[:50] if NUMBER.fullmatch(cell)
    )
    return regular, sum(map(len, numbers))


def _is_numbers(row: Row) -> bool:
    return row.width > 1 and all(map(NUMBER.fullmatch, row.cells[:50]))


def _require_clear_comma(spaced: Grid) -> None:
    """`Week 1,61` has two cells either way, unless a header has a comma that is in no number."""
    cells = [cell for row in spaced.sample for cell in row.cells if "," in cell]
    if all(map(NUMBER.fullmatch, cells)):
        raise _doubt(spaced, ",")


def _is_rival(chosen: Grid, other: Grid, has_numbers: bool) -> bool:
    """Whether `other` splits the rows in another way, as it does `0 0 7,44` or `7;1|2|3`.

    Spaces within cells are usual, and so are decimal commas between semicolons or tabs.
    """
    cells = [cell for row in chosen.sample for cell in row.cells]
    if other.delimiter == " " or cells == [cell for row in other.sample for cell in row.cells]:
        return False
    if other.head and (commented_names(other) or other.head[0].line < chosen.sample[0].line):
        return True  # a marked first line has as many cells as its rows
    in_words = any(other.delimiter in cell and is_word(cell) for cell in cells)
    return has_numbers and (in_words or chosen.delimiter in " |")


def _doubt(grid: Grid, other: str) -> InputError:
    row, marks = grid.sample[-1], (other, grid.delimiter)
    return InputError(
        f"{grid.name}:{row.line}: {row.text[:40]!r} could be split at "
        f"{' or at '.join(NAMES[mark] for mark in marks)}; pass --delimiter "
        + " or ".join(_OPTIONS.get(mark, mark) for mark in marks)
    )
