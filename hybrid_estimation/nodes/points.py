"""What the nodes that take ``track_point`` share."""

from __future__ import annotations

from hybrid_estimation.errors import InputError
from hybrid_estimation.flight.track import TrackPoint
from hybrid_estimation.nodes.base import Health, SuiteNode
from hybrid_estimation.nodes.inbox import Arrival
from hybrid_estimation.nodes.messages import read_point
from hybrid_estimation_msgs import msg


class PointNode(SuiteNode):
    """Base that lets through only sound points, with stamps that rise within a segment."""

    def listen(self, urgent: bool) -> None:
        """Subscribe to the track."""
        self.latest: TrackPoint | None = None
        self.inbox.listen("track_point", msg.TrackPoint, "track_point", urgent=urgent)

    def take(self, point: TrackPoint) -> None:
        """Use one point."""

    def consume(self, arrivals: list[Arrival]) -> None:
        for _, message in arrivals:
            try:
                point, latest = read_point(message), self.latest
                if latest and latest.segment == point.segment and latest.stamp >= point.stamp:
                    raise InputError("stamp out of order")
            except InputError as error:
                self.dropped[str(error)] += 1
                continue
            self.latest = point
            self.take(point)

    def check(self, health: Health) -> None:
        if silence := self.inbox.silence("track_point"):
            health.warnings.append(silence)
