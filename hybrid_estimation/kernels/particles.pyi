import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats = NDArray[np.float64]

def reweigh(
    weights: ArrayLike, sizes: ArrayLike, exponents: ArrayLike
) -> tuple[_Floats, float, float]: ...
def resample(weights: ArrayLike, sizes: ArrayLike, offset: float) -> NDArray[np.intc]: ...

# Tables have one row for each family, then a pool of new draws that switches take in turn.
def advance_particles(
    drive: ArrayLike,  # (samples, drives): inputs, observation, 1
    first: ArrayLike,  # (samples,): true where a series begins
    maps: ArrayLike,  # (1 or 2, rows, states + channels, states + drives): at a switch, then after
    log_dets: ArrayLike | None,  # (1 or 2, rows): of D
    noise: ArrayLike,  # (channels,)
    hazard: ArrayLike,  # (any, ages): the last column holds for every later age
    hazard_row: ArrayLike,  # (rows,)
    moments: ArrayLike,  # (rows, moments)
    importance: ArrayLike,  # (rows,): the law's density over that of the draws
    log_nominal: ArrayLike | None,  # (rows,): of the nominal duration in samples
    weights: ArrayLike,  # (families,): of one member
    sizes: ArrayLike,  # (families,)
    carried: ArrayLike,  # (families, states + channels): state, then squared noise
    cohort: ArrayLike,  # (families,), in rising order: a row of the next two
    ages: ArrayLike,  # (cohorts,)
    past: ArrayLike,  # (cohorts, 5 + moments + channels): statistics of ended manoeuvres
    resample_below: float,  # share of the particles that the effective size may fall to
    seed: int,
) -> tuple[
    float,  # log-likelihood
    NDArray[np.intc],  # each family's row
    _Floats,  # weights
    NDArray[np.intc],  # sizes
    _Floats,  # carried
    NDArray[np.intc],  # cohort
    _Floats,  # ages, with one more cohort for each sample
    _Floats,  # past
]: ...
