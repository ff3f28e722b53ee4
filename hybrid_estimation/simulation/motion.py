"""A smooth motion in three dimensions, with the attitude that flying it takes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from hybrid_estimation.flight.arrays import Floats, Ints, to_seconds
from hybrid_estimation.flight.geodesy import Origin
from hybrid_estimation.simulation.path import MODE_NAMES, STEP, Path

GRAVITY = np.array([0.0, 0.0, 9.80665])

_SMOOTHING = 0.25  # s; an airframe cannot follow anything quicker
_MARGIN = 30  # points added at each end, so that delayed sensors have a past to read
_HEIGHT_WANDER = 1.5  # m
_HEIGHT_SMOOTHING = 4.0  # s
_ANGLE_OF_ATTACK = 0.05  # rad
_ROTOR_DRAG = 0.25  # 1/s


@dataclass(frozen=True)
class Truth:
    """What really happened, in the frame of ``origin``."""

    stamps: Ints
    position: Floats
    velocity: Floats
    attitude: Floats  # w, x, y, z: body to world
    mode: NDArray[np.str_]
    origin: Origin | None

    @property
    def t(self) -> Floats:
        """Seconds on the log's clock."""
        return to_seconds(self.stamps)


class Motion:
    """The state at any time since the start of a path."""

    def __init__(self, path: Path, wind: tuple[float, float], rng: np.random.Generator) -> None:
        self.duration = path.duration
        self._path, self._wind = path, np.array([*wind, 0.0])
        level = np.pad(path.position, [(_MARGIN, _MARGIN), (0, 0)], "reflect", reflect_type="odd")
        level = gaussian_filter1d(level, _SMOOTHING / STEP, axis=0, mode="nearest", truncate=6)
        width = _HEIGHT_SMOOTHING / STEP
        height = gaussian_filter1d(rng.normal(size=len(level)), width, truncate=6)
        height = (height - height[_MARGIN]) * _HEIGHT_WANDER * np.sqrt(2 * np.sqrt(np.pi) * width)
        times = (np.arange(len(level)) - _MARGIN) * STEP
        self.position = make_interp_spline(times, np.column_stack([level, height]), k=5)
        self.velocity = self.position.derivative()
        self._acceleration = self.velocity.derivative()

    def attitude(self, t: Floats) -> Rotation:
        """A wing banks so that it does not slip; a multirotor leans its thrust."""
        force, air = self._acceleration(t) + GRAVITY, self.velocity(t) - self._wind
        facing = self._path.facing
        if facing is None:
            left = _unit(np.cross(force, air))
            forward = _unit(air) + _ANGLE_OF_ATTACK * np.cross(_unit(air), left)
        else:
            thrust = force + _ROTOR_DRAG * air * [1, 1, 0]
            left = _unit(np.cross(thrust, [np.cos(facing), np.sin(facing), 0]))
            forward = np.cross(left, thrust)
        forward = _unit(forward)
        up = np.cross(forward, left)
        yaw, pitch = np.arctan2(forward[:, 1], forward[:, 0]), -np.arcsin(forward[:, 2])
        roll = np.arctan2(left[:, 2], up[:, 2])
        return Rotation.from_euler("xyz", np.column_stack([roll, pitch, yaw]))

    def mode(self, t: Floats) -> NDArray[np.str_]:
        """The name of the manoeuvre."""
        rows = np.clip(np.ceil(t / STEP - 1e-6).astype(int), 0, len(self._path.modes) - 1)
        return np.array(MODE_NAMES)[self._path.modes[rows]]


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
