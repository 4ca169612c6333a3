"""quiesce recall"""

import argparse
import json
import logging
from typing import Any

from quiesce.cli import options
from quiesce.learning.machine import Machine
from quiesce.learning.roles import Roles
from quiesce.reading import read_table

log = logging.getLogger(__name__)


def run(args: argparse.Namespace) -> int:
    machine = Machine.load(args.model)
    table = read_table(args.file, options.dialect(args))
    inputs, targets = Roles.for_recall(args.file, table, Roles.of(machine)).split(table)
    outputs = machine.recall(inputs, args.engine, args.core)
    answer: dict[str, Any] = {"outputs": outputs.tolist()}
    if targets.size:
        answer["error"] = machine.outputs.error(outputs, targets)
        log.info("error %.3f%% of the output range", 100 * answer["error"])
    if args.json:
        print(json.dumps(answer))
    else:
        print("\n".join(",".join(map(repr, row)) for row in answer["outputs"]))
    return 0
