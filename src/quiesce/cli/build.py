"""quiesce build: a bitstream of a core for a board."""

import argparse
from pathlib import Path

from quiesce.boards.flow import build


def run(args: argparse.Namespace) -> int:
    if args.program:
        build.loader()  # if it is missing, say so before the wait
    name = f"{Path(args.core).stem}-{args.board}"
    out = args.out or Path("build", name)
    settings = {"clock_mhz": args.clock, "baud": args.baud, "seed": args.seed, "force": args.force}
    result = build.build(args.core, args.board, out, name=name, **settings)
    cost = result.cost
    print(result.bitstream)
    print(f"clock {result.clock_mhz:g} MHz; post-route Fmax {cost.fmax_mhz:g} MHz")
    print(f"LUT4 {cost.lut4}, FF {cost.ff}, block RAM {cost.bram}, DSP {cost.dsp}, with the link")
    if args.program:
        build.program(result.bitstream, args.board)
        print("programmed")
    return 0
