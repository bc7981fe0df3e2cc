"""The base classes of the predictors of survival."""

from typing import Any

import numpy as np

import genoframe as gf

from .concordance import harrell
from .likelihood import Likelihood, as_outcome


class RiskModel(gf.Step):
    """A predictor of survival. `y` has an event and a time, and a higher prediction means an earlier event."""

    _held_out: gf.Array | None

    def held_out_scores(self) -> gf.Array | None:
        """Each training sample's score from a fit that did not see it, or NaN. They are not saved."""
        return getattr(self, "_held_out", None)

    def score(self, X: Any, y: Any) -> float:
        """Score the predictions by Harrell's concordance index.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples to predict.
        y : structured array of shape (n_samples,)
            Whether each sample had the event, and its time.

        Returns
        -------
        float
            The share of comparable pairs in which the sample with the earlier event has the higher risk. 0.5 is chance.
        """
        return float(harrell(as_outcome(y, len(X)), gf.Prediction(self.predict(X)), np.ones((1, len(X))))[0])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "survival"
        tags.regressor_tags = None
        tags.target_tags.required = True
        return tags


def likelihood_of(y: Any, n_samples: int, sample_weight: Any, cohort: Any) -> Likelihood:
    """The partial likelihood of a fit's arguments, with the cohorts as strata."""
    return Likelihood(
        as_outcome(y, n_samples),
        gf.sample_weights(sample_weight, n_samples),
        None if cohort is None else gf.per_sample("cohort", cohort, n_samples),
    )


class LinearRisk(RiskModel):
    """The score is the log hazard ratio `(X - means_) @ coef_`, plus the covariates' part."""

    coef_: gf.Array
    covariate_coef_: gf.Array

    def _begin_fit(
        self, X: Any, y: Any, sample_weight: Any, covariates: Any, cohort: Any
    ) -> tuple[gf.Array, gf.Array, Likelihood]:
        """Learn the training means, and return the checked `X`, the centred covariates and the likelihood."""
        X = self.training_input(X)
        covariates = gf.covariate_matrix(covariates, len(X))
        self.means_ = gf.column_means(X)
        self.covariate_means_ = covariates.mean(axis=0)
        return X, covariates - self.covariate_means_, likelihood_of(y, len(X), sample_weight, cohort)

    def predict(self, X: Any, covariates: Any = None) -> gf.Array:
        """Predict the risk score.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples to predict. A missing value counts as the training mean.
        covariates : array-like of shape (n_samples, n_covariates), optional
            The samples' covariates. By default they are held at their training means.

        Returns
        -------
        ndarray of shape (n_samples,)
            The log hazard ratio against a sample at the training means.
        """
        X = self.new_input(X)
        used = np.flatnonzero(self.coef_)
        offsets = gf.covariate_matrix(covariates, len(X), self.covariate_means_) - self.covariate_means_
        return np.asarray(gf.centred(X[:, used], self.means_[used]) @ self.coef_[used] + offsets @ self.covariate_coef_)
