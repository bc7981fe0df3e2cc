"""The training matrix as the trees read it: two bits per genotype, and a byte per value of any other column.

A genotype's code is its distance from its column's origin, which is whichever end of the column's range the last such
sample has. Counting the other allele moves the origin with it, so the codes, and the forest, stay the same.
"""

import numpy as np

import genoframe as gf

from ._encode import bin_features, pack, survey, to_calls

MOST_BINS = 255
CACHE_LINE = 64
# The bits that `survey` sets for a column. The lowest three say which of 0, 1 and 2 it holds.
GENOTYPE_BITS, HAS_MISSING, HAS_OTHER = 7, 8, 16
# A column's lowest and highest genotype, by those three bits.
LOWEST = np.array([0, 0, 1, 0, 2, 0, 1, 0], np.int8)
HIGHEST = np.array([0, 0, 1, 1, 2, 2, 2, 2], np.int8)


def as_numbers(X: gf.Array) -> gf.Array:
    """`X` in a type that the kernels read: int8, float32 or float64."""
    return X if gf.is_genotypes(X) else X.astype(_float_type(X), copy=False)


def _float_type(X: gf.Array) -> type:
    return np.float32 if np.can_cast(X.dtype, np.float32) else np.float64


def _aligned_lines(n_lines: int, n_calls: int) -> gf.Array:
    """Zeroed lines that start on cache lines. An odd number of those each spreads the lines over the cache's sets."""
    if n_calls <= 128:
        line_bytes = 32
    else:
        n_cache_lines = -(-n_calls // (4 * CACHE_LINE))  # Four calls to a byte, rounded up.
        line_bytes = CACHE_LINE * (n_cache_lines | 1)
    return gf.aligned((n_lines, line_bytes), np.uint8)


class Encoded:
    """The columns of `X`, then those of `covariates`.

    `calls` has a line per sample if `by_sample`, and otherwise one per column. A column that holds anything but 0, 1, 2
    and missing values has a row in `bins` and `edges`, which `bin_rows` gives; for genotypes that is -1.
    """

    def __init__(self, X: gf.Array, covariates: gf.Array, by_sample: bool, n_jobs: int | None = None) -> None:
        n_samples, n_features = X.shape
        self.by_sample, self.n_covariates = by_sample, covariates.shape[1]
        width = n_features + self.n_covariates
        self.calls = _aligned_lines(n_samples, n_features) if by_sample else _aligned_lines(n_features, n_samples)
        self.origins, self.directions = np.zeros(width, np.int8), np.ones(width, np.int8)
        step = 4 * CACHE_LINE * max(1, 2048 // n_samples)
        seen = np.concatenate(gf.thread_map(lambda block: self._pack(X, block), gf.blocks(n_features, 1, step), n_jobs))
        # Columns with other values are binned, so their missing values do not count here.
        self.has_missing_calls = bool((seen & (HAS_MISSING | HAS_OTHER) == HAS_MISSING).any())

        binned = np.flatnonzero(seen & HAS_OTHER)
        n_binned = len(binned) + self.n_covariates
        self.bin_rows = np.full(width, -1, np.int32)
        self.bin_rows[np.r_[binned, n_features:width]] = np.arange(n_binned)
        self.bins = np.empty((n_binned, n_samples), np.uint8)
        self.edges = np.full((n_binned, min(n_samples, MOST_BINS)), np.inf)
        gf.thread_map(
            lambda rows: self._bin(gf.as_floats(X.T[binned[rows]]), rows),
            gf.blocks(len(binned), n_samples, 1 << 17),
            n_jobs,
        )
        self._bin(covariates.T, slice(len(binned), None))

    def _pack(self, X: gf.Array, columns: slice) -> gf.Array:
        """Pack the genotypes among `columns` into `calls`, and return the bits that say what each column holds."""
        values = np.ascontiguousarray(as_numbers(X[:, columns]))
        calls = values if gf.is_genotypes(values) else to_calls(values)
        seen, last_known, last_homozygous = survey(calls)
        is_snp = seen & HAS_OTHER == 0
        if is_snp.any():
            lowest, highest = LOWEST[seen & GENOTYPE_BITS], HIGHEST[seen & GENOTYPE_BITS]
            origins = np.where(highest - lowest == 2, last_homozygous, last_known)
            self.origins[columns] = origins
            self.directions[columns] = np.where(is_snp & (origins > lowest), -1, 1)
            packed = pack(calls, self.origins[columns], self.directions[columns], self.by_sample)
            if self.by_sample:
                self.calls[:, columns.start // 4 :][:, : packed.shape[1]] = packed
            else:
                self.calls[columns, : len(packed)] = packed.T
        return np.asarray(seen)

    def _bin(self, values: gf.Array, rows: slice) -> None:
        """Fill `rows` of `edges` and `bins` from `values`, which has a row for each column to be binned."""
        values = np.ascontiguousarray(values, np.float64)
        bin_features(values, np.sort(values, axis=1), self.edges[rows], self.bins[rows])

    def thresholds(self, features: gf.Array, last_low_bins: gf.Array) -> gf.Array:
        """Cuts between codes as cuts between the columns' own values. Leaves, whose feature is -1, get 0."""
        cuts = np.where(last_low_bins == MOST_BINS - 1, np.inf, last_low_bins + 0.5)
        thresholds: gf.Array = self.origins[features] + self.directions[features] * cuts
        rows = self.bin_rows[features]
        binned = np.flatnonzero(rows >= 0)
        thresholds[binned] = self.edges[rows[binned], np.minimum(last_low_bins[binned], self.edges.shape[1] - 1)]
        thresholds[features < 0] = 0
        return thresholds
