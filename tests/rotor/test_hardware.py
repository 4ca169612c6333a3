"""The exported Verilog under cocotb, with and without planted faults."""

import dataclasses

import numpy as np
import pytest
from amaranth import Const

from quiesce import exchange
from quiesce._support.errors import InputError
from quiesce.golden.rotor import vectors
from quiesce.golden.rotor.packets import Opcode, Status, pack, pack_reply
from quiesce.golden.rotor.params import STEP_FRACTION, RotorCore
from quiesce.golden.rotor.presets import PRESETS
from quiesce.golden.rotor.tables import activation_table
from quiesce.hdl.lib.pipeline import register
from quiesce.hdl.rotor import activation, keeper
from quiesce.hdl.rotor.core import Rotor
from quiesce.hdl.rotor.update import UpdateUnit
from quiesce.sim.checks.rotor import check
from quiesce.sim.checks.verdict import Verdict
from quiesce.sim.engines.simulators import Bench

NARROW = dataclasses.replace(
    PRESETS["rotor-gset"], units=64, words=40, parallel=2, lanes=4, width=2
)
TINY_KEEPER = dataclasses.replace(
    NARROW, units=8, lanes=1, banks=1, table_bits=5, width=1, interleave=1
)
QUICK = RotorCore(units=8, words=32, lanes=2, table_bits=2)
CORES = {
    "rotor": PRESETS["rotor"],
    "narrow": NARROW,
    "d1": RotorCore(
        dim=1,
        lanes=2,
        state_bits=20,
        sent_bits=20,
        work_bits=18,
        table_bits=3,
        weight_bits=22,
        keeper=True,
    ),
    "d3": RotorCore(
        dim=3, units=10, words=50, parallel=2, lanes=3, sent_bits=9, table_bits=2, keeper=True
    ),
    "d4": RotorCore(dim=4, units=4, lanes=4, weight_bits=24, table_bits=2),
    "d8": RotorCore(dim=8, units=3, lanes=4, work_bits=18, table_bits=1),
    "own": dataclasses.replace(
        TINY_KEEPER, width=2, interleave=2, read_stages=True, read_biases=True
    ),
    "scalar": RotorCore(
        dim=4, units=6, parallel=2, lanes=2, table_bits=1, scalar=True, packed=True
    ),
    "least": RotorCore(
        units=2,
        words=2,
        stages=4,
        weight_bits=2,
        state_bits=4,
        sent_bits=2,
        work_bits=8,
        table_bits=1,
    ),
}


def failures(core, simulator="icarus"):
    verdict = Verdict.of(check(core, Bench(Rotor(core), simulator), seed=1))
    return [item.name for item in verdict.checks if not item.passed]


@pytest.mark.parametrize("name", CORES)
def test_icarus(name):
    assert failures(CORES[name]) == []


@pytest.mark.ci
@pytest.mark.parametrize("name", ["rotor", "rotor-gset", "rotor-vector"])
def test_verilator(name):
    assert failures(PRESETS[name], "verilator") == []


@pytest.mark.ci
@pytest.mark.parametrize("dim", [1, 3, 4, 8])
def test_full_tables_in_hardware_are_within_two_to_the_minus_12(dim):
    core = RotorCore(dim=dim, lanes=2)
    verdict = Verdict.of(check(core, Bench(Rotor(core))))
    assert verdict.passed
    assert next(c.measured for c in verdict.checks if c.name.startswith("activation")) < 2**-12


@pytest.mark.parametrize(("core", "entry", "error"), [(QUICK, 50, 4), (NARROW, 300, -1)])
def test_a_wrong_table_entry_is_caught(monkeypatch, core, entry, error):
    table = activation_table(core)
    values = table.values.copy()
    values[entry] += error
    monkeypatch.setattr(activation, "activation_table", lambda _: table._replace(values=values))
    assert any(name.startswith("unit updates") for name in failures(core))


def test_truncation_in_place_of_rounding_is_caught(monkeypatch):
    monkeypatch.setattr(
        UpdateUnit, "round_step", lambda _, base, pull: base + (pull >> STEP_FRACTION)
    )
    assert any(name.startswith("unit updates") for name in failures(QUICK))


def test_a_keeper_that_takes_worse_states_is_caught(monkeypatch):
    monkeypatch.setattr(keeper, "register", careless_register)
    assert "search: energy against float" in failures(TINY_KEEPER)


def careless_register(m, value, name):
    return register(m, Const(1) if name == "no_higher" else value, name)


def test_a_table_that_the_model_shares_is_caught_by_the_float_model(monkeypatch):
    core = dataclasses.replace(QUICK, units=9)
    values = activation_table(core).values
    values[50] += 1000
    try:
        assert "activation: error against float" in failures(core)
    finally:
        activation_table.cache_clear()


def test_a_wait_one_clock_short_is_caught(monkeypatch):
    bench, lag = Bench(Rotor(QUICK)), QUICK.lag
    monkeypatch.setattr(RotorCore, "lag", lag - 1)
    verdict = Verdict.of(check(QUICK, bench))
    assert any(not c.passed and c.name.startswith("unit updates") for c in verdict.checks)


def test_malformed_packets_leave_the_next_job_unharmed():
    core = NARROW
    good = vectors.short_vectors(core)
    run = pack(Opcode.RUN, 1, 1, 1, address=1)
    bad = [
        (pack(Opcode.STATES, [0, 0, 0]), Status.BAD_LENGTH),
        (pack(Opcode.STATES, [0, 0], address=core.depth), Status.OUT_OF_RANGE),
        (pack(Opcode.STATES, [0, 0], address=2**23), Status.OUT_OF_RANGE),
        (run + run, Status.BAD_LENGTH),
        (pack(Opcode.RUN, 1, 1, 1, address=0), Status.OUT_OF_RANGE),
        (pack(Opcode.RUN, 0, 1, 1, address=1), Status.OUT_OF_RANGE),
        (pack(Opcode.RUN, core.words + 1, 1, 1, address=1), Status.OUT_OF_RANGE),
        (pack(Opcode.RUN, 1, core.stages + 1, 1, address=1), Status.OUT_OF_RANGE),
        (pack(Opcode.RUN, 1, 1, 0, address=1), Status.OUT_OF_RANGE),
        (bytes(16), Status.BAD_OPCODE),
    ]
    again = good[len(vectors.refusals(core)) :]
    expected = [*good, *((packet, pack_reply(core, status=code)) for packet, code in bad), *again]
    requests, replies = zip(*expected, strict=True)
    assert Bench(Rotor(core))(requests).replies == list(replies)


def test_garbage_gets_one_reply_a_packet():
    core, rng = PRESETS["rotor"], np.random.default_rng(0)
    garbage = [
        bytes([rng.integers(9), rng.integers(256), 0, 0]) + rng.bytes(4 + 8 * rng.integers(6))
        for _ in range(500)
    ]
    good = vectors.short_vectors(core)[len(vectors.refusals(core)) :]
    replies = exchange(core, "rtl", garbage + [vector.request for vector in good]).replies
    assert {reply[-core.out_bytes] for reply in replies[:500]} >= {0, 1, 2, 3}
    assert replies[500:] == [vector.reply for vector in good]


def test_hardware_larger_than_any_fpga_is_refused():
    with pytest.raises(InputError, match="bits of RAM"):
        Rotor(dataclasses.replace(PRESETS["rotor-gset"], words=2**24))
