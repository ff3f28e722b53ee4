from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hybrid_estimation.kernels.guards import Guard

class Smoothing:
    filtered: NDArray[np.float64]
    smoothed: NDArray[np.float64]
    turnover: NDArray[np.float64]
    pairs: NDArray[np.float64] | None
    counts: NDArray[np.float64]
    log_evidence: float
    def __init__(
        self,
        log_likelihoods: ArrayLike,
        initial: ArrayLike,
        transitions: ArrayLike,
        starts: ArrayLike | None = None,
        guards: Sequence[Guard | None] = (),
        features: ArrayLike | None = None,
        dt: float = 1.0,
        all_pairs: bool = False,
    ) -> None: ...
    def pairs_at(self, steps: ArrayLike) -> NDArray[np.float64]: ...
