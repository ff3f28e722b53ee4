"""Inertial navigation aided by GNSS, barometer and compass, from samples to track points."""

import numpy as np

from libc.math cimport (
    INFINITY, M_PI, NAN, acos, atan2, cos, exp, fabs, floor, hypot, isnan, log, pow, sin, sqrt,
)
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcpy, memset

from hybrid_estimation.kernels.wide cimport flattened_int

include "navigation_algebra.pxi"
include "navigation_clock.pxi"
include "navigation_filter.pxi"
include "navigation_bank.pxi"
include "navigation_fixes.pxi"
include "navigation_stream.pxi"
include "navigation_points.pxi"

cpdef enum Sensor:  # in the order in which samples with one stamp are taken
    VELOCITIES, FIXES, BARO, MAG, IMU

cdef enum:
    SENSORS = 5
    POINT = 14  # the doubles of a Point

# The columns of each sensor's two arrays. A fix is a Point, then its convergence, declination,
# dip and epoch. The barometer and the compass have no second array.
cdef int[SENSORS][2] WIDTHS = [[3, 3], [POINT, 4], [1, 0], [3, 0], [3, 3]]

cdef double LONG_GAP = 30.0  # s
cdef double LONG_GAP_PERIODS = 20.0

ctypedef struct Table:  # one sensor's samples
    const int64_t* stamps
    const double* first
    const double* second
    Py_ssize_t size, next


cdef inline Vec vec_at(const double* values) noexcept nogil:
    return vec(values[0], values[1], values[2])


cdef inline double within(double value, double limit) noexcept nogil:
    return value if fabs(value) < limit else NAN


cdef inline Vec variances_of(Vec given) noexcept nogil:
    """Zero, negative and absurd variances all mean that none is known."""
    return vec(
        within(given.x, 1e12) if given.x > 0 else NAN,
        within(given.y, 1e12) if given.y > 0 else NAN,
        within(given.z, 1e12) if given.z > 0 else NAN,
    )


cdef inline void feed(Stream* s, int sensor, Table* table) noexcept nogil:
    """Pass on a table's next sample, unless its values are impossible."""
    cdef const double* first = table.first + WIDTHS[sensor][0] * table.next
    cdef const double* second = table.second + WIDTHS[sensor][1] * table.next
    cdef Sample sample
    cdef Fix fix
    cdef double size
    sample.stamp = table.stamps[table.next]
    table.next += 1
    if sensor == IMU:
        sample.value, sample.extra = vec_at(first), vec_at(second)
        if dot(sample.value, sample.value) < 1e4 and dot(sample.extra, sample.extra) < 4e6:
            add_imu(s, sample)
            return
    elif sensor == FIXES:
        memcpy(&fix.point, first, sizeof(Point))
        if fabs(fix.point.position.x) < 1e9 and fabs(fix.point.position.y) < 1e9:
            fix.point.position.z = within(fix.point.position.z, 1e9)
            fix.point.position_variance = variances_of(fix.point.position_variance)
            fix.convergence, fix.declination, fix.dip = second[0], second[1], second[2]
            fix.epoch, fix.stamp, fix.velocity_lead = second[3], sample.stamp, 0
            fix.after_jump = False
            add_fix(s, fix)
            return
    elif sensor == VELOCITIES:
        sample.value = vec(first[0], first[1], within(first[2], 1e4))
        sample.extra = variances_of(vec_at(second))
        if fabs(first[0]) < 1e4 and fabs(first[1]) < 1e4:
            add_slow(s, &s.velocities, sample)
            release(s, False)
            return
    elif sensor == BARO:
        if 2e3 < first[0] < 1.2e5:  # height in the standard atmosphere
            size = 44330.8 * (1 - pow(first[0] / 101325, 0.190263))
            sample.value = sample.extra = vec(size, 0, 0)
            add_slow(s, &s.baro, sample)
            return
    else:
        size = length(vec_at(first))
        if 0 < size < INFINITY:
            sample.value = sample.extra = scaled(vec_at(first), 1 / size)
            add_slow(s, &s.mag, sample)
            return
    s.counts.unusable += 1


cdef inline int64_t arrival(const Table* table) noexcept nogil:
    """When the next sample came, as far as stamps tell: a stray one came with its neighbours."""
    cdef Py_ssize_t k = table.next
    cdef int64_t own = table.stamps[k], after = table.stamps[min(k + 1, table.size - 1)]
    cdef int64_t before = table.stamps[k - 1] if k else min(own, after)
    if k + 1 == table.size or after < before:
        return own
    return max(before, min(own, after))


cdef void feed_merged(Stream* s, Table* tables, int64_t* order) noexcept nogil:
    """Interleave the sensors by stamp. One whose clock steps back waits for the others to.

    With no stream to feed, note each sample's sensor in ``order``.
    """
    cdef int64_t due[SENSORS]
    cdef int64_t passes[SENSORS]
    cdef int64_t was
    cdef int k, first
    for k in range(SENSORS):
        passes[k] = 0
        due[k] = arrival(&tables[k]) if tables[k].size else 0
    while True:
        first = -1
        for k in range(SENSORS):
            if tables[k].next < tables[k].size and (
                first < 0
                or passes[k] < passes[first]
                or (passes[k] == passes[first] and due[k] < due[first])
            ):
                first = k
        if first < 0:
            return
        if s != NULL:
            feed(s, first, &tables[first])
        else:
            order[0] = first
            order += 1
            tables[first].next += 1
        if tables[first].next < tables[first].size:
            was, due[first] = due[first], arrival(&tables[first])
            passes[first] += <double>due[first] < <double>was - 1e9 * REORDERING


cdef Table table_of(
    int sensor, const int64_t[::1] stamps, const double[:, ::1] first, const double[:, ::1] second
) except *:
    cdef Table table
    if not 0 <= sensor < SENSORS:
        raise ValueError(f"there is no sensor {sensor}")
    if stamps is None or first is None or (second is None) != (WIDTHS[sensor][1] == 0):
        raise ValueError("an array is missing or not needed")
    table.size, table.next = stamps.shape[0], 0
    if first.shape[0] != table.size or first.shape[1] != WIDTHS[sensor][0] or (
        second is not None
        and (second.shape[0] != table.size or second.shape[1] != WIDTHS[sensor][1])
    ):
        raise ValueError(f"expected {table.size} rows of {WIDTHS[sensor][0]} values, one per stamp")
    table.stamps, table.first = &stamps[0], &first[0, 0]
    table.second = table.first if second is None else &second[0, 0]
    return table


def arrival_order(dict stamps):
    """The sensor of each sample, in the order in which ``Navigator.add_log`` takes them."""
    cdef Table tables[SENSORS]
    cdef const int64_t[::1] view
    memset(tables, 0, sizeof(tables))
    for sensor, view in stamps.items():
        if view is None or not 0 <= sensor < SENSORS:
            raise ValueError(f"there are no stamps of sensor {sensor}")
        tables[<int>sensor].stamps, tables[<int>sensor].size = &view[0], view.shape[0]
    order = np.empty(sum(map(len, stamps.values())), dtype=np.int64)
    cdef int64_t[::1] order_view = order
    with nogil:
        feed_merged(NULL, tables, &order_view[0])
    return order


cdef class Navigator:
    """The navigation filter with its queues. One thread may use it at a time."""

    cdef Stream* stream
    cdef bint busy

    def __cinit__(self, Tuning tuning):
        cdef Stream* s = <Stream*>calloc(1, sizeof(Stream))
        if s == NULL:
            raise MemoryError
        self.stream = s
        s.bank.tuning, s.bank.counts = tuning, &s.counts
        s.imu_clock.gap, s.imu_clock.gap_periods = 0.02, 5
        s.baro.clock.gap_periods = s.mag.clock.gap_periods = 5
        s.fix_clock.gap, s.fix_clock.gap_periods = LONG_GAP, LONG_GAP_PERIODS
        s.velocities.clock = s.fix_clock

    def __dealloc__(self):
        if self.stream != NULL:
            free(self.stream.points)
        free(self.stream)

    cdef int begin(self, Py_ssize_t fixes) except -1:
        """Claim the stream, with room for the points that this many new fixes can release."""
        cdef Stream* s = self.stream
        cdef Py_ssize_t room = s.point_count + fixes + WAITING + 1
        cdef Output* points
        if self.busy:
            raise RuntimeError("another thread is using this filter")
        if room > s.point_room:
            points = <Output*>realloc(s.points, 2 * room * sizeof(Output))
            if points == NULL:
                raise MemoryError
            s.points, s.point_room = points, 2 * room
        self.busy = True
        return 0

    def add(self, int sensor, const int64_t[::1] stamps, const double[:, ::1] first,
            const double[:, ::1] second=None):
        """Take one sensor's samples; return the number of points that await collection."""
        cdef Table table = table_of(sensor, stamps, first, second)
        self.begin(table.size if sensor == FIXES else 0)
        with nogil:
            while table.next < table.size:
                feed(self.stream, sensor, &table)
        self.busy = False
        return self.stream.point_count

    def add_log(self, dict sensors, bint with_rows):
        """Take several sensors' samples in order of time, then finish.

        Returns the stamps and the states after each IMU sample, if ``with_rows``.
        """
        cdef Stream* s = self.stream
        cdef Table tables[SENSORS]
        memset(tables, 0, sizeof(tables))
        for sensor, (stamps, first, second) in sensors.items():
            table = table_of(sensor, stamps, first, second)
            tables[<int>sensor] = table
        room = tables[<int>IMU].size + 1 if with_rows else 1
        row_stamps, rows = np.empty(room, dtype=np.int64), np.empty((room, ROW))
        cdef int64_t[::1] stamp_view = row_stamps
        cdef double[:, ::1] row_view = rows
        self.begin(tables[<int>FIXES].size)
        s.row_stamps, s.row_count = &stamp_view[0], 0
        if with_rows:
            s.rows = &row_view[0, 0]
        with nogil:
            feed_merged(s, tables, NULL)
            finish(s)
        s.rows, self.busy = NULL, False
        return row_stamps[: s.row_count], rows[: s.row_count]

    def finish(self):
        """Release the fixes that still wait for other samples."""
        self.begin(0)
        with nogil:
            finish(self.stream)
        self.busy = False

    def collect(self):
        """The points since the last call: rows of stamp and segment, and rows of 14 values."""
        cdef Stream* s = self.stream
        cdef Py_ssize_t k
        labels = np.empty((s.point_count, 2), dtype=np.int64)
        values = np.empty((s.point_count, POINT))
        cdef int64_t[:, ::1] label_view = labels
        cdef double[:, ::1] value_view = values
        self.begin(0)
        for k in range(label_view.shape[0]):
            label_view[k, 0], label_view[k, 1] = s.points[k].stamp, s.points[k].segment
            memcpy(&value_view[k, 0], &s.points[k].point, sizeof(Point))
        s.point_count, self.busy = 0, False
        return labels, values

    def state(self):
        """The stamp, 19 values and the covariance at the latest IMU sample, or None.

        The values are position, velocity, attitude, the airframe's rate, and the two biases.
        """
        cdef Stream* s = self.stream
        cdef Filter now = s.present
        cdef double variances[MOVING]
        cdef int i, j
        if not s.running or s.last_period == 0:
            return None
        values, covariance = np.empty(19), np.empty((MOVING, MOVING))
        cdef double[::1] row = values
        cdef double[:, ::1] view = covariance
        read_present(s, &row[0])
        (<Vec*>&row[10])[0] = rotated(
            inverse(s.bank.tuning.mounting), minus(s.last_imu.value, now.motion.gyro_bias)
        )
        (<Vec*>&row[13])[0], (<Vec*>&row[16])[0] = now.motion.gyro_bias, now.motion.accel_bias
        spread(&now)
        honest_variances(s, &now, variances)
        for i in range(MOVING):
            for j in range(MOVING):
                view[i, j] = variances[i] if i == j else now.covariance[i][j]
        return s.queued_to, values, covariance

    def leader(self):
        """The leading filter where it stands, behind the IMU: stamp, attitude, states, covariance.

        The states are in the covariance's order, with zeros for the attitude's error.
        """
        cdef Filter f = self.stream.bank.filters[0]
        cdef Motion* m = &f.motion
        spread(&f)
        vectors = [m.position, m.velocity, vec(0, 0, 0), m.gyro_bias, m.accel_bias]
        states = [value for vector in vectors for value in vector.values()]
        states += f.baro_offset, f.compass_offset, f.delay, f.position_lead
        attitude = m.attitude.w, m.attitude.x, m.attitude.y, m.attitude.z
        covariance = np.array(f.covariance)[:, :STATES]
        return self.stream.bank_at, np.array(attitude), np.array(states), covariance

    def status(self):
        """Counters, calibration and what is observed, by name."""
        cdef Stream* s = self.stream
        cdef Bank* b = &s.bank
        return dict(
            s.counts,
            running=s.running,
            aided=s.running and b.phase == AIDED and b.time - b.fix_at < OUTAGE,
            trusted=b.doubt <= UNTRUSTED,
            has_height=b.time - b.height_at < OUTAGE,
            heading_sigma=s.sigmas[3],
            hypotheses=b.size,
            delay=b.filters[0].delay - b.filters[0].position_lead,
            compass_offset=b.filters[0].compass_offset,
        )
