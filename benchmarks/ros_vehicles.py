"""A simulated log as each autopilot bridge would publish it: rows of stamp, topic and message."""

from geometry_msgs.msg import PoseStamped, TwistStamped
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Imu, NavSatFix

from hybrid_estimation.nodes.messages import set_stamp, set_xyz

FIX = "/mavros/global_position/raw/fix"
SENSOR_DATA = QoSProfile(depth=500, reliability=ReliabilityPolicy.BEST_EFFORT)
PX4_WRITER = QoSProfile(
    depth=500,
    reliability=ReliabilityPolicy.BEST_EFFORT,
    durability=DurabilityPolicy.TRANSIENT_LOCAL,
)
FRD = (1, -1, -1)


def fix_message(stamp, place):
    message = NavSatFix()
    set_stamp(message.header.stamp, stamp)
    message.status.status = 0
    message.latitude, message.longitude, message.altitude = map(float, place)
    return message


def imu_message(stamp, gyro, accel, frame="base_link"):
    message = Imu()
    message.header.frame_id = frame
    set_stamp(message.header.stamp, stamp)
    set_xyz(message.angular_velocity, gyro)
    set_xyz(message.linear_acceleration, accel)
    return message


def mavros(log):
    for stamp, gyro, accel in zip(log.imu.stamps, log.imu.gyro, log.imu.accel, strict=True):
        yield stamp, "/mavros/imu/data_raw", imu_message(stamp, gyro, accel)
    for k, stamp in enumerate(log.fixes.stamps):
        yield stamp, FIX, fix_message(stamp, log.fixes.position[k])
        twist = TwistStamped()
        set_stamp(twist.header.stamp, stamp)
        set_xyz(twist.twist.linear, (*log.velocities.velocity[k, :2], 0))
        yield stamp, "/mavros/global_position/raw/gps_vel", twist


def ardupilot(log):
    for stamp, gyro, accel in zip(log.imu.stamps, log.imu.gyro, log.imu.accel, strict=True):
        message = imu_message(stamp, gyro * FRD, accel * FRD, "base_link_ned")
        message.angular_velocity_covariance[0] = message.linear_acceleration_covariance[0] = -1
        yield stamp, "/ap/imu/experimental/data", message
    for stamp, place in zip(log.fixes.stamps, log.fixes.position, strict=True):
        yield stamp, "/ap/navsat", fix_message(stamp, place)


def px4(log):
    from px4_msgs.msg import SensorCombined, SensorGps

    for stamp, gyro, accel in zip(log.imu.stamps, log.imu.gyro, log.imu.accel, strict=True):
        message = SensorCombined(timestamp=int(stamp) // 1000)
        message.gyro_rad[:], message.accelerometer_m_s2[:] = gyro * FRD, accel * FRD
        yield stamp, "/fmu/out/sensor_combined", message
    for k, stamp in enumerate(log.fixes.stamps):
        fix = SensorGps(
            timestamp=int(stamp) // 1000, fix_type=3, vel_ned_valid=True, eph=1.0, epv=2.0
        )
        fix.latitude_deg, fix.longitude_deg, fix.altitude_msl_m = log.fixes.position[k].tolist()
        east, north, up = log.velocities.velocity[k].tolist()
        fix.vel_n_m_s, fix.vel_e_m_s, fix.vel_d_m_s = north, east, -up
        yield stamp, "/fmu/out/vehicle_gps_position", fix


def ardupilot_estimates(flight):
    """The truth, as the autopilot's own estimate."""
    from geographic_msgs.msg import GeoPoseStamped

    truth = flight.truth_at(flight.log.fixes.stamps)
    for k, stamp in enumerate(truth.stamps):
        pose, twist = PoseStamped(), TwistStamped()
        set_stamp(pose.header.stamp, stamp)
        twist.header = pose.header
        set_xyz(pose.pose.position, truth.position[k])
        set_xyz(pose.pose.orientation, truth.attitude[k, 1:])
        pose.pose.orientation.w = float(truth.attitude[k, 0])
        set_xyz(twist.twist.linear, truth.velocity[k])
        geopose = GeoPoseStamped(header=pose.header)
        place = flight.origin.to_geodetic(truth.position[k]).tolist()
        point = geopose.pose.position
        point.latitude, point.longitude, point.altitude = place
        yield stamp, "/ap/twist/filtered", twist
        yield stamp, "/ap/pose/filtered", pose
        yield stamp, "/ap/geopose/filtered", geopose


def fly(rig, rows, qos=None, vehicle="", subscribers=1):
    """Publish the rows in order of time, in step with the fusion node."""
    rows = sorted(rows, key=lambda row: row[0])
    kinds = {topic: type(message) for _, topic, message in rows}
    qos = qos or (PX4_WRITER if "/fmu/" in rows[0][1] else SENSOR_DATA)
    fusion = f"{vehicle}/hybrid_estimation/fusion"
    publishers = {
        name: rig.publisher(vehicle + name, kind, qos, subscribers, fusion)
        for name, kind in kinds.items()
    }
    for k, (_, topic, message) in enumerate(rows):
        if k % 200 == 0:
            rig.call(f"{fusion}/sync")
        publishers[topic].publish(message)
    rig.call(f"{fusion}/flush")
