"""A weaving, climbing turn with closed-form motion, for the readers and adapters to recover."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from hybrid_estimation.flight.geodesy import Origin
from hybrid_estimation.flight.samples import Baro, Fixes, Imu, Mag, SensorLog, Velocities

G = 9.80665
NED = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])  # ENU to NED, and back
FRD = np.diag([1.0, -1, -1])  # FLU to FRD, and back
ZURICH = Origin(47.4, 8.5, 500.0)


@dataclass
class Turn:
    """Every quantity at every IMU sample. The slower sensors report at the rows ``slow``."""

    stamps: np.ndarray
    slow: np.ndarray
    origin: Origin
    local: np.ndarray
    place: np.ndarray
    velocity: np.ndarray
    attitude: Rotation
    gyro: np.ndarray
    accel: np.ndarray
    field: np.ndarray
    pressure: np.ndarray

    @cached_property
    def ned_attitude(self):
        return Rotation.from_matrix(NED @ self.attitude.as_matrix() @ FRD)

    @cached_property
    def course(self):
        return np.degrees(np.arctan2(*self.velocity[:, :2].T)) % 360

    @cached_property
    def speed(self):
        return np.hypot(*self.velocity[:, :2].T)

    def log(self):
        stamps, unknown = self.stamps[self.slow], np.full((len(self.slow), 3), np.nan)
        return SensorLog(
            "turn",
            Imu(self.stamps, self.gyro, self.accel),
            Fixes(stamps, self.place[self.slow], unknown, True),
            Velocities(stamps, self.velocity[self.slow], unknown),
            Baro(stamps, self.pressure[self.slow]),
            Mag(stamps, self.field[self.slow]),
        )


def climbing_turn(seconds=8, rate=50, origin=ZURICH, declination=3.5, dip=63):
    t = np.arange(seconds * rate) / rate

    def motion(t, order):
        """The path's derivative of that order: two circles added, and a slow rise and fall."""
        circles = sum(r * (1j * w) ** order * np.exp(1j * w * t) for r, w in ((90, 0.22), (4, 0.9)))
        height = 40 * 0.05**order * np.sin(0.05 * t + order * np.pi / 2)
        return np.column_stack([circles.real, circles.imag, height])

    def attitude(t):
        nose, lift = motion(t, 1), motion(t, 2) + np.array([0, 0, G])
        left = np.cross(lift, nose)
        axes = np.stack([nose, left, np.cross(nose, left)], axis=2)
        return Rotation.from_matrix(axes / np.linalg.norm(axes, axis=1, keepdims=True))

    local, body = motion(t, 0), attitude(t)
    d, i = np.radians([declination, dip])
    field = 48e-6 * np.array([np.cos(i) * np.sin(d), np.cos(i) * np.cos(d), -np.sin(i)])
    return Turn(
        stamps=100 * 10**9 + np.arange(len(t)) * (10**9 // rate),
        slow=np.arange(0, len(t), rate // 5),
        origin=origin,
        local=local,
        place=origin.to_geodetic(local),
        velocity=motion(t, 1),
        attitude=body,
        gyro=(attitude(t - 1e-4).inv() * attitude(t + 1e-4)).as_rotvec() / 2e-4,
        accel=body.inv().apply(motion(t, 2) + np.array([0, 0, G])),
        field=body.inv().apply(field),
        pressure=101_325 * (1 - (origin.altitude + local[:, 2]) / 44_330.77) ** 5.25588,
    )


def turn_of(flight):
    """A simulated flight in the same shape, with its sensors' noise, for the encoders."""
    log, truth = flight.log, flight.truth_at(flight.log.imu.stamps)

    def held(samples, name):
        return getattr(samples, name)[np.searchsorted(samples.stamps, truth.stamps, "right") - 1]

    return Turn(
        stamps=100 * 10**9 + truth.stamps,
        slow=np.searchsorted(truth.stamps, log.fixes.stamps),
        origin=flight.origin,
        local=truth.position,
        place=held(log.fixes, "position"),
        velocity=held(log.velocities, "velocity"),
        attitude=Rotation.from_quat(np.roll(truth.attitude, -1, 1)),
        gyro=log.imu.gyro,
        accel=log.imu.accel,
        field=held(log.mag, "field"),
        pressure=held(log.baro, "pressure"),
    )


def assert_recovered(log, turn, parts="imu fixes velocities baro mag"):
    """The log holds these parts of the turn, as finely as the coarsest format keeps them."""
    truth = turn.log()
    checks = {
        "imu": {"gyro": 1e-3, "accel": 1e-2},
        "fixes": {"position": np.array([1e-7, 1e-7, 0.011])},
        "velocities": {"velocity": 0.02},
        "baro": {"pressure": 0.1},
        "mag": {"field": 1e-7},
    }
    for part in parts.split():
        read, true = getattr(log, part), getattr(truth, part)
        assert np.array_equal(read.stamps, true.stamps), part
        for name, tolerance in checks[part].items():
            close = np.abs(getattr(read, name) - getattr(true, name)) <= tolerance
            if part == "velocities" and np.isnan(read.velocity[:, 2]).all():
                close = close[:, :2]
            assert close.all(), name


def assert_estimate_recovered(odometry, turn):
    rows = np.searchsorted(turn.stamps, odometry.stamps)
    assert np.array_equal(rows, turn.slow)
    place = odometry.origin.to_geodetic(odometry.position)
    assert np.abs(turn.origin.to_local(place) - turn.local[rows]).max() < 0.05
    assert np.abs(odometry.velocity - turn.velocity[rows]).max() < 0.02
    error = Rotation.from_quat(np.roll(odometry.attitude, -1, 1)) * turn.attitude[rows].inv()
    assert error.magnitude().max() < 1e-3
