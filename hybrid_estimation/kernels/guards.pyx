"""Guards: the one evaluation behind fitting, filtering and forecasting."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.math cimport M_PI, exp, sqrt

import numpy as np

from hybrid_estimation.kernels.gaussian cimport MAX_MODES


@cython.final
cdef class Guard:
    """Scores that are sums of terms over features, read as hazards or as votes."""

    def __init__(self, int feature_count, bias):
        self.bias = np.ascontiguousarray(bias, dtype=np.float64)
        self.feature_count, self.score_count = feature_count, len(self.bias)
        if not (0 < self.score_count <= MAX_SCORES and 0 < feature_count <= MAX_FEATURES):
            raise ValueError(f"a guard has up to {MAX_SCORES} scores and {MAX_FEATURES} features")
        self.arrays = []

    def __dealloc__(self):
        PyMem_Free(self.terms)

    def add_linear(self, features, weights):
        """Add weights (features by scores) times the features."""
        self.add_term(LINEAR, features, len(features), weights)

    def add_radial(self, features, centres, widths, weights):
        """Add weights (centres by scores) times Gaussian bells about the centres."""
        cdef const double* points = self.keep(centres, (len(centres), len(features)))
        cdef const double* inverse_widths = self.keep(1 / np.asarray(widths), (len(features),))
        cdef Term* term = self.add_term(RADIAL, features, len(centres), weights)
        term.points, term.inverse_widths = points, inverse_widths

    def add_bumps(self, features, knots, weights):
        """Add a piecewise-linear curve over the first feature, times any further features."""
        if len(knots) < 2 or np.any(np.diff(knots) <= 0):
            raise ValueError("bumps need two or more rising knots")
        cdef const double* points = self.keep(knots, (len(knots),))
        self.add_term(BUMPS, features, len(knots), weights).points = points

    def read_as_hazards(self, int mode_count, targets, double floor):
        """Score s is the log rate of switching to ``targets[s]``; ``floor`` stays unguarded."""
        self.targets = self.modes(mode_count, targets, (self.score_count,))
        self.floor, self.votes = floor, False

    def read_as_votes(self, contests, table):
        """Score s votes for ``contests[s][0]`` if positive, else the other, to pick a row."""
        self.table = np.ascontiguousarray(table, dtype=np.float64)
        if self.table.shape[0] != self.table.shape[1]:
            raise ValueError("the table must have one row and one column per mode")
        self.contests = self.modes(len(table), contests, (self.score_count, 2))
        self.votes = True

    def scores(self, features):
        """The scores of each row of features."""
        cdef const double[:, ::1] rows = self.rows(features)
        result = np.empty((len(rows), self.score_count))
        cdef double[:, ::1] out = result
        cdef Py_ssize_t k
        with nogil:
            for k in range(rows.shape[0]):
                self.score(&rows[k, 0], &out[k, 0])
        return result

    def chances(self, int mode, features, double dt, unguarded):
        """The chance of each next mode, for each row of exactly known features."""
        cdef const double[:, ::1] rows = self.rows(features)
        cdef const double[::1] base = np.ascontiguousarray(unguarded, dtype=np.float64)
        if len(base) != self.mode_count or not 0 <= mode < self.mode_count:
            raise ValueError(f"this guard is for a model of {self.mode_count} modes")
        result = np.empty((len(rows), self.mode_count))
        cdef double[:, ::1] out = result
        cdef double scores[MAX_SCORES]
        cdef Switching switching
        cdef Py_ssize_t k, j
        with nogil:
            for k in range(rows.shape[0]):
                self.score(&rows[k, 0], scores)
                self.switching(mode, scores, 0, dt, &base[0], &switching)
                for j in range(self.mode_count):
                    out[k, j] = switching.chances[j]
        return result

    cdef void score(self, const double* features, double* scores) noexcept nogil:
        cdef int count = self.score_count, t, b, s
        cdef const Term* term
        cdef double share, scale
        for s in range(count):
            scores[s] = self.bias[s]
        for t in range(self.term_count):
            term = &self.terms[t]
            if term.kind == BUMPS:
                b = locate(term, features[term.features[0]], &share)
                scale = multiplier(term, features)
                add_row(count, scores, term.weights + b * count, scale * (1 - share))
                add_row(count, scores, term.weights + (b + 1) * count, scale * share)
                continue
            for b in range(term.size):
                if term.kind == LINEAR:
                    scale = features[term.features[b]]
                else:
                    scale = bell(term, b, features)
                add_row(count, scores, term.weights + b * count, scale)

    cdef int likeliest(self, const double* scores) noexcept nogil:
        cdef int best = 0, s
        for s in range(1, self.score_count):
            if scores[s] > scores[best]:
                best = s
        return best

    cdef void gradient(self, const double* features, int score, double* slopes) noexcept nogil:
        """The slope of one score along each feature. Multipliers of bumps count as constants."""
        cdef int count = self.score_count, t, b, f
        cdef const Term* term
        cdef const double* weights
        cdef double share, height
        for f in range(self.feature_count):
            slopes[f] = 0
        for t in range(self.term_count):
            term = &self.terms[t]
            weights = term.weights + score
            if term.kind == LINEAR:
                for b in range(term.size):
                    slopes[term.features[b]] += weights[b * count]
            elif term.kind == BUMPS:
                b = locate(term, features[term.features[0]], &share)
                if 0 < share < 1:
                    height = weights[(b + 1) * count] - weights[b * count]
                    height *= multiplier(term, features)
                    slopes[term.features[0]] += height / (term.points[b + 1] - term.points[b])
            else:
                for b in range(term.size):
                    height = weights[b * count] * bell(term, b, features)
                    for f in range(term.feature_count):
                        slopes[term.features[f]] -= (
                            height * offset(term, b, f, features) * term.inverse_widths[f]
                        )

    cdef void switching(
        self, int mode, const double* scores, double variance, double dt, const double* unguarded,
        Switching* out,
    ) noexcept nogil:
        """Chances over ``dt``, given the variance of the likeliest exit's score.

        The odds of an exit against staying are its rate times dt. An exit that the guard does not
        name keeps the odds that it has in ``unguarded``.
        """
        cdef double odds[MAX_MODES]
        cdef double total = 0, sharpness = 1, guarded, chance
        cdef int j, s, best
        out.exit = -1
        if self.votes:
            best = self.vote(scores)
            for j in range(self.mode_count):
                out.chances[j] = self.table[best, j]
            return
        for j in range(self.mode_count):
            odds[j] = unnamed_odds(unguarded, mode, j)
        for s in range(self.score_count):
            odds[self.targets[s]] = exp(min(scores[s], <double>LARGEST_SCORE)) * dt
        if variance > 0:
            # The mean of a logistic curve under a Gaussian is close to a flatter logistic curve.
            best = self.likeliest(scores)
            out.exit = self.targets[best]
            sharpness = 1 / sqrt(1 + M_PI * variance / 8)
            odds[out.exit] = exp(min(scores[best] * sharpness, <double>LARGEST_SCORE))
            odds[out.exit] *= dt ** sharpness
        for j in range(self.mode_count):
            total += odds[j]
        guarded = (1 - self.floor) / total
        for j in range(self.mode_count):
            out.chances[j] = guarded * odds[j] + self.floor * unguarded[j]
        if out.exit >= 0:
            # Only the guarded share of an outcome's chance depends on the state.
            chance = odds[out.exit] / total
            out.exit_slope = sharpness * (1 - chance) * guarded * odds[out.exit]
            out.exit_slope /= max(out.chances[out.exit], 1e-300)
            out.stay_slope = -sharpness * chance * guarded / max(out.chances[mode], 1e-300)
            out.curvature = -sharpness * sharpness * chance * (1 - chance)

    cdef int vote(self, const double* scores) noexcept nogil:
        cdef int tally[MAX_MODES]
        cdef int winner = 0, j, s
        for j in range(self.mode_count):
            tally[j] = 0
        for s in range(self.score_count):
            tally[self.contests[s, 0 if scores[s] > 0 else 1]] += 1
        for j in range(1, self.mode_count):
            if tally[j] > tally[winner]:
                winner = j
        return winner

    cdef Term* add_term(self, TermKind kind, features, int size, weights) except NULL:
        if not (0 < len(features) <= MAX_FEATURES and all(
            [0 <= feature < self.feature_count for feature in features]
        )):
            raise ValueError(f"features must be indices below {self.feature_count}")
        cdef const double* kept = self.keep(weights, (size, self.score_count))
        cdef Term* grown = <Term*>PyMem_Realloc(self.terms, (self.term_count + 1) * sizeof(Term))
        if grown == NULL:
            raise MemoryError
        self.terms = grown
        cdef Term* term = &grown[self.term_count]
        term.kind, term.size, term.weights, term.feature_count = kind, size, kept, len(features)
        for position, feature in enumerate(features):
            term.features[position], self.is_read[feature] = feature, True
        self.term_count += 1
        return term

    cdef const double* keep(self, values, tuple shape) except NULL:
        array = np.array(values, dtype=np.float64, order="C")
        if array.shape != shape or array.size == 0:
            raise ValueError(f"expected shape {shape}, not {array.shape}")
        self.arrays.append(array)
        cdef const double[::1] flat = array.ravel()
        return &flat[0]

    cdef modes(self, int mode_count, indices, tuple shape):
        array = np.array(indices, dtype=np.longlong)
        if array.shape != shape or not 0 <= array.min() <= array.max() < mode_count <= MAX_MODES:
            raise ValueError(f"expected {shape} indices of up to {MAX_MODES} modes")
        self.mode_count = mode_count
        return array

    cdef rows(self, features):
        array = np.ascontiguousarray(features, dtype=np.float64)
        if array.ndim != 2 or array.shape[1] != self.feature_count:
            raise ValueError(f"expected rows of {self.feature_count} features, not {array.shape}")
        return array


cdef inline void add_row(int count, double* scores, const double* row, double scale) noexcept nogil:
    cdef int s
    if scale != 0:
        for s in range(count):
            scores[s] += scale * row[s]


cdef inline int locate(const Term* term, double value, double* share) noexcept nogil:
    """The knot below the value, and how far it is to the next. The curve is level past its ends."""
    cdef int b = 0
    while b < term.size - 2 and value > term.points[b + 1]:
        b += 1
    share[0] = min(max((value - term.points[b]) / (term.points[b + 1] - term.points[b]), 0.0), 1.0)
    return b


cdef inline double multiplier(const Term* term, const double* features) noexcept nogil:
    cdef double product = 1
    cdef int f
    for f in range(1, term.feature_count):
        product *= features[term.features[f]]
    return product


cdef inline double offset(const Term* term, int b, int f, const double* features) noexcept nogil:
    cdef double centre = term.points[b * term.feature_count + f]
    return (features[term.features[f]] - centre) * term.inverse_widths[f]


cdef inline double bell(const Term* term, int b, const double* features) noexcept nogil:
    cdef double square = 0, gap
    cdef int f
    for f in range(term.feature_count):
        gap = offset(term, b, f, features)
        square += gap * gap
    return exp(-0.5 * square) if square < 60 else 0
