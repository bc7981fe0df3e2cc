# What iffs_scan.pyx uses of its headers.

cdef extern from "iffs_tiles.h" nogil:
    enum: LANES
    ctypedef struct Folds:
        Py_ssize_t n_samples, n_folds
        double *tiles
        double *mean0
        double *mean1
        double *diagonal
        const int32_t *rows
        const int32_t *bounds
        const double *train_counts
        const int8_t *labels
        double keep
    ctypedef struct Base:
        Py_ssize_t size
        double **crosses
        double *factor
        double *difference
        double *points
        double *decisions
    bint gf_has_avx2()
    void copy_doubles(double *, const double *, Py_ssize_t, const int64_t *, Py_ssize_t, Py_ssize_t, Py_ssize_t)
    void copy_floats(double *, const float *, Py_ssize_t, const int64_t *, Py_ssize_t, Py_ssize_t, Py_ssize_t)
    void prepare_tile(const Folds *, Py_ssize_t, float *)
    void cross_tile(const Folds *, Py_ssize_t, Py_ssize_t, double *)
    void fit_base(const Folds *, Base *, const int64_t *)
    void scan_tile(const Folds *, const Base *, Py_ssize_t, double, bint, double *, double *, double *)

cdef extern from "iffs_screen.h" nogil:
    ctypedef struct Rounded:
        float *tiles
        float *mean0
        float *mean1
        float *diagonal
    ctypedef struct Plan:
        float **crosses
        float *whitener
        float *samples
        int32_t *rows
        int32_t *ends
        double *column
    int32_t next_place(int32_t *)
    void round_values(float *, const double *, Py_ssize_t)
    void plan_screen(const Folds *, const Base *, Plan *)
    void cross_rounded(const Folds *, const Rounded *, Py_ssize_t, Py_ssize_t, float *)
    void screen_tile(const Folds *, const Rounded *, const Plan *, Py_ssize_t, Py_ssize_t, int32_t *)
