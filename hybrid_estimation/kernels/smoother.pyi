import numpy as np
from numpy.typing import NDArray

from hybrid_estimation.kernels.imm import Imm

_Floats = NDArray[np.float64]

def smooth_modes(
    imm: Imm, dt: _Floats, fixes: _Floats
) -> tuple[_Floats, _Floats, _Floats, NDArray[np.int64], NDArray[np.int64]]: ...
def smooth_states(imm: Imm, dt: _Floats, fixes: _Floats, path: NDArray[np.int64]) -> _Floats: ...
