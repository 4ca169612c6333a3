"""`quiesce build`: its bitstreams, its errors and its cache."""

import functools
import json
import os
import re
import subprocess
import sys
import time
from fractions import Fraction
from pathlib import Path

import psutil
import pytest
from amaranth import Signal
from amaranth.lib.memory import Memory

from quiesce import kinds
from quiesce._support import tools
from quiesce._support.errors import InputError, ToolError
from quiesce.boards import hard_blocks
from quiesce.boards.catalog import BOARDS, Board
from quiesce.boards.flow import build as flow
from quiesce.boards.flow import synthesis
from quiesce.boards.flow.build import build, program
from quiesce.boards.flow.reports import BuildError
from quiesce.boards.flow.toolchains import Trellis
from quiesce.cli import main

# The clock, in MHz, below which a small core counts as missing timing.
FLOORS = {
    "kwta": {"icebreaker": 24, "ulx3s": 75, "tangnano9k": 40},
    "rotor": {"icebreaker": 24, "ulx3s": 75, "tangnano9k": 30},
}
# What marks each family's bitstream: a synchronisation word, near the start.
PREAMBLES = {
    "icebreaker": b"\x7e\xaa\x99\x7e",
    "ulx3s": b"\xff\xff\xbd\xb3",
    "tangnano9k": b"1010010111000011",
}


@pytest.fixture
def loader(tmp_path, monkeypatch):
    """Puts a stand-in for openFPGALoader on PATH."""

    def install(script):
        path = tmp_path / "bin/openFPGALoader"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        monkeypatch.setenv("PATH", str(path.parent), prepend=os.pathsep)

    return install


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--clock", "5"], 2, "PLL makes 16"),
        (["--clock", "nan"], 2, "PLL makes 16"),
        (["--baud", "4000000"], 2, "from 9600 to 3000000"),
        (["--board", "ulx3s", "--baud", "4000000"], 2, "from 9600 to 3000000"),
        (["--board", "ulx3s", "--baud", "2400000"], 2, "cannot make 2400000 baud; try 2000000"),
        (["--seed", "-1"], 2, "seed must be"),
        (["--program"], 1, "apt install openfpgaloader"),
    ],
)
def test_bad_request_fails_before_any_tool_runs(
    tmp_path, monkeypatch, capsys, options, status, message
):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(tools, "run", None)
    command = ["build", "kwta", "--board", "icebreaker", "--out", str(tmp_path / "out")]
    assert main([*command, *options]) == status
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo unable to open ftdi device >&2; exit 1", "unable to open ftdi device"),
        (r"printf 'Wait for CDONE '; printf '\033[31mFAIL\033[0m\n' >&2", "CDONE FAIL"),
        ("echo Write Flash; echo Fail", "Fail"),
    ],
)
def test_failure_to_program_is_reported(loader, script, message):
    loader(script)
    with pytest.raises(ToolError, match=message):
        program(Path("top.bit"), "ulx3s")


def test_name_of_a_bitstream_is_not_taken_for_a_failure(loader, tmp_path):
    loader(f'echo "Parse $3"; echo DONE; : > "{tmp_path}/loaded"')
    program(Path("fail.bit"), "ulx3s")
    assert (tmp_path / "loaded").exists()


def test_ulx3s_pulls_up_the_pins_of_its_esp32(tally):
    toolchain = flow._toolchain(BOARDS["ulx3s"])
    files = flow._prepare(tally, toolchain, Fraction(1, 8))
    for pin in ("L2", "F1"):
        port = re.search(f'LOCATE COMP "(\\w+)" SITE "{pin}"', files["top.lpf"])[1]
        assert re.search(f'IOBUF PORT "{port}".* PULLMODE=UP', files["top.lpf"])
        assert f"connect \\I \\{port}" in files["top.il"]


@pytest.fixture
def quick_build(tally, tmp_path, monkeypatch):
    """`build` into `tmp_path`, with stand-ins for the tools. The core reaches 50 MHz."""
    monkeypatch.setattr(flow, "_prepare", lambda *_: {"top.il": ""})
    monkeypatch.setattr(synthesis, "netlist", lambda *_: tmp_path)
    monkeypatch.setattr(flow, "_route", lambda *_: (tmp_path, synthesis.Cost(1, 1, 0, 0, 50.0)))
    monkeypatch.setattr(flow, "_pack", lambda _, setting, __: repr(setting).encode())
    return functools.partial(build, tally, "icebreaker", tmp_path)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_failed_build_keeps_the_good_one(quick_build, tmp_path):
    quick_build()
    good = contents(tmp_path)
    with pytest.raises(BuildError, match="misses timing"):
        quick_build(clock_mhz=60)
    assert contents(tmp_path) == good and len(good) == 2


def test_builds_that_share_a_folder_replace_their_own_files(quick_build):
    first = quick_build(name="a").bitstream.read_bytes()
    quick_build(name="b")
    assert quick_build(name="a", clock_mhz=20).bitstream.read_bytes() != first


@pytest.mark.parametrize("built_before", [False, True])
@pytest.mark.parametrize(
    ("name", "text"),
    [("tally.bin", "mine"), ("report.json", '{"fmax": 1}'), ("report.json", "[1]")],
)
def test_users_file_is_replaced_only_by_force(quick_build, tmp_path, built_before, name, text):
    if built_before:
        quick_build()
    (tmp_path / name).write_text(text)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name} is not a file that this command wrote"):
        quick_build()
    assert contents(tmp_path) == before
    quick_build(force=True)
    assert (tmp_path / name).read_text() != text


@pytest.mark.ci
@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("core", FLOORS)
def test_small_core_meets_timing(tmp_path, loader, core, board):
    out = tmp_path / "my bits"
    loader(f'printf "%s\\n" "$@" > "{tmp_path}/arguments"')
    assert main(["build", core, "--board", board, "--out", str(out), "--program"]) == 0
    report = json.loads((out / "report.json").read_text())
    assert max(FLOORS[core][board], 0.75 * report["fmax_mhz"]) <= report["clock_mhz"]
    assert report["clock_mhz"] <= report["fmax_mhz"]
    assert min(report["lut4"], report["ff"]) > 1000 and report["bram"] >= 2 and report["dsp"] >= 0
    assert PREAMBLES[board] in Path(report["bitstream"]).read_bytes()[:1000]
    arguments = (tmp_path / "arguments").read_text().splitlines()
    assert arguments == ["-b", BOARDS[board].loader, report["bitstream"]]


@pytest.mark.ci
@pytest.mark.parametrize("board", BOARDS)
def test_new_clock_needs_no_new_route_and_a_repeat_runs_no_tool(
    tally, tmp_path, monkeypatch, board
):
    fast = build(tally, board, tmp_path, name="fast")
    run = tools.run

    def pack_only(tool, arguments, folder):
        assert "yosys" not in tool and "--seed" not in arguments
        run(tool, arguments, folder)

    monkeypatch.setattr(tools, "run", pack_only)
    slow = build(tally, board, tmp_path, name="slow", clock_mhz=18)
    assert (slow.clock_mhz, slow.cost) == (18, fast.cost)
    assert slow.bitstream.read_bytes() != fast.bitstream.read_bytes()
    monkeypatch.setattr(tools, "run", None)
    again = build(tally, board, tmp_path, name="again")
    assert again.bitstream.read_bytes() == fast.bitstream.read_bytes()


@pytest.mark.ci
def test_retuned_ecp5_pll_is_what_nextpnr_writes_for_that_frequency(tally, tmp_path, monkeypatch):
    routed_plls, packed_plls = [], []
    pack = Trellis.pack

    def spy(self, routed, setting, folder):
        pack(self, routed, setting, folder)
        for plls, place in ((routed_plls, routed), (packed_plls, folder)):
            plls.append(re.findall(r"word: CLK.*", (place / "top.config").read_text()))

    monkeypatch.setenv("QUIESCE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(Trellis, "pack", spy)
    build(tally, "ulx3s", tmp_path, clock_mhz=37.5)
    monkeypatch.setattr(Trellis, "target_mhz", 37.5)
    build(tally, "ulx3s", tmp_path, clock_mhz=37.5)
    assert routed_plls[0] != packed_plls[0] == routed_plls[1]


@pytest.mark.ci
def test_missed_timing_names_the_path(tally, tmp_path):
    path = r"misses timing at 200 MHz.*Lower or omit --clock.*from board\.core\..* to board\."
    with pytest.raises(BuildError, match=path):
        build(tally, "icebreaker", tmp_path, clock_mhz=200)
    assert not list(tmp_path.iterdir())


@pytest.mark.ci
@pytest.mark.parametrize("board", ["icebreaker", "tangnano9k", "ulx3s"])
def test_design_that_does_not_fit_names_the_resource(tally, tmp_path, monkeypatch, board):
    bits = 18 if board == "ulx3s" else 15
    monkeypatch.setattr(hard_blocks, "MANY_MULTIPLIERS", -1)  # for the static placer, on an ECP5

    class Hoarder(kinds.component):
        def elaborate(self, platform):
            m = super().elaborate(platform)
            m.submodules.hoard = hoard = Memory(shape=16, depth=1 << bits, init=[])
            write, read, at = hoard.write_port(), hoard.read_port(), Signal(bits)
            m.d.comb += [write.addr.eq(at), write.data.eq(self.i.payload.data), write.en.eq(1)]
            m.d.sync += [at.eq(at + 1), self.o.payload.data.eq(read.data)]
            m.d.comb += read.addr.eq(~at)
            return m

    monkeypatch.setattr(kinds, "component", Hoarder)
    with pytest.raises(BuildError, match=r"too much block RAM \(\d+ .*lower its capacity"):
        build(tally, board, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.ci
def test_interrupted_build_leaves_nothing_behind(tmp_path):
    cache, out = tmp_path / "cache", tmp_path / "out"
    command = [sys.executable, "-m", "quiesce", "build", "kwta", "--board", "ulx3s", "--out", out]
    environment = os.environ | {"QUIESCE_CACHE": str(cache)}
    with subprocess.Popen(command, env=environment, start_new_session=True) as process:
        while not list(cache.glob("netlists/*.part/yosys.log")):
            assert process.poll() is None
            time.sleep(0.05)
        started = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
    assert process.returncode == 130
    assert not out.exists() and not list(cache.glob("netlists/*/"))
    assert started and not psutil.wait_procs(started, timeout=5)[1]


@pytest.mark.ci
def test_another_platform_takes_one_line(tally, tmp_path):
    board = Board(
        "amaranth_boards.ice40_hx8k_b_evn:ICE40HX8KBEVNPlatform", "ice40hx", "ice40_generic"
    )
    result = build(tally, board, tmp_path)
    assert 50 < result.clock_mhz <= result.cost.fmax_mhz and result.bitstream.stat().st_size > 1e5


@pytest.mark.ci
def test_out_of_context_costs(tally):
    synthesised, routed = (
        synthesis.synthesize(kinds.component(tally)),
        synthesis.route(kinds.component(tally)),
    )
    assert (synthesised.ff, synthesised.bram, synthesised.dsp) == (routed.ff, 0, 0)
    assert 16 + 32 + 12 + 16 < routed.ff < 82  # the four registers, and the state machine
    assert synthesised.lut4 <= routed.lut4 < 1.3 * synthesised.lut4
    nanoseconds = float(re.search(r"from core\..*: (\S+) ns", routed.critical_path)[1])
    assert routed.fmax_mhz == pytest.approx(1000 / nanoseconds, rel=0.01)
