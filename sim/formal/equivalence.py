"""A proof that our written Verilog does what Amaranth's netlist does, module by module.

Yosys reads both. In each module, the pins of its submodules become ports, and its memories become
flip-flops. ABC then proves that the two versions' outputs agree for ever, from power-up and for
any inputs. Clocks are inputs like any other, so a register on a wrong clock or edge is found too.

All that is taken from the writer is what it calls each module and port. Wrong names can only make
a proof fail.
"""

import json
from typing import Any

from quiesce.hdl.bus.top import Top
from quiesce.hdl.export import verilog, writer
from quiesce.hdl.lib.stream import PacketCore
from quiesce.sim.formal.provers import run_abc, run_yosys

_ABC_SECONDS = 60  # for each module
_PROVE = f"&scl; &lcorr; &fraig -x; &put; dprove -b -j -r -m -f -T {_ABC_SECONDS}"
# An X in either version is a free input. RAMs and their outputs power up as zeros, and read as zero
# past their ends.
_LOWER = """
proc -norom; opt_reduce -fine; opt_clean; setundef -undriven -anyseq t:$mem* %n
memory_collect; memory_nordff; memory_map; dffunmap; setundef -undriven -zero -init
opt_expr; wreduce; opt_clean -purge"""
_READ = f"""
read_rtlil top.il; {_LOWER}; write_json source.json; design -reset
read_verilog top.v; hierarchy -top top; proc -norom; flatten t:top__r?m_*; hierarchy -top top
{_LOWER}; write_json written.json
"""
Names = dict[str, tuple[str, dict[str, str]]]


def unproved_modules(design: PacketCore | Top) -> list[str]:
    """The modules of a design's export that are not proved equal to their source."""
    text = verilog.rtlil(design, "top")
    return compare(text, verilog.labelled(verilog.from_rtlil(text, "top"), "top"))


def compare(rtlil: str, source: str) -> list[str]:
    """The same, for any RTLIL whose top module is `top`, and the Verilog `source` written of it."""
    files = run_yosys(_READ, {"top.il": rtlil, "top.v": source})
    originals = _cut(files["source.json"], writer.names(verilog.lowered(rtlil), "top"))
    written = _cut(files["written.json"], {})
    pairs = {
        name: (original, written[name])
        for name, original in originals.items()
        if name in written and _pins(original) == _pins(written[name])
    }
    return sorted((originals.keys() | written.keys()) - _proved(pairs))


def _cut(netlist: bytes, names: Names) -> dict[str, Any]:
    """A netlist's modules under their `names` in the Verilog, with their submodules cut out."""
    modules = json.loads(netlist)["modules"]

    def named(module: str, port: str = "") -> tuple[str, str]:
        name, ports = names.get(module, (module, {}))
        return name, ports.get(port, port)

    for name, module in modules.items():
        ports = {named(name, port)[1]: about for port, about in module["ports"].items()}
        for key, cell in list(module["cells"].items()):
            if cell["type"] == "$dff":
                _enable_by_clock(cell)
            elif cell["type"] in modules:  # Amaranth makes a module for each instance
                del module["cells"][key]
                for pin, bits in cell["connections"].items():
                    way = "input" if cell["port_directions"][pin] == "output" else "output"
                    ports[".".join(named(cell["type"], pin))] = {"direction": way, "bits": bits}
        module["ports"] = {f"pin.{port}": about for port, about in ports.items() if about["bits"]}
        module["attributes"] = {}
    return {named(name)[0]: module for name, module in modules.items()}


def _enable_by_clock(register: dict[str, Any]) -> None:
    """ABC has one clock, so each register steps while its own is at the level after its edge."""
    register["type"] = "$dffe"
    register["parameters"]["EN_POLARITY"] = register["parameters"]["CLK_POLARITY"]
    register["connections"]["EN"] = register["connections"]["CLK"]


def _pins(module: dict[str, Any]) -> dict[str, tuple[str, int]]:
    return {name: (port["direction"], len(port["bits"])) for name, port in module["ports"].items()}


def _proved(pairs: dict[str, tuple[Any, Any]]) -> set[str]:
    """Those pairs of modules whose miter ABC proves to be always zero."""
    modules = {f"{n}.{side}": pair[side] for n, pair in pairs.items() for side in (0, 1)}
    script, proofs = ["read_json pairs.json; dffunmap"], []
    script += [f"miter -equiv -flatten {name}.0 {name}.1 miter{n}" for n, name in enumerate(pairs)]
    script.append("delete *.0 *.1; opt_merge; opt_clean -purge; aigmap; techmap; aigmap")
    for n in range(len(pairs)):
        script.append(f"setattr -mod -unset top A:top; setattr -mod -set top 1 miter{n}")
        script.append(f"write_aiger -zinit {n}.aig")
        proofs.append(f"&read {n}.aig; {_PROVE}")
    statuses = run_abc("\n".join(script), {"pairs.json": json.dumps({"modules": modules})}, proofs)
    return {name for name, s in zip(pairs, statuses, strict=True) if s.startswith(b"snl_UNSAT")}
