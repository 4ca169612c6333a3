"""Networks and jobs that try a dense core, for its self-test and its benches."""

import dataclasses

import numpy as np

from quiesce.golden.rotor import fixed
from quiesce.golden.rotor.dense import formats, tiling
from quiesce.golden.rotor.dense.blocks import Blocks
from quiesce.golden.rotor.dense.fixed import DenseNetwork
from quiesce.golden.rotor.network import Network
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.quantise import (
    FixedNetwork,
    bias_limit,
    finest_steps,
    quantise_rows,
    quantise_schedule,
)
from quiesce.golden.rotor.schedule import Stage

_MOST_PLANES = 6  # of a trial's weights: more would only take longer to load
_MOST_TILES = 6  # along a side: enough for a block to see some tiles late, and others on time


def _planes(core: RotorCore, units: int) -> int:
    return min(_MOST_PLANES, tiling.most_planes(core, units))


def common_step(core: RotorCore, network: Network) -> float:
    """A weight's last place, for a small network whose gains are all 1. They need no rounding."""
    narrow = dataclasses.replace(core, weight_bits=_planes(core, network.units))
    coupled = np.diff(network.weights.indptr) > 0
    couplings = finest_steps(narrow, network._replace(biases=0 * network.biases))[coupled]
    return float(np.max([*couplings, *finest_steps(core, network)[network.biases[:, 0] != 0]]))


def quantised(core: RotorCore, network: Network) -> DenseNetwork:
    """A small, symmetric network of the sparse trials, to be updated an address at a time."""
    step = common_step(core, network)
    weights = np.rint(network.weights.toarray() / step).astype(np.int8)
    planes = max(2, 1 + int(np.abs(weights).max()).bit_length())
    rows = quantise_rows(core, network.biases, network.gains, np.full(network.units, step))
    return DenseNetwork(weights, planes, Blocks.of(core, core.parallel), *rows)


def uncoupled(core: RotorCore, rows: FixedNetwork) -> DenseNetwork:
    """These rows' biases and gains, with no couplings."""
    zeros, blocks = np.zeros((len(rows.biases),) * 2, np.int8), Blocks.of(core, core.lanes)
    return DenseNetwork(zeros, 2, blocks, rows.biases, rows.mantissas, rows.exponents, rows.shifts)


def random_job(
    core: RotorCore,
    rng: np.random.Generator,
    units: int,
    planes: int,
    blocks: Blocks,
    reads: int = 1,
) -> fixed.Job:
    """Warm starts near the freezing point, with weights that span their whole range."""
    half, rows = 1 << (planes - 1), units + -units % core.parallel
    drawn = rng.integers(1 - half, half + 1, (units, units))
    upper = np.triu(2 * drawn - 1 if planes == 1 else drawn, 1)
    biases = np.clip(rng.normal(0, half, (rows, 1)), -bias_limit(core), bias_limit(core))
    own = quantise_rows(core, biases, rng.uniform(1, 2, rows) / (half * units**0.5), np.ones(rows))
    network = DenseNetwork((upper + upper.T).astype(np.int32), planes, blocks, *own)
    stages = quantise_schedule(core, [Stage(1, 2, 1.75, 0.25, 0.06, judge=core.keeper)])
    states = rng.integers(-core.state_limit, core.state_limit, (reads, rows, 1), np.int32)
    return fixed.Job(network, stages, states, rows, reads, int(rng.integers(2**32)), core.keeper)


def jobs(core: RotorCore, rng: np.random.Generator) -> list[fixed.Job]:
    """Jobs that reach what only a dense core does.

    The first has one plane, a last tile that is short by one unit, and blocks that overlap if they
    can. The second has several planes, blocks that do not divide a tile, and clamped units. The
    third has the smallest blocks and the tallest stack. These two have reads in two contexts.
    """
    units = min(core.units, _MOST_TILES * core.lanes) - 1
    whole = Blocks.of(core, core.lanes, tiling.can_overlap(core, units, 1))
    lone = random_job(core, rng, units, 1, whole)
    units = core.lanes + core.lanes // 2
    uneven = Blocks.of(core, core.lanes - core.parallel)
    reads = min(core.width + 1, core.batch)
    wide = random_job(core, rng, units, _planes(core, units), uneven, reads)
    planes = min(formats.stack_height(core), tiling.most_planes(core, units))
    tall = random_job(core, rng, units, planes, Blocks.of(core, 1), reads)
    return [lone, wide._replace(free=wide.free - core.parallel), tall]
