import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

BLOCK: int

def weighted_moments(
    columns: _Floats, weights: _Floats, densities: _Floats | None = None, least: float = ...
) -> tuple[_Floats, _Floats]: ...
def log_densities(
    columns: _Floats, steps: int, whiteners: _Floats, peaks: _Floats, least: float
) -> _Floats: ...
