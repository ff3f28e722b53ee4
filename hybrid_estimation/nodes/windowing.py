"""The windowing node: cuts the track into the pieces that learners take."""

from __future__ import annotations

from std_srvs.srv import Trigger

from hybrid_estimation.flight.track import Track, TrackPoint
from hybrid_estimation.flight.windows import Windower
from hybrid_estimation.nodes.base import Health, reply
from hybrid_estimation.nodes.messages import window_message
from hybrid_estimation.nodes.points import PointNode
from hybrid_estimation.nodes.qos import WINDOWS
from hybrid_estimation.settings.windows import WindowSettings
from hybrid_estimation_msgs.msg import TrajectoryWindow

_POLL = 0.5  # s; nobody waits on a window


class WindowingNode(PointNode):
    """``track_point`` in, ``window`` out."""

    NAME = "windowing"

    def start(self) -> None:
        self._windower = Windower(WindowSettings.pick(self.settings))
        self._published = 0
        self._windows = self.create_publisher(TrajectoryWindow, "window", WINDOWS)
        self.listen(urgent=False)
        self.every(_POLL, self.inbox.drain)
        self.create_service(Trigger, "~/flush", self._flush)

    def take(self, point: TrackPoint) -> None:
        self._publish(self._windower.add(point))

    def check(self, health: Health) -> None:
        super().check(health)
        health.values["windows"] = self._published

    def _flush(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.inbox.drain()
        self._publish(self._windower.flush())
        return reply(response, f"{self._published} windows so far")

    def _publish(self, windows: list[Track]) -> None:
        for window in windows:
            self._windows.publish(window_message(window, self.settings["map_frame"]))
        self._published += len(windows)
