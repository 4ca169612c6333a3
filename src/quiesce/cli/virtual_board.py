"""quiesce virtual-board: a simulated board for the `board` engine to talk to."""

import argparse
import contextlib
import logging
import shlex
import threading

from quiesce.boards.virtual import NoisyLine, VirtualBoard

log = logging.getLogger(__name__)


def run(args: argparse.Namespace) -> int:
    wires = NoisyLine(args.faults, 2 * args.seed), NoisyLine(args.faults, 2 * args.seed + 1)
    with VirtualBoard(args.core, *wires) as board, contextlib.suppress(KeyboardInterrupt):
        print(board.port, flush=True)
        trial = shlex.join(
            ["quiesce", "verify", args.core, "--engine", "board", "--port", board.port]
        )
        log.info("in another terminal, try: %s\nCtrl-C stops the board", trial)
        threading.Event().wait()
    log.info("%d faults injected", sum(wire.faults for wire in wires))
    return 0
