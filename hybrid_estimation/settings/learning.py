"""Settings of the automaton's learners."""

from dataclasses import dataclass

from hybrid_estimation.settings.declare import Settings, setting

FEATURE_FAMILIES = ("linear", "radial", "dwell", "reversal")


@dataclass(frozen=True)
class LearningSettings(Settings):
    """What to learn. Anything left unset is chosen from the data."""

    modes: int | None = setting(
        None, "number of modes; chosen from the data if unset", low=1, high=12
    )
    guards: bool = setting(True, "learn guards; without them modes switch at fixed rates")
    features: str = setting(
        "auto",
        "what guards may read; auto picks by held-out score",
        choices=("auto", *FEATURE_FAMILIES),
    )
    max_iterations: int = setting(100, "most EM iterations in one fit", low=1, high=100_000)
    seed: int = setting(0, "fixes every random choice", low=0, high=2**32 - 1)
