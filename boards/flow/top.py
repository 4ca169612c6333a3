"""The top of every bitstream: a core, the serial link and a PLL, on a board's pins."""

from fractions import Fraction
from typing import Any

from amaranth import ClockDomain, Elaboratable, Instance, Module, Signal
from amaranth.lib import io
from amaranth.lib.cdc import FFSynchronizer

from quiesce import kinds
from quiesce.boards import protocol
from quiesce.boards.flow.pll import Clocks, Pll, Setting
from quiesce.boards.link.gateware import LinkedCore
from quiesce.golden.core import Core


class BoardTop(Elaboratable):
    """The link runs on the crystal, and the core on the PLL. Both are reset until it locks.

    Nothing but the PLL's dividers depends on the core's clock, so those can be set after routing.
    """

    def __init__(self, core: Core, pll: Pll, setting: Setting, rate: Fraction, depth: int) -> None:
        self._board = LinkedCore(kinds.component(core), protocol.identity(core), rate, depth)
        self._pll, self._setting = pll, setting

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        sync: Any = ClockDomain("sync")
        m.domains += sync
        m.submodules.board = board = self._board
        clocks = Clocks(sync.clk, board.core_clock, Signal(name="locked"))
        self._pll.instance(
            m, platform.request(platform.default_clk, dir="-"), clocks, self._setting
        )
        m.submodules.reset = FFSynchronizer(~clocks.locked, sync.rst, init=1)

        pins = platform.request("uart", dir="-")
        m.submodules.rx = rx = io.Buffer(io.Direction.Input, pins.rx)
        m.submodules.tx = tx = io.Buffer(io.Direction.Output, pins.tx)
        m.d.comb += [board.rx.eq(rx.i), tx.o.eq(board.tx)]
        _pull_up_esp32(m, platform)
        return m


def _pull_up_esp32(m: Module, platform: Any) -> None:
    """On a ULX3S, keep the ESP32's GPIO0 and EN high, or it may reboot and reload the FPGA.

    The platform gives both pins a pull-up, but only a pin that the design uses gets one.
    """
    if ("esp32", 0) in platform.resources:
        esp32 = platform.request("esp32", dir="-")
        for pin in (esp32.gpio0, esp32.en):
            m.submodules += Instance("IB", a_keep=1, i_I=pin.io)
