import numpy as np
import pytest

import genoframe as gf
from genoframe_plugins.regression.relationship import cross_products, relationships
from reference.mixed_model import centred_products


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("odd_call", [None, gf.MISSING_CALL, 100])
@pytest.mark.parametrize("shape", [(1, 1), (2, 31), (7, 33), (100, 2100), (1030, 64)])
def test_products_of_calls_are_those_of_the_centred_matrix(shape, odd_call, order):
    rng = np.random.default_rng(0)
    X, new = (np.array(rng.integers(0, 3, (rows, shape[1])), np.int8, order=order) for rows in (shape[0], 5))
    X[0] = 2
    if odd_call:
        X[-1, -1] = odd_call
    means = gf.column_means(X)
    np.testing.assert_allclose(relationships(X, means, 2, None), centred_products(X, X, means), atol=1e-9)
    products, squares = cross_products(new, X, means, np.ones(shape[1], bool))
    np.testing.assert_allclose(products, centred_products(new, X, means), atol=1e-9)
    np.testing.assert_allclose(squares, centred_products(new, new, means).diagonal(), atol=1e-9)
