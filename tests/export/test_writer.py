"""The Verilog writer: what it writes computes what the source does, and can be read."""

import dataclasses
import operator
import random
import re
import subprocess

import pytest
from amaranth import Array, Cat, Const, Module, Mux, Shape, Signal, Value
from amaranth.back import rtlil
from amaranth.lib.memory import Memory
from amaranth.sim import Simulator

from quiesce import kinds
from quiesce._support.errors import ToolError
from quiesce.hdl import yosys
from quiesce.hdl.export import verilog
from quiesce.hdl.export.netlist import UNNAMED
from quiesce.hdl.lib.pipeline import copies
from quiesce.kinds import PRESETS
from quiesce.sim.formal.equivalence import compare

BINARY = "add sub mul and_ or_ xor eq ne lt le gt ge"


def random_expression(rng, pool, depth):
    """Any of Amaranth's operators, on operands of any width and sign."""
    if not depth:
        return rng.choice(pool) if rng.random() < 0.85 else Const(rng.randint(-9, 9))
    a, b, c = (random_expression(rng, pool, rng.randrange(depth)) for _ in range(3))
    low, few = rng.randrange(len(a)), b.as_unsigned()[:2]
    forms = [
        *(lambda name=name: getattr(operator, name)(a, b) for name in BINARY.split()),
        *(lambda: a + b, lambda: a - b, lambda: -a, lambda: ~a, lambda: abs(a)),
        *(a.any, a.all, a.xor, a.as_signed, a.as_unsigned),
        *(
            lambda: a << few,
            lambda: a >> few,
            lambda: a.shift_left(2),
            lambda: a[low:],
            lambda: (a + b)[1:],
        ),
        *(lambda: a[: low + 1], lambda: a[: low + 1].as_signed(), lambda: a[low].replicate(3)),
        *(lambda: Cat(a, b), lambda: Mux(c, a, b), lambda: Mux(c[0], a, b)),
        *(lambda: Value.cast(Array([a, b, c, a])[few]), lambda: Cat(a).bit_select(few, 3)),
    ]
    result = rng.choice(forms)()
    return result if len(result) < 40 else result[:20]


def random_design(rng, size):
    """Wires and registers, some assigned in parts or under conditions, in two modules."""
    m, inner = Module(), Module()
    m.submodules.inner = inner
    shapes = (Shape(rng.randint(1, 7), rng.random() < 0.5) for _ in range(8))
    inputs = [Signal(shape, name=f"i{n}") for n, shape in enumerate(shapes)]
    pool, outputs = list(inputs), []
    for n in range(size):
        module, shape = rng.choice([m, inner]), Shape(rng.randint(1, 14), rng.random() < 0.5)
        signal, domain = Signal(shape, name=f"o{n}"), rng.choice(["comb", "comb", "sync"])
        shared = [random_expression(rng, pool, 2)]
        value, condition, other = (random_expression(rng, pool + shared * 4, 4) for _ in range(3))
        module.d[domain] += signal.eq(value)
        if rng.random() < 0.3:
            with module.If(condition.as_unsigned()):
                module.d[domain] += signal[rng.randrange(len(signal)) :].eq(other)
        outputs.append(signal)
        pool = [*inputs, *outputs[-4:]]
    return m, inputs, outputs


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.ci) for n in (1, 2, 3))])
def test_random_logic_computes_in_icarus_what_it_does_in_amaranth(seed, icarus, tmp_path):
    rng = random.Random(seed)
    m, inputs, outputs = random_design(rng, 300)
    stimuli, expected = [rng.getrandbits(len(Cat(inputs))) for _ in range(40)], []

    async def bench(sim):
        for stimulus in stimuli:
            sim.set(Cat(inputs), stimulus)
            await sim.tick()
            expected.append([sim.get(output) % (1 << len(output)) for output in outputs])

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()

    text = rtlil.convert(m, ports=inputs + outputs, emit_src=False)
    declarations = "".join(f"reg [{len(i) - 1}:0] {i.name};" for i in inputs)
    ports = ", ".join(f".{i.name}({i.name})" for i in inputs)
    driven = ", ".join(i.name for i in reversed(inputs))
    shown = ", ".join(f"$unsigned(top.{output.name})" for output in outputs)
    steps = "".join(f"step(64'd{stimulus});" for stimulus in stimuli)
    (tmp_path / "random.v").write_text(f"""{verilog.from_rtlil(text, "top")}
        module bench;
          reg clk = 0; {declarations}
          top top(.clk(clk), .rst(1'b0), {ports});
          task step(input [63:0] stimulus); begin
            {{{driven}}} = stimulus; #1 clk = 1; #1 clk = 0;
            $display("{"%0d " * len(outputs)}", {shown});
          end endtask
          initial begin {steps} end
        endmodule""")
    lines = icarus(tmp_path, "random.v").stdout.splitlines()
    for line, values in zip(lines, expected, strict=True):
        wrong = [
            o.name for o, a, b in zip(outputs, line.split(), values, strict=True) if a != str(b)
        ]
        assert not wrong


@pytest.mark.ci
def test_random_logic_is_proved_and_passes_verilators_lint(tmp_path):
    m, inputs, outputs = random_design(random.Random(4), 60)
    text = rtlil.convert(m, ports=inputs + outputs, emit_src=False)
    (tmp_path / "top.v").write_text(source := verilog.from_rtlil(text, "top"))
    assert compare(text, source) == []
    lint = subprocess.run(["verilator", "--lint-only", tmp_path / "top.v"], capture_output=True)
    assert (lint.returncode, lint.stderr) == (0, b"")


@pytest.mark.parametrize(
    "preset",
    [p if p in ("kwta", "rotor") else pytest.param(p, marks=pytest.mark.ci) for p in PRESETS],
)
def test_nets_have_the_sources_names(preset, netlist):
    text = netlist(preset)
    source = verilog.from_rtlil(text, "dut")
    nets = re.findall(
        r"(?m)^  (?:\(\*.*\*\) )?(?:\w+put )?(?:wire|reg) (?:signed )?(?:\[\d+:0\] )?(\S+?)[ ,;\n]",
        source,
    )
    assert all(re.fullmatch(r"[A-Za-z]\w*|_\w*[A-Za-z]\w*", net) for net in nets)
    # The dense array keeps only some bits of each sum. Verilog needs a wire to select them from.
    assert sum(UNNAMED in net for net in nets) <= len(nets) / (6 if "dense" in preset else 10)
    signals = set(re.findall(r"(?m)^  wire width [1-9].* \\([A-Za-z]\w*)$", text))
    assert len(signals) > 100 and not {s for s in signals if not {s, f"{s}_"} & set(nets)}


def test_expression_reads_as_it_was_written():
    m, a, b = Module(), Signal(4, name="a"), Signal(Shape(4, True), name="b")
    table = Signal(Shape(8, True), name="table", init=3)
    with m.If(a > 2):
        m.d.sync += table.eq(table + a * b)
    source = verilog.from_rtlil(rtlil.convert(m, ports=[a, b], emit_src=False), "top")
    words = " ".join(source.split())
    assert "assign table__tmp = $signed({1'd0, a}) * b;" in words
    assert "rst ? 8'd3 : a > 4'd2 ? table_ + table__tmp : table_;" in words


def test_stock_synthesis_does_not_merge_copies_of_a_register(tmp_path):
    m, i, o = Module(), Signal(6, name="i"), Signal(4, name="o")
    m.submodules.inner = inner = Module()
    held = copies(inner, i[:2], 4, "held")
    m.d.comb += o.eq(Cat(copy.xor() ^ i[2 + n] for n, copy in enumerate(held)))
    text = rtlil.convert(m, ports=[i, o], emit_src=False)
    (tmp_path / "top.v").write_text(source := verilog.from_rtlil(text, "top"))
    assert source.count("syn_preserve") == 4 and compare(text, source) == []
    yosys.run("read_verilog top.v; synth -flatten; select -assert-count 8 t:*DFF*", tmp_path)
    subprocess.run(["iverilog", "-g2001", "-o", tmp_path / "out", tmp_path / "top.v"], check=True)


def test_depth_of_a_ram_costs_nothing():
    core = dataclasses.replace(PRESETS["rotor"], words=1 << 24)
    source = verilog.verilog(kinds.component(core), "top")
    assert "[16777215:0];" in source and len(source) < 200_000


def test_what_the_writer_cannot_write_is_refused():
    m, a = Module(), Signal(4)
    m.submodules.memory = memory = Memory(shape=4, depth=4, init=[])
    read = memory.read_port(transparent_for=[memory.write_port()])
    with pytest.raises(ToolError, match="transparent"):
        verilog.from_rtlil(rtlil.convert(m, ports=[read.data]), "top")
    m, quotient = Module(), Signal(4)
    m.d.comb += quotient.eq(9 // a)
    with pytest.raises(ToolError, match="divfloor"):
        verilog.from_rtlil(rtlil.convert(m, ports=[a, quotient]), "top")
