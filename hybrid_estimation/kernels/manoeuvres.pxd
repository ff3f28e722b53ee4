"""One sample of a manoeuvre, for the kernels that serve any mobility model.

A characteristic's coefficients arrive folded into one affine map, from the old state and the
sample's drive (inputs, observation, 1) to the new state and the noise that explains the sample.
"""

from hybrid_estimation.kernels.wide cimport inlined_double

cdef enum:
    MOST_STATES = 16

cdef struct Shape:
    int states
    int channels
    int drives


cdef inline int map_size(Shape shape) noexcept nogil:
    return (shape.states + shape.channels) * (shape.states + shape.drives)


cdef inline inlined_double follow(
    Shape shape, const double* affine, const double* drive, const double* half_precision,
    double* state, double* squares,
) noexcept nogil:
    """Move the state on, add to each channel's squared noise, and return the density's exponent."""
    cdef double old[MOST_STATES]
    cdef double value, exponent = 0
    cdef int row, j
    for j in range(shape.states):
        old[j] = state[j]
    for row in range(shape.states + shape.channels):
        value = 0
        for j in range(shape.states):
            value += affine[j] * old[j]
        for j in range(shape.drives):
            value += affine[shape.states + j] * drive[j]
        affine += shape.states + shape.drives
        if row < shape.states:
            state[row] = value
        else:
            squares[row - shape.states] += value * value
            exponent += value * value * half_precision[row - shape.states]
    return exponent
