"""Short stretches of flight in which the IMU can be held against the GNSS.

Over a few seconds, the specific force carried along by the gyroscope must equal the change of
velocity plus gravity, but for one unknown rotation. Wrong signs and units break that; right ones
yield the attitude, with no filter and no assumption that the nose points along the path.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hybrid_estimation.flight.arrays import Floats, to_seconds
from hybrid_estimation.flight.samples import Imu, SensorLog, rows_of
from hybrid_estimation.logs.checks.flown import flown_velocity, interpolated
from hybrid_estimation.logs.checks.timing import longest_run
from hybrid_estimation.sensors.fields import GRAVITY

_SECONDS, _STEPS_PER_SECOND = 6, 20
_MOST, _FEWEST = 32, 3
_GNSS_DELAYS = np.array([0.0, 0.1, 0.2, 0.3])  # s: the one that fits best counts
_SLOWEST_IMU = 15.0  # Hz


@dataclass(frozen=True)
class Manoeuvres:
    """The liveliest stretches of a log, n of them."""

    times: Floats  # (n, steps) s, in the middle of each step
    turns: Floats  # (n, steps, 3) the gyroscope, integrated over each step
    accel: Floats  # (n, steps, 3) the accelerometer, averaged over each step
    force: Floats  # (delays, n, seconds, 3) specific force in ENU; only gravity without GNSS

    def fit(self, gyro_scale: Floats, accel_scale: Floats) -> tuple[Floats, Floats]:
        """Each stretch's mismatch (m/s²) with the axes so scaled, and attitudes at ``times``."""
        from scipy.spatial.transform import Rotation  # slow to import, and few tables need it

        count, steps, _ = self.turns.shape
        halves = Rotation.from_rotvec((self.turns * gyro_scale).reshape(-1, 3) / 2).as_matrix()
        halves = halves.reshape(count, steps, 3, 3)
        carried, at_edge = np.empty_like(halves), np.eye(3)
        for step in range(steps):
            carried[:, step] = at_edge @ halves[:, step]
            at_edge = carried[:, step] @ halves[:, step]
        felt = np.einsum("nsij,nsj->nsi", carried, self.accel * accel_scale)
        felt = felt.reshape(count, _SECONDS, -1, 3).mean(axis=2)
        # Wahba's problem, for all stretches at once.
        left, _, right = np.linalg.svd(self.force.swapaxes(-1, -2) @ felt)
        left[..., 2] *= np.linalg.det(left @ right)[..., None]
        start = left @ right
        squares = ((felt @ start.swapaxes(-1, -2) - self.force) ** 2).sum(axis=-1).mean(axis=-1)
        delay = np.median(np.sqrt(squares), axis=1).argmin()
        return np.sqrt(squares[delay]), start[delay, :, None] @ carried

    def reads_degrees(self) -> bool:
        """Whether the gyroscope makes sense in deg/s, and none in rad/s."""
        rates = np.linalg.norm(self.turns, axis=2) * _STEPS_PER_SECOND
        if np.median(np.percentile(rates, 90, axis=1)) < 3:  # slow enough either way
            return False
        ones = np.ones(3)
        degrees, radians = (np.median(self.fit(unit, ones)[0]) for unit in (np.radians(ones), ones))
        return bool(degrees < 0.4 * radians)


def manoeuvres_of(log: SensorLog) -> Manoeuvres | None:
    """None if the IMU is absent, too slow or too brief."""
    if log.imu is None:
        return None
    imu: Imu = rows_of(log.imu, longest_run(log.imu.stamps))
    t = to_seconds(imu.stamps)
    if len(t) < _SLOWEST_IMU * _SECONDS or np.median(np.diff(t)) > 1 / _SLOWEST_IMU:
        return None
    starts = t[np.unique((t - t[0]) // (_SECONDS / 2), return_index=True)[1]]
    edges = starts[:, None] + np.linspace(0, _SECONDS, _SECONDS * _STEPS_PER_SECOND + 1)
    both = np.hstack([imu.gyro, imu.accel])
    areas = np.cumsum((both[1:] + both[:-1]) / 2 * np.diff(t)[:, None], axis=0)
    turns, pushes = np.split(np.diff(interpolated(t[1:], areas, edges), axis=1), 2, axis=2)
    reported = edges[:, ::_STEPS_PER_SECOND] + _GNSS_DELAYS[:, None, None]
    force = np.diff(_velocity(log, reported), axis=2)
    liveliness = np.linalg.norm(force.std(axis=2), axis=2).mean(axis=0)
    if log.fixes is None:
        liveliness = np.linalg.norm(turns, axis=2).sum(axis=1)
    usable = np.flatnonzero(np.isfinite(liveliness + turns.sum(axis=(1, 2))))
    if len(usable) < _FEWEST:
        return None
    lively = usable[np.argsort(-liveliness[usable], kind="stable")]
    lively = lively[liveliness[lively] >= 0.25 * liveliness[lively[_FEWEST - 1]]]
    chosen = lively[: int(np.clip(len(usable) // 3, _FEWEST, _MOST))]
    times = (edges[chosen, 1:] + edges[chosen, :-1]) / 2
    gravity = np.array([0.0, 0.0, GRAVITY])
    return Manoeuvres(
        times, turns[chosen], pushes[chosen] * _STEPS_PER_SECOND, force[:, chosen] + gravity
    )


def _velocity(log: SensorLog, at: Floats) -> Floats:
    """The receiver's velocity, else that of the positions, else none."""
    if log.fixes is None:
        return np.zeros((*at.shape, 3))
    velocity = flown_velocity(log.fixes, at.ravel()).reshape(*at.shape, 3)
    if log.velocities is not None:
        given = rows_of(log.velocities, longest_run(log.velocities.stamps))
        measured = interpolated(to_seconds(given.stamps), given.velocity, at)
        velocity = np.where(np.isnan(measured), velocity, measured)
    if np.isnan(velocity[..., 2]).all():
        velocity[..., 2] = 0
    return velocity
