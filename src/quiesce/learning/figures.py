"""The paper's two figures: the fit, and the learning curve."""

import numpy as np

from quiesce.engines import Engine
from quiesce.golden.rotor.network import Floats
from quiesce.kinds import CoreSpec
from quiesce.learning.training import Training
from quiesce.sim.checks.verdict import Plot, Series

_MOST_DOTS = 2000


def fit(
    training: Training,
    inputs: Floats,
    targets: Floats,
    engine: Engine = "fixed",
    core: CoreSpec | None = None,
) -> Plot:
    """With one input, the outputs against it; with more, the outputs against their targets."""
    machine, every = training.machine, -(-len(inputs) // _MOST_DOTS)
    inputs, targets, held_out = inputs[::every], targets[::every], training.held_out[::every]
    groups = [("trained", ~held_out), ("held out", held_out)]
    groups = [(name, rows) for name, rows in groups if rows.any()]
    y_label = ", ".join(machine.outputs.names or ["output"])
    if machine.layout.inputs == 1:
        x = machine.inputs.from_signals(np.linspace(-1, 1, 200)[:, None])
        series = [Series("network", x, machine.recall(x, engine, core))]
        series += [Series(name, inputs[rows], targets[rows], "dots") for name, rows in groups]
        return Plot("The fit", (machine.inputs.names or ["input"])[0], y_label, series)
    outputs, ends = machine.recall(inputs, engine, core), [targets.min(), targets.max()]
    series = [Series(name, targets[rows], outputs[rows], "dots") for name, rows in groups]
    return Plot("The fit", "target", y_label, [*series, Series("exact", ends, ends, "limit")])


def learning_curve(training: Training) -> Plot:
    """The error at each epoch, with the best epoch marked."""
    percent, epochs = 100 * training.curve, np.arange(1, len(training.curve) + 1)
    title = "Learning: held-out rows" if training.held_out.any() else "Learning"
    series = [Series("error", epochs, percent)]
    marks = {"best": float(training.best_epoch)}
    y_label = "error, % of the output range"
    return Plot(title, "epoch", y_label, series, log_y=bool(percent.any()), marks=marks)
