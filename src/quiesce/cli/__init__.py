"""The command line. `options` parses it, and each command is a module with `run(args)`.

Only the command that runs is imported, so `--help` loads neither NumPy nor Amaranth.
"""

import atexit
import contextlib
import importlib
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from quiesce._support.errors import InputError, ToolError
from quiesce.cli.options import parse

_INTERRUPTED, _BROKEN_PIPE = 130, 141  # as shells report SIGINT and SIGPIPE


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and turn each expected failure into one message and an exit status."""
    _open_closed_streams()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("quiesce").setLevel(logging.INFO if sys.stderr.isatty() else logging.WARNING)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        if port := getattr(args, "port", None):
            os.environ["QUIESCE_PORT"] = port
        command = importlib.import_module(f"quiesce.cli.{args.command.replace('-', '_')}")
        status: int = command.run(args)
        sys.stdout.flush()
    except InputError as error:
        return _fail(str(error), 2)
    except ToolError as error:
        return _fail(str(error), 1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except OSError as error:
        return _fail(f"{error.filename or 'output'}: {error.strerror or error}", 2)
    except MemoryError:
        return _fail("out of memory; try a smaller job", 1)
    except KeyboardInterrupt:
        return _fail("interrupted", _INTERRUPTED)
    return status


def program() -> NoReturn:
    """The `quiesce` command. After Ctrl-C it does not wait for a thread that is compiling."""
    status = main()
    if status == _INTERRUPTED and threading.active_count() > 1:
        atexit._run_exitfuncs()
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os._exit(status)
    sys.exit(status)


def _open_closed_streams() -> None:
    """Python sets a standard stream that the shell closed to None."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115  (open until the exit)


def _fail(message: str, status: int) -> int:
    print(f"quiesce: {message}", file=sys.stderr)
    return status
