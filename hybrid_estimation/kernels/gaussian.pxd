"""Small Gaussians, row-major. Inlined, so that a caller's fixed sizes unroll the loops."""

from libc.math cimport INFINITY, M_PI, exp, lgamma, log

cdef enum:
    MAX_SIZE = 16  # of a state or a measurement
    MAX_MODES = 12


cdef struct Tails:
    # A Student-t density of one size.
    double dof
    double log_peak


cdef inline Tails make_tails(int size, double dof) noexcept nogil:
    return Tails(dof, lgamma((dof + size) / 2) - lgamma(dof / 2) - 0.5 * size * log(dof * M_PI))


cdef inline void merge(
    int n, double* mean, double* cov, const double* other_mean, const double* other_cov,
    double share,
) noexcept nogil:
    """Match the moments of a two-part mixture in which the other part has weight ``share``."""
    cdef double gap[MAX_SIZE]
    cdef double row[MAX_SIZE]  # apart from both, so that the compiler need not fear an overlap
    cdef double keep = 1 - share
    cdef int i, j
    for i in range(n):
        gap[i] = other_mean[i] - mean[i]
    for i in range(n):
        mean[i] += share * gap[i]
    for i in range(n):
        for j in range(n):
            row[j] = share * (other_cov[i * n + j] + keep * (gap[i] * gap[j]))
        for j in range(n):
            cov[i * n + j] = keep * cov[i * n + j] + row[j]


cdef inline void factor(int n, double* matrix, double* inverse_pivots) noexcept nogil:
    """L·D·Lᵀ in place: L below the diagonal and D on it. A negative pivot counts as 0."""
    cdef int i, j, k
    cdef double total
    for j in range(n):
        for i in range(j, n):
            total = matrix[i * n + j]
            for k in range(j):
                total -= matrix[i * n + k] * matrix[j * n + k] * matrix[k * n + k]
            if i == j:
                matrix[j * n + j] = total if total > 0 else 0
                inverse_pivots[j] = 1 / total if total > 0 else 0
            else:
                matrix[i * n + j] = total * inverse_pivots[j]


cdef inline void eliminate(int n, const double* factors, double* rows, int width) noexcept nogil:
    """Replace ``rows`` (n by width) with L⁻¹·rows."""
    cdef int i, j, k
    for i in range(1, n):
        for k in range(i):
            for j in range(width):
                rows[i * width + j] -= factors[i * n + k] * rows[k * width + j]


cdef inline void solve(
    int n, double* matrix, double* vector, double* inverse_pivots
) noexcept nogil:
    """Replace ``vector`` with matrix⁻¹·vector, overwriting the symmetric matrix and the pivots."""
    cdef int i, k
    factor(n, matrix, inverse_pivots)
    eliminate(n, matrix, vector, 1)
    for i in range(n - 1, -1, -1):
        vector[i] *= inverse_pivots[i]
        for k in range(i + 1, n):
            vector[i] -= matrix[k * n + i] * vector[k]


cdef inline double whiten(
    int m, const double* spread, const double* noise, double noise_scale, const double* error,
    double* factors, double* inverse_pivots, double* white,
) noexcept nogil:
    """Factor spread + noise_scale·noise, and return the squared Mahalanobis length of the error."""
    cdef double distance = 0
    cdef int i
    for i in range(m * m):
        factors[i] = spread[i] + noise_scale * noise[i]
    for i in range(m):
        white[i] = error[i]
    factor(m, factors, inverse_pivots)
    eliminate(m, factors, white, 1)
    for i in range(m):
        distance += white[i] * white[i] * inverse_pivots[i]
    return distance


cdef inline double observe(
    int n, int m, int first, double* mean, double* cov, const double* measured,
    const double* noise, Tails tails, double* distance,
) noexcept nogil:
    """The Kalman update for a direct measurement of up to two states, from index ``first``.

    Returns the log-likelihood, and stores the squared Mahalanobis distance. A far measurement is
    given more noise instead of being rejected.
    """
    cdef double seen[2 * MAX_SIZE]
    cdef double spread[4]
    cdef double factors[4]
    cdef double error[2]
    cdef double inverse_pivots[2]
    cdef double white[2]
    cdef double determinant = 1, length
    cdef int i, j, k
    for i in range(m):
        error[i] = measured[i] - mean[first + i]
        for j in range(n):
            seen[i * n + j] = cov[(first + i) * n + j]
        for j in range(m):
            spread[i * m + j] = cov[(first + i) * n + first + j]
    distance[0] = length = whiten(m, spread, noise, 1, error, factors, inverse_pivots, white)
    for k in range(m):
        determinant *= factors[k * m + k]
    if length > m:
        whiten(
            m, spread, noise, (tails.dof + length) / (tails.dof + m), error, factors,
            inverse_pivots, white,
        )
    eliminate(m, factors, seen, n)
    for k in range(m):
        for i in range(n):
            mean[i] += seen[k * n + i] * inverse_pivots[k] * white[k]
            for j in range(n):
                cov[i * n + j] -= (seen[k * n + i] * seen[k * n + j]) * inverse_pivots[k]
    return tails.log_peak - 0.5 * (log(determinant) + (tails.dof + m) * log(1 + length / tails.dof))


cdef inline double reweigh(
    int count, double* weights, const double* log_likelihoods
) noexcept nogil:
    """Bayes' rule without underflow; returns the log of the evidence."""
    cdef double best = -INFINITY, total = 0
    cdef int i
    for i in range(count):
        if weights[i] > 0 and log_likelihoods[i] > best:
            best = log_likelihoods[i]
    for i in range(count):
        if weights[i] > 0:
            weights[i] *= exp(log_likelihoods[i] - best)
            total += weights[i]
    for i in range(count):
        weights[i] /= total
    return best + log(total)
