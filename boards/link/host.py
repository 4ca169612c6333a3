"""The `board` engine: the host's end of the serial link."""

import contextlib
import errno
import os
import secrets
import time
from collections.abc import Sequence
from typing import Any

from quiesce._support import extras
from quiesce._support.errors import InputError, ToolError
from quiesce._support.packets import Abort, carry
from quiesce.boards import protocol
from quiesce.boards.catalog import BAUD
from quiesce.boards.protocol import ANSWER, FRAME_ESCAPE, PACKET_ESCAPE, POLL, POSITION_BITS
from quiesce.golden.core import Core, Exchange

GIVE_UP_SECONDS = 3.0  # without an intact answer. The link answers even while the core is busy
_LATENCY_SECONDS = 0.04  # a USB serial adapter may sit on a byte for 16 ms
_MAX_BACKOFF = 5
_SMALLEST_PAYLOAD = 8
_FLUSH = protocol.stuff(b"\0", FRAME_ESCAPE)  # ends any frame that the board has only part of


def exchange(
    core: Core, packets: Sequence[bytes], port: str | None = None, abort: Abort | None = None
) -> Exchange:
    """Reset the core on a board, send it `packets`, and collect the replies.

    `port` is a serial device, by default `QUIESCE_PORT`; `DEVICE@BAUD` sets another baud rate.
    `abort` may end a long run early. The board does not count clocks.
    """
    core.check_packets(packets)
    port = port or os.environ.get("QUIESCE_PORT")
    if not port:
        raise InputError("name the board's serial port with --port, or in QUIESCE_PORT")
    device, _, baud = port.rpartition("@") if "@" in port else (port, "", str(BAUD))
    if not baud.isdecimal() or not 0 < int(baud) < 1 << 31:
        raise InputError(f"write the port as DEVICE or DEVICE@BAUD, not {port!r}")

    extras.require("board", "the board engine")
    import serial

    with contextlib.ExitStack() as stack:
        try:
            line = serial.Serial(
                device, timeout=0.01, write_timeout=GIVE_UP_SECONDS, exclusive=True
            )
            _set_baud(stack.enter_context(line), int(baud))
        except (OSError, ValueError) as error:
            raise ToolError(f"cannot use serial port {device}: {error}") from None
        with contextlib.suppress(AttributeError, NotImplementedError, ValueError):
            line.set_low_latency_mode(True)  # only some Linux drivers have it
        try:
            return Exchange(Connection(line, core).transfer(packets, abort), None, None)
        except OSError as error:
            raise ToolError(f"lost the board on {device}: {error}") from None


def _set_baud(line: Any, baud: int) -> None:
    """A pseudo-terminal has no rate, and on macOS says so when it is asked for a high one."""
    try:
        line.baudrate = baud
    except OSError as error:
        if error.errno != errno.ENOTTY:
            raise


class Connection:
    """One call to a board, from a reset of its core. `line` is an open `serial.Serial`."""

    def __init__(self, line: Any, core: Core) -> None:
        self._line, self._core = line, core
        self._identity = protocol.identity(core)
        self._tag = secrets.randbits(POLL["tag"].bits)  # so no late answer to another host fits
        self._requests = bytearray()
        self._replies = protocol.Unstuffer(PACKET_ESCAPE)
        self._last_progress = time.monotonic()
        self._written = self._room = self._read = 0
        self._payload_limit = self._depth = _SMALLEST_PAYLOAD
        self._pace = 10 / line.baudrate  # seconds a byte, measured on each round
        self._backoff = 1.0

    def transfer(self, packets: Sequence[bytes], abort: Abort | None = None) -> list[bytes]:
        """The reply to each packet. Small packets share frames, and large ones span many."""
        self._round(opening=True)
        self._payload_limit = self._depth
        return carry(self._send, self._receive, packets, abort)

    def _send(self, packets: Sequence[bytes]) -> None:
        self._requests += b"".join(protocol.stuff(packet, PACKET_ESCAPE) for packet in packets)

    def _receive(self) -> list[bytes]:
        """The replies that end in one round."""
        before = self._written + self._room + self._read
        replies = self._replies.feed(self._round(opening=False))
        if self._written + self._room + self._read != before:
            self._last_progress = time.monotonic()
        else:  # the core is computing: the longer it has been, the less often we ask
            time.sleep(min(0.05, (time.monotonic() - self._last_progress) / 8))
        return replies

    def _round(self, opening: bool) -> bytes:
        """Poll until the board answers, and return the next bytes of the reply stream."""
        self._tag = (self._tag + 1) % (1 << POLL["tag"].bits)
        start = time.monotonic()
        give_up = start + GIVE_UP_SECONDS + 4 * self._pace * self._payload_limit
        retried = False
        while time.monotonic() < give_up:
            poll = self._poll(opening)
            self._line.write(poll)
            patience = self._backoff * (_LATENCY_SECONDS + 2 * self._pace * len(poll))
            if answer := self._listen(opening, patience, give_up):
                fields, content = answer
                if not retried:  # after a retry, we cannot tell which poll was answered
                    carried = len(poll) + protocol.HEADER_BYTES + len(content)
                    self._pace = min(2 * self._pace, (time.monotonic() - start) / carried)
                    self._backoff = 1
                return self._accept(fields, content)
            # No answer: shorten the frames in case of noise, and wait longer in case of delay.
            self._payload_limit = max(_SMALLEST_PAYLOAD, self._payload_limit // 2)
            self._backoff = min(_MAX_BACKOFF, self._backoff * 1.5)
            retried = True
        port, baud = self._line.port, self._line.baudrate
        if opening:
            raise ToolError(
                f"no quiesce board answers on {port} at {baud} baud: check the port and the cable,"
                " and load a bitstream with `quiesce build --program`"
            )
        raise ToolError(f"the board on {port} stopped answering: check its cable and its power")

    def _poll(self, opening: bool) -> bytes:
        fields = {
            "tag": self._tag,
            "open": opening,
            "write_at": self._written,
            "read_from": self._read,
            "read_to": self._read + (0 if opening else self._payload_limit),
        }
        end = self._written + min(self._room, self._payload_limit)
        frame = protocol.pack_frame(POLL, fields, bytes(self._requests[self._written : end]))
        return _FLUSH + protocol.stuff(frame, FRAME_ESCAPE)

    def _listen(
        self, opening: bool, patience: float, give_up: float
    ) -> tuple[dict[str, int], bytes] | None:
        """This round's answer, unless the line is silent for `patience` seconds first."""
        unstuffer = protocol.Unstuffer(FRAME_ESCAPE)
        heard = time.monotonic()
        while time.monotonic() < min(heard + patience, give_up):
            if piece := self._line.read(self._line.in_waiting or 1):
                heard = time.monotonic()
            for frame in unstuffer.feed(piece):
                answer = protocol.unpack_frame(ANSWER, frame)
                if answer and (answer[0]["tag"], answer[0]["open"]) == (self._tag, opening):
                    return answer
        return None

    def _accept(self, fields: dict[str, int], content: bytes) -> bytes:
        """Take note of an answer, and return its payload."""
        identity, payload = content[: protocol.IDENTITY_BYTES], content[protocol.IDENTITY_BYTES :]
        if identity != self._identity:
            raise ToolError(self._mismatch(identity))
        wrap = 1 << POSITION_BITS
        self._depth = fields["depth"]
        self._written += (fields["written"] - self._written) % wrap
        waiting = (fields["written"] - fields["consumed"]) % wrap
        self._room = self._depth - waiting - protocol.CRC_BYTES  # a poll's CRC is stored too
        self._read += len(payload)
        self._payload_limit = min(self._depth, self._payload_limit * 5 // 4)
        return payload

    def _mismatch(self, identity: bytes) -> str:
        from quiesce.kinds import PRESETS

        start = identity[: protocol.CORE_BYTES]
        if self._identity.startswith(start):
            return (
                f"the bitstream on {self._line.port} holds another version of this core's hardware:"
                " build and load it again with `quiesce build --program`"
            )
        held = [name for name, core in PRESETS.items() if core.identity().startswith(start)]
        holds = f"the preset {held[0]}" if held else "other parameters or another quiesce version"
        return (
            f"the bitstream on {self._line.port} was built for {holds}, not for this"
            f" {self._core.kind} core: name the core that it holds, or load this one with"
            " `quiesce build --program`"
        )
