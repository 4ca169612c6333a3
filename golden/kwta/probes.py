"""The network's probes, as a trace for each list."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from quiesce.golden.kwta.fixed import Trace
from quiesce.golden.kwta.kernel import Ints
from quiesce.golden.kwta.params import KwtaCore, Phase


def traces(core: KwtaCore, probes: Mapping[str, list[int]], lengths: Sequence[int]) -> list[Trace]:
    """Those of the first lists that went to the network, which have these lengths.

    Lists take the slots in turn, and each one's rows end with its reset. Unlike the model's, a
    trace has no row for the state that the reset leaves: that is the next list's first.
    """
    phases, slots = np.array(probes["probe_phase"]), np.array(probes["probe_slot"])
    runs: dict[int, list[Ints]] = defaultdict(list)
    for slot in np.unique(slots).tolist():
        rows = np.flatnonzero(slots == slot)
        ends = (phases[rows[:-1]] == Phase.RESET) & (phases[rows[1:]] != Phase.RESET)
        runs[slot] = np.split(rows, np.flatnonzero(ends) + 1)

    xs = _lanes(probes["probe_x"], core.lanes, core.state_bits)
    vs = _lanes(probes["probe_v"], core.lanes, core.fraction_bits + 1)
    found = []
    for n, length in enumerate(lengths):
        waiting, each = runs[n % core.network_slots], core.rows_for(length)
        rows = waiting.pop(0) if waiting else np.zeros(0, np.int64)
        sweeps = rows[: len(rows) // each * each].reshape(-1, each)
        x, v = (lanes[sweeps].reshape(-1, each * core.lanes)[:, :length] for lanes in (xs, vs))
        found.append(Trace(phases[sweeps[:, 0]], x, v))
    return found


def _lanes(words: list[int], lanes: int, bits: int) -> Ints:
    """Probed words as rows of signed numbers."""
    size = -(-lanes * bits // 8)
    raw = np.frombuffer(b"".join(word.to_bytes(size, "little") for word in words), np.uint8)
    digits = np.unpackbits(raw.reshape(-1, size), axis=1, count=lanes * bits, bitorder="little")
    values = np.zeros((len(words), lanes), np.int64)
    for place in range(bits):
        values += digits[:, place::bits] * np.int64((-1 if place == bits - 1 else 1) << place)
    return values
