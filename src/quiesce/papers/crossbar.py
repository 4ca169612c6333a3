"""The KWTA network as the scheduler of a crossbar packet switch.

Each input queues its packets in order of arrival. In every time slot, each output takes the K
oldest of the packets that head a queue and are bound for it. With K = 1 the packets behind a loser
are blocked, and a large switch carries at most 2 − √2 of its capacity; a larger K lifts that limit.
"""

import numpy as np

from quiesce.golden.kwta.network import Floats
from quiesce.papers.claim import ENGINES, Claim
from quiesce.selection.topk import topk
from quiesce.sim.checks.verdict import Plot, Series, limit_line

PORTS = 16
BLOCKING_LIMIT = 2 - np.sqrt(2)
_LOADS = np.array([0.4, 0.6, 0.8, 1.0])
_KS = (1, 2, 3)


def throughput(loads: Floats, k: int, engine: str, slots: int, ports: int = PORTS) -> Floats:
    """Packets delivered for each port and slot, in one switch for each offered load."""
    rng, shape = np.random.default_rng(0), (len(loads), ports)
    queued, waited, delivered = (np.zeros(shape, np.int16) for _ in range(3))
    bound_for = rng.integers(ports, size=shape)
    for _ in range(slots):
        queued += rng.random(shape) < loads[:, None]
        waited += queued > 0  # by the packet at the head; zero is no request
        wants = bound_for[:, None, :] == np.arange(ports)[:, None]  # (switch, output, input)
        requests = wants * waited[:, None, :]
        granted = (topk(requests, k, engine, "kwta").mask & (requests > 0)).any(axis=1)
        queued -= granted
        delivered += granted
        waited[granted] = 0
        bound_for = np.where(granted, rng.integers(ports, size=shape), bound_for)
    return delivered.mean(axis=1) / slots


def claim(slots: int = 300) -> Claim:
    on_rtl = {k: throughput(_LOADS, k, ENGINES["RTL"], slots) for k in _KS}
    on_float = [throughput(_LOADS[-1:], k, ENGINES["float"], slots)[0] for k in _KS]
    saturated = [on_float, [carried[-1] for carried in on_rtl.values()]]
    series = [Series(f"RTL, K = {k}", _LOADS, carried, "joined") for k, carried in on_rtl.items()]
    series.append(limit_line("2 − √2", _LOADS, BLOCKING_LIMIT))
    plot = Plot(f"Scheduling a {PORTS}×{PORTS} crossbar", "offered load", "throughput", series)
    holds = all(
        abs(one - BLOCKING_LIMIT) < 0.05 and one < two < three for one, two, three in saturated
    )
    texts = (
        "full-load throughput {:.2f}, {:.2f} and {:.2f} for K = 1, 2, 3".format(*s)
        for s in saturated
    )
    return Claim("The network schedules a packet switch", next(texts), next(texts), holds, [plot])
