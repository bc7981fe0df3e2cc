import numpy as np
import pytest

import genoframe as gf


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("is_subset", [False, True])
def test_views_and_blocks_hold_the_values_that_indexing_gives(order, is_subset):
    X = np.arange(54.0).reshape(6, 9).copy(order)
    view = gf.Dataset(X).matrix
    if is_subset:
        view, X = (
            view.take(np.array([5, 0, 0, 3]), slice(1, None)).take(columns=np.array([7, 2, 4, 0])),
            X[[5, 0, 0, 3]][:, [8, 3, 5, 1]],
        )
    rebuilt, parts = np.full(view.shape, np.nan), list(view.blocks(12))
    for rows, columns, values in parts:
        rebuilt[rows, columns] = values
    np.testing.assert_array_equal(rebuilt, X)
    np.testing.assert_array_equal(view.to_array(), X)
    assert len(parts) > 1
    assert parts[0][2].shape["FC".index(order)] == X.shape["FC".index(order)]
    assert (view.nbytes, view.holds_calls) == (X.nbytes, False)
