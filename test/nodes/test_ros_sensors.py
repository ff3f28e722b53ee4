"""The fusion node on a vehicle's own topics."""

import math
import re
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import yaml
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Imu, NavSatFix

from benchmarks.ros_rig import until
from benchmarks.ros_vehicles import (
    FIX,
    PX4_WRITER,
    ardupilot,
    fix_message,
    fly,
    imu_message,
    mavros,
    px4,
)
from hybrid_estimation.flight.track import Track
from hybrid_estimation.nodes.graph import Graph
from hybrid_estimation.nodes.messages import read_point, set_stamp, set_xyz, stamp_of, xyz
from hybrid_estimation.nodes.qos import QUEUE
from hybrid_estimation_msgs import msg


def position_errors(flight, points):
    live = Track.from_points([read_point(point) for point in points])
    assert np.isfinite(live.bank[-50:]).all(), "the IMU was not fused"
    return np.hypot(*(live.position - flight.truth_of(live).position).T[:2])[-50:]


@pytest.mark.parametrize("reliability", ["BEST_EFFORT", "RELIABLE"])
def test_mavros_is_found_and_heard_with_either_reliability(rig, hop, reliability):
    rig.graph("fusion")
    points = rig.listen("track_point", msg.TrackPoint)
    fly(rig, mavros(hop.log), QoSProfile(depth=500, reliability=ReliabilityPolicy[reliability]))
    until(lambda: len(points) == len(hop.log.fixes.stamps))
    assert position_errors(hop, points).max() < 5


@pytest.mark.parametrize("bridge", [ardupilot, px4])
def test_a_preset_reads_its_bridge(rig, hop, needs, bridge):
    if bridge is px4:
        needs("px4_msgs")
    rig.graph("fusion", bridge=bridge.__name__)
    points = rig.listen("track_point", msg.TrackPoint)
    fly(rig, bridge(hop.log))
    until(lambda: len(points) == len(hop.log.fixes.stamps))
    assert position_errors(hop, points).max() < 8


def test_odometry_has_its_twist_in_the_body_frame_and_tf_is_off(rig, hop):
    rig.graph("fusion")
    poses = rig.listen("odometry", Odometry)
    fly(rig, mavros(hop.log))
    until(lambda: poses and stamp_of(poses[-1]) == hop.log.imu.stamps[-1])
    last, truth = poses[-1], hop.truth_at(hop.log.imu.stamps[-1:])
    attitude = Rotation.from_quat([*xyz(last.pose.pose.orientation), last.pose.pose.orientation.w])
    np.testing.assert_allclose(
        attitude.apply(xyz(last.twist.twist.linear)), truth.velocity[0], atol=1
    )
    assert last.twist.twist.linear.x > 18
    assert (last.header.frame_id, last.child_frame_id) == ("map", "base_link")
    assert np.all(np.linalg.eigvalsh(last.pose.covariance.reshape(6, 6)) > 0)
    assert rig.node.count_publishers("/tf") == 0


def test_tf_repeats_the_pose(rig, hop, needs):
    needs("tf2_msgs")
    from tf2_msgs.msg import TFMessage

    rig.graph("fusion", publish_tf=True, body_frame="uav")
    poses, links = rig.listen("odometry", Odometry), rig.listen("/tf", TFMessage)
    fly(rig, mavros(hop.log))
    until(lambda: links and poses and links[-1].transforms[0].header == poses[-1].header)
    link, pose = links[-1].transforms[0], poses[-1].pose.pose
    assert link.child_frame_id == "uav"
    assert xyz(link.transform.translation) == xyz(pose.position)
    assert link.transform.rotation == pose.orientation


def test_the_autopilots_odometry_can_be_the_track(rig):
    rig.graph("fusion", bridge="mavros", source="odometry")
    points = rig.listen("track_point", msg.TrackPoint)
    publisher = rig.publisher("/mavros/local_position/odom", Odometry, heard_by="fusion")
    message = Odometry()
    message.pose.pose.orientation.z = message.pose.pose.orientation.w = math.sqrt(0.5)  # north
    message.twist.twist.linear.x = 12.0
    for k in range(100):
        set_stamp(message.header.stamp, k * 20_000_000)
        set_xyz(message.pose.pose.position, (0, 12 * 0.02 * k, 30))
        publisher.publish(message)
    until(lambda: len(points) >= 9)
    np.testing.assert_allclose(xyz(points[-1].velocity), (0, 12, 0), atol=1e-9)


def test_px4_odometry_is_tied_to_its_origin_and_silence_suggests_a_mismatch(rig, needs):
    needs("px4_msgs")
    from px4_msgs.msg import VehicleLocalPosition, VehicleOdometry

    rig.graph("fusion", bridge="px4", source="odometry")
    points = rig.listen("track_point", msg.TrackPoint)
    version = getattr(VehicleLocalPosition, "MESSAGE_VERSION", 0)
    local = "/fmu/out/vehicle_local_position" + f"_v{version}" * bool(version)
    origins = rig.publisher(local, VehicleLocalPosition, PX4_WRITER, heard_by="fusion")
    poses = rig.publisher(
        "/fmu/out/vehicle_odometry", VehicleOdometry, PX4_WRITER, heard_by="fusion"
    )
    assert "px4_msgs matches the firmware" in rig.report("fusion", lambda s: s.warns).message
    origins.publish(VehicleLocalPosition(xy_global=True, ref_lat=47.0, ref_lon=8.0, ref_alt=400.0))
    for k in range(10):
        pose = VehicleOdometry(timestamp=k * 200_000, pose_frame=1, velocity_frame=1)
        pose.position[:], pose.velocity[:], pose.q[:] = (2 * k, 0, -30), (10, 0, 0), (1, 0, 0, 0)
        poses.publish(pose)
    until(lambda: len(points) == 10)
    assert (xyz(points[-1].position), points[-1].origin.latitude) == ((0, 18, 30), 47)


def test_two_vehicles_keep_to_their_own_sensors_and_stores(rig):
    heard = {}
    for vehicle in ("/uav1", "/uav2"):
        rig.graph("fusion", "tracker", "learner", namespace=f"{vehicle}/hybrid_estimation")
        heard[vehicle] = rig.listen(f"{vehicle}/hybrid_estimation/track_point", msg.TrackPoint)
    for vehicle, latitude in (("/uav1", 10.0), ("/uav2", -20.0)):
        publisher = rig.publisher(
            vehicle + FIX, NavSatFix, heard_by=f"{vehicle}/hybrid_estimation/fusion"
        )
        for k in range(10):
            publisher.publish(fix_message(k * 10**9, (latitude + k * 1e-4, 5.0, 100.0)))
    until(lambda: all(len(points) >= 9 for points in heard.values()))
    assert {point.origin.latitude for point in heard["/uav1"]} == {10.0}
    assert {point.origin.latitude for point in heard["/uav2"]} == {-20.0}
    assert len(list(rig.store.parent.glob("uav?.hybrid_estimation/history"))) == 2


def test_silent_inputs_are_named_within_five_seconds(rig):
    rig.node.create_publisher(Imu, "/mavros/imu/data_raw", 1)
    rig.graph("fusion", "tracker", bridge="mavros")
    rig.graph("fusion", namespace="/uav7/hybrid_estimation")
    began = time.monotonic()
    status = rig.report("fusion", lambda status: status.warns)
    assert time.monotonic() - began < 5
    assert f"{FIX} is silent: it has no publisher" in status.message
    assert "/mavros/imu/data_raw is silent, although it has a publisher" in status.message
    assert "/hybrid_estimation/track_point is silent" in rig.report("tracker").message
    assert "under /uav7/" in rig.report("fusion", namespace="/uav7/hybrid_estimation").message


def test_dropped_samples_are_counted_by_reason(rig):
    rig.graph("fusion", "tracker", fix_topic="/here", velocity_topic="/speed")
    posteriors = rig.listen("mode_posterior", msg.ModePosterior)
    fixes = rig.publisher("/here", NavSatFix, heard_by="fusion")
    speeds = rig.publisher("/speed", TwistStamped, heard_by="fusion")
    until(lambda: rig.call("tracker/sync").success)
    for k, latitude in zip((0, 1, 2, 2, 3, 4, 5), (1, 1, 1, 1, math.nan, 1e308, 1), strict=True):
        fixes.publish(fix_message(k * 10**9, (float(latitude), 5.0, 100.0)))
    wild = TwistStamped()
    wild.twist.linear.x = math.inf
    speeds.publish(wild)
    facts = rig.report("fusion", lambda status: "dropped: no GNSS velocity" in status.facts).facts
    assert (facts["dropped: no position fix"], facts["dropped: out of order"]) == ("2", "1")
    until(lambda: len(posteriors) == 4)
    assert all(sum(posterior.probabilities) == pytest.approx(1) for posterior in posteriors)


def test_a_straggler_from_the_last_pass_of_a_loop_blocks_nothing(rig):
    rig.graph("fusion", "tracker", fix_topic="/here")
    posteriors = rig.listen("mode_posterior", msg.ModePosterior)
    fixes = rig.publisher("/here", NavSatFix, heard_by="fusion")
    until(lambda: rig.call("tracker/sync").success)
    for k in (*range(99), *range(20), 99, *range(20, 60)):
        fixes.publish(fix_message(k * 10**9, (47 + k * 2e-4, 8.0, 500.0)))
    until(lambda: len(posteriors) > 99 and stamp_of(posteriors[-1]) == 59 * 10**9)
    assert [stamp_of(posterior) // 10**9 for posterior in posteriors[-40:]] == list(range(20, 60))


def test_a_full_queue_keeps_the_newest_messages_and_says_so(rig):
    fusion = Graph(["fusion"], {"imu_topic": "/imu"})  # not spinning yet, so nothing is taken
    try:
        publisher = rig.publisher("/imu", Imu)
        (imu,) = fusion.nodes["fusion"].inbox.inputs.values()
        until(imu.subscription.get_publisher_count)
        for k in range(QUEUE + 500):
            publisher.publish(imu_message(k * 10**7, (0, 0, 0), (0, 0, 9.8)))
    finally:
        rig.enter_context(fusion)
    status = rig.report("fusion", lambda s: "dropped: times that a queue overflowed" in s.facts)
    assert status.facts["received on /imu"] == str(QUEUE)


def test_ardupilots_own_namespace_can_be_the_vehicles(rig, hop):
    rig.graph("fusion", bridge="ardupilot", namespace="/ap/v2/hybrid_estimation")
    points = rig.listen("/ap/v2/hybrid_estimation/track_point", msg.TrackPoint)
    rows = [(stamp, topic.removeprefix("/ap"), m) for stamp, topic, m in ardupilot(hop.log)]
    fly(rig, rows, vehicle="/ap/v2")
    until(lambda: len(points) == len(hop.log.fixes.stamps))
    assert position_errors(hop, points).max() < 8


def test_the_recorder_takes_what_fusion_reads_into_the_log_folder(rig):
    given = {"sensor_namespace": "/ap/v2", "baro_topic": "/baro", "log_folder": str(rig.folder)}
    recorder = rig.graph("recorder", namespace="/uav1/hybrid_estimation", **given).nodes["recorder"]
    option = dict(pairwise(recorder.command()))
    bag = Path(option["--output"])
    assert bag.parent == rig.folder
    bag.mkdir()
    assert str(bag) not in recorder.command()
    outputs = ["/uav1/hybrid_estimation/mode_posterior", "/diagnostics"]
    sensors, others = ["/ap/v2/navsat", "/baro"], ["/ap/v21/navsat", "/hybrid_estimation/estimate"]
    topics = outputs + sensors + others
    assert [topic for topic in topics if re.search(option["--regex"], topic)] == outputs
    assert [topic for topic in topics if re.search(option["--exclude-regex"], topic)] == others
    queues = yaml.safe_load(Path(option["--qos-profile-overrides-path"]).read_text())
    assert {queues[topic]["depth"] for topic in (outputs[0], *sensors)} == {QUEUE}
