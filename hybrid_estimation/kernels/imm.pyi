from collections.abc import Sequence
from typing import final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hybrid_estimation.kernels.guards import Guard

DOUBT_RISES: float
DOUBT_FALLS: float

@final
class Imm:
    mode_count: int
    ages: int
    state: NDArray[np.float64]
    def __init__(
        self,
        motions: ArrayLike,
        switch_rates: ArrayLike,
        guards: Sequence[Guard | None],
        noise: Sequence[float],
        blur: float,
        wind: float,
        scale: tuple[float, float],
        frame: tuple[float, float, float, float],
        ages: int = 1,
    ) -> None: ...
    def score(self, dt: NDArray[np.float64], fixes: NDArray[np.float64]) -> NDArray[np.float64]: ...

def check_fixes(dt: NDArray[np.float64], fixes: NDArray[np.float64]) -> None: ...
