"""quiesce learn"""

import argparse
import itertools
import json
import logging
import os
from pathlib import Path
from typing import Any

from quiesce._support import files, progress
from quiesce._support.errors import InputError
from quiesce.cli import options
from quiesce.learning import figures
from quiesce.learning.plan import EPOCHS
from quiesce.learning.roles import Roles
from quiesce.learning.storage import is_model
from quiesce.learning.tasks import TASKS, Task
from quiesce.learning.training import Training, learn
from quiesce.reading import read_table
from quiesce.reporting import plots

log = logging.getLogger(__name__)

_STANDARD_INPUT = 0  # its file descriptor


def run(args: argparse.Namespace) -> int:
    _check_destinations(args)
    task, roles = _read(args)
    training = _train(args, task, roles)
    answer = _measure(args, task, training)
    print(json.dumps(answer) if args.json else _summary(training, answer, len(task.test_inputs)))
    if args.plot:
        fit = figures.fit(training, task.inputs, task.targets, args.engine, args.core)
        plots.save([fit, figures.learning_curve(training)], args.plot)
    return 0


def _check_destinations(args: argparse.Namespace) -> None:
    """Fail now, and not after the training."""
    read = [Path(name) for name in (args.source, args.test, args.core) if name and name != "-"]
    used = [path.stat() for path in read if path.is_file()]
    used += [os.fstat(_STANDARD_INPUT)] if "-" in (args.source, args.test) else []
    written = [path for path in (args.save, args.plot) if path]
    for path in written:
        is_read = path.is_file() and any(os.path.samestat(path.stat(), other) for other in used)
        if is_read or [other.resolve() for other in written].count(path.resolve()) > 1:
            raise InputError(f"{path}: this command already uses that file; choose another name")
    if args.save:
        files.check_destination(args.save, is_model, args.force)
    if args.plot:
        plots.check_destination(args.plot, args.force)


def _unfinished_path(args: argparse.Namespace) -> Path:
    """Where a part-trained model goes: beside any file of the name that was asked for."""
    names = (Path(f"{args.save}.part{number}") for number in itertools.count(1))
    if args.force or not args.save.is_file():
        return Path(args.save)
    return next(name for name in names if not os.path.lexists(name))


def _read(args: argparse.Namespace) -> tuple[Task, Roles]:
    """The rows to learn from and to test on; a table with no --test has none of the latter."""
    if args.source in TASKS:
        if args.target:
            raise InputError(f"--target is for a file; one named {args.source} is ./{args.source}")
        task = TASKS[args.source]()
        width = task.inputs.shape[1]
        roles = Roles(list(range(width)), [width], None)
    else:
        table = read_table(args.source, options.dialect(args))
        roles = Roles.for_training(args.source, table, args.target)
        inputs, targets = roles.split(table)
        task = Task(inputs, targets, inputs[:0], targets[:0])
    if args.test:
        table = read_table(args.test, options.dialect(args))
        if not (found := Roles.for_recall(args.test, table, roles)).targets:
            raise InputError(f"{args.test}: a test needs the target columns too")
        task = Task(task.inputs, task.targets, *found.split(table))
    return task, roles


def _train(args: argparse.Namespace, task: Task, roles: Roles) -> Training:
    """Whatever ends the run, the best weights so far are saved."""
    names = ("hidden", "dim", "holdout", "recipe", "seed", "engine", "core")
    given = {name: getattr(args, name) for name in names}
    epochs = EPOCHS if args.epochs is None else args.epochs
    latest: Training | None = None

    def watch(training: Training) -> None:
        nonlocal latest
        latest = training._replace(machine=roles.label(training.machine))
        bar.set_postfix_str(f"least error {training.curve.min():.3%}", refresh=False)
        bar.update(len(training.curve) - bar.n)

    try:
        with progress.bar(epochs, "learning", "epoch") as bar:
            learn(task.inputs, task.targets, epochs=epochs, watch=watch, **given)
    except BaseException:
        if latest and args.save:
            latest.machine.save(path := _unfinished_path(args), args.force)
            log.warning("saved the best of %d epochs to %s", len(latest.curve), path)
        raise
    assert latest is not None
    if args.save:
        latest.machine.save(args.save, args.force)
    return latest


def _measure(args: argparse.Namespace, task: Task, training: Training) -> dict[str, Any]:
    """Errors come from a recall, against the user's own unquantised targets.

    Rows that hold an outlier are counted, and left out of the errors on the training table.
    """
    machine, curve, held_out, cycles, best_epoch = training
    outliers = ~machine.outputs.within(task.targets).all(axis=1)
    outliers |= machine.inputs.strays(task.inputs)
    trained, tests = (
        (task.inputs[rows], task.targets[rows]) for rows in (~held_out & ~outliers, held_out)
    )
    tests = task[2:] if len(task.test_inputs) else tests
    answer: dict[str, Any] = {
        name: machine.error(x, y, args.engine, args.core) if len(x) else None
        for name, (x, y) in (("error", trained), ("test_error", tests))
    }
    answer |= {
        "epochs": len(curve),
        "best_epoch": best_epoch,
        "units": machine.layout.units,
        "held_out": int(held_out.sum()),
        "outliers": int(outliers.sum()),
    }
    return answer if cycles is None else {**answer, "cycles": cycles}


def _summary(training: Training, answer: dict[str, Any], tests: int) -> str:
    layout, trained = training.machine.layout, int((~training.held_out).sum()) - answer["outliers"]
    clocks = "" if training.cycles is None else f", in {training.cycles:,} clocks"
    lines = [
        f"{layout.units} units of dimension {layout.dim}, {layout.hidden} of them hidden",
        f"best of {answer['epochs']} epochs: number {answer['best_epoch']}{clocks}",
        f"error {answer['error']:.3%} of the output range, on {trained} trained rows",
    ]
    if answer["outliers"]:
        lines.append(f"{answer['outliers']} row(s) with an outlier were set aside")
    if answer["test_error"] is not None:
        where = f"{tests} test rows" if tests else f"{answer['held_out']} held-out rows"
        lines.append(f"test error {answer['test_error']:.3%}, on {where}")
    return "\n".join(lines)
