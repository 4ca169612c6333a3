"""The rotor's presets."""

from dataclasses import replace

from quiesce.golden.core import Core
from quiesce.golden.rotor.params import RotorCore

# The arithmetic that every annealer of spins shares, be it a preset or sized to a problem.
SPIN_CORE = RotorCore(
    dim=1, state_bits=8, sent_bits=8, work_bits=10, table_bits=9, direct=True, keeper=True
)

PRESETS: dict[str, Core] = {
    "rotor": RotorCore(weight_bits=13, sent_bits=13),
    "rotor-gset": replace(
        SPIN_CORE,
        units=2048,
        words=2048,
        stages=512,
        parallel=4,
        lanes=14,
        weight_bits=7,
        sent_bits=4,
        banks=2,
        packed=True,
        width=4,
        interleave=4,
    ),
    "rotor-constrained": replace(
        SPIN_CORE,
        units=2048,
        words=14336,
        stages=1024,
        lanes=5,
        weight_bits=8,
        sent_bits=5,
        width=8,
        interleave=4,
        read_stages=True,
        constraints=1024,
    ),
    "rotor-dense": replace(
        SPIN_CORE,
        units=2028,
        words=1024,
        stages=512,
        parallel=4,
        lanes=52,
        weight_bits=13,
        sent_bits=3,
        dense=True,
        interleave=32,
        read_biases=True,
    ),
    "rotor-vector": RotorCore(
        dim=8,
        units=2048,
        words=4096,
        stages=512,
        lanes=3,
        weight_bits=16,
        state_bits=18,
        sent_bits=18,
        work_bits=18,
        table_bits=5,
        scalar=True,
        packed=True,
    ),
    "rotor-learn": RotorCore(
        stages=64,
        lanes=4,
        weight_bits=18,
        state_bits=18,
        sent_bits=18,
        work_bits=18,
        table_bits=6,
        learning=True,
    ),
}
