import dataclasses

import numpy as np
import pytest

import quiesce
from quiesce.golden.rotor import fixed, packets
from quiesce.golden.rotor.learning import params, vectors
from quiesce.golden.rotor.learning.fixed import FixedLearner
from quiesce.golden.rotor.learning.layout import Layout
from quiesce.golden.rotor.learning.lesson import RECIPES, Lesson
from quiesce.golden.rotor.learning.packets import pack_learn
from quiesce.golden.rotor.learning.start import initial_weights
from quiesce.golden.rotor.learning.timing import RECORD_CLOCKS, epoch_clocks
from quiesce.golden.rotor.packets import Opcode, Status
from quiesce.golden.rotor.quantise import quantise_states
from quiesce.hdl.rotor.learning import presenter, stepper, unit
from quiesce.sim.checks.learning import check
from quiesce.sim.checks.verdict import Verdict
from quiesce.sim.engines.simulators import Bench

PRESET = quiesce.load_core("rotor-learn")
TINY = quiesce.RotorCore(
    learning=True, units=3, words=8, stages=4, links=12, pattern_words=8, curve=4, lanes=3
)
NARROW = dataclasses.replace(
    TINY,
    dim=3,
    units=4,
    words=70,
    lanes=1,
    links=36,
    pattern_words=18,
    weight_bits=13,
    state_bits=14,
    sent_bits=11,
    work_bits=13,
    table_bits=3,
)


def failures(core, bench):
    return [item.name for item in Verdict.of(check(core, bench, seed=1)).checks if not item.passed]


def answered(core, script):
    replies = quiesce.exchange(core, "rtl", [vector.request for vector in script]).replies
    return replies == [vector.reply for vector in script]


@pytest.mark.parametrize(
    "core",
    [pytest.param(PRESET, marks=pytest.mark.ci), TINY, NARROW],
    ids=["preset", "tiny", "narrow"],
)
def test_the_unit_equals_its_model_under_icarus(core):
    assert failures(core, Bench(quiesce.component(core))) == []


@pytest.mark.ci
def test_the_unit_equals_its_model_under_verilator():
    assert failures(PRESET, Bench(quiesce.component(PRESET), "verilator")) == []


@pytest.mark.ci
@pytest.mark.parametrize(
    ("module", "name", "value"),
    [
        (params, "MANTISSAS", params.MANTISSAS + (np.arange(16) == 2)),
        (stepper, "_narrow", lambda value, bits: value[:bits].as_signed()),
        (unit, "PROGRESS_SHIFT", 0),
        (stepper.Stepper, "_decayed", lambda self, m: self.weight.master),
        (presenter, "SHARE_BITS", 7),
    ],
    ids=["mantissa", "wrap-around", "patience", "decay", "share"],
)
def test_planted_faults_are_caught(monkeypatch, module, name, value):
    with monkeypatch.context() as patch:
        patch.setattr(module, name, value)
        bench = Bench(quiesce.component(TINY))
    assert any("replies that differ" in failure for failure in failures(TINY, bench))


@pytest.mark.parametrize(("recipe", "epochs"), [("fast", 60), ("paper", 3)])
def test_rtl_learns_and_recalls_the_same_bits_as_fixed(sine, recipe, epochs):
    model, rtl = (
        quiesce.learn(*sine[:2], recipe=recipe, epochs=epochs, engine=engine)
        for engine in ("fixed", "rtl")
    )
    assert np.array_equal(rtl.curve, model.curve)
    assert np.array_equal(rtl.machine.weights, model.machine.weights)
    assert rtl.cycles > 9000 * epochs
    assert np.array_equal(rtl.machine.recall(sine.inputs, "rtl"), rtl.machine.recall(sine.inputs))


def test_rtl_with_several_outputs_and_held_out_rows(table):
    model, rtl = (quiesce.learn(*table, epochs=3, engine=engine) for engine in ("fixed", "rtl"))
    assert np.array_equal(rtl.curve, model.curve)
    assert np.array_equal(rtl.machine.weights, model.machine.weights)


@pytest.mark.parametrize(
    "options", [{"hidden": 0}, {"hidden": 2, "recurrent": True, "angles": [0]}]
)
def test_rtl_learns_and_fills_a_table_as_fixed_does(options):
    rng = np.random.default_rng(0)
    table = np.where(rng.random((90, 3)) < 0.2, np.nan, rng.normal(size=(90, 3)))
    given = {"epochs": 2, "sample_weight": rng.uniform(0, 2, 90), "core": PRESET, **options}
    model, rtl = (quiesce.learn_table(table, engine=name, **given) for name in ("fixed", "rtl"))
    assert np.array_equal(rtl.curve, model.curve)
    assert np.array_equal(rtl.machine.weights, model.machine.weights)
    assert np.array_equal(rtl.machine.fill(table, "rtl"), rtl.machine.fill(table))


@pytest.mark.ci
def test_rtl_classifies_as_fixed_does(table):
    x, labels = table[0], np.digitize(table[1][:, 0], [-1000, 1000])
    model, rtl = (
        quiesce.RotorClassifier(4, epochs=2, engine=name, core=PRESET).fit(x, labels)
        for name in ("fixed", "rtl")
    )
    assert np.array_equal(rtl.decision_function(x), model.decision_function(x))


@pytest.mark.ci
@pytest.mark.parametrize("engine", ["cocotb", "board"])
def test_the_other_hardware_engines(monkeypatch, engine):
    core = dataclasses.replace(TINY, units=4, words=16, stages=16, pattern_words=24)

    def run(engine):
        machine, curve, *_ = quiesce.learn(
            [0, 1], [1, 0], hidden=1, epochs=6, engine=engine, core=core
        )
        filler = quiesce.learn_table([[0, 1], [1, 0]], hidden=1, epochs=2, engine=engine, core=core)
        filled = filler.machine.fill([[0.2, np.nan]], engine, core)
        return [*curve, *machine.weights, *machine.recall([0.3], engine, core)[0], *filled[0]]

    if engine == "cocotb":
        assert run(engine) == run("fixed")
        return
    with quiesce.VirtualBoard(core) as board:
        monkeypatch.setenv("QUIESCE_PORT", board.port)
        assert run(engine) == run("fixed")


def test_the_best_weights_stay_in_the_core_ready_for_a_recall():
    lesson, weights = vectors.trial(PRESET, 0)
    learner, layout = FixedLearner(PRESET, lesson, weights), lesson.layout
    script = [*vectors.loads(learner), vectors.learning(learner, 30)]
    assert not np.array_equal(learner.checkpoint.best, learner.checkpoint.weights >> 14)

    best = params.fixed_network(PRESET, layout.network(learner.best))
    starts = quantise_states(PRESET, layout.start(lesson.patterns[:1]))
    job = fixed.Job(best, learner.stages[:-1], starts, layout.free)
    requests = [vector.request for vector in script] + packets.pack_job(PRESET, job)[-2:]
    replies = quiesce.exchange(PRESET, "rtl", requests).replies
    assert np.array_equal(packets.unpack_job(PRESET, job, replies[-1:]), fixed.run(PRESET, job))


@pytest.mark.parametrize(("inputs", "trained"), [(1, 5), (1, 2), (10, 5), (10, 3)])
def test_clocks_follow_the_formula(inputs, trained):
    layout, x = Layout(2, inputs, 1, 16, True), np.linspace(-1, 1, 5 * inputs).reshape(5, -1)
    lesson = Lesson(layout, layout.encode(x, x[:, :1]), trained, *list(RECIPES["fast"])[:2])
    learner = FixedLearner(PRESET, lesson, initial_weights(lesson, 0))
    script = [*vectors.loads(learner), vectors.learning(learner, 2), vectors.learning(learner, 4)]
    answer = quiesce.exchange(PRESET, "rtl", [vector.request for vector in script])
    two, four = np.subtract(answer.finished, answer.started)[-2:]
    assert four - two == 2 * (epoch_clocks(learner) + RECORD_CLOCKS)


def test_the_manuals_lesson_takes_the_clocks_that_it_says():
    layout, x = Layout(2, 1, 1, 8, True), np.linspace(-1, 1, 20)[:, None]
    lesson = Lesson(layout, layout.encode(x, x), 20, *list(RECIPES["fast"])[:2])
    assert epoch_clocks(FixedLearner(PRESET, lesson, initial_weights(lesson, 0))) == 11243


def test_malformed_requests_are_refused_and_harm_nothing():
    learner = FixedLearner(PRESET, *vectors.trial(PRESET, 0))
    good = pack_learn(learner, 1)
    bad = [(good[:-8], Status.BAD_LENGTH), (good + good[-8:], Status.OUT_OF_RANGE)]
    for place, legal in enumerate(params.register_ranges(PRESET).values()):
        for value in (legal[0] - 1, legal[-1] + 1):
            registers = np.frombuffer(good, "<i8")[1:].copy()
            registers[place] = value
            bad.append((packets.pack(Opcode.LEARN, registers), Status.OUT_OF_RANGE))
    refusals = [vectors.Vector(r, packets.pack_reply(PRESET, status=status)) for r, status in bad]
    assert answered(PRESET, [*vectors.loads(learner), *refusals, vectors.learning(learner, 2)])


def test_nonsense_within_the_registers_ranges_still_ends():
    rng = np.random.default_rng(0)
    # A stage that was never loaded may ask for 65,536 sweeps, which is finite but slow.
    ranges = {**params.register_ranges(PRESET), "stages": [1]}
    draws = [[rng.choice(legal[:5]) for legal in ranges.values()] for _ in range(12)]
    learner = FixedLearner(PRESET, *vectors.trial(PRESET, 0))
    loads, last = [v.request for v in vectors.loads(learner)], vectors.learning(learner, 1)
    nonsense = [packets.pack(Opcode.LEARN, registers) for registers in draws]
    answer = quiesce.exchange(PRESET, "rtl", [*loads, *nonsense, *loads, last.request])
    assert answer.replies[-1] == last.reply
