# What block_sampler.pyx uses of its headers.

cdef extern from "block_columns.h" nogil:
    int GF_TILE
    int gf_widest()
    double gf_dot(const float *x, const float *y, Py_ssize_t n_tiles)
    void gf_add(float *out, const float *x, float factor, Py_ssize_t n_tiles)
    double gf_dot_calls(const uint32_t *calls, const float *levels, const float *y, Py_ssize_t n_tiles, int width)
    void gf_add_calls(float *out, const uint32_t *calls, const float *levels, float by, Py_ssize_t n_tiles, int width)
    void gf_prefetch_calls(const uint32_t *calls, Py_ssize_t n_tiles)

cdef extern from "block_marks.h" nogil:
    enum: GF_CHANCES
    Py_ssize_t gf_next_mark(const uint8_t *marks, Py_ssize_t j, Py_ssize_t n_snps)
    void gf_mark_snps(const uint16_t *draws, const uint16_t *rates, const uint8_t *included, uint8_t *marks,
                      Py_ssize_t n_snps)
    void gf_mark_segments(const uint16_t *draws, const uint16_t *rates, const uint8_t *included, const uint8_t *cuts,
                          uint8_t *marks, Py_ssize_t n_snps)
    Py_ssize_t gf_mark_cuts(const uint16_t *draws, const double *stay, const uint8_t *included, float keep_out,
                            float keep_in, uint8_t *cuts, Py_ssize_t n_snps)

cdef extern from "block_random.h" nogil:
    double gf_uniform(uint64_t *state)
    void gf_fill_bits(uint64_t *state, uint16_t *draws, Py_ssize_t count)
    double gf_normal(uint64_t *state)
    double gf_positive_normal(uint64_t *state, double mean)
    double gf_gamma(uint64_t *state, double shape)
    double gf_beta(uint64_t *state, double a, double b)

cdef extern from "block_segment.h" nogil:
    enum: GF_BAND
    ctypedef struct gf_segment:
        int size
        double prior_precision
        double scores[GF_BAND]
    double gf_segment_factor(gf_segment *run, const float *band, double variance)
    void gf_segment_draw(const gf_segment *run, uint64_t *state, double *effects)
    double gf_segment_correction(const gf_segment *run, const double *effects)
