"""The two passes over the data that weighted least squares needs, for every mode at once.

``columns`` has a row per variable and a column per step, padded with zeros to whole blocks.
"""

import numpy as np

from hybrid_estimation.kernels.mode_lanes cimport WIDTH, Lanes, across, every
from hybrid_estimation.kernels.wide cimport dispatched_int

cdef enum:
    STEPS = 32
    VECTORS = STEPS // WIDTH

BLOCK = STEPS


def weighted_moments(const double[:, ::1] columns, const double[:, ::1] weights):
    """Each mode's sum of weight · z · zᵀ, for weights of steps by modes; and its sum of weights."""
    cdef int size = columns.shape[0], modes = weights.shape[1]
    check_padding(columns, weights.shape[0])
    parts, masses = np.zeros((modes, size, size, WIDTH)), np.zeros(modes)
    cdef double[:, :, :, ::1] sums = parts
    cdef double[::1] totals = masses
    with nogil:
        add_moments(
            size, modes, weights.shape[0], columns.shape[1], &columns[0, 0], &weights[0, 0],
            <Lanes*>&sums[0, 0, 0, 0], &totals[0],
        )
    lower = parts.sum(axis=3)
    return lower + np.tril(lower, -1).transpose(0, 2, 1), masses


def log_densities(
    const double[:, ::1] columns, Py_ssize_t steps, const double[:, :, ::1] whiteners,
    const double[::1] peaks,
):
    """peak - ½ |whitener · z|², steps by modes. Each whitener ends in a lower triangle."""
    cdef int modes = whiteners.shape[0], targets = whiteners.shape[1], size = columns.shape[0]
    check_padding(columns, steps)
    if whiteners.shape[2] != size or peaks.shape[0] != modes or targets > size:
        raise ValueError(f"expected a peak and a whitener of {size} columns for each mode")
    result = np.empty((columns.shape[1], modes))
    cdef double[:, ::1] out = result
    with nogil:
        fill_densities(
            size, targets, modes, columns.shape[1], &columns[0, 0], &whiteners[0, 0, 0], &peaks[0],
            &out[0, 0],
        )
    return result[:steps]


cdef check_padding(const double[:, ::1] columns, Py_ssize_t steps):
    if columns.shape[1] % STEPS or not 0 <= columns.shape[1] - steps < STEPS:
        raise ValueError(f"expected {steps} columns, padded to a multiple of {STEPS}")


cdef dispatched_int add_moments(
    int size, int modes, Py_ssize_t steps, Py_ssize_t stride, const double* columns,
    const double* weights, Lanes* sums, double* totals,
) noexcept nogil:
    cdef double shares[STEPS]
    cdef Lanes weighted[VECTORS]
    cdef Lanes even, odd
    cdef const Lanes* row
    cdef Py_ssize_t block, start
    cdef double mass
    cdef int mode, a, b, q
    for block in range(stride // STEPS):
        start = block * STEPS
        for mode in range(modes):
            for q in range(STEPS):
                shares[q] = weights[(start + q) * modes + mode] if start + q < steps else 0
            even = every(0)
            for q in range(VECTORS):
                even += (<Lanes*>shares)[q]
            mass = across(even)
            if mass < 1e-30:  # most blocks lie wholly in other modes
                continue
            totals[mode] += mass
            for a in range(size):
                row = <const Lanes*>(columns + a * stride + start)
                for q in range(VECTORS):
                    weighted[q] = (<Lanes*>shares)[q] * row[q]
                for b in range(a + 1):
                    row = <const Lanes*>(columns + b * stride + start)
                    even, odd = sums[(mode * size + a) * size + b], every(0)
                    for q in range(VECTORS // 2):
                        even += weighted[2 * q] * row[2 * q]
                        odd += weighted[2 * q + 1] * row[2 * q + 1]
                    sums[(mode * size + a) * size + b] = even + odd
    return 0


cdef dispatched_int fill_densities(
    int size, int targets, int modes, Py_ssize_t stride, const double* columns,
    const double* whiteners, const double* peaks, double* out,
) noexcept nogil:
    cdef Lanes residuals[VECTORS]
    cdef Lanes squares[VECTORS]
    cdef const Lanes* row
    cdef const double* gains
    cdef Py_ssize_t block, start
    cdef int mode, r, c, q
    for block in range(stride // STEPS):
        start = block * STEPS
        for mode in range(modes):
            for r in range(targets):
                gains = whiteners + (mode * targets + r) * size
                row = <const Lanes*>(columns + start)
                for q in range(VECTORS):
                    residuals[q] = row[q] * gains[0]
                for c in range(1, size - targets + r + 1):
                    row = <const Lanes*>(columns + c * stride + start)
                    for q in range(VECTORS):
                        residuals[q] += row[q] * gains[c]
                for q in range(VECTORS):
                    squares[q] = residuals[q] * residuals[q] + (squares[q] if r else every(0))
            for q in range(STEPS):
                out[(start + q) * modes + mode] = peaks[mode] - 0.5 * (<double*>squares)[q]
    return 0
