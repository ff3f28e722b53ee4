# Vectors and rotations. Quaternions are w, x, y, z and turn the body into the world.

ctypedef struct Vec:
    double x, y, z

ctypedef struct Quat:
    double w, x, y, z

ctypedef struct Matrix:
    Vec x, y, z  # rows


cdef inline double squared(double a) noexcept nogil:
    return a * a


cdef inline double wrapped(double angle) noexcept nogil:
    return angle - 2 * M_PI * floor(angle / (2 * M_PI) + 0.5)


cdef inline double blend(double dt, double time_constant) noexcept nogil:
    """The gain of a first-order low-pass filter."""
    return dt / (dt + time_constant)


cdef inline Vec vec(double x, double y, double z) noexcept nogil:
    cdef Vec v
    v.x, v.y, v.z = x, y, z
    return v


cdef inline Vec plus(Vec a, Vec b, double scale) noexcept nogil:
    """a + scale * b"""
    return vec(a.x + scale * b.x, a.y + scale * b.y, a.z + scale * b.z)


cdef inline Vec minus(Vec a, Vec b) noexcept nogil:
    return vec(a.x - b.x, a.y - b.y, a.z - b.z)


cdef inline Vec scaled(Vec a, double scale) noexcept nogil:
    return vec(scale * a.x, scale * a.y, scale * a.z)


cdef inline Vec towards(Vec a, Vec b, double share) noexcept nogil:
    return plus(a, minus(b, a), share)


cdef inline double dot(Vec a, Vec b) noexcept nogil:
    return a.x * b.x + a.y * b.y + a.z * b.z


cdef inline Vec cross(Vec a, Vec b) noexcept nogil:
    return vec(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


cdef inline double length(Vec a) noexcept nogil:
    return sqrt(dot(a, a))


cdef inline double part(Vec a, int axis) noexcept nogil:
    return a.x if axis == 0 else a.y if axis == 1 else a.z


cdef inline Vec unit(Vec a) noexcept nogil:
    """The direction of a vector; up if it has none."""
    cdef double size = length(a)
    return scaled(a, 1 / size) if size > 0 else vec(0, 0, 1)


cdef inline Vec times(const Matrix* m, Vec a) noexcept nogil:
    return vec(dot(m.x, a), dot(m.y, a), dot(m.z, a))


cdef inline Quat product(Quat a, Quat b) noexcept nogil:
    cdef Quat q
    q.w = a.w * b.w - a.x * b.x - a.y * b.y - a.z * b.z
    q.x = a.w * b.x + a.x * b.w + a.y * b.z - a.z * b.y
    q.y = a.w * b.y - a.x * b.z + a.y * b.w + a.z * b.x
    q.z = a.w * b.z + a.x * b.y - a.y * b.x + a.z * b.w
    return q


cdef inline Quat inverse(Quat q) noexcept nogil:
    q.x, q.y, q.z = -q.x, -q.y, -q.z
    return q


cdef inline Quat normalised(Quat q) noexcept nogil:
    cdef double scale = 1 / sqrt(q.w * q.w + q.x * q.x + q.y * q.y + q.z * q.z)
    q.w, q.x, q.y, q.z = scale * q.w, scale * q.x, scale * q.y, scale * q.z
    return q


cdef inline Quat rotation(Vec turn) noexcept nogil:
    """The quaternion of a rotation vector."""
    cdef double a = dot(turn, turn), scale
    cdef Quat q
    if a < 0.01:  # the series is exact to 1e-12 here, and most IMU steps are this small
        q.w = 1 + a * (-1.0 / 8 + a * (1.0 / 384 - a * (1.0 / 46080)))
        scale = 0.5 + a * (-1.0 / 48 + a * (1.0 / 3840))
    else:
        a = sqrt(a)
        q.w, scale = cos(0.5 * a), sin(0.5 * a) / a
    q.x, q.y, q.z = scale * turn.x, scale * turn.y, scale * turn.z
    return q


cdef inline Matrix matrix(Quat q) noexcept nogil:
    cdef Matrix m
    cdef double w = q.w, x = q.x, y = q.y, z = q.z
    m.x = vec(1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y))
    m.y = vec(2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x))
    m.z = vec(2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y))
    return m


cdef inline Vec rotated(Quat q, Vec a) noexcept nogil:
    cdef Matrix m = matrix(q)
    return times(&m, a)


cdef Quat shortest_turn(Vec source, Vec target) noexcept nogil:
    """The least rotation that lays one direction on another."""
    cdef Vec a = unit(source), b = unit(target), axis = cross(a, b)
    if dot(axis, axis) < 1e-18:  # parallel or opposite: any perpendicular serves
        axis = cross(a, vec(0, 1, 0) if fabs(a.y) < 0.9 else vec(1, 0, 0))
    return rotation(scaled(unit(axis), atan2(length(cross(a, b)), dot(a, b))))


cdef inline double angle_between(Quat a, Quat b) noexcept nogil:
    return 2 * acos(min(1.0, fabs(a.w * b.w + a.x * b.x + a.y * b.y + a.z * b.z)))
