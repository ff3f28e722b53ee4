# distutils: extra_compile_args = -fno-trapping-math
"""The bootstrap particle filter of a mobility model, with forward-smoothed statistics.

The paper's smoother (80) sums over every pair of particles. Here a particle that stays has one
possible parent, and all that switch share the same ones, so the sum costs one pass.
"""

from libc.math cimport INFINITY, log
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from hybrid_estimation.kernels.manoeuvres cimport MOST_STATES, Shape, follow, map_size
from hybrid_estimation.kernels.wide cimport (
    LANES, dispatched_int, inlined_double, inlined_int, lane_min, lane_sum, wide_exp,
)

import numpy as np

cdef enum:
    MANOEUVRES, FRESH, AT_ONCE, LOG_RATIO, LOG_RATIO_SQUARED, MOMENTS
    MOST_STATISTICS = 128

cdef struct Particle:  # followed in memory by its state and its squared noise
    int row  # of the characteristic in the tables
    int cohort  # those that began at one sample share their age and their past

cdef struct Work:
    Py_ssize_t count, cohorts, length, rows, moments, oldest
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
    double* by_cohort  # the weight that switches
    int* chosen
    double resample_below
    uint64_t random
    double log_likelihood


cdef inline uint64_t _random(uint64_t* state) noexcept nogil:
    """SplitMix64."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t z = state[0]
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline double _uniform(uint64_t* state) noexcept nogil:
    return <long long> (_random(state) >> 11) * (1.0 / 9007199254740992.0)


cdef inline inlined_double _least(const double* values, Py_ssize_t count) noexcept nogil:
    cdef double lows[LANES]
    cdef Py_ssize_t block, i
    for i in range(LANES):
        lows[i] = INFINITY
    for block in range(count // LANES):
        for i in range(LANES):
            lows[i] = min(lows[i], values[block * LANES + i])
    for i in range(count - count % LANES, count):
        lows[0] = min(lows[0], values[i])
    return lane_min(lows)


cdef inline inlined_double _weighed(double weight, double exponent) noexcept nogil:
    """Always positive and finite, because resampling turns weights into indices."""
    return (weight + 1e-100) * wide_exp(exponent if exponent > -115 else -115)


cdef inline inlined_int _reweigh(
    double* weights, double scale, const double* exponents, double least, Py_ssize_t count,
    double* total, double* effective,
) noexcept nogil:
    """Multiply by scale * exp(least - exponent), as in (76), and find the effective sample size."""
    cdef double sums[LANES]
    cdef double squares[LANES]
    cdef double w
    cdef Py_ssize_t block, i, at, whole = count - count % LANES
    for i in range(LANES):
        sums[i] = squares[i] = 0
    for block in range(count // LANES):
        for i in range(LANES):
            at = block * LANES + i
            w = _weighed(weights[at] * scale, least - exponents[at])
            weights[at] = w
            sums[i] += w
            squares[i] += w * w
    for at in range(whole, count):
        weights[at] = _weighed(weights[at] * scale, least - exponents[at])
        sums[0] += weights[at]
        squares[0] += weights[at] * weights[at]
    total[0] = lane_sum(sums)
    effective[0] = total[0] * total[0] / lane_sum(squares)
    return 0


cdef inline inlined_int _resample(
    const double* weights, double total, Py_ssize_t count, double offset, int* marks
) noexcept nogil:
    """Systematic resampling without branches. A child's parent is the highest mark up to it."""
    cdef double reached = 1 - offset, scale = count / total
    cdef double within[LANES]
    cdef Py_ssize_t block, i
    memset(marks, 0, (count + 2) * sizeof(int))
    for block in range((count - 1) // LANES):  # in groups, so that no load waits for a store
        within[0] = weights[block * LANES]
        for i in range(1, LANES):
            within[i] = within[i - 1] + weights[block * LANES + i]
        for i in range(LANES):
            marks[<Py_ssize_t> (reached + within[i] * scale)] = block * LANES + i + 1
        reached += within[LANES - 1] * scale
    for i in range((count - 1) // LANES * LANES, count - 1):
        reached += weights[i] * scale
        marks[<Py_ssize_t> reached] = i + 1
    return 0


cdef inline inlined_int _choose(Work* w, Py_ssize_t t, Py_ssize_t width) noexcept nogil:
    """List the particles that switch at this step, and return how many they are."""
    cdef Py_ssize_t i, age, chosen = 0, count = w.count
    cdef uint64_t random = w.random, bits, below = <uint64_t> (w.hazard[0] * 4294967296.0)
    cdef int* listed = w.chosen
    cdef Particle* p
    if w.hazard_row == NULL:  # 32 bits are enough, so one draw serves two
        for i in range(0, count, 2):
            bits = _random(&random)
            listed[chosen] = i
            chosen += (bits >> 32) < below
            listed[chosen] = i + 1
            chosen += <uint32_t> bits < below
        if chosen and listed[chosen - 1] == count:
            chosen -= 1
    else:
        for i in range(count):
            p = <Particle*> (w.cloud + i * width)
            age = min(max(<Py_ssize_t> w.ages[p.cohort] + t, 1), w.oldest)
            listed[chosen] = i
            chosen += _uniform(&random) < w.hazard[w.hazard_row[p.row] * w.oldest + age - 1]
    w.random = random
    return chosen


cdef inline inlined_int _close(
    Work* w, Shape shape, Py_ssize_t moments, Py_ssize_t t, Py_ssize_t chosen
) noexcept nogil:
    """Average the statistics of the manoeuvres that end, as the past of those that begin."""
    cdef Py_ssize_t width = 1 + shape.states + shape.channels, newest = w.cohorts + t, k, i, j
    cdef Py_ssize_t size = MOMENTS + moments + shape.channels
    cdef double past[MOST_STATISTICS]
    cdef double weight, ratio, total = 0, young = 0
    cdef const double* values
    cdef Particle* p
    for j in range(size):
        past[j] = 0
    memset(w.by_cohort, 0, newest * sizeof(double))
    for k in range(chosen):
        i = w.chosen[k]
        p, weight = <Particle*> (w.cloud + i * width), w.weights[i]
        w.by_cohort[p.cohort] += weight
        for j in range(moments):
            past[MOMENTS + j] += weight * w.row_moments[p.row * moments + j]
        values = w.cloud + i * width + 1 + shape.states
        for j in range(shape.channels):
            past[MOMENTS + moments + j] += weight * values[j]
        if w.log_nominal != NULL and not w.first[t]:
            ratio = log(w.ages[p.cohort] + t) - w.log_nominal[p.row]
            past[LOG_RATIO] += weight * ratio
            past[LOG_RATIO_SQUARED] += weight * ratio * ratio
    for k in range(newest):
        weight = w.by_cohort[k]
        total += weight
        young += weight * (w.ages[k] + t == 1)
        for j in range(size):
            past[j] += weight * w.past[k * size + j]
    if w.first[t]:
        past[FRESH] -= young
    else:
        past[AT_ONCE] += young
    past[MANOEUVRES] += total
    past[FRESH] += total
    for j in range(size):
        w.past[newest * size + j] = past[j] / total
    return 0


cdef inline inlined_int _observe(Work* w, Shape shape, Py_ssize_t t) noexcept nogil:
    """Move every particle on and find its exponent."""
    cdef Py_ssize_t i, width = 1 + shape.states + shape.channels, size = map_size(shape)
    cdef const double* start_maps = w.start_maps
    cdef const double* stay_maps = w.stay_maps
    cdef const double* drive = w.drive + t * shape.drives
    cdef const double* half_precision = w.half_precision
    cdef double* values = w.cloud
    cdef double* exponents = w.exponents
    cdef double exponent
    cdef int newest = w.cohorts + t
    cdef Particle p
    for i in range(w.count):
        p = (<Particle*> values)[0]
        exponent = follow(
            shape, (start_maps if p.cohort == newest else stay_maps) + p.row * size, drive,
            half_precision, values + 1, values + 1 + shape.states,
        )
        if w.start_dets != NULL:
            exponent += (w.start_dets if p.cohort == newest else w.stay_dets)[p.row]
        exponents[i] = exponent
        values += width
    return 0


cdef inline inlined_int _multiply(Work* w, Py_ssize_t width) noexcept nogil:
    """Copy each particle to its children."""
    cdef double* cloud = w.cloud
    cdef double* spare = w.spare
    cdef double* weights = w.weights
    cdef const int* marks = w.chosen
    cdef Py_ssize_t i, parent = 0, count = w.count
    for i in range(count):
        parent = max(parent, <Py_ssize_t> marks[i])
        memcpy(spare + i * width, cloud + parent * width, width * sizeof(double))
        weights[i] = 1
    w.cloud, w.spare = spare, cloud
    return 0


cdef inline inlined_int _advance(Work* w, Shape shape, Py_ssize_t moments) noexcept nogil:
    cdef Py_ssize_t width = 1 + shape.states + shape.channels
    cdef Py_ssize_t t, i, j, k, chosen, count = w.count, fresh = count, rows = w.rows
    cdef double least, effective, total = 1
    cdef double* values
    for t in range(w.length):
        if w.first[t]:
            chosen = count
            for i in range(count):
                w.chosen[i] = i
        else:
            chosen = _choose(w, t, width)
        if chosen:
            _close(w, shape, moments, t, chosen)
        for k in range(chosen):
            values = w.cloud + w.chosen[k] * width
            (<Particle*> values)[0] = Particle(fresh, w.cohorts + t)
            for j in range(1, width):
                values[j] = 0
            fresh = fresh + 1 if fresh + 1 < rows else count
        _observe(w, shape, t)
        least = _least(w.exponents, count)
        _reweigh(w.weights, 1 / total, w.exponents, least, count, &total, &effective)
        w.log_likelihood += log(total) - least
        if effective < w.resample_below * count:
            _resample(w.weights, total, count, 1 - _uniform(&w.random), w.chosen)
            _multiply(w, width)
            total = count
    for i in range(count):
        w.weights[i] /= total
    return 0


cdef dispatched_int _advance_any(Work* w, Shape shape) noexcept nogil:
    if shape.states == 0 and shape.drives == shape.channels + 1:  # unroll the usual cases
        if shape.channels == 1 and w.moments == 2:
            return _advance(w, Shape(0, 1, 2), 2)
        if shape.channels == 2 and w.moments == 4:
            return _advance(w, Shape(0, 2, 3), 4)
    return _advance(w, shape, w.moments)


def reweigh(weights, exponents):
    """Weights times exp(-exponents), normalised; the log of their sum; the effective size."""
    cdef double[::1] w = np.array(weights, dtype=np.float64)
    cdef const double[::1] x = np.ascontiguousarray(exponents, dtype=np.float64)
    cdef double total, effective, least
    if w.shape[0] != x.shape[0] or w.shape[0] == 0:
        raise ValueError("weights and exponents must have one length, above zero")
    with nogil:
        least = _least(&x[0], w.shape[0])
        _reweigh(&w[0], 1, &x[0], least, w.shape[0], &total, &effective)
    return np.asarray(w) / total, log(total) - least, effective


def resample(weights, double offset):
    """The parent of each child, where child i sits at (i + offset) / n of normalised weights."""
    cdef const double[::1] w = np.ascontiguousarray(weights, dtype=np.float64)
    if not (w.shape[0] and np.min(w) >= 0 and abs(np.sum(w) - 1) < 1e-6 and 0 < offset <= 1):
        raise ValueError("weights must be probabilities, and the offset lie in (0, 1]")
    cdef int[::1] marks = np.empty(w.shape[0] + 2, dtype=np.intc)
    cdef double total = np.sum(w)
    with nogil:
        _resample(&w[0], total, w.shape[0], offset, &marks[0])
    return np.maximum.accumulate(marks[:w.shape[0]])


def advance_particles(
    drive, first, maps, log_dets, noise, hazard, hazard_row, moments, log_nominal,
    weights, carried, cohort, ages, past, double resample_below, uint64_t seed,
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
    cdef Py_ssize_t cohorts = len(ages)
    cdef int channels = half_precision.shape[0]
    cdef Shape shape = Shape(affine.shape[2] - channels, channels, drives.shape[1])
    cdef Py_ssize_t size = MOMENTS + row_moments.shape[1] + channels, phases = affine.shape[0]
    if not (
        0 <= shape.states <= MOST_STATES and channels and length and 0 < count < rows < 2**30
        and length < 2**30 and phases in (1, 2) and affine.shape[3] == shape.states + shape.drives
        and begins.shape[0] == length and hazard_rows.shape[0] == rows and hazards.shape[1]
        and 0 <= np.min(hazard_row) and np.max(hazard_row) < hazards.shape[0]
        and row_moments.shape[0] == rows and np.shape(cohort) == (count,)
        and 0 <= np.min(cohort) and np.max(cohort) < cohorts and np.shape(ages) == (cohorts,)
        and (log_dets is None or np.shape(log_dets) == (phases, rows))
        and (log_nominal is None or np.shape(log_nominal) == (rows,))
        and np.shape(carried) == (count, shape.states + channels)
        and np.shape(past) == (cohorts, size) and size <= MOST_STATISTICS
    ):
        raise ValueError("the arrays' shapes do not agree")
    given = drive, maps, np.asarray(half_precision), weights, 0 if log_dets is None else log_dets
    if not (all(np.isfinite(np.sum(array)) for array in given) and np.min(weights) >= 0):
        raise ValueError("samples, coefficients, noise and weights must be finite")

    clouds = np.empty((2, count, 1 + shape.states + channels))
    clouds[0, :, 1:] = carried
    labels = clouds.view(np.intc)[:, :, :2]
    labels[0, :, 0], labels[0, :, 1] = np.arange(count, dtype=np.intc), cohort
    cdef double[:, :, ::1] cloud = clouds
    cdef double[:, ::1] pasts = np.concatenate([past, np.zeros((length, size))], dtype=np.float64)
    cdef double[::1] ages_at_entry = np.concatenate([ages, -np.arange(length)], dtype=np.float64)
    cdef double[::1] exponents = np.empty(count), by_cohort = np.empty(cohorts + length)
    cdef int[::1] chosen = np.empty(count + 2, dtype=np.intc)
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
    if np.ptp(hazard) > 0 or not 1e-6 < hazards[0, 0] <= 1:
        work.hazard_row = &hazard_rows[0]
    work.row_moments, work.ages, work.past = &row_moments[0, 0], &ages_at_entry[0], &pasts[0, 0]
    work.cloud, work.spare = &cloud[0, 0, 0], &cloud[1, 0, 0]
    work.weights, work.exponents, work.chosen = &w[0], &exponents[0], &chosen[0]
    work.cohorts, work.by_cohort = cohorts, &by_cohort[0]
    work.resample_below, work.random = resample_below, seed
    with nogil:
        _advance_any(&work, shape)
    side = 0 if work.cloud == &cloud[0, 0, 0] else 1
    constant = 0.5 * length * np.log(np.pi / np.asarray(half_precision)).sum()
    return (
        work.log_likelihood - float(constant), labels[side, :, 0], np.asarray(w),
        clouds[side, :, 1:], labels[side, :, 1], np.add(ages_at_entry, length), np.asarray(pasts),
    )
