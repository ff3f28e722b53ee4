"""The direction of the Earth's magnetic field."""

from __future__ import annotations

import math
from functools import lru_cache
from importlib.util import find_spec

from hybrid_estimation.flight.arrays import NS_PER_S

_MODEL_YEARS = (2010.0, 2029.99)
_UNDATED_YEAR = 2025.0  # for clocks that count from boot; declination moves about 0.1° a year
_NS_PER_YEAR = 365.25 * 86400 * NS_PER_S


def has_magnetic_model() -> bool:
    """Whether pygeomag is installed. rosdep has no key for it, so a ROS system may lack it."""
    return find_spec("pygeomag") is not None


def field_direction(latitude: float, longitude: float, stamp: int) -> tuple[float, float]:
    """Declination (east positive) and dip (down positive) in radians; NaN without the model."""
    if not has_magnetic_model():
        return math.nan, math.nan
    year = 1970 + stamp / _NS_PER_YEAR
    year = min(max(year, _MODEL_YEARS[0]), _MODEL_YEARS[1]) if year > 2000 else _UNDATED_YEAR
    return _direction(round(latitude, 2), round(longitude, 2), math.floor(10 * year) / 10)


@lru_cache(maxsize=64)
def _direction(latitude: float, longitude: float, year: float) -> tuple[float, float]:
    from pygeomag import GeoMag

    field = GeoMag(base_year=int(year)).calculate(latitude, longitude, 0.0, year)
    return math.radians(field.d), math.radians(field.i)
