# One track point for each fix: fused if the filter is running, else the fix as it came.

cdef double LEAP = 200.0  # m; a longer step that no speed explains begins a new segment
cdef double SUSPECT = 0.2  # recent share of outlying velocities at which the fix is the better
cdef double UNTRUSTED = 2.0  # recent remedies at which the same holds


cdef void add_fix(Stream* s, Fix fix) noexcept nogil:
    cdef Verdict verdict = screen(s, &s.fix_clock, fix.stamp)
    if verdict == JUMPED:
        queue_held_fix(s)
        verdict = screen(s, &s.fix_clock, fix.stamp)
    if verdict == HOLD:
        s.held_fix = fix
    elif verdict == FOLLOWS:
        queue_fix(s, &fix)


cdef void queue_held_fix(Stream* s) noexcept nogil:
    release(s, True)
    s.held_fix.after_jump = True
    queue_fix(s, &s.held_fix)


cdef void queue_fix(Stream* s, const Fix* fix) noexcept nogil:
    if s.end_fix - s.first_fix == WAITING:
        release(s, True)
    s.fixes[s.end_fix & (WAITING - 1)] = fix[0]
    s.end_fix += 1
    release(s, False)


cdef void release(Stream* s, bint at_once) noexcept nogil:
    """Turn the waiting fixes into points, as far as the IMU and the velocities have arrived."""
    cdef Fix* fix
    cdef Point point
    cdef bint fused
    while s.first_fix < s.end_fix:
        fix = &s.fixes[s.first_fix & (WAITING - 1)]
        if not at_once and must_wait(s, fix):
            return
        pair(s, fix)
        point, fused = fix.point, False
        if can_fuse(s, fix):
            fused = fuse_fix(s, fix, &point)
        if s.first_fix:
            s.segment += leaps(s, fix, fused) or fix.after_jump or fix.epoch != s.last_fix.epoch
        s.last_fix = fix[0]
        s.last_fix.point = point
        s.first_fix += 1
        emit(s, fix.stamp, &point)


cdef inline bint must_wait(Stream* s, const Fix* fix) noexcept nogil:
    cdef Queue* q = &s.velocities
    cdef double imu_ahead = seconds(s.last_imu.stamp, fix.stamp)
    if s.running and imu_ahead < 0 and seconds(s.fix_clock.last, s.last_imu.stamp) <= IMU_SILENCE:
        return True
    if q.first < q.end and seconds(fix.stamp, q.clock.last) <= VELOCITY_LEAD:
        return False
    if s.first_fix + 1 < s.end_fix or (s.running and imu_ahead > VELOCITY_WAIT):
        return False
    return s.paired or q.first < q.end or (s.running and s.bank.phase == UNAIDED)


cdef void pair(Stream* s, Fix* fix) noexcept nogil:
    """Give a fix the velocity that the receiver measured with it."""
    cdef Queue* q = &s.velocities
    cdef Quat to_map
    cdef double climb
    s.paired = False
    while q.first < q.end and seconds(front(q).stamp, fix.stamp) <= VELOCITY_LEAD:
        if seconds(fix.stamp, front(q).stamp) <= VELOCITY_WAIT:
            fix.point.velocity, fix.point.velocity_variance = front(q).value, front(q).extra
            fix.velocity_lead, s.paired = seconds(front(q).stamp, fix.stamp), True
        q.first += 1
        if s.paired and fix.velocity_lead >= 0:
            break
    if s.paired and fix.convergence != 0:
        to_map = rotation(vec(0, 0, fix.convergence))
        climb = fix.point.velocity.z
        fix.point.velocity = rotated(to_map, level_if_unknown(fix.point.velocity))
        fix.point.velocity.z = climb


cdef inline bint can_fuse(Stream* s, const Fix* fix) noexcept nogil:
    if not s.running or seconds(fix.stamp, s.started_at) < VELOCITY_WAIT:
        return False
    if seconds(fix.stamp, s.last_imu.stamp) > IMU_SILENCE:
        return False
    if not 0 < s.last_period <= s.bank.tuning.slowest_imu_period:
        return False
    s.counts.late += fix.stamp < s.bank_at
    return fix.stamp >= s.bank_at


cdef bint fuse_fix(Stream* s, const Fix* fix, Point* point) noexcept nogil:
    """Correct the bank, and replace the point by its state at the fix's stamp if that is sound."""
    cdef Motion then
    cdef Step last
    cdef double age
    cdef int64_t k
    if fix.stamp > s.queued_to:
        coast(s, fix.stamp)
    catch_up(s, fix.stamp - nanoseconds(s.bank.filters[0].delay))
    take_fix(&s.bank, fix, seconds(fix.stamp, s.bank_at))
    s.present = s.bank.filters[0]
    k = project(s, &s.present.motion, s.next_step, fix.stamp)
    spread(&s.present)
    then, last = s.present.motion, step_at(s, k - 1)[0]
    if k > s.next_step or s.bank_at > s.started_at:  # the next sample is the future: use the last
        reckon(&then, &last, seconds(fix.stamp, last.stamp))
    project(s, &s.present.motion, k, s.queued_to)
    settle_present(s)
    if s.bank.phase == AIDED and s.bank.doubt <= UNTRUSTED and s.bank.misfit <= SUSPECT:
        describe(s, &then, point)
        return True
    if not isnan(point.velocity.x):  # allow for the delay, so that the track does not step
        age = s.present.delay - s.present.position_lead
        point.position = plus(point.position, level_if_unknown(point.velocity), age)
    return False


cdef void describe(const Stream* s, const Motion* m, Point* point) noexcept nogil:
    cdef double v[MOVING]
    cdef double speed_squared = squared(m.velocity.x) + squared(m.velocity.y)
    cdef Matrix airframe = matrix(product(m.attitude, s.bank.tuning.mounting))
    honest_variances(s, &s.present, v)
    point.position, point.velocity = m.position, m.velocity
    point.position_variance, point.velocity_variance = vec(v[0], v[1], v[2]), vec(v[3], v[4], v[5])
    point.bank = -atan2(airframe.z.y, airframe.z.z)
    point.turn_rate = NAN
    if speed_squared > max(squared(SLOWEST_COURSE), 4 * (v[VELOCITY] + v[VELOCITY + 1])):
        point.turn_rate = cross(m.velocity, m.smooth_acceleration).z / speed_squared
    if not s.bank.has_height and not s.bank.has_baro:
        point.position.z = point.position_variance.z = NAN
        point.velocity.z = point.velocity_variance.z = NAN


cdef bint leaps(Stream* s, const Fix* fix, bint fused) noexcept nogil:
    """Whether the position has jumped since the last point."""
    cdef Vec step = minus(fix.point.position, s.last_fix.point.position)
    cdef double distance = sqrt(squared(step.x) + squared(step.y))
    cdef double dt = max(seconds(fix.stamp, s.last_fix.stamp), s.fix_clock.period, 1e-3)
    cdef double plausible = 100 + 10 * s.usual_speed
    cdef double gain = max(0.1, 1.0 / s.first_fix)
    cdef bint leapt = s.first_fix > 1 and distance > LEAP + plausible * dt
    s.usual_speed += gain * (min(distance / dt, plausible) - s.usual_speed)
    if fused:
        return s.bank.moved
    return leapt


cdef inline void emit(Stream* s, int64_t stamp, const Point* point) noexcept nogil:
    s.points[s.point_count].stamp, s.points[s.point_count].segment = stamp, s.segment
    s.points[s.point_count].point = point[0]
    s.point_count += 1


cdef void finish(Stream* s) noexcept nogil:
    """No more samples will come: believe a last step forward, and wait for nothing."""
    cdef Clock* clock = &s.imu_clock
    if clock.holding and 0 < seconds(clock.held, clock.last) <= IMU_SILENCE:
        believe_held(clock)
        take_imu(s, &s.held_imu)
    clock = &s.velocities.clock
    if clock.holding and clock.held > clock.last:
        believe_held(clock)
        enqueue(&s.velocities, s.velocities.held)
    clock = &s.fix_clock
    if clock.holding and clock.held > clock.last:
        believe_held(clock)
        queue_held_fix(s)
    release(s, True)
