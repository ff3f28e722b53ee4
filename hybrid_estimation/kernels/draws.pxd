"""Random numbers from one word of state, without the GIL."""

from libc.stdint cimport uint64_t


cdef inline uint64_t random_bits(uint64_t* state) noexcept nogil:
    """SplitMix64."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t z = state[0]
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline double uniform(uint64_t* state) noexcept nogil:
    return <long long> (random_bits(state) >> 11) * (1.0 / 9007199254740992.0)


cdef inline uint64_t toss(uint64_t* state, uint64_t below) noexcept nogil:
    """Which of 64 random numbers lie below a limit. Their bits are drawn only until that shows."""
    cdef uint64_t heads = 0, undecided = ~(<uint64_t> 0), bits
    while undecided:
        bits = random_bits(state) & undecided
        heads |= bits & -(below >> 63)
        undecided ^= bits
        below <<= 1
    return heads
