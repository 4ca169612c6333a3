"""Titles, headers and index columns. What might be data is never taken for one of them."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

from quiesce._support.errors import InputError
from quiesce.reading.cells import COMMENT, ERROR, MISSING, NUMBER, is_word, numeric_columns
from quiesce.reading.grid import Grid

# What a damaged value looks like, as opposed to a name such as "2024 price" or "1st".
_DAMAGED = re.compile(
    r"(?!(?:19|20)\d\d[ _]+(?:[^\W\d]{3}|[QH]\d)|\d+(?:st|nd|rd|th)\b)"
    r"[-+−(\[$€£<>~]*[.,]?\d|(?:true|false|-)$",
    re.IGNORECASE,
)
_UNNAMED = re.compile(r"#?|Unnamed: 0(\.\d+)*|\.\.\.1")  # as pandas and R head their index
HEADER_OR_NOT = "pass --header or --no-header"


def fold(name: str) -> str:
    """A column's name without what makes no difference: case, spacing and Unicode's forms."""
    plain = unicodedata.normalize("NFKC", name).casefold().removeprefix("# ")
    return re.sub(r"[\s_]+", " ", plain).strip()


def _is_name(cell: str) -> bool:
    return is_word(cell) and not _DAMAGED.match(cell) and not ERROR.fullmatch(cell)


def _is_year(cell: str) -> bool:
    return re.fullmatch(r"19\d\d|20\d\d", cell) is not None


def _is_data(cells: list[str]) -> bool:
    return any(map(NUMBER.fullmatch, cells)) or not any(map(_is_name, cells))


def take_header(grid: Grid, of_edges: bool = False) -> list[str] | None:
    """Drop the titles and the header, and return the header's names, as they were typed."""
    require_rows(grid)
    if grid.dialect.header is not None:
        return (commented_names(grid) or take_names(grid)) if grid.dialect.header else None
    rows = grid.head
    numeric = numeric_columns([row.cells for row in rows[len(rows) // 2 :]])
    if not numeric and grid.gaps:  # among labels, a name is one that does not come again
        again = any(cell in grid.column(n)[1:] for n, cell in enumerate(rows[0].cells) if cell)
        if again or not rows[1:]:
            return None
        for place, cell in enumerate(rows[0].cells):
            if NUMBER.fullmatch(cell) and not any(map(is_word, grid.column(place))):
                raise grid.fault(0, f"{cell} could be a name or data; {HEADER_OR_NOT}")
        return take_names(grid)

    # The data start with the first row that has a number, and no word, where numbers belong.
    tops = [[row.cells[place] for place in numeric if place < len(row.cells)] for row in rows]
    fits = [not any(map(is_word, top)) for top in tops]
    numbered = (n for n, top in enumerate(tops) if fits[n] and any(map(NUMBER.fullmatch, top)))
    if (first := next(numbered, None)) is None:
        raise InputError(
            f"{grid.name}: no rows of numbers at the top; is it the right file? "
            "Pass --skip N to pass over a long preamble, or --delimiter if cells run together"
        )
    start, data = first, rows[first]
    while start and rows[start - 1].padded >= data.width:  # rows with gaps, or with a bad cell
        above = rows[start - 2].cells if start > 1 else []
        headed = sum(map(_is_name, above[: data.padded])) > max(data.width / 2, 1)
        if not (fits[start - 1] or (headed and (grid.gaps or _is_data(tops[start - 1])))):
            break
        start -= 1
    if not start:
        return take_names(grid) if _is_numbered_header(grid, numeric, of_edges) else None

    last = rows[start - 1]
    apart = rows[start].line > last.last + 1 or COMMENT.match(last.cells[0])
    if not data.width <= last.width <= data.padded and (apart or (of_edges and last.width == 1)):
        drop_titles(grid, start)
        return None
    drop_titles(grid, start - 1)
    top = [cell for cell in tops[start - 1] if not _is_year(cell)] or tops[start - 1]
    numbers = sum(map(bool, map(NUMBER.fullmatch, top)))
    sentence = grid.delimiter == " " and 2 * numbers < last.width and _is_name(last.cells[0])
    if top and not sentence and _is_data(top):
        column = next((n for n in numeric if n < len(last.cells) and is_word(last.cells[n])), 0)
        problem = f"column {column + 1} is {last.cells[column][:40]!r}, not a number; correct it"
        raise _doubt(grid, 0, f"{problem}, or")
    return take_names(grid)


def take_names(grid: Grid) -> list[str]:
    """Drop the first row, and return its names."""
    require_rows(grid, 1)
    header, data = grid.head[:2]
    widest = max(row.width for row in grid.head) if header.width > 1 else 1
    names = next(grid.records(None))[2][: min(widest, header.padded)]  # one may be unnamed
    labels = grid.column(0)[1:]
    counted = len(names) > 1 and labels == [str(n + 1) for n in range(len(labels))]
    quoted = header.text.startswith('"') and re.match(r'"[^"]*"[^"]', data.text)
    if len(names) == data.width - 1 and (counted or quoted):
        names.insert(0, "")  # R's write.table gives its row names no heading
    if len(names) < data.width:
        fix = f"pass --skip {header.last} if it is a title"
        if len(names) == 1 and grid.delimiter in ", ":
            decimal = "--decimal comma or " * (grid.delimiter == ",")
            fix += f", or {decimal}--delimiter tab if each line is one number"
        if header.width > 1 or not grid.dialect.delimiter:
            raise grid.fault(1, f"{data.width} values below {header.width} name(s); {fix}")
        names += [""] * (data.width - len(names))
    grid.drop(1)
    return names


def commented_names(grid: Grid) -> list[str]:
    """The names in the last comment above the first row, where NumPy and SNAP put them."""
    first = grid.head[0]
    above = (line for line in grid.comments if grid.start < line < first.line)
    comment = grid.comments.get(max(above, default=0))
    if not comment or grid.dialect.header is False or not comment.cells[0].startswith(("#", "%")):
        return []
    lone_mark = grid.delimiter == " " and comment.cells[0] == "#"
    names = comment.cells[lone_mark:]
    fits = first.width <= len(names) <= first.padded and len(names) > 1
    below_data = grid.dialect.header is None or any(map(NUMBER.fullmatch, first.cells))
    return names if fits and below_data and not any(map(NUMBER.fullmatch, names)) else []


def require_rows(grid: Grid, above: int = 0) -> None:
    if len(grid.head) <= above:
        raise InputError(f"{grid.name}: no rows of numbers; is it the right file?")


def drop_titles(grid: Grid, count: int) -> None:
    """A title has another width than the table, or a comment's mark or a blank line marks it."""
    top, width = grid.head[: count + 1], grid.head[count].width
    gaps = [below.line > row.last + 1 for row, below in pairwise(top)]
    for number, row in enumerate(top[:count]):
        cells = list(filter(None, row.cells))
        values = [c for c in cells if NUMBER.fullmatch(c) or MISSING.fullmatch(c) or ERROR.match(c)]
        apart = any(gaps[number:]) or (COMMENT.match(cells[0]) and not values)
        if 2 * len(values) > len(cells) or (len(cells) == width and not apart):
            problem = f"{row.text[:40]!r} could be a title, names or data; correct the data"
            raise _doubt(grid, number, f"{problem}, or")
    if count:
        grid.notes.append(f"title to line {top[count - 1].last}")
        grid.drop(count)


def _doubt(grid: Grid, row: int, problem: str) -> InputError:
    skip = f"--skip {grid.head[row].line - 1} " if row or grid.start else ""
    return grid.fault(
        row,
        f"{problem} pass {skip}--header if this row holds names, "
        f"or --skip {grid.head[row].last} if it is a title",
    )


def _is_numbered_header(grid: Grid, numeric: list[int], of_edges: bool) -> bool:
    """Whether a first row of numbers heads the columns. Raises where it only might."""
    first, *below = (row.cells for row in grid.head)
    if not below:
        return False
    places = [n for n, cell in enumerate(first) if cell and (n in numeric or not is_word(cell))]
    names = [first[place] for place in places]
    if not (names and all(re.fullmatch(r"\d{1,9}", name) for name in names)):
        return False
    numbers = list(map(int, names))
    counts = numbers == list(range(len(numbers)))  # as pandas heads unnamed columns
    labels = [row[0] for row in below]
    if not first[0] and all(labels) and (counts or set(labels) <= set(names)):
        return True
    if sorted(set(numbers)) not in (numbers, numbers[::-1]):
        return False

    cells = [row[place] for row in below for place in places if place < len(row)]
    whole = [int(cell) for cell in cells if re.fullmatch(r"[-+]?\d{1,18}", cell)]
    if of_edges:  # 0,1 is the likeliest first edge, and 0,1,2 too where white space parts it
        doubt = counts and len(names) == 3 and grid.delimiter != " "
    elif counts and len(whole) < len(cells):
        doubt = len(names) > 1 or not whole
    elif counts:  # above whole numbers: data, if these count on or are as small
        counts_on = whole[:1] == [len(names)] or (len(names) == 1 and whole == sorted(whole))
        doubt = not counts_on and (len(names) > 2 or min(map(abs, whole), default=0) > 1)
    else:
        years = all(map(_is_year, names)) and not any(map(_is_year, cells))
        doubt = years or (len(names) > 1 and not whole)
    if doubt:
        raise grid.fault(0, f"{', '.join(names[:3])} could be names or data; {HEADER_OR_NOT}")
    return False


def first_column(grid: Grid, header: list[str] | None, width: int) -> int:
    """How many columns on the left are empty in every row, or are a data frame's index."""
    for column in range(len(grid.head[0].cells) - 1):
        cells = grid.column(column)
        unnamed = header is not None and _UNNAMED.fullmatch(header[column].strip())
        if not any(cells) and (unnamed or header is None):
            filled = (line for line, _, typed in grid.records(width) if typed[column].strip())
            if (line := next(filled, None)) is None:
                continue
            if grid.gaps:
                return column
            problem = f"column {column + 1} is empty above; fill it in, or clear it"
            raise InputError(f"{grid.name}:{line}: {problem}")
        if grid.dialect.index is not None or not unnamed:
            return column + bool(grid.dialect.index)
        labels = all(cell.isdecimal() or not NUMBER.fullmatch(cell) for cell in cells)
        if not labels or len(set(cells)) < len(cells):
            if grid.gaps:
                return column
            problem = f"column {column + 1} has no name, and may be data"
            raise grid.fault(0, f"{problem}; pass --index or --no-index")
        grid.notes.append("without the index column")
    return len(grid.head[0].cells) - 1


def find_column(file: str, header: list[str] | None, width: int, name: str) -> int:
    """The place of a column by its very name, by that in another case, or by its number from 1."""
    names = header or []
    places = [place for place, other in enumerate(names) if other == name]
    places = places or [place for place, other in enumerate(names) if fold(other) == fold(name)]
    if len(places) == 1:
        return places[0]
    if re.fullmatch(r"\d{1,9}", name) and 1 <= int(name) <= width:
        return int(name) - 1
    choices = [f"from 1 to {width}"] * bool(width) + [listed(names)] * bool(names)
    raise InputError(f"{file}: needs one column {name!r}; the columns are {', or '.join(choices)}")


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names on one short line."""
    shown = [" ".join(name.split())[:30] or "(unnamed)" for name in names[:most]]
    return ", ".join(shown) + (", …" if len(names) > most else "")
