"""Telling time on the ground from flight, hover included, one point at a time."""

from libc.math cimport INFINITY, M_PI, NAN, fabs, hypot, isfinite, isnan, remainder, sqrt

import numpy as np

WALKING = 3.0  # m/s; an aircraft that has never gone faster may only have been carried

cpdef enum Verdict:  # on a point, and on those before it that are still undecided
    UNDECIDED, FLYING, GROUNDED

cdef double CARRIED = WALKING
cdef double QUICK = 2.0, SLOW = 4.0  # s; two averages of the position, whose gap is a steady speed
cdef double STILL = 0.3  # m/s, for exact positions
cdef double STILL_AT_MOST = 1.5  # m/s, however noisy they are
cdef double SLOW_FLIGHT = 30.0  # s of unbroken movement that count as flight at any speed
cdef double RESTING = 0.05 * M_PI / 180  # only on the ground does the bank change less in a step
cdef double GROUND_BAND = 4.0  # m; how far a receiver's height wanders
cdef double WANDERING = 0.2  # m/s; how fast it does
cdef double FASTEST_CLIMB = 5.0  # m/s; a quicker change at a standstill is the receiver's own
cdef double STEADY = 1.5, STEADY_FOR = 10.0  # m and s; a new receiver's height is far off, and runs
cdef double SETTLED = 5.0  # s of stillness that count as ground before a flight, or at the end
cdef double LANDED = 20.0  # s, in mid-flight; a shorter stop near the ground is a low hover

cdef struct Axis:
    double last, step, quick, slow


cdef class GroundWatch:
    """Judges the points of one segment.

    A still aircraft is on the ground if its bank is frozen, if it has neither flown nor climbed
    yet, or if it is back at its lowest height. It is undecided until the stillness has lasted.
    """

    cdef Axis east, north
    cdef double t, still_since, moving_since, jitter, speed, bank, rocking
    cdef double last_height, height_jitter, height, ground, lowest, highest, level, level_since
    cdef bint has_flown, grounded, was_steady
    cdef int undecided

    def __cinit__(self):
        self.t = self.still_since = self.bank = self.rocking = self.height = self.level = NAN
        self.lowest, self.highest = INFINITY, -INFINITY

    def add(self, double t, position, double bank):
        """The verdict after one more point."""
        x, y, z = position
        return <int> self.judge(t, x, y, z, bank)

    def add_all(self, const double[:] t, const double[:, :] position, const double[:] bank):
        """The verdict after each of these points."""
        cdef Py_ssize_t i
        if not (t.shape[0] == position.shape[0] == bank.shape[0] and position.shape[1] == 3):
            raise ValueError("each time needs a position of three numbers, and a bank")
        cdef signed char[::1] verdicts = np.empty(t.shape[0], dtype=np.int8)
        with nogil:
            for i in range(t.shape[0]):
                verdicts[i] = self.judge(
                    t[i], position[i, 0], position[i, 1], position[i, 2], bank[i]
                )
        return np.asarray(verdicts)

    def finish(self):
        """The verdict on the points that are undecided when the data end."""
        return <int> (FLYING if self.t - self.still_since < SETTLED else GROUNDED)

    cdef Verdict judge(self, double t, double x, double y, double z, double bank) noexcept nogil:
        cdef double dt = t - self.t, patience
        self.t = t
        if not dt > 0:
            self.east, self.north = Axis(x, 0, x, x), Axis(y, 0, y, y)
            self.still_since = self.moving_since = t
            dt = 0
        cdef bint moving = self.moves(dt, x, y)
        self.follow_bank(dt, bank)
        if isfinite(z):
            self.follow_height(dt, z)
        if not moving:
            self.moving_since = t
        elif self.speed > CARRIED or t - self.moving_since > SLOW_FLIGHT:
            self.has_flown = True
        patience = LANDED if self.has_flown else SETTLED
        if moving or not self.could_be_ground():
            self.still_since, self.grounded = t, False
        elif self.grounded or (t - self.still_since >= patience and self.undecided >= 2):
            self.grounded, self.has_flown = True, False
        else:
            self.undecided += 1
            return UNDECIDED
        self.undecided = 0
        return GROUNDED if self.grounded else FLYING

    cdef bint could_be_ground(self) noexcept nogil:
        cdef double height = self.height, climb = GROUND_BAND
        if self.rocking < RESTING:
            return True
        if self.has_flown:
            return height < self.lowest + GROUND_BAND and height < self.highest - 2 * GROUND_BAND
        if isnan(self.rocking):  # the height is the only witness, and must say more
            climb += GROUND_BAND + self.height_jitter
        return not height > self.ground + climb

    cdef bint moves(self, double dt, double x, double y) noexcept nogil:
        cdef double jolt = hypot(follow(&self.east, dt, x), follow(&self.north, dt, y))
        self.jitter += dt / (dt + SLOW) * (jolt - self.jitter)
        self.speed = hypot(self.east.quick - self.east.slow, self.north.quick - self.north.slow)
        self.speed /= SLOW - QUICK
        return self.speed > min(STILL + 0.2 * self.jitter * sqrt(dt), STILL_AT_MOST)

    cdef void follow_bank(self, double dt, double bank) noexcept nogil:
        cdef double rocking = fabs(remainder(bank - self.bank, 2 * M_PI))
        self.bank = bank
        if isnan(self.rocking):
            self.rocking = rocking
        else:
            self.rocking += dt / (dt + QUICK) * (rocking - self.rocking)

    cdef void follow_height(self, double dt, double z) noexcept nogil:
        """The ground keeps up with a receiver that wanders or jumps, but not with a take-off."""
        cdef double step = z - self.last_height, reach = WANDERING * dt
        cdef double leap = GROUND_BAND + 3 * self.height_jitter + FASTEST_CLIMB * dt
        if isnan(self.height):
            self.height = self.ground = z
            step = 0
        if not self.has_flown and fabs(step) > leap:
            self.ground += step
            self.height += step
        else:
            self.height_jitter += dt / (dt + SLOW) * (fabs(step) - self.height_jitter)
        self.last_height = z
        self.height += dt / (dt + QUICK) * (z - self.height)
        if not fabs(self.height - self.level) < STEADY + self.height_jitter:
            self.level, self.level_since = self.height, self.t
        self.was_steady |= self.t - self.level_since >= STEADY_FOR
        if self.has_flown or self.rocking < RESTING or not (self.rocking > 0 or self.was_steady):
            self.ground = self.height
        elif self.grounded:
            self.ground += min(max(self.height - self.ground, -reach), reach)
            self.ground = min(self.ground, self.height + GROUND_BAND)
        if self.grounded:
            self.lowest = self.highest = self.ground
        self.lowest, self.highest = min(self.lowest, self.height), max(self.highest, self.height)


cdef inline double follow(Axis* axis, double dt, double place) noexcept nogil:
    """Move the averages on. Returns how much this step differs from the last."""
    cdef double jolt = place - axis.last - axis.step
    axis.last, axis.step = place, place - axis.last
    axis.quick += dt / (dt + QUICK) * (place - axis.quick)
    axis.slow += dt / (dt + SLOW) * (place - axis.slow)
    return jolt
