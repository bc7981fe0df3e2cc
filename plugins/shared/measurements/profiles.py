"""Samples as comparable profiles, and the measures of their quality."""

from collections.abc import Collection, Iterator

import numpy as np

import genoframe as gf

from ..scales import LINEAR

MOST_COMPARED = 2000
OTHER_NOISE = 0.02
"""The variance of log counts between libraries of one sample, beyond Poisson's."""


def _levelled(values: gf.Array, scale: str | None) -> gf.Array:
    """The log values less each sample's overall intensity. A count weighs by how little of it is sampling noise."""
    weights = np.ones(values.shape[1])
    if (scale := gf.detect_scale(values, scale)) in LINEAR:
        sizes = np.maximum(gf.column_means(np.abs(values).T), 1e-12)[:, None].astype(values.dtype)
        if scale == "counts":
            sizes /= np.median(sizes)
            counts = np.maximum(values, 0) / sizes
            values = np.log1p(counts)
            means = gf.column_means(counts)
            variances = gf.column_means(gf.centred(values, gf.column_means(values), np.float32) ** 2)
            noise = means * np.mean(1 / sizes[sizes > 1e-6]) / (1 + means) ** 2
            shares = np.maximum(1 - noise / np.maximum(variances, 1e-12), 0.2)
            weights = shares**2 / np.sqrt(1 / (1 + means) + OTHER_NOISE)
        else:
            values = np.arcsinh(values / sizes * 10)
    values = values - gf.column_means(values).astype(values.dtype)
    values -= gf.column_means(values.T)[:, None] * (scale != "counts")
    values *= weights
    return np.asarray(values)


def _at_one_spread(values: gf.Array, scale: str | None) -> gf.Array:
    """Each sample's log values at mean 0 and variance 1, so that it looks the same in any cohort and on any scale."""
    if gf.detect_scale(values, scale) in LINEAR:
        values = np.log2(np.maximum(values, 0) + 1)
    values -= gf.column_means(values.T)[:, None]
    return np.asarray(values / np.sqrt(np.maximum(gf.column_means(values.T**2), 1e-30))[:, None])


def profiles(matrix: gf.Matrix, count: int, cohorts: Collection[gf.Array], scale: str | None) -> gf.Array:
    """The centred log values of the features that vary most, as float32 with NaN."""
    n_samples, n_features = matrix.shape
    columns = np.arange(0, n_features, -(-n_features // count))
    if n_features > count:
        # Most rows of a table of counts are nearly empty.
        some = matrix.take(np.arange(0, n_samples, 1 + n_samples // 20)).to_array()
        if gf.detect_scale(some, scale) in LINEAR:
            columns = np.sort(np.argsort(-gf.column_means(some), kind="stable")[:count])
    values = gf.as_floats(matrix.take(columns=columns).to_array()).astype(np.float32, copy=False)
    values = values[:, gf.varies(values)]
    if not values.size:
        return values
    if len(cohorts) > 1:
        for rows in cohorts:
            values[rows] = _at_one_spread(values[rows], scale)
    else:
        values = _levelled(values, scale)
    values -= gf.column_means(values)
    if values.shape[1] > MOST_COMPARED:
        # Where biology varies most, technical noise counts least.
        values = values[:, np.sort(np.argsort(-gf.column_means(values**2), kind="stable")[:MOST_COMPARED])]
    return values


def technical_measures(values: gf.Array, scale: str | None) -> Iterator[tuple[str, gf.Array, bool]]:
    """Each sample's depth or intensity, and its number of detected genes."""
    if (scale := gf.detect_scale(values, scale)) == "beta values":
        return
    if scale in LINEAR:
        values = np.log2(np.maximum(values, 0) + 1)
    yield "sequencing depth" if scale == "counts" else "overall intensity", values, True
    floor = np.nanmin(values)
    if np.mean(values == floor) > 0.02:
        yield "the number of detected genes", values > floor, False
