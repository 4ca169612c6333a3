"""quiesce export: a core as Verilog, with constraints and descriptions for other tools."""

import argparse
import re
from dataclasses import fields
from pathlib import Path
from typing import Any

from quiesce._support.errors import InputError
from quiesce.exporting import export
from quiesce.golden.kwta.frames import Frames


def _frames(asked: bool, settings: dict[str, Any]) -> Frames | None:
    if asked and "k" not in settings:
        raise InputError("--frames needs -k, the most winners of a frame")
    if settings and not asked:
        raise InputError("-k and the other settings of a frame need --frames")
    return Frames(**settings) if asked else None


def run(args: argparse.Namespace) -> int:
    name = args.name
    if name is None:
        name = "quiesce_" + re.sub(r"[^A-Za-z0-9]+", "_", Path(args.core).stem)
    out = args.out or Path("build", name)
    chosen = {k: v for k, v in vars(args).items() if k not in ("command", "core", "name", "out")}
    settings = {f.name: chosen.pop(f.name) for f in fields(Frames) if f.name in chosen}
    chosen["frames"] = _frames(chosen["frames"], settings)
    for path in export(args.core, name, out, **chosen):
        print(path)
    return 0
