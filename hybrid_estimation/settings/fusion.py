"""Settings of the navigation filter."""

from dataclasses import dataclass

from hybrid_estimation.settings.declare import Settings, setting


def _mounting(angle: str, axis: str) -> float:
    effect = f"{angle} of the IMU in the airframe, right-handed about its {axis} axis"
    return setting(0.0, effect, unit="°", low=-360.0, high=360.0)


def _antenna(direction: str) -> float:
    effect = f"how far the GNSS antenna is {direction} the IMU"
    return setting(0.0, effect, unit="m", low=-100.0, high=100.0)


def _noise(default: float, effect: str, unit: str) -> float:
    return setting(default, effect, unit=unit, low=default / 1000, high=default * 1000)


@dataclass(frozen=True)
class FusionSettings(Settings):
    """Where the track comes from, how the sensors sit, and how far each is trusted."""

    source: str = setting(
        "auto",
        "what the track is made from; auto fuses the fixes with the IMU if there is one",
        choices=("auto", "odometry", "fixes"),
    )
    odometry_rate: float = setting(
        5.0, "most track points a second from odometry", unit="Hz", low=0.001, high=1000.0
    )
    gnss_delay: float | None = setting(
        None, "age of a fix at its stamp; learned in flight if unset", unit="s", low=0.0, high=0.5
    )
    declination: float | None = setting(
        None,
        "magnetic north's angle east of true north; from the World Magnetic Model if unset",
        unit="°",
        low=-180.0,
        high=180.0,
    )
    mount_roll: float = _mounting("roll", "forward")
    mount_pitch: float = _mounting("pitch", "left")
    mount_yaw: float = _mounting("yaw", "up")
    antenna_forward: float = _antenna("ahead of")
    antenna_left: float = _antenna("left of")
    antenna_up: float = _antenna("above")
    gate: float = setting(
        0.999, "chance that a sound measurement is given its full weight", low=0.9, high=1 - 1e-12
    )
    min_imu_rate: float = setting(8.0, "a slower IMU is left out", unit="Hz", low=2.0, high=1000.0)
    gyro_noise: float = _noise(0.002, "gyroscope noise at rest", "rad/s/√Hz")
    accel_noise: float = _noise(0.05, "accelerometer noise, before vibration", "m/s²/√Hz")
    position_noise: float = _noise(1.5, "least horizontal σ of a fix", "m")
    velocity_noise: float = _noise(0.15, "least horizontal σ of the GNSS velocity", "m/s")
    baro_noise: float = _noise(4.0, "σ of the barometer's height", "m")
    compass_noise: float = _noise(20.0, "σ of the compass's heading", "°")
