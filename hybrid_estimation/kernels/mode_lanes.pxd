"""A Kalman filter's algebra for four modes at once, one in each lane of a vector.

All modes of a linear model do the same arithmetic on different numbers, so this is several times
faster than ``gaussian.pxd`` once per mode. A Gaussian is its n means, then the lower triangle of
its covariance.
"""

from libc.math cimport isnan

from hybrid_estimation.kernels.gaussian cimport MAX_MODES, MAX_SIZE
from hybrid_estimation.kernels.lanes cimport WIDTH, Lanes, every, larger

cdef enum:
    MAX_GROUPS = MAX_MODES // WIDTH
    MAX_TRIANGLE = MAX_SIZE * (MAX_SIZE + 1) // 2
    MAX_MOMENTS = MAX_SIZE + MAX_TRIANGLE


cdef struct Equation:
    # out = gain·state + drive·inputs + offset + noise, for one group of modes.
    const Lanes* gain
    const Lanes* drive
    const Lanes* offset
    const Lanes* noise  # lower triangle


cdef inline int at(int i, int j) noexcept nogil:
    """The place of a symmetric matrix's entry in its lower triangle."""
    return i * (i + 1) // 2 + j if j <= i else j * (j + 1) // 2 + i


cdef inline int moment_count(int n) noexcept nogil:
    return n + n * (n + 1) // 2


cdef inline void transform(
    int n, int m, int p, const Equation* equation, const double* inputs, const Lanes* given,
    Lanes* out, Lanes* cross,
) noexcept nogil:
    """The Gaussian of an equation's m outputs, and their covariance with the state (m by n)."""
    cdef const Lanes* gain = equation.gain
    cdef Lanes total
    cdef int i, j, k
    for i in range(m):
        total = equation.offset[i]
        for k in range(n):
            total += gain[i * n + k] * given[k]
        out[i] = total
        for j in range(n):
            total = gain[i * n] * given[n + at(0, j)]
            for k in range(1, n):
                total += gain[i * n + k] * given[n + at(k, j)]
            cross[i * n + j] = total
    for i in range(m):
        for j in range(i + 1):
            total = equation.noise[at(i, j)]
            for k in range(n):
                total += cross[i * n + k] * gain[j * n + k]
            out[m + at(i, j)] = total
    for k in range(p):
        for i in range(m):
            out[i] += equation.drive[i * p + k] * inputs[k]


cdef inline void select(
    int n, int m, const Equation* equation, const Lanes* given, Lanes* out, Lanes* cross
) noexcept nogil:
    """``transform`` for an equation whose outputs are the first m states, plus offset and noise."""
    cdef int i, j
    for i in range(m):
        out[i] = equation.offset[i] + given[i]
        for j in range(n):
            cross[i * n + j] = given[n + at(i, j)]
        for j in range(i + 1):
            out[m + at(i, j)] = equation.noise[at(i, j)] + given[n + at(i, j)]


cdef inline void absorb(
    int n, int m, const double* measured, const Lanes* least_pivots, Lanes* expected, Lanes* cross,
    Lanes* state, Lanes* distance, Lanes* inverse_pivots,
) noexcept nogil:
    """Condition the state on each measurement in turn, skipping NaN. It spoils its inputs.

    ``distance`` is the squared Mahalanobis length of the innovation, and ``inverse_pivots`` are the
    factors of its inverse determinant.
    """
    cdef Lanes* spread = expected + m
    cdef Lanes error, inverse, pull, share, length = every(0)
    cdef int i, j, k
    for k in range(m):
        if isnan(measured[k]):
            inverse_pivots[k] = every(1)
            continue
        inverse = every(1) / larger(spread[at(k, k)], least_pivots[k])
        inverse_pivots[k] = inverse
        error = every(measured[k]) - expected[k]
        pull = error * inverse
        length += error * pull
        for i in range(k + 1, m):
            share = spread[at(i, k)] * inverse
            expected[i] += share * error
            for j in range(k + 1, i + 1):
                spread[at(i, j)] -= share * spread[at(j, k)]
            for j in range(n):
                cross[i * n + j] -= share * cross[k * n + j]
        for i in range(n):
            state[i] += cross[k * n + i] * pull
            share = cross[k * n + i] * inverse
            for j in range(i + 1):
                state[n + at(i, j)] -= share * cross[k * n + j]
    distance[0] = length
