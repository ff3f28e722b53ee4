"""Checks of arrays as loops: a numpy call for each costs as much as filtering several samples."""

from libc.math cimport isfinite


cdef inline bint all_finite(const double* values, Py_ssize_t count) noexcept:
    cdef Py_ssize_t i
    for i in range(count):
        if not isfinite(values[i]):
            return False
    return True


cdef inline bint all_equal(const double* values, Py_ssize_t count) noexcept:
    cdef Py_ssize_t i
    for i in range(1, count):
        if values[i] != values[0]:
            return False
    return True


cdef inline bint all_below(const long long[::1] rows, Py_ssize_t end) noexcept:
    cdef Py_ssize_t i
    for i in range(rows.shape[0]):
        if not 0 <= rows[i] < end:
            return False
    return True


cdef inline bint in_order_below(const int[::1] rows, Py_ssize_t end) noexcept:
    cdef Py_ssize_t i
    for i in range(rows.shape[0]):
        if not (rows[i - 1] if i else 0) <= rows[i] < end:
            return False
    return True
