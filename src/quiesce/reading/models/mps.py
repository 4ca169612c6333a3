"""The MPS format, free or fixed."""

import re
from typing import NamedTuple

import numpy as np
from scipy import sparse

from quiesce.annealing.constrained.entries import Flags, Indices
from quiesce.golden.rotor.network import Floats
from quiesce.programs.program import Program
from quiesce.reading.models.words import Fault, Words

_UNSUPPORTED = {
    "SOS": "special ordered sets",
    "SETS": "special ordered sets",
    "QCMATRIX": "quadratic constraints",
    "QSECTION": "quadratic constraints, and objectives outside QUADOBJ or QMATRIX,",
    "CSECTION": "cones",
    "INDICATORS": "indicator constraints",
    "GENCONS": "general constraints",
    "PWLOBJ": "piecewise-linear terms",
    "SCENARIOS": "scenarios",
}
_ROW_SECTIONS = ("ROWS", "LAZYCONS", "USERCUTS")
_BARE = [*_ROW_SECTIONS, "COLUMNS", "RHS", "RANGES", "BOUNDS", "QUADOBJ", "QMATRIX", "ENDATA"]
_WITH_WORDS = "NAME|OBJSENSE|OBJSENS|OBJNAME|QCMATRIX|QSECTION|CSECTION"
_HEADING = re.compile(
    rf"\n(?:[ \t]*+({'|'.join([*_BARE, *_UNSUPPORTED, _WITH_WORDS])})(?=[ \t]*+\n)"
    rf"|({_WITH_WORDS})(?=[ \t]))",
    re.IGNORECASE,
)
_PULP_GOAL = re.compile(r"\s*\*SENSE:Max")  # all that PuLP says of it
_FIXED_LINE = re.compile(r" (..) (.{8})  (.{8})  (.{12})   (.{8})  (.{12}) *")
_SPACE = "\x01"  # stands for one inside a name
_GOALS = dict.fromkeys(["MIN", "MINIMIZE", "MINIMISE"], False)
_GOALS |= dict.fromkeys(["MAX", "MAXIMIZE", "MAXIMISE"], True)
_BOUND_TYPES = {  # the lower and the upper bound, which may be given or kept; and if it is whole
    "LO": ("given", "kept", False),
    "UP": ("kept", "given", False),
    "FX": ("given", "given", False),
    "LI": ("given", "kept", True),
    "UI": ("kept", "given", True),
    "MI": (-np.inf, "kept", False),
    "PL": ("kept", np.inf, False),
    "FR": (-np.inf, np.inf, False),
    "BV": (0.0, 1.0, True),
}


class _Lines(NamedTuple):
    """A section's words, with the place and the number of words of each line."""

    words: Words
    starts: Indices
    counts: Indices

    @classmethod
    def of(cls, words: Words, counts: tuple[int, ...], form: str) -> "_Lines":
        starts = np.flatnonzero(words.starts_line)
        lines = cls(words, starts, np.diff(starts, append=len(words.ids)))
        lines.field(0).refuse(~np.isin(lines.counts, counts), f"this line should hold {form}")
        return lines

    def field(self, at: int | Indices) -> Words:
        return self.words.part(self.starts + at)

    def only(self, kept: Flags) -> "_Lines":
        return _Lines(self.words, self.starts[kept], self.counts[kept])

    def pairs(self) -> tuple[Indices, Words, Words]:
        """The one or two pairs of a name and a number that end each line, and their lines."""
        lines = np.repeat(np.arange(len(self.starts)), self.counts // 2)
        second = np.diff(lines, prepend=-1) == 0
        at = (self.starts + self.counts % 2)[lines] + 2 * second
        return lines, self.words.part(at), self.words.part(at + 1)


def read(text: str) -> Program:
    maximise = _PULP_GOAL.match(text) is not None
    text = re.sub(r"\n\*.*", "\n", f"\n{text}\n")
    try:
        return _program(_sections(text), maximise)
    except Fault:
        if (joined := _joined_names(text)) is None:
            raise
        return _program(_sections(joined), maximise)


def _joined_names(text: str) -> str | None:
    """If the file is in fixed columns and has names with spaces, the text with those as words."""
    lines = text.split("\n")
    for at, line in enumerate(lines):
        if line.startswith(" ") and len(line.split()) > 1 and "'MARKER'" not in line:
            if not (fields := _FIXED_LINE.fullmatch(line.ljust(61))):
                return None
            lines[at] = " " + " ".join(f.strip().replace(" ", _SPACE) for f in fields.groups())
    return joined if _SPACE in (joined := "\n".join(lines)) else None


def _sections(text: str) -> dict[str, Words]:
    headings = list(_HEADING.finditer(text))
    ends = [heading.start() for heading in headings] + [len(text)]
    before = Words.of(text[: ends[0]], 0)
    before.refuse(before.ids >= 0, "an MPS file begins with NAME or ROWS, not {}")
    sections, line = {}, text.count("\n", 0, ends[0])
    for heading, end in zip(headings, ends[1:], strict=True):
        name, line = (heading[1] or heading[2]).upper(), line + 1
        words = Words.of(text[heading.end() : end], line)
        if name in _UNSUPPORTED and len(words.ids):
            raise Fault(line, f"{_UNSUPPORTED[name]} are not supported")
        if "ENDATA" in sections or name in sections:
            raise Fault(line, f"{name} comes twice, or after ENDATA")
        if name in ("NAME", "ENDATA"):
            stray = words.lines > line - (name == "ENDATA")
            words.refuse(stray, "{} is in no section")
        sections[name] = words
        line += text.count("\n", heading.end(), end)
    if missing := [name for name in ("ENDATA", "ROWS", "COLUMNS") if name not in sections]:
        raise Fault(max(line, 1), f"there is no {missing[0]}; is the file whole?")
    return sections


def _places(words: Words, names: dict[str, int], section: str) -> Indices:
    places = words.map(lambda word: names.get(word, -1), np.int32)
    words.refuse(places < 0, "{} is not in " + section)
    return places


def _refuse_repeats(words: Words, keys: Indices) -> None:
    order = np.argsort(keys, kind="stable")
    words.part(order[1:]).refuse(np.diff(keys[order]) == 0, "{} is given a second value")


def _refuse_second_set(names: Words) -> None:
    names.refuse(names.ids != names.ids[:1], "{} names a second set of values; keep one")


def _program(sections: dict[str, Words], maximise: bool) -> Program:
    def section(name: str) -> Words:
        return sections.get(name) or Words.of("")

    for goal in (sections[name] for name in ("OBJSENSE", "OBJSENS") if name in sections):
        goal.refuse(goal.map(lambda word: word.upper() not in _GOALS, bool), "{} is not MIN or MAX")
        goal.refuse(np.arange(len(goal.ids)) > 0, "{} is a second goal")
        maximise = any(_GOALS[word.upper()] for word in goal.strings())

    rows: dict[str, int] = {}
    types: list[str] = []
    for name in _ROW_SECTIONS:
        lines = _Lines.of(section(name), (2,), "N, L, G or E, and a row's name")
        for at, (kind, row) in enumerate(
            zip(*(lines.field(k).strings() for k in (0, 1)), strict=True)
        ):
            if kind.upper() not in ("N", "L", "G", "E"):
                raise lines.field(0).fault(at, "a row's type is N, L, G or E, not {}")
            if rows.setdefault(row, len(types)) < len(types):
                raise lines.field(1).fault(at, "two rows are named {}")
            types.append(kind.upper())
    kinds = np.array(types, "U1")
    objective = np.r_[_places(section("OBJNAME"), rows, "ROWS"), np.flatnonzero(kinds == "N")][:1]

    variables, entries, marked = _columns(sections["COLUMNS"], rows)
    terms = [
        _Lines.of(section(name), (3,), "two columns and a number")
        for name in ("QUADOBJ", "QMATRIX")
    ]
    # Pyomo leaves a variable out of COLUMNS if it is in quadratic terms alone.
    variables += [name for lines in terms for k in (0, 1) for name in lines.field(k).firsts()[0]]
    columns = {name: at for at, name in enumerate(dict.fromkeys(variables))}
    n = len(columns)
    matrix = sparse.csr_array(entries, (len(rows), n))
    quadratic = _quadratic(terms[0], columns, True) + _quadratic(terms[1], columns, False)

    sides, ranges = (_row_values(section(name), rows) for name in ("RHS", "RANGES"))
    sides = np.where(np.isnan(sides), 0, sides)
    widths = np.where(np.isnan(ranges), np.where(kinds == "E", 0, np.inf), np.abs(ranges))
    below = (kinds == "L") | ((kinds == "E") & (ranges < 0))
    with np.errstate(invalid="ignore"):
        lower = np.where(below, np.where(np.isinf(widths), -np.inf, sides - widths), sides)
        upper = np.where(below, sides, np.where(np.isinf(widths), np.inf, sides + widths))
    lows, highs, integral = _bounds(
        section("BOUNDS"), columns, np.pad(marked, (0, n - len(marked)))
    )
    kept = kinds != "N"
    return Program.of(
        matrix[objective].sum(axis=0),
        quadratic,
        matrix[kept],
        lower[kept],
        upper[kept],
        lows=lows,
        highs=highs,
        integral=integral,
        offset=0 - sides[objective].sum(),
        maximise=maximise,
        variables=[name.replace(_SPACE, " ") for name in columns],
        constraints=[
            name.replace(_SPACE, " ") for name, keep in zip(rows, kept, strict=True) if keep
        ],
    )


def _columns(
    words: Words, rows: dict[str, int]
) -> tuple[list[str], tuple[Floats, tuple[Indices, Indices]], Flags]:
    """The variables, the matrix's entries, and which variables lie between integer markers."""
    lines = _Lines.of(words, (3, 5), "a column, and one or two pairs of a row and a number")
    is_marker = lines.field(1).map("'MARKER'".__eq__, bool) & (lines.counts == 3)
    markers = lines.only(is_marker).field(2)
    steps = markers.map(lambda word: {"'INTORG'": 1, "'INTEND'": -1}.get(word, 9), int)
    markers.refuse(~np.isin(np.cumsum(steps), (0, 1)), "markers are 'INTORG', then 'INTEND'")
    inside, lines = (np.cumsum(is_marker) % 2 == 1)[~is_marker], lines.only(~is_marker)
    variables, columns = lines.field(0).firsts()
    lines.field(0).refuse(np.diff(columns, prepend=0) < 0, "the lines of {} are not together")
    marked = np.zeros(len(variables), bool)
    marked[columns] = inside
    lines.field(0).refuse(marked[columns] != inside, "{} is both inside and outside the markers")
    at, names, numbers = lines.pairs()
    places = _places(names, rows, "ROWS")
    _refuse_repeats(names, columns[at] * len(rows) + places)
    return variables, (numbers.numbers(), (places, columns[at])), marked


def _row_values(words: Words, rows: dict[str, int]) -> Floats:
    """Each row's number in RHS or RANGES, or NaN."""
    lines = _Lines.of(words, (2, 3, 4, 5), "a name, and one or two pairs of a row and a number")
    _refuse_second_set(lines.only(lines.counts % 2 == 1).field(0))
    _, names, numbers = lines.pairs()
    places, values = _places(names, rows, "ROWS"), np.full(len(rows), np.nan)
    _refuse_repeats(names, places)
    values[places] = numbers.numbers(infinite=True)
    return values


def _quadratic(lines: _Lines, columns: dict[str, int], triangle: bool) -> sparse.csr_array:
    """The terms of ½ xᵀQx, from one triangle of Q or from all of it."""
    i, j = (_places(lines.field(k), columns, "COLUMNS").astype(np.int64) for k in (0, 1))
    first, second = (np.minimum(i, j), np.maximum(i, j)) if triangle else (i, j)
    _refuse_repeats(lines.field(1), first * len(columns) + second)
    values = lines.field(2).numbers() / np.where(triangle & (i != j), 1, 2)
    return sparse.csr_array((values, (i, j)), (len(columns),) * 2)


def _bounds(words: Words, columns: dict[str, int], marked: Flags) -> tuple[Floats, Floats, Flags]:
    """A marked variable with no bound at all is binary. The last word on a bound holds."""
    lines = _Lines.of(words, (2, 3, 4), "a bound's type, a name, a column and a number")
    types = lines.field(0)
    semi = types.map(lambda word: word.upper() in ("SC", "SI"), bool)
    types.refuse(semi, "semi-continuous variables are not supported")
    types.refuse(types.map(lambda w: w.upper() not in _BOUND_TYPES, bool), "{} is no type of bound")
    rules = np.array(list(_BOUND_TYPES.values()), object)
    kinds = types.map(lambda word: list(_BOUND_TYPES).index(word.upper()), np.int8)
    valued = (rules == "given").any(axis=1)[kinds]
    types.refuse(valued & (lines.counts == 2), "a bound of type {} needs a number")
    ends_in_column = lines.field(lines.counts - 1).map(columns.__contains__, bool)
    named = (lines.counts == 4) | ((lines.counts == 3) & ~valued & ends_in_column)
    _refuse_second_set(lines.only(named).field(1))
    places, numbered = _places(lines.field(1 + named), columns, "COLUMNS"), lines.counts > 2 + named
    numbers = np.zeros(len(places))
    numbers[numbered] = lines.field(lines.counts - 1).part(numbered).numbers(infinite=True)

    lows, highs, integral = np.zeros(len(marked)), np.where(marked, 1, np.inf), marked.copy()
    highs[places] = np.inf
    for side, bounds in enumerate((lows, highs)):
        changed = (rules[:, side] != "kept")[kinds]
        bounds[places[changed]] = np.where(valued, numbers, rules[kinds, side])[changed]
    integral[places[rules[:, 2].astype(bool)[kinds]]] = True
    return lows, highs, integral
