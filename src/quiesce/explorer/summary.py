"""A finished search as text, as a report and as the chosen core's TOML file."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from quiesce._support.files import check_destination
from quiesce.boards.flow.synthesis import Cost
from quiesce.explorer import space
from quiesce.explorer.budget import describe, percent
from quiesce.explorer.search import PRICES, Point, Search
from quiesce.golden.core import to_toml
from quiesce.reporting.page import Page, Row
from quiesce.reporting.reports import Report
from quiesce.sim.checks.verdict import Plot, Series, limit_line

CORE_FILE = "core.toml"
REPORT = Report("explore", "met", ("workload", "budget", "points"))
_FLOOR = 1e-4  # in percent: where a logarithmic axis draws zero


def verdict(search: Search) -> list[str]:
    """The outcome, in a few sentences."""
    lines = [
        f"Workload: {search.workload.description}.",
        f"Budget: {describe(search.budget, ' ≤ ')}.",
    ]
    chosen, widest = search.chosen, search.widest
    if chosen is None:
        nearest = search.nearest
        if search.budget.met_by(nearest.score):
            return [*lines, "No core that meets it could be synthesised, routed and verified."]
        return [*lines, "No core meets this budget.", f"Nearest: {_scored(nearest)}."]
    assert chosen.synthesis is not None and chosen.routed is not None
    place = f"{search.board}, with the serial link" if search.board else "ECP5-85F, out of context"
    lines += [
        f"Chosen, and verified on its RTL: {_scored(chosen)}.",
        f"Synthesis ({search.family}): {_resources(chosen.synthesis)}.",
        f"Post-route ({place}): {_resources(chosen.routed)}, {chosen.routed.fmax_mhz:g} MHz.",
    ]
    if widest.synthesis is not None:
        lines.append(f"The all-18-bit core, by synthesis: {_resources(widest.synthesis)}.")
    return lines


def check_folder(folder: Path, force: bool) -> None:
    """Refuse a folder in which `write` would replace the user's files, or an edited core."""
    REPORT.check_folder(folder, force)
    chosen = REPORT.read(folder).get("chosen", {}).get("core", {})
    check_destination(folder / CORE_FILE, tomli_w.dumps(chosen).encode().__eq__, force)


def write(search: Search, folder: Path, force: bool = False) -> Path:
    """Write the report, and core.toml if a core was chosen. Returns the report's page."""
    shown = search.chosen or search.nearest
    usage = search.workload.usage(shown.core)
    page = Page("quiesce explore")
    for line in verdict(search):
        page.paragraph(line)
    page.heading("The front")
    bram, dsp = PRICES[search.family]
    meanings = (f"{name.title()} is {text}." for name, text in search.workload.meanings.items())
    page.paragraph(f"Scores are simulated, on the bit-true model. {' '.join(meanings)}")
    page.paragraph(f"Area is from synthesis: LUT4s, {bram} for a block RAM and {dsp} for a DSP.")
    page.plots(_front_plots(search) + ([word_length_plot(search)] if search.ladders else []))
    header = [width.replace("_", " ") for width in space.widths(shown.core)]
    header += ["lanes", "error", "loss", "latency", "LUT4", "FF", "RAM", "DSP", "area", ""]
    page.table(header, [_row(search, p) for p in search.synthesised])
    page.heading(f"Signals of the {'chosen' if search.chosen else 'nearest'} core")
    page.table(
        ["signal", "bits", "lowest", "highest", "format's floor", "its ceiling", "saturated"],
        [[name, *use[:-1], percent(use.saturated)] for name, use in usage.items()],
    )
    points = list({point.core: point for point in search.points.values()}.values())
    if failed := [[_name(point), point.failure] for point in points if point.failure]:
        page.heading("Points that failed")
        page.table(["core", "reason"], failed)
    page.listing("Parameters", to_toml(shown.core))

    data = {
        "workload": search.workload.description,
        "measures": search.workload.meanings,
        "budget": search.budget._asdict(),
        "family": search.family,
        "board": search.board,
        "met": search.chosen is not None,
        "chosen" if search.chosen else "nearest": _json(shown),
        "widest": _json(search.widest),
        "signals": {name: use._asdict() for name, use in usage.items()},
        "points": list(map(_json, points)),
    }
    core = {CORE_FILE: to_toml(shown.core)} if search.chosen else {}
    return REPORT.write(folder, page, data, force, core)


def word_length_plot(search: Search) -> Plot:
    """Accuracy against each word length, while the others stay as wide as they may."""
    measure, limit = _measure(search)
    series = [
        Series(width, [getattr(p.core, width) for p in points], _values(points, measure), "joined")
        for width, points in search.ladders.items()
    ]
    span = [min(np.min(one.x) for one in series), space.WIDEST]
    series.append(limit_line("budget", span, limit))
    return Plot("One word length at a time", "bits", f"{measure}, %", series, log_y=True)


def _front_plots(search: Search) -> list[Plot]:
    measure, limit = _measure(search)
    points = search.synthesised
    if not points:
        return []
    y, chosen = _values(points, measure), [n for n, p in enumerate(points) if p is search.chosen]
    plots = []
    for name, label, x in [
        ("area", "area by synthesis, in LUT4s", np.array([search.area(p) for p in points])),
        ("latency", "clocks, simulated", np.array([p.score.latency for p in points])),
    ]:
        order = np.lexsort((y, x))
        front = order[y[order] < np.minimum.accumulate(np.r_[np.inf, y[order]])[:-1]]
        series = [
            Series("front", x[front], y[front], "joined"),
            Series("synthesised", x, y, "dots"),
            Series("chosen", x[chosen], y[chosen], "ring"),
            limit_line("budget", x, limit),
        ]
        title = f"{measure.title()} against {name}"
        plots.append(Plot(title, label, f"{measure}, %", series, log_y=bool(y.any())))
    return plots


def _measure(search: Search) -> tuple[str, float]:
    """The budgeted measure of accuracy, and its limit in percent."""
    name = "loss" if search.budget.error is None else "error"
    return name, max(100 * getattr(search.budget, name), _FLOOR)


def _values(points: list[Point], measure: str) -> Any:
    return np.maximum([100 * getattr(point.score, measure) for point in points], _FLOOR)


def _row(search: Search, point: Point) -> Row:
    cost, (error, loss, latency) = point.synthesis, point.score
    assert cost is not None
    note = "" if search.budget.met_by(point.score) else "over budget"
    note = "all 18 bits" if point is search.widest else note
    return [
        *space.widths(point.core).values(),
        space.lanes(point.core),
        percent(error),
        None if loss is None else percent(loss),
        round(latency),
        *(cost.lut4, cost.ff, cost.bram, cost.dsp, search.area(point)),
        "chosen" if point is search.chosen else note,
    ]


def _name(point: Point) -> str:
    fields = space.widths(point.core) | {"lanes": space.lanes(point.core)}
    return ", ".join(f"{name} = {value}" for name, value in fields.items())


def _scored(point: Point) -> str:
    return f"{_name(point)}; simulated {describe(point.score)}"


def _resources(cost: Cost) -> str:
    return f"{cost.lut4} LUT4, {cost.ff} FF, {cost.bram} block RAM, {cost.dsp} DSP"


def _json(point: Point) -> dict[str, Any]:
    return {
        "core": point.core.parameters(),
        "simulated": point.score._asdict(),
        "synthesis": point.synthesis and dataclasses.asdict(point.synthesis),
        "post_route": point.routed and dataclasses.asdict(point.routed),
        "verified": point.verified,
        "failure": point.failure,
    }
