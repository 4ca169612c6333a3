"""quiesce explore"""

import argparse

from quiesce import reading
from quiesce._support import extras
from quiesce._support.errors import InputError
from quiesce.cli import anneal, options
from quiesce.explorer import pool, summary
from quiesce.explorer.budget import Budget
from quiesce.explorer.search import Search
from quiesce.explorer.workloads import (
    GraphWorkload,
    ListWorkload,
    ModelWorkload,
    Workload,
    built_in,
)
from quiesce.golden.core import Core
from quiesce.kinds import load_core
from quiesce.learning.machine import Machine
from quiesce.programs.graphs import bisection, colouring
from quiesce.reading import models
from quiesce.sim.engines import compiled, simulators


def run(args: argparse.Namespace) -> int:
    extras.require("plot", "exploring")
    if not args.scheduler:
        _require_tools()

    workload = _workload(load_core(args.core), args)
    summary.check_folder(args.out, args.force)
    workers = pool.remote(args.scheduler) if args.scheduler else pool.local(args.jobs or None)
    with workers as running:
        search = Search(workload, Budget(args.error, args.loss, args.latency), args.board, running)
        search.run()
    report = summary.write(search, args.out, args.force)
    print(*summary.verdict(search), f"report: {report}", sep="\n")
    if search.chosen is None:
        return 1
    print(f"core: {args.out / summary.CORE_FILE}")
    return 0


def _require_tools() -> None:
    """Name a missing tool now, and not after minutes of searching."""
    extras.require("build", "exploring")
    simulators.python_library()
    simulators.simulator_version("icarus")
    compiled.compiler()


def _workload(core: Core, args: argparse.Namespace) -> Workload:
    dialect = options.dialect(args)
    if args.table and not args.model:
        raise InputError("--table holds a model's inputs; pass --model too")
    if args.lists:
        if args.k is None:
            raise InputError("--lists needs -k, the number of winners")
        return ListWorkload(core, reading.read_lists(args.lists, dialect), args.k)
    if args.graph:
        if args.format in models.FORMATS or bool(args.colours) != (args.problem == "colouring"):
            raise InputError("explore takes a bisection, or a colouring with --colours Q")
        if args.problem in anneal.PARTITIONS:
            purpose = f"find a {args.problem}"
            problem = reading.read_problem(args.graph, args.format, "cut", dialect, False, purpose)
            edges = problem.terms
            bits = colouring(edges, args.colours) if args.colours else bisection(edges)
            return GraphWorkload(core, problem, args.sweeps, bits)
        problem = reading.read_problem(args.graph, args.format, args.problem, dialect)
        return GraphWorkload(core, problem, args.sweeps)
    if args.model:
        table = reading.read_table(args.table, dialect).values if args.table else None
        return ModelWorkload(core, Machine.load(args.model), table)
    return built_in(core, args.k, args.sweeps)
