import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

BLOCK: int

def fit_logistic(
    design: _Floats,
    offset: _Floats,
    hits: _Floats,
    trials: _Floats,
    stiffness: _Floats,
    start: _Floats,
) -> _Floats: ...
