"""How an aircraft moves within one mode, and when it enters one."""

from libc.math cimport cos, exp, sin, sqrt

cdef enum:
    # Velocity is over the ground. A filter has either the calm states or all of them.
    X, Y, VX, VY, RATE, WIND_X, WIND_Y, STATES
    CALM_STATES = WIND_X


cdef struct Motion:
    double turn_rate
    double spread_variance
    double wander_variance
    double settling
    double along_variance
    double cross_variance
    double drag
    double target[2]
    double top_acceleration
    double top_speed
    double wind_variance  # per second


cdef struct Belief:
    double weight
    double dwell
    double turned
    double doubt  # the chance that the guards do not hold just now
    double size  # states in use; a double, so that a saved filter is one array of them
    double mean[STATES]
    double cov[STATES * STATES]  # size by size


cdef struct Flow:
    # Complex numbers, as x + iy: over a step, v becomes turn·v and position gains travel·v.
    double turn[2]
    double travel[2]
    double by_rate[4]  # how the new x, y, vx and vy change with the turn rate
    double rate_kept
    double dt
    bint in_wind
    # At the acceleration limit, an error along the gap to the target fades less than drag says.
    bint limited
    double gap[2]
    double further_kept


cdef inline double drag_at(const Motion* motion, const double* state, double dt) noexcept nogil:
    """The drag that, over dt, closes on the target velocity no faster than the aircraft can."""
    cdef double gap, limit = motion.top_acceleration
    if limit == 0:
        return motion.drag
    gap = sqrt((state[VX] - motion.target[0]) ** 2 + (state[VY] - motion.target[1]) ** 2)
    return limit / sqrt(max(gap - limit * dt / 2, 0.0) ** 2 + (limit / motion.drag) ** 2)


cdef inline void advance(
    const Motion* motion, double* state, double dt, double pace, Flow* flow
) noexcept nogil:
    """Solve du/dt = (i·rate - drag)·u exactly. ``pace`` slows the mode's own clock.

    u is the velocity relative to the target if there is drag, and else relative to the air.
    """
    cdef double base_x = motion.target[0] if motion.drag else state[WIND_X]
    cdef double base_y = motion.target[1] if motion.drag else state[WIND_Y]
    cdef double drag = drag_at(motion, state, dt)
    cdef double a = -drag * dt, b = state[RATE] * dt, size = a * a + b * b
    cdef double ux = state[VX] - base_x, uy = state[VY] - base_y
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
    state[X] += dt * (base_x + first_re * ux - first_im * uy)
    state[Y] += dt * (base_y + first_im * ux + first_re * uy)
    re, im = flow.turn[0] * ux - flow.turn[1] * uy, flow.turn[1] * ux + flow.turn[0] * uy
    state[VX], state[VY] = base_x + re, base_y + im
    flow.by_rate[VX], flow.by_rate[VY] = -dt * im, dt * re
    re, im = (first_re - second_re) * dt * dt, (first_im - second_im) * dt * dt
    flow.by_rate[X], flow.by_rate[Y] = -(im * ux + re * uy), re * ux - im * uy
    flow.rate_kept = 1 / (1 + motion.settling * pace * dt)
    state[RATE] = motion.turn_rate + flow.rate_kept * (state[RATE] - motion.turn_rate)
    flow.dt, flow.in_wind, flow.limited = dt, motion.drag == 0, motion.top_acceleration > 0
    flow.gap[0] = flow.gap[1] = flow.further_kept = 0
    if flow.limited:
        size = sqrt(ux * ux + uy * uy) + 1e-12
        flow.gap[0], flow.gap[1] = ux / size, uy / size
        flow.further_kept = exp(-drag * dt * (drag / motion.drag) ** 2) - exp(-drag * dt)


cdef inline void carry(int n, const Flow* flow, double* values, int stride) noexcept nogil:
    """Multiply one vector, whose items are ``stride`` apart, by the step's Jacobian."""
    cdef double rate = values[RATE * stride], base_x = 0, base_y = 0, ux, uy, further
    if n == STATES and flow.in_wind:
        base_x, base_y = values[WIND_X * stride], values[WIND_Y * stride]
        values[X * stride] += flow.dt * base_x
        values[Y * stride] += flow.dt * base_y
    ux, uy = values[VX * stride] - base_x, values[VY * stride] - base_y
    if flow.limited:
        further = flow.further_kept * (flow.gap[0] * ux + flow.gap[1] * uy)
        base_x, base_y = further * flow.gap[0], further * flow.gap[1]
        values[X * stride] += flow.dt * base_x / 2
        values[Y * stride] += flow.dt * base_y / 2
    values[X * stride] += flow.travel[0] * ux - flow.travel[1] * uy + flow.by_rate[X] * rate
    values[Y * stride] += flow.travel[1] * ux + flow.travel[0] * uy + flow.by_rate[Y] * rate
    values[VX * stride] = base_x + flow.turn[0] * ux - flow.turn[1] * uy + flow.by_rate[VX] * rate
    values[VY * stride] = base_y + flow.turn[1] * ux + flow.turn[0] * uy + flow.by_rate[VY] * rate
    values[RATE * stride] = flow.rate_kept * rate


cdef inline void carry_covariance(int n, const Flow* flow, double* cov) noexcept nogil:
    cdef int i, j
    for i in range(n):
        carry(n, flow, cov + i, n)
    for i in range(n):
        carry(n, flow, cov + i * n, 1)
    for i in range(n):  # rounding must not build up into asymmetry
        for j in range(i):
            cov[i * n + j] = cov[j * n + i]


cdef inline void predict(
    int n, const Motion* motion, Belief* belief, double dt, double pace, Flow* flow
) noexcept nogil:
    """The extended Kalman prediction, with noise along and across the track."""
    cdef double* cov = belief.cov
    cdef double wander = 0.5 * motion.wander_variance * pace * pace * pace * dt
    cdef double course[2]
    cdef double noise, excess
    cdef int i, j
    course[0], course[1] = belief.mean[VX], belief.mean[VY]
    cov[RATE * n + RATE] += wander
    advance(motion, belief.mean, dt, pace, flow)
    carry_covariance(n, flow, cov)
    for i in range(WIND_X, n):
        cov[i * n + i] += motion.wind_variance * dt
    cov[RATE * n + RATE] += wander + 1e-24  # a variance that fades to a denormal has no inverse
    course[0] += belief.mean[VX]
    course[1] += belief.mean[VY]
    excess = motion.along_variance - motion.cross_variance
    excess /= course[0] * course[0] + course[1] * course[1] + 1e-12
    for i in range(2):
        for j in range(2):
            noise = excess * (course[i] * course[j]) + (i == j) * motion.cross_variance
            noise *= dt / pace
            cov[i * n + j] += noise * dt * dt * (1.0 / 3)
            cov[i * n + VX + j] += noise * dt * 0.5
            cov[(VX + j) * n + i] += noise * dt * 0.5
            cov[(VX + i) * n + VX + j] += noise
    belief.dwell += dt


cdef inline void acceleration(
    const Motion* motion, const double* state, double* out
) noexcept nogil:
    cdef double drag = drag_at(motion, state, 0)
    out[0] = drag * (motion.target[0] - state[VX]) - state[RATE] * (state[VY] - state[WIND_Y])
    out[1] = drag * (motion.target[1] - state[VY]) + state[RATE] * (state[VX] - state[WIND_X])


cdef inline void enter(
    int n, const Motion* old, const Motion* new, Belief* belief, double time_variance, double pace
) noexcept nogil:
    """Switch mode: the turn rate starts afresh, and doubt about when blurs the velocity."""
    cdef int i, j
    cdef double before[2]
    cdef double after[2]
    cdef double across[2]
    cdef double spread = new.spread_variance * pace * pace
    cdef double rate_change = spread + belief.cov[RATE * n + RATE]
    acceleration(old, belief.mean, before)
    belief.mean[RATE] = new.turn_rate
    acceleration(new, belief.mean, after)
    across[0], across[1] = -belief.mean[VY], belief.mean[VX]
    for i in range(2):
        for j in range(2):
            belief.cov[(VX + i) * n + VX + j] += time_variance * (
                (after[i] - before[i]) * (after[j] - before[j])
                + rate_change * (across[i] * across[j])
            )
    for i in range(n):
        belief.cov[RATE * n + i] = belief.cov[i * n + RATE] = 0
    belief.cov[RATE * n + RATE] = spread
    belief.dwell = 0
    if old.turn_rate * new.turn_rate <= 0:
        belief.turned = 0


cdef inline void resize(Belief* belief, int size, double wind_variance) noexcept nogil:
    """Drop the wind, or add one that is not yet known."""
    cdef Belief old = belief[0]
    cdef int n = <int>old.size, i, j
    if size != n:
        belief.size, belief.mean[WIND_X], belief.mean[WIND_Y] = size, 0, 0
        for i in range(size):
            for j in range(size):
                belief.cov[i * size + j] = (
                    old.cov[i * n + j] if max(i, j) < n else (i == j) * wind_variance
                )


cdef inline double rate_variance(const Belief* belief) noexcept nogil:
    return belief.cov[RATE * (<int>belief.size + 1)]


cdef inline double speed_of(const double* state) noexcept nogil:
    return sqrt(state[VX] * state[VX] + state[VY] * state[VY])
