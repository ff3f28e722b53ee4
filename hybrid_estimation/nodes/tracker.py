"""The tracker node: the mode, the state and the forecast at every fix."""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs import msg as nav

from hybrid_estimation.automaton.aircraft import AircraftModel, default_model
from hybrid_estimation.automaton.model_file import save_model
from hybrid_estimation.errors import InputError
from hybrid_estimation.flight.arrays import NS_PER_S
from hybrid_estimation.flight.track import TrackPoint
from hybrid_estimation.nodes.base import Health
from hybrid_estimation.nodes.display import Display
from hybrid_estimation.nodes.messages import (
    fill_odometry,
    model_message,
    set_stamp,
    set_xyz,
)
from hybrid_estimation.nodes.models import mark_taken, named_model, received_model
from hybrid_estimation.nodes.points import PointNode
from hybrid_estimation.nodes.qos import LATCHED, STREAM_OUT
from hybrid_estimation.pipeline.store import load_aircraft
from hybrid_estimation.settings.tracking import TrackingSettings
from hybrid_estimation.tracking.estimates import Estimate, Forecast
from hybrid_estimation.tracking.tracker import Tracker
from hybrid_estimation_msgs.msg import Model, ModePosterior, SwitchForecast


class TrackerNode(PointNode):
    """``track_point`` and ``model`` in; ``mode_posterior``, ``estimate`` and ``forecast`` out."""

    NAME = "tracker"

    def start(self) -> None:
        self._copy = self.places.in_use
        self._writer = ThreadPoolExecutor(1)  # a disk may stall for longer than a fix's period
        self._model = self._first_model()
        self._tracker = Tracker(self._model, TrackingSettings.pick(self.settings))
        self._estimate: Estimate | None = None
        self._forecast_at: int | None = None
        self._posterior, self._state = ModePosterior(), nav.Odometry()
        self._posterior.header.frame_id = self._state.header.frame_id = self.settings["map_frame"]
        self._state.child_frame_id = f"{self.settings['body_frame']}_course"
        self._posteriors = self.create_publisher(ModePosterior, "mode_posterior", STREAM_OUT)
        self._states = self.create_publisher(nav.Odometry, "estimate", STREAM_OUT)
        self._paths = self.create_publisher(nav.Path, "forecast", STREAM_OUT)
        self._switches = self.create_publisher(SwitchForecast, "next_switch", STREAM_OUT)
        self._in_use = self.create_publisher(Model, "model_in_use", LATCHED)
        self._display = Display(self)
        self._announce()
        self.create_subscription(Model, "model", self._swap, LATCHED)
        self.listen(urgent=True)

    def take(self, point: TrackPoint) -> None:
        estimate = self._tracker.update(point)
        if estimate is None:
            self.dropped["point that the filter refused"] += 1
            return
        self._estimate, posterior = estimate, self._posterior
        set_stamp(posterior.header.stamp, estimate.stamp)
        posterior.probabilities = estimate.probabilities.tolist()
        posterior.mode = estimate.mode
        posterior.trust, posterior.misfit = float(estimate.trust), float(estimate.misfit)
        self._posteriors.publish(posterior)
        if self._states.get_subscription_count():
            self._publish_state(estimate)
        since = math.inf if self._forecast_at is None else estimate.stamp - self._forecast_at
        if not 0 <= since < 0.99 * self.settings["forecast_period"] * NS_PER_S:
            self._forecast_at = estimate.stamp
            self._look_ahead(point, estimate)

    def check(self, health: Health) -> None:
        super().check(health)
        health.values["model_id"] = self._posterior.model_id
        if self._estimate:
            health.values["mode"] = self._estimate.mode
            health.values["trust"] = f"{self._estimate.trust:.2f}"
            health.values["misfit"] = f"{self._estimate.misfit:.2f}"

    def stop(self) -> None:
        self._writer.shutdown()

    def _first_model(self) -> AircraftModel:
        """The model that was named, else the last one in use: the learner may be out of reach."""
        if named := named_model(self):
            self._writer.submit(self._keep, named)
            return named
        try:
            return load_aircraft(self._copy) if self._copy.exists() else default_model()
        except InputError as error:
            self.faults["model"] = f"the stored model was refused: {error}"
            return default_model()

    def _swap(self, message: Model) -> None:
        if (model := received_model(self, message)) and model != self._model:
            self._tracker.set_model(model)
            self._model = model
            self._announce()
            self._writer.submit(self._keep, model)

    def _announce(self) -> None:
        message = model_message(self._model, self.get_clock().now().nanoseconds)
        self._posterior.model_id, self._posterior.mode_names = message.model_id, message.mode_names
        self._in_use.publish(message)
        self.get_logger().info(f"tracking with model {message.model_id}")

    def _keep(self, model: AircraftModel) -> None:
        try:
            self._copy.parent.mkdir(parents=True, exist_ok=True)
            save_model(model, self._copy)
            mark_taken(self)
            self.faults.pop("store", None)
        except OSError as error:
            self.faults["store"] = f"the model in use could not be stored: {error}"

    def _publish_state(self, estimate: Estimate) -> None:
        """The tracker knows no attitude, so its body frame is level and points along the course."""
        half = math.atan2(estimate.velocity[1], estimate.velocity[0]) / 2
        attitude = (math.cos(half), 0.0, 0.0, math.sin(half))
        self._states.publish(
            fill_odometry(
                self._state,
                estimate.stamp,
                estimate.position,
                estimate.velocity,
                attitude,
                estimate.covariance,
            )
        )

    def _look_ahead(self, point: TrackPoint, estimate: Estimate) -> None:
        paths, switches = (p.get_subscription_count() for p in (self._paths, self._switches))
        watched = self._display.watched()
        if not (paths or switches or watched):
            return
        forecast = self._tracker.forecast()
        if paths:
            self._paths.publish(self._path(estimate.stamp, forecast))
        if switches:
            self._switches.publish(
                SwitchForecast(
                    header=self._posterior.header,
                    model_id=self._posterior.model_id,
                    horizon=self.settings["horizon"],
                    probability=float(forecast.switch_probability),
                    time=float(forecast.switch_time),
                )
            )
        if watched:
            self._display.show(self._model, point, estimate, forecast)

    def _path(self, stamp: int, forecast: Forecast) -> nav.Path:
        path = nav.Path(header=self._posterior.header)
        stamps = stamp + np.rint(forecast.times * NS_PER_S).astype(np.int64)
        for when, position in zip(stamps.tolist(), forecast.positions.tolist(), strict=True):
            pose = PoseStamped()
            pose.header.frame_id = path.header.frame_id
            set_stamp(pose.header.stamp, when)
            set_xyz(pose.pose.position, position)
            path.poses.append(pose)
        return path
