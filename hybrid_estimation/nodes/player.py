"""The log player: any log as live topics, never faster than the graph keeps up."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from rclpy.client import Client
from rclpy.qos import QoSProfile
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger

from hybrid_estimation.errors import InputError, LogError, SettingError
from hybrid_estimation.flight.arrays import NS_PER_S
from hybrid_estimation.flight.samples import SensorLog
from hybrid_estimation.fusion.order import chosen_samples, in_arrival_order, settled_for
from hybrid_estimation.logs.reading import read_log
from hybrid_estimation.nodes import played
from hybrid_estimation.nodes.base import SuiteNode
from hybrid_estimation.nodes.messages import LAST_SECOND, set_stamp
from hybrid_estimation.settings.fusion import FusionSettings
from hybrid_estimation.settings.graph import GRAPH
from hybrid_estimation.settings.logs import LogSettings

# In flight at once; well below what the queues and DDS's shared memory hold.
_MESSAGES, _FIXES = 400, 100
_FOLLOWERS = (*GRAPH, "observer")
_FIX_ROLES = ("fix", "local_fix", "odometry")
_LONGEST_PAUSE = 60 * NS_PER_S  # a longer step in the stamps is a jump, and is not waited out
_LONGEST_LAG = 5 * NS_PER_S
_MOST_MADE_UP = 0.2  # s
_CLOCK_PERIOD = 0.025  # s
_PATIENCE = 30.0  # s, for a node to start or to answer
_MATCHING = 0.3  # s for a publisher to learn of a subscriber that already knows of it
_LINGER = 1.0  # s for a recorder, which cannot be asked, to take the last messages


class PlayerNode(SuiteNode):
    """A log in, ``played/*`` and ``/clock`` out."""

    NAME = "player"

    def start(self) -> None:
        self.rate = self.settings["rate"]
        self._encoder = played.Encoder()
        self._outputs = {
            source.role: self.create_publisher(
                played.KINDS[source.role], source.topic, QoSProfile(depth=_MESSAGES)
            )
            for source in played.SOURCES
        }
        self._clock_output = self.create_publisher(Clock, "/clock", 1)
        self._syncs = {name: self.create_client(Trigger, f"{name}/sync") for name in _FOLLOWERS}
        self._flushes = [
            self.create_client(Trigger, f"{name}/flush") for name in ("fusion", "windowing")
        ]
        self._latest: int | None = None
        self._due = self._ticked = 0.0
        if self.settings["log"]:
            self.task = self._play_named

    def play(self, log: SensorLog, caught_up: Callable[[int], None] | None = None) -> None:
        """Publish the log. ``caught_up`` is told the stamp whenever the graph has taken all."""
        settings = playable(log, FusionSettings.pick(self.settings))
        self._await_graph()
        while self._play_once(log, settings, caught_up) and self.settings["loop"]:
            pass
        for client in self._flushes:
            self.call(client, Trigger.Request())
        self.catch_up()

    def catch_up(self, names: Iterable[str] = _FOLLOWERS) -> None:
        """Return once each of these nodes, in order, has consumed what was sent to it."""
        for name in names:
            self.call(self._syncs[name], Trigger.Request())

    def call(self, client: Client, request: Any, patience: float = _PATIENCE) -> Any:
        """The reply of a service, or None if its node is absent, leaves or takes too long."""
        if not client.service_is_ready():
            return None
        answered, deadline = threading.Event(), time.monotonic() + patience
        future = client.call_async(request)
        future.add_done_callback(lambda _: answered.set())
        while not (answered.wait(0.1) or future.done()):
            if self.ending.is_set() or time.monotonic() > deadline or not client.service_is_ready():
                client.remove_pending_request(future)
                return None
        return future.result()

    def _play_named(self) -> None:
        outcome: list[SensorLog | Exception] = []

        def read() -> None:
            try:
                path = Path(self.settings["log"]).expanduser()
                outcome.append(read_log(path, LogSettings.pick(self.settings)))
            except Exception as error:
                outcome.append(error)

        threading.Thread(target=read, daemon=True).start()  # Ctrl-C need not wait for a long read
        while not outcome:
            if self.ending.wait(0.05):
                return
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        for note in outcome[0].notes:
            self.get_logger().warning(note)
        self.play(outcome[0])
        if self.settings["recorded"]:
            self.ending.wait(_LINGER)
        self.get_logger().info("the log has ended")

    def _await_graph(self) -> None:
        """Fusion must be listening. The nodes after it are given a while, and may be absent."""
        deadline = time.monotonic() + _PATIENCE
        for name in ("fusion", "tracker", "windowing"):
            while not self.ending.is_set() and time.monotonic() < deadline:
                answer = self.call(self._syncs[name], Trigger.Request(), patience=1.0)
                if answer and answer.success:
                    break
                self.ending.wait(0.05)
        while (listeners := self._listeners()) < 1 + self.settings["recorded"]:
            if time.monotonic() > deadline:
                if listeners:
                    raise InputError("the recorder did not start to listen to the player")
                raise SettingError(
                    f"no fusion node in {self.get_namespace()} is listening to the player; "
                    "start one with from_player:=true, in this ROS_DOMAIN_ID"
                )
            if self.ending.wait(0.05):
                return
        self.ending.wait(_MATCHING)

    def _listeners(self) -> int:
        return min(output.get_subscription_count() for output in self._outputs.values())

    def _play_once(
        self, log: SensorLog, settings: FusionSettings, caught_up: Callable[[int], None] | None
    ) -> bool:
        """Whether the end of the log was reached."""
        sent = fixes = 0
        self._latest = None
        told = self._due = time.monotonic()
        for samples in in_arrival_order(log, settings):
            for role, stamp, message in self._encoder.messages(samples):
                now = self._keep_time(stamp)
                if self.ending.is_set():
                    return False
                self._outputs[role].publish(message)
                sent, fixes = sent + 1, fixes + (role in _FIX_ROLES)
                if fixes >= _FIXES or now - told > 1.0:
                    self.catch_up()
                    if caught_up:
                        caught_up(stamp)
                    sent, fixes, told = 0, 0, time.monotonic()
                elif sent >= _MESSAGES:
                    self.catch_up(["fusion"])
                    sent = 0
        return True

    def _keep_time(self, stamp: int) -> float:
        """Wait until the stamp is due, and move /clock. Returns the wall time."""
        now = time.monotonic()
        if self._latest is None or not -_LONGEST_LAG < stamp - self._latest < _LONGEST_PAUSE:
            self._latest = stamp
        if stamp > self._latest:
            pause = (stamp - self._latest) / NS_PER_S / self.rate if self.rate else 0.0
            # A graph that has held us up is not then flooded to make up the time.
            self._latest, self._due = stamp, max(self._due + pause, now - _MOST_MADE_UP)
            if self._due > now:
                self.ending.wait(self._due - now)
                now = self._due
        if now - self._ticked >= _CLOCK_PERIOD and self._latest >= 0:
            self._ticked, tick = now, Clock()
            set_stamp(tick.clock, self._latest)
            self._clock_output.publish(tick)
        return now


def playable(log: SensorLog, settings: FusionSettings) -> FusionSettings:
    """The settings under which the log gives a track over ROS, or an error that says why not."""
    settings = settled_for(log, settings)
    if (log.odometry if settings.source == "odometry" else log.fixes) is None:
        lacking = "odometry" if settings.source == "odometry" else "valid position fix"
        raise LogError(f"{log.name} holds no {lacking}, so it has no track")
    for samples in chosen_samples(log, settings):
        if abs(samples.stamps[len(samples.stamps) // 2]) // NS_PER_S > LAST_SECOND:
            raise InputError(f"{log.name} has times past 2³¹ s, which ROS stamps cannot hold")
    return settings
