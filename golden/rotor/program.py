"""The sparse layout: a network in words, with the waits that keep what they read fresh.

The core has no interlock. Instead each word says how many clocks to wait before it, so that no
word reads a state, or a constraint's sum, that is still in the pipeline. Hardware therefore updates
the units strictly in sequence, whatever its lanes, and the models need not know about its timing.
"""

from typing import NamedTuple

import numpy as np

from quiesce._support.errors import InputError
from quiesce.golden.rotor.constraints.quantise import FixedConstraints
from quiesce.golden.rotor.layout import Load, batch_size
from quiesce.golden.rotor.params import COLUMNS, SKIP_BITS, WAIT_BITS, RotorCore, bits_for
from quiesce.golden.rotor.quantise import FixedNetwork, Longs
from quiesce.golden.rotor.records import ITEM_BITS, RECORDS, Opcode, item_weight_bits, memory_shapes

_LONGEST_WAIT = (1 << WAIT_BITS) - 1


class SparseLayout(NamedTuple):
    """What the core's coupling memories hold. Lane p·lanes + n is update unit p's nth.

    A constraint's term takes the last lane of one of its unit's last words.
    """

    core: RotorCore
    reads: int  # in a batch
    sources: Longs  # (words, parallel·lanes), as `locate` gives them
    weights: Longs
    terms: Longs  # (2, words): a constraint, and its coefficient or 0
    waits: Longs  # (words,); a sweep ignores its first word's
    last: Longs  # (words,): 1 on the word that ends a row
    first_words: Longs  # (rows + 1,): where the words of each group of stored rows start
    slots: Longs  # for each stored coupling, its index in the flattened `weights`

    @property
    def addresses(self) -> int:
        return (len(self.first_words) - 1) * self.core.repeats

    @property
    def words(self) -> int:
        return len(self.waits)

    @property
    def scoring_clocks(self) -> int:
        return self.words * self.core.repeats

    @property
    def clocks(self) -> int:
        return self.core.contexts(self.reads) * self.scoring_clocks + int(self.waits.sum())

    def loads(self) -> list[Load]:
        """The empty slots are not sent, if the core `packs`."""
        core, words = self.core, (self.waits, self.last)
        if not core.packs:
            return [(Opcode.SLOTS, (self.weights, self.sources)), (Opcode.WORDS, words)]
        emptied: Load = (Opcode.PROGRAM, (*words, *self.terms))
        if not self.weights.any():
            return [emptied]
        bits = 1 + int(np.maximum(self.weights, ~self.weights).max()).bit_length()
        known = (opcode for opcode in ITEM_BITS if opcode in memory_shapes(core))
        opcode = next(opcode for opcode in known if bits <= item_weight_bits(core, opcode))
        return [emptied, (opcode, self._items().reshape(-1, len(RECORDS[opcode])).T)]

    def _items(self) -> Longs:
        """The slots that are not empty, of shape (items, COLUMNS).

        Column c takes lanes c, c + 4, … of each word in turn, as if it had 2^`column_bits`. An item
        says how many of them to skip before it. One whose weight is zero only skips.
        """
        core, reach = self.core, 1 << SKIP_BITS
        columns = []
        for column in range(COLUMNS):
            weights, sources = self.weights[:, column::COLUMNS], self.sources[:, column::COLUMNS]
            used = np.nonzero(weights)
            gaps = np.diff((used[0] << core.column_bits) + used[1], prepend=-1) - 1
            places = np.cumsum(gaps // reach + 1) - 1
            items = np.full(places.max(initial=-1) + 1, reach - 1)
            slots = (weights[used] << core.source_bits) | (sources[used] // core.banks)
            items[places] = (slots << SKIP_BITS) | (gaps % reach)
            columns.append(items)
        longest = max(map(len, columns))
        return np.stack([np.pad(items, (0, longest - len(items))) for items in columns], axis=1)


def locate(core: RotorCore, rows: Longs) -> Longs:
    """Where rows lie in the state memory: address·parallel + the update unit that owns them."""
    unit, component = np.divmod(rows, core.dim)
    group, owner = np.divmod(unit, core.parallel)
    return (group * core.dim + component) * core.parallel + owner


def by_address(core: RotorCore, per_row: Longs) -> Longs:
    """Values in row order, rearranged to the shape (addresses, parallel)."""
    return per_row.reshape(-1, core.parallel, core.dim).swapaxes(1, 2).reshape(-1, core.parallel)


def _stored(core: RotorCore, network: FixedNetwork, free: int) -> tuple[Longs, Longs, Longs]:
    """The row, source and weight of each coupling that is stored for the first `free` units.

    A `scalar` core stores only a unit's first row, and the others must follow from it.
    """
    starts = network.starts[: free * core.dim + 1]
    rows = np.repeat(np.arange(free * core.dim), np.diff(starts))
    sources, weights = (x[: len(rows)].astype(np.int64) for x in (network.sources, network.weights))
    if not core.scalar:
        return rows, sources, weights
    component = rows % core.dim
    turned = np.where((sources ^ component) & component & 1, -weights, weights)
    entries = np.stack([rows - component, sources ^ component, turned], axis=1)[weights != 0]
    entries, copies = np.unique(entries, axis=0, return_counts=True)
    if np.any(copies != core.dim) or np.any(entries[:, 1] % core.dim > 1):
        raise InputError(
            "this core applies one real or complex coupling to all the components of a pair of "
            "units; other blocks need a core with scalar = false"
        )
    return entries[:, 0], entries[:, 1], entries[:, 2]


def _idle_words(core: RotorCore) -> int:
    """Those that begin each row, where one wait could not cover the lag of so many components."""
    return (core.lag - 1) // (_LONGEST_WAIT + 1)


def row_words(core: RotorCore, couplings: Longs, terms: Longs | None = None) -> Longs:
    """The words of rows with so many couplings and, in order, so many terms."""
    if terms is None:
        return np.maximum(1, -(-couplings // core.lanes)) + _idle_words(core)
    # A long replay of the unit before takes idle words, where one wait could not cover it.
    idle = np.maximum(0, np.append(0, terms[:-1]) + core.term_lag - _LONGEST_WAIT)
    return np.maximum(np.maximum(terms, 1) + idle, row_words(core, couplings + terms))


def _group_words(core: RotorCore, network: FixedNetwork, free: int, terms: Longs | None) -> Longs:
    """The words of each group of `parallel` stored rows. `terms` counts each unit's."""
    lengths = np.diff(network.starts[: free * core.dim + 1])
    if core.scalar or core.banks > 1:
        rows, sources, _ = _stored(core, network, free)
        in_banks = rows * core.banks + locate(core, sources) % core.banks
        counts = np.bincount(in_banks, minlength=len(lengths) * core.banks)
        lengths = counts.reshape(-1, core.banks).max(axis=1) * core.banks
    return row_words(core, by_address(core, lengths).max(axis=1)[:: core.repeats], terms)


def words_needed(
    core: RotorCore, network: FixedNetwork, free: int, constraints: FixedConstraints | None = None
) -> int:
    """The words that a core with these lanes needs, to update the first `free` units."""
    terms = None if constraints is None else np.diff(constraints.starts)
    return int(_group_words(core, network, free, terms).sum())


def require_fit(
    core: RotorCore, network: FixedNetwork, free: int, constraints: FixedConstraints | None = None
) -> None:
    """Refuse a problem that the core cannot hold, with the size that it needs."""
    units = len(network.exponents)
    if units % core.parallel or free % core.parallel or not 0 < free <= units:
        raise InputError(f"free and clamped units must come in whole groups of {core.parallel}")
    needs = {"units": units, "words": words_needed(core, network, free, constraints)}
    if constraints is not None:
        needs["constraints"] = len(constraints.bounds)
    if any(size > getattr(core, name) for name, size in needs.items()):
        wanted = " and ".join(f"{name} = {size}" for name, size in needs.items())
        held = " and ".join(f"{name} = {getattr(core, name)}" for name in needs)
        raise InputError(
            f"the problem needs {wanted}, but the core has {held}: name a larger core, or none"
        )


def lay_out(
    core: RotorCore,
    network: FixedNetwork,
    free: int,
    reads: int = 1,
    most: int = 1,
    constraints: FixedConstraints | None = None,
) -> SparseLayout:
    """The program that updates units 0 to `free` − 1, for `reads` in batches of at `most`."""
    require_fit(core, network, free, constraints)
    units = len(network.exponents)
    counts = np.zeros(units, np.int64) if constraints is None else np.diff(constraints.starts)
    lengths = _group_words(core, network, free, None if constraints is None else counts)
    first_words = np.concatenate([[0], np.cumsum(lengths)])
    rows, sources, given = _stored(core, network, free)
    group, source_group = (x // (core.dim * core.parallel) for x in (rows, sources))
    if np.any((group == source_group) & (rows // core.dim != sources // core.dim)):
        raise InputError("coupled units share a group: put them in `update_order` first")

    # A row reads the states from this sweep last, and the newest last of all.
    fresh = np.where(source_group < group, source_group, -1)
    bank = locate(core, sources) % core.banks
    queue, order = rows * core.banks + bank, np.lexsort((fresh, bank, rows))
    rank = np.empty_like(rows)
    rank[order] = np.arange(len(rows)) - np.searchsorted(queue[order], queue[order])
    address, owner = np.divmod(locate(core, rows), core.parallel)
    stored, place = address // core.repeats, rank * core.banks + bank
    if constraints is not None:  # pass over the last lane of each word that has a term
        beyond = place - (lengths - counts)[stored] * core.lanes
        place += np.maximum(beyond, 0) // max(core.lanes - 1, 1)
    word = first_words[stored] + _idle_words(core) + place // core.lanes
    slots = (word * core.parallel + owner) * core.lanes + place % core.lanes

    # An unused slot multiplies by zero a state that is sure to be steady: its own.
    own = np.repeat(np.arange(len(lengths)), lengths) * core.repeats * core.parallel
    located = np.repeat(own[:, None], core.parallel * core.lanes, axis=1)
    weights = np.zeros_like(located)
    located.flat[slots], weights.flat[slots] = locate(core, sources), given

    needs = np.full(len(own), -1)  # the last group of rows whose result this word reads
    np.maximum.at(needs, word, (fresh + 1) * (core.dim // core.repeats) - 1)
    last, terms = np.zeros_like(own), np.zeros((2, len(own)), np.int64)
    last[first_words[1:] - 1] = 1
    shared = [core.room // (1 << bits_for(units * core.dim // core.parallel))]
    if constraints is not None:
        ends = np.repeat(first_words[1:] - constraints.starts[1:], counts)
        terms[:, np.arange(len(ends)) + ends] = constraints.rows, constraints.coefficients
        shared.append(core.constraint_room // (1 << bits_for(len(constraints.bounds))))
    batch = batch_size(core, reads, min(most, core.width * max(1, min(shared))))
    waits = _waits(core, core.contexts(batch), lengths, needs, terms)
    if _idle_words(core):  # a row waits at its start, over as many words as it takes
        within = np.arange(len(waits)) - np.repeat(first_words[:-1], lengths)
        totals = np.repeat(np.add.reduceat(waits, first_words[:-1]), lengths)
        waits = np.clip(totals - within * _LONGEST_WAIT, 0, _LONGEST_WAIT)
    return SparseLayout(core, batch, located, weights, terms, waits, last, first_words, slots)


def _waits(core: RotorCore, contexts: int, lengths: Longs, needs: Longs, terms: Longs) -> Longs:
    """The clocks that each word waits in its row's first turn, which cover all the later turns.

    A later context reads what an earlier row wrote in that same context. If that row was the
    longer, each turn brings the two closer by the difference.
    """
    words = iter(zip(needs.tolist(), *terms.tolist(), strict=True))
    waits: list[int] = []
    ended: list[tuple[int, int]] = []  # for each row: its first context's last clock; its clocks
    counted: dict[int, tuple[int, int]] = {}  # likewise for each constraint's latest term
    lag, term_lag, repeats = core.lag, core.term_lag, core.repeats
    clock = replayed = -1
    for length in lengths.tolist():
        turn, row = length * repeats, []
        for left in reversed(range(length)):
            need, constraint, coefficient = next(words)
            inputs = [(ended[need], lag)] if need >= 0 else []
            if coefficient:
                row.append(constraint)
                inputs += [(counted[constraint], term_lag)] if constraint in counted else []
            issued = max(clock + 1, 0 if left else replayed)  # no two replays may overlap
            for (end, other), delay in inputs:
                issued = max(issued, end + delay + (contexts - 1) * max(0, other - turn))
            waits.append(issued - clock - 1)
            clock = issued
        clock += turn - length
        ended.append((clock, turn))
        counted |= {constraint: (clock + n, turn) for n, constraint in enumerate(row)}
        clock += (contexts - 1) * turn
        replayed = clock + len(row)
    return np.array(waits, np.int64)
