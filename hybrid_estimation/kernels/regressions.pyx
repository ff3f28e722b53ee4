# distutils: extra_compile_args = -fno-trapping-math
"""The two passes over the data that weighted least squares needs, for every mode at once.

``columns`` are laid out as ``moments.pxd`` says.
"""

from libc.math cimport INFINITY

import numpy as np

from hybrid_estimation.kernels.lanes cimport WIDTH, Lanes, every
from hybrid_estimation.kernels.moments cimport STEPS, VECTORS, add_block
from hybrid_estimation.kernels.wide cimport dispatched_int, flattened_int

BLOCK = STEPS


def weighted_moments(
    const double[:, ::1] columns, const double[:, ::1] weights,
    const double[:, ::1] densities=None, double least=-INFINITY,
):
    """Each mode's sum of weight · z · zᵀ, for weights of steps by modes; and its sum of weights.

    A weight counts only where its entry in ``densities`` is above ``least``.
    """
    cdef int size = columns.shape[0], modes = weights.shape[1]
    check_padding(columns, weights.shape[0])
    if densities is None:
        densities, least = weights, -INFINITY
    elif (densities.shape[0], densities.shape[1]) != (weights.shape[0], modes):
        raise ValueError("expected a density for each weight")
    parts, masses = np.zeros((modes, size, size, WIDTH)), np.zeros(modes)
    cdef double[:, :, :, ::1] sums = parts
    cdef double[::1] totals = masses
    with nogil:
        add_moments(
            size, modes, weights.shape[0], columns.shape[1], &columns[0, 0], &weights[0, 0],
            &densities[0, 0], least, <Lanes*>&sums[0, 0, 0, 0], &totals[0],
        )
    lower = parts.sum(axis=3)
    return lower + np.tril(lower, -1).transpose(0, 2, 1), masses


def log_densities(
    const double[:, ::1] columns, Py_ssize_t steps, const double[:, :, ::1] whiteners,
    const double[::1] peaks, double least,
):
    """max(peak - ½ |whitener · z|², least), steps by modes. A whitener ends in a lower triangle."""
    cdef int modes = whiteners.shape[0], targets = whiteners.shape[1], size = columns.shape[0]
    check_padding(columns, steps)
    if whiteners.shape[2] != size or peaks.shape[0] != modes or targets > size:
        raise ValueError(f"expected a peak and a whitener of {size} columns for each mode")
    result = np.empty((columns.shape[1], modes))
    cdef double[:, ::1] out = result
    with nogil:
        fill_densities(
            size, targets, modes, columns.shape[1], &columns[0, 0], &whiteners[0, 0, 0], &peaks[0],
            least, &out[0, 0],
        )
    return result[:steps]


cdef check_padding(const double[:, ::1] columns, Py_ssize_t steps):
    if columns.shape[1] % STEPS or not 0 <= columns.shape[1] - steps < STEPS:
        raise ValueError(f"expected {steps} columns, padded to a multiple of {STEPS}")


cdef flattened_int add_moments(
    int size, int modes, Py_ssize_t steps, Py_ssize_t stride, const double* columns,
    const double* weights, const double* densities, double least, Lanes* sums, double* totals,
) noexcept nogil:
    cdef double shares[STEPS]
    cdef Py_ssize_t block, start, at
    cdef int mode, q, count
    for block in range(stride // STEPS):
        start = block * STEPS
        count = min(STEPS, steps - start)
        for mode in range(modes):
            for q in range(count):
                at = (start + q) * modes + mode
                shares[q] = weights[at] * (densities[at] > least)
            for q in range(count, STEPS):
                shares[q] = 0
            totals[mode] += add_block(
                size, stride, columns + start, shares, sums + mode * size * size
            )
    return 0


cdef dispatched_int fill_densities(
    int size, int targets, int modes, Py_ssize_t stride, const double* columns,
    const double* whiteners, const double* peaks, double least, double* out,
) noexcept nogil:
    cdef Lanes residuals[VECTORS]
    cdef Lanes squares[VECTORS]
    cdef const Lanes* row
    cdef const double* gains
    cdef double peak
    cdef Py_ssize_t block, start
    cdef int mode, r, c, q
    for block in range(stride // STEPS):
        start = block * STEPS
        for mode in range(modes):
            peak = peaks[mode]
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
                out[(start + q) * modes + mode] = max(peak - 0.5 * (<double*>squares)[q], least)
    return 0
