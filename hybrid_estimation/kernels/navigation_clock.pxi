# One sensor's stamps: which to believe, and where its clock jumps.

cdef enum Verdict:
    FOLLOWS  # use this sample; a held one was a stray
    HOLD  # keep it until the next shows whether the clock jumped
    JUMPED  # the held sample begins a new stretch: use it, then ask again about this one
    STALE  # repeated, or slightly out of order

cdef double REORDERING = 1.0  # s; a longer step back is a jump
cdef double FIRST_STEP = 3600.0  # s; the longest that is believed before the period is known
cdef int64_t LARGEST_STAMP = 4_500_000_000_000_000_000  # so that differences cannot overflow

ctypedef struct Clock:
    double gap, gap_periods  # a longer step than both of these is held
    int64_t last, held
    int64_t seen
    bint holding
    double period  # s; 0 until known


cdef inline double seconds(int64_t later, int64_t earlier) noexcept nogil:
    return 1e-9 * (later - earlier)


cdef inline int64_t nanoseconds(double duration) noexcept nogil:
    return <int64_t>(1e9 * duration)


cdef inline Verdict judge(Clock* c, int64_t stamp) noexcept nogil:
    if not -LARGEST_STAMP < stamp < LARGEST_STAMP:
        return STALE
    if c.seen == 0:
        c.last, c.seen = stamp, 1
        return FOLLOWS
    cdef double dt = seconds(stamp, c.last)
    if 0 < dt <= (max(c.gap, c.gap_periods * c.period) if c.period > 0 else FIRST_STEP):
        note_step(c, dt)
        c.last, c.holding = stamp, False
        return FOLLOWS
    if c.holding and stamp > c.held and (c.held > c.last or dt <= 0):
        believe_held(c)
        return JUMPED
    if -REORDERING <= dt <= 0 or (c.holding and stamp == c.held):
        return STALE
    c.held, c.holding = stamp, True
    return HOLD


cdef inline void believe_held(Clock* c) noexcept nogil:
    if c.held > c.last and c.period > 0:
        note_step(c, seconds(c.held, c.last))  # so that a lasting slower rate becomes the usual
    elif c.held < c.last:
        c.period, c.seen = 0, 1
    c.last, c.holding = c.held, False


cdef inline void note_step(Clock* c, double dt) noexcept nogil:
    """Follow the mean step. No one step counts for more than ten, so dropouts barely move it."""
    if c.period > 0:
        dt = min(dt, 10 * c.period)
    c.period += (dt - c.period) * (1.0 / c.seen if c.seen < 20 else 0.05)
    c.seen += 1
