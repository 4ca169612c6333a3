"""What the transports share: one exchange at a time, and a time-out that spares long runs."""

import collections
import contextlib
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

from quiesce._support.errors import InputError, ToolError
from quiesce._support.packets import Abort, carry
from quiesce.golden.core import Core
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.records import Opcode

_LONGEST_SLEEP = 0.01  # seconds
_BRIEF_WAIT = 0.001  # which is spent polling, since a sleep would outlast most replies
_LONG_JOBS = (Opcode.RUN, Opcode.SEARCH, Opcode.LEARN)  # a rotor core may take minutes over these


class Session(ABC):
    """One exchange. `unsent` and `unanswered` hold its requests, the oldest first."""

    def __init__(self, core: Core, timeout: float) -> None:
        self.core, self._timeout, self._moved_at = core, timeout, time.monotonic()
        self.unsent: collections.deque[bytes] = collections.deque()
        self.unanswered: collections.deque[bytes] = collections.deque()

    @abstractmethod
    def step(self) -> tuple[bool, bytes | None]:
        """Move what can move at once. Returns whether any did, and a reply that ended."""

    def send(self, requests: Sequence[bytes]) -> None:
        self.unsent += requests
        self.unanswered += requests

    def receive(self) -> list[bytes]:
        waited = time.monotonic() - self._moved_at  # first, in case this process is suspended
        moved, reply = self.step()
        is_computing = isinstance(self.core, RotorCore) and self.unanswered[0][0] in _LONG_JOBS
        if moved:
            self._moved_at = time.monotonic()
        elif waited > self._timeout and not is_computing:
            raise ToolError(
                f"the core has not moved for {self._timeout:g} s: check its clock, its reset, and"
                " that its streams are connected and ready"
            )
        elif waited > _BRIEF_WAIT:
            time.sleep(min(waited / 8, _LONGEST_SLEEP))
        if reply is None:
            return []
        self.unanswered.popleft()
        return [reply]


class Link(ABC):
    """A transport that polls. It gives up after `timeout` seconds in which nothing has moved,
    unless the core is annealing or learning."""

    def __init__(self, timeout: float) -> None:
        if not timeout > 0:
            raise InputError(f"timeout must be a positive number of seconds, not {timeout!r}")
        self.timeout, self._lock = timeout, threading.Lock()

    def __deepcopy__(self, memo: object) -> Self:
        return self  # there is only one device, however often scikit-learn clones an estimator

    @abstractmethod
    def _session(
        self, core: Core, packets: Sequence[bytes]
    ) -> contextlib.AbstractContextManager[Session]:
        """Check that the device can take these packets, and reset it."""

    def exchange(
        self, core: Core, packets: Sequence[bytes], abort: Abort | None = None
    ) -> list[bytes]:
        """Reset the core, send it the requests, and return their replies."""
        with self._lock, self._session(core, packets) as session:
            return carry(session.send, session.receive, packets, abort)
