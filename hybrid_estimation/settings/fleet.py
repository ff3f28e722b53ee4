"""Settings for work on many logs."""

from dataclasses import dataclass

from hybrid_estimation.settings.declare import Settings, setting


@dataclass(frozen=True)
class FleetSettings(Settings):
    """Where the work on each log runs."""

    jobs: int | None = setting(
        None, "logs to work on at once; if unset, one for each core where it pays", low=1, high=1024
    )
    scheduler: str = setting("", "address of a Dask scheduler whose workers see the same files")
