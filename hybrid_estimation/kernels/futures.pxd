"""One sampled future of an aircraft, flown through the guards."""

from libc.math cimport INFINITY, cos, log, sin, sqrt

from hybrid_estimation.kernels.features cimport FEATURES, Legs, follow_legs, read_features
from hybrid_estimation.kernels.gaussian cimport MAX_MODES, factor
from hybrid_estimation.kernels.guards cimport MAX_SCORES, Guard, Switching
from hybrid_estimation.kernels.imm cimport Imm, allow_for_doubt
from hybrid_estimation.kernels.motion cimport (
    RATE, STATES, VX, VY, WIND_X, WIND_Y, X, Y, Belief, Flow, Motion, advance, speed_of,
)

cdef enum:
    UNIFORMS = 16  # columns in the tables of draws
    NORMALS = 251
    MOST_SWITCHES_IN_A_STEP = 2


cdef struct Future:
    double state[STATES]
    double dwell
    double turned
    double earlier_state[STATES]  # and the other two, as they were before the last coast
    double earlier_dwell
    double earlier_turned
    double doubt
    Legs legs
    int mode
    double survival  # chance of having stayed in the mode this long
    double threshold  # it switches when survival falls below this
    double first_switch  # s
    double roll_out  # s
    const double* uniforms
    const double* normals
    int uniforms_used
    int normals_used


cdef inline double next_uniform(Future* future) noexcept nogil:
    future.uniforms_used += 1
    return future.uniforms[future.uniforms_used % UNIFORMS]


cdef inline double next_normal(Future* future) noexcept nogil:
    future.normals_used = future.normals_used + 1 if future.normals_used < NORMALS - 1 else 0
    return future.normals[future.normals_used]


cdef inline void begin_future(
    Future* future, Imm imm, int mode, const double* roots, const double* uniforms,
    const double* normals, double roll_out,
) noexcept nogil:
    """Draw the starting state. ``roots`` is a lower-triangular root of the mode's covariance."""
    cdef Belief* belief = &imm.beliefs[mode]
    cdef double draw
    cdef int i, j
    future.uniforms, future.normals, future.roll_out = uniforms, normals, roll_out
    future.uniforms_used = future.normals_used = -1
    future.state = belief.mean
    for j in range(imm.size):
        draw = next_normal(future)
        for i in range(j, imm.size):
            future.state[i] += roots[i * imm.size + j] * draw
    future.mode, future.dwell, future.turned = mode, belief.dwell, belief.turned
    future.legs, future.doubt, future.first_switch = imm.memory.legs, belief.doubt, INFINITY
    future.survival, future.threshold = 1, next_uniform(future)


cdef inline void covariance_root(int n, const double* cov, double* roots) noexcept nogil:
    cdef double inverse_pivots[STATES]
    cdef int i, j
    for i in range(n * n):
        roots[i] = cov[i]
    factor(n, roots, inverse_pivots)
    for j in range(n):
        roots[j * n + j] = sqrt(roots[j * n + j])
        for i in range(j + 1, n):
            roots[i * n + j] *= roots[j * n + j]


cdef inline void fly(Future* futures, int count, Imm imm, double now, double dt) noexcept nogil:
    """One step of each future. Short loops let the processor work on several at once."""
    cdef int f
    for f in range(count):
        disturb(&futures[f], &imm.motions[futures[f].mode], dt, imm.pace)
    for f in range(count):
        coast(&futures[f], imm, dt)
    for f in range(count):
        switch_within(&futures[f], imm, now, dt)
        follow_legs(&futures[f].legs, &imm.field, futures[f].state)


cdef inline void switch_within(Future* future, Imm imm, double now, double dt) noexcept nogil:
    """Fly the step just coasted again if it holds a switch, with that at its own time."""
    cdef double chances[MAX_MODES]
    cdef double doubts[MAX_MODES]
    cdef double left = dt, stay, part
    cdef int _
    for _ in range(MOST_SWITCHES_IN_A_STEP):
        exit_chances(future, imm, left, chances, doubts)
        stay = chances[future.mode]
        if future.survival * stay >= future.threshold:
            future.survival, future.doubt = future.survival * stay, doubts[future.mode]
            break
        future.state = future.earlier_state
        future.dwell, future.turned = future.earlier_dwell, future.earlier_turned
        part = left * switch_share(future, imm, left, stay)
        coast(future, imm, part)
        left -= part
        future.first_switch = min(future.first_switch, now + dt - left)
        take_exit(future, imm, chances)
        future.doubt = doubts[future.mode]
        coast(future, imm, left)


cdef inline void disturb(
    Future* future, const Motion* motion, double dt, double pace
) noexcept nogil:
    cdef double speed = speed_of(future.state), root = sqrt(dt / pace), east = 1, north = 0
    cdef double along = sqrt(motion.along_variance) * root * next_normal(future)
    cdef double across = sqrt(motion.cross_variance) * root * next_normal(future)
    cdef double kick[2]
    cdef int i
    if speed > 0:
        east, north = future.state[VX] / speed, future.state[VY] / speed
    kick[0], kick[1] = along * east - across * north, along * north + across * east
    for i in range(2):  # as if it came halfway through the step
        future.state[VX + i] += kick[i]
        future.state[X + i] -= kick[i] * dt / 2
    future.state[RATE] += sqrt(motion.wander_variance) * root * pace * pace * next_normal(future)


cdef inline void coast(Future* future, Imm imm, double dt) noexcept nogil:
    cdef Flow flow
    future.earlier_state = future.state
    future.earlier_dwell, future.earlier_turned = future.dwell, future.turned
    future.dwell += dt
    future.turned += future.state[RATE] * dt
    advance(&imm.motions[future.mode], future.state, dt, imm.pace, &flow)


cdef inline void exit_chances(
    const Future* future, Imm imm, double dt, double* chances, double* doubts
) noexcept nogil:
    cdef void* guard = imm.guards[future.mode]
    cdef double features[FEATURES]
    cdef double scores[MAX_SCORES]
    cdef Switching switching
    cdef int j
    imm.unguarded(future.mode, dt, chances)
    if guard != NULL:
        read_features(&imm.field, &future.legs, future.state, future.dwell, future.turned, features)
        (<Guard>guard).score(features, scores)
        (<Guard>guard).switching(future.mode, scores, 0, dt, chances, &switching)
        allow_for_doubt(imm, future.doubt, dt, switching.chances, chances, doubts)
    else:
        for j in range(imm.mode_count):
            doubts[j] = future.doubt


cdef inline double switch_share(
    const Future* future, Imm imm, double dt, double stay_at_end
) noexcept nogil:
    """How far into the step the switch comes: at the guard's edge, or anywhere if it is flat."""
    cdef double chances[MAX_MODES]
    cdef double doubts[MAX_MODES]
    cdef double needed = future.threshold / future.survival, stay
    exit_chances(future, imm, dt, chances, doubts)
    stay = chances[future.mode]
    if needed >= stay:
        return stay * (1 - needed) / (1 - stay + 1e-300)
    return (log_odds(stay) - log_odds(needed)) / (log_odds(stay) - log_odds(stay_at_end) + 1e-300)


cdef inline double log_odds(double chance) noexcept nogil:
    return log((chance + 1e-12) / (1 - chance + 1e-12))


cdef inline void take_exit(Future* future, Imm imm, const double* chances) noexcept nogil:
    cdef double draw = next_uniform(future) * (1 - chances[future.mode])
    cdef int chosen = future.mode, j
    for j in range(imm.mode_count):
        if j != future.mode and draw >= 0:
            chosen, draw = j, draw - chances[j]
    cdef const Motion* motion = &imm.motions[chosen]
    if imm.motions[future.mode].turn_rate * motion.turn_rate <= 0:
        future.turned = 0
    if motion.turn_rate == 0 and imm.motions[future.mode].turn_rate != 0:
        swing(future.state, future.state[RATE] * future.roll_out)
    cdef double spread = sqrt(motion.spread_variance) * imm.pace
    future.state[RATE] = motion.turn_rate + spread * next_normal(future)
    future.mode, future.dwell = chosen, 0
    future.survival, future.threshold = 1, next_uniform(future)


cdef inline void swing(double* state, double angle) noexcept nogil:
    """Turn the velocity through the air."""
    cdef double east = state[VX] - state[WIND_X], north = state[VY] - state[WIND_Y]
    state[VX] = state[WIND_X] + cos(angle) * east - sin(angle) * north
    state[VY] = state[WIND_Y] + sin(angle) * east + cos(angle) * north
