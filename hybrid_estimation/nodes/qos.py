"""The quality of service of each kind of topic."""

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

QUEUE = 2000  # messages a topic
KEPT_WINDOWS = 360

# Best effort matches every publisher, and a reliable publisher matches every subscriber.
STREAM_IN = QoSProfile(depth=QUEUE, reliability=ReliabilityPolicy.BEST_EFFORT)
STREAM_OUT = QoSProfile(depth=100)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# A learner that starts late, or again, is sent the flight that it missed.
WINDOWS = QoSProfile(depth=KEPT_WINDOWS, durability=DurabilityPolicy.TRANSIENT_LOCAL)
