"""A lower bound on the energy of spins: the same couplings between vectors relax the problem."""

import itertools
import math
from typing import Any

import numpy as np

from quiesce import engines
from quiesce._support.errors import InputError
from quiesce.annealing.arrays import coupling_matrix
from quiesce.annealing.options import VECTOR_EFFORT, Options, time_left
from quiesce.annealing.runs import Runner
from quiesce.annealing.sparse.couplings import SparseCouplings
from quiesce.annealing.sparse.vectors import sized_core
from quiesce.annealing.vectors.search import VectorSearch
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.params import MAX_DIM, MAX_UNITS

TOLERANCE = 1e-3
_LEAST_DIM = 4


def spin_bound(J: Any, biases: Floats, tolerance: bool | float, given: Options) -> float:
    """The bound for couplings J and biases of shape (units, 1), in half of any time limit.

    The optimum of a random graph's relaxation has a rank of about ½√n, so the vectors start with
    that dimension. If they come to rest without a proof, they start again with twice
    as many.
    """
    named = given.core if given.core and given.core.dim > 1 else None
    if not named and engines.is_attached(given.engine):
        raise InputError("bound runs vectors, so on your hardware it needs a core with dim above 1")
    options = Options(
        engine=given.engine,
        core=named,
        time_limit=given.time_limit and time_left(given.time_limit / 2, given.started),
        scheduler=given.scheduler,
        tolerance=TOLERANCE if tolerance is True else tolerance,
    )
    options.seed = given.seed
    options.complete(1, 1, VECTOR_EFFORT)
    if not len(biases):
        return 0.0
    couplings = SparseCouplings(coupling_matrix(J), biases)
    most = min(MAX_DIM, MAX_UNITS // couplings.units)
    dim = min(
        max(2 ** math.ceil(math.log2(couplings.units) / 2 - 1), _LEAST_DIM),
        1 << most.bit_length() - 1,
    )
    bound = -math.inf
    with Runner(options).running() as runner:
        for hasty in itertools.chain([True], itertools.repeat(False)):
            core = named or sized_core(couplings, dim, precise=False)
            search = VectorSearch(runner, couplings, core, core.dim, np.zeros((1, *biases.shape)))
            search.relax(hasty=hasty)
            bound, wider = max(bound, search.found().bound), not named and 2 * dim <= most
            if search.is_proved or not (hasty or wider) or runner.clock.is_up():
                break
            dim <<= wider
    if runner.clock.interrupted:
        raise KeyboardInterrupt  # there are no spins to hand back yet
    return bound
