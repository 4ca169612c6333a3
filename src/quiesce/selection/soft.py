"""`soft_topk`: the KWTA network's equilibrium at finite gain."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quiesce._support.errors import InputError
from quiesce.engines import Engine, check_engine
from quiesce.golden.kwta.lists import Lists
from quiesce.golden.kwta.packets import Options
from quiesce.golden.kwta.params import KwtaCore
from quiesce.kinds import CoreSpec, load_core
from quiesce.selection.arguments import (
    as_lists,
    core_with_lanes,
    counts,
    readable,
    refuse_nans,
    require,
)
from quiesce.selection.passes import Selector
from quiesce.selection.runs import Dispatcher

_LEAST_FRACTION = 8  # bits of key/T; their rounding moves a weight by up to 0.001
_LEAST_SPAN_BITS = 6  # keys reach ±32T from the K-th, beyond which a weight is 0 or 1


@dataclass(frozen=True)
class SoftTopK:
    """Each key's weight, and what the weights cost."""

    weights: NDArray[np.float64]  # the input's shape
    steps: NDArray[np.int64]  # for each list
    cycles: int | None  # clocks for the whole batch, where simulated hardware ran
    core: KwtaCore


def soft_topk(
    x: ArrayLike,
    k: ArrayLike,
    temperature: float = 1.0,
    engine: Engine = "fixed",
    core: CoreSpec | None = None,
    *,
    axis: int = -1,
    largest: bool = True,
) -> SoftTopK:
    """Weights σ((x − θ) / temperature), where each list's θ makes them sum to `k`.

    They tend to `topk`'s mask as the temperature falls, except that equal keys share a place. Each
    is within 0.005 of the exact weight. The other arguments are as in `topk`, but a list has at
    most 4,096 keys.
    """
    check_engine(engine, core)
    if not isinstance(temperature, Real) or not 0 < temperature < math.inf:
        raise InputError(f"temperature must be a finite number above 0, not {temperature!r}")
    rows = readable(None, as_lists(x, axis))
    refuse_nans(rows, axis)
    batch, length = rows.shape[:-1], rows.shape[-1]
    ks = counts(k, batch, length)
    core = _core_for(core, length)

    dispatcher, weights = Dispatcher(core, engine, ks.size), np.zeros(0)
    if rows.size:
        lists = Lists.of(rows.reshape(-1, length), ks.ravel())
        fraction = min(max(core.key_bits - 8, _LEAST_FRACTION), core.soft_fraction)
        codes = _codes(dispatcher, lists, float(temperature), fraction, largest)
        weights = dispatcher.weights(lists._replace(keys=codes), fraction)
    weights = np.moveaxis(weights.reshape(rows.shape), -1, axis)
    return SoftTopK(weights, dispatcher.steps.reshape(batch), dispatcher.cycles, core)


def _core_for(spec: CoreSpec | None, length: int) -> KwtaCore:
    standard = replace(core_with_lanes(length), soft=True)
    core = standard if spec is None else load_core(spec, KwtaCore)
    require(core, "soft", "soft_topk")
    if core.key_bits < (least := _LEAST_FRACTION + _LEAST_SPAN_BITS):
        raise InputError(f"soft_topk needs {least} key bits to be accurate, not {core.key_bits}")
    if length > core.capacity:
        raise InputError(f"soft_topk takes up to {core.capacity} keys on this core, not {length}")
    return core


def _codes(
    dispatcher: Dispatcher, lists: Lists, temperature: float, fraction: int, largest: bool
) -> NDArray[np.float64]:
    """The keys in the core's signed range, where 2**fraction is one temperature.

    A list that is too wide for that range is centred on its K-th key, which the core finds first,
    and clipped. That changes only weights that are 0 or 1 anyway.
    """
    rows = lists.keys.reshape(len(lists.ks), -1)
    half = 1 << (dispatcher.core.key_bits - 1)

    def scaled(keys: NDArray[Any], zero: NDArray[Any]) -> NDArray[Any]:
        above = _apart(keys, zero, temperature) if largest else _apart(zero, keys, temperature)
        with np.errstate(over="ignore"):
            return above * 2**fraction

    weaker = np.minimum if largest else np.maximum
    codes = scaled(rows, weaker.reduce(rows, axis=1, keepdims=True)) - half
    if len(wide := np.flatnonzero(codes.max(axis=1) >= half - 1)):
        part, ks = rows[wide], np.maximum(lists.ks[wide], 1)
        contest = Lists.of(part, ks)
        won = Selector(dispatcher, Options(smallest=not largest)).select(contest, wide)
        winners = Lists(contest.keys[won], ks, ks)
        codes[wide] = scaled(part, winners.reduce(weaker, winners.keys)[:, None])
    return codes.clip(-half, half - 1).astype(np.float64).ravel()


def _apart(a: NDArray[Any], b: NDArray[Any], temperature: float) -> NDArray[Any]:
    """(a − b) / temperature, rounded only after the difference. Equal infinities differ by zero."""
    with np.errstate(over="ignore", invalid="ignore"):
        if a.dtype.kind != "f":
            high, low = (pick(a, b).astype(np.uint64) for pick in (np.maximum, np.minimum))
            return np.where(a >= b, 1.0, -1.0) * (high - low) / temperature
        a, b = (keys.astype(np.promote_types(a.dtype, np.float64), copy=False) for keys in (a, b))
        whole = np.where(a == b, 0, a - b)
        if np.isinf(whole).any():  # the keys' halves cannot overflow
            return np.where(np.isinf(whole), (a / 2 - b / 2) / temperature * 2, whole / temperature)
        return whole / temperature
