"""Settings of the mobility estimators and of the traces drawn from their results."""

from dataclasses import dataclass

from hybrid_estimation.settings.declare import Settings, setting

MOBILITY_MODELS = (
    "smooth-turn",
    "smooth-turn-two-rates",
    "random-direction",
    "semi-random-circular",
)


@dataclass(frozen=True)
class MobilitySettings(Settings):
    """How flights become observations, and how a mobility model is fitted to them."""

    period: float | None = setting(
        None,
        "time between observations; if unset, about 1 s for flights, a table's own step, "
        "or 1 s for samples without times",
        unit="s",
        low=1e-4,
        high=1e5,
    )
    min_speed: float | None = setting(
        None,
        "slower samples are hovering or taxiing and are left out; if unset, a quarter of the "
        "cruising speed, and at least 2",
        unit="m/s",
        low=1e-3,
        high=1e4,
    )
    noise: float | None = setting(
        None,
        "standard deviation of the measurement, in its unit; learned if unset",
        low=1e-30,
        high=1e30,
    )
    starts: int = setting(4, "starting points that an offline fit tries", low=1, high=100)
    pruning: float = setting(
        1e-8,
        "drop a run length that is less probable than this times the switch probability",
        low=0.0,
        high=1e-3,
    )
    grid_nodes: int = setting(
        20_000,
        "most values of the characteristic in an offline fit of a model that is not conjugate",
        low=64,
        high=1_000_000,
    )
    online_form: str = setting(
        "auto",
        "auto is exact for a conjugate model, and uses particles for any other",
        choices=("auto", "exact", "particles"),
    )
    particles: int | None = setting(
        None,
        "size of the particle filter; if unset, 1000 for a characteristic of one component, "
        "else 50000",
        low=16,
        high=1_000_000,
    )
    memory: float | None = setting(
        None,
        "flying time over which the online estimate forgets; never if unset",
        unit="s",
        low=1.0,
        high=1e12,
    )
    warm_up: int = setting(
        1000,
        "first samples that the exact online form keeps and fits in a batch",
        low=0,
        high=100_000,
    )
    seed: int = setting(0, "fixes every random choice", low=0, high=2**32 - 1)


@dataclass(frozen=True)
class TraceSettings(Settings):
    """The trajectories to draw from a mobility model."""

    fit: str = setting(
        "", "the file that `mobility -o` wrote; if unset, the paper's Smooth-Turn", names_input=True
    )
    trajectories: int = setting(1, "how many aircraft", low=1, high=1_000_000)
    duration: float = setting(600.0, "length of each trajectory", unit="s", low=1e-3, high=1e9)
    period: float | None = setting(
        None, "time between rows; the fit's if unset", unit="s", low=1e-4, high=1e5
    )
    speed: float | None = setting(
        None,
        "for a model that does not draw it; if unset, the mean of the fitted flights, or 20",
        unit="m/s",
        low=1e-3,
        high=1e4,
    )
    area: float = setting(
        1000.0, "side of the square in which they start or circle", unit="m", low=0.0, high=1e7
    )
    height: float = setting(100.0, "of every aircraft", unit="m", low=-1e4, high=1e6)
    format: str = setting(
        "auto",
        "auto writes an ns-2 movement file to a name ending in .tcl, .ns2 or .ns_movements",
        choices=("auto", "csv", "ns2"),
    )
    seed: int = setting(0, "fixes every random choice", low=0, high=2**32 - 1)
