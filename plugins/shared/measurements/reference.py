"""Summaries of the training samples' prepared values, with which new samples and laboratories are compared."""

from typing import NamedTuple, Self

import numpy as np

import genoframe as gf

BACKGROUND = 2000
MOST_ROWS = 200
# Training samples are nearer their own means than new ones are.
USUAL_MARGIN = 1.5


def moderated(variances: gf.Array) -> gf.Array:
    """With the median added, so that a feature which hardly varies is not blown up."""
    varying = variances[variances > 0]
    return np.asarray(variances + (np.median(varying) if len(varying) else 1.0))


def some_rows(count: int) -> slice:
    return slice(None, None, 1 + (count - 1) // MOST_ROWS)


def following(deviations: gf.Array, shares: gf.Array, effects: gf.Array, used: gf.Array) -> gf.Array:
    """Each `used` feature's correlation with the weighted sum of the other markers of its class; else 0."""
    found = np.zeros(len(shares))
    for some in by_class(effects, used):
        standard = deviations[:, some] / np.maximum(deviations[:, some].std(axis=0), 1e-30)
        own, weighted = effects[some], effects[some] * shares[some, None]
        others = standard @ weighted @ own.T - standard * (weighted * own).sum(axis=1)
        found[some] = (standard * others).mean(axis=0) / np.maximum(others.std(axis=0), 1e-12)
    return found


def by_class(effects: gf.Array, used: gf.Array) -> list[gf.Array]:
    """Masks of the features that mark each class, where they are three or more."""
    told = np.abs(effects).argmax(axis=1)
    return [some for code in np.unique(told[used]) if (some := used & (told == code)).sum() > 2]


class Reference(NamedTuple):
    """The prepared training values of some `columns`."""

    n_samples: int
    columns: gf.Array
    """Those that carry weight and, if the model reads whole samples, an even part of the others."""
    shares: gf.Array
    means: gf.Array
    variances: gf.Array
    effects: gf.Array
    """Correlations with the outcome's residuals."""
    profiles: gf.Array
    """Each class's means, less the overall ones. One row of zeros for other outcomes."""
    usual: gf.Array
    """The distances, by each of `weightings`, within which a sample is usual."""
    following: gf.Array
    """For each feature that carries weight, its `following` of the others."""

    @classmethod
    def of(cls, training: gf.TrainingSet, residuals: gf.Array) -> Self:
        prepared, shares, codes = training.prepared, training.shares, training.classes
        wanted = shares > 0
        wanted[:: 1 + (len(shares) - 1) // BACKGROUND] |= training.reads_whole_sample
        columns = np.flatnonzero(wanted)
        values = np.asarray(prepared) if wanted.all() else prepared[:, columns]
        values = gf.centred(values, means := gf.column_means(values), np.float32)
        members = (codes == np.arange(codes.max() + 1)[:, None]).astype(np.float32)
        profiles = members @ values / members.sum(axis=1, keepdims=True)
        # One sample says little about its class.
        profiles[members.sum(axis=1) < 2] = 0
        variances = np.einsum("ij,ij->j", values, values, dtype=float) / max(len(values) - 1, 1)
        effects = gf.correlations(values, residuals).astype(np.float32)
        found = cls(
            len(values),
            columns,
            shares[columns],
            means,
            variances,
            effects,
            profiles,
            np.ones(2),
            following(values, shares[columns], effects, shares[columns] > 0),
        )
        return found._replace(
            usual=USUAL_MARGIN * np.quantile(found.region.distances(values[some_rows(len(values))]), 0.9, axis=0)
        )

    @property
    def weightings(self) -> gf.Array:
        """Two columns of weights for squared differences: all features alike, and each by its share of the model."""
        return np.asarray(
            np.c_[np.full(len(self.shares), 1 / len(self.shares)), self.shares] / moderated(self.variances)[:, None]
        )

    @property
    def region(self) -> gf.TrainingRegion:
        return gf.TrainingRegion(
            self.columns, self.means, self.profiles, (self.weightings / np.maximum(self.usual, 1e-12)).T
        )
