"""MAVROS: standard types, already in FLU and ENU, with a few fields that mislead."""

from __future__ import annotations

from typing import Any

import numpy as np

from hybrid_estimation.flight.samples import Samples, Velocities
from hybrid_estimation.sensors import fields, standard
from hybrid_estimation.sensors.source import Memory, Source

_EARTH_RADII = (6.3e6, 6.5e6)  # m


def gps_velocity(message: Any, _: Memory) -> list[Samples]:
    """``gps_vel`` is made from speed and course: its z is no measurement."""
    values = fields.xyz(message.twist.linear)
    values[:, 2] = np.nan
    return [Velocities(fields.header_stamps(message), values, np.full_like(values, np.nan))]


def origin(message: Any, memory: Memory) -> list[Samples]:
    """``gp_origin``, whose geodetic fields hold Earth-centred metres in many releases."""
    places = standard.geodetic(message.position)
    radius = np.linalg.norm(places, axis=1)
    centred = (radius > _EARTH_RADII[0]) & (radius < _EARTH_RADII[1])
    if centred.any():
        from pyproj import Transformer

        to_geodetic = Transformer.from_crs("EPSG:4978", "EPSG:4979")
        places[centred] = [to_geodetic.transform(*place) for place in places[centred].tolist()]
    standard.remember_origin(places, memory)
    return []


def _source(role: str, name: str, kind: str, convert: Any, datum: str = "") -> Source:
    return Source(role, f"/mavros/{name}", kind, convert, f"(^|/){name}", datum)


SOURCES = (
    _source("imu", "imu/data_raw", standard.IMU, standard.imu),
    _source("imu", "imu/data", standard.IMU, standard.imu),
    _source("fix", "global_position/raw/fix", standard.FIX, standard.fix, "the ellipsoid"),
    _source("fix", "global_position/global", standard.FIX, standard.fix, "the ellipsoid"),
    _source("velocity", "global_position/raw/gps_vel", standard.TWIST, gps_velocity),
    _source("baro", "imu/static_pressure", standard.PRESSURE, standard.pressure),
    _source("mag", "imu/mag", standard.MAG, standard.mag),
    _source("twist", "local_position/velocity_local", standard.TWIST, standard.twist),
    _source("odometry", "local_position/odom", standard.ODOMETRY, standard.odometry),
    _source("odometry", "local_position/pose", standard.POSE, standard.pose),
    _source("origin", "global_position/gp_origin", standard.GEO_POINT, origin),
)
