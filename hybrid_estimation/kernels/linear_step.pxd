"""One step of the interacting multiple model filter of a switched linear system with guards."""

from cpython.ref cimport PyObject
from libc.math cimport INFINITY, M_PI, NAN, fabs, log

from hybrid_estimation.kernels.gaussian cimport MAX_MODES, MAX_SIZE
from hybrid_estimation.kernels.guards cimport MAX_FEATURES, MAX_SCORES, Guard, Switching, lean_on
from hybrid_estimation.kernels.lanes cimport WIDTH, Lanes, across, every, larger, root
from hybrid_estimation.kernels.mode_lanes cimport (
    MAX_GROUPS, MAX_MOMENTS, MAX_TRIANGLE, Equation, absorb, at, moment_count, select, transform,
)
from hybrid_estimation.kernels.wide cimport wide_exp, wide_log


cdef struct System:
    int modes, n, p, m  # the sizes of the state, the input and the output
    double dt
    bint direct  # the sensor reads the first m states as they are
    Equation dynamics[MAX_GROUPS]
    Equation sensor[MAX_GROUPS]
    const Lanes* least_pivots[MAX_GROUPS]  # of an innovation; only rounding goes below them
    const double* transitions  # modes by MAX_MODES
    PyObject* guards[MAX_MODES]


cdef struct Belief:
    bint started  # else it is the prior of the first measurement, and needs no prediction
    double inputs[MAX_SIZE]  # the latest known
    double weights[MAX_MODES]
    double moments[MAX_GROUPS * MAX_MOMENTS * WIDTH]  # by group, moment and lane


cdef struct Exit:
    # Where one mode goes, and how going there moves its state along ``lean``.
    double chances[MAX_MODES]
    bint leans
    double lean[MAX_SIZE]
    double slopes[MAX_MODES]
    double curvatures[MAX_MODES]


cdef inline int group_count(int modes) noexcept nogil:
    return (modes + WIDTH - 1) // WIDTH


cdef inline const double* moments_of(int n, const Belief* belief, int mode) noexcept nogil:
    """One mode's moments, which lie WIDTH apart."""
    return &belief.moments[(mode // WIDTH) * moment_count(n) * WIDTH + mode % WIDTH]


cdef inline void consult(
    int n, const System* system, const Belief* belief, int mode, Exit* out
) noexcept nogil:
    """Ask a mode's guard. A soft guard is averaged over the doubt in the state."""
    cdef const double* own = moments_of(n, belief, mode)
    cdef double features[MAX_FEATURES]
    cdef double slopes[MAX_FEATURES]
    cdef double scores[MAX_SCORES]
    cdef double cov[MAX_SIZE * MAX_SIZE]
    cdef double variance = 0
    cdef Switching switching
    cdef PyObject* guard = system.guards[mode]
    cdef int i, j
    for i in range(n):
        features[i] = own[i * WIDTH]
    for i in range(system.p):
        features[n + i] = belief.inputs[i]
    (<Guard>guard).score(features, scores)
    if not (<Guard>guard).votes:
        for i in range(n):
            for j in range(n):
                cov[i * n + j] = own[(n + at(i, j)) * WIDTH]
        (<Guard>guard).gradient(features, (<Guard>guard).likeliest(scores), slopes)
        variance = lean_on(n, cov, slopes, out.lean)
    (<Guard>guard).switching(
        mode, scores, variance, system.dt, system.transitions + mode * MAX_MODES, &switching
    )
    for j in range(MAX_MODES):
        out.chances[j] = switching.chances[j] if j < system.modes else 0
        out.slopes[j] = out.curvatures[j] = 0
    out.leans = switching.exit >= 0
    if out.leans:
        out.slopes[mode], out.slopes[switching.exit] = switching.stay_slope, switching.exit_slope
        out.curvatures[mode] = out.curvatures[switching.exit] = switching.curvature


cdef inline void add_spread(
    int n, Lanes* cov, bint first, const Lanes* shares, const Lanes* gap, const double* own
) noexcept nogil:
    """Add a share of one mode's covariance, about a mean that lies ``gap`` from its own."""
    cdef Lanes share = shares[0]
    cdef int i, j
    if first:
        for i in range(n):
            for j in range(i + 1):
                cov[at(i, j)] = share * (gap[i] * gap[j] + own[at(i, j) * WIDTH])
    else:
        for i in range(n):
            for j in range(i + 1):
                cov[at(i, j)] += share * (gap[i] * gap[j] + own[at(i, j) * WIDTH])


cdef inline void mix(
    int n, int modes, const System* system, Belief* belief, Lanes* mixed
) noexcept nogil:
    """For each mode, the chance of being next, and the present state if it is."""
    cdef Exit exits[MAX_MODES]
    cdef const double* chances[MAX_MODES]
    cdef const double* sources[MAX_MODES]
    cdef bint leaning = False
    cdef Lanes shares[MAX_MODES]
    cdef Lanes priors[MAX_GROUPS]
    cdef Lanes mean[MAX_SIZE]
    cdef Lanes* cov
    cdef Lanes gap[MAX_SIZE]
    cdef Lanes total, share, pull
    cdef const double* own
    cdef const double* lean
    cdef int g, s, i, j
    for s in range(modes):
        chances[s], exits[s].leans = system.transitions + s * MAX_MODES, False
        sources[s] = moments_of(n, belief, s)
        if system.guards[s] != NULL:
            consult(n, system, belief, s, &exits[s])
            chances[s], leaning = exits[s].chances, True
    for g in range(group_count(modes)):
        total = every(0)
        for s in range(modes):
            shares[s] = (<const Lanes*>chances[s])[g] * belief.weights[s]
            total += shares[s]
        priors[g] = total
        total = every(1) / larger(total, every(1e-300))
        cov = mixed + g * moment_count(n) + n
        for i in range(n):
            pull = every(0)
            for s in range(modes):
                pull += shares[s] * sources[s][i * WIDTH]
                if leaning and exits[s].leans:
                    pull += shares[s] * (<Lanes*>exits[s].slopes)[g] * exits[s].lean[i]
            mean[i] = pull * total
            cov[i - n] = mean[i]
        for s in range(modes):
            own, share = sources[s], shares[s] * total
            for i in range(n):
                gap[i] = every(own[i * WIDTH]) - mean[i]
            if leaning and exits[s].leans:
                for i in range(n):
                    gap[i] += (<Lanes*>exits[s].slopes)[g] * exits[s].lean[i]
            add_spread(n, cov, s == 0, &share, gap, own + n * WIDTH)
            if leaning and exits[s].leans:
                lean, pull = exits[s].lean, share * (<Lanes*>exits[s].curvatures)[g]
                for i in range(n):
                    for j in range(i + 1):
                        cov[at(i, j)] += pull * (lean[i] * lean[j])
    for g in range(group_count(modes)):
        (<Lanes*>belief.weights)[g] = priors[g]


cdef inline void predict(int n, int modes, const System* system, Belief* belief) noexcept nogil:
    """Move the belief on by one period, under the latest inputs."""
    cdef Lanes mixed[MAX_GROUPS * MAX_MOMENTS]
    cdef Lanes cross[MAX_SIZE * MAX_SIZE]
    cdef int g, size = moment_count(n)
    mix(n, modes, system, belief, mixed)
    for g in range(group_count(modes)):
        transform(
            n, n, system.p, &system.dynamics[g], belief.inputs, mixed + g * size,
            <Lanes*>belief.moments + g * size, cross,
        )


cdef inline double weigh(
    int modes, const double* peaks, const double* distances, double least, double* weights
) noexcept nogil:
    """Each mode's peak density times exp(-½ (distance - least)); returns their sum."""
    cdef double heights[MAX_MODES]
    cdef Lanes sums = every(0)
    cdef int g, j
    for j in range(WIDTH * group_count(modes)):
        heights[j] = wide_exp(max(-0.5 * fabs(distances[j] - least), -700))
    for g in range(group_count(modes)):
        (<Lanes*>weights)[g] = (<const Lanes*>peaks)[g] * (<Lanes*>heights)[g]
        sums += (<Lanes*>weights)[g]
    return across(sums)


cdef inline double measure(
    int n, int m, int modes, const System* system, Belief* belief, const double* measured
) noexcept nogil:
    """Take in a measurement, less any part that is NaN or absurd; returns its log-likelihood."""
    cdef Lanes expected[MAX_MOMENTS]
    cdef Lanes cross[MAX_SIZE * MAX_SIZE]
    cdef Lanes floors[MAX_SIZE]
    cdef Lanes inverse_pivots[MAX_SIZE]
    cdef double usable[MAX_SIZE]
    cdef double distances[MAX_MODES]
    cdef double peaks[MAX_MODES]
    cdef Lanes* state
    cdef Lanes peak, product
    cdef double least = 0, total
    cdef int g, j, k, seen = 0
    for k in range(m):
        usable[k] = measured[k] if fabs(measured[k]) < 1e30 else NAN
        seen += fabs(measured[k]) < 1e30
    for g in range(group_count(modes)):
        state = <Lanes*>belief.moments + g * moment_count(n)
        for k in range(m):
            floors[k] = system.least_pivots[g][k] if belief.started else every(1e-36)
        if system.direct:
            select(n, m, &system.sensor[g], state, expected, cross)
        else:
            transform(n, m, system.p, &system.sensor[g], belief.inputs, state, expected, cross)
        absorb(n, m, usable, floors, expected, cross, state, <Lanes*>distances + g, inverse_pivots)
        peak, product = (<Lanes*>belief.weights)[g], every(1)
        for k in range(m):
            product *= inverse_pivots[k]
            if k % 4 == 3 or k == m - 1:  # a longer product could overflow
                peak, product = peak * root(product), every(1)
        (<Lanes*>peaks)[g] = peak
    # Given a count that is known here, the compiler would unroll instead of vectorising.
    total = weigh(system.modes, peaks, distances, 0, belief.weights)
    if not total > 1e-100:  # every mode is far off, and only the differences can be told
        least = INFINITY
        for j in range(modes):
            least = min(least, distances[j] if peaks[j] > 1e-280 else INFINITY)
        total = weigh(system.modes, peaks, distances, least, belief.weights)
    for g in range(group_count(modes)):
        (<Lanes*>belief.weights)[g] = (<Lanes*>belief.weights)[g] / every(total)
    return wide_log(total) - 0.5 * (least + seen * log(2 * M_PI))


cdef inline bint summarise(
    int n, int modes, const Belief* belief, double* mean, double* cov
) noexcept nogil:
    """The mean and covariance over all modes; returns whether they are still sound."""
    cdef Lanes sums[MAX_TRIANGLE]
    cdef Lanes gap[MAX_SIZE]
    cdef const Lanes* weights = <const Lanes*>belief.weights
    cdef const Lanes* state
    cdef Lanes total
    cdef double size = 0
    cdef int g, i, j
    for i in range(n):
        total = every(0)
        for g in range(group_count(modes)):
            total += weights[g] * (<const Lanes*>belief.moments)[g * moment_count(n) + i]
        mean[i] = across(total)
    for g in range(group_count(modes)):
        state = <const Lanes*>belief.moments + g * moment_count(n)
        for i in range(n):
            gap[i] = state[i] - mean[i]
            for j in range(i + 1):
                total = weights[g] * (gap[i] * gap[j] + state[n + at(i, j)])
                sums[at(i, j)] = sums[at(i, j)] + total if g else total
    for i in range(n):
        for j in range(i + 1):
            cov[i * n + j] = cov[j * n + i] = across(sums[at(i, j)])
        size += fabs(mean[i]) + fabs(cov[i * n + i])
    return size < 1e80
