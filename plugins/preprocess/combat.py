"""ComBat (Johnson, Li and Rabinovic 2007), frozen on the training samples."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.special import fdtrc
from sklearn.base import OneToOneFeatureMixin

import genoframe as gf

from .base import mean_imputed, outcome_columns

TOLERANCE = 1e-4
# A batch's name may recur by chance in another study. Its correction then takes a sample farther from the others.
MOST_HARM = 1.5


def _differs_between(members: gf.Array, design: gf.Array) -> bool:
    """Whether the batches differ in outcome by more than chance, by an F test of each column."""
    (n_batches, n_samples), means = members.shape, members @ design / members.sum(axis=1, keepdims=True)
    between = (members.T @ means).var(axis=0)
    within = np.maximum((design.var(axis=0) - between) / max(n_samples - n_batches, 1), 1e-300)
    ratios = between / (n_batches - 1) / within
    return bool(fdtrc(n_batches - 1, max(n_samples - n_batches, 1), ratios).min(initial=1) < 0.05)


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
    centre, spread = means.mean(), means.var(ddof=1) if len(means) > 1 else 1e6
    variances = standard.var(axis=0, ddof=1)
    if len(means) < 2 or variances.var(ddof=1) < 1e-12:
        return (count * spread * means + centre) / (count * spread + 1), np.ones(len(means))
    typical, variation = variances.mean(), variances.var(ddof=1)
    shape, rate = 2 + typical**2 / variation, typical + typical**3 / variation
    squares, shifts = (count - 1) * variances, means
    for _ in range(200):
        new_shifts = (count * spread * means + variances * centre) / (count * spread + variances)
        new_variances = ((squares + count * (means - new_shifts) ** 2) / 2 + rate) / (count / 2 + shape - 1)
        change = max(np.abs(new_shifts - shifts).max(), np.abs(new_variances / np.maximum(variances, 1e-300) - 1).max())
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
        design = np.empty((len(X), 0)) if y is None or self.keep_outcome is False else outcome_columns(np.asarray(y))
        self.read_outcome_ = bool(design.size) and (bool(self.keep_outcome) or _differs_between(members, design))
        design = np.c_[members.T, design if self.read_outcome_ else design[:, :0]]
        self.confounded_ = bool(np.linalg.matrix_rank(design) < design.shape[1] or len(X) <= design.shape[1])
        if not self.confounded_:
            self._estimate(X, members, design)
            self.shifts_, self.scales_ = self.shifts_[hosts], self.scales_[hosts]
        return self

    def _estimate(self, X: gf.Array, members: gf.Array, design: gf.Array) -> None:
        values, n_batches = X.astype(np.float64), len(members)
        for rows in members.astype(bool) if np.isnan(values).any() else ():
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
        for index, rows in enumerate(members.astype(bool) if varied.any() else ()):
            shifts, variances = _shrunken(standard[rows])
            self.shifts_[index, varied], self.scales_[index, varied] = shifts * deviations[varied], variances**-0.5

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
        adjusted, names = np.empty_like(X), [None] * len(X) if batch is None else gf.per_sample("batch", batch, len(X))
        positions = {name: index for index, name in enumerate(self.batches_.tolist())}
        patterns = self.shifts_ / self.deviations_
        solver = np.linalg.pinv(patterns.T, 1e-6) if self.match_unseen and X.shape[1] >= 5 * len(patterns) else None
        for row, name, result in zip(X, names, adjusted, strict=True):
            values = plain = row - self.centre_
            if solver is not None:
                known = ~np.isnan(plain)
                own = solver if known.all() else np.linalg.pinv(patterns.T[known], 1e-6)
                values = plain - own @ (plain / self.deviations_)[known] @ self.shifts_
            if (index := positions.get(name)) is not None:
                sizes = [np.nansum((one / self.deviations_) ** 2) for one in (plain - self.shifts_[index], values)]
                if X.shape[1] < 50 or sizes[0] <= MOST_HARM * sizes[1]:
                    values = (plain - self.shifts_[index]) * self.scales_[index]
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
