"""Top K of the keys that are valid, reach a threshold and are local maxima.

Keys that the core reads as they are take one pass, if the core can give that many winners. Any
others take two stages: the core marks the keys that its filters leave, a block at a time, and those
then contest as any other lists do.
"""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quiesce._support.errors import InputError
from quiesce.golden.kwta.kernel import Ints, Mask
from quiesce.golden.kwta.keys import native_format, weakest_reaching
from quiesce.golden.kwta.lists import Lists
from quiesce.golden.kwta.packets import FLOATS, Format, Options
from quiesce.golden.kwta.params import MAX_DISTANCE, KwtaCore
from quiesce.selection.arguments import require
from quiesce.selection.narrowing import narrow
from quiesce.selection.passes import Selector
from quiesce.selection.runs import Dispatcher


@dataclass(frozen=True)
class Filters:
    """The arguments of `topk` that leave keys out. `valid` has a flag for each key, end to end."""

    threshold: Any
    distance: int
    skip_nans: bool
    valid: Mask | None

    def __post_init__(self) -> None:
        distance = self.distance
        if not isinstance(distance, Integral) or not 0 <= distance <= MAX_DISTANCE:
            raise InputError(f"distance is a whole number up to {MAX_DISTANCE}, not {distance!r}")

    def __bool__(self) -> bool:
        limited = self.threshold is not None or self.distance > 0
        return bool(limited or self.skip_nans or self.valid is not None)

    def added_to(self, core: KwtaCore) -> KwtaCore:
        """The core with these filters. Distances are rounded up, so that few are compiled."""
        distance = self.distance and max(8, 1 << (int(self.distance) - 1).bit_length())
        marks = self.valid is not None
        return replace(core, threshold=True, skip_nans=True, distance=distance, invalid_bit=marks)

    def check(self, core: KwtaCore) -> None:
        """Refuse a core that lacks any of them."""
        if self.threshold is not None:
            require(core, "threshold", "a threshold")
        if self.skip_nans:
            require(core, "skip_nans", "skipping NaNs")
        if self.valid is not None:
            require(core, "invalid_bit", "valid")
        if self.distance > core.distance:
            raise InputError(
                f"this core looks for local maxima up to a `distance` of {core.distance}, not"
                f" {self.distance}; name another core, or none"
            )


def winners(
    dispatcher: Dispatcher, options: Options, lists: Lists, filters: Filters, ranked: bool
) -> Ints:
    """The winners' places in `lists.keys`: each list's best first, or in the lists' own order."""
    core, owners = dispatcher.core, np.arange(len(lists.ks))
    selector = Selector(dispatcher, options)
    lists = lists._replace(keys=_read_as_they_are(core, lists.keys), valid=filters.valid)
    limit = filters.threshold
    if limit is not None:
        limit = weakest_reaching(lists.keys.dtype, limit, options.smallest)
        if limit is None:
            return np.zeros(0, np.int64)
    filtering = replace(options, distance=int(filters.distance))

    native = native_format(core, lists.keys.dtype)
    if native is not None:
        if limit is not None and native in FLOATS:
            limit = limit.view(f"u{limit.itemsize}")
        bits = None if limit is None else int(limit)
        filtering = replace(filtering, format=native, threshold=bits, skip_nans=filters.skip_nans)
        fits = lists.lengths[0] <= core.capacity and not core.ranker_only
        if selector.can_rank(lists) and (ranked or not fits):
            places = dispatcher.ranks(lists, owners, filtering)
            return places if ranked else np.sort(places)
        if fits and not ranked:
            return np.flatnonzero(dispatcher.masks(lists, owners, filtering))
    elif core.ranker_only:
        raise InputError(
            f"this core filters only keys that it reads as they are, and not {lists.keys.dtype};"
            f" give it {core.key_bits}-bit keys, or name another core, or none"
        )

    blocks, places, inner = _blocks(core, lists, filtering.distance)
    block_owners = places[blocks.starts] // lists.lengths[0]
    filtering = replace(filtering, schedule="fast", step=1, gain=None)
    if native is None:
        blocks, filtering = _coded(dispatcher, blocks, block_owners, limit, filtering)
    kept = np.zeros(len(lists.keys), np.bool_)
    kept[places[dispatcher.masks(blocks, block_owners, filtering) & inner]] = True

    left = lists.only(kept)
    owners = np.flatnonzero(left.ks)
    kept &= lists.spread(left.ks > 0)
    left, places = (
        Lists(lists.keys[kept], left.lengths[owners], left.ks[owners]),
        np.flatnonzero(kept),
    )
    if not len(places):
        return places
    return places[selector.rank(left, owners) if ranked else selector.select(left, owners)]


def _read_as_they_are(core: KwtaCore, keys: NDArray[Any]) -> NDArray[Any]:
    """The keys in a type that the core reads, if one holds them all exactly."""
    if native_format(core, keys.dtype) is not None and keys.dtype.kind != "b":
        return keys
    for kind in "fiu" if keys.dtype.kind == "f" else "iu":
        if core.key_bits in (16, 32) or (core.key_bits == 8 and kind != "f"):
            with np.errstate(over="ignore", invalid="ignore"):
                cast = keys.astype(f"{kind}{core.key_bits // 8}")
            if np.array_equal(cast, keys, equal_nan=True):
                return cast
    return keys.view(np.uint8) if keys.dtype.kind == "b" else keys


def _blocks(core: KwtaCore, lists: Lists, distance: int) -> tuple[Lists, Ints, Mask]:
    """Blocks that fit the core, in which every key may win; their keys' places; and which count.

    Blocks overlap by twice the distance, so that each key that counts has all its neighbours.
    """
    length = int(lists.lengths[0])
    size = min(length, core.capacity)
    if length > size <= 2 * distance:
        raise InputError(
            f"this job needs a capacity above {2 * distance}; name another core, or none"
        )
    stride = size - 2 * distance if length > size else size
    firsts = np.r_[np.arange(0, length - size, stride), length - size]
    places = firsts[:, None] + np.arange(size)
    edges = np.r_[0, firsts[1:] + distance, length]
    inner = (places >= edges[:-1, None]) & (places < edges[1:, None])
    places = (lists.starts[:, None] + places.ravel()).ravel()
    blocks = Lists.of(lists.keys[places].reshape(-1, size), size)
    valid = None if lists.valid is None else lists.valid[places]
    return blocks._replace(valid=valid), places, np.tile(inner.ravel(), len(lists.ks))


def _coded(
    dispatcher: Dispatcher, blocks: Lists, owners: Ints, limit: Any, options: Options
) -> tuple[Lists, Options]:
    """Blocks of keys as codes that the core's filters treat as they would the keys themselves.

    The scale starts at the threshold. Whatever lies beyond that end, and a NaN, takes the last
    code, which the core's own threshold then drops. Where scaling gives one code to neighbours that
    differ, the core ranks that block, and the codes are its ranks.
    """
    core, size = dispatcher.core, int(blocks.lengths[0])
    rows, last = blocks.keys.reshape(-1, size), -(1 << (core.key_bits - 1))
    out = rows != rows
    if limit is not None:
        out |= rows > limit if options.smallest else rows < limit
    if out.any():
        require(core, "threshold", f"leaving out keys of type {rows.dtype}")
        rows = np.where(out, 0 if limit is None else limit, rows).astype(rows.dtype)
    codes = narrow(core, Lists.of(rows, 0))[0].reshape(rows.shape)
    codes = np.maximum(~codes if options.smallest else codes, last + 1)

    merged = np.zeros(len(rows), np.bool_)
    for gap in range(1, min(options.distance + 1, size)):
        alike = codes[:, gap:] == codes[:, :-gap]
        merged |= (alike & (rows[:, gap:] != rows[:, :-gap]) & ~out[:, gap:] & ~out[:, :-gap]).any(
            axis=1
        )
    if merged.any():
        if size >= 1 << core.key_bits:
            raise InputError(f"{core.key_bits} key bits cannot tell these neighbours apart")
        plain = Options(smallest=options.smallest)
        order = Selector(dispatcher, plain).rank(Lists.of(rows[merged], size), owners[merged])
        ranks = np.empty(len(order), np.int32)
        ranks[order] = np.arange(len(order)) % size
        codes[merged] = ~last - ranks.reshape(-1, size)
    codes[out] = last
    threshold = last + 1 if out.any() else None
    options = replace(options, format=Format.SIGNED, smallest=False, threshold=threshold)
    return blocks._replace(keys=codes.ravel()), options
