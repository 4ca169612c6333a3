"""What each column of a table can hold, and whether the other columns tell anything about it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from quiesce.golden.rotor.learning.layout import Bools
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.quantise import Longs
from quiesce.learning.rows import WeightedRows, sample
from quiesce.learning.signals import Columns

_MOST_CODES = 1024
_HEAVY_TAIL = 20  # times the median magnitude; an exponential distribution reaches about 12
_CHANCE = 0.02  # with which a column that is independent of the others passes as linked
_TESTED_ROWS, _RECALLED_ROWS, _MOST_RECALLS = 8192, 512, 32


class Domain(NamedTuple):
    """One column's values. The defaults allow any.

    Attributes:
        mean: The fill where nothing else is known.
        sign: 1 if no value is negative, or −1 if none is positive.
        edge: The value nearest zero, which stands in for a fill of the wrong sign.
        codes: All the values, in order, if each comes twice or more on average.
        scale: If not 0, the column has a heavy tail, and is learnt as asinh(value / scale).
        group: Columns of different groups were never known in one row.
        linked: The column depends on others. If not, every fill is its mean.
    """

    mean: float
    sign: int = 0
    edge: float = 0.0
    whole: bool = False
    codes: Sequence[float] = ()
    scale: float = 0.0
    group: int = 0
    linked: bool = True

    @classmethod
    def of(cls, column: Floats, counts: Floats) -> "Domain":
        """From a column that may have gaps, and how many rows each cell counts as."""
        usual = Columns.of(column[:, None]).within(column[:, None])[:, 0]
        if not usual.any():
            return cls(0.0)
        values, counts = column[usual], counts[usual]
        distinct, sizes = np.unique(values), np.abs(values[values != 0])
        coded = len(distinct) <= min(counts.sum() / 2, _MOST_CODES)
        sign = 1 if distinct[0] >= 0 else -1 if distinct[-1] <= 0 else 0
        heavy = len(distinct) >= _HEAVY_TAIL and sizes.max() / _HEAVY_TAIL > np.quantile(sizes, 0.5)
        return cls(
            mean=float(values @ (counts / counts.sum())),
            sign=sign,
            edge=float(distinct[np.abs(distinct).argmin()]),
            whole=bool((distinct == np.rint(distinct)).all()),
            codes=distinct.tolist() if coded else [],
            scale=float(np.quantile(sizes, 0.05 if sign else 0.5)) if heavy else 0.0,
        )

    def nearest(self, fills: Floats) -> Floats:
        """The nearest values that the column could hold."""
        if self.codes:
            codes = np.array(self.codes)
            return codes[np.searchsorted(codes[:-1] / 2 + codes[1:] / 2, fills)]
        fills = np.rint(fills) + 0.0 if self.whole else fills
        return np.where(fills * self.sign <= 0, self.edge, fills) if self.sign else fills


def compressed(domains: Sequence[Domain], table: Floats, back: bool = False) -> Floats:
    """A copy of the table as the machine sees it, with its heavy tails drawn in; or the reverse."""
    table = table.copy()
    for column, scale in enumerate(domain.scale for domain in domains):
        if scale:
            cells = table[:, column]
            table[:, column] = np.sinh(cells) * scale if back else np.arcsinh(cells / scale)
    return table


def find(rows: WeightedRows, together: Sequence[int], angles: Sequence[int]) -> list[Domain]:
    """Each column's domain. Angles, and the columns that code one label, may take any value."""
    found = [Domain.of(column, rows.counts) for column in rows.table.T]
    for column, domain in enumerate(found):
        if column in angles or together.count(together[column]) > 1:
            found[column] = Domain(domain.mean)
    known = ~np.isnan(rows.table)
    chosen, groups = sample(known, _TESTED_ROWS, 0), _groups(known)
    table, counts = compressed(found, rows.table[chosen]), rows.counts[chosen]
    coding = Columns.of(table).standardised(table, counts, 1)
    scores = np.where(coding.within(table), coding.encode(table), np.nan)
    # An angle has no mean to fall back on, and a sine of it need not be correlated with it.
    linked = (_correlated(scores, counts, together) | bool(angles)).tolist()
    return [d._replace(group=g, linked=k) for d, g, k in zip(found, groups, linked, strict=True)]


def _groups(known: Bools) -> list[int]:
    """Each column's `group`. SciPy's `connected_components` would be slow to import."""
    cells, firsts = known.astype(np.float32), np.arange(known.shape[1])
    for column, beside in enumerate(cells.T @ cells > 0):
        firsts[np.isin(firsts, firsts[beside])] = firsts[beside].min(initial=column)
    return list(np.unique(firsts, return_inverse=True)[1].tolist())


def _correlated(scores: Floats, counts: Floats, together: Sequence[int]) -> Bools:
    """Which columns' scores, or their magnitudes, follow another's by more than chance allows."""
    features, sets = np.hstack([scores, np.abs(scores)]), np.tile(together, 2)
    known, values = ~np.isnan(features) * 1.0, np.nan_to_num(features)
    rows, sums, squares = ((part.T * counts) @ known for part in (known, values, values**2))
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = squares - sums**2 / rows
        shared = ((values.T * counts) @ values - sums * sums.T / rows) ** 2 / (spread * spread.T)
    varies = spread > 1e-9 * squares
    tested = (sets[:, None] != sets) & (rows > 2.5) & varies & varies.T
    chances = np.ones_like(rows)
    chances[tested] = _chance(shared[tested], rows[tested], 1)
    least, tests = np.ones(len(sets)), np.bincount(sets, tested.sum(axis=1))
    np.minimum.at(least, sets, chances.min(axis=1))
    return np.asarray(least[together] * np.maximum(tests[together], 1) < _CHANCE)


def with_recalled(
    found: list[Domain], learnt: WeightedRows, sets: Longs, fill: Callable[..., Floats], hidden: int
) -> list[Domain]:
    """Link each column that passed as independent, but that a trained machine recalls. That finds
    what no pair of columns shows, such as a parity or a sum of many."""
    chosen = sample(~np.isnan(learnt.table), _RECALLED_ROWS, 0)
    table, counts = learnt.table[chosen], learnt.counts[chosen]
    table = np.where(Columns.of(table).within(table), table, np.nan)
    linked = np.array([domain.linked for domain in found])
    doubted, untried = np.split(np.unique(sets[~linked]), [_MOST_RECALLS])
    freedom = len(sets) + hidden
    for columns in sets == doubted[:, None]:
        rows = ~np.isnan(table[:, columns]).any(axis=1)
        truth, count = table[rows][:, columns], counts[rows].sum()
        if count > freedom + 1 and (size := np.ptp(truth)):
            answers = fill(np.where(columns, np.nan, table[rows]))[:, columns]
            guesses = answers, counts[rows] / count @ truth
            ours, means = (counts[rows] @ ((guess - truth) / size) ** 2 for guess in guesses)
            chance = _chance(1 - ours.sum() / means.sum(), count, freedom)
            if chance * len(doubted) < _CHANCE / 10:
                linked |= columns | np.isin(sets, untried)
    return [domain._replace(linked=k) for domain, k in zip(found, linked.tolist(), strict=True)]


def _chance(explained: Floats, rows: Floats, freedom: int) -> Floats:
    """The F-test: how likely a fit is to explain so much of the variance of noise."""
    from scipy.special import betainc

    return np.asarray(betainc((rows - freedom - 1) / 2, freedom / 2, np.clip(1 - explained, 0, 1)))
