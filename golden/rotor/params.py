"""The parameters of a rotor core, and the widths and latencies that follow."""

import dataclasses
from typing import Any, ClassVar

from quiesce._support.errors import InputError
from quiesce.golden.core import Core
from quiesce.golden.rotor.dense import formats as dense

GAIN_FRACTION = 4  # a unit's gain is (1 + mantissa/16)·2^exponent
EXPONENT_BITS = 8  # of a gain, and of 1/T
STEP_FRACTION = 4  # over-relaxation and momentum count in sixteenths
RELAX_BITS = 6
MOMENTUM_BITS = 4
DITHER_BITS = 4  # the field holds the number of random bits, 0 to 15
REPEAT_BITS = 16
SHIFT_BITS = 4  # a row's share of the energy is divided by 2^shift
LEVEL_BITS = 2  # a read's noise level is the top bits of its seed
HOTTEST = (1 << LEVEL_BITS) - 1
NO_ENERGY = 2**63 - 1  # the energy of a read that has kept no state
WAIT_BITS = 6
RAM_CLOCKS = 2  # from an address to a RAM's output register
START_CLOCKS = 3  # from a sweep's start to its first word
MOVE_CLOCKS = 4  # from f(U) to the new state
GUARD_BITS = 2  # kept below the direct table's step until the field has been scaled
SEED_STRIDE = 0x9E3779B9  # added to the seed for each further read
SEED_SPREAD = 0x85EBCA6B  # times p, and XORed into the seed, for update unit p
MAX_DIM = 64
MAX_UNITS = 1 << 22
MAX_WORDS = 1 << 24
MAX_BIAS_BITS = 48
MAX_WIDTH, MAX_CONTEXTS, MAX_BATCH = 64, 64, 256
MAX_CONSTRAINTS, MAX_COEFFICIENT_BITS, MAX_CONSTRAINED_SENT_BITS = 1 << 20, 30, 8
FORCE_BITS = 32  # a unit's forces, and its field less them, wrap at this width
EXACT_HEADROOM = 12  # bits of a constraint's exact sum, beyond a coefficient's
OPERAND_BITS = 18  # of an ECP5's multiplier
COLUMNS, SKIP_BITS = 4, 3  # of packed slots; see `SparseLayout._items`
ASSIGN_CLOCKS = RAM_CLOCKS + 1  # beyond one for each read, to give a batch's reads their stages

# Clocks in the constraint unit
ASK_CLOCKS = 2  # from a term's own state to the address of its constraint
FORCE_CLOCKS = 11  # from that state to the sum of its row's forces
COST_CLOCKS = 3  # from a row's sum to the same in the forces' units
REPLAY_CLOCKS = 5  # from a new state until its first constraint can be read again
REVIEW_CLOCKS = 8  # of a context's review, beyond one for each constraint
REVIEW_END_CLOCKS = 3  # from the last context's review to the end of the sweep


def bits_for(count: int) -> int:
    """Bits in an index of `count` things."""
    return (count - 1).bit_length()


@dataclasses.dataclass(frozen=True, kw_only=True)
class RotorCore(Core):
    """A rotor core: V ← V + relax·(f(U) − V) + momentum·(V − V_before) + dither, unit by unit.

    Component k of unit i is *row* i·dim + k of one matrix, which the core stores in words.

    Attributes:
        dim: Components of a rotor.
        units: The most rotors that the core holds.
        words: Depth of the memory of couplings.
        stages: The most entries in a temperature schedule.
        parallel: Update units for each read, that is, rotors updated at once.
        lanes: How many of a row's couplings a word holds.
        weight_bits: The widest coupling. Each unit's gain places its binary point.
        state_bits: Width of a state component, which lies in (−1, 1).
        sent_bits: How many of those bits the neighbours see.
        work_bits: Width of the activation's multipliers.
        table_bits: log₂ of the activation table's entries per octave of |U|²; with `direct`,
            log₂ of all its entries.
        direct: For dim = 1, read tanh straight from a table of U in [−8, 8). It is coarser than
            the general activation, and far smaller.
        keeper: Add what a search among spins needs: the best state met and its energy, the rules
            that give signs, and noise that differs from read to read.
        constraints: The most linear constraints; 0 leaves the constraint unit out.
        coefficient_bits: Width of a constraint's coefficient.
        dense: Store all couplings, in square tiles, with a word for each bit of a tile's weights.
            Otherwise a word lists some neighbours of `parallel` rows. It needs `direct`.
        banks: Lane n reads only the update units p with p = n modulo this, so it needs that much
            less RAM. A row takes the words that its fullest bank needs.
        scalar: Store one real or complex coupling for a pair of units, and not a block.
        packed: Add the requests that load a sparse network without its empty slots.
        width: Reads that run side by side, each in a channel with its own update units.
        interleave: The most groups of `width` reads that take turns in the pipeline. Each is a
            context, and they share the memories of states. Neither field changes a read's bits.
        read_stages: Each read of a batch may have stages of its own.
        read_biases: Each may have biases of its own.
        learning: Add the learning unit. The fields below matter only then.
        links: The most weights that it learns.
        pattern_words: Its memory for patterns, in state components.
        curve: Its memory for the error curve: the most epochs in one request.
    """

    kind: ClassVar[str] = "rotor"
    speed_fields = ("banks", "packed", "read_stages", "read_biases", "interleave", "width")

    dim: int = 2
    units: int = 64
    words: int = 1024
    stages: int = 128
    parallel: int = 1
    lanes: int = 1
    weight_bits: int = 16
    state_bits: int = 16
    sent_bits: int = 16
    work_bits: int = 16
    table_bits: int = 5
    direct: bool = False
    keeper: bool = False
    dense: bool = False
    banks: int = 1
    scalar: bool = False
    packed: bool = False
    width: int = 1
    interleave: int = 1
    read_stages: bool = False
    read_biases: bool = False
    constraints: int = 0
    coefficient_bits: int = 16
    learning: bool = False
    links: int = 1024
    pattern_words: int = 16384
    curve: int = 2048

    def __post_init__(self) -> None:
        self._require_range("dim", 1, MAX_DIM)
        self._require_power_of_two("parallel", 1, 16)
        self._require_range("units", 2 * self.parallel, MAX_UNITS // self.dim)
        if self.units % self.parallel:
            raise InputError(f"units must be a multiple of parallel, {self.parallel}")
        self._require_range("words", max(2, self.dim), MAX_WORDS)
        self._require_range("stages", 4, 4096)
        self._require_range("lanes", 1, dense.MAX_LANES if self.dense else 64)
        self._require_range("weight_bits", 2, 32)
        if self.dense:
            dense.check(self)
        self._check_layout()
        self._check_batch()
        self._require_range("state_bits", 4, 20)
        self._require_range("sent_bits", 2, self.state_bits)
        self._require_range("work_bits", max(8, self.state_bits - 2), 20)
        if self.direct:
            if self.dim != 1:
                raise InputError(f"direct needs dim = 1, not {self.dim}")
            self._require_range("table_bits", 5, min(12, 29 - self.work_bits))
        else:
            self._require_range("table_bits", 1, min(8, self.work_bits - 4))
        if self.bias_bits > MAX_BIAS_BITS:
            raise InputError(
                f"a row's sum would need {self.bias_bits} bits, above {MAX_BIAS_BITS}: "
                "lower weight_bits, sent_bits or units"
            )
        self._require_range("constraints", 0, MAX_CONSTRAINTS)
        if self.constraints:
            if not (self.direct and self.keeper and self.parallel == 1):
                raise InputError("constraints need direct = true, keeper = true and parallel = 1")
            self._require_range("constraints", 2, MAX_CONSTRAINTS)
            self._require_range("words", 4, MAX_WORDS)
            self._require_range("sent_bits", 2, MAX_CONSTRAINED_SENT_BITS)
            self._require_range("coefficient_bits", 2, MAX_COEFFICIENT_BITS)
        if self.learning:
            if self.keeper:
                raise InputError("a core has a keeper or a learning unit, not both")
            self._require_range("weight_bits", 2, 24)
            if self.batch > 1 or self.scalar:
                raise InputError("a learning unit needs width = 1, interleave = 1 and no scalar")
            self._require_range("dim", 2, 16)
            self._require_range("parallel", 1, 1)
            self._require_range("units", 3, 4096 // self.dim)
            # The least sizes hold a machine of three units, and two patterns.
            words = max(self.depth, 2 * self.dim * -(-2 * self.dim // self.lanes))
            self._require_range("words", words, (1 << 20) >> bits_for(self.lanes))
            self._require_range("links", 3 * self.dim**2, 1 << 19)
            self._require_range("pattern_words", 4 * self.dim, 1 << 24)
            self._require_range("curve", 4, 1 << 16)

    def _check_layout(self) -> None:
        self._require_power_of_two("banks", 1, self.parallel)
        if self.lanes % self.banks:
            raise InputError(f"lanes must be a multiple of banks, {self.banks}")
        if self.dense and (self.banks > 1 or self.packed):
            raise InputError("banks and packed belong to the sparse layout, and need dense = false")
        if self.scalar and (self.dim < 2 or self.dim & (self.dim - 1)):
            raise InputError(f"scalar needs a dim of 2, 4, 8 and so on, not {self.dim}")

    def _check_batch(self) -> None:
        self._require_power_of_two("width", 1, MAX_WIDTH)
        most = MAX_BATCH // (2 if self.dense else 1)  # a SHAPE has a bit less for it
        self._require_power_of_two("interleave", 1, min(MAX_CONTEXTS, most // self.width))
        if self.interleave > 1 and self.dim > 1:
            raise InputError(f"interleave above 1 needs dim = 1, not {self.dim}")
        if (self.read_stages or self.read_biases) and not (self.batch > 1 and self.keeper):
            raise InputError(
                "read_stages and read_biases need keeper = true, and width or interleave above 1"
            )

    @property
    def batch(self) -> int:
        """The most reads that run together."""
        return self.width * self.interleave

    def contexts(self, reads: int) -> int:
        """The contexts that a batch of this many reads takes."""
        return -(-reads // self.width)

    @property
    def repeats(self) -> int:
        """Rows that share each stored one."""
        return self.dim if self.scalar else 1

    @property
    def packs(self) -> bool:
        """Whether the core takes packed loads. Constraints can come in no other way."""
        return self.packed or self.constraints > 0

    @property
    def source_bits(self) -> int:
        """Width of a stored slot's source."""
        return bits_for(self.rows) - bits_for(self.banks)

    @property
    def column_bits(self) -> int:
        """Width of a lane's number within its column of a packed load."""
        return bits_for(-(-self.parallel * self.lanes // COLUMNS))

    @property
    def partial_bits(self) -> int:
        """Width of the sum of one word's products, in a sparse core."""
        return self.weight_bits + self.sent_bits - 1 + bits_for(self.lanes)

    @property
    def shared_products(self) -> int:
        """Channels whose states fit one operand of a multiplier, `partial_bits` apart."""
        return min(self.width, 2) if self.partial_bits + self.sent_bits <= OPERAND_BITS else 1

    @property
    def rows(self) -> int:
        """The most state components."""
        return self.units * self.dim

    @property
    def depth(self) -> int:
        """Addresses in a state memory. Each holds `parallel` rows."""
        return self.rows // self.parallel

    @property
    def room(self) -> int:
        """Addresses in a state memory, which the contexts share."""
        if self.dense and self.interleave > 1:
            return 1 << dense.room_bits(self)
        return self._shared(self.depth)

    @property
    def constraint_room(self) -> int:
        """Likewise for the memories of the constraints' sums."""
        return self._shared(self.constraints)

    def _shared(self, size: int) -> int:
        return 1 << bits_for(max(size, self.interleave)) if self.interleave > 1 else size

    @property
    def deepest(self) -> int:
        """Addresses in the deepest memory."""
        learnt = (self.links, self.pattern_words) if self.learning else ()
        items = self.words << self.column_bits if self.packs else self.words
        return max(items, self.depth, self.stages, self.constraints, *learnt)

    @property
    def bias_bits(self) -> int:
        """Width of a bias, which can outweigh a full row of couplings."""
        return self.weight_bits + self.sent_bits - 1 + bits_for(self.rows)

    @property
    def sum_bits(self) -> int:
        """Width of the accumulator: the worst case, so it never overflows."""
        return self.bias_bits + 1

    @property
    def field_bits(self) -> int:
        """Width of what the activation takes: a row's sum, less the forces of any constraints."""
        return max(self.sum_bits, FORCE_BITS) if self.constraints else self.sum_bits

    @property
    def dither_lead(self) -> int:
        """Clocks by which a unit draws its dither early, so that it can join the table's entry."""
        return 4 if self.constraints else 0

    @property
    def shift_bits(self) -> int:
        """Width of a row's shift. Narrow weights have no use for the longest ones."""
        return SHIFT_BITS - (self.weight_bits < 8)

    @property
    def energy_bits(self) -> int:
        """Width of the keeper's energy: all the rows' sums, each with its bias twice."""
        return min(62 if self.constraints else 64, self.sum_bits + 1 + bits_for(self.rows))

    @property
    def energy_beats(self) -> int:
        """Beats that a 64-bit energy takes in a reply."""
        return -(-8 // self.out_bytes)

    @property
    def error_bits(self) -> int:
        """Width of the learning unit's sum of errors over the patterns."""
        return self.state_bits + bits_for(self.pattern_words)

    @property
    def weight_limit(self) -> int:
        return (1 << self.weight_bits - 1) - 1

    @property
    def state_limit(self) -> int:
        return (1 << self.state_bits - 1) - 1

    @property
    def sent_limit(self) -> int:
        return (1 << self.sent_bits - 1) - 1

    @property
    def state_bytes(self) -> int:
        """Bytes of a state component in a reply: 1, 2 or 4."""
        return 1 << bits_for(-(-self.state_bits // 8))

    @property
    def in_bytes(self) -> int:
        return 8

    @property
    def out_bytes(self) -> int:
        return max(4, self.parallel * self.state_bytes)

    @property
    def lane_ram_bits(self) -> int:
        """Bits in the lanes' slots and copies of the states: most of a large core's RAM."""
        if self.dense:
            return self.words * self.lanes**2
        slots = self.words * (self.weight_bits + bits_for(self.rows))
        states = self.width * self.rows * self.sent_bits // self.banks
        return self.parallel * self.lanes * (slots + states)

    @property
    def activation_latency(self) -> int:
        """Clocks from a unit's last sum to the first component of f(U)."""
        if self.constraints:  # the dither is added to the table's entry, in one more
            return self.penalty_latency + 8
        return 7 if self.direct else 15 + self.dim

    @property
    def far(self) -> int:
        """Extra clocks on a long wire: these cores' RAMs lie all over the chip."""
        return int(self.parallel > 1 or self.width > 1 or self.scalar)

    @property
    def peek_latency(self) -> int:
        """Clocks from a state's address to the reply."""
        return RAM_CLOCKS + self.far

    @property
    def sum_latency(self) -> int:
        """Clocks from a word's issue until the layout of couplings gives its sums."""
        if self.dense:
            return dense.sum_latency(self)
        parting = self.shared_products > 1
        return self.state_latency + self.far + 1 + bits_for(self.lanes) + parting

    @property
    def source_latency(self) -> int:
        """Clocks from a word's issue until its slots name the states to read."""
        return 1 + RAM_CLOCKS + self.far

    @property
    def state_latency(self) -> int:
        """Clocks from a word's issue until its lanes have those states."""
        return self.source_latency + RAM_CLOCKS + self.far

    @property
    def update_latency(self) -> int:
        """Clocks from a unit's last sums until its last new state is sent."""
        return 1 + self.activation_latency + (self.dim - 1) + MOVE_CLOCKS + 1

    @property
    def lag(self) -> int:
        """The fewest clocks from a unit's last word to a word that reads its new state."""
        if self.dense:
            return dense.lag(self)
        writing = 2  # a clock to reach the lanes' copies, and one to store
        return self.sum_latency + self.update_latency + writing - self.source_latency

    @property
    def penalty_latency(self) -> int:
        """Clocks from a row's whole sum until the forces of its constraints have joined it."""
        return max(self.state_latency + FORCE_CLOCKS - (self.sum_latency + 1), COST_CLOCKS) + 1

    @property
    def term_lag(self) -> int:
        """The fewest clocks from a unit's last word to one that reads its first constraint."""
        replayed = self.sum_latency + self.update_latency + REPLAY_CLOCKS
        return replayed - (self.state_latency + ASK_CLOCKS)

    @property
    def sweep_overhead(self) -> int:
        """Clocks that a sweep takes beyond its words and their waits."""
        return START_CLOCKS + self.sum_latency + self.update_latency + 1

    def datasheet(self) -> dict[str, Any]:
        from quiesce.golden.rotor.records import describe  # it imports this module

        searching = {
            "recall": "as a restart",
            "judging": "for each context, a sweep with no waits and two restarts",
            "search": f"as a run, with {self.energy_beats} more clocks a read",
        }
        constrained = {
            "term_lag": self.term_lag,
            "review": f"contexts * (constraints + {REVIEW_CLOCKS}) + "
            f"{REVIEW_END_CLOCKS + 1} clocks",
            "constrained": "a review begins a batch; every sweep is a whole one, and is followed "
            "by a clock for each term of the last unit and by a review, in place of judging",
        }
        assigning = {"stage": f"its sweeps + the batch's reads + {ASSIGN_CLOCKS} clocks"}
        return {
            "formats": {
                "state": f"signed, {self.state_bits} bits, {self.state_bits - 1} fractional",
                "weight": f"signed integer, {self.weight_bits} bits",
                "bias": f"signed integer, {self.bias_bits} bits",
                "sum": f"bias + sum of weight * (state rounded to {self.sent_bits} bits)",
                "gain": "(1 + mantissa/16) * 2^exponent",
                "beta": f"mantissa * 2^exponent; bit {self.work_bits - 2} is the mantissa's top 1",
                "field": "U = sum * gain * beta",
            },
            "packets": describe(self),
            "latency": {
                "load": "one clock a beat, and 3 more a packet",
                "sweep": f"contexts * {self.repeats} * words + waits + "
                f"{self.sweep_overhead} clocks",
                "restart": f"contexts * (addresses + {self.sweep_overhead}) clocks",
                "batch": "a clock for each of its reads, and its stages",
                "read": f"addresses + {self.peek_latency + 1} clocks, after its batch",
                "run": "its batches and its reads + 5 clocks",
                "room": self.room,
                **(assigning if self.read_stages else {}),
                **(searching if self.keeper else {}),
                "lag": self.lag,
                **(constrained if self.constraints else {}),
                **(dense.latencies(self) if self.dense else {}),
            },
        }
