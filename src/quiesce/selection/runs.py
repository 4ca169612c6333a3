"""One pass of lists through a core, on any engine."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quiesce import engines
from quiesce._support.errors import ToolError
from quiesce.golden.kwta import fixed, floating, packets
from quiesce.golden.kwta.kernel import Ints, Mask
from quiesce.golden.kwta.keys import contestants, decode, encode
from quiesce.golden.kwta.lists import Lists
from quiesce.golden.kwta.packets import Options, Status
from quiesce.golden.kwta.params import KwtaCore

Floats = NDArray[np.float64]
Ids = NDArray[Any]

# Keys that a model takes at a time: they stay in the cache, and Ctrl-C gets in between.
_BLOCK_KEYS = 1 << 16


class Dispatcher:
    """One core on one engine. It takes keys that the core reads as they are.

    `steps` adds up the steps of each of the user's lists, and `cycles` the clocks of every pass,
    where they are counted. `decided` is false for a list that the network gave up on. A pass's
    `owners` say which of the user's lists each of its own serves.
    """

    def __init__(self, core: KwtaCore, engine: engines.Engine, lists: int) -> None:
        self.core, self.engine, self._is_hardware = core, engine, engines.is_hardware(engine)
        self.steps, self.decided = np.zeros(lists, np.int64), np.ones(lists, np.bool_)
        self.cycles: int | None = 0 if engine in ("rtl", "cocotb") else None

    def masks(self, lists: Lists, owners: Ints, options: Options) -> Mask:
        """The winners, as one flat mask. A list that is undecided has none."""
        core = self.core
        if self._is_hardware:
            replies = self._ask(lists, options)
            statuses, steps, won = packets.unpack_masks(core, replies, lists.lengths)
            undecided = statuses == Status.UNDECIDED
            _check(statuses[~undecided])
            steps[undecided] = -round(core.paper_patience / options.step)
        else:
            solved = [self._solve(block, options) for block in self._blocks(lists, options)]
            won, steps = map(np.concatenate, zip(*solved, strict=True))
        np.add.at(self.steps, owners, np.abs(steps))
        self.decided[owners[steps < 0]] = False
        return won

    def _solve(self, lists: Lists, options: Options) -> tuple[Mask, Ints]:
        codes, kept = contestants(self.core, lists, options)
        solve = floating.solve if self.engine == "float" else fixed.solve
        won, steps = solve(self.core, codes, options)
        return won if kept is None else mask_of(len(lists.keys), kept[won]), steps

    def ranks(self, lists: Lists, owners: Ints, options: Options, ids: Ids | None = None) -> Ints:
        """The winners' places in `lists.keys`, each list's best first. Lists may be streams."""
        core = self.core
        options = replace(options, schedule="fast", records=True, ranked=True, ids=ids is not None)
        np.add.at(self.steps, owners, -(-lists.lengths // core.capacity) * len(core.digits))
        if not self._is_hardware:
            return np.concatenate(list(self._rank_blocks(lists, options)))
        replies = self._ask(lists, options, ids)
        statuses, counts, names, keys = packets.unpack_all_records(core, replies)
        _check(statuses)
        if ids is None:
            return names.astype(np.int64) + np.repeat(lists.starts, counts)
        sent = ids.astype(np.uint64), decode(core, encode(core, lists.keys, options), options)
        parts = [np.split(column, lists.ends[:-1]) for column in sent]
        parts += [np.split(column, counts.cumsum()[:-1]) for column in (names, keys)]
        return np.concatenate(list(map(_places_of, *parts))) + np.repeat(lists.starts, counts)

    def _rank_blocks(self, lists: Lists, options: Options) -> Iterator[Ints]:
        start = 0
        for block in self._blocks(lists, options):
            codes, kept = contestants(self.core, block, options)
            places = fixed.rank(self.core, codes) + np.repeat(codes.starts, codes.ks)
            yield start + (places if kept is None else kept[places])
            start += len(block.keys)

    def weights(self, lists: Lists, temperature: int) -> Floats:
        """The soft weights, for keys in the core's range. `float` alone does not round them."""
        core, options = self.core, Options(temperature=temperature)
        self.steps += len(core.digits) + core.soft_steps
        if self.engine == "float":
            scaled = lists._replace(keys=lists.keys / 2**temperature)
            return np.concatenate(list(map(floating.soften, self._blocks(scaled, options))))
        rounded = lists._replace(keys=np.rint(lists.keys).astype(np.int32))
        if not self._is_hardware:
            blocks = self._blocks(rounded, options)
            return np.concatenate([fixed.soften(core, codes, temperature) for codes in blocks])
        replies = [packets.unpack_weights(r, core.out_bytes) for r in self._ask(rounded, options)]
        _check([reply.status for reply in replies])
        return np.concatenate([reply.weights for reply in replies])

    def _blocks(self, lists: Lists, options: Options) -> Iterator[Lists]:
        return lists.blocks(int(_BLOCK_KEYS * options.step))

    def _ask(self, lists: Lists, options: Options, ids: Ids | None = None) -> list[bytes]:
        requests, edges = [], np.r_[0, lists.ends]
        changes = np.flatnonzero(np.diff(lists.lengths, prepend=0, append=0))
        for first, end in pairwise(changes.tolist()):  # lists of one length are packed as a matrix
            part, shape = slice(edges[first], edges[end]), (end - first, -1)
            rows, ks = lists.keys[part].reshape(shape), lists.ks[first:end]
            extras = (
                one if one is None else one[part].reshape(shape) for one in (ids, lists.valid)
            )
            requests += packets.pack_requests(self.core, rows, ks, options, *extras)
        exchange = engines.exchange(self.core, self.engine, requests)
        if self.cycles is not None:
            self.cycles += exchange.cycles() or 0
        return exchange.replies


def _check(statuses: ArrayLike) -> None:
    if (status := Status(np.max(statuses, initial=0))) != Status.OK:
        raise ToolError(f"the core refused a valid list, with status {status.name}")


def mask_of(size: int, places: Ints) -> Mask:
    mask = np.zeros(size, np.bool_)
    mask[places] = True
    return mask


def _places_of(ids: Ids, keys: Ints, won_ids: Ids, won_keys: Ints) -> Ints:
    """Where a reply's records came from. Entries that are alike win in the order of the list."""
    sources: dict[tuple[int, int], deque[int]] = defaultdict(deque)
    for place in np.flatnonzero(np.isin(ids, won_ids)):
        sources[ids[place], keys[place]].append(int(place))
    records = zip(won_ids, won_keys, strict=True)
    return np.array([sources[record].popleft() for record in records], np.int64)
