import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats = NDArray[np.float64]

def smooth_on_grid(
    drive: ArrayLike,  # (samples, drives): inputs, observation, 1
    first: ArrayLike,  # (samples,): true where a series begins
    maps: ArrayLike,  # (2, nodes, states + channels, states + drives): at a switch, then after
    log_dets: ArrayLike,  # (2, nodes): of D
    noise: ArrayLike,  # (channels,)
    log_prior: ArrayLike,  # (nodes,)
    hazard: ArrayLike,  # (rows, ages): the last column holds for every later age
    hazard_row: ArrayLike,  # (nodes,)
    threshold: float,  # a hypothesis less probable than this is dropped
) -> tuple[
    float,  # log-likelihood
    float,  # probability pruned, summed over the samples
    _Floats,  # (samples,): probability of a switch
    _Floats,  # (nodes,): expected manoeuvres
    _Floats,  # (channels,): expected sum of squared noise
    _Floats,  # (rows, ages): expected switches
    _Floats,  # (rows, ages): expected stays
]: ...
