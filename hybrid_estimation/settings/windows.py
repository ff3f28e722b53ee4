"""Settings of windowing."""

from dataclasses import dataclass

from hybrid_estimation.settings.declare import Settings, setting


@dataclass(frozen=True)
class WindowSettings(Settings):
    """How a track is cut into windows for the learners."""

    window_duration: float = setting(
        10.0, "a window closes once it spans this long", unit="s", low=0.0, high=3600.0
    )
    window_points: int = setting(10, "and holds this many points", low=1, high=100_000)
    keep_ground: bool = setting(False, "keep the time spent standing on the ground")
