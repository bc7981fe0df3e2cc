"""Binary classification by a regressor.

With p the share of cases, e the regressor's held-out squared error, and R2 = 1 - e / (p (1 - p)) kept from 0 to 0.95, a
prediction m has:

    log odds = logit(p) + (m - p - R2 (1/2 - p)) / (p (1 - p) (1 - R2))
"""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy.special import expit, logit
from sklearn.base import ClassifierMixin

import genoframe as gf

from .gblup import GBLUP


class BinaryTrait(ClassifierMixin, gf.Wrapper):
    """Binary classification by a regressor, which is fitted to the classes coded as 0 and 1.

    The regressor's prediction becomes a probability by linear discrimination. That needs its mean squared error on new
    samples, which is its `error_variance_` if it has one, and otherwise comes from inner cross-validation. The keywords
    of `fit` and `predict`, such as `covariates`, are passed on to the regressor.

    Parameters
    ----------
    estimator : regressor or None, default None
        The regressor to fit. None is `gblup`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels. The second is coded as 1.
    regressor_ : Pipeline
        A Pipeline that ends in the fitted regressor.
    slope_, offset_ : float
        The log odds of the second class are `offset_ + slope_ * prediction`.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(200, 40)
    >>> model = gf.create("binary-trait").fit(data.X, data.samples["label"].to_pylist())
    >>> model.classes_.tolist(), model.predict_proba(data.X[:3]).shape
    (['A', 'B'], (3, 2))
    """

    calibrated = True
    takes_gaps = True
    takes_matrix = True

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, **context: Any) -> Self:
        X, y = self.training_input(X, y)
        self.classes_, codes = gf.class_codes(y, allow_one=True)
        if len(self.classes_) > 2:
            raise gf.GenoframeError(
                f"Only binary classification is supported, but there are {len(self.classes_)} classes. "
                'Name one with --positive, or wrap this step in gf.create("oaa", estimator=...).'
            )
        trait = codes.astype(float)
        if context.get("sample_weight") is not None:
            context["sample_weight"] = gf.sample_weights(context["sample_weight"], len(X))
        self.regressor_ = self._fitted(X, trait, context)
        # With one class, these log odds give it a probability of 1.
        self.slope_, self.offset_ = 0.0, -50.0
        if len(self.classes_) == 2:
            error = gf.Properties(self.regressor_.steps_[-1]).error_variance_
            if error is None:
                error = self._held_out_error(X, codes, context)
            share = float(np.clip(np.average(trait, weights=context.get("sample_weight")), 1e-9, 1 - 1e-9))
            self._explained = explained = float(np.clip(1 - error / trait.var(), 0, 0.95))
            self.slope_ = 1 / (share * (1 - share) * (1 - explained))
            self.offset_ = float(logit(share) - self.slope_ * (share + explained * (0.5 - share)))
        return self

    @property
    def discrimination(self) -> float:
        """The share of the variance of the 0/1 trait that is predicted in new samples, from 0 to 0.95."""
        return getattr(self, "_explained", 0.0)

    def _fitted(self, X: gf.Array, trait: gf.Array, context: dict[str, Any]) -> gf.Pipeline:
        """A new Pipeline of the regressor, fitted to the 0/1 trait."""
        return gf.Pipeline([GBLUP() if self.estimator is None else self.estimator]).fit(X, trait, **context)

    def _held_out_error(self, X: gf.Array, codes: gf.Array, context: dict[str, Any]) -> float:
        """The regressor's mean squared error in inner cross-validation."""
        predictions = np.full(len(X), codes.mean())
        for train, test in gf.kfold(codes, context.get("groups")):
            regressor = self._fitted(X[train], codes[train].astype(float), gf.context_rows(context, train))
            predictions[test] = regressor.predict(X[test], **gf.context_rows(context, test))
        return float(np.mean((predictions - codes) ** 2))

    def decision_function(self, X: Any, **context: Any) -> gf.Array:
        """The log odds of the second class."""
        X = self.new_input(X)
        return self.offset_ + self.slope_ * self.regressor_.predict(X, **context)

    def predict_proba(self, X: Any, **context: Any) -> gf.Array:
        odds = self.decision_function(X, **context)
        return np.asarray(expit(np.column_stack([-odds, odds]))[:, : len(self.classes_)])

    def predict(self, X: Any, **context: Any) -> gf.Array:
        is_second = self.decision_function(X, **context) > 0
        return np.asarray(self.classes_[is_second.astype(int)])

    def wrapped(self) -> list[gf.Pipeline]:
        return [self.regressor_]

    def method(self, features: pa.Table | None = None) -> gf.Method | None:
        if (own := super().method(features)) is None:
            return None
        text = "The classes were coded as 0 and 1, and predictions became probabilities by linear discrimination."
        return gf.Method(f"{own.text} {text}", own.citations)

    def outputs(self, features: pa.Table | None = None, classes: Sequence[str] | None = None) -> Iterator[gf.Output]:
        label = self.classes_[-1] if classes is None else classes[int(self.classes_[-1])]
        yield gf.Note(
            f"The trait was analysed by regression, with '{label}' coded as 1 and all other samples as 0. Effects are "
            "on that observed scale, except where they are marked as liability."
        )
        yield from self.regressor_.outputs(features)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
