"""Settings for work on many logs."""

from dataclasses import dataclass

from hybrid_estimation.settings.declare import Settings, setting


@dataclass(frozen=True)
class FleetSettings(Settings):
    """Where the work on each log runs."""

    jobs: int | None = setting(
        None, "cores to use; if unset, all of them where that pays", low=1, high=1024
    )
    scheduler: str = setting("", "address of a Dask scheduler whose workers see the same files")
