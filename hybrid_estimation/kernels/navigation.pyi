from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Ints = NDArray[np.int64]

class Sensor(IntEnum):
    VELOCITIES = 0
    FIXES = 1
    BARO = 2
    MAG = 3
    IMU = 4

def arrival_order(stamps: dict[int, _Ints]) -> _Ints: ...

class Navigator:
    def __init__(self, tuning: dict[str, Any]) -> None: ...
    def add(
        self, sensor: int, stamps: _Ints, first: _Floats, second: _Floats | None = None
    ) -> int: ...
    def add_log(
        self, sensors: dict[int, tuple[_Ints, _Floats, _Floats | None]], with_rows: bool
    ) -> tuple[_Ints, _Floats]: ...
    def finish(self) -> None: ...
    def collect(self) -> tuple[_Ints, _Floats]: ...
    def state(self) -> tuple[int, _Floats, _Floats] | None: ...
    def leader(self) -> tuple[int, _Floats, _Floats, _Floats]: ...
    def status(self) -> dict[str, Any]: ...
