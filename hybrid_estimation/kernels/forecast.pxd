from hybrid_estimation.kernels.height cimport Height, HeightModel
from hybrid_estimation.kernels.imm cimport Imm


cdef class Forecaster:
    cdef readonly int width
    cdef const double[:, ::1] uniforms, normals
    cdef double[:, ::1] sums
    cdef double half_turn, roll_out, share, spread_on, spread_off, on_pattern
    cdef double base[2]
    cdef int step_count

    cdef int count_steps(self, double horizon) noexcept nogil
    cdef void fly_all(self, Imm automaton, Imm partner, double trust, double horizon) noexcept nogil
    cdef void fly_filter(self, Imm imm, double weight, double horizon) noexcept nogil
    cdef void summarise(
        self, const HeightModel* model, const Height* height, double horizon, double* rows,
        bint whole,
    ) noexcept nogil
