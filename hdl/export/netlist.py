"""One module of Yosys's JSON netlist, with a Verilog name for each signal of the source."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from quiesce.hdl.export.identifiers import KEYWORDS

Bit = int | str  # a wire's number, or the constant "0", "1" or "x"
Bits = tuple[Bit, ...]  # the lowest first

REGISTER, READ, WRITE, CONTENTS = "$dff", "$memrd_v2", "$memwr_v2", "$meminit_v2"
UNNAMED = "tmp"  # in the name of each net that has none in the source


@dataclass(eq=False)
class Net:
    """A Verilog `wire` or `reg`."""

    name: str
    bits: Bits
    signed: bool = False
    direction: str = ""  # of a port
    is_field: bool = False  # of a struct or an array
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass(eq=False)
class Cell:
    """An operator, a register, a memory's port or contents, or a submodule."""

    name: str
    kind: str
    pins: dict[str, Bits]
    outputs: list[str]
    parameters: dict[str, str]
    attributes: dict[str, str]

    def number(self, parameter: str) -> int:
        return int(self.parameters.get(parameter) or "0", 2)

    @property
    def is_instance(self) -> bool:
        return not self.kind.startswith("$")

    @property
    def is_operator(self) -> bool:
        return not self.is_instance and "Y" in self.pins

    def inputs(self) -> Iterator[Bits]:
        return (bits for pin, bits in self.pins.items() if pin not in self.outputs)


class Place(NamedTuple):
    """A bit of a net."""

    net: Net
    position: int


class Netlist:
    """A module's `ports`, `nets` and `cells`, and which net to read each bit from.

    Many of the source's signals are the same wires. For each cell, one of them is the *holder* of
    its output, and the others are assigned from that. An operator may have no holder.
    """

    def __init__(self, module: dict[str, Any], is_top: bool) -> None:
        self._taken: set[str] = set()
        self.ports: dict[str, Net] = {}
        self.nets: list[Net] = []
        self._name_nets(module)
        self.cells = [_cell(name, cell) for name, cell in module["cells"].items()]
        self.memories: dict[str, dict[str, Any]] = module.get("memories", {})
        self._merge_repeats()
        self.driver = {bit: cell for cell in self.cells for bit in _driven(cell)}
        self.initial = {
            bit: value
            for net in module["netnames"].values()
            for bit, value in zip(
                net["bits"], net["attributes"].get("init", "")[::-1], strict=False
            )
        }
        self.by_bits: dict[Bits, Net] = {}
        self._places: dict[Bit, list[Place]] = {}
        for net in self.nets:
            self.by_bits.setdefault(net.bits, net)
            for position, bit in enumerate(net.bits):
                self._places.setdefault(bit, []).append(Place(net, position))

        self.held: dict[Bit, Place] = {}
        self.readers: Counter[Cell] = Counter()
        for net in self.ports.values():
            if net.direction == "input":
                self.hold(net)
        self._choose_holders(is_top)

    def unique(self, name: str) -> str:
        """A plain identifier like `name` that the module does not have yet."""
        stem = name + "_" * (name in KEYWORDS)
        candidates = (f"{name}_{n}" if n > 1 else stem for n in range(1, len(self._taken) + 2))
        self._taken.add(result := next(c for c in candidates if c not in self._taken))
        return result

    def hold(self, net: Net) -> None:
        """Read these bits from `net` from now on."""
        self.by_bits[net.bits] = net
        for position, bit in reversed(list(enumerate(net.bits))):
            if isinstance(bit, int):
                self.held[bit] = Place(net, position)

    def places(self, bit: Bit) -> list[Place]:
        """Each named net that has this wire."""
        return self._places.get(bit, [])

    def _name_nets(self, module: dict[str, Any]) -> None:
        ports, seen = module["ports"], set()

        def rank(name: str) -> tuple[bool, bool, bool, int]:
            return name not in ports, "." in name, "$" in name, len(name)

        for name in sorted(module["netnames"], key=rank):
            about = module["netnames"][name]
            bits, own = tuple(about["bits"]), plain(name)
            if name in ports and not own:
                own = _name_of_part(set(bits), module["netnames"])
            if bits and (name in ports or (own and (own, bits) not in seen)):
                seen.add((own, bits))
                net = Net(self.unique(own), bits, bool(about.get("signed")))
                net.is_field, net.attributes = bool(re.search(r"[.\[]", name)), about["attributes"]
                self.nets.append(net)
                if name in ports:
                    net.direction, self.ports[name] = ports[name]["direction"], net

    def _merge_repeats(self) -> None:
        """Amaranth builds a nameless expression again wherever it is used. Keep one of each."""
        named = {bit for net in self.nets for bit in net.bits}
        nameless = [c for c in self.cells if c.is_operator and named.isdisjoint(c.pins["Y"])]
        repeats: set[Cell] = set()
        while True:
            first: dict[object, Cell] = {}
            moved: dict[Bit, Bit] = {}
            for cell in nameless:
                key = cell.kind, *cell.parameters.values(), *cell.inputs()
                if (same := first.setdefault(key, cell)) is not cell:
                    repeats.add(cell)
                    moved.update(zip(cell.pins["Y"], same.pins["Y"], strict=True))
            if not moved:
                return
            nameless = list(first.values())
            self.cells = [cell for cell in self.cells if cell not in repeats]
            for cell in self.cells:
                for pin, bits in cell.pins.items():
                    if not moved.keys().isdisjoint(bits):
                        cell.pins[pin] = tuple(map(moved.get, bits, bits))

    def _choose_holders(self, is_top: bool) -> None:
        """Also count the readers of each cell, other than those that read it through a name."""
        live = {bit for net in self.nets for bit in net.bits}
        readings = {net.bits for net in self.nets}
        waiting = [cell for cell in self.cells if not cell.is_operator]
        waiting += [self.driver[bit] for bit in live if bit in self.driver]
        visited, inputs = set(), []
        while waiting:
            if (cell := waiting.pop()) not in visited:
                visited.add(cell)
                for bits in cell.inputs():
                    inputs.append(bits)
                    live.update(bits)
                    waiting += {self.driver[bit] for bit in bits if bit in self.driver}
        for bits in (*readings, *(bits for bits in inputs if bits not in readings)):
            self.readers.update({self.driver[bit] for bit in bits if bit in self.driver})

        for cell in self.cells:
            for pin in cell.outputs:
                output = cell.pins[pin]
                used = live.intersection(output)
                found = [place.net for bit in output if bit in used for place in self.places(bit)]
                if cell.is_operator:  # its holder may cut, shift or extend it
                    fits = [n for n in dict.fromkeys(found) if set(n.bits) - {"0", "1"} == used]
                else:
                    fits = [n for n in found if n.bits == output and not (is_top and n.direction)]
                if fits:
                    self.hold(min(fits, key=_preference))


def _preference(net: Net) -> tuple[bool, ...]:
    """Least for the best holder: a register's own name has its reset value, and is no port's."""
    return "init" not in net.attributes, net.is_field, UNNAMED in net.name, bool(net.direction)


def plain(name: str) -> str:
    """A name without Amaranth's serial number or any punctuation, or "" if there is none."""
    if re.match(r"\\?\$|port\$\d+\$", name):
        return ""
    return re.sub(r"\W", "_", re.sub(r"\$\d+|\]", "", name), flags=re.ASCII)


def _name_of_part(bits: set[Bit], nets: dict[str, Any]) -> str:
    """For a port that Amaranth adds for only some of a signal's wires."""
    wholes = [name for name, net in nets.items() if plain(name) and bits.issubset(net["bits"])]
    whole = min(wholes, key=lambda name: len(nets[name]["bits"]), default=None)
    return f"{plain(whole)}_part" if whole else f"port_{UNNAMED}"


def _cell(name: str, cell: dict[str, Any]) -> Cell:
    pins = {pin: tuple(bits) for pin, bits in cell["connections"].items() if bits}
    outputs = [pin for pin in pins if cell["port_directions"][pin] == "output"]
    return Cell(
        plain(name) or name, cell["type"], pins, outputs, cell["parameters"], cell["attributes"]
    )


def _driven(cell: Cell) -> Iterator[Bit]:
    return (bit for pin in cell.outputs for bit in cell.pins[pin])
