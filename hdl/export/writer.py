"""A netlist as Verilog that a person can read.

Yosys's own writer gives every operator a wire and a number, so that half of its nets are called
_123_. This one keeps the source's names, and writes an expression for each.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from quiesce._support.errors import ToolError
from quiesce.hdl.export.logic import Logic, selection
from quiesce.hdl.export.memories import Memory
from quiesce.hdl.export.netlist import (
    CONTENTS,
    READ,
    REGISTER,
    UNNAMED,
    WRITE,
    Bits,
    Cell,
    Net,
    Netlist,
    plain,
)

_LINE = 100
# Copies of a register must not be merged. Vendors' tools read the declaration, and Yosys the block.
_KEPT_REG, _KEPT_BLOCK = '(* keep = "true", syn_preserve = 1 *) ', "(* keep *) "
_PREAMBLE = f"""\
// Nets are named as in the source. Those with "{UNNAMED}" in their names have no name there.
// A product passes through ~(~x), and a ROM has filler that nothing reads. Neither changes a
// result: they steer Yosys past faults in its mapping of the iCE40's DSPs and block RAMs.
// Each memory is a module, at the end. To supply your own, define the macro that guards it.
"""


def write(design: dict[str, Any], top: str) -> str:
    """Verilog-2001 for Yosys's JSON. Module `top` comes first, and top.a.b becomes top__a__b."""
    netlists, memories = _netlists(design, top), _MemoryModules(top)
    modules = [_Module(name, netlists, memories).text(name == top) for name in sorted(netlists)]
    return "\n".join([_PREAMBLE, *modules, *memories.texts()])


def names(design: dict[str, Any], top: str) -> dict[str, tuple[str, dict[str, str]]]:
    """For each module of the design: what `write` calls it, and each of its ports."""
    return {
        name: (_module_name(name), {port: net.name for port, net in netlist.ports.items()})
        for name, netlist in _netlists(design, top).items()
    }


def _netlists(design: dict[str, Any], top: str) -> dict[str, Netlist]:
    return {name: Netlist(module, name == top) for name, module in design["modules"].items()}


class _MemoryModules:
    """The design's memory modules. Memories that are alike share one."""

    def __init__(self, top: str) -> None:
        self._top = top
        self._names: dict[tuple[tuple[str, ...], str], str] = {}
        self._shapes: Counter[str] = Counter()

    def module(self, memory: Memory) -> str:
        key = tuple(memory.ports()), "\n".join(memory.body)
        if key not in self._names:
            self._shapes[memory.shape] += 1
            count = self._shapes[memory.shape]
            self._names[key] = f"{self._top}__{memory.shape}" + f"_{count}" * (count > 1)
        return self._names[key]

    def texts(self) -> Iterator[str]:
        for (ports, body), name in self._names.items():
            lines = [
                f"`ifndef {name}_EXTERNAL",
                *_heading(name, ports),
                body,
                "endmodule",
                "`endif",
            ]
            yield "\n".join(lines) + "\n"


class _Module:
    """Declarations, and then each register, memory and submodule after the wires that it reads."""

    def __init__(self, name: str, netlists: dict[str, Netlist], memories: _MemoryModules) -> None:
        self._name, self._netlists, self._netlist = name, netlists, netlists[name]
        self._memories = memories
        self._logic = Logic(self._netlist)
        self._registers: set[Net] = set()
        self._nets = dict.fromkeys(self._netlist.ports.values())  # an ordered set
        self._driven = {net for net in self._nets if net.direction == "input"}
        self._statements: list[str] = []

    def text(self, is_top: bool) -> str:
        cells = sorted((c for c in self._netlist.cells if not c.is_operator), key=_source_order)
        for cell in cells:
            self._claim_outputs(cell)
        for name in self._netlist.memories:
            parts = [cell for cell in cells if cell.parameters.get("MEMID") == f"\\{name}"]
            self._add(self._memory(name, parts))
        for cell in cells:
            if cell.is_instance:
                self._add(self._instance(cell))
            elif cell.kind == REGISTER:
                self._add(self._register(cell))
            elif cell.kind not in (READ, WRITE, CONTENTS):
                raise ToolError(f"the Verilog writer has no rule for a cell of type {cell.kind}")
        self._logic.wanted += [n for n in self._netlist.nets if n.direction or not n.is_field][::-1]
        self._add("")
        ports = list(self._netlist.ports.values())
        lines = self._top_ports(ports) if is_top else self._ports(ports)
        lines += [f"  {self._declaration(net)};" for net in self._nets if not net.direction]
        return "\n".join([*map(_wrapped, [*lines, "", *self._statements]), "endmodule\n"])

    def _claim_outputs(self, cell: Cell) -> None:
        """Give each output of a register, a memory or a submodule a net of its own."""
        for bits in (cell.pins[pin] for pin in cell.outputs):
            if bits[0] not in self._netlist.held:
                near = [place.net.name for place in self._netlist.places(bits[0])]
                stem = near[0] if near else cell.name if cell.is_instance else "register"
                self._netlist.hold(Net(self._netlist.unique(f"{stem}_{UNNAMED}"), bits))
            self._nets[net := self._holder(bits)] = None
            self._driven.add(net)
            if cell.kind == REGISTER:
                self._registers.add(net)

    def _holder(self, bits: Bits) -> Net:
        return self._netlist.held[bits[0]].net

    def _add(self, statement: str) -> None:
        """Add a statement, after an `assign` for each wire that it is the first to need."""
        assignments, wanted = [], self._logic.wanted
        while wanted:
            if (net := wanted.pop()) not in self._driven:
                self._driven.add(net)
                self._nets[net] = None
                self._logic.subject = net.name.partition(f"_{UNNAMED}")[0]
                assignments.append(_joined(f"  assign {net.name} =", self._logic.definition(net)))
        self._statements += [*reversed(assignments), *filter(None, [statement])]

    def _declaration(self, net: Net) -> str:
        kind = "reg" if net in self._registers else "wire"
        text = " ".join(filter(None, [net.direction, kind, _shape(net), net.name]))
        initial = tuple(self._netlist.initial.get(bit, "x") for bit in net.bits)
        if kind == "reg" and set(initial) != {"x"}:
            text += f" = {self._logic.assigned(initial)}"
        return _KEPT_REG * (kind == "reg" and "keep" in net.attributes) + text

    def _ports(self, ports: list[Net]) -> list[str]:
        ordered = sorted(ports, key=lambda net: (net.direction, net.name))
        return _heading(_module_name(self._name), map(self._declaration, ordered))

    def _top_ports(self, ports: list[Net]) -> list[str]:
        """These are declared one by one in the body, where each can have attributes."""
        lines = _timeless(f"module {self._name}({', '.join(net.name for net in ports)});")
        for net in ports:
            declared = f"{_shape(net)} {net.name}".lstrip()
            lines += [f"  {net.direction} {declared};", f"  wire {declared};"]
        return lines

    def _register(self, cell: Cell) -> str:
        net = self._holder(cell.pins["Q"])
        self._logic.subject = name = net.name
        edge = "posedge" if cell.number("CLK_POLARITY") else "negedge"
        kept = _KEPT_BLOCK * ("keep" in net.attributes)
        clock = f"  {kept}always @({edge} {self._logic.exact(cell.pins['CLK'])})"
        parts = self._logic.choices(cell.pins["D"])
        if len(parts) == 1:
            return _joined(f"{clock} {name} <=", self._logic.assigned(cell.pins["D"]))
        lines = [
            _joined(
                f"    {name}{selection(part)} <=",
                self._logic.assigned(cell.pins["D"][part.start : part.stop]),
            )
            for part in parts
        ]
        return "\n".join([f"{clock} begin", *lines, "  end"])

    def _memory(self, source_name: str, parts: list[Cell]) -> str:
        name = plain(source_name) or "memory"
        memory = Memory(name, self._netlist.memories[source_name], parts)
        pins = [(pin.name, pin.bits, pin.kind.startswith("output")) for pin in memory.pins]
        return self._connected(self._memories.module(memory), name, pins)

    def _instance(self, cell: Cell) -> str:
        ports = self._netlists[cell.kind].ports
        pins = [(ports[pin].name, bits, pin in cell.outputs) for pin, bits in cell.pins.items()]
        return self._connected(_module_name(cell.kind), cell.name, pins)

    def _connected(self, module: str, name: str, pins: list[tuple[str, Bits, bool]]) -> str:
        """An instance. Each pin has a name and wires, and may be an output."""
        self._logic.subject = name = self._netlist.unique(name)
        connections = (
            f"    .{pin}({self._holder(bits).name if outward else self._logic.exact(bits)})"
            for pin, bits, outward in pins
        )
        return "\n".join(["", f"  {module} {name} (", ",\n".join(connections), "  );\n"])


def _heading(module: str, ports: Iterable[str]) -> list[str]:
    return _timeless(f"module {module}(", ",\n".join(f"  {port}" for port in ports), ");")


def _timeless(*heading: str) -> list[str]:
    """A module with no delays needs no time scale, even if the user's modules have one."""
    return ["// verilator lint_off TIMESCALEMOD", *heading, "// verilator lint_on TIMESCALEMOD"]


def _source_order(cell: Cell) -> tuple[int, str]:
    """Amaranth numbers its registers in the order of the source. All else has a name."""
    return (int(cell.name[1:]), "") if re.fullmatch(r"\$\d+", cell.name) else (0, cell.name)


def _module_name(path: str) -> str:
    return re.sub(r"\W", "__", path)


def _shape(net: Net) -> str:
    return ("signed " * net.signed + f"[{len(net.bits) - 1}:0]" * (len(net.bits) > 1)).strip()


def _joined(left: str, right: str) -> str:
    """An assignment whose right side may have several lines."""
    indent = " " * (len(left) - len(left.lstrip()) + 2)
    return f"{left}{' ' * (right[0] != chr(10))}{right};".replace("\n", f"\n{indent}")


def _wrapped(text: str) -> str:
    def wrap(line: str) -> str:
        indent = " " * (len(line) - len(line.lstrip()) + 4)
        return textwrap.fill(
            line, _LINE, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
        )

    return "\n".join(wrap(line) if len(line) > _LINE else line for line in text.split("\n"))
