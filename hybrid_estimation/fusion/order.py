"""Which of a log's samples make its track, and the order in which they are taken."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from hybrid_estimation.flight.samples import LOG_FIELDS, Samples, SensorLog, rows_of
from hybrid_estimation.fusion.feeds import KINDS_OF_SOURCE, SENSORS
from hybrid_estimation.kernels.navigation import arrival_order
from hybrid_estimation.settings.fusion import FusionSettings


def settled_for(log: SensorLog, settings: FusionSettings | None = None) -> FusionSettings:
    """The settings, with odometry as the source if the log has nothing else to give a track."""
    settings = settings or FusionSettings()
    if settings.source == "auto" and log.fixes is None and log.odometry is not None:
        return replace(settings, source="odometry")
    return settings


def chosen_samples(log: SensorLog, settings: FusionSettings) -> list[Samples]:
    """The log's batches that this source reads."""
    kinds = KINDS_OF_SOURCE[settings.source]
    batches = (getattr(log, name) for kind, name in LOG_FIELDS.items() if kind in kinds)
    return [batch for batch in batches if batch is not None]


def in_arrival_order(log: SensorLog, settings: FusionSettings | None = None) -> Iterator[Samples]:
    """The samples that make the track, in the order of fusion. Runs of one kind stay together."""
    batches = {SENSORS[type(b)]: b for b in chosen_samples(log, settled_for(log, settings))}
    stamps = {sensor: np.ascontiguousarray(b.stamps, np.int64) for sensor, b in batches.items()}
    taken = dict.fromkeys(batches, 0)
    for sensor, run in groupby(arrival_order(stamps).tolist()):
        start = taken[sensor]
        taken[sensor] += len(list(run))
        yield rows_of(batches[sensor], slice(start, taken[sensor]))
