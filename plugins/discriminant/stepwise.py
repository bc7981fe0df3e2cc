"""Forward selection with shrunken LDA: the classifier of the default recipe.

The size k maximises -(n/2) log(1 - r^2) + 5 log k, where r is the correlation of the n held-out scores with the class.
Inner scores are noisy, so a shorter list wins only if it is clearly better.

A gene with a tiny variance can separate the classes by a tiny change, and seldom replicates. So a multiple of the
median variance is added to the diagonal toward which the covariance is shrunk: by default 1 in selection and 0.25 for
the weights, or 2 for both with several cohorts. Twice the between-cohort variance of a gene's effect (DerSimonian and
Laird 1986) is added too, as far as it is clearly beyond sampling.

Pairing needs most samples in groups of up to four that hold both classes, and four such groups. The weights are still
those for a single sample.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa
from scipy.linalg import solve_triangular
from scipy.sparse import csr_array

import genoframe as gf

from ..shared.candidates import Budget
from ..shared.moments import RIDGE, Moments
from ._forward import advance
from .linear import LinearClassifier

# Inner scores of short lists are noisy and usually a little worse, so a list of half the size must have a
# log likelihood that is higher by 5 log 2, or 3.5.
SIZE_PREFERENCE = 5.0
COVARIATE_RIDGE = 0.01
# New samples come unpaired, so paired selection is dropped if it costs this much log likelihood on held-out samples.
PAIRING_PREFERENCE = 2.0
LARGEST_PAIRED_GROUP = 4
# The standard deviation of a true effect between platforms, as a fraction of that effect.
USUAL_HETEROGENEITY = 0.7
# Small fold changes seldom replicate on another platform, so the noise floor is this many times higher for selection.
SELECTION_FLOOR = 4
# Gains within this fraction of each other are equal, as far as single precision can tell.
SINGLE_TOLERANCE = 1e-5


class _Training(NamedTuple):
    """Some training samples. With `pairs`, the codes of their groups, features are chosen within pairs."""

    X: gf.Array
    codes: gf.Array
    covariates: gf.Array
    cohort: gf.Array
    pairs: gf.Array | None

    def take(self, rows: gf.Array) -> "_Training":
        pairs = None if self.pairs is None else self.pairs[rows]
        return _Training(self.X[rows], self.codes[rows], self.covariates[rows], self.cohort[rows], pairs)


@dataclass(frozen=True)
class _Path:
    """The discriminants of the first 1, 2, ... features chosen, each scaled to put the class means at -1 and 1.

    `coefficients` has shape (n_sizes, n_chosen + n_covariates).
    """

    features: list[int]
    coefficients: gf.Array
    midpoint: gf.Array
    n_forced: int

    def scores(self, X: gf.Array, covariates: gf.Array) -> gf.Array:
        """Each size's score, adjusted for the covariates."""
        return np.asarray((np.hstack([X[:, self.features], covariates]) - self.midpoint) @ self.coefficients.T)


class _Selection(NamedTuple):
    """A path and, for each of its sizes, the held-out scores of the samples `tested` and how good those are."""

    path: _Path
    is_paired: bool
    tested: gf.Array
    scores: gf.Array
    correlations: gf.Array
    merits: gf.Array


def _forward(moments: Moments, budget: Budget, limit: int) -> list[int]:
    """Keep adding the feature that most raises the score d' S^-1 d, growing the Cholesky factor by a row each time."""
    factor = np.empty((limit + 2, len(moments.diagonal)), np.float32)
    chosen = np.zeros(limit, np.intp)
    # The kernel reduces the variances and contrasts, in place, to what the chosen features leave unexplained.
    state = (moments.diagonal.copy(), moments.contrasts[0].copy(), RIDGE, SINGLE_TOLERANCE)
    size = 0
    while size < limit:
        # A metagene or a forced gene changes which others may follow.
        stop = size + 1 if budget.has_metagenes or size < len(budget.forced) else limit
        allowed = budget(tuple(chosen[:size].tolist())).view(np.uint8)
        size = advance(moments.deviations, moments.stretch, allowed, factor, chosen[:stop], size, *state)
        if size < stop:
            break
    return cast("list[int]", chosen[: max(size, 1)].tolist())


def _heterogeneity(X: gf.Array, codes: gf.Array, cohort: gf.Array, variances: gf.Array) -> gf.Array:
    """The variance between cohorts of each feature's class difference, after DerSimonian and Laird (1986).

    A few cohorts estimate it poorly, and platforms rescale even a true effect. So only what is beyond twice the
    sampling error, and beyond `USUAL_HETEROGENEITY` of the effect itself, counts.
    """
    # Shape (n_cohorts, 2, n_samples). Only a cohort with both classes has a class difference.
    members = np.array([[(cohort == one) & (codes == code) for code in (0, 1)] for one in np.unique(cohort)], float)
    members = members[members.sum(axis=2).min(axis=1) > 0]
    if len(members) < 2:
        return np.zeros(X.shape[1])
    sizes = members.sum(axis=2, keepdims=True)
    differences = np.diff(members / sizes, axis=1)[:, 0] @ X
    weights = 1 / (1 / sizes).sum(axis=(1, 2))
    pooled = np.average(differences, axis=0, weights=weights)
    excess = weights @ (differences - pooled) ** 2 - 2 * (len(weights) - 1) * variances
    between = excess / (weights.sum() - weights @ weights / weights.sum())
    return np.asarray(np.maximum(between - (USUAL_HETEROGENEITY * pooled) ** 2, 0))


def _pairs(groups: Any, codes: gf.Array) -> gf.Array | None:
    """The groups' codes, if they are small and most samples share one with a sample of the other class."""
    if groups is None:
        return None
    units = np.unique(gf.per_sample("groups", groups, len(codes)), return_inverse=True)[1]
    sizes, cases = np.bincount(units), np.bincount(units, codes)
    are_pairs = (cases > 0) & (cases < sizes) & (sizes <= LARGEST_PAIRED_GROUP)
    return units if are_pairs.sum() >= 4 and are_pairs[units].mean() > 0.5 else None


def _within_pairs(X: gf.Array, codes: gf.Array, pairs: gf.Array) -> gf.Array:
    """The class means, plus what neither class nor group explains, scaled for the degrees of freedom that are lost."""
    units = np.unique(pairs, return_inverse=True)[1]
    averaging = csr_array((1 / np.bincount(units)[units], (units, np.arange(len(units)))))
    residuals = X - (averaging @ X)[units]
    contrast = codes - (averaging @ codes)[units]
    if contrast @ contrast < 1e-9:
        return X
    differences = contrast @ residuals / (contrast @ contrast)
    unpaired_df = max(len(X) - 2, 1)
    paired_df = max(len(X) - averaging.shape[0] - 1, 1)
    residuals = (residuals - np.outer(contrast, differences)) * np.sqrt(unpaired_df / paired_df)
    return np.asarray(X.mean(axis=0) + np.outer(codes - codes.mean(), differences) + residuals)


def _correlations(scores: gf.Array, codes: gf.Array) -> gf.Array:
    """The correlation of each column of `scores` with the class, or 0 for a constant column."""
    centred, labels = scores - scores.mean(axis=0), codes - codes.mean()
    return np.asarray(labels @ centred / np.maximum(np.linalg.norm(centred, axis=0) * np.linalg.norm(labels), 1e-300))


class StepwiseLDA(LinearClassifier):
    """Forward selection of a short list of features, and shrunken LDA on them, for two classes.

    Each step adds the feature that most raises the shrunken Mahalanobis distance between the classes. The whole
    selection is repeated on inner folds, whose held-out scores choose the length of the list and calibrate the
    probabilities.

    `fit` also takes `covariates`, which are not shrunk, and chooses features for what they add to them. Given several
    values of `cohort`, it penalises features whose effect differs between cohorts. If `groups` pair samples of the two
    classes, it chooses features by their differences within pairs, unless that predicts clearly worse.

    Parameters
    ----------
    max_genes : int, default 30
        The most genes in the list. A metagene counts as all the genes in it.
    shrinkage : float, default 0.8
        From 0 to 1: how far the covariance is shrunk towards a diagonal matrix, as in `lda`.
    noise_floor : float, default 0.25
        The fraction of the median within-class variance that is added to each entry of that diagonal, which penalises
        features with small absolute changes. Four times as much is added during selection.
    cv : int, default 5
        The number of inner folds.
    random_state : int, optional
        Seeds the inner folds.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The class labels.
    order_ : ndarray of int
        The positions of the chosen features, in the order in which they were added.
    coef_ : ndarray of shape (1, n_features)
        The calibrated coefficients, in log odds of the second class; 0 for a feature that was not chosen.
    intercept_ : ndarray of shape (1,)
        The calibrated intercept.
    covariate_coef_ : ndarray of shape (1, n_covariates)
        The coefficients of the covariates.
    has_pairs_, is_paired_ : bool
        Whether the groups pair samples of the two classes, and whether features were chosen within those pairs.
    discriminant_to_odds_ : ndarray of shape (2,) or None
        The slope and offset that turned the discriminant, which is 0 midway between the classes, into log odds. None
        with covariates.
    inner_correlations_ : ndarray
        For each length of the list, from 1, the correlation of the held-out scores with the class.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> lda = gf.create("stepwise-lda", max_genes=3, random_state=0).fit(data.X, data.samples["label"])
    >>> sorted(lda.order_.tolist())
    [0, 1, 4]
    """

    calibrated = True
    state_version = 2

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

    @classmethod
    def upgrade_state(cls, version: int, parameters: dict[str, Any], state: dict[str, Any] | None) -> None:
        """Version 1 knew no pairs, and did not store how the discriminant became log odds."""
        if state is not None:
            state.update(discriminant_to_odds_=None, has_pairs_=False, is_paired_=False)

    def fit(
        self,
        X: Any,
        y: Any,
        features: pa.Table | None = None,
        groups: gf.Array | None = None,
        covariates: gf.Array | None = None,
        cohort: gf.Array | None = None,
    ) -> "StepwiseLDA":
        X, codes = self._training_data(X, y, [np.float64, np.float32])
        if len(self.classes_) > 2:
            raise gf.GenoframeError(
                "Only binary classification is supported. For more classes, wrap stepwise-lda in a coder such as oaa."
            )
        gf.check_number("max_genes", self.max_genes, 1, whole=True)
        gf.check_number("shrinkage", self.shrinkage, 0, 1)
        gf.check_number("noise_floor", self.noise_floor)
        covariates = gf.covariate_matrix(covariates, len(X))
        cohort = np.zeros(len(X), int) if cohort is None else gf.per_sample("cohort", cohort, len(X))
        pairs = _pairs(groups, codes)
        pairings = [None] if pairs is None else [pairs, None]
        selections = [
            self._select(_Training(X, codes, covariates, cohort, pairing), features, groups) for pairing in pairings
        ]
        best = max(selections, key=lambda selection: selection.merits.max())
        path, rows = best.path, best.tested
        last = int(best.merits.argmax())
        self._path_taken = path
        self.has_pairs_ = pairs is not None
        self.is_paired_ = best.is_paired
        self.inner_correlations_ = best.correlations
        self.order_ = np.array(path.features[: last + 1])
        prevalence = gf.prevalence(codes, 2)
        calibration = gf.calibrate(best.scores[:, last], codes[rows], prevalence, covariates=covariates[rows])
        self.discriminant_to_odds_ = None if covariates.size else np.r_[calibration.slope, calibration.offsets]
        weights = calibration.slope * path.coefficients[last]
        intercept = calibration.offsets - weights @ path.midpoint
        weights[len(path.features) :] += calibration.effects[:, 0]
        self._held_out = np.full((len(X), 2), np.nan)
        self._held_out[rows] = calibration.probabilities
        coefficients = np.zeros((1, X.shape[1] + covariates.shape[1]))
        coefficients[0, [*path.features, *range(X.shape[1], coefficients.shape[1])]] = weights
        self._store(coefficients, intercept)
        return self

    def held_out_probabilities(self) -> gf.Array | None:
        """The inner folds' held-out probabilities, from which a run sets its decision rule. They are not saved."""
        return getattr(self, "_held_out", None)

    def _select(self, training: _Training, features: pa.Table | None, groups: gf.Array | None) -> _Selection:
        """Choose features on all the samples, and rate each size of the list on inner folds."""
        path = self._path(training, features)
        is_paired = training.pairs is not None
        scores, tested = self._inner_scores(training, features, groups, len(path.features))
        codes = training.codes[tested]
        correlations = _correlations(scores, codes) if len(set(codes)) == 2 else np.zeros(scores.shape[1])
        # The log likelihood ratio of a linear regression with this correlation.
        merits = -len(codes) / 2 * np.log1p(-(np.clip(correlations, 0, 1 - 1e-9) ** 2))
        merits += SIZE_PREFERENCE * np.log(np.arange(len(merits)) + 1) + (PAIRING_PREFERENCE if is_paired else 0)
        # No list may end before its forced genes do.
        merits[: max(path.n_forced - 1, 0)] = -np.inf
        return _Selection(path, is_paired, tested, scores, correlations, merits)

    def _path(self, training: _Training, features: pa.Table | None) -> _Path:
        """Choose features by forward selection, and fit the discriminant of each size of the list."""
        X, codes, covariates, cohort, pairs = training
        budget = Budget(X, features, self.max_genes)
        # Regress the features on the covariates within the classes, so that they are chosen for what they add.
        root_df = np.sqrt(max(len(X) - 2, 1))
        means = np.array([covariates[codes == code].mean(axis=0) for code in (0, 1)])
        within = (covariates - means[codes]) / root_df
        precision = np.linalg.inv(within.T @ within + COVARIATE_RIDGE * np.eye(within.shape[1]))
        effects = precision @ within.T @ X / root_df if within.size else np.empty((0, X.shape[1]))
        moments = Moments(X - covariates @ effects if effects.size else X, codes, self.shrinkage, self.noise_floor)

        own_diagonal = moments.diagonal
        is_pooled = cohort.min() < cohort.max()
        floor_multiple = 2 * SELECTION_FLOOR if is_pooled else SELECTION_FLOOR
        # The diagonal holds the floor once already.
        moments.diagonal = own_diagonal + (floor_multiple - 1) * moments.floor
        if is_pooled:
            moments.diagonal += 2 * _heterogeneity(X, codes, cohort, moments.variances) * moments.scale**2
        choosing = moments
        if pairs is not None:
            paired = _within_pairs(X - covariates @ effects, codes, pairs)
            choosing = Moments(paired, codes, self.shrinkage, self.noise_floor)
            choosing.diagonal = choosing.diagonal + (SELECTION_FLOOR - 1) * choosing.floor
        chosen = _forward(choosing, budget, min(self.max_genes, X.shape[1]))
        if not is_pooled:
            moments.diagonal = own_diagonal

        # Row k of the inverse factor involves only the first k features, so sums of rows give every size at once.
        whitener = solve_triangular(np.linalg.cholesky(moments.block(tuple(chosen))), np.eye(len(chosen)), lower=True)
        gains = whitener @ moments.contrasts[0, chosen]
        squared_distances = np.maximum(np.cumsum(gains**2), 1e-12)
        on_features = 2 * np.cumsum(gains[:, None] * whitener, axis=0) / squared_distances[:, None]
        on_features *= moments.scale[chosen]
        on_covariates = -on_features @ effects[:, chosen].T
        centre = means.mean(axis=0)
        midpoint = np.r_[moments.class_means[:, chosen].mean(axis=0) + centre @ effects[:, chosen], centre]
        return _Path(chosen, np.hstack([on_features, on_covariates]), midpoint, len(budget.forced))

    def _inner_scores(
        self, training: _Training, features: pa.Table | None, groups: gf.Array | None, n_sizes: int
    ) -> tuple[gf.Array, gf.Array]:
        """Each size's score for the samples that inner folds could test, and a mask of those."""
        scores, tested = np.zeros((len(training.X), n_sizes)), np.zeros(len(training.X), bool)
        for train, test in gf.inner_folds(training.codes, groups, self.cv, gf.draw_seed(self.random_state)):
            path = self._path(training.take(train), features)
            by_size = path.scores(training.X[test], training.covariates[test])
            # A fold's list may be shorter, and then its longest stands for the larger sizes.
            columns = np.minimum(np.arange(n_sizes), len(path.features) - 1)
            scores[test] = by_size[:, columns]
            tested[test] = True
        return scores[tested], tested

    def scores_by_size(self, X: Any) -> gf.Array | None:
        """Just after `fit`: the features' own score for each size of the list, or NaN for a size too small."""
        path = getattr(self, "_path_taken", None)
        if path is None:
            return None
        X = self.new_input(X, dtype=np.float64)
        scores = path.scores(X, np.tile(path.midpoint[len(path.features) :], (len(X), 1)))
        scores[:, : max(path.n_forced - 1, 0)] = np.nan
        return np.asarray(scores)

    def method(self) -> gf.Method:
        pairs = ", on differences within pairs of samples," if self.is_paired_ else ""
        covariates = " and the covariates" if self.covariate_coef_.size else ""
        return gf.Method(
            f"Up to {self.max_genes} features were chosen by forward selection{pairs} for linear discriminant analysis "
            f"with a covariance shrunken toward its diagonal. Inner {self.cv}-fold cross-validation set the number of "
            f"features. A logistic regression on its held-out scores{covariates} turned the discriminant into a "
            "probability."
        )

    def outputs(self) -> Iterator[gf.Output]:
        if not self.has_pairs_:
            return
        if self.is_paired_:
            yield gf.Note(
                "The groups pair samples of the two classes, so features were chosen by their differences within pairs."
            )
        else:
            yield gf.Note(
                "The groups pair samples of the two classes, but the pairing was not used: features chosen "
                "within pairs predicted single held-out samples worse."
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
