from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

WALKING: float

class Verdict(IntEnum):
    UNDECIDED = 0
    FLYING = 1
    GROUNDED = 2

class GroundWatch:
    def add(self, t: float, position: Sequence[float], bank: float) -> int: ...
    def add_all(self, t: _Floats, position: _Floats, bank: _Floats) -> NDArray[np.int8]: ...
    def finish(self) -> int: ...
