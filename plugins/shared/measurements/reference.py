"""Summaries of the training samples' prepared values, with which new samples and laboratories are compared.

A sample far from the nearest class, over all features or over the signature, gets probabilities nearer the threshold,
and keeps its class. Nothing changes up to 1.5 times the training samples' 90th percentile. At r times that limit, the
log odds' distance from the threshold is divided by sqrt(1 + pi v (r - 1) / 4), where v is their variance within
classes. A panel is exempt, so that it keeps to its published formula.
"""

from typing import NamedTuple, Self

import numpy as np

import genoframe as gf

BACKGROUND = 2000
MOST_ROWS = 200
FEWEST_VALUES = 5
# Training samples are nearer their own means than new ones are.
USUAL_MARGIN = 1.5


def moderated(variances: gf.Array) -> gf.Array:
    """The variances plus their median, so that a feature which hardly varies is not blown up."""
    varying = variances[variances > 0]
    return np.asarray(variances + (np.median(varying) if len(varying) else 1.0))


def some_rows(count: int) -> slice:
    return slice(None, None, 1 + (count - 1) // MOST_ROWS)


def following(deviations: gf.Array, effects: gf.Array, used: gf.Array) -> gf.Array:
    """Each `used` feature's covariance with the broad score, in the direction of its own effect; else 0.

    The broad score sums all the features, each weighted by its squared effect in training. It stands in for the
    outcome, and owes little to the luck that got any one feature chosen.
    """
    scales = np.sqrt(moderated(np.einsum("ij,ij->j", deviations, deviations, dtype=float) / len(deviations)))
    weights = effects * (np.linalg.norm(effects, axis=1) / scales)[:, None]
    broad = (deviations @ weights.astype(deviations.dtype)).astype(float)
    own, found = effects[used], np.zeros(len(used))
    products = (deviations[:, used].T @ broad * own).sum(axis=1)
    squares = (own @ (broad.T @ broad) * own).sum(axis=1)
    found[used] = products / np.sqrt(np.maximum(squares * len(broad), 1e-300)) / scales[used]
    return found


class Reference(NamedTuple):
    """The prepared training values of some `columns`."""

    n_samples: int
    columns: gf.Array
    """The features that carry weight and, if the model reads whole samples, an even part of the others."""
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
    """For each feature that carries weight, its `following`. Release 0.3 stored a like measure, which serves too."""
    lifts: gf.Array = np.zeros(())
    """How far the mean of the measured values lies above that with the imputed ones."""

    @classmethod
    def of(cls, training: gf.TrainingSet, residuals: gf.Array) -> Self:
        prepared, shares, codes = training.prepared, training.shares, training.classes
        wanted = shares > 0
        wanted[:: 1 + (len(shares) - 1) // BACKGROUND] |= training.reads_whole_sample
        columns = np.flatnonzero(wanted)
        values = np.asarray(prepared) if wanted.all() else prepared[:, columns]
        means = gf.column_means(values)
        values = gf.centred(values, means, np.float32)
        members = (codes == np.arange(codes.max() + 1)[:, None]).astype(np.float32)
        profiles = members @ values / members.sum(axis=1, keepdims=True)
        # One sample says little about its class.
        profiles[members.sum(axis=1) < 2] = 0
        variances = np.einsum("ij,ij->j", values, values, dtype=float) / max(len(values) - 1, 1)
        effects = gf.correlations(values, residuals).astype(np.float32)
        measured = ~np.isnan(training.matrix[:, columns])
        counts = measured.sum(axis=0)
        lifts = np.einsum("ij,ij->j", values, measured, dtype=float) / np.maximum(counts, 1)
        # The mean of very few values would give them away.
        lifts[counts < FEWEST_VALUES] = 0
        found = cls(
            len(values),
            columns,
            shares[columns],
            means,
            variances,
            effects,
            profiles,
            np.ones(2),
            following(values, effects, shares[columns] > 0),
            lifts,
        )
        distances = found.region.distances(values[some_rows(len(values))])
        return found._replace(usual=USUAL_MARGIN * np.quantile(distances, 0.9, axis=0))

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
