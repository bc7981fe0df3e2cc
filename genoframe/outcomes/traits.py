"""The `y` of several traits, as their outcome and their predictors both read it."""

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ..base.arrays import Array


def trait_values(y: Array) -> Array:
    """Turn the `y` of several traits into a matrix, as a multi-trait predictor needs in `fit`.

    Parameters
    ----------
    y : ndarray of shape (n_samples,)
        A structured array with a float field for each trait.

    Returns
    -------
    ndarray of shape (n_samples, n_traits)
        The values as float64, with NaN where one is missing. It may share memory with `y`.

    Examples
    --------
    >>> import numpy as np
    >>> y = np.array([(1.0, 20.0), (2.0, np.nan)], dtype=[("protein", float), ("oil", float)])
    >>> gf.trait_values(y).tolist()
    [[1.0, 20.0], [2.0, nan]]
    """
    return np.asarray(structured_to_unstructured(y), float)
