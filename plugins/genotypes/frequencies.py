"""Tells from allele frequencies which allele a file counts, where the names of the alleles cannot.

A/T and C/G SNPs are expected to be on the other strand as often as the rest are, and markers with no named alleles to
count the same allele as in training. Frequencies overrule that if they clearly mirror the training ones, by a
beta-binomial likelihood that allows for drift and linkage. To recode only some SNPs takes ten samples, whose other
frequencies fit closely. A SNP whose coding stays under 90% certain is treated as absent. This is the one rule of
matching that looks at the new samples together.
"""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy.special import betaln, expit

import genoframe as gf

from ..shared.ploidy import stated_ploidy

PLOIDIES = (1, 2, 4, 6, 8)
DRIFTS = (0.005, 0.02, 0.08, 0.25)
"""Fst between the two sets of samples: from one population to a single family, or another breed."""
SHARES = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98, 1])
# The log likelihood ratio that overrules what is otherwise expected. Sampling alone all but never reaches it.
CLEAR = 8.0
SURE = 0.9
FEWEST_FOR_A_PART = 10
"""Samples that can show that only some markers are mirrored."""
MOST_MARKERS = 5000


def coding_of(matrix: gf.Matrix, features: pa.Table) -> tuple[int, int]:
    """The values for no copy of an allele and for all. 0 and 1 alone mean absent or present, unless it is named."""
    if (ploidy := stated_ploidy(features, matrix)) is not None:
        return 0, int(ploidy.max())
    moments, named = matrix.moments(), "allele" in features.column_names
    if np.nanmin(moments.lows, initial=0) < 0:
        return -1, 1
    highest = np.nanmax(moments.highs, initial=0)
    for candidate in PLOIDIES:
        if highest <= candidate and (candidate > 1 or not named):
            return 0, candidate
    return 0, PLOIDIES[-1]


class Frequencies(NamedTuple):
    """The frequencies of the counted alleles in some samples, as a model keeps them.

    Parameters
    ----------
    shares : ndarray of float32
        Each marker's frequency, or one half where the samples cannot tell it from that.
    low : int
        The value of a sample with no copy of the allele: 0, or -1 for markers coded -1, 0 and 1.
    high : int
        The value of a sample with only that allele.
    redundancy : float
        How many linked markers say no more about a sample's coding than one would alone.
    """

    shares: gf.Array
    low: int
    high: int
    redundancy: float

    @classmethod
    def of(cls, matrix: gf.Matrix, features: pa.Table) -> Self:
        counts, means, *_ = matrix.moments()
        low, high = coding_of(matrix, features)
        shares = (means - low) / (high - low)
        shares = np.where(np.abs(shares - 0.5) > 1.25 / np.sqrt(np.maximum(counts, 1)), shares, 0.5)
        rows, step = np.arange(0, matrix.shape[0], 1 + matrix.shape[0] // 200), 1 + len(shares) // MOST_MARKERS
        some = matrix.take(rows, slice(None, None, step)).to_array()
        terms = gf.centred(some, gf.column_means(some), np.float32) * (shares[::step] - 0.5).astype(np.float32)
        redundancy = terms.sum(axis=1).var() / max(terms.var(axis=0).sum(), 1e-30)
        return cls(shares.astype(np.float32), low, high, float(max(redundancy, 1)))


def _log_likelihoods(shares: gf.Array, observed: gf.Array, sizes: gf.Array, drift: float) -> gf.Array:
    """The beta-binomial log likelihood of each observed frequency: a row as it is coded, and a row mirrored.

    Each sample counts as one draw, which suits inbred lines too.
    """
    expected = np.array([shares, 1 - shares]).clip(0.01, 0.99) * (1 / drift - 1)
    return np.asarray(
        betaln(expected + observed * sizes, expected[::-1] + (1 - observed) * sizes) - betaln(expected, expected[::-1])
    )


def mirrored(usual: Frequencies, X: gf.Array, doubtful: gf.Array, expected: float) -> gf.Array:
    """For each column in the mask `doubtful`, the probability that `X` counts the other allele than `usual` did.

    `expected` is the share of such columns that the alleles' names suggest. It holds unless clearly contradicted.
    """
    columns = np.flatnonzero(doubtful)
    some = gf.gather(X, np.arange(0, len(X), 1 + len(X) // 2000), columns)
    sizes = (~gf.is_missing(some)).sum(axis=0)
    observed = (gf.column_means(some) - usual.low) / (usual.high - usual.low)
    if observed.min() < 0 or observed.max() > 1 or np.ptp(observed) == 0:
        return np.full(len(columns), expected)
    shares, step = usual.shares[columns].astype(float), 1 + len(columns) // MOST_MARKERS
    priors = np.r_[expected, SHARES]
    with np.errstate(divide="ignore"):
        logs = np.log([1 - priors, priors])[:, :, None]
        by_drift = (_log_likelihoods(shares[::step], observed[::step], sizes[::step], drift) for drift in DRIFTS)
        fits = np.array([np.logaddexp(*(logs + both[:, None])).sum(axis=1) for both in by_drift])
        best = fits.max(axis=0) / usual.redundancy
        # In a large panel a few markers always misfit, so the evidence must also grow with their number.
        margin = CLEAR + 0.01 * np.count_nonzero(shares[::step] != 0.5) / usual.redundancy
        chosen = int(best.argmax()) if best.max() > best[0] + margin else 0
        if chosen and best[-1] > best[chosen] - margin and best[-1] > best[0] + margin:
            chosen = -1
        elif len(some) < FEWEST_FOR_A_PART or fits[:, chosen].argmax() >= len(DRIFTS) - 2:
            # Another family or breed also has some alleles at the opposite frequency, but the rest do not fit closely.
            chosen = 0
        odds = logs[:, chosen] + _log_likelihoods(shares, observed, sizes, DRIFTS[fits[:, chosen].argmax()])
    return np.asarray(expit(odds[1] - odds[0]))
