"""A vector of four numbers. The compiler lowers it to whatever the processor has."""

cdef extern from *:
    """
    typedef double four_lanes __attribute__((vector_size(32), aligned(8), may_alias));
    typedef long long four_masks __attribute__((vector_size(32)));
    #define LANES_OF(x) ((four_lanes){x, x, x, x})
    #define LANES_MAX(a, b) \
        ((four_lanes)(((four_masks)(a) & ((a) > (b))) | ((four_masks)(b) & ~((a) > (b)))))
    #define LANES_ROOT(a) ((four_lanes){sqrt((a)[0]), sqrt((a)[1]), sqrt((a)[2]), sqrt((a)[3])})
    #define LANES_SUM(a) (((a)[0] + (a)[2]) + ((a)[1] + (a)[3]))
    """
    # To Cython a vector is one number; C applies each operator to every lane.
    ctypedef double Lanes "four_lanes"
    Lanes every "LANES_OF"(double value) noexcept nogil
    Lanes larger "LANES_MAX"(Lanes a, Lanes b) noexcept nogil
    Lanes root "LANES_ROOT"(Lanes a) noexcept nogil
    double across "LANES_SUM"(Lanes a) noexcept nogil

cdef enum:
    WIDTH = 4
