"""The update unit: from a row's couplings and its neighbours' states to its new state."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from quiesce.golden.rotor.params import (
    DITHER_BITS,
    MOMENTUM_BITS,
    MOVE_CLOCKS,
    SEED_SPREAD,
    STEP_FRACTION,
    RotorCore,
)
from quiesce.golden.rotor.records import Opcode
from quiesce.golden.rotor.schedule import Rule
from quiesce.hdl.lib.pipeline import delay, gate, register, strobes, symmetric, taps, wide_product
from quiesce.hdl.rotor.activation import DirectActivation, GeneralActivation
from quiesce.hdl.rotor.port import full_scale, obeys, record_layout
from quiesce.hdl.rotor.reads import per_context
from quiesce.hdl.rotor.settings import MOVE, beta_layout


def history_layout(core: RotorCore) -> data.StructLayout:
    """A row's state, its state one sweep earlier, whether its kept sign is negative, and
    whether the learning unit holds it still."""
    state = signed(core.state_bits)
    flags = {"kept": int(core.keeper), "held": int(core.learning)}
    return data.StructLayout({"state": state, "before": state, **flags})


def sent_code(core: RotorCore, state: Value) -> Value:
    """A state rounded to the neighbours' width, halves away from zero, and kept symmetric.

    It has no carry chain, since a long wire to the neighbours' RAMs follows in the same clock.
    """
    if not (dropped := core.state_bits - core.sent_bits):
        return state
    up = state[dropped - 1] & (~state[-1] | state[: dropped - 1].any())
    code = state[dropped:]
    rises = (up & (code != core.sent_limit)) | (code.as_signed() == -core.sent_limit - 1)
    return Cat(bit ^ (rises & code[:n].all()) for n, bit in enumerate(code)).as_signed()


class UpdateUnit(wiring.Component):
    """V ← clip(V + relax·(f(U) − V) + momentum·(V − V_before) + dither), for one row a clock.

    The engine times every input. With S the clock of a row's whole sum, and F that of its f(U):

        S − 1   `adding`: a `part` is there; `first`: it starts a row; `row`: the bias and gain;
                `beta`: its read's 1/T
        S       `valid`, `component`, `whole`: the row's `sum` is complete
        F − 1   `context`: of the row's read
        F       `old`: the row's history; `step`: draw its dither; `move`: its read's settings;
                `idle`: leave the history as it is; `current`: its sign is the one to keep
        F + 4   `keep`: store the result
        F + 5   `new`: its new history

    `load` puts `state` and `held` in `new` from the next clock, with no momentum. `reseed` loads
    `seed_context`'s dither generator; `index` makes this unit's sequence differ from the others'.

    With constraints, the activation takes `field` in place of the sum. It and `beta` come
    `core.penalty_latency` later, and `context`, `step` and `move` come `core.dither_lead` sooner.
    While `constrained`, the dither goes on the table's entry and not on the state.

    With a keeper, the stage's `rule` may put a sign in place of the result, or leave the history
    as it is.
    """

    part: Signal
    adding: Signal
    first: Signal
    row: Any
    valid: Signal
    component: Signal
    whole: Signal
    old: Any
    step: Signal
    idle: Signal
    keep: Signal
    rule: Signal
    beta: Any
    context: Signal
    move: Any
    load: Signal
    state: Signal
    held: Signal
    reseed: Signal
    seed: Signal
    seed_context: Signal
    current: Signal
    constrained: Signal
    field: Signal
    sum: Signal
    new: Any

    def __init__(self, core: RotorCore, index: int) -> None:
        self.core, self.index = core, index
        super().__init__(
            {
                "part": In(signed(core.sum_bits)),
                "adding": In(1),
                "first": In(1),
                "row": In(record_layout(core, Opcode.ROWS)),
                "valid": In(1),
                "component": In(range(core.dim)),
                "whole": In(1),
                "old": In(history_layout(core)),
                "step": In(1),
                "idle": In(1),
                "keep": In(1),
                "rule": In(record_layout(core, Opcode.STAGES)["rule"].shape),
                "beta": In(beta_layout(core)),
                "context": In(range(core.interleave)),
                "move": In(MOVE),
                "load": In(1),
                "state": In(signed(core.state_bits)),
                "held": In(1),
                "reseed": In(1),
                "seed": In(32),
                "seed_context": In(range(core.interleave)),
                "current": In(1),
                "constrained": In(1),
                "field": In(signed(core.field_bits)),
                "sum": Out(signed(core.sum_bits + core.keeper)),  # SCORE doubles the bias
                "new": Out(history_layout(core)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        core = self.core
        m.submodules.activation = activation = (
            DirectActivation if core.direct else GeneralActivation
        )(core)
        late = core.penalty_latency if core.constraints else 0
        m.d.comb += [
            self.sum.eq(self._accumulate(m)),
            activation.sum.eq(self.field if core.constraints else self.sum),
            activation.valid.eq(self.valid),
            activation.component.eq(self.component),
            activation.whole.eq(strobes(m, self.whole, late, "whole")[-1]),
            activation.gain.eq(delay(m, Cat(self.row.mantissa, self.row.exponent), late, "gain")),
            activation.beta.eq(self.beta),
        ]
        dither = delay(m, self._dither(m, activation.dither), core.dither_lead, "late_dither")
        self._move(m, activation.target, delay(m, self.move, core.dither_lead, "late_move"), dither)
        return m

    def _obeys(self, m: Module, name: str, *rules: Rule) -> Value:
        """Whether the stage has one of these rules. With a keeper, decoding takes a clock."""
        return delay(m, obeys(self, *rules), int(self.core.keeper), name)

    def _accumulate(self, m: Module) -> Value:
        """A row's bias and all its parts."""
        total = Signal.like(self.sum, name="total", reset_less=True)
        bias = Mux(self._obeys(m, "scoring", Rule.SCORE), self.row.bias << 1, self.row.bias)
        with m.If(self.adding):
            m.d.sync += total.eq(Mux(self.first, bias, total) + self.part)
        return total

    def _generator(self, m: Module, noise: Value, coming: Value) -> Value:
        """The state of the row's generator. A RAM holds each context's as it is `coming`, and
        `noise` holds it too for a context that is stepped on two clocks running."""
        if self.core.interleave == 1:
            return noise
        context = register(m, self.context, "row_context")
        owner, changing = Mux(self.reseed, self.seed_context, context), self.reseed | self.step
        owner = owner[: len(context)]
        stored = per_context(m, "generators", coming, changing, owner, self.context)
        return Mux(register(m, changing & (self.context == owner), "owns"), noise, stored)

    def _dither(self, m: Module, on_entry: Value) -> Value:
        """The difference of two fields of a xorshift32 generator, two clocks after `step`.

        Under SAMPLE it is one field, which is uniform over the states' whole range.
        """
        noise, coming = Signal(32, reset_less=True), Signal(32)
        x = self._generator(m, noise, coming)
        x ^= x.shift_left(13)[:32]
        x ^= x.shift_right(17)
        x ^= x.shift_left(5)[:32]
        m.d.comb += coming.eq(Mux(self.reseed, self.seed ^ self.index * SEED_SPREAD % 2**32 | 1, x))
        with m.If(self.reseed | self.step):
            m.d.sync += noise.eq(coming)
        mask = register(m, Cat(self.move.dither > n for n in range(2**DITHER_BITS - 1)), "mask")
        triangular = (noise[:16] & mask) - (noise[16:] & mask)
        if self.core.constraints:
            m.d.sync += on_entry.eq(gate(self.constrained, triangular))
            on_state = register(m, ~self.constrained | obeys(self, Rule.RESTART), "on_state")
            triangular = gate(on_state, triangular)
        uniform = noise[: self.core.state_bits].as_signed()
        sampling = delay(m, self.move.sampling, int(self.core.keeper), "sampling")
        return register(m, Mux(sampling, uniform, triangular), "dither")

    def round_step(self, base: Value, pull: Value) -> Value:
        """`base` + a move that is counted in sixteenths, to the nearest state code."""
        return (Cat(1, base).as_signed() + pull.shift_right(STEP_FRACTION - 1)).shift_right(1)

    def _move(self, m: Module, target: Value, settings: Any, dither: Value) -> None:
        old, limit = self.old, self.core.state_limit
        error = register(m, target - old.state, "error")
        velocity = register(m, old.state - old.before, "velocity")
        restart = self._obeys(m, "restart", Rule.RESTART)
        relax, momentum = settings.relax, settings.momentum
        if self.core.keeper:  # a sample is the sign of f(U) + dither
            relax = Mux(settings.sampling, 1 << STEP_FRACTION, relax)
            momentum = gate(~settings.sampling, momentum)
        if len(error) > 16 or self.core.keeper:
            # These follow each row's noise; or else an iCE40's DSP cannot register so wide a
            # product, and needs registers at its inputs. Yosys moves them in only if their sign bit
            # is no constant. A restart ignores the products.
            relax = register(m, Cat(relax, restart).as_signed(), "relax")
            momentum = register(m, Cat(momentum, restart).as_signed(), "momentum")
        relaxing = wide_product(m, error, relax, "relaxing")
        if self.core.width > 1 and self.core.keeper:  # or a chip's multipliers would not suffice
            a, b, c, d = (gate(momentum[n], velocity.shift_left(n)) for n in range(MOMENTUM_BITS))
            coasting = register(m, (a + b) + (c + d), "coasting")
        else:
            coasting = wide_product(m, velocity, momentum, "coasting")
        state = delay(m, old.state, 2, "state")
        # Item n is for the row whose f(U) came n clocks ago.
        still = taps(m, self._obeys(m, "judged", Rule.SIGNS, Rule.KEEP) | self.idle, 2, "still")
        move = gate(~(restart | still[2]), relaxing + coasting)
        move = register(m, move, "move")
        base = register(m, Mux(restart, 0, state) + Mux(still[2], 0, dither), "base")
        moved = register(m, self.round_step(base, move), "moved")
        result, shape = symmetric(moved, self.core.state_bits), signed(self.core.state_bits)
        fresh, when = self.load | restart, self.load | self.keep  # a fresh state has no momentum
        if self.core.keeper or self.core.dense:
            state = delay(m, Mux(still[0], old.before, old.state), 2, "past")
        if self.core.keeper:
            kept = delay(m, Mux(self.current, old.state[-1], old.kept), MOVE_CLOCKS, "kept")
            negative = Mux(self._obeys(m, "recall", Rule.RECALL), kept, moved[-1])
            hard = obeys(self, Rule.SETTLE, Rule.RECALL) | settings.sampling
            hard = delay(m, hard & ~self.idle, MOVE_CLOCKS, "hard")
            result, fresh = Mux(hard, full_scale(negative, limit), result), fresh | hard
            m.d.comb += self.new.kept.eq(register(m, kept, "new_kept", when=when))
        before = delay(m, state, 2, "before")
        if self.core.learning:
            held = Mux(self.load, self.held, delay(m, old.held, 4, "held"))
            result = Mux(held, before, result)
            m.d.comb += self.new.held.eq(register(m, held, "new_held", when=when))

        new = Mux(self.load, self.state, result)
        m.d.comb += self.new.state.eq(register(m, new, "new_state", shape, when))
        m.d.comb += self.new.before.eq(
            register(m, Mux(fresh, new, before), "new_before", shape, when)
        )
