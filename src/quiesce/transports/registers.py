"""The transport through the register block of an export with `--bus`."""

import contextlib
import mmap
import os
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from quiesce._support.errors import InputError, ToolError, whole_number
from quiesce.golden.core import Core
from quiesce.hdl.bus import registers
from quiesce.hdl.bus.registers import ADDRESS_BITS, FIFO_WORDS, REGISTERS, WORD_BYTES
from quiesce.transports.link import Link, Session

UIO_CLASS = Path("/sys/class/uio")
_BLOCK_BYTES = 1 << ADDRESS_BITS
_ENDINGS = ["REQUEST_LAST_1", "REQUEST_LAST_2", "REQUEST_LAST_3", "REQUEST_LAST"]


class Bus(Protocol):
    """32-bit accesses at byte offsets within the block, as PYNQ's `MMIO` and IP objects make."""

    def read(self, offset: int, /) -> int: ...

    def write(self, offset: int, value: int, /) -> object: ...


class Block:
    """A core's registers, by name."""

    def __init__(self, bus: Bus, core: Core) -> None:
        """Nothing is written unless they are this very core's."""
        self.bus, wanted = bus, registers.constants(core)
        if (found := self.read("ID")) == registers.FRAMED_MAGIC:
            raise ToolError("this core takes bare frames, not packets: export it without --frames")
        if found != wanted["ID"]:
            raise ToolError(
                f"no quiesce core is at this address, whose first word is {found:#010x}: load the"
                " bitstream, and check the device and the offset"
            )
        if any(self.read(name) != wanted[name] for name in ("IDENTITY_LOW", "IDENTITY_HIGH")):
            raise ToolError(
                f"the device holds another core than this {core.kind} core, or one from another"
                " version of quiesce: name the core that it holds, or export this one again"
            )

    def read(self, name: str) -> int:
        return int(self.bus.read(REGISTERS[name].offset))

    def fields(self, name: str) -> dict[str, int]:
        word = self.read(name)
        return {f.name: (word >> f.lsb) % (1 << f.bits) for f in REGISTERS[name].fields}

    def reset(self, *flags: str) -> None:
        """Reset the core, with these other bits of CONTROL."""
        control = REGISTERS["CONTROL"]
        bits = (1 << f.lsb for f in control.fields if f.name in ("reset", "open", *flags))
        self.bus.write(control.offset, sum(bits))
        self.read("ID")  # a posted write lands before a read returns

    def status(self) -> dict[str, int]:
        """STATUS, unless it shows that all work since `reset` is lost."""
        status = self.fields("STATUS")
        if max(status["free"], status["waiting"]) > FIFO_WORDS:
            raise ToolError("the device has stopped answering: check its power and its link")
        if not status["open"]:
            raise ToolError("something else reset the core during this call")
        return status


class Registers(Link):
    """A core behind its registers, through which the CPU moves every word.

    Args:
        device: A file that maps them: `/dev/uioN`, a PCI card's `resourceN` in sysfs, or
            `/dev/mem`. Or else any object with `read(offset)` and `write(offset, value)`.
        offset: Where the block lies in that file: within UIO's first map, within the PCI region,
            or as a physical address.
        timeout: Seconds in which nothing moves, after which a call fails. Anneals and lessons may
            take as long as they like.
    """

    def __init__(self, device: str | Path | Bus, offset: int = 0, timeout: float = 5) -> None:
        super().__init__(timeout)
        self.device, self.offset = device, whole_number("offset", offset, 0)
        if self.offset % _BLOCK_BYTES:
            raise InputError(f"the block lies at a multiple of {_BLOCK_BYTES}, not {offset:#x}")
        if offset and not isinstance(device, str | Path):
            raise InputError("an offset goes with a file; an object's offsets start at the block")

    @contextlib.contextmanager
    def _session(self, core: Core, packets: Sequence[bytes]) -> Iterator[Session]:
        with contextlib.ExitStack() as stack:
            bus = self.device
            if isinstance(bus, str | Path):
                bus = stack.enter_context(_mapped(Path(bus), self.offset))
            block = Block(bus, core)
            block.reset()
            yield _Words(core, self.timeout, block)


class _Words(Session):
    def __init__(self, core: Core, timeout: float, block: Block) -> None:
        super().__init__(core, timeout)
        self._block, self._sent, self._reply, self._free = block, 0, bytearray(), FIFO_WORDS

    def step(self) -> tuple[bool, bytes | None]:
        status, read, offset = self._block.status(), self._block.bus.read, REGISTERS["REPLY"].offset
        moved = bool(status["waiting"]) or status["free"] != self._free
        moved |= self._send(status["free"])
        words = [read(offset) for _ in range(status["waiting"])]
        self._reply += struct.pack(f"<{len(words)}I", *words)
        if not status["complete"]:
            return moved, None
        self._block.status()  # a reset would have emptied the FIFO under those reads
        reply, self._reply = bytes(self._reply), bytearray()
        return True, reply

    def _send(self, free: int) -> bool:
        write, offset, self._free = self._block.bus.write, REGISTERS["REQUEST"].offset, free
        while self.unsent and self._free:
            request = self.unsent[0]
            count = min(self._free, (len(request) - self._sent - 1) // WORD_BYTES)
            for word in struct.unpack_from(f"<{count}I", request, self._sent):
                write(offset, word)
            self._sent, self._free = self._sent + count * WORD_BYTES, self._free - count
            if self._free:
                rest = self.unsent.popleft()[self._sent :]
                write(REGISTERS[_ENDINGS[len(rest) - 1]].offset, int.from_bytes(rest, "little"))
                self._sent, self._free = 0, self._free - 1
        return self._free != free


class _Mapping:
    """A `Bus` on mapped memory. Each item of the view is one aligned 32-bit access."""

    def __init__(self, words: memoryview) -> None:
        self._words = words

    def read(self, offset: int) -> int:
        return self._words[offset >> 2]

    def write(self, offset: int, value: int) -> None:
        self._words[offset >> 2] = value


@contextlib.contextmanager
def _mapped(path: Path, offset: int) -> Iterator[Bus]:
    """The block in a device file, which no other quiesce process uses meanwhile."""
    import fcntl  # absent on Windows

    name = path.resolve().name
    if name.startswith("resource") and name.endswith("_wc"):
        raise InputError(f"{path} merges writes, which a FIFO cannot bear: leave out the _wc")
    with contextlib.ExitStack() as stack:
        try:
            file = os.open(path, os.O_RDWR | os.O_SYNC)  # without which /dev/mem may be cached
            stack.callback(os.close, file)
            if (UIO_CLASS / name).is_dir():
                # To UIO, the file's offset is the number of a map, which may begin within a page.
                start = 0
                offset += int((UIO_CLASS / name / "maps/map0/offset").read_text(), 16)
            else:
                start = offset - offset % mmap.ALLOCATIONGRANULARITY
            pages = mmap.mmap(file, offset - start + _BLOCK_BYTES, offset=start)
            stack.enter_context(pages)
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, _BLOCK_BYTES, offset)
        except BlockingIOError:
            raise ToolError(f"another process is using the core in {path}") from None
        except (OSError, ValueError, OverflowError) as error:
            raise ToolError(f"cannot map {path} at {offset:#x}: {error}") from None
        with memoryview(pages)[offset - start :].cast("I") as words:
            yield _Mapping(words)
