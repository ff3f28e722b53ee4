"""From a log to a file that a neighbouring tool opens."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.errors import InputError, LogError
from hybrid_estimation.files import PathLike, refuse_overwriting
from hybrid_estimation.flight.samples import Odometry, SensorLog
from hybrid_estimation.flight.track import Track
from hybrid_estimation.flight.windows import airborne_stretches
from hybrid_estimation.fusion.state import Fused
from hybrid_estimation.logs.write_outputs import level_poses, write_output_bag
from hybrid_estimation.logs.write_tum import write_tum
from hybrid_estimation.pipeline.flown import flown
from hybrid_estimation.pipeline.fusing import fuse, read_samples
from hybrid_estimation.pipeline.inputs import Log, aircraft_of, reading_settings, track_of
from hybrid_estimation.pipeline.tracking import SETTINGS, track
from hybrid_estimation.reporting.geojson import write_geojson
from hybrid_estimation.reporting.guard_areas import guard_areas
from hybrid_estimation.settings.declare import refuse_unknown
from hybrid_estimation.tracking.tracker import Tracker

_FORMATS = {".geojson": "geojson", ".json": "geojson", ".tum": "tum", ".txt": "tum", "": "bag"}


def export(
    log: Log, output: PathLike, model: AircraftModel | PathLike | None = None, **settings: Any
) -> None:
    """Write a flight as ``.geojson``, as a ``.tum`` trajectory or, with no ending, as a bag."""
    refuse_unknown(settings, *SETTINGS)
    refuse_overwriting(output, [log, model])
    kind = _FORMATS.get(Path(output).suffix.lower())
    if kind is None:
        raise InputError(f"{output}: end the name in .geojson or .tum, or in nothing for a bag")
    aircraft = None if model is None else aircraft_of(model)
    source = log if isinstance(log, Track) else read_samples(log, settings)
    fused = None if kind == "geojson" else _fused(source, settings)
    whole = (fused.track if fused else track_of(source, settings)).placed()
    poses = _poses(fused) if fused else None
    if kind == "geojson":
        _export_map(output, whole, aircraft)
    elif kind == "tum":
        write_tum(output, poses or level_poses(Tracker(aircraft).run(whole, forecast_every=0)[0]))
    else:
        tracked = track(whole, aircraft, **settings)
        model_id = tracked.model.model_id
        write_output_bag(
            output, tracked.estimates, tracked.forecasts, model_id, whole.origin, poses
        )


def _export_map(output: PathLike, whole: Track, model: AircraftModel | None) -> None:
    if whole.origin is None:
        raise LogError(f"GeoJSON needs latitude and longitude, and {whole.name or 'this'} has x, y")
    flight = flown(whole, airborne_stretches(whole), model)
    write_geojson(output, flight, guard_areas(model, flight), whole.origin)


def _fused(source: SensorLog | Track, settings: dict[str, Any]) -> Fused | None:
    """None where the track does not come from the IMU."""
    if isinstance(source, Track) or settings.get("source", "auto") != "auto":
        return None
    try:
        fused = fuse(source, **reading_settings(settings))
    except LogError:
        return None
    return fused if len(fused.track) else None


def _poses(fused: Fused) -> Odometry:
    state = fused.position, fused.velocity, fused.attitude
    return Odometry(fused.stamps, *state, np.zeros_like(fused.stamps), fused.track.origin)
