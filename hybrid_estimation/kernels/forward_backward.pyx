# distutils: extra_compile_args = -fno-trapping-math
"""Smoothing over modes whose transitions are fixed, given per step, or chosen by guards.

The backward pass needs only the filtered chances, so nothing in it can overflow. With many modes,
guards are evaluated where they are needed, so memory is steps times modes.
"""

from cpython.ref cimport PyObject
from libc.math cimport INFINITY

import numpy as np

from hybrid_estimation.kernels.gaussian cimport MAX_MODES, reweigh
from hybrid_estimation.kernels.guard_blocks cimport BLOCK, hazard_block
from hybrid_estimation.kernels.guards cimport MAX_SCORES, Guard, Switching
from hybrid_estimation.kernels.lanes cimport WIDTH, Lanes, across, every, larger
from hybrid_estimation.kernels.wide cimport flattened_int, wide_exp, wide_log

cdef enum:
    FEW_MODES = 4  # beyond these, guards are asked twice to save memory
    SQUARE = MAX_MODES * MAX_MODES

cdef enum Job:
    FORWARD, BACKWARD

cdef double IMPOSSIBLE = 1e-280  # smaller chances count as none, so that their inverses are finite
cdef double SMALLEST_MASS = 1e-25  # times IMPOSSIBLE, it is still a normal number
cdef double NEGLIGIBLE = 1e-14


cdef struct Chain:
    int modes
    Py_ssize_t steps
    const double* log_likelihoods
    const double* initial
    const unsigned char* starts
    const double* transitions
    Py_ssize_t stride  # between the transitions of two steps; 0 if they are the same
    PyObject* guards[MAX_MODES]
    bint soft[MAX_MODES]
    const double* features  # NULL without guards
    int feature_count
    double dt
    double* remembered  # what the guards say at every step, or NULL
    double* filtered
    double* smoothed
    double* turnover
    double* pairs  # or NULL
    double counts[SQUARE]
    double log_evidence


cdef class Smoothing:
    """The posterior over the modes of n steps.

    ``log_likelihoods`` is (n, modes). ``transitions`` is one matrix from row to column, or n - 1
    of them. Where ``starts`` is true, a new sequence begins from ``initial``. A mode that has an
    entry in ``guards`` leaves step k by what that guard makes of ``features[k]`` over ``dt``.

    ``counts`` are the expected transitions. ``turnover[k]`` adds the chances, before and after
    seeing the data, that the mode changes after step k. With ``all_pairs``, ``pairs[k]`` holds the
    joint chances of the modes at steps k and k + 1.
    """

    cdef readonly object filtered, smoothed, turnover, pairs, counts
    cdef readonly double log_evidence
    cdef Chain chain
    cdef list kept

    def __init__(
        self, log_likelihoods, initial, transitions, starts=None, guards=(), features=None,
        double dt=1, bint all_pairs=False,
    ):
        cdef Chain* chain = &self.chain
        shape = np.shape(log_likelihoods)
        if len(shape) != 2 or shape[0] < 1 or not 1 <= shape[1] <= MAX_MODES:
            raise ValueError(f"expected one or more rows of 1 to {MAX_MODES} modes, not {shape}")
        steps, modes = shape
        self.kept = list(guards)
        chain.steps, chain.modes, chain.dt = steps, modes, dt
        chain.log_likelihoods = self.keep(log_likelihoods, shape)
        chain.initial = self.keep(initial, (modes,))
        each = (steps - 1,) if np.ndim(transitions) == 3 else ()
        chain.transitions = self.keep(transitions, (*each, modes, modes))
        chain.stride = modes * modes if each else 0
        self.take_starts(np.zeros(steps, bool) if starts is None else starts)
        self.take_guards(guards, features)
        remembering = chain.features != NULL and modes <= FEW_MODES
        # One large allocation gets huge pages; several small ones fault in page by page.
        room = np.empty(steps * (2 * modes + 1 + remembering * modes * modes))
        self.filtered, self.smoothed = room[:2 * steps * modes].reshape(2, steps, modes)
        self.turnover = room[2 * steps * modes:][:steps - 1]
        chain.remembered = address(room[steps * (2 * modes + 1):]) if remembering else NULL
        self.pairs = np.empty((steps - 1, modes, modes)) if all_pairs else None
        chain.filtered, chain.smoothed = address(self.filtered), address(self.smoothed)
        chain.turnover = address(self.turnover)
        chain.pairs = address(self.pairs) if all_pairs else NULL
        with nogil:
            sweep(chain, FORWARD)
            sweep(chain, BACKWARD)
        self.log_evidence = chain.log_evidence
        self.counts = np.array(<double[:chain.modes, :chain.modes]>&chain.counts[0])

    def pairs_at(self, steps):
        """The joint chances of the modes at each of these steps and the next."""
        chosen = np.ascontiguousarray(steps, dtype=np.longlong)
        if chosen.ndim != 1 or np.any((chosen < 0) | (chosen >= self.chain.steps - 1)):
            raise ValueError(f"steps must be a list of indices below {self.chain.steps - 1}")
        cdef const long long[::1] at = chosen
        cdef int m = self.chain.modes
        result = np.empty((len(chosen), m, m))
        cdef double* out = address(result)
        cdef double unused[MAX_MODES]
        cdef double counts[SQUARE]
        cdef double turnover
        cdef Py_ssize_t k
        with nogil:
            for k in range(SQUARE):
                counts[k] = 0
            for k in range(at.shape[0]):
                step_back(m, &self.chain, at[k], out + k * m * m, counts, unused, &turnover)
        return result

    cdef const double* keep(self, values, tuple shape) except? NULL:
        array = np.ascontiguousarray(values, dtype=np.float64)
        if array.shape != shape:
            raise ValueError(f"expected shape {shape}, not {array.shape}")
        self.kept.append(array)
        return address(array)

    cdef take_starts(self, starts):
        cdef const unsigned char[::1] flags = np.ascontiguousarray(starts, bool).view(np.uint8)
        if flags.shape[0] != self.chain.steps:
            raise ValueError("starts must have one flag per step")
        self.kept.append(flags)
        self.chain.starts = &flags[0]

    cdef take_guards(self, guards, features):
        cdef Chain* chain = &self.chain
        cdef Guard guard
        if len(guards) not in (0, chain.modes):
            raise ValueError("guards must have one entry per mode")
        for mode, guard in enumerate(guards):
            if guard is not None:
                if guard.mode_count != chain.modes:
                    raise ValueError(f"a guard is for a model of {guard.mode_count} modes")
                chain.features = self.keep(features, (chain.steps - 1, guard.feature_count))
                chain.guards[mode], chain.feature_count = <PyObject*>guard, guard.feature_count
                chain.soft[mode] = not guard.votes and guard.score_count < chain.modes


cdef double* address(array) except? NULL:
    cdef const double[::1] flat = array.reshape(-1)
    return <double*>&flat[0]


cdef flattened_int sweep(Chain* chain, Job job) noexcept nogil:
    """Each count of modes that is known here gets loops of its own, unrolled."""
    if chain.modes == 2:
        return run(2, chain, job)
    if chain.modes == 3:
        return run(3, chain, job)
    if chain.modes == 4:
        return run(4, chain, job)
    if chain.modes == 8:
        return run(8, chain, job)
    return run(chain.modes, chain, job)


cdef inline int run(int m, Chain* chain, Job job) noexcept nogil:
    return forward(m, chain) if job == FORWARD else backward(m, chain)


cdef inline int forward(int m, Chain* chain) noexcept nogil:
    """The chances are carried unnormalised, so that no step waits for the last one's division."""
    cdef double likelihoods[BLOCK * MAX_MODES]
    cdef double peaks[BLOCK]
    cdef double scratch[SQUARE]
    cdef double prior[MAX_MODES]
    cdef double carried[MAX_MODES]
    cdef double* now
    cdef double total, mass = 1, log_evidence = 0
    cdef Py_ssize_t k
    cdef int j, b
    for j in range(MAX_MODES):
        carried[j] = 0
    for k in range(chain.steps):
        b, now = k % BLOCK, chain.filtered + k * m
        if b == 0:
            exponentiate(
                m, min(BLOCK, chain.steps - k), chain.log_likelihoods + k * m, likelihoods, peaks
            )
            if m <= FEW_MODES and chain.remembered != NULL:
                remember_guards(m, chain, k, min(BLOCK, chain.steps - 1 - k))
        if k == 0 or chain.starts[k]:
            for j in range(m):
                prior[j] = chain.initial[j] * mass
        else:
            predict(m, carried, transitions_after(m, chain, k - 1, scratch), prior)
        total = 0
        for j in range(m):
            carried[j] = prior[j] * likelihoods[b * m + j]
            total += carried[j]
        if total > 1e-100 * mass:
            log_evidence += peaks[b]
            mass, total = total, 1 / total
            for j in range(m):
                now[j] = carried[j] * total
            if mass > SMALLEST_MASS:
                continue
        else:  # the data favour a mode that is all but ruled out
            for j in range(m):
                now[j] = prior[j] / mass if prior[j] / mass > IMPOSSIBLE else 0
            log_evidence += reweigh(m, now, chain.log_likelihoods + k * m)
        log_evidence += wide_log(mass)
        mass = 1
        for j in range(m):
            carried[j] = now[j]
    chain.log_evidence = log_evidence + wide_log(mass)
    return 0


cdef inline int remember_guards(int m, Chain* chain, Py_ssize_t first, int count) noexcept nogil:
    cdef int mode, j
    cdef Py_ssize_t k
    cdef double* row
    for mode in range(m):
        if chain.soft[mode] and not chain.stride:
            hazard_block(
                <Guard>chain.guards[mode], m, mode, chain.features + first * chain.feature_count,
                count, chain.dt, chain.transitions + mode * m,
                chain.remembered + (first * m + mode) * m,
            )
            continue
        for k in range(first, first + count):
            row = chain.remembered + (k * m + mode) * m
            for j in range(m):
                row[j] = chain.transitions[k * chain.stride + mode * m + j]
            apply_guard(m, chain, k, mode, row)
    return 0


cdef inline int exponentiate(
    int m, int count, const double* logs, double* likelihoods, double* peaks
) noexcept nogil:
    """Each step's likelihoods relative to its largest, which goes to ``peaks``."""
    cdef double peak, gap
    cdef int b, j
    for b in range(count):
        peak = -INFINITY
        for j in range(m):
            peak = max(peak, logs[b * m + j])
        peaks[b] = peak
        for j in range(m):
            gap = logs[b * m + j] - peak
            likelihoods[b * m + j] = -700 if gap < -700 else gap
    for j in range(count * m):
        likelihoods[j] = wide_exp(likelihoods[j])
    for j in range(count * m):
        likelihoods[j] = 0 if likelihoods[j] < IMPOSSIBLE else likelihoods[j]
    return 0


cdef inline int predict(
    int m, const double* chances, const double* transitions, double* prior
) noexcept nogil:
    cdef Lanes sums
    cdef int i, j
    for j in range(m // WIDTH):
        sums = (<const Lanes*>transitions)[j] * chances[0]
        for i in range(1, m):
            sums += (<const Lanes*>(transitions + i * m))[j] * chances[i]
        (<Lanes*>prior)[j] = sums
    for j in range(m - m % WIDTH, m):
        prior[j] = chances[0] * transitions[j]
        for i in range(1, m):
            prior[j] += chances[i] * transitions[i * m + j]
    return 0


cdef inline int backward(int m, Chain* chain) noexcept nogil:
    cdef double scratch[SQUARE]
    cdef double* joint
    cdef double counts[SQUARE]
    cdef Py_ssize_t k, last = (chain.steps - 1) * m
    cdef int j
    for j in range(m * m):
        counts[j] = 0
    for j in range(m):
        chain.smoothed[last + j] = chain.filtered[last + j]
    for k in range(chain.steps - 2, -1, -1):
        joint = &scratch[0] if chain.pairs == NULL else chain.pairs + k * m * m
        step_back(m, chain, k, joint, counts, chain.smoothed + k * m, chain.turnover + k)
    for j in range(m * m):
        chain.counts[j] = counts[j]
    return 0


cdef inline int step_back(
    int m, const Chain* chain, Py_ssize_t k, double* joint, double* counts, double* smoothed,
    double* turnover,
) noexcept nogil:
    """The posterior of steps k and k + 1 together, and of k alone, from that of k + 1."""
    cdef double scratch[SQUARE]
    cdef double gain[MAX_MODES]
    cdef const double* filtered = chain.filtered + k * m
    cdef const double* transitions
    cdef const double* later = chain.smoothed + (k + 1) * m
    cdef Lanes part, sums
    cdef double total, chance, leaving = 0
    cdef int i, j
    if chain.starts[k + 1]:
        for j in range(m * m):
            joint[j] = 0
        for i in range(m):
            smoothed[i] = filtered[i]
        turnover[0] = 0
        return 0
    transitions = transitions_after(m, chain, k, scratch)
    predict(m, filtered, transitions, gain)
    for j in range(m // WIDTH):
        part = larger((<Lanes*>gain)[j], every(IMPOSSIBLE))
        (<Lanes*>gain)[j] = (<const Lanes*>later)[j] * (every(1) / part)
    for j in range(m - m % WIDTH, m):
        gain[j] = later[j] * (1 / max(gain[j], IMPOSSIBLE))
    for i in range(m):
        sums = every(0)
        for j in range(m // WIDTH):
            part = (<const Lanes*>(transitions + i * m))[j] * filtered[i] * (<Lanes*>gain)[j]
            (<Lanes*>(joint + i * m))[j] = part
            (<Lanes*>(counts + i * m))[j] += part
            sums += part
        total = across(sums) if m >= WIDTH else 0
        for j in range(m - m % WIDTH, m):
            chance = transitions[i * m + j] * filtered[i] * gain[j]
            joint[i * m + j] = chance
            counts[i * m + j] += chance
            total += chance
        smoothed[i] = total
        leaving += 2 * total - transitions[i * m + i] * (total + filtered[i] * gain[i])
    turnover[0] = leaving
    return 0


cdef inline const double* transitions_after(
    int m, const Chain* chain, Py_ssize_t k, double* scratch
) noexcept nogil:
    if chain.features == NULL:
        return chain.transitions + k * chain.stride
    if chain.remembered != NULL:
        return chain.remembered + k * m * m
    apply_guards(m, chain, k, scratch)
    return scratch


cdef inline int apply_guards(
    int m, const Chain* chain, Py_ssize_t k, double* transitions
) noexcept nogil:
    """The likeliest mode's guard, then those of any modes that could move a next chance."""
    cdef const double* filtered = chain.filtered + k * m
    cdef double least = 1
    cdef int leader = 0, i
    for i in range(m * m):
        transitions[i] = chain.transitions[k * chain.stride + i]
    for i in range(1, m):
        if filtered[i] > filtered[leader]:
            leader = i
    apply_guard(m, chain, k, leader, transitions + leader * m)
    for i in range(m):
        least = min(least, transitions[leader * m + i])
    for i in range(m):
        if i != leader and filtered[i] > NEGLIGIBLE * least:
            apply_guard(m, chain, k, i, transitions + i * m)
    return 0


cdef inline int apply_guard(
    int m, const Chain* chain, Py_ssize_t k, int mode, double* row
) noexcept nogil:
    cdef double scores[MAX_SCORES]
    cdef Switching switching
    cdef int j
    if chain.guards[mode] != NULL:
        (<Guard>chain.guards[mode]).score(chain.features + k * chain.feature_count, scores)
        (<Guard>chain.guards[mode]).switching(mode, scores, 0, chain.dt, row, &switching)
        for j in range(m):
            row[j] = switching.chances[j]
    return 0
