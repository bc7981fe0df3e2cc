"""The covariance of the recorded individuals' breeding values: G from the markers, or with a pedigree, H.

H is that of Legarra et al. (2009). G is first scaled and shifted to match the pedigree relationships of the genotyped
(Christensen et al. 2012), and is not blended with them. No inverse of G is needed, and the marker effects give every
genotyped animal's value exactly. Of over 5,000 genotyped individuals with no record, only parents are used.
"""

from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

import genoframe as gf

from ..linear.calls import compact
from ..linear.relationship import column_products, relationships
from .observations import check_dimensions


class Kinship:
    """G is the centred genotypes' products over `scale`, and has a mean diagonal of 1.

    That gives the genetic variance of these samples, whether outbred or inbred, 0/1 or 0/1/2.
    """

    only_predicts = False
    """Whether the models on it test no SNP, so that a large one can do with a rough inverse."""

    def __init__(self, X: Any, means: gf.Array, n_jobs: int | None, progress: gf.Progress | None) -> None:
        self.X: Any = X if isinstance(X, gf.Matrix) else compact(X)
        self.means, self.n_jobs = means, n_jobs
        self.genomic = relationships(self.X, means, n_jobs, progress)
        self.scale = float(self.genomic.diagonal().mean(dtype=float))
        self.genomic /= self.scale
        self.matrix = self.genomic

    def spread(self, values: gf.Array) -> gf.Array:
        """The recorded individuals' expected values, from those of the genotyped."""
        return values

    def gather(self, weights: gf.Array) -> gf.Array:
        """The transpose of `spread`."""
        return weights

    def marker_effects(self, weights: gf.Array) -> gf.Array:
        """The SNP effects that give the genotyped the values `genomic @ weights`, for one row of weights or several."""
        return column_products(self.X, self.means, weights / self.scale, self.n_jobs)


class SingleStep(Kinship):
    """H of Legarra et al. (2009) and of Christensen and Lund (2010), with G put on the pedigree's base."""

    def __init__(
        self, X: gf.Array, means: gf.Array, records: gf.Records, n_jobs: int | None, progress: gf.Progress | None
    ) -> None:
        assert records.kin
        self.pedigree, self.genotyped, relatives, others = records.kin
        check_dimensions(len(self.genotyped) + len(others))
        super().__init__(np.concatenate([X, relatives]) if len(relatives) else X, means, n_jobs, progress)
        self.recorded = np.r_[self.genotyped[: len(X)], others]
        count = len(self.genotyped)
        A = self.pedigree.relationships(np.r_[self.genotyped, others])
        self.expected = A[:count, :count].copy()
        self._factor = cho_factor(A[:count, :count])
        # Christensen et al. (2012): a + b G has the mean diagonal and the mean of the genotyped's part of A.
        slope = (self.expected.diagonal().mean() - self.expected.mean()) / (1 - self.genomic.mean(dtype=float))
        self.genomic, self.scale = self.genomic * np.float64(slope), self.scale / slope
        self.base = max(self.expected.mean() - self.genomic.mean(), 0.0)
        self.n_samples = len(X)
        # The pedigree's regression of the ungenotyped on the genotyped.
        self.regression = cho_solve(self._factor, A[:count, count:]).T
        self.matrix = self.spread(self.spread(self.genomic + self.base).T)
        self.matrix[len(X) :, len(X) :] += A[count:, count:] - self.regression @ A[:count, count:]

    def spread(self, values: gf.Array) -> gf.Array:
        return np.concatenate([values[: self.n_samples], self.regression @ values])

    def gather(self, weights: gf.Array) -> gf.Array:
        gathered: gf.Array = self.regression.T @ weights[self.n_samples :]
        gathered[: self.n_samples] += weights[: self.n_samples]
        return gathered

    def of_everyone(self, weights: gf.Array, genotyped: gf.Array) -> gf.Array:
        """`H[:, recorded] @ weights` over the whole pedigree, but from these values of the genotyped."""
        through = cho_solve(self._factor, genotyped) - self.gather(weights)
        return self.pedigree.times(self.recorded, weights) + self.pedigree.times(self.genotyped, through)

    def reliabilities(self, root: gf.Array) -> gf.Array:
        """The reliability of everyone in the pedigree. `root @ root.T` is the genetic variance times P."""
        count = len(self.genotyped)
        explained = np.zeros(len(self.pedigree.ids))
        own = self.pedigree.diagonal.copy()
        for block in gf.blocks(root.shape[1], len(own)):
            values = self.of_everyone(root[:, block], (self.genomic + self.base) @ self.gather(root[:, block]))
            explained += (values**2).sum(axis=1)
        # The diagonal of H is that of A, plus what the markers change among the genotyped.
        excess = cho_solve(self._factor, cho_solve(self._factor, self.genomic + self.base - self.expected).T)
        for block in gf.blocks(count, len(own)):
            columns = self.pedigree.times(self.genotyped[block], np.eye(block.stop - block.start))
            own += (self.pedigree.times(self.genotyped, excess[:, block]) * columns).sum(axis=1)
        return np.asarray(np.clip(explained / np.maximum(own, 1e-12), 0, 1))

    @property
    def ungenotyped(self) -> gf.Array:
        """The places in the pedigree of all who have no genotypes here."""
        return np.setdiff1d(np.arange(len(self.pedigree.ids)), self.genotyped)


def kinship_of(
    X: gf.Array, means: gf.Array, records: gf.Records, n_jobs: int | None, progress: gf.Progress | None
) -> Kinship:
    """The single-step matrix H if the records have a pedigree, and otherwise the genomic matrix G."""
    check_dimensions(len(X))
    return SingleStep(X, means, records, n_jobs, progress) if records.kin else Kinship(X, means, n_jobs, progress)
