"""Reads of one job that have their own stages and biases, or that stop at a target."""

import numpy as np
import pytest
from scipy import sparse

import quiesce
from quiesce.golden.rotor import fixed, floating
from quiesce.golden.rotor.network import Network
from quiesce.golden.rotor.presets import PRESETS
from quiesce.golden.rotor.quantise import quantise_schedule
from quiesce.golden.rotor.schedule import Stage

READS = 5


def couplings(units=24):
    upper = np.triu(np.random.default_rng(0).integers(-3, 4, (units, units)), 1)
    return upper + upper.T


def schedule(temperature, relax, spread):
    stirred = Stage(temperature, 12, relax, relax / 4, relax / 32, judge=True, spread=spread)
    return [Stage(restart=True, dither=0.25), stirred]


@pytest.mark.parametrize("preset", ["rotor-gset", "rotor-dense"])
def test_each_read_gives_the_bits_of_a_job_with_its_stages_and_biases(preset):
    core, rng = PRESETS[preset], np.random.default_rng(1)
    job = quiesce.anneal(couplings(), core=core, reads=READS).job
    settings = rng.uniform(0.1, 1, READS), rng.uniform(1, 2, READS), np.arange(READS) % 4
    biases = rng.integers(-60, 60, (READS, len(job.network.biases)))
    own = job._replace(stages=quantise_schedule(core, schedule(*settings)), biases=biases)
    states, energies = fixed.outcome(core, own)
    assert len(set(energies.tolist())) == READS
    for read in range(READS):
        alone = job.part(range(read, read + 1))._replace(
            network=job.network._replace(biases=biases[read]),
            stages=quantise_schedule(core, schedule(*(column[read] for column in settings))),
        )
        for single in (alone, own.part(range(read, read + 1))):
            found = fixed.outcome(core, single)
            assert np.array_equal(found.states[0], states[read])
            assert found.energies[0] == energies[read]


def test_a_read_keeps_the_first_signs_that_meet_the_target():
    core = PRESETS["rotor-gset"].varied(parallel=1)
    job = quiesce.anneal(couplings(), core=core, reads=READS).job
    hot = [Stage(restart=True, dither=0.25), *[Stage(1, dither=1, judge=True)] * 20]
    job = job._replace(stages=quantise_schedule(core, hot))
    ends = range(2, len(hot) + 1)
    history = np.array([fixed.outcome(core, job._replace(stages=job.stages[:n]))[1] for n in ends])
    target = int(history[-1].max())
    first = history[(history <= target).argmax(axis=0), range(READS)]
    assert (first > history[-1]).any()
    assert np.array_equal(fixed.outcome(core, job._replace(target=target)).energies, first)


def test_the_float_model_gives_each_read_its_own_stages_and_biases():
    rng = np.random.default_rng(2)
    network = Network(sparse.csr_array(couplings(8) / 8), np.zeros((8, 1)), np.ones(8))
    start, biases = rng.uniform(-1, 1, (2, READS, 8, 1))
    temperatures = rng.uniform(0.5, 2, READS)
    together = floating.anneal(network, start, [Stage(temperatures, 3)], biases=biases)
    for read, temperature in enumerate(temperatures):
        own = network._replace(biases=biases[read])
        alone = floating.anneal(own, start[read, None], [Stage(temperature, 3)])
        assert together[read] == pytest.approx(alone[0])


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ('preset = "rotor-gset"\nlanes = 3', {"banks": 1, "width": 4}),
        ('preset = "rotor-gset"\nparallel = 1\nconstraints = 64', {"banks": 1, "interleave": 4}),
        ('preset = "rotor-gset"\ndim = 2\ndirect = false\ntable_bits = 4', {"interleave": 1}),
        ('preset = "rotor-dense"\ninterleave = 1', {"read_biases": False}),
        ('preset = "rotor-dense"\nkeeper = false', {"read_biases": False, "interleave": 32}),
    ],
)
def test_a_presets_speed_fields_give_way_to_a_files_own(tmp_path, text, changes):
    (tmp_path / "core.toml").write_text(text)
    assert quiesce.load_core(tmp_path / "core.toml").parameters().items() >= changes.items()


def test_speed_fields_that_a_file_sets_do_not(tmp_path):
    (tmp_path / "core.toml").write_text('preset = "rotor-gset"\nlanes = 3\nbanks = 2')
    with pytest.raises(quiesce.InputError, match="multiple of banks"):
        quiesce.load_core(tmp_path / "core.toml")


@pytest.mark.parametrize("engine", ["fixed", "cocotb"])
def test_speed_fields_change_no_bit_of_a_job(engine):
    narrow = PRESETS["rotor-gset"].varied(units=24, words=96, parallel=1, lanes=4, table_bits=5)
    job = quiesce.anneal(couplings(12), sweeps=4, reads=READS, core=narrow).job
    signs = np.sign(fixed.outcome(narrow.varied(width=1, interleave=1), job).states[..., 0])
    for width, interleave in ((1, 2), (2, 1)):
        core = narrow.varied(width=width, interleave=interleave)
        found = quiesce.anneal(couplings(12), sweeps=4, reads=READS, core=core, engine=engine)
        assert np.array_equal(found.spins, signs[:, found.places])
