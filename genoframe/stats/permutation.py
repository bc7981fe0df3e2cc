"""Shuffles the outcome among exchangeable units."""

from collections import defaultdict
from dataclasses import dataclass
from math import isqrt

import numpy as np

from ..base.arrays import Array

LEVEL = 0.05


@dataclass(frozen=True)
class PermutationTest:
    """The whole pipeline, validated on the true outcome and once on each shuffled one.

    `observed` is the mean over the repeats. With several it varies less than a shuffle's score, so the test is then
    conservative. It is also more powerful than a test of one repeat, and rests on the figure that is reported.
    """

    metric: str
    observed: float
    shuffled: Array
    direction: int = 1
    """-1 if lower is better."""
    statistic: str = ""
    """What was compared, as it stands in a sentence."""
    within: tuple[str, ...] = ()
    """The kinds of set that no outcome left, such as "batches"."""
    is_sequential: bool = False
    """Whether it was to stop as soon as it could no longer reject chance."""

    @property
    def n_as_good(self) -> int:
        """How many shuffles did as well as the true outcome. One that cannot be scored counts against the model."""
        worse = self.direction * (self.shuffled - self.observed) < -1e-12
        return int(np.sum(~worse))

    @property
    def p_value(self) -> float:
        """The true outcome counts as one of the arrangements, so this is never 0.

        After an early stop it is a little above Besag and Clifford's (1991), and so is valid too.
        """
        return (1 + self.n_as_good) / (1 + len(self.shuffled))

    @property
    def rejects(self) -> bool:
        return self.p_value <= LEVEL

    @property
    def objects(self) -> bool:
        """Whether it fails to reject chance, for another reason than having too few shuffles."""
        return not self.rejects and self.n_as_good > 0


def donors(y: Array, groups: Array | None, strata: Array | None, rng: np.random.Generator) -> Array:
    """For each sample, the one whose outcome it gets.

    Groups with one outcome trade it as wholes, with those that lie in the same strata. Others trade with groups that
    have as many samples in each stratum, and shuffle within it. So what the strata predict alone cannot pass the test.
    """
    units = np.arange(len(y)) if groups is None else groups
    strata = np.zeros(len(y), int) if strata is None else strata
    order = np.lexsort((strata, units))
    peers = defaultdict(list)
    for rows in np.split(order, np.flatnonzero(np.diff(units[order])) + 1):
        is_mixed = len(rows) > 1 and not (y[rows] == y[rows[0]]).all()
        places = strata[rows].tolist()
        peers[is_mixed, tuple(places if is_mixed else dict.fromkeys(places))].append(rows)
    result = np.arange(len(y))
    for (is_mixed, _), members in peers.items():
        for rows, donor in zip(members, rng.permutation(len(members)), strict=True):
            if is_mixed:
                shuffled = rng.permutation(members[donor])
                result[rows] = shuffled[np.argsort(strata[shuffled], kind="stable")]
            else:
                result[rows] = members[donor][0]
    return result


def covariate_strata(residuals: Array, covariates: Array) -> Array:
    """Codes for sets of samples for which the covariates predict about the same outcome.

    Shuffling within them keeps what the covariates say of the outcome and of the features, and breaks only what the
    features add. There are about as many sets as samples in each, or one for each value if those are fewer.
    """
    patterns, places = np.unique(covariates, axis=0, return_inverse=True)
    places, n_sets = places.ravel(), isqrt(len(covariates))
    if len(patterns) <= n_sets:
        return places
    centre = covariates.mean(axis=0)
    fitted = (patterns - centre) @ np.linalg.lstsq(covariates - centre, np.c_[residuals])[0]
    # Of several classes or traits, the direction in which the predictions vary most is taken.
    predicted = (fitted @ np.linalg.svd(fitted, full_matrices=False)[2][0])[places]
    return np.asarray(np.searchsorted(np.quantile(predicted, np.arange(1, n_sets) / n_sets), predicted))
