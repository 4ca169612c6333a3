"""How many clocks the learning unit takes. Its hardware is built to these figures."""

from quiesce.golden.rotor.learning.fixed import IntegerLearner
from quiesce.golden.rotor.program import lay_out
from quiesce.golden.rotor.timing import run_clocks

FETCH_CLOCKS = 2  # a RAM's read, and a register
CORRELATOR_CLOCKS = FETCH_CLOCKS + 2  # then the products, and their difference
STEPPER_CLOCKS = 2 + 4 + 3  # the new step size; η·g; the velocity and the weight
LINK_CLOCKS = FETCH_CLOCKS + STEPPER_CLOCKS + 3  # then to store the weight, and to write two slots
NUDGE_CLOCKS = 5  # a miss, times its share, rounded, shifted, and added to the state
LAUNCH_CLOCKS = 2  # from the last state written to the start of a phase
RECORD_CLOCKS = 3  # to send one epoch's error
_HANDSHAKE = 2  # a clock to start a part, and one to see that it has ended
_FRONT_CLOCKS = 5  # of a RUN, spent on its packets


def epoch_clocks(learner: IntegerLearner) -> int:
    """Clocks for each epoch of a LEARN.

    A pattern's correlations take a clock a link, while the next pattern's free phase runs. Only
    the part that outlasts those sweeps costs time, except before a step.
    """
    core, given, lesson = learner.core, learner.settings, learner.lesson

    def phase(units: int, stages: slice) -> int:
        if not units:
            return 0
        program = lay_out(core, learner.network, units)
        return run_clocks(core, program, learner.stages[stages], 1) - _FRONT_CLOCKS + LAUNCH_CLOCKS

    free = phase(lesson.layout.free, slice(-1))
    settle = phase(lesson.layout.hidden, slice(-1, None))
    walk = given.rows - given.hidden_rows + FETCH_CLOCKS + _HANDSHAKE
    clocks = given.patterns * (2 * walk + lesson.graded * NUDGE_CLOCKS + free)
    clocks += given.trained * 2 * settle

    steps = -(-given.trained // lesson.batch)
    waited = steps - (given.trained < given.patterns)  # correlations that no free phase follows
    correlate = given.links + FETCH_CLOCKS + CORRELATOR_CLOCKS + 1 + _HANDSHAKE
    overhang = max(0, correlate - (walk + free - given.free_rows - 1))
    clocks += waited * correlate + (given.trained - waited) * overhang
    # One clock sees that the correlator has ended, and the epoch's last step takes one to judge.
    return clocks + steps * (1 + given.links * LINK_CLOCKS + _HANDSHAKE) + 1
