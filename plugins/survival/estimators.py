"""Plain Cox regression, and survival by any regressor."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa

import genoframe as gf

from ..shared.survival.likelihood import SLIGHT_RIDGE, fit_cox
from ..shared.survival.risk import LinearRisk, RiskModel, likelihood_of

MOST_FEATURES = 1000


class Cox(LinearRisk):
    """Cox proportional hazards regression on up to 1,000 features, with Efron's handling of ties.

    `y` is a structured array of two fields, a boolean event and then a time, as in scikit-survival. `fit` also takes
    `sample_weight`, `covariates` and `cohort`; each cohort is a stratum with its own baseline hazard.

    Parameters
    ----------
    ridge : float or None, default None
        `ridge / 2` times the sum of the squared coefficients is subtracted from the log likelihood. None is 0, unless
        there are at least half as many features as samples, when the likelihood may have no maximum. It is then the sum
        of the features' variances.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The log hazard ratio per unit of each feature.
    covariate_coef_ : ndarray of shape (n_covariates,)
        The log hazard ratio per unit of each covariate.
    standard_errors_ : ndarray of shape (n_features,)
        The standard errors of `coef_`.
    ridge_ : float
        The penalty that was used.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 10))
    >>> y = np.rec.fromarrays([rng.random(100) < 0.8, rng.exponential(np.exp(-2 * X[:, 0]))], names=["event", "time"])
    >>> model = gf.create("cox").fit(X, y)
    >>> int(model.coef_.argmax()), model.score(X, y) > 0.8
    (0, True)
    """

    def __init__(self, ridge: float | None = None) -> None:
        self.ridge = ridge

    def fit(self, X: Any, y: Any, sample_weight: Any = None, covariates: Any = None, cohort: Any = None) -> Self:
        X, covariates, likelihood = self._begin_fit(X, y, sample_weight, covariates, cohort)
        default = 0.0 if 2 * X.shape[1] < len(X) else float(X.var(axis=0).sum())
        self.ridge_ = default if self.ridge is None else gf.check_number("ridge", self.ridge)
        if X.shape[1] > MOST_FEATURES:
            raise gf.GenoframeError(
                f"cox takes up to {MOST_FEATURES:,} features, not {X.shape[1]:,}. Select some, or use penalized-cox."
            )
        penalties = np.repeat([self.ridge_, min(self.ridge_, SLIGHT_RIDGE)], [X.shape[1], covariates.shape[1]])
        fit = fit_cox(np.c_[X.astype(float), covariates], likelihood, penalties)
        self.coef_, self.covariate_coef_ = np.split(fit.coefficients, [X.shape[1]])
        self.standard_errors_ = fit.errors[: X.shape[1]]
        return self


class SurvivalTrait(gf.Wrapper, RiskModel):
    """Survival prediction by any regressor, which is fitted to the martingale residuals.

    A sample's residual is its observed minus its expected number of events, within its `cohort` if there are several.
    `y` is a structured array of two fields, a boolean event and then a time, as in scikit-survival. The keywords of
    `fit` and `predict` are passed on to the regressor.

    Parameters
    ----------
    estimator : regressor or None, default None
        The regressor to fit. None is `gblup`.

    Attributes
    ----------
    regressor_ : Pipeline
        A Pipeline that ends in the fitted regressor.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 10))
    >>> y = np.rec.fromarrays([rng.random(100) < 0.8, rng.exponential(np.exp(-2 * X[:, 0]))], names=["event", "time"])
    >>> gf.create("survival-trait", estimator=gf.create("ridge")).fit(X, y).score(X, y) > 0.8
    True
    """

    takes_gaps = True

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, **context: Any) -> Self:
        X = self.training_input(X)
        residuals = likelihood_of(y, len(X), context.get("sample_weight"), context.get("cohort")).residuals()
        regressor = gf.create("gblup") if self.estimator is None else self.estimator
        self.regressor_ = gf.Pipeline([regressor]).fit(X, residuals, **context)
        return self

    def predict(self, X: Any, **context: Any) -> gf.Array:
        return self.regressor_.predict(self.new_input(X), **context)

    def wrapped(self) -> list[gf.Pipeline]:
        return [self.regressor_]

    def method(self, features: pa.Table | None = None) -> gf.Method | None:
        inner = super().method(features)
        if inner is None:
            return None
        return gf.Method(f"{inner.text} The trait was each sample's martingale residual.", inner.citations)

    def outputs(self, features: pa.Table | None = None, classes: Sequence[str] | None = None) -> Iterator[gf.Output]:
        yield gf.Note(
            "The trait was analysed as martingale residuals (observed minus expected events). "
            "Effects are on that scale."
        )
        yield from self.regressor_.outputs(features)
