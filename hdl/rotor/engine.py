"""The engine: the memories of a network's rows and states, and the units that update them."""

from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In

from quiesce.golden.rotor.params import MOVE_CLOCKS, RAM_CLOCKS, RotorCore, bits_for
from quiesce.golden.rotor.records import RECORDS, Opcode
from quiesce.golden.rotor.schedule import UNSUMMED, Rule
from quiesce.hdl.lib.pipeline import copies, deep_ram, delay, ram, register, strobes, taps
from quiesce.hdl.rotor.constraints.unit import ConstraintUnit
from quiesce.hdl.rotor.dense.couplings import DenseCouplings
from quiesce.hdl.rotor.keeper import Keeper, score
from quiesce.hdl.rotor.port import engine_port, field, full_scale, is_request, loaded_ram, obeys
from quiesce.hdl.rotor.reads import in_context, place_layout
from quiesce.hdl.rotor.settings import MOVE_SETTINGS_CLOCKS, Settings
from quiesce.hdl.rotor.sparse.couplings import SparseCouplings
from quiesce.hdl.rotor.update import UpdateUnit, history_layout, sent_code


class Engine(wiring.Component):
    """Runs one sweep for each `start` on its port; `engine_port` describes the signals.

    A layout of `Couplings` gives the rows' sums, and is sent the new states. Each channel has
    `parallel` update units and a keeper. The datapath never stalls, so one chain of strobes times
    all of it.
    """

    port: Any

    def __init__(self, core: RotorCore) -> None:
        self.core = core
        self._fetch_clocks = RAM_CLOCKS + core.far  # from an address to its word at the units
        # Clocks from an issue to its whole sum, its f(U) and its new state.
        self._summed_age = core.sum_latency + 1
        self._activated_age = self._summed_age + core.activation_latency
        self._moved_age = self._activated_age + MOVE_CLOCKS
        super().__init__({"port": In(engine_port(core))})

    def elaborate(self, platform: Any) -> Module:
        m, core, port = Module(), self.core, self.port
        layout = DenseCouplings if core.dense else SparseCouplings
        m.submodules.couplings = couplings = layout(core)
        m.d.comb += [getattr(couplings, name).eq(getattr(port, name)) for name in layout.FROM_PORT]
        unsummed = obeys(port.stage, *UNSUMMED) & ~port.constrained
        unsummed = delay(m, unsummed, int(core.keeper), "unsummed")
        scoring = self._obeys(m, "scoring", Rule.SCORE)  # it writes nothing
        m.d.comb += [couplings.unsummed.eq(unsummed), couplings.scoring.eq(scoring)]
        # Item n is the place that was issued n clocks ago. In order, places are counted instead.
        in_order = core.interleave == 1 and not (core.dense or core.constraints)
        self._places = [] if in_order else taps(m, couplings.place, self._moved_age + 2, "place")
        self._settings = [Settings(m, core, port, channel) for channel in range(core.width)]
        self._channels = [self._channel(m, n, sums) for n, sums in enumerate(couplings.sums)]
        self._units = [unit for units in self._channels for unit in units]
        self._write = register(m, port.write, "write")

        # The last bit of `ends` comes with a row's whole sum, a clock after its last part.
        ends = strobes(m, couplings.issue & couplings.last, core.sum_latency + 1, "ends")
        adding = strobes(m, couplings.issue, core.sum_latency, "issued")[-1]
        whole = self._time_sums(m, adding, ends)

        # A row's history is fetched to arrive with f(U) or, for the keeper, with its sum.
        early = self._fetch_clocks
        wholes = strobes(
            m, whole & ~scoring, core.activation_latency + core.dim - 1 - early, "wholes"
        )
        fetching = wholes[-core.dim :].any()
        activated = strobes(m, fetching, early, "fetching")[-1]
        drawing = wholes[early - core.dither_lead - 1] if core.dither_lead else activated
        recalled = self._recalled(m, scoring, ends[-1 - early], fetching)
        fetched = self._write_back(m, drawing, activated, recalled, couplings.sent)

        clocks = core.sum_latency + core.update_latency + 1  # until the last state is stored
        done = swept = strobes(m, couplings.issue & couplings.final, clocks, "finals")[-1]
        constraints = None
        if core.constraints:
            m.submodules.constraints = part = Module()
            channels = list(zip(self._settings, self._units, strict=True))
            constraints = ConstraintUnit(part, core, port, couplings, self._places, channels)
            done = Mux(port.constrained, constraints.done, swept)
        keepers = []
        if core.keeper:
            contexts = range(core.interleave)
            covered = Cat(~unsummed | (port.context == n) for n in contexts)
            stored = register(m, Mux(swept & ~scoring, covered, 0), "contexts_stored")
            keepers = self._keep(m, ends[-1] & scoring, stored, constraints)
        self._peek(m, fetched, keepers)
        m.d.comb += port.done.eq(done)
        return m

    def _obeys(self, m: Module, name: str, *rules: Rule) -> Value:
        """Whether the stage has one of these rules. With a keeper, decoding takes a clock."""
        return delay(m, obeys(self.port.stage, *rules), int(self.core.keeper), name)

    def _context(self, age: int) -> Value:
        """The context that was issued this many clocks ago."""
        return self._places[age].context if self._places else self.port.context

    def _place(self, m: Module, name: str, step: Value, age: int) -> Any:
        """The place that was issued `age` clocks before `step`."""
        if self._places:
            return self._places[age]
        place: Any = Signal(place_layout(self.core), name=name, reset_less=True)
        with m.If(self.port.start):
            m.d.sync += place.address.eq(0)
        with m.Elif(step):
            m.d.sync += place.address.eq(place.address + 1)
        return place

    def _located(self, place: Any) -> Value:
        """A place's address in a memory that the contexts share."""
        return in_context(place.address, place.context, bits_for(self.core.room))

    def _channel(self, m: Module, channel: int, sums: Any) -> list[UpdateUnit]:
        """One channel's update units, with their reads' settings."""
        core, settings = self.core, self._settings[channel]
        scaling = self._summed_age + (core.penalty_latency if core.constraints else 0)
        drawing = self._activated_age - core.dither_lead
        beta = settings.beta(self._context(scaling - 2))
        move = settings.move(self._context(drawing - MOVE_SETTINGS_CLOCKS))
        context = self._context(drawing - 2)
        units = []
        for index, copy in enumerate(copies(m, context, core.parallel, f"context_{channel}")):
            m.submodules[f"unit_{channel}_{index}"] = unit = UpdateUnit(core, index)
            m.d.comb += [
                unit.rule.eq(settings.stage.rule),
                unit.beta.eq(beta),
                unit.move.eq(move),
                unit.reseed.eq(settings.reseed),
                unit.seed.eq(settings.seed),
                unit.seed_context.eq(settings.read.context),
                unit.context.eq(copy),
                unit.part.eq(sums[index]),
            ]
            units.append(unit)
        return units

    def _keep(
        self, m: Module, scored: Value, stored: Value, constraints: ConstraintUnit | None
    ) -> list[Keeper]:
        """Score each channel's SCORE pass, and let its keeper decide as the KEEP pass begins; or
        else take the verdicts of the `constraints`."""
        core, port, far = self.core, self.port, self.core.far
        scored = delay(m, scored, far, "scored")
        clear, decide = (
            register(m, port.start & obeys(port.stage, rule), f"begins_{rule.name.lower()}")
            for rule in (Rule.SCORE, Rule.KEEP)
        )
        keepers = []
        for channel, (units, settings) in enumerate(
            zip(self._channels, self._settings, strict=True)
        ):
            m.submodules[f"keeper_{channel}"] = keeper = Keeper(core, port.target.shape())
            rows = [
                [delay(m, value, far, f"scored_{channel}_{n}_{k}") for k, value in enumerate(row)]
                for n, row in enumerate((u.sum, u.old.state[-1], u.row.shift) for u in units)
            ]
            m.d.comb += [
                keeper.forget.eq(settings.reseed),
                keeper.owner.eq(settings.read.context),
                keeper.counted.eq(settings.read.channel == channel),
                keeper.opening.eq(settings.reseed & (settings.read.as_value() == 0)),
                keeper.context.eq(port.context),
                keeper.decide.eq(decide),
                keeper.score.eq(score(m, core, f"score_{channel}", clear, scored, *rows)),
                keeper.target.eq(port.target),
                keeper.stored.eq(stored),
            ]
            if constraints:
                with m.If(settings.constrained):
                    m.d.comb += keeper.context.eq(constraints.context | port.context)
                    m.d.comb += keeper.decide.eq(constraints.decide)
                    m.d.comb += keeper.score.eq(constraints.scores[channel])
            current = keeper.current.bit_select(self._context(self._activated_age - 1), 1)
            current = register(m, current, f"current_{channel}")
            m.d.comb += [unit.current.eq(current) for unit in units]
            keepers.append(keeper)
        m.d.comb += port.searching.eq(Cat(keeper.searching for keeper in keepers).any())
        energy = Array(keeper.energy for keeper in keepers)[port.channel]
        m.d.comb += port.energy.eq(delay(m, Value.cast(energy), int(core.width > 1), "energy"))
        return keepers

    def _recalled(self, m: Module, scoring: Value, scored: Value, fetching: Value) -> Value:
        """The history's address for a row: with `scored` in a SCORE pass, else with `fetching`."""
        if not self._places:
            return self._place(m, "history_address", Mux(scoring, scored, fetching), 0).address
        ages = self._summed_age, self._activated_age
        places = (self._places[age - self._fetch_clocks - 1] for age in ages)
        return register(m, Mux(scoring, *map(self._located, places)), "history_address")

    def _time_sums(self, m: Module, adding: Value, ends: Value) -> Value:
        """Feed the accumulators their biases and strobes. Returns the strobe of a whole unit."""
        core, port = self.core, self.port
        age = self._summed_age - 1 - self._fetch_clocks
        place = self._place(m, "row_address", ends[age], age)
        first, component = Signal(), Signal(range(core.dim))
        whole = ends[-1] & (component == core.dim - 1)
        with m.If(ends[-1]):
            m.d.sync += component.eq(Mux(whole, 0, component + 1))
        with m.If(adding):
            m.d.sync += first.eq(ends[-2])
        with m.If(port.start):
            m.d.sync += [first.eq(1), component.eq(0)]

        for index in range(core.parallel):
            writes = port.write, self._write
            row = loaded_ram(m, core, f"rows_{index}", Opcode.ROWS, index, writes, place.address)
            row = delay(m, row, core.far, f"row_{index}")
            m.d.comb += [units[index].row.eq(row) for units in self._channels]
        for lane, unit in enumerate(self._units):
            m.d.comb += [unit.first.eq(first), unit.adding.eq(adding), unit.valid.eq(ends[-1])]
            m.d.comb += [unit.component.eq(component), unit.whole.eq(whole)]
            if core.read_biases:
                bias = self._own_bias(m, lane, place)
                with m.If(port.own_biases):
                    m.d.comb += unit.row.bias.eq(bias)
        return whole

    def _own_bias(self, m: Module, lane: int, place: Any) -> Value:
        """The bias that a BIASES request gave one update unit's read."""
        core, write, names = self.core, self._write, RECORDS[Opcode.BIASES]
        store, fetch = ram(m, f"biases_{lane}", signed(core.bias_bits), core.room)
        address = write.address[: len(place.address)]
        context = field(write.record, names["context"])[: len(place.context)]
        m.d.comb += [
            store.en.eq((write.opcode == Opcode.BIASES) & (write.lane == lane)),
            store.addr.eq(in_context(address, context, bits_for(core.room))),
            store.data.eq(write.record),
            fetch.addr.eq(self._located(place)),
        ]
        return delay(m, fetch.data, 1 + core.far, f"bias_{lane}")

    def _write_back(
        self, m: Module, drawing: Value, activated: Value, recalled: Value, sent: Any
    ) -> Any:
        """Keep each row's history, and send its new state. `activated` comes with its f(U).

        `drawing` is when its dither is due. Returns the history's output register.
        """
        core, port, far = self.core, self.port, self.core.far
        *_, moved, stored = strobes(m, activated, MOVE_CLOCKS + 1, "moving")
        layout = data.ArrayLayout(history_layout(core), len(self._units))
        storing, new = Signal(name="storing"), Signal(layout, name="new_history")
        address = Signal(range(core.room), name="stored_address")
        peeked = in_context(port.peek_address, port.context, bits_for(core.room))
        asked = Mux(port.peek, peeked, recalled)[: len(address)]
        fetched = deep_ram(m, "history", core.room, (storing, address, new), asked, far, ~port.hold)
        old = delay(m, fetched, far, "old")

        # STATES gives every channel the same state, and STARTS each its own.
        alike, own = (is_request(core, port.write, op) for op in (Opcode.STATES, Opcode.STARTS))
        loads = Cat(
            (alike & (port.write.lane == n % core.parallel)) | (own & (port.write.lane == n))
            for n in range(len(self._units))
        )
        loads, write = delay(m, loads, far, "loads"), self._write if far else port.write
        names = RECORDS[Opcode.STATES]
        writing = self._place(m, "written_address", moved, self._moved_age)
        m.d.sync += storing.eq(moved | loads[-1])
        loaded = Signal.like(writing)
        m.d.comb += [loaded.address.eq(write.address), loaded.closes.eq(1)]
        m.d.comb += loaded.context.eq(field(write.record, names["context"]))
        place = register(m, Mux(loads[-1], loaded, writing), "stored", place_layout(core))
        m.d.comb += address.eq(self._located(place))
        updating = ~self._obeys(m, "judging", Rule.SIGNS, Rule.KEEP)
        idle = self._places[self._activated_age].idle if self._places else Const(0, core.parallel)
        m.d.comb += port.written.valid.eq(stored & updating & ~place.idle[-1])
        m.d.comb += port.written.context.eq(place.context)
        for n, unit in enumerate(self._units):
            m.d.comb += [
                unit.old.eq(old[n]),
                unit.idle.eq(idle[unit.index]),
                unit.step.eq(drawing & updating & ~idle[unit.index]),
                unit.keep.eq(moved),
                unit.load.eq(loads[n]),
                unit.state.eq(write.record),
                unit.held.eq(field(write.record, names["held"])),
                new[n].eq(unit.new),
                port.written.states[n].eq(unit.new.state),
            ]
        signs = self._obeys(m, "signs", Rule.SIGNS)
        for given, units in zip(sent, self._channels, strict=True):
            m.d.comb += [given.valid.eq(storing), given.place.eq(place)]
            m.d.comb += given.states.eq(Cat(self._sent_code(u.new.state, signs) for u in units))
        return fetched

    def _peek(self, m: Module, fetched: Any, keepers: list[Keeper]) -> None:
        """One read's part of the history's output: its states, or its best signs."""
        core, port = self.core, self.port
        layout = data.ArrayLayout(history_layout(core), core.parallel)
        rows = layout(fetched.as_value().word_select(port.channel, layout.size))
        if core.far:
            rows = register(m, rows, "peeked", when=~port.hold)
        m.d.comb += [port.peeked[n].eq(row.state) for n, row in enumerate(rows)]
        if keepers:
            bits = Cat(keeper.current.bit_select(port.context, 1) for keeper in keepers)
            current = register(m, bits.bit_select(port.channel, 1), "peeked_current")
            with m.If(port.best):
                for n, row in enumerate(rows):
                    negative = Mux(current, row.state[-1], row.kept)
                    m.d.comb += port.peeked[n].eq(full_scale(negative, core.state_limit))

    def _sent_code(self, state: Value, signs: Value) -> Value:
        """What the neighbours see of a state, or with `signs` of its sign."""
        core, code = self.core, sent_code(self.core, state)
        if core.constraints:  # even a zero has its sign, for the energy
            code = Cat(code[:-1], state[-1])
        return Mux(signs, full_scale(state[-1], core.sent_limit), code)[: core.sent_bits]
