"""Trajectories drawn from a random mobility model, as a table or an ns-2 movement file."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from hybrid_estimation.errors import SettingError
from hybrid_estimation.files import PathLike, replacing
from hybrid_estimation.logs.write_table import write_table
from hybrid_estimation.mobility_models.catalogue import SmoothTurn
from hybrid_estimation.mobility_models.estimate import MobilityEstimate, load_estimate
from hybrid_estimation.mobility_models.sampling import draw_series
from hybrid_estimation.settings.declare import refuse_unknown
from hybrid_estimation.settings.mobility import TraceSettings

PAPERS_EXAMPLE = MobilityEstimate(
    SmoothTurn(), {"mu": 1e-3, "sigma": 5e-4, "lambda": 5.0, "noise": 1e-4}
)
_USUAL_SPEED = 20.0  # m/s
_MOST_ROWS = 20_000_000
_NS2_ENDINGS = (".tcl", ".ns2", ".ns_movements")

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Traces:
    """Iterate for one trajectory's columns at a time. Each has its own stream of random numbers."""

    estimate: MobilityEstimate
    settings: TraceSettings

    def __post_init__(self) -> None:
        self.estimate.model.checked(self.estimate.values, complete=True)
        if (rows := self.settings.trajectories * self._samples) > _MOST_ROWS:
            raise SettingError(
                f"that is {rows:,} rows, and the limit is {_MOST_ROWS:,}: lower trajectories or "
                "duration, or raise period"
            )

    def __iter__(self) -> Iterator[Columns]:
        return map(self._trajectory, range(self.settings.trajectories))

    @property
    def columns(self) -> Columns:
        """All the trajectories, one after another."""
        parts = list(self)
        return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}

    def save(self, path: PathLike | None) -> None:
        """Write to a file, or to standard output if ``path`` is None."""
        form, ending = self.settings.format, Path(path or "").suffix.lower()
        if form == "auto" and ending not in ("", ".csv", *_NS2_ENDINGS):
            raise SettingError(f"the ending {ending} names no trace format: set format csv or ns2")
        if form == "csv" or (form == "auto" and ending not in _NS2_ENDINGS):
            write_table(path, self.columns)
            return
        with nullcontext(sys.stdout) if path is None else replacing(path) as stream:
            for node, trajectory in enumerate(self):
                _write_ns2(stream, node, trajectory)

    @property
    def _period(self) -> float:
        return self.settings.period or self.estimate.period

    @property
    def _samples(self) -> int:
        return math.ceil(self.settings.duration / self._period - 1e-9) + 1

    def _trajectory(self, number: int) -> Columns:
        model, settings, period = self.estimate.model, self.settings, self._period
        rng = np.random.default_rng([settings.seed, number])
        start, heading = rng.uniform(0, settings.area, 2), rng.uniform(-math.pi, math.pi)
        speed = settings.speed or float(np.nan_to_num(self.estimate.speed, nan=_USUAL_SPEED))
        draw = draw_series(model, self.estimate.values, self._samples, period, rng)
        path = model.fly(draw.characteristic, draw.switched, period, speed, heading)
        flown = path.sample >= 0
        columns: Columns = {
            "trajectory": np.full(self._samples, number),
            "t": np.round(period * np.arange(self._samples), 9),
            "x": start[0] + path.position[:, 0],
            "y": start[1] + path.position[:, 1],
            "z": np.full(self._samples, settings.height),
        }
        for prefix, values in (("", draw.observed), ("true_", draw.clean)):
            for channel, column in zip(model.channels, values.T, strict=True):
                columns[prefix + channel.name] = np.where(flown, column[path.sample], np.nan)
        return columns | {"true_switch": flown & draw.switched[path.sample]}


def mobility_traces(estimate: MobilityEstimate | None = None, **settings: Any) -> Traces:
    """Trajectories from an estimate, or from the file that the setting ``fit`` names."""
    refuse_unknown(settings, TraceSettings)
    chosen = TraceSettings.pick(settings)
    if estimate is not None and chosen.fit:
        raise SettingError("give an estimate or a fit file, not both")
    return from_file("mobility", chosen) if estimate is None else Traces(estimate, chosen)


def from_file(kind: str, settings: TraceSettings) -> Traces:
    """The maker behind ``simulate mobility``."""
    return Traces(load_estimate(settings.fit) if settings.fit else PAPERS_EXAMPLE, settings)


def _write_ns2(stream: TextIO, node: int, trajectory: Columns) -> None:
    """A straight move to each next row, at the speed that arrives on time."""
    t, x, y = trajectory["t"], trajectory["x"].round(4), trajectory["y"].round(4)
    for axis, value in zip("XYZ", (x[0], y[0], trajectory["z"][0]), strict=True):
        stream.write(f"$node_({node}) set {axis}_ {value:.4f}\n")
    speeds = np.hypot(np.diff(x), np.diff(y)) / np.diff(t)
    line = f'$ns_ at %.6f "$node_({node}) setdest %.4f %.4f %.6f"\n'
    moves = np.column_stack([t[:-1], x[1:], y[1:], speeds])
    for row in range(0, len(moves), 4096):
        block = moves[row : row + 4096]
        stream.write(line * len(block) % tuple(block.ravel().tolist()))
