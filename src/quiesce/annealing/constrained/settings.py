"""The few numbers from which a constrained read's stages follow, and where a race begins them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from quiesce._support.errors import InputError
from quiesce.annealing.arrays import shaped
from quiesce.golden.rotor.constraints.network import Penalty
from quiesce.golden.rotor.fixed import CLOSING_STAGES
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.params import REPEAT_BITS
from quiesce.golden.rotor.schedule import Stage

# For each setting, its mean and its spread before any round, and the range in which it has any
# effect. All but the self terms, the momentum and `resume` are natural logarithms.
PRIOR = {
    "first_beta": (2.4, 1.7, -30, 30),  # 2/T
    "last_beta": (3.3, 2.0, -30, 30),
    "first_penalty": (0.0, 1.2, -30, 30),  # beta times the stiffness
    "last_penalty": (3.5, 1.3, -30, 30),
    "bend": (0.1, 0.6, -3, 3),  # the power of the progress along which the penalty moves
    "rate": (-1.7, 1.4, -6, 0.69),
    "first_self_term": (0.92, 0.3, 0, 1.96),
    "last_self_term": (1.0, 0.3, 0, 1.96),
    "first_relax": (0.2, 0.55, -2.7, 1.36),
    "last_relax": (0.0, 0.55, -2.7, 1.36),
    "momentum": (0.15, 0.25, 0, 0.8),
    "first_dither": (-1.4, 1.1, -5, 0),
    "last_dither": (-2.8, 1.2, -5, 0),
    "up": (-3.3, 1.3, -7, -1.39),
    "down": (-3.8, 1.6, -7, -1.39),
    "feedback": (-3.5, 1.4, -7, -0.69),
    "push": (-3.0, 1.8, -7, -0.69),
    "resume": (0.4, 0.25, 0, 1),  # how far back along its schedule a warm start goes
}
MEANS, SPREADS, LEAST, MOST = np.array(list(PRIOR.values())).T

_STAGES = 32  # in a read, the first of which only adds up the sums
MOST_SWEEPS = 16 << REPEAT_BITS
_CLOSING_SHARE, _CLOSING_SWEEPS = 0.05, 16  # of the sweeps; and the fewest, in all but short reads
_CLOSING_BETA, _CLOSING_PENALTY = 2, 3  # how far the closing stages raise these logarithms
_OVERRULING = 3  # the logarithm of the least stiffness of the last stage
_RETURN_SHARE = 0.2  # of a warm read, in which it goes back from the schedule's end to `resume`
# The steps after a sweep, and what the closing stages raise each to, if it is less
_STEPS = {"rate": -1, "up": -1.39, "down": -7, "feedback": -7, "push": -0.69}


def checked(settings: Any) -> Floats:
    """The settings of an earlier result, as an array."""
    if not isinstance(settings, Mapping) or settings.keys() != PRIOR.keys():
        raise InputError(f"settings must be a result's: a number for each of {', '.join(PRIOR)}")
    return np.array([shaped(f"settings[{name!r}]", settings[name], ()) for name in PRIOR])


def _shares(total: int, parts: int) -> list[int]:
    return np.diff(np.linspace(0, total, parts + 1).round()).astype(int).tolist()


def _penalties(
    given: dict[str, Floats], along: Floats, late: Any, temperatures: Floats
) -> list[Penalty]:
    """The penalties of the first sweep and of stages that lie so far `along`, and so `late`."""
    penalty = _ramp(given, "penalty", along ** np.exp(given["bend"])) + _CLOSING_PENALTY * late
    log_stiffness = penalty + np.log(temperatures / 2)
    stiffness = np.exp(log_stiffness + np.maximum(_OVERRULING - log_stiffness, 0) * late**2)
    self_terms = _ramp(given, "self_term", along) * (1 - late) + late
    late = late + np.zeros_like(along)
    steps = {
        name: np.exp(given[name] + np.maximum(least - given[name], 0) * late)
        for name, least in _STEPS.items()
    }
    later = map(Penalty._make, zip(*Penalty(stiffness, self_term=self_terms, **steps), strict=True))
    return [Penalty(stiffness[0]), *later]


def _named(settings: Floats) -> dict[str, Floats]:
    return dict(zip(PRIOR, np.clip(settings, LEAST, MOST).T, strict=True))


def _ramp(given: dict[str, Floats], name: str, along: Floats) -> Floats:
    return given[f"first_{name}"] + (given[f"last_{name}"] - given[f"first_{name}"]) * along


def schedule(
    settings: Floats, sweeps: int, room: int, warm: Any, unjudged: float
) -> tuple[list[Stage], list[Penalty]]:
    """Stages for reads that each have a row of `settings`, and are `warm` or not; and penalties for
    these and for a first sweep before them, `room` at most.

    A warm read begins cold and stiff, so that its multipliers grow before its state is lost. The
    last few stages cool any read and stiffen its rows. A share of the others is `unjudged`.
    """
    room, given = min(room, _STAGES) - 1, _named(settings)
    least = max(min(sweeps // 4, _CLOSING_SWEEPS), CLOSING_STAGES)
    closing_sweeps = min(max(round(sweeps * _CLOSING_SHARE), least), (sweeps + 1) // 2)
    closing = min(closing_sweeps, CLOSING_STAGES, room // 2)
    opening = min(sweeps - closing_sweeps, room - closing)
    steps = np.append(np.linspace(0, 1, opening), np.ones(closing))[:, None]
    there_and_back = np.interp(steps, (0, _RETURN_SHARE, 1), (1, 0, 1))
    along = np.where(warm, given["resume"] + (1 - given["resume"]) * there_and_back, steps)
    late = np.append(np.zeros(opening), np.linspace(0, 1, closing + 1)[1:])[:, None]
    temperatures = 2 * np.exp(-_ramp(given, "beta", along) - _CLOSING_BETA * late)
    moves = zip(
        temperatures,
        _shares(sweeps - closing_sweeps, opening) + _shares(closing_sweeps, closing),
        np.exp(_ramp(given, "relax", along) * (1 - late)),
        given["momentum"] * (1 - late),
        np.exp(_ramp(given, "dither", along)),
        strict=True,
    )
    stages = [Stage(*move, judge=at >= int(opening * unjudged)) for at, move in enumerate(moves)]
    return stages, _penalties(given, along, late, temperatures)


def for_schedule(settings: Floats, stages: Sequence[Stage]) -> tuple[list[Stage], list[Penalty]]:
    """The same for a user's stages. If they judge no sweep, every sweep is judged."""
    if not any(stage.judge for stage in stages):
        stages = [stage._replace(judge=True) for stage in stages]
    temperatures, sweeps = np.array([stage[:2] for stage in stages], float).T[:, :, None]
    along = np.cumsum(sweeps, axis=0) / sweeps.sum()
    return list(stages), _penalties(_named(settings), along, 0, temperatures)
