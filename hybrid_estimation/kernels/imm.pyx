# distutils: extra_compile_args = -fno-trapping-math -DWIDE_512
"""The guarded interacting multiple model filter of one aircraft automaton."""

cimport cython
from libc.math cimport erfc, fabs, isnan, log, sqrt, tan
from libc.string cimport memmove, memset

import numpy as np

from hybrid_estimation.kernels.features cimport (
    LEG_COURSE, begin_legs, follow_legs, read_features, state_slopes,
)
from hybrid_estimation.kernels.gaussian cimport make_tails, observe, reweigh
from hybrid_estimation.kernels.guards cimport MAX_SCORES, Guard, Switching, condition, lean_on
from hybrid_estimation.kernels.motion cimport (
    RATE, VX, VY, WIND_X, WIND_Y, X, Y, Flow, advance, enter, predict, rate_variance, resize,
    speed_of,
)
from hybrid_estimation.kernels.wide cimport flattened_int

cdef double NEGLIGIBLE = 1e-10  # weight at which an aged belief is dropped
cdef double LEAST_WEIGHT = 1e-30  # keeps every mode able to come back
cdef double FAR = 50  # squared Mahalanobis distance of a fix that no mode explains
cdef double UNUSUAL = 6  # and the one that a right mode exceeds one time in twenty
cdef int FAR_FIXES_TO_RESTART = 4
cdef double GRAVITY = 9.80665
cdef double STEEPEST_BANK = 1.1  # rad; beyond it, a turn is seldom level and coordinated
cdef double MISFIT_GAIN = 0.2
DOUBT_RISES, DOUBT_FALLS = 0.004, 0.1  # per half turn: the guards stop holding, and hold again


@cython.final
cdef class Imm:
    """With ``ages`` above 1, recent switches stay apart by age instead of being mixed at once."""

    def __init__(
        self, motions, switch_rates, guards, noise, double blur, double wind, scale, frame,
        int ages=1,
    ):
        cdef const double[:, ::1] motion_rows = np.ascontiguousarray(motions, dtype=np.float64)
        cdef const double[:, ::1] rates = np.ascontiguousarray(switch_rates, dtype=np.float64)
        cdef int modes = len(motion_rows), i, j
        cdef Guard guard
        if not (0 < modes <= MAX_MODES and ages > 0 and len(guards) == modes):
            raise ValueError(f"expected 1 to {MAX_MODES} modes, and a guard or None for each")
        if motion_rows.shape[1] * 8 != sizeof(Motion) or np.shape(rates) != (modes, modes):
            raise ValueError("the motions or the switch rates have the wrong shape")
        self.mode_count, self.ages, self.count = modes, ages, modes * ages
        self.guard_objects = list(guards)
        for i in range(modes):
            self.motions[i] = (<const Motion*>&motion_rows[i, 0])[0]
            for j in range(modes):
                self.rates[i][j] = rates[i, j] if i != j else 0
            guard = guards[i]
            if guard is not None:
                if guard.mode_count != modes or guard.feature_count != FEATURES:
                    raise ValueError("a guard was compiled for another model")
                self.guards[i] = <void*>guard
                self.field.reads_course |= guard.is_read[LEG_COURSE]
        position, timing, velocity, rate, dof, bank = noise
        self.position_variance, self.timing_variance = position**2, timing**2
        self.velocity_variance, self.rate_variance = velocity**2, rate**2
        self.bank_variance, self.blur = bank**2, blur
        self.tails[1], self.tails[2] = make_tails(1, dof), make_tails(2, dof)
        self.field.cruise, self.half_turn = scale
        self.field.shortest_leg = 0.3 * self.field.cruise * self.half_turn
        self.field.cos, self.field.sin, self.field.shift[0], self.field.shift[1] = frame
        self.pace, self.wind_variance = 1, wind**2
        self.size = STATES if wind > 0 else CALM_STATES
        self.doubt_rises = DOUBT_RISES / self.half_turn
        self.doubt_falls = DOUBT_FALLS / self.half_turn
        self.state = np.zeros((sizeof(Memory) + self.count * sizeof(Belief)) // 8)
        cdef double[::1] flat = self.state
        self.memory = <Memory*>&flat[0]
        self.beliefs = <Belief*>(self.memory + 1)
        self.log_likelihoods = np.zeros(2 * self.count)

    def score(self, const double[::1] dt, const double[:, ::1] fixes):
        """Each fix's log-likelihood given those before. A NaN dt starts afresh, and scores 0."""
        check_fixes(dt, fixes)
        result = np.zeros(len(dt))
        cdef double[::1] out = result
        cdef Py_ssize_t k
        with nogil:
            for k in range(dt.shape[0]):
                if isnan(dt[k]):
                    self.start(&fixes[k, 0])
                else:
                    out[k] = self.step(dt[k], &fixes[k, 0])
        return result

    cdef void start(self, const double* fix) noexcept nogil:
        cdef Belief first
        cdef double noise[4]
        cdef double unknown = (10 * self.field.cruise) ** 2
        cdef int i
        memset(&first, 0, sizeof(Belief))
        first.size = CALM_STATES
        for i in range(2):
            first.mean[X + i] = fix[FIX_X + i]
            first.cov[(VX + i) * (CALM_STATES + 1)] = unknown
            if not isnan(fix[FIX_VX]):
                first.mean[VX + i] = fix[FIX_VX + i]
                first.cov[(VX + i) * (CALM_STATES + 1)] = larger(
                    self.velocity_variance, fix[FIX_VELOCITY_VARIANCE]
                )
        self.position_noise(first.mean, fix, noise)
        for i in range(4):
            first.cov[i // 2 * CALM_STATES + i % 2] = noise[i]
        self.seed(&first)
        begin_legs(&self.memory.legs, first.mean)
        self.memory.misfit = 0

    cdef void seed(self, const Belief* belief) noexcept nogil:
        """Put every mode, equally likely, where the belief is."""
        cdef Belief source = belief[0]
        cdef Belief* oldest
        cdef int j
        resize(&source, self.size, self.wind_variance)
        memset(self.beliefs, 0, self.count * sizeof(Belief))
        for j in range(self.mode_count):
            oldest = &self.beliefs[(j + 1) * self.ages - 1]
            oldest[0] = source
            oldest.weight, oldest.turned = 1.0 / self.mode_count, 0
            enter(self.size, &self.motions[j], &self.motions[j], oldest, 0, self.pace)
        self.memory.far_fixes = 0
        self.summarise(self.size)

    cdef double step(self, double dt, const double* fix) noexcept nogil:
        """Switch, move and measure; returns the fix's log-likelihood."""
        cdef double evidence
        if self.size == STATES:
            step_in_wind(self, dt, fix, &evidence)
        else:
            step_in_calm(self, dt, fix, &evidence)
        if self.memory.far_fixes >= FAR_FIXES_TO_RESTART:
            restart(self, fix)
        return evidence

    cdef double sized_step(self, int n, double dt, const double* fix) noexcept nogil:
        cdef double* log_likelihoods = &self.log_likelihoods[0]
        cdef double* weights = log_likelihoods + self.count
        cdef double evidence, distance = 0, nearest = 1e300, vx, vy, square
        cdef Belief* belief
        cdef Flow flow
        cdef int h
        self.switch(n, dt)
        for h in range(self.count):
            belief = &self.beliefs[h]
            weights[h] = belief.weight
            if belief.weight == 0:
                continue
            belief.turned += belief.mean[RATE] * dt
            predict(n, &self.motions[h // self.ages], belief, dt, self.pace, &flow)
            vx, vy = belief.mean[VX], belief.mean[VY]
            log_likelihoods[h] = self.measure(n, belief, fix, &distance)
            log_likelihoods[h] += log_chance_in_mode(&self.motions[h // self.ages], belief)
            nearest = min(nearest, distance)
            square = vx * vx + vy * vy + 0.01 * self.field.cruise ** 2
            belief.turned += (vx * belief.mean[VY] - vy * belief.mean[VX]) / square
        evidence = reweigh(self.count, weights, log_likelihoods)
        for h in range(self.count):
            if self.beliefs[h].weight > 0:
                self.beliefs[h].weight = max(weights[h], LEAST_WEIGHT)
        self.summarise(n)
        follow_legs(&self.memory.legs, &self.field, self.memory.mixture.mean)
        self.restarted = False
        if not isnan(fix[FIX_X]):
            self.memory.misfit += MISFIT_GAIN * ((nearest > UNUSUAL) - self.memory.misfit)
            self.memory.misfit *= self.memory.misfit > 1e-6
            self.memory.far_fixes = self.memory.far_fixes + 1 if nearest > FAR else 0
        return evidence

    cdef void switch(self, int n, double dt) noexcept nogil:
        """Move weight between the modes, and age what stays."""
        cdef Belief entrants[MAX_MODES]
        cdef Belief whole
        cdef Belief* ages
        cdef int last = self.ages - 1, i, a
        for i in range(self.mode_count):
            entrants[i].weight = 0
        for i in range(self.mode_count):
            ages = &self.beliefs[i * self.ages]
            if last == 0:
                self.leave(n, i, ages, dt, entrants)
            else:
                whole.weight = 0
                for a in range(last, -1, -1):
                    absorb(n, &whole, &ages[a], ages[a].weight)
                self.leave(n, i, &whole, dt, entrants)
                for a in range(self.ages):
                    ages[a].doubt = whole.doubt
            for a in range(self.ages):
                ages[a].weight *= self.chances[i][i]
                if a < last and ages[a].weight < NEGLIGIBLE:
                    ages[a].weight = 0
        for i in range(self.mode_count):
            ages = &self.beliefs[i * self.ages]
            ages[last].weight = max(ages[last].weight, LEAST_WEIGHT)
            if last == 0:
                absorb(n, ages, &entrants[i], entrants[i].weight)
            else:
                absorb(n, &ages[last], &ages[last - 1], ages[last - 1].weight)
                memmove(ages + 1, ages, (last - 1) * sizeof(Belief))
                ages[0].weight = 0
                if entrants[i].weight > 0:
                    ages[0] = entrants[i]

    cdef void leave(
        self, int n, int mode, Belief* belief, double dt, Belief* entrants
    ) noexcept nogil:
        """Find the mode's chances, add what leaves to the entrants, and condition what stays."""
        cdef double* chances = self.chances[mode]
        cdef double* features = self.features[mode]
        cdef void* guard = self.guards[mode]
        cdef double ahead[STATES]
        cdef double slopes[STATES]
        cdef double lean[STATES]
        cdef double by_feature[FEATURES]
        cdef double scores[MAX_SCORES]
        cdef double doubts[MAX_MODES]
        cdef double variance, weight, slope
        cdef Switching switching
        cdef Belief leaving
        cdef Flow flow
        cdef int j
        memset(&switching, 0, sizeof(switching))
        memset(lean, 0, sizeof(lean))
        switching.exit = -1
        self.unguarded(mode, dt, chances)
        for j in range(self.mode_count):
            doubts[j] = belief.doubt
        if guard != NULL or self.reads_features:
            # A switch at the step's start stands for any up to half a step on, so the guard looks
            # that far. That makes its threshold the same at every sample rate.
            ahead = belief.mean
            advance(&self.motions[mode], ahead, dt / 2, self.pace, &flow)
            read_features(
                &self.field, &self.memory.legs, ahead, belief.dwell + dt / 2,
                belief.turned + belief.mean[RATE] * dt / 2, features,
            )
        if guard != NULL:
            (<Guard>guard).score(features, scores)
            (<Guard>guard).gradient(features, (<Guard>guard).likeliest(scores), by_feature)
            state_slopes(&self.field, &self.memory.legs, ahead, by_feature, slopes)
            variance = lean_on(n, belief.cov, slopes, lean)
            (<Guard>guard).switching(mode, scores, variance, dt, chances, &switching)
            allow_for_doubt(self, belief.doubt, dt, switching.chances, chances, doubts)
        for j in range(self.mode_count):
            weight = belief.weight * chances[j]
            if j != mode and weight > 0:
                leaving = belief[0]
                leaving.doubt = doubts[j]
                if j == switching.exit:
                    slope = (1 - leaving.doubt) * switching.exit_slope
                    condition(
                        n, leaving.mean, leaving.cov, lean, slope,
                        (1 - leaving.doubt) * switching.curvature,
                    )
                enter(
                    n, &self.motions[mode], &self.motions[j], &leaving, self.time_variance(dt),
                    self.pace,
                )
                absorb(n, &entrants[j], &leaving, weight)
        belief.doubt = doubts[mode]
        if switching.exit >= 0:
            slope = (1 - belief.doubt) * switching.stay_slope
            condition(
                n, belief.mean, belief.cov, lean, slope,
                (1 - belief.doubt) * switching.curvature,
            )

    cdef void unguarded(self, int mode, double dt, double* chances) noexcept nogil:
        cdef double total = 1
        cdef int j
        for j in range(self.mode_count):
            chances[j] = self.rates[mode][j] * self.pace * dt
            total += chances[j]
        chances[mode], total = 1, 1 / total
        for j in range(self.mode_count):
            chances[j] *= total

    cdef double measure(
        self, int n, Belief* belief, const double* fix, double* distance
    ) noexcept nogil:
        """Update with all that the fix holds. ``distance`` is that of its position."""
        cdef double* mean = belief.mean
        cdef double* cov = belief.cov
        cdef double noise[4]
        cdef double total = 0, unused, rate
        if not isnan(fix[FIX_X]):
            self.position_noise(mean, fix, noise)
            total += observe(n, 2, X, mean, cov, fix + FIX_X, noise, self.tails[2], distance)
        if not isnan(fix[FIX_VX]):
            noise[0] = noise[3] = larger(self.velocity_variance, fix[FIX_VELOCITY_VARIANCE])
            noise[1] = noise[2] = 0
            total += observe(n, 2, VX, mean, cov, fix + FIX_VX, noise, self.tails[2], &unused)
        if not isnan(fix[FIX_RATE]):
            noise[0] = self.rate_variance * self.pace * self.pace
            rate = fix[FIX_RATE] * heading_per_course(mean)
            total += observe(n, 1, RATE, mean, cov, &rate, noise, self.tails[1], &unused)
        if self.bank_variance and banks_to_turn(fix, self.field.cruise):
            noise[0] = self.bank_variance
            rate = GRAVITY * tan(fix[FIX_BANK]) / max(airspeed(mean), 0.3 * self.field.cruise)
            total += observe(n, 1, RATE, mean, cov, &rate, noise, self.tails[1], &unused)
        return total

    cdef void position_noise(
        self, const double* state, const double* fix, double* noise
    ) noexcept nogil:
        """The learned noise, or the fix's own where that is larger, plus timing jitter."""
        cdef double least = max(self.position_variance, self.noise_floor), shared = 0
        if fabs(fix[FIX_XY]) > 0:
            shared = fix[FIX_XY]
        noise[0] = larger(least, fix[FIX_XX]) + self.timing_variance * state[VX] * state[VX]
        noise[3] = larger(least, fix[FIX_YY]) + self.timing_variance * state[VY] * state[VY]
        noise[1] = noise[2] = shared + self.timing_variance * state[VX] * state[VY]

    cdef double time_variance(self, double dt) noexcept nogil:
        return (self.blur * dt) ** 2 / 12

    cdef void summarise(self, int n) noexcept nogil:
        cdef int h
        self.memory.mixture.weight = 0
        for h in range(self.count):
            absorb(n, &self.memory.mixture, &self.beliefs[h], self.beliefs[h].weight)


def check_fixes(const double[::1] dt, const double[:, ::1] fixes):
    """Raise unless there is one full row per step, and the first step starts a track."""
    if fixes.shape[0] != dt.shape[0] or fixes.shape[1] != FIX_COLUMNS:
        raise ValueError(f"expected {dt.shape[0]} rows of {FIX_COLUMNS} columns")
    if dt.shape[0] and not isnan(dt[0]):
        raise ValueError("the first dt must be NaN")


# Each size of state gets code of its own, with its loops unrolled.
cdef flattened_int step_in_calm(Imm imm, double dt, const double* fix, double* out) noexcept nogil:
    out[0] = imm.sized_step(CALM_STATES, dt, fix)
    return 0


cdef flattened_int step_in_wind(Imm imm, double dt, const double* fix, double* out) noexcept nogil:
    out[0] = imm.sized_step(STATES, dt, fix)
    return 0


cdef inline double heading_per_course(const double* state) noexcept nogil:
    """In a wind, the nose turns at another rate than the ground course does."""
    cdef double square = state[VX] * state[VX] + state[VY] * state[VY] + 1e-12
    return 1 / max(1 - (state[VX] * state[WIND_X] + state[VY] * state[WIND_Y]) / square, 0.3)


cdef inline double airspeed(const double* state) noexcept nogil:
    return sqrt((state[VX] - state[WIND_X]) ** 2 + (state[VY] - state[WIND_Y]) ** 2)


cdef inline bint banks_to_turn(const double* fix, double cruise) noexcept nogil:
    cdef bint flying = fix[FIX_VX] ** 2 + fix[FIX_VY] ** 2 > (0.5 * cruise) ** 2
    return flying and fabs(fix[FIX_BANK]) < STEEPEST_BANK


cdef inline double larger(double least, double reported) noexcept nogil:
    return reported if reported > least else least


cdef inline double log_chance_in_mode(const Motion* motion, const Belief* belief) noexcept nogil:
    """A left turn whose rate has wandered through zero is no left turn, nor is a fast hover one."""
    cdef double rate = belief.mean[RATE], variance = rate_variance(belief)
    if motion.top_speed > 0:
        return -2 * max(speed_of(belief.mean) / motion.top_speed - 1, 0.0) ** 2
    if motion.turn_rate == 0 or (rate * motion.turn_rate > 0 and rate * rate > 30 * variance):
        return 0
    rate = rate if motion.turn_rate > 0 else -rate
    return log(0.5 * erfc(-rate / sqrt(2 * variance + 1e-300)) + 1e-12)


cdef void restart(Imm imm, const double* fix) noexcept nogil:
    """Follow a lasting jump. The old velocity is the best guess, but is no longer trusted."""
    cdef Belief moved = imm.memory.mixture
    cdef double doubt = max(speed_of(moved.mean), imm.field.cruise) ** 2
    cdef double noise[4]
    cdef int i
    imm.position_noise(moved.mean, fix, noise)
    resize(&moved, CALM_STATES, 0)
    memset(moved.cov, 0, sizeof(moved.cov))
    for i in range(2):
        moved.mean[X + i] = fix[FIX_X + i]
        moved.cov[(X + i) * (CALM_STATES + 1)] = noise[3 * i]
        moved.cov[(VX + i) * (CALM_STATES + 1)] = doubt
    imm.seed(&moved)
    imm.restarted = True
