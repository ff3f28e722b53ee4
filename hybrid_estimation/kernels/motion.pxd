"""How an aircraft moves within one mode, and when it enters one."""

from libc.math cimport cos, exp, sin, sqrt

cdef enum:
    X, Y, VX, VY, RATE, STATES


cdef struct Motion:
    double turn_rate
    double spread_variance
    double wander_variance
    double settling
    double along_variance
    double cross_variance
    double drag
    double push[2]


cdef struct Belief:
    double weight
    double mean[STATES]
    double cov[STATES * STATES]
    double dwell
    double turned


cdef struct Flow:
    # Complex numbers, as x + iy: over a step, v becomes turn·v and position gains travel·v.
    double turn[2]
    double travel[2]
    double by_rate[4]  # how the new x, y, vx and vy change with the turn rate
    double rate_kept


cdef inline void advance(
    const Motion* motion, double* state, double dt, double pace, Flow* flow
) noexcept nogil:
    """Solve dv/dt = (i·rate - drag)·v + push exactly. ``pace`` slows the mode's own clock."""
    cdef double a = -motion.drag * dt, b = state[RATE] * dt, size = a * a + b * b
    cdef double vx = state[VX], vy = state[VY], px = motion.push[0], py = motion.push[1]
    cdef double fade, first_re, first_im, second_re, second_im, re, im
    # With z = a + ib: first = (exp(z) - 1) / z and second = (first - 1) / z.
    if size < 1e-5:
        re, im = a * a - b * b, 2 * a * b
        second_re = 0.5 + a * (1.0 / 6) + re * (1.0 / 24) + (a * re - b * im) * (1.0 / 120)
        second_im = b * (1.0 / 6) + im * (1.0 / 24) + (a * im + b * re) * (1.0 / 120)
        first_re, first_im = 1 + a * second_re - b * second_im, a * second_im + b * second_re
        flow.turn[0], flow.turn[1] = 1 + a * first_re - b * first_im, a * first_im + b * first_re
    else:
        fade = exp(a) if a != 0 else 1
        flow.turn[0], flow.turn[1] = fade * cos(b), fade * sin(b)
        a, b = a / size, b / size
        re, im = flow.turn[0] - 1, flow.turn[1]
        first_re, first_im = re * a + im * b, im * a - re * b
        second_re, second_im = (first_re - 1) * a + first_im * b, first_im * a - (first_re - 1) * b
    flow.travel[0], flow.travel[1] = first_re * dt, first_im * dt
    state[X] += dt * (first_re * vx - first_im * vy + dt * (second_re * px - second_im * py))
    state[Y] += dt * (first_im * vx + first_re * vy + dt * (second_im * px + second_re * py))
    re, im = flow.turn[0] * vx - flow.turn[1] * vy, flow.turn[1] * vx + flow.turn[0] * vy
    state[VX] = re + dt * (first_re * px - first_im * py)
    state[VY] = im + dt * (first_im * px + first_re * py)
    flow.by_rate[VX], flow.by_rate[VY] = -dt * im, dt * re
    re, im = (first_re - second_re) * dt * dt, (first_im - second_im) * dt * dt
    flow.by_rate[X], flow.by_rate[Y] = -(im * vx + re * vy), re * vx - im * vy
    flow.rate_kept = 1 / (1 + motion.settling * pace * dt)
    state[RATE] = motion.turn_rate + flow.rate_kept * (state[RATE] - motion.turn_rate)


cdef inline void carry(const Flow* flow, double* values, int stride) noexcept nogil:
    """Multiply one vector, whose items are ``stride`` apart, by the step's Jacobian."""
    cdef double vx = values[VX * stride], vy = values[VY * stride], rate = values[RATE * stride]
    values[X * stride] += flow.travel[0] * vx - flow.travel[1] * vy + flow.by_rate[X] * rate
    values[Y * stride] += flow.travel[1] * vx + flow.travel[0] * vy + flow.by_rate[Y] * rate
    values[VX * stride] = flow.turn[0] * vx - flow.turn[1] * vy + flow.by_rate[VX] * rate
    values[VY * stride] = flow.turn[1] * vx + flow.turn[0] * vy + flow.by_rate[VY] * rate
    values[RATE * stride] = flow.rate_kept * rate


cdef inline void predict(
    const Motion* motion, Belief* belief, double dt, double pace, Flow* flow
) noexcept nogil:
    """The extended Kalman prediction, with noise along and across the track."""
    cdef double* cov = belief.cov
    cdef double wander = 0.5 * motion.wander_variance * pace * pace * pace * dt
    cdef double course[2]
    cdef double noise, excess
    cdef int i, j
    course[0], course[1] = belief.mean[VX], belief.mean[VY]
    cov[RATE * STATES + RATE] += wander
    advance(motion, belief.mean, dt, pace, flow)
    for i in range(STATES):
        carry(flow, cov + i, STATES)
    for i in range(STATES):
        carry(flow, cov + i * STATES, 1)
    cov[RATE * STATES + RATE] += wander
    course[0] += belief.mean[VX]
    course[1] += belief.mean[VY]
    excess = motion.along_variance - motion.cross_variance
    excess /= course[0] * course[0] + course[1] * course[1] + 1e-12
    for i in range(2):
        for j in range(2):
            noise = (excess * course[i] * course[j] + (i == j) * motion.cross_variance) * dt / pace
            cov[i * STATES + j] += noise * dt * dt * (1.0 / 3)
            cov[i * STATES + VX + j] += noise * dt * 0.5
            cov[(VX + i) * STATES + VX + j] += noise
    for i in range(STATES):  # rounding must not build up into asymmetry
        for j in range(i):
            cov[i * STATES + j] = cov[j * STATES + i]
    belief.dwell += dt


cdef inline void acceleration(const Motion* motion, const double* state, double* out) noexcept nogil:
    out[0] = motion.push[0] - motion.drag * state[VX] - state[RATE] * state[VY]
    out[1] = motion.push[1] - motion.drag * state[VY] + state[RATE] * state[VX]


cdef inline void enter(
    const Motion* old, const Motion* new, Belief* belief, double time_variance, double pace
) noexcept nogil:
    """Switch mode: the turn rate starts afresh, and doubt about when blurs the velocity."""
    cdef double before[2]
    cdef double after[2]
    cdef double across[2]
    cdef double spread = new.spread_variance * pace * pace
    cdef double rate_change = spread + belief.cov[RATE * STATES + RATE]
    cdef int i, j
    acceleration(old, belief.mean, before)
    belief.mean[RATE] = new.turn_rate
    acceleration(new, belief.mean, after)
    across[0], across[1] = -belief.mean[VY], belief.mean[VX]
    for i in range(2):
        for j in range(2):
            belief.cov[(VX + i) * STATES + VX + j] += time_variance * (
                (after[i] - before[i]) * (after[j] - before[j])
                + rate_change * (across[i] * across[j])
            )
    for i in range(STATES):
        belief.cov[RATE * STATES + i] = belief.cov[i * STATES + RATE] = 0
    belief.cov[RATE * STATES + RATE] = spread
    belief.dwell = 0
    if old.turn_rate * new.turn_rate <= 0:
        belief.turned = 0


cdef inline double speed_of(const double* state) noexcept nogil:
    return sqrt(state[VX] * state[VX] + state[VY] * state[VY])
