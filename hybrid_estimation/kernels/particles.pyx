# distutils: extra_compile_args = -fno-trapping-math
"""The bootstrap particle filter of a mobility model, with forward-smoothed statistics.

The paper's smoother (80) sums over every pair of particles. Here a particle that stays has one
possible parent, and all that switch share the same ones, so the sum costs one pass.

The children of a resampled particle stay alike until they switch, so they are held once, as a
family with a size. Families are in order of age, the oldest first.
"""

from libc.math cimport INFINITY, M_PI, fabs, log
from libc.stdint cimport uint64_t
from libc.string cimport memmove, memset

from hybrid_estimation.kernels.array_checks cimport all_below, all_equal, all_finite, in_order_below
from hybrid_estimation.kernels.draws cimport toss, uniform
from hybrid_estimation.kernels.manoeuvres cimport MOST_STATES, Shape, follow, map_size
from hybrid_estimation.kernels.wide cimport (
    LANES, dispatched_int, inlined_double, inlined_int, lane_sum, wide_exp,
)

cdef extern from *:
    int count_ones "__builtin_popcountll"(uint64_t bits) noexcept nogil

import numpy as np

cdef enum:
    MANOEUVRES, FRESH, AT_ONCE, LOG_RATIO, LOG_RATIO_SQUARED, MOMENTS
    MOST_STATISTICS = 128
    FEW = 4

cdef double LEAST_TRIED = 0.1  # share of a family that is made to switch
cdef double MOST_BOOST = 1e4  # or a poor guess would be mended by a switch that cannot have been

cdef struct Family:  # followed in memory by its state and its squared noise
    int row  # of the characteristic in the tables
    int cohort  # those that began at one sample share their age and their past

cdef struct Coins:  # whether each of 64 particles switches
    uint64_t heads
    Py_ssize_t heads_before

cdef struct Work:
    Py_ssize_t particles, families, cohorts, length, rows, moments, oldest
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
    const double* importance
    const double* log_nominal  # NULL where durations have no scale of their own
    const double* ages
    double* past
    double* cloud
    double* weights  # of one member
    int* sizes
    int* leaving  # members that switch at this step
    double* exponents
    double* left_up_to  # the weight that switches, summed over the cohorts up to each
    Coins* coins
    double resample_below
    uint64_t random
    double log_likelihood


cdef inline inlined_double _weighed(double weight, double exponent) noexcept nogil:
    """Always positive and finite, because resampling turns weights into sizes."""
    return (weight + 1e-100) * wide_exp(exponent if exponent > -115 else -115)


cdef inline inlined_int _reweigh(
    double* weights, const int* sizes, double scale, const double* exponents, double least,
    Py_ssize_t families, double* total, double* effective,
) noexcept nogil:
    """Multiply by scale * exp(least - exponent), as in (76), and find the effective sample size."""
    cdef double sums[LANES]
    cdef double squares[LANES]
    cdef Py_ssize_t block, i
    for i in range(families):
        weights[i] = _weighed(weights[i] * scale, least - exponents[i])
    for i in range(LANES):
        sums[i] = squares[i] = 0
    for block in range(families // LANES):
        for i in range(LANES):
            sums[i] += sizes[i] * weights[i]
            squares[i] += sizes[i] * weights[i] * weights[i]
        weights += LANES
        sizes += LANES
    for i in range(families % LANES):
        sums[i] += sizes[i] * weights[i]
        squares[i] += sizes[i] * weights[i] * weights[i]
    total[0] = lane_sum(sums)
    effective[0] = total[0] * total[0] / lane_sum(squares)
    return 0


cdef inline inlined_int _resample(
    double* weights, int* sizes, Py_ssize_t families, double total, int particles, double offset
) noexcept nogil:
    """Systematic resampling. A family that gets no child keeps its place, with size 0."""
    cdef double reached = 1 - offset, scale = particles / total
    cdef Py_ssize_t i
    for i in range(families):  # apart, so that the compiler can widen all but the sum
        weights[i] *= sizes[i] * scale
    for i in range(families):
        weights[i], reached = reached, reached + weights[i]
    for i in range(families - 1):
        sizes[i] = min(<int> weights[i + 1], particles) - min(<int> weights[i], particles)
    sizes[families - 1] = particles - min(<int> weights[families - 1], particles)
    for i in range(families):
        weights[i] = 1
    return 0


cdef inline inlined_int _choose_alike(Work* w) noexcept nogil:
    """Count each family's members that switch, where all have one hazard."""
    cdef uint64_t random = w.random, below = <uint64_t> (w.hazard[0] * 18446744073709551616.0)
    cdef Py_ssize_t i, heads = 0, earlier = 0
    cdef size_t reached = 0
    cdef Coins* coins = w.coins
    cdef const int* sizes = w.sizes
    cdef int* leaving = w.leaving
    for i in range(w.particles // 64 + 1):
        coins[i] = Coins(toss(&random, below), heads)
        heads += count_ones(coins[i].heads)
    for i in range(w.families):
        reached += sizes[i]
        heads = coins[reached // 64].heads_before
        heads += count_ones(coins[reached // 64].heads & ((<uint64_t> 1 << reached % 64) - 1))
        leaving[i], earlier = heads - earlier, heads
    w.random = random
    return 0


cdef inline inlined_int _choose_by_age(Work* w, Py_ssize_t t, Py_ssize_t width) noexcept nogil:
    """The same, where the hazard depends on age and characteristic.

    Some switch even where that is unlikely, and weigh less for it: else a manoeuvre that ends early
    would be followed by too few guesses at the next. Weights become those of the members that
    leave, and ``exponents`` holds those of the members that stay.
    """
    cdef uint64_t random = w.random
    cdef Py_ssize_t i, age
    cdef int leaving, _
    cdef double hazard, tried
    cdef Family* family
    for i in range(w.families):
        family, leaving = <Family*> (w.cloud + i * width), 0
        age = min(max(<Py_ssize_t> w.ages[family.cohort] + t, 1), w.oldest)
        hazard = w.hazard[w.hazard_row[family.row] * w.oldest + age - 1]
        tried = max(hazard, min(LEAST_TRIED, MOST_BOOST * hazard))
        for _ in range(w.sizes[i]):
            leaving += uniform(&random) < tried
        w.leaving[i], w.exponents[i] = leaving, w.weights[i]
        if hazard < tried:
            w.exponents[i] *= (1 - hazard) / (1 - tried)
            w.weights[i] *= hazard / tried
    w.random = random
    return 0


cdef inline inlined_double _close(
    Work* w, Shape shape, Py_ssize_t moments, Py_ssize_t t
) noexcept nogil:
    """Average the statistics of the manoeuvres that end, as the past of those that begin.

    Returns the weight that switches.
    """
    cdef Py_ssize_t width = 1 + shape.states + shape.channels, newest = w.cohorts + t, i, j
    cdef Py_ssize_t size = MOMENTS + moments + shape.channels
    cdef double own[MOST_STATISTICS]
    cdef double* past = w.past + newest * size
    cdef double* left_up_to = w.left_up_to
    cdef double weight, total = 0, young = 0, reached = 0
    cdef const double* values = w.cloud
    cdef Family family
    for j in range(moments + shape.channels):
        own[j] = 0
    memset(left_up_to, 0, newest * sizeof(double))
    for i in range(w.families):
        family, weight = (<Family*> values)[0], w.leaving[i] * w.weights[i]
        total += weight
        left_up_to[family.cohort] = total
        for j in range(moments):
            own[j] += weight * w.row_moments[family.row * moments + j]
        for j in range(shape.channels):
            own[moments + j] += weight * values[1 + shape.states + j]
        values += width
    if total == 0:
        return 0
    for j in range(moments + shape.channels):
        past[MOMENTS + j] = own[j]
    if w.log_nominal != NULL and not w.first[t]:
        _add_durations(w, width, t, past)
    for i in range(newest):
        if left_up_to[i] > reached:
            weight, reached = left_up_to[i] - reached, left_up_to[i]
            young += weight * (w.ages[i] + t == 1)
            for j in range(size):
                past[j] += weight * w.past[i * size + j]
    if w.first[t]:
        past[FRESH] -= young
    else:
        past[AT_ONCE] += young
    past[MANOEUVRES] += total
    past[FRESH] += total
    for j in range(size):
        past[j] /= total
    return total


cdef void _add_durations(Work* w, Py_ssize_t width, Py_ssize_t t, double* past) noexcept nogil:
    """How long the manoeuvres that end have lasted, beside their nominal durations."""
    cdef Py_ssize_t i
    cdef Family* family
    cdef double ratio
    for i in range(w.families):
        if w.leaving[i]:
            family = <Family*> (w.cloud + i * width)
            ratio = log(w.ages[family.cohort] + t) - w.log_nominal[family.row]
            past[LOG_RATIO] += w.leaving[i] * w.weights[i] * ratio
            past[LOG_RATIO_SQUARED] += w.leaving[i] * w.weights[i] * ratio * ratio


cdef inline inlined_int _leave(Work* w, Py_ssize_t width) noexcept nogil:
    """Take out the members that switch, and the families that are empty. Returns the former."""
    cdef double* cloud = w.cloud
    cdef double* weights = w.weights
    cdef int* sizes = w.sizes
    cdef const int* leaving = w.leaving
    cdef Py_ssize_t i, kept = 0
    cdef int size, staying = 0
    for i in range(w.families):  # without a branch, which could not be predicted
        size = sizes[i] - leaving[i]
        memmove(cloud + kept * width, cloud + i * width, width * sizeof(double))
        weights[kept], sizes[kept] = weights[i], size
        kept += size > 0
        staying += size
    w.families = kept
    return w.particles - staying


cdef inline inlined_int _begin(
    Work* w, Py_ssize_t width, int cohort, int row, int count, double weight
) noexcept nogil:
    """Add families of one, with consecutive rows."""
    cdef double* values = w.cloud + w.families * width
    cdef double* weights = w.weights + w.families
    cdef int* sizes = w.sizes + w.families
    cdef const double* importance = w.importance + row
    cdef int i
    memset(values, 0, count * width * sizeof(double))
    for i in range(count):
        (<Family*> (values + i * width))[0] = Family(row + i, cohort)
    for i in range(count):
        weights[i], sizes[i] = weight * importance[i], 1
    w.families += count
    return 0


cdef inline inlined_double _observe(
    Work* w, Shape shape, Py_ssize_t t, Py_ssize_t start, Py_ssize_t end,
    const double* maps, const double* log_dets,
) noexcept nogil:
    """Move these families on and find their exponents. Returns the least."""
    cdef Py_ssize_t i, row, width = 1 + shape.states + shape.channels, size = map_size(shape)
    cdef const double* drive = w.drive + t * shape.drives
    cdef const double* half_precision = w.half_precision
    cdef double* values = w.cloud + start * width
    cdef double* exponents = w.exponents
    cdef double exponent, least = INFINITY
    cdef double near[2][FEW]
    if shape.drives <= FEW:  # copies that no store can reach stay in registers
        drive = <double*> memmove(near[0], drive, shape.drives * sizeof(double))
        half_precision = <double*> memmove(near[1], half_precision, shape.channels * sizeof(double))
    for i in range(start, end):
        row = (<Family*> values).row
        exponent = follow(
            shape, maps + row * size, drive, half_precision, values + 1, values + 1 + shape.states
        )
        if log_dets != NULL:
            exponent += log_dets[row]
        exponents[i], least = exponent, min(least, exponent)
        values += width
    return least


cdef inline inlined_int _advance(Work* w, Shape shape, Py_ssize_t moments) noexcept nogil:
    cdef Py_ssize_t width = 1 + shape.states + shape.channels, t, i, older, count
    cdef Py_ssize_t pool = w.families, fresh = pool, switching
    cdef double weight, least, effective, total = 1
    for t in range(w.length):
        if w.first[t]:
            memmove(w.leaving, w.sizes, w.families * sizeof(int))
        elif w.hazard_row == NULL:
            _choose_alike(w)
        else:
            _choose_by_age(w, t, width)
        weight = _close(w, shape, moments, t)
        if w.hazard_row != NULL and not w.first[t]:
            memmove(w.weights, w.exponents, w.families * sizeof(double))
        switching = _leave(w, width)
        older = w.families
        while w.families < older + switching:  # they owe their parents nothing but the mean
            count = min(older + switching - w.families, w.rows - fresh)
            _begin(w, width, w.cohorts + t, fresh, count, weight / switching)
            fresh = fresh + count if fresh + count < w.rows else pool
        least = _observe(w, shape, t, 0, older, w.stay_maps, w.stay_dets)
        least = min(least, _observe(w, shape, t, older, w.families, w.start_maps, w.start_dets))
        _reweigh(w.weights, w.sizes, 1 / total, w.exponents, least, w.families, &total, &effective)
        w.log_likelihood += log(total) - least
        if effective < w.resample_below * w.particles:
            _resample(w.weights, w.sizes, w.families, total, w.particles, 1 - uniform(&w.random))
            total = w.particles
    memset(w.leaving, 0, w.families * sizeof(int))
    _leave(w, width)
    for i in range(w.families):
        w.weights[i] /= total
    return 0


cdef dispatched_int _advance_any(Work* w, Shape shape) noexcept nogil:
    if shape.states == 0 and shape.drives == shape.channels + 1:  # unroll the usual cases
        if shape.channels == 1 and w.moments == 2:
            return _advance(w, Shape(0, 1, 2), 2)
        if shape.channels == 2 and w.moments == 4:
            return _advance(w, Shape(0, 2, 3), 4)
    return _advance(w, shape, w.moments)


cdef Py_ssize_t _particles_in(const double[::1] weights, const int[::1] sizes) except -1:
    """How many particles the families hold, once their weights are seen to be probabilities."""
    cdef Py_ssize_t i, particles = 0
    cdef double total = 0
    cdef bint sound = weights.shape[0] == sizes.shape[0]
    for i in range(weights.shape[0] if sound else 0):
        sound &= weights[i] > 0 and sizes[i] > 0
        total += weights[i] * sizes[i]
        particles += sizes[i]
    if not (sound and particles < 2**30 and fabs(total - 1) < 1e-6):
        raise ValueError("each family needs members, whose weights are probabilities")
    return particles


def reweigh(weights, sizes, exponents):
    """Weights times exp(-exponents), normalised; the log of their sum; the effective size."""
    cdef double[::1] w = np.array(weights, dtype=np.float64)
    cdef const int[::1] members = np.ascontiguousarray(sizes, dtype=np.intc)
    cdef const double[::1] x = np.ascontiguousarray(exponents, dtype=np.float64)
    cdef double total, effective, least = np.min(x)
    _particles_in(w, members)
    if w.shape[0] != x.shape[0]:
        raise ValueError("weights and exponents must have one length")
    with nogil:
        _reweigh(&w[0], &members[0], 1, &x[0], least, w.shape[0], &total, &effective)
    return np.asarray(w) / total, log(total) - least, effective


def resample(weights, sizes, double offset):
    """Each family's children, where child i of n sits at (i + offset) / n of the weight."""
    cdef double[::1] w = np.array(weights, dtype=np.float64)
    cdef int[::1] members = np.array(sizes, dtype=np.intc)
    cdef int particles = _particles_in(w, members)
    if not 0 < offset <= 1:
        raise ValueError("the offset must lie in (0, 1]")
    with nogil:
        _resample(&w[0], &members[0], w.shape[0], 1, particles, offset)
    return np.asarray(members)


def advance_particles(
    drive, first, maps, log_dets, noise, hazard, hazard_row, moments, importance, log_nominal,
    weights, sizes, carried, cohort, ages, past, double resample_below, uint64_t seed,
):
    """Filter a block of samples; see the stub for the shapes."""
    weights = np.ascontiguousarray(weights, dtype=np.float64)
    sizes = np.ascontiguousarray(sizes, dtype=np.intc)
    cohort = np.ascontiguousarray(cohort, dtype=np.intc)
    cdef const double[:, ::1] drives = np.ascontiguousarray(drive, dtype=np.float64)
    cdef const unsigned char[::1] begins = np.ascontiguousarray(first, dtype=np.uint8)
    cdef const double[:, :, :, ::1] affine = np.ascontiguousarray(maps, dtype=np.float64)
    cdef const double[::1] half_precision = 0.5 / np.square(np.asarray(noise, dtype=np.float64))
    cdef const double[:, ::1] hazards = np.ascontiguousarray(hazard, dtype=np.float64)
    cdef const long long[::1] hazard_rows = np.ascontiguousarray(hazard_row, dtype=np.longlong)
    cdef const double[:, ::1] row_moments = np.ascontiguousarray(moments, dtype=np.float64)
    cdef const double[::1] row_weights = np.ascontiguousarray(importance, dtype=np.float64)
    cdef Py_ssize_t particles = _particles_in(weights, sizes), families = len(sizes)
    cdef Py_ssize_t length = drives.shape[0], rows = affine.shape[1], cohorts = len(ages)
    cdef int channel, channels = half_precision.shape[0]
    cdef Shape shape = Shape(affine.shape[2] - channels, channels, drives.shape[1])
    cdef Py_ssize_t size = MOMENTS + row_moments.shape[1] + channels, phases = affine.shape[0]
    if not (
        0 <= shape.states <= MOST_STATES and 0 < channels < shape.drives and families < rows < 2**30
        and 0 < length < 2**30 and phases in (1, 2)
        and affine.shape[3] == shape.states + shape.drives
        and begins.shape[0] == length and hazard_rows.shape[0] == rows and hazards.shape[1]
        and all_below(hazard_rows, hazards.shape[0])
        and row_moments.shape[0] == row_weights.shape[0] == rows and cohort.shape == (families,)
        and in_order_below(cohort, cohorts) and np.shape(ages) == (cohorts,)
        and (log_dets is None or np.shape(log_dets) == (phases, rows))
        and (log_nominal is None or np.shape(log_nominal) == (rows,))
        and np.shape(carried) == (families, shape.states + channels)
        and np.shape(past) == (cohorts, size) and size <= MOST_STATISTICS
    ):
        raise ValueError("the arrays' shapes do not agree")
    if not (
        all_finite(&drives[0, 0], length * shape.drives) and all_finite(&row_weights[0], rows)
        and all_finite(&affine[0, 0, 0, 0], phases * rows * map_size(shape))
        and all_finite(&half_precision[0], channels)
        and (log_dets is None or np.isfinite(log_dets).all())
    ):
        raise ValueError("samples, coefficients and noise must be finite")

    cloud_array = np.empty((particles, 1 + shape.states + channels))
    weight_array, counts = np.empty(particles), np.empty((2, particles), dtype=np.intc)
    labels = cloud_array.view(np.intc)
    labels[:families, 0], labels[:families, 1] = np.arange(families, dtype=np.intc), cohort
    cloud_array[:families, 1:] = carried
    weight_array[:families], counts[0, :families] = weights, sizes
    cdef double[:, ::1] cloud = cloud_array
    cdef double[::1] w = weight_array
    cdef int[:, ::1] members = counts
    cdef double[:, ::1] pasts = np.concatenate([past, np.zeros((length, size))], dtype=np.float64)
    cdef double[::1] ages_at_entry = np.concatenate([ages, -np.arange(length)], dtype=np.float64)
    cdef double[::1] exponents = np.empty(particles), left_up_to = np.empty(cohorts + length)
    cdef uint64_t[:, ::1] coins = np.empty((particles // 64 + 1, 2), dtype=np.uint64)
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
    work.particles, work.families, work.cohorts = particles, families, cohorts
    work.length, work.rows, work.moments = length, rows, row_moments.shape[1]
    work.drive, work.first, work.half_precision = &drives[0, 0], &begins[0], &half_precision[0]
    work.start_maps, work.stay_maps = &affine[0, 0, 0, 0], &affine[phases - 1, 0, 0, 0]
    work.hazard, work.oldest = &hazards[0, 0], hazards.shape[1]
    if not (all_equal(work.hazard, hazards.shape[0] * work.oldest) and 0 <= work.hazard[0] < 1):
        work.hazard_row = &hazard_rows[0]
    work.row_moments, work.importance = &row_moments[0, 0], &row_weights[0]
    work.ages, work.past = &ages_at_entry[0], &pasts[0, 0]
    work.cloud, work.weights, work.exponents = &cloud[0, 0], &w[0], &exponents[0]
    work.sizes, work.leaving = &members[0, 0], &members[1, 0]
    work.left_up_to, work.coins = &left_up_to[0], <Coins*> &coins[0, 0]
    work.resample_below, work.random = resample_below, seed
    with nogil:
        _advance_any(&work, shape)
    for channel in range(channels):
        work.log_likelihood -= 0.5 * length * log(M_PI / half_precision[channel])
    kept = slice(work.families)
    return (
        work.log_likelihood, labels[kept, 0], weight_array[kept], counts[0, kept],
        cloud_array[kept, 1:], labels[kept, 1], np.add(ages_at_entry, length), np.asarray(pasts),
    )
