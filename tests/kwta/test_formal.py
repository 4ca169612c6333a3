"""The formal proofs, and that each can fail."""

from dataclasses import asdict, replace

import pytest
from amaranth import Module, Signal
from amaranth.lib.memory import Memory

from quiesce.golden.kwta.params import KwtaCore
from quiesce.hdl.kwta import loader, neuron, ranker, winners
from quiesce.hdl.kwta.core import Kwta
from quiesce.sim.formal.kwta import (
    TINY,
    TINY_FAST,
    TINY_PAPER,
    TINY_PARALLEL,
    TINY_RANKER,
    TINY_STREAM,
    prove_answers,
    prove_records,
    prove_stream_rules,
)
from quiesce.sim.formal.provers import Harness, prove_always, prove_to_depth


def counter():
    """Counts to 9 and wraps, beside a RAM that is never written."""
    h, count, m = Harness(), Signal(4), Module()
    h.m.submodules.design = m
    with m.If(h.input("counts")):
        m.d.sync += count.eq((count + 1) % 10)
    m.submodules.ram = ram = Memory(shape=1, depth=2, init=[])
    write, read = ram.write_port(), ram.read_port()
    m.d.comb += [write.en.eq(count == 15), write.addr.eq(count)]
    h.asserts = {"below 10": count < 10, "below 9": count < 9, "RAM is clear": ~read.data}
    h.covers = {"9": count == 9, "12": count == 12}
    return h


@pytest.mark.parametrize("prove", [prove_always, lambda harness: prove_to_depth(harness, 20)])
def test_provers_tell_true_from_false(prove):
    assert prove(counter()) == ["below 9", "RAM is clear", "12"]


def test_a_bounded_assert_is_searched_to_its_depth():
    h = counter()
    h.bounded = {"in 9 clocks": (h.asserts["below 9"], 9), "in 10": (h.asserts["below 9"], 10)}
    assert prove_always(h)[3:] == ["in 10"]


def test_the_radix_selects_answers_are_proved():
    assert prove_answers(Kwta(TINY_FAST), "fast") == []


@pytest.mark.ci
@pytest.mark.parametrize("core", [TINY_PAPER, TINY_PARALLEL, TINY])
def test_the_networks_answers_are_proved(core):
    assert prove_answers(Kwta(core), "paper") == []


def test_a_lone_rankers_records_are_proved():
    assert prove_records(Kwta(TINY_RANKER), 5, 2) == []


@pytest.mark.parametrize(
    ("longest", "key_bits", "pause"),
    [
        (5, 2, 0),
        pytest.param(6, 2, 60, marks=pytest.mark.ci),
        pytest.param(10, 1, 60, marks=pytest.mark.ci),
    ],
)
def test_streams_and_ranks_are_proved(longest, key_bits, pause):
    assert prove_records(Kwta(TINY_STREAM), longest, key_bits, pause) == []


@pytest.mark.ci
def test_stream_rules_are_proved():
    assert prove_stream_rules(Kwta(TINY_STREAM)) == []


@pytest.mark.ci
def test_proof_fails_if_ties_go_the_other_way(monkeypatch):
    settle = winners._settle_ties

    def backward(m, sides):
        return settle(m, sides._replace(won=sides.won[::-1], tied=sides.tied[::-1]))[::-1]

    monkeypatch.setattr(winners, "_settle_ties", backward)
    assert "done means right" in prove_answers(Kwta(TINY_FAST), "fast")


@pytest.mark.ci
@pytest.mark.parametrize(
    ("block", "wrong", "pause"),
    [(ranker, lambda a, b: a >= b, 0), (loader, lambda a, b: a > b + 1, 60)],
)
def test_proof_fails_if_the_ranker_or_the_dropping_of_losers_is_one_out(
    monkeypatch, block, wrong, pause
):
    exceeds = block.exceeds

    def planted(a, b):
        return wrong(a, b) if block is ranker or len(a) == TINY.key_bits else exceeds(a, b)

    monkeypatch.setattr(block, "exceeds", planted)
    failed = prove_records(Kwta(TINY_STREAM), 7, 1, pause)
    assert "each record is the next winner" in failed


@pytest.mark.ci
def test_proof_fails_if_the_reset_is_cut_short():
    class Hasty(KwtaCore):
        reset_steps = 1

    core = Hasty(**asdict(replace(TINY_PAPER, paper_patience=2)))
    assert "the reset ends at zero" in prove_answers(Kwta(core), "paper")


@pytest.mark.ci
def test_proof_fails_if_a_state_wraps_round(monkeypatch):
    monkeypatch.setattr(neuron, "narrowed", lambda value, bits: value[:bits].as_signed())
    assert "states keep the keys' order" in prove_answers(Kwta(TINY_PAPER), "paper")
