# distutils: extra_compile_args = -fno-trapping-math
"""Forward-backward over run lengths for any mobility model, its characteristic on a grid.

A hypothesis is a start and a node. The forward pass keeps only each sample's normaliser; the
backward pass replays each hypothesis through them, so memory is linear in the samples.
"""

from libc.math cimport INFINITY, fabs, log
from libc.string cimport memcpy, memset

from hybrid_estimation.kernels.manoeuvres cimport MOST_STATES, Shape, follow, map_size
from hybrid_estimation.kernels.wide cimport dispatched_int, inlined_double, inlined_int, wide_exp

import numpy as np

cdef enum:
    MOST_CHANNELS = 16
    TILE = 12  # neighbouring nodes that are ruled out together

cdef struct Hypothesis:
    double weight
    double exponent
    int node
    int age

cdef struct Step:
    double begun  # filtered probability that a manoeuvre begins here
    double least  # the exponent that the others count from
    double scale
    double threshold
    double onward  # smoothed over filtered probability of that beginning

cdef struct Work:
    Py_ssize_t length, nodes, tiles, ages, capacity
    const double* drive
    const unsigned char* first
    const double* half_precision
    const double* start_maps
    const double* stay_maps
    const double* tile_middle  # of the noise rows of start_maps, as [channel, drive, tile]
    const double* tile_radius
    const double* tile_cost  # the least start_cost
    const double* start_cost  # minus log prior, plus the log determinant of D
    const double* stay_cost
    const double* hazard
    const long long* hazard_row
    double cheapest
    double threshold
    Hypothesis* live
    double* states
    double* floors
    Step* steps
    double log_likelihood, pruned
    double* switches
    double* starts
    double* squares
    double* ended
    double* reached
    double* overstayed


cdef inline double _weight(double exponent) noexcept nogil:
    return wide_exp(max(-exponent, -300))


cdef inline Py_ssize_t _cell(Work* w, int node, Py_ssize_t age) noexcept nogil:
    return w.hazard_row[node] * w.ages + min(age, w.ages) - 1


cdef inline inlined_int _bound_starts(Work* w, Shape shape, Py_ssize_t t) noexcept nogil:
    """A floor under ``_begin`` for each tile, by interval arithmetic."""
    cdef const double* drive = w.drive + t * shape.drives
    cdef double* floors = w.floors
    cdef double value, slack, half_precision
    cdef Py_ssize_t tile, row, tiles = w.tiles
    cdef int channel, j
    memcpy(floors, w.tile_cost, tiles * sizeof(double))
    for channel in range(shape.channels):
        row, half_precision = channel * shape.drives * tiles, w.half_precision[channel]
        for tile in range(tiles):
            value = slack = 0
            for j in range(shape.drives):
                value += w.tile_middle[row + j * tiles + tile] * drive[j]
                slack += w.tile_radius[row + j * tiles + tile] * fabs(drive[j])
            value = max(fabs(value) - slack, 0)
            floors[tile] += value * value * half_precision
    return 0


cdef inline inlined_double _begin(
    Work* w, Shape shape, Py_ssize_t t, Py_ssize_t node, double* state, double* squares
) noexcept nogil:
    """Minus the log of prior times likelihood, for a manoeuvre that begins here."""
    cdef int j
    for j in range(shape.states):
        state[j] = 0
    return w.start_cost[node] + follow(
        shape, w.start_maps + node * map_size(shape), w.drive + t * shape.drives,
        w.half_precision, state, squares,
    )


cdef inline inlined_int _forward(Work* w, Shape shape) noexcept nogil:
    cdef double unused[MOST_CHANNELS]
    cdef double begun, least, best, total, kept, hazard, threshold, reach = -log(w.threshold)
    cdef double cost, limit, exponent
    cdef double* state
    cdef Py_ssize_t t, i, j, tile, node, count = 0, survivors, size = map_size(shape)
    cdef const double* drive
    cdef Hypothesis* h
    memset(unused, 0, sizeof(unused))
    for t in range(w.length):
        drive = w.drive + t * shape.drives
        begun, least, best = 0, INFINITY, 0
        if t == 0 or w.first[t]:
            count, begun = 0, 1
        for i in range(count):
            h = w.live + i
            hazard = w.hazard[_cell(w, h.node, h.age)]
            begun += h.weight * hazard
            h.weight *= 1 - hazard
            h.age += 1
            h.exponent = w.stay_cost[h.node] + follow(
                shape, w.stay_maps + h.node * size, drive, w.half_precision,
                w.states + i * shape.states, unused,
            )
            if h.exponent < least:
                least, best = h.exponent, h.weight
        cost = -log(begun)
        limit = least - log(best) + reach - cost  # a dearer start is sure to be pruned
        if w.cheapest < limit:
            _bound_starts(w, shape, t)
            best = INFINITY
            for tile in range(w.tiles):
                if w.floors[tile] < limit:
                    for node in range(tile * TILE, min((tile + 1) * TILE, w.nodes)):
                        state = w.states + count * shape.states
                        exponent = _begin(w, shape, t, node, state, unused)
                        w.live[count] = Hypothesis(1, exponent + cost, node, 1)
                        count += exponent < limit
                        best = min(best, exponent)
                    limit = min(limit, best + reach)
            least = min(least, best + cost)
        total = 0
        for i in range(count):
            w.live[i].weight *= _weight(w.live[i].exponent - least)
            total += w.live[i].weight
        w.log_likelihood += log(total) - least
        w.steps[t] = Step(begun, least, 1 / total, w.threshold, 0)
        for i in range(count):
            w.live[i].weight *= w.steps[t].scale
        while True:
            threshold, survivors, kept = w.steps[t].threshold, 0, 0
            for i in range(count):
                if w.live[i].weight > threshold:
                    kept += w.live[i].weight
                    w.live[survivors] = w.live[i]
                    state = w.states + survivors * shape.states
                    for j in range(shape.states):
                        state[j] = w.states[i * shape.states + j]
                    survivors += 1
            count = survivors
            if count + w.nodes < w.capacity:
                break
            w.steps[t].threshold *= 2
        w.pruned += 1 - kept
    return 0


cdef inline inlined_int _replay(
    Work* w, Shape shape, Py_ssize_t start, int node, double cost, double limit
) noexcept nogil:
    """Follow one hypothesis until it is pruned, crediting each end that it could have."""
    cdef double state[MOST_STATES]
    cdef double squares[MOST_CHANNELS]
    cdef double weight, share, hazard, exponent, total = 0
    cdef Py_ssize_t t = start, cell, age, size = map_size(shape)
    cdef bint last
    cdef int j
    for j in range(shape.channels):
        squares[j] = 0
    exponent = _begin(w, shape, t, node, state, squares)
    if exponent >= limit:
        return 0
    weight = _weight(exponent + cost - w.steps[t].least) * w.steps[t].scale
    while weight > w.steps[t].threshold:
        age = t - start + 1
        cell = _cell(w, node, age)
        hazard = w.hazard[cell]
        last = t + 1 == w.length or w.first[t + 1]
        share = weight if last else weight * hazard * w.steps[t + 1].onward
        total += share
        w.reached[cell] += share
        w.overstayed[w.hazard_row[node]] += share * max(age - w.ages, 0)
        for j in range(shape.channels):
            w.squares[j] += share * squares[j]
        if last:
            break
        w.ended[cell] += share
        t += 1
        exponent = w.stay_cost[node] + follow(
            shape, w.stay_maps + node * size, w.drive + t * shape.drives, w.half_precision, state,
            squares,
        )
        weight *= (1 - hazard) * _weight(exponent - w.steps[t].least) * w.steps[t].scale
    w.starts[node] += total
    w.switches[start] += total
    return 0


cdef inline inlined_int _smooth(Work* w, Shape shape) noexcept nogil:
    cdef Py_ssize_t t, tile, node
    cdef Step* step
    cdef double cost, limit
    _forward(w, shape)
    for t in range(w.length - 1, -1, -1):
        step = w.steps + t
        cost = -log(step.begun)
        limit = step.least - cost + log(step.scale / step.threshold)
        if w.cheapest < limit:
            _bound_starts(w, shape, t)
            for tile in range(w.tiles):
                if w.floors[tile] < limit:
                    for node in range(tile * TILE, min((tile + 1) * TILE, w.nodes)):
                        _replay(w, shape, t, node, cost, limit)
        step.onward = w.switches[t] / step.begun
    return 0


cdef dispatched_int _smooth_any(Work* w, Shape shape) noexcept nogil:
    if shape.states == 0 and shape.channels == 2 and shape.drives == 3:  # unrolls the usual case
        return _smooth(w, Shape(0, 2, 3))
    return _smooth(w, shape)


def smooth_on_grid(drive, first, maps, log_dets, noise, log_prior, hazard, hazard_row, threshold):
    """Smooth whole series; see the stub for the shapes."""
    cdef const double[:, ::1] drives = np.ascontiguousarray(drive, dtype=np.float64)
    cdef const unsigned char[::1] begins = np.ascontiguousarray(first, dtype=np.uint8)
    cdef const double[:, :, :, ::1] affine = np.ascontiguousarray(maps, dtype=np.float64)
    cdef const double[::1] half_precision = 0.5 / np.square(np.asarray(noise, dtype=np.float64))
    cdef const double[:, ::1] hazards = np.ascontiguousarray(hazard, dtype=np.float64)
    cdef const long long[::1] rows = np.ascontiguousarray(hazard_row, dtype=np.longlong)
    cdef Py_ssize_t length = drives.shape[0], nodes = affine.shape[1]
    cdef int channels = half_precision.shape[0]
    cdef Shape shape = Shape(affine.shape[2] - channels, channels, drives.shape[1])
    if not (
        0 <= shape.states <= MOST_STATES and 0 < channels <= MOST_CHANNELS and length and nodes
        and affine.shape[0] == 2 and affine.shape[3] == shape.states + shape.drives
        and begins.shape[0] == length and np.shape(log_dets) == (2, nodes)
        and np.shape(log_prior) == np.shape(hazard_row) == (nodes,) and hazards.shape[1]
        and 0 <= np.min(hazard_row) and np.max(hazard_row) < hazards.shape[0]
    ):
        raise ValueError("the arrays' shapes do not agree")
    given = drive, maps, np.asarray(half_precision), log_dets, log_prior
    if not all(np.isfinite(array).all() for array in given):
        raise ValueError("samples, coefficients, noise and prior must be finite")
    if not (0 < np.min(hazard) and np.max(hazard) < 1 and 0 <= threshold < 0.01 / nodes):
        raise ValueError("switch probabilities must lie in (0, 1), and the threshold be small")

    edges = np.arange(0, nodes, TILE)
    noise_rows = np.asarray(affine)[0, :, shape.states:, shape.states:].transpose(1, 2, 0)
    low, high = np.minimum.reduceat(noise_rows, edges, 2), np.maximum.reduceat(noise_rows, edges, 2)
    cdef const double[:, :, ::1] middle = np.ascontiguousarray((high + low) / 2)
    cdef const double[:, :, ::1] radius = np.ascontiguousarray((high - low) / 2)
    cdef const double[::1] start_cost = np.subtract(log_dets[0], log_prior, dtype=np.float64)
    cdef const double[::1] tile_cost = np.minimum.reduceat(start_cost, edges)
    cdef const double[::1] stay_cost = np.array(log_dets[1], dtype=np.float64)
    cdef Py_ssize_t capacity = 4 * nodes + 16384
    cdef double[:, ::1] live = np.empty((capacity, sizeof(Hypothesis) // 8))
    cdef double[::1] states = np.empty(capacity * shape.states + 1), floors = np.empty(len(edges))
    cdef double[:, ::1] steps = np.empty((length, sizeof(Step) // 8))
    cdef double[::1] switches = np.zeros(length), starts = np.zeros(nodes)
    cdef double[::1] squares = np.zeros(channels), overstayed = np.zeros(hazards.shape[0])
    cdef double[:, ::1] ended = np.zeros_like(hazards), reached = np.zeros_like(hazards)
    cdef Work w = Work(
        length, nodes, len(edges), hazards.shape[1], capacity, &drives[0, 0], &begins[0],
        &half_precision[0], &affine[0, 0, 0, 0], &affine[1, 0, 0, 0], &middle[0, 0, 0],
        &radius[0, 0, 0], &tile_cost[0], &start_cost[0], &stay_cost[0], &hazards[0, 0], &rows[0],
        np.min(start_cost), max(threshold, 1e-80), <Hypothesis*> &live[0, 0], &states[0],
        &floors[0], <Step*> &steps[0, 0], 0, 0,
        &switches[0], &starts[0], &squares[0], &ended[0, 0], &reached[0, 0], &overstayed[0],
    )
    with nogil:
        _smooth_any(&w, shape)
    stayed = np.empty_like(hazards)
    stayed[:, :w.ages - 1] = np.cumsum(np.asarray(reached)[:, :0:-1], axis=1)[:, ::-1]
    stayed[:, w.ages - 1] = overstayed
    constant = 0.5 * length * np.log(np.pi / np.asarray(half_precision)).sum()
    return (
        w.log_likelihood - float(constant), max(w.pruned, 0.0), np.minimum(switches, 1.0),
        np.asarray(starts), np.asarray(squares), np.asarray(ended), stayed,
    )
