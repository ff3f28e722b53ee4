"""The navigation kernel against a textbook filter: dense matrices, every sample, joint updates."""

import numpy as np
import pytest
from fusion_cases import flown
from scipy.spatial.transform import Rotation

from benchmarks.fusion_accuracy import between, rotations
from hybrid_estimation.flight.samples import Fixes
from hybrid_estimation.fusion.feeds import SENSORS, Feeds
from hybrid_estimation.fusion.order import in_arrival_order
from hybrid_estimation.fusion.tuning import tuning_of
from hybrid_estimation.kernels.navigation import Navigator, Sensor
from hybrid_estimation.settings.fusion import FusionSettings

P, V, A, BG, BA = (slice(k, k + 3) for k in range(0, 15, 3))
BARO, COMPASS, DELAY, LEAD = range(15, 19)
WALKS = np.array([0] * 9 + [5e-5] * 3 + [1e-3] * 3 + [0.3, 1e-3, 3e-4, 0])


def skew(v):
    return np.cross(np.eye(3), v)


class Textbook:
    def __init__(self, attitude, states, covariance):
        self.turn, self.x, self.covariance = rotations(attitude), states, covariance

    def predict(self, gyro, accel, dt, vibration):
        x = self.x
        half = Rotation.from_rotvec((gyro - x[BG]) * dt / 2)
        middle = (self.turn * half).as_matrix()
        force = middle @ (accel - x[BA])
        acceleration = force - [0, 0, 9.80665]
        x[P] += x[V] * dt + acceleration * dt**2 / 2
        x[V] += acceleration * dt
        self.turn = self.turn * half * half
        f = np.zeros((19, 19))
        f[P, V], f[V, A], f[V, BA], f[A, BG] = np.eye(3), -skew(force), -middle, -middle
        step = np.eye(19) + f * dt + f @ f * dt**2 / 2
        density = WALKS**2
        density[V], density[A] = 0.05**2 + vibration * dt, 0.002**2 + 0.003**2 * gyro @ gyro
        self.covariance = step @ self.covariance @ step.T + np.diag(density * dt)
        return acceleration

    def correct(self, position, velocity, ahead, acceleration, jitter):
        x = self.x
        h = np.eye(6, 19)
        h[P, DELAY], h[P, LEAD], h[V, DELAY] = -x[V], x[V], -acceleration
        lead = ahead - x[DELAY] + x[LEAD]
        place = x[P] + x[V] * lead + acceleration * lead**2 / 2
        speed = x[V] + acceleration * (ahead - x[DELAY])
        noise = np.square([1.5, 1.5, 3, 0.15, 0.15, 0.3]) + np.repeat([0, jitter**2], 3)
        gain = self.covariance @ h.T @ np.linalg.inv(h @ self.covariance @ h.T + np.diag(noise))
        error = gain @ np.concatenate([position - place, velocity - speed])
        self.covariance = (np.eye(19) - gain @ h) @ self.covariance
        self.turn, error[A] = Rotation.from_rotvec(error[A]) * self.turn, 0
        x += error


def test_agrees_with_a_textbook_filter_through_a_turn():
    log = between(flown().log, 0, 58)
    log = type(log)("IMU and GNSS", log.imu, log.fixes, log.velocities)
    settings = FusionSettings()
    navigator, feeds, snapshots = Navigator(tuning_of(settings)), Feeds(settings), []
    for samples in in_arrival_order(log):
        if navigator.add(SENSORS[type(samples)], *feeds.convert(samples)):
            navigator.collect()
            snapshots.append(navigator.leader())
    assert navigator.status()["hypotheses"] == 1

    first = 200
    plain, imu, row = Textbook(*snapshots[first][1:]), log.imu, 1
    vibration, smooth, smoother = 0.0, np.zeros(3), np.zeros(3)
    for k in range(first, len(snapshots)):
        while imu.stamps[row] <= snapshots[k][0]:
            jolt = np.mean((imu.accel[row] - imu.accel[row - 1]) ** 2) / 2
            vibration += (jolt - vibration) * 0.01 / 0.21
            if k > first:
                smooth += (
                    plain.predict(imu.gyro[row], imu.accel[row], 0.01, vibration) - smooth
                ) / 7
                smoother += (smooth - smoother) / 7
            row += 1
        if k > first:
            ahead = (log.fixes.stamps[k] - snapshots[k][0]) / 1e9
            measured = log.fixes.position[k], log.velocities.velocity[k]
            plain.correct(*measured, ahead, smooth, 0.02 * np.linalg.norm(smoother))

    _, attitude, states, covariance = snapshots[-1]
    sigmas = np.sqrt(np.diag(plain.covariance))
    assert np.all(np.abs(states - plain.x) <= 0.05 * sigmas)
    assert (rotations(attitude) * plain.turn.inv()).magnitude() < 0.05 * sigmas[A].min()
    assert np.all(np.abs(covariance - plain.covariance) <= 0.02 * np.outer(sigmas, sigmas))


@pytest.mark.parametrize(
    ("sensor", "shapes"),
    [
        (Sensor.IMU, [(3, 3), (4, 3)]),
        (Sensor.IMU, [(4, 3), (4, 2)]),
        (Sensor.IMU, [(4, 3)]),
        (Sensor.FIXES, [(4, 3), (4, 4)]),
        (Sensor.MAG, [(4, 3), (4, 3)]),
        (9, [(4, 3)]),
    ],
)
def test_refuses_arrays_of_the_wrong_shape(sensor, shapes):
    navigator = Navigator(tuning_of(FusionSettings()))
    with pytest.raises(ValueError, match=r"sensor|rows|array"):
        navigator.add(sensor, np.arange(4), *map(np.zeros, shapes))


def test_takes_empty_batches():
    settings = FusionSettings()
    empty = Fixes(np.zeros(0, dtype=np.int64), np.zeros((0, 3)), np.zeros((0, 3)), True)
    assert Navigator(tuning_of(settings)).add(Sensor.FIXES, *Feeds(settings).convert(empty)) == 0
