"""From real networks, schedules and states to the integers that a core holds."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quiesce._support.errors import InputError
from quiesce.golden.rotor import params
from quiesce.golden.rotor.network import Floats, Network
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.schedule import Rule, Stage

Ints = NDArray[np.int32]
Longs = NDArray[np.int64]

# The columns of a quantised schedule. 1/T = BETA · 2^EXPONENT.
STAGE_COLUMNS = 9
BETA, EXPONENT, SWEEPS, RELAX, MOMENTUM, DITHER, RULE, JUDGE, SPREAD = range(STAGE_COLUMNS)

BATCH_STATES = 1 << 24  # bounds the memory of a batch on very large networks
_NARROW, _WIDE = 8, 64  # reads in a vector. Fewer than 8 are no faster, and 64 take twice as long.
_EXPONENT_LIMIT = (1 << params.EXPONENT_BITS - 1) - 1
_GAIN_ONE = 1 << params.GAIN_FRACTION
_SIXTEENTH = 2.0**-params.STEP_FRACTION
_STAGE_RANGES: dict[str, tuple[float, float]] = {  # whole ends mean whole values
    "temperature": (2.0**-100, 2.0**100),
    "sweeps": (1, 2**params.REPEAT_BITS - 1),
    "relax": (0.0, (2**params.RELAX_BITS - 1) * _SIXTEENTH),
    "momentum": (0.0, (2**params.MOMENTUM_BITS - 1) * _SIXTEENTH),
    "dither": (0.0, 1.0),
    "rule": (Rule.MEAN.value, Rule.RECALL.value),
    "spread": (0, params.HOTTEST),
}


class FixedNetwork(NamedTuple):
    """A network in compressed sparse rows. U = (bias + Σ weight·sent) · gain / T, where `sent`
    is a state's integer code, and gain = (1 + mantissa/16)·2^exponent. In an energy, a
    unit's sums count 2^−shift."""

    starts: Longs  # (rows + 1,)
    sources: Ints
    weights: Ints
    biases: Longs  # (rows,)
    mantissas: Ints  # (units,)
    exponents: Ints  # (units,)
    shifts: Ints  # (units,)

    def work(self, reads: int) -> int:
        return len(self.weights)

    def width(self, reads: int) -> int:
        roomy = len(self.biases) * _WIDE <= BATCH_STATES
        return _WIDE if reads > 2 * _NARROW and roomy else _NARROW

    def largest_sum(self, core: RotorCore) -> int:
        totals = np.append(0, np.cumsum(np.abs(self.weights), dtype=np.int64))
        return int(np.diff(totals[self.starts]).max()) * core.sent_limit

    def running(self, core: RotorCore, batch: object, reads: int) -> "FixedNetwork":
        return self


def bias_limit(core: RotorCore) -> int:
    """The largest bias, in a weight's last place. It outweighs a full row of couplings."""
    return (1 << (core.bias_bits - core.sent_bits)) - 1


def least_steps(core: RotorCore, network: Network) -> Floats:
    """For each unit, the least value of a weight's last place at which nothing overflows."""
    biases = np.abs(network.biases).max(axis=1, initial=0)
    starts = network.weights.indptr[:: network.dim]
    couplings = np.maximum.reduceat(np.append(np.abs(network.weights.data), 0), starts[:-1])
    couplings *= np.diff(starts) > 0
    steps = np.maximum(couplings / core.weight_limit, biases / bias_limit(core))
    return np.where(steps > 0, steps, 1 / network.gains / core.weight_limit)


def finest_steps(core: RotorCore, network: Network) -> Floats:
    """The least steps, each raised until its unit's gain needs no rounding."""
    fraction, exponents = np.frexp(least_steps(core, network) * network.gains)
    return np.ldexp(np.ceil(fraction * 2 * _GAIN_ONE) / (2 * _GAIN_ONE), exponents) / network.gains


def quantise_network(
    core: RotorCore, network: Network, steps: Floats | None = None
) -> FixedNetwork:
    """Round a network, keeping every stored coupling even if it becomes zero.

    `steps` gives the value of a weight's last place for each unit. Other steps than the default,
    `finest_steps`, may round the gains, by up to 3%.
    """
    if steps is None:
        steps = finest_steps(core, network)
    matrix, rows = network.weights, quantise_rows(core, network.biases, network.gains, steps)
    weights = np.rint(matrix.data / np.repeat(steps, np.diff(matrix.indptr[:: network.dim])))
    starts, sources = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
    return FixedNetwork(starts, sources, weights.astype(np.int32), *rows)


def quantise_rows(
    core: RotorCore, biases: Floats, gains: Floats, steps: Floats
) -> tuple[Longs, Ints, Ints, Ints]:
    """The biases, mantissas, exponents and shifts, for weights that count in these `steps`."""
    fraction, exponents = np.frexp(steps * gains / 2 ** (core.sent_bits - 1))
    mantissas = np.rint(fraction * 2 * _GAIN_ONE)
    carry = mantissas == 2 * _GAIN_ONE
    mantissas, exponents = np.where(carry, _GAIN_ONE, mantissas), exponents - 1 + carry
    if np.abs(exponents).max(initial=0) > _EXPONENT_LIMIT:
        raise InputError("couplings times gains must lie between 2^-80 and 2^80: rescale them")
    # A saturated neighbour sends sent_limit, so that is what a bias must be weighed against.
    codes = np.rint(biases / steps[:, None] * core.sent_limit).astype(np.int64).ravel()
    mantissas, exponents = (mantissas - _GAIN_ONE).astype(np.int32), exponents.astype(np.int32)
    return codes, mantissas, exponents, np.zeros_like(exponents)


def columns_of(rows: Sequence[Sequence[Any]]) -> Floats:
    """Rows of settings as an array of shape (columns, rows); or (columns, reads, rows), if some
    hold a value for each read."""
    values = list(itertools.chain.from_iterable(rows))
    if np.ndarray not in set(map(type, values)):
        return np.fromiter(values, np.float64, len(values)).reshape(len(rows), -1).T
    table = np.empty((len(values), *max(x.shape for x in values if type(x) is np.ndarray)))
    for index, value in enumerate(values):
        table[index] = value
    return np.moveaxis(table.reshape(len(rows), -1, *table.shape[1:]), 0, -1)


def quantise_schedule(core: RotorCore, schedule: Sequence[Stage]) -> Longs:
    """One row of integers for each stage, in the columns named above.

    Where a stage's fields hold a value for each read, the result has such a table for each read.
    """
    if not 1 <= len(schedule) <= core.stages:
        raise InputError(f"the core holds 1 to {core.stages} stages, not {len(schedule)}")
    given = dict(zip(Stage._fields, columns_of(schedule), strict=True))
    _check_stages(given)
    if not core.keeper and (
        given["rule"].max() > Rule.RESTART or given["judge"].any() or given["spread"].any()
    ):
        raise InputError("a stage's rule, judge and spread need spins, on a core with a keeper")
    fraction, exponent = np.frexp(1 / given["temperature"])
    one, noisy = 1 << (core.work_bits - 1), given["dither"] > 0
    dither = np.rint(np.log2(np.where(noisy, given["dither"], 1)) + core.state_bits - 1)
    columns = (
        np.minimum(np.rint(fraction * one), one - 1),
        exponent - (core.work_bits - 1),
        given["sweeps"],
        np.rint(given["relax"] / _SIXTEENTH),
        np.rint(given["momentum"] / _SIXTEENTH),
        dither.clip(1, 2**params.DITHER_BITS - 1) * noisy,
        np.where(given["restart"], Rule.RESTART.value, given["rule"]),
        given["judge"] != 0,
        given["spread"],
    )
    return np.stack(columns, axis=-1).astype(np.int64, order="C")


def _check_stages(given: dict[str, Floats]) -> None:
    for name, (low, high) in _STAGE_RANGES.items():
        values = given[name]
        if len(wrong := values[~((low <= values) & (values <= high))]):
            raise InputError(f"a stage's {name} must be from {low:g} to {high:g}, not {wrong[0]:g}")
        if isinstance(high, int) and len(wrong := values[values % 1 > 0]):
            raise InputError(f"a stage's {name} must be a whole number, not {wrong[0]}")


def quantise_states(core: RotorCore, states: ArrayLike) -> Ints:
    """The nearest codes, of the same shape."""
    codes = np.rint(np.asarray(states, dtype=np.float64) * 2 ** (core.state_bits - 1))
    return np.clip(codes, -core.state_limit, core.state_limit).astype(np.int32)


def real_states(core: RotorCore, codes: ArrayLike) -> Floats:
    """The values of state codes."""
    return np.asarray(codes) / 2.0 ** (core.state_bits - 1)
