"""Settings for learning any switched system from the columns of a table."""

from dataclasses import dataclass

from hybrid_estimation.settings.declare import Settings, setting


@dataclass(frozen=True)
class SwitchedSettings(Settings):
    """Which columns are what, and how guards are fitted. Lists of columns are split at commas."""

    states: str = setting(
        "", "columns that hold the exact state, as A,B; learns any switched system"
    )
    inputs: str = setting("", "columns that drive the system")
    outputs: str = setting("", "columns that the tracker will measure; the states if unset")
    labels: str = setting(
        "", "column of words or numbers that guess each row's mode, to start from"
    )
    period: float | None = setting(
        None, "time between rows, for tables with no time column", unit="s", low=1e-9, high=1e9
    )
    affine: bool = setting(True, "give each equation a constant term")
    guard_method: str = setting(
        "soft",
        "soft guards give chances; svm guards vote, as in the paper",
        choices=("soft", "svm"),
    )
    svm_penalty: float = setting(
        1000.0, "cost of a misclassified step to an SVM; more is sharper", low=1e-3, high=1e6
    )


@dataclass(frozen=True)
class CircuitSettings(Settings):
    """A simulated run of the RC circuit."""

    samples: int = setting(1000, "rows to write", low=1, high=10_000_000)
    seed: int = setting(0, "fixes every random choice", low=0, high=2**32 - 1)


@dataclass(frozen=True)
class RunSettings(CircuitSettings):
    """A simulated run of a model file."""

    model: str = setting("", "the file that `learn --states` wrote", names_input=True)
    input_table: str = setting(
        "",
        "a CSV file of the inputs, which sets the rows; else they keep their usual values",
        names_input=True,
    )
