"""What `quiesce anneal` says of a problem's reads: as text, as JSON, and as a plot."""

import dataclasses
import json
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from quiesce.annealing.results import history
from quiesce.sim.checks.verdict import Plot

_NAMED = 10  # failed constraints in a message
_CHOSEN = {"cut": "one side", "bisection": "one side", "qubo": "ones", "ising": "spins up"}


class Reads(NamedTuple):
    """A problem's reads, in its own terms."""

    problem: str  # the kind of a graph's, or the format of a model
    measure: str
    maximise: bool
    names: Any  # of the nodes or variables
    values: Any  # (reads,)
    state: Callable[[int], list[Any]]  # of a read
    run: Any  # the annealer's result
    interrupted: bool
    satisfied: Any = None  # (reads, constraints), if there are constraints
    constraint: Callable[[int], Any] = str  # its name
    status: str | None = None
    line: tuple[float, float] = (1, 0)  # the factor and the offset from an energy to a value

    @property
    def is_model(self) -> bool:
        return self.problem not in (*_CHOSEN, "colouring")

    @property
    def feasible(self) -> Any:
        return self.values == self.values if self.satisfied is None else self.satisfied.all(axis=1)


def answer(reads: Reads) -> dict[str, Any]:
    """The best feasible read; or if there is none, the constraints that the nearest one fails."""
    feasible = reads.feasible
    values = [v if ok else None for v, ok in zip(reads.values.tolist(), feasible, strict=True)]
    said: dict[str, Any] = {"best": None, "values": values, "state": None, "problem": reads.problem}
    if reads.satisfied is not None:
        said |= {"feasible": feasible.tolist(), "status": reads.status}
    if isinstance(reads.names, list):
        said["variables" if reads.is_model else "nodes"] = reads.names
    if reads.run.bound is not None:
        said["bound"] = float(reads.line[0] * reads.run.bound + reads.line[1])
    if reads.run.cycles is not None:
        said["cycles"] = reads.run.cycles
    if feasible.any():
        kept = reads.values[feasible]
        best = feasible.nonzero()[0][kept.argmax() if reads.maximise else kept.argmin()]
        return said | {"best": values[best], "state": reads.state(best)}
    nearest = reads.satisfied[reads.satisfied.sum(axis=1).argmax()]
    return said | {"violated": list(map(reads.constraint, (~nearest).nonzero()[0]))}


def complain(said: dict[str, Any]) -> None:
    """Say on standard error that no read is feasible."""
    failed, count = said["violated"], len(said["values"])
    more = f" and {len(failed) - _NAMED} more" * (len(failed) > _NAMED)
    proved = "the constraints cannot all hold: " * (said["status"] == "infeasible")
    print(
        f"quiesce: {proved}none of {count} read(s) is feasible; the nearest fails "
        f"{', '.join(failed[:_NAMED])}{more}",
        file=sys.stderr,
    )


def lines(reads: Reads, said: dict[str, Any]) -> Iterator[str]:
    """An `answer` that has a best read, as text."""
    values = [value for value in said["values"] if value is not None]
    mean = sum(value / len(values) for value in values)
    counts = f"{len(values)} feasible of " * ("feasible" in said) + f"{len(said['values'])} read(s)"
    proved = "; optimal" * (reads.status == "optimal")
    yield f"best {reads.measure} {said['best']} (mean {mean:.6g} over {counts}){proved}"
    if (bound := said.get("bound")) is not None:
        gap, better = abs(bound - said["best"]), "greater" if reads.maximise else "less"
        share = f" ({gap / abs(bound):.2%})" if bound else ""
        yield (
            f"bound {bound:.10g}: no {reads.measure} is {better}, "
            f"so the best is within {gap:.4g}{share} of optimal"
        )
    pairs = list(zip(map(_quoted, reads.names), said["state"], strict=True))
    if reads.is_model:
        yield " ".join(["not zero:", *(f"{name}={value}" for name, value in pairs if value)])
    elif reads.problem == "colouring":
        for colour in sorted(set(said["state"])):
            yield " ".join([f"colour {colour}:", *(node for node, own in pairs if own == colour)])
    else:
        yield " ".join([f"{_CHOSEN[reads.problem]}:", *(node for node, up in pairs if up > 0)])


def _quoted(name: object) -> str:
    """A name, in quotes if it holds a space, so that a line of names can be split again."""
    text = str(name)
    return text if text.split() == [text] else json.dumps(text, ensure_ascii=False)


def plot(reads: Reads) -> Plot:
    """The feasible reads against time."""
    run, kept, sign = reads.run, reads.feasible, -1 if reads.maximise else 1
    trace = run.trace[: 0 if reads.satisfied is not None else None].copy()
    scale = 0.5 if reads.problem == "cut" else 1
    trace[:, 1] = sign * reads.values[0] + scale * (trace[:, 1] - run.energies[0])
    shown = {"energies": sign * reads.values[kept], "seconds": run.seconds[kept], "trace": trace}
    return history(dataclasses.replace(run, **shown), reads.measure, lambda costs: sign * costs)
