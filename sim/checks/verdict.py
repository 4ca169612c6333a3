"""The outcome of comparing a core with its models: checks for the table, plots for the report."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Check(NamedTuple):
    """One comparison. It passes when `measured` is at most `limit`; NaN fails."""

    name: str
    measured: float
    limit: float
    reason: str  # why the limit is what it is

    @property
    def passed(self) -> bool:
        return bool(self.measured <= self.limit)


class Series(NamedTuple):
    """Points to draw. A two-dimensional `y` has one curve in each column."""

    label: str
    x: ArrayLike
    y: ArrayLike
    style: Literal["line", "dots", "joined", "ring", "limit"] = "line"


def limit_line(label: str, x: ArrayLike, y: float) -> Series:
    """A limit of `y`, across the range of `x`."""
    return Series(label, [np.min(x), np.max(x)], [y, y], "limit")


def overlay(x: Any, exact: Any, seen: Any, label: str = "float", dots: int = 0) -> list[Series]:
    """A model's curves, and the RTL's values on them: all, or about so many `dots`."""
    shown = slice(None, None, max(1, dots and len(x) // dots))
    return [Series(label, x, exact), Series("RTL", x[shown], seen[shown], "dots")]


@dataclass(frozen=True)
class Plot:
    """A figure as data. `marks` are labelled vertical lines."""

    title: str
    x_label: str
    y_label: str
    series: list[Series]
    log_x: bool = False
    log_y: bool = False
    reverse_x: bool = False
    marks: dict[str, float] = field(default_factory=dict)


Findings = Iterator[Check | Plot]  # what a comparison yields as it goes


class Verdict(NamedTuple):
    checks: list[Check]
    plots: list[Plot]

    @classmethod
    def of(cls, findings: Findings) -> "Verdict":
        found = list(findings)
        checks = [one for one in found if isinstance(one, Check)]
        return cls(checks, [one for one in found if isinstance(one, Plot)])

    @property
    def passed(self) -> bool:
        return bool(self.checks) and all(check.passed for check in self.checks)
