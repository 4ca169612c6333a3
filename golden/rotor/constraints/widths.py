"""The number formats of the constrained rule. `kernel` gives the arithmetic that uses them."""

SHARE_BITS = 12  # the top of a coefficient, which steers; all its bits decide feasibility
SUM_BITS = 30  # Σ share·(sent + sent_limit), less the bound, plus the multiplier
REACH_BITS = 22  # Σ |share| over a row stays below 2²², for 6 sent bits or fewer
SHIFT_BITS = 5  # a row's stiffness is 2^−shift
FACTOR_BITS = 18  # what is multiplied is first saturated to this
COST_FRACTION, COST_BITS = 12, 27  # a row's sum is shifted left by 12, right by the job's shift
MULTIPLIER_BITS, MULTIPLIER_DROP = 23, 5  # it lacks the last 5 bits of a sum
EXCESS_DROP = 7  # and the excess by which it steps lacks 7
PUSH_STEP = 3  # the least push is 2³ places of the excess
OCTAVE_FRACTION = 9  # of the logarithms: a row's base and weight, and a read's easing
WEIGHT_BITS, BASE_BITS = 13, 14
EASING_RATIO = 4  # a feasible sweep eases the rows this much more than another tightens them
INFEASIBLE = 2**62  # plus the number of broken rows: the energy of signs that break any

# The columns of quantised penalties, and their widths. Only the stiffness is signed.
STIFFNESS, RATE, SELF_TERM, UP, DOWN, FEEDBACK, PUSH = range(7)
PENALTY_BITS = (8, 9, 6, 7, 7, 3, 3)
STIFFNESS_FRACTION, RATE_FRACTION, SELF_TERM_FRACTION = 3, 8, 5
