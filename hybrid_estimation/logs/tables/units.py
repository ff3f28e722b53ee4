"""The units that a table's column may name."""

from __future__ import annotations

import math

from hybrid_estimation.sensors.fields import GRAVITY

Units = dict[str, float]

FOOT, KNOT = 0.3048, 1852 / 3600
_DEGREE = math.pi / 180


def _spellings(units: Units) -> Units:
    return {spelling: factor for names, factor in units.items() for spelling in names.split()}


# Factors to SI, and to degrees for angles. Spellings are as names.squeezed() leaves them.
TIME = _spellings({
    "s sec secs second seconds": 1, "ms msec millis millisecond milliseconds": 1e-3,
    "us usec micros microsecond microseconds": 1e-6,
    "ns nsec nanos nanoseconds": 1e-9, "min minutes": 60, "h hours": 3600,
})  # fmt: skip
LENGTH = _spellings({
    "m meter meters metre metres": 1, "ft feet": FOOT, "km": 1e3, "cm": 1e-2, "mm": 1e-3,
})  # fmt: skip
ANGLE = _spellings({"deg degree degrees dd": 1, "rad radians": 1 / _DEGREE, "e7 dege7 1e7": 1e-7})
SPEED = _spellings({
    "ms mps ms1 msec": 1, "kmh kph": 1 / 3.6, "kt kts kn knot knots": KNOT, "mph": 0.44704,
    "cms": 1e-2, "mms": 1e-3, "fts fps": FOOT, "ftmin fpm": FOOT / 60,
})  # fmt: skip
RATE = _spellings({
    "rads rad radsec rads1 radps": 1, "degs dps deg degsec degs1 degps": _DEGREE,
    "mdps": _DEGREE / 1e3, "mrads": 1e-3,
})  # fmt: skip
ACCELERATION = _spellings({"ms2 mss mps2 msec2": 1, "g gs": GRAVITY, "mg": GRAVITY / 1e3})
FIELD = _spellings({
    "t tesla": 1, "mt": 1e-3, "ut microtesla": 1e-6, "nt": 1e-9, "g ga gauss": 1e-4,
    "mg mgauss milligauss": 1e-7, "au raw lsb counts": 1,
})  # fmt: skip
PRESSURE = _spellings({"pa": 1, "hpa mbar mb": 100, "kpa": 1e3, "bar": 1e5, "inhg": 3386.389})
