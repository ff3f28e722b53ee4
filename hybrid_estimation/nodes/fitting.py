"""What the two learner nodes share: the flight so far, and one background fit at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

from hybrid_estimation.errors import InputError, TooLittleDataError
from hybrid_estimation.flight.track import Track
from hybrid_estimation.nodes.base import Health, SuiteNode
from hybrid_estimation.nodes.inbox import Arrival
from hybrid_estimation.nodes.messages import read_window
from hybrid_estimation.nodes.places import inside
from hybrid_estimation.nodes.qos import WINDOWS
from hybrid_estimation.pipeline.background import Job
from hybrid_estimation.pipeline.inputs import reading_settings
from hybrid_estimation.pipeline.memory import FlightMemory
from hybrid_estimation_msgs.msg import TrajectoryWindow

Watcher = Callable[[Job[Any]], None]


class FittingNode(SuiteNode):
    """Base of the nodes that take windows."""

    def start(self) -> None:
        self.memory = FlightMemory(self.settings["flight_points"])
        self.job: Job[Any] | None = None
        # A log is read as fusion reads the live topics, so that the model suits the live track.
        self.reading = reading_settings(self.settings | self.places.named_topics)
        self.reading["jobs"] = 1
        # A request that waits for a fit must not hold up the others.
        self.patient = ReentrantCallbackGroup()
        self._watch: Watcher | None = None
        self._ended = Future()
        self._changed = self.create_guard_condition(self.attend)
        self.inbox.listen("window", TrajectoryWindow, "window", WINDOWS)

    def remembered(self, window: Track) -> None:
        """Take a window that is new."""

    def consume(self, arrivals: list[Arrival]) -> None:
        for _, message in arrivals:
            try:
                window = read_window(message)
            except InputError as error:
                self.dropped[str(error)] += 1
                continue
            for part in self.memory.add(window):
                self.remembered(part)

    def check(self, health: Health) -> None:
        health.values["points remembered"] = self.memory.size
        health.values["fit"] = "{} ({:.0%})".format(*self.job.progress) if self.job else "none"
        health.dropped["repeated point"] = self.memory.repeats.count

    def stop(self) -> None:
        if self.job:
            self.job.abandon()

    def flights(self, logs: Sequence[str]) -> list[Path] | list[Track]:
        """What a request asks to be fitted: its logs, or else the flight so far."""
        if logs:
            return [inside(self.places.logs, name) for name in logs]
        self.inbox.drain()
        return [self.flight()]

    def flight(self) -> Track:
        """The flight so far."""
        flight = self.memory.flight()
        if flight is None:
            topic = self.resolve_topic_name("window")
            raise TooLittleDataError(f"no flight has come on {topic} yet; fly first, or name logs")
        return flight

    async def fit(self, work: Callable[..., Any], watch: Watcher | None = None) -> Any:
        """The result of ``work`` in another process. Any failure is an InputError."""
        if self.job:
            stage, share = self.job.progress
            raise InputError(f"a fit is already running ({stage}, {share:.0%}); ask again later")
        self._watch, self._ended = watch, Future(executor=self.executor)
        job = self.job = Job(work, self._changed.trigger, self.settings["fit_timeout"])
        try:
            await self._ended
        finally:
            self.job = self._watch = None
        if job.failure:
            raise InputError(f"the fit failed: {job.failure}")
        return job.result

    def attend(self) -> None:
        """Look at the running fit."""
        if self.job and not self._ended.done():
            if self._watch:
                self._watch(self.job)
            if self.job.done:
                self._ended.set_result(None)

    def look_again(self) -> None:
        """Have :meth:`attend` called once the present callback is over."""
        self._changed.trigger()
