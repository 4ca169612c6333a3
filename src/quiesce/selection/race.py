"""The network's race: every neuron's output at every step, and its picture."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from quiesce import engines, kinds
from quiesce._support.errors import InputError
from quiesce.golden.kwta import fixed, floating, packets, probes
from quiesce.golden.kwta.keys import encode
from quiesce.golden.kwta.lists import Lists
from quiesce.golden.kwta.network import Floats
from quiesce.golden.kwta.packets import Options
from quiesce.golden.kwta.params import KwtaCore
from quiesce.sim.checks.verdict import Plot, Series

_MOST_OUTPUTS = 1 << 26  # half a gigabyte
_MOST_PLOTS, _MOST_DOTS = 4, 80
_LABELS = {"float": "float", "fixed": "bit-true", "rtl": "RTL", "cocotb": "RTL"}


def check_engine(engine: engines.Engine) -> None:
    if not isinstance(engine, str) or engine not in _LABELS:
        raise InputError(f"a board shows no inner state; trace on {', '.join(_LABELS)}")


@dataclass(frozen=True)
class Race:
    """Lists of one length, which the core reads as they are, and each one's outputs by step."""

    core: KwtaCore
    engine: str
    lists: Lists
    options: Options
    runs: list[Floats]

    @classmethod
    def run(cls, core: KwtaCore, engine: str, lists: Lists, options: Options) -> "Race":
        codes = lists._replace(keys=encode(core, lists.keys, options))
        steps = int(np.abs(fixed.solve(core, codes, options)[1]).max())
        if (count := (steps + 1) * len(lists.keys)) > _MOST_OUTPUTS:
            raise InputError(
                f"this trace would hold {count:,} outputs, and the limit is {_MOST_OUTPUTS:,};"
                " trace fewer lists, or take a coarser step"
            )
        if engine == "float":
            runs = [floating.run(core, *job, options)[0] for job in codes.each()]
        elif engine == "fixed":
            runs = [fixed.trace(core, *job, options).outputs(core) for job in codes.each()]
        else:
            runs = [trace.outputs(core) for trace in _probed(core, engine, lists, options)]
        return cls(core, engine, codes, options, runs)

    @cached_property
    def outputs(self) -> Floats:
        """By list, step and neuron. A list that has stopped holds its last outputs."""
        steps = np.arange(max(map(len, self.runs)))
        return np.array([v[np.minimum(steps, len(v) - 1)] for v in self.runs])

    def plots(self) -> list[Plot]:
        """The first few lists, each over the float model's run at the same step and gain."""
        plots, gain = [], 2 ** self.options.gain_shift(self.core)
        for (codes, k), v in zip(self.lists.each(), self.runs[:_MOST_PLOTS], strict=False):
            exact = floating.run(self.core, codes, k, self.options)[0]
            shown = np.unique(np.linspace(0, len(v) - 1, _MOST_DOTS).round().astype(int))
            series = [
                Series("float model", np.arange(len(exact)), exact),
                Series(_LABELS[self.engine], shown, v[shown], "dots"),
            ]
            title = f"The top {k} of {len(codes)}, at λ = {gain} and hλ = {self.options.step:g}"
            plots.append(Plot(title, "step", "output v", series, marks={"stop": len(v) - 1}))
        return plots


def _probed(core: KwtaCore, engine: str, lists: Lists, options: Options) -> list[fixed.Trace]:
    from quiesce.sim.engines import compiled

    rows = lists.keys.reshape(len(lists.ks), -1)
    requests = packets.pack_requests(core, rows, lists.ks, options)
    if engine == "rtl":
        seen = compiled.probe(core, kinds.component, core.probe_bits, requests)
    else:
        seen = engines.bench(core)(requests, stalls=False, reset=False).probes
    return probes.traces(core, seen, lists.lengths.tolist())
