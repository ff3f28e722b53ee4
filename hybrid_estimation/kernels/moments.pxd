"""Weighted sums of outer products: the heart of least squares, and of a Newton step.

``columns`` has a row per variable and a column per step, padded with zeros to whole blocks.
"""

from hybrid_estimation.kernels.lanes cimport WIDTH, Lanes, across, every

cdef enum:
    STEPS = 32  # in a block
    VECTORS = STEPS // WIDTH


cdef inline double add_block(
    int size, Py_ssize_t stride, const double* columns, const double* weights, Lanes* sums
) noexcept nogil:
    """Add one block's weight · z · zᵀ to the lower triangle of ``sums``; returns its weight."""
    cdef Lanes weighted[VECTORS]
    cdef Lanes even = every(0), odd
    cdef const Lanes* row
    cdef int a, b, q
    for q in range(VECTORS):
        even += (<const Lanes*>weights)[q]
    cdef double mass = across(even)
    if mass < 1e-30:  # most blocks lie wholly in other modes
        return 0
    for a in range(size):
        row = <const Lanes*>(columns + a * stride)
        for q in range(VECTORS):
            weighted[q] = (<const Lanes*>weights)[q] * row[q]
        for b in range(a + 1):
            row = <const Lanes*>(columns + b * stride)
            even, odd = sums[a * size + b], every(0)
            for q in range(VECTORS // 2):
                even += weighted[2 * q] * row[2 * q]
                odd += weighted[2 * q + 1] * row[2 * q + 1]
            sums[a * size + b] = even + odd
    return mass
