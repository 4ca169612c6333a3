"""Rewires an ECP5's RAMs and multipliers between Yosys and nextpnr.

Each function changes a module of Yosys's JSON in place, and keeps its behaviour clock for clock.
"""

import re
from collections import defaultdict
from itertools import chain, count
from typing import Any

Cell = dict[str, Any]
_HIGH, _LOW = ["1"], ["0"]
# More than this congest the rows that they lie in. Fitted by `benchmarks.rotor.hardware route`.
MANY_MULTIPLIERS = 64


class _Netlist:
    """The cells of a flat module in Yosys's JSON, and the pins that each net drives."""

    def __init__(self, module: dict[str, Any]) -> None:
        self.cells: dict[str, Cell] = module["cells"]
        self._sinks: dict[Any, list[tuple[str, str]]] = defaultdict(list)
        for name, cell in self.cells.items():
            for pin, nets in cell["connections"].items():
                for net in nets if cell["port_directions"][pin] != "output" else ():
                    self._sinks[net].append((name, pin))
        for port in module["ports"].values():
            for net in port["bits"]:
                self._sinks[net].append(("", ""))

    def _register(self, net: Any) -> str | None:
        """The flip-flop that is all that a net drives, if it has no reset and powers up at 0."""
        (name, pin), *others = self._sinks[net]
        if others or pin != "DI" or self.cells[name]["type"] != "TRELLIS_FF":
            return None
        cell = self.cells[name]
        clock, enable, initial = (cell["parameters"][p] for p in ("CLKMUX", "CEMUX", "REGSET"))
        plain = clock == "CLK" and enable != "INV" and initial == "RESET"
        return name if plain and cell["connections"]["LSR"] == _LOW else None

    def absorb(self, cell: Cell, outputs: str, enable: Any, clock: Any = None) -> Any:
        """Remove the flip-flops on the pins that match `outputs`, and return their clock.

        Nothing is done unless every such pin that is used has one, with this enable and one clock.
        """
        wires = cell["connections"]
        pins = [pin for pin in wires if re.fullmatch(outputs, pin) and wires[pin]]
        found = {pin: self._register(wires[pin][0]) for pin in pins if self._sinks[wires[pin][0]]}
        flops = [self.cells[name]["connections"] for name in found.values() if name]
        if not flops or len(flops) < len(found):
            return None
        clock = clock or flops[0]["CLK"]
        if any(flop["CLK"] != clock or flop.get("CE", _HIGH) != enable for flop in flops):
            return None
        for pin, name in found.items():
            wires[pin] = self.cells.pop(str(name))["connections"]["Q"]
        return clock


def _pack_ram(netlist: _Netlist, cell: Cell) -> None:
    """With 36 bits, port B reads through both ports' pins."""
    settings, wires = cell["parameters"], cell["connections"]
    wide = any(int(settings[f"DATA_WIDTH_{side}"], 2) == 36 for side in "AB")
    for sides in ["AB"] if wide else ["A", "B"]:
        port = sides[-1]
        # A port's reset would clear its output register too.
        simple = wires[f"RST{port}"] == _LOW and settings[f"CLK{port}MUX"] == f"CLK{port}"
        enable, clock = wires[f"CE{port}"], wires[f"CLK{port}"]
        if simple and netlist.absorb(cell, rf"DO[{sides}]\d+", enable, clock):
            for side in sides:
                settings[f"REGMODE_{side}"], wires[f"OCE{side}"] = "OUTREG", enable


def _pack_multiplier(netlist: _Netlist, cell: Cell) -> None:
    if clock := netlist.absorb(cell, r"P\d+", _HIGH):
        cell["parameters"]["REG_OUTPUT_CLK"] = "CLK0"
        controls = {"CLK0": clock, "CE0": _HIGH, "RST0": _LOW}
        cell["connections"] |= controls
        cell["port_directions"] |= dict.fromkeys(controls, "input")


def pack_registers(module: dict[str, Any]) -> None:
    """Move flip-flops into the blocks' output registers.

    Yosys leaves those unused, though nextpnr times and packs them. At speed grade 6, a RAM's output
    takes 5.8 ns without its register and 1 ns with it.
    """
    netlist = _Netlist(module)
    for cell in list(netlist.cells.values()):
        if cell["type"] == "DP16KD":
            _pack_ram(netlist, cell)
        elif cell["type"] == "MULT18X18D":
            _pack_multiplier(netlist, cell)


def _constant_lut(level: str, output: list[int]) -> Cell:
    return {
        "type": "LUT4",
        "parameters": {"INIT": level * 16},
        "port_directions": dict.fromkeys("ABCD", "input") | {"Z": "output"},
        "connections": dict.fromkeys("ABCD", _LOW) | {"Z": output},
    }


def tie_locally(module: dict[str, Any]) -> None:
    """Drive each multiplier's constant controls from LUTs of its own, if there are many.

    nextpnr would route them all from one LUT, across the whole chip, which can take hours.
    """
    cells = module["cells"]
    multipliers = {name: cell for name, cell in cells.items() if cell["type"] == "MULT18X18D"}
    if len(multipliers) <= MANY_MULTIPLIERS:
        return
    used = chain.from_iterable(wire["bits"] for wire in module["netnames"].values())
    unused = count(max(net for net in used if isinstance(net, int)) + 1)
    for name, cell in multipliers.items():
        for level in "01":
            tie = [next(unused)]
            for pin, nets in cell["connections"].items():
                if nets == [level] and re.match("CE|RST|SIGNED|SOURCE", pin):
                    cell["connections"][pin] = tie
                    cells[f"{name}_tie_{level}"] = _constant_lut(level, tie)
