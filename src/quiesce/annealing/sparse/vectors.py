"""How couplings between unit vectors are scaled, so that rounding turns no vector."""

import numpy as np

from quiesce.annealing import sizing
from quiesce.annealing.constrained.entries import spread
from quiesce.annealing.options import Options
from quiesce.annealing.plan import Plan, require_near
from quiesce.annealing.sparse.couplings import SparseCouplings
from quiesce.annealing.sparse.order import colour_order
from quiesce.annealing.sparse.plan import NOISE, Scaled, gains, on_core
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.quantise import Ints, bias_limit

_SHARED_BITS = 8  # a coupling is rounded alike in both its rows, if that leaves it this many
_FINE = 2.0**-9  # beside its row's largest, a 16-bit coupling this small is 1% off


def sized_core(couplings: SparseCouplings, dim: int, precise: bool) -> RotorCore:
    """A core that holds the problem in this dimension, with wide weights if some are small."""
    biases = np.abs(couplings.biases) / couplings.sizes[:, None]
    fine = any(np.any((x > NOISE) & (x < _FINE)) for x in (couplings.ratios, biases))
    scalar = couplings.matrix.format == "csr" and dim > 1 and dim.bit_count() == 1
    return sizing.vector_core(couplings.degrees * couplings.group, dim, precise, fine, scalar)


def plan(couplings: SparseCouplings, core: RotorCore, active: int, options: Options) -> Plan:
    """The problem on a core, with its couplings acting on `active` components."""
    matrix, sizes, scale = couplings.matrix, couplings.sizes, options.scale or options.temperature
    require_near(scale, sizes)
    if options.engine != "fixed":  # the others take a row for each component
        sizing.require_words(couplings.degrees * couplings.group, active)
    gain = np.full(len(sizes), 1 / scale) if scale else gains(matrix, couplings.ratios) / sizes
    gain = gain * core.dim / active  # which keeps the critical temperature
    # Past this, a bias alone decides its unit's direction.
    reach = sizes * bias_limit(core) * 2.0**-_SHARED_BITS
    biases = (
        -couplings.biases / np.maximum(np.abs(couplings.biases).max(axis=1) / reach, 1)[:, None]
    )
    # Steps are chosen, or else gains are rounded, so that a gain is a power of two in steps.
    # It is then exact at a named temperature, and at zero the core rounds fields without bias.
    bases = 1 / gain
    if not (options.schedule or scale):
        limit = core.weight_limit - 1 if couplings.phases else 1  # or whole numbers stay whole
        bases = np.full(len(sizes), sizes.max() / limit * (1 + 1e-12 * couplings.phases))
        gain = np.exp2(np.rint(np.log2(gain * bases))) / bases
    weights, steps = _rounded(couplings, core, biases, bases)
    problem = Scaled(matrix, -couplings.values, weights, biases, sizes, gain, steps)
    return on_core(core, problem, colour_order(core, matrix), options, active)


def _rounded(
    couplings: SparseCouplings, core: RotorCore, biases: Floats, bases: Floats
) -> tuple[Ints, Floats]:
    """The weights −J as whole numbers of steps, and each unit's step: its base times 2^n.

    A coupling whose two rows differ by their rounding would exert a small steady torque, and
    along a chain of n units these add up to an angle that grows as n^1.5. So both rows round
    it to the coarser of their steps.
    """
    least = np.maximum(
        couplings.sizes / (core.weight_limit - 1),
        np.abs(biases).max(axis=1) / bias_limit(core),
    )
    steps = bases * np.exp2(np.ceil(np.log2(least / bases)))
    shape = (-1,) + (1,) * (couplings.values.ndim - 1)
    own = spread(couplings.matrix, steps)
    wanted = couplings.values / -own.reshape(shape)
    if steps.min() < steps.max():
        coarse = np.maximum(own, steps[couplings.matrix.indices])
        shared = (couplings.magnitudes >= coarse * 2**_SHARED_BITS) & (bases.min() == bases.max())
        grain = np.where(shared, coarse / own, 1).reshape(shape)
        wanted = np.rint(wanted / grain) * grain
    weights = np.clip(np.rint(wanted), -core.weight_limit, core.weight_limit).astype(np.int32)
    if not biases.any() and (ones := int(np.bitwise_or.reduce(weights, axis=None))):
        zeros = (ones & -ones).bit_length() - 1  # smaller numbers make narrower sums
        weights, steps = weights >> zeros, steps * 2**zeros
    return weights, steps
