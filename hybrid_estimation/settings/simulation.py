"""Settings of the aircraft simulator."""

from dataclasses import dataclass

from hybrid_estimation.settings.declare import Settings, setting


@dataclass(frozen=True)
class SimulationSettings(Settings):
    """The flight, the weather and the sensors."""

    seed: int = setting(0, "fixes every random choice", low=0, high=2**32 - 1)
    duration: float | None = setting(
        None, "length of the flight; the pattern's own if unset", unit="s", low=1.0, high=36_000.0
    )
    speed: float | None = setting(
        None, "cruise speed; 20 if unset, or 8 for a multirotor", unit="m/s", low=1.0, high=300.0
    )
    turn_radius: float = setting(60.0, "radius of a turn", unit="m", low=1.0, high=20_000.0)
    leg_length: float | None = setting(
        None, "length of a leg; 400 if unset, or 120 for a multirotor", unit="m", low=10.0, high=1e5
    )
    legs: int = setting(6, "legs of a survey, unless the duration is set", low=1, high=1000)
    heading: float = setting(
        0.0, "direction of the first leg, anticlockwise from east", unit="°", low=-360.0, high=360.0
    )
    wind_east: float = setting(0.0, "wind towards the east", unit="m/s", low=-150.0, high=150.0)
    wind_north: float = setting(0.0, "wind towards the north", unit="m/s", low=-150.0, high=150.0)
    gust: float = setting(0.2, "random acceleration", unit="m/s/√s", low=0.0, high=2.0)
    latitude: float = setting(47.4, "where the flight starts", unit="°", low=-89.0, high=89.0)
    longitude: float = setting(8.5, "where the flight starts", unit="°", low=-180.0, high=180.0)
    geodetic: bool = setting(True, "give fixes in latitude and longitude rather than in x, y")
    fixes_only: bool = setting(False, "record bare position fixes and no other sensor")
    imu_rate: float = setting(100.0, "IMU samples a second", unit="Hz", low=10.0, high=2000.0)
    gnss_rate: float | None = setting(
        None, "fixes a second; 5 if unset, or 2 for bare fixes", unit="Hz", low=0.01, high=50.0
    )
    gnss_noise: float | None = setting(
        None,
        "horizontal σ of a fix; if unset 1, mostly slow drift, or a white 3 for bare fixes",
        unit="m",
        low=0.0,
        high=1000.0,
    )
    gnss_delay: float | None = setting(
        None,
        "age of a fix at its stamp; 0.15 if unset, or 0 for bare fixes",
        unit="s",
        low=0.0,
        high=1.0,
    )
