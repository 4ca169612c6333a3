"""Puts the KWTA presets and two rivals through one flow.

    python -m benchmarks.kwta.compare short long stream paper parallel

`short` is the top 8 of 64 keys, and `long` and `stream` the top 32 of 1,024; every answer is
checked against a stable sort. The other two are the network's bitstreams. Routes are cached.
Each takes some minutes, and `parallel` a quarter of an hour.
"""

import argparse
import pkgutil
import tempfile
from dataclasses import replace

import numpy as np

import quiesce
from benchmarks import record
from benchmarks.kwta import rates, suite
from benchmarks.kwta.baselines import InsertionChain, RadixSelect
from quiesce.boards.catalog import BOARDS
from quiesce.boards.flow import synthesis, toolchains
from quiesce.sim.engines.simulators import Bench

LISTS = 200
HEADER = ["Design", "Reply", "LUT4", "FF", "RAM", "DSP", "Fmax", "MHz"]
HEADER += ["A lone list, clocks", "Keys a clock", "M keys/s"]
METHOD = (
    "Keys have 16 bits, and each rate is that of the worst of [13 kinds of keys](#keys-a-clock), "
    f"over {LISTS} lists, with input and output. Area and Fmax are for an ECP5-85F of grade 6, "
    "out of context, at seed 1; another seed can move Fmax by a tenth. MHz is what `build` would "
    "set the ULX3S's PLL to. The rivals are in `benchmarks/kwta/baselines.py`."
)


def row(name, ranked, cost, lone, rate):
    board = BOARDS["ulx3s"]
    flow = toolchains.TOOLCHAINS[board.family](board, pkgutil.resolve_name(board.platform)())
    mhz = flow.pll.at_most(flow.headroom * cost.fmax_mhz).mhz
    area = [
        f"{cost.lut4:,}",
        f"{cost.ff:,}",
        cost.bram,
        cost.dsp,
        f"{cost.fmax_mhz:.0f}",
        f"{mhz:.0f}",
    ]
    speed = [f"{lone:,.0f}", f"{rate:.2f}", f"{rate * mhz:,.{0 if rate * mhz > 10 else 1}f}"]
    return [name, "Ranked records" if ranked else "Mask", *area, *speed]


def ours(name, core, n, k):
    core, rng = quiesce.load_core(core), np.random.default_rng(0)
    lone, batch = (
        min(rates.rate(rates.Job(core, n, k, lists), kind, rng) for kind in suite.KINDS)
        for lists in (1, LISTS)
    )
    return row(name, core.ranks, synthesis.route(quiesce.component(core)), n / lone, batch)


def rival(name, kind, n, k):
    """A rival's clocks do not depend on the keys, so a few lists give them."""
    design, rng = kind(n, k), np.random.default_rng(0)
    rows = np.vstack([suite.keys(keys, (1, n), rng) for keys in ("uniform", "Hamming", "radar")])
    run = Bench(design)([design.request(keys) for keys in rows], stalls=False, reset=False)
    for reply, truth in zip(run.replies, np.argsort(-rows, kind="stable")[:, :k], strict=True):
        assert np.array_equal(design.winners(reply), truth if design.ranked else np.sort(truth))
    lone, each = run.finished[0] - run.started[0], run.finished[2] - run.finished[1]
    rate = n * LISTS / (lone + (LISTS - 1) * each)
    return row(name, kind.ranked, synthesis.route(kind(n, k)), lone, rate)


def short():
    select = replace(quiesce.load_core("kwta"), paper=False)
    record.save(
        "kwta-compare-short",
        title="The network, the radix select and the insertion chain",
        command="python -m benchmarks.kwta.compare short",
        labels=["simulated", "post-route"],
        method=f"The top 8 of 64. {METHOD}",
        header=HEADER,
        rows=[
            ours("Network: `kwta-paper`", "kwta-paper", 64, 8),
            ours("Radix select: `kwta` with no network", select, 64, 8),
            ours("Insertion chain: `kwta-small`, 16 cells", "kwta-small", 64, 8),
            rival("Rival: a bare insertion chain, 8 cells", InsertionChain, 64, 8),
        ],
        notes="The insertion chain wins on area and on a lone list's latency, and it ranks; its "
        "area grows with K. The radix select takes any K in one area and a fixed time, and widens "
        "to many keys a clock. The network also takes any K, in less logic and RAM than the radix "
        "select, but is far slower. Even [`kwta-parallel`](#the-network-on-the-ulx3s), at about "
        "three keys a clock, is slower and larger than a wide radix select. Choose the network to "
        "study the paper's circuit: only it has a trajectory and a gain.",
        routed=["kwta-paper", "kwta-small", "kwta"],
    )


def long():
    rows = [
        ours("`kwta-wide`", "kwta-wide", 1024, 32),
        rival("Rival: an insertion chain", InsertionChain, 1024, 32),
        rival("Rival: a bit-sliced radix select", RadixSelect, 1024, 32),
    ]
    wide, chain, select = (f"{one[-1]} M keys/s in {one[2]} LUT4" for one in rows)
    record.save(
        "kwta-compare-long",
        title="Top K beside two rivals",
        command="python -m benchmarks.kwta.compare long",
        labels=["simulated", "post-route"],
        method=f"The top 32 of 1,024. {METHOD}",
        header=HEADER,
        rows=rows,
        notes="For a mask alone, the bare radix select wins on speed and area. It has N and K "
        "built in, reads one key format, checks nothing and cannot be stalled. If a key a clock "
        "is enough, a chain such as `kwta-small` is the smallest. `kwta-wide` is for ranked "
        "winners at more than that; cut its `ranks` to your K. Its Fmax, and the radix select's, "
        "rest on the RAMs' own output registers, which our flow packs and stock Yosys does not.",
        routed=["kwta-wide"],
        headlines=[
            [
                "The top 32 of 1,024, ranked",
                wide,
                f"Insertion chain: {chain}. Radix select, unranked: {select}",
            ]
        ],
    )


def stream():
    select = replace(quiesce.load_core("kwta-stream"), paper=False)
    record.save(
        "kwta-compare-stream",
        title="The core with soft weights",
        command="python -m benchmarks.kwta.compare stream",
        labels=["simulated", "post-route"],
        method="The top 32 of 1,024, as for [the two rivals](#top-k-beside-two-rivals).",
        header=HEADER,
        rows=[
            ours("`kwta-stream`", "kwta-stream", 1024, 32),
            ours("The same with no network", select, 1024, 32),
        ],
        routed=["kwta-stream"],
    )


def bitstream(name, board, title):
    with tempfile.TemporaryDirectory() as folder:
        built = quiesce.build(f"kwta-{name}", board, folder)
    area = [f"{built.cost.lut4:,}", f"{built.cost.ff:,}", built.cost.bram, built.cost.dsp]
    record.save(
        f"kwta-network-{name}",
        title=f"The network on the {title}",
        command=f"python -m benchmarks.kwta.compare {name}",
        labels=["post-route"],
        method="`quiesce build`, with the serial link, at seed 1.",
        header=["Core", "Logic cells", "FF", "RAM", "DSP", "Fmax", "MHz"],
        rows=[[f"`kwta-{name}`", *area, f"{built.cost.fmax_mhz:.1f}", f"{built.clock_mhz:.1f}"]],
        routed=[f"kwta-{name}"],
    )


if __name__ == "__main__":
    parts = {
        "short": short,
        "long": long,
        "stream": stream,
        "paper": lambda: bitstream("paper", "icebreaker", "iCEBreaker"),
        "parallel": lambda: bitstream("parallel", "ulx3s", "ULX3S"),
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="+", choices=parts)
    for name in parser.parse_args().parts:
        parts[name]()
