"""Putting a reader's batches together as a log."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from hybrid_estimation.errors import SettingError
from hybrid_estimation.flight.arrays import to_seconds
from hybrid_estimation.flight.samples import LOG_FIELDS, Samples, SensorLog
from hybrid_estimation.sensors.adapter import Adapter
from hybrid_estimation.sensors.source import Source


def require_instance(sensor: str, wanted: int | None, present: Iterable[int]) -> None:
    """Refuse the user's choice among several sensors of a kind, unless the log has it."""
    if wanted is not None and wanted not in (numbers := sorted(set(present))):
        raise SettingError(f"{sensor}_instance {wanted} is not in the log, which has {numbers}")


class Assembly(Adapter):
    """An adapter that keeps what passes it."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: dict[str, Any] = {}
        self._sources: dict[str, str] = {}

    def add(self, samples: Samples, source: str, datum: str = "") -> None:
        """Screen samples and store those that pass, with words for where they came from."""
        if (kept := self.passed(samples)) is not None:
            self._keep(kept, source, datum)

    def add_topic(self, source: Source, message: Any) -> None:
        """The same for a whole topic, decoded as columns."""
        for samples in self.convert(source, message):
            self._keep(samples, source.topic, source.datum)

    def has(self, sensor: str) -> bool:
        """Whether samples of the "imu", "gnss", "baro" or "mag" have been kept."""
        return ("fixes" if sensor == "gnss" else sensor) in self.parts

    def _keep(self, samples: Samples, source: str, datum: str) -> None:
        name = LOG_FIELDS[type(samples)]
        if datum and name == "fixes":
            source += f", heights above {datum}"
        self.parts[name], self._sources[name] = samples, source

    def note_early_end(self, cause: str) -> None:
        """Say where a log that stops before its proper end does so."""
        timed = self.parts.get("imu") or self.parts.get("fixes")
        where = (
            f"; its readable part ends at t = {to_seconds(timed.stamps[-1]):.3f} s" if timed else ""
        )
        self.note(cause + where)

    def finish(self, name: str) -> SensorLog:
        """The log."""
        if "odometry" in self.parts:
            self.parts["odometry"] = replace(self.parts["odometry"], origin=self.memory.origin)
        skipped = [
            f"skipped {count} sample{'s' * (count != 1)}: {reason}"
            for reason, count in self.dropped.items()
        ]
        return SensorLog(name, notes=(*self.notes, *skipped), sources=self._sources, **self.parts)
