# One error-state Kalman filter. The attitude error is a small rotation in the world frame.

cdef enum:
    POSITION = 0
    VELOCITY = 3
    ATTITUDE = 6
    YAW = 8
    GYRO_BIAS = 9
    ACCEL_BIAS = 12
    BARO_OFFSET = 15
    COMPASS_OFFSET = 16
    DELAY = 17
    POSITION_LEAD = 18  # many receivers smooth their velocity, so that their position is newer
    MOVING = 9  # the states that the dynamics change
    STATES = 19
    WIDTH = 20  # rows are padded to whole vectors

cdef double GRAVITY = 9.80665
cdef double LONGEST_DELAY = 0.5  # s
cdef double GYRO_BIAS_WALK = 5e-5  # rad/s/√s
cdef double ACCEL_BIAS_WALK = 1e-3  # m/s²/√s
cdef double BARO_WALK = 0.3  # m/√s
cdef double COMPASS_WALK = 1e-3  # rad/√s
cdef double DELAY_WALK = 3e-4  # s/√s
cdef double ACCELERATION_SMOOTHING = 0.06  # s, for each of two stages

ctypedef struct Step:  # one IMU sample, as the mean over the interval that ends at its stamp
    int64_t stamp
    double dt
    Vec gyro, accel
    double turn_noise, speed_noise  # variance that it adds: rad², m²/s²
    bint still

ctypedef struct Motion:  # what dead reckoning carries
    Quat attitude
    Matrix to_world
    Vec position, velocity, gyro_bias, accel_bias
    Vec acceleration, smooth_acceleration
    # Sums since the covariance was last brought up to date.
    Vec impulse
    double elapsed, turn_noise, speed_noise

ctypedef struct Filter:
    Motion motion
    double baro_offset, compass_offset, delay, position_lead
    double delay_walk
    double covariance[STATES][WIDTH]
    double error[WIDTH]  # corrections not yet folded into the state
    double score  # log-likelihood of recent fixes
    bint follows_compass

ctypedef struct Sensitivity:  # one sparse row of a measurement's Jacobian
    int size
    int index[4]
    double weight[4]


cdef inline void reckon(Motion* m, const Step* step, double dt) noexcept nogil:
    """Integrate one IMU sample over ``dt`` seconds."""
    cdef Vec turn = scaled(minus(step.gyro, m.gyro_bias), dt)
    cdef Vec force = minus(step.accel, m.accel_bias)
    force = times(&m.to_world, plus(force, cross(turn, force), 0.5))  # at mid-interval
    cdef Vec acceleration = vec(force.x, force.y, force.z - GRAVITY)
    cdef double gain = blend(dt, ACCELERATION_SMOOTHING)
    m.position = plus(m.position, plus(m.velocity, acceleration, 0.5 * dt), dt)
    m.velocity = plus(m.velocity, acceleration, dt)
    m.attitude = product(m.attitude, rotation(turn))
    m.to_world = matrix(m.attitude)
    m.acceleration = towards(m.acceleration, acceleration, gain)
    m.smooth_acceleration = towards(m.smooth_acceleration, m.acceleration, gain)
    m.impulse = plus(m.impulse, force, dt)
    m.elapsed += dt
    m.turn_noise += step.turn_noise
    m.speed_noise += step.speed_noise


cdef inline void set_attitude(Motion* m, Quat attitude) noexcept nogil:
    m.attitude = normalised(attitude)
    m.to_world = matrix(m.attitude)


cdef inline void transition(const Motion* m, double* rows, int columns) noexcept nogil:
    """Multiply a matrix with rows of length WIDTH by the transition matrix, in place."""
    cdef double dt = m.elapsed
    cdef Matrix r = m.to_world
    cdef Vec impulse = m.impulse, tilt, drift, push
    cdef double* c
    cdef int j
    for j in range(columns):
        c = rows + j
        drift = scaled(times(&r, column(c, GYRO_BIAS)), -dt)
        tilt = column(c, ATTITUDE)
        push = plus(cross(plus(tilt, drift, 0.5), impulse), times(&r, column(c, ACCEL_BIAS)), -dt)
        add_to_column(c, POSITION, scaled(plus(column(c, VELOCITY), push, 0.5), dt))
        add_to_column(c, VELOCITY, push)
        add_to_column(c, ATTITUDE, drift)


cdef inline Vec column(const double* c, int row) noexcept nogil:
    return vec(c[row * WIDTH], c[(row + 1) * WIDTH], c[(row + 2) * WIDTH])


cdef inline void add_to_column(double* c, int row, Vec change) noexcept nogil:
    c[row * WIDTH] += change.x
    c[(row + 1) * WIDTH] += change.y
    c[(row + 2) * WIDTH] += change.z


cdef flattened_int spread(Filter* f) noexcept nogil:
    """Bring the covariance up to date with the dead reckoning done since the last call."""
    cdef Motion* m = &f.motion
    cdef double dt = m.elapsed, entry
    cdef int i, j
    if dt == 0:
        return 0
    transition(m, &f.covariance[0][0], WIDTH)
    for i in range(MOVING):  # transpose; the rest of the matrix has not changed
        for j in range(i):
            f.covariance[i][j], f.covariance[j][i] = f.covariance[j][i], f.covariance[i][j]
        for j in range(MOVING, STATES):
            f.covariance[j][i] = f.covariance[i][j]
    transition(m, &f.covariance[0][0], MOVING)
    for i in range(MOVING):
        for j in range(i):
            entry = f.covariance[i][j]
            f.covariance[j][i] = entry
    for i in range(3):
        f.covariance[POSITION + i][POSITION + i] += m.speed_noise * dt * dt / 3
        f.covariance[POSITION + i][VELOCITY + i] += m.speed_noise * dt / 2
        f.covariance[VELOCITY + i][POSITION + i] += m.speed_noise * dt / 2
        f.covariance[VELOCITY + i][VELOCITY + i] += m.speed_noise
        f.covariance[ATTITUDE + i][ATTITUDE + i] += m.turn_noise
        f.covariance[GYRO_BIAS + i][GYRO_BIAS + i] += squared(GYRO_BIAS_WALK) * dt
        f.covariance[ACCEL_BIAS + i][ACCEL_BIAS + i] += squared(ACCEL_BIAS_WALK) * dt
    f.covariance[BARO_OFFSET][BARO_OFFSET] += squared(BARO_WALK) * dt
    f.covariance[COMPASS_OFFSET][COMPASS_OFFSET] += squared(COMPASS_WALK) * dt
    f.covariance[DELAY][DELAY] += squared(f.delay_walk) * dt
    m.impulse = vec(0, 0, 0)
    m.elapsed = m.turn_noise = m.speed_noise = 0
    return 0


cdef void forget(Filter* f, int first, int count, double variance) noexcept nogil:
    """Give some states a fresh variance and no correlation with the others."""
    cdef int i, j
    for i in range(first, first + count):
        for j in range(STATES):
            f.covariance[i][j] = f.covariance[j][i] = 0
        f.covariance[i][i] = variance


cdef inline Sensitivity reads(int index) noexcept nogil:
    cdef Sensitivity h
    memset(&h, 0, sizeof(h))
    also_reads(&h, index, 1)
    return h


cdef inline void also_reads(Sensitivity* h, int index, double weight) noexcept nogil:
    h.index[h.size], h.weight[h.size] = index, weight
    h.size += 1


cdef inline double predicted_variance(const Filter* f, const Sensitivity* h) noexcept nogil:
    cdef double total = 0
    cdef int i, j
    for i in range(h.size):
        for j in range(h.size):
            total += h.weight[i] * h.weight[j] * f.covariance[h.index[i]][h.index[j]]
    return total


cdef flattened_int observe(
    Filter* f, const Sensitivity* h, double residual, double noise
) noexcept nogil:
    """One scalar Kalman update. Call ``fold`` after the last of a group."""
    cdef double link[WIDTH]
    cdef double scale = 1 / sqrt(max(predicted_variance(f, h), 0.0) + noise), weight
    cdef int i, j, row
    for j in range(WIDTH):
        link[j] = 0
    for i in range(h.size):
        row, weight = h.index[i], h.weight[i] * scale
        residual -= h.weight[i] * f.error[row]
        for j in range(WIDTH):
            link[j] += weight * f.covariance[row][j]
    for i in range(WIDTH):
        f.error[i] += link[i] * (residual * scale)
    for i in range(STATES):
        for j in range(WIDTH):
            f.covariance[i][j] -= link[i] * link[j]
    return 0


cdef inline Vec error_of(const Filter* f, int first) noexcept nogil:
    return vec(f.error[first], f.error[first + 1], f.error[first + 2])


cdef void fold(Filter* f) noexcept nogil:
    """Move the estimated errors into the state."""
    cdef Motion* m = &f.motion
    m.position = plus(m.position, error_of(f, POSITION), 1)
    m.velocity = plus(m.velocity, error_of(f, VELOCITY), 1)
    m.gyro_bias = plus(m.gyro_bias, error_of(f, GYRO_BIAS), 1)
    m.accel_bias = plus(m.accel_bias, error_of(f, ACCEL_BIAS), 1)
    set_attitude(m, product(rotation(error_of(f, ATTITUDE)), m.attitude))
    f.baro_offset += f.error[BARO_OFFSET]
    f.compass_offset = wrapped(f.compass_offset + f.error[COMPASS_OFFSET])
    f.delay = min(max(f.delay + f.error[DELAY], 0.0), LONGEST_DELAY)
    f.position_lead = min(max(f.position_lead + f.error[POSITION_LEAD], -0.1), f.delay + 0.02)
    memset(f.error, 0, sizeof(f.error))


cdef void observe_robustly(
    Filter* f, const Sensitivity* h, double residual, double noise, double gate
) noexcept nogil:
    """Update with less weight the further a residual lies beyond the gate."""
    cdef double variance = predicted_variance(f, h) + noise
    cdef double distance = squared(residual) / variance
    observe(f, h, residual, noise + variance * max(distance / squared(gate) - 1, 0.0))
    fold(f)
