"""What the core and an assay hand to each other."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.outputs import Note
from ..matrix.protocol import Matrix


@dataclass(frozen=True)
class Matched:
    """A Dataset's values in the order of other features, as `gf.match_features` returns them.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_wanted)
        The values, with NaN or `gf.MISSING_CALL` where a feature is absent. For expression this may be the Dataset's
        own matrix, so do not write to it.
    present : ndarray of bool, shape (n_wanted,)
        Whether the Dataset has each wanted feature.
    notes : tuple of str, optional
        How features were matched, and which SNPs were recoded or left out.
    remedy : str, optional
        Sentences on why features may be absent and what to do, for the error that too many are.
    """

    X: Array
    present: Array
    notes: tuple[str, ...] = ()
    remedy: str = ""


@dataclass(frozen=True)
class TrainingSet:
    """The samples of one fit, in a fold or for the final model, as `Assay.fit` is given them.

    Parameters
    ----------
    matrix : Matrix of shape (n_samples, n_features)
        Their values as measured.
    features : pyarrow.Table
        A row for each feature.
    prepared : ndarray or Matrix of shape (n_samples, n_features)
        Their values after the pipeline's normalisation and imputation.
    shares : ndarray of shape (n_features,)
        Each prepared feature's share of the fitted model's weight.
    reads_whole_sample : bool
        Whether the model also reads features that carry no weight.
    residuals : ndarray or None
        The outcome less its mean, with a row per sample. None for several traits.
    classes : ndarray of int of shape (n_samples,)
        Each sample's class, from 0. All are 0 for an outcome that has no classes.
    n_jobs : int
        The number of threads that may be used.
    """

    matrix: Matrix
    features: pa.Table
    prepared: Any
    shares: Array
    reads_whole_sample: bool
    residuals: Array | None
    classes: Array
    n_jobs: int


@dataclass(frozen=True)
class Admission:
    """What `Assay.admit` makes of new samples.

    Parameters
    ----------
    X : ndarray or Matrix of shape (n_samples, n_features)
        Their values, after any imputation.
    reasons : list of str or None
        For each sample, why it must be a no-call, or None. A reason reads on from "because", as "it has no reads" does.
    notes : list of Note, optional
        What to tell the user.
    kept : ndarray of shape (n_samples,), optional
        From an assay that imputes absent features: the share of the score's variance that each sample's own values
        account for. Without it, absent features may carry at most a tenth of the model's weight.
    """

    X: Any
    reasons: list[str | None]
    notes: list[Note] = field(default_factory=list)
    kept: Array | None = None


@dataclass(frozen=True)
class Shift:
    """How a laboratory's values differ from the training samples', as `Assay.adapt` finds it.

    Parameters
    ----------
    assay : Assay
        A copy of the assay, whose `aligned` moves this laboratory's values onto the training scale.
    is_clear : bool
        Whether the values clearly differ.
    lost : ndarray of int
        The positions of the features that the laboratory does not measure.
    departures : ndarray of shape (n_features,)
        What `aligned` takes from each feature's mean, on the training scale. Outcomes or the laboratory caused it.
    distance : float
        The root mean square of those departures in standard deviations, by each feature's share of the model. The
        greater it is, the less the cohort's mean says of its outcomes. Infinite if the values were centred on it.
    """

    assay: Any
    is_clear: bool
    lost: Array
    departures: Array
    distance: float


class TrainingRegion(NamedTuple):
    """Where the training samples lie, by which a classifier is made less certain of samples that are far from it.

    Parameters
    ----------
    columns : ndarray of int of shape (k,)
        The positions of the features that are compared.
    means : ndarray of shape (k,)
        Their prepared values' means.
    profiles : ndarray of shape (n_classes, k)
        Each class's means, less those.
    weightings : ndarray of shape (n_weightings, k)
        Weights for the squared differences from a class, such that a usual sample's sum is at most 1.
    """

    columns: Array
    means: Array
    profiles: Array
    weightings: Array

    def distances(self, deviations: Array) -> Array:
        """Measure how far samples lie from the nearest class.

        Parameters
        ----------
        deviations : ndarray of shape (n_samples, k)
            Their values less `means`, with 0 for a missing one.

        Returns
        -------
        ndarray of shape (n_samples, n_weightings)
            The weighted sums of squares.
        """
        distances = [
            deviations**2 @ weights[:, None] - deviations @ (2 * self.profiles * weights).T + self.profiles**2 @ weights
            for weights in self.weightings
        ]
        return np.asarray(np.min(distances, axis=2).T)
