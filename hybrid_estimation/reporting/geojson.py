"""A flight and its guard regions as GeoJSON (RFC 7946)."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hybrid_estimation.files import PathLike, replacing
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.flight.geodesy import Origin
from hybrid_estimation.pipeline.flown import Flown
from hybrid_estimation.reporting.colours import shade_of
from hybrid_estimation.reporting.guard_areas import GuardArea

_DECIMALS = 7  # of a degree: about a centimetre


def write_geojson(
    path: PathLike, flight: Flown, areas: Sequence[GuardArea], origin: Origin
) -> None:
    """A MultiPolygon for each guard region, then a LineString for each manoeuvre."""
    features = [*(_area(area, flight, origin) for area in areas), *_manoeuvres(flight, origin)]
    with replacing(path) as stream:
        stream.write(json.dumps({"type": "FeatureCollection", "features": features}) + "\n")


def _manoeuvres(flight: Flown, origin: Origin) -> Iterator[dict[str, Any]]:
    modes, t, places = flight.modes, flight.track.t, _degrees(flight.track.position, origin)
    for rows in flight.runs:
        if rows.stop - rows.start > 1:
            mode, (start, end) = str(modes[rows.stop - 1]), t[rows][[0, -1]].tolist()
            facts = {"kind": "track", "mode": mode, "start": start, "end": end}
            yield _feature("LineString", places[rows], facts | {"stroke": _colour(mode, flight)})


def _area(area: GuardArea, flight: Flown, origin: Origin) -> dict[str, Any]:
    polygons = [[_degrees(ring, origin) for ring in polygon] for polygon in area.polygons]
    facts = {"kind": "guard", "mode": area.source, "next_mode": area.target, "course": area.course}
    style = {"fill": _colour(area.target, flight), "fill-opacity": 0.2}
    return _feature("MultiPolygon", polygons, facts | style)


def _feature(kind: str, coordinates: list[Any], properties: dict[str, Any]) -> dict[str, Any]:
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def _degrees(places: Floats, origin: Origin) -> list[list[float]]:
    """Longitude runs on past 180°, so that a flight across it is not drawn around the world."""
    level = np.column_stack([places[:, :2], np.zeros(len(places))])
    latitude, longitude, _ = origin.to_geodetic(level).T
    centre = (origin.longitude + 180) % 360 - 180
    longitude = centre + (longitude - centre + 180) % 360 - 180
    return np.column_stack([longitude, latitude]).round(_DECIMALS).tolist()


def _colour(mode: str, flight: Flown) -> str:
    return "#" + shade_of(mode, flight.estimates.mode_names).hex()
