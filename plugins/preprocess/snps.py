"""Quality filters for SNPs."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

import genoframe as gf

from ..shared.ploidy import stated_ploidy


class GenotypeFilter(gf.Selector):
    """Drops SNPs with a low minor allele frequency or a low call rate in the training samples.

    A marker with only two neighbouring values (0/1 or 1/2) may be a presence marker, or a SNP that lacks one
    homozygote. The data are read as presence markers only if no column holds both 0 and 2. Dosages may have any ploidy.
    If there are negative values, or the values are not allele counts, only the call rate applies.

    Parameters
    ----------
    min_maf : float, default 0.01
        The lowest minor allele frequency that is kept, from 0 to 0.5.
    min_call_rate : float, default 0.8
        The lowest fraction of samples with a known genotype that is kept.

    Attributes
    ----------
    support_ : ndarray of bool, shape (n_features,)
        Which features are kept.
    frequencies_, call_rates_ : ndarray of shape (n_features,)
        Each SNP's minor allele frequency and call rate.

    Examples
    --------
    >>> calls = [[0, 0, 1], [1, 0, float("nan")], [2, 0, 0], [1, 0, 2]]
    >>> gf.create("genotype-filter").fit(calls).support_.tolist()
    [True, False, False]
    """

    label_free = True
    takes_genotypes = True
    takes_gaps = True
    takes_matrix = True

    def __init__(self, min_maf: float = 0.01, min_call_rate: float = 0.8) -> None:
        self.min_maf = min_maf
        self.min_call_rate = min_call_rate

    def fit(self, X: Any, y: Any = None, features: Any = None, records: gf.Records | None = None) -> Self:
        gf.check_number("min_maf", self.min_maf, 0, 0.5)
        gf.check_number("min_call_rate", self.min_call_rate, 0, 1)
        X = self.training_input(X)
        known, means, _, low, high = gf.as_matrix(X).moments()
        sums = (known * means).round(6)
        low, high = np.nan_to_num(low, nan=np.inf), np.nan_to_num(high, nan=-np.inf)
        self.call_rates_ = known / len(X)
        if records and records.are_hybrids:
            # A hybrid's call needs those of both its parents, and the limit is for theirs.
            self.call_rates_ = np.sqrt(self.call_rates_)
        # The allele counts are whole numbers, so a SNP at the threshold falls alike under either coding.
        if (stated := stated_ploidy(features, X)) is not None:
            minor = np.minimum(sums, stated * known - sums) / stated
        elif low.min() < 0 or (high.max() > 2 and gf.detect_scale(X) != "dosages"):
            # These are no allele counts, so each gets a frequency of one half, which passes any limit.
            minor = known / 2
        elif high.max() > 2:
            ploidy = 2 * np.ceil(high.max() / 2)
            minor = np.minimum(sums, ploidy * known - sums) / ploidy
        elif (high - low).max() > 1:
            minor = np.minimum(sums, 2 * known - sums) / 2
        else:
            present = sums - known * (high > 1)
            minor = np.minimum(present, known - present)
        self.frequencies_ = minor / np.maximum(known, 1)
        self.support_ = (self.call_rates_ >= self.min_call_rate) & (self.frequencies_ >= self.min_maf)
        if not self.support_.any():
            raise gf.GenoframeError(
                f"No SNP has both a minor allele frequency of {self.min_maf:g} and a call rate of "
                f"{self.min_call_rate:g} in the training samples. Lower --min-maf or --min-call-rate."
            )
        return self

    def method(self) -> gf.Method:
        return gf.Method(
            f"Markers with a call rate under {self.min_call_rate:g} or a minor allele frequency under {self.min_maf:g} "
            f"were dropped, which left {self.support_.sum():,}."
        )

    def outputs(self) -> Iterator[gf.Output]:
        if not self.support_.all():
            poorly_called = int((self.call_rates_ < self.min_call_rate).sum())
            rare = int((~self.support_).sum()) - poorly_called
            yield gf.Note(
                f"Of {len(self.support_):,} SNPs, {poorly_called:,} were dropped for a call rate under "
                f"{self.min_call_rate:g} and {rare:,} for a minor allele frequency under {self.min_maf:g}."
            )
