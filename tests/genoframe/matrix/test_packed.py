import pickle

import numpy as np
import pytest
from bed_reader import to_bed

import genoframe as gf
from genoframe_plugins.formats import plink_bed


def calls(shape, seed=0):
    return np.random.default_rng(seed).choice(np.array([0, 1, 2, gf.MISSING_CALL], np.int8), shape)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1, 1), (7, 65), (128, 9), (203, 131)])
def test_any_view_has_the_calls_and_the_moments_of_the_array(shape, order):
    X, rng = calls(shape).copy(order), np.random.default_rng(1)
    packed = gf.PackedMatrix.of([X], *shape)
    for rows in (slice(None), slice(shape[0] // 3, None), rng.permutation(shape[0]), rng.integers(shape[0], size=3)):
        columns = rng.permutation(shape[1])[: 1 + shape[1] // 2]
        view, expected = packed.take(rows, columns), X[rows][:, columns]
        np.testing.assert_array_equal(view.to_array(), expected)
        np.testing.assert_array_equal(gf.PackedMatrix.of([view], *view.shape).by_snp(), expected)
        floats = gf.as_floats(expected)
        masked = np.ma.masked_invalid(floats.astype(float))
        for moments in (view.moments(), gf.as_matrix(floats).moments()):
            np.testing.assert_array_equal(moments.counts, masked.count(axis=0))
            np.testing.assert_allclose(moments.means, masked.mean(axis=0).filled(0), atol=1e-12)
            np.testing.assert_allclose(moments.variances, masked.var(axis=0).filled(0), atol=1e-12)
            np.testing.assert_array_equal(moments.highs, masked.max(axis=0).filled(np.nan))


def test_a_streamed_file_travels_as_its_path_and_must_not_change(tmp_path, monkeypatch):
    monkeypatch.setattr(plink_bed, "STREAMED_BYTES", 0)
    to_bed(tmp_path / "x.bed", X := calls((2000, 500)))
    sent = pickle.dumps(gf.read(tmp_path / "x.bed").matrix)
    assert len(sent) < X.size / 16
    np.testing.assert_array_equal(pickle.loads(sent).to_array(), X)
    to_bed(tmp_path / "x.bed", X[:100])
    with pytest.raises(gf.GenoframeError, match="has changed since it was read"):
        pickle.loads(sent).to_array()


@pytest.mark.parametrize("recipe", ["gblup", "genomic"])
def test_streaming_changes_no_prediction(tmp_path, monkeypatch, recipe):
    monkeypatch.setattr(plink_bed, "STREAMED_BYTES", 0)
    X = np.where(calls((90, 200), 1) < 0, calls((90, 200)), calls((90, 200), 2).clip(0))
    to_bed(tmp_path / "x.bed", X)
    streamed = gf.read(
        tmp_path / "x.bed",
        {"IID": [f"iid{row + 1}" for row in range(90)], "y": X[:, :20].clip(0) @ np.cos(np.arange(20))},
    )
    held = gf.Dataset(X, streamed.samples, streamed.features)
    first, second = (gf.evaluate(recipe, data, "y", repeats=1, n_jobs=1).predictions for data in (streamed, held))
    assert first.equals(second)
