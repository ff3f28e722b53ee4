# The estimator: a bank of filters that differ in their first heading, until the fixes pick one.
# It aligns itself at rest or in any manoeuvre, and starts again when it diverges.

cdef enum:
    HYPOTHESES = 8

cdef enum Phase:
    UNAIDED  # no fixes: attitude only
    ALIGNING  # comparing the receiver's acceleration with the IMU's
    AIDED

cdef double COVARIANCE_STEP = 0.039  # s
cdef double AIDING_STEP = 0.095  # s between updates from compass, barometer or assumption
cdef double ALIGNMENT_SPAN = 0.95  # s
cdef double OUTAGE = 10.0  # s without fixes, after which the position is taken afresh
cdef double PATIENCE = 3.0  # s of refused fixes before the filter gives in
cdef double LOST_SPEED = 15.0  # m/s; with a larger σ, dead reckoning is worth nothing
cdef double LEAST_LEEWAY = 2.0  # m/s, σ of the assumption that the velocity is about zero
cdef double GYRO_BIAS_SIGMA = 0.01  # rad/s
cdef double ACCEL_BIAS_SIGMA = 0.2  # m/s²
cdef double UNAIDED_ACCEL_BIAS = 0.02  # m/s²; without fixes it is easily mistaken for tilt
cdef double DELAY_SIGMA = 0.1  # s
cdef double LEAD_SIGMA = 0.02  # s; tight, because the receiver's drift passes for a lead
cdef double UNKNOWN_PLACE = 1e8  # m²
cdef double UNKNOWN_SPEED = 20.0  # m/s
cdef double SCORE_MEMORY = 30.0  # s
cdef double COMPASS_CREDIT = 10.0  # the head start, in log-likelihood, of the compass's heading
cdef double BEATEN = 30.0  # log-likelihood behind the leader at which a hypothesis is dropped
cdef double SAME_ATTITUDE = 0.15  # rad

ctypedef struct Tuning:
    double gyro_noise, accel_noise, position_noise, velocity_noise, baro_noise, compass_noise
    double gate  # σ
    double delay, declination, declination_sigma, slowest_imu_period
    bint learns_delay
    Vec lever  # from the IMU to the antenna, in the IMU's axes
    Quat mounting  # the airframe's axes to the IMU's

ctypedef struct Point:  # the measured columns of a track
    Vec position, velocity, position_variance, velocity_variance
    double turn_rate, bank

ctypedef struct Fix:
    Point point
    double convergence, declination, dip, epoch
    int64_t stamp
    double velocity_lead  # s by which the velocity's stamp is the later
    bint after_jump

ctypedef struct Anchor:  # the same moment as the receiver and the IMU saw it
    double time
    Vec measured, reckoned

ctypedef struct Counts:
    int64_t resets, unusable, out_of_order, stray_stamp, late, outlier, slow_imu

ctypedef struct Bank:
    Tuning tuning
    Counts* counts
    Filter filters[HYPOTHESES]  # the leader first
    int size
    Phase phase
    double time, aided_at, fix_at, height_at, compass_at, baro_at, reset_at  # s since the start
    Vec gyro, turn_sum  # the latest rate; its integral while still
    double still_for
    double liveliness  # m²/s², the recent mean square of the speed
    # The compass.
    Vec field  # its latest reading, in the leader's world frame
    double north, dip, compass_miss
    bint has_field, has_heading
    # The barometer.
    double baro_sum
    int baro_count
    bint has_baro
    # Alignment.
    Anchor anchors[3]
    int anchored
    bint anchors_are_velocities
    Vec once, twice  # integrals of the specific force
    # The receiver.
    Vec last_residual, receiver_variance
    double scatter  # m², the white part of its horizontal error
    int64_t corrections
    double refused_for, height_refused_for, misfit, doubt
    bint placed, has_height, moved


cdef void start(Bank* b, const Step* first, bint keep_calibration) noexcept nogil:
    """Begin level with the accelerometer, knowing nothing of place or heading."""
    cdef Tuning tuning = b.tuning
    cdef Counts* counts = b.counts
    cdef Filter* f = &b.filters[0]
    cdef Filter old = f[0]
    cdef bint placed = b.placed
    memset(b, 0, sizeof(Bank))
    b.tuning, b.counts, b.size = tuning, counts, 1
    b.north, b.dip = M_PI / 2 - tuning.declination, NAN
    b.compass_at = b.baro_at = b.reset_at = b.height_at = -INFINITY
    f.follows_compass = True
    forget_delays(f, &tuning)
    if keep_calibration:
        f.motion.gyro_bias, f.delay = old.motion.gyro_bias, old.delay
        f.position_lead = old.position_lead
        f.motion.position, b.placed = old.motion.position, placed
    set_attitude(&f.motion, shortest_turn(first.accel, vec(0, 0, 1)))
    forget(f, VELOCITY, 3, 1)
    forget(f, ATTITUDE, 3, squared(0.3))
    forget(f, GYRO_BIAS, 3, squared(GYRO_BIAS_SIGMA))
    forget(f, ACCEL_BIAS, 3, squared(UNAIDED_ACCEL_BIAS))


cdef void forget_delays(Filter* f, const Tuning* tuning) noexcept nogil:
    f.delay, f.position_lead = tuning.delay, 0
    if tuning.learns_delay:
        f.delay_walk = DELAY_WALK
        forget(f, DELAY, 1, squared(DELAY_SIGMA))
        forget(f, POSITION_LEAD, 1, squared(LEAD_SIGMA))


cdef inline void advance(Bank* b, const Step* step) noexcept nogil:
    """Take every hypothesis through one IMU sample."""
    cdef Motion* leader = &b.filters[0].motion
    cdef Vec force
    cdef int k
    if b.phase == ALIGNING:
        force = times(&leader.to_world, step.accel)
        b.twice = plus(b.twice, plus(b.once, force, 0.5 * step.dt), step.dt)
        b.once = plus(b.once, force, step.dt)
    for k in range(b.size):
        reckon(&b.filters[k].motion, step, step.dt)
    if leader.elapsed >= COVARIANCE_STEP:
        for k in range(b.size):
            spread(&b.filters[k])
    b.time += step.dt
    b.gyro = step.gyro
    if step.still:
        b.turn_sum, b.still_for = plus(b.turn_sum, step.gyro, step.dt), b.still_for + step.dt
    else:
        b.turn_sum, b.still_for = vec(0, 0, 0), 0
    if b.time - b.aided_at >= AIDING_STEP:
        b.aided_at = b.time
        assume(b)


cdef void assume(Bank* b) noexcept nogil:
    """Bound what no sensor observes, and learn the gyroscope's bias at rest."""
    cdef Filter* f = &b.filters[0]
    cdef Sensitivity h
    cdef int k, axis, first_unobserved
    if b.phase != UNAIDED and b.time - b.fix_at > OUTAGE and (
        f.covariance[VELOCITY][VELOCITY] > squared(LOST_SPEED)
    ):
        b.phase, b.size = UNAIDED, 1
    # "The velocity is about zero" holds tightly in the hand and loosely on a wing.
    cdef double speed_squared = dot(f.motion.velocity, f.motion.velocity)
    b.liveliness += blend(AIDING_STEP, 60.0) * (speed_squared - b.liveliness)
    cdef double leeway = squared(LEAST_LEEWAY) + 3 * max(b.liveliness, speed_squared)
    if b.phase == ALIGNING:
        return
    first_unobserved = 0 if b.phase == UNAIDED else 2 if b.time - b.height_at > OUTAGE else 3
    for k in range(b.size):
        f = &b.filters[k]
        for axis in range(first_unobserved, 3):
            h = reads(VELOCITY + axis)
            observe(f, &h, -part(f.motion.velocity, axis), leeway)
        if b.still_for > 0.5 and (b.phase == UNAIDED or length(f.motion.velocity) < 0.5):
            for axis in range(3):
                h = reads(GYRO_BIAS + axis)
                observe(
                    f,
                    &h,
                    part(b.turn_sum, axis) / b.still_for - part(f.motion.gyro_bias, axis),
                    squared(b.tuning.gyro_noise) / b.still_for,
                )
        elif first_unobserved == 3:
            continue
        fold(f)
    if b.still_for > 0.5:
        b.turn_sum, b.still_for = vec(0, 0, 0), 0


cdef void take_height(Bank* b, double height) noexcept nogil:
    """Use the barometer's height, averaged over the aiding step."""
    cdef Sensitivity h = reads(POSITION + 2)
    cdef Filter* f
    cdef int k
    b.baro_sum += height
    b.baro_count += 1
    if b.time - b.baro_at < AIDING_STEP:
        return
    height = b.baro_sum / b.baro_count
    b.baro_sum, b.baro_count, b.baro_at = 0, 0, b.time
    if b.phase == ALIGNING:
        return
    also_reads(&h, BARO_OFFSET, 1)
    for k in range(b.size):
        f = &b.filters[k]
        if not b.has_baro:
            f.baro_offset = height - f.motion.position.z
            forget(f, BARO_OFFSET, 1, 1e4 if b.has_height else 0)
        observe_robustly(
            f,
            &h,
            height - f.baro_offset - f.motion.position.z,
            squared(b.tuning.baro_noise),
            b.tuning.gate,
        )
    b.has_baro, b.height_at = True, b.time


cdef inline double heading_error(const Bank* b, Vec field) noexcept nogil:
    """The turn about the vertical that would point a world-frame field to magnetic north."""
    return wrapped(b.north - atan2(field.y, field.x))


cdef void take_field(Bank* b, Vec reading) noexcept nogil:
    """Use the compass, for heading only."""
    cdef Sensitivity h = reads(YAW)
    cdef Filter* f = &b.filters[0]
    cdef double miss
    cdef int k
    if b.time - b.compass_at < AIDING_STEP:
        return
    b.field = times(&f.motion.to_world, reading)
    if fabs(b.field.z) > 0.995:  # nearly vertical: it says nothing of heading
        return
    b.has_field, b.compass_at = True, b.time
    if b.phase == ALIGNING:
        return
    if not b.has_heading:
        turn_world(f, rotation(vec(0, 0, heading_error(b, b.field))))
        forget(f, YAW, 1, squared(b.tuning.compass_noise))
        forget(f, COMPASS_OFFSET, 1, squared(b.tuning.declination_sigma) * (b.phase == AIDED))
        f.follows_compass = b.has_heading = True
    also_reads(&h, COMPASS_OFFSET, 1)
    for k in range(b.size):
        f = &b.filters[k]
        if f.follows_compass:
            miss = wrapped(heading_error(b, times(&f.motion.to_world, reading)) - f.compass_offset)
            if b.phase == AIDED and b.size == 1:
                watch_compass(b, miss)
            observe_robustly(f, &h, miss, squared(b.tuning.compass_noise), b.tuning.gate)


cdef void watch_compass(Bank* b, double miss) noexcept nogil:
    """A compass that keeps contradicting the fixes has a larger offset than was believed."""
    b.compass_miss += blend(AIDING_STEP, 5.0) * (miss - b.compass_miss)
    if fabs(b.compass_miss) > b.tuning.compass_noise:
        forget(&b.filters[0], COMPASS_OFFSET, 1, 1)
        b.compass_miss = 0


cdef void turn_world(Filter* f, Quat turn) noexcept nogil:
    """Turn the attitude, and with it what was derived from it."""
    cdef Motion* m = &f.motion
    cdef Vec up = vec(0, 0, GRAVITY)
    spread(f)
    set_attitude(m, product(turn, m.attitude))
    m.acceleration = minus(rotated(turn, plus(m.acceleration, up, 1)), up)
    m.smooth_acceleration = minus(rotated(turn, plus(m.smooth_acceleration, up, 1)), up)


cdef inline double standing(const Filter* f) noexcept nogil:
    return f.score + COMPASS_CREDIT * f.follows_compass


cdef void prune(Bank* b) noexcept nogil:
    """Put the leader first; drop the hypotheses that it has beaten or that have joined it."""
    cdef Filter* leader = &b.filters[0]
    cdef Filter swapped
    cdef int k, best = 0
    for k in range(1, b.size):
        if standing(&b.filters[k]) > standing(&b.filters[best]):
            best = k
    if standing(&b.filters[best]) > standing(leader) + 2:  # a margin, lest the heading flicker
        swapped = leader[0]
        leader[0] = b.filters[best]
        b.filters[best] = swapped
    for k in range(b.size - 1, 0, -1):
        if standing(&b.filters[k]) < standing(leader) - BEATEN or (
            angle_between(b.filters[k].motion.attitude, leader.motion.attitude) < SAME_ATTITUDE
        ):
            b.size -= 1
            b.filters[k] = b.filters[b.size]
    if b.size == 1 and not leader.follows_compass:  # the compass was wrong: learn by how much
        leader.follows_compass = b.has_heading = True
        forget(leader, COMPASS_OFFSET, 1, 1)


cdef double heading_spread(const Bank* b) noexcept nogil:
    """The variance of heading that the rival hypotheses add to the leader's own."""
    cdef const Filter* leader = &b.filters[0]
    cdef double weight, total = 0, weighted = 0
    cdef int k
    if b.phase != AIDED:
        return 0 if b.has_heading and b.phase == UNAIDED else M_PI * M_PI / 3
    if b.size == 1:
        return 0
    for k in range(b.size):  # tempered, as the receiver's errors are not white
        weight = exp(0.5 * (standing(&b.filters[k]) - standing(leader)))
        total += weight
        weighted += weight * squared(
            angle_between(b.filters[k].motion.attitude, leader.motion.attitude)
        )
    return weighted / total
