"""What an aircraft's guards read, in the order of ``automaton.aircraft.FEATURES``."""

from libc.math cimport atan2, fabs, sqrt

from hybrid_estimation.kernels.motion cimport RATE, STATES, VX, VY, X, Y, speed_of

cdef enum:
    SPEED = 4
    DWELL, TURNED, LEG_LEFT, LEG_COURSE, LAST_SIDE, EARLIER_SIDE, FEATURES


cdef struct Legs:
    # The track reverses where its distance from the previous reversal starts to fall.
    double start[2]
    double last[2]  # the last leg, from reversal to reversal
    double last_length
    double last_side
    double earlier_side


cdef struct Field:
    # Takes the track's frame to the model's, and gives the aircraft's scale.
    double cos
    double sin
    double shift[2]
    double cruise
    double shortest_leg
    bint reads_course  # else it is left at 0: it costs as much as all the other features


cdef inline void begin_legs(Legs* legs, const double* state) noexcept nogil:
    legs.start[0], legs.start[1] = state[X], state[Y]
    legs.last[0] = legs.last[1] = legs.last_length = legs.last_side = legs.earlier_side = 0


cdef inline void follow_legs(Legs* legs, const Field* field, const double* state) noexcept nogil:
    cdef double dx = state[X] - legs.start[0], dy = state[Y] - legs.start[1], length
    if dx * state[VX] + dy * state[VY] < 0:
        length = sqrt(dx * dx + dy * dy)
        if length > field.shortest_leg:
            legs.start[0], legs.start[1] = state[X], state[Y]
            legs.last[0], legs.last[1], legs.last_length = dx, dy, length
            legs.earlier_side = legs.last_side
            legs.last_side = 1 if dx * state[VY] - dy * state[VX] > 0 else -1


cdef inline void read_features(
    const Field* field, const Legs* legs, const double* state, double dwell, double turned,
    double* features,
) noexcept nogil:
    cdef double vx = state[VX], vy = state[VY], speed = speed_of(state)
    cdef double dx = state[X] - legs.start[0], dy = state[Y] - legs.start[1]
    features[X] = field.cos * state[X] - field.sin * state[Y] + field.shift[0]
    features[Y] = field.sin * state[X] + field.cos * state[Y] + field.shift[1]
    features[VX], features[VY] = field.cos * vx - field.sin * vy, field.sin * vx + field.cos * vy
    features[SPEED], features[DWELL], features[TURNED] = speed, dwell, fabs(turned)
    features[LAST_SIDE], features[EARLIER_SIDE] = legs.last_side, legs.earlier_side
    features[LEG_LEFT] = (legs.last_length - sqrt(dx * dx + dy * dy)) / leg_speed(field, speed)
    features[LEG_COURSE] = 0
    if field.reads_course and legs.last_length > 0:
        features[LEG_COURSE] = atan2(
            legs.last[1] * vx - legs.last[0] * vy, -legs.last[0] * vx - legs.last[1] * vy
        )


cdef inline void state_slopes(
    const Field* field, const Legs* legs, const double* state, const double* by_feature,
    double* slopes,
) noexcept nogil:
    """Turn a score's slopes along the features into slopes along the state."""
    cdef double speed = max(speed_of(state), 1e-3 * field.cruise)
    cdef double dx = state[X] - legs.start[0], dy = state[Y] - legs.start[1]
    cdef double outward = -by_feature[LEG_LEFT] / leg_speed(field, speed)
    cdef double along = by_feature[SPEED] / speed, across = by_feature[LEG_COURSE] / (speed * speed)
    cdef int i
    for i in range(0, 4, 2):
        slopes[i] = field.cos * by_feature[i] + field.sin * by_feature[i + 1]
        slopes[i + 1] = field.cos * by_feature[i + 1] - field.sin * by_feature[i]
    outward /= sqrt(dx * dx + dy * dy) + 1e-9
    slopes[X] += outward * dx
    slopes[Y] += outward * dy
    slopes[VX] += along * state[VX] - across * state[VY]
    slopes[VY] += along * state[VY] + across * state[VX]
    for i in range(RATE, STATES):
        slopes[i] = 0


cdef inline double leg_speed(const Field* field, double speed) noexcept nogil:
    return max(speed, 0.5 * field.cruise)
