"""The predictor of the default recipe: a short list of genes that approximates a score on all of them.

Prognosis is usually weak and spread over many correlated genes. Chosen by their own p-values, thirty would be mostly
luck. So the outcome is first smoothed by ridge regression on all genes, and the list is chosen to reproduce that.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular

import genoframe as gf

from ..shared.candidates import Budget, first_best
from ..shared.survival.likelihood import SLIGHT_RIDGE, fit_cox
from ..shared.survival.risk import LinearRisk
from . import PAUL

SMOOTHING = 3.0
"""The ridge penalty, as the ratio of noise to the variance that all genes explain."""
SHRINKAGE = 0.8
"""How far the genes' covariance is shrunk towards the identity, so that correlated ones average their noise."""
# Inner scores are noisy, so halving the list must gain 3.5 nats, and leaving the smoothing out 2.
SIZE_PREFERENCE, SMOOTHING_PREFERENCE = 5.0, 2.0
LEAST_SLOPE = 0.02


@dataclass(frozen=True)
class Path:
    """The scores of the first 1, 2, ... features chosen."""

    features: list[int]
    coefficients: gf.Array
    """Shape (n_sizes, n_chosen)."""

    def scores(self, X: gf.Array, n_sizes: int) -> gf.Array:
        """The score for each of `n_sizes` sizes. The longest list stands for any size beyond it."""
        rows = np.minimum(np.arange(n_sizes), len(self.features) - 1)
        return np.asarray(X[:, self.features] @ self.coefficients[rows].T)


def _forward(X: gf.Array, target: gf.Array, budget: Budget, limit: int) -> Path:
    """Ridge regression on the scaled feature that adds most, one after another, by a growing Cholesky factor."""
    diagonal = np.einsum("ij,ij->j", X, X, dtype=float) + len(X) * SHRINKAGE / (1 - SHRINKAGE)
    factor = np.empty((limit, X.shape[1]))
    # Each feature's sum of squares and its product with the target, less what the chosen features explain.
    schur = diagonal.copy()
    products = (target.astype(X.dtype) @ X).astype(float)
    chosen: list[int] = []
    gains: list[float] = []
    for size in range(limit):
        allowed = budget(tuple(chosen))
        if not allowed.any():
            break
        best = first_best(np.where(allowed, products**2 / schur, -np.inf).astype(np.float32))
        row = (X[:, best] @ X).astype(float)
        root = np.sqrt(schur[best])
        row[best] = diagonal[best]
        factor[size] = (row - factor[:size, best] @ factor[:size]) / root
        gains.append(products[best] / root)
        products -= factor[size] * gains[-1]
        np.maximum(schur - factor[size] ** 2, diagonal * 1e-3, out=schur)
        chosen.append(best)
    if not chosen:
        return Path([0], np.zeros((1, 1)))
    whitener = solve_triangular(factor[: len(chosen), chosen].T, np.eye(len(chosen)), lower=True)
    # Each size's training score gets about unit variance, so that those of different folds compare.
    sizes = np.sqrt(np.maximum(np.cumsum(np.square(gains)), 1e-300) / len(X))
    return Path(chosen, np.cumsum(np.c_[gains] * whitener, axis=0) / sizes[:, None])


class StepwiseCox(LinearRisk):
    """A short prognostic gene list, chosen by forward selection to predict the martingale residuals.

    Each feature is divided by the root of its variance plus the median variance. The residuals are first smoothed by
    ridge regression on all features (Paul et al. 2008), with a penalty of three times the sum of their variances,
    unless the inner folds clearly favour the raw ones. The selection shrinks the covariance by 0.8 towards the
    identity. The same folds choose the list's size, and a Cox model of their held-out scores sets the list's weight
    beside the covariates.

    `y` is a structured array of two fields, a boolean event and then a time, as in scikit-survival. `fit` also takes
    `sample_weight`, `features`, `groups` (kept whole in the inner folds), `covariates` and `cohort` (strata).

    Parameters
    ----------
    max_genes : int, default 30
        The most genes in the list. The members of a metagene each count.
    cv : int, default 5
        The number of inner folds.
    random_state : int, RandomState or None, default None
        Seeds the inner folds.

    Attributes
    ----------
    order_ : ndarray of int
        The columns that were chosen, in the order of their entry.
    coef_ : ndarray of shape (n_features,)
        The log hazard ratio per unit of each feature, which is 0 outside the list.
    covariate_coef_ : ndarray of shape (n_covariates,)
        The log hazard ratio per unit of each covariate.
    is_smoothed_ : bool
        Whether the list was chosen for the smoothed residuals.
    inner_correlations_ : ndarray of shape (2, n_sizes)
        The correlation of the held-out scores with the residuals, by size: for the smoothed and for the raw target.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 10))
    >>> y = np.rec.fromarrays([rng.random(100) < 0.8, rng.exponential(np.exp(-2 * X[:, 0]))], names=["event", "time"])
    >>> model = gf.create("stepwise-cox", max_genes=3, random_state=0).fit(X, y)
    >>> int(model.order_[0]), len(model.order_) <= 3
    (0, True)
    """

    def __init__(self, max_genes: int = 30, cv: int = 5, random_state: int | None = None) -> None:
        self.max_genes = max_genes
        self.cv = cv
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        features: Any = None,
        groups: Any = None,
        covariates: Any = None,
        cohort: Any = None,
    ) -> Self:
        X, covariates, likelihood = self._begin_fit(X, y, sample_weight, covariates, cohort)
        limit = min(gf.check_number("max_genes", self.max_genes, 1, whole=True), X.shape[1])
        budget = Budget(X, features, self.max_genes)
        roots = np.sqrt(likelihood.weights / likelihood.weights.mean())
        # Regress the covariates and the cohorts out of the features. No outcome enters, so the inner folds share this.
        design = np.c_[covariates, likelihood.codes[:, None] == np.unique(likelihood.codes)]
        net = gf.centred(X, self.means_)
        effects = np.linalg.pinv(design * roots[:, None], 1e-9) * roots @ net
        net = (net - design @ effects).astype(np.float32 if X.size > 100_000 else float)
        scales = _moderated_scales(net, roots**2)
        net /= scales.astype(net.dtype)
        weighted = net * roots[:, None].astype(net.dtype)
        products = (weighted @ weighted.T).astype(float) if len(X) <= X.shape[1] else None

        def paths(rows: gf.Array) -> list[Path]:
            """The paths fitted to these rows: for the smoothed residuals, and for the raw ones."""
            residuals = likelihood.take(rows).residuals(covariates[rows]) * roots[rows]
            training = weighted[rows]
            smoothed = _smoothed(training, residuals, None if products is None else products[np.ix_(rows, rows)])
            return [_forward(training, target, budget, limit) for target in (smoothed, residuals)]

        scores = np.full((len(X), 2, limit), np.nan)
        for train, test in gf.inner_folds(likelihood.y["event"], groups, self.cv, gf.draw_seed(self.random_state)):
            scores[test] = np.stack([path.scores(net[test], limit) for path in paths(train)], axis=1)
        kind, size = self._choose(scores, likelihood.residuals(covariates), likelihood.weights, len(budget.forced))
        path = paths(np.arange(len(X)))[kind]
        path = Path(path.features, path.coefficients / scales[path.features])
        self._path_taken = path
        self._n_forced = len(budget.forced)

        # A Cox model of the held-out scores sets the list's weight beside the covariates.
        held_out = scores[:, kind, size]
        size = min(size, len(path.features) - 1)
        penalties = np.r_[0.25, np.full(covariates.shape[1], SLIGHT_RIDGE)]
        fit = fit_cox(np.c_[np.nan_to_num(held_out), covariates], likelihood, penalties)
        slope, slopes = fit.coefficients[0], fit.coefficients[1:]
        if slope < LEAST_SLOPE:
            slope = LEAST_SLOPE
            slopes = fit_cox(covariates, likelihood, SLIGHT_RIDGE).coefficients
        self.order_ = np.array(path.features[: size + 1])
        self.is_smoothed_ = kind == 0
        self.coef_ = np.zeros(X.shape[1])
        self.coef_[self.order_] = slope * path.coefficients[size, : size + 1]
        self.covariate_coef_ = slopes - effects[: len(slopes)] @ self.coef_
        self._held_out = slope * held_out + covariates @ slopes
        return self

    def _choose(self, scores: gf.Array, residuals: gf.Array, weights: gf.Array, n_forced: int) -> tuple[int, int]:
        """From the held-out scores, choose the kind of path (0 smoothed, 1 raw) and the position of its size."""
        tested = ~np.isnan(scores[:, 0, 0])
        scores = scores[tested]
        residuals = residuals[tested] * weights[tested]
        scores = scores - scores.sum(axis=0) / max(len(scores), 1)
        sizes = np.linalg.norm(scores, axis=0) * np.linalg.norm(residuals)
        self.inner_correlations_ = np.tensordot(residuals, scores, 1) / np.maximum(sizes, 1e-300)
        # The log likelihood ratio of a linear regression with this correlation.
        merits = -len(scores) / 2 * np.log1p(-(self.inner_correlations_.clip(0, 1 - 1e-9) ** 2))
        merits += SIZE_PREFERENCE * np.log(np.arange(merits.shape[1]) + 1) + [[SMOOTHING_PREFERENCE], [0]]
        merits[:, : max(n_forced - 1, 0)] = -np.inf
        return divmod(int(merits.argmax()), int(merits.shape[1]))

    def scores_by_size(self, X: Any) -> gf.Array | None:
        """Just after `fit`: the features' own score for each size of the list, or NaN for a size too small."""
        path = getattr(self, "_path_taken", None)
        if path is None:
            return None
        scores = path.scores(gf.centred(self.new_input(X), self.means_), len(path.features))
        scores[:, : max(self._n_forced - 1, 0)] = np.nan
        return np.asarray(scores)

    def method(self) -> gf.Method:
        smoothed = ", smoothed by ridge regression on all candidates (Paul et al. 2008)" if self.is_smoothed_ else ""
        covariates = " and the covariates" if self.covariate_coef_.size else ""
        text = (
            "Each feature was divided by the square root of its variance plus the median variance. "
            f"Up to {self.max_genes} features were chosen by forward selection, with a shrunken covariance, to predict "
            f"the martingale residuals{smoothed}. Inner {self.cv}-fold cross-validation set their number, and a Cox "
            f"model of its held-out scores{covariates}, with Efron's handling of ties, set the weight of their score."
        )
        return gf.Method(text, (PAUL,) if self.is_smoothed_ else ())


def _moderated_scales(X: gf.Array, weights: gf.Array) -> gf.Array:
    """The root of each centred feature's variance plus the median variance.

    No feature can then rule the ridge by its spread, and one that hardly varies, which seldom replicates, stays small.
    """
    variances = np.einsum("i,ij,ij->j", weights.astype(X.dtype), X, X).astype(float) / len(X)
    varies = variances > 1e-12 * variances.max()
    floor = float(np.median(variances[varies])) if varies.any() else 1.0
    return np.asarray(np.sqrt(variances + floor))


def _smoothed(X: gf.Array, residuals: gf.Array, products: gf.Array | None) -> gf.Array:
    """The fitted values of ridge regression, from the samples' `products` or else the features'."""
    gram = (X.T @ X).astype(float) if products is None else products
    penalised = gram + (SMOOTHING * gram.trace() / len(X) + 1e-300) * np.eye(len(gram))
    if products is None:
        return np.asarray(X @ np.linalg.solve(penalised, residuals @ X))
    return np.asarray(products @ np.linalg.solve(penalised, residuals))
