import numpy as np
from scipy.stats import rankdata

from genoframe.model.resemblance import _row_ranks


def test_ranks_are_scipys_with_ties_and_missing_values():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((70, 1000)) < 0.1, np.nan, rng.normal(size=(70, 1000)).round(1))
    for table in (values, values.T):
        expected = rankdata(table, axis=1, nan_policy="omit") / (np.isfinite(table).sum(axis=1, keepdims=True) + 1)
        np.testing.assert_array_equal(_row_ranks(table), expected)
