"""The keyword `records`: all that was measured on the training samples and their relatives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..base.arrays import Array
from ..data.pedigree import Pedigree


class Kin(NamedTuple):
    """Places in a pedigree."""

    pedigree: Pedigree
    genotyped: Array
    """Those of the rows of the training matrix, and then of the rows of `X`."""
    X: Array
    """The genotypes of relatives who have no record, as the steps before have left them."""
    ungenotyped: Array
    """Those of the individuals who have records and no genotypes."""


@dataclass(frozen=True)
class Records:
    """A predictor whose `fit` names `records` gets these, beside each sample's adjusted mean as `y`.

    Every array has an entry per record.
    """

    n_samples: int
    """The rows of the training matrix."""
    individuals: Array
    """The row of the training matrix. From `n_samples` on, it counts through `kin.ungenotyped`."""
    y: Array
    """As measured; or a column for each of several traits, with NaN."""
    weights: Array
    covariates: Array
    """Coded like the keyword `covariates`."""
    nuisance: Any = None
    """A sparse matrix of fixed effects that no prediction includes: environments, and covariates of the record."""
    environments: Array | None = None
    random: Mapping[str, Array] = field(default_factory=dict)
    """The levels of each further random effect, as codes, with -1 for none."""
    kin: Kin | None = None

    def where(self, kept: Array) -> Self:
        """The records in a mask."""
        arrays = {
            name: getattr(self, name)[kept]
            for name in ("individuals", "y", "weights", "covariates", "nuisance", "environments")
            if getattr(self, name) is not None
        }
        return replace(self, **arrays, random={name: codes[kept] for name, codes in self.random.items()})

    def of_samples(self, rows: Array) -> Self:
        """Those of some rows of the training matrix, and of the ungenotyped."""
        n_others = len(self.kin.ungenotyped) if self.kin else 0
        places = np.r_[np.full(self.n_samples, -1), len(rows) + np.arange(n_others)]
        places[rows] = np.arange(len(rows))
        kin = self.kin and self.kin._replace(
            genotyped=np.r_[self.kin.genotyped[rows], self.kin.genotyped[self.n_samples :]]
        )
        renumbered = replace(self, n_samples=len(rows), individuals=places[self.individuals], kin=kin)
        return renumbered.where(renumbered.individuals >= 0)
