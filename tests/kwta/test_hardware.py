"""The RTL: under cocotb against both models, and compiled, against the model and sorting."""

import itertools
import re
from dataclasses import asdict, replace

import numpy as np
import pytest

from quiesce import exchange
from quiesce.golden.kwta import model, packets, timing
from quiesce.golden.kwta.packets import Options, Status
from quiesce.golden.kwta.params import PRESETS, KwtaCore
from quiesce.golden.kwta.vectors import filtered_request, reply_forms, request, vectors
from quiesce.golden.kwta.workloads import FAMILIES, generate, sorted_winners
from quiesce.hdl.export import verilog
from quiesce.hdl.kwta import neuron
from quiesce.hdl.kwta.core import Kwta
from quiesce.sim.checks.kwta import check
from quiesce.sim.checks.verdict import Verdict
from quiesce.sim.engines.simulators import Bench

SMALL, STREAM, WIDE = (PRESETS[name] for name in ("kwta", "kwta-stream", "kwta-wide"))
PAPER, PARALLEL, RANKER = (PRESETS[f"kwta-{name}"] for name in ("paper", "parallel", "small"))
QUICK = KwtaCore(
    capacity=8, radix_select=False, lanes=4, keys_per_beat=2, slots=2, paper_patience=12
)
TURNS = replace(PARALLEL, capacity=8, lanes=8, keys_per_beat=2, slots=8, table_bits=7)
FILTERS = {"threshold": True, "distance": 3, "skip_nans": True, "invalid_bit": True}
DETECTOR = KwtaCore(capacity=8, keys_per_beat=2, ranks=3, id_bits=40, tkeep=True, **FILTERS)
TINY = KwtaCore(  # has every option
    capacity=8,
    key_bits=3,
    keys_per_beat=2,
    fast_patience=2,
    slots=4,
    ranks=3,
    id_bits=5,
    tkeep=True,
    soft=True,
    lanes=4,
    fraction_bits=5,
    table_bits=5,
    paper_patience=8,
)
NARROW = replace(WIDE, capacity=32, key_bits=8, ranks=4, slots=4)
LARGE_WORDS = KwtaCore(
    capacity=8,
    key_bits=32,
    keys_per_beat=4,
    fast_patience=16,
    ranks=1,
    id_bits=32,
    soft=True,
    lanes=8,
    fraction_bits=18,
    table_bits=10,
)
RANKED = Options(records=True, ranked=True)
STATES = "states unlike the bit-true model's"


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.ci)


def failures(core, design, simulator="icarus"):
    verdict = Verdict.of(check(core, Bench(design, simulator), seed=1))
    return [one.name for one in verdict.checks if not one.passed]


def assert_equals_model(core, sent):
    assert exchange(core, "rtl", sent).replies == [model.respond(core, one) for one in sent]


@pytest.mark.parametrize(
    ("core", "simulator"),
    [
        (QUICK, "icarus"),
        slow(TINY, "icarus"),
        (NARROW, "icarus"),
        slow(LARGE_WORDS, "icarus"),
        slow(TURNS, "icarus"),
        slow(DETECTOR, "icarus"),
        slow(replace(RANKER, ranks=4, **FILTERS), "icarus"),
        slow(SMALL, "verilator"),
        slow(PAPER, "icarus"),
        slow(PARALLEL, "icarus"),
        slow(
            replace(SMALL, key_bits=4, keys_per_beat=32, lanes=32, paper=False, soft=True), "icarus"
        ),
    ],
)
def test_every_step_matches_the_models(core, simulator):
    assert failures(core, Kwta(core), simulator) == []


@pytest.mark.parametrize(("table", "column", "entry"), [("paper", "rise", 0), ("soft", "base", 37)])
def test_one_flipped_bit_of_a_table_fails_the_self_test(monkeypatch, table, column, entry):
    shape, right = getattr(TINY, f"{table}_table"), neuron.tanh_table
    flipped = right(shape)
    getattr(flipped, column)[entry] ^= 1
    monkeypatch.setattr(neuron, "tanh_table", lambda one: flipped if one == shape else right(one))
    [reply] = Bench(Kwta(TINY))([vectors(TINY)[0].request], stalls=False, reset=False).replies
    assert packets.unpack_reply(reply).status == Status.BAD_TABLE


@pytest.mark.parametrize("core", [RANKER, slow(NARROW), slow(DETECTOR), slow(TINY), slow(TURNS)])
def test_reset_alone_suffices_with_no_initial_values(monkeypatch, core):
    written = verilog.verilog

    def bare(*design):
        text, count = re.subn(r"(?m)^(.*\breg [^=\n]*) = [^;,\n]*", r"\1", written(*design))
        assert count > 50
        return text

    monkeypatch.setattr(verilog, "verilog", bare)
    requests, replies = zip(*vectors(core), strict=True)
    assert Bench(Kwta(core))(requests, reset=False).replies == list(replies)


@pytest.mark.ci
def test_planted_rounding_is_caught(monkeypatch):
    register = neuron.register

    def rounding(m, value, name, *shape):
        return register(m, value | 1 if name == "rate" else value, name, *shape)

    monkeypatch.setattr(neuron, "register", rounding)
    assert STATES in failures(QUICK, Kwta(QUICK))


@pytest.mark.ci
def test_planted_stop_threshold_is_caught():
    class Hasty(KwtaCore):
        settle_bits = QUICK.settle_bits - 1

    assert "replies unlike the bit-true model's" in failures(QUICK, Kwta(Hasty(**asdict(QUICK))))


def test_a_reset_at_the_run_gain_is_caught():
    assert "state left by a reset" in failures(QUICK, Kwta(QUICK, gain_select=False))


@pytest.mark.parametrize(("schedule", "longest"), [("fast", 5), ("paper", 3)])
def test_every_short_list_on_a_tiny_core(schedule, longest):
    for length in range(1, longest + 1):
        lists = np.array(list(itertools.product(range(-4, 4), repeat=length)))
        # Every K for all but the longest lists, which take turns.
        turns = range(length + 1 if length < 4 else 1)
        rows = np.tile(lists, (len(turns), 1))
        ks = np.concatenate([(np.arange(len(lists)) + turn) % (length + 1) for turn in turns])
        options = Options(schedule=schedule)
        sent = [packets.pack_request(TINY, *job, options) for job in zip(rows, ks, strict=True)]
        masks = np.frombuffer(b"".join(exchange(TINY, "rtl", sent).replies), "<u4")[::2]
        assert np.array_equal(masks, sorted_winners(rows, ks) @ (1 << np.arange(length)))


@pytest.mark.parametrize(
    "core",
    [
        *(SMALL, TINY, PAPER, RANKER, TURNS, DETECTOR),
        slow(replace(TURNS, key_bits=32, capacity=16, lanes=16)),
        slow(replace(RANKER, id_bits=64, **FILTERS)),
        slow(replace(PAPER, capacity=8, ranks=2, soft=True, **FILTERS)),
        slow(replace(TURNS, radix_select=True, ranks=4, **FILTERS)),
        *map(slow, (STREAM, WIDE, PARALLEL)),
    ],
)
def test_mixed_traffic_equals_the_model(core):
    rng = np.random.default_rng(0)
    sent, forms = [vector.request for vector in vectors(core)], list(reply_forms(core))
    if core.paper:
        settings = [{}, {"step": 1 / 4}, {"gain": 2}, {"step": 1 / 2, "gain": 2**14}]
        forms += [Options(schedule="paper", **chosen) for chosen in settings]
    for n, family in enumerate([*FAMILIES] * 30):
        options = replace(forms[rng.integers(len(forms))], smallest=n % 2 == 0)
        options = replace(options, format=packets.Format(rng.choice(packets.formats(core))))
        blocks = rng.choice([0.05, 1, 30 if options.records else 1])
        length = int(rng.integers(blocks * core.capacity + 1) or 1)
        k = rng.integers(1 + (core.ranks or core.capacity if options.records else length))
        make = filtered_request if core.filters and n % 3 else request
        sent.append(make(core, rng, family, length, k, options))
    assert_equals_model(core, [sent[n] for n in rng.permutation(len(sent))])


@pytest.mark.parametrize("core", [TINY, PAPER, RANKER, TURNS, DETECTOR])
def test_garbage_is_answered_and_harms_no_other_list(core):
    rng, sent = np.random.default_rng(0), []
    masks = np.array([[0xFF] * 4, [0x0F, 0x20, 0x07, 0xE0], [0xFF, 0xE7, 0x03, 0xE0]], np.uint8)
    options, length = (RANKED, 17) if core.ranks else (Options(), 7)
    for beats in rng.choice([1, 2, 3, 5, 9, 70, 900], 400, p=[0.165] * 6 + [0.01]):
        size = beats * core.in_bytes - rng.choice([0, 0, 0, 1, 2]) * core.tkeep
        garbage = rng.integers(0, 256, beats * core.in_bytes, np.uint8)
        garbage[:4] &= rng.choice(masks)
        garbage[1] |= rng.choice([0, 0xC0])
        settings = [rng.choice([0, 1, 0x21, 0x0F]), rng.choice([0xA0, 0xA2, 0xA4]), rng.integers(3)]
        prefix = bytes(settings).ljust(core.in_bytes, b"\0") * rng.choice([0, 0, 1, 2])
        good = packets.pack_request(core, rng.integers(-4, 4, length), 3, options)
        sent += [prefix + garbage.tobytes()[:size], good]
    assert_equals_model(core, sent)


def test_each_fault_has_its_status():
    sent = [vector.request for vector in vectors(SMALL)]
    sent.append(packets.pack_request(SMALL, [1, 2], 1, Options(schedule="paper", gain=1)))
    replies = zip(sent, exchange(SMALL, "rtl", sent).replies, strict=True)
    statuses = {reply[0 if packets.is_open(one, SMALL) else -4] for one, reply in replies}
    assert statuses == set(Status) - {Status.BAD_TABLE}


def test_a_packet_far_too_long_is_refused():
    good = packets.pack_request(SMALL, np.arange(64), 5)
    bad = [packets.pack_request(SMALL, np.arange(300), 5), good + bytes(SMALL.in_bytes << 13)]
    replies = exchange(SMALL, "rtl", [good, bad[0], good, bad[1], good]).replies
    statuses = [packets.unpack_reply(reply).status for reply in replies[1::2]]
    assert statuses == [Status.BAD_LENGTH, Status.BAD_SIZE]
    assert replies[::2] == [model.respond(SMALL, good)] * 3


def test_a_stream_may_use_every_position_and_no_more():
    class Short(KwtaCore):
        position_bits = 7

    core = Short(**asdict(NARROW))
    sent = [packets.pack_request(core, np.arange(n) // 4, 1, RANKED) for n in (128, 129, 300, 125)]
    replies = Bench(Kwta(core))(sent, reset=False).replies
    assert replies == [model.respond(core, one) for one in sent]
    assert [reply[0] for reply in replies] == [0, Status.BAD_LENGTH, Status.BAD_LENGTH, 0]


@pytest.mark.parametrize("core", [SMALL, TINY, PAPER, TURNS, *map(slow, (STREAM, WIDE, PARALLEL))])
def test_latency_formulas(core):
    def lone(length, k, options):
        keys = np.sort(generate("random", (1, length), core.key_bits, np.random.default_rng(0))[0])
        result = exchange(core, "rtl", [packets.pack_request(core, keys, k, options)])
        assert result.started[0] <= timing.start_clocks(core)
        return result.cycles(), result.replies[0]

    for length in (1, 7, core.capacity):
        for schedule in packets.SCHEDULES[not core.radix_select : 1 + core.paper]:
            clocks, reply = lone(length, length // 2, Options(schedule=schedule))
            steps = packets.unpack_reply(reply, beat_bytes=core.out_bytes).steps
            most = core.latency(length, steps, schedule)
            waits = schedule == "paper" and core.radix_select  # for whichever is the slower
            assert clocks <= most if waits else clocks == most
        if core.soft:
            assert lone(length, 1, Options(temperature=0))[0] == timing.weights_clocks(core, length)
        for options in (Options(indices=True), Options(records=True)):
            assert lone(length, length, options)[0] <= timing.records_bound(core, length, length)
    for length in (core.capacity, 2 * core.capacity + 1, 40 * core.capacity) if core.ranks else ():
        assert lone(length, core.ranks, RANKED)[0] <= timing.records_bound(core, length, core.ranks)


@pytest.mark.parametrize("length", [1, 16, 1000])
def test_the_small_core_takes_a_key_a_clock_and_answers_within_12(length):
    k, keys = min(length, 16), np.arange(length)
    result = exchange(RANKER, "rtl", [packets.pack_request(RANKER, keys, k, RANKED)])
    assert result.cycles() <= timing.records_bound(RANKER, length, k)
    assert result.cycles() - (1 + length) - (k - 1) <= 12  # from the last key to the first winner


@pytest.mark.ci
def test_the_parallel_core_takes_a_list_of_64_in_under_40_clocks():
    rng = np.random.default_rng(0)
    sent = [request(PARALLEL, rng, "normal", 64, 8, Options()) for _ in range(300)]
    assert exchange(PARALLEL, "rtl", sent).cycles() < 40 * len(sent)


@pytest.mark.ci
@pytest.mark.parametrize(
    ("core", "length", "k", "lists", "rate"),
    [
        (STREAM, 1024, 512, 100, 7),
        (WIDE, 64, 4, 500, 8),
        (WIDE, 256, 8, 200, 12),
        (WIDE, 1024, 32, 300, 15),
        (WIDE, 32_000, 64, 1, 14),
    ],
)
def test_keys_a_clock(core, length, k, lists, rate):
    rng, options = np.random.default_rng(length), RANKED if core.ranks else Options()
    for family in ("normal", "tie-heavy"):
        sent = [request(core, rng, family, length, k, options) for _ in range(lists)]
        assert length * lists / exchange(core, "rtl", sent).cycles() >= rate
