from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hybrid_estimation.kernels.guards import Guard

_Floats = NDArray[np.float64]

class Imm:
    def __init__(
        self,
        dynamics: Sequence[_Floats],
        sensor: Sequence[_Floats],
        transitions: ArrayLike,
        guards: Sequence[Guard | None],
        dt: float,
        prior: tuple[ArrayLike, ArrayLike, ArrayLike, ArrayLike, bool],
    ) -> None: ...
    def update(self, measurement: ArrayLike | None, inputs: ArrayLike | None = None) -> float: ...
    @property
    def state(self) -> _Floats: ...
    @property
    def covariance(self) -> _Floats: ...
    @property
    def probabilities(self) -> _Floats: ...
    def reset(self) -> None: ...
    def belief(self) -> tuple[_Floats, _Floats, _Floats, _Floats, bool]: ...
    def believe(
        self,
        probabilities: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        inputs: ArrayLike,
        started: bool,
    ) -> None: ...
    def sweep(
        self, measurements: _Floats, inputs: _Floats, periods: NDArray[np.longlong], ahead: int
    ) -> tuple[_Floats, _Floats, _Floats, _Floats, _Floats]: ...
