"""`topk`: the K largest of each list, picked by the KWTA core."""

import logging
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quiesce._support.errors import InputError
from quiesce.engines import Engine, check_engine
from quiesce.golden.kwta.keys import native_format
from quiesce.golden.kwta.lists import Lists
from quiesce.golden.kwta.packets import Options
from quiesce.golden.kwta.params import MAX_CAPACITY, MAX_ID_BITS, WORD_BITS, KwtaCore
from quiesce.kinds import CoreSpec, load_core
from quiesce.selection import arguments, filters, race
from quiesce.selection.arguments import core_with_lanes, require
from quiesce.selection.filters import Filters
from quiesce.selection.passes import LEAST_CHUNK, Selector
from quiesce.selection.runs import Dispatcher, mask_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TopK:
    """The winners of each list, and what they cost.

    `indices`, `values` and `ids` have the input's shape, with K along the axis. They are in the
    same order: the best first if the call was `ranked`, and otherwise the list's own. Filters may
    leave fewer than K winners. A lone list's arrays are then shorter, and a batch's are masked.
    """

    mask: NDArray[np.bool_]  # the input's shape
    steps: NDArray[np.int64]  # for each list, over all of its passes through the core
    cycles: int | None  # clocks for the whole batch, where simulated hardware ran
    core: KwtaCore
    k: NDArray[np.int64]  # as it was given
    axis: int
    decided: NDArray[np.bool_]  # for each list; false, with no winners, if the gain was too low
    _winners: dict[str, NDArray[Any]] = field(repr=False)  # every list's, end to end
    _filtered: bool = field(repr=False)
    _race: race.Race | None = field(repr=False)

    @property
    def count(self) -> NDArray[np.int64]:
        """Each list's number of winners."""
        return np.asarray(np.count_nonzero(self.mask, axis=self.axis))

    @property
    def indices(self) -> NDArray[np.int64]:
        """The winners' places, as `np.take_along_axis` wants them."""
        return self._shaped(self._winners["places"] % max(1, self.mask.shape[self.axis]))

    @property
    def values(self) -> NDArray[Any]:
        return self._shaped(self._winners["values"])

    @property
    def ids(self) -> NDArray[Any]:
        """The winners' IDs, or their indices if the call had none."""
        return self._shaped(self._winners["ids"]) if "ids" in self._winners else self.indices

    @property
    def trace(self) -> NDArray[np.float64] | None:
        """With `trace=True`, the outputs v: by list, by step from 0, and by neuron."""
        if self._race is None:
            return None
        return self._race.outputs.reshape(*self.steps.shape, *self._race.outputs.shape[1:])

    def each(self, name: str = "indices") -> list[list[Any] | None]:
        """Each list's "indices", "values" or "ids", however many; None if it is undecided."""
        places = self._winners["places"] % max(1, self.mask.shape[self.axis])
        flat = {"indices": places, "ids": places, **self._winners}[name].tolist()
        edges = pairwise([0, *self.count.cumsum().tolist()])
        return [
            flat[start:end] if decided else None
            for (start, end), decided in zip(edges, self.decided.flat, strict=True)
        ]

    def plot(self, path: str | Path, force: bool = False) -> None:
        """Draw the first four lists' traces over the float model's, in a .png, .svg or .pdf file.

        Without `force`, a file that quiesce did not draw is left alone.
        """
        from quiesce.reporting import plots

        if self._race is None:
            raise InputError("there is no trace to draw; call topk with trace=True")
        plots.check_destination(Path(path), force)
        plots.save(self._race.plots(), Path(path))

    def _shaped(self, winners: NDArray[Any]) -> NDArray[Any]:
        if not self.decided.all():
            raise InputError(f"{self._verdict()}; raise it, or use `decided` and `mask`")
        k = int(self.k.max(initial=0))
        if self._filtered and self.steps.shape:
            empty = np.arange(k) >= self.count[..., None]
            padded = np.zeros(empty.shape, winners.dtype)
            padded[~empty] = winners
            return np.moveaxis(np.ma.array(padded, mask=empty), -1, self.axis)
        if np.any(self.k != k):
            raise InputError("the lists have different k, so their winners fill no array; use mask")
        shaped = winners if self._filtered else winners.reshape(*self.steps.shape, k)
        return np.moveaxis(shaped, -1, self.axis)

    def _verdict(self) -> str:
        undecided = np.count_nonzero(~self.decided)
        return f"{undecided} of {self.decided.size} lists are undecided: the gain is too low"


def topk(
    x: ArrayLike,
    k: ArrayLike,
    engine: Engine = "fixed",
    core: CoreSpec | None = None,
    *,
    axis: int = -1,
    largest: bool = True,
    ranked: bool = False,
    ids: ArrayLike | None = None,
    threshold: float | None = None,
    distance: int = 0,
    skip_nans: bool = False,
    valid: ArrayLike | None = None,
    schedule: str | None = None,
    step: float = 1,
    gain: float | None = None,
    trace: bool = False,
) -> TopK:
    """Pick the `k` largest values along an axis: exactly a stable sort's first `k`.

    x          Any real dtype and shape. −0.0 equals 0.0, and infinities are ordinary.
    k          From 0 to the lists' length: one for all lists, or an array with one for each.
    engine     "float", "fixed", "rtl", "cocotb", "board" or a transport.
    core       A preset, a TOML file or a `KwtaCore`. By default one is chosen to suit the job,
               and a list may be of any length.
    largest    False picks the smallest. Either way, ties go to the lower index.
    ranked     True orders the winners, the best first.
    ids        Integers below 2**64 that name the keys: in the shape of `x`, or one list for all.
    threshold  Only keys that are at least as good as this may win.
    distance   Only keys that no other within so many places beats may win.
    skip_nans  True leaves NaNs out. Otherwise they are refused.
    valid      Booleans, shaped as `ids`. A key is left out where they are false.
    schedule   "fast" for the radix select, or "paper" for the network, which the next three imply.
    step       The network's step hλ: 1, 1/2, 1/4 and so on.
    gain       Its gain λ, a power of two. By default it is four times the core's capacity.
    trace      True keeps every neuron's output at every step, for the result's `trace` and `plot`.
    """
    check_engine(engine, core)
    options = _options(largest, schedule, step, gain, trace)
    given = arguments.as_lists(x, axis)
    batch, length = given.shape[:-1], given.shape[-1]
    ks = arguments.counts(k, batch, length)
    left_out = Filters(threshold, distance, bool(skip_nans), _marks(valid, given.shape, axis))
    if not skip_nans:
        arguments.refuse_nans(given, axis, left_out.valid)
    names = None if ids is None else arguments.for_each_key("ids", ids, given.shape, axis)

    most = int(ks.max(initial=0))
    if core is None:
        core = _standard_core(given, most, options, ranked, names, left_out)
    core = load_core(core, KwtaCore)
    _check_core(core, length, most, options, left_out)
    if trace:
        race.check_engine(engine)
    if (trace or options.gain_shift(core) < core.gain_shift) and length > core.capacity:
        raise InputError(f"a trace, or a low gain, is for lists of up to {core.capacity} keys")
    if trace and left_out:
        raise InputError("a trace is of whole lists: drop threshold, distance, skip_nans and valid")
    names = None if names is None else _checked_ids(names, core)

    rows = given.reshape(ks.size, length)
    dispatcher, lists = (
        Dispatcher(core, engine, ks.size),
        Lists.of(arguments.readable(core, rows), ks.ravel()),
    )
    selector, owners, traced = Selector(dispatcher, options), np.arange(ks.size), None
    if not rows.size:
        places = np.zeros(0, np.int64)
    elif left_out:
        places = filters.winners(dispatcher, options, lists, left_out, ranked)
    elif ranked or (names is not None and selector.can_rank(lists)):
        places = selector.rank(lists, owners, names)
        places = places if ranked else np.sort(places)
    else:
        places = np.flatnonzero(selector.select(lists, owners))
    if not dispatcher.decided.all():
        places = places[dispatcher.decided[places // length]]
    if trace and rows.size:
        traced = race.Race.run(core, str(engine), *selector.codes(lists)[:2])

    keys = lists.keys if lists.keys.dtype == rows.dtype else rows.ravel()
    winners = {"places": places, "values": keys[places]}
    if names is not None:
        winners["ids"] = names[places]
    result = TopK(
        np.moveaxis(mask_of(rows.size, places).reshape(given.shape), -1, axis),
        dispatcher.steps.reshape(batch),
        dispatcher.cycles,
        core,
        np.asarray(k, np.int64),
        axis,
        dispatcher.decided.reshape(batch),
        winners,
        bool(left_out),
        traced,
    )
    if not dispatcher.decided.all():
        log.warning(result._verdict())
    return result


def _options(
    largest: bool, schedule: str | None, step: float, gain: float | None, trace: bool
) -> Options:
    options = Options(smallest=not largest, schedule=schedule or "fast", step=step, gain=gain)
    if step == 1 and gain is None and not trace:
        return options
    if schedule == "fast":
        raise InputError('step, gain and trace are the network\'s: use the schedule "paper"')
    return replace(options, schedule="paper")


def _standard_core(
    rows: NDArray[Any],
    k: int,
    options: Options,
    ranked: bool,
    ids: NDArray[Any] | None,
    left_out: Filters,
) -> KwtaCore:
    """One of a few cores, so that few have to be compiled."""
    wide, length = load_core("kwta-wide", KwtaCore), rows.shape[-1]
    core = core_with_lanes(max(length, round(1 / options.step)))
    ranks = ranked or ids is not None or left_out or length > wide.capacity
    if options.schedule == "fast" and ranks:
        fits = length <= wide.capacity or k <= wide.ranks
        core = wide if fits else replace(wide, capacity=MAX_CAPACITY)
    if left_out:
        core = left_out.added_to(core)
        if native_format(core, rows.dtype) is None:
            core = replace(core, key_bits=WORD_BITS, keys_per_beat=min(core.keys_per_beat, 8))
    if ids is not None:
        is_long = ids.dtype.kind in "iu" and int(ids.max(initial=0)) >> WORD_BITS
        core = replace(core, id_bits=MAX_ID_BITS if is_long else WORD_BITS)
    return core


def _check_core(core: KwtaCore, length: int, k: int, options: Options, left_out: Filters) -> None:
    """Refuse a core that cannot do the job."""
    left_out.check(core)
    if options.schedule == "paper":
        require(core, "paper", "the paper schedule")
    if options.step_shift > core.finest_shift:
        raise InputError(f"the finest step on this core is 1/{2**core.finest_shift}")
    if core.ranker_only and k > core.ranks:
        raise InputError(f"this core takes k up to {core.ranks}; name a larger core, or none")
    in_one_stream = 0 < core.ranks >= k and options.schedule == "fast"
    in_chunks = core.capacity >= (LEAST_CHUNK if core.ranks else MAX_CAPACITY)
    if length > core.capacity and not (in_one_stream or in_chunks):
        also = f", and which takes longer ones only for k up to {core.ranks}" if core.ranks else ""
        raise InputError(
            f"a list of {length} keys is too long for this core, whose capacity is "
            f"{core.capacity}{also}; name a larger core, or none"
        )


def _marks(valid: ArrayLike | None, shape: tuple[int, ...], axis: int) -> NDArray[np.bool_] | None:
    if valid is None:
        return None
    marks = arguments.for_each_key("valid", valid, shape, axis)
    if marks.size and marks.dtype.kind != "b":
        raise InputError(f"valid must be booleans, not {marks.dtype}")
    return marks.astype(np.bool_, copy=False)


def _checked_ids(ids: NDArray[Any], core: KwtaCore) -> NDArray[Any]:
    """As `int64`, unless they came as `uint64`."""
    require(core, "id_bits", "ids")
    top = (1 << core.id_bits) - 1
    if ids.size and (ids.dtype.kind not in "iu" or ids.min() < 0 or int(ids.max()) > top):
        raise InputError(f"ids must be integers from 0 to {top}")
    return ids if ids.dtype == np.uint64 else ids.astype(np.int64, copy=False)
