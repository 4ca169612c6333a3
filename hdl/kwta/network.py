"""The paper's network: sweeps of Euler steps over a list, the stop logic, and the reset."""

from functools import reduce
from operator import or_
from typing import Any

from amaranth import C, Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from quiesce.golden.kwta import timing
from quiesce.golden.kwta.params import DRIVE_RANGE_BITS, SHIFT_RANGE_BITS, Phase
from quiesce.golden.kwta.tables import checksum
from quiesce.hdl.kwta import common_mode
from quiesce.hdl.kwta.messages import Messages, message, pushed
from quiesce.hdl.kwta.neuron import (
    STATE_CLOCK,
    STORE_CLOCKS,
    WORD_CLOCK,
    Controls,
    Neuron,
    neuron,
)
from quiesce.hdl.kwta.parts import Queue, bundle, count_ones, regrouped
from quiesce.hdl.kwta.results import Results
from quiesce.hdl.lib.pipeline import adder_tree, copies, delay, gate, ram, register, strobes, taps

_GROUP = 8  # of many lanes, those whose own copies of the controls come from one register


class Network(wiring.Component):
    """Takes the loader's blocks, and gives their winners as the radix select does.

        RUN … RUN, [RELOAD, BISECT … BISECT,] RESET … RESET

    Each phase is a sweep, which updates a row of `lanes` neurons in each clock. The sums of one
    sweep give the shift of the next. With a lane for every neuron, a sweep is one clock, and lists
    take turns: each clock of the loop holds another list's context.

    RUN stops when K outputs have settled at 1 and the others at −1, or when those that have not
    settled have one key and lie across the boundary. If its patience ends first, the common mode is
    bisected at infinite gain; or, below the core's own gain, the list is undecided. The next list
    starts from the zeros that RESET leaves.

    After a hardware reset the states are cleared, and every lane adds up its table. `started` then
    rises, with `broken` if the sum is wrong.
    """

    beats: stream.Interface
    jobs: stream.Interface
    winners: stream.Interface
    outcome: Any
    closed: Signal
    released: Signal
    started: Signal
    broken: Signal

    def __init__(self, messages: Messages, gain_select: bool = True) -> None:
        self._core, self._messages, self._gain_select = (
            (core := messages.core),
            messages,
            gain_select,
        )
        self._output = STATE_CLOCK + timing.tanh_clocks(core.paper_table)  # the clock V
        self._summed = self._output + 1 + core.lane_bits + (not core.interleaved)
        self._control_clocks = 1 + (core.lanes >= timing.MANY_LANES)  # to reach the lanes
        self._loop = self._summed + common_mode.CLOCKS + 1
        assert self._loop == timing.loop_clocks(core)
        self._layout = message(
            job=messages.job,
            slot=range(core.network_slots),
            phase=Phase,
            steps=messages.outcome["steps"].shape,  # or those of the reset
            drive=signed(core.fraction_bits + 2 + DRIVE_RANGE_BITS),
            shift=signed(core.state_fraction + SHIFT_RANGE_BITS),
            trial=core.key_bits,  # the bit of the common mode that BISECT is trying
        )
        self.probes = {
            name.removeprefix("probe_"): Signal(bits, name=name)
            for name, bits in core.probe_bits.items()
        }
        super().__init__(
            {
                "beats": In(pushed(messages.beat)),
                "jobs": In(pushed(messages.job)),
                "winners": Out(stream.Signature(messages.winners)),
                "outcome": Out(messages.outcome),
                "closed": In(1),
                **{name: Out(1) for name in ("released", "started", "broken")},
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, core, sums = Module(), self._core, self._output + 1
        context: Any = Signal(self._layout, reset_less=True)
        self._m, busy, starts = m, Signal(), Signal()
        if core.interleaved:
            self._contexts = taps(m, context, self._loop - 1, "context")
            self._busy = strobes(m, busy, self._loop - 1, "busy")
        else:
            self._contexts, self._busy = [context] * self._loop, busy.replicate(self._loop)

        # The count from a hardware reset: below zero the states are cleared, and then it is x.
        table_bits = core.paper_table.address_bits
        count = Signal(
            signed(max(table_bits, core.index_bits, 6) + 2), init=-timing.wipe_clocks(core)
        )
        self._boots = count[-1] | ~count[table_bits]
        m.d.sync += count.eq(count + self._boots)
        self._rows = strobes(m, self._sweep(starts) | self._boots, self._loop, "rows")

        neurons = self._lanes(count[:table_bits])
        total = adder_tree(m, [one.v for one in neurons], "total")
        above = self._count([one.above for one in neurons], "above")
        self._check(~count[-1] & self._boots, total, above)
        tally = bundle(
            total=self._add_up(total, "total"),
            slopes=self._add_up(adder_tree(m, [one.slope for one in neurons], "slopes"), "slopes"),
            above=self._add_up(above, "above"),
            reaching=self._add_up(self._count([one.reaches for one in neurons], "reach"), "reach"),
            tied_bits=self._tied_bits(neurons),
        )

        m.submodules.results = results = Results(self._messages)
        swept = self._rows[sums] & self._busy[sums]
        m.d.comb += [
            results.sides.valid.eq(swept & (self._contexts[sums].phase != Phase.RESET)),
            results.sides.payload.eq(
                Cat(
                    self._row(sums),
                    self._contexts[sums].slot,
                    *(Cat(n.above, n.reaches) for n in neurons),
                )
            ),
            results.closed.eq(self.closed),
            self.outcome.eq(results.outcome),
            self.probes["row"].eq(swept),
            *(self.probes[name].eq(self._contexts[sums][name]) for name in ("phase", "slot")),
            *(self.probes[name].eq(Cat(getattr(n, name) for n in neurons)) for name in "xv"),
        ]
        wiring.connect(m, results.winners, wiring.flipped(self.winners))
        self._advance(context, busy, starts, tally, results.stops)
        self._release(busy & (context.phase == Phase.RESET))
        return m

    def _carry(self, value: Any, clocks: int) -> Any:
        """A list's value, so many clocks later. A list that has the lanes to itself keeps it."""
        return delay(self._m, value, clocks * self._core.interleaved, "carried")

    def _sweep(self, starts: Value) -> Value:
        """Whether a row sets off in this clock."""
        m, core = self._m, self._core
        if core.interleaved:
            return self._busy[0]
        going, self._first_row = Signal(), Signal(range(core.rows))
        last_key = Cat(C(core.keys_per_beat - 1, core.beat_bits), self._contexts[0].job.last)
        m.d.sync += going.eq(starts | (going & (self._first_row != last_key[core.lane_bits :])))
        m.d.sync += self._first_row.eq(gate(going | self._boots, self._first_row + 1))
        return going

    def _row(self, clock: int) -> Value:
        """The number of the row that is so many clocks on its way. A sweep has no gaps."""
        if self._core.interleaved or not clock:
            return C(0, 0) if self._core.interleaved else self._first_row
        number = Signal(range(self._core.rows), name=f"row_{clock}")
        self._m.d.sync += number.eq(gate(self._rows[clock], number + 1))
        return number

    def _lanes(self, ramp: Value) -> list[Neuron]:
        m, core, output = self._m, self._core, self._output
        lead, stored, lean = self._control_clocks, output + STORE_CLOCKS, timing.is_lean(core)
        at: list[Any] = [None] * lead + self._contexts  # by the clock on which the lanes need them
        busy = Cat(C(0, lead), self._busy)

        def shared(value: Value, name: str) -> list[Any]:
            """For each lane."""
            if lead == 1:
                return [register(m, value, name)] * core.lanes
            groups = copies(m, value, core.lanes // _GROUP, name)
            return [own for group in groups for own in copies(m, group, _GROUP, name)]

        def phase(clock: int, *phases: Phase) -> Value:
            """Without its gain select, a reset only switches the inputs off."""
            also = [Phase.RESET] if phases == (Phase.RUN,) and not self._gain_select else []
            return busy[clock] & at[clock].phase.matches(*phases, *also)

        far_end = Cat(C(1, core.state_bits - len(ramp)), ramp).as_signed()  # minus a segment's
        resets = ~phase(output + 2, Phase.RUN) & phase(output + 2, Phase.RESET)
        step = gate(phase(output + 2, Phase.RUN), at[output + 2].job.step)
        controls = Controls(
            shift=Mux(self.started, at[WORD_CLOCK].shift, far_end),
            running=phase(STATE_CLOCK, Phase.RUN),
            gain=gate(busy[output - 2], at[output - 2].job.gain),
            feeds_back=~phase(output - 1, Phase.RELOAD, Phase.BISECT),
            driven=phase(output, Phase.RUN, Phase.RELOAD, Phase.BISECT),
            bisects=phase(output, Phase.RELOAD, Phase.BISECT),
            checks=~self.started,
            step=Mux(resets, core.reset_shift, step),
            stores=busy[output + STORE_CLOCKS - 1],
        )
        copied = [shared(*item) for item in zip(controls, Controls._fields, strict=True)]

        # Without turns the states are in a RAM, by row. With turns it is a delay line.
        writes = C(1) if core.interleaved else self._rows[stored]
        depth = 1 << (self._loop - stored).bit_length() if core.interleaved else core.rows
        if core.interleaved:
            pointer = Signal(range(depth))
            m.d.sync += pointer.eq(pointer + 1)
            places = [
                shared((pointer + n)[: len(pointer)], "place") for n in (0, self._loop - stored)
            ]
        else:
            rows = delay(m, self._row(0), lean, "row"), self._row(stored)
            places = [[row] * core.lanes for row in rows]
        neurons = []
        for n, (code, live) in enumerate(self._keys()):
            m.submodules[f"lane_{n}"] = lane = Module()
            write, read = ram(lane, "states", signed(core.state_bits + 1), depth)
            own = Controls(*(one[n] for one in copied))
            code, live = (delay(lane, x, lead - 1, "key") for x in (code, live | own.checks))
            word = delay(lane, read.data, 1 - lean, "stored")
            neurons.append(neuron(lane, core, own, word, code, live))
            m.d.comb += [read.addr.eq(places[0][n]), write.addr.eq(places[1][n])]
            m.d.comb += [write.en.eq(writes), write.data.eq(neurons[-1].z)]
        return neurons

    def _keys(self) -> list[tuple[Value, Value]]:
        """Each lane's code and whether it is live: on the clock V, or for many lanes one before."""
        m, core, beat, at = self._m, self._core, self.beats.payload, self._contexts
        comes, slot = self.beats.valid & beat.network, Signal(range(core.network_slots))
        comes &= ~(beat.first & self._messages.blank_heads)
        m.d.sync += slot.eq(slot + (comes & beat.last))
        lean = timing.is_lean(core)
        entries = [Cat(live, code) for live, code in zip(beat.live, beat.codes, strict=True)]
        due = self._output + 1 - self._control_clocks
        clock = due - timing.regroup_clocks(core.keys_per_beat, core.lanes, lean)
        place = Cat(self._row(clock), at[clock].slot)
        words = regrouped(
            m, "keys", comes, Cat(beat.number, slot), entries, place, core.lanes, lean
        )

        # A row may be wider than a beat, and then may end with beats of an earlier list.
        clock, within = due - 1, max(core.lane_bits - core.beat_bits, 0)
        row, last = self._row(clock), at[clock].job.last
        present = [
            self._busy[clock] & (Cat(C(n, within), row) <= last if within else C(1))
            for n in range(1 << within)
        ]
        present = [register(m, flag, "present") for flag in present]
        return [(word[1:], word[0] & present[n >> core.beat_bits]) for n, word in enumerate(words)]

    def _count(self, flags: list[Value], name: str) -> Value:
        """How many are set, as late as `adder_tree`."""
        if len(flags) == 1:
            return flags[0]
        spare = self._core.lane_bits - timing.count_clocks(len(flags))
        return delay(self._m, count_ones(self._m, flags, name), spare, name)

    def _tied_bits(self, neurons: list[Neuron]) -> Value:
        """Of the unsettled keys: each bit that is set in any, and then each that is clear."""
        m, core = self._m, self._core
        parts = [gate(n.reaches & ~n.above, Cat(n.key, ~n.key)) for n in neurons]
        for _ in range(core.lane_bits):
            fours = (parts[first : first + 4] for first in range(0, len(parts), 4))
            parts = [register(m, reduce(or_, four), "tied_bits") for four in fours]
        return self._add_up(parts[0], "tied_bits", or_)

    def _add_up(self, part: Value, name: str, add: Any = Value.__add__) -> Value:
        """A sweep's sum of its rows' sums. It holds until the next sweep's."""
        m, core, clock = self._m, self._core, self._summed - 1
        if core.interleaved:
            return part
        bits = len(part) + (core.index_bits - core.lane_bits) * (add is not or_)
        total = Signal(signed(bits) if part.shape().signed else bits, name=name, reset_less=True)
        clears = self._rows[clock - 1] & ~self._rows[clock]
        with m.If(self._rows[clock - 1] | self._rows[clock]):
            m.d.sync += total.eq(gate(~clears, add(total, part)))
        return total

    def _check(self, checks: Value, total: Value, odd: Value) -> None:
        """Add up what the lanes make of the ramp, and compare that with their table's checksum."""
        m, core = self._m, self._core
        clocks = self._output + 1 + core.lane_bits - WORD_CLOCK + self._control_clocks
        checks = strobes(m, checks, self._loop + 1, "checks")
        found = Signal(core.fraction_bits + 1 + core.lane_bits)
        both = register(m, total + odd, "checked", len(found))
        with m.If(checks[clocks + 1]):
            m.d.sync += found.eq(found + both)
        with m.If(checks[-1] & ~checks[-2]):
            expected = core.lanes * checksum(core.paper_table) % (1 << len(found))
            m.d.sync += [self.started.eq(1), self.broken.eq(found != expected)]

    def _advance(self, context: Any, busy: Signal, starts: Signal, tally: Any, stops: Any) -> None:
        """Once a sweep's sums are in: the stop logic, and the context of the next sweep."""
        m, core, summed = self._m, self._core, self._summed

        def at(clock: int) -> Any:
            return self._contexts[summed + clock]

        drive, shift = common_mode.common_mode(m, core, tally.total, tally.slopes, at, self._carry)
        ones, zeros = tally.tied_bits[: core.key_bits], tally.tied_bits[core.key_bits :]
        k, steps, step = at(0).job.k, at(0).steps, at(0).job.step
        limits = (
            (step == n) & (steps == core.paper_patience << n) for n in range(core.finest_shift + 1)
        )
        seen = bundle(
            places=(k - tally.above)[: len(k) + 1].as_signed(),
            spare=(tally.reaching - k)[: len(k) + 1].as_signed(),
            alike=~(ones & zeros).any(),
            impatient=Cat(limits).any(),
        )
        seen = register(m, seen, "seen")
        exact, possible = (seen.places == 0) & (seen.spare == 0), ~seen.places[-1] & ~seen.spare[-1]
        across = possible & seen.places.any() & seen.spare.any() & seen.alike
        running, weak = at(1).phase == Phase.RUN, at(1).job.gain < core.gain_shift
        decided = Mux(running, exact | across, (at(1).phase == Phase.BISECT) & possible)
        verdict = bundle(
            decided=decided,
            gives_up=running & seen.impatient & weak,
            reloads=running & seen.impatient,
            too_high=seen.spare[-1] & (at(1).phase == Phase.BISECT),
            rested=(at(1).phase == Phase.RESET) & (at(1).steps[:4] == core.reset_steps - 1),
        )
        verdict = self._carry(register(m, verdict, "verdict"), common_mode.CLOCKS - 2)

        # The next sweep's context.
        old, was_busy = at(common_mode.CLOCKS), self._busy[self._loop - 1]
        ends = self._rows[self._loop - 1] & ~self._rows[self._loop - 2] & self.started
        turn = C(1) if core.interleaved else ends
        stopping = verdict.decided | verdict.gives_up
        free = ~was_busy | (turn & verdict.rested)
        jobs = self._jobs(free)
        with m.If(turn):
            m.d.sync += [context.eq(old), context.steps.eq(old.steps + 1), context.shift.eq(shift)]
            m.d.sync += context.drive.eq(gate(old.phase == Phase.RUN, drive))
            with m.If(old.phase.matches(Phase.RELOAD, Phase.BISECT)):
                m.d.sync += [context.phase.eq(Phase.BISECT), *self._bisect(context, old, verdict)]
            with m.If(stopping):
                m.d.sync += [
                    context.phase.eq(Phase.RESET),
                    context.steps.eq(0),
                    context.drive.eq(0),
                ]
            with m.Elif(verdict.reloads):
                m.d.sync += context.phase.eq(Phase.RELOAD)
        slot = Signal(range(core.network_slots))
        with m.If(free):
            m.d.sync += [
                context.job.eq(jobs.payload),
                context.slot.eq(slot),
                slot.eq(slot + jobs.valid),
            ]
            m.d.sync += [context.phase.eq(Phase.RUN), context.steps.eq(0), context.drive.eq(0)]
        with m.If(~was_busy if core.interleaved else ~self.started):
            m.d.sync += context.shift.eq(0)
        m.d.sync += busy.eq(~free | jobs.valid)
        m.d.comb += [
            starts.eq(Mux(free, jobs.valid, turn)),
            stops.valid.eq(was_busy & turn & stopping),
            stops.payload.slot.eq(old.slot),
            stops.payload.last.eq(old.job.last),
            stops.payload.dense.eq(old.job.dense),
            stops.payload.places.eq(self._carry(seen.places, common_mode.CLOCKS - 1)),
            stops.payload.outcome.eq(Cat(old.steps, ~verdict.decided)),
        ]

    def _bisect(self, context: Any, old: Any, verdict: Any) -> list[Any]:
        """Successive approximation of the highest key that K reach, as the next `shift`."""
        core, sign = self._core, 1 << (self._core.key_bits - 1)
        reloaded = old.phase == Phase.RELOAD
        trial = Mux(reloaded, sign, old.trial >> 1)
        theta = old.shift[core.key_shift :][: core.key_bits] ^ sign
        theta = gate(~reloaded, theta & ~gate(verdict.too_high, old.trial)) | trial
        shift = (theta ^ sign).as_signed().shift_left(core.key_shift)
        return [context.trial.eq(trial), context.shift.eq(shift)]

    def _jobs(self, free: Value) -> Any:
        """The next list. The loader sends none unless it has a slot."""
        if self._core.network_slots == 1:
            return self.jobs
        depth, far = 2 * self._core.network_slots, self._core.interleaved
        self._m.submodules.jobs = queue = Queue(self._messages.job, depth, far)
        wiring.connect(self._m, wiring.flipped(self.jobs), queue.i)
        self._m.d.comb += queue.o.ready.eq(free)
        return queue.o

    def _release(self, resetting: Value) -> None:
        """Return a list's slot once its reply is closed and its reset is over."""
        m, core = self._m, self._core
        if core.interleaved:
            m.d.comb += self.released.eq(
                strobes(m, self.closed, core.reset_steps * self._loop, "held")[-1]
            )
            return
        owed = Signal(range(core.network_slots + 1))
        m.d.comb += self.released.eq(owed.any() & ~resetting)
        m.d.sync += owed.eq(owed + self.closed - self.released)
