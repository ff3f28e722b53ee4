# distutils: extra_compile_args = -fno-trapping-math
"""Forecasts: the mean and scatter of sampled futures.

Every forecast uses the same table of draws, so it is repeatable and moves smoothly with the state.
"""

from libc.math cimport ceil, isnan, sqrt
from libc.string cimport memset

import numpy as np

from hybrid_estimation.kernels.futures cimport (
    NORMALS, UNIFORMS, Future, begin_future, covariance_root, fly,
)
from hybrid_estimation.kernels.height cimport predict_height
from hybrid_estimation.kernels.motion cimport STATES, X, Y
from hybrid_estimation.kernels.wide cimport flattened_int

cdef enum:
    # The columns of a forecast. Until it is summarised, they hold weighted sums.
    TIME, EAST, NORTH, UP, EAST_EAST, EAST_NORTH, NORTH_NORTH, UP_UP, SWITCHED, SWITCH_TIME, WIDTH
    STEPS_PER_HALF_TURN = 10
    FEWEST_STEPS = 5
    MOST_STEPS = 200
    FEWEST_FUTURES = 8
    ABREAST = 16

COLUMNS = {
    "time": TIME, "position": slice(EAST, EAST_EAST), "scatter": slice(EAST_EAST, SWITCHED),
    "switched": SWITCHED, "switch_time": SWITCH_TIME,
}
cdef double NEGLIGIBLE_TRUST = 1e-3


cdef class Forecaster:
    """A trusted automaton flies ``share`` of the futures, and its partner the rest.

    The automaton's turns go on for ``roll_out`` seconds after their modes end.
    ``spreads`` scale the forecast's sigma a half turn ahead: on the pattern, and off it.
    """

    def __init__(self, int futures, double half_turn, double roll_out, double share, spreads):
        if futures < 2 * FEWEST_FUTURES or not half_turn > 0:
            raise ValueError(f"expected {2 * FEWEST_FUTURES} or more futures, and a half turn")
        # Any leading rows of a Kronecker sequence cover the unit cube evenly, and mirrored pairs
        # of normals cancel in the mean: both matter more than the number of futures.
        primes = np.array([2, 3, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53])
        strides = np.append((sqrt(5) - 1) / 2, np.sqrt(primes))
        self.uniforms = (0.5 + np.outer(np.arange(futures), strides)) % 1
        halves = np.random.default_rng(0).standard_normal(((futures + 1) // 2, 1, NORMALS))
        halves /= np.sqrt(np.mean(halves**2, axis=0))
        self.normals = np.concatenate([halves, -halves], axis=1).reshape(-1, NORMALS)
        self.sums = np.empty((MOST_STEPS + 1, WIDTH))
        self.width, self.half_turn = WIDTH, half_turn
        self.roll_out, self.share = roll_out, share
        self.spread_on, self.spread_off = spreads

    cdef int count_steps(self, double horizon) noexcept nogil:
        cdef double wanted = ceil(horizon / self.half_turn * STEPS_PER_HALF_TURN)
        return <int>max(<double>FEWEST_STEPS, min(<double>MOST_STEPS, wanted))

    cdef void fly_all(
        self, Imm automaton, Imm partner, double trust, double horizon
    ) noexcept nogil:
        if trust < NEGLIGIBLE_TRUST or trust > 1 - NEGLIGIBLE_TRUST:
            trust = trust > 0.5
        cdef double weight = trust * self.share
        self.step_count = self.count_steps(horizon * partner.pace)
        memset(&self.sums[0, 0], 0, (self.step_count + 1) * WIDTH * sizeof(double))
        self.base[0], self.base[1] = partner.memory.mixture.mean[X], partner.memory.mixture.mean[Y]
        self.on_pattern = trust * (1 - automaton.memory.mixture.doubt) if trust > 0 else 0
        if weight > 0:
            self.fly_filter(automaton, weight, horizon)
        if weight < 1:
            self.fly_filter(partner, 1 - weight, horizon)

    cdef void fly_filter(self, Imm imm, double weight, double horizon) noexcept nogil:
        """Give each mode pairs of futures in proportion to its weight, and add them to the sums."""
        cdef int pairs = max(FEWEST_FUTURES // 2, <int>(weight * (self.uniforms.shape[0] // 2)))
        cdef double roots[STATES * STATES]
        cdef double reached = 0
        cdef Future futures[ABREAST]
        cdef int mode = -1, f
        for f in range(2 * pairs):
            while reached * pairs < f // 2 + 0.5 and mode < imm.mode_count - 1:
                mode += 1
                reached += imm.beliefs[mode].weight
                covariance_root(imm.size, imm.beliefs[mode].cov, roots)
            begin_future(
                &futures[f % ABREAST], imm, mode, roots, &self.uniforms[f, 0], &self.normals[f, 0],
                self.roll_out,
            )
            if f % ABREAST == ABREAST - 1 or f == 2 * pairs - 1:
                fly_abreast(self, imm, futures, f % ABREAST + 1, weight / (2 * pairs), horizon)

    cdef void summarise(
        self, const HeightModel* model, const Height* height, double horizon, double* rows,
        bint whole,
    ) noexcept nogil:
        """Write a row for each step, or for the last alone."""
        cdef double on = self.on_pattern
        cdef double widening, full = on * self.spread_on**2 + (1 - on) * self.spread_off**2
        cdef const double* sums
        cdef Height later
        cdef int k
        for k in range(0 if whole else self.step_count, self.step_count + 1):
            sums, later = &self.sums[k, 0], height[0]
            rows[TIME] = horizon * k / self.step_count
            widening = 1 + (full - 1) * min(rows[TIME] / self.half_turn, 1.0)
            rows[EAST], rows[NORTH] = self.base[0] + sums[EAST], self.base[1] + sums[NORTH]
            rows[EAST_EAST] = widening * (sums[EAST_EAST] - sums[EAST] ** 2)
            rows[EAST_NORTH] = widening * (sums[EAST_NORTH] - sums[EAST] * sums[NORTH])
            rows[NORTH_NORTH] = widening * (sums[NORTH_NORTH] - sums[NORTH] ** 2)
            predict_height(model, &later, rows[TIME])
            rows[UP], rows[UP_UP] = later.mean[0], later.cov[0]
            if isnan(later.mean[0]):
                rows[UP], rows[UP_UP] = 0, 1e12
            rows[SWITCHED] = min(sums[SWITCHED], 1.0)
            rows[SWITCH_TIME] = sums[SWITCH_TIME] / sums[SWITCHED] if sums[SWITCHED] else horizon
            rows += WIDTH


cdef flattened_int fly_abreast(
    Forecaster forecaster, Imm imm, Future* futures, int count, double share, double horizon
) noexcept nogil:
    """Add futures to the sums. They step in turn, so that the processor can overlap them."""
    cdef double dt = horizon / forecaster.step_count, east, north
    cdef double* sums
    cdef int f, k
    for k in range(forecaster.step_count + 1):
        if k and dt > 0:
            fly(futures, count, imm, (k - 1) * dt, dt)
        sums = &forecaster.sums[k, 0]
        for f in range(count):
            east = futures[f].state[X] - forecaster.base[0]
            north = futures[f].state[Y] - forecaster.base[1]
            sums[EAST] += share * east
            sums[NORTH] += share * north
            sums[EAST_EAST] += share * east * east
            sums[EAST_NORTH] += share * east * north
            sums[NORTH_NORTH] += share * north * north
            if futures[f].first_switch <= horizon:
                sums[SWITCHED] += share
                sums[SWITCH_TIME] += share * futures[f].first_switch
    return 0
