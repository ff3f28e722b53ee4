cimport cython

from hybrid_estimation.kernels.gaussian cimport MAX_MODES

cdef enum:
    MAX_FEATURES = 32
    MAX_SCORES = 128
    LARGEST_SCORE = 200  # keeps sums of odds finite

cdef enum TermKind:
    LINEAR, RADIAL, BUMPS


cdef struct Term:
    TermKind kind
    int feature_count
    int features[MAX_FEATURES]  # for bumps: what they run over, then what multiplies them
    int size  # of the basis
    const double* points  # radial: centres, size by feature_count; bumps: knots
    const double* inverse_widths  # radial, per feature
    const double* weights  # size by score count


cdef struct Switching:
    # Where one mode goes next.
    double chances[MAX_MODES]
    # What taking the likeliest exit, or staying, says of the guard's score: the first and second
    # derivatives of the log chance. ``exit`` is -1 where it says nothing.
    int exit
    double exit_slope
    double stay_slope
    double curvature


@cython.final
cdef class Guard:
    cdef readonly int feature_count, score_count, mode_count
    cdef int term_count
    cdef Term* terms
    cdef list arrays
    cdef const double[::1] bias
    cdef const long long[::1] targets
    cdef const long long[:, ::1] contests
    cdef const double[:, ::1] table
    cdef double floor
    cdef bint votes
    cdef bint is_read[MAX_FEATURES]

    cdef void score(self, const double* features, double* scores) noexcept nogil
    cdef int likeliest(self, const double* scores) noexcept nogil
    cdef void gradient(self, const double* features, int score, double* slopes) noexcept nogil
    cdef void switching(
        self, int mode, const double* scores, double variance, double dt, const double* unguarded,
        Switching* out,
    ) noexcept nogil
    cdef int vote(self, const double* scores) noexcept nogil
    cdef Term* add_term(self, TermKind kind, features, int size, weights) except NULL
    cdef const double* keep(self, values, tuple shape) except NULL
    cdef modes(self, int mode_count, indices, tuple shape)
    cdef rows(self, features)


cdef inline double unnamed_odds(const double* unguarded, int mode, int to) noexcept nogil:
    """The odds against staying of an exit that the guard does not name."""
    return 1 if to == mode else unguarded[to] / max(unguarded[mode], 1e-12)


cdef inline double lean_on(
    int n, const double* cov, const double* slopes, double* lean
) noexcept nogil:
    """The covariance of the state with a score of these slopes; returns the score's variance."""
    cdef double variance = 0
    cdef int i, j
    for i in range(n):
        lean[i] = 0
        for j in range(n):
            lean[i] += cov[i * n + j] * slopes[j]
        variance += lean[i] * slopes[i]
    return variance


cdef inline void condition(
    int n, double* mean, double* cov, const double* lean, double slope, double curvature
) noexcept nogil:
    """What the state must have been, given that the guard fired or did not."""
    cdef int i, j
    for i in range(n):
        mean[i] += slope * lean[i]
        for j in range(n):
            cov[i * n + j] += curvature * (lean[i] * lean[j])
