"""quiesce estimate: a core's LUTs, RAMs and multipliers on a family of FPGAs."""

import argparse
import dataclasses
import json

from quiesce.estimating import estimate


def run(args: argparse.Namespace) -> int:
    result = estimate(args.core, args.family)
    print(json.dumps(dataclasses.asdict(result)) if args.json else result)
    return 0
