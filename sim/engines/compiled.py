"""The `rtl` engine: a core's netlist, compiled into a library that runs whole batches."""

import ctypes
import functools
import json
import logging
import os
import shlex
import shutil
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from quiesce._support import extras, tools
from quiesce._support.cache import cached_folder, digest, source_digest
from quiesce._support.errors import ToolError
from quiesce._support.packets import Abort, carry
from quiesce.golden import bits
from quiesce.golden.core import Core, Exchange
from quiesce.sim.engines import translation

if TYPE_CHECKING:
    from quiesce.hdl.lib.stream import PacketCore

Builder = Callable[[Core], "PacketCore"]  # called only if the cache lacks the core

log = logging.getLogger(__name__)

# Python gets control back about this often, for Ctrl-C and time limits.
_SECONDS_A_CALL, _FEWEST_CLOCKS, _MOST_CLOCKS = 0.02, 1 << 8, 1 << 15
_FLAGS = ["-std=c++17", "-O1", "-shared", "-fPIC", "-fno-semantic-interposition"]


class _Job(ctypes.Structure):
    """`Job` in stream_driver.cc."""

    _fields_ = [
        ("input", ctypes.c_char_p),
        ("ends", ctypes.c_void_p),
        ("packets", ctypes.c_int64),
        *((name, ctypes.c_void_p) for name in ("started", "finished", "reply_ends")),
        *((name, ctypes.c_void_p) for name in ("output", "samples")),
        *((name, ctypes.c_int64) for name in ("clock", "offset", "sent", "owed")),
        *((name, ctypes.c_int64) for name in ("begun", "received", "filled", "sampled")),
    ]


def compiler() -> list[str]:
    """The C++ compiler's command: `CXX`, or `c++`."""
    command = shlex.split(os.environ.get("CXX") or "c++")
    if shutil.which(command[0]) is None:
        raise ToolError(f"no C++ compiler ({command[0]}): run `apt install g++`, or set CXX")
    return command


def compile_design(key: str, rtlil: Callable[[], str], driver: Path) -> ctypes.CDLL:
    """Load a design, compiled with a C++ `driver` that includes it as "design.h".

    `translation` describes that header. `rtlil` is called only when the cache has nothing for
    `key` and the present code, and the compiler only when the design that it returns is new.
    """

    def elaborate(folder: Path) -> None:
        (folder / "design.il").write_text(rtlil())

    source = cached_folder("rtlil", digest(key, source_digest("golden", "hdl")), elaborate)
    design = (source / "design.il").read_text()
    inputs = digest(design, driver.read_bytes(), Path(translation.__file__).read_bytes(), *_FLAGS)
    built = cached_folder("rtl", inputs, functools.partial(_compile, design, driver))
    return ctypes.CDLL(str(built / "design.so"))


def _compile(design: str, driver: Path, folder: Path) -> None:
    from quiesce.hdl import yosys

    extras.require("rtl", "compiling a core")
    command = [*compiler(), *_FLAGS, "-I.", str(driver), "-o", "design.so"]
    log.info("compiling the core for simulation (once)")
    netlist = json.loads(yosys.convert(design, translation.SCRIPT, yosys.FULL))
    header = folder / "design.h"
    header.write_text(translation.translate(netlist))
    result = tools.execute(command, folder)
    if result.returncode:
        raise ToolError(f"the C++ compiler failed: {result.stderr.strip()[-2000:]}")
    header.unlink()


@functools.cache
def _library(core: Core, component: Builder, probed: bool) -> ctypes.CDLL:
    def rtlil() -> str:
        from quiesce.hdl.export import verilog

        design = component(core)
        return verilog.rtlil(design, "top", design.probes if probed else ())

    driver = Path(__file__).with_name("stream_driver.cc")
    library = compile_design(core.identity().hex() + " probed" * probed, rtlil, driver)
    library.create.restype = ctypes.c_void_p
    library.destroy.argtypes = [ctypes.c_void_p]
    library.run.argtypes = [ctypes.c_void_p, ctypes.POINTER(_Job), ctypes.c_int64]
    return library


class Simulation:
    """A freshly reset core. `started` and `finished` hold its packets' clocks, as in `Exchange`.

    If it is `probed`, `samples` holds the bits of all its probes at each strobe.
    """

    def __init__(self, core: Core, component: Builder, probed: bool = False) -> None:
        self._library = library = _library(core, component, probed)
        self._top = library.create()
        weakref.finalize(self, library.destroy, self._top)
        self._output = np.empty(_MOST_CLOCKS * core.out_bytes, np.uint8)
        self._events = np.empty((3, _MOST_CLOCKS), np.int64)
        size = ctypes.c_int.in_dll(library, "sample_bytes").value if probed else 0
        self._samples = np.empty((_MOST_CLOCKS, size), np.uint8)
        buffers = (*self._events, self._output, self._samples)
        self._job = _Job(None, None, 0, *(buffer.ctypes.data for buffer in buffers))
        self._waiting: list[bytes] = []
        self._reply = bytearray()
        self._clocks = _FEWEST_CLOCKS
        self.started: list[int] = []
        self.finished: list[int] = []
        self.samples: list[int] = []

    def send(self, packets: Sequence[bytes]) -> None:
        """Queue requests. They are offered back to back."""
        self._waiting += packets
        self._job.owed += len(packets)

    def receive(self) -> list[bytes]:
        """Run for a moment, or until every request has its reply. Returns the new replies."""
        job = self._job
        if self._waiting and job.sent == job.packets:
            self._ends = np.cumsum(list(map(len, self._waiting)), dtype=np.int64)
            job.input, job.ends = b"".join(self._waiting), self._ends.ctypes.data
            job.packets, job.sent, job.offset = len(self._waiting), 0, 0
            self._waiting = []
        start = time.perf_counter()
        self._library.run(self._top, job, self._clocks)
        if time.perf_counter() - start < _SECONDS_A_CALL / 2:
            self._clocks = min(2 * self._clocks, _MOST_CLOCKS)
        started, finished, ends = self._events
        self.started += started[: job.begun].tolist()
        self.finished += finished[: job.received].tolist()
        self.samples += (int.from_bytes(row, "little") for row in self._samples[: job.sampled])
        output = self._output[: job.filled].tobytes()
        cuts = pairwise([0, *ends[: job.received].tolist(), job.filled])
        *replies, rest = (output[first:end] for first, end in cuts)
        if replies:
            replies[0], self._reply = bytes(self._reply) + replies[0], bytearray()
        self._reply += rest
        return replies


def exchange(
    core: Core, component: Builder, packets: Sequence[bytes], abort: Abort | None = None
) -> Exchange:
    """Send `packets` to a freshly reset core, and collect the replies."""
    simulation = Simulation(core, component)
    replies = carry(simulation.send, simulation.receive, packets, abort)
    count = len(replies)
    return Exchange(replies, simulation.started[:count], simulation.finished[:count])


def probe(
    core: Core, component: Builder, widths: Mapping[str, int], packets: Sequence[bytes]
) -> dict[str, list[int]]:
    """Each probe's raw bits at each strobe, as a bench records them. `widths` are their bits."""
    simulation = Simulation(core, component, probed=True)
    carry(simulation.send, simulation.receive, packets)
    return {
        name: [(sample >> offset) % (1 << size) for sample in simulation.samples]
        for name, (offset, size, _) in bits.adjacent(**widths).items()
    }
