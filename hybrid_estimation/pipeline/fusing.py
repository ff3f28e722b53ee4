"""From a log to its track, or to the state at every IMU sample."""

from __future__ import annotations

import logging
import math
from typing import Any

import numpy as np

from hybrid_estimation.errors import LogError, SettingError
from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.samples import SensorLog
from hybrid_estimation.flight.track import Track
from hybrid_estimation.fusion.order import settled_for
from hybrid_estimation.fusion.state import Fused
from hybrid_estimation.fusion.stream import DROP_REASONS, Fuser
from hybrid_estimation.logs.reading import read_log
from hybrid_estimation.settings.declare import refuse_unknown
from hybrid_estimation.settings.fusion import FusionSettings
from hybrid_estimation.settings.logs import LogSettings

SETTINGS = (FusionSettings, LogSettings)
_ODD_COMPASS = math.radians(15)
_UNPLACED = 1e3  # m; a larger σ means that no fix has placed the aircraft
_notes = logging.getLogger(__name__)


def read_track(log: PathLike | SensorLog | Track, **settings: Any) -> Track:
    """A log's track: one point for each valid fix, each from the samples up to its stamp."""
    refuse_unknown(settings, *SETTINGS)
    if isinstance(log, Track):
        return log
    samples = read_samples(log, settings)
    fuser = Fuser(settled_for(samples, FusionSettings.pick(settings)))
    track = fuser.add_log(samples, with_rows=False).track
    if not len(track):
        lacking = "odometry" if fuser.settings.source == "odometry" else "valid position fix"
        raise LogError(f"{samples.name} holds no {lacking}, so it has no track")
    _report(samples.name, fuser)
    return track


def fuse(log: PathLike | SensorLog, **settings: Any) -> Fused:
    """Position, velocity and attitude at each IMU sample of a log."""
    refuse_unknown(settings, *SETTINGS)
    fuser = Fuser(FusionSettings.pick(settings))
    if fuser.settings.source != "auto":
        raise SettingError("fuse always uses the IMU; source applies to commands that use a track")
    samples = read_samples(log, settings)
    if samples.imu is None:
        raise LogError(f"{samples.name} holds no IMU to fuse; `track` works from fixes alone")
    fused = fuser.add_log(samples)
    if fuser.dropped["slow_imu"] > len(fused):
        raise LogError(
            f"{samples.name}: the IMU is slower than {fuser.settings.min_imu_rate:g} Hz, too slow "
            "to fuse; `track` works from the fixes alone"
        )
    if not len(fused):
        raise LogError(f"{samples.name} holds no usable IMU sample; `inspect` may say why")
    _place_first_rows(fused)
    _report(samples.name, fuser)
    return fused


def read_samples(log: PathLike | SensorLog, settings: dict[str, Any]) -> SensorLog:
    """A log's samples, with the reader's notes passed on to the user."""
    if isinstance(log, SensorLog):
        return log
    samples = read_log(log, LogSettings.pick(settings))
    for note in samples.notes:
        _notes.warning("%s: %s", samples.name, note)
    return samples


def _place_first_rows(fused: Fused) -> None:
    """Until the filter has a position the first fixes stand in, with the σ of an unknown one."""
    if len(fused.track):
        unplaced = int(np.argmax(fused.sigmas[:, 0] < _UNPLACED))
        fused.position[:unplaced] = np.nan_to_num(fused.track.position[0])


def _report(name: str, fuser: Fuser) -> None:
    for reason, count in fuser.dropped.items():
        if count:
            _notes.info("%s: left out %d samples that %s", name, count, DROP_REASONS[reason])
    if fuser.resets:
        _notes.info("%s: resets of the navigation filter: %d", name, fuser.resets)
    for problem in fuser.unobservable:
        _notes.warning("%s: at the end, %s", name, problem)
    if abs(fuser.compass_offset) > _ODD_COMPASS:
        offset = math.degrees(fuser.compass_offset)
        _notes.warning("%s: the compass is %.0f° off the heading that GNSS gives", name, offset)
