"""The user's columns: checked, and scaled to the signals that rotors carry."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from quiesce._support.errors import InputError
from quiesce.golden.rotor.learning.layout import Bools
from quiesce.golden.rotor.network import Floats

MOST_SCORE = 4.0  # a column is scaled down until no training value scores more than this
_FEWEST_FOR_OUTLIERS = 10  # values in a column
_OUTLIER_SHARE = 0.02  # of a column's values, at either end
_OUTLIER_GAP = 2.0  # in widths of the range of the nearer values
_SENTINELS = [10**n - 1 for n in range(2, 10)] + [99.9, 999.9, 9999.9]  # as written for "unknown"
_MOST_SET_ASIDE = 0.05  # of the rows, for their inputs
FENCE = 1 + 2 * _OUTLIER_GAP  # the signal beyond which a value would have been an outlier
_FARTHEST = 1e100  # in half ranges; it keeps every product finite


def refuse_times(values: Any) -> None:
    """NumPy would turn a time into a count of some unit, and NaT into −9.2e18."""
    cells = np.asarray(values if hasattr(values, "__array__") or type(values) is list else [])
    kinds = set(map(type, cells.flat)) if cells.dtype == object else {cells.dtype.type}
    if kinds & {np.datetime64, np.timedelta64}:
        raise InputError("the table holds dates or times; give them as numbers, with NaN for NaT")


def as_columns(values: ArrayLike, name: str, missing: bool = False, width: int = 0) -> Floats:
    """A table of doubles, of the `width` if one is given. A one-dimensional array is one column.

    With `missing`, a cell may be NaN or masked, and is NaN in the result. Nothing is infinite.
    """
    try:
        cells: Any = np.ma.asarray(values)
        if np.iscomplexobj(cells):
            raise TypeError("they are complex")
        refuse_times(cells)
        cells = cells.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a dense table of real numbers: {error}") from None
    if cells.ndim not in (1, 2):
        raise InputError(
            f"{name} must have the shape (rows,) or (rows, columns), not {cells.shape}"
        )
    cells = cells[:, None] if cells.ndim == 1 else cells
    table = np.asarray(cells.filled(np.nan))
    if (bad := np.isinf(table) if missing else ~np.isfinite(table)).any():
        row, column = np.argwhere(bad)[0]
        value = "masked" if np.ma.is_masked(cells[row, column]) else table[row, column]
        advice = "" if np.isinf(table[row, column]) else ", or fill it first with RotorImputer"
        raise InputError(f"{name}[{row}, {column}] is {value}; use a finite number{advice}")
    if width and table.shape[1] != width:
        raise InputError(f"{name} must have the shape (rows, {width}), not {np.shape(values)}")
    return table


def _ordinary_range(column: Floats) -> tuple[float, float]:
    """The least and the greatest value, without those that a wide gap cuts off: a few at either
    end, or any number of sentinels."""
    values = np.sort(column[~np.isnan(column)])
    if not len(values):
        return 0.0, 0.0
    usual = values[~np.isin(np.abs(values), _SENTINELS)]
    if len(usual) >= max(_FEWEST_FOR_OUTLIERS, len(values) / 2) and usual[0] < usual[-1]:
        first, last = usual[[0, -1]].tolist()
        gap = _OUTLIER_GAP * (last - first)
        values = values[(values >= first - gap) & (values <= last + gap)]
    halves, low, high = values / 2, 0, len(values) - 1  # halved, so that no difference overflows
    few = max(1, int(_OUTLIER_SHARE * len(values)))
    if len(values) >= _FEWEST_FOR_OUTLIERS and halves[few] < halves[-1 - few]:
        upper, lower = halves[-1 - few :], halves[few::-1]
        rises = np.diff(upper) / _OUTLIER_GAP > upper[:-1] - lower[0]
        falls = -np.diff(lower) / _OUTLIER_GAP > upper[0] - lower[:-1]
        high -= few - int(rises.argmax()) if rises.any() else 0
        low += few - int(falls.argmax()) if falls.any() else 0
    return values[low], values[high]


class Columns(NamedTuple):
    """How columns are scaled and, if a file held them, their names and their places there.

    Attributes:
        low, high: The range of each column's training values, without outliers.
        centre, gain: A unit carries (signal − centre)·gain, where a signal is ±1 at the ends of
            the range, and carries on beyond them.
        clamped: Signals stop at ±1, as they do for the inputs of a model of format version 1.
    """

    low: Floats
    high: Floats
    centre: Floats
    gain: Floats
    clamped: bool = False
    names: list[str] | None = None
    places: list[int] | None = None

    @classmethod
    def of(cls, table: Floats) -> "Columns":
        """The coding that takes each column's range to ±1."""
        low, high = np.reshape([_ordinary_range(column) for column in table.T], (-1, 2)).T
        return cls(low, high, np.zeros_like(low), np.ones_like(low))

    def standardised(self, table: Floats, weights: Floats, gain: float) -> "Columns":
        """The coding that takes each column's mean to 0, and its standard deviation to `gain`."""
        counted = self.within(table) * (weights / weights.max())[:, None]
        signals, total = np.where(counted > 0, self.to_signals(table), 0), counted.sum(axis=0)
        counted /= np.where(total > 0, total, 1)
        mean = (counted * signals).sum(axis=0)
        deviation = np.sqrt((counted * (signals - mean) ** 2).sum(axis=0))
        return self._replace(
            centre=mean, gain=gain / np.maximum(deviation, (1 + np.abs(mean)) / MOST_SCORE)
        )

    @property
    def _middle(self) -> Floats:
        return self.low + self.reach

    @property
    def reach(self) -> Floats:
        """Half of each range. The ends are halved first, so that no finite range overflows."""
        return self.high / 2 - self.low / 2

    def within(self, table: Floats) -> Bools:
        """Which cells lie in the range. A missing one does not."""
        return (table >= self.low) & (table <= self.high)

    def strays(self, table: Floats) -> Bools:
        """The rows that hold an outlier; or none, if that is common in this table."""
        rows = ~self.within(table).all(axis=1)
        return np.asarray(rows & (rows.sum() <= max(1, _MOST_SET_ASIDE * len(table))))

    def to_signals(self, table: Floats) -> Floats:
        """A constant column gives zeros."""
        most = 1 if self.clamped else _FARTHEST
        values = np.clip(table, self.low, self.high) if self.clamped else table
        with np.errstate(over="ignore"):
            signals = (values - self._middle) / np.where(self.reach > 0, self.reach, 1)
        return np.clip(signals, -most, most) * (self.reach > 0)

    def from_signals(self, signals: Floats) -> Floats:
        return self._middle + signals * self.reach

    def encode(self, table: Floats) -> Floats:
        return (self.to_signals(table) - self.centre) * self.gain

    def decode(self, coded: Floats) -> Floats:
        return self.from_signals(coded / self.gain + self.centre)

    def error(self, values: Floats, truth: Floats) -> float:
        """The mean absolute error, as a fraction of each column's range, or of 1 if it has none.

        Cells whose truth is missing do not count.
        """
        misses = np.abs(values / 2 - truth / 2) / np.where(self.reach > 0, self.reach, 0.5)
        return float(np.mean(misses[~np.isnan(truth)]))
