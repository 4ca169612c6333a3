"""Cores sized to a problem. Sizes go up in steps of four, so that compiled cores are reused."""

from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from quiesce._support.errors import InputError
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.params import MAX_BIAS_BITS, MAX_UNITS, MAX_WORDS, RotorCore, bits_for
from quiesce.golden.rotor.presets import SPIN_CORE

_LANES = 4
_STAGES = 512
_FINEST_GRID = 2**31 - 1
_WIDEST = 32


class Resolution(NamedTuple):
    """Into how many steps the `largest` coupling must be cut, for the couplings, or for these and
    the biases, all to be whole numbers of steps. None means more than any core has."""

    largest: float
    couplings: int | None
    coefficients: int | None


def whole_steps(ratios: Floats, count: int = 1) -> int | None:
    """The least multiple of `count` that makes all these whole."""
    while True:
        scaled = ratios * count
        ratios = ratios[np.abs(scaled - np.rint(scaled)) > 1e-14 * scaled]
        if not len(ratios):
            return count
        more = Fraction(ratios[0] * count).limit_denominator(_FINEST_GRID // count).denominator
        if more == 1:
            return None
        count *= more


def resolution(couplings: Floats, biases: Floats) -> Resolution:
    """The steps that would hold these exactly."""
    couplings, biases = np.abs(couplings), np.abs(biases).ravel()
    largest = float(couplings.max(initial=0) or biases.max(initial=0) or 1)
    if (least := couplings.min(initial=largest)) < largest / _FINEST_GRID:
        return Resolution(largest, None, None)
    count = 1 if least == largest else whole_steps(couplings / largest)
    if count is None or np.any((biases > 0) & (biases < largest / _FINEST_GRID)):
        return Resolution(largest, count, None)
    return Resolution(
        largest, count, whole_steps(biases[biases / 2**53 < largest] / largest, count)
    )


def require_size(units: int, dim: int) -> None:
    """Refuse a problem that no core holds."""
    if units * dim > MAX_UNITS:
        raise InputError(f"the limit is {MAX_UNITS} state components, not {units * dim}")


def standard_size(needed: int, least: int) -> int:
    return least << (bits_for(-(-max(needed, 1) // least)) + 1) // 2 * 2


def require_words(lengths: ArrayLike, copies: int = 1, spare: int = 0) -> int:
    """The words that `copies` of rows with these lengths take. Refuse more than any core has."""
    words = copies * int(np.maximum(1, -(-(np.asarray(lengths) + spare) // _LANES)).sum())
    if words > MAX_WORDS:
        raise InputError(
            f"the problem needs {words} words of {_LANES} couplings; the limit is {MAX_WORDS}"
        )
    return words


def widest(rows: int, sent_bits: int) -> int:
    """The most bits of a weight for which a bias still fits its record."""
    return min(_WIDEST, MAX_BIAS_BITS + 1 - sent_bits - bits_for(rows))


def ising_core(lengths: ArrayLike, steps: Resolution) -> RotorCore:
    """A core for spins whose rows have these lengths. It has 8- or 16-bit weights if these hold the
    problem exactly, or else the widest."""
    units = min(standard_size(np.size(lengths), 256), MAX_UNITS)
    words = standard_size(require_words(lengths), 4096)
    needed = steps.coefficients or _FINEST_GRID
    bits = next((n for n in (8, 16) if needed < (1 << (n - 1))), widest(units, 8))
    return replace(
        SPIN_CORE, units=units, words=words, weight_bits=bits, stages=_STAGES, lanes=_LANES
    )


def vector_core(lengths: ArrayLike, dim: int, precise: bool, fine: bool, scalar: bool) -> RotorCore:
    """A core for vectors whose rows have these lengths.

    `precise` states keep the rounding along a chain of thousands to a tenth of a degree; others
    have 16 bits, and are quicker. For `fine` couplings, weights take all the bits that they can.
    """
    require_size(count := np.size(lengths), dim)
    units = min(standard_size(count, 256), MAX_UNITS // dim)
    both = MAX_BIAS_BITS + 1 - bits_for(units * dim)  # the bits of a weight and a sent state
    spare = _LANES * (dim // 16)  # for idle words
    # Neighbours see every bit of a state: rounding it would favour some directions.
    bits = min(20 if precise and not fine else 16, max(both - 16, (both + 1) // 2))
    return RotorCore(
        dim=dim,
        units=units,
        words=standard_size(require_words(lengths, 1 if scalar else dim, spare), 4096),
        scalar=scalar,
        stages=_STAGES,
        lanes=_LANES,
        weight_bits=min(_WIDEST if fine or precise else 16, both - bits),
        state_bits=bits,
        sent_bits=bits,
        work_bits=20 if precise else 16,
        table_bits=8 if precise else 5,  # with relax near 2, its error keeps lengths oscillating
    )
