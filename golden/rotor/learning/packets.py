"""The packets of the learning unit.

The usual five loads give the network's structure and schedule, and four more give the patterns,
the links and a checkpoint. LEARN then carries the options and the registers, and starts the work.
Its reply is 64-bit records, and then the status beat:

    the error of each epoch that ran;  the tally;  each link's WEIGHTS record and RATES record

That is the whole state of learning, so another LEARN can resume it, even after a reset.
"""

from collections.abc import Callable, Sequence

import numpy as np

from quiesce._support.errors import InputError
from quiesce.golden import bits
from quiesce.golden.core import Exchange
from quiesce.golden.rotor import packets
from quiesce.golden.rotor.fixed import Job
from quiesce.golden.rotor.learning.fixed import IntegerLearner
from quiesce.golden.rotor.learning.layout import Bools, Layout
from quiesce.golden.rotor.learning.lesson import Lesson
from quiesce.golden.rotor.learning.params import OPTIONS, TALLY, Checkpoint
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.packets import RECORDS, Opcode, pack
from quiesce.golden.rotor.params import RotorCore, bits_for
from quiesce.golden.rotor.program import SparseLayout, lay_out
from quiesce.golden.rotor.quantise import Longs


class HardwareLearner(IntegerLearner):
    """Sends the lesson and the last checkpoint to a core, and takes the next checkpoint back."""

    def __init__(
        self, core: RotorCore, lesson: Lesson, weights: Floats, send: Callable[..., Exchange]
    ) -> None:
        super().__init__(core, lesson, weights)
        self._send = send
        self.cycles = 0  # of the LEARN requests, on an engine that counts them

    def advance(self, epochs: int) -> Longs:
        loads = pack_lesson(self)
        answer = self._send([*loads, pack_learn(self, min(epochs, self.core.curve))])
        curve, self.checkpoint = unpack_learnt(self.core, self.settings.links, answer.replies)
        self.age += len(curve)
        self.cycles += answer.cycles(len(loads)) or 0
        return curve


def too_small(core: RotorCore, layout: Layout, patterns: int, stages: int = 1) -> dict[str, int]:
    """Each size in which a core cannot hold a machine and its patterns, with the least that can."""
    needed = {
        "units": layout.units,
        "words": layout.words(core.lanes),
        "links": layout.links,
        "pattern_words": patterns * layout.visible * layout.dim,
        "stages": stages,
    }
    return {name: size for name, size in needed.items() if getattr(core, name) < size}


def require_fit(core: RotorCore, lesson: Lesson) -> None:
    """Refuse a core that cannot learn this lesson, with the parameters that it needs."""
    wrong = too_small(core, lesson.layout, len(lesson.patterns), len(lesson.schedule) + 1)
    if core.dim != lesson.layout.dim:
        wrong["dim"] = lesson.layout.dim
    if not core.learning:
        raise InputError("this core has no learning unit: name rotor-learn, or set learning = true")
    if wrong:
        needs = ", ".join(f"{name} = {size}" for name, size in wrong.items())
        has = ", ".join(f"{name} = {getattr(core, name)}" for name in wrong)
        raise InputError(f"learning this needs {needs}, but the core has {has}")


def _program(learner: IntegerLearner) -> SparseLayout:
    return lay_out(learner.core, learner.network, learner.lesson.layout.free)


def _pack_checkpoint(state: Checkpoint) -> list[bytes]:
    _, weights, velocities, *rates = state
    return [pack(Opcode.WEIGHTS, weights, velocities), pack(Opcode.RATES, *rates)]


def pack_lesson(learner: IntegerLearner) -> list[bytes]:
    """The requests that load a lesson and its checkpoint, into a core in any state."""
    core, layout = learner.core, learner.lesson.layout
    program, wiring = _program(learner), layout.wiring
    word, lane = np.divmod(program.slots, core.lanes)
    slots = word << bits_for(core.lanes) | lane
    return [
        *packets.pack_network(core, learner.network, program),
        packets.pack_stages(learner.stages),
        packets.pack_states(core, np.zeros((layout.units, layout.dim), np.int32)),
        pack(Opcode.PATTERNS, learner.patterns, learner.holds, learner.slacks),
        pack(Opcode.LINKS, wiring.low, wiring.high, slots[wiring.forward], slots[wiring.backward]),
        *_pack_checkpoint(learner.checkpoint),
    ]


def pack_learn(learner: IntegerLearner, epochs: int) -> bytes:
    """The request that learns for at most `epochs` more. `register_ranges` lists its records."""
    given, first_words = learner.settings, _program(learner).first_words
    words = first_words[given.hidden_rows], first_words[given.free_rows]
    registers = [*given, *words, *learner.checkpoint.tally, epochs]
    options = int.from_bytes(bits.pack(OPTIONS, learner.options), "little")
    return pack(Opcode.LEARN, registers, seed=options)


def pack_completion(core: RotorCore, layout: Layout, job: Job, held: Bools) -> list[bytes]:
    """The requests of `fixed.complete`. `packets.unpack_job` reads their replies."""
    program = lay_out(core, job.network, job.free)
    requests = [*packets.pack_network(core, job.network, program), packets.pack_stages(job.stages)]
    run = packets.pack_run(program, len(job.stages), reads=1, seed=0)
    clamped = np.pad(held, [(0, 0), (layout.hidden, layout.units - layout.free)])
    for states, units in zip(job.states, clamped, strict=True):
        requests += [pack(Opcode.STATES, states, units[:, None]), run]
    return requests


def pack_learnt(core: RotorCore, curve: Longs, state: Checkpoint) -> bytes:
    """The reply to a LEARN."""
    links = np.column_stack([np.frombuffer(load, "<i8")[1:] for load in _pack_checkpoint(state)])
    records = np.concatenate([curve, state.tally, links.ravel()]).astype("<i8")
    return records.tobytes() + packets.pack_reply(core)


def unpack_learnt(
    core: RotorCore, links: int, replies: Sequence[bytes]
) -> tuple[Longs, Checkpoint]:
    """The error curve and the checkpoint, from replies that end with that to a LEARN."""
    for reply in replies:
        packets.unpack_reply(core, reply[-core.out_bytes :])  # raises on an error status
    records = np.frombuffer(replies[-1][: -core.out_bytes], "<i8").astype(np.int64)
    curve, tally, pairs = np.split(records, [-2 * links - len(TALLY), -2 * links])
    weights = bits.unpack(RECORDS[Opcode.WEIGHTS], pairs[0::2].tobytes())
    rates = bits.unpack(RECORDS[Opcode.RATES], pairs[1::2].tobytes())
    return curve, Checkpoint(tally, *weights, *rates)
