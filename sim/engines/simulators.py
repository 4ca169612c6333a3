"""The `cocotb` engine: runs the bench on a core's exported Verilog, in Icarus or Verilator."""

import logging
import pickle
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from quiesce._support import extras, tools
from quiesce._support.cache import cached_folder, digest
from quiesce._support.errors import InputError, ToolError
from quiesce._support.files import write_atomically
from quiesce.sim.engines.recording import JOB_VARIABLE, BenchFailure, Recording, Stimulus

if TYPE_CHECKING:
    from quiesce.hdl.lib.stream import PacketCore

log = logging.getLogger(__name__)

# For each simulator: its version command, the oldest version that cocotb drives, how to get it.
SIMULATORS = {
    "icarus": (["iverilog", "-V"], (11, 0), "run `apt install iverilog`"),
    "verilator": (
        ["verilator", "--version"],
        (5, 36),
        "run `micromamba install -c conda-forge verilator`, or use Icarus",
    ),
}
_TOP = "quiesce_core"


def simulator_version(simulator: str) -> str:
    """The installed version, or an error that says what to install."""
    if simulator not in SIMULATORS:
        raise InputError(f"unknown simulator {simulator!r}; choose from {', '.join(SIMULATORS)}")
    command, oldest, fix = SIMULATORS[simulator]
    if shutil.which(command[0]) is None:
        raise ToolError(f"{command[0]} is not on PATH: {fix}")
    found = re.search(r"(\d+)\.(\d+)", subprocess.run(command, capture_output=True).stdout.decode())
    if found is None or (int(found[1]), int(found[2])) < oldest:
        raise ToolError(f"{command[0]} {found[0] if found else ''} is too old for cocotb: {fix}")
    return found[0]


def python_library() -> str:
    """The shared library through which cocotb embeds Python. Debian packages it apart."""
    extras.require("verify", "simulating with cocotb")
    from find_libpython import find_libpython

    if (path := find_libpython()) is None:
        raise ToolError("cocotb needs Python's shared library: run `apt install libpython3-dev`")
    return str(path)


class Bench:
    """One design in one simulator. Call it with packets to get a `Recording`.

    `waves` is a path without a suffix: the n-th call writes `waves`-n.fst, or .vcd in Verilator.
    """

    def __init__(
        self, design: "PacketCore", simulator: str = "icarus", waves: Path | None = None
    ) -> None:
        from quiesce.hdl.export.verilog import verilog

        self._source = verilog(design, _TOP)
        self._probes = [probe.name for probe in design.probes]
        python_library()
        self._simulator, self._waves, self._calls = simulator, waves, 0

        from cocotb_tools.config import libs_dir

        key = digest(self._source, simulator_version(simulator), str(libs_dir), str(not waves))
        self._build = cached_folder(simulator, key, self._compile)

    def __call__(
        self,
        packets: Sequence[bytes],
        seed: int = 0,
        stalls: bool = True,
        reset: bool = True,
        max_clocks: int | None = None,
    ) -> Recording:
        """Send `packets` back to back, with seeded `stalls` on both ports.

        With `reset`, the bench first starts the same packets and resets the core in mid-run.
        Raises `BenchFailure` on an X, a broken stream rule, a hang or a run past `max_clocks`.
        """
        job = Stimulus(list(packets), self._probes, seed, stalls, reset, max_clocks)
        with tempfile.TemporaryDirectory(prefix="quiesce-") as name:
            folder = Path(name)
            (folder / "job").write_bytes(pickle.dumps(job))
            self._simulate(folder)
            self._keep_waves(folder)
            _check_results(folder)
            recording: Recording = pickle.loads((folder / "job.out").read_bytes())
        return recording

    def _runner(self, output: Path) -> Any:
        """cocotb's runner, whose programs write to `output`."""
        from cocotb_tools.runner import get_runner

        runner: Any = get_runner(self._simulator)
        runner.log.disabled = True

        def execute(commands: list[list[str]], cwd: Path) -> None:
            for command in commands:
                result = tools.execute(command, Path(cwd), runner.env)
                output.write_text(result.stdout + result.stderr)
                result.check_returncode()

        # cocotb's own method leaves make and the compiler running when it is interrupted.
        assert hasattr(runner, "_execute")
        runner._execute = execute
        return runner

    def _compile(self, folder: Path) -> None:
        log.info("compiling the Verilog for %s", self._simulator)
        source, output = folder / f"{_TOP}.v", folder / "build.log"
        source.write_text(self._source)
        try:
            self._runner(output).build(
                sources=[source],
                hdl_toplevel=_TOP,
                build_dir=folder,
                timescale=("1ns", "1ps"),
                waves=self._waves is not None,
            )
        except subprocess.CalledProcessError:
            raise ToolError(f"{self._simulator} failed: {_tail(output)}") from None

    def _simulate(self, folder: Path) -> None:
        try:
            self._runner(folder / "run.log").test(
                test_module="quiesce.sim.engines.bench",
                hdl_toplevel=_TOP,
                hdl_toplevel_lang="verilog",
                build_dir=self._build,
                test_dir=folder,
                results_xml=str(folder / "results.xml"),
                extra_env={JOB_VARIABLE: str(folder / "job"), "COCOTB_REWRITE_ASSERTION_FILES": ""},
                plusargs=[f"+dumpfile_path={folder / 'dump.fst'}"],
                waves=self._waves is not None,
            )
        except (subprocess.CalledProcessError, RuntimeError, SystemExit):
            return  # the results file decides: the exit status can be 0 after a failure, too

    def _keep_waves(self, folder: Path) -> None:
        self._calls += 1
        if self._waves is not None:
            for dump in folder.glob("dump.*"):
                name = f"{self._waves.name}-{self._calls}{dump.suffix}"
                write_atomically(self._waves.with_name(name), dump.read_bytes())


def _check_results(folder: Path) -> None:
    results = folder / "results.xml"
    cases = list(ElementTree.parse(results).iter("testcase")) if results.exists() else []
    if not cases:
        raise ToolError(f"the simulator ran no test: {_tail(folder / 'run.log')}")
    for case in cases:
        for fault in (*case.iter("failure"), *case.iter("error"), *case.iter("skipped")):
            raise BenchFailure(fault.get("message") or _tail(folder / "run.log"))


def _tail(path: Path) -> str:
    return path.read_text(errors="replace").strip()[-2000:]
