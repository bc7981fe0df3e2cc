"""Infers one class's share of a cohort, and where the class lies, from a model's scores of the cohort.

The scores are a mixture of two normals of one spread: the class and the rest. Unknown are the class's share and the
separation of the two. The evidence is the shape of the scores, and their mean on the training scale, which is off by
the laboratory's offset. The posterior is worked out on a grid.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logit, softmax

from ..base.arrays import Array

SEPARATION_SD = 0.4
"""The standard deviation of the separation's prior, as a multiple of its centre, the separation in training."""
MOST_SEPARATION = 8.0
"""The cap on training's separation, in standard deviations. More says nothing of another laboratory."""
MOST_EVIDENCE = 50
"""Scores are never quite normal, so the shape of any number of them counts as that of fewer than this many."""
PRIOR_SAMPLES = 8
"""Half of the share's prior lies about the training share, as after this many samples. The other half is Jeffreys's."""
SUPPORT = 3.0
"""The limits hold each share whose log likelihood is within this of the greatest. A normal one would need 1.92."""
RARE = 0.2
"""As either side's share falls from this to 0, the cut moves toward that side by up to one standard deviation."""

# Cells of equal probability under Jeffreys's prior, which are finest near 0 and 1.
_EDGES = np.sin(np.linspace(0, np.pi / 2, 61)) ** 2
_SHARES = (_EDGES[1:, None] + _EDGES[:-1, None]) / 2


class Trained(NamedTuple):
    """A class and the rest, by their held-out scores in training."""

    n_samples: int
    share: float
    middle: float
    """Midway between the two means."""
    distance: float
    spread: float


class Posterior(NamedTuple):
    """What `infer` finds of a class."""

    share: float
    """The median."""
    likely: tuple[float, float]
    """The middle third of the share's distribution."""
    limits: tuple[float, float]
    """The shares that the scores do not rule out, whatever the prior."""
    slope: float
    """The log odds of the class for each unit of score."""
    middle: float
    """The score midway between the class and the rest."""
    cut: float
    """The score above which to predict the class: the middle, moved toward a side that is probably `RARE`."""


def infer(
    scores: Array, trained: Trained, level: float, level_error: float, labels: Array, share: float | None = None
) -> Posterior:
    """The posterior, from scores that any constant may have been added to.

    `level` is their mean on the training scale, and `level_error` the standard deviation of the laboratory's offset in
    it. `labels` are 1 for the class, 0 for the rest and -1 if unknown. A given `share` is taken as known.
    """
    n_samples, size = len(scores), max(float(scores.std()), 1e-12)
    shares = _SHARES if share is None else np.array([[share]])
    separations, logs = _separations(trained)
    # A row for each share and a column for each separation. The spread within classes is what is left of the variance.
    spreads = 1 / np.sqrt(1 + shares * (1 - shares) * separations**2)
    logs = logs + _shape_log_likelihood((scores - scores.mean()) / size, labels, shares, separations, spreads)
    # Training itself knew the scores' mean and the intercept only so well.
    variance = (
        level_error**2 + trained.spread**2 * (1 / n_samples + 1 / trained.n_samples) + _sampling_variance(trained) / 4
    )
    expected = (shares - 0.5) * separations * spreads * size
    logs -= (level - trained.middle - expected) ** 2 / variance / 2

    # The cut treats the classes alike, so its prior does not lean toward the training share.
    even = softmax(logs)
    middle = scores.mean() - (even * expected).sum()
    sides = np.maximum(1 - shares / RARE, 0) - np.maximum(1 - (1 - shares) / RARE, 0)
    cut = middle + (even * sides * spreads).sum() * size
    leaning = PRIOR_SAMPLES * (trained.share * np.log(shares) + (1 - trained.share) * np.log1p(-shares))
    weights = softmax(logs + np.log(softmax(leaning) + 1 / len(shares)))
    # Doubt about the intercept flattens the probabilities (MacKay 1992).
    intercepts = logit(shares) + (shares - 0.5) * separations**2
    intercept_variance = (weights * (intercepts - (weights * intercepts).sum()) ** 2).sum()
    slope = (weights * separations / spreads).sum() / size / np.sqrt(1 + np.pi / 8 * intercept_variance)
    if share is not None:
        return Posterior(share, (share, share), (share, share), slope, middle, cut)
    low, median, high = np.interp([1 / 3, 1 / 2, 2 / 3], np.r_[0, weights.sum(axis=1).cumsum()], _EDGES).tolist()
    support = even.sum(axis=1)
    cells = np.flatnonzero(support >= support.max() * np.exp(-SUPPORT))
    margin = 1 / n_samples
    limits = max(float(_EDGES[cells[0]]) - margin, 0.0), min(float(_EDGES[cells[-1] + 1]) + margin, 1.0)
    return Posterior(median, (low, high), limits, slope, middle, cut)


def _sampling_variance(trained: Trained) -> float:
    """The sampling variance of training's separation, and equally of its log odds of the class."""
    return 1 / max(trained.n_samples * trained.share * (1 - trained.share), 1)


def _separations(trained: Trained) -> tuple[Array, Array]:
    """A grid of distances between the two means, in standard deviations, and its log prior."""
    usual = np.clip(trained.distance / max(trained.spread, 1e-300), 0, MOST_SEPARATION)
    deviation = np.sqrt((SEPARATION_SD * usual) ** 2 + _sampling_variance(trained))
    grid = (np.arange(24) + 0.5) / 24 * (usual + 3 * deviation)
    return grid, -(((grid - usual) / deviation) ** 2) / 2


def _shape_log_likelihood(standard: Array, labels: Array, shares: Array, separations: Array, spreads: Array) -> Array:
    """The log likelihood of scores with mean 0 and variance 1."""
    n_samples = len(standard)
    # Evenly spaced ranks stand for a large cohort.
    count = min(n_samples, 2 * MOST_EVIDENCE)
    rows = np.lexsort((standard, labels))[((np.arange(count) + 0.5) * n_samples / count).astype(int)]
    standard, labels = standard[rows], labels[rows]
    rest = standard / spreads[..., None] + (shares * separations)[..., None]
    of_rest = np.where(labels == 1, -np.inf, np.log1p(-shares)[..., None] - rest**2 / 2)
    of_class = np.where(labels == 0, -np.inf, np.log(shares)[..., None] - (rest - separations[:, None]) ** 2 / 2)
    each = np.logaddexp(of_rest, of_class).mean(axis=2) - np.log(spreads)
    return np.asarray(each / (1 / n_samples + 1 / MOST_EVIDENCE))
