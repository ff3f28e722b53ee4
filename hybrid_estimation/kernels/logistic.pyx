# distutils: extra_compile_args = -fno-trapping-math -DWIDE_512
"""Penalised logistic regression with offsets, by damped Newton steps.

scikit-learn's solvers take neither offsets nor a penalty matrix.
"""

from libc.math cimport fabs
from libc.string cimport memset

import numpy as np

from hybrid_estimation.kernels.gaussian cimport solve
from hybrid_estimation.kernels.lanes cimport WIDTH, Lanes, across, every
from hybrid_estimation.kernels.moments cimport STEPS, VECTORS, add_block
from hybrid_estimation.kernels.wide cimport flattened_int, wide_exp, wide_log

BLOCK = STEPS
cdef int MOST_STEPS = 40
cdef double TOLERANCE = 0.01  # nats


cdef struct Problem:
    int size
    Py_ssize_t rows
    const double* design
    const double* offset
    const double* hits
    const double* trials
    const double* stiffness
    double* chances  # at the weights last evaluated


def fit_logistic(
    const double[:, ::1] design, const double[::1] offset, const double[::1] hits,
    const double[::1] trials, const double[:, ::1] stiffness, start,
):
    """The weights w that maximise the binomial log-likelihood less ½ wᵀ·stiffness·w.

    The logits are w · design + offset. ``design`` is laid out as ``moments.pxd`` says, and padding
    has no trials. The result is never worse than ``start``.
    """
    cdef Py_ssize_t size = design.shape[0], rows = design.shape[1]
    if not (
        rows == offset.shape[0] == hits.shape[0] == trials.shape[0] and rows % STEPS == 0
        and size == stiffness.shape[0] == stiffness.shape[1] == len(start) > 0
    ):
        raise ValueError(f"expected {size} weights, and rows in whole blocks of {STEPS}")
    result = np.array(start, dtype=np.float64)
    cdef double[::1] weights = result, room = np.empty(rows + size * (size + 1) * (WIDTH + 4))
    cdef Problem problem = Problem(
        size, rows, &design[0, 0], &offset[0], &hits[0], &trials[0], &stiffness[0, 0], &room[0]
    )
    with nogil:
        ascend(&problem, &weights[0], &room[rows])
    return result


cdef flattened_int ascend(const Problem* problem, double* weights, double* room) noexcept nogil:
    cdef int size = problem.size, taken, a
    cdef double* gradient = room
    cdef double* step = gradient + size
    cdef double* trial = step + size
    cdef double* hessian = trial + size
    cdef double value = evaluate(problem, weights), reached, promise
    for taken in range(MOST_STEPS):
        differentiate(problem, weights, gradient, hessian, <Lanes*>(hessian + size * size))
        for a in range(size):
            step[a] = gradient[a]
        solve(size, hessian, step, trial)
        promise = 0
        for a in range(size):
            promise += gradient[a] * step[a]
        while True:
            if not TOLERANCE < promise < 1e300:
                return 0
            for a in range(size):
                trial[a] = weights[a] + step[a]
                step[a] /= 2
            reached = evaluate(problem, trial)
            if reached > value:
                break
            promise /= 2
        value = reached
        for a in range(size):
            weights[a] = trial[a]
    return 0


cdef inline double evaluate(const Problem* problem, const double* weights) noexcept nogil:
    """The objective. Leaves each row's chance for ``differentiate``."""
    cdef double logits[STEPS]
    cdef double sums[STEPS]
    cdef double chances[STEPS]
    cdef const double* column
    cdef double lesser, value = 0
    cdef Py_ssize_t block, start
    cdef int a, b, q
    for q in range(STEPS):
        sums[q] = 0
    for block in range(problem.rows // STEPS):
        start = block * STEPS
        for q in range(STEPS):
            logits[q] = problem.offset[start + q]
        for a in range(problem.size):
            column = problem.design + a * problem.rows + start
            for q in range(STEPS):
                logits[q] += weights[a] * column[q]
        for q in range(STEPS):
            lesser = wide_exp(max(-fabs(logits[q]), -200.0))  # the odds of the less likely outcome
            chances[q] = (1 if logits[q] > 0 else lesser) / (1 + lesser)
            sums[q] += problem.hits[start + q] * logits[q] - problem.trials[start + q] * (
                max(logits[q], 0.0) + wide_log(1 + lesser)
            )
        for q in range(STEPS):
            problem.chances[start + q] = chances[q]
    for q in range(STEPS):
        value += sums[q]
    for a in range(problem.size):
        for b in range(problem.size):
            value -= 0.5 * weights[a] * problem.stiffness[a * problem.size + b] * weights[b]
    return value


cdef inline void differentiate(
    const Problem* problem, const double* weights, double* gradient, double* hessian, Lanes* sums
) noexcept nogil:
    """The objective's gradient, and the lower triangle of minus its Hessian."""
    cdef int size = problem.size, a, b, q
    cdef Lanes* pulls = sums + size * size
    cdef double misses[STEPS]
    cdef double variances[STEPS]
    cdef const Lanes* column
    cdef Lanes pull
    cdef double expected
    cdef Py_ssize_t block, start
    memset(sums, 0, size * (size + 1) * sizeof(Lanes))
    for block in range(problem.rows // STEPS):
        start = block * STEPS
        for q in range(STEPS):
            expected = problem.trials[start + q] * problem.chances[start + q]
            misses[q] = problem.hits[start + q] - expected
            variances[q] = expected * (1 - problem.chances[start + q])
        add_block(size, problem.rows, problem.design + start, variances, sums)
        for a in range(size):
            column, pull = <const Lanes*>(problem.design + a * problem.rows + start), every(0)
            for q in range(VECTORS):
                pull += column[q] * (<Lanes*>misses)[q]
            pulls[a] += pull
    for a in range(size):
        gradient[a] = across(pulls[a])
        for b in range(size):
            gradient[a] -= problem.stiffness[a * size + b] * weights[b]
            hessian[a * size + b] = across(sums[a * size + b]) + problem.stiffness[a * size + b]
