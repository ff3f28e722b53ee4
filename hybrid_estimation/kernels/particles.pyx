# distutils: extra_compile_args = -fno-trapping-math
"""The bootstrap particle filter of a mobility model, with forward-smoothed statistics.

The paper's smoother (80) sums over every pair of particles. Here a particle that stays has one
possible parent, and all that switch share the same ones, so the sum costs one pass.
"""

from libc.math cimport log
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from hybrid_estimation.kernels.manoeuvres cimport MOST_STATES, Shape, follow, map_size
from hybrid_estimation.kernels.wide cimport (
    LANES, dispatched_int, inlined_int, lane_min, lane_sum, wide_exp,
)

import numpy as np

cdef enum:
    MANOEUVRES, FRESH, AT_ONCE, LOG_RATIO, LOG_RATIO_SQUARED, MOMENTS

cdef struct Particle:  # followed in memory by its state and its squared noise
    int row  # of the characteristic in the tables
    int origin  # the particle that it was on entry, or their number plus the step of its switch

cdef struct Work:
    Py_ssize_t count, length, rows, moments, oldest
    const double* drive
    const unsigned char* first
    const double* half_precision
    const double* start_maps
    const double* stay_maps
    const double* start_dets  # NULL where D is the identity
    const double* stay_dets
    const double* hazard
    const long long* hazard_row  # NULL where the hazard is one number
    const double* row_moments
    const double* log_nominal  # NULL where durations have no scale of their own
    const double* ages
    double* past
    double* cloud
    double* spare
    double* weights
    double* exponents
    int* chosen
    double resample_below
    uint64_t random
    double log_likelihood
    double effective


cdef inline uint64_t _random(uint64_t* state) noexcept nogil:
    """SplitMix64."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t z = state[0]
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline double _uniform(uint64_t* state) noexcept nogil:
    return <long long> (_random(state) >> 11) * (1.0 / 9007199254740992.0)


cdef inline inlined_int _reweigh(
    double* weights, const double* exponents, Py_ssize_t count, double* log_total, double* effective
) noexcept nogil:
    """Multiply by exp(-exponent) and normalise (76). Also gives the effective sample size."""
    cdef double lows[LANES]
    cdef double sums[LANES]
    cdef double squares[LANES]
    cdef double least, x, total
    cdef Py_ssize_t block, i, whole = count - count % LANES
    for i in range(LANES):
        lows[i], sums[i], squares[i] = exponents[0], 0, 0
    for block in range(count // LANES):
        for i in range(LANES):
            lows[i] = min(exponents[block * LANES + i], lows[i])
    least = lane_min(lows)
    for i in range(whole, count):
        least = min(least, exponents[i])
    for i in range(count):
        x = least - exponents[i]
        weights[i] = (weights[i] + 1e-100) * wide_exp(x if x > -115 else -115)  # never all zero
    for block in range(count // LANES):
        for i in range(LANES):
            sums[i] += weights[block * LANES + i]
            squares[i] += weights[block * LANES + i] * weights[block * LANES + i]
    for i in range(whole, count):
        sums[0] += weights[i]
        squares[0] += weights[i] * weights[i]
    total = lane_sum(sums)
    log_total[0], effective[0] = log(total) - least, total * total / lane_sum(squares)
    x = 1 / total
    for i in range(count):
        weights[i] *= x
    return 0


cdef inline inlined_int _resample(
    const double* weights, Py_ssize_t count, double offset, int* parents
) noexcept nogil:
    """Systematic resampling without branches: mark where each parent's children begin."""
    cdef double reached = 1 - offset
    cdef Py_ssize_t i
    cdef int parent = 0
    memset(parents, 0, (count + 1) * sizeof(int))
    for i in range(count - 1):
        reached += weights[i] * count
        parents[min(<Py_ssize_t> reached, count)] = i + 1
    for i in range(count):
        parent = max(parent, parents[i])
        parents[i] = parent
    return 0


cdef inline inlined_int _choose(Work* w, Py_ssize_t t, Py_ssize_t width) noexcept nogil:
    """List the particles that switch at this step, and return how many they are."""
    cdef Py_ssize_t i, age, chosen = 0
    cdef uint64_t random = w.random
    cdef double hazard = w.hazard[0]
    cdef Particle* p
    for i in range(w.count):
        if w.hazard_row != NULL:
            p = <Particle*> (w.cloud + i * width)
            age = min(max(<Py_ssize_t> w.ages[p.origin] + t, 1), w.oldest)
            hazard = w.hazard[w.hazard_row[p.row] * w.oldest + age - 1]
        w.chosen[chosen] = i
        chosen += _uniform(&random) < hazard
    w.random = random
    return chosen


cdef inline inlined_int _close(
    Work* w, Shape shape, Py_ssize_t t, Py_ssize_t chosen
) noexcept nogil:
    """Average the statistics of the manoeuvres that end, as the past of those that begin."""
    cdef Py_ssize_t width = 1 + shape.states + shape.channels, size = MOMENTS + w.moments + shape.channels
    cdef double* past = w.past + (w.count + t) * size
    cdef double weight, age, ratio, total = 0, young = 0
    cdef const double* values
    cdef Py_ssize_t k, i, j
    cdef Particle* p
    for k in range(chosen):
        i = w.chosen[k]
        p = <Particle*> (w.cloud + i * width)
        weight, age = w.weights[i], w.ages[p.origin] + t
        total += weight
        young += weight * (age == 1)
        values = w.past + p.origin * size
        for j in range(size):
            past[j] += weight * values[j]
        values = w.row_moments + p.row * w.moments
        for j in range(w.moments):
            past[MOMENTS + j] += weight * values[j]
        values = w.cloud + i * width + 1 + shape.states
        for j in range(shape.channels):
            past[MOMENTS + w.moments + j] += weight * values[j]
        if w.log_nominal != NULL and not w.first[t]:
            ratio = log(age) - w.log_nominal[p.row]
            past[LOG_RATIO] += weight * ratio
            past[LOG_RATIO_SQUARED] += weight * ratio * ratio
    if w.first[t]:
        past[FRESH] -= young
    else:
        past[AT_ONCE] += young
    for j in range(size):
        past[j] /= total
    past[MANOEUVRES] += 1
    past[FRESH] += 1
    return 0


cdef inline inlined_int _advance(Work* w, Shape shape) noexcept nogil:
    cdef Py_ssize_t width = 1 + shape.states + shape.channels, size = map_size(shape)
    cdef Py_ssize_t t, i, j, k, chosen, count = w.count, fresh = count
    cdef double log_total
    cdef const double* drive
    cdef double* values
    cdef Particle* p
    cdef bint new
    for t in range(w.length):
        if w.first[t]:
            chosen = count
            for i in range(count):
                w.chosen[i] = i
        else:
            chosen = _choose(w, t, width)
        if chosen:
            _close(w, shape, t, chosen)
        for k in range(chosen):
            values = w.cloud + w.chosen[k] * width
            (<Particle*> values)[0] = Particle(fresh, count + t)
            for j in range(1, width):
                values[j] = 0
            fresh = fresh + 1 if fresh + 1 < w.rows else count
        drive = w.drive + t * shape.drives
        for i in range(count):
            values = w.cloud + i * width
            p = <Particle*> values
            new = p.origin == count + t
            w.exponents[i] = follow(
                shape, (w.start_maps if new else w.stay_maps) + p.row * size, drive,
                w.half_precision, values + 1, values + 1 + shape.states,
            )
            if w.start_dets != NULL:
                w.exponents[i] += (w.start_dets if new else w.stay_dets)[p.row]
        _reweigh(w.weights, w.exponents, count, &log_total, &w.effective)
        w.log_likelihood += log_total
        if w.effective < w.resample_below * count:
            _resample(w.weights, count, 1 - _uniform(&w.random), w.chosen)
            for i in range(count):
                memcpy(w.spare + i * width, w.cloud + w.chosen[i] * width, width * sizeof(double))
                w.weights[i] = 1.0 / count
            w.cloud, w.spare = w.spare, w.cloud
    return 0


cdef dispatched_int _advance_any(Work* w, Shape shape) noexcept nogil:
    if shape.states == 0 and shape.channels == 1 and shape.drives == 2:  # unroll the usual cases
        return _advance(w, Shape(0, 1, 2))
    if shape.states == 0 and shape.channels == 2 and shape.drives == 3:
        return _advance(w, Shape(0, 2, 3))
    return _advance(w, shape)


def reweigh(weights, exponents):
    """Weights times exp(-exponents), normalised; the log of their sum; the effective size."""
    cdef double[::1] w = np.array(weights, dtype=np.float64)
    cdef const double[::1] x = np.ascontiguousarray(exponents, dtype=np.float64)
    cdef double log_total, effective
    if w.shape[0] != x.shape[0] or w.shape[0] == 0:
        raise ValueError("weights and exponents must have one length, above zero")
    with nogil:
        _reweigh(&w[0], &x[0], w.shape[0], &log_total, &effective)
    return np.asarray(w), log_total, effective


def resample(weights, double offset):
    """The parent of each child, where child i sits at (i + offset) / n of normalised weights."""
    cdef const double[::1] w = np.ascontiguousarray(weights, dtype=np.float64)
    if not (w.shape[0] and np.min(w) >= 0 and abs(np.sum(w) - 1) < 1e-6 and 0 < offset <= 1):
        raise ValueError("weights must be probabilities, and the offset lie in (0, 1]")
    cdef int[::1] parents = np.empty(w.shape[0] + 1, dtype=np.intc)
    with nogil:
        _resample(&w[0], w.shape[0], offset, &parents[0])
    return np.asarray(parents[:w.shape[0]])


def advance_particles(
    drive, first, maps, log_dets, noise, hazard, hazard_row, moments, log_nominal,
    weights, ages, carried, past, double resample_below, uint64_t seed,
):
    """Filter a block of samples; see the stub for the shapes."""
    cdef const double[:, ::1] drives = np.ascontiguousarray(drive, dtype=np.float64)
    cdef const unsigned char[::1] begins = np.ascontiguousarray(first, dtype=np.uint8)
    cdef const double[:, :, :, ::1] affine = np.ascontiguousarray(maps, dtype=np.float64)
    cdef const double[::1] half_precision = 0.5 / np.square(np.asarray(noise, dtype=np.float64))
    cdef const double[:, ::1] hazards = np.ascontiguousarray(hazard, dtype=np.float64)
    cdef const long long[::1] hazard_rows = np.ascontiguousarray(hazard_row, dtype=np.longlong)
    cdef const double[:, ::1] row_moments = np.ascontiguousarray(moments, dtype=np.float64)
    cdef double[::1] w = np.array(weights, dtype=np.float64)
    cdef Py_ssize_t count = w.shape[0], length = drives.shape[0], rows = affine.shape[1]
    cdef int channels = half_precision.shape[0]
    cdef Shape shape = Shape(affine.shape[2] - channels, channels, drives.shape[1])
    cdef Py_ssize_t size = MOMENTS + row_moments.shape[1] + channels, phases = affine.shape[0]
    if not (
        0 <= shape.states <= MOST_STATES and channels and length and 0 < count < rows < 2**30
        and length < 2**30 and phases in (1, 2) and affine.shape[3] == shape.states + shape.drives
        and begins.shape[0] == length and hazard_rows.shape[0] == rows and hazards.shape[1]
        and 0 <= np.min(hazard_row) and np.max(hazard_row) < hazards.shape[0]
        and row_moments.shape[0] == rows and np.shape(ages) == (count,)
        and (log_dets is None or np.shape(log_dets) == (phases, rows))
        and (log_nominal is None or np.shape(log_nominal) == (rows,))
        and np.shape(carried) == (count, shape.states + channels)
        and np.shape(past) == (count, size)
    ):
        raise ValueError("the arrays' shapes do not agree")
    if not all(np.isfinite(a).all() for a in (drive, maps, np.asarray(half_precision), weights)):
        raise ValueError("samples, coefficients, noise and weights must be finite")

    clouds = np.empty((2, count, 1 + shape.states + channels))
    clouds[0, :, 1:] = carried
    labels = clouds.view(np.intc)[:, :, :2]
    labels[0, :, 0] = labels[0, :, 1] = np.arange(count, dtype=np.intc)
    cdef double[:, :, ::1] cloud = clouds
    cdef double[:, ::1] pasts = np.concatenate([past, np.zeros((length, size))], dtype=np.float64)
    cdef double[::1] ages_at_entry = np.concatenate([ages, -np.arange(length)], dtype=np.float64)
    cdef double[::1] exponents = np.empty(count)
    cdef int[::1] chosen = np.empty(count + 1, dtype=np.intc)
    cdef const double[:, ::1] dets
    cdef const double[::1] nominal
    cdef Work work
    memset(&work, 0, sizeof(Work))
    if log_dets is not None:
        dets = np.ascontiguousarray(log_dets, dtype=np.float64)
        work.start_dets, work.stay_dets = &dets[0, 0], &dets[phases - 1, 0]
    if log_nominal is not None:
        nominal = np.ascontiguousarray(log_nominal, dtype=np.float64)
        work.log_nominal = &nominal[0]
    work.count, work.length, work.rows, work.moments = count, length, rows, row_moments.shape[1]
    work.drive, work.first, work.half_precision = &drives[0, 0], &begins[0], &half_precision[0]
    work.start_maps, work.stay_maps = &affine[0, 0, 0, 0], &affine[phases - 1, 0, 0, 0]
    work.hazard, work.oldest = &hazards[0, 0], hazards.shape[1]
    if np.ptp(hazard) > 0:
        work.hazard_row = &hazard_rows[0]
    work.row_moments, work.ages, work.past = &row_moments[0, 0], &ages_at_entry[0], &pasts[0, 0]
    work.cloud, work.spare = &cloud[0, 0, 0], &cloud[1, 0, 0]
    work.weights, work.exponents, work.chosen = &w[0], &exponents[0], &chosen[0]
    work.resample_below, work.random = resample_below, seed
    with nogil:
        _advance_any(&work, shape)
    side = 0 if work.cloud == &cloud[0, 0, 0] else 1
    origins = labels[side, :, 1]
    constant = 0.5 * length * np.log(np.pi / np.asarray(half_precision)).sum()
    return (
        work.log_likelihood - float(constant), labels[side, :, 0], np.asarray(w),
        np.take(ages_at_entry, origins) + length, clouds[side, :, 1:], np.take(pasts, origins, 0),
    )
