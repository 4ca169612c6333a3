"""The command line, run as a user runs it."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from quiesce import cli
from quiesce.cli.options import COMMANDS
from quiesce.hdl.export import verilog

LISTS = "3;1,5;3;-2\r\n0;0;7;0\r\n"
SQUARE = "4 5\n1 2 1\n2 3 1\n3 4 1\n4 1 1\n1 3 -2\n"


@pytest.mark.parametrize("engine", ["float", "fixed", "rtl", "cocotb"])
def test_topk_on_every_engine(command, saved, engine):
    answer = json.loads(command("topk", saved(LISTS), "-k", 2, "--engine", engine, "--json").stdout)
    assert answer["winners"] == [[0, 2], [0, 2]] and len(answer["steps"]) == 2
    assert ("cycles" in answer) == (engine in ("rtl", "cocotb"))


def test_topk_reads_one_column_from_standard_input(command):
    result = command("topk", "-", "-k", 1, "--smallest", input=f"{2**63 - 1}\n{2**63 - 2}\n")
    assert result.stdout == "1\n"
    assert result.stderr == "standard input: a table, 2 row(s) of 1 column(s); no header\n"


@pytest.mark.parametrize("engine", ["float", "fixed", "rtl", "cocotb"])
def test_anneal_on_every_engine(command, saved, engine):
    options = "--engine", engine, "--core", "rotor", "--reads", 2, "--sweeps", 10, "--json"
    answer = json.loads(command("anneal", saved(SQUARE), *options).stdout)
    assert answer["best"] == max(answer["values"]) == 4 and len(answer["values"]) == 2
    assert answer["state"] in ([1, -1, 1, -1], [-1, 1, -1, 1])


def test_anneal_reports_a_qubo_in_its_own_terms(command, saved):
    path = saved("3 4\n1 1 -3\n2 2 -2\n3 3 -1\n1 2 2\n", "q.sparse")
    best, ones = command("anneal", path, "--reads", 4).stdout.splitlines()
    assert best.startswith("best energy -4 ") and ones == "ones: 1 3"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("topk ragged -k 1", "ragged:2: 1 values where 2 are expected"),
        ("topk absent -k 1", "absent: No such file"),
        ("topk . -k 1", "Is a directory"),
        ("topk lists -k 5", "from 0 to the length, 4"),
        ("topk lists", "required: -k"),
        ("topk lists -k 1 --core rotor", "needs a kwta core"),
        ("anneal huge", "huge:1: 1,000,000,000 nodes"),
        ("anneal square --reads 0", "reads must be"),
        ("verify typo", "typo:2: unknown key 'lane'"),
        ("verify kwta --out lists/report", "Not a directory"),
        ("verify --engine board", "name the core"),
        ("explore kwta --error 5", "0.009 or 0.9%"),
        ("explore kwta --graph square", "needs a rotor core"),
        ("frobnicate", "invalid choice"),
    ],
)
def test_bad_input_is_one_message_and_status_2(command, saved, arguments, message):
    files = {"lists": LISTS, "square": SQUARE, "ragged": "1 2\n3\n", "huge": "1000000000 1\n1 2 1"}
    for name, text in {**files, "typo": 'kind = "kwta"\nlane = 2'}.items():
        saved(text, name)
    result = command(*arguments.split(), status=2)
    *how_read, last = result.stderr.splitlines()
    assert message in last and not result.stdout
    assert [line.partition(":")[0] for line in how_read] in ([], ["lists"], ["square"])


def test_full_disk_is_one_message(command, saved):
    with Path("/dev/full").open("w") as full:
        result = command("topk", saved(LISTS), "-k", 1, stdout=full, status=2)
    assert result.stderr.splitlines()[1:] == ["quiesce: output: No space left on device"]


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_help_imports_nothing_heavy(command, name):
    result = command(*name.split(), "--help", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    assert result.stdout.startswith(f"usage: quiesce {name}")
    assert not re.search(r"\| +(numpy|amaranth)$", result.stderr, re.MULTILINE)


def test_doctor_names_what_to_install(command):
    report = command("doctor", env={**os.environ, "PATH": ""}).stdout
    assert re.search(r"Icarus Verilog .* MISSING: .*apt install iverilog", report)
    assert re.search(rf"numpy .* {np.__version__}", report)


def test_verify_writes_one_self_contained_page(command, tmp_path):
    table = command("verify", "--out", "my report", "--waves").stdout
    folder = tmp_path / "my report"
    report, page = json.loads((folder / "report.json").read_text()), folder / "report.html"
    assert report["passed"] and [core["name"] for core in report["cores"]] == ["kwta", "rotor"]
    assert table.count(" pass\n") == sum(len(core["checks"]) for core in report["cores"]) > 10
    sources = re.findall(r'(?:src|href)="(.{10})', page.read_text())
    assert len(sources) >= 8 and set(sources) == {"data:image"}
    assert {path.name.split("-")[0] for path in folder.glob("*.fst")} == {"kwta", "rotor"}


def test_verify_exits_1_on_a_mismatch(monkeypatch, tmp_path, capsys):
    export = verilog.verilog
    monkeypatch.setattr(verilog, "verilog", lambda *args: export(*args).replace(" + ", " - "))
    assert cli.main(["verify", "kwta", "--out", str(tmp_path)]) == 1
    assert "FAIL" in capsys.readouterr().out
    assert not json.loads((tmp_path / "report.json").read_text())["passed"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_leaves_no_simulator_and_no_files(saved, tmp_path, stop):
    (scratch := tmp_path / "scratch").mkdir()
    arguments = ["anneal", saved(SQUARE), "--engine", "cocotb", "--sweeps", "50000"]
    process = psutil.Popen(
        [sys.executable, "-m", "quiesce", *arguments],
        env={**os.environ, "TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not list(scratch.glob("*/job")) or not (simulators := process.children()):
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(stop)
    _, *after_reading = process.communicate(timeout=30)[1].splitlines()
    assert after_reading == [b"quiesce: interrupted"]
    assert process.returncode == 130 and not list(scratch.iterdir())
    assert not psutil.wait_procs(simulators, timeout=5)[1]
