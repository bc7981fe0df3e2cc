"""The compiled Fourier features and the choice of a marker's parents, against their definitions."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.fft import dct

import genoframe as gf
from genoframe_plugins.genomic import _features
from genoframe_plugins.genotypes import linkage


def test_the_features_are_waves_of_a_cosine_transform():
    rng = np.random.default_rng(0)
    values = rng.standard_normal((_features.WIDTH, _features.LANES), np.float32) * 10
    signs, heights = rng.choice(np.float32([-1, 1]), _features.WIDTH), rng.random(_features.LANES, np.float32)
    angles, features = np.empty_like(values), np.empty((2 * _features.WIDTH, _features.LANES), np.float32)
    _features.turn(values, signs, angles)
    np.testing.assert_allclose(angles, dct(values * signs[:, None], norm="ortho", axis=0), atol=2e-5)

    _features.remainders(angles, heights, features)
    np.testing.assert_allclose(features, np.r_[np.cos(angles) - heights, np.sin(angles) - heights * angles], atol=1e-5)

    weights, sums = rng.standard_normal(len(features), np.float32), np.ones(_features.LANES)
    _features.add_weighted(features, weights, sums)
    np.testing.assert_allclose(sums, 1 + weights.astype(float) @ features, atol=1e-3)


def forward_selection(correlations, marker, candidates, count, least_gain):
    """The parents, their slopes and what they leave, with a ridge regression for every candidate."""

    def regression(parents):
        among = correlations[np.ix_(parents, parents)] + linkage.RIDGE * np.eye(len(parents))
        slopes = np.linalg.solve(among, correlations[parents, marker])
        return parents, slopes, 1 - slopes @ correlations[parents, marker]

    found = [], [], 1.0
    while len(found[0]) < min(count, len(candidates)):
        best = min((regression([*found[0], one]) for one in candidates if one not in found[0]), key=lambda fit: fit[2])
        if found[2] - best[2] <= least_gain * found[2]:
            break
        found = best
    return found


@pytest.mark.parametrize(("is_mapped", "dtype"), [(True, np.int8), (False, np.int8), (True, np.float32)])
def test_parents_are_those_of_forward_selection(is_mapped, dtype, monkeypatch):
    monkeypatch.setattr(linkage, "LEAST_BLOCK", 1)
    rng, n_samples, n_markers = np.random.default_rng(0), 100, 150
    liabilities = rng.normal(size=(n_samples, 5)) @ rng.normal(size=(5, n_markers))
    X = np.digitize(liabilities + rng.normal(size=liabilities.shape), [-1, 1]).astype(np.int8)
    X[rng.random(X.shape) < 0.05], X[:, 7] = gf.MISSING_CALL, 2
    features = {"feature_id": [f"m{column:03}" for column in range(n_markers)]}
    features |= {"position": np.arange(n_markers) * 1000} if is_mapped else {}
    found = linkage.Linkage.of(gf.as_matrix(X if dtype == np.int8 else gf.as_floats(X)), pa.table(features))

    Z, window = gf.centred(X, gf.column_means(X)), linkage.WINDOW if is_mapped else n_markers - 1
    np.testing.assert_allclose(found.spreads, Z.std(axis=0), atol=1e-6)
    Z /= np.maximum(np.linalg.norm(Z, axis=0), 1e-9)
    for marker in (0, 1, 7, 40, 127, 128, 149):
        candidates, least_gain = range(max(marker - window, 0), marker), 2 * np.log(window + 2) / n_samples
        parents, slopes, left = forward_selection(Z.T @ Z, marker, candidates, found.lags.shape[1], least_gain)
        assert [marker - lag for lag in found.lags[marker].tolist() if lag] == parents
        np.testing.assert_allclose(found.slopes[marker, : len(parents)], slopes, atol=1e-4)
        assert found.left[marker] == pytest.approx(left, abs=1e-4)
