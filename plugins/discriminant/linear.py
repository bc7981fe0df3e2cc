"""Linear classifiers that predict from plain arrays."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.linear_model import LogisticRegression

import genoframe as gf

from ..shared.moments import RIDGE, shrink_diagonal

# Covariates are multiplied by this, which leaves them almost unpenalised.
COVARIATE_STRETCH = 30.0
TOLERANCE = 1e-5


class LinearClassifier(ClassifierMixin, gf.Step):
    """Subclasses fit `coef_` and `intercept_`, with one row for two classes and else one per class."""

    coef_: gf.Array
    intercept_: gf.Array

    def _training_data(self, X: Any, y: Any, dtype: Any = np.float64) -> tuple[gf.Array, gf.Array]:
        """Set `classes_`, and return the checked matrix and each sample's class code."""
        X, y = self.training_input(X, y, dtype=dtype)
        self.classes_, codes = gf.class_codes(y)
        return X, codes

    def decision_function(self, X: Any, covariates: gf.Array | None = None) -> gf.Array:
        X = self.new_input(X, dtype=np.float64)
        scores: gf.Array = X @ self.coef_.T + self.intercept_
        if covariates is not None:
            scores += covariates @ self.covariate_coef_.T
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Any, covariates: gf.Array | None = None) -> gf.Array:
        return np.asarray(softmax(gf.class_scores(self.decision_function(X, covariates)), axis=1))

    def predict(self, X: Any, covariates: gf.Array | None = None) -> gf.Array:
        best = gf.class_scores(self.decision_function(X, covariates)).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _store(self, coefficients: gf.Array, intercepts: gf.Array) -> None:
        """Keep the coefficients of the features apart from those of the covariates, which follow them."""
        self.coef_, self.covariate_coef_ = map(np.ascontiguousarray, np.hsplit(coefficients, [self.n_features_in_]))
        self.intercept_ = intercepts


class LDA(LinearClassifier):
    """Linear discriminant analysis, with optional shrinkage of the covariance.

    The prior probabilities are the class proportions in training. No features-by-features matrix is formed, so it suits
    wide data.

    Parameters
    ----------
    shrinkage : float, default 0.0
        From 0 to 1: how far the pooled covariance of the standardised features is shrunk towards a diagonal matrix, in
        which each variance is averaged with the median variance.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The coefficients, in log odds; one row for two classes.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts.
    covariate_coef_ : ndarray of shape (1, n_covariates) or (n_classes, n_covariates)
        The coefficients of the `covariates` that `fit` was given.

    Examples
    --------
    >>> lda = gf.create("lda").fit([[0.0], [1.0], [4.0], [5.0]], ["low", "low", "high", "high"])
    >>> lda.predict([[1.5], [3.5]]).tolist()
    ['low', 'high']
    """

    def __init__(self, shrinkage: float = 0.0) -> None:
        self.shrinkage = shrinkage

    def fit(self, X: Any, y: Any, covariates: gf.Array | None = None) -> "LDA":
        X, codes = self._training_data(X, y)
        gf.check_number("shrinkage", self.shrinkage, 0, 1)
        if covariates is not None:
            X = np.hstack([X, gf.covariate_matrix(covariates, len(X))])
        centre = X.mean(axis=0)
        varying = gf.varies(X)
        scale = np.divide(1, X.std(axis=0), out=np.zeros(X.shape[1]), where=varying)
        standard = (X - centre) * scale
        counts = np.bincount(codes)
        means = np.array([standard[codes == code].mean(axis=0) for code in range(len(counts))])
        residuals = (standard - means[codes]) / np.sqrt(max(len(X) - len(counts), 1))
        variances = (residuals**2).sum(axis=0)
        extra = shrink_diagonal(variances.copy(), self.shrinkage, varying) - (1 - self.shrinkage) * variances
        # The covariance is a diagonal plus a matrix of low rank, so Woodbury's identity inverts it
        # with no features-by-features matrix.
        root = np.sqrt(np.maximum(extra, RIDGE))
        _, singular, axes = np.linalg.svd(np.sqrt(1 - self.shrinkage) * residuals / root, full_matrices=False)
        scaled_means = means / root
        damping = singular**2 / (1 + singular**2)
        solved = (scaled_means - (scaled_means @ axes.T * damping) @ axes) / root
        coefficients = solved * scale
        intercepts = np.log(counts / len(X)) - (solved * means).sum(axis=1) / 2 - coefficients @ centre
        if len(counts) == 2:
            coefficients, intercepts = np.diff(coefficients, axis=0), np.diff(intercepts)
        self._store(coefficients, intercepts)
        return self


class Logistic(LinearClassifier):
    """Ridge logistic regression, multinomial for more than two classes.

    Any `covariates` given to `fit` are left almost unpenalised.

    Parameters
    ----------
    C : float, optional
        The inverse of the penalty's strength, as in scikit-learn. By default, it is chosen by the log loss on inner
        folds.
    cv : int, default 5
        The number of inner folds.
    random_state : int, optional
        Seeds the inner folds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The coefficients, in log odds; one row for two classes.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts.
    covariate_coef_ : ndarray of shape (1, n_covariates) or (n_classes, n_covariates)
        The coefficients of the `covariates` that `fit` was given.
    C_ : float
        The value of `C` that was used.

    Examples
    --------
    >>> logistic = gf.create("logistic", C=1).fit([[0.0], [1.0], [4.0], [5.0]], [0, 0, 1, 1])
    >>> logistic.predict_proba([[2.5]]).round(2).tolist()
    [[0.5, 0.5]]
    """

    def __init__(self, C: float | None = None, cv: int = 5, random_state: int | None = None) -> None:
        self.C = C
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: gf.Array | None = None, covariates: gf.Array | None = None) -> "Logistic":
        X, codes = self._training_data(X, y)
        if self.C is not None:
            gf.check_number("C", self.C, above=True)
        centre = X.mean(axis=0)
        # A ridge solution lies in the span of the samples, which is small when features are many.
        axes = np.linalg.qr((X - centre).T)[0] if X.shape[1] > len(X) else np.eye(X.shape[1])
        design = (X - centre) @ axes
        unit = 1 / max(float(np.mean(np.sum(design**2, axis=1))), 1e-12)
        if covariates is not None:
            design = np.hstack([design, covariates * COVARIATE_STRETCH / np.sqrt(unit)])
        self._held_out: gf.Array | None = None
        self.C_ = self.C or unit * self._best_strength(design * np.sqrt(unit), codes, groups)
        # A gradient of the mean loss leaves an error in the coefficients of up to C n times its size.
        tolerance = min(TOLERANCE, 1e-4 * unit / (self.C_ * len(X)))
        solver = _fitted(_solver(tolerance), design * np.sqrt(unit), codes, self.C_ / unit)
        on_axes, on_covariates = np.hsplit(solver.coef_, [axes.shape[1]])
        coefficients = on_axes @ axes.T * np.sqrt(unit)
        intercepts = solver.intercept_ - coefficients @ centre
        self._store(np.hstack([coefficients, on_covariates * COVARIATE_STRETCH]), intercepts)
        return self

    def _best_strength(self, design: gf.Array, codes: gf.Array, groups: gf.Array | None) -> float:
        """The C with the least inner log loss, for samples of mean squared length 1."""
        strengths = 10.0 ** np.arange(-1, 3.1, 2 / 3)
        logs = np.full((len(strengths), len(codes), codes.max() + 1), np.nan)
        for train, test in gf.inner_folds(codes, groups, self.cv, gf.draw_seed(self.random_state)):
            solver = _solver()
            for index, strength in enumerate(strengths):
                scores = _fitted(solver, design[train], codes[train], strength).decision_function(design[test])
                logs[index, test] = gf.log_probabilities(scores)
        if np.isnan(logs).all():
            return 10.0
        log_likelihoods = np.nansum(logs[:, np.arange(len(codes)), codes], axis=1)
        best = log_likelihoods.argmax()
        self._held_out = np.exp(logs[best])
        return float(strengths[best])

    def held_out_probabilities(self) -> gf.Array | None:
        """The inner folds' probabilities, if they chose `C_`. A run calibrates on them; they are not saved."""
        return getattr(self, "_held_out", None)


def _solver(tolerance: float = TOLERANCE) -> LogisticRegression:
    return LogisticRegression(solver="lbfgs", tol=tolerance, max_iter=5000, warm_start=True)


def _fitted(solver: LogisticRegression, X: gf.Array, codes: gf.Array, strength: float) -> LogisticRegression:
    """`solver`, fitted with `strength` as its C."""
    # Weighting every sample by C is the same as setting C, which scikit-learn renames in 1.10.
    return solver.fit(X, codes, sample_weight=np.full(len(X), strength))
