"""The transport through an AXI DMA, as PYNQ drives it."""

import contextlib
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from quiesce._support.errors import InputError, ToolError
from quiesce.golden import bits
from quiesce.golden.core import Core
from quiesce.golden.kwta.params import KwtaCore
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.records import HEADER, RECORDS, Opcode
from quiesce.transports.link import Link, Session
from quiesce.transports.registers import Block, Bus

_CONTROL, _SOFT_RESET = 0x00, 0x4  # MM2S_DMACR, and its bit that resets both channels
_DRAIN_SECONDS = 0.005  # for the two beats that a reset core may still offer
_MOST_SPARE = 8  # times the size that a call needs, at which a buffer is still used again
# DMA engines whose exchange was cut short, and the memory that they may yet read or write.
_UNFINISHED: "weakref.WeakKeyDictionary[Any, Any]" = weakref.WeakKeyDictionary()


def longest_reply(core: Core, request: bytes) -> int:
    """Bytes that the reply to a request cannot exceed."""
    if isinstance(core, KwtaCore):
        keys = min(len(request) // core.entry_bytes, max(core.capacity, core.ranks))
        return (keys + 1) * max(core.record_bytes, core.out_bytes)
    assert isinstance(core, RotorCore)
    beats = 1
    if request[0] in (Opcode.RUN, Opcode.SEARCH):
        addresses = int(bits.unpack(HEADER, request[: core.in_bytes])[1][0])
        reads = int(bits.unpack(RECORDS[Opcode.RUN], request[-core.in_bytes :])[2][0])
        if len(request) == 2 * core.in_bytes and addresses <= core.depth:
            beats += reads * (addresses + core.energy_beats)
    elif request[0] == Opcode.LEARN and core.learning:
        beats += (core.curve + 3 + 2 * core.links) * core.energy_beats
    return beats * core.out_bytes


class PynqDma(Link):
    """A core whose streams lead to an AXI DMA's two channels, with scatter-gather turned off.

    Args:
        dma: The overlay's object for it, such as `overlay.axi_dma_0`.
        registers: The overlay's object for the core, if it was exported with `--bus axil`. Each
            call then checks the core's identity and resets it. Without, neither is possible, and a
            call that is cut short leaves the overlay to be loaded again.
        timeout: Seconds in which no transfer ends, after which a call fails. Anneals and lessons
            may take as long as they like.
        allocate: What makes the buffers, in place of `pynq.allocate`.
    """

    def __init__(
        self,
        dma: Any,
        registers: Bus | None = None,
        timeout: float = 5,
        allocate: Callable[..., Any] | None = None,
    ) -> None:
        super().__init__(timeout)
        settings = dma.description["parameters"]
        if any(int(settings.get(mode, 0)) for mode in ("c_include_sg", "c_micro_dma")):
            # PYNQ's scatter-gather channel cannot send less than two words of its memory bus.
            raise InputError("build the AXI DMA with scatter-gather and micro mode turned off")
        if dma.sendchannel is None or dma.recvchannel is None:
            raise InputError("build the AXI DMA with both its read and its write channel")
        if allocate is None:
            from pynq import allocate  # type: ignore[import-not-found, no-redef]
        self.dma, self.registers, self._drained = dma, registers, False
        self._allocate: Any = allocate
        self._buffers: list[Any] = [(), ()]  # for a request, and for a reply

    @contextlib.contextmanager
    def _session(self, core: Core, packets: Sequence[bytes]) -> Iterator[Session]:
        # A transfer is one packet, and a reply that outgrows its buffer has undefined results.
        sizes = max(map(len, packets)), max(longest_reply(core, packet) for packet in packets)
        if max(sizes) > self.dma.buffer_max_size:
            raise ToolError(
                f"this call needs a transfer of {max(sizes):,} bytes, but the AXI DMA's longest is"
                f" {self.dma.buffer_max_size:,}: set its Width of Buffer Length Register to 26,"
                " or make smaller calls"
            )
        block = Block(self.registers, core) if self.registers is not None else None
        if block and (self.dma in _UNFINISHED or not self._drained):
            self._drain(core, block)
        elif self.dma in _UNFINISHED:
            raise ToolError(
                "an earlier call was cut short, and the core may still hold its answers: make a"
                " new Overlay, or give PynqDma the core's `registers` so that it can reset it"
            )
        if block:
            block.reset()
        self._buffers = list(map(self._buffer, sizes, self._buffers))
        _UNFINISHED[self.dma] = self._buffers
        try:
            yield _Transfers(core, self.timeout, self.dma, block, *self._buffers)
        except RuntimeError as error:
            raise ToolError(f"the exchange through the AXI DMA failed: {error}") from None
        del _UNFINISHED[self.dma]

    def _buffer(self, size: int, old: Any = ()) -> Any:
        """Contiguous memory, which starts on a page and so suits any alignment.

        It is never far too large, since PYNQ may flush all of it for each transfer.
        """
        if size <= len(old) <= _MOST_SPARE * size:
            return old
        new = self._allocate(shape=(size,), dtype=np.uint8)
        new.flush()  # or a dirty cache line might later overwrite a reply
        return new

    def _drain(self, core: Core, block: Block) -> None:
        """Leave no old beat in either stream."""
        block.reset("discard")
        self._reset_dma()
        _UNFINISHED[self.dma] = sink = self._buffer(4 * core.out_bytes)
        self.dma.recvchannel.transfer(sink)
        time.sleep(_DRAIN_SECONDS)
        self._reset_dma()
        self._drained = True
        del _UNFINISHED[self.dma]

    def _reset_dma(self) -> None:
        """PYNQ's `stop` would wait for ever on a transfer that cannot end."""
        self.dma.mmio.write(_CONTROL, _SOFT_RESET)
        deadline = time.monotonic() + self.timeout
        while self.dma.mmio.read(_CONTROL) & _SOFT_RESET:
            if time.monotonic() > deadline:
                raise ToolError("the AXI DMA does not come out of reset: check its clocks")
        self.dma.sendchannel.start()
        self.dma.recvchannel.start()


class _Transfers(Session):
    def __init__(
        self, core: Core, timeout: float, dma: Any, block: Block | None, requests: Any, replies: Any
    ) -> None:
        super().__init__(core, timeout)
        self._dma, self._block, self._requests, self._replies = dma, block, requests, replies
        self._sending = False
        self._receiving: Any = None

    def step(self) -> tuple[bool, bytes | None]:
        sender, receiver = self._dma.sendchannel, self._dma.recvchannel
        if self._receiving is None:
            self._receiving = self._replies[: longest_reply(self.core, self.unanswered[0])]
            receiver.transfer(self._receiving)
        # `wait` has no time-out, so it is called only when it will return or raise at once.
        answered = receiver.idle or receiver.error
        moved = self._sending and (sender.idle or sender.error)
        if moved:
            sender.wait()
            self._sending = False
        if self.unsent and not self._sending:
            request = np.frombuffer(self.unsent.popleft(), np.uint8)
            buffer = self._requests[: len(request)]
            buffer[:] = request
            sender.transfer(buffer)
            moved = self._sending = True
        if self._block:
            self._block.status()
        if not answered or (self._sending and len(self.unanswered) == 1):
            return moved, None  # the last reply waits until the sender is free for the next call
        receiver.wait()
        reply, self._receiving = self._receiving[: receiver.transferred].tobytes(), None
        return True, reply
