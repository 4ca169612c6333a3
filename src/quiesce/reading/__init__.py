"""Users' files: tables of numbers, and graphs. docs/datasheets/files.md describes the formats.

Three rules hold throughout. No row or cell is dropped on a guess. A header's names decide what
the columns are. Where two readings differ, the message names the doubt and its option.

`source` turns a file into text or an array, `grid` and `delimiters` split text into cells, `header`
finds the names and `numbers` converts the rest. `tables` and `graphs` are built on those.
"""

from quiesce.reading.dialect import Dialect
from quiesce.reading.graphs import read_problem, read_problems
from quiesce.reading.header import fold
from quiesce.reading.tables import DataTable, read_lists, read_table

__all__ = [
    "DataTable",
    "Dialect",
    "fold",
    "read_lists",
    "read_problem",
    "read_problems",
    "read_table",
]
