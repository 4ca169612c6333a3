"""Exact answers where one pass through a core is not enough.

Keys may be wider than the core's, and K too large to be ranked or taken from a stream. The host
then scales keys, and gathers those whose fate is still open for another pass. Every winner is
picked, and every order decided, by the core.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from quiesce.golden.kwta.kernel import Ints, Mask
from quiesce.golden.kwta.keys import native_format
from quiesce.golden.kwta.lists import Lists
from quiesce.golden.kwta.packets import Options
from quiesce.selection.narrowing import narrow, tied_with_weakest
from quiesce.selection.runs import Dispatcher, Ids, mask_of

LEAST_CHUNK = 1024  # the capacity at which a round of chunks is sure to settle most keys
_DEALT_KEYS = 1 << 17  # gathered into chunks at a time


class Selector:
    """Selects and ranks lists of any real dtype and any length. `owners` are as in `Dispatcher`."""

    def __init__(self, dispatcher: Dispatcher, options: Options) -> None:
        self._dispatcher, self._core, self._options = dispatcher, dispatcher.core, options

    def can_rank(self, lists: Lists) -> bool:
        """Whether the core's ranker holds these lists' winners."""
        return self._core.ranks >= max(1, int(lists.ks.max())) and self._options.schedule == "fast"

    def select(self, lists: Lists, owners: Ints, again: bool = False) -> Mask:
        """The winners, as one flat mask. `again` marks keys that a pass could not tell apart."""
        too_long = lists.lengths.max() > self._core.capacity or self._core.ranker_only
        if too_long and not self.can_rank(lists):
            each = zip(lists.each(), owners, strict=True)
            return np.concatenate([self._select_in_chunks(*job, owner) for job, owner in each])
        codes, options, exact = self.codes(lists, again)
        if too_long:
            won = mask_of(len(lists.keys), self._dispatcher.ranks(codes, owners, options))
        else:
            won = self._dispatcher.masks(codes, owners, options)
        if not exact:
            places, winners = self._reopen(lists, owners, codes, won)
            won[places] = winners
        return won

    def rank(self, lists: Lists, owners: Ints, ids: Ids | None = None) -> Ints:
        """The winners' places in `lists.keys`, each list's best first."""
        if self.can_rank(lists):
            return self._rank_at_once(lists, owners, False, ids)
        won = self.select(lists, owners)
        decided = self._dispatcher.decided[owners]
        places = np.flatnonzero(won & lists.spread(decided))
        fast = Selector(self._dispatcher, Options(smallest=self._options.smallest))
        return places[fast._rank_all(lists.keys[places], lists.ks * decided, owners)]

    def _rank_all(self, keys: NDArray[Any], lengths: Ints, owners: Ints) -> Ints:
        """Order whole lists, by halving them until the core can rank the parts."""
        places = np.arange(len(keys))
        while len(places):
            owners, lengths = owners[lengths > 0], lengths[lengths > 0]
            groups = Lists(keys[places], lengths, lengths)
            if self.can_rank(groups):
                return places[self._rank_at_once(groups, owners, False)]
            if lengths.max() == 1:
                break
            # Put the better half of each group before the other, and go on with the halves.
            won = self.select(groups._replace(ks=lengths // 2), owners)
            lengths = np.column_stack([lengths // 2, lengths - lengths // 2]).ravel()
            front, owners = np.repeat(np.arange(len(lengths)) % 2 == 0, lengths), owners.repeat(2)
            places[front], places[~front] = places[won], places[~won]
        return places

    def codes(self, lists: Lists, again: bool = False) -> tuple[Lists, Options, bool]:
        """What the core is sent, and whether that tells all different keys apart."""
        if (native := native_format(self._core, lists.keys.dtype)) is not None:
            return lists, replace(self._options, format=native), True
        codes, exact = narrow(self._core, lists, again)
        return lists._replace(keys=codes), self._options, exact

    def _reopen(self, lists: Lists, owners: Ints, codes: Lists, won: Mask) -> tuple[Ints, Mask]:
        """Run again on keys that differ but share the weakest winner's code: places, winners."""
        places, counts = tied_with_weakest(codes.keys, won, lists.ends, self._options.smallest)
        tied, kept, unsure = _unequal(lists.keys[places], counts)
        places = places[kept]
        if not len(places):
            return places, won[places]
        tied = tied._replace(ks=tied.reduce(np.add, won[places], np.int64))
        return places, self.select(tied, owners[unsure], again=True)

    def _rank_at_once(
        self, lists: Lists, owners: Ints, again: bool, ids: Ids | None = None
    ) -> Ints:
        codes, options, exact = self.codes(lists, again)
        best = self._dispatcher.ranks(codes, owners, options, ids)
        if exact or not len(best):
            return best
        size = len(lists.keys)
        places, winners = self._reopen(lists, owners, codes, mask_of(size, best))
        best[mask_of(size, places)[best]] = places[winners]

        # Winners that differ but share a code are ranked again, among themselves.
        numbers = np.repeat(np.arange(len(owners)), lists.ks)
        changes = np.diff(codes.keys[best].astype(np.int64)) | np.diff(numbers)
        starts = np.r_[0, np.flatnonzero(changes) + 1]
        tied, kept, unsure = _unequal(lists.keys[best], np.diff(starts, append=len(best)))
        if len(tied.keys):
            owners = owners[numbers[starts[unsure]]]
            best[kept] = best[kept][self._rank_at_once(tied, owners, again=True)]
        return best

    def _select_in_chunks(self, keys: NDArray[Any], k: int, owner: int) -> Mask:
        """One list of any length. Each try is checked, and hardly ever has to be repeated."""
        if len(keys) <= self._core.capacity:
            return self.select(Lists.of(keys[None], k), np.array([owner]))
        rng = np.random.default_rng(0)
        while (mask := self._try_chunks(keys, k, owner, rng)) is None:
            pass
        return mask

    def _try_chunks(self, keys: NDArray[Any], k: int, owner: int, rng: Generator) -> Mask | None:
        """Deal the keys into chunks at random, so that each holds about its share of the winners.

        In each chunk the core picks somewhat fewer than that share, which should all win, and
        somewhat more, beyond which all should lose. The band between goes to another round. The
        guesses are proved if each chunk's band then turns out to hold a winner and a loser.
        """
        count = -(-len(keys) // self._core.capacity)
        size = len(keys) // count
        share, sigmas = size * k / len(keys), 2 + math.sqrt(2 * math.log(count))
        margin = sigmas * math.sqrt(share * (1 - share / size)) + sigmas**2 / 3
        few, many = max(0, math.floor(share - margin)), min(size, math.ceil(share + margin))

        # Each run of `count` keys gives one to every chunk, which so keeps the list's order.
        firsts, turns = np.arange(size) * count, rng.integers(count, size=size)
        mask, band = np.zeros(len(keys), np.bool_), np.empty((count, many - few), np.int64)
        for chunks in np.array_split(np.arange(count), -(-len(keys) // _DEALT_KEYS)):
            places, owners = firsts + (chunks[:, None] + turns) % count, np.full(len(chunks), owner)
            places = places.ravel().compress(self.select(Lists.of(keys[places], many), owners))
            sure = self.select(Lists.of(keys[places].reshape(-1, many), few), owners)
            mask[places.compress(sure)] = True
            band[chunks] = places.compress(~sure).reshape(len(chunks), -1)

        in_play = mask_of(len(keys), band)
        in_play[size * count :] = True
        places = np.flatnonzero(in_play)
        rest = Lists.of(keys[places][None], k - few * count)
        mask[places] = self.select(rest, np.array([owner]))
        won = mask[band]
        proved = (few == 0 or won.any(axis=1).all()) and (many == size or not won.all(axis=1).any())
        return mask if proved else None


def _unequal(keys: NDArray[Any], counts: Ints) -> tuple[Lists, Mask, Ints]:
    """Of groups that lie end to end, those whose keys differ: as lists, by key, and by number."""
    numbers = np.flatnonzero(counts)
    groups = Lists(keys, counts[numbers], counts[numbers])
    differ = groups.reduce(np.minimum, keys) != groups.reduce(np.maximum, keys)
    kept, lengths = groups.spread(differ), groups.lengths[differ]
    return Lists(keys[kept], lengths, lengths), kept, numbers[differ]
