"""The classifier of the default recipe."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.linalg import solve_triangular

import genoframe as gf

from .candidates import Budget, first_best
from .linear import LinearClassifier
from .moments import RIDGE, Moments

# Inner scores of short lists are noisy and usually a little worse, so halving the list must gain 3.5 nats.
SIZE_PREFERENCE = 5.0
COVARIATE_RIDGE = 0.01
USUAL_DISAGREEMENT = 0.7
# Small changes seldom survive another platform, so the noise floor is this much higher while features are chosen.
CHOOSING_FLOOR = 4


@dataclass(frozen=True)
class Path:
    """The discriminants of the first 1, 2, ... features chosen, each scaled to put the class means at -1 and 1."""

    features: list[int]
    coefficients: gf.Array
    """Shape (n_sizes, n_chosen + n_covariates)."""
    midpoint: gf.Array

    def scores(self, X: gf.Array, covariates: gf.Array) -> gf.Array:
        """Each size's score, net of the covariates."""
        return np.asarray((np.hstack([X[:, self.features], covariates]) - self.midpoint) @ self.coefficients.T)


def _forward(moments: Moments, budget: Budget, limit: int) -> list[int]:
    """Add the feature that raises J most, growing the Cholesky factor by a row each time."""
    factor = np.empty((limit, len(moments.diagonal)))
    schur, contrast = moments.diagonal.copy(), moments.contrasts[0].copy()
    chosen: list[int] = []
    while len(chosen) < limit and (allowed := budget(tuple(chosen))).any():
        best, size = first_best(np.where(allowed, contrast**2 / schur, -np.inf)), len(chosen)
        root = np.sqrt(schur[best])
        factor[size] = (moments.row(best) - factor[:size, best] @ factor[:size]) / root
        contrast -= factor[size] * (contrast[best] / root)
        np.maximum(schur - factor[size] ** 2, RIDGE, out=schur)
        chosen.append(best)
    return chosen or [0]


def _disagreement(X: gf.Array, codes: gf.Array, cohort: gf.Array, variances: gf.Array) -> gf.Array:
    """The variance between cohorts of each feature's class difference, after DerSimonian and Laird (1986).

    A few cohorts tell it poorly, and platforms stretch even a true effect. So only what is beyond twice the sampling
    error, and beyond `USUAL_DISAGREEMENT` of the effect itself, counts.
    """
    members = np.array([[(cohort == one) & (codes == code) for code in (0, 1)] for one in np.unique(cohort)], float)
    members = members[members.sum(axis=2).min(axis=1) > 0]
    if len(members) < 2:
        return np.zeros(X.shape[1])
    sizes = members.sum(axis=2, keepdims=True)
    differences, weights = np.diff(members / sizes, axis=1)[:, 0] @ X, 1 / (1 / sizes).sum(axis=(1, 2))
    pooled = np.average(differences, axis=0, weights=weights)
    excess = weights @ (differences - pooled) ** 2 - 2 * (len(weights) - 1) * variances
    between = excess / (weights.sum() - weights @ weights / weights.sum())
    return np.asarray(np.maximum(between - (USUAL_DISAGREEMENT * pooled) ** 2, 0))


def _correlations(scores: gf.Array, codes: gf.Array) -> gf.Array:
    centred, labels = scores - scores.mean(axis=0), codes - codes.mean()
    return np.asarray(labels @ centred / np.maximum(np.linalg.norm(centred, axis=0) * np.linalg.norm(labels), 1e-300))


class StepwiseLDA(LinearClassifier):
    """Forward selection by the shrunken score, and the LDA of the features chosen. It takes two classes.

    The whole selection is repeated on `cv` inner folds. Their held-out scores choose the size, up to `max_genes` (those
    inside metagenes counted), and calibrate the probabilities. `noise_floor` holds back features that
    change little in absolute terms. Covariates are not shrunk, and features are chosen for what they add to them.
    Given several cohorts, it also holds back those whose effect differs between them.
    """

    calibrated = True

    def __init__(
        self,
        max_genes: int = 30,
        shrinkage: float = 0.8,
        noise_floor: float = 0.25,
        cv: int = 5,
        random_state: int | None = None,
    ) -> None:
        self.max_genes = max_genes
        self.shrinkage = shrinkage
        self.noise_floor = noise_floor
        self.cv = cv
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        features: pa.Table | None = None,
        groups: gf.Array | None = None,
        covariates: gf.Array | None = None,
        cohort: gf.Array | None = None,
    ) -> "StepwiseLDA":
        X, codes = self._training_data(X, y)
        if len(self.classes_) > 2:
            raise gf.GenoframeError(
                "Only binary classification is supported. Put stepwise-lda in a coder, such as oaa."
            )
        gf.check_number("max_genes", self.max_genes, 1, whole=True)
        gf.check_number("shrinkage", self.shrinkage, 0, 1)
        gf.check_number("noise_floor", self.noise_floor)
        covariates = gf.covariate_matrix(covariates, len(X))
        cohort = np.zeros(len(X), int) if cohort is None else gf.per_sample("cohort", cohort, len(X))
        path = self._path(X, codes, covariates, cohort, features)
        scores, rows = self._inner_scores(X, codes, covariates, cohort, features, groups, len(path.features))
        tested = codes[rows]

        self.inner_correlations_ = _correlations(scores, tested) if len(set(tested)) == 2 else np.zeros(scores.shape[1])
        fit = -len(tested) / 2 * np.log1p(-(np.clip(self.inner_correlations_, 0, 1 - 1e-9) ** 2))
        size = int(np.argmax(fit + SIZE_PREFERENCE * np.log(np.arange(len(fit)) + 1)))
        self.order_ = np.array(path.features[: size + 1])
        found = gf.calibrate(scores[:, size], tested, gf.prevalence(codes, 2), covariates=covariates[rows])
        weights = found.slope * path.coefficients[size]
        intercept = found.offsets - weights @ path.midpoint
        weights[len(path.features) :] += found.effects[:, 0]
        self._held_out = np.full((len(X), 2), np.nan)
        self._held_out[rows] = found.probabilities
        coefficients = np.zeros((1, X.shape[1] + covariates.shape[1]))
        coefficients[0, [*path.features, *range(X.shape[1], coefficients.shape[1])]] = weights
        self._store(coefficients, intercept)
        return self

    def held_out_probabilities(self) -> gf.Array | None:
        """Those of the inner folds, from which a run sets its decision rule. They are not saved."""
        return getattr(self, "_held_out", None)

    def _path(
        self, X: gf.Array, codes: gf.Array, covariates: gf.Array, cohort: gf.Array, features: pa.Table | None
    ) -> Path:
        budget = Budget(X, features, self.max_genes)
        means = np.array([covariates[codes == code].mean(axis=0) for code in (0, 1)])
        within = (covariates - means[codes]) / np.sqrt(max(len(X) - 2, 1))
        precision = np.linalg.inv(within.T @ within + COVARIATE_RIDGE * np.eye(within.shape[1]))
        effects = precision @ within.T @ X / np.sqrt(max(len(X) - 2, 1))
        moments = Moments(X - covariates @ effects if effects.size else X, codes, self.shrinkage, self.noise_floor)
        own_diagonal, is_pooled = moments.diagonal, cohort.min() < cohort.max()
        moments.diagonal = own_diagonal + (CHOOSING_FLOOR * (1 + is_pooled) - 1) * moments.floor
        if is_pooled:
            moments.diagonal += 2 * _disagreement(X, codes, cohort, moments.variances) * moments.scale**2
        chosen = _forward(moments, budget, min(self.max_genes, X.shape[1]))
        if not is_pooled:
            moments.diagonal = own_diagonal

        # Row k of the inverse factor involves only the first k features, so sums of rows give every size at once.
        whitener = solve_triangular(np.linalg.cholesky(moments.block(tuple(chosen))), np.eye(len(chosen)), lower=True)
        gains = whitener @ moments.contrasts[0, chosen]
        own = 2 * np.cumsum(gains[:, None] * whitener, axis=0) / np.maximum(np.cumsum(gains**2), 1e-12)[:, None]
        own *= moments.scale[chosen]
        centre = means.mean(axis=0)
        midpoint = np.r_[moments.class_means[:, chosen].mean(axis=0) + centre @ effects[:, chosen], centre]
        return Path(chosen, np.hstack([own, -own @ effects[:, chosen].T]), midpoint)

    def _inner_scores(
        self,
        X: gf.Array,
        codes: gf.Array,
        covariates: gf.Array,
        cohort: gf.Array,
        features: pa.Table | None,
        groups: gf.Array | None,
        n_sizes: int,
    ) -> tuple[gf.Array, gf.Array]:
        """Each size's score for the samples that inner folds could test, and a mask of those."""
        scores, tested = np.zeros((len(X), n_sizes)), np.zeros(len(X), bool)
        for train, test in gf.inner_folds(codes, groups, self.cv, gf.draw_seed(self.random_state)):
            path = self._path(X[train], codes[train], covariates[train], cohort[train], features)
            by_size = path.scores(X[test], covariates[test])
            scores[test], tested[test] = by_size[:, np.minimum(np.arange(n_sizes), len(path.features) - 1)], True
        return scores[tested], tested

    def outputs(self) -> Iterator[gf.Output]:
        if len(self.inner_correlations_) < 2:
            return

        def draw(figure: Any) -> None:
            axes = figure.subplots()
            axes.plot(np.arange(len(self.inner_correlations_)) + 1, self.inner_correlations_, marker=".")
            axes.axvline(len(self.order_), color="C1")
            axes.xaxis.get_major_locator().set_params(integer=True)
            axes.set(
                xlabel="Features", ylabel="Correlation of score and class", ylim=(min(0, axes.get_ylim()[0]), 1.02)
            )

        caption = (
            "On inner folds. The line is the size chosen: a shorter list is taken only where it is clearly better."
        )
        yield gf.Figure("size", "Score against signature size", draw, caption, (3.4, 2.7))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
