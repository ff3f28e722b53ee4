"""What a loop needs to run on wide vectors: run-time dispatch, and exp and log that inline.

GCC vectorises a loop with a conditional expression only under -fno-trapping-math, which changes
no value and keeps NaN checks. Kernels that use this file ask for it on their first line. Those
that gain enough from AVX-512 to be worth compiling once more also give -DWIDE_512 there.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cdef extern from *:
    """
    #if !defined(__x86_64__) || !defined(__GLIBC__) || defined(__clang__)
    #define WIDE_CLONES
    #elif __GNUC__ < 12
    #define WIDE_CLONES __attribute__((target_clones("avx2", "default")))
    #elif defined(WIDE_512)
    #define WIDE_CLONES \
        __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
    #else
    #define WIDE_CLONES __attribute__((target_clones("arch=x86-64-v3", "default")))
    #endif
    #define WIDE_INLINED __attribute__((always_inline))
    #define WIDE_FLATTENED __attribute__((flatten)) WIDE_CLONES
    #pragma GCC diagnostic ignored "-Wattributes"  /* Cython gives temporaries these types too */
    """
    # Cython has no syntax for function attributes, so they ride on the return type.
    ctypedef int dispatched_int "WIDE_CLONES int"
    ctypedef int flattened_int "WIDE_FLATTENED int"  # dispatched, with all that it calls inlined
    ctypedef int inlined_int "WIDE_INLINED int"
    ctypedef double inlined_double "WIDE_INLINED double"

cdef enum:
    LANES = 8  # sums are kept in this many parts, so that no reordering is asked of the compiler


cdef inline inlined_double wide_exp(double x) noexcept nogil:
    """exp(x) for -700 <= x <= 700, to a relative 1e-14. The caller keeps x in that range."""
    cdef double shifted = x * 1.4426950408889634 + 6755399441055744.0  # 1.5 * 2**52 rounds it
    cdef double k = shifted - 6755399441055744.0
    cdef double r = (x - k * 0.6931471803691238) - k * 1.9082149292705877e-10
    cdef double r2 = r * r, r4 = r2 * r2, power
    cdef double low = (1 + r) + r2 * (1 / 2. + r * (1 / 6.))
    cdef double middle = (1 / 24. + r * (1 / 120.)) + r2 * (1 / 720. + r * (1 / 5040.))
    cdef double high = (1 / 40320. + r * (1 / 362880.)) + r2 * (1 / 3628800. + r * (1 / 39916800.))
    cdef uint64_t bits
    memcpy(&bits, &shifted, 8)
    bits = (bits + 1023) << 52
    memcpy(&power, &bits, 8)
    return (low + r4 * (middle + r4 * high)) * power


cdef inline inlined_double wide_log(double x) noexcept nogil:
    """log(x) for a positive, finite x that is not denormal, to a relative 1e-15."""
    cdef uint64_t bits, exponent
    cdef double fraction, power
    memcpy(&bits, &x, 8)
    exponent = (bits + 0x00095F619980C433ULL) >> 52  # rounds up from √2, so the fraction is near 1
    bits -= (exponent - 1023) << 52
    exponent |= 0x4330000000000000ULL  # as the low digits of 2**52; AVX2 cannot convert it
    memcpy(&fraction, &bits, 8)
    memcpy(&power, &exponent, 8)
    cdef double s = (fraction - 1) / (fraction + 1), z = s * s, z2 = z * z, z4 = z2 * z2
    cdef double low = (2 / 3. + z * (2 / 5.)) + z2 * (2 / 7. + z * (2 / 9.))
    cdef double high = (2 / 11. + z * (2 / 13.)) + z2 * (2 / 15. + z * (2 / 17.)) + z4 * (2 / 19.)
    return (power - 4503599627371519.0) * 0.6931471805599453 + s * (2 + z * (low + z4 * high))


cdef inline inlined_double lane_sum(const double* v) noexcept nogil:
    return ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]))


cdef inline inlined_double lane_min(const double* v) noexcept nogil:
    return min(min(min(v[0], v[4]), min(v[2], v[6])), min(min(v[1], v[5]), min(v[3], v[7])))
