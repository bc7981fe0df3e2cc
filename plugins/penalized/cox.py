"""Cox regression with a lasso, elastic-net or ridge penalty."""

from typing import Any, Self

import numpy as np

import genoframe as gf

from ..shared.survival.likelihood import SLIGHT_RIDGE, Likelihood, Terms, fit_cox
from ..shared.survival.risk import LinearRisk
from . import _descent

PATIENCE = 4
"""Tuning stops once this many penalties have failed to beat the best."""
SPARSE_STEPS = np.geomspace(1, 0.005, 45)[1:]
RIDGE_STEPS = np.geomspace(100, 0.001, 21)
MAX_STEPS, PRECISION = 30, 1e-3


class Path:
    """The solutions on some rows, for one penalty after another: `coef` for `Z`, and `slopes` for the covariates."""

    def __init__(
        self, Z: gf.Array, covariates: gf.Array, likelihood: Likelihood, rows: gf.Array, l1_ratio: float
    ) -> None:
        self.Z, self.covariates, self.rows, self.l1_ratio = Z, covariates, rows, l1_ratio
        self.likelihood = likelihood.take(rows)
        self.total = self.likelihood.weights.sum()
        self.precision = PRECISION
        self.slopes = fit_cox(covariates[rows], self.likelihood, SLIGHT_RIDGE).coefficients
        self.coef = np.zeros(Z.shape[1])
        self.gradient = self._gradient()

    def scores(self) -> gf.Array:
        """The risk scores of all the samples, also of those outside `rows`."""
        used = np.flatnonzero(self.coef)
        return np.asarray(self.Z[:, used] @ self.coef[used] + self.covariates @ self.slopes)

    def _gradient(self) -> gf.Array:
        """The gradient of the mean log partial likelihood of `rows`, by each column's coefficient."""
        padded = np.zeros(len(self.Z), self.Z.dtype)
        padded[self.rows] = self.likelihood.terms(self.scores()[self.rows]).gradient / self.total
        return np.asarray(padded @ self.Z, float)

    def solve(self, alpha: float) -> None:
        """Move the coefficients to the solution for the penalty `alpha`."""
        if not self.l1_ratio:
            ridge = np.r_[np.full(len(self.slopes), SLIGHT_RIDGE), np.full(len(self.coef), alpha * self.total)]
            start = np.r_[self.slopes, self.coef]
            fit = fit_cox(np.c_[self.covariates, self.Z][self.rows], self.likelihood, ridge, start)
            self.slopes, self.coef = np.split(fit.coefficients, [len(self.slopes)])
            return
        # The working set grows until no other column would enter.
        working = self.coef != 0
        is_first = True
        while True:
            excess = np.where(working, 0, np.abs(self.gradient) / (alpha * self.l1_ratio))
            # The first round also admits the columns that are about to enter.
            threshold = 0.95 if is_first else 1 + self.precision
            entering = np.flatnonzero(excess > threshold)
            if not len(entering) and not (is_first and working.any()):
                return
            strongest = np.argsort(-excess[entering].astype(np.float32), kind="stable")
            room = max(30, working.sum())
            working[entering[strongest[:room]]] = True
            self._newton(alpha, np.flatnonzero(working))
            self.gradient = self._gradient()
            is_first = False

    def _newton(self, alpha: float, columns: gf.Array) -> None:
        """Proximal Newton steps, with the covariates profiled out of each quadratic."""
        free = len(self.slopes)  # The covariates come first, and are free of the lasso.
        lasso = alpha * self.l1_ratio
        design = np.c_[self.covariates[self.rows], self.Z[:, columns][self.rows]]
        ridge = np.r_[np.full(free, SLIGHT_RIDGE / self.total), np.full(len(columns), alpha - lasso)]

        def evaluate(theta: gf.Array) -> tuple[float, Terms]:
            terms = self.likelihood.terms(design @ theta)
            return terms.log_likelihood / self.total - ridge @ theta**2 / 2 - lasso * np.abs(theta[free:]).sum(), terms

        theta = np.r_[self.slopes, self.coef[columns]]
        starts = np.ones(len(columns), np.uint8)
        value, terms = evaluate(theta)
        for _ in range(MAX_STEPS):
            curvature = self.likelihood.information(design, terms) / self.total + np.diag(ridge + 1e-10)
            targets = terms.gradient @ design / self.total - ridge * theta + curvature @ theta
            solved = np.linalg.solve(curvature[:free, :free], np.c_[curvature[:free, free:], targets[:free]])
            gram = np.ascontiguousarray(curvature[free:, free:] - curvature[free:, :free] @ solved[:, :-1])
            coef = theta[free:].copy()
            _descent.descend(
                gram,
                np.arange(len(coef)),
                np.ones(len(coef)),
                targets[free:] - curvature[free:, :free] @ solved[:, -1],
                coef,
                starts,
                lasso,
                0.0,
                self.precision * lasso,
                10_000,
            )
            step = np.r_[solved[:, -1] - solved[:, :-1] @ coef, coef] - theta
            # Halve the step until the objective does not fall.
            for _ in range(20):
                trial, terms = evaluate(theta + step)
                if trial >= value - 1e-12:
                    break
                step /= 2
            theta = theta + step
            gain = trial - value
            value = trial
            if gain < self.precision**2 * 100:
                break
        self.slopes = theta[:free]
        self.coef[columns] = theta[free:]


class PenalizedCox(LinearRisk):
    """Cox regression with a lasso, elastic-net or ridge penalty that is tuned on inner folds.

    It maximises the mean log partial likelihood minus `alpha * (l1_ratio * sum(|b|) + (1 - l1_ratio) * sum(b^2) / 2)`.
    That is glmnet's objective, with Efron's handling of ties and without scaling the columns.

    `y` is a structured array of two fields, a boolean event and then a time, as in scikit-survival. `fit` also takes
    `sample_weight`, `groups` (kept whole in the inner folds), `covariates` (outside the penalty) and `cohort` (strata).

    Parameters
    ----------
    l1_ratio : float, default 0.5
        The lasso's share of the penalty, from 0 (ridge) to 1 (lasso).
    alpha : float or None, default None
        The penalty. None chooses it by the cross-validated partial likelihood (Verweij and van Houwelingen 1993).
    cv : int, default 5
        The number of inner folds.
    random_state : int, RandomState or None, default None
        Seeds the inner folds.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The log hazard ratio per unit of each feature.
    covariate_coef_ : ndarray of shape (n_covariates,)
        The log hazard ratio per unit of each covariate.
    alpha_ : float
        The penalty that was used.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 10))
    >>> y = np.rec.fromarrays([rng.random(100) < 0.8, rng.exponential(np.exp(-2 * X[:, 0]))], names=["event", "time"])
    >>> gf.create("penalized-cox", l1_ratio=1, alpha=0.2).fit(X, y).coef_.nonzero()[0].tolist()
    [0]
    """

    takes_genotypes = True
    takes_gaps = True

    def __init__(
        self, l1_ratio: float = 0.5, alpha: float | None = None, cv: int = 5, random_state: int | None = None
    ) -> None:
        self.l1_ratio = l1_ratio
        self.alpha = alpha
        self.cv = cv
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, covariates: Any = None, cohort: Any = None
    ) -> Self:
        X, covariates, likelihood = self._begin_fit(X, y, sample_weight, covariates, cohort)
        l1_ratio = gf.check_number("l1_ratio", self.l1_ratio, 0, 1)
        dtype = np.float32 if l1_ratio and X.size > 1 << 20 else float
        Z = centred = np.asfortranarray(gf.centred(X, self.means_, dtype))
        is_wide = not l1_ratio and X.shape[1] > len(X)
        if is_wide:
            # A ridge solution lies in the span of the samples.
            values, vectors = np.linalg.eigh(Z @ Z.T)
            kept = values > 1e-10 * values[-1]
            values, vectors = values[kept], vectors[:, kept]
            Z = vectors * np.sqrt(values)
        whole = Path(Z, covariates, likelihood, np.arange(len(X)), l1_ratio)
        steepest = np.abs(whole.gradient).max(initial=0)
        steps = SPARSE_STEPS * steepest / l1_ratio if l1_ratio else RIDGE_STEPS * (Z**2).sum() / len(Z) ** 2 * 10
        self.alpha_ = 0.0
        self._held_out = None
        if steepest > 1e-12:
            if self.alpha is None:
                folds = gf.inner_folds(likelihood.y["event"], groups, self.cv, gf.draw_seed(self.random_state))
                paths = [(Path(Z, covariates, likelihood, train, l1_ratio), test) for train, test in folds]
                self.alpha_ = self._tuned(paths, likelihood, steps) if folds else float(steps[len(steps) // 4])
            else:
                self.alpha_ = gf.check_number("alpha", self.alpha, above=True)
            # Approach the penalty from above, so that each solution starts near the next.
            for alpha in steps[steps > self.alpha_][::2]:
                whole.solve(alpha)
            whole.precision = 1e-8
            whole.solve(self.alpha_)
        self.coef_ = (vectors / np.sqrt(values)) @ whole.coef @ centred if is_wide else whole.coef
        self.covariate_coef_ = whole.slopes
        return self

    def _tuned(self, paths: list[tuple[Path, gf.Array]], likelihood: Likelihood, steps: gf.Array) -> float:
        """The penalty among `steps` with the best cross-validated partial likelihood. Its held-out scores are kept."""
        merits: list[float] = []
        for alpha in steps:
            held_out = np.full(len(likelihood.y), np.nan)
            merit = 0.0
            for path, test in paths:
                path.solve(alpha)
                scores = path.scores()
                held_out[test] = scores[test]
                of_training = path.likelihood.terms(scores[path.rows]).log_likelihood
                merit += likelihood.terms(scores).log_likelihood - of_training
            if merit > max(merits, default=-np.inf):
                self._held_out = held_out
            merits.append(merit)
            if len(merits) - np.argmax(merits) > PATIENCE:
                break
        return float(steps[np.argmax(merits)])
