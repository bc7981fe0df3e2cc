"""ComBat (Johnson, Li and Rabinovic 2007), frozen on the training samples.

If the batches differ in outcome (p < 0.05), their effects are estimated jointly with the outcome's. A new sample of a
training batch gets that batch's correction, unless that would take it clearly farther from the others, as when a name
recurs in another study. From any other, `match_unseen` removes the combination of the training batches' shifts that
fits it best. The result agrees with the R package sva to 0.001.
"""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.special import fdtrc
from sklearn.base import OneToOneFeatureMixin

import genoframe as gf

from .base import mean_imputed, outcome_columns

TOLERANCE = 1e-4
MOST_ITERATIONS = 200
# A batch's name may recur by chance in another study. Its correction then takes a sample farther from the others.
MOST_HARM = 1.5
# With fewer features, a batch's correction is applied without that check.
FEWEST_TO_JUDGE_HARM = 50
# A sample from an unseen batch is matched only if there are this many features for each training batch.
FEATURES_PER_BATCH = 5


def _differs_between(members: gf.Array, design: gf.Array) -> bool:
    """Whether the batches differ in outcome by more than chance, by an F test of each column."""
    n_batches, n_samples = members.shape
    residual_df = max(n_samples - n_batches, 1)
    means = members @ design / members.sum(axis=1, keepdims=True)
    between = (members.T @ means).var(axis=0)
    within = np.maximum((design.var(axis=0) - between) / residual_df, 1e-300)
    f_statistics = between / (n_batches - 1) / within
    p_values = fdtrc(n_batches - 1, residual_df, f_statistics)
    return bool(p_values.min(initial=1) < 0.05)


def _without_lone_batch(members: gf.Array) -> tuple[gf.Array, gf.Array]:
    """The batches' members, with the only batch of one sample joined to the largest; and each batch's row in those.

    The other batches' shifts and the mean of all samples would otherwise give that sample's values away.
    """
    sizes, hosts = members.sum(axis=1), np.arange(len(members))
    if np.sum(sizes == 1) == 1:
        hosts[sizes == 1] = sizes.argmax()
        hosts = np.unique(hosts, return_inverse=True)[1]
    return gf.indicators(hosts).T @ members, hosts


def _shrunken(standard: gf.Array) -> tuple[gf.Array, gf.Array]:
    """One batch's means and variances, drawn toward those of all features by parametric empirical Bayes."""
    count, means = len(standard), standard.mean(axis=0)
    if count < 2:
        # The shifts of a batch of one would be that sample, for anyone to read from the model.
        return np.full(len(means), means.mean()), np.ones(len(means))
    # The normal prior of the shifts. One feature says nothing of their variance, so then it is nearly flat.
    prior_mean = means.mean()
    prior_variance = means.var(ddof=1) if len(means) > 1 else 1e6
    variances = standard.var(axis=0, ddof=1)
    if len(means) < 2 or variances.var(ddof=1) < 1e-12:
        shifts = (count * prior_variance * means + prior_mean) / (count * prior_variance + 1)
        return shifts, np.ones(len(means))
    # The inverse gamma prior of the variances, by the method of moments.
    typical, variation = variances.mean(), variances.var(ddof=1)
    shape = 2 + typical**2 / variation
    rate = typical + typical**3 / variation
    squares = (count - 1) * variances
    shifts = means
    for _ in range(MOST_ITERATIONS):
        new_shifts = (count * prior_variance * means + variances * prior_mean) / (count * prior_variance + variances)
        new_variances = ((squares + count * (means - new_shifts) ** 2) / 2 + rate) / (count / 2 + shape - 1)
        shift_change = np.abs(new_shifts - shifts).max()
        variance_change = np.abs(new_variances / np.maximum(variances, 1e-300) - 1).max()
        change = max(shift_change, variance_change)
        shifts, variances = new_shifts, new_variances
        if change < TOLERANCE:
            break
    return shifts, variances


class ComBat(OneToOneFeatureMixin, gf.Transformer):
    """Removes batch effects in location and scale from log values, by ComBat fitted to the training samples.

    `fit` and `transform` take `batch`, a label for each sample. No sample's own outcome is used to adjust it. If batch
    and outcome are completely confounded, nothing is adjusted, and the report warns of that. If just one batch has a
    single sample, it is corrected as part of the largest.

    Parameters
    ----------
    keep_outcome : bool, optional
        Whether batch effects are estimated with the outcome as a covariate, like a model matrix in sva, so that a batch
        with many cases is not taken to be shifted. By default, only if the outcome differs between the batches (F test,
        p < 0.05).
    match_unseen : bool, default False
        What happens to a sample whose batch was not seen in training. With False it is left as it is. With True, the
        combination of the training batches' shifts that fits it best is subtracted, if there are at least five features
        per batch.

    Attributes
    ----------
    batches_ : ndarray of shape (n_batches,)
        The training batches.
    shifts_, scales_ : ndarray of shape (n_batches, n_features)
        What is subtracted from each batch's centred values, and what they are then multiplied by.
    confounded_ : bool
        Whether batch and outcome could not be separated.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> batch = [0, 1] * 24
    >>> X = data.X + [[3.0 * one] for one in batch]
    >>> adjusted = gf.create("combat").fit(X, batch=batch).transform(X, batch=batch)
    >>> [round(float(values[1::2].mean() - values[::2].mean())) for values in (X, adjusted)]
    [3, 0]
    """

    takes_gaps = True
    needs_batch = False

    def __init__(self, keep_outcome: bool | None = None, match_unseen: bool = False) -> None:
        self.keep_outcome = keep_outcome
        self.match_unseen = match_unseen

    def fit(self, X: Any, y: Any = None, batch: Any = None) -> Self:
        X = self.training_input(X)
        self.batches_ = np.unique([] if batch is None else gf.per_sample("batch", batch, len(X)))
        self.centre_, self.deviations_ = gf.column_means(X), np.ones(X.shape[1])
        self.shifts_ = np.zeros((len(self.batches_), X.shape[1]))
        self.scales_ = np.ones_like(self.shifts_)
        self.read_outcome_ = self.confounded_ = False
        if not 1 < len(self.batches_) < len(X):
            return self
        members, hosts = _without_lone_batch((np.asarray(batch) == self.batches_[:, None]).astype(float))
        if len(members) < 2:
            return self
        outcome = np.empty((len(X), 0))
        if y is not None and self.keep_outcome is not False:
            outcome = outcome_columns(np.asarray(y))
        self.read_outcome_ = bool(outcome.size) and (bool(self.keep_outcome) or _differs_between(members, outcome))
        if not self.read_outcome_:
            outcome = outcome[:, :0]
        design = np.c_[members.T, outcome]
        self.confounded_ = bool(np.linalg.matrix_rank(design) < design.shape[1] or len(X) <= design.shape[1])
        if not self.confounded_:
            self._estimate(X, members, design)
            self.shifts_, self.scales_ = self.shifts_[hosts], self.scales_[hosts]
        return self

    def _estimate(self, X: gf.Array, members: gf.Array, design: gf.Array) -> None:
        """Estimate each batch's shifts and scales. `design` has the batches' indicators, then any outcome columns."""
        values = X.astype(np.float64)
        n_batches = len(members)
        if np.isnan(values).any():
            for rows in members.astype(bool):
                part = values[rows]
                values[rows] = np.where(np.isnan(part).all(axis=0), self.centre_, mean_imputed(part))
        effects = np.linalg.pinv(design) @ values
        deviations = (values - design @ effects).std(axis=0)
        self.centre_ = members.mean(axis=1) @ effects[:n_batches]
        # A feature that varies only between batches gets its shifts in full.
        varied = deviations > 1e-7 * np.maximum(np.abs(self.centre_), 1e-3)
        self.shifts_ = effects[:n_batches] - self.centre_
        self.deviations_ = np.hypot(deviations, np.median(deviations[varied]) if varied.any() else 1)
        standard = (values - self.centre_ - design[:, n_batches:] @ effects[n_batches:])[:, varied] / deviations[varied]
        if not varied.any():
            return
        for index, rows in enumerate(members.astype(bool)):
            shifts, variances = _shrunken(standard[rows])
            self.shifts_[index, varied] = shifts * deviations[varied]
            self.scales_[index, varied] = variances**-0.5

    @property
    def label_free(self) -> bool:
        return not getattr(self, "read_outcome_", True)

    @property
    def reads_whole_sample(self) -> bool:
        return self.match_unseen and bool(self.shifts_.any())

    def transform(self, X: Any, batch: Any = None) -> gf.Array:
        X = self.new_input(X)
        if not self.shifts_.any():
            return np.asarray(X)
        adjusted = np.empty_like(X)
        names = [None] * len(X) if batch is None else gf.per_sample("batch", batch, len(X))
        positions = {name: index for index, name in enumerate(self.batches_.tolist())}
        patterns = self.shifts_ / self.deviations_
        solver = None
        if self.match_unseen and X.shape[1] >= FEATURES_PER_BATCH * len(patterns):
            solver = np.linalg.pinv(patterns.T, 1e-6)
        for row, name, result in zip(X, names, adjusted, strict=True):
            values = centred = row - self.centre_
            if solver is not None:
                # Subtract the least-squares combination of the training batches' shifts.
                known = ~np.isnan(centred)
                row_solver = solver if known.all() else np.linalg.pinv(patterns.T[known], 1e-6)
                values = centred - row_solver @ (centred / self.deviations_)[known] @ self.shifts_
            index = positions.get(name)
            if index is not None:
                shifted = centred - self.shifts_[index]
                distance_by_name = np.nansum((shifted / self.deviations_) ** 2)
                distance_otherwise = np.nansum((values / self.deviations_) ** 2)
                if X.shape[1] < FEWEST_TO_JUDGE_HARM or distance_by_name <= MOST_HARM * distance_otherwise:
                    values = shifted * self.scales_[index]
            result[:] = self.centre_ + values
        return np.asarray(adjusted)

    def outputs(self, noun: str = "batch", plural: str = "batches") -> Iterator[gf.Output]:
        if self.confounded_:
            yield gf.Note(
                f"The {noun} is completely confounded with the outcome, so its effect could not be removed.",
                warning=True,
            )
        elif self.shifts_.any():
            unseen = "is left as it is"
            if self.match_unseen:
                unseen = "is corrected by the combination of their effects that fits it best"
            yield gf.Note(
                "ComBat (Johnson et al. 2007), fitted to the training samples, removed the differences between "
                f"{len(self.batches_):,} {plural}. A sample from a new or unnamed {noun} {unseen}."
            )
