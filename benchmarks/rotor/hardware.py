"""The rotor presets as hardware: their bitstreams, and the clocks that they take.

    python -m benchmarks.rotor.hardware route PRESET ...
    python -m benchmarks.rotor.hardware {graphs,dense,small,programs,stream,width} DATA

`route` takes up to an hour for a preset, and the other parts use the clocks that it saves. DATA
holds G1.txt and G22.txt of the G-set, K2000 as `benchmarks/dense/k2000.py` reads it, and a folder
`programs` as `benchmarks/programs/instances.py` reads it.
"""

import argparse
import dataclasses
import json
import logging
import math
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse, stats
from scipy.optimize import LinearConstraint

import quiesce
from benchmarks import record
from benchmarks.dense import k2000
from benchmarks.programs import instances
from quiesce.golden.rotor.packets import lay_out
from quiesce.golden.rotor.presets import PRESETS
from quiesce.golden.rotor.records import run_opcodes
from quiesce.kinds import netlist_digest
from quiesce.reading import read_problem
from quiesce.sim.checks.jobs import stated_clocks

COMMAND = "python -m benchmarks.rotor.hardware"
ROUTES = record.FIGURES / "boards-rotor.json"
BEST_CUTS = {"G1": 11624, "G22": 13359}
NEAR, CONFIDENCE = 0.995, 0.99
PROGRAMS = ("d10100", "scp41", "mknapcb5", "p0201")
ESTIMATED = ("rotor-gset",)  # at three widths, which takes a quarter of an hour
READS, SWEEPS = 64, 1000
CUT_HEADER = (
    *("Over many reads, ms", "Sweeps; hit rate"),
    *("One new problem with its load, ms", "Sweeps; reads", "Bytes to load"),
)
PUBLISHED = {
    "Anechoic, twelve engines on an Alveo V80, to 33,000": "0.05",
    "Anechoic, one engine": "about 0.22",
    "Toshiba's ballistic bifurcation machine": "0.26",
    "ReAIM, simulated": "0.68",
    "STATICA, simulated": "1.5",
}
FORMULA = (
    "Clocks are the datasheet's, at a beat a clock. The script confirms them, and every spin, on "
    "the simulated RTL for a shorter run of each problem."
)


def saved_routes():
    if not ROUTES.exists():
        return {}, {}
    figure = json.loads(ROUTES.read_text(encoding="utf-8"))
    return {row[0].strip("`"): row for row in figure["rows"]}, figure["netlists"]


def route(presets):
    for preset in presets:
        digest = netlist_digest(preset)
        with tempfile.TemporaryDirectory() as folder:
            built = quiesce.build(preset, "ulx3s", folder)
        cost, (rows, netlists) = built.cost, saved_routes()
        area = (f"{count:,}" for count in (cost.lut4, cost.ff, cost.bram, cost.dsp))
        rows[preset] = [f"`{preset}`", *area, f"{cost.fmax_mhz:.1f}", f"{built.clock_mhz:.1f}"]
        print(cost.critical_path)
        record.save(
            ROUTES.stem,
            title="The large rotor presets on the ULX3S",
            command=f"{COMMAND} route PRESET",
            labels=["post-route"],
            method="`quiesce build` at seed 1, with the serial link. The ECP5-85F has 83,640 LUT4, "
            "208 block RAMs and 156 multipliers.",
            header=["Core", "LUT4", "FF", "RAM", "DSP", "Fmax, MHz", "Clock, MHz"],
            rows=[rows[name] for name in PRESETS if name in rows],
            routed=netlists | {preset: digest},
        )


def bitstream(preset):
    """Its clock in Hz, and the netlist that was routed."""
    rows, netlists = saved_routes()
    return float(rows[preset][-1]) * 1e6, {preset: netlists[preset]}


def clocks(result):
    """The clocks of a result's job: to run it, and to load it."""
    counts = [0, 0]
    for request, count in stated_clocks(result.core, result.job):
        counts[request[0] not in run_opcodes(result.core)] += count
    return tuple(counts)


def confirm(*problem, **options):
    model, rtl = (quiesce.anneal(*problem, engine=name, **options) for name in ("fixed", "rtl"))
    if not np.array_equal(model.spins, rtl.spins) or clocks(model)[0] != rtl.cycles:
        raise SystemExit("the RTL differs from the bit-true model, or from the datasheet")


def repeats(rate):
    """The reads that reach a target with the set confidence, if each does at this rate."""
    return max(1, math.log1p(-CONFIDENCE) / math.log1p(-min(rate, 0.999))) if rate else math.inf


def times_to_cut(J, cut, core, lengths, reads):
    """Clocks to a cut: over many reads, and for one new problem. Each comes with its settings."""
    many, new = [], []
    for sweeps in lengths:
        result = quiesce.anneal(J, sweeps=sweeps, reads=reads, seed=sweeps, core=core)
        rate = np.mean(J.sum() / 4 - result.energies / 2 >= cut)
        if math.isfinite(count := repeats(rate)):
            many.append((count * clocks(result)[0] / reads, sweeps, rate))
            once = dataclasses.replace(result, job=result.job._replace(reads=math.ceil(count)))
            new.append((sum(clocks(once)), sweeps, math.ceil(count), 8 * clocks(once)[1]))
    return min(many), min(new)


def cut_row(name, J, cut, core, lengths, reads):
    confirm(J, sweeps=3, reads=min(9, PRESETS[core].width + 1), core=core)
    (many, sweeps, rate), (new, longer, count, size) = times_to_cut(J, cut, core, lengths, reads)
    many, new = (f"{clocks / bitstream(core)[0] * 1e3:.3f}" for clocks in (many, new))
    return [name, many, f"{sweeps}; {rate:.3f}", new, f"{longer}; {count}", f"{size:,}"]


def graphs(data):
    rows, lengths = [], (*range(20, 70, 2), *range(70, 105, 5))
    for name, best in BEST_CUTS.items():
        J = read_problem(data / f"{name}.txt").J
        rows.append(cut_row(name, J, NEAR * best, "rotor-gset", lengths, 2048))
    on_cpu = json.loads((record.FIGURES / "annealing-cuts.json").read_text(encoding="utf-8"))
    peer = next(row for row in on_cpu["rows"] if row[:2] == ["G22, 99.5%", "dwave-samplers"])
    record.save(
        "annealing-hardware",
        title="Max-Cut on `rotor-gset`",
        command=f"{COMMAND} graphs DATA",
        labels=["simulated", "post-route"],
        method="The time to reach 99.5% of the best-known cut with 99% confidence, at the "
        "bitstream's clock, on two graphs of Yinyu Ye's G-set. Hit rates are of 2,048 reads of the "
        f"bit-true model, and only the sweeps are chosen. {FORMULA}",
        header=["Graph", *CUT_HEADER],
        rows=rows,
        notes="Over many reads, one server core running the `fixed` engine is about twice as fast. "
        "Through the serial link, at 3 Mbaud, the load alone takes a third of a second.",
        routed=bitstream("rotor-gset")[1],
        headlines=[
            [
                "G22 to 99.5% of the best cut, on an ECP5",
                f"{rows[1][3]} ms with its load (simulated)",
                f"dwave-samplers on a CPU core: {peer[4]} ms, over many reads",
            ]
        ],
    )


def dense(data):
    J, core = k2000.k2000(data), "rotor-dense"
    row = cut_row("`rotor-dense`", J, k2000.TARGET, core, (110, 120, 140, 160), 1024)
    luts = int(saved_routes()[0][core][1].replace(",", ""))
    record.save(
        "annealing-k2000-hardware",
        title="K2000 on `rotor-dense`",
        command=f"{COMMAND} dense DATA",
        labels=["simulated", "post-route", "published"],
        method="K2000 is the complete graph of ±1 on 2,000 nodes by which Ising machines are "
        "compared. This is the time to a cut of 33,004, which is 99% of the best known, with 99% "
        "confidence, at the bitstream's clock. Hit rates are of 1,024 reads of the bit-true model. "
        f"The schedule was fitted on generated graphs, but shaped with K2000 in view. {FORMULA}",
        header=["Machine", *CUT_HEADER],
        rows=[row, *([name, ms, *[""] * 4] for name, ms in PUBLISHED.items())],
        notes=f"Larger parts win on time. Time × area is {luts * float(row[1]) / 1e3:.0f} LUT4·s "
        "here, and 33 LUT6·s for one engine of Anechoic, with 149,512 six-input LUTs.",
        routed=bitstream(core)[1],
    )


def complete_graphs(n=100):
    rng = np.random.default_rng(0)
    numbers, profits = rng.integers(1, 60, n), rng.integers(0, 10, (n, n))
    yield "±1", rng.choice([-1, 1], (n, n)), 0
    yield "−63 to 63", rng.choice([-1, 1], (n, n)) * rng.integers(1, 64, (n, n)), 0
    yield "Gaussian", rng.normal(size=(n, n)), 0
    yield "1 to 10", rng.integers(1, 11, (n, n)), 0
    yield "All 1", np.ones((n, n)), 0
    yield "A number partition", np.outer(numbers, numbers), 0
    yield "20 chosen by a penalty", 20 - profits, 1200 - profits.sum(axis=1)
    yield "Cauchy", rng.standard_cauchy((n, n)), 0


def small(_):
    logging.disable(logging.WARNING)  # `rotor-gset` rounds most of these
    rows, runs = [], (("rotor-dense", 32), ("rotor-dense", 1), ("rotor-gset", 32))
    for name, upper, h in complete_graphs():
        J, h = np.triu(upper, 1) + np.triu(upper, 1).T, h + np.zeros(len(upper))
        confirm(J, h, 3, 5, core="rotor-dense")
        results = [quiesce.anneal(J, h, 100, reads, core=core) for core, reads in runs]
        each = (f"{clocks(one)[0] / 100 / len(one.energies):,.0f}" for one in results)
        rows.append([name, results[0].job.network.blocks.size, *each])
    record.save(
        "annealing-small-hardware",
        title="Complete graphs of 100 nodes",
        command=f"{COMMAND} small DATA",
        labels=["simulated"],
        method="Clocks for a sweep of a read: a whole run of 100 sweeps, with its restarts, "
        f"judging and replies, over its reads and sweeps. {FORMULA}",
        header=["Couplings", "Block", "`rotor-dense`, 32 reads", "One read", "`rotor-gset`, 32"],
        rows=rows,
        notes="About one draw in 60 of heavy-tailed couplings needs blocks of one spin, and then "
        "takes 123 clocks.",
    )


def on_spins(program):
    """A program's J, h and constraints, for x = (s + 1)/2."""
    pairs, sums = sparse.csr_array(program.Q + program.Q.T), program.A.sum(axis=1)
    rows = LinearConstraint(program.A, 2 * program.lb - sums, 2 * program.ub - sums)
    return pairs / 4, program.c / 2 + pairs.sum(axis=1) / 4, rows


def quadratic_knapsack(items=200):
    rng = np.random.default_rng(0)
    sizes, values = rng.integers(1, 51, (1, items)), -rng.integers(1, 101, (items, items))
    pairs, rows = sparse.coo_array(np.triu(values, 1)), sparse.csr_array(sizes)
    bounds = np.array([[-np.inf], [sizes.sum() // 2]])
    return instances.Instance(np.diag(values), pairs, rows, *bounds, 0, 0)


def last_round(program, core, sweeps=SWEEPS):
    """A result whose job is 64 reads, each with settings of its own."""
    J, h, rows = on_spins(program)
    return quiesce.anneal(J, h, sweeps, READS, core=core, constraints=rows)


def programs(data):
    (hertz, routed), rows, core = bitstream("rotor-constrained"), [], "rotor-constrained"
    named = {name: instances.load(data / "programs" / f"{name}.npz") for name in PROGRAMS}
    for name, program in (named | {"Quadratic knapsack": quadratic_knapsack()}).items():
        (J, h, constraints), result = on_spins(program), last_round(program, core)
        confirm(J, h, 3, 9, core=core, constraints=constraints, settings=result.settings)
        each = sum(clocks(result)) / SWEEPS / READS
        sizes = (f"{n:,}" for n in (len(h), len(program.lb), program.A.nnz + program.Q.nnz))
        batch = lay_out(result.core, result.job).reads
        rows.append([name, *sizes, batch, f"{each:,.0f}", f"{each / hertz * 1e6:.2f}"])
    mean = stats.gmean([float(row[-1]) for row in rows])
    record.save(
        "programs-hardware",
        title="A sweep on `rotor-constrained`",
        command=f"{COMMAND} programs DATA",
        labels=["simulated", "post-route"],
        method=f"{READS} reads of {SWEEPS:,} sweeps, each with its own settings, at the "
        "bitstream's clock and with loading. There is no presolve. Three programs are from "
        "Beasley's OR-Library and one from MIPLIB; the knapsack is generated, with every pair of "
        f"its items coupled. {FORMULA}",
        header=["Program", "Variables", "Rows", "Entries", "Reads at once", "Clocks", "µs"],
        rows=rows,
        notes=f"Clocks and times are for one sweep of one read. Their geometric mean is {mean:.1f} "
        "µs. One server core running the `fixed` engine takes 1 to 3 µs, and so still wins.",
        routed=routed,
    )


def stream(_):
    rng, rows, problems = np.random.default_rng(0), [], 1024
    hertz, routed = bitstream("rotor-dense")
    H, upper = rng.integers(-8, 9, (problems, 64)), np.triu(np.ones((64, 64)), 1)
    channel = rng.normal(size=(64, 64))
    kinds = {
        "±1": upper * rng.choice([-1, 1], upper.shape),
        "Gaussian": upper * rng.normal(size=upper.shape),
        "AᵀA of a Gaussian A, as in a detector": upper * (channel.T @ channel) / 8,
        "All 1": upper,
    }
    for name, half in kinds.items():
        confirm(half + half.T, H[:40], sweeps=3, core="rotor-dense")
        result = quiesce.anneal(half + half.T, H, sweeps=100, core="rotor-dense")
        each = sum(clocks(result)) / problems
        rows.append([name, f"{each:,.0f}", f"{hertz / each:,.0f}"])
    record.save(
        "annealing-stream",
        title="A stream of small problems",
        command=f"{COMMAND} stream DATA",
        labels=["simulated", "post-route"],
        method=f"`anneal(J, H)` on `rotor-dense`: {problems:,} problems of 64 spins, with biases "
        "of their own. Each has one read of 100 sweeps. Loading and replies are included, "
        f"at the bitstream's clock. {FORMULA}",
        header=["Couplings", "Clocks a problem", "Problems a second"],
        rows=rows,
        routed=routed,
    )


def xilinx_area(core):
    area = quiesce.estimate(core, "xilinx")
    return [f"{count:,}" for count in (area.lut, area.ff, area.bram, area.dsp)]


def width(data):
    J, rows = read_problem(data / "G22.txt").J, []
    covering = instances.load(data / "programs" / "scp41.npz")
    jobs = {
        "rotor-gset": lambda core: quiesce.anneal(J, sweeps=100, reads=256, core=core),
        "rotor-constrained": lambda core: last_round(covering, core),
    }
    for name, job in jobs.items():
        preset, narrow = PRESETS[name], None
        for times in (1, 2, 4):
            stages = preset.stages * (times if preset.read_stages else 1)
            core = dataclasses.replace(preset, width=times * preset.width, stages=stages)
            total = sum(clocks(job(core)))
            narrow, counts = narrow or total, xilinx_area(core) if name in ESTIMATED else [""] * 4
            rows.append([f"`{name}`", core.width, f"{total:,}", f"{narrow / total:.2f}", *counts])
    record.save(
        "annealing-width",
        title="Throughput against width",
        command=f"{COMMAND} width DATA",
        labels=["simulated", "estimated"],
        method="The datasheet's clocks, with loading: 256 reads of 100 sweeps of G22, and 64 reads "
        "of 1,000 sweeps of scp41. A core with `read_stages` has `stages` in proportion. The area "
        "is from `quiesce estimate --family xilinx`, with RAMs of 18 kbit. The clocks' formula is "
        "checked on the RTL up to the presets' widths; no wider core was simulated or routed.",
        header=["Core", "Width", "Clocks", "Throughput", "LUT6", "FF", "RAM", "DSP"],
        rows=rows,
    )


def main():
    parts = {part.__name__: part for part in (graphs, dense, small, programs, stream, width)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["route", *parts])
    parser.add_argument("inputs", nargs="+", help="the presets to route, or the folder of data")
    args = parser.parse_args()
    if args.part == "route":
        route(args.inputs)
    else:
        parts[args.part](Path(args.inputs[0]))


if __name__ == "__main__":
    main()
