"""What nextpnr's report and log say, in a form for people."""

import re
from pathlib import Path
from typing import Any

from quiesce._support.errors import ToolError

# For each kind of resource: nextpnr's names for it, and how a core comes to need less of it.
_RESOURCES = {
    "block RAM": ("ICESTORM_RAM|DP16KD|BSRAM", "lower its capacity or its word lengths"),
    "DSP": ("ICESTORM_DSP|MULT.*", "give it fewer lanes or shorter words"),
    "logic": (".*", "give it fewer lanes or shorter words"),
}


class BuildError(ToolError):
    """The design does not fit its device, or misses timing."""


def shortage(nextpnr_log: Path, nearly: float = 0.8) -> BuildError | None:
    """The error for a run whose log shows a resource overfull, or else more than `nearly` full."""
    text = nextpnr_log.read_text(errors="replace") if nextpnr_log.exists() else ""
    rows = re.findall(r"(\w+): +(\d+)/ *(\d+) +\d+%", text)
    usage = [
        (cell, int(used), int(total))
        for cell, used, total in rows
        if cell != "SB_GB" and int(total) > 4
    ]
    scarce = [row for row in usage if row[1] > row[2]]
    needs, fixes = [], set()
    for cell, used, total in scarce or [row for row in usage if row[1] > nearly * row[2]]:
        kind = next(kind for kind, (cells, _) in _RESOURCES.items() if re.fullmatch(cells, cell))
        needs.append(f"{kind} ({used} {cell}, of {total} on the device)")
        fixes.add(_RESOURCES[kind][1])
    if not needs:
        return None
    return BuildError(
        f"the design does not fit: it needs too much {' and '.join(needs)}. In the core's TOML"
        f" file, {', and '.join(sorted(fixes))} (`quiesce explore` searches for you);"
        " or use a larger FPGA"
    )


def fmax(report: dict[str, Any], clock: str) -> float:
    """A clock's Fmax in nextpnr's report, in MHz, rounded down."""
    return int(100 * report["fmax"][clock]["achieved"]) / 100


def critical_path(report: dict[str, Any], clock: str) -> str:
    """A clock's slowest path in nextpnr's report, as text."""
    edge = f"posedge {clock}"
    steps = next(p["path"] for p in report["critical_paths"] if p["from"] == p["to"] == edge)
    start, end = _plain(steps[0]["to"]["cell"]), _plain(steps[-1]["to"]["cell"])
    arrivals: dict[str, float] = {}
    now = 0.0
    for step in steps:
        now += step["delay"]
        if step["type"] == "routing" and not step["net"].startswith("$"):
            arrivals.setdefault(_plain(step["net"]), now)
    routing = sum(step["delay"] for step in steps if step["type"] == "routing")
    cells = sum(step["type"] == "logic" for step in steps)
    summary = (
        f"from {start} to {end}: {now:.2f} ns, through {cells} cells and {routing:.2f} ns of wire"
    )
    return "\n".join([summary, *(f"{time:6.2f} ns  {net}" for net, time in arrivals.items())])


def _plain(name: str) -> str:
    """A name without the trail of cell types that the tools append."""
    return re.sub(r"_(LUT\d|DFF|ALU|SB_|TRELLIS_).*", "", name)
