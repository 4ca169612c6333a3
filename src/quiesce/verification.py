"""Verifying cores: the comparison with both models under cocotb, and the replayed self-test."""

import math
from pathlib import Path
from typing import Any, NamedTuple

from quiesce import engines
from quiesce.golden.core import Core, to_toml
from quiesce.kinds import KINDS, component, vectors
from quiesce.reporting.page import Page, Row
from quiesce.reporting.reports import Report
from quiesce.sim.checks.verdict import Check, Verdict
from quiesce.sim.engines.recording import BenchFailure
from quiesce.sim.engines.simulators import Bench

COLUMNS = ["check", "measured", "limit", "result"]
REPORT = Report("verify", "passed", ("method", "cores"))


class CoreVerdict(NamedTuple):
    name: str
    core: Core
    verdict: Verdict

    def rows(self) -> list[Row]:
        return [
            [check.name, check.measured, check.limit, "pass" if check.passed else "FAIL"]
            for check in self.verdict.checks
        ]


def compare(
    core: Core, simulator: str = "icarus", seed: int = 0, waves: Path | None = None
) -> Verdict:
    """Run a core's exported Verilog under cocotb, and compare every step with both models."""
    try:
        bench = Bench(component(core), simulator, waves)
        return Verdict.of(KINDS[core.kind].check(core, bench, seed))
    except BenchFailure as failure:
        return Verdict([Check(f"bench: {failure}", 1, 0, "no X, no hang, no broken handshake")], [])


def self_test(core: Core, engine: engines.Engine, seed: int = 0) -> Verdict:
    """Replay the core's test vectors on a hardware engine or a transport."""
    requests, expected = zip(*vectors(core, seed), strict=True)
    replies = engines.exchange(core, engine, requests).replies
    wrong = sum(reply != model for reply, model in zip(replies, expected, strict=True))
    name = f"replies that differ from the bit-true model, of {len(expected)}"
    return Verdict([Check(name, wrong, 0, "hardware equals its model exactly")], [])


def write_report(outcomes: list[CoreVerdict], method: str, folder: Path, force: bool) -> Path:
    passed = all(outcome.verdict.passed for outcome in outcomes)
    page = Page(f"quiesce verify: {'all checks pass' if passed else 'FAILED'}")
    page.paragraph(method)
    for outcome in outcomes:
        page.heading(outcome.name)
        reasons = [check.reason for check in outcome.verdict.checks]
        rows = [[*row, reason] for row, reason in zip(outcome.rows(), reasons, strict=True)]
        page.table([*COLUMNS, "why this limit"], rows)
        page.plots(outcome.verdict.plots)
        page.listing("Parameters", to_toml(outcome.core))
    data = {"passed": passed, "method": method, "cores": list(map(_json, outcomes))}
    return REPORT.write(folder, page, data, force)


def _json(outcome: CoreVerdict) -> dict[str, Any]:
    checks = [
        {
            **check._asdict(),
            "measured": float(check.measured) if math.isfinite(check.measured) else None,
            "limit": float(check.limit),
            "passed": check.passed,
        }
        for check in outcome.verdict.checks
    ]
    return {
        "name": outcome.name,
        "passed": outcome.verdict.passed,
        "parameters": outcome.core.parameters(),
        "checks": checks,
    }
