# module: genoframe_plugins.genomic._features
"""Random Fourier features. The float32 arrays have `WIDTH` rows, and a column for each of `LANES` samples."""

import numpy as np

from libc.stdint cimport int32_t

cdef extern from "fourier_features.h" nogil:
    enum:
        GF_WIDTH
        GF_LANES
    ctypedef struct gf_lanes:
        pass
    void gf_turn(const gf_lanes *values, const float *signs, const int32_t *order, const float *roots,
                 const float *phases, gf_lanes *out)
    void gf_remainders(const float *angles, const float *heights, float *out)
    void gf_weigh(const float *features, const float *weights, double *sums)

WIDTH, LANES = GF_WIDTH, GF_LANES

_places = np.arange(WIDTH)
_bit_reversed = _places.reshape([2] * (WIDTH.bit_length() - 1)).T.ravel()
_scales = np.sqrt(np.where(_places, 2, 1) / WIDTH) / 2
# The even places and then the odd ones backwards, as the butterflies want them.
cdef const int32_t[::1] ORDER = np.r_[0:WIDTH:2, WIDTH - 1:0:-2][_bit_reversed].astype(np.int32)
cdef const float[::1] ROOTS = np.exp(-2j * np.pi * _places / WIDTH).astype(np.complex64).view(np.float32)
cdef const float[::1] PHASES = (np.exp(0.5j * np.pi * _places / WIDTH) * _scales).astype(np.complex64).view(np.float32)


def turn(const float[:, ::1] values, const float[::1] signs, float[:, ::1] out):
    """The orthonormal cosine transform of each column times the signs."""
    with nogil:
        gf_turn(<const gf_lanes *> &values[0, 0], &signs[0], &ORDER[0], &ROOTS[0], &PHASES[0], <gf_lanes *> &out[0, 0])


def remainders(const float[:, ::1] angles, const float[::1] heights, float[:, ::1] out):
    """Twice as many rows: cos(angles) - heights, and then sin(angles) - heights * angles."""
    with nogil:
        gf_remainders(&angles[0, 0], &heights[0], &out[0, 0])


def add_weighted(const float[:, ::1] features, const float[::1] weights, double[::1] sums):
    """Adds `weights @ features`, in an order that is the same for every sample."""
    with nogil:
        gf_weigh(&features[0, 0], &weights[0], &sums[0])
