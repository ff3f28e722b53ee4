"""A run of a switched linear system through its guards."""

from cpython.ref cimport PyObject

import numpy as np

from hybrid_estimation.kernels.gaussian cimport MAX_MODES
from hybrid_estimation.kernels.guards cimport MAX_SCORES, Guard, Switching


def run_system(
    const double[:, :, ::1] gains, const double[:, :, ::1] roots, const double[:, ::1] transitions,
    guards, double dt, int mode, double[:, ::1] rows, const double[:, ::1] noise,
    const double[::1] lots,
):
    """Fill in the states of every row but the first, and return each row's mode.

    A row is the state, the inputs and a 1, and a mode's gain turns it into the next state. Its
    root turns a row of ``noise`` into process noise. ``lots`` in 0 to 1 pick the modes.
    """
    cdef int count = gains.shape[0], n = gains.shape[1], width = gains.shape[2], i, j
    shapes = [np.shape(roots), np.shape(transitions), np.shape(rows), np.shape(noise)]
    if shapes != [(count, n, n), (count, count), (len(lots), width), (len(lots), n)] or not (
        0 <= mode < count == len(guards) <= MAX_MODES and n < width
    ):
        raise ValueError(f"the shapes {shapes} do not suit {count} modes of {n} states")
    cdef PyObject* asked[MAX_MODES]
    cdef Guard guard
    guards = list(guards)
    for i, guard in enumerate(guards):
        if guard is not None and (guard.mode_count, guard.feature_count) != (count, width - 1):
            raise ValueError(f"guards must be for {count} modes and {width - 1} features")
        asked[i] = NULL if guard is None else <PyObject*>guard
    result = np.full(len(lots), mode, dtype=np.longlong)
    cdef long long[::1] modes = result
    cdef double scores[MAX_SCORES]
    cdef Switching switching
    cdef const double* chances
    cdef double total
    cdef Py_ssize_t k
    with nogil:
        for k in range(1, lots.shape[0]):
            chances = &transitions[mode, 0]
            if asked[mode] != NULL:
                (<Guard>asked[mode]).score(&rows[k - 1, 0], scores)
                (<Guard>asked[mode]).switching(mode, scores, 0, dt, chances, &switching)
                chances = switching.chances
            mode, total = 0, chances[0]
            while mode < count - 1 and total <= lots[k]:
                mode += 1
                total += chances[mode]
            modes[k] = mode
            for i in range(n):
                total = 0
                for j in range(width):
                    total += gains[mode, i, j] * rows[k - 1, j]
                for j in range(n):
                    total += roots[mode, i, j] * noise[k, j]
                rows[k, i] = total
    return result
