"""Bounded whole numbers as bits: value = low + digits·x."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from quiesce._support.errors import InputError
from quiesce.annealing.constrained.entries import lengths
from quiesce.annealing.sizing import require_size
from quiesce.golden.rotor.network import Floats
from quiesce.programs.program import Program

MAX_SPAN = 2**24
_TOP_DIGITS = 4  # the largest digit is about this share of the span, so a value has many spellings


class Encoding(NamedTuple):
    lows: Floats  # (variables,)
    digits: sparse.csr_array  # (variables, bits), each row from its largest digit down

    def values(self, bits: np.ndarray) -> Floats:
        """The variables in each read."""
        return self.lows + (self.digits @ bits.T).T

    def bits(self, values: Floats) -> np.ndarray:
        """Bits that spell each read's variables, or the nearest values within their bounds."""
        left, digits = np.rint(values) - self.lows, self.digits
        bits, counts = np.zeros((len(values), digits.shape[1]), bool), lengths(digits)
        for place in range(counts.max(initial=0)):
            variables = np.flatnonzero(counts > place)
            at = digits.indptr[variables] + place
            bits[:, at] = left[:, variables] >= digits.data[at]
            left[:, variables] -= bits[:, at] * digits.data[at]
        return bits


def digits_of(span: int) -> list[int]:
    """Equal digits and powers of two, whose sums are exactly the numbers from 0 to `span`."""
    top = max(1, span // _TOP_DIGITS)
    powers = [1 << n for n in range(top.bit_length() - 1)]
    top = 1 << len(powers)
    count, rest = divmod(span - sum(powers), top)
    return sorted(powers + [top] * count + [rest] * (rest > 0), reverse=True)


def encode(program: Program) -> Encoding:
    """Bits for a program's integers. A fixed one has none."""
    lows, highs = program.lows, program.highs
    if (wide := highs - lows > MAX_SPAN).any():
        at = int(wide.argmax())
        raise InputError(
            f"the variable {program.variable(at)!r} may lie anywhere from {lows[at]:z.0f} to "
            f"{highs[at]:z.0f}; give it bounds at most {MAX_SPAN:,} apart, and as close as you can"
        )
    spans, kinds = np.unique((highs - lows).astype(int), return_inverse=True)
    spelt = [digits_of(span) for span in spans.tolist()]
    sizes = np.array([len(digits) for digits in spelt], int)
    starts = np.append(0, np.cumsum(sizes[kinds]))
    require_size(int(starts[-1]), 1)
    table = np.array([digit for digits in spelt for digit in digits], float)
    shifts = np.repeat((np.cumsum(sizes) - sizes)[kinds] - starts[:-1], sizes[kinds])
    bits = np.arange(starts[-1])
    return Encoding(
        lows, sparse.csr_array((table[bits + shifts], bits, starts), (len(lows), len(bits)))
    )
