# distutils: extra_compile_args = -fno-trapping-math -DWIDE_512 --param=max-completely-peeled-insns=1000 --param=max-completely-peel-times=6
"""The filter of a switched linear system, a measurement at a time or over a whole table."""

from cpython.buffer cimport PyBUF_FORMAT, PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.ref cimport PyObject
from libc.math cimport NAN, fabs
from libc.string cimport memcpy, strcmp

import numpy as np

from hybrid_estimation.errors import InputError

from hybrid_estimation.kernels.gaussian cimport MAX_MODES, MAX_SIZE
from hybrid_estimation.kernels.guards cimport Guard
from hybrid_estimation.kernels.lanes cimport WIDTH, Lanes
from hybrid_estimation.kernels.linear_step cimport (
    Belief, System, group_count, measure, predict, summarise,
)
from hybrid_estimation.kernels.mode_lanes cimport Equation, moment_count
from hybrid_estimation.kernels.wide cimport flattened_int

cdef object empty = np.empty, ndarray = np.ndarray


cdef struct Estimate:
    double* mean
    double* cov
    double log_likelihood


cdef class Imm:
    """An IMM over ``dynamics`` (A, B, offset, Q) and ``sensor`` (C, D, bias, R), stacked by mode.

    Guards read the state and then the inputs. ``prior`` is a belief as ``belief()`` gives it.
    """

    cdef System system
    cdef Belief prior, now
    cdef double mean[MAX_SIZE]
    cdef double cov[MAX_SIZE * MAX_SIZE]
    cdef list kept

    def __init__(self, dynamics, sensor, transitions, guards, double dt, prior):
        cdef System* system = &self.system
        cdef Guard guard
        modes, n, p = np.shape(dynamics[1])
        m = np.shape(sensor[0])[1]
        if not (0 < modes <= MAX_MODES and 0 < min(n, m) <= max(n, m, p) <= MAX_SIZE):
            raise ValueError(f"a system has up to {MAX_MODES} modes and sizes up to {MAX_SIZE}")
        system.modes, system.n, system.p, system.m, system.dt = modes, n, p, m, dt
        self.kept = list(guards)
        table = np.zeros((modes, MAX_MODES))
        table[:, :modes] = shaped(transitions, (modes, modes))
        system.transitions = self.keep(table)
        for mode, guard in zip(range(modes), guards, strict=True):
            if guard is not None and (guard.mode_count, guard.feature_count) != (modes, n + p):
                raise ValueError(f"guards must be for {modes} modes and {n + p} features")
            system.guards[mode] = NULL if guard is None else <PyObject*>guard
        self.lay_out(system.dynamics, n, dynamics)
        self.lay_out(system.sensor, m, sensor)
        C, Q, R = np.asarray(sensor[0]), dynamics[3], sensor[3]
        system.direct = m <= n and np.all(C == np.eye(m, n)) and not np.any(sensor[1])
        roots = np.linalg.cholesky(C @ Q @ C.transpose(0, 2, 1) + R).diagonal(0, 1, 2)
        for g, pivots in enumerate(in_lanes(roots**2, 1.0)):
            system.least_pivots[g] = <const Lanes*>self.keep(pivots)
        self.believe(*prior)
        self.prior = self.now

    def update(self, measurement, inputs=None):
        """Take in the next period's measurement and inputs; returns the log-likelihood.

        None or NaN stands for what is missing. A missing input keeps its last value.
        """
        cdef double y[MAX_SIZE]
        cdef double u[MAX_SIZE]
        cdef Estimate estimate = Estimate(&self.mean[0], &self.cov[0], 0)
        read_vector(measurement, self.system.m, y, "measurement")
        read_vector(inputs, self.system.p, u, "inputs")
        with nogil:
            advance(&self.system, &self.prior, &self.now, y, u, &estimate)
        return estimate.log_likelihood

    @property
    def state(self):
        """The mean of the state."""
        return filled(empty(self.system.n), self.mean)

    @property
    def covariance(self):
        """The covariance of the state."""
        return filled(empty((self.system.n, self.system.n)), self.cov)

    @property
    def probabilities(self):
        """The chance of each mode."""
        return filled(empty(self.system.modes), self.now.weights)

    def reset(self):
        """Forget every measurement."""
        self.now = self.prior
        self.refresh()

    def belief(self):
        """Each mode's chance, mean and covariance, the latest inputs, and whether it has begun."""
        modes, n = self.system.modes, self.system.n
        lanes = filled(empty((group_count(modes), moment_count(n), WIDTH)), self.now.moments)
        moments = lanes.transpose(0, 2, 1).reshape(-1, moment_count(n))[:modes]
        covariances = empty((modes, n, n))
        rows, columns = np.tril_indices(n)
        covariances[:, rows, columns] = covariances[:, columns, rows] = moments[:, n:]
        inputs = filled(empty(self.system.p), self.now.inputs)
        return self.probabilities, moments[:, :n], covariances, inputs, bool(self.now.started)

    def believe(self, probabilities, means, covariances, inputs, bint started):
        """The inverse of ``belief``."""
        modes, n = self.system.modes, self.system.n
        weights, held = shaped(probabilities, (modes,)), shaped(inputs, (self.system.p,))
        if weights.min() < 0 or abs(weights.sum() - 1) > 1e-5:
            raise InputError("the modes' probabilities must sum to 1")
        moments = np.hstack([shaped(means, (modes, n)), lower(shaped(covariances, (modes, n, n)))])
        store(self.now.moments, in_lanes(moments, 0.0))
        store(self.now.weights, np.pad(weights, (0, MAX_MODES - modes)))
        store(self.now.inputs, held)
        self.now.started = started
        self.refresh()

    def sweep(self, measurements, inputs, periods, int ahead):
        """``update`` for each row: the means, covariances, chances, log-likelihoods and forecasts.

        ``periods[k]`` lie between rows k - 1 and k, and 0 begins afresh. A forecast is the mean
        ``ahead`` periods on, under the row's inputs; with 0 there are none.
        """
        cdef System* system = &self.system
        cdef const double[:, ::1] y = measurements, u = inputs
        cdef const long long[::1] elapsed = periods
        cdef Py_ssize_t count = y.shape[0], k
        cdef int n = system.n, j
        if (y.shape[1], u.shape[0], u.shape[1], len(periods)) != (system.m, count, system.p, count):
            raise InputError(f"expected rows of {system.m} measurements and {system.p} inputs")
        results = (
            empty((count, n)), empty((count, n, n)), empty((count, system.modes)), empty(count),
            empty((count if ahead > 0 else 0, n)),
        )
        cdef double[:, ::1] means = results[0], chances = results[2], forecasts = results[4]
        cdef double[:, :, ::1] covariances = results[1]
        cdef double[::1] log_likelihoods = results[3]
        cdef Estimate estimate
        cdef Belief future
        with nogil:
            for k in range(count):
                if elapsed[k] != 1:
                    if elapsed[k] < 1:
                        self.now = self.prior
                    coast(system, &self.prior, &self.now, elapsed[k] - 1, self.mean)
                estimate.mean, estimate.cov = &means[k, 0], &covariances[k, 0, 0]
                advance(system, &self.prior, &self.now, &y[k, 0], &u[k, 0], &estimate)
                log_likelihoods[k] = estimate.log_likelihood
                for j in range(system.modes):
                    chances[k, j] = self.now.weights[j]
                if ahead > 0:
                    future = self.now
                    coast(system, &self.prior, &future, ahead, &forecasts[k, 0])
        self.refresh()
        return results

    cdef refresh(self):
        summarise(self.system.n, self.system.modes, &self.now, self.mean, self.cov)

    cdef lay_out(self, Equation* groups, int outputs, parts):
        modes, n, p = self.system.modes, self.system.n, self.system.p
        gain = in_lanes(shaped(parts[0], (modes, outputs, n)), 0)
        drive = in_lanes(shaped(parts[1], (modes, outputs, p)), 0)
        offset = in_lanes(shaped(parts[2], (modes, outputs)), 0)
        noise = in_lanes(lower(shaped(parts[3], (modes, outputs, outputs))), 0)
        for g in range(group_count(modes)):
            groups[g].gain = <const Lanes*>self.keep(gain[g])
            groups[g].drive = <const Lanes*>self.keep(drive[g])
            groups[g].offset = <const Lanes*>self.keep(offset[g])
            groups[g].noise = <const Lanes*>self.keep(noise[g])

    cdef const double* keep(self, values) except NULL:
        """The address of a copy that begins a cache line, so that no vector straddles two."""
        room = empty(values.size + 8)
        self.kept.append(room)
        cdef double[::1] flat = room
        cdef double* start = &flat[(-(<size_t>&flat[0]) % 64) // 8]
        store(start, values)
        return start


cdef flattened_int advance(
    const System* system, const Belief* prior, Belief* belief, const double* y, const double* u,
    Estimate* out,
) noexcept nogil:
    """Each size that is known here gets loops of its own, unrolled."""
    cdef int n = system.n, m = system.m, modes = system.modes
    cdef bint sound
    while True:
        if n == 4 and m == 2 and modes == 3:  # a target in the plane: straight, left and right
            sound = step(4, 2, 3, system, belief, y, u, out)
        elif n == 4 and m == 2:
            sound = step(4, 2, modes, system, belief, y, u, out)
        elif n == 6 and m == 3:  # a target in space
            sound = step(6, 3, modes, system, belief, y, u, out)
        else:
            sound = step(n, m, modes, system, belief, y, u, out)
        if sound or not belief.started:
            belief.started = True
            return 0
        belief[0] = prior[0]  # an unstable system has run away unobserved


cdef inline bint step(
    int n, int m, int modes, const System* system, Belief* belief, const double* y,
    const double* u, Estimate* out,
) noexcept nogil:
    cdef int i
    if belief.started:
        predict(n, modes, system, belief)
    for i in range(system.p):
        if fabs(u[i]) < 1e30:
            belief.inputs[i] = u[i]
    out.log_likelihood = measure(n, m, modes, system, belief, y)
    return summarise(n, modes, belief, out.mean, out.cov)


cdef void coast(
    const System* system, const Belief* prior, Belief* belief, long long periods, double* mean
) noexcept nogil:
    cdef double missing[MAX_SIZE]
    cdef double cov[MAX_SIZE * MAX_SIZE]
    cdef Estimate estimate = Estimate(mean, &cov[0], 0)
    cdef long long k
    for k in range(MAX_SIZE):
        missing[k] = NAN
    for k in range(periods):
        advance(system, prior, belief, missing, missing, &estimate)


cdef int read_vector(values, int size, double* out, str name) except -1:
    """Copy numbers from an array without numpy's overhead, or else from anything array-like."""
    cdef Py_buffer view
    cdef bint plain
    cdef int i
    if values is None:
        for i in range(size):
            out[i] = NAN
        return 0
    if type(values) is ndarray:
        PyObject_GetBuffer(values, &view, PyBUF_STRIDES | PyBUF_FORMAT)
        plain = view.ndim == 1 and view.shape[0] == size and strcmp(view.format, b"d") == 0
        for i in range(size if plain else 0):
            memcpy(out + i, <char*>view.buf + i * view.strides[0], sizeof(double))
        PyBuffer_Release(&view)
        if plain:
            return 0
    array = np.asarray(values, dtype=np.float64)
    if array.size != size:
        raise InputError(f"the {name} must have {size} numbers, not {array.size}")
    return store(out, array)


cdef filled(array, const double* values):
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, 0)
    memcpy(view.buf, values, view.len)
    PyBuffer_Release(&view)
    return array


cdef int store(double* out, values) except -1:
    cdef const double[::1] flat = np.ravel(values)
    memcpy(out, &flat[0], flat.shape[0] * sizeof(double))
    return 0


cdef shaped(values, tuple shape):
    array = np.asarray(values, dtype=np.float64)
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(f"expected finite numbers in the shape {shape}; found {array.shape}")
    return array


cdef lower(matrices):
    rows, columns = np.tril_indices(matrices.shape[1])
    return matrices[:, rows, columns]


cdef in_lanes(stack, double filler):
    """From mode by entry to group by entry by lane."""
    groups, size = group_count(len(stack)), stack[0].size
    padded = np.full((groups * WIDTH, size), filler)
    padded[:len(stack)] = stack.reshape(len(stack), size)
    return padded.reshape(groups, WIDTH, size).transpose(0, 2, 1)
