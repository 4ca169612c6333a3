"""Calvert and Marinov's claims, on one core whose gain is set for each list.

The RTL's states come from its probes, under cocotb.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from quiesce.golden.kwta import floating
from quiesce.golden.kwta.network import Floats
from quiesce.golden.kwta.packets import Options
from quiesce.golden.kwta.params import KwtaCore, Phase
from quiesce.hdl.kwta.core import Kwta
from quiesce.papers.claim import Claim
from quiesce.sim.checks.kwta import NetworkJob, observe
from quiesce.sim.checks.verdict import Plot, Series, limit_line, overlay
from quiesce.sim.engines.simulators import Bench

_CORE = KwtaCore(
    capacity=4, radix_select=False, slots=2, lanes=4, fraction_bits=13, paper_patience=32
)
_NETWORK = floating.network(_CORE)
_STEP = 1 / 16  # hλ
_GAINS = [1, 2, 4, 8, 16, 32, 64]
_KEYS, _K = np.array([19661, -26214, 30000, 6554]), 2
_CLOSE = np.array([6555, -26214, 30000, 6554])
_SETTLING_GAIN = 1  # too low to stop, so the run goes on to its equilibrium


class _Path(NamedTuple):
    """Times, u and v after each step of a run; v in the reset that follows; whether it stopped."""

    t: Floats
    u: Floats
    v: Floats
    reset: Floats
    stopped: bool


def _job(keys: np.ndarray = _KEYS, k: int = _K, gain: float = _NETWORK.gain) -> NetworkJob:
    return NetworkJob(keys, k, Options(schedule="paper", step=_STEP, gain=gain))


def _on_rtl(jobs: list[NetworkJob], gain_select: bool = True) -> list[_Path]:
    paths, runs = [], observe(_CORE, Bench(Kwta(_CORE, gain_select=gain_select)), jobs)
    for job, run in zip(jobs, runs, strict=True):
        gain = 2 ** job.options.gain_shift(_CORE)
        running = np.flatnonzero(run.phase == Phase.RUN)[1:]
        u, v = run.x / 2.0**_CORE.state_fraction / gain, run.v / 2.0**_CORE.fraction_bits
        stopped = len(running) < _CORE.paper_patience / _STEP
        reset = v[run.phase == Phase.RESET]
        paths.append(_Path(running * _STEP / gain, u[running], v[running], reset, stopped))
    return paths


def _solved(times: Floats, gain: float, method: str = "LSODA") -> Floats:
    return floating.solution(_CORE, _KEYS, _K, gain, times, method)


def claims() -> Iterator[Claim]:
    jobs = [_job(_CLOSE), *(_job(gain=gain) for gain in _GAINS), *(_job(k=k) for k in (1, 2, 3))]
    close, *paths = _on_rtl(jobs)
    by_gain, by_k = dict(zip(_GAINS, paths, strict=False)), paths[len(_GAINS) :]
    plain = by_k[_K - 1]
    yield _unique(plain)
    yield _bounded(by_gain)
    yield _continuous(by_gain)
    yield _equilibrium(by_gain[_SETTLING_GAIN])
    yield _theorem_2(plain)
    yield _least_gain(by_gain)
    yield _any_k(by_k)
    yield _resolution(close)
    yield from _resets(plain)


def _unique(path: _Path) -> Claim:
    one, other = (_solved(path.t, _NETWORK.gain, method) for method in ("LSODA", "DOP853"))
    reach = 2 ** (_CORE.paper_table.range_bits - 1) / _NETWORK.gain  # at which the states saturate
    apart = np.abs(one - other).max()
    astray = np.abs(path.u - one.clip(-reach, reach)).max() / np.abs(one).max()
    series = overlay(path.t, one, path.u, "ODE solver", dots=40)
    return Claim(
        "Theorem 1 (i): there is one solution",
        f"two ODE solvers agree within {apart:.0e}",
        f"Euler's steps stay within {astray:.1%} of it",
        apart < 1e-6 and astray < 0.05,
        [Plot(f"The solution at λ = {_NETWORK.gain:g}", "t", "u", series)],
    )


def _bounded(paths: dict[int, _Path]) -> Claim:
    """|v| < 1, so ℓ|u| cannot pass the sum of a row of |T| and |b|."""
    circuit, times = _NETWORK.circuit, np.linspace(0, 30, 300)
    bound = (circuit.a - circuit.p * (len(_KEYS) - 1) + circuit.input_limit) / circuit.leak
    exact = max(np.abs(_solved(times, gain)).max() for gain in np.geomspace(0.01, 1e4, 7))
    seen = max(np.abs(path.u).max() for path in paths.values())
    return Claim(
        f"Theorem 1 (ii): u is bounded uniformly in λ and t, here by {bound:g}",
        f"|u| ≤ {exact:.2f} for λ from 0.01 to 10,000",
        f"|u| ≤ {seen:.2f} for λ from {min(paths)} to {max(paths)}",
        max(exact, seen) <= bound,
    )


def _continuous(paths: dict[int, _Path]) -> Claim:
    """Halving a grid of gains must halve the largest jump between neighbours."""
    moment = min(path.t[-1] for path in paths.values())
    moment -= moment % (_STEP / min(paths))
    gains = np.geomspace(min(paths), max(paths), 8 * len(paths) - 7)
    u = np.array([_solved(np.array([moment]), gain)[0] for gain in gains])
    coarse, fine = (np.abs(np.diff(grid, axis=0)).max() for grid in (u[::2], u))
    seen = np.array([path.u[round(moment * gain / _STEP) - 1] for gain, path in paths.items()])
    astray = np.abs(seen - u[::8]).max() / np.abs(u).max()
    series = [Series("ODE solver", gains, u), Series("RTL", list(paths), seen, "ring")]
    return Claim(
        "Theorem 1 (iii): u(t) is continuous in λ",
        f"a grid twice as fine has {fine / coarse:.2f} times the largest jump",
        f"its {len(paths)} gains lie within {astray:.0%} of that curve",
        fine < 0.6 * coarse and astray < 0.2,
        [Plot(f"u at t = {moment:.2g}", "gain λ", "u", series, log_x=True)],
    )


def _equilibrium(path: _Path) -> Claim:
    ends = (_solved(path.t, _SETTLING_GAIN), path.u)
    speeds = [np.abs(u[-1] - u[-2]).max() / path.t[0] for u in ends]
    when = f"t = {path.t[-1]:g}, for λ = {_SETTLING_GAIN}"
    on_float, on_rtl = (f"|du/dt| is {speed:.0e} at {when}" for speed in speeds)
    return Claim("Theorem 1 (iv): u tends to an equilibrium", on_float, on_rtl, max(speeds) < 0.01)


def _least_gain(paths: dict[int, _Path]) -> Claim:
    """λ_m is a sufficient gain, and need not be the least."""
    bound, edge = _NETWORK.circuit.lambda_m(_NETWORK.epsilon), 1 - _NETWORK.epsilon
    ends = np.array([np.tanh(gain * _solved(np.array([50.0]), gain)[0]) for gain in paths])
    weakest = [np.abs(ends).min(axis=1), [np.abs(path.v[-1]).min() for path in paths.values()]]
    settles = [np.abs(ends).min(axis=1) >= edge, [path.stopped for path in paths.values()]]
    failing = [[gain for gain, ok in zip(paths, row, strict=True) if not ok] for row in settles]
    on_float, on_rtl = (f"undecided at λ = {', '.join(map(str, row))} only" for row in failing)
    series = [
        Series("equilibrium", list(paths), weakest[0], "joined"),
        Series("RTL, at its stop", list(paths), weakest[1], "ring"),
        limit_line("1 − ε", list(paths), edge),
    ]
    plot = Plot(
        "The least settled output", "gain λ", "|v|", series, log_x=True, marks={"λ_m": bound}
    )
    holds = all(0 < max(row, default=0) < bound for row in failing)
    text = f"Every gain above λ_m, here {bound:.1f}, decides, and a low gain does not"
    return Claim(text, on_float, on_rtl, holds, [plot])


def _float_run(keys: np.ndarray) -> Floats:
    """u after each Euler step, up to the stop."""
    return np.array(list(_NETWORK.run(floating.inputs(_CORE, keys), _K)))


def _theorem_2(path: _Path) -> Claim:
    network, order = _NETWORK, np.argsort(-_KEYS)
    exact = _float_run(_KEYS)
    ends = [(exact[-1], np.tanh(network.gain * exact[-1])), (path.u[-1], path.v[-1])]
    corner = np.where(np.arange(len(_KEYS)) < _K, 1, -1)
    holds = all(
        np.all(np.diff(u[order]) < 0) and np.all(v[order] * corner >= 1 - network.epsilon)
        for u, v in ends
    )
    on_float, on_rtl = (f"v = {np.round(v[order], 3).tolist()}, by falling key" for _, v in ends)
    text = (
        "Theorem 2: above λ_m the outputs end within ε of the winners' corner, in the keys' order"
    )
    return Claim(text, on_float, on_rtl, holds)


def _any_k(paths: list[_Path]) -> Claim:
    network, inputs, ks = _NETWORK, floating.inputs(_CORE, _KEYS), range(1, len(_KEYS))
    on_rtl = [path.u[-1] for path in paths]
    ranks = np.argsort(np.argsort(-_KEYS))
    right = [
        sum(np.array_equal(u > 0, ranks < k) for u, k in zip(ends, ks, strict=True))
        for ends in ([list(network.run(inputs, k))[-1] for k in ks], on_rtl)
    ]
    texts = (f"one gain is right for {count} of the {len(ks)} values of K" for count in right)
    return Claim("The gains do not depend on K", next(texts), next(texts), min(right) == len(ks))


def _resolution(path: _Path) -> Claim:
    inputs = floating.inputs(_CORE, _CLOSE - [1, 0, 0, 0]) + np.array([1e-12, 0, 0, 0])
    exact = list(islice(_NETWORK.run(inputs, _K), 10**5))
    winners = [np.flatnonzero(end > 0).tolist() for end in (exact[-1], path.u[-1])]
    return Claim(
        "The resolution is infinite: any two distinct keys part",
        f"keys 10⁻¹² apart part by t = {len(exact) * _NETWORK.step:.2f}",
        f"keys one code apart, the least there is, part by t = {path.t[-1]:.2f}",
        path.stopped and winners == [[0, 2], [0, 2]],
    )


def _resets(path: _Path) -> Iterator[Claim]:
    network, stopped = _NETWORK, _float_run(_KEYS)[-1]
    [stuck] = _on_rtl([_job()], gain_select=False)
    high = network.circuit.euler(stopped, 0.0, network.gain, network.step)
    exact_stuck = np.tanh(network.gain * np.array(list(islice(high, len(stuck.reset)))))
    exact = np.tanh(network.reset_gain * np.array(list(islice(network.reset(stopped), 60))))

    left = [np.abs(v[-1]).min() for v in (exact_stuck, stuck.reset)]
    on_float, on_rtl = (f"every |v| stays at {least:.2f} or more" for least in left)
    curves = {"float, λ > λ_m": exact_stuck, "RTL without its gain select": stuck.reset}
    curves |= {"float, λ < λ_r": exact[: len(path.reset)], "RTL": path.reset}
    series = []
    for label, v in curves.items():
        steps, largest = 1 + np.arange(len(v)), np.abs(v).max(axis=1)
        series.append(Series(label, steps, largest, "dots" if "RTL" in label else "line"))
    plot = Plot("With the inputs off", "steps after the stop", "largest |v|", series)
    text = "At the run gain, turning the inputs off may not reset the network"
    yield Claim(text, on_float, on_rtl, min(left) > 0.5, [plot])

    left = [np.abs(v[-1]).max() for v in (exact, path.reset)]
    on_float, on_rtl = (f"|v| falls to {most:.0g}" for most in left)
    yield Claim("Proposition 1: below λ_r it returns to zero", on_float, on_rtl, max(left) < 1e-6)
