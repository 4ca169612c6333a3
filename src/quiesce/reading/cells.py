"""What the text of a cell can be."""

import re
from itertools import islice, zip_longest

# With either decimal mark. Thousands come in threes, so a date or a telephone number is no number.
NUMBER = re.compile(
    r"\s*[-+−]?(?:(?:(?:\d+|\d{1,3}(?:[.,'’ \xa0\u2009\u202f]\d{3})+)(?:[.．]\d*|,\d+)?|[.,]\d+)"
    r"(?:e[-+−]?\d+)?|inf|infinity)\s*",
    re.IGNORECASE,
)
MISSING = re.compile(r"\s*(?:[-+]?nan|#?n/?a|<na>|null|none|\?|)\s*", re.IGNORECASE)
# A spreadsheet's errors start with # in every language: #N/D, #WERT!, #Н/Д, #NV, #####.
_ERROR = r"#(?:[^\sa-z]+[!?]|\w/\w|DIV/0|NV|NB|YOK|BRAK)"
ERROR = re.compile(rf"{_ERROR}|#{{3,6}}")
COMMENT = re.compile(rf"(?!(?:{_ERROR}|#\d+)$)(?:[#%]+|//|```\w*)")  # the mark that may start one
REMARK = re.compile(r"\s#+")  # and the mark that may end a row


def is_word(cell: str) -> bool:
    return not (NUMBER.fullmatch(cell) or MISSING.fullmatch(cell))


def numeric_columns(rows: list[list[str]]) -> list[int]:
    """Those of the first 200 columns that have numbers and no words; or else no more words."""
    columns = islice(zip_longest(*rows, fillvalue=""), 200)
    counts = [(sum(map(bool, map(NUMBER.fullmatch, c))), sum(map(is_word, c))) for c in columns]
    mostly = [place for place, (numbers, words) in enumerate(counts) if numbers >= max(words, 1)]
    return [place for place in mostly if not counts[place][1]] or mostly
