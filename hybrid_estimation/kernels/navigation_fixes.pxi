# What a fix does to the bank: alignment, correction, and recovery when the two disagree.

cdef double VERTICAL = 2.0  # a receiver's vertical σ over its horizontal
cdef double TIMING_NOISE = 0.02  # s of jitter in a velocity's stamp
cdef double MANOEUVRE = 5.0  # m/s², σ of an acceleration of which nothing is known
cdef double DIVERGED = 0.7  # the recent share of outlying velocities that calls for a remedy

ctypedef struct Reading:  # a fix, with its noise settled and its time relative to the filter's
    Vec position, velocity, position_noise, velocity_noise
    double ahead, velocity_ahead  # s from the filter's time to the stamps


cdef inline double at_least(double reported, double floor) noexcept nogil:
    return reported if reported > floor else floor  # also when none was reported


cdef Reading reading_of(const Bank* b, const Fix* fix, double ahead) noexcept nogil:
    cdef Reading r
    cdef const Point* p = &fix.point
    cdef double place = at_least(b.scatter, squared(b.tuning.position_noise))
    cdef double speed = squared(b.tuning.velocity_noise)
    cdef double jitter = squared(TIMING_NOISE * length(b.filters[0].motion.smooth_acceleration))
    r.position, r.velocity = p.position, p.velocity
    r.position_noise = vec(
        at_least(p.position_variance.x, place),
        at_least(p.position_variance.y, place),
        at_least(p.position_variance.z, place * squared(VERTICAL)),
    )
    r.velocity_noise = vec(
        at_least(p.velocity_variance.x, speed) + jitter,
        at_least(p.velocity_variance.y, speed) + jitter,
        at_least(p.velocity_variance.z, speed * squared(VERTICAL)) + jitter,
    )
    r.ahead, r.velocity_ahead = ahead, ahead + fix.velocity_lead
    return r


cdef void take_fix(Bank* b, const Fix* fix, double ahead) noexcept nogil:
    """Use a fix whose stamp lies ``ahead`` seconds after the filter's time."""
    cdef Reading r = reading_of(b, fix, ahead)
    cdef double dt = b.time - b.fix_at
    cdef int k
    b.fix_at, b.moved = b.time, False
    if not isnan(fix.declination):
        b.north, b.dip = M_PI / 2 - fix.declination + fix.convergence, fix.dip
    for k in range(b.size):
        spread(&b.filters[k])
    if b.phase == UNAIDED:
        b.counts.resets += b.placed and dt > OUTAGE
        b.phase, b.anchored = ALIGNING, 0
    elif b.phase == AIDED and dt > OUTAGE:
        b.counts.resets += 1
        relocate(b, &r, True)
    elif b.phase == AIDED:
        correct_all(b, &r, dt)
    if b.phase == ALIGNING:
        align(b, &r)
    if b.refused_for == 0:
        b.receiver_variance = vec(
            receiver_error(fix.point.position_variance.x, r.position_noise.x),
            receiver_error(fix.point.position_variance.y, r.position_noise.y),
            receiver_error(fix.point.position_variance.z, r.position_noise.z),
        )
    if not isnan(r.position.z):
        b.has_height, b.height_at = True, b.time
    b.placed = True


cdef inline double receiver_error(double reported, double assumed) noexcept nogil:
    return reported if reported > 0 else assumed


cdef void relocate(Bank* b, const Reading* r, bint velocity_too) noexcept nogil:
    """Take the position, and perhaps the velocity, from the fix as it stands."""
    cdef Filter* f
    cdef Motion* m
    cdef Vec place
    cdef int k, axis
    for k in range(b.size):
        f = &b.filters[k]
        m = &f.motion
        if velocity_too:
            for axis in range(3):
                if not isnan(part(r.velocity, axis)):
                    (&m.velocity.x)[axis] = part(r.velocity, axis)
                    forget(f, VELOCITY + axis, 1, part(r.velocity_noise, axis) + 1)
                else:
                    f.covariance[VELOCITY + axis][VELOCITY + axis] += 100 if axis < 2 else 25
        place = minus(r.position, times(&m.to_world, b.tuning.lever))
        place = plus(place, m.velocity, f.delay - f.position_lead - r.ahead)
        for axis in range(2 if isnan(r.position.z) else 3):
            (&m.position.x)[axis] = part(place, axis)
            forget(f, POSITION + axis, 1, part(r.position_noise, axis))
        tie_to_delay(f)
    b.has_baro = False
    b.refused_for = b.height_refused_for = 0
    b.last_residual = vec(0, 0, 0)


cdef void tie_to_delay(Filter* f) noexcept nogil:
    """A position taken from one fix is wrong by the velocity times the error of the delay."""
    cdef double speed
    cdef double (*p)[WIDTH]
    cdef int axis, j
    p = f.covariance
    for axis in range(2):
        speed = part(f.motion.velocity, axis)
        for j in range(STATES):
            p[axis][j] += speed * (p[DELAY][j] - p[POSITION_LEAD][j])
        for j in range(STATES):
            p[j][axis] += speed * (p[j][DELAY] - p[j][POSITION_LEAD])


cdef void align(Bank* b, const Reading* r) noexcept nogil:
    """Collect fixes until they give an acceleration to compare with the accelerometer's."""
    cdef bint by_velocity = not isnan(r.velocity.x)
    cdef Anchor* a = b.anchors
    cdef Motion* m = &b.filters[0].motion
    cdef double lead = r.ahead - b.filters[0].delay, time = b.time + lead, span, noise
    cdef Vec measured, reckoned
    if b.anchored == 0 or by_velocity != b.anchors_are_velocities:
        b.anchored, b.anchors_are_velocities = 0, by_velocity
        b.once = b.twice = vec(0, 0, 0)
    if b.anchored and not by_velocity and time - a[0].time > 0.1:
        measured = level_if_unknown(minus(r.position, a[0].measured))
        m.velocity = scaled(measured, 1 / (time - a[0].time))
    elif not by_velocity:
        m.velocity = vec(0, 0, 0)
    elif isnan(r.velocity.z):
        m.velocity.z = 0
    forget(&b.filters[0], VELOCITY, 3, 0)
    relocate(b, r, True)
    if b.anchored and time - a[b.anchored - 1].time < ALIGNMENT_SPAN:
        return
    a[b.anchored].time = time
    a[b.anchored].measured = r.velocity if by_velocity else r.position
    a[b.anchored].reckoned = b.once if by_velocity else plus(b.twice, b.once, lead)
    b.anchored += 1
    if b.anchored < (2 if by_velocity else 3):
        return
    span = time - a[0].time
    if by_velocity:
        measured, reckoned = slope(a, True), slope(a, False)
        noise = 2 * r.velocity_noise.x / squared(span)
    else:
        measured = scaled(minus(slope(a + 1, True), slope(a, True)), 2 / span)
        reckoned = minus(slope(a + 1, False), slope(a, False))
        noise = 96 * b.receiver_variance.x / squared(squared(span))
    measured = scaled(level_if_unknown(measured), squared(MANOEUVRE) / (squared(MANOEUVRE) + noise))
    if not by_velocity:
        m.velocity = plus(m.velocity, measured, span / 2)
    measured.z += GRAVITY
    branch(b, reckoned, measured, min(0.01 + noise / squared(GRAVITY), 0.25))


cdef inline Vec level_if_unknown(Vec a) noexcept nogil:
    return vec(a.x, a.y, 0 if isnan(a.z) else a.z)


cdef inline Vec slope(const Anchor* a, bint measured) noexcept nogil:
    cdef Vec change = (
        minus(a[1].measured, a[0].measured) if measured else minus(a[1].reckoned, a[0].reckoned)
    )
    return scaled(change, 1 / (a[1].time - a[0].time))


cdef void branch(Bank* b, Vec reckoned, Vec force, double tilt_variance) noexcept nogil:
    """Lay the IMU's specific force on the receiver's. That leaves one angle: try it all round."""
    cdef Filter* f = &b.filters[0]
    cdef Vec axis = unit(force)
    cdef bint by_compass = b.has_field and b.time - b.compass_at < 2
    cdef Quat turn = shortest_turn(reckoned, force)
    cdef int k, i, j
    if by_compass:
        turn = product(turn_to_north(b, rotated(turn, b.field), axis), turn)
    turn_world(f, turn)
    forget(f, ATTITUDE, 3, tilt_variance)
    for i in range(3):
        for j in range(3):
            f.covariance[ATTITUDE + i][ATTITUDE + j] += (
                squared(M_PI / HYPOTHESES) * part(axis, i) * part(axis, j)
            )
    cdef double bias_variance = 4 * f.covariance[GYRO_BIAS + 2][GYRO_BIAS + 2]  # small after a rest
    forget(f, GYRO_BIAS, 3, min(bias_variance, squared(GYRO_BIAS_SIGMA)))
    forget(f, ACCEL_BIAS, 3, squared(ACCEL_BIAS_SIGMA))
    forget(f, COMPASS_OFFSET, 1, squared(b.tuning.declination_sigma))
    f.motion.accel_bias = vec(0, 0, 0)
    f.compass_offset = f.score = 0
    f.follows_compass = False
    for k in range(1, HYPOTHESES):
        b.filters[k] = f[0]
        turn_world(&b.filters[k], rotation(scaled(axis, 2 * M_PI * k / HYPOTHESES)))
    f.follows_compass = b.has_heading = by_compass
    b.phase, b.size, b.misfit = AIDED, HYPOTHESES, 0


cdef Quat turn_to_north(const Bank* b, Vec field, Vec axis) noexcept nogil:
    """The turn about an axis that best lays the field on the Earth's."""
    cdef Quat turn, best
    cdef Vec tried
    cdef double cost, least = INFINITY
    cdef int k
    for k in range(180):
        turn = rotation(scaled(axis, k * M_PI / 90))
        tried = rotated(turn, field)
        cost = squared(heading_error(b, tried))
        if not isnan(b.dip):
            cost += squared(atan2(-tried.z, hypot(tried.x, tried.y)) - b.dip)
        if k == 0 or cost < least:
            best, least = turn, cost
    return best


ctypedef struct Misses:  # in σ², the worst axis of each
    double position, height, velocity
    Vec residual


cdef Misses correct(const Bank* b, Filter* f, const Reading* r) noexcept nogil:
    """Update one hypothesis with a fix."""
    cdef Motion* m = &f.motion
    cdef Sensitivity h[6]
    cdef double residual[6]
    cdef double noise[6]
    cdef double variance[6]
    cdef double distance[6]
    cdef double lead = r.ahead - f.delay + f.position_lead
    cdef double gate = squared(b.tuning.gate), excess, volume = 1
    cdef Vec arm = times(&m.to_world, b.tuning.lever)
    cdef Vec swing = times(&m.to_world, cross(minus(b.gyro, m.gyro_bias), b.tuning.lever))
    cdef Vec mean_velocity = plus(m.velocity, m.acceleration, lead / 2)
    cdef Vec place = plus(plus(m.position, arm, 1), mean_velocity, lead)
    cdef Vec speed = plus(plus(m.velocity, swing, 1), m.acceleration, r.velocity_ahead - f.delay)
    cdef Misses misses
    cdef int i
    misses.residual = minus(r.position, place)
    for i in range(3):
        h[i], h[3 + i] = reads(POSITION + i), reads(VELOCITY + i)
        also_reads(&h[i], DELAY, -part(m.velocity, i))
        also_reads(&h[i], POSITION_LEAD, part(m.velocity, i))
        also_reads(&h[3 + i], DELAY, -part(m.acceleration, i))
        residual[i], noise[i] = part(misses.residual, i), part(r.position_noise, i)
        residual[3 + i] = part(r.velocity, i) - part(speed, i)
        noise[3 + i] = part(r.velocity_noise, i)
    for i in range(6):
        variance[i] = predicted_variance(f, &h[i]) + noise[i]
        distance[i] = 0 if isnan(residual[i]) else squared(residual[i]) / variance[i]
    misses.position, misses.height = max(distance[0], distance[1]), distance[2]
    misses.velocity = max(distance[3], distance[4], distance[5])
    for i in range(5, -1, -1):
        if isnan(residual[i]):
            continue
        # A wild position is all but ignored. A wild velocity keeps a bounded pull, because it
        # more often means that the attitude is wrong.
        excess = (
            sqrt(misses.velocity / gate) if i > 2
            else misses.height / gate if i == 2
            else misses.position / gate
        )
        observe(f, &h[i], residual[i], noise[i] + variance[i] * max(excess - 1, 0.0))
        f.score -= 0.5 * min(distance[i], 2 * gate)
        volume *= variance[i]
    if b.size > 1:
        f.score -= 0.5 * log(volume)
    fold(f)
    return misses


cdef void correct_all(Bank* b, const Reading* r, double dt) noexcept nogil:
    """Update the bank, and watch for a lasting disagreement."""
    cdef double gate = squared(b.tuning.gate)
    cdef bint has_velocity = not isnan(r.velocity.x)
    cdef Misses misses = correct(b, &b.filters[0], r)
    cdef Vec change
    cdef int k
    if b.size > 1:
        for k in range(1, b.size):
            correct(b, &b.filters[k], r)
        for k in range(b.size):
            b.filters[k].score *= 1 - blend(dt, SCORE_MEMORY)
        prune(b)
    change = minus(misses.residual, b.last_residual)
    b.last_residual = misses.residual
    b.corrections += 1
    b.scatter += max(0.03, 1.0 / b.corrections) * (
        min(0.25 * (squared(change.x) + squared(change.y)), 9 * r.position_noise.x) - b.scatter
    )
    dt = min(dt, 1.0)  # one fix after a dropout is not a lasting disagreement
    b.counts.outlier += misses.position > gate
    b.refused_for = b.refused_for + dt if misses.position > gate else 0
    b.height_refused_for = b.height_refused_for + dt if misses.height > gate else 0
    b.misfit += blend(min(dt, 0.4), 2.0) * ((misses.velocity > gate) - b.misfit)
    b.doubt *= 1 - blend(dt, 30.0)
    if b.misfit > DIVERGED and b.doubt < 0.5:
        loosen(b, r)
    elif b.misfit > DIVERGED or (
        b.refused_for > PATIENCE and not has_velocity and b.time - b.reset_at < 10 * PATIENCE
    ):
        realign(b)
    elif b.refused_for > PATIENCE:
        b.counts.resets += 1
        b.reset_at, b.moved = b.time, True
        relocate(b, r, not has_velocity)
    elif b.height_refused_for > PATIENCE:
        b.counts.resets += 1
        relocate(b, r, False)


cdef void loosen(Bank* b, const Reading* r) noexcept nogil:
    """The first remedy, enough after a glitch or a clipped IMU: keep the attitude, but doubt it."""
    cdef int k
    b.counts.resets += 1
    b.doubt, b.misfit = b.doubt + 1, DIVERGED / 2
    for k in range(b.size):
        forget(&b.filters[k], ATTITUDE, 3, squared(0.2))
    relocate(b, r, True)


cdef void realign(Bank* b) noexcept nogil:
    """Give up the attitude, and the calibration that a wrong one has spoiled."""
    cdef Filter* f = &b.filters[0]
    b.counts.resets += 1
    b.phase, b.size, b.anchored, b.has_field = ALIGNING, 1, 0, False
    b.compass_at = -INFINITY
    b.doubt += 1
    f.motion.gyro_bias = vec(0, 0, 0)
    forget(f, GYRO_BIAS, 3, squared(GYRO_BIAS_SIGMA))
    forget_delays(f, &b.tuning)
