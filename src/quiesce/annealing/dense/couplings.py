"""Dense couplings, and their way onto a core: rounded, measured and cut into blocks."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quiesce._support.jit import compiled
from quiesce.annealing import schedules
from quiesce.annealing.dense.blocks import safe_blocks, weak_order
from quiesce.annealing.dense.matrix import Matrix, Rounded
from quiesce.annealing.options import Options
from quiesce.annealing.plan import TIE, Plan, Rounding, largest_biases, require_near, typical_biases
from quiesce.annealing.schedules import Measures, scrambled
from quiesce.annealing.sizing import standard_size, widest
from quiesce.golden.rotor.dense import formats, tiling
from quiesce.golden.rotor.dense.blocks import Blocks
from quiesce.golden.rotor.dense.fixed import DenseNetwork
from quiesce.golden.rotor.network import Floats, Network
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.presets import SPIN_CORE
from quiesce.golden.rotor.quantise import Longs, bias_limit, quantise_rows

_LANES = 16, 32  # of a core that is sized to a problem: for the least units, and for more
_LEAST_UNITS, _STAGES = 512, 2048
_GLASS_BITS = 16  # very many weak couplings need no more
_DOMINANT = 0.6  # of a row's norm: a coupling this large outweighs the rest of its row
_SMALLEST_ROW = 2.0**-6  # beside the largest coupling; smaller rows need steps of their own


def _sized_core(units: int, planes: int, sent_bits: int) -> RotorCore:
    """A core of the least standard size and width that holds such a matrix."""
    units = standard_size(units, _LEAST_UNITS)
    lanes = _LANES[units > _LEAST_UNITS]
    bits = next((n for n in (8, 16) if planes <= n), planes)
    words = formats.words(units // lanes, bits)
    fields: Any = {"lanes": lanes, "sent_bits": sent_bits, "stages": _STAGES}
    return replace(SPIN_CORE, units=units, words=words, weight_bits=bits, dense=True, **fields)


class DenseCouplings:
    """A checked J as a dense matrix, and biases h of shape (units, problems). See `Couplings`."""

    def __init__(self, matrix: Matrix, biases: Floats, core: RotorCore | None) -> None:
        self.biases, self.units = biases, len(biases)
        self.matrix = matrix if matrix.entries else matrix._replace(highest=np.abs(biases).max())
        # Whole numbers are meant to their last digit. Two rows suggest whether these are.
        self._whole = not np.any(matrix.values[[0, -1]] % 1)
        # Narrow weights are tried first, since their memory and time are a half or less.
        self._round(tiling.most_planes(core, self.units) if core else _GLASS_BITS)
        rough = self.units > _LEAST_UNITS and self.measures.is_glass and not self._whole
        if core:
            tiling.require_fit(core, self.units, self.rounded.planes)
        elif not (self.rounded.exact or rough):
            del self.rounded
            self._round(widest(standard_size(self.units, _LEAST_UNITS), 8))

    def _round(self, planes: int) -> None:
        self.rounded = rounded = self.matrix.in_planes(planes, self.biases)
        self.measures = _measure(rounded, self.matrix.entries)
        self.ties = TIE * self.units**0.5 * rounded.norms * rounded.step

    @property
    def shares_a_step(self) -> bool:
        """Whether all rows are large enough to be rounded to one step, as this layout does."""
        rounded = self.rounded
        return rounded.exact or rounded.largest.min() >= _SMALLEST_ROW * rounded.codes

    def times(self, columns: Floats) -> Floats:
        return self.matrix.times(columns)

    def _arranged(self, core: RotorCore) -> tuple[Longs, NDArray[Any], Blocks]:
        """The order of the units, their weights in it, and the blocks.

        The order is their own, unless that leaves update units idle and another does better.
        """
        rounded, freezing = self.rounded, schedules.block_temperature(self.measures, core)
        blocks = safe_blocks(core, rounded.weights, rounded.norms, rounded.planes, freezing)
        if blocks.size < core.parallel:
            order = weak_order(core.parallel, rounded.weights)
            weights = rounded.weights[np.ix_(order, order)]
            others = safe_blocks(core, weights, rounded.norms[order], rounded.planes, freezing)
            if others.size > blocks.size:
                return order, weights, others
        return np.arange(self.units), rounded.weights, blocks

    def plan(self, options: Options) -> tuple[Plan, Measures]:
        # A schedule of the user's may count on small states being seen.
        sent_bits = 8 if options.schedule else schedules.sent_bits(self.measures)
        rounded, scale = self.rounded, options.scale
        core = options.core or _sized_core(self.units, rounded.planes, sent_bits)
        wanted = largest_biases(rounded.biases)[:, 0]
        biases = np.clip(wanted, -bias_limit(core), bias_limit(core))
        require_near(scale, self.matrix.largest)
        if scale is None:
            gains = 1 / np.where(rounded.norms > 0, rounded.norms, np.maximum(np.abs(biases), 1))
        else:
            gains = np.full(self.units, rounded.step / scale)
        order, weights, blocks = self._arranged(core)
        spare = 0, -self.units % core.parallel  # idle units fill the last address

        def placed(values: Floats, idle: float = 0) -> Floats:
            return np.pad(values[order], spare, constant_values=idle)

        rows = Network(weights, placed(biases)[:, None], placed(gains, 1), blocks)
        steps = np.ones(rows.units)
        own = quantise_rows(core, rows.biases, rows.gains, steps)
        fixed = DenseNetwork(weights, rounded.planes, blocks, *own)
        if options.engine == "float":
            exact = self.matrix.values[np.ix_(order, order)] / -rounded.step
            rows = rows._replace(weights=np.pad(exact, spare))

        places = np.argsort(order)
        dropped = self.matrix.entries - np.count_nonzero(weights) if rounded.lost.any() else 0
        dropped += np.count_nonzero((fixed.biases[places] == 0) & self.biases.any(axis=1))
        sizes = np.maximum(rounded.largest, np.finfo(float).tiny)
        rounding = Rounding(int(dropped), float((rounded.errors / sizes).max()))
        lost, step = rounded.lost / sizes, rounded.step
        offset = -np.abs(wanted - biases).sum() * step
        plan = Plan(core, rows, fixed, places, rounding, lost, steps, step, offset)
        return plan, self.measures

    def doubts(self, plan: Plan) -> tuple[Floats, Floats]:
        rounded, largest = self.rounded, self.matrix.largest
        doubts = rounded.lost + np.abs(rounded.biases).max(axis=1) * (plan.fixed.biases == 0)
        doubts += rounded.errors * self.units * self._whole
        doubts *= not rounded.exact and plan.core.weight_bits > _GLASS_BITS
        return doubts * rounded.step / largest, np.full(self.units, largest)


def _measure(rounded: Rounded, entries: int) -> Measures:
    norms = rounded.norms
    if not (count := int(np.count_nonzero(norms))):
        return Measures(0)
    units = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
    biases = np.ascontiguousarray(typical_biases(rounded.biases))
    field, pull = _survey(rounded.weights, biases, units)
    bias = max(np.minimum(np.abs(biases) * units, 1).sum(), pull)
    dominated = float(np.mean(rounded.largest > _DOMINANT * norms))
    return Measures(count, entries / count, field / count, bias / count, dominated)


@compiled(fastmath={"reassoc"})
def _survey(weights: NDArray[Any], biases: Floats, units: Floats) -> tuple[float, float]:
    """Over the rows, in `units`: their fields in a fourth greedy sweep, and the strongest pull."""
    size = np.uint64(len(weights))
    spins, fields, pull = scrambled(len(weights)), biases.copy(), 0.0
    scales = units.astype(np.float32)
    for row in range(size):
        field = strength = np.float32(0)
        for column in range(size):
            field += np.float32(weights[row, column]) * np.float32(spins[column])
            strength += abs(np.float32(weights[row, column])) * scales[column]
        fields[row] += field
        pull = max(pull, float(strength))
    total = 0.0
    for sweep in range(4):
        for row in range(size):
            change = (1.0 if fields[row] >= 0 else -1.0) - spins[row]
            total += min(abs(fields[row]) * units[row], 3) if sweep == 3 else 0.0
            if change:
                spins[row] += change
                for column in range(size):
                    fields[column] += change * weights[row, column]
    return total, pull
