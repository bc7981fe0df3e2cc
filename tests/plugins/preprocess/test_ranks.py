import numpy as np
import pytest

import genoframe as gf
from reference import quantiles


def tied(dtype, n_samples=19):
    return np.random.default_rng(0).normal(np.linspace(-2, 2, 200), size=(n_samples, 200)).round(1).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_incomplete_sample_is_mapped_onto_the_quantiles_that_its_features_own(dtype):
    step, new = gf.create("quantile").fit(tied(dtype)), tied(dtype, 4)
    new[0, ::3], new[1, 150:], new[2, 1:], new[3] = np.nan, -np.nan, np.nan, np.nan
    for raw, found in zip(new, step.transform(new), strict=True):
        known = ~np.isnan(raw)
        assert np.array_equal(np.isnan(found), ~known)
        if known.any():
            own = step.reference_.repeat(8)[known[step.owners_]].reshape(-1, 8).mean(axis=1)
            np.testing.assert_allclose(found[known], quantiles.normalised(raw[None, known], own)[0], atol=1e-6)


def test_damaged_quantiles_are_refused():
    step, new = gf.create("quantile").fit(tied(np.float32)), tied(np.float32, 1)
    step.owners_, new[0, 0] = step.owners_ + 1, np.nan
    with pytest.raises(gf.GenoframeError, match="damaged"):
        step.transform(new)


def test_a_fold_has_the_same_moments_whether_or_not_its_values_are_read():
    fold = gf.as_matrix(tied(np.float32, 25)).sharing().take(np.arange(3, 22))
    mapped = gf.create("quantile").fit(fold).transform(fold)
    for view in (mapped, mapped.take(slice(2, None)), mapped.take(columns=slice(None, None, -1))):
        for lazy, read in zip(view.moments(), gf.as_matrix(view.to_array()).moments(), strict=True):
            np.testing.assert_array_equal(lazy, read)


def test_of_equally_variable_features_the_first_are_kept():
    X = np.outer([0.0, 1.0], [1, 2, 3, 2, 2, 0])
    assert gf.create("variance-filter", max_features=3).fit(X).get_support(indices=True).tolist() == [1, 2, 3]
