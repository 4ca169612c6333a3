"""quiesce topk"""

import argparse
import json
import math
from typing import Any

from quiesce._support.errors import InputError
from quiesce.cli import options
from quiesce.reading import read_lists
from quiesce.reporting import plots
from quiesce.selection.soft import soft_topk
from quiesce.selection.topk import TopK, topk

# The options that soft weights have no use for, with their defaults.
_HARD: dict[str, Any] = {
    "ranked": False,
    "values": False,
    "skip_nans": False,
    "distance": 0,
    "step": 1,
}
_HARD |= dict.fromkeys(["ids", "threshold", "schedule", "gain", "plot"])


def run(args: argparse.Namespace) -> int:
    chosen = {name: getattr(args, name) for name in _HARD if getattr(args, name) != _HARD[name]}
    if args.temperature is not None and (clash := set(chosen.items()) - {("schedule", "fast")}):
        names = ", ".join(sorted(f"--{name.replace('_', '-')}" for name, _ in clash))
        raise InputError(f"--temperature weighs every key; drop {names}")
    if args.plot:
        plots.check_destination(args.plot, args.force)
    keys = read_lists(args.file, options.dialect(args), missing=args.skip_nans)
    shared = {"engine": args.engine, "core": args.core, "largest": not args.smallest}
    result: Any

    if args.temperature is not None:
        result = soft_topk(keys, args.k, args.temperature, **shared)
        answer = {"weights": result.weights.tolist()}
        lines = [" ".join(f"{weight:.6f}" for weight in row) for row in answer["weights"]]
    else:
        ids = read_lists(args.ids, options.dialect(args)) if args.ids else None
        ids = ids[0] if ids is not None and len(ids) == 1 else ids
        passed = {name: chosen[name] for name in chosen.keys() - {"values", "ids", "plot"}}
        result = topk(keys, args.k, ids=ids, trace=bool(args.plot), **passed, **shared)
        answer, lines = _winners(result, args)
        if args.plot:
            result.plot(args.plot, args.force)

    if args.json:
        clocks = {} if result.cycles is None else {"cycles": result.cycles}
        print(json.dumps({**answer, "steps": result.steps.tolist(), **clocks}))
    else:
        print("\n".join(lines))
    return int(None in answer.get("winners", []))


def _winners(result: TopK, args: argparse.Namespace) -> tuple[dict[str, Any], list[str]]:
    """The JSON's entries, and the lines. A list that is undecided has null in place of each."""
    names = {"winners": "indices"} | {
        name: name for name in ("ids", "values") if getattr(args, name)
    }
    answer: dict[str, Any] = {key: result.each(name) for key, name in names.items()}
    words = answer.get("ids", answer["winners"])
    if args.values:
        answer["values"] = [row and list(map(_printable, row)) for row in answer["values"]]
        pairs = zip(words, answer["values"], strict=True)
        words = [row and list(map("{}:{}".format, row, values)) for row, values in pairs]
    if args.threshold is not None or args.distance or args.skip_nans:
        answer["count"] = result.count.tolist()
    return answer, ["undecided" if row is None else " ".join(map(str, row)) for row in words]


def _printable(value: Any) -> Any:
    """JSON has no infinities and no long doubles, so those are text."""
    return value if isinstance(value, int | float) and math.isfinite(value) else str(value)
