"""Hashes by which a model knows a sample that it has learned from, without holding its id or its values."""

import hashlib
from collections.abc import Sequence

import numpy as np

from ..base.arrays import Array, as_floats, column_means
from ..matrix.protocol import Matrix

FINGERPRINT_FEATURES = 200
"""With fewer, a sample's values might be guessed from its fingerprint."""
BANDS, BAND_SIZE = 12, 16
# Of the pairs in a band, strangers must order this share differently. Then they hardly ever agree on all.
LEAST_DISCORD = 0.25
MARK_FEATURES = 8


def _hash(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


def fingerprints(matrix: Matrix, ids: Sequence[str]) -> list[str]:
    """For each sample, a short hash of its id and values. Empty if the features are too few."""
    if (n_features := matrix.shape[1]) < FINGERPRINT_FEATURES:
        return []
    some = matrix.take(columns=slice(None, None, 1 + n_features // 2000)).to_array()
    values = np.nan_to_num(as_floats(some), nan=-1).astype("<f4")
    return [_hash(name.encode(), row.tobytes()) for name, row in zip(ids, values, strict=True)]


def signature_prints(matrix: Matrix, columns: Array) -> list[str]:
    """For each sample, a hash of its values of the heaviest features, which any file for the model has; or ""."""
    values = matrix.take(columns=columns[:MARK_FEATURES]).to_array().astype("<f4")
    is_long = matrix.shape[1] >= FINGERPRINT_FEATURES
    return [_hash(row.tobytes()) if is_long and len(np.unique(row)) == MARK_FEATURES else "" for row in values]


def choose_bands(matrix: Matrix) -> list[list[int]]:
    """Sets of about equally bright features, whose order within a sample is its own."""
    step = 1 + matrix.shape[1] // 2000
    values = matrix.take(np.arange(0, matrix.shape[0], 1 + matrix.shape[0] // 100), slice(None, None, step)).to_array()
    ranks = np.where(np.isnan(values), np.nan, np.argsort(np.argsort(values, axis=1), axis=1))
    complete = np.flatnonzero(np.isnan(values).mean(axis=0) < 0.1)
    by_level, bands = complete[np.argsort(-column_means(ranks)[complete], kind="stable")], []
    for start in range(0, len(by_level) - BAND_SIZE + 1, BAND_SIZE):
        part = values[:, (band := by_level[start : start + BAND_SIZE])]
        higher = (part[:, :, None] > part[:, None]).mean(axis=0)
        if 2 * (higher * higher.T).sum() / (BAND_SIZE * (BAND_SIZE - 1)) >= LEAST_DISCORD:
            bands.append((step * band).tolist())
        if len(bands) == BANDS:
            break
    return bands


def orders(matrix: Matrix, bands: list[list[int]]) -> Array:
    """A hash for each sample and band, or "" where gaps or ties hide the order.

    It is the same under another id, and after logarithms, scaling, quantile normalisation and most rounding.
    """
    values = (
        matrix.take(columns=np.array(bands, int).ravel()).to_array().reshape(matrix.shape[0], len(bands), BAND_SIZE)
    )
    places = np.argsort(values, axis=2, kind="stable").astype(np.uint8)
    are_clear = (np.diff(np.sort(values, axis=2)) > 0).sum(axis=2) >= BAND_SIZE - 3
    hashes = np.full(are_clear.shape, "", "U12")
    for row, band in np.argwhere(are_clear & ~np.isnan(values).any(axis=2)):
        hashes[row, band] = _hash(bytes([band]), places[row, band].tobytes())
    return hashes


def marks(X: Array, ids: Sequence[str], columns: Array) -> Array:
    """A hash of each sample's id with each of a few rounded values, or "" for a gap. It serves the smallest panel."""
    return np.array(
        [
            [
                "" if np.isnan(value) else _hash(f"{name} {column} {value:.3g}".encode())
                for column, value in enumerate(row)
            ]
            for name, row in zip(ids, X[:, columns[:MARK_FEATURES]], strict=True)
        ]
    )
