"""A flight as each bridge would publish it, quirks included, and bags of such messages."""

from functools import cache

import numpy as np
from climbing_turn import FRD, NED
from pyproj import Transformer
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

_GPS_REST = """float32 s_variance_m_s\nfloat32 c_variance_rad\nuint8 fix_type\nfloat32 eph
float32 epv\nfloat32 vel_n_m_s\nfloat32 vel_e_m_s\nfloat32 vel_d_m_s\nbool vel_ned_valid"""
PX4_GPS = {
    "1.14": f"uint64 timestamp\nint32 lat\nint32 lon\nint32 alt\nint32 alt_ellipsoid\n{_GPS_REST}",
    "1.15": "uint64 timestamp\nuint32 device_id\nfloat64 latitude_deg\nfloat64 longitude_deg\n"
    f"float64 altitude_msl_m\nfloat64 altitude_ellipsoid_m\n{_GPS_REST}",
}
PX4_TYPES = {
    "SensorGnss": "uint64 timestamp\nfloat64 latitude\nfloat64 longitude\nfloat64 altitude_msl\n"
    "float32 speed_accuracy\nuint8 fix_type\nfloat32 eph\nfloat32 epv\nfloat32 vel_north\n"
    "float32 vel_east\nfloat32 vel_down\nbool vel_ned_valid",
    "VehicleGnss": "uint64 timestamp\nSensorGnss receiver\nfloat32[3] antenna_offset",
    "SensorCombined": "uint64 timestamp\nfloat32[3] gyro_rad\nuint32 gyro_integral_dt\n"
    "int32 accelerometer_timestamp_relative\nfloat32[3] accelerometer_m_s2\nuint8 gyro_clipping",
    "VehicleAirData": "uint64 timestamp\nfloat32 baro_alt_meter\nfloat32 baro_pressure_pa",
    "VehicleMagnetometer": "uint64 timestamp\nuint32 device_id\nfloat32[3] magnetometer_ga",
    "VehicleOdometry": "uint64 timestamp\nuint8 pose_frame\nfloat32[3] position\nfloat32[4] q\n"
    "uint8 velocity_frame\nfloat32[3] velocity\nuint8 reset_counter",
    "VehicleLocalPosition": "uint32 MESSAGE_VERSION = 1\nuint64 timestamp\nbool xy_global\n"
    "float64 ref_lat\nfloat64 ref_lon\nfloat32 ref_alt",
}
_GEOGRAPHIC = {
    "GeoPoint": "float64 latitude\nfloat64 longitude\nfloat64 altitude",
    "GeoPose": "GeoPoint position\ngeometry_msgs/Quaternion orientation",
    "GeoPointStamped": "std_msgs/Header header\nGeoPoint position",
    "GeoPoseStamped": "std_msgs/Header header\nGeoPose pose",
}
ABSENT = np.array([-1.0, *[0] * 8])


@cache
def store(release="1.15"):
    """Message classes for a release of PX4, or for "ros1"."""
    types = get_typestore(Stores.ROS1_NOETIC if release == "ros1" else Stores.ROS2_JAZZY)
    px4 = PX4_TYPES | {"SensorGps": PX4_GPS.get(release, PX4_GPS["1.15"])}
    for package, definitions in (("px4_msgs", px4), ("geographic_msgs", _GEOGRAPHIC)):
        for name, text in definitions.items():
            types.register(get_types_from_msg(text, f"{package}/msg/{name}"))
    return types


def build(types, kind, values):
    """A message from nested dictionaries or tuples, with zeros for what they leave out."""
    layout = types.fielddefs[kind][1]
    if not isinstance(values, dict):
        values = {name: value for (name, _), value in zip(layout, values, strict=False)}
    fields = {}
    for name, (node, details) in layout:
        if node == Nodetype.NAME:
            fields[name] = build(types, details, values.get(name, {}))
        elif node == Nodetype.BASE:
            cast = {"s": str, "f": float, "b": bool}.get(details[0][0], lambda x=0: round(x))
            fields[name] = cast(values.get(name, cast()))
        else:
            fields[name] = np.array(values.get(name, np.zeros(details[1])), details[0][1][0])
    return types.types[kind](**fields)


def published(bridge, turn, release="1.15"):
    """Rows of topic, stamp and message."""
    encode, slow = _ENCODERS[bridge], set(turn.slow.tolist())
    return [
        (topic, stamp, build(store(release), kind.replace("/", "/msg/"), values))
        for row, stamp in enumerate(turn.stamps.tolist())
        for topic, kind, values in encode(turn, row, row in slow)
    ]


def write_bag(path, rows, storage="MCAP", compression="NONE", release="1.15"):
    types, ros1 = store(release), release == "ros1"
    if ros1:
        writer = rosbag1.Writer(path)
        if compression != "NONE":
            writer.set_compression(writer.CompressionFormat[compression])
        writer.chunk_threshold = 1 << 15
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    serialise, connections = types.serialize_ros1 if ros1 else types.serialize_cdr, {}
    with writer:
        for topic, stamp, message in rows:
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=types)
            writer.write(connections[topic], stamp, serialise(message, kind))
    return path


def _header(turn, row, frame="base_link"):
    return {"header": {"stamp": divmod(int(turn.stamps[row]), 10**9), "frame_id": frame}}


def _fix(turn, row, frame="gps"):
    place = dict(zip(("latitude", "longitude", "altitude"), turn.place[row], strict=True))
    covariance = {"position_covariance": np.diag([4, 4, 9]).ravel(), "position_covariance_type": 2}
    return _header(turn, row, frame) | place | covariance


def _imu(turn, row, axes, frame="base_link"):
    return _header(turn, row, frame) | {
        "angular_velocity": axes @ turn.gyro[row],
        "linear_acceleration": axes @ turn.accel[row],
    }


def _odometry(turn, row):
    return _header(turn, row, "map") | {
        "child_frame_id": "base_link",
        "pose": [[turn.local[row], turn.attitude[row].as_quat()]],
        "twist": [[turn.attitude[row].inv().apply(turn.velocity[row])]],
    }


def _standard(turn, row, slow):
    head = _header(turn, row)
    yield "/imu/data", "sensor_msgs/Imu", _imu(turn, row, np.eye(3))
    if slow:
        yield "/gps/fix", "sensor_msgs/NavSatFix", _fix(turn, row)
        twist = {"twist": [[turn.velocity[row]], np.eye(6).ravel() * 0.04]}
        yield "/gps/fix_velocity", "geometry_msgs/TwistWithCovarianceStamped", head | twist
        yield "/cmd_vel", "geometry_msgs/TwistStamped", head | {"twist": [[1, 0, 0]]}
        yield "/air", "sensor_msgs/FluidPressure", head | {"fluid_pressure": turn.pressure[row]}
        yield "/mag", "sensor_msgs/MagneticField", head | {"magnetic_field": turn.field[row]}
        origin = _fix(turn, row) | vars(turn.origin)
        yield "/gps/origin", "sensor_msgs/NavSatFix", origin
        yield "/odom", "nav_msgs/Odometry", _odometry(turn, row)


@cache
def _earth_centred(origin):
    return Transformer.from_crs("EPSG:4979", "EPSG:4978").transform(*vars(origin).values())


def _mavros(turn, row, slow):
    head, imu, place = _header(turn, row), "/mavros/imu/", "/mavros/global_position/"
    yield imu + "data", "sensor_msgs/Imu", _imu(turn, row, 0.5 * np.eye(3))
    yield imu + "data_raw", "sensor_msgs/Imu", _imu(turn, row, np.eye(3))
    if slow:
        yield place + "global", "sensor_msgs/NavSatFix", _fix(turn, 0)
        yield place + "raw/fix", "sensor_msgs/NavSatFix", _fix(turn, row)
        twist = {"twist": [turn.velocity[row] * [1, 1, 0]]}
        yield place + "raw/gps_vel", "geometry_msgs/TwistStamped", head | twist
        pressure = {"fluid_pressure": turn.pressure[row]}
        yield imu + "static_pressure", "sensor_msgs/FluidPressure", head | pressure
        field = {"magnetic_field": turn.field[row], "magnetic_field_covariance": ABSENT}
        yield imu + "mag", "sensor_msgs/MagneticField", head | field
        origin = {"position": _earth_centred(turn.origin)}
        yield place + "gp_origin", "geographic_msgs/GeoPointStamped", head | origin
        yield place + "local", "nav_msgs/Odometry", _odometry(turn, 0)
        yield "/mavros/local_position/odom", "nav_msgs/Odometry", _odometry(turn, row)


def _ardupilot(turn, row, slow):
    absent = {"angular_velocity_covariance": ABSENT, "linear_acceleration_covariance": ABSENT}
    imu, head = _imu(turn, row, FRD, "base_link_ned") | absent, _header(turn, row)
    yield "/ap/v1/imu/experimental/data", "sensor_msgs/Imu", imu
    if slow:
        yield "/ap/v1/navsat", "sensor_msgs/NavSatFix", _fix(turn, row, "0")
        yield "/ap/v1/navsat", "sensor_msgs/NavSatFix", _fix(turn, 0, "1")
        twist = {"twist": [turn.velocity[row]]}
        yield "/ap/v1/twist/filtered", "geometry_msgs/TwistStamped", head | twist
        pose = {"pose": [turn.local[row], turn.attitude[row].as_quat()]}
        yield "/ap/v1/pose/filtered", "geometry_msgs/PoseStamped", head | pose
        geopose = {"pose": [turn.place[row]]}
        yield "/ap/v1/geopose/filtered", "geographic_msgs/GeoPoseStamped", head | geopose


def _px4_gnss(turn, row, slow):
    """Since late 2026 the receiver's report is nested, and only the outer stamp is synchronised."""
    for topic, kind, values in _px4(turn, row, slow):
        if kind == "px4_msgs/SensorGps":
            report = [1, *turn.place[row], 0.2, 3, 2, 3, *NED @ turn.velocity[row], True]
            topic, kind = "/uav/fmu/out/vehicle_gnss", "px4_msgs/VehicleGnss"
            values = [values["timestamp"], report]
        yield topic, kind, values


def _px4(turn, row, slow):
    time, out = {"timestamp": int(turn.stamps[row]) // 1000}, "/uav/fmu/out/"
    imu = {"gyro_rad": FRD @ turn.gyro[row], "accelerometer_m_s2": FRD @ turn.accel[row]}
    yield out + "sensor_combined", "px4_msgs/SensorCombined", time | imu
    if not slow:
        return
    names = "latitude_deg longitude_deg altitude_msl_m lat lon alt vel_n_m_s vel_e_m_s vel_d_m_s"
    values = [*turn.place[row], *turn.place[row] * [1e7, 1e7, 1e3], *NED @ turn.velocity[row]]
    gps = dict(zip(names.split(), values, strict=True))
    gps |= {"fix_type": 3, "eph": 2, "epv": 3, "s_variance_m_s": 0.2, "vel_ned_valid": True}
    yield out + "vehicle_gps_position", "px4_msgs/SensorGps", time | gps
    air = {"baro_pressure_pa": turn.pressure[row]}
    yield out + "vehicle_air_data", "px4_msgs/VehicleAirData", time | air
    field = {"magnetometer_ga": FRD @ turn.field[row] * 1e4}
    yield out + "vehicle_magnetometer", "px4_msgs/VehicleMagnetometer", time | field
    origin = dict(zip(("ref_lat", "ref_lon", "ref_alt"), vars(turn.origin).values(), strict=True))
    origin["xy_global"] = True
    yield out + "vehicle_local_position_v1", "px4_msgs/VehicleLocalPosition", time | origin
    body = row % 20 == 0  # either frame may be used
    in_body = FRD @ turn.attitude[row].inv().apply(turn.velocity[row])
    odometry = {
        "pose_frame": 1,
        "position": NED @ turn.local[row],
        "q": np.roll(turn.ned_attitude[row].as_quat(), 1),
        "velocity_frame": 3 if body else 1,
        "velocity": in_body if body else NED @ turn.velocity[row],
    }
    yield out + "vehicle_odometry", "px4_msgs/VehicleOdometry", time | odometry


_ENCODERS = {
    "standard": _standard,
    "mavros": _mavros,
    "ardupilot": _ardupilot,
    "px4": _px4,
    "px4-gnss": _px4_gnss,
}
