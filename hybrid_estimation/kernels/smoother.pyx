"""Looking back over a stretch of flight: which mode was flown when, and where the aircraft was.

The evidence for a switch arrives some fixes after it. The filter therefore keeps recent switches
apart by age, and the backward pass runs over (mode, age).
"""

from libc.string cimport memcpy

import numpy as np

from hybrid_estimation.kernels.features cimport FEATURES
from hybrid_estimation.kernels.gaussian cimport MAX_MODES, solve
from hybrid_estimation.kernels.imm cimport Imm
from hybrid_estimation.kernels.motion cimport RATE, STATES, Belief, Flow, carry, enter, predict

from hybrid_estimation.kernels.imm import check_fixes

cdef double HELD_UP = 2e-30  # a belief that only the filter's least weight keeps has no history


def smooth_modes(Imm imm not None, const double[::1] dt, const double[:, ::1] fixes):
    """For one unbroken stretch: log-likelihoods, pair posteriors, guard features and the best path.

    ``pairs[k, i, j]`` is the chance that mode i carried fix k-1 and mode j carried fix k, and
    ``features[k, i]`` is what i's guard read for that step. The last result lists the rows at
    which the filter started or followed a jump; no history crosses them.
    """
    check_fixes(dt, fixes)
    cdef Py_ssize_t n = dt.shape[0], k
    cdef int modes = imm.mode_count, h, i, j
    if imm.ages < 2 or n == 0:
        raise ValueError("smoothing needs a fix, and a filter with two or more ages")
    results = (
        np.zeros(n), np.zeros((n, modes, modes)), np.zeros((n, modes, FEATURES)),
        np.zeros(n, np.longlong),
    )
    cdef double[::1] log_likelihoods = results[0]
    cdef double[:, :, ::1] pairs = results[1], features = results[2]
    cdef long long[::1] path = results[3]
    cdef float[:, ::1] filtered = np.empty((n, imm.count), np.float32)
    cdef double[:, ::1] scratch = np.empty((2, imm.count))
    cdef int[:, :, ::1] parents = np.empty((n, modes, 2), np.intc)
    cdef Py_ssize_t first = 0
    starts = np.zeros(n, np.uint8)
    cdef unsigned char[::1] fresh = starts
    with nogil:
        fresh[0] = True
        imm.reads_features = imm.field.reads_course = True
        imm.start(&fixes[0, 0])
        for k in range(n):
            if k:
                log_likelihoods[k] = imm.step(dt[k], &fixes[k, 0])
                fresh[k] = imm.restarted
                for i in range(modes):
                    memcpy(&features[k, i, 0], imm.features[i], FEATURES * sizeof(double))
                    for j in range(modes):
                        pairs[k, i, j] = 0 if fresh[k] else imm.chances[i][j]
            for h in range(imm.count):
                filtered[k, h] = imm.beliefs[h].weight
        for k in range(1, n + 1):
            if k == n or fresh[k]:
                best_path(
                    filtered[first:k], pairs[first:k], imm.ages, scratch, parents, path[first:k]
                )
                look_back(filtered[first:k], pairs[first:k], imm.ages, scratch)
                first = k
    return (*results, np.flatnonzero(starts))


cdef inline void mode_weights(
    const float* filtered, int modes, int ages, double* out
) noexcept nogil:
    cdef int i, a
    for i in range(modes):
        out[i] = 1e-300
        for a in range(ages):
            out[i] += filtered[i * ages + a]


cdef inline double inflow(
    const double* weights, const double* chances, int modes, int to
) noexcept nogil:
    cdef double total = 1e-300
    cdef int i
    for i in range(modes):
        if i != to:
            total += weights[i] * chances[i * modes + to]
    return total


cdef inline double share_already_oldest(const float* ages, int last) noexcept nogil:
    return (ages[last] + 1e-300) / (<double>ages[last] + ages[last - 1] + 1e-300)


cdef void look_back(
    const float[:, ::1] filtered, double[:, :, ::1] pairs, int ages, double[:, ::1] scratch
) noexcept nogil:
    """Replace each step's chances with its pair posterior."""
    cdef int modes = pairs.shape[1], last = ages - 1, i, j, a, h
    cdef Py_ssize_t n = filtered.shape[0], k
    cdef double* smoothed = &scratch[0, 0]
    cdef double weights[MAX_MODES]
    cdef double entered[MAX_MODES]
    cdef double* own
    cdef double left, oldest, orphaned
    for h in range(modes * ages):
        smoothed[h] = filtered[n - 1, h]
    for k in range(n - 1, 0, -1):
        mode_weights(&filtered[k - 1, 0], modes, ages, weights)
        for j in range(modes):
            entered[j] = smoothed[j * ages] / inflow(weights, &pairs[k, 0, 0], modes, j)
        orphaned = 0
        for i in range(modes):
            own, left, pairs[k, i, i] = smoothed + i * ages, 0, 0
            for j in range(modes):
                if j != i:
                    left += pairs[k, i, j] * entered[j]
                    pairs[k, i, j] *= weights[i] * entered[j]
            for a in range(last):
                own[a] = own[a + 1]
                pairs[k, i, i] += own[a]
            oldest = share_already_oldest(&filtered[k - 1, i * ages], last)
            if weights[i] < HELD_UP:
                orphaned += own[last]
                own[last] = own[last - 1] = 0
            own[last] *= oldest
            own[last - 1] *= 1 - oldest
            for a in range(ages):
                own[a] += left * filtered[k - 1, i * ages + a]
        if orphaned:
            for h in range(modes * ages):
                smoothed[h] += orphaned * filtered[k - 1, h]
    for h in range(modes * ages):
        pairs[0, h // ages, h // ages] += smoothed[h]


cdef void best_path(
    const float[:, ::1] filtered, const double[:, :, ::1] chances, int ages, double[:, ::1] scratch,
    int[:, :, ::1] parents, long long[::1] path,
) noexcept nogil:
    """The likeliest whole sequence, by Viterbi's recursion on the chain that ``look_back`` sums."""
    cdef int modes = chances.shape[1], last = ages - 1, i, j, a, h
    cdef Py_ssize_t n = filtered.shape[0], k
    cdef double* best = &scratch[0, 0]  # chance of the best history, given each (mode, age)
    cdef double weights[MAX_MODES]
    cdef double leaving[MAX_MODES]
    cdef int leaver[MAX_MODES]
    cdef double* own
    cdef double value, oldest, top = 1
    for h in range(modes * ages):
        best[h] = 1
    for k in range(1, n + 1):
        mode_weights(&filtered[k - 1, 0], modes, ages, weights)
        for i in range(modes):
            leaving[i] = -1
            for h in range(i * ages, (i + 1) * ages):
                best[h] = best[h] / top if filtered[k - 1, h] > HELD_UP else 1e-100
                if best[h] * filtered[k - 1, h] > leaving[i]:
                    leaving[i], leaver[i] = best[h] * filtered[k - 1, h], h
        if k == n:
            break
        top = 1e-300
        for j in range(modes):
            own = best + j * ages
            oldest = share_already_oldest(&filtered[k - 1, j * ages], last)
            value = own[last - 1] * (1 - oldest)
            parents[k, j, 1] = j * ages + last - (value > own[last] * oldest)
            own[last] = max(value, own[last] * oldest)
            for a in range(last - 1, 0, -1):
                own[a] = own[a - 1]
            own[0], parents[k, j, 0] = 0, leaver[j]
            for i in range(modes):
                if i != j and leaving[i] * chances[k, i, j] > own[0]:
                    own[0], parents[k, j, 0] = leaving[i] * chances[k, i, j], leaver[i]
            own[0] /= inflow(weights, &chances[k, 0, 0], modes, j)
            for a in range(ages):
                top = max(top, own[a])
    j = 0
    for i in range(modes):
        if leaving[i] > leaving[j]:
            j = i
    h = leaver[j]
    for k in range(n - 1, 0, -1):
        path[k], a = h // ages, h % ages
        h = parents[k, h // ages, a == last] if a == 0 or a == last else h - 1
    path[0] = h // ages


def smooth_states(
    Imm imm not None, const double[::1] dt, const double[:, ::1] fixes, const long long[::1] path
):
    """Rauch-Tung-Striebel means of the states, given the mode of every step."""
    check_fixes(dt, fixes)
    cdef Py_ssize_t n = dt.shape[0], k
    if path.shape[0] != n or n == 0 or not 0 <= np.min(path) <= np.max(path) < imm.mode_count:
        raise ValueError("the path must give one of the filter's modes for each fix")
    result = np.empty((n, STATES))
    cdef double[:, ::1] states = result, predicted = np.empty((n, STATES))
    cdef int size = imm.size
    cdef double[:, :, ::1] gains = np.empty((n, size, size))
    cdef double factors[STATES * STATES]
    cdef double inverse_pivots[STATES]
    cdef double distance
    cdef Belief belief
    cdef Flow flow
    cdef int i, j
    cdef bint switched
    with nogil:
        imm.start(&fixes[0, 0])
        belief = imm.beliefs[(path[0] + 1) * imm.ages - 1]
        memcpy(&states[0, 0], belief.mean, sizeof(belief.mean))
        for k in range(1, n):
            memcpy(&gains[k, 0, 0], belief.cov, size * size * sizeof(double))
            switched = path[k] != path[k - 1]
            if switched:
                enter(
                    size, &imm.motions[path[k - 1]], &imm.motions[path[k]], &belief,
                    imm.time_variance(dt[k]), 1,
                )
            predict(size, &imm.motions[path[k]], &belief, dt[k], 1, &flow)
            for i in range(size):
                if switched:
                    gains[k, i, RATE] = 0
                carry(size, &flow, &gains[k, i, 0], 1)
                factors = belief.cov
                solve(size, factors, &gains[k, i, 0], inverse_pivots)
            memcpy(&predicted[k, 0], belief.mean, sizeof(belief.mean))
            imm.measure(size, &belief, &fixes[k, 0], &distance)
            memcpy(&states[k, 0], belief.mean, sizeof(belief.mean))
        for k in range(n - 1, 0, -1):
            for i in range(size):
                for j in range(size):
                    states[k - 1, i] += gains[k, i, j] * (states[k, j] - predicted[k, j])
    return result
