"""A trained Boltzmann machine, and recall on every engine."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from quiesce import engines
from quiesce._support.errors import InputError
from quiesce._support.files import check_destination
from quiesce.golden.rotor import fixed, packets
from quiesce.golden.rotor.learning.fixed import complete
from quiesce.golden.rotor.learning.floating import relax
from quiesce.golden.rotor.learning.layout import Bools, Layout
from quiesce.golden.rotor.learning.packets import pack_completion
from quiesce.golden.rotor.learning.params import fixed_network
from quiesce.golden.rotor.network import HOLE, Floats, reorder
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.program import require_fit
from quiesce.golden.rotor.quantise import Longs, quantise_schedule, quantise_states, real_states
from quiesce.golden.rotor.schedule import Stage
from quiesce.golden.usage import Usage
from quiesce.kinds import CoreSpec, load_core
from quiesce.learning import storage
from quiesce.learning.cores import sized_core
from quiesce.learning.domains import Domain, compressed
from quiesce.learning.signals import FENCE, Columns, as_columns

_BATCH_STATES = 1 << 20  # state components relaxed at once, which bounds the memory of a recall
INPUT_REACH = 1.5  # the greatest signal that an input unit is given: a lean of 0.94
_OUTPUT_REACH = 3.0  # and a clamped output, whose lean then falls 14% short of its signal
_TAIL_REACH = 1.1  # the greatest signal that a column with a heavy tail is filled with


@dataclasses.dataclass(frozen=True, eq=False)
class Machine:
    """A network that answers by coming to rest with some of its units clamped.

    One from `learn` maps inputs to outputs. One from `learn_table` has no inputs: every column is
    an output, which `fill` clamps wherever its value is given.

    Attributes:
        layout: Its units.
        weights: One for each link of the layout.
        schedule: The temperatures of a recall.
        inputs: The range and the coding of each input.
        outputs: The same for each output.
        domains: What each column of a table can hold. With none, it can hold anything.
    """

    layout: Layout
    weights: Floats
    schedule: list[Stage]
    inputs: Columns
    outputs: Columns
    domains: Sequence[Domain] = ()

    def recall(
        self, inputs: ArrayLike, engine: engines.Engine = "fixed", core: CoreSpec | None = None
    ) -> Floats:
        """The outputs, of the shape (rows, outputs), for inputs of the shape (rows, inputs).

        `core` is any rotor core of the machine's `dim` that is large enough; it needs no learning
        unit.
        """
        return self._answer(self._checked(inputs), None, engine, core)

    def fill(
        self, table: ArrayLike, engine: engines.Engine = "fixed", core: CoreSpec | None = None
    ) -> Floats:
        """A copy of the table with every missing cell, NaN or masked, filled from its row.

        A fill is a value that its column could hold. `core` needs the learning unit, which
        can clamp any of its units.
        """
        if self.layout.inputs:
            raise InputError("this machine maps inputs to outputs; `learn_table` gives one to fill")
        cells = as_columns(table, "table", missing=True, width=self.layout.outputs).copy()
        gaps = np.isnan(cells).any(axis=1)
        answers = self._fills(cells[gaps], engine, core)
        cells[gaps] = np.where(np.isnan(cells[gaps]), answers, cells[gaps])
        return cells

    def error(
        self,
        inputs: ArrayLike,
        targets: ArrayLike,
        engine: engines.Engine = "fixed",
        core: CoreSpec | None = None,
    ) -> float:
        """The mean absolute error of a recall, as a fraction of the training targets' range."""
        outputs = self.recall(inputs, engine, core)
        truth = as_columns(targets, "targets", missing=True)
        if truth.shape != outputs.shape:
            raise InputError(f"targets must have the shape {outputs.shape}, not {truth.shape}")
        return self.outputs.error(outputs, truth)

    def job(self, inputs: ArrayLike, core: CoreSpec | None = None) -> fixed.Job:
        """A recall in a core's integers, for `packets.pack_job` or the bit-true model."""
        return self._job(self._start(self._checked(inputs), None)[0], self._core(core))

    def usage(self, inputs: ArrayLike, core: CoreSpec | None = None) -> dict[str, Usage]:
        """How much of each signal's range a bit-true recall uses."""
        from quiesce.golden.rotor.usage import usage

        return usage(self._core(core), self.job(inputs, core))

    def save(self, path: str | Path, force: bool = False) -> None:
        """Write the machine as JSON, whole or not at all. Without `force`, it replaces no file
        but a saved machine."""
        check_destination(Path(path), storage.is_model, force)
        storage.write(Path(path), tuple(getattr(self, f.name) for f in dataclasses.fields(self)))

    @classmethod
    def load(cls, path: str | Path) -> "Machine":
        """Read a saved machine. A damaged file is refused."""
        return cls(*storage.read(Path(path)))

    def _fills(self, rows: Floats, engine: engines.Engine, core: CoreSpec | None) -> Floats:
        """An answer for every cell: the mean, unless it is linked, and its row has evidence."""
        if not self.domains:
            return self._answer(rows[:, :0], rows, engine, core)
        means, _, _, _, _, scales, groups, linked = zip(*self.domains, strict=True)
        bounds = np.where(scales, _TAIL_REACH, FENCE)
        given, answers = compressed(self.domains, rows), np.tile(means, (len(rows), 1))
        fences = np.where(np.isin(range(len(means)), self.layout.angles), np.inf, FENCE)
        given[np.abs(self.outputs.to_signals(given)) > fences] = np.nan  # outliers
        for members in np.equal(groups, np.unique(groups)[:, None]):
            known = ~np.isnan(given) & members
            asked = known.any(axis=1) & (np.isnan(rows) & members).any(axis=1)
            found = self._answer(
                rows[asked, :0], np.where(known, given, np.nan)[asked], engine, core
            )
            with np.errstate(over="ignore"):
                found = np.clip(found, *self.outputs.from_signals(np.array([-bounds, bounds])))
            found = compressed(self.domains, found, back=True)
            answers[asked] = np.where(members & linked, found, answers[asked])
        return np.column_stack(list(map(Domain.nearest, self.domains, answers.T)))

    def _checked(self, inputs: ArrayLike) -> Floats:
        if not self.layout.inputs:
            raise InputError(
                "this machine has no inputs of its own: it fills a table's empty cells"
            )
        return as_columns(inputs, "inputs", width=self.layout.inputs)

    def _core(self, spec: CoreSpec | None) -> RotorCore:
        if spec is None:
            return sized_core(self.layout, stages=len(self.schedule))
        core = load_core(spec, RotorCore)
        if core.dim != self.layout.dim:
            raise InputError(f"the model needs a core with dim = {self.layout.dim}, not {core.dim}")
        return core

    def _answer(
        self, inputs: Floats, given: Floats | None, engine: engines.Engine, core: CoreSpec | None
    ) -> Floats:
        """The outputs at rest. Those in `given` that are not NaN are clamped."""
        engines.check_engine(engine, core)
        layout, chosen = self.layout, self._core(core)
        if given is not None and not chosen.learning:
            raise InputError("filling needs a core with the learning unit, such as rotor-learn")
        coded = np.empty((len(inputs), layout.outputs))
        batch = _BATCH_STATES // (layout.units * layout.dim)
        for first in range(0, len(inputs), batch):
            rows = slice(first, first + batch)
            starts, stretch = self._start(inputs[rows], None if given is None else given[rows])
            held = None if given is None else ~np.isnan(given[rows])
            states = self._relax(starts, held, engine, chosen)
            coded[rows] = layout.decode(states) * stretch
        return self.outputs.decode(coded)

    def _start(self, inputs: Floats, given: Floats | None) -> tuple[Floats, Floats]:
        """The first states, and the factor by which each output has been shrunk.

        A unit can lean only so far. A row that lies further out is coded as a float is: all its
        signals are divided by one factor, which the outputs get back.
        """
        layout, x = self.layout, self.inputs.encode(inputs)
        y = np.zeros((len(x), layout.outputs)) if given is None else self.outputs.encode(given)
        y = np.nan_to_num(y)
        leans = np.abs(np.hstack([x / INPUT_REACH, np.delete(y, layout.angles, 1) / _OUTPUT_REACH]))
        shrink = leans.max(axis=1, keepdims=True, initial=1)
        stretch = np.where(np.isin(np.arange(layout.outputs), layout.angles), 1, shrink)
        held = None if given is None else ~np.isnan(given)
        return layout.start(layout.encode(x / shrink, y / stretch), held), stretch

    def _places(self, core: RotorCore) -> Longs:
        """Where each unit goes, so that units which the core updates at once are never linked."""
        layout = self.layout
        hidden = [1] * layout.hidden if layout.recurrent else [layout.hidden]
        sizes = np.array([*hidden, layout.free - layout.hidden, layout.units - layout.free])
        holes = -sizes % core.parallel
        return np.arange(layout.units) + np.repeat(np.cumsum(holes) - holes, sizes)

    def _job(self, starts: Floats, core: RotorCore) -> fixed.Job:
        places = self._places(core)
        order = np.full(-(-(places[-1] + 1) // core.parallel) * core.parallel, HOLE)
        order[places] = np.arange(len(places))
        network = fixed_network(core, reorder(self.layout.network(self.weights), order))
        free = int(places[self.layout.free])
        require_fit(core, network, free)
        states = np.zeros((len(starts), len(order), core.dim), np.int32)
        states[:, places] = quantise_states(core, starts)
        stages = quantise_schedule(core, self.schedule)
        return fixed.Job(network, stages, states, free, len(states))

    def _relax(
        self, starts: Floats, held: Bools | None, engine: engines.Engine, core: RotorCore
    ) -> Floats:
        """The states at rest. Only a core with the learning unit can hold some of its outputs."""
        layout = self.layout

        def on_floats() -> Floats:
            return relax(layout, layout.network(self.weights), starts, self.schedule, held)

        def on_integers(send: engines.Send | None = None) -> Floats:
            job = self._job(starts, core)
            if send is None:
                codes = complete(core, layout, job, held) if core.learning else fixed.run(core, job)
            elif held is None:
                codes = packets.unpack_job(core, job, send(packets.pack_job(core, job)).replies)
            else:
                replies = send(pack_completion(core, layout, job, held)).replies
                codes = packets.unpack_job(core, job, replies)
            return real_states(core, codes[:, self._places(core)])

        return engines.dispatch(engine, core, on_floats, on_integers, on_integers)
