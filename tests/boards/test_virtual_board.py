"""The `board` engine, unchanged, against the compiled board top behind a pseudo-terminal."""

import dataclasses
import errno
import os
import random
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import serial

import quiesce
from quiesce import engines
from quiesce._support.errors import InputError, ToolError
from quiesce.boards import protocol
from quiesce.boards.catalog import BAUD
from quiesce.boards.link import host
from quiesce.boards.virtual import NoisyLine, VirtualBoard
from quiesce.cli import main


def request(beats=1, reply=0, delay=0, seed=0):
    return random.Random(seed).randbytes(3 * beats - 3) + bytes([reply, delay, seed % 256])


class Wire:
    """Keeps what it carries, and replaces the byte at `position` with `fault(byte)`."""

    def __init__(self, position=None, fault=None):
        self.carried, self.position, self.fault = b"", position, fault

    def __call__(self, data):
        start, self.carried = len(self.carried), self.carried + data
        return b"".join(
            self.fault(byte) if at == self.position else bytes([byte])
            for at, byte in enumerate(data, start)
        )


@pytest.fixture
def board(tally, monkeypatch):
    with VirtualBoard(tally) as board:
        monkeypatch.setenv("QUIESCE_PORT", board.port)
        yield board


@pytest.fixture
def check(tally, board):
    def check(packets):
        assert engines.exchange(tally, "board", packets).replies == tally.replies(packets)

    return check


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(host, "GIVE_UP_SECONDS", 0.5)


def test_packets_far_longer_than_the_buffers_pass_both_ways(check):
    escapes = bytes([protocol.PACKET_ESCAPE, protocol.FRAME_ESCAPE, protocol.PACKET_ESCAPE])
    check([request(7000), escapes * 500 + request(reply=255), request(900, reply=200, seed=1)])


def test_small_packets_share_frames(board, check):
    board.to_host = answers = Wire()
    check([request(4, seed=seed) for seed in range(500)])
    assert len(protocol.Unstuffer(protocol.FRAME_ESCAPE).feed(answers.carried)) < 50


def test_busy_core_is_not_taken_for_a_dead_link(check, impatient):
    delay, seconds = 18, 0
    while seconds < 2 * host.GIVE_UP_SECONDS:
        start = time.monotonic()
        check([request(delay=delay), request(400)])
        delay, seconds = delay + 1, time.monotonic() - start


def test_board_far_slower_than_its_baud_rate_is_waited_for(board, check):
    def slow(data):
        time.sleep(0.002 * len(data))
        return data

    board.to_board = board.to_host = slow
    check([request(400, reply=20)])


FAULTS = {
    "dropped": lambda byte: b"",
    "doubled": lambda byte: bytes([byte, byte]),
    "corrupted": lambda byte: bytes([byte ^ 1]),
    "made an escape": lambda byte: bytes([protocol.FRAME_ESCAPE]),
}


@pytest.mark.parametrize("direction", ["to_board", "to_host"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_any_byte_is_survived(board, check, monkeypatch, direction, fault):
    monkeypatch.setattr(host, "_LATENCY_SECONDS", 0.002)
    for position in range(38):  # the opening round, and the one that carries the packets
        setattr(board, direction, wire := Wire(position, FAULTS[fault]))
        check([request(2), request(seed=position)])
        assert len(wire.carried) > position


def test_long_call_on_a_noisy_line_gets_through(board, check, monkeypatch):
    monkeypatch.setattr(host, "_LATENCY_SECONDS", 0.005)
    board.to_board, board.to_host = NoisyLine(0.005, seed=1), NoisyLine(0.005, seed=2)
    check([request(300, reply=25, delay=12, seed=seed) for seed in range(6)])
    assert min(board.to_board.faults, board.to_host.faults) > 20


class Killed(Exception):
    pass


@pytest.mark.parametrize("budget", [5, 16, 17, 300, 700, 1800])
def test_host_killed_in_mid_packet_leaves_the_board_usable(tally, board, check, budget):
    class Dying(serial.Serial):
        left = budget

        def write(self, data):
            super().write(data[: self.left])
            self.left -= len(data)
            if self.left <= 0:
                raise Killed

    # By the later deaths, the core is deep in a computation and the request buffer is full.
    doomed = [request(300, reply=9), request(delay=31), request(2000)]
    with Dying(board.port, BAUD, timeout=0.01) as line, pytest.raises(Killed):
        host.Connection(line, tally).transfer(doomed)
    check([request(50, reply=3)])


def test_garbage_leaves_the_board_usable(board, check):
    with serial.Serial(board.port) as line:
        line.write(random.Random(0).randbytes(3000) + bytes([protocol.FRAME_ESCAPE]))
        time.sleep(0.2)
    check([request(50, reply=3)])


def test_other_bitstream_is_refused_before_any_packet_is_sent(tally, board):
    board.to_board = wire = Wire()
    packet = b"secret" + request()
    with pytest.raises(ToolError, match="was built for other parameters"):
        host.exchange(dataclasses.replace(tally, start=1), [packet])
    assert wire.carried and b"secret" not in wire.carried


@pytest.mark.parametrize("wire", [lambda data: b"", NoisyLine(1.0)], ids=["silent", "garbled"])
def test_dead_link_is_an_error(board, check, impatient, wire):
    board.to_host = wire
    with pytest.raises(ToolError, match="no quiesce board answers"):
        check([request()])


def test_link_that_dies_during_a_call_is_an_error(board, check, impatient):
    wire = Wire()
    board.to_board = lambda data: wire(data) if len(wire.carried) < 1000 else b""
    with pytest.raises(ToolError, match="stopped answering"):
        check([request(2000)])


def test_unplugged_board_is_an_error(tally):
    terminal, device = os.openpty()
    threading.Timer(0.2, os.close, [terminal]).start()
    with pytest.raises(ToolError, match="lost the board"):
        host.exchange(tally, [request()], os.ttyname(device))
    os.close(device)


def test_second_host_is_kept_off_the_port(board, check):
    with serial.Serial(board.port, exclusive=True), pytest.raises(ToolError, match="cannot use"):
        check([request()])


def test_port_may_carry_a_baud_rate(tally, board):
    packets = [request(3)]
    assert host.exchange(tally, packets, f"{board.port}@115200").replies == tally.replies(packets)


def test_terminal_that_has_no_baud_rate_is_used_all_the_same(tally, board, monkeypatch):
    def as_on_macos(line, baud):
        raise OSError(errno.ENOTTY, "Inappropriate ioctl for device")

    monkeypatch.setattr(serial.Serial, "_set_special_baudrate", as_on_macos)
    packets = [request(3)]
    assert host.exchange(tally, packets, f"{board.port}@2900000").replies == tally.replies(packets)


def test_bad_ports_are_refused_and_left_alone(tally, monkeypatch, tmp_path):
    monkeypatch.delenv("QUIESCE_PORT", raising=False)
    notes = tmp_path / "notes.txt"
    notes.write_text("mine")
    for port, error, message in [
        (None, InputError, "--port"),
        (f"{notes}@fast", InputError, "DEVICE@BAUD"),
        (str(notes), ToolError, "cannot use serial port"),
        (str(tmp_path / "absent"), ToolError, "cannot use serial port"),
    ]:
        with pytest.raises(error, match=message):
            host.exchange(tally, [request()], port)
    assert notes.read_text() == "mine"


def test_command_serves_a_noisy_board_that_passes_the_self_test(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("QUIESCE_PORT", "")  # so that --port is forgotten afterwards
    command = [
        Path(sys.executable).with_name("quiesce"),
        "virtual-board",
        "kwta",
        "--faults",
        "0.005",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            options = ["--engine", "board", "--port", server.stdout.readline().strip()]
            assert main(["verify", "kwta", *options, "--out", str(tmp_path)]) == 0
            assert main(["verify", "rotor", *options, "--out", str(tmp_path)]) == 1
            assert "was built for the preset kwta" in capsys.readouterr().err
        finally:
            server.terminate()
    assert server.returncode == 0


def test_rotor_anneals_on_a_noisy_board_as_its_model_does(monkeypatch):
    couplings = np.triu(np.random.default_rng(0).integers(-3, 4, (10, 10)), 1)
    problem = {"J": couplings + couplings.T, "sweeps": 20, "reads": 3, "core": "rotor"}
    with VirtualBoard("rotor", NoisyLine(0.002, 1), NoisyLine(0.002, 2)) as board:
        monkeypatch.setenv("QUIESCE_PORT", board.port)
        result = quiesce.anneal(**problem, engine="board")
    assert board.to_board.faults and result.cycles is None
    assert result.spins.tolist() == quiesce.anneal(**problem).spins.tolist()
