"""quiesce anneal"""

import argparse
import functools
import json
import sys
from collections.abc import Callable
from typing import Any

from quiesce._support.errors import InputError
from quiesce._support.files import check_destination, write_atomically
from quiesce.annealing.options import time_left
from quiesce.annealing.spins import anneal
from quiesce.cli import options, report
from quiesce.cli.report import Reads
from quiesce.driver.jobs import is_job_file, job_file
from quiesce.programs.graphs import GraphProblem, bisection, colouring
from quiesce.programs.program import Program
from quiesce.reading import models, read_problem, read_problems
from quiesce.reporting import plots

PARTITIONS = ("bisection", "colouring")
_MOST_PLOTS = 40

Solver = Callable[[dict[str, Any]], Reads]  # of one problem, given the options of `anneal`


def run(args: argparse.Namespace) -> int:
    if args.plot:
        plots.check_destination(args.plot, args.force)
    solvers = _solvers(args)
    if args.emit:
        _check_emit(args, len(solvers))
    if args.plot and len(solvers) > _MOST_PLOTS:
        raise InputError(f"--plot draws at most {_MOST_PLOTS} problems, not {len(solvers)}")
    names = ("sweeps", "reads", "seed", "engine", "core", "workers", "scheduler")
    chosen = {name: getattr(args, name) for name in names} | {"trace": bool(args.plot)}
    answers, drawn = [], []
    for done, solver in enumerate(solvers):
        share = args.time_limit and time_left(args.time_limit, args.started) / (len(solvers) - done)
        reads = solver(chosen | {"time_limit": share})
        answers.append(answer := report.answer(reads))
        if args.emit and not reads.interrupted:
            write_atomically(args.emit, _job_file(reads))
        if answer["best"] is None:
            report.complain(answer)
        elif not args.json:
            print(f"problem {done + 1}: " * (len(solvers) > 1), end="")
            print(*report.lines(reads, answer), sep="\n")
        if args.plot and answer["best"] is not None:
            drawn.append(report.plot(reads))
        if reads.interrupted:
            break
    if args.json:
        print(json.dumps(answers if len(solvers) > 1 else answers[0]))
    if drawn:
        plots.save(drawn, args.plot)
    if reads.interrupted:
        raise KeyboardInterrupt
    return int(answer["best"] is None)


def _check_emit(args: argparse.Namespace, problems: int) -> None:
    """Refuse, before the anneal, a job that could not be written."""
    if args.plot and args.plot.resolve() == args.emit.resolve():
        raise InputError("--emit and --plot need a file each")
    if args.core is None:
        raise InputError("a job runs on one core alone: with --emit, name the exported --core")
    if args.engine == "float":
        raise InputError("no core gives the float engine's result: with --emit, use another")
    if problems != 1:
        raise InputError(f"--emit takes one problem, but the file holds {problems}")
    check_destination(args.emit, is_job_file, args.force)


def _job_file(reads: Reads) -> bytes:
    """The job for the C driver, whose energies then come out in the problem's own terms."""
    run, (slope, origin) = reads.run, reads.line
    scale = run.energy_scale and (slope * run.energy_scale[0], slope * run.energy_scale[1] + origin)
    return job_file(run.core, run.job, run.places, scale)


def _solvers(args: argparse.Namespace) -> list[Solver]:
    """One for each problem. A job for the C driver is not presolved, so it has the file's spins."""
    if (args.colours is not None) != (args.problem == "colouring") or args.colours == 0:
        raise InputError("--problem colouring and --colours Q go together, with Q from 1")
    dialect, format = options.dialect(args), args.format or models.format_of(args.file)
    constrained = format in models.FORMATS or args.problem in PARTITIONS
    if constrained and (args.bound or args.target is not None):
        raise InputError("--bound and --target are for cut, QUBO and Ising files")
    if format in models.FORMATS:
        program = models.read_model(args.file, format)
        if args.problem or args.maximise not in (None, program.maximise):
            raise InputError(f"{args.file}: a model states its own problem and goal")
        return [functools.partial(_model, program, format, not args.emit)]
    if args.problem in PARTITIONS:
        purpose = f"find a {args.problem}"
        graph = read_problem(args.file, format, "cut", dialect, bool(args.maximise), purpose)
        return [functools.partial(_partition, graph, args.colours, not args.emit)]
    problems = read_problems(args.file, format, args.problem, dialect, args.maximise)
    return [functools.partial(_graph, GraphProblem(**vars(problem)), args) for problem in problems]


def _graph(graph: GraphProblem, args: argparse.Namespace, chosen: dict[str, Any]) -> Reads:
    J, h, _ = graph.ising(compact=True)
    measure = "cut" if graph.kind == "cut" else "energy"
    slope = (0.5 if graph.kind == "cut" else 1) * (-1 if graph.maximises else 1)
    # A value is slope·energy + origin, which any one state shows.
    origin = graph.values([[1] * len(h)])[0] - slope * (J.sum(dtype=float) / 2 + h.sum())
    target = None if args.target is None else (args.target - origin) / slope

    def shown(_: float, spins: Any) -> str:
        return f"best {measure} {graph.values(spins[None])[0]:.12g}"

    callback = shown if sys.stderr.isatty() else None
    run = anneal(J, h, bound=args.bound, target=target, callback=callback, **chosen)
    best = graph.values(run.spins[run.best, None])
    if chosen["time_limit"]:  # values lie on a line through the energies, which is quicker
        values = best + (slope * (run.energies - run.energies[run.best])).astype(best.dtype)
    else:
        values = graph.values(run.spins)

    def state(read: int) -> list[int]:
        return graph.state(run.spins[read]).tolist()

    said = graph.kind, measure, graph.maximises, graph.nodes, values, state
    return Reads(*said, run, run.interrupted, line=(slope, origin))


def _model(program: Program, format: str, presolve: bool, chosen: dict[str, Any]) -> Reads:
    from quiesce.programs.solving import solve_program  # slow, and a graph needs none of it

    result = solve_program(program, presolve=presolve, **chosen)
    values, hard = result.values, program.hard.nonzero()[0]
    whole = (values % 1 == 0).all() and abs(values).max() < 2**53

    def state(read: int) -> list[Any]:
        return [int(x) if x.is_integer() else x for x in result.states([read])[0].tolist()]

    return Reads(
        format,
        "objective",
        program.maximise,
        program.variables,
        values.astype(int) if whole else values,
        state,
        result.run,
        result.interrupted,
        result.satisfied[:, hard],
        lambda row: program.constraint(hard[row]),
        result.status,
        (-1 if program.maximise else 1, 0),
    )


def _partition(
    graph: GraphProblem, colours: int | None, presolve: bool, chosen: dict[str, Any]
) -> Reads:
    """A colouring, or with no `colours` a bisection."""
    program = colouring(graph.terms, colours) if colours else bisection(graph.terms)
    reads = _model(program.replace(maximise=graph.maximises), "", presolve, chosen)
    if not colours:
        return reads._replace(
            problem="bisection",
            measure="cut",
            names=graph.nodes,
            state=lambda read: [2 * bit - 1 for bit in reads.state(read)],
        )
    return reads._replace(
        problem="colouring",
        measure="conflicts",
        names=graph.nodes,
        state=lambda read: [at % colours for at, bit in enumerate(reads.state(read)) if bit],
        constraint=lambda row: f"one colour for node {graph.nodes[row]}",
    )
