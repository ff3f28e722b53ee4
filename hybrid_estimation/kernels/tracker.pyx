"""The aircraft tracker: the automaton and its partner, blended by likelihood, and the height."""

cimport cython
from libc.math cimport M_SQRT1_2, NAN, erfc, exp, fabs, isnan, log, sqrt
from libc.string cimport memcpy, memmove, memset

import numpy as np

from hybrid_estimation.kernels.forecast cimport Forecaster
from hybrid_estimation.kernels.gaussian cimport MAX_MODES, make_tails, reweigh
from hybrid_estimation.kernels.height cimport Height, HeightModel, measure_height, predict_height
from hybrid_estimation.kernels.imm cimport (
    FIX_COLUMNS, FIX_RATE, FIX_VX, FIX_VY, FIX_VZ, FIX_X, FIX_XX, FIX_XY, FIX_Y, FIX_YY, FIX_Z,
    FIX_ZZ, Imm, absorb,
)
from hybrid_estimation.kernels.motion cimport (
    CALM_STATES, RATE, Belief, rate_variance, resize, speed_of,
)

cdef enum:
    # The columns of an estimate. The mode chances come last.
    POSITION = 0
    VELOCITY = 3
    TURN_RATE = 6
    TRUST, MISFIT, LOG_LIKELIHOOD, COVARIANCE
    CHANCES = COVARIANCE + 36
    MOST_SUBSTEPS = 512  # a longer dropout starts the track afresh

COLUMNS = {
    "position": slice(POSITION, VELOCITY), "velocity": slice(VELOCITY, TURN_RATE),
    "turn_rate": TURN_RATE, "trust": TRUST, "misfit": MISFIT, "log_likelihood": LOG_LIKELIHOOD,
    "covariance": slice(COVARIANCE, CHANCES), "probabilities": slice(CHANCES, None),
}
cdef double LARGEST = 1e12  # of any measured number; beyond it, squares could overflow
cdef double FIRST_TRUST = 0.98  # a model is loaded because the flight should follow it
cdef double SLIGHT_LEAD = 0.05  # nats in one fix
cdef double HEIGHT_DOF = 4
cdef double MEDIAN_OF_SQUARED_NORMAL = 0.455


cdef enum:
    RECENT = 4  # fixes in a third difference


cdef struct Shared:
    Belief blend
    Height height
    double trust
    double recent[RECENT][3]  # seconds before now, x, y
    double recent_count
    double scatter_count
    double log_scatter  # running median of the log of the fixes' scatter
    double started


@cython.final
cdef class Tracker:
    """``sides`` gives each reported mode's turn direction; the automaton's modes come first."""

    cdef readonly Imm automaton, partner
    cdef readonly object shared_state
    cdef readonly int mode_count, width
    cdef Shared* shared
    cdef HeightModel height_model
    cdef int sides[MAX_MODES + 3]
    cdef double step, lose_trust, gain_trust
    cdef bint learned, paced

    def __init__(
        self, Imm automaton, Imm partner not None, sides, height, double step, trust_rates,
        bint paced,
    ):
        own = automaton.mode_count if automaton is not None else 0
        if not (
            partner.count == 2 and partner.size == CALM_STATES
            and (not own or automaton.ages == 1) and own <= len(sides) <= own + 3
        ):
            raise ValueError(
                "expected filters of one age, a partner of two modes, and a side per mode"
            )
        self.automaton, self.partner, self.learned = automaton, partner, automaton is not None
        self.mode_count, self.width, self.step = len(sides), CHANCES + len(sides), step
        for j, side in enumerate(sides):
            self.sides[j] = side
        self.height_model = height_model(height)
        self.lose_trust, self.gain_trust = trust_rates
        self.paced = paced
        self.shared_state = np.zeros(sizeof(Shared) // 8)
        cdef double[::1] flat = self.shared_state
        self.shared = <Shared*>&flat[0]

    @property
    def scatter(self):
        """The variance of the fixes about the track, as gauged so far."""
        return self.gauged_scatter()

    def update(self, double dt, tuple fix not None):
        """The estimate after one fix, or None until a fix has had a position. A NaN dt restarts."""
        cdef double values[FIX_COLUMNS]
        values = fix
        result = np.empty(self.width)
        cdef double[::1] row = result
        with nogil:
            self.report(self.take(dt, values), &row[0])
        return result if self.shared.started else None

    def run(
        self, const double[::1] dt, const double[:, ::1] fixes, Forecaster forecaster=None,
        double horizon=0, int every=0,
    ):
        """An estimate for each fix, and the last row of the forecast from one fix in ``every``."""
        if fixes.shape[0] != dt.shape[0] or fixes.shape[1] != FIX_COLUMNS:
            raise ValueError(f"expected {dt.shape[0]} rows of {FIX_COLUMNS} columns")
        cdef bint forecasts = forecaster is not None and every > 0
        estimates = np.empty((len(dt), self.width))
        ends = np.full((len(dt), forecaster.width if forecasts else 0), np.nan)
        cdef double[:, ::1] rows = estimates, end_rows = ends
        cdef Py_ssize_t k
        with nogil:
            for k in range(dt.shape[0]):
                self.report(self.take(dt[k], &fixes[k, 0]), &rows[k, 0])
                if forecasts and k % every == 0 and self.shared.started:
                    self.look_ahead(forecaster, horizon, &end_rows[k, 0], False)
        return estimates, ends

    def forecast(self, Forecaster forecaster not None, double horizon):
        """One row for each step of the forecast, from now to the horizon."""
        if not self.shared.started:
            raise ValueError("there is nothing to forecast before the first fix")
        result = np.empty(
            (forecaster.count_steps(horizon * self.partner.pace) + 1, forecaster.width)
        )
        cdef double[:, ::1] rows = result
        with nogil:
            self.look_ahead(forecaster, horizon, &rows[0, 0], True)
        return result

    def take_over(self, Tracker old not None, same_modes):
        """Carry on from another model's tracker. ``same_modes`` maps our modes to its, or to -1."""
        self.shared[0] = old.shared[0]
        self.partner.state[:] = old.partner.state
        self.adapt()
        if not self.learned:
            self.shared.trust = 0
            return
        cdef Imm automaton = self.automaton
        cdef double total = 0, of_side
        cdef double chances[MAX_MODES + 3]
        cdef int i, j
        old.mode_chances(chances)
        automaton.memory[0] = self.partner.memory[0]
        automaton.seed(&self.shared.blend)
        for j in range(automaton.mode_count):
            if old.learned and 0 <= same_modes[j] < old.automaton.mode_count:
                automaton.beliefs[j] = old.automaton.beliefs[same_modes[j]]
                resize(&automaton.beliefs[j], automaton.size, automaton.wind_variance)
            else:
                of_side = sum(
                    [chances[i] for i in range(old.mode_count) if old.sides[i] == self.sides[j]]
                )
                automaton.beliefs[j].weight = 1e-6 + of_side / automaton.mode_count
            total += automaton.beliefs[j].weight
        for j in range(automaton.mode_count):
            automaton.beliefs[j].weight /= total
        automaton.summarise(automaton.size)
        if not old.learned:
            self.shared.trust = 0.5

    cdef double take(self, double dt, const double* given) noexcept nogil:
        cdef double fix[FIX_COLUMNS]
        cdef double nothing[FIX_COLUMNS]
        cdef int steps = 1, i
        for i in range(FIX_COLUMNS):
            fix[i], nothing[i] = given[i] if fabs(given[i]) < LARGEST else NAN, NAN
        if isnan(fix[FIX_Y]):
            fix[FIX_X] = NAN
        if isnan(fix[FIX_VY]):
            fix[FIX_VX] = NAN
        if not (fix[FIX_XY] ** 2 <= fix[FIX_XX] * fix[FIX_YY] and fix[FIX_XX] > 0):
            fix[FIX_XY] = NAN
        if not (self.shared.started and 0 <= dt * self.partner.pace <= MOST_SUBSTEPS * self.step):
            self.start(fix)
            return 0
        self.gauge_scatter(dt, fix)
        self.adapt()
        if dt * self.partner.pace > 2.5 * self.step:  # guards must get their chance in a dropout
            steps = <int>(dt * self.partner.pace / self.step + 0.5)
        for i in range(steps - 1):
            self.advance(dt / steps, nothing)
        predict_height(&self.height_model, &self.shared.height, dt)
        measure_height(
            &self.height_model, &self.shared.height, fix[FIX_Z], fix[FIX_VZ], fix[FIX_ZZ]
        )
        return self.advance(dt / steps, fix)

    cdef void start(self, const double* fix) noexcept nogil:
        memset(self.shared, 0, sizeof(Shared))
        if isnan(fix[FIX_X]):
            return
        self.shared.started, self.shared.trust = 1, FIRST_TRUST * self.learned
        self.shared.height.mean[0] = NAN
        measure_height(
            &self.height_model, &self.shared.height, fix[FIX_Z], fix[FIX_VZ], fix[FIX_ZZ]
        )
        self.adapt()
        self.partner.start(fix)
        if self.learned:
            self.automaton.start(fix)
        self.gauge_scatter(0, fix)
        self.blend()

    cdef double advance(self, double dt, const double* fix) noexcept nogil:
        cdef double weights[2]
        cdef double log_likelihoods[2]
        cdef double trust = self.shared.trust, evidence, lost, gained
        evidence = log_likelihoods[1] = self.partner.step(dt, fix)
        if self.learned:
            log_likelihoods[0] = self.automaton.step(dt, fix)
            if not isnan(fix[FIX_X]):
                lost, gained = self.lose_trust * dt, self.gain_trust * dt
                trust += (gained * (1 - trust) - lost * trust) / (1 + lost + gained)
            weights[0], weights[1] = trust, 1 - trust
            evidence = reweigh(2, weights, log_likelihoods)
            self.shared.trust = trust_after(trust, log_likelihoods[0] - log_likelihoods[1])
        self.blend()
        return evidence

    cdef void gauge_scatter(self, double dt, const double* fix) noexcept nogil:
        """Measure the fixes' noise without a model, from third differences across the track.

        Neither a steady turn nor timing jitter shows in those, and a median ignores the rest.
        """
        cdef Shared* shared = self.shared
        cdef double third[2]
        cdef double weight, norm = 0, east, north, scatter
        cdef int i, j
        for i in range(RECENT):
            shared.recent[i][0] += dt
        if isnan(fix[FIX_X]) or (dt <= 0 and shared.recent_count > 0):
            return
        memmove(shared.recent[1], shared.recent[0], (RECENT - 1) * sizeof(shared.recent[0]))
        shared.recent[0][0], shared.recent[0][1], shared.recent[0][2] = 0, fix[FIX_X], fix[FIX_Y]
        shared.recent_count += 1
        if shared.recent_count < RECENT:
            return
        third[0] = third[1] = 0
        for i in range(RECENT):
            weight = 1
            for j in range(RECENT):
                if j != i:
                    weight /= shared.recent[i][0] - shared.recent[j][0]
            norm += weight * weight
            for j in range(2):
                third[j] += weight * (shared.recent[i][1 + j] - shared.recent[0][1 + j])
        # This estimate of the course is independent of the third difference's noise.
        east, north = recent_travel(shared, 1), recent_travel(shared, 2)
        scatter = (third[0] * north - third[1] * east) ** 2 / (norm * (east * east + north * north))
        if not scatter > 0:
            return
        scatter = log(scatter / MEDIAN_OF_SQUARED_NORMAL + 1e-4)
        shared.scatter_count += 1
        if shared.scatter_count == 1:
            shared.log_scatter = scatter
        else:
            weight = 2 * max(1 / shared.scatter_count, 0.01)
            shared.log_scatter += weight * min(max(scatter - shared.log_scatter, -1.0), 1.0)

    cdef double gauged_scatter(self) noexcept nogil:
        return exp(self.shared.log_scatter) if self.shared.scatter_count else 0

    cdef void adapt(self) noexcept nogil:
        """Allow for fixes much noisier than the model's. If paced, allow for the speed too."""
        cdef double scatter = self.gauged_scatter()
        self.partner.noise_floor = scatter - 3 * self.partner.position_variance
        if self.learned:
            self.automaton.noise_floor = scatter - 3 * self.automaton.position_variance
        if self.paced:  # at one bank angle, turns take longer in proportion to speed
            self.partner.pace = 1 / max(
                1.0, speed_of(self.shared.blend.mean) / self.partner.field.cruise
            )

    cdef void blend(self) noexcept nogil:
        cdef Belief calm
        self.shared.blend = self.partner.memory.mixture
        self.shared.blend.weight = 1 - self.shared.trust
        if self.learned:
            calm = self.automaton.memory.mixture
            resize(&calm, CALM_STATES, 0)
            absorb(CALM_STATES, &self.shared.blend, &calm, self.shared.trust)

    cdef void look_ahead(
        self, Forecaster forecaster, double horizon, double* rows, bint whole
    ) noexcept nogil:
        forecaster.fly_all(self.automaton, self.partner, self.shared.trust, horizon)
        forecaster.summarise(&self.height_model, &self.shared.height, horizon, rows, whole)

    cdef void report(self, double log_likelihood, double* row) noexcept nogil:
        cdef const Belief* blend = &self.shared.blend
        cdef const Height* height = &self.shared.height
        cdef bint has_height = not isnan(height.mean[0])
        cdef int i, j
        memset(row + COVARIANCE, 0, 36 * sizeof(double))
        for i in range(4):
            row[i + i // 2] = blend.mean[i]
            for j in range(4):
                row[COVARIANCE + 6 * (i + i // 2) + j + j // 2] = blend.cov[i * CALM_STATES + j]
        for i in range(2):
            row[2 + 3 * i] = height.mean[i] if has_height else 0
            for j in range(2):
                row[COVARIANCE + 6 * (2 + 3 * i) + 2 + 3 * j] = (
                    height.cov[2 * i + j] if has_height else LARGEST * (i == j)
                )
        row[TURN_RATE], row[LOG_LIKELIHOOD] = blend.mean[RATE], log_likelihood
        row[TRUST] = self.shared.trust
        if self.learned:
            row[TRUST] *= 1 - self.automaton.memory.mixture.doubt
        row[MISFIT] = self.automaton.memory.misfit if self.learned else self.partner.memory.misfit
        self.mode_chances(row + CHANCES)
        if not self.shared.started:
            for i in range(self.width):
                row[i] = NAN

    cdef void mode_chances(self, double* chances) noexcept nogil:
        """The partner's weight goes to the modes of its side, split as the automaton has them."""
        cdef const Belief* turn = &self.partner.beliefs[1]
        cdef double sigma = sqrt(rate_variance(turn)) + 1e-300
        cdef double leftward = 0.5 * erfc(-M_SQRT1_2 * turn.mean[RATE] / sigma)
        cdef double trust = self.shared.trust
        cdef double by_partner[3]
        cdef double by_automaton[3]
        cdef int own = self.automaton.mode_count if self.learned else 0, j, side
        by_partner[0], by_partner[2] = turn.weight * (1 - leftward), turn.weight * leftward
        by_partner[1] = self.partner.beliefs[0].weight
        by_automaton[0] = by_automaton[1] = by_automaton[2] = 0
        for j in range(self.mode_count):
            chances[j] = self.automaton.beliefs[j].weight if j < own else 1e-100
            by_automaton[self.sides[j] + 1] += chances[j]
        for j in range(self.mode_count):
            side = self.sides[j] + 1
            chances[j] *= trust + (1 - trust) * by_partner[side] / by_automaton[side]


def score_heights(height, const double[::1] dt, const double[:, ::1] fixes):
    """Each fix's log-likelihood under the height filter alone. A NaN dt starts afresh."""
    if fixes.shape[0] != dt.shape[0] or fixes.shape[1] != FIX_COLUMNS:
        raise ValueError(f"expected {dt.shape[0]} rows of {FIX_COLUMNS} columns")
    cdef HeightModel model = height_model(height)
    cdef Height state
    result = np.zeros(len(dt))
    cdef double[::1] out = result
    cdef Py_ssize_t k
    with nogil:
        memset(&state, 0, sizeof(Height))
        for k in range(dt.shape[0]):
            if k == 0 or isnan(dt[k]):
                state.mean[0] = NAN
            else:
                predict_height(&model, &state, dt[k])
            out[k] = measure_height(
                &model, &state, fixes[k, FIX_Z], fixes[k, FIX_VZ], fixes[k, FIX_ZZ]
            )
    return result


cdef inline double trust_after(double trust, double lead) noexcept nogil:
    """Bayes' rule, given the automaton's lead over its partner in log-likelihood.

    A slight lead comes of their noise levels, not of the pattern, yet adds up along a straight.
    """
    cdef double[2] weights = [trust, 1 - trust]
    cdef double[2] leads = [lead - min(max(lead, -SLIGHT_LEAD), SLIGHT_LEAD), 0]
    reweigh(2, weights, leads)
    return weights[0]


cdef inline double recent_travel(const Shared* shared, int axis) noexcept nogil:
    cdef double inner = shared.recent[1][axis] - shared.recent[2][axis]
    return shared.recent[0][axis] - shared.recent[3][axis] + inner / 3


cdef HeightModel height_model(height):
    noise, climb_noise, settling = height
    cdef HeightModel model
    model.variance, model.climb_variance, model.settling = noise**2, climb_noise**2, settling
    model.tails = make_tails(1, HEIGHT_DOF)
    return model
