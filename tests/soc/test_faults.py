"""Whatever goes wrong, and whenever: a call gets its own answer or an error, and the next works."""

import collections
import ctypes
import dataclasses

import numpy as np
import pytest

import quiesce
from quiesce.driver.jobs import job_file
from quiesce.golden.kwta import packets
from quiesce.golden.kwta.params import KwtaCore

KWTA = KwtaCore(keys_per_beat=4, tkeep=True, capacity=64, ranks=16, paper=False, soft=False)
ROTOR = dataclasses.replace(
    quiesce.load_core("rotor-gset"), units=128, words=512, stages=16, parallel=2, lanes=4, width=2
)
RESET, RESET_BOTH, STOP_DMA, CUT_DMA, STALL_DMA, FOREIGN_RESET = FAULTS = range(1, 7)  # board.cc
DIE = 7  # the bus goes dead, which ends a call that would hang
N, K = 400, 3  # every list is of one length, so that only its winners tell it from another
MOST_CLOCKS = 400_000  # for any one call


class Lists:
    """Top-K calls, each on a list of its own. A call returns an error, or 0 if it was right."""

    def __init__(self, driver, rng):
        self.driver, self.rng, self.kept, self.started = driver, rng, [], collections.deque()

    def _keys(self):
        self.kept.append(self.rng.permutation(N).astype(np.int16))  # an old transfer may read it
        return self.kept[-1]

    def _judge(self, keys, call):
        indices = np.zeros(K, np.uint32)
        if (count := call(indices)) < 0:
            return count
        assert (count, indices.tolist()) == (K, np.argsort(-keys)[:K].tolist())
        return 0

    def whole(self):
        keys, d = self._keys(), self.driver
        return self._judge(keys, lambda indices: d.topk(keys, N, K, d.RANKED, indices, None))

    def start(self):
        keys = self._keys()
        if not (error := self.driver.topk_start(keys, N, K, self.driver.RANKED)):
            self.started.append(keys)
        return error

    def finish(self):
        d, keys = self.driver, self.started.popleft() if self.started else None
        while self.rng.random() < 0.5 and not d.poll():
            pass
        return self._judge(keys, lambda indices: d.topk_finish(K, d.RANKED, indices, None))

    def calls(self):
        return [self.whole, self.whole, self.start, self.finish] + [self.finish] * len(self.started)


class Jobs:
    """The same for anneals, whose jobs differ only in their signs."""

    def __init__(self, driver, rng):
        self.driver, self.rng, self.started, self.jobs = driver, rng, [], []
        ring = np.roll(np.eye(24), 1, axis=1)
        for signs in rng.choice([-1, 1], (4, 24)):
            J = -(ring + ring.T) * np.outer(signs, signs)
            r = quiesce.anneal(J, -signs, 6, 2, core=ROTOR)
            self.jobs.append((np.frombuffer(job_file(r.core, r.job, r.places), np.uint8), r.spins))

    def whole(self):
        job, wanted = self.jobs[self.rng.integers(len(self.jobs))]
        spins, d = np.zeros((2, 24), np.int8), self.driver
        if (result := d.run_job_start(job, len(job), spins, spins.size, None)) == 0:
            while self.rng.random() < 0.9 and not d.poll():
                d.board.idle(20)
            result = d.finish()
        assert result < 0 or (result == 2 and np.array_equal(spins, wanted))
        return min(result, 0)

    def calls(self):
        return [self.whole]


def disturb(driver, rng):
    """Change how the system behaves, and plan a fault for a moment within the next call or so."""
    controls = driver.controls
    controls.period, controls.stream_ready = rng.choice([0, 1, 3, 64]), rng.integers(2)
    driver.device.patience = rng.choice([0, 0, 2, 10, 40, 500])
    controls.fault = rng.choice([0, 0, *FAULTS])
    controls.fault_at = controls.clock + int(2 ** rng.uniform(0, 12))


@pytest.mark.parametrize(("core", "work", "rounds"), [(KWTA, Lists, 250), (ROTOR, Jobs, 40)])
@pytest.mark.parametrize(("dma", "queues"), [(False, 0), (True, 0), (True, 1)])
@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.ci) for n in (1, 2, 3))])
def test_random_faults_never_give_another_requests_answer(
    connect, core, work, rounds, dma, queues, seed
):
    driver, rng = connect(core, dma), np.random.default_rng(seed)
    user, controls, seen = work(driver, rng), driver.controls, collections.Counter()
    controls.queues = queues
    for _ in range(rounds):
        for _ in range(rng.integers(1, 8)):
            disturb(driver, rng)
            before = controls.clock
            seen[error := rng.choice(user.calls())()] += 1
            assert controls.clock - before < MOST_CLOCKS
            if error not in (0, driver.ERROR_BUSY, driver.ERROR_IDLE):
                user.started.clear()
            if rng.random() < (0.3 if error else 0.05):
                if rng.integers(2):
                    driver.board.stop_dma()
                if rng.integers(2):
                    driver.reset()
                    user.started.clear()

        # The system is well again, though its DMA engine may still be sending old data.
        controls.fault, controls.stream_ready, driver.device.patience = 0, 0, 0
        driver.status("OPEN")  # a reset by another master is made at the next access
        if user.started:
            driver.reset()
            user.started.clear()
        error = user.whole()
        if queues and error == driver.ERROR_DMA:  # three fences were queued, and one was left over
            error = user.whole()
        assert error == 0

    # And DMA has come back into use.
    controls.period = 1
    driver.board.idle(50_000)
    assert user.whole() == 0
    before = controls.dma_bytes
    assert user.whole() == 0 and (controls.dma_bytes - before > 400) == dma
    wanted = {0, driver.ERROR_RESET, driver.ERROR_TIMEOUT, *[driver.ERROR_DMA] * dma}
    assert wanted <= set(seen) and driver.ERROR_DEVICE not in seen
    driver.may_fault = True  # a reset empties the FIFO under the driver's reads


def test_patience_counts_from_the_last_progress(connect):
    driver = connect(KWTA, dma=True)
    driver.controls.period, driver.device.patience = 64, 40
    assert Lists(driver, np.random.default_rng(0)).whole() == 0
    assert driver.controls.clock > 64 * N // 4


@pytest.mark.parametrize("reopens", [False, True])
def test_the_call_after_time_outs_under_a_running_dma_is_right(connect, reopens):
    driver = connect(KWTA, dma=True)
    user, driver.controls.period = Lists(driver, np.random.default_rng(0)), 64
    for _ in range(2):
        driver.device.patience = 3
        assert user.whole() == driver.ERROR_TIMEOUT and driver.controls.transfers
        if reopens:
            driver.reopen(dma=True)
        driver.device.patience = 500
        assert user.whole() == 0


def test_opening_drops_the_transfer_of_earlier_firmware(connect):
    driver = connect(KWTA, dma=True)
    user, controls = Lists(driver, np.random.default_rng(0)), driver.controls
    controls.stalled_until = controls.clock + 200
    assert user.start() == 0
    driver.reopen(dma=True)
    assert user.whole() == 0


def test_an_abandoned_transfer_times_out_by_default(connect):
    driver = connect(KWTA, dma=True)
    user, driver.device.patience = Lists(driver, np.random.default_rng(0)), 0
    assert user.start() == 0
    driver.board.stop_dma()
    assert user.finish() == driver.ERROR_TIMEOUT
    assert user.whole() == 0


def test_a_dead_bus_is_an_error(connect):
    driver = connect(KWTA)
    driver.controls.dead = driver.may_fault = True
    assert Lists(driver, np.random.default_rng(0)).whole() == driver.ERROR_DEVICE


@pytest.mark.parametrize("dma", [False, True])
def test_a_reply_that_m_axis_holds_up_times_out_once(connect, dma):
    driver = connect(KWTA, dma)
    user, driver.device.patience = Lists(driver, np.random.default_rng(0)), 0
    driver.controls.fault, driver.controls.fault_at = DIE, MOST_CLOCKS
    others = packets.pack_request(KWTA, np.arange(40), 16, packets.Options(records=True))
    for _ in range(2):
        driver.board.dma(None, others, ctypes.c_size_t(len(others)))
        driver.board.idle(200)
        assert user.whole() == driver.ERROR_TIMEOUT
        assert user.whole() == 0


def test_a_reply_is_blocked_only_while_m_axis_is_not_ready(connect):
    driver = connect(KWTA)

    def blocked():
        return (driver.board.bus_read(driver.REG_STREAM) >> driver.STREAM_BLOCKED_SHIFT) & 1

    request = packets.pack_request(KWTA, np.arange(64), 64, packets.Options(records=True))
    driver.board.dma(None, request, ctypes.c_size_t(len(request)))
    driver.board.idle(400)
    assert blocked()
    driver.controls.stream_ready = 1
    driver.board.idle(3)  # the flag is registered
    assert not any(blocked() for _ in range(100))  # while the long reply flows, and after it
