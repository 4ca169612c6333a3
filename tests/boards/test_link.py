"""The wire format, and the link's gateware on clocks and baud rates that do not line up."""

import random
import zlib
from fractions import Fraction
from itertools import pairwise

import pytest
from amaranth.back import rtlil
from amaranth.sim import Simulator
from hypothesis import given, settings
from hypothesis import strategies as st

from quiesce import kinds
from quiesce.boards import protocol
from quiesce.boards.link import host
from quiesce.boards.link.gateware import LinkedCore
from quiesce.boards.link.streams import Widener
from quiesce.boards.protocol import FRAME_ESCAPE, LAST, LITERAL, PACKET_ESCAPE, POLL
from quiesce.hdl import yosys
from quiesce.hdl.lib.stream import packet_stream

AWKWARD = [FRAME_ESCAPE, PACKET_ESCAPE, LITERAL, LAST, ord("\n")]
FIELDS = {"tag": 0x123, "open": 1, "write_at": 0x456, "read_from": 0x789, "read_to": 0xABC}


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=6).map(bytes), max_size=5),
    st.sets(st.integers(0, 50)),
)
def test_stuffed_packets_come_back_however_the_stream_is_cut(packets, cuts):
    stream = b"".join(protocol.stuff(packet, PACKET_ESCAPE) for packet in packets)
    unstuffer = protocol.Unstuffer(PACKET_ESCAPE)
    pieces = (stream[start:end] for start, end in pairwise([0, *sorted(cuts), None]))
    assert [packet for piece in pieces for packet in unstuffer.feed(piece)] == packets


def test_frame_is_header_payload_and_crc_and_any_flipped_bit_spoils_it():
    frame = protocol.pack_frame(POLL, FIELDS, b"keys")
    body = bytes.fromhex("236945 89c7ab") + b"keys"
    assert frame == body + zlib.crc32(body).to_bytes(4, "little")
    assert protocol.unpack_frame(POLL, frame) == (FIELDS, b"keys")
    for bit in range(8 * len(frame)):
        damaged = (int.from_bytes(frame) ^ 1 << bit).to_bytes(len(frame))
        assert protocol.unpack_frame(POLL, damaged) is None


def test_short_packets_end_their_beats_and_say_how_many_bytes_count():
    widener, beats = Widener(packet_stream(4, keep=True)), []
    packets = [b"abcde", b"f", b"ghij", b"klm"]

    async def bench(sim):
        sim.set(widener.i.valid, 1)
        for packet in packets:
            for n, byte in enumerate(packet, 1):
                sim.set(widener.i.payload, {"data": byte, "last": n == len(packet)})
                sim.set(widener.o.ready, 0)
                await sim.tick()
                if sim.get(widener.o.valid):
                    await sim.tick()  # a stall
                    beat = sim.get(widener.o.payload)
                    kept = beat.data.to_bytes(4, "little")[: beat.keep.bit_length()]
                    beats.append((kept, beat.keep, beat.last))
                    sim.set(widener.o.ready, 1)
                    await sim.tick()

    simulator = Simulator(widener)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    assert beats == [(b"abcd", 15, 0), (b"e", 1, 1), (b"f", 1, 1), (b"ghij", 15, 1), (b"klm", 7, 1)]


@pytest.mark.parametrize(
    ("crystal_mhz", "core_mhz", "host_baud"),
    [(12, 47, 2_950_000), (12, 16, 3_050_000), (25, 137, 3_060_000), (27, 10, 2_940_000)],
)
def test_link_works_on_unrelated_clocks(tally, simulated_line, crystal_mhz, core_mhz, host_baud):
    design, rate = kinds.component(tally), Fraction(3, crystal_mhz)
    link = LinkedCore(design, protocol.identity(tally), rate, depth=32)
    source = yosys.convert(
        rtlil.convert(link, emit_src=False), "proc\nmemory_collect\nwrite_verilog"
    )
    source += f"""
        module board(input clk, rx, output tx);
          reg core_clock = 0;
          always #(500.0 / {core_mhz}) core_clock = !core_clock;
          top top(.clk(clk), .rst(1'b0), .core_clock(core_clock), .rx(rx), .tx(tx));
        endmodule
    """
    line = simulated_line(source, crystal_mhz, host_baud)
    choose = random.Random(0).choices
    packets = [bytes(choose(AWKWARD, k=45)) + bytes([1, 3, end]) for end in AWKWARD[:2]]
    for _ in range(2):  # the second session must find the core reset
        assert host.Connection(line, tally).transfer(packets) == tally.replies(packets)
