"""Parra and Deco's claims about the mean-field dynamics."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import integrate, sparse, special

from quiesce.golden.rotor.network import Floats, Network, activation, energy, free_energy
from quiesce.golden.rotor.schedule import Stage, paper_schedule
from quiesce.golden.rotor.tables import activation_tolerance
from quiesce.papers.claim import ENGINES, Claim
from quiesce.papers.relaxation import (
    CORE,
    DIM,
    SYMMETRIES,
    UNITS,
    fields,
    random_network,
    random_states,
    relax,
)
from quiesce.sim.checks.verdict import Plot, Series

_NETWORKS = 4  # of each kind
_SETTLED = 0.01  # the longest V − f(U) at which a network counts as converged
_CHECKPOINTS = (1, 2, 3, 5, 8, 12, 20, 30, 50, 80, 120, 200, 300)  # sweeps
_A_FEW = 10


def claims() -> Iterator[Claim]:
    yield _printed_activation()
    yield _printed_sign()
    yield _contraction()
    yield from _convergence()
    yield _lyapunov()
    yield _freezing()


def _printed_activation() -> Claim:
    lengths = np.geomspace(0.1, 8, UNITS)
    angles = np.linspace(0, 2 * np.pi, 256, endpoint=False)
    density = np.exp(np.outer(lengths, np.cos(angles)))
    mean, printed = density @ np.cos(angles) / density.sum(axis=1), np.log(special.i0(lengths))
    pulled = Network(
        sparse.csr_array((UNITS * DIM,) * 2), np.outer(lengths, [1, 0]), np.ones(UNITS)
    )
    ours = {
        label: relax(engine, pulled, np.zeros((1, UNITS, DIM)), [Stage(1.0)])[0, :, 0]
        for label, engine in ENGINES.items()
    }
    series = [
        Series("⟨S⟩, by integration", lengths, mean),
        Series("RTL: the derivative of (2.3)", lengths, ours["RTL"], "ring"),
        Series("(2.3) as printed", lengths, printed, "joined"),
    ]
    misprint, misses = np.abs(printed - mean).max(), [np.abs(v - mean).max() for v in ours.values()]
    return Claim(
        "F of (2.3), as printed, gives a rotor's mean",
        f"it is off by up to {misprint:.1f}; its derivative, by {misses[0]:.0e}",
        f"the derivative is off by {misses[1]:.0e}",
        misprint < _SETTLED,
        [Plot("A rotor's mean in a field", "|U|", "|V|", series, log_x=True, log_y=True)],
    )


def _printed_sign() -> Claim:
    network, start = random_network(0), random_states(0, 1, 0.1)
    opposite, schedule = network._replace(weights=-network.weights), paper_schedule(dither=1e-3)
    ends = [
        [energy(network, relax(engine, net, start, schedule))[0] for net in (opposite, network)]
        for engine in ENGINES.values()
    ]
    on_float, on_rtl = ("E = {:+.2f} with the sign, {:+.2f} without".format(*pair) for pair in ends)
    text = "(2.2), with its minus sign, minimises the energy (2.1)"
    return Claim(text, on_float, on_rtl, all(printed <= ours for printed, ours in ends))


def _contraction() -> Claim:
    """The bound does not need symmetry, so all kinds of coupling are tried, with a bias."""
    biases, starts, spreads = random_states(2, 1, 1)[0], random_states(1, 4, 0.99), []
    networks = [random_network(1, 1, kind)._replace(biases=biases) for kind in SYMMETRIES]
    for engine in ENGINES.values():
        ends = [relax(engine, network, starts, [Stage(2.001, _A_FEW)]) for network in networks]
        spreads.append(np.ptp(ends, axis=1).max())
    on_float, on_rtl = (f"all starts meet within {s:.0e} in {_A_FEW} sweeps" for s in spreads)
    holds = max(spreads) < 2 * activation_tolerance(CORE)
    return Claim("The update converges when 2‖W‖/T < 1", on_float, on_rtl, holds)


def _sweeps_to_settle(engine: str, network: Network, temperature: float) -> float:
    """The first checkpoint at which V = f(U), or infinity."""
    states = random_states(3, 1, 0.5)
    for done, sweeps in zip(_CHECKPOINTS, np.diff(_CHECKPOINTS, prepend=0).tolist(), strict=True):
        states = relax(engine, network, states, [Stage(temperature, sweeps)])
        residual = states - activation(fields(network, states) / temperature)
        if np.linalg.norm(residual, axis=2).max() < _SETTLED:
            return done
    return np.inf


def _convergence() -> Iterator[Claim]:
    temperatures = np.array([2, 1, 0.5, 0.35, 0.2, 0.05, 0.001])
    counts = {kind: np.empty((len(ENGINES), _NETWORKS, len(temperatures))) for kind in SYMMETRIES}
    for kind, (n, engine), seed in product(counts, enumerate(ENGINES.values()), range(_NETWORKS)):
        network = random_network(seed, 1, kind)
        counts[kind][n, seed] = [_sweeps_to_settle(engine, network, t) for t in temperatures]

    def settles(text: str, symmetry: str) -> Claim:
        runs = np.isfinite(counts[symmetry])
        on_float, on_rtl = (f"{ended.sum()} of {ended.size} runs settle" for ended in runs)
        return Claim(text, on_float, on_rtl, bool(np.all(runs)))

    symmetric, transposed, equal = SYMMETRIES
    yield settles("It converges at every temperature, with symmetric blocks", symmetric)
    yield settles("So it does with blocks not symmetric in k, l, if W_ikjl = W_jlik", transposed)
    yield settles("So it does with blocks not symmetric in k, l, if W_ikjl = W_jkil", equal)

    series = [
        Series(kind, temperatures, np.median(on_rtl, axis=0).clip(max=_CHECKPOINTS[-1]), "joined")
        for kind, (_, on_rtl) in counts.items()
    ]
    title = f"RTL: sweeps to settle ({_CHECKPOINTS[-1]}: never)"
    plot = Plot(title, "T/‖W‖", "median sweeps", series, log_x=True, log_y=True, reverse_x=True)
    usual = np.hstack([counts[symmetric], counts[transposed]])
    on_float, on_rtl = (f"median {np.median(n):.0f} sweeps, most {n.max():.0f}" for n in usual)
    text = f"It takes a few sweeps (at most {_A_FEW}) at every temperature"
    yield Claim(text, on_float, on_rtl, bool(np.max(usual) <= _A_FEW), [plot])


def _lyapunov() -> Claim:
    """Hopfield's form is dU/dt = −U + WV/T. The core's, dV/dt = −V + f(WV/T), is Euler's method
    with `relax` as its step. Both descend the free energy."""
    network, start, temperature, step = random_network(4), random_states(4, 1, 0.6), 0.2, 0.125
    times = step * np.arange(121)

    def slope(_: float, u: Floats) -> Floats:
        return fields(network, activation(u.reshape(start.shape))).ravel() / temperature - u

    path = integrate.solve_ivp(
        slope, times[[0, -1]], 2.5 * start.ravel(), t_eval=times, rtol=1e-10, atol=1e-12
    )
    exact = activation(path.y.T.reshape(-1, UNITS, DIM))
    states = [exact[:1]]
    for _ in times[1:]:
        states.append(relax("rtl", network, states[-1], [Stage(temperature, relax=step)]))
    curves = [free_energy(network, v, temperature) for v in (exact, np.concatenate(states))]
    rises = [np.diff(curve).max() for curve in curves]
    on_float, on_rtl = (
        f"the free energy falls by {curve[0] - curve[-1]:.2f}, and "
        + (f"rises by at most {rise:.0e}" if rise > 0 else "never rises")
        for curve, rise in zip(curves, rises, strict=True)
    )
    series = [
        Series("float: dU/dt", times, curves[0]),
        Series("RTL: dV/dt", times, curves[1], "dots"),
    ]
    plot = Plot("The continuous dynamics", "time", "free energy", series)
    holds = max(rises) < activation_tolerance(CORE)
    return Claim(
        "The continuous dynamics have a Lyapunov function", on_float, on_rtl, holds, [plot]
    )


def _freezing_points(engine: str, network: Network) -> list[float]:
    """The first temperatures of the paper's schedule at which the mean |V| is ½, and 0.9."""
    states, lengths = np.zeros((1, UNITS, DIM)), {}
    for stage in paper_schedule(start=20, sweeps=_A_FEW, dither=1e-3):
        states = relax(engine, network, states, [stage])
        lengths[stage.temperature] = np.linalg.norm(states, axis=2).mean()
    return [max(t for t, length in lengths.items() if length >= goal) for goal in (0.5, 0.9)]


def _freezing() -> Claim:
    norms = np.geomspace(0.1, 10, 7)
    networks = [random_network(seed, norm) for seed, norm in enumerate(norms)]
    points = {
        label: np.array([_freezing_points(engine, network) for network in networks])
        for label, engine in ENGINES.items()
    }
    slopes = [np.polyfit(np.log(norms), np.log(t[:, 1]), 1)[0] for t in points.values()]
    ratios = [np.median(norms[:, None] / t, axis=0) for t in points.values()]
    on_float, on_rtl = (
        f"|V| is ½ at ‖W‖/T = {half:.1f} and 0.9 at {most:.1f}; T grows as ‖W‖^{slope:.2f}"
        for (half, most), slope in zip(ratios, slopes, strict=True)
    )
    series = [
        Series("float", norms, points["float"], "joined"),
        Series("RTL", norms, points["RTL"], "ring"),
        Series("T = ‖W‖", norms, norms, "limit"),
    ]
    plot = Plot("Freezing", "‖W‖", "T at which |V| is ½, and 0.9", series, True, True)
    holds = np.max(ratios) < 10 and all(abs(slope - 1) < 0.1 for slope in slopes)
    text = "The freezing temperature follows ‖W‖, at a ratio of order one (below 10)"
    return Claim(text, on_float, on_rtl, holds, [plot])
