"""The constraint unit: a common mode for each constraint and read, which pushes on its units."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data

from quiesce.golden.rotor.constraints import widths
from quiesce.golden.rotor.params import (
    ASK_CLOCKS,
    FORCE_CLOCKS,
    MOVE_CLOCKS,
    RAM_CLOCKS,
    REPLAY_CLOCKS,
    REVIEW_CLOCKS,
    REVIEW_END_CLOCKS,
    RotorCore,
    bits_for,
)
from quiesce.golden.rotor.records import RECORDS, Opcode
from quiesce.hdl.lib.pipeline import delay, gate, ram, register, strobes, taps
from quiesce.hdl.rotor.constraints import force, review
from quiesce.hdl.rotor.constraints.replay import replay
from quiesce.hdl.rotor.port import field, is_request, loaded_ram, record_layout
from quiesce.hdl.rotor.reads import PerContext, in_context
from quiesce.hdl.rotor.settings import Settings
from quiesce.hdl.rotor.update import UpdateUnit, sent_code

_MARKS = data.StructLayout({"term": 1, "last": 1, "final": 1})


class ConstraintUnit:
    """Holds linear constraints by the rule of `golden.rotor.constraints`, one term a clock.

    For each constraint and read it keeps a common mode, which follows the sent states, and the
    exact sum of the sweep's signs. A term reads the mode, and its force joins the unit's sum. When
    the unit has moved, the term is replayed and adds to both. The energy of the new signs is summed
    meanwhile, so a sweep needs no passes to judge it. A review then steps each constraint's
    multiplier and weight, counts the broken ones, and gives the keeper its score.

    Loading WORDS or PROGRAM switches the unit off, and loading BOUNDS switches it on, for the
    constraints up to the last one loaded. While it is off, it changes no sum and adds no pass.

    It adds its logic to `m`, around the engine's `port`, its sparse `couplings`, and the settings
    and the update unit of each channel. `places` is what was issued so many clocks ago.

    Attributes:
        context, decide, scores: For the keepers. A score with broken constraints is their number,
            plus 2^(`core.energy_bits` − 1).
        done: The review has ended, after a sweep or after the port's `clear`.

    Range: a term must come `core.term_lag` clocks after the last word of any row that shares its
    constraint, and one more for each term ahead of it in that row.
    """

    def __init__(
        self,
        m: Module,
        core: RotorCore,
        port: Any,
        couplings: Any,
        places: list[Any],
        channels: list[tuple[Settings, UpdateUnit]],
    ) -> None:
        self._m, self._core, self._port, self._places = m, core, port, places
        self._moved_age = core.sum_latency + core.update_latency  # of a new state
        self._load()
        self._issued, self._ends, finals = (
            strobes(m, couplings.issue & port.constrained & mark, self._moved_age + 1, name)
            for mark, name in ((1, "issued"), (couplings.last, "ends"), (couplings.final, "finals"))
        )
        age, self._term = core.source_latency, couplings.term
        marks = self._issued[age] & couplings.has_term, self._ends[age], finals[age]
        self._marks = _MARKS(Cat(marks))
        self._replay = replay(m, core, port.start, self._term, self._marks, places[age].context)
        self._sequence_reviews()
        self._read_memories()
        term, self.scores, stored = self._shared_term(), [], []
        for n, (settings, unit) in enumerate(channels):
            m.submodules[f"channel_{n}"] = part = Module()
            self_term = settings.own(
                _only(core, "self_term"), places[core.state_latency].context, "self_term"
            )
            answers = self._modes[n], self._slow[n].shift
            forces = force.force(part, core, term, couplings.own[n], self_term.self_term, *answers)
            shift = settings.nearby(self._shift, "cost_shift")
            total = force.field(part, core, settings.constrained, shift, unit.sum, forces)
            m.d.comb += [unit.field.eq(total), unit.constrained.eq(settings.constrained)]
            penalty = settings.own(_only(core, *_REVIEWED), self.context, "penalty")
            reviewed = review.review(
                part, core, self._control, penalty, self._sums[n], self._slow[n]
            )
            stored.append((self._replayed(part, unit, self._sums[n]), *reviewed[:2]))
            energy = self._energy(part, unit, couplings.sign_sums[n])
            broken = reviewed[2] | (1 << (core.energy_bits - 1))
            score = Mux(reviewed[2].any(), broken, energy.shift_left(1))
            self.scores.append(register(part, score, "score", signed(core.energy_bits + 1)))
        self._write_memories(stored)

    def _load(self) -> None:
        m, core, port, write = self._m, self._core, self._port, self._port.write
        self._highest = Signal(range(core.constraints), name="highest", reset_less=True)
        self._shift = Signal(RECORDS[Opcode.BOUNDS]["shift"].bits, init=widths.COST_FRACTION)
        with m.If(write.opcode == Opcode.BOUNDS):
            m.d.sync += [port.constrained.eq(1), self._highest.eq(write.address)]
            m.d.sync += self._shift.eq(field(write.record, RECORDS[Opcode.BOUNDS]["shift"]))
        with m.Elif(is_request(core, write, Opcode.WORDS, Opcode.PROGRAM)):
            m.d.sync += [port.constrained.eq(0), self._shift.eq(widths.COST_FRACTION)]

    def _sequence_reviews(self) -> None:
        """Go through the constraints for each context, once the last term has been replayed."""
        m, core, port = self._m, self._core, self._port
        self.context = Signal(range(core.interleave), name="reviewed_context")
        self._reviewing, self._number = Signal(), Signal.like(self._highest, name="number")
        ended = self._reviewing & (self._number == self._highest)
        after = strobes(m, ended, REVIEW_CLOCKS, "after_review")
        more = register(m, self.context != port.last_context, "more_contexts")
        begin = port.clear | strobes(m, self._replay.drained, REPLAY_CLOCKS, "drained")[-1]
        opening = begin | (after[-1] & more)
        m.d.sync += [self._number.eq(gate(self._reviewing, self._number + 1))]
        m.d.sync += self._reviewing.eq(opening | (self._reviewing & ~ended))
        with m.If(after[-1]):
            m.d.sync += self.context.eq(gate(more, self.context + 1))
        self.done = strobes(m, after[-1] & ~more, REVIEW_END_CLOCKS, "reviews_end")[-1]

        self._clearing, self._first = Signal(name="clearing"), Signal(name="first_sweep")
        with m.If(port.clear):
            m.d.sync += self._clearing.eq(1)
        with m.Elif(self.done):
            m.d.sync += [self._clearing.eq(0), self._first.eq(self._clearing)]
        self._deciding, self._preparing = after[-2], strobes(m, opening, 2, "opened")[-1]
        self.decide = self._deciding & ~self._clearing & port.stage.judge

    def _address(self, constraint: Value, context: Value, name: str) -> tuple[Value, Value]:
        """A clock later: the constraint under review or else this one, and its read's address."""
        chosen = Mux(self._reviewing, self._number, constraint)
        context = Mux(self._reviewing, self.context, context)[: len(context)]
        located = in_context(chosen, context, bits_for(self._core.constraint_room))
        return register(self._m, chosen, name), register(self._m, located, f"{name}_address")

    def _read_memories(self) -> None:
        """A term and its replay read on the same clock, so the modes are stored twice."""
        m, core, age = self._m, self._core, self._core.state_latency + ASK_CLOCKS - 1
        mode, exact = signed(widths.SUM_BITS), record_layout(core, Opcode.BOUNDS)["bound"].shape
        self._sums_layout = data.StructLayout({"mode": mode, "exact": exact})
        constraint = delay(m, self._term.constraint, age - core.source_latency, "asking")
        asked, self._asked = self._address(constraint, self._places[age].context, "asked")
        _, self._summed = self._address(
            self._replay.term.constraint, self._replay.context, "summed"
        )
        self._stores: dict[str, Any] = {}

        def found(name: str, shape: Any, address: Value) -> Any:
            layout = data.ArrayLayout(shape, core.width)
            self._stores[name], fetch = ram(m, name, layout, core.constraint_room)
            m.d.comb += fetch.addr.eq(address)
            return register(m, fetch.data, f"found_{name}")

        self._sums = found("sums", self._sums_layout, self._summed)
        self._modes = found("modes", mode, self._asked)
        self._slow = found("slow", review.SLOW, self._asked)
        writes = taps(m, self._port.write, 1, "write")
        origin, self._bound = (
            loaded_ram(m, core, opcode.name.lower(), opcode, 0, writes, asked)
            for opcode in (Opcode.ORIGINS, Opcode.BOUNDS)
        )
        self._valid = strobes(m, self._reviewing, 1 + RAM_CLOCKS + review.MODE_CLOCKS, "reviewed")
        self._control = review.Control(
            self.context,
            self._clearing,
            self._first,
            self._preparing,
            self._valid[1 + RAM_CLOCKS],
            origin.origin,
            origin.base,
            self._bound.equal,
            self._deciding,
        )

    def _share(self, coefficient: Value, name: str) -> Value:
        """A coefficient's top bits, rounded, a clock later."""
        dropped = self._core.coefficient_bits - widths.SHARE_BITS
        half = coefficient[dropped - 1] if dropped > 0 else Const(0)
        share = coefficient.shift_right(dropped) + half
        return register(self._m, share, name, signed(widths.SHARE_BITS))

    def _shared_term(self) -> force.Term:
        m, core = self._m, self._core
        ahead, total = core.state_latency - core.source_latency, core.state_latency + FORCE_CLOCKS
        share = delay(
            m, self._share(self._term.coefficient, "share"), ahead + force.ANSWERED - 2, "s"
        )
        valid = strobes(m, self._marks.term, ahead + FORCE_CLOCKS - 2, "felt")[-1]
        # A clock after the replay's term: its share and its coefficient.
        coefficient = delay(m, self._replay.term.coefficient, 1, "replayed")
        self._steps = (
            self._share(coefficient, "replayed_share"),
            delay(m, coefficient, 1, "counted"),
        )
        return force.Term(share, self._bound.equal, valid, self._ends[total] | self._port.start)

    def _replayed(self, m: Module, unit: UpdateUnit, sums: Any) -> Value:
        """A constraint's sums after a replayed term, three clocks after the unit's new state."""
        core, (share, coefficient) = self._core, self._steps
        moved = self._ends[self._moved_age]
        old = Mux(self._first, -core.sent_limit, sent_code(core, unit.old.state))
        old = delay(m, old, MOVE_CLOCKS + 1, "old_sent")
        change = register(m, sent_code(core, unit.new.state) - old, "change", when=moved)
        up = register(m, ~unit.new.state[-1], "up", when=moved)
        new: Any = Signal(self._sums_layout, name="replayed", reset_less=True)
        m.d.sync += new.mode.eq(sums.mode + register(m, share * change, "mode_step"))
        m.d.sync += new.exact.eq(sums.exact + register(m, gate(up, coefficient), "exact_step"))
        return new

    def _write_memories(self, channels: list[tuple[Any, Value, Any]]) -> None:
        """Each channel gives its sums from a replay, and its mode and the rest from a review."""
        m, stores, reviewed = self._m, self._stores, self._valid[-1]
        replayed = strobes(m, self._replay.valid, REPLAY_CLOCKS - 1, "replayed")[-1]
        emptied = register(m, -self._bound.bound, "emptied", self._bound.bound.shape())
        emptied = delay(m, emptied, review.MODE_CLOCKS - 1, "late_emptied")
        addresses = taps(m, self._summed, RAM_CLOCKS + review.MODE_CLOCKS, "written")
        address = Mux(reviewed, addresses[-1], addresses[REPLAY_CLOCKS - 2])
        for name in ("sums", "modes"):
            m.d.sync += [stores[name].en.eq(reviewed | replayed), stores[name].addr.eq(address)]
        m.d.comb += [stores["slow"].en.eq(self._valid[-2]), stores["slow"].addr.eq(addresses[-2])]
        for n, (sums, mode, slow) in enumerate(channels):
            chosen = Mux(reviewed, Cat(mode, emptied), sums)
            chosen = register(m, chosen, f"stored_{n}", self._sums_layout)
            m.d.comb += [stores["sums"].data[n].eq(chosen), stores["modes"].data[n].eq(chosen.mode)]
            m.d.comb += stores["slow"].data[n].eq(slow)

    def _energy(self, m: Module, unit: UpdateUnit, part: Value) -> Value:
        """Half of the energy of the last sweep's signs, for the context under review.

        Each unit adds −sign·(bias + Σ weight·sent_limit·sign) over the units before it.
        """
        core, age = self._core, self._moved_age + 1
        pairs = Signal(signed(core.bias_bits - core.sent_bits + 1), name="pairs", reset_less=True)
        with m.If(unit.adding):
            m.d.sync += pairs.eq(Mux(unit.first, 0, pairs) + part)
        scaled = register(m, pairs.shift_left(core.sent_bits - 1) - pairs, "scaled_pairs")
        local = scaled + delay(m, unit.row.bias, 2, "bias")
        local = register(m, local, "local_field", signed(core.sum_bits))
        local = delay(m, local, self._moved_age - core.sum_latency - 3, "late_field")
        term = register(m, Mux(unit.new.state[-1], local, -local), "energy_term")
        place = self._places[age]
        totals = PerContext(m, "energies", signed(core.energy_bits - 1), place.context)
        begun = register(m, self._places[age - 1].address.any(), "begun")
        totals.write(gate(begun, totals[place.context]) + term, self._ends[age])
        return totals[self.context]


_REVIEWED = [name for name in RECORDS[Opcode.PENALTIES] if name != "self_term"]


def _only(core: RotorCore, *names: str) -> data.StructLayout:
    """Some of the penalty's fields."""
    penalty = record_layout(core, Opcode.PENALTIES)
    return data.StructLayout({name: penalty[name].shape for name in names})
