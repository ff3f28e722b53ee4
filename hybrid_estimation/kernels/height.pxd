"""The vertical filter: a climb rate that wanders, and fades back to level flight."""

from libc.math cimport expm1, isnan

from hybrid_estimation.kernels.gaussian cimport Tails, observe


cdef struct HeightModel:
    double variance
    double climb_variance
    double settling
    Tails tails


cdef struct Height:
    double mean[2]  # NaN height until one is measured
    double cov[4]
    double far_fixes


cdef inline void predict_height(const HeightModel* model, Height* height, double dt) noexcept nogil:
    cdef double lost = -expm1(-model.settling * dt), kept = 1 - lost, reach = lost / model.settling
    cdef double noise = model.climb_variance * dt
    cdef double* cov = height.cov
    height.mean[0] += reach * height.mean[1]
    height.mean[1] *= kept
    cov[0] += reach * (2 * cov[1] + reach * cov[3]) + noise * reach * reach / 3
    cov[1] = cov[2] = kept * (cov[1] + reach * cov[3]) + model.climb_variance * reach * reach / 2
    cov[3] = kept * kept * cov[3] + model.climb_variance * reach * (1 + kept) / 2


cdef inline double measure_height(
    const HeightModel* model, Height* height, double z, double climb, double variance
) noexcept nogil:
    """Update with a height and a climb rate, either maybe NaN; returns a log-likelihood."""
    cdef double noise = variance if variance > model.variance else model.variance
    cdef double total = 0, distance
    if isnan(z):
        return 0
    if isnan(height.mean[0]) or height.far_fixes >= 4:
        height.mean[0], height.mean[1], height.far_fixes = z, 0, 0
        height.cov[0], height.cov[1], height.cov[2], height.cov[3] = noise, 0, 0, 100
    else:
        total = observe(2, 1, 0, height.mean, height.cov, &z, &noise, model.tails, &distance)
        height.far_fixes = height.far_fixes + 1 if distance > 50 else 0
    if not isnan(climb):
        noise = 0.3 ** 2  # a receiver's climb rate, in m/s
        total += observe(2, 1, 1, height.mean, height.cov, &climb, &noise, model.tails, &distance)
    return total
