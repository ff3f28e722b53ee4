"""The local frame about a geodetic origin.

x and y are an azimuthal equidistant map (east and north at the origin) and z is height above the
origin. Near the origin that is ENU; unlike a tangent plane, it keeps level flight level.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hybrid_estimation.errors import InputError
from hybrid_estimation.flight.arrays import Floats

if TYPE_CHECKING:
    from pyproj import Geod


@dataclass(frozen=True)
class Origin:
    """Latitude and longitude in degrees on WGS 84, and height in metres."""

    latitude: float
    longitude: float
    altitude: float = 0.0

    def __post_init__(self) -> None:
        if not (
            abs(self.latitude) <= 90 and abs(self.longitude) <= 360 and abs(self.altitude) < 1e6
        ):
            raise InputError(f"{self} is not a place on Earth")

    def to_local(self, geodetic: ArrayLike) -> Floats:
        """Rows of ``x, y, z`` from rows of ``latitude, longitude, altitude``."""
        points = np.asarray(geodetic, dtype=np.float64)
        bearing, _, distance = self._geodesics(points)
        east, north = distance * np.sin(bearing), distance * np.cos(bearing)
        return np.stack([east, north, points[..., 2] - self.altitude], axis=-1)

    def to_geodetic(self, local: ArrayLike) -> Floats:
        """Rows of ``latitude, longitude, altitude`` from rows of ``x, y, z``."""
        x, y, z = np.moveaxis(np.asarray(local, dtype=np.float64), -1, 0)
        longitude, latitude, _ = _solve(
            _ellipsoid().fwd,
            np.full_like(x, self.longitude),
            np.full_like(x, self.latitude),
            np.degrees(np.arctan2(x, y)),
            np.hypot(x, y),
        )
        return np.stack([latitude, longitude, z + self.altitude], axis=-1)

    def convergence(self, geodetic: ArrayLike) -> Floats:
        """The anticlockwise angle (rad) that turns true ENU vectors there into this frame."""
        bearing, back_bearing, _ = self._geodesics(np.asarray(geodetic, dtype=np.float64))
        return np.asarray((back_bearing - bearing) % (2 * np.pi) - np.pi)

    def _geodesics(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        latitude, longitude = points[..., 0], points[..., 1]
        bearing, back_bearing, distance = _solve(
            _ellipsoid().inv,
            np.full_like(latitude, self.longitude),
            np.full_like(latitude, self.latitude),
            longitude,
            latitude,
        )
        return np.radians(bearing), np.radians(back_bearing), np.asarray(distance)


def turned(vectors: Floats, angle: ArrayLike) -> Floats:
    """Vectors turned anticlockwise about z by ``angle`` radians."""
    cos, sin = np.cos(angle), np.sin(angle)
    result = vectors.copy()
    result[..., 0] = cos * vectors[..., 0] - sin * vectors[..., 1]
    result[..., 1] = sin * vectors[..., 0] + cos * vectors[..., 1]
    return result


def _solve(problem: Callable[..., Any], *columns: Floats) -> Floats:
    """pyproj reads an array of one number as a scalar, which numpy deprecates."""
    shape = np.shape(columns[0])
    arguments = [
        column.item() if column.size == 1 else column for column in map(np.asarray, columns)
    ]
    return np.reshape(problem(*arguments), (3, *shape))


@cache
def _ellipsoid() -> Geod:
    from pyproj import Geod  # slow to import, and local tracks never need it

    return Geod(ellps="WGS84")
