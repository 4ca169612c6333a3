"""The training plan: all that is settled before the core starts. One builder serves every job."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from quiesce import engines
from quiesce._support.errors import InputError, whole_number
from quiesce.golden.rotor.learning.layout import OUTPUT_SWING, Bools, Group, Layout
from quiesce.golden.rotor.learning.lesson import PUSH_LIMIT, ROUNDS, Lesson, Recipe
from quiesce.golden.rotor.learning.start import initial_weights
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.params import RotorCore
from quiesce.golden.rotor.quantise import Longs
from quiesce.golden.rotor.schedule import Stage
from quiesce.kinds import load_core
from quiesce.learning.cores import PRESET, sized_core
from quiesce.learning.machine import INPUT_REACH, Machine
from quiesce.learning.recipes import INPUT_LEAN
from quiesce.learning.rows import WeightedRows, hold_out, sample
from quiesce.learning.signals import Columns

EPOCHS = 2000
MAX_PATTERN_WORDS = 1 << 24
_PATTERNS = 2048  # a shorter table is repeated, so that each row meets many masks
_CERTAIN = np.tan(np.arcsin(0.99))  # the signal of a class's output, for a row of that class
# Fitted, with the recipes. A table to fill gains nothing from more rows, or from more work.
_MOST_ROWS, _MOST_WORK = 1 << 14, 18_000  # the work is in links, for each of a recipe's steps
_WIDE = 32  # columns, beyond which each link takes smaller steps
_WIDE_INPUT, _WIDE_OUTPUT = 1.44, 1.5  # the signals at the ends of a range, with no anchor
_LINEAR_EPOCHS, _LINEAR_HALVING = 200, 25


@dataclasses.dataclass
class TrainingOptions:
    """The user's choices, as `learn` and `learn_table` describe them. None leaves one open."""

    hidden: int | None
    epochs: int | None
    seed: int
    engine: engines.Engine
    core: Any
    watch: Callable[[Any], object] | None
    recurrent: bool = False
    dim: int | None = 2
    holdout: float | None = None
    angles: tuple[int, ...] = ()
    together: Sequence[int] = ()  # for each column, the first one that goes missing with it

    def __post_init__(self) -> None:
        engines.check_engine(self.engine, self.core)
        self.core = None if self.core is None else load_core(self.core, RotorCore)
        self.seed = whole_number("seed", self.seed, 0)
        for name, least in (("hidden", 0), ("epochs", 1), ("dim", 2)):
            if (value := getattr(self, name)) is not None:
                setattr(self, name, whole_number(name, value, least))


class TrainingPlan(NamedTuple):
    """`machine` has the first weights. `held_out` and `outliers` flag each of the user's rows.

    A map first learns its `linear` part: the links from the inputs to the outputs, alone and from
    every row. The hidden units are then left only what a plane cannot fit, so a trend carries on
    beyond the training range. They are kept only if the error falls by the fraction `least_gain`.
    """

    lesson: Lesson
    machine: Machine
    epochs: int
    held_out: Bools
    outliers: Bools
    linear: tuple[Lesson, Bools, int] | None = None  # its lesson, its links and its epochs
    least_gain: float = 0.0


def plan(rows: WeightedRows, inputs: int, recipe: Recipe, options: TrainingOptions) -> TrainingPlan:
    """The first `inputs` columns are inputs. With none, masks choose the cells to recall."""
    x, y = np.hsplit(rows.table, [inputs])
    layout, rng = _layout(y, inputs, recipe, options), np.random.default_rng(options.seed)
    given, wanted = _coding(x, y, rows.weights, layout, recipe)
    aside = given.strays(x) & (not recipe.links)
    known = wanted.within(y) & ~aside[:, None]
    if recipe.links and inputs:  # each output marks the rows of a class
        y = (2 * y - 1) * _CERTAIN

    used, steps = np.asarray(known.any(axis=1) | bool(recipe.links)), max(recipe.steps, len(y))
    if layout.lateral:
        work = recipe.steps * _MOST_WORK // layout.links
        steps, most = min(steps, _MOST_ROWS, work), work * recipe.rule.batch // recipe.halvings
        used = sample(known, min(max(most, _PATTERNS), _MOST_ROWS), options.seed)
        # A gap beside the one masked cell leaves several right answers, as two masks would.
        complete = used & ~np.isnan(y).any(axis=1)
        if not recipe.masked and complete.sum() >= max(used.sum() / 5, 5):
            used = complete
    held_out = np.zeros(len(y), bool)
    fraction = recipe.holdout if options.holdout is None else options.holdout
    held_out[used] = hold_out(np.nan_to_num((x if inputs else y)[used]), fraction, options.seed)
    order, shares = _order(*rows.patterns(used), layout, recipe, options.core, rng)
    last = np.argsort(held_out[order], kind="stable")
    order, shares, trained = order[last], shares[last], int((~held_out[order]).sum())

    signals = np.where(known[order], wanted.encode(y[order]), 0)
    patterns = layout.encode(np.clip(given.encode(x[order]), -INPUT_REACH, INPUT_REACH), signals)
    schedule = [Stage(restart=True)] * layout.recurrent + list(recipe.schedule)
    span = recipe.lean / OUTPUT_SWING / 2 if layout.lateral else wanted.gain[0]
    shares = _output_shares(layout, known[order] * shares[:, None])
    lesson = Lesson(layout, patterns, trained, schedule, recipe.rule, shares=shares, span=span)
    epochs, spreads = options.epochs or EPOCHS, None
    if recipe.links:
        batches = -(-trained // recipe.rule.batch)
        epochs = options.epochs or recipe.halvings * -(-steps // (batches * recipe.halvings))
        halving = -(-epochs // recipe.halvings)
        rule = recipe.rule._replace(batch=-(-trained // batches), halving=halving)
        limits, decays, spreads = _link_settings(layout, recipe, rows.evidence)
        lesson = lesson._replace(rule=rule, limits=limits, decays=decays, latest=True)
    weights = initial_weights(lesson, rng, spreads)
    if layout.lateral:
        lesson = lesson._replace(holds=_holds(known[order], options.together, recipe.masked, rng))

    more = [lesson.settling._replace(sweeps=recipe.recall_sweeps)] * bool(recipe.recall_sweeps)
    machine = Machine(layout, weights, schedule + more, given, wanted)
    outliers = aside | (~known & ~np.isnan(y)).any(axis=1)
    whole = TrainingPlan(lesson, machine, epochs, rows.as_given(held_out), rows.as_given(outliers))
    if recipe.links or not recipe.anchored:
        return whole
    linear = lesson._replace(
        layout=dataclasses.replace(layout, hidden=0),
        trained=len(patterns),
        schedule=[lesson.settling],
        rule=lesson.rule._replace(halving=_LINEAR_HALVING),
        latest=True,  # the least squares, where the best epoch would have the least absolute error
    )
    direct = layout.groups[layout.wiring.low] == Group.OUTPUT
    luck = 1 / np.sqrt(held_out.sum() or used.sum())  # by which the least of many errors can fall
    return whole._replace(linear=(linear, direct, min(epochs, _LINEAR_EPOCHS)), least_gain=luck)


def _layout(y: Floats, inputs: int, recipe: Recipe, options: TrainingOptions) -> Layout:
    (rows, outputs), anchored, hidden = y.shape, recipe.anchored, options.hidden
    if hidden is None and recipe.hidden:
        hidden = max(recipe.hidden[0], min(rows // recipe.hidden[1], 32))
    elif hidden is None:  # the paper's eight are plenty for a few rows
        hidden = (8 if rows <= 24 else 16) + min(4 * max(outputs - 1, 0), 48)
    dim = options.dim or (options.core.dim if options.core else 2)
    layout = Layout(dim, inputs, outputs, hidden, anchored=False) if not anchored else None
    return layout or Layout(
        *(dim, inputs, outputs, hidden, anchored),
        biased=True,
        tangent=True,
        lateral=(Group.OUTPUT, Group.OUTPUT) in recipe.links,
        recurrent=bool(options.recurrent),
        stiffness=recipe.stiffness,
        angles=options.angles,
    )


def _coding(
    x: Floats, y: Floats, weights: Floats, layout: Layout, recipe: Recipe
) -> tuple[Columns, Columns]:
    """How the inputs and the outputs are scaled."""
    if (empty := np.isnan(y).all(axis=0)).any():
        name = "target" if layout.inputs else "column"
        raise InputError(f"{name} {empty.argmax()} has no value in any row; leave it out")
    given, wanted = Columns.of(x), Columns.of(y)
    if not recipe.anchored:
        wide = given._replace(gain=given.gain * _WIDE_INPUT)
        return wide, wanted._replace(gain=wanted.gain * _WIDE_OUTPUT)
    if layout.lateral:
        wanted = wanted.standardised(y, weights, recipe.lean / OUTPUT_SWING)
    elif recipe.links:
        ones = np.ones(layout.outputs)
        wanted = Columns(-ones, ones, 0 * ones, ones / OUTPUT_SWING)
    for column in layout.angles:  # round a circle, no value is an outlier
        wanted.low[column], wanted.high[column] = np.nanquantile(y[:, column], [0, 1])
        if wanted.reach[column] > 2 * np.pi:
            raise InputError(f"column {column} spans more than two turns: give angles in radians")
        wanted.centre[column], wanted.gain[column] = 0, wanted.reach[column] / np.pi or 1
    return given.standardised(x, weights, recipe.input_deviation), wanted


def _order(
    places: Longs, shares: Floats, layout: Layout, recipe: Recipe, core: Any, rng: Generator
) -> tuple[Longs, Floats]:
    """The row and the share of each pattern. Minibatches shuffle them, and repeat a short table,
    though never past what a named core, or the preset, can hold."""
    words = layout.visible * layout.dim
    if len(places) > (most := MAX_PATTERN_WORDS // words):
        count = len(places)
        raise InputError(f"a table this wide may have {most:,} rows, not {count:,}: take a sample")
    if not recipe.links:
        return places, shares
    bound = core or (PRESET if sized_core(layout, len(places)) == PRESET else None)
    room = min(_PATTERNS, bound.pattern_words // words) if bound else _PATTERNS
    turns = range(max(1, room // len(places)))
    order = np.concatenate([rng.permutation(len(places)) for _ in turns])
    return places[order], shares[order]


def _output_shares(layout: Layout, shares: Floats) -> Any:
    """`Lesson.shares`, from a share for each output signal. A pole gets its unit's least."""
    if np.all(shares == 1):
        return None
    units, width = layout.free - layout.hidden, layout.dim - 1
    padded = np.pad(shares, [(0, 0), (0, units * width - layout.outputs)], mode="edge")
    leans = padded.reshape(len(shares), units, width)
    return np.concatenate([leans, leans.min(axis=2, keepdims=True)], axis=2)


def _holds(known: Bools, together: Sequence[int], masked: float, rng: Generator) -> Bools:
    """For each round, pattern and column, whether it is held. Some known group is always free."""
    firsts, groups = np.unique(together, return_inverse=True)
    holds = np.empty((ROUNDS, *known.shape), bool)
    for held in holds:
        draws = rng.random((len(known), len(firsts)), np.float32) + ~known[:, firsts]
        held[:] = known & (draws > np.maximum(masked, draws.min(axis=1, keepdims=True)))[:, groups]
    return holds


def _link_settings(layout: Layout, recipe: Recipe, rows: float) -> tuple[Floats, Floats, Floats]:
    """Each link's limit, its decay, and the spread of its first weight."""
    # A link's natural unit is the weight that gives an energy of 1 between two typical states.
    low, high = layout.wiring.low, layout.wiring.high
    sizes = np.array([1, recipe.lean, INPUT_LEAN, 1])[layout.groups]
    sizes.reshape(-1, layout.dim)[layout.angle_units] = 1
    drives = layout.between(Group.HIDDEN, Group.INPUT) | layout.between(Group.HIDDEN, Group.BIAS)
    units = np.where(drives, recipe.input_emphasis, 1) / sizes[low] / sizes[high]
    units = recipe.stiffness * recipe.lean**2 * units

    columns, (steps, decays, spreads) = layout.inputs or layout.outputs, np.zeros((3, len(low)))
    for ends, (step, decay, spread) in recipe.links.items():
        if ends[1] != Group.BIAS:  # the many links into one unit share its step and its spread
            step *= min(1, _WIDE / columns) ** (0.5 if ends[0] == Group.HIDDEN else 1)
            spread /= np.sqrt(max(columns, layout.hidden))
        links = layout.between(*ends)
        steps[links], decays[links], spreads[links] = step, decay, spread
    decays = np.where(low == high, recipe.self_decay, decays * (np.sqrt(recipe.rule.batch) / rows))
    carried = 2**recipe.rule.inertia  # momentum carries a push this many times as far
    limits = np.minimum(_power_of_two(units * steps / carried), PUSH_LIMIT)
    decays = np.minimum(_power_of_two(decays * carried * limits / units), 1 / 8)
    return limits, decays, units * spreads


def _power_of_two(values: Floats) -> Floats:
    """The nearest, or 0 for a zero."""
    fractions, exponents = np.frexp(values * np.sqrt(2))
    return np.ldexp(np.sign(fractions) / 2, exponents)
