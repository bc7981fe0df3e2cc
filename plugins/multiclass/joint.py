"""Calibrates the discriminants of one class against all together, in place of one by one.

A small class's own slope and offset are mostly luck, and decide which class wins. Its boundary, midway between it and
the rest, is far better known. So the discriminants are measured from their boundaries, and share one slope.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

import genoframe as gf

POOLING_SAMPLES = 30
"""A class of this many samples keeps half of the amount by which its own log slope differs from the median."""


def log_odds(probabilities: gf.Array) -> gf.Array:
    """Log odds, shape (n_samples, n_problems), from two-class probabilities of shape (n_problems, n_samples, 2)."""
    return np.asarray(np.diff(np.log(np.maximum(probabilities, 1e-300)))[..., 0].T)


class Joint(NamedTuple):
    """The class logits are `factors * (log odds - boundaries) + offsets`. Each has an entry per class."""

    factors: gf.Array
    boundaries: gf.Array
    offsets: gf.Array

    @classmethod
    def fit(cls, pipelines: Sequence[gf.Pipeline], labels: gf.Array) -> Self | None:
        """Calibrate the classes' pipelines together.

        It gives None unless each class's classifier has a `discriminant_to_odds_`, and each class was held out.
        """
        calibrations = [getattr(pipeline.steps_[-1], "discriminant_to_odds_", None) for pipeline in pipelines]
        held_out = [pipeline.held_out_probabilities() for pipeline in pipelines]
        if any(part is None for part in (*calibrations, *held_out)):
            return None
        odds = log_odds(np.array(held_out))
        counts = np.bincount(labels)
        known = ~np.isnan(odds).any(axis=1)
        if len(np.unique(labels[known])) < len(counts):
            return None
        slopes, boundaries = np.array(calibrations).T
        typical = np.exp(np.median(np.log(slopes)))
        kept_shares = counts / (counts + POOLING_SAMPLES)
        factors = (slopes / typical) ** kept_shares / slopes
        shared = gf.calibrate(factors * (odds[known] - boundaries), labels[known], counts / counts.sum())
        return cls(shared.slope * factors, boundaries, shared.offsets)

    def probabilities(self, odds: gf.Array) -> gf.Array:
        return np.asarray(np.exp(gf.log_probabilities(self.factors * (odds - self.boundaries) + self.offsets)))
