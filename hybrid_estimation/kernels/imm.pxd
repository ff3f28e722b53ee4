cimport cython

from hybrid_estimation.kernels.features cimport FEATURES, Field, Legs
from hybrid_estimation.kernels.gaussian cimport MAX_MODES, Tails, merge
from hybrid_estimation.kernels.motion cimport CALM_STATES, STATES, Belief, Motion

cdef enum:
    # The columns of a measurement. NaN marks what was not measured.
    FIX_X, FIX_Y, FIX_VX, FIX_VY, FIX_RATE, FIX_BANK, FIX_Z, FIX_VZ
    FIX_XX, FIX_XY, FIX_YY, FIX_ZZ, FIX_VELOCITY_VARIANCE, FIX_COLUMNS


cdef struct Memory:
    Belief mixture
    Legs legs
    double far_fixes  # in a row
    double misfit


@cython.final
cdef class Imm:
    cdef readonly int mode_count, ages
    cdef int size  # of the state
    cdef double wind_variance  # before a flight has shown its wind
    cdef int count  # of beliefs: mode_count × ages
    cdef readonly object state
    cdef Memory* memory
    cdef Belief* beliefs
    cdef double[::1] log_likelihoods
    cdef Motion motions[MAX_MODES]
    cdef double rates[MAX_MODES][MAX_MODES]
    cdef list guard_objects
    cdef void* guards[MAX_MODES]
    cdef Field field
    cdef Tails tails[3]  # by measurement size
    cdef double position_variance, timing_variance, velocity_variance, rate_variance, bank_variance
    cdef double blur
    cdef double doubt_rises, doubt_falls  # 1/s
    cdef double half_turn, pace, noise_floor
    # What the last switch saw and did, for the smoother.
    cdef double chances[MAX_MODES][MAX_MODES]
    cdef double features[MAX_MODES][FEATURES]
    cdef bint reads_features, restarted

    cdef void start(self, const double* fix) noexcept nogil
    cdef void seed(self, const Belief* belief) noexcept nogil
    cdef double step(self, double dt, const double* fix) noexcept nogil
    cdef double sized_step(self, int n, double dt, const double* fix) noexcept nogil
    cdef void switch(self, int n, double dt) noexcept nogil
    cdef void leave(
        self, int n, int mode, Belief* belief, double dt, Belief* entrants
    ) noexcept nogil
    cdef void unguarded(self, int mode, double dt, double* chances) noexcept nogil
    cdef double measure(
        self, int n, Belief* belief, const double* fix, double* distance
    ) noexcept nogil
    cdef void position_noise(
        self, const double* state, const double* fix, double* noise
    ) noexcept nogil
    cdef double time_variance(self, double dt) noexcept nogil
    cdef void summarise(self, int n) noexcept nogil


cdef inline void absorb(int n, Belief* belief, const Belief* other, double weight) noexcept nogil:
    """Merge ``other``, at this weight, into the belief."""
    cdef double share
    if belief.weight == 0:
        belief[0] = other[0]
        belief.weight = weight
    elif weight > 0:
        belief.weight += weight
        share = weight / belief.weight
        merge(n, belief.mean, belief.cov, other.mean, other.cov, share)
        belief.dwell += share * (other.dwell - belief.dwell)
        belief.turned += share * (other.turned - belief.turned)
        belief.doubt += share * (other.doubt - belief.doubt)


cdef inline void allow_for_doubt(
    Imm imm, double doubt, double dt, const double* guarded, double* chances, double* doubts
) noexcept nogil:
    """Mix the guard's chances into the unguarded ones, and give the doubt after each outcome.

    A guard that keeps expecting a turn that does not come thus loses its say, until it is right.
    """
    cdef double rise = imm.doubt_rises * dt, fall = imm.doubt_falls * dt
    cdef int j
    doubt += (rise * (1 - doubt) - fall * doubt) / (1 + rise + fall)
    for j in range(imm.mode_count):
        doubts[j] = doubt * chances[j]
        chances[j] = doubts[j] + (1 - doubt) * guarded[j]
        doubts[j] /= chances[j] + 1e-300
