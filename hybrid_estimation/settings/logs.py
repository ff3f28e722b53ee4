"""Settings that override what is found in a log or a ROS graph."""

from dataclasses import dataclass

from hybrid_estimation.settings.declare import Settings, setting


def _topic(what: str) -> str:
    return setting("", f"topic of {what}; found by itself if empty, left out if 'none'")


def _instance(what: str) -> int | None:
    return setting(None, f"which {what} of an autopilot's log to use, from 0", low=0, high=15)


def _unit(what: str, *units: str) -> str:
    return setting("auto", f"unit of a table's {what}", choices=("auto", *units))


@dataclass(frozen=True)
class SourceSettings(Settings):
    """Which topics carry the sensors, in a bag or on a live graph."""

    bridge: str = setting(
        "auto",
        "whose conventions the topics follow; auto goes by their names and types",
        choices=("auto", "standard", "mavros", "px4", "ardupilot"),
    )
    imu_topic: str = _topic("the IMU")
    fix_topic: str = _topic("the position fixes")
    velocity_topic: str = _topic("the GNSS velocity")
    baro_topic: str = _topic("the barometer")
    mag_topic: str = _topic("the compass")
    odometry_topic: str = _topic("the autopilot's own estimate")
    twist_topic: str = _topic("that estimate's velocity, where it is sent apart")
    origin_topic: str = _topic("that estimate's geodetic origin")


@dataclass(frozen=True)
class LogSettings(SourceSettings):
    """How a recorded log is read."""

    imu_instance: int | None = _instance("IMU")
    gnss_instance: int | None = _instance("GNSS receiver")
    baro_instance: int | None = _instance("barometer")
    mag_instance: int | None = _instance("compass")
    message_folder: str = setting("", "folder of .msg files, for a bag that holds no definitions")
    columns: str = setting("", "a table's columns that have unusual names, as in 't=Zeit,x=Ost'")
    time_unit: str = _unit("time column", "s", "ms", "us", "ns")
    altitude_unit: str = _unit("altitude column", "m", "ft")
    gyro_unit: str = _unit("gyroscope columns", "rad/s", "deg/s")
    accel_unit: str = _unit("accelerometer columns", "m/s2", "g", "mg")
    date_order: str = setting(
        "auto", "how to read a date such as 01/02/2024", choices=("auto", "dmy", "mdy")
    )
