"""What the bit-true kernels work on: a core's format, and the memories of a batch of reads.

Arrays hold one row for each state component and one column for each read; or, with `components`, a
row for each unit and a column for each component. The kernels view the columns as one vector
(`lanes.in_lanes`), so they index it by 0 and choose with `where`. Numba widens scalars to 64 bits;
the casts to 32 change no value.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quiesce.golden.rotor.quantise import Ints, Longs


class Formats(NamedTuple):
    """The fields of a RotorCore that the arithmetic depends on."""

    dim: int
    parallel: int
    state_bits: int
    sent_bits: int
    work_bits: int
    table_bits: int
    direct: int


class Components(NamedTuple):
    """What a kernel needs when its lanes hold one unit's components, and not reads."""

    dim: int
    numbers: Ints  # (1, dim): 0, 1, 2 …
    signs: NDArray[Any]  # two rows: 1 for each that couplings act on; and −1, 1, −1, 1 … for those
    noisy_stages: int  # up to the last with dither. Nothing sees the generators after it.


class Batch(NamedTuple):
    """The memories of several reads, and scratch space for one unit."""

    states: NDArray[Any]  # (rows, reads)
    before: NDArray[Any]  # the states one sweep earlier
    sent: NDArray[Any]  # the states as the neighbours see them
    noise: NDArray[np.uint32]  # (parallel, reads): the dither generators
    sums: NDArray[Any]  # (dim, reads)
    targets: NDArray[Any]  # (dim, reads): f(U)
    levels: Ints  # (reads,): each read's noise level
    signs: NDArray[np.int8]  # (rows, reads): ±1, as they were last judged
    kept: NDArray[np.int8]  # the best signs, once a read has an energy
    energies: Longs  # (reads,): of the kept signs, or NO_ENERGY
    goals: Longs  # (reads,): once its energy is at or below this, a read keeps no other signs
    stages: Ints | None  # (stages, columns, reads), if the reads have their own
    biases: NDArray[Any] | None  # (rows, reads), likewise
    components: Components | None = None


class Playing(NamedTuple):
    """The stage that is playing. All but the first three may be vectors, with a value a read."""

    number: int
    rule: int
    hardens: bool  # whether any read ends its move on a sign
    beta: Any
    exponent: Any
    relax: Any
    momentum: Any
    mask: Any  # the bits of dither
    samples: Any  # not 0 where a read samples
