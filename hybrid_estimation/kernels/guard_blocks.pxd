"""A soft guard's chances for a block of steps whose features are known exactly."""

from hybrid_estimation.kernels.gaussian cimport MAX_MODES
from hybrid_estimation.kernels.guards cimport (
    LARGEST_SCORE, LINEAR, MAX_SCORES, Guard, Term, unnamed_odds,
)
from hybrid_estimation.kernels.wide cimport wide_exp

cdef enum:
    BLOCK = 128  # steps that are worked on together


cdef inline int hazard_block(
    Guard guard, int modes, int mode, const double* features, int count, double dt,
    const double* unguarded, double* rows,
) noexcept nogil:
    """``Guard.switching`` of exact features, into one row of each step's transition matrix."""
    cdef double scores[MAX_MODES][BLOCK]
    cdef double odds[MAX_MODES][BLOCK]
    cdef double floors[MAX_MODES]
    cdef double scale, guarded = 1 - guard.floor
    cdef int b, j, s
    score_block(guard, features, count, &scores[0][0])
    for j in range(modes):
        floors[j], scale = guard.floor * unguarded[j], unnamed_odds(unguarded, mode, j)
        for b in range(count):
            odds[j][b] = scale
    for s in range(guard.score_count):
        j = guard.targets[s]
        for b in range(count):
            odds[j][b] = dt * wide_exp(min(max(scores[s][b], -700.0), <double>LARGEST_SCORE))
    for b in range(count):
        scale = odds[0][b]
        for j in range(1, modes):
            scale += odds[j][b]
        scale = guarded / scale
        for j in range(modes):
            odds[j][b] = scale * odds[j][b] + floors[j]
    for b in range(count):
        for j in range(modes):
            rows[b * modes * modes + j] = odds[j][b]
    return 0


cdef inline int score_block(
    Guard guard, const double* features, int count, double* scores
) noexcept nogil:
    """Scores by steps. A guard of one linear term, the usual kind, is a matrix product."""
    cdef const Term* term = guard.terms
    cdef double own[MAX_SCORES]
    cdef double column[BLOCK]
    cdef double weight
    cdef int b, f, s, width = guard.feature_count
    if guard.term_count != 1 or term.kind != LINEAR:
        for b in range(count):
            guard.score(features + b * width, own)
            for s in range(guard.score_count):
                scores[s * BLOCK + b] = own[s]
        return 0
    for s in range(guard.score_count):
        for b in range(count):
            scores[s * BLOCK + b] = guard.bias[s]
    for f in range(term.size):
        for b in range(count):
            column[b] = features[b * width + term.features[f]]
        for s in range(guard.score_count):
            weight = term.weights[f * guard.score_count + s]
            for b in range(count):
                scores[s * BLOCK + b] += weight * column[b]
    return 0
