"""Lasso, fused lasso and ridge, each tuned on inner folds.

If all training samples are in one group, nothing can be tuned. Ridge then assumes that the features explain half the
variance, the lassos take a tenth of the smallest penalty that leaves no feature, and the fusion is 1.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, Self

import numpy as np

import genoframe as gf

from ..shared.linear.calls import compact
from ..shared.linear.model import FixedEffects, LinearModel, linear_scores
from ..shared.linear.relationship import column_products, relationships
from . import LASSO
from .paths import LassoPath, Path, RidgePath

PATIENCE = 5
"""A search stops after this many penalties in a row that are no better than the best."""
LASSO_STEPS = np.geomspace(1, 1e-3, 50)
RIDGE_STEPS = np.geomspace(1e2, 1e-6, 33)
FUSIONS = (0.25, 1.0, 4.0)
UNTUNED_LASSO_STEP = 0.1


class _Penalized(LinearModel):
    alpha: float | None
    cv: int
    random_state: int | None

    def _folds(self, y: gf.Array, groups: Any) -> list[gf.Split]:
        gf.check_number("cv", self.cv, 2, whole=True)
        if self.alpha is not None:
            gf.check_number("alpha", self.alpha, 0)
        return gf.kfold(y, groups, self.cv, self.random_state or 0)


def _search(path_for: Callable[[gf.Array], Path], alphas: Iterable[float], folds: Sequence[gf.Split]) -> list[float]:
    """The held-out mean squared error of each penalty, for as long as it keeps improving."""
    paths = [(path_for(train), test) for train, test in folds]
    errors: list[float] = []
    for alpha in alphas:
        total = sum(path.squared_error(path.solve(alpha), test) for path, test in paths)
        errors.append(total / sum(len(test) for _, test in folds))
        # A fused lasso is empty, and so its error constant, for the first few penalties.
        if len(errors) - int(np.argmin(errors)) > PATIENCE and errors[-PATIENCE] != errors[0]:
            break
    return errors


class Ridge(_Penalized):
    """Ridge regression that tunes its own penalty.

    It minimises `mean(residual^2) + alpha * sum(coef^2)`. Columns are centred but not scaled, and a missing value
    counts as the column's mean. With more features than samples, it is tuned and solved on the samples' cross-products.

    Besides `X` and `y`, `fit` takes `groups`, `covariates` (not shrunk) and `sample_weight`.

    Parameters
    ----------
    alpha : float or None, default None
        The penalty. None chooses it by inner cross-validation.
    cv : int, default 5
        The number of inner folds, which keep `groups` whole.
    random_state : int or None, default None
        Seeds the inner folds. None is the same as 0.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The effect of one unit of each feature.
    intercept_ : float
        The constant to add to `X @ coef_`, with the covariates at their training means.
    covariate_coef_ : ndarray of shape (n_covariates,)
        The covariates' effects.
    alpha_ : float
        The penalty that was used.
    error_variance_ : float
        The mean squared error on the inner folds.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(200, 40)
    >>> X, y = data.X, data.samples["value"].to_numpy()
    >>> model = gf.create("ridge").fit(X[:150], y[:150])
    >>> bool(model.score(X[150:], y[150:]) > 0.6)
    True
    """

    def __init__(self, alpha: float | None = None, cv: int = 5, random_state: int | None = None) -> None:
        self.alpha = alpha
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, covariates: Any = None, sample_weight: Any = None) -> Self:
        """Choose the penalty, unless it is given, and fit all the samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features, with NaN (or `gf.MISSING_CALL` in int8) for a missing value.
        y : array-like of shape (n_samples,)
            The outcome of each sample.
        groups : array-like of shape (n_samples,), optional
            Labels of samples that stay together in the inner folds.
        covariates : array-like of shape (n_samples, n_covariates), optional
            Numeric fixed effects, which are not shrunk.
        sample_weight : array-like of shape (n_samples,), optional
            The weights of the squared residuals.

        Returns
        -------
        Self
            The fitted estimator.
        """
        X, y, fixed = self._begin_fit(X, y, covariates, sample_weight)
        folds = self._folds(y, groups)
        self.coef_, self.alpha_, self.error_variance_ = np.zeros(X.shape[1]), 0.0, float(fixed.remove(y).var())
        if (varying := gf.varies(X)).any() and not fixed.explains(y):
            is_dual = X.shape[1] > len(X)
            if is_dual:
                packed = compact(X)
                Z = relationships(packed, self.means_, None, None).astype(float, copy=False)
            else:
                Z = gf.centred(X, self.means_) * varying
            path_for = partial(RidgePath, Z, y, fixed, is_dual=is_dual)
            # With no folds to tune on, the features are taken to explain half the variance.
            steps = RIDGE_STEPS if folds else np.array([1 / len(Z)])
            squares = Z.trace() if is_dual else np.linalg.norm(Z) ** 2
            alphas = steps * squares / len(Z) if self.alpha is None else [self.alpha]
            errors = _search(path_for, alphas, folds) if folds else [self.error_variance_]
            self.alpha_, self.error_variance_ = float(alphas[int(np.argmin(errors))]), min(errors)
            found = path_for(np.arange(len(y))).solve(self.alpha_)
            self.coef_ = column_products(packed, self.means_, found, None) * varying if is_dual else found
        self._fit_fixed(fixed, y - linear_scores(X, self.means_, self.coef_))
        return self


class _Sparse(_Penalized):
    def _fit_sparse(
        self,
        X: Any,
        y: Any,
        features: Any,
        groups: Any,
        covariates: Any,
        sample_weight: Any,
        fusions: Sequence[float],
        limit: int | None,
    ) -> float:
        """Fit with the best of the penalties that keep to `limit` features, and return its weight of fusion."""
        X, y, fixed = self._begin_fit(X, y, covariates, sample_weight)
        folds = self._folds(y, groups)
        layout = gf.lay_out(gf.feature_table(features, X.shape[1])).keep(gf.varies(X))
        self.coef_, self.alpha_, self.error_variance_ = np.zeros(X.shape[1]), 0.0, float(fixed.remove(y).var())
        if not len(layout.order) or fixed.explains(y):
            self._fit_fixed(fixed, y)
            return fusions[0]
        dtype = np.float64 if X.size < 1 << 20 else np.result_type(X.dtype, np.float32)
        Z = np.asfortranarray(gf.centred(X[:, layout.order], self.means_[layout.order], dtype))
        starts = layout.starts
        if features is None:
            starts[1:] = False
        if any(fusions):
            signs = _aligning_signs(Z, starts)
            Z *= signs
        else:
            signs = np.ones(Z.shape[1])
        if not folds:
            fusions = [fusions[len(fusions) // 2]]
        fits = [
            self._tune(partial(LassoPath, Z, y, fixed, starts=starts, fusion=fusion), fixed, folds, limit)
            for fusion in fusions
        ]
        best = int(np.argmin([error for error, _, _ in fits]))
        self.error_variance_, self.alpha_, coef = fits[best]
        self.coef_[layout.order] = coef * signs
        self._fit_fixed(fixed, y - Z[:, coef != 0] @ coef[coef != 0])
        return fusions[best]

    def _tune(
        self,
        path_for: Callable[[gf.Array], LassoPath],
        fixed: FixedEffects,
        folds: Sequence[gf.Split],
        limit: int | None,
    ) -> tuple[float, float, gf.Array]:
        """The held-out error, the penalty and the coefficients of the best fit."""
        whole = path_for(np.arange(len(fixed.basis)))
        steps = (whole.steepest * LASSO_STEPS).tolist()
        given = whole.steepest * UNTUNED_LASSO_STEP if self.alpha is None and not folds else self.alpha
        if given is not None:
            steps = [*(alpha for alpha in steps if alpha > given), given]
        sizes: list[int] = []

        def within_limit(alpha: float) -> bool:
            sizes.append(int(np.count_nonzero(whole.solve(alpha))))
            return limit is None or sizes[-1] <= limit or not any(sizes[:-1])

        alphas = takewhile(within_limit, steps)
        if given is None:
            errors = _search(path_for, alphas, folds)
            # An empty model ranks nothing, so the best of the others is taken.
            best = min(range(len(errors)), key=lambda step: (sizes[step] == 0, errors[step]))
            error, alpha = errors[best], steps[best]
        else:
            alpha = list(alphas)[-1]
            error = _search(path_for, [alpha], folds)[0] if folds else self.error_variance_
        whole.precision = 1e-7
        coef = whole.solve(alpha)
        if limit is not None:
            # Features that enter together can pass the limit.
            coef[np.argsort(-np.abs(coef), kind="stable")[limit:]] = 0
            if given is None and coef.any():
                paths = [(path_for(train), test) for train, test in folds]
                fold_fits = [(path, _within(path, steps[: best + 1], limit), test) for path, test in paths]
                error, scale = _relaxed(whole, coef, fold_fits)
                coef = coef * scale
        return error, alpha, coef


def _within(path: Path, alphas: Sequence[float], limit: int) -> gf.Array:
    """The coefficients at the last of the falling penalties that keeps to the limit.

    A fold has fewer samples, so the penalty of the whole would let in more features, and shrink the true ones less.
    """
    found = path.solve(alphas[0])
    for alpha in alphas[1:]:
        following = path.solve(alpha)
        if np.count_nonzero(following) > limit and found.any():
            break
        found = following
    return found


def _relaxed(whole: Path, coef: gf.Array, folds: Sequence[tuple[Path, gf.Array, gf.Array]]) -> tuple[float, float]:
    """The least held-out error of any multiple of the coefficients, and that multiple.

    A penalty that keeps all but a few features out also shrinks those few too much. The multiple is at least 1, and at
    most that of least squares on the training samples.
    """

    def parabola(parts: Sequence[tuple[Path, gf.Array, gf.Array]]) -> gf.Array:
        """The mean squared error as a polynomial in the multiple. It is quadratic, so three points fix it."""
        errors = [sum(path.squared_error(scale * own, rows) for path, own, rows in parts) for scale in (0, 1, 2)]
        return np.polyfit([0, 1, 2], errors, 2) / sum(len(rows) for _, _, rows in parts)

    held_out, fitted = parabola(folds), parabola([(whole, coef, whole.train)])
    best, most = (-linear / (2 * square) if square > 0 else 1.0 for square, linear, _ in (held_out, fitted))
    scale = max(min(best, most), 1.0)
    return float(np.polyval(held_out, scale)), float(scale)


def _aligning_signs(Z: gf.Array, starts: gf.Array) -> gf.Array:
    """Signs that make each column correlate positively with the one before, whichever alleles were counted."""
    products = np.einsum("ij,ij->j", Z[:, 1:], Z[:, :-1], dtype=float)
    norms = np.sqrt(np.einsum("ij,ij->j", Z, Z, dtype=float))
    leading = np.sign(Z[(Z != 0).argmax(axis=0), np.arange(Z.shape[1])])
    unrelated = starts[1:] | (np.abs(products) < 1e-6 * norms[1:] * norms[:-1])
    turns = np.where(unrelated, leading[1:] * leading[:-1], np.sign(products))
    return np.cumprod(np.r_[leading[0], turns])


class Lasso(_Sparse):
    """Sparse linear regression that tunes its own penalty.

    It minimises `mean(residual^2) / 2 + alpha * sum(|coef|)`. Columns are centred but not scaled, and a missing value
    counts as the column's mean. Features that the feature table marks as `forced` are kept and not shrunk.

    Besides `X` and `y`, `fit` takes the table `features`, `groups`, `covariates` (not shrunk) and `sample_weight`.

    Parameters
    ----------
    alpha : float or None, default None
        The penalty. None chooses it by inner cross-validation.
    max_features : int or None, default None
        The most features with a coefficient other than 0, counting forced ones. The penalty is kept high enough for it.
        If that is tuned, the coefficients are then scaled up as far as the inner folds show them to be shrunk too much.
    cv : int, default 5
        The number of inner folds, which keep `groups` whole.
    random_state : int or None, default None
        Seeds the inner folds. None is the same as 0.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The effect of one unit of each feature.
    intercept_ : float
        The constant to add to `X @ coef_`, with the covariates at their training means.
    covariate_coef_ : ndarray of shape (n_covariates,)
        The covariates' effects.
    alpha_ : float
        The penalty that was used.
    error_variance_ : float
        The mean squared error on the inner folds.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(200, 40)
    >>> X, y = data.X, data.samples["value"].to_numpy()
    >>> gf.create("lasso", max_features=3).fit(X, y).coef_.nonzero()[0].tolist()
    [0, 1, 2]
    """

    def __init__(
        self, alpha: float | None = None, max_features: int | None = None, cv: int = 5, random_state: int | None = None
    ) -> None:
        self.alpha = alpha
        self.max_features = max_features
        self.cv = cv
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        features: Any = None,
        groups: Any = None,
        covariates: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Choose the penalty, unless it is given, and fit all the samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features, with NaN (or `gf.MISSING_CALL` in int8) for a missing value.
        y : array-like of shape (n_samples,)
            The outcome of each sample.
        features : pyarrow.Table, optional
            A row for each feature. A boolean column `forced` marks those that are not shrunk.
        groups : array-like of shape (n_samples,), optional
            Labels of samples that stay together in the inner folds.
        covariates : array-like of shape (n_samples, n_covariates), optional
            Numeric fixed effects, which are not shrunk.
        sample_weight : array-like of shape (n_samples,), optional
            The weights of the squared residuals.

        Returns
        -------
        Self
            The fitted estimator.
        """
        if self.max_features is not None:
            gf.check_number("max_features", self.max_features, 1, whole=True)
        has_marks = features is not None and "forced" in features.column_names
        marks = features["forced"].fill_null(False) if has_marks else ()
        if not len(forced := np.flatnonzero(marks)):
            self._fit_sparse(X, y, features, groups, covariates, sample_weight, [0.0], self.max_features)
            return self
        # Forced features are fitted as covariates, which are not shrunk.
        X, count = gf.as_floats(self.training_input(X)), len(forced)
        means = gf.column_means(X[:, forced])
        fixed = np.c_[gf.centred(X[:, forced], means), gf.covariate_matrix(covariates, len(X))]
        limit = None if self.max_features is None else max(self.max_features - count, 0)
        self._fit_sparse(np.where(marks, 0, X), y, features, groups, fixed, sample_weight, [0.0], limit)
        self.coef_[forced], self.means_[forced] = self.covariate_coef_[:count], means
        self.covariate_coef_, self.covariate_means_ = self.covariate_coef_[count:], self.covariate_means_[count:]
        return self

    def method(self) -> gf.Method:
        tuned = f"tuned by inner {self.cv}-fold cross-validation" if self.alpha is None else "fixed"
        limit = f" and held to at most {self.max_features} features" if self.max_features else ""
        return gf.Method(f"The model was a lasso (Tibshirani 1996), with its penalty {tuned}{limit}.", (LASSO,))


class FusedLasso(_Sparse):
    """A lasso that also draws the effects of neighbouring features together.

    It adds `alpha * fusion * sum(|coef[j] - coef[j - 1]|)` to the objective of `lasso`. Neighbours are adjacent
    features of a chromosome or, without a feature table, adjacent columns. Each column is first given the sign that
    makes it correlate positively with the one before, so the counted allele does not matter.

    Besides `X` and `y`, `fit` takes the table `features`, `groups`, `covariates` (not shrunk) and `sample_weight`.

    Parameters
    ----------
    alpha : float or None, default None
        The penalty on the effects. None chooses it by inner cross-validation.
    fusion : float or None, default None
        The penalty on the differences, as a multiple of `alpha`. None chooses among 0.25, 1 and 4.
    cv : int, default 5
        The number of inner folds, which keep `groups` whole.
    random_state : int or None, default None
        Seeds the inner folds. None is the same as 0.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The effect of one unit of each feature.
    intercept_ : float
        The constant to add to `X @ coef_`, with the covariates at their training means.
    covariate_coef_ : ndarray of shape (n_covariates,)
        The covariates' effects.
    alpha_ : float
        The penalty that was used.
    fusion_ : float
        The relative weight of the differences that was used.
    error_variance_ : float
        The mean squared error on the inner folds.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(200, 40)
    >>> X, y = data.X, data.samples["value"].to_numpy()
    >>> model = gf.create("fused-lasso", fusion=0.25).fit(X, y, features=data.features)
    >>> sorted(model.coef_.argsort()[-3:].tolist())
    [0, 1, 2]
    """

    def __init__(
        self, alpha: float | None = None, fusion: float | None = None, cv: int = 5, random_state: int | None = None
    ) -> None:
        self.alpha = alpha
        self.fusion = fusion
        self.cv = cv
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        features: Any = None,
        groups: Any = None,
        covariates: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Choose the penalty, unless it is given, and fit all the samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features, with NaN (or `gf.MISSING_CALL` in int8) for a missing value.
        y : array-like of shape (n_samples,)
            The outcome of each sample.
        features : pyarrow.Table, optional
            A row for each feature. `chromosome`, `position` and `cm` say which are neighbours.
        groups : array-like of shape (n_samples,), optional
            Labels of samples that stay together in the inner folds.
        covariates : array-like of shape (n_samples, n_covariates), optional
            Numeric fixed effects, which are not shrunk.
        sample_weight : array-like of shape (n_samples,), optional
            The weights of the squared residuals.

        Returns
        -------
        Self
            The fitted estimator.
        """
        if self.fusion is not None:
            gf.check_number("fusion", self.fusion, 0)
        fusions = FUSIONS if self.fusion is None else [self.fusion]
        self.fusion_ = self._fit_sparse(X, y, features, groups, covariates, sample_weight, fusions, None)
        return self
