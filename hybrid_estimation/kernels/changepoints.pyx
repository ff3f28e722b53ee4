# distutils: extra_compile_args = -fno-trapping-math
"""Run-length filtering of a level that is redrawn from a normal law and seen in normal noise.

Each live run says "the present manoeuvre began n samples ago". It carries the expected statistics
of all that came before it, so one forward pass is a whole E-step, offline or online. The same
pass over the reversed series is the backward half of the switch probabilities.
"""

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport M_PI, isfinite, log, sqrt
from libc.stdlib cimport qsort

from hybrid_estimation.kernels.wide cimport (
    LANES, dispatched_int, inlined_int, lane_min, lane_sum, wide_exp,
)

import numpy as np

cdef enum:
    MANOEUVRES, AT_ONCE, LEVEL, LEVEL_SQUARED, RESIDUAL_SQUARED, STATISTICS

cdef double FAR = 1e300

cdef struct Block:
    double weight[LANES]
    double age[LANES]
    double anchor[LANES]  # the run's first sample; sums about it do not cancel at low noise
    double total[LANES]
    double squares[LANES]
    double past[STATISTICS][LANES]
    double stayed[LANES]  # scratch, from _weigh to _absorb
    double exponent[LANES]

cdef struct Model:
    double mean
    double variance  # of the noise
    double ratio  # of the noise's variance to the level's
    double first_hazard
    double hazard
    double threshold

cdef struct Filter:
    Block* blocks
    double* sorted
    Py_ssize_t count
    Py_ssize_t capacity
    Py_ssize_t seen  # samples of the present series
    double scale  # turns the weights into probabilities
    double newest  # probability that the last sample began a manoeuvre
    double untried  # manoeuvres that ended with their series before they could switch
    double log_likelihood
    double pruned

cdef struct Sums:
    double left  # probability of a switch
    double kept
    double predicted
    double least
    double past[STATISTICS]


cdef inline inlined_int _weigh(
    Filter* f, const Model* model, double y, bint closing, double censored_age, bint counting,
    Sums* sums,
) noexcept nogil:
    """Split each run's weight into switching and staying, and predict ``y`` for the latter."""
    cdef double left[LANES]
    cdef double kept[LANES]
    cdef double predicted[LANES]
    cdef double least[LANES]
    cdef double past[STATISTICS][LANES]
    cdef double mean = model.mean, variance = model.variance, ratio = model.ratio
    cdef double first_hazard = model.first_hazard, hazard = model.hazard, scale = f.scale
    cdef double threshold = model.threshold, half_precision = 0.5 / variance
    cdef double w, n, h, a, q, k, shift, level, out, stay, error
    cdef Block* b
    cdef Py_ssize_t block
    cdef int i, s
    if closing:
        first_hazard = hazard = 1
    for i in range(LANES):
        left[i] = kept[i] = predicted[i] = 0
        least[i] = FAR
        for s in range(STATISTICS):
            past[s][i] = 0
    for block in range((f.count + LANES - 1) // LANES):
        b = f.blocks + block
        for i in range(LANES):
            w = b.weight[i] * scale
            w = w if w > threshold else 0
            n = b.age[i]
            h = first_hazard if n == 1 else hazard
            a = n + ratio
            q = 1 / sqrt(a * (a + 1))
            k = (a + 1) * q * q  # the level's posterior variance, in units of the noise's
            shift = (b.total[i] + ratio * (mean - b.anchor[i])) * k
            level = b.anchor[i] + shift
            stay = w * (1 - h)
            kept[i] += w
            if counting:
                out = w * h
                predicted[i] += stay * level
                past[MANOEUVRES][i] += out * b.past[MANOEUVRES][i]
                past[AT_ONCE][i] += out * b.past[AT_ONCE][i]
                past[LEVEL][i] += out * (b.past[LEVEL][i] + level)
                past[LEVEL_SQUARED][i] += out * (
                    b.past[LEVEL_SQUARED][i] + level * level + variance * k
                )
                past[RESIDUAL_SQUARED][i] += out * (
                    b.past[RESIDUAL_SQUARED][i] + b.squares[i] - 2 * shift * b.total[i]
                    + n * (shift * shift + variance * k)
                )
            else:
                out = w * (1 if n == censored_age else h)
            left[i] += out
            error = (y - level) * a * q
            error = error * error * half_precision + (0 if stay > 0 else FAR)
            b.stayed[i] = stay * a * q
            b.exponent[i] = error
            least[i] = error if error < least[i] else least[i]
    sums.left, sums.kept, sums.least = lane_sum(left), lane_sum(kept), lane_min(least)
    if counting:
        sums.predicted = lane_sum(predicted)
        for s in range(STATISTICS):
            sums.past[s] = lane_sum(past[s])
    return 0


cdef inline inlined_int _absorb(Filter* f, double y, double least, double* total) noexcept nogil:
    """Extend every run by ``y``. Exponents count from the least, so no outlier underflows all."""
    cdef double parts[LANES]
    cdef double x, w
    cdef Block* b
    cdef Py_ssize_t block
    cdef int i
    for i in range(LANES):
        parts[i] = 0
    for block in range((f.count + LANES - 1) // LANES):
        b = f.blocks + block
        for i in range(LANES):
            x = least - b.exponent[i]
            w = b.stayed[i] * wide_exp(x if x > -200 else -200)
            b.weight[i] = w
            parts[i] += w
            x = y - b.anchor[i]
            b.age[i] += 1
            b.total[i] += x
            b.squares[i] += x * x
    total[0] = lane_sum(parts)
    return 0


cdef inline double* _slot(Filter* f, size_t run) noexcept nogil:
    """A run's weight. Its other fields follow at steps of LANES."""
    return &f.blocks[run // LANES].weight[run % LANES]


cdef int _ascending(const void* a, const void* b) noexcept nogil:
    return ((<double*> a)[0] > (<double*> b)[0]) - ((<double*> a)[0] < (<double*> b)[0])


cdef void _drop(Filter* f, double limit) noexcept nogil:
    """Fill the places of runs no heavier than ``limit`` from the end."""
    cdef Py_ssize_t run
    cdef double* hole
    cdef double* last
    cdef int field
    for run in range(f.count - 1, -1, -1):
        hole = _slot(f, run)
        if hole[0] <= limit:
            f.count -= 1
            last = _slot(f, f.count)
            for field in range(5 + STATISTICS):
                hole[field * LANES] = last[field * LANES]
            last[0] = 0


cdef void _make_room(Filter* f, double threshold) noexcept nogil:
    cdef Py_ssize_t run
    _drop(f, threshold / f.scale)
    if f.count + LANES > f.capacity:
        for run in range(f.count):
            f.sorted[run] = _slot(f, run)[0]
        qsort(f.sorted, f.count, sizeof(double), _ascending)
        if f.sorted[f.count // 8] < f.sorted[f.count - 1]:
            _drop(f, f.sorted[f.count // 8])
        while f.count + LANES > f.capacity:  # all weigh the same
            f.count -= 1
            _slot(f, f.count)[0] = 0


cdef inline inlined_int _filter(
    Filter* f, const Model* model, const double* samples, const unsigned char* first,
    Py_ssize_t length, bint forward, double* log_switch, double* innovations,
) noexcept nogil:
    cdef double spread = model.variance * (1 + 1 / model.ratio)
    cdef double birth_density = sqrt(model.variance / spread), half_precision = 0.5 / spread
    cdef double constant = 0.5 * log(2 * M_PI * model.variance)
    cdef double y, exponent, least, total, born, share
    cdef Py_ssize_t step, t
    cdef Sums sums
    cdef Block* b
    cdef bint begins
    cdef int i, s
    for step in range(length):
        t = step if forward else length - 1 - step
        y = samples[t]
        begins = f.count == 0 or first[t if forward else t + 1]
        if f.count + 1 > f.capacity or f.seen % LANES == 0:
            _make_room(f, model.threshold)
        _weigh(f, model, y, forward and begins, f.seen, forward, &sums)
        if f.count == 0:
            sums.left = sums.kept = 1
            sums.past[MANOEUVRES] = -1
        if begins:
            _drop(f, FAR)
            sums.least, f.seen = FAR, 0
        f.pruned += 1 - sums.kept
        if log_switch != NULL and step > 0:
            log_switch[t if forward else t + 1] += f.log_likelihood + log(sums.left)
        if forward:
            innovations[t] = y - sums.predicted - sums.left * model.mean

        exponent = (y - model.mean) * (y - model.mean) * half_precision
        least = min(sums.least, exponent)
        _absorb(f, y, least, &total)
        born = sums.left * birth_density * wide_exp(max(least - exponent, -200))
        b, i = f.blocks + <size_t> f.count // LANES, <size_t> f.count % LANES
        b.weight[i], b.age[i], b.anchor[i], b.total[i], b.squares[i] = born, 1, y, 0, 0
        if forward:
            share = 1 / sums.left
            for s in range(STATISTICS):
                b.past[s][i] = sums.past[s] * share
            b.past[MANOEUVRES][i] += 1
            if begins:
                f.untried += f.newest
            else:
                b.past[AT_ONCE][i] += f.newest * model.first_hazard * share
        f.count += 1
        f.seen += 1
        f.scale = 1 / (total + born)
        f.newest = born * f.scale if born * f.scale > model.threshold else 0
        f.log_likelihood += log(total + born) - least - constant
    if log_switch != NULL and not forward:
        _weigh(f, model, 0, False, f.seen, False, &sums)
        log_switch[0] += f.log_likelihood + log(sums.left)
    return 0


cdef dispatched_int _forward(
    Filter* f, const Model* model, const double* samples, const unsigned char* first,
    Py_ssize_t length, double* log_switch, double* innovations,
) noexcept nogil:
    return _filter(f, model, samples, first, length, True, log_switch, innovations)


cdef dispatched_int _backward(
    Filter* f, const Model* model, const double* samples, const unsigned char* first,
    Py_ssize_t length, double* log_switch,
) noexcept nogil:
    return _filter(f, model, samples, first, length, False, log_switch, NULL)


cdef void _collect(Filter* f, const Model* model, double* out) noexcept nogil:
    """The expected statistics so far, which the runs then count from."""
    cdef Sums sums
    cdef Py_ssize_t run
    cdef int s
    _weigh(f, model, 0, True, 0, True, &sums)
    for s in range(STATISTICS):
        out[s] = sums.past[s] / sums.left
    out[MANOEUVRES] += 1
    for run in range(f.count):
        for s in range(STATISTICS):
            f.blocks[run // LANES].past[s][run % LANES] -= out[s]
    out[STATISTICS] = out[MANOEUVRES] - f.untried - f.newest
    f.untried = -f.newest


cdef class RunLengths:
    """The filter's state. Runs lighter than ``pruning`` times the hazard are dropped."""

    cdef Filter f
    cdef Model model
    cdef double pruning

    def __cinit__(self, double pruning, Py_ssize_t capacity):
        if not (0 <= pruning <= 0.01 and 2 * LANES <= capacity <= 1 << 24):
            raise ValueError("pruning must lie in [0, 0.01] and capacity in [16, 2**24]")
        self.pruning = pruning
        self.f.capacity, self.f.scale = capacity, 1
        self.f.blocks = <Block*> PyMem_Calloc(capacity // LANES + 1, sizeof(Block))
        self.f.sorted = <double*> PyMem_Calloc(capacity, sizeof(double))
        if self.f.blocks == NULL or self.f.sorted == NULL:
            raise MemoryError

    def __dealloc__(self):
        PyMem_Free(self.f.blocks)
        PyMem_Free(self.f.sorted)

    @property
    def log_likelihood(self):
        """Of every sample so far."""
        return self.f.log_likelihood

    @property
    def pruned(self):
        """The filtered probability that was dropped, summed over the samples."""
        return max(self.f.pruned, 0.0)

    @property
    def live(self):
        """How many runs are held."""
        return self.f.count

    def tune(self, double mean, double spread, double noise, double first_hazard, double hazard):
        """Set the level's law, the noise, and the switch probabilities at age one and later."""
        cdef double ratio = (noise / spread) * (noise / spread)
        if not (isfinite(mean) and 1e-100 < noise < 1e100 and spread > 0 and 1e-50 < ratio < 1e50):
            raise ValueError("the mean must be finite, and spread and noise positive")
        if not (1e-15 <= first_hazard <= 1 and 1e-15 <= hazard <= 1):
            raise ValueError("switch probabilities must lie in [1e-15, 1]")
        threshold = max(self.pruning * min(first_hazard, hazard), 1e-80)
        self.model = Model(mean, noise * noise, ratio, first_hazard, hazard, threshold)

    def advance(self, samples, first):
        """Take in samples, of which ``first`` marks those that begin a series.

        Returns what they add to the expected manoeuvres, manoeuvres that ended at age one, sums of
        level, squared level and squared residual, and manoeuvres that could have ended at age one;
        and each sample's innovation.
        """
        return self._advance(samples, first, NULL)

    def smooth(self, samples, first):
        """As ``advance`` on a new filter, with each sample's smoothed switch probability too."""
        if self.f.count:
            raise ValueError("smoothing needs a filter that has seen nothing")
        log_switch = np.zeros(len(samples))
        cdef double[::1] switch = log_switch
        statistics, innovations = self._advance(samples, first, &switch[0])
        cdef const double[::1] y = np.ascontiguousarray(samples, dtype=np.float64)
        cdef const unsigned char[::1] begins = np.ascontiguousarray(first, dtype=np.uint8)
        cdef RunLengths mirror = RunLengths(self.pruning, self.f.capacity)
        with nogil:
            _backward(&mirror.f, &self.model, &y[0], &begins[0], y.shape[0], &switch[0])
        log_switch -= self.f.log_likelihood
        return statistics, innovations, np.exp(np.minimum(log_switch, 0.0))

    cdef _advance(self, samples, first, double* log_switch):
        cdef const double[::1] y = np.ascontiguousarray(samples, dtype=np.float64)
        cdef const unsigned char[::1] begins = np.ascontiguousarray(first, dtype=np.uint8)
        cdef Py_ssize_t t
        if y.shape[0] != begins.shape[0] or y.shape[0] == 0:
            raise ValueError("samples and first must have one length, above zero")
        if self.model.variance == 0:
            raise ValueError("call tune first")
        for t in range(y.shape[0]):
            if not -1e45 < y[t] < 1e45:
                raise ValueError("samples must be finite and below 1e45")
        statistics, innovations = np.empty(STATISTICS + 1), np.empty(y.shape[0])
        cdef double[::1] out = statistics, errors = innovations
        with nogil:
            _forward(&self.f, &self.model, &y[0], &begins[0], y.shape[0], log_switch, &errors[0])
            _collect(&self.f, &self.model, &out[0])
        return statistics, innovations
