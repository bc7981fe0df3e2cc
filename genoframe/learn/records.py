"""The keyword `records`: all that was measured on the training samples and their relatives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from ..base.arrays import Array
from ..data.pedigree import Pedigree
from ..stats.adjustment import replicated_weights
from ..stats.residual_variances import environment_weights


class Kin(NamedTuple):
    """A pedigree, and where the individuals of a fit stand in it.

    Parameters
    ----------
    pedigree : Pedigree
        The whole pedigree.
    genotyped : ndarray of int
        The pedigree positions of the rows of the training matrix, followed by those of the rows of `X`.
    X : ndarray of shape (n_relatives, n_features)
        The genotypes of relatives who have no record, as transformed by the earlier steps.
    ungenotyped : ndarray of int
        The pedigree positions of the individuals who have records but no genotypes.
    """

    pedigree: Pedigree
    genotyped: Array
    X: Array
    ungenotyped: Array


@dataclass(frozen=True)
class Records:
    """The phenotype records behind the training samples, for mixed models.

    An individual may have several records, such as one for each plot or year. A predictor whose `fit` names the keyword
    `records` gets them all, while its `y` holds one adjusted mean for each individual.

    Parameters
    ----------
    n_samples : int
        The number of rows of the training matrix.
    individuals : ndarray of int of shape (n_records,)
        Each record's row of the training matrix. The value `n_samples + i` stands for `kin.ungenotyped[i]`.
    y : ndarray of shape (n_records,) or (n_records, n_traits)
        The values as measured. With several traits, one that was not measured is NaN.
    weights : ndarray of shape (n_records,)
        Each record's weight.
    covariates : ndarray of shape (n_records, n_covariates)
        Coded like the keyword `covariates`.
    nuisance : sparse matrix of shape (n_records, n_effects), optional
        The design of the fixed effects that no prediction includes: environments, and covariates of the record.
    environments : ndarray of shape (n_records,), optional
        Each record's environment.
    random : mapping of str to ndarray, optional
        For each further random effect, the code of each record's level, or -1 for none.
    kin : Kin, optional
        With a pedigree, a named tuple of the `pedigree`; the genotypes `X` of relatives who have no record; the
        pedigree positions of the `genotyped` (the training rows, then those of `X`); and those of the `ungenotyped` who
        have records.
    are_hybrids : bool, default False
        Whether the samples are crosses of lines, in which dominance is to be expected.
    """

    n_samples: int
    individuals: Array
    y: Array
    weights: Array
    covariates: Array
    nuisance: Any = None
    environments: Array | None = None
    random: Mapping[str, Array] = field(default_factory=dict)
    kin: Kin | None = None
    are_hybrids: bool = False

    def weighted_by_environment(
        self, fit: Callable[[Self], tuple[Array, Array, Array]] | None = None, values: Array | None = None
    ) -> Self:
        """Give each environment of one trait a residual variance of its own, by REML.

        The variances are drawn together where records are few, and are equal unless the data show otherwise.

        Parameters
        ----------
        fit : callable, optional
            Fits a model to records, and gives three arrays: each record's residual, 1 less its leverage, and its
            individual's value as the other records predict it. Its last call is with the records that are returned. By
            default individuals are independent random effects, which needs repeated records.
        values : ndarray of shape (n_records,), optional
            Without `fit`: the value of each record's individual, as other individuals predict it. With only two
            environments, nothing else tells a precise one from one that compresses the differences.

        Returns
        -------
        Records
            With each weight divided by its environment's relative variance. The mean weight stays the same.
        """
        if fit is None:
            nuisance = sparse.csr_array((len(self.y), 0)) if self.nuisance is None else self.nuisance
            weights = replicated_weights(
                self.y, self.individuals, self.weights, nuisance, self.covariates, self.environments, values
            )
        else:
            places = np.zeros(len(self.y)) if self.environments is None else self.environments
            weights = environment_weights(self.y, places, self.weights, lambda one: fit(replace(self, weights=one)))
        return replace(self, weights=weights)

    def where(self, kept: Array) -> Self:
        """Keep some of the records.

        Parameters
        ----------
        kept : ndarray of bool of shape (n_records,)
            Which records to keep.

        Returns
        -------
        Records
            Those records. The individuals keep their numbers.
        """
        arrays = {
            name: getattr(self, name)[kept]
            for name in ("individuals", "y", "weights", "covariates", "nuisance", "environments")
            if getattr(self, name) is not None
        }
        return replace(self, **arrays, random={name: codes[kept] for name, codes in self.random.items()})

    def of_samples(self, rows: Array) -> Self:
        """Keep the records of some training samples, as for an inner fold.

        Parameters
        ----------
        rows : ndarray of int
            Rows of the training matrix.

        Returns
        -------
        Records
            Their records and those of ungenotyped individuals, renumbered to match `X[rows]`.
        """
        n_others = len(self.kin.ungenotyped) if self.kin else 0
        places = np.r_[np.full(self.n_samples, -1), len(rows) + np.arange(n_others)]
        places[rows] = np.arange(len(rows))
        kin = self.kin and self.kin._replace(
            genotyped=np.r_[self.kin.genotyped[rows], self.kin.genotyped[self.n_samples :]]
        )
        renumbered = replace(self, n_samples=len(rows), individuals=places[self.individuals], kin=kin)
        return renumbered.where(renumbered.individuals >= 0)
