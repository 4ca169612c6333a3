"""The parameters of a KWTA core, and every width, gain and bound that follows from them."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from quiesce._support.errors import InputError
from quiesce.golden.core import Core
from quiesce.golden.kwta import timing

MAX_CAPACITY = 4096
MAX_RANKS = 256
MAX_DISTANCE = 64
MAX_ID_BITS = 64
MAX_DIGIT_BITS = 4  # a stage of the radix select has a counter for each value of its digit
WORD_BITS = 32  # a request's header, and each word of a reply
RANGE_BITS = 4  # `table_bits` divides x from -8 to 8 into segments
MAX_GAIN_SHIFT = 14  # the highest gain is 2**14
LEAST_RESET_SHIFT = 15  # a gain of 2**-15 is below λ_r at any capacity
DRIVE_RANGE_BITS = 2  # the common drive c runs from -2 to 2
SHIFT_RANGE_BITS = 3  # a step takes from -4 to 4 from every state


class Phase(IntEnum):
    """What one sweep over a list's neurons does."""

    RUN = 0  # an Euler step of equation (6)
    RESET = 1  # an Euler step with the inputs off and the gain below λ_r
    RELOAD = 2  # the patience has ended: each state becomes its key
    BISECT = 3  # tries one common mode for the equilibrium at infinite gain


class TableFormat(NamedTuple):
    """A tanh table of linear segments, whose input and output share a fraction."""

    fraction_bits: int
    table_bits: int

    @property
    def range_bits(self) -> int:
        """x runs from −8 to 8, or from −4 to 4 if tanh 4 rounds to 1."""
        return RANGE_BITS - (self.fraction_bits <= 9)

    @property
    def segment_bits(self) -> int:
        """Bits of the input that interpolate within a segment."""
        return self.fraction_bits + RANGE_BITS - self.table_bits

    @property
    def address_bits(self) -> int:
        return self.table_bits - RANGE_BITS + self.range_bits


@dataclass(frozen=True, kw_only=True)
class KwtaCore(Core):
    """A K-winners-take-all core. No choice of these changes a winner, only time and area.

    It has one or more of a radix select, a ranker and the paper's network. The network has
    a = 1/4, p = −3/4, δ = 1/4 and ℓ = s = 1. With C the capacity, it stops at ε = 1/4C, and its
    gain is λ = 4C unless a request names another.

    capacity        The longest list that is held whole. A longer stream passes in such blocks.
    key_bits        Bits in a key.
    keys_per_beat   Keys in a beat of the input stream, and in a clock of the radix select.
    radix_select    Whether the radix select, which is the fast schedule, is built.
    fast_patience   Its stages, over which it spreads a key's bits, up to four in each.
    slots           Lists that may wait in the core.
    ranks           The largest K that is ranked, or picked from a stream. 0 leaves the ranker out.
    id_bits         Bits in the ID that comes with each key. 0 leaves IDs out.
    tkeep           Whether the input has a byte mask, for a short last beat.
    reply_bytes     Bytes in a beat of the output stream: 4, or up to a whole record.
    threshold       Whether a request may give a threshold that winners must reach.
    distance        The farthest that a request may look for local maxima. 0 leaves that out.
    skip_nans       Whether a request may have its NaNs skipped.
    invalid_bit     Whether each key has a bit that marks it invalid.
    paper           Whether the network, which is the paper schedule, is built.
    soft            Whether the soft output is built.
    lanes           Neurons updated in a clock, by the network and by the soft output.
    fraction_bits   Fraction bits of the network's tanh table.
    table_bits      That table has 2**table_bits linear segments from −8 to 8.
    paper_patience  How long the network may run, in coarsest steps.
    """

    kind = "kwta"
    position_bits: ClassVar[int] = WORD_BITS

    capacity: int = 64
    key_bits: int = 16
    keys_per_beat: int = 1
    radix_select: bool = True
    fast_patience: int = 4
    slots: int = 8
    ranks: int = 0
    id_bits: int = 0
    tkeep: bool = False
    reply_bytes: int = 4
    threshold: bool = False
    distance: int = 0
    skip_nans: bool = False
    invalid_bit: bool = False
    paper: bool = True
    soft: bool = False
    lanes: int = 1
    fraction_bits: int = 9
    table_bits: int = 7
    paper_patience: int = 256

    def __post_init__(self) -> None:
        self._require_power_of_two("capacity", 4, MAX_CAPACITY)
        self._require_range("key_bits", 2, WORD_BITS)
        self._require_power_of_two("keys_per_beat", 1, min(WORD_BITS, self.capacity))
        self._require_range("fast_patience", 1, 64)
        self._require_power_of_two("slots", 2, 64)
        self._require_range("ranks", 0, min(MAX_RANKS, self.capacity))
        self._require_range("id_bits", 0, MAX_ID_BITS)
        self._require_power_of_two("reply_bytes", 4, self.record_bytes)
        self._require_range("distance", 0, min(MAX_DISTANCE, self.capacity))
        self._require_power_of_two("lanes", 1, min(64, self.capacity))
        self._require_range("fraction_bits", 4, 18)
        self._require_range("table_bits", 3, min(12, self.fraction_bits + RANGE_BITS))
        self._require_range("paper_patience", 1, 1024)
        if self.tkeep and self.keys_per_beat * self.entry_bytes < self.in_bytes:
            least = self.in_bytes // self.entry_bytes
            raise InputError(f"tkeep needs a beat full of keys: make keys_per_beat {least} or more")
        if self.ranker_only and not self.ranks:
            raise InputError("a core needs radix_select, paper or ranks")
        if self.ranker_only and (self.keys_per_beat > 1 or self.soft):
            raise InputError("keys_per_beat above 1, and soft, need radix_select or paper")

    # The packets.

    @property
    def key_bytes(self) -> int:
        """Bytes that a key takes in a request, with its invalid bit: 1, 2, 4 or 8."""
        return _bytes_for(self.key_bits + self.invalid_bit)

    @property
    def entry_bytes(self) -> int:
        """Bytes from one key to the next. An ID takes the upper half, as in a C struct."""
        return 2 * max(self.key_bytes, _bytes_for(self.id_bits)) if self.id_bits else self.key_bytes

    @property
    def record_bytes(self) -> int:
        return 16 if self.id_bits > WORD_BITS else 8

    @property
    def in_bytes(self) -> int:
        return max(WORD_BITS // 8, self.keys_per_beat * self.entry_bytes)

    @property
    def out_bytes(self) -> int:
        return self.reply_bytes

    @property
    def short_beats(self) -> bool:
        return self.tkeep

    @property
    def longest(self) -> int:
        """The most keys in one request."""
        return 1 << self.position_bits if self.ranks else self.capacity

    # What is built.

    @property
    def ranker_only(self) -> bool:
        """Whether every key goes straight to the ranker."""
        return not (self.radix_select or self.paper)

    @property
    def filters(self) -> bool:
        """Whether some of a list's keys may be left out of the contest."""
        return self.threshold or self.distance > 0 or self.skip_nans or self.invalid_bit

    @property
    def reads_settings(self) -> bool:
        return self.paper or self.threshold or self.distance > 0 or self.skip_nans

    @property
    def index_bits(self) -> int:
        return self.capacity.bit_length() - 1

    @property
    def beat_bits(self) -> int:
        """Bits of a key's place in its beat."""
        return self.keys_per_beat.bit_length() - 1

    @property
    def lane_bits(self) -> int:
        return self.lanes.bit_length() - 1

    @property
    def beats(self) -> int:
        """Beats in a full block."""
        return self.capacity // self.keys_per_beat

    @property
    def rows(self) -> int:
        """Clocks in a sweep of the lanes over a full list."""
        return self.capacity // self.lanes

    def rows_for(self, length: int) -> int:
        """The same for a list of so many keys, in whole beats."""
        return -(-(length + -length % self.keys_per_beat) // self.lanes)

    @property
    def digits(self) -> list[int]:
        """The bits of a key that each stage of the radix select settles, from the top."""
        size = min(-(-self.key_bits // self.fast_patience), MAX_DIGIT_BITS)
        return [min(size, left) for left in range(self.key_bits * self.radix_select, 0, -size)]

    # The soft output.

    @property
    def soft_table(self) -> TableFormat:
        """Fine enough that the rounding of a whole list's weights adds up to about 0.001."""
        return TableFormat(self.index_bits + 9, 7)

    @property
    def soft_fraction(self) -> int:
        """Fraction bits of key/T. The table's input, (key − θ)/2T, has one more."""
        return self.soft_table.fraction_bits - 1

    @property
    def soft_steps(self) -> int:
        """Bisections that take θ from within 16T of the K-th key to its last bit."""
        return self.soft_fraction + RANGE_BITS

    # The network.

    @property
    def interleaved(self) -> bool:
        """With a lane for each neuron, lists take turns, one in each clock."""
        return self.rows == 1

    @property
    def network_slots(self) -> int:
        """Lists in the network. To find local maxima, a block needs the start of the next."""
        return self.slots if self.interleaved else 1 + (self.distance > 0)

    @property
    def paper_table(self) -> TableFormat:
        return TableFormat(self.fraction_bits, self.table_bits)

    @property
    def gain_shift(self) -> int:
        """The default gain is λ = 2**gain_shift."""
        return self.index_bits + 2

    @property
    def finest_shift(self) -> int:
        """The finest step is hλ = 2**-finest_shift, at which plain Euler steps are stable."""
        return max(self.index_bits, 6)

    @property
    def state_fraction(self) -> int:
        """Fraction bits of x = λu: enough for a key in [−1/4, 1/4), ¾Σv and the finest step."""
        return max(self.key_bits + 1, self.fraction_bits + 2, self.finest_shift + 11)

    @property
    def state_bits(self) -> int:
        """x is clipped to the table's range."""
        return self.state_fraction + self.paper_table.range_bits

    @property
    def key_shift(self) -> int:
        """The place of a key's lowest bit in the state."""
        return self.state_fraction - self.key_bits - 1

    @property
    def output_shift(self) -> int:
        """The place of the table's lowest bit in the state."""
        return self.state_fraction - self.fraction_bits

    @property
    def settle_bits(self) -> int:
        """ε = 2**-settle_bits: an output has settled when that many of its top bits agree."""
        return min(self.index_bits + 2, self.fraction_bits)

    @property
    def slope_bits(self) -> int:
        """Fraction bits of 1 − |v|, which stands for half of tanh's slope."""
        return min(self.index_bits, self.fraction_bits)

    @property
    def reset_shift(self) -> int:
        """The reset's gain is 2**-reset_shift: so low that one bit of v rounds to a state of 0."""
        return max(LEAST_RESET_SHIFT, self.output_shift + 1)

    @property
    def probe_bits(self) -> dict[str, int]:
        """Each probe's width. The first is the strobe, for a row of neurons."""
        return {
            "probe_row": 1,
            "probe_phase": max(Phase).bit_length(),
            "probe_slot": max(1, (self.network_slots - 1).bit_length()),
            "probe_x": self.lanes * self.state_bits,
            "probe_v": self.lanes * (self.fraction_bits + 1),
        }

    @cached_property
    def reset_steps(self) -> int:
        """Steps that take any state to exactly zero.

        Follows an interval [−below, above] that holds every v, in units of the table's lowest bit,
        through x = λ(v − ¾Σv), rounded as the hardware rounds it, and |v| ≤ |x|.
        """
        unit, half, steps = self.output_shift, 1 << (self.reset_shift - 1), 0
        lowest, highest = -1 << self.state_fraction, 1 << self.state_fraction

        def step(own: int, others: int) -> int:
            common = (3 * self.capacity * (others >> unit) << (unit - 2)) >> self.reset_shift
            return (((own >> unit << unit) + half) >> self.reset_shift) - common

        while lowest or highest:
            lowest, highest, steps = step(lowest, highest), step(highest, lowest), steps + 1
        return steps

    def step_bound(self, schedule: str | None = None, step: float = 1) -> int:
        """No list that fits takes more steps than this. On the fast schedule, each takes this."""
        if self.schedule(schedule) == "fast":
            return len(self.digits)
        return round(self.paper_patience / step) + self.key_bits + 2

    def schedule(self, wanted: str | None) -> str:
        """The schedule that a list takes. A core with no radix select has no choice."""
        return "paper" if self.paper and (wanted == "paper" or not self.radix_select) else "fast"

    def latency(self, length: int, steps: int, schedule: str | None = None) -> int:
        """Clocks from a lone list's first beat to the last beat of its mask."""
        return timing.mask_clocks(self, length, steps, self.schedule(schedule))

    def datasheet(self) -> dict[str, Any]:
        from quiesce.golden.kwta.packets import WEIGHT_FRACTION_BITS, layout

        formats = {"key": {"bits": self.key_bits, "bytes": self.key_bytes}}
        if self.invalid_bit:
            formats["key"]["invalid_bit"] = 8 * self.key_bytes - 1
        if self.id_bits:
            formats["id"] = {"bits": self.id_bits, "offset": self.entry_bytes // 2}
        if self.paper:
            formats["state"] = {"bits": self.state_bits, "fraction_bits": self.state_fraction}
            formats["output"] = {
                "bits": self.fraction_bits + 1,
                "fraction_bits": self.fraction_bits,
            }
        if self.soft:
            formats["weight"] = {"bits": WORD_BITS, "fraction_bits": WEIGHT_FRACTION_BITS}
        return {"formats": formats, "packets": layout(self), "latency": timing.datasheet(self)}


def _bytes_for(bits: int) -> int:
    return 1 << ((bits - 1) // 8).bit_length()


_PAPER = KwtaCore(radix_select=False, slots=2, fraction_bits=8, table_bits=12, paper_patience=46)

PRESETS: dict[str, Core] = {
    "kwta": KwtaCore(),
    "kwta-stream": KwtaCore(
        capacity=1024,
        keys_per_beat=8,
        fast_patience=6,
        slots=32,
        soft=True,
        lanes=8,
        fraction_bits=13,
    ),
    "kwta-wide": KwtaCore(
        capacity=1024,
        keys_per_beat=16,
        fast_patience=8,
        slots=32,
        ranks=64,
        tkeep=True,
        reply_bytes=8,
        paper=False,
    ),
    "kwta-paper": _PAPER,
    "kwta-parallel": replace(_PAPER, keys_per_beat=4, slots=64, lanes=64),
    "kwta-small": KwtaCore(capacity=16, radix_select=False, paper=False, ranks=16, reply_bytes=8),
}
