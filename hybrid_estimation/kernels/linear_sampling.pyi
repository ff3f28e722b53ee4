from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hybrid_estimation.kernels.guards import Guard

def run_system(
    gains: NDArray[np.float64],
    roots: NDArray[np.float64],
    transitions: NDArray[np.float64],
    guards: Sequence[Guard | None],
    dt: float,
    mode: int,
    rows: NDArray[np.float64],
    noise: NDArray[np.float64],
    lots: NDArray[np.float64],
) -> NDArray[np.longlong]: ...
