"""From a core's component to its RTLIL and its Verilog."""

import copy
import gc
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from amaranth import Cat, Fragment, Signal
from amaranth.back.rtlil import convert
from amaranth.hdl import MemoryData, _ir

from quiesce._support.cache import digest
from quiesce._support.tools import patched
from quiesce.hdl import yosys
from quiesce.hdl.bus.labels import labelled
from quiesce.hdl.bus.top import Top
from quiesce.hdl.export.writer import write
from quiesce.hdl.lib.stream import PacketCore

# With every process lowered there is no `always @*` block, which Icarus can leave at X.
_TO_NETLIST = "proc -norom; opt_expr -mux_undef -mux_bool -keepdc; write_json"


@contextmanager
def _without_collection() -> Iterator[None]:
    """A netlist is millions of live objects. Searching them for garbage would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _skip_ram_contents(fragment: Any) -> Any:
    """Keep Amaranth from spelling out each RAM's zeros, which takes two seconds a megabit.

    It has no public way to do so. `without_ram_contents` removes the empty cells that result.
    """
    if getattr(fragment, "_write_ports", None):
        fragment._data = copy.copy(fragment._data)
        fragment._data._init = MemoryData(shape=1, depth=0, init=[]).init
    for child, *_ in fragment.subfragments:
        _skip_ram_contents(child)
    return fragment


@_without_collection()
def rtlil(design: PacketCore | Top, name: str, probes: Sequence[Signal] = ()) -> str:
    """The wrapped core as RTLIL. Its RAMs have no power-up contents; its ROMs do.

    Any `probes` are joined, the first lowest, in an output port of that name.
    """
    fragment, ports = _elaborated(design)
    if probes:
        ports.append(Signal(len(Cat(probes)), name="probes"))
        fragment.add_statements("comb", ports[-1].eq(Cat(probes)))
    return without_ram_contents(convert(fragment, name=name, ports=ports, emit_src=False))


@_without_collection()
def netlist_digest(design: PacketCore | Top) -> str:
    """A hash of the design's cells and their connections. No name or comment changes it."""
    cells = _ir.build_netlist(*_elaborated(design)).cells
    texts = (re.sub(r"^\(memory '[^']*'", "(memory", repr(cell)) for cell in cells)
    return digest(*texts)[:16]


def _elaborated(design: PacketCore | Top) -> tuple[Any, list[Any]]:
    """The wrapped core's fragment, and its ports."""
    top = design if isinstance(design, Top) else Top(design)
    ports = [getattr(top, port) for port in top.signature.members]
    return _skip_ram_contents(Fragment.get(top, None)), ports


def without_ram_contents(text: str) -> str:
    """RTLIL in which no memory with a write port has initial contents."""
    return "".join(map(_module_without_ram_contents, re.split(r"(?m)^(?=module )", text)))


def _module_without_ram_contents(module: str) -> str:
    for name in set(re.findall(r"cell \$memwr_v2 .*\n\s+parameter \\MEMID (\S+)", module)):
        cell = (
            rf"  cell \$meminit_v2 .*\n\s+parameter \\MEMID {re.escape(name)}\n(    .*\n)*  end\n"
        )
        module = patched(module, cell, "", count=1)
    return module


def undefined_collisions(text: str) -> str:
    """RTLIL in which reading a RAM word on the clock that writes it gives X.

    No core uses such a read. Amaranth promises the old word, which costs logic around each RAM.
    """
    if "cell $memwr" not in text:
        return text
    clocked = r"(?=\n(?:    parameter .*\n)*?    parameter \\CLK_ENABLE 1)"
    mask = r"(TRANSPARENCY_MASK 1'0\s+parameter \\COLLISION_X_MASK) 1'0"
    return patched(text, mask + clocked, r"\1 1'1")


def verilog(design: PacketCore | Top, name: str) -> str:
    """Self-contained Verilog-2001. `name` is the top module, and prefixes all the others."""
    return labelled(from_rtlil(rtlil(design, name), name), name)


@_without_collection()
def from_rtlil(text: str, name: str) -> str:
    """The Verilog for RTLIL whose top module is `name`."""
    return write(lowered(text), name)


def lowered(text: str) -> dict[str, Any]:
    """RTLIL as Yosys's JSON, with no processes."""
    return dict(json.loads(yosys.convert(text, _TO_NETLIST)))
