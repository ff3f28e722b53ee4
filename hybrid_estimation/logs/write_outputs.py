"""The tracker's results as a bag with the topics of the nodes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.geodesy import Origin
from hybrid_estimation.flight.samples import Odometry
from hybrid_estimation.logs.bags.writing import Topic, fix_topic, odometry_topic, write_topics
from hybrid_estimation.tracking.estimates import Estimate, Forecast

_NAMESPACE = "/hybrid_estimation"
_POSTERIOR = "hybrid_estimation_msgs/msg/ModePosterior"
# A pip install has no message package. A test keeps this equal to the .msg file.
_POSTERIOR_FIELDS = """
std_msgs/Header header
string model_id
string[] mode_names
float64[] probabilities
string mode
float64 trust
float64 misfit
"""


def write_output_bag(
    path: PathLike,
    estimates: Estimate,
    forecasts: Forecast,
    model_id: str,
    origin: Origin | None,
    fused: Odometry | None,
) -> None:
    """A new MCAP bag folder, which carries the definitions of its messages."""
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(get_types_from_msg(_POSTERIOR_FIELDS, _POSTERIOR))
    write_topics(path, store, _topics(store.types, estimates, forecasts, model_id, origin, fused))


def level_poses(estimates: Estimate) -> Odometry:
    """The tracker knows no attitude, so its body frame is level and points along the course."""
    stamps, velocity = estimates.stamp, estimates.velocity
    half, zero = np.arctan2(velocity[:, 1], velocity[:, 0]) / 2, np.zeros(len(stamps))
    attitude = np.column_stack([np.cos(half), zero, zero, np.sin(half)])
    return Odometry(stamps, estimates.position, velocity, attitude, np.zeros_like(stamps), None)


def _topics(
    types: dict[str, Any],
    estimates: Estimate,
    forecasts: Forecast,
    model_id: str,
    origin: Origin | None,
    fused: Odometry | None,
) -> Iterator[Topic]:
    stamps, names = estimates.stamp, list(estimates.mode_names)
    beliefs = zip(
        estimates.probabilities, estimates.mode, estimates.trust, estimates.misfit, strict=True
    )
    posteriors = ((model_id, names, *belief) for belief in beliefs)
    yield f"{_NAMESPACE}/mode_posterior", _POSTERIOR, "map", stamps, posteriors
    poses, covariance = level_poses(estimates), estimates.covariance
    yield odometry_topic(types, f"{_NAMESPACE}/estimate", poses, covariance)
    ends = ((types["geometry_msgs/msg/Point"](*end),) for end in forecasts.positions.tolist())
    yield f"{_NAMESPACE}/forecast_end", "geometry_msgs/msg/PointStamped", "map", stamps, ends
    if origin:
        places, variances = origin.to_geodetic(poses.position), covariance[:, range(3), range(3)]
        yield fix_topic(types, f"{_NAMESPACE}/estimate_fix", stamps, places, variances)
    if fused:
        yield odometry_topic(types, f"{_NAMESPACE}/odometry", fused)
