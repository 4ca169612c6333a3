"""The options of every command. Nothing that is slow to import belongs here."""

import argparse
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from quiesce import engines
from quiesce._support.errors import InputError
from quiesce.boards.catalog import BAUD, BOARDS

if TYPE_CHECKING:
    from quiesce.reading import Dialect

_CORE_HELP = "a preset's name or a TOML file"


def _natural(text: str) -> int:
    """An argument type: a whole number, zero or more."""
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number from 0, not {text!r}")
    return int(text)


def _fraction(text: str) -> float:
    """An argument type: 0.009 or 0.9%."""
    value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not (math.isfinite(value) and 0 <= value < 1):
        raise argparse.ArgumentTypeError(f"write a share as in 0.009 or 0.9%, not {text!r}")
    return value


def _number(text: str) -> float:
    """An argument type: a number, or a fraction such as 1/16. An integer stays exact."""
    try:
        top, _, bottom = text.partition("/")
        if bottom:
            return float(top) / float(bottom)
        return int(text) if text.lstrip("+-").isdecimal() else float(text)
    except (ValueError, ZeroDivisionError):
        raise argparse.ArgumentTypeError(f"must be a number, not {text!r}") from None


def _engine(text: str) -> engines.Engine:
    try:
        return engines.from_argument(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _add_engine(parser: argparse.ArgumentParser) -> None:
    """--engine, --core, --port and --json, for a command that computes."""
    add = parser.add_argument
    add(
        "--engine",
        type=_engine,
        default="fixed",
        help="float, fixed (the default), rtl, cocotb, board, or a Python file that sets `engine` "
        "to your own transport",
    )
    add("--core", help=f"{_CORE_HELP}; default: one sized to the input")
    _add_port(parser)
    add("--json", action="store_true", help="print the result as JSON")


def _add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace any file that is in the way")


def _add_port(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", help="the board's serial port; default: $QUIESCE_PORT")


def _add_problem(parser: argparse._ActionsContainer) -> None:
    """Options that say what a graph file holds, and what to make of it."""
    add = parser.add_argument
    formats = "rudy biqmac orlib dimacs qbsolv metis mtx coo edges matrix lp mps opb cnf wcnf"
    kinds = "cut qubo ising bisection colouring"
    add("--format", choices=formats.split(), help="default: as the file shows")
    add("--problem", choices=kinds.split(), help="default: as the file shows")
    add("--repeats", choices=["once", "sum"], help="how an edge that is given twice counts")
    add("--colours", "--colors", type=_natural, metavar="Q", help="for --problem colouring")


def _add_dialect(parser: argparse.ArgumentParser) -> None:
    """Options that settle an ambiguous file."""
    add = parser.add_argument_group("for a file that can be read in two ways").add_argument
    either = argparse.BooleanOptionalAction
    add("--delimiter", choices=[",", ";", "|", "tab", "space"], metavar="SEP")
    add("--decimal", choices=["point", "comma"], help="the decimal mark")
    add("--skip", type=_natural, default=0, metavar="N", help="ignore the first N lines")
    add("--header", action=either, help="the first row holds names")
    add("--index", action=either, help="the first column labels the rows")
    add(
        "--columns",
        type=lambda text: text.split(","),
        metavar="A,B,…",
        help="those to read, by name or number; of edges, the source, target and weight",
    )
    add("--comments", action=either, help="#, %% and // start comments")
    add("--encoding", metavar="NAME", help="of text that is not UTF-8, UTF-16 or Windows-1252")
    add("--sheet", help="a workbook's sheet, by name or number")


def _topk(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", help="a table with one list per row (one column is one list), or - for stdin")
    add("-k", type=int, required=True, help="how many winners each list has")
    add("--smallest", action="store_true", help="pick the smallest instead")
    add("--ranked", action="store_true", help="print the best winner first")
    add("--values", action="store_true", help="print each winner as INDEX:VALUE")
    add("--ids", metavar="FILE", help="a table of integers that name the keys; printed for indices")
    add("--temperature", type=float, metavar="T", help="print soft weights, which sum to K")
    add = parser.add_argument_group("to leave keys out").add_argument
    add("--threshold", type=_number, metavar="X", help="winners are at least as good as X")
    add(
        "--distance",
        type=_natural,
        default=0,
        metavar="N",
        help="no key within N places beats a winner",
    )
    add("--skip-nans", action="store_true", help="NaNs and empty cells cannot win")
    add = parser.add_argument_group("for the paper's network").add_argument
    add(
        "--schedule", choices=["fast", "paper"], help="default: fast, unless these options are used"
    )
    add("--step", type=_number, default=1, help="hλ: 1 (the default), 1/2, 1/4 and so on")
    add("--gain", type=_number, help="λ, a power of two; default: four times the core's capacity")
    add("--plot", type=Path, metavar="PICTURE", help="draw the first four lists' races")
    _add_force(parser)
    _add_engine(parser)
    _add_dialect(parser)


def _anneal(parser: argparse.ArgumentParser) -> None:
    add, or_limit = parser.add_argument, "or what --time-limit allows"
    add("file", help="a graph, QUBO or Ising file; an LP, MPS, OPB, CNF or WCNF model; or -")
    add("--time-limit", type=float, metavar="SECONDS", help="for the whole command")
    parser.set_defaults(started=time.perf_counter())  # so the limit covers the imports too
    add(
        "--sweeps",
        type=int,
        help=f"sweeps per read; default: 100 (1000 with constraints), {or_limit}",
    )
    add(
        "--reads",
        type=int,
        help=f"independent anneals; default: 1 (64 with constraints), {or_limit}",
    )
    add("--target", type=float, metavar="VALUE", help="stop once a read is this good")
    add("--bound", action="store_true", help="also prove how far from optimal the best can be")
    add("--seed", type=int, default=0, help="default: 0")
    add("--plot", type=Path, metavar="PICTURE", help="draw the best value against time")
    add("--emit", type=Path, metavar="JOB", help="also write the job, for the C driver of --core")
    _add_force(parser)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, help="threads; default: one a core")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler")
    _add_problem(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    usual = "the default for a cut, and for an OR-Library file"
    add("--maximise", "--maximize", action="store_true", default=None, help=usual)
    usual = "the default for a QUBO or an Ising problem"
    add("--minimise", "--minimize", action="store_false", dest="maximise", help=usual)
    _add_engine(parser)
    _add_dialect(parser)


def _learn(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="xor|sine|FILE", help="a task, or a table with one case a row (-: stdin)")
    add(
        "--target",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a column to predict, by name or by number from 1; may be repeated; default: the last",
    )
    add("--test", metavar="FILE", help="a table to measure the test error on")
    add("--save", type=Path, metavar="MODEL", help="write the model here")
    add("--plot", type=Path, metavar="PICTURE", help="draw the fit and the learning curve")
    add("--seed", type=_natural, default=0, help="default: 0")
    add("--epochs", type=_natural, help="the most passes over the rows; default: 2000")
    add("--hidden", type=_natural, help="hidden units; default: chosen from the table")
    add("--dim", type=_natural, help="components of a unit; default: the core's, or 2")
    add("--holdout", type=float, help="the fraction of rows that only choose the best weights")
    add("--recipe", choices=["fast", "paper"], default="fast", help="default: fast")
    add("--force", action="store_true", help="replace any file, even by a part-trained model")
    _add_engine(parser)
    _add_dialect(parser)


def _recall(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="a file that `quiesce learn --save` wrote")
    add("file", help="a table of inputs, with or without targets, one case a row (-: stdin)")
    _add_engine(parser)
    _add_dialect(parser)


def _fill(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="TABLE", help="a table with one case a row, and empty cells (-: stdin)")
    add(
        "--missing",
        action="append",
        metavar="MARKER,…",
        help="what stands for a gap in any column, beside an empty cell; may be repeated; "
        "default: NA, ? and their like among numbers",
    )
    add(
        "--angle",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a column of directions in radians, by name or by number from 1; may be repeated",
    )
    add(
        "--exact",
        action=argparse.BooleanOptionalAction,
        help="the columns obey equations, with hardly any noise; default: found by a trial",
    )
    add("--seed", type=_natural, default=0, help="default: 0")
    add("--epochs", type=_natural, help="passes over the rows; default: from the table")
    add("--hidden", type=_natural, help="hidden units; default: from the table")
    _add_engine(parser)
    _add_dialect(parser)


def _verify(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("core", nargs="?", help=f"{_CORE_HELP}; default: kwta and rotor")
    add("--out", type=Path, default=Path("build/verify"), help="default: build/verify")
    add(
        "--engine",
        default="cocotb",
        help="cocotb (the default) compares every step; rtl, board, or a Python file that sets"
        " `engine` to your own transport, replays the self-test",
    )
    add("--sim", choices=["icarus", "verilator"], default="icarus", help="default: icarus")
    add("--seed", type=_natural, default=0, help="default: 0")
    add("--waves", action="store_true", help="also write the bench's waveforms")
    _add_force(parser)
    _add_port(parser)


def _export(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("core", help=_CORE_HELP)
    add("--name", help="the top module, and every file's stem; default: quiesce_CORE")
    add("--out", type=Path, metavar="DIR", help="default: build/NAME")
    add("--bench", action="store_true", help="add test vectors and a self-checking Verilog bench")
    add("--seed", type=_natural, default=0, help="the vectors' seed")
    add("--bus", choices=["axil", "wishbone"], help="add registers on this bus, and a C driver")
    add(
        "--user-bits",
        type=_natural,
        metavar="N",
        help="the width of TUSER; default: 8 with --bus, and else none",
    )
    add(
        "--clock",
        dest="clock_mhz",
        type=float,
        default=100,
        metavar="MHZ",
        help="the frequency in the timing constraints; default: 100",
    )
    add(
        "--bus-clock",
        dest="bus_clock_mhz",
        type=float,
        nargs="?",
        const=100,
        metavar="MHZ",
        help="give the bus a clock of its own; its frequency in the constraints is 100 by default",
    )
    add(
        "--force",
        action="store_true",
        help="replace files that no export wrote, or that you edited",
    )
    add = parser.add_argument_group("bare frames", argument_default=argparse.SUPPRESS).add_argument
    add("--frames", action="store_true", default=False, help="take keys alone, with no headers")
    add("-k", type=_natural, help="the most winners of a frame")
    add("--key-format", metavar="FORMAT", help="signed (the default), unsigned, int16, float32, …")
    add("--smallest", action="store_true", help="the smallest keys win")
    add("--frame-length", dest="length", type=_natural, metavar="N", help="ignore TLAST")
    add("--threshold", type=float, metavar="X", help="the value that a winner must reach")
    add("--distance", type=_natural, metavar="D", help="only local maxima within D win")
    add("--skip-nans", action="store_true", help="leave NaNs out")
    add("--positions", dest="ids", action="store_false", help="name winners by place, not by ID")


def _estimate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("core", help=_CORE_HELP)
    add(
        "--family",
        default="xilinx",
        type=str.lower,
        help="xilinx (7 series; the default), ultrascale, intel, lattice (or ecp5), ice40 or gowin",
    )
    add("--json", action="store_true", help="print it as JSON, with every cell")


def _build(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("core", help=_CORE_HELP)
    add("--board", choices=BOARDS, required=True)
    add("--out", type=Path, metavar="DIR", help="default: build/CORE-BOARD")
    add("--clock", type=float, metavar="MHZ", help="the core's clock; default: just under its Fmax")
    add("--baud", type=int, default=BAUD, help=f"the link's rate; default: {BAUD}")
    add("--seed", type=int, default=1, help="the placer's seed; default: 1")
    add("--program", action="store_true", help="load it with openFPGALoader")
    add("--force", action="store_true", help="replace files that are not build's")


def _virtual_board(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("core", help=_CORE_HELP)
    add(
        "--faults",
        type=float,
        default=0.0,
        metavar="RATE",
        help="the share of bytes that each wire drops, doubles or corrupts; default: 0",
    )
    add("--seed", type=int, default=0, help="the faults' seed; default: 0")


def _explore(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("core", help=f"the core to start from: {_CORE_HELP}")
    add("--out", type=Path, default=Path("build/explore"), help="default: build/explore")
    _add_force(parser)
    add("--board", choices=BOARDS, help="default: ECP5-85F, out of context")

    work = parser.add_argument_group("workload (default: a built-in one)")
    source = work.add_mutually_exclusive_group()
    source.add_argument("--lists", metavar="FILE", help="a table with one list per row")
    source.add_argument("--graph", metavar="FILE", help="a graph, QUBO or Ising file")
    source.add_argument("--model", metavar="FILE", help="a model saved by `quiesce learn`")
    work.add_argument("-k", type=_natural, help="winners in each list")
    work.add_argument("--sweeps", type=int, default=100, help="for a graph; default: 100")
    work.add_argument("--table", metavar="FILE", help="the model's inputs, then any targets")
    _add_problem(work)

    budget = parser.add_argument_group("budget (default: the workload's own)")
    budget.add_argument("--error", type=_fraction, help="against the float model, as in 0.5%%")
    budget.add_argument("--loss", type=_fraction, help="of solution quality, as in 0.9%%")
    budget.add_argument("--latency", type=_natural, metavar="CLOCKS")

    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=_natural, help="processes; default: one a core")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler")
    _add_dialect(parser)


def _papers(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, default=Path("build/papers"), help="default: build/papers")
    add("--plot", type=Path, metavar="PICTURE", help="also draw all the plots in one")
    _add_force(parser)


COMMANDS = {
    "topk": (_topk, "pick the K largest of each list"),
    "anneal": (_anneal, "solve a Max-Cut, QUBO or Ising problem"),
    "learn": (_learn, "train the continuous Boltzmann machine"),
    "recall": (_recall, "run a saved model on new inputs"),
    "fill": (_fill, "fill the empty cells of a table"),
    "verify": (_verify, "compare a core's RTL with its models"),
    "export": (_export, "write a core as Verilog, with a manifest"),
    "estimate": (_estimate, "count a core's LUTs, RAMs and multipliers on a family of FPGAs"),
    "build": (_build, "make a bitstream for a board"),
    "virtual-board": (_virtual_board, "serve a simulated board on a pseudo-terminal"),
    "explore": (_explore, "find the smallest core that meets a budget"),
    "papers": (_papers, "try each claim of both papers on the models and the RTL"),
    "doctor": (lambda parser: None, "list the tools, and what to install"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="quiesce",
        description="Two analog neural networks as verified fixed-point FPGA cores.",
        epilog="Exit status: 0 success, 1 a failed check or tool, 2 bad input.",
    )
    commands = parser.add_subparsers(
        title="commands", dest="command", metavar="COMMAND", required=True
    )
    for name, (add_options, summary) in COMMANDS.items():
        add_options(commands.add_parser(name, help=summary, description=summary))
    return parser.parse_args(argv or ["--help"])


def dialect(args: argparse.Namespace) -> "Dialect":
    """How to read the command's files. Each is then described in a line on standard error."""
    from quiesce.reading import Dialect

    logging.getLogger("quiesce.reading").setLevel(logging.INFO)
    names = {field.name for field in fields(Dialect)}
    return Dialect(**{name: value for name, value in vars(args).items() if name in names})
