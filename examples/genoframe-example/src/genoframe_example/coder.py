"""A coder: it wraps any two-class pipeline, and passes on the keywords that the pipeline asks for."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

import genoframe as gf


class Ordinal(ClassifierMixin, gf.Wrapper):
    """For ordered classes such as stages: one classifier for "above the first", one for "above the second", and so on.

    The classes are taken in the sorted order of `y`.

    Parameters
    ----------
    estimator : classifier or gf.Pipeline, optional
        What is fitted to each two-class problem. The default is `nearest-median`.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        The training classes, from lowest to highest.
    members_ : list of gf.Pipeline
        The fitted classifier for each cut between two neighbouring classes.

    Examples
    --------
    >>> coder = gf.create("ordinal").fit([[1.0], [2.0], [5.0], [6.0], [9.0], [10.0]], [0, 0, 1, 1, 2, 2])
    >>> coder.predict([[1.5], [5.5], [9.5]]).tolist()
    [0, 1, 2]
    """

    takes_genotypes = False
    expected_failed_checks: ClassVar[dict[str, str]] = {
        "check_classifiers_one_label_sample_weights": "Weights are passed on, and the default estimator takes none."
    }

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, **context: Any) -> Self:
        """Fit a copy of the estimator at each cut between two classes.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            The training samples, with no missing values.
        y : array of shape (n_samples,)
            Each sample's class.
        **context
            The run's keywords, such as `groups`, which are passed on to the estimator.

        Returns
        -------
        Self
            This estimator, fitted.

        Raises
        ------
        GenoframeError
            If `y` has only one class.
        """
        X, y = validate_data(self, X, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise gf.GenoframeError("The samples are all of one class; ordinal needs two or more.")
        estimator = gf.create("nearest-median") if self.estimator is None else self.estimator
        # A Pipeline copies its steps, and gives each the keywords that it names.
        cuts = range(len(self.classes_) - 1)
        self.members_ = [gf.Pipeline([estimator]).fit(X, (codes > cut).astype(int), **context) for cut in cuts]
        return self

    def predict_proba(self, X: Any, **context: Any) -> gf.Array:
        """Turn the probabilities of being above each cut into those of the classes.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            Any samples, with the same columns as in training.
        **context
            The run's keywords, such as `groups`, which are passed on to the estimator.

        Returns
        -------
        array of shape (n_samples, n_classes)
            The probability of each of `classes_`.
        """
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        above = np.column_stack([member.predict_proba(X, **context)[:, 1] for member in self.members_])
        # The members are fitted separately and may disagree. Sorting keeps the cumulative probabilities in order.
        return np.diff(np.sort(1 - above, axis=1), prepend=0, append=1)

    def predict(self, X: Any, **context: Any) -> gf.Array:
        """Give the most probable class.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            Any samples, with the same columns as in training.
        **context
            The run's keywords, such as `groups`, which are passed on to the estimator.

        Returns
        -------
        array of shape (n_samples,)
            One of `classes_` for each sample.
        """
        codes = self.predict_proba(X, **context).argmax(axis=1)
        return np.asarray(self.classes_[codes])

    def wrapped(self) -> list[gf.Pipeline]:
        """List the fitted members."""
        return self.members_

    def weigh(self) -> gf.Weights:
        """Collect the members' weights.

        Returns
        -------
        gf.Weights
            A row for each cut. A column is used if any member uses it.
        """
        parts = [member.weigh() for member in self.members_]
        values = np.vstack([part.values for part in parts])
        return gf.Weights(values, np.any([part.used for part in parts], axis=0), parts[0].meaning)
