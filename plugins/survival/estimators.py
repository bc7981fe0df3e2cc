"""What the predictors of survival share, plain Cox regression, and survival by any regressor."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pyarrow as pa

import genoframe as gf

from .likelihood import SLIGHT_RIDGE, Likelihood, as_outcome, fit_cox
from .metrics import C_INDEX

MOST_FEATURES = 1000


class RiskModel(gf.Step):
    """`y` is a structured array of an event and a time. `predict` gives a risk score, and higher is sooner."""

    _held_out: gf.Array | None

    def held_out_scores(self) -> gf.Array | None:
        """Each training sample's score from a fit that did not see it, or NaN. They are not saved."""
        return getattr(self, "_held_out", None)

    def score(self, X: Any, y: Any) -> float:
        """Harrell's C."""
        return float(C_INDEX.function(as_outcome(y, len(X)), gf.Prediction(self.predict(X)), np.ones((1, len(X))))[0])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags, tags.target_tags.required = "survival", None, True
        return tags


def likelihood_of(y: Any, n_samples: int, sample_weight: Any, cohort: Any) -> Likelihood:
    """With the cohorts as strata."""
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
        X = self.training_input(X)
        covariates = gf.covariate_matrix(covariates, len(X))
        self.means_, self.covariate_means_ = gf.column_means(X), covariates.mean(axis=0)
        return X, covariates - self.covariate_means_, likelihood_of(y, len(X), sample_weight, cohort)

    def predict(self, X: Any, covariates: Any = None) -> gf.Array:
        X, used = self.new_input(X), np.flatnonzero(self.coef_)
        offsets = gf.covariate_matrix(covariates, len(X), self.covariate_means_) - self.covariate_means_
        return np.asarray(gf.centred(X[:, used], self.means_[used]) @ self.coef_[used] + offsets @ self.covariate_coef_)


class Cox(LinearRisk):
    """Cox regression with Efron's handling of ties, and cohorts as strata. `standard_errors_` are those of `coef_`.

    `ridge` takes half that multiple of the squared coefficients from the log likelihood. None is 0, unless there is a
    feature for every second sample, when the likelihood may have no maximum. It is then the features' summed variance.
    """

    def __init__(self, ridge: float | None = None) -> None:
        self.ridge = ridge

    def fit(self, X: Any, y: Any, sample_weight: Any = None, covariates: Any = None, cohort: Any = None) -> Self:
        X, covariates, likelihood = self._begin_fit(X, y, sample_weight, covariates, cohort)
        usual = 0.0 if 2 * X.shape[1] < len(X) else float(X.var(axis=0).sum())
        self.ridge_ = usual if self.ridge is None else gf.check_number("ridge", self.ridge)
        if X.shape[1] > MOST_FEATURES:
            raise gf.GenoframeError(
                f"cox takes up to {MOST_FEATURES:,} features, not {X.shape[1]:,}. Select some, or use penalized-cox."
            )
        penalties = np.r_[
            np.full(X.shape[1], self.ridge_), np.full(covariates.shape[1], min(self.ridge_, SLIGHT_RIDGE))
        ]
        fit = fit_cox(np.c_[X.astype(float), covariates], likelihood, penalties)
        self.coef_, self.covariate_coef_ = np.split(fit.coefficients, [X.shape[1]])
        self.standard_errors_ = fit.errors[: X.shape[1]]
        return self


class SurvivalTrait(RiskModel):
    """Fits `estimator` (GBLUP if None) to the martingale residuals: each sample's events less those expected."""

    takes_genotypes = True
    takes_gaps = True

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, **context: Any) -> Self:
        X = self.training_input(X)
        residuals = likelihood_of(y, len(X), context.get("sample_weight"), context.get("cohort")).residuals()
        self.regressor_ = gf.Pipeline([gf.create("gblup") if self.estimator is None else self.estimator]).fit(
            X, residuals, **context
        )
        return self

    def predict(self, X: Any, **context: Any) -> gf.Array:
        return self.regressor_.predict(self.new_input(X), **context)

    def predict_details(self, X: Any, **context: Any) -> dict[str, gf.Array]:
        return self.regressor_.predictor(self.new_input(X), **context).details()

    def weigh(self) -> gf.Weights:
        return self.regressor_.weigh()

    def outputs(self, features: pa.Table | None = None) -> Iterator[gf.Output]:
        yield gf.Note(
            "The trait was analysed as martingale residuals: events less those expected. Effects are on that scale."
        )
        yield from self.regressor_.outputs(features)
