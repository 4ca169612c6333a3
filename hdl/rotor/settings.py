"""What a stage means for each read: its own numbers, if it has any, and its noise level."""

from typing import Any

from amaranth import Cat, Module, Signal, Value, signed
from amaranth.lib import data

from quiesce.golden.rotor import params
from quiesce.golden.rotor.params import DITHER_BITS, HOTTEST, LEVEL_BITS, RotorCore
from quiesce.golden.rotor.schedule import Rule
from quiesce.hdl.lib.pipeline import copies, delay, register, saturate
from quiesce.hdl.rotor.port import obeys
from quiesce.hdl.rotor.reads import per_context

MOVE = data.StructLayout(
    {
        "relax": params.RELAX_BITS,
        "momentum": params.MOMENTUM_BITS,
        "dither": DITHER_BITS,
        "sampling": 1,
    }
)
MOVE_SETTINGS_CLOCKS = 3


def beta_layout(core: RotorCore) -> data.StructLayout:
    """1/T."""
    return data.StructLayout({"beta": core.work_bits - 1, "exponent": signed(params.EXPONENT_BITS)})


class Settings:
    """The settings of one channel's reads, from the engine's port.

    A read's seed and stage also go to the channels above its own, so that one which the batch
    leaves idle holds no unknown value.
    """

    def __init__(self, m: Module, core: RotorCore, port: Any, channel: int) -> None:
        self._m, self._core, self._port, self._name = m, core, port, f"channel_{channel}"
        # With `read_stages`, copies of so many fields would leave a core too congested to route.
        self._has_copies = core.width > 1 and not core.read_stages
        included = port.read.channel <= channel
        self.reseed, self.assign = (
            delay(m, strobe & included, core.far, f"{self._name}_{name}")
            for name, strobe in (("reseed", port.reseed), ("assign", port.assign))
        )
        self.read, self.stage, self._penalty, self.constrained = (
            self.nearby(getattr(port, name), name)
            for name in ("read", "stage", "penalty", "constrained")
        )
        self.seed = delay(m, port.seed, core.far, f"{self._name}_seed")

    def nearby(self, value: Any, name: str) -> Any:
        """A value that all the channels share, `core.far` clocks later."""
        m, core, name = self._m, self._core, f"{self._name}_{name}"
        return copies(m, value, 1, name)[0] if self._has_copies else delay(m, value, core.far, name)

    def own(self, layout: data.StructLayout, context: Value, name: str) -> Any:
        """Some fields of the stage or the penalty of the read in `context`, a clock later."""
        m, name = self._m, f"{self._name}_{name}"
        fields: Any = Signal(layout, name=f"{name}_given")
        for field in layout.members:
            record = self.stage if field in self.stage.shape().members else self._penalty
            m.d.comb += fields[field].eq(record[field])
        if not self._core.read_stages:
            return fields
        return per_context(m, name, fields, self.assign, self.read.context, context)

    def beta(self, context: Value) -> Any:
        """1/T of the read in `context`, a clock later.

        Channels with the same 1/T take it from registers that synthesis may merge. They then share
        one multiplier for each row's gain/T, without which `rotor-gset` would not fit its FPGA.
        """
        layout = beta_layout(self._core)
        if not self._has_copies:
            return self.own(layout, context, "beta")
        fields = Cat(self._port.stage[field] for field in layout.members)
        return register(self._m, layout(fields), f"{self._name}_beta")

    def move(self, context: Value) -> Any:
        """The `MOVE` of the read in `context`, `MOVE_SETTINGS_CLOCKS` later."""
        m, core, name = self._m, self._core, self._name
        shapes = {field: self.stage[field].shape() for field in ("relax", "momentum", "dither")}
        layout = data.StructLayout({**shapes, "spread": self.stage.spread.shape()})
        stage = self.own(layout, context, "stage")
        move: Any = Signal(MOVE, name=f"{name}_move")
        late = delay(m, stage, int(core.read_stages), f"{name}_late_stage")
        m.d.comb += [move[field].eq(late[field]) for field in shapes]
        if not core.keeper:
            return move
        owner, top = self.read.context, self.seed[-LEVEL_BITS:]
        level = per_context(m, f"{name}_level", top, self.reseed, owner, context)
        doublings = saturate(level + stage.spread, HOTTEST, 2 * HOTTEST) - HOTTEST
        doublings = register(m, doublings, f"{name}_doublings", LEVEL_BITS)
        sampling = obeys(self.stage, Rule.SAMPLE) | (obeys(self.stage, Rule.MEAN) & doublings.all())
        m.d.comb += move.dither.eq(saturate(late.dither + doublings, 0, (1 << DITHER_BITS) - 1))
        m.d.comb += move.sampling.eq(sampling)
        return register(m, move, f"{name}_held_move")
