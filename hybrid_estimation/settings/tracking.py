"""Settings of the tracker."""

from dataclasses import dataclass

from hybrid_estimation.settings.declare import Settings, setting


@dataclass(frozen=True)
class TrackingSettings(Settings):
    """How far, and how finely, the tracker looks ahead."""

    horizon: float = setting(10.0, "how far ahead to forecast", unit="s", low=0.0, high=3600.0)
    futures: int = setting(
        64, "sampled futures in a forecast; more are smoother and slower", low=16, high=4096
    )
