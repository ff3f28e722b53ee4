"""What RViz shows of the tracker, in standard markers. It costs nothing while nobody watches."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np
from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from hybrid_estimation.automaton.aircraft import AircraftModel, kind_of
from hybrid_estimation.flight.track import TrackPoint
from hybrid_estimation.nodes.base import SuiteNode
from hybrid_estimation.nodes.messages import set_stamp, set_xyz
from hybrid_estimation.reporting.colours import MODE_COLOURS
from hybrid_estimation.reporting.guard_regions import guard_regions
from hybrid_estimation.tracking.estimates import Estimate, Forecast

_TRAIL = 1500  # points
_CELLS = 24  # along each side of the map of guards
_PERIOD = 0.2  # s between redraws, however fast a replay runs


class Display:
    """Publishes ``markers``: the track, the mode, the next switch and the guard regions."""

    def __init__(self, node: SuiteNode) -> None:
        self._frame = node.settings["map_frame"]
        self._markers = node.create_publisher(MarkerArray, "markers", 1)
        self._trail: deque[tuple[Point, ColorRGBA]] = deque(maxlen=_TRAIL)
        self._segment: int | None = None
        self._drawn = 0.0

    def watched(self) -> bool:
        """Whether anyone subscribes."""
        return bool(self._markers.get_subscription_count())

    def show(
        self, model: AircraftModel, point: TrackPoint, estimate: Estimate, forecast: Forecast
    ) -> None:
        """Extend the trail, and redraw if it is time."""
        if point.segment != self._segment:
            self._segment = point.segment
            self._trail.clear()
        self._trail.append((_point(estimate.position), _colour(estimate.mode)))
        if time.monotonic() - self._drawn < _PERIOD:
            return
        self._drawn = time.monotonic()
        markers = [Marker(action=Marker.DELETEALL), *self._draw(model, point, estimate, forecast)]
        for number, marker in enumerate(markers):
            marker.id, marker.header.frame_id = number, self._frame
            set_stamp(marker.header.stamp, max(estimate.stamp, 0))
        self._markers.publish(MarkerArray(markers=markers))

    def _draw(
        self, model: AircraftModel, point: TrackPoint, estimate: Estimate, forecast: Forecast
    ) -> Iterator[Marker]:
        turn_radius = model.scale.speed * model.scale.half_turn / np.pi
        if len(self._trail) > 1:
            trail = _marker("track", Marker.LINE_STRIP, (turn_radius / 25, 0, 0))
            trail.points, trail.colors = map(list, zip(*self._trail, strict=True))
            yield trail
        label = _marker("mode", Marker.TEXT_VIEW_FACING, (0, 0, turn_radius / 3))
        label.text = f"{estimate.mode} {estimate.probabilities.max():.0%}"
        label.pose.position = _point(estimate.position + np.array([0, 0, turn_radius / 3]))
        yield label
        if forecast.switch_probability > 0.5:
            switch = _marker("next_switch", Marker.SPHERE, [turn_radius / 5] * 3)
            nearest = np.abs(forecast.times - forecast.switch_time).argmin()
            switch.pose.position = _point(forecast.positions[nearest])
            yield switch
        edge = np.linspace(-6 * turn_radius, 6 * turn_radius, _CELLS)
        cell = edge[1] - edge[0]
        centre = np.round(estimate.position[:2] / cell) * cell  # so that cells do not crawl
        places = centre + np.stack(np.meshgrid(edge, edge), axis=-1).reshape(-1, 2)
        regions = guard_regions(model, estimate.mode, places, estimate.velocity, point.origin)
        for target, cells in regions.items():
            region = _marker("guards", Marker.CUBE_LIST, (cell, cell, cell / 100))
            region.color = _colour(target, opacity=0.3)
            region.points = [_point((x, y, estimate.position[2])) for x, y in cells]
            yield region


def _marker(name: str, kind: int, scale: Sequence[float]) -> Marker:
    marker = Marker(ns=name, type=kind, color=ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0))
    set_xyz(marker.scale, scale)
    return marker


def _point(values: Sequence[float] | np.ndarray) -> Point:
    point = Point()
    set_xyz(point, values)
    return point


def _colour(mode: str, opacity: float = 1.0) -> ColorRGBA:
    red, green, blue = MODE_COLOURS[kind_of(mode)]
    return ColorRGBA(r=red, g=green, b=blue, a=opacity)
