"""quiesce fill"""

import argparse
import json
import re
import sys

from quiesce._support import progress
from quiesce.cli import options
from quiesce.learning.filling import TypedTable
from quiesce.reading.header import find_column


def run(args: argparse.Namespace) -> int:
    markers = args.missing and [
        marker.strip() for text in args.missing for marker in re.split(r"(?<!\d),|,(?!\d)", text)
    ]
    table = TypedTable(args.file, options.dialect(args), markers)
    width = table.cells.shape[1]
    angles = [find_column(args.file, table.header, width, name) for name in args.angle]
    names = ("exact", "hidden", "epochs", "seed", "engine", "core")
    with progress.bar(args.epochs or 0, "learning", "epoch") as bar:
        table.fill(
            angles,
            watch=lambda training: bar.update(len(training.curve) - bar.n),
            **{name: getattr(args, name) for name in names},
        )
    if args.json:
        rows, count = table.cells.tolist(), int(table.changed.sum())
        print(json.dumps({"header": table.header, "rows": rows, "filled": count}))
    else:
        sys.stdout.buffer.write(table.written())
    return 0
