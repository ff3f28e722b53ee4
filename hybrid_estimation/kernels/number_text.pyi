import numpy as np
from numpy.typing import NDArray

def format_rows(values: NDArray[np.float64], fixed: NDArray[np.uint8]) -> str: ...
