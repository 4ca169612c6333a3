"""Two provers for Amaranth designs. Both work on the and-inverter graph that Yosys makes.

`prove_always` is the ABC model checker inside the packaged Yosys: free inputs, unbounded time,
or a search to a depth for what it cannot decide.
`prove_to_depth` is symbolic simulation, for runs too deep for SAT: inputs are held, and each wire
carries its whole truth table, with a third value for what RAMs hold at power-up.

SymbiYosys is not used, because its engines that can prove these designs are separate programs that
pip does not have. Its PDR needs a stand-alone ABC. With Z3, which pip has, it offers induction,
and that did not settle the KWTA's stream rules: PDR finds the invariants that induction lacks.
"""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from amaranth import Cat, ClockDomain, Module, Signal, Value
from amaranth.back import rtlil
from numpy.typing import NDArray

from quiesce._support import extras
from quiesce._support.errors import ToolError
from quiesce._support.jit import compiled
from quiesce.hdl import yosys
from quiesce.hdl.export import verilog

Ints = NDArray[np.int64]
Words = NDArray[np.uint64]

_TO_GRAPH = (
    "read_rtlil top.il; proc; flatten; memory_collect; memory_map; opt_clean; techmap; dffunmap; "
    "opt_expr -keepdc; opt_clean; aigmap; opt_clean; delete -port w:clk; "
)
_ABC_SECONDS = 300
_BLOCK_WORDS = 16  # of 64 cases each; keeps every wire's share in the cache
_MOST_INPUT_BITS = 24


class Harness:
    """A design, its inputs, and what must always hold and must sometimes happen in it."""

    def __init__(self) -> None:
        self.m = Module()
        self.inputs: list[Signal] = []
        self.asserts: dict[str, Value] = {}
        self.covers: dict[str, Value] = {}
        self.bounded: dict[str, tuple[Value, int]] = {}  # asserts for so many clocks only

    def input(self, name: str, shape: Any = 1) -> Signal:
        self.inputs.append(Signal(shape, name=f"any_{name}"))
        return self.inputs[-1]


def run_yosys(script: str, files: Mapping[str, str]) -> dict[str, bytes]:
    """Run `script` in a folder that holds `files`, and return all that it holds afterwards."""
    extras.require("rtl", "formal verification")
    with tempfile.TemporaryDirectory(prefix="quiesce-") as folder:
        for name, content in files.items():
            Path(folder, name).write_text(content, encoding="utf-8")
        yosys.run(script, Path(folder))
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def run_abc(script: str, files: Mapping[str, str], searches: list[str]) -> list[bytes]:
    """ABC's status after each of its `searches`, on the graphs that Yosys's `script` writes.

    Yosys starts ABC only to map logic. So it gets one gate to map, and a script that first sets
    that gate aside.
    """
    steps = [f"{search}\nwrite_status {n}.status" for n, search in enumerate(searches)]
    proof = "\n".join(["write_blif gate.blif", *steps, "read_blif gate.blif; strash; map"])
    gate = "module gate(input a, b, output y); assign y = a & b; endmodule"
    script += "\ndesign -reset; read_verilog -noopt gate.v; techmap; abc -script proof.abc"
    written = run_yosys(script, {**files, "proof.abc": proof, "gate.v": gate})
    return [written.get(f"{n}.status", b"") for n in range(len(searches))]


def prove_always(harness: Harness) -> list[str]:
    """The asserts that some run breaks, and the covers that none reaches."""
    methods = ["pdr -t"] * len(harness.asserts) + ["bmc3"] * len(harness.covers)
    methods += [f"bmc3 -F {clocks}" for _, clocks in harness.bounded.values()]
    searches = [
        f"&read top.aig; &cone -O {n}; &scl; &put; {method} -T {_ABC_SECONDS}"
        for n, method in enumerate(methods)
    ]
    statuses = iter(run_abc(_TO_GRAPH + "write_aiger -zinit top.aig", _source(harness), searches))

    failed = []
    for name in [*harness.asserts, *harness.covers]:
        verdict = next(statuses)
        if not verdict.startswith((b"snl_SAT", b"snl_UNSAT")):
            raise ToolError(f"ABC could not decide {name!r} in {_ABC_SECONDS} s")
        if verdict.startswith(b"snl_SAT") == (name in harness.asserts):
            failed.append(name)
    for name, (_, clocks) in harness.bounded.items():
        verdict, searched = next(statuses).split()[:2]
        if verdict == b"snl_SAT":
            failed.append(name)
        elif int(searched) < clocks - 1:
            raise ToolError(f"ABC searched {name!r} for only {int(searched)} clocks")
    return failed


def prove_to_depth(harness: Harness, clocks: int) -> list[str]:
    """The same, for the first `clocks` clocks. An assert that depends on an unknown is broken."""
    written = run_yosys(_TO_GRAPH + "write_aiger -ascii top.aag", _source(harness))
    header, *lines = written["top.aag"].splitlines()
    _, *counts = map(int, header.split()[1:6])
    rows = iter([int(word) for word in line.split()] for line in lines)
    inputs, latches, outputs, gates = ([next(rows) for _ in range(count)] for count in counts)
    if len(inputs) > _MOST_INPUT_BITS:
        raise ToolError(f"{len(inputs)} input bits are too many for truth tables")

    cases = np.arange(max(1 << len(inputs), 64 * _BLOCK_WORDS))
    tables = np.array([np.packbits((cases >> n) & 1).view(np.uint64) for n in range(len(inputs))])
    maybe, surely = _simulate(
        np.ravel(inputs),
        np.array([[*latch, 0][:3] for latch in latches]),
        np.ravel(outputs),
        np.array(gates),
        tables,
        clocks,
    )
    broken = [name for n, name in enumerate(harness.asserts) if maybe[n]]
    covers = enumerate(harness.covers, len(harness.asserts))
    return broken + [name for n, name in covers if not surely[n]]


def _source(harness: Harness) -> dict[str, str]:
    """The file that `_TO_GRAPH` reads, with an output for each broken assert and reached cover."""
    bounded = Cat(holds for holds, _ in harness.bounded.values())
    outputs = Cat(~Cat(harness.asserts.values()), *harness.covers.values(), ~bounded)
    top, alarms = Module(), Signal(len(outputs))
    sync: Any = ClockDomain("sync", reset_less=True)
    top.domains += sync
    top.submodules.harness = harness.m
    top.d.comb += alarms.eq(outputs)
    text = rtlil.convert(top, ports=[sync.clk, *harness.inputs, alarms], emit_src=False)
    return {"top.il": verilog.without_ram_contents(text)}


@compiled
def _simulate(
    inputs: Ints, latches: Ints, outputs: Ints, gates: Ints, tables: Words, clocks: int
) -> tuple[Words, Words]:
    """For each output: whether it may ever be true, and whether it ever surely is.

    AIGER numbers a wire 2n and its inverse 2n + 1. `true[wire]` has a bit for each case in which
    the wire is surely true, so an unknown is a case that is in neither its row nor its inverse's.
    """
    wires = 2 * (1 + len(inputs) + len(latches) + len(gates))
    maybe, surely = np.zeros(len(outputs), np.uint64), np.zeros(len(outputs), np.uint64)
    following = np.empty((len(latches), 2, _BLOCK_WORDS), np.uint64)
    for block in range(0, tables.shape[1], _BLOCK_WORDS):
        true = np.zeros((wires, _BLOCK_WORDS), np.uint64)
        for w in range(_BLOCK_WORDS):
            true[1, w] = ~np.uint64(0)
            for n, wire in enumerate(inputs):
                true[wire, w], true[wire + 1, w] = tables[n, block + w], ~tables[n, block + w]
            for wire, _, start in latches:  # a latch with no start value has `start == wire`
                true[wire, w], true[wire + 1, w] = true[start, w], true[start ^ 1, w]
        for _ in range(clocks):
            for n in range(len(gates)):
                wire, a, b = gates[n, 0], gates[n, 1], gates[n, 2]
                for w in range(_BLOCK_WORDS):
                    true[wire, w] = true[a, w] & true[b, w]
                for w in range(_BLOCK_WORDS):
                    true[wire + 1, w] = true[a ^ 1, w] | true[b ^ 1, w]
            for n, wire in enumerate(outputs):
                for w in range(_BLOCK_WORDS):
                    maybe[n] |= ~true[wire ^ 1, w]
                    surely[n] |= true[wire, w]
            for n in range(len(latches)):
                for side in range(2):
                    for w in range(_BLOCK_WORDS):
                        following[n, side, w] = true[latches[n, 1] ^ side, w]
            for n in range(len(latches)):
                for side in range(2):
                    for w in range(_BLOCK_WORDS):
                        true[latches[n, 0] ^ side, w] = following[n, side, w]
    return maybe, surely
