"""The cocotb bench. It runs inside the simulator, on any exported core's AXI4-Stream ports."""

import logging
import os
import pickle
import random
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, Event, FallingEdge, RisingEdge, Timer
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource

from quiesce.sim.engines.recording import JOB_VARIABLE, Recording, Stimulus

PERIOD_NS = 10
PATIENCE = 50_000  # clocks with no beat and no strobe, after which a core counts as hung


def now() -> int:
    return int(get_sim_time("ns")) // PERIOD_NS


def known(signal: Any) -> int:
    """The signal's bits. An X or a Z fails the bench."""
    bits = str(signal.value)
    assert not bits.strip("01"), f"{signal._name} is {bits} on clock {now()}"
    return int(bits, 2)


class Watcher:
    """Times the packets, samples the probes and checks that a stalled output holds."""

    def __init__(self, dut: Any, probes: list[str]) -> None:
        self.dut = dut
        self.strobe = getattr(dut, probes[0]) if probes else None
        self.probes = {name: getattr(dut, name) for name in probes[1:]}
        self.recording = Recording(probes={name: [] for name in self.probes})
        self.last_activity = now()
        self.working = Event()  # the core has shown a state or an output
        self._wake = Event()
        self._in_packet = False
        self._stalled: tuple[int, int] | None = None
        flags = [dut.s_axis_tvalid, dut.s_axis_tready, dut.m_axis_tvalid, self.strobe]
        self._tasks = [cocotb.start_soon(self._wake_on(flag)) for flag in flags if flag is not None]
        self._tasks.append(cocotb.start_soon(self._watch()))

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _wake_on(self, flag: Any) -> None:
        while True:
            await flag.value_change
            self._wake.set()

    async def _watch(self) -> None:
        while True:
            await RisingEdge(self.dut.aclk)
            if self._sample_input() | self._sample_output() | self._sample_probes():
                self.last_activity = now()
            else:
                self._wake.clear()
                await self._wake.wait()

    def _sample_input(self) -> bool:
        if not known(self.dut.s_axis_tready) & known(self.dut.s_axis_tvalid):
            return False
        if not self._in_packet:
            self.recording.started.append(now())
        self._in_packet = not known(self.dut.s_axis_tlast)
        return True

    def _sample_output(self) -> bool:
        dut = self.dut
        valid = known(dut.m_axis_tvalid)
        beat = (known(dut.m_axis_tdata), known(dut.m_axis_tlast)) if valid else None
        assert self._stalled in (None, beat), f"a stalled output changed on clock {now()}"
        if beat is None:
            return False
        self.working.set()
        self._stalled = None if known(dut.m_axis_tready) else beat
        if beat[1] and self._stalled is None:
            self.recording.finished.append(now() + 1)
        return True

    def _sample_probes(self) -> bool:
        if self.strobe is None or not known(self.strobe):
            return False
        self.working.set()
        for name, probe in self.probes.items():
            self.recording.probes[name].append(known(probe))
        return True


async def stall(port: Any, rng: random.Random) -> None:
    """Pause a port at random: mostly for a clock or two, sometimes long enough to fill the core."""
    while True:
        port.pause = not port.pause
        await Timer(PERIOD_NS * rng.choice([1, 1, 1, 2, 2, 3, 5, 13, 60]), "ns")


async def watchdog(watcher: Watcher, max_clocks: int | None) -> None:
    while True:
        await Timer(PERIOD_NS * 1000, "ns")
        assert now() - watcher.last_activity < PATIENCE, f"the core hung before clock {now()}"
        assert max_clocks is None or now() < max_clocks, f"no end after {max_clocks} clocks"


async def reset(dut: Any, *ports: Any) -> None:
    """The shortest reset there is: one clock."""
    await FallingEdge(dut.aclk)
    dut.aresetn.value = 0
    for edge in (RisingEdge, FallingEdge):
        await edge(dut.aclk)
        for flag in (dut.s_axis_tready, dut.m_axis_tvalid):
            assert not known(flag), f"{flag._name} is high in reset"
    for port in ports:
        port.clear()
    dut.aresetn.value = 1
    await RisingEdge(dut.aclk)
    assert not known(dut.m_axis_tvalid), "reset left m_axis_tvalid high"


def frame(packet: bytes, beat_bytes: int, rng: random.Random) -> AxiStreamFrame:
    """The packet as whole beats, with junk in the bytes that are not kept."""
    junk = rng.randbytes(-len(packet) % beat_bytes)
    return AxiStreamFrame(packet + junk, tkeep=[1] * len(packet) + [0] * len(junk))


@cocotb.test()
async def exchange(dut: Any) -> None:
    path = Path(os.environ[JOB_VARIABLE])
    job: Stimulus = pickle.loads(path.read_bytes())
    rng = random.Random(job.seed)
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)

    dut.aresetn.value = 1
    source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), dut.aclk, dut.aresetn, False)
    sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), dut.aclk, dut.aresetn, False)
    for port in ("s_axis_tdata", "s_axis_tlast", "s_axis_tkeep"):
        if hasattr(dut, port):
            getattr(dut, port).value = 0
    Clock(dut.aclk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
    if job.stalls:
        for port in (source, sink):
            cocotb.start_soon(stall(port, random.Random(rng.random())))

    for interrupted in [True, False] if job.reset else [False]:
        await reset(dut, source, sink)
        watcher = Watcher(dut, job.probes)
        guard = cocotb.start_soon(watchdog(watcher, job.max_clocks))
        for packet in job.packets:
            source.send_nowait(frame(packet, source.byte_lanes, rng))
        if interrupted:
            await watcher.working.wait()
            await ClockCycles(dut.aclk, rng.randrange(1, 64))
            watcher.stop()
            guard.cancel()

    for _ in job.packets:
        watcher.recording.replies.append(bytes((await sink.recv()).tdata))
    await ClockCycles(dut.aclk, 64)
    assert sink.empty() and sink.idle(), "the core sent more than one reply to a request"
    path.with_suffix(".out").write_bytes(pickle.dumps(watcher.recording))
