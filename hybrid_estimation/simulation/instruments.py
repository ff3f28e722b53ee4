"""What a small aircraft's sensors report of a motion, faults included."""

from __future__ import annotations

import math

import numpy as np
from scipy.signal import lfilter

from hybrid_estimation.flight.arrays import NS_PER_S, Floats, Ints
from hybrid_estimation.flight.geodesy import Origin, turned
from hybrid_estimation.flight.magnetism import field_direction
from hybrid_estimation.flight.samples import Baro, Fixes, Imu, Mag, SensorLog, Velocities
from hybrid_estimation.settings.simulation import SimulationSettings
from hybrid_estimation.simulation.motion import GRAVITY, Motion

_VERTICAL = np.array([1.0, 1.0, 2.0])  # a receiver's error on each axis, relative to horizontal
_SLOW_RATE = 10.0  # Hz, of barometer and compass
_FIELD_STRENGTH = 48e-6  # T


class Instruments:
    """The sensors of one flight. Stamps count from its start."""

    def __init__(
        self, motion: Motion, origin: Origin, settings: SimulationSettings, rng: np.random.Generator
    ) -> None:
        self._motion, self._origin, self._settings, self._rng = motion, origin, settings, rng

    def record(self, name: str) -> SensorLog:
        """Everything that the settings ask for."""
        if self._settings.fixes_only:
            return SensorLog(name, fixes=self._gnss(2.0, 3.0, 0.0, drift_share=0.0)[0])
        fixes, velocities = self._gnss(5.0, 1.0, 0.15, drift_share=0.9)
        return SensorLog(name, self._imu(), fixes, velocities, self._baro(), self._mag())

    def _imu(self) -> Imu:
        """Means over each sample's interval, with bias, scale error, noise and vibration."""
        rate = self._settings.imu_rate
        stamps, t = self._clock(rate)
        edges = np.concatenate([[-1 / rate], t])
        attitude = self._motion.attitude(edges)
        turn = (attitude[:-1].inv() * attitude[1:]).as_rotvec()
        force = np.diff(self._motion.velocity(edges), axis=0) * rate + GRAVITY
        force = attitude[1:].apply(force, inverse=True)
        force += np.cross(turn / 2, force)  # into the body's axes at mid-interval
        normal, shape = self._rng.normal, force.shape
        gyro = turn * rate * normal(1, 0.002, 3) + normal(0, 0.003, 3)
        gyro += self._drift(t, 3e-4, 300) + normal(0, 5e-4 * math.sqrt(rate), shape)
        accel = force * normal(1, 0.002, 3) + normal(0, 0.05, 3)
        accel += self._drift(t, 0.01, 300) + normal(0, 0.01 * math.sqrt(rate), shape)
        propeller = np.cumsum(normal(2 * np.pi * 0.37, 0.05, len(t)))  # aliased below Nyquist
        shake = np.sin(propeller[:, None] + self._rng.uniform(0, 2 * np.pi, 3))
        return Imu(stamps, gyro + 0.01 * shake, accel + 0.8 * shake)

    def _gnss(
        self, rate: float, noise: float, delay: float, drift_share: float
    ) -> tuple[Fixes, Velocities]:
        """The arguments are defaults. ``drift_share`` of the error's variance is slow."""
        settings, normal = self._settings, self._rng.normal
        noise = noise if settings.gnss_noise is None else settings.gnss_noise
        stamps, t = self._clock(settings.gnss_rate or rate)
        t = t - (delay if settings.gnss_delay is None else settings.gnss_delay)
        shape, ones = (len(t), 3), np.ones((len(t), 1))
        error = self._drift(t, math.sqrt(drift_share), 60)
        error += normal(0, math.sqrt(1 - drift_share), shape)
        position = self._motion.position(t) + noise * _VERTICAL * error
        velocity = self._motion.velocity(t) + _VERTICAL * (
            self._drift(t, 0.04, 2) + normal(0, 0.07, shape)
        )
        if settings.geodetic:
            position = self._origin.to_geodetic(position)
            velocity = turned(velocity, -self._origin.convergence(position))
        return (
            Fixes(stamps, position, ones * (noise * _VERTICAL) ** 2, settings.geodetic),
            Velocities(stamps, velocity, ones * (0.08 * _VERTICAL) ** 2),
        )

    def _baro(self) -> Baro:
        stamps, t = self._clock(_SLOW_RATE)
        weather = self._rng.normal(0, 30) + self._drift(t, 2, 300)[:, 0]
        height = self._origin.altitude + self._motion.position(t)[:, 2] + weather
        height += self._rng.normal(0, 0.3, len(t))
        return Baro(stamps, 101325 * (1 - height / 44330.8) ** 5.25588)

    def _mag(self) -> Mag:
        stamps, t = self._clock(_SLOW_RATE)
        declination, dip = field_direction(self._origin.latitude, self._origin.longitude, 0)
        if math.isnan(dip):  # no magnetic model: a dipole on the Earth's axis
            declination, dip = 0.0, math.atan(2 * math.tan(math.radians(self._origin.latitude)))
        declination *= self._settings.geodetic
        earth = [math.sin(declination), math.cos(declination), -math.tan(dip)]
        field = self._motion.attitude(t).apply(np.multiply(earth, math.cos(dip)), inverse=True)
        field += self._rng.normal(0, 0.01, 3) + self._rng.normal(0, 0.005, field.shape)
        return Mag(stamps, _FIELD_STRENGTH * field)

    def _clock(self, rate: float) -> tuple[Ints, Floats]:
        count = math.floor(self._motion.duration * rate + 1e-9) + 1
        stamps = np.rint(np.arange(count) * (NS_PER_S / rate)).astype(np.int64)
        return stamps, stamps / NS_PER_S

    def _drift(self, t: Floats, sigma: float, time_constant: float) -> Floats:
        """Three stationary first-order Gauss-Markov processes."""
        keep = math.exp(-(t[-1] - t[0]) / max(len(t) - 1, 1) / time_constant)
        kicks = self._rng.normal(0, sigma, (len(t), 3))
        kicks[1:] *= math.sqrt(1 - keep**2)
        return lfilter([1.0], [1.0, -keep], kicks, axis=0)
