"""The implicit half of the network's step: the drive c that all neurons share."""

from collections.abc import Callable
from typing import Any

from amaranth import C, Cat, Module, Mux, Value, signed

from quiesce.golden.kwta.params import (
    DRIVE_RANGE_BITS,
    SHIFT_RANGE_BITS,
    KwtaCore,
    Phase,
)
from quiesce.hdl.lib.pipeline import gate, narrowed, register, top_bit

CLOCKS = 7  # from the sums to the results, which are not in registers


def common_mode(
    m: Module,
    core: KwtaCore,
    total: Value,
    slopes: Value,
    context: Callable[[int], Any],
    carry: Callable[[Value, int], Value],
) -> tuple[Value, Value]:
    """The next drive c and the shift hλ·c′, from Σv and Σ(1 − |v|).

        δ = (¾·(Σv − (2K − N)) − c) / D        c′ = c + β·δ        c ← c + δ

    D is 1 + hλ·Σ(1 − |v|), rounded down to a whole number and then up to a power of two. β looks
    ahead to the drive that the step will end with: it is 3 at the coarsest step, 3/2 while D ≥ 4,
    and otherwise 1. With D = 1 that is the plain Euler step, which a reset always takes.

    `context(n)` is the list's, n clocks after the sums, and `carry` keeps a value for n clocks.
    """

    def step(clock: int) -> Value:
        return Mux(context(clock).phase == Phase.RESET, core.reset_shift, context(clock).job.step)

    job, running = context(-2).job, context(-1).phase == Phase.RUN
    balance = register(m, (job.k << 1) - job.keys, "balance", signed(len(job.k) + 1))
    # The table's highest v is one bit below 1, so the target is K bits lower.
    target = (balance << core.fraction_bits) - context(-1).job.k
    target = register(m, gate(running, target), "target", signed(len(total) + 1))
    error = register(m, total - target, "error", target.shape())
    tripled = register(m, error + (error << 1), "tripled", signed(len(error) + 2))
    residual = register(m, tripled - context(2).drive, "residual", tripled.shape())

    whole = slopes[core.slope_bits :]
    length = register(m, top_bit(Cat(0, whole)), "slope_length")
    excess = register(m, length - step(1), "excess")
    divisor = register(m, gate(~excess[-1], excess[: len(length)]), "divisor")
    change = register(m, residual >> divisor, "change")
    stiff, coarsest = register(m, divisor[1:].any(), "stiff"), register(m, step(3) == 0, "coarsest")

    drive = register(m, context(4).drive + change, "drive", change.shape())
    ahead = Mux(coarsest, change.shift_left(1), gate(stiff, change.shift_right(1)))
    ahead = register(m, drive + register(m, ahead, "ahead"), "drive_ahead")
    drive = register(m, narrowed(drive, core.fraction_bits + 2 + DRIVE_RANGE_BITS), "next_drive")
    scaled = Cat(C(0, core.output_shift - 2), ahead).as_signed()
    shift = register(m, scaled >> register(m, step(5), "step"), "shift")
    return carry(drive, 1), narrowed(shift, core.state_fraction + SHIFT_RANGE_BITS)
