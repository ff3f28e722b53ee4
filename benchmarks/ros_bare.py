"""The floor for the graph's cost: plain rclpy nodes that move its messages and compute nothing."""

import contextlib
import sys

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseStamped, TwistStamped
from nav_msgs.msg import Odometry, Path
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Imu, NavSatFix

from hybrid_estimation_msgs import msg

STREAM = QoSProfile(depth=2000, reliability=ReliabilityPolicy.BEST_EFFORT)
POSES = 20  # in a forecast


def relay(node, topic, message, every=1):
    """A callback that publishes one ready-made message for every so many that it is given."""
    publisher, count = node.create_publisher(type(message), topic, 100), 0

    def callback(given):
        nonlocal count
        count += 1
        if count % every == 0:
            message.header = given.header
            publisher.publish(message)

    return callback


def fusion(node):
    node.create_subscription(
        Imu, "/mavros/imu/data_raw", relay(node, "odometry", Odometry(), every=8), STREAM
    )
    gnss = "/mavros/global_position/raw"
    node.create_subscription(TwistStamped, f"{gnss}/gps_vel", lambda _: None, STREAM)
    node.create_subscription(
        NavSatFix, f"{gnss}/fix", relay(node, "track_point", msg.TrackPoint()), STREAM
    )


def tracker(node):
    relays = (
        relay(node, "mode_posterior", msg.ModePosterior(probabilities=[0.2, 0.3, 0.5])),
        relay(node, "estimate", Odometry()),
        relay(node, "forecast", Path(poses=[PoseStamped()] * POSES), every=5),
    )
    node.create_subscription(
        msg.TrackPoint, "track_point", lambda point: [each(point) for each in relays], STREAM
    )


def windowing(node):
    window = msg.TrajectoryWindow(position=[0.0] * 1500)
    node.create_subscription(
        msg.TrackPoint, "track_point", relay(node, "window", window, every=100), STREAM
    )


def learner(node):
    node.create_subscription(msg.TrajectoryWindow, "window", lambda _: None, 10)


online_learner = learner


def run(names):
    rclpy.init(args=[])
    executor = SingleThreadedExecutor()
    for name in names:
        node = rclpy.create_node(name, namespace="/hybrid_estimation")
        globals()[name](node)
        reports = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        report = DiagnosticArray(status=[DiagnosticStatus(name=node.get_fully_qualified_name())])
        node.create_timer(1.0, lambda reports=reports, report=report: reports.publish(report))
        executor.add_node(node)
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        executor.spin()


def command(names):
    """How to start these nodes in a process of their own."""
    code = "import runpy, sys; runpy.run_path(sys.argv[1])['run'](sys.argv[2:])"
    return [sys.executable, "-c", code, __file__, *names]
