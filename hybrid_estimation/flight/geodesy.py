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
from hybrid_estimation.flight.arrays import Bools, Floats

if TYPE_CHECKING:
    from pyproj import Geod

LARGEST_DEGREES = np.array([90.0, 360.0])  # of latitude and longitude
LARGEST_ALTITUDE = 1e5  # m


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
        return self.locate(geodetic)[0]

    def to_geodetic(self, local: ArrayLike) -> Floats:
        """Rows of ``latitude, longitude, altitude`` from rows of ``x, y, z``."""
        # A copy, because numpy 1.26 rounds the arctan2 of views by where they lie in memory.
        x, y, z = np.moveaxis(np.asarray(local, dtype=np.float64), -1, 0).copy()
        places = np.empty((*x.shape, 3))
        places[..., 1], places[..., 0], _ = self._solve(
            _ellipsoid().fwd, np.degrees(np.arctan2(x, y)), np.hypot(x, y)
        )
        places[..., 2] = z + self.altitude
        return places

    def convergence(self, geodetic: ArrayLike) -> Floats:
        """The anticlockwise angle (rad) that turns true ENU vectors there into this frame."""
        return self.locate(geodetic)[1]

    def locate(self, geodetic: ArrayLike) -> tuple[Floats, Floats]:
        """``to_local`` and ``convergence`` for the price of one."""
        points = np.asarray(geodetic, dtype=np.float64)
        bearing, back_bearing, distance = self._solve(
            _ellipsoid().inv, points[..., 1], points[..., 0]
        )
        local, angle = np.empty(points.shape), np.radians(bearing)
        local[..., 0], local[..., 1] = distance * np.sin(angle), distance * np.cos(angle)
        local[..., 2] = points[..., 2] - self.altitude
        turn = np.radians((back_bearing - bearing) % 360 - 180)
        return local, np.reshape(turn, points.shape[:-1])

    def _solve(self, problem: Callable[..., Any], first: Floats, second: Floats) -> Any:
        """One point goes in as plain numbers: that is quicker, and pyproj wants it so."""
        if first.size == 1:
            return problem(self.longitude, self.latitude, first.item(), second.item())
        here = np.full_like(first, self.longitude), np.full_like(first, self.latitude)
        return problem(*here, first, second)


def on_map(geodetic: Floats) -> Bools:
    """Which rows have a latitude and longitude. A receiver that has none yet reports 0°, 0°."""
    degrees = np.abs(geodetic[:, :2])
    return np.asarray((degrees <= LARGEST_DEGREES).all(axis=1) & degrees.any(axis=1))


def on_earth(geodetic: Floats) -> Bools:
    """Which rows have an altitude too."""
    return on_map(geodetic) & (np.abs(geodetic[:, 2]) <= LARGEST_ALTITUDE)


def turned(vectors: Floats, angle: ArrayLike) -> Floats:
    """Vectors turned anticlockwise about z by ``angle`` radians."""
    cos, sin = np.cos(angle), np.sin(angle)
    result = vectors.copy()
    result[..., 0] = cos * vectors[..., 0] - sin * vectors[..., 1]
    result[..., 1] = sin * vectors[..., 0] + cos * vectors[..., 1]
    return result


@cache
def _ellipsoid() -> Geod:
    from pyproj import Geod  # slow to import, and local tracks never need it

    return Geod(ellps="WGS84")
