"""The transformer that changes nothing."""

from typing import Any, Self

from sklearn.base import OneToOneFeatureMixin

import genoframe as gf


class AsMeasured(OneToOneFeatureMixin, gf.Transformer):
    """Leaves values as they are, so that `auto-normalize` takes no logarithms and does not normalise.

    Attributes
    ----------
    means_, variances_ : ndarray of shape (n_features,)
        Those of the training samples.

    Examples
    --------
    >>> gf.create("as-measured").fit_transform([[-2.0, 500.0], [1.0, 3.0]]).tolist()
    [[-2.0, 500.0], [1.0, 3.0]]
    """

    label_free = True
    takes_gaps = True

    def fit(self, X: Any, y: Any = None) -> Self:
        moments = gf.as_matrix(self.training_input(X)).moments()
        self.means_, self.variances_ = moments.means, moments.variances
        return self

    def transform(self, X: Any) -> gf.Array:
        return self.new_input(X)

    def units(self) -> gf.Units:
        return gf.Units("value", self.means_, self.variances_)

    def method(self) -> gf.Method:
        return gf.Method("Values were used as they were given.")
