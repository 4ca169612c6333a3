"""Edge lists, as networkx, pandas, R and Gephi write them. The header names the columns."""

import re
import unicodedata
from collections import defaultdict
from itertools import combinations, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quiesce._support.errors import InputError
from quiesce.reading import header as headers
from quiesce.reading.cells import COMMENT, ERROR, NUMBER
from quiesce.reading.dialect import Dialect
from quiesce.reading.grid import Grid
from quiesce.reading.header import fold, listed
from quiesce.reading.listings import Listing
from quiesce.reading.numbers import Numbers, join

# Words that make two columns the ends of an edge, alone or in longer names such as `from_id`.
_ENDS = "source:target src:dst src:dest src:tgt src:trg source:destination source:dest from:to \
origin:destination origin:dest start:end head:tail parent:child sender:receiver sender:recipient \
follower:followee ego:alter row:col row:column u:v i:j"
_TWINS = "1:2 a:b 0:1 x:y"  # as in `person1` and `person2`, which could also be two nodes
_WEIGHT = re.compile(
    r"(edge )?(w|wt|weights?|value|val|cost|capacity|distance|length|strength|count|freq"
    r"|frequency|score|coupling|bias|coefficient|data)( ?\(.*\))?"
)
_THIRD = re.compile(r"[vx]3|[2cjq]")  # follows R's V1 and V2, pandas' 0 and 1, or a and b
_NO_WEIGHT = re.compile(r"(edge )?(id|index|key|label|name|type|kind|timeset|interval)")
_MOST_COLUMNS = 100  # among which the names of the ends are sought
_COMMENTS_OR_NOT = "pass --comments or --no-comments"
_COLUMNS = "pass --columns SOURCE,TARGET or --columns SOURCE,TARGET,WEIGHT"


def without_python(name: str, text: str, dialect: Dialect) -> str:
    """networkx's lines `u v {'weight': 5}` as `u v 5`, with nodes such as (0, 1) in quotes."""
    top = text[:4096].lstrip()
    if re.match(r"\([^()]*\)[ ,;\t]\(", top):
        text = re.sub(r"(?<![^\s,;])\([^()\n]*\)", lambda node: f'"{node[0]}"', text)
    if not re.match(r".*[ ,;\t]\{(?:'.*)?\}[ \t]*\n", top + "\n"):
        return text
    wanted = dialect.columns[2] if dialect.columns and dialect.columns[2:] else "weight"
    weight = re.compile(rf"'{re.escape(wanted)}': (?:np\.\w+\()?'?([^,}})']+)", re.IGNORECASE)
    other = re.search(r"\{.*?'(\w+)': (?:np\.\w+\()?-?\d", top)
    unclear = (other or wanted != "weight") and len(dialect.columns or "") != 2
    if unclear and not weight.search(text):
        raise InputError(
            f"{name}: no edge has {wanted!r}; pass --columns 1,2,{other[1] if other else 'NAME'} "
            "for the attribute that weighs them, or --columns 1,2 for none"
        )
    # networkx takes an edge without a weight to weigh 1.
    return re.sub(r"\{.*\}", lambda data: (weight.search(data[0]) or (0, "1"))[1], text)


def find_header(grid: Grid) -> int | None:
    """The row near the top, if any, whose names leave no doubt that edges follow."""
    for number, row in enumerate(grid.head[:20]):
        if not any(map(NUMBER.fullmatch, row.cells)) and (ends := _named_ends(row.cells, _ENDS)):
            below = {
                cell for other in grid.head if other.cells != row.cells for cell in other.cells
            }
            return None if below & {row.cells[end] for end in ends} else number
    return None


def take_header(grid: Grid) -> list[str] | None:
    """Drop the titles and the header of an edge list, and return the header's names."""
    if grid.dialect.header is None and (row := find_header(grid)) is not None:
        headers.drop_titles(grid, row)
        return headers.take_names(grid)
    if _named_ends(names := headers.commented_names(grid), _ENDS):
        return names
    if grid.dialect.header is None and grid.head[-1].width == 2 and _has_names(grid, [0, 1]):
        _refuse_possible_header(grid)
        return None
    return headers.take_header(grid, of_edges=True)


def _refuse_possible_header(grid: Grid) -> None:
    """Among pairs of words, only a word that comes up again is surely a node."""
    first, *rest = (row.cells for row in grid.head)
    others = [cell for row in rest for cell in row]
    if not rest or set(first) & set(others):
        return
    capitals = {cell[:1].isupper() for cell in others} ^ {cell[:1].isupper() for cell in first}
    if _named_ends(first, _TWINS) or len(set(others)) < len(others) or len(capitals) == 2:
        again = (rf"[\s,;|\"]{re.escape(cell)}(?![^\s,;|\"])" for cell in first)
        if not re.compile("|".join(again)).search(grid.text, grid.offset(grid.head[-1].last) - 1):
            raise grid.fault(
                0, f"{listed(first)} could be names or an edge; {headers.HEADER_OR_NOT}"
            )


def _named_ends(names: list[str], pairs: str) -> list[int] | None:
    """The one pair of columns whose names differ only in one of `pairs` of words."""
    spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name) for name in names[:_MOST_COLUMNS])
    words = [re.findall(r"[^\W\d]+|\d+", fold(name)) for name in spaced]
    known, found = set(pairs.split()), []
    for (m, left), (n, right) in combinations(enumerate(words), 2):
        unlike = [(a, b) for a, b in zip(left, right, strict=False) if a != b]
        if len(left) == len(right) and len(unlike) == 1:
            a, b = unlike[0]
            numbered_nodes = left[0] in ("node", "vertex") and f"{a}:{b}" in ("1:2", "a:b")
            if f"{a}:{b}" in known or f"{b}:{a}" in known or numbered_nodes:
                found.append((len(left), [n, m] if f"{b}:{a}" in known else [m, n]))
    found.sort()  # `source` and `target` go before `source label` and `target label`
    return found[0][1] if found and (len(found) == 1 or found[0][0] < found[1][0]) else None


def _columns(grid: Grid, header: list[str] | None, start: int) -> list[int]:
    """The places of the source, the target and, if there is one, the weight."""
    if wanted := grid.dialect.columns:
        if len(wanted) not in (2, 3):
            raise InputError(f"{grid.name}: an edge has two or three columns; {_COLUMNS}")
        attribute = header is None and grid.head[0].width == 3  # see `without_python`
        wanted = (
            [*wanted[:2], "3"] if attribute and wanted[2:] and wanted[2].isidentifier() else wanted
        )
        width = len(header) if header else grid.head[0].width
        return [headers.find_column(grid.name, header, width, name) for name in wanted]
    if header is None or len(header) > _MOST_COLUMNS:
        if header or grid.head[0].width - start > 3:
            raise grid.fault(
                0, f"{grid.head[0].width} values, where an edge has 2 or 3; {_COLUMNS}"
            )
        return list(range(start, max(grid.head[0].width, start + 2)))

    names = {n: fold(name) for n, name in enumerate(header) if n >= start}
    weights = [n for n in names if names[n] == "weight"]
    weights = weights or [n for n in names if _WEIGHT.fullmatch(names[n])]
    if not weights and len(names) == 3 and _THIRD.fullmatch(names[start + 2]):
        weights = [start + 2]
    others = [n for n in names if n not in weights]
    candidates = [name if n in others else "" for n, name in enumerate(header)]
    ends = _named_ends(candidates, _ENDS) or _named_ends(candidates, _TWINS)
    words = [n for n in others if _has_names(grid, [n])]
    if not ends and len(others) == 3 and len(words) == 2:  # the one number is the weight
        return [*words, *set(others) - set(words)] if not weights else [*words, *weights[:1]]
    ends = ends or (others if len(others) == 2 else None)
    if ends:
        numbers = [n for n in others if n not in ends + words and any(grid.column(n))]
        numbers = [n for n in numbers if not _NO_WEIGHT.fullmatch(names[n])]
        if len(weights) == 1 or not (weights or numbers):
            return ends + weights
    unknown = "weight" if ends else "source, the target and the weight"
    raise InputError(f"{grid.name}: which of {listed(header)} is the {unknown}? {_COLUMNS}")


def _has_names(grid: Grid, columns: list[int]) -> bool:
    """Whether most rows have a word in those columns. A few words among numbers are faults."""
    cells = zip(*map(grid.column, columns), strict=True)
    words = [any(cell and not NUMBER.fullmatch(cell) for cell in row) for row in cells]
    return 2 * sum(words) > len(words) and (words[-1] or len(words) >= 8)


def edge_list(grid: Grid, header: list[str] | None, start: int) -> Listing:
    """The rows below the header, whose first `start` columns are an index or are empty."""
    columns = _columns(grid, header, start)
    width = len(header) if header else max(grid.head[0].width, columns[1] + 1)
    names = [header[n] if header else f"column {n + 1}" for n in columns]
    weighted = f"weighted by {names[2]}" if names[2:] else "unweighted"
    grid.notes.insert(0, f"from {names[0]} to {names[1]}, {weighted}")
    if _has_names(grid, columns[:2]):
        listing = _named(grid, width, columns, names[:2] if header else None)
    else:
        values = Numbers(grid, width, columns).read()
        weights = values[:, 2].copy() if columns[2:] else np.ones(len(values), np.int8)
        require_nodes(grid, values[:, :2], 0, 2**63 - 1, "from 0")
        listing = numbered(grid, values[:, :2].astype(np.int64, copy=False), weights)
    if any(cell.casefold() == "directed" for row in grid.head for cell in row.cells[2:]):
        listing.mirrors = "other"  # Gephi's column Type
    return listing


def numbered(grid: Grid, ends: NDArray[Any], weights: NDArray[Any]) -> Listing:
    """Edges between numbers. The nodes are the numbers that appear, in ascending order."""
    if ends.max(initial=0) < 4 * ends.size:  # a table is quicker than a sort
        present = np.zeros(ends.max(initial=0) + 1, bool)
        present[ends] = True
        labels, places = np.flatnonzero(present), (present.cumsum(dtype=np.int32) - 1)[ends]
    else:
        labels, places = np.unique(ends, return_inverse=True)
    if not len(labels):
        raise InputError(f"{grid.name}: no edges; is it the right file?")
    first, last = int(labels[0]), int(labels[-1])
    counts = first <= 1 and last - first + 1 == len(labels)
    i, j = places.reshape(-1, 2).T
    return Listing(range(first, last + 1) if counts else labels.tolist(), i, j, weights, grid.fault)


def _named(grid: Grid, width: int, columns: list[int], header: list[str] | None) -> Listing:
    """Edges between names. The nodes take the order in which they first appear."""
    typed: dict[str, int] = defaultdict(count().__next__)
    reader, ends, weights = Numbers(grid, width, columns[2:]), [], []
    for lines, cells in grid.batches(width):
        names = cells[:, columns[:2]].ravel().tolist()
        ends.append(np.fromiter(map(typed.__getitem__, names), np.int32, len(names)))
        weights.append(reader.convert(lines, cells))
    index: dict[str, int] = defaultdict(count().__next__)
    plain = (unicodedata.normalize("NFC", name).replace("\xa0", " ").strip() for name in typed)
    places = np.array([index[name] for name in plain], np.int32)
    i, j = places[np.concatenate(ends)].reshape(-1, 2).T

    first = np.bincount(i, minlength=len(index))
    quoted = set(re.findall(r'"([^"]*+)"', grid.text)) if "#" in grid.text else ()
    for name, node in index.items():
        marked = " # " in name or (COMMENT.match(name) and first[node])
        if not name or name in (header or ()) or ERROR.fullmatch(name):
            problem = "is no node's name; correct it, or remove the row"
        elif marked and grid.dialect.comments is None and name not in quoted:
            problem = f"could hold a comment, or be a name; {_COMMENTS_OR_NOT}"
        else:
            continue
        raise grid.fault(int(np.argmax((i == node) | (j == node))), f"{name[:40]!r} {problem}")
    values = join(weights, 1)[:, 0] if columns[2:] else np.ones(len(i), np.int8)
    return Listing(list(index), i, j, values, grid.fault)


def require_nodes(grid: Grid, ends: NDArray[Any], low: int, high: int, span: str) -> None:
    bad = (ends < low) | (ends > high)
    if ends.dtype.kind == "f":
        bad |= np.rint(ends) != ends
    if bad.any():
        row, column = np.argwhere(bad)[0]
        node = str(ends[row, column]).removesuffix(".0")
        raise grid.fault(row, f"node {node} is out of range; use a whole number {span}")
