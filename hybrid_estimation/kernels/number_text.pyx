"""Rows of numbers as text. Python's own formatting would be most of the time that `fuse` takes."""

from libc.math cimport fabs, floor, isinf, isnan, llrint, log10
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    DIGITS = 12
    WIDEST = 32  # bytes for a number and its comma
    LARGEST_POWER = 308

cdef double POWERS[LARGEST_POWER + 1]
POWERS[:] = [float(10**power) for power in range(LARGEST_POWER + 1)]


def format_rows(const double[:, ::1] values, const unsigned char[::1] fixed):
    """Lines of comma-separated cells, each line ended by a newline. NaN gives an empty cell.

    Cells have 12 significant digits, or up to nine decimals in the columns marked ``fixed``.
    """
    cdef Py_ssize_t rows = values.shape[0], width = values.shape[1], row, column
    if fixed.shape[0] != width or width == 0:
        raise ValueError("fixed must have one entry for each of one or more columns")
    text = bytearray(rows * width * WIDEST)
    cdef char* start = text
    cdef char* out = start
    with nogil:
        for row in range(rows):
            for column in range(width):
                out = _number(out, values[row, column], fixed[column])
                out[0] = c"," if column < width - 1 else c"\n"
                out += 1
    return start[: out - start].decode("ascii")


cdef char* _number(char* out, double value, bint fixed) noexcept nogil:
    if isnan(value):
        return out
    if value < 0:
        out[0] = c"-"
        out += 1
    value = fabs(value)
    if isinf(value):
        memcpy(out, b"inf", 3)
        return out + 3
    if value == 0 or (fixed and value < 1e15):
        return _fixed(out, value)
    return _significant(out, value)


cdef char* _fixed(char* out, double value) noexcept nogil:
    """In microseconds where those are exact, so that a Unix time shows no spurious digits."""
    cdef double whole = floor(value)
    cdef int64_t parts = llrint((value - whole) * 1e6) * 1000
    if whole + parts / 1e9 != value:
        parts = llrint((value - whole) * 1e9)
    out = _decimal(out, <int64_t> whole + parts // 1000000000, 0)
    parts %= 1000000000
    # The fraction is written as 0.xyz over the last whole digit, which is then put back.
    out -= 1
    cdef char last = out[0]
    cdef char* end = _decimal(out, parts, 9)
    out[0] = last
    return end


cdef char* _significant(char* out, double value) noexcept nogil:
    cdef int exponent = <int> floor(log10(value))
    cdef int shift = DIGITS - 1 - exponent
    if shift > LARGEST_POWER:
        value *= POWERS[LARGEST_POWER]
        shift -= LARGEST_POWER
    cdef int64_t digits = llrint(value * POWERS[shift] if shift >= 0 else value / POWERS[-shift])
    if -5 <= exponent < DIGITS:
        return _decimal(out, digits, shift)
    out = _decimal(out, digits, DIGITS - 1)
    memcpy(out, b"e-", 2)
    return _decimal(out + 1 + (exponent < 0), -exponent if exponent < 0 else exponent, 0)


cdef char* _decimal(char* out, uint64_t digits, int decimals) noexcept nogil:
    """``digits`` over ten to the ``decimals``, without trailing zeros."""
    cdef char reversed_digits[WIDEST]
    cdef int count = 0
    while decimals and digits % 10 == 0:
        digits //= 10
        decimals -= 1
    while digits or count <= decimals:
        reversed_digits[count] = c"0" + digits % 10
        digits //= 10
        count += 1
    while count:
        count -= 1
        out[0] = reversed_digits[count]
        out += 1
        if count == decimals and count:
            out[0] = c"."
            out += 1
    return out
