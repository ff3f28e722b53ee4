from collections.abc import Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray

from hybrid_estimation.kernels.forecast import Forecaster
from hybrid_estimation.kernels.imm import Imm

_Floats = NDArray[np.float64]

COLUMNS: dict[str, int | slice]

@final
class Tracker:
    automaton: Imm | None
    partner: Imm
    shared_state: _Floats
    mode_count: int
    width: int
    def __init__(
        self,
        automaton: Imm | None,
        partner: Imm,
        sides: Sequence[int],
        height: Sequence[float],
        step: float,
        trust_rates: tuple[float, float],
        paced: bool,
    ) -> None: ...
    @property
    def scatter(self) -> float: ...
    def update(self, dt: float, fix: tuple[float, ...]) -> _Floats | None: ...
    def run(
        self,
        dt: _Floats,
        fixes: _Floats,
        forecaster: Forecaster | None = None,
        horizon: float = 0.0,
        every: int = 0,
    ) -> tuple[_Floats, _Floats]: ...
    def forecast(self, forecaster: Forecaster, horizon: float) -> _Floats: ...
    def take_over(self, old: Tracker, same_modes: Sequence[int]) -> None: ...

def score_heights(height: Sequence[float], dt: _Floats, fixes: _Floats) -> _Floats: ...
