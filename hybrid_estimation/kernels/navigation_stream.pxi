# Sensors in any order of arrival, track points out.
#
# The bank runs behind the IMU: up to the moment that the latest fix describes, or HORIZON behind
# if that is later. Samples wait in queues until it reaches their stamps, so the result does not
# depend on which sensor's message came first. Dead reckoning carries its state to the present.

cdef enum:
    STEPS = 8192  # queue lengths are powers of two
    READINGS = 2048
    WAITING = 256

cdef double HORIZON = 1.0  # s
cdef double REFRESH = 0.25  # s; without fixes, how often the present catches up with the bank
cdef double IMU_SILENCE = 1.5  # s that the filter coasts, and that fixes wait for the IMU
cdef double VELOCITY_WAIT = 0.1  # s; also how much older than its fix a velocity may be
cdef double VELOCITY_LEAD = 0.02  # s; how much newer
cdef double COAST_STEP = 0.02  # s
cdef double COAST_TURN = 0.3  # rad/√s
cdef double COAST_SPEED = 2.0  # m/s/√s
cdef double GYRO_SCALE_NOISE = 0.003  # √s
cdef double SLOWEST_COURSE = 1.0  # m/s; below it a turn rate means nothing

ctypedef struct Sample:
    int64_t stamp
    Vec value, extra

ctypedef struct Queue:  # of one slow sensor
    Clock clock
    Sample held
    Sample items[READINGS]
    int64_t first, end

ctypedef struct Output:
    int64_t stamp, segment
    Point point

ctypedef struct Stream:
    Bank bank
    Counts counts
    Queue baro, mag, velocities
    # The IMU.
    Clock imu_clock
    Sample held_imu, last_imu
    Step steps[STEPS]
    int64_t next_step, end_step  # the bank has taken the steps before next_step
    int64_t started_at, bank_at, queued_to, refreshed_at
    Vec mean_gyro, mean_accel
    double vibration, quiet_for, last_period
    bint running
    # The present: its motion is at the latest IMU sample, its covariance at the last refresh.
    Filter present
    double heading_spread
    double sigmas[4]
    # Fixes.
    Clock fix_clock
    Fix held_fix, last_fix
    Fix fixes[WAITING]
    int64_t first_fix, end_fix, segment
    double usual_speed
    bint paired
    # Results, until they are collected.
    Output* points
    Py_ssize_t point_count, point_room
    int64_t* row_stamps
    double* rows
    Py_ssize_t row_count


cdef inline Step* step_at(Stream* s, int64_t k) noexcept nogil:
    return &s.steps[k & (STEPS - 1)]


cdef inline Sample* front(Queue* q) noexcept nogil:
    return &q.items[q.first & (READINGS - 1)]


cdef inline Verdict screen(Stream* s, Clock* clock, int64_t stamp) noexcept nogil:
    """Judge a stamp, and count the sample that the verdict drops."""
    cdef bint was_holding = clock.holding
    cdef Verdict verdict = judge(clock, stamp)
    s.counts.out_of_order += verdict == STALE
    s.counts.stray_stamp += was_holding and (verdict == FOLLOWS or verdict == HOLD)
    return verdict


cdef void add_slow(Stream* s, Queue* q, Sample sample) noexcept nogil:
    cdef int64_t before = q.clock.last
    cdef Verdict verdict = screen(s, &q.clock, sample.stamp)
    if verdict == JUMPED:
        if q.held.stamp < before:
            q.first = q.end
        enqueue(q, q.held)
        verdict = screen(s, &q.clock, sample.stamp)
    if verdict == HOLD:
        q.held = sample
    elif verdict == FOLLOWS:
        enqueue(q, sample)


cdef inline void enqueue(Queue* q, Sample sample) noexcept nogil:
    q.items[q.end & (READINGS - 1)] = sample
    q.end += 1
    q.first = max(q.first, q.end - READINGS)


cdef inline void add_imu(Stream* s, Sample sample) noexcept nogil:
    cdef Verdict verdict = screen(s, &s.imu_clock, sample.stamp)
    if verdict == JUMPED:
        take_imu(s, &s.held_imu)
        verdict = screen(s, &s.imu_clock, sample.stamp)
    if verdict == HOLD:
        s.held_imu = sample
    elif verdict == FOLLOWS:
        take_imu(s, &sample)


cdef void take_imu(Stream* s, const Sample* sample) noexcept nogil:
    cdef double dt = seconds(sample.stamp, s.last_imu.stamp)
    cdef bint rate_is_known = s.imu_clock.seen > 5
    cdef bint too_slow = rate_is_known and s.imu_clock.period > s.bank.tuning.slowest_imu_period
    cdef bint broken = s.running and not 0 < dt <= IMU_SILENCE
    cdef Step step
    if broken or (s.running and sample.stamp <= s.queued_to):
        release(s, True)
        s.counts.resets += not too_slow
        s.running = False
    if too_slow:
        s.counts.slow_imu += 1
        s.running = False
        return
    step.gyro, step.accel, step.stamp = sample.value, sample.extra, sample.stamp
    if s.running:
        if dt > 2 * COAST_STEP:
            coast(s, sample.stamp - 1)
        step.dt = seconds(sample.stamp, s.queued_to)
        weigh(s, &step)
        queue_step(s, &step)
    else:
        start(&s.bank, &step, broken and dt > 0)
        s.running, s.next_step = True, s.end_step
        s.started_at = s.bank_at = s.queued_to = sample.stamp
        s.mean_gyro, s.mean_accel, s.vibration, s.quiet_for = step.gyro, step.accel, 0, 0
        refresh(s)
    s.last_imu, s.last_period = sample[0], s.imu_clock.period
    if s.first_fix < s.end_fix:
        release(s, False)
    if seconds(s.queued_to, s.refreshed_at) > REFRESH:
        catch_up(s, s.queued_to - nanoseconds(HORIZON))
        refresh(s)
    if s.rows != NULL:
        write_row(s)


cdef inline void weigh(Stream* s, Step* step) noexcept nogil:
    """Set a step's noise from the measured vibration, and see whether the IMU lies still."""
    cdef const Tuning* tuning = &s.bank.tuning
    cdef double dt = step.dt, gain = blend(dt, 0.2)
    cdef Vec jolt = minus(step.accel, s.last_imu.extra)
    cdef Vec wobble = minus(step.gyro, s.mean_gyro), shake = minus(step.accel, s.mean_accel)
    s.vibration += gain * (dot(jolt, jolt) * (1.0 / 6) - s.vibration)
    s.mean_gyro, s.mean_accel = plus(s.mean_gyro, wobble, gain), plus(s.mean_accel, shake, gain)
    step.speed_noise = (squared(tuning.accel_noise) + s.vibration * dt) * dt
    step.turn_noise = dt * (
        squared(tuning.gyro_noise) + squared(GYRO_SCALE_NOISE) * dot(step.gyro, step.gyro)
    )
    if dot(wobble, wobble) < 1e-3 and dot(shake, shake) < 0.25 and (
        dot(s.mean_gyro, s.mean_gyro) < 1e-3
    ):
        s.quiet_for += dt
    else:
        s.quiet_for = 0
    step.still = s.quiet_for > 1


cdef inline void queue_step(Stream* s, const Step* step) noexcept nogil:
    if s.end_step - s.next_step == STEPS:
        catch_up(s, step_at(s, s.next_step).stamp)
    step_at(s, s.end_step)[0] = step[0]
    s.end_step += 1
    s.queued_to = step.stamp
    reckon(&s.present.motion, step, step.dt)


cdef void coast(Stream* s, int64_t until) noexcept nogil:
    """Bridge a dropout of the IMU with its recent mean, at a cost in certainty."""
    cdef Step step
    step.gyro, step.accel, step.still = s.mean_gyro, s.mean_accel, False
    step.stamp = s.queued_to + nanoseconds(COAST_STEP)
    if s.queued_to == s.last_imu.stamp:
        step.stamp += nanoseconds(max(COAST_STEP, 3 * s.last_period))
    while step.stamp <= until:
        step.dt = seconds(step.stamp, s.queued_to)
        step.turn_noise = squared(COAST_TURN) * step.dt
        step.speed_noise = squared(COAST_SPEED) * step.dt
        queue_step(s, &step)
        step.stamp += nanoseconds(COAST_STEP)


cdef void catch_up(Stream* s, int64_t until) noexcept nogil:
    """Run the bank through the queued samples up to a stamp."""
    cdef Step* step
    while s.next_step < s.end_step and step_at(s, s.next_step).stamp <= until:
        step = step_at(s, s.next_step)
        advance(&s.bank, step)
        s.next_step += 1
        s.bank_at = step.stamp
        while is_due(s, &s.baro):
            take_height(&s.bank, front(&s.baro).value.x)
            s.baro.first += 1
        while is_due(s, &s.mag):
            take_field(&s.bank, front(&s.mag).value)
            s.mag.first += 1


cdef inline bint is_due(Stream* s, Queue* q) noexcept nogil:
    while q.first < q.end and front(q).stamp <= s.bank_at:
        if seconds(s.bank_at, front(q).stamp) < 2 * AIDING_STEP:
            return True
        s.counts.late += front(q).stamp > s.started_at
        q.first += 1
    return False


cdef int64_t project(Stream* s, Motion* motion, int64_t k, int64_t until) noexcept nogil:
    """Dead-reckon from queued step ``k`` to a stamp; return the first step not taken."""
    while k < s.end_step and step_at(s, k).stamp <= until:
        reckon(motion, step_at(s, k), step_at(s, k).dt)
        k += 1
    return k


cdef void refresh(Stream* s) noexcept nogil:
    """Derive the present from the bank anew."""
    s.present = s.bank.filters[0]
    project(s, &s.present.motion, s.next_step, s.queued_to)
    spread(&s.present)
    settle_present(s)


cdef void settle_present(Stream* s) noexcept nogil:
    """Note the uncertainty of a present that has just been derived."""
    cdef Motion* m = &s.present.motion
    cdef Sample* newest = &s.mag.items[(s.mag.end - 1) & (READINGS - 1)]
    cdef double variances[MOVING]
    cdef double miss
    s.refreshed_at, s.heading_spread = s.queued_to, heading_spread(&s.bank)
    if s.bank.phase != AIDED and not s.bank.has_heading and s.mag.first < s.mag.end:
        # The bank has not reached the compass yet, but the present need not wait for it.
        miss = heading_error(&s.bank, times(&m.to_world, newest.value))
        turn_world(&s.present, rotation(vec(0, 0, miss)))
    honest_variances(s, &s.present, variances)
    s.sigmas[0] = sqrt(0.5 * (variances[POSITION] + variances[POSITION + 1]))
    s.sigmas[1] = sqrt(0.5 * (variances[VELOCITY] + variances[VELOCITY + 1]))
    s.sigmas[2] = sqrt(0.5 * (variances[ATTITUDE] + variances[ATTITUDE + 1]))
    s.sigmas[3] = sqrt(variances[YAW])


cdef void honest_variances(const Stream* s, const Filter* f, double* variances) noexcept nogil:
    """The filter's variances, plus the errors that it has no state for."""
    cdef int i
    for i in range(MOVING):
        variances[i] = f.covariance[i][i]
    for i in range(3):  # a receiver's error drifts too slowly to average out
        variances[POSITION + i] += part(s.bank.receiver_variance, i)
    if s.bank.phase == UNAIDED:
        for i in range(2):
            variances[POSITION + i] += UNKNOWN_PLACE
            variances[VELOCITY + i] += squared(UNKNOWN_SPEED)
    if not s.bank.has_height and not s.bank.has_baro:
        variances[POSITION + 2] += UNKNOWN_PLACE
    variances[YAW] = min(variances[YAW] + s.heading_spread, max(variances[YAW], M_PI * M_PI / 3))


cdef enum:
    ROW = 14  # position, velocity, attitude and the four sigmas


cdef inline void read_present(const Stream* s, double* row) noexcept nogil:
    cdef const Motion* m = &s.present.motion
    cdef int i
    (<Vec*>row)[0], (<Vec*>row)[1] = m.position, m.velocity
    (<Quat*>(row + 6))[0] = product(m.attitude, s.bank.tuning.mounting)
    if not s.bank.placed:  # with nothing to measure it from, the aircraft stays at the origin
        row[0] = row[1] = 0
        row[2] *= s.bank.has_baro
    for i in range(4):
        row[10 + i] = s.sigmas[i]


cdef inline void write_row(Stream* s) noexcept nogil:
    s.row_stamps[s.row_count] = s.last_imu.stamp
    read_present(s, s.rows + ROW * s.row_count)
    s.row_count += 1
