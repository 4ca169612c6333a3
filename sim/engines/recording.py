"""What passes between the Python process and the bench inside the simulator."""

from dataclasses import dataclass, field

from quiesce.golden.core import Exchange

JOB_VARIABLE = "QUIESCE_BENCH_JOB"  # names the pickled Stimulus; the Recording is written beside it


class BenchFailure(AssertionError):
    """The hardware showed an X, broke a stream rule or stopped answering."""


@dataclass(frozen=True)
class Stimulus:
    packets: list[bytes]
    probes: list[str]  # the strobe first
    seed: int
    stalls: bool
    reset: bool
    max_clocks: int | None


@dataclass
class Recording:
    """The replies and their clocks, as in `Exchange`, and each probe's raw bits at each strobe."""

    replies: list[bytes] = field(default_factory=list)
    started: list[int] = field(default_factory=list)
    finished: list[int] = field(default_factory=list)
    probes: dict[str, list[int]] = field(default_factory=dict)

    @property
    def exchange(self) -> Exchange:
        return Exchange(self.replies, self.started, self.finished)
