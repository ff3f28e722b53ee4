"""The fusion node: sensors in, the track and the fused pose out."""

from __future__ import annotations

import math
import secrets
from dataclasses import replace

from geometry_msgs.msg import TransformStamped
from nav_msgs import msg as nav
from std_srvs.srv import Trigger

from hybrid_estimation.errors import InputError, SettingError
from hybrid_estimation.flight.samples import Fixes, Odometry
from hybrid_estimation.flight.track import TrackPoint
from hybrid_estimation.fusion.stream import Fuser
from hybrid_estimation.nodes.base import Health, SuiteNode, reply
from hybrid_estimation.nodes.inbox import Arrival
from hybrid_estimation.nodes.messages import fill_odometry, fill_point, set_xyz, xyz
from hybrid_estimation.nodes.qos import STREAM_OUT
from hybrid_estimation.nodes.sensing import Sensing
from hybrid_estimation.settings.fusion import FusionSettings
from hybrid_estimation_msgs import msg


class FusionNode(SuiteNode):
    """Sensor topics in, ``track_point`` and ``odometry`` out."""

    NAME = "fusion"

    def start(self) -> None:
        self._fuser = Fuser(FusionSettings.pick(self.settings))
        # Segments start from a random label, so that a restart shows downstream as a break.
        self._first_segment = secrets.randbits(30) << 32
        self._posed: int | None = None
        self._point, self._pose = msg.TrackPoint(), nav.Odometry()
        self._point.header.frame_id = self._pose.header.frame_id = self.settings["map_frame"]
        self._pose.child_frame_id = self.settings["body_frame"]
        self._points = self.create_publisher(msg.TrackPoint, "track_point", STREAM_OUT)
        self._poses = self.create_publisher(nav.Odometry, "odometry", STREAM_OUT)
        self._transforms = None
        if self.settings["publish_tf"]:
            try:
                from tf2_msgs.msg import TFMessage
            except ImportError:
                raise SettingError("publish_tf needs the package tf2_msgs") from None
            self._transforms = self.create_publisher(TFMessage, "/tf", STREAM_OUT)
        self._sensing = Sensing(self)
        self.every(1 / self.settings["pose_rate"], self._tick)
        self.create_service(Trigger, "~/flush", self._flush)

    def consume(self, arrivals: list[Arrival]) -> None:
        for samples in self._sensing.samples(arrivals):
            if isinstance(samples, Odometry) and self._fuser.settings.source == "auto":
                # Only the player sends odometry unasked, when its log has nothing else.
                self._fuser = Fuser(replace(self._fuser.settings, source="odometry"))
            try:
                points = self._fuser.add(samples)
            except InputError as error:
                self.dropped[str(error)] += len(samples.stamps)
                continue
            if points or isinstance(samples, Fixes):
                self.inbox.hurry(not points)  # the fix is waiting for the IMU or its velocity
            self._publish(points)

    def check(self, health: Health) -> None:
        self._sensing.check(health)
        health.dropped.update({why.replace("_", " "): n for why, n in self._fuser.dropped.items()})
        health.warnings += self._fuser.unobservable
        health.values["resets"] = self._fuser.resets
        health.values["GNSS delay (s)"] = f"{self._fuser.gnss_delay:.3f}"

    def _publish(self, points: list[TrackPoint]) -> None:
        for point in points:
            labelled = point._replace(segment=self._first_segment + point.segment)
            self._points.publish(fill_point(self._point, labelled))

    def _flush(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.inbox.drain()
        self._publish(self._fuser.flush())
        return reply(response, "no fix is left waiting")

    def _tick(self) -> None:
        self.inbox.hurry(False)
        self.inbox.drain()
        if not (self._transforms or self._poses.get_subscription_count()):
            return
        state = self._fuser.state
        if state is None or state.stamp == self._posed:
            return
        self._posed, message = state.stamp, self._pose
        known = state.position, state.velocity, state.attitude.tolist(), state.covariance
        fill_odometry(message, state.stamp, *known)
        rate = state.angular_velocity.tolist()
        set_xyz(message.twist.twist.angular, rate if math.isfinite(sum(rate)) else (0, 0, 0))
        self._poses.publish(message)
        if self._transforms:
            link = TransformStamped(header=message.header, child_frame_id=message.child_frame_id)
            set_xyz(link.transform.translation, xyz(message.pose.pose.position))
            link.transform.rotation = message.pose.pose.orientation
            self._transforms.publish(self._transforms.msg_type(transforms=[link]))
