"""The base class of assays, through which alone the core deals with the kind of data."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from ..base.arrays import Array, as_floats, column_means, gather, varies
from ..base.columns import cells_of
from ..base.deferred import Deferring
from ..base.errors import GenoframeError, listing
from ..base.outputs import Output
from ..base.protocols import Units, Weights
from ..base.registry import current_registry
from ..data.dataset import Dataset
from ..io.ids import match_rest, positions
from ..io.names import respelled
from ..matrix.protocol import Matrix
from ..stats.metrics import Metric
from ..stats.prediction import HeldOut
from .records import Admission, Matched, Shift, TrainingRegion, TrainingSet


class Assay(Deferring):
    """The base class of kinds of data: how they are matched, checked, admitted and adapted to.

    Every member has a default that suits plain measurements, so a subclass overrides only what is particular to its
    data. It takes no arguments. What `fit` stores in attributes that end in an underscore is saved with a model, as for
    any `Saveable`.

    Attributes
    ----------
    kind : {"expression", "genotypes"}
        How its values are stored: as measurements, or as allele counts. A recipe that is the default for the kind also
        serves an assay that no recipe claims.
    plural, singular : str
        What its features are called, such as "taxa" and "taxon".
    remedy : str
        What a user can do when two files share too few features, as a sentence.
    is_heritable : bool
        Whether the features are inherited, so that their part of a prediction is a genetic value. A pedigree can then
        be used, and new samples may lack the covariates.
    has_whole_values : bool
        Whether the values are a few whole numbers, or near them. A training sample is then recognised by those, and
        otherwise by the order of its features.
    copy_distance : float
        The squared distance within which two samples are copies, as a share of that between typical samples.
    has_replicates : bool
        Whether a sample that is measured twice differs by noise, so that replicates are looked for besides copies.
    has_sample_effects : bool
        Whether samples still differ in overall level after the `transformer`. `auto-normalize` then normalises them, as
        it does log expression.
    has_detection_limit : bool
        Whether missing values lie below the limit of detection, unless the values are log ratios. Otherwise their
        pattern must show it.
    may_be_flat : bool
        Whether a true sample can have one value for every feature, as a tumour with no mutation does. Otherwise such a
        sample has failed, and is not trained on.

    Examples
    --------
    >>> class Cytometry(gf.Assay):
    ...     plural = "populations"
    ...
    ...     def admit(self, matched, features, weights, shares):
    ...         reasons = ["it has a negative share" if row.min() < 0 else None for row in matched.X]
    ...         return gf.Admission(matched.X, reasons)
    """

    kind: ClassVar[str] = "expression"
    plural: ClassVar[str] = "features"
    singular: ClassVar[str] = "feature"
    remedy: ClassVar[str] = "If they measure the same things, make their ids agree."
    is_heritable: ClassVar[bool] = False
    has_whole_values: ClassVar[bool] = False
    copy_distance: ClassVar[float] = 0.05
    has_replicates: ClassVar[bool] = True
    has_sample_effects: ClassVar[bool] = False
    has_detection_limit: ClassVar[bool] = False
    may_be_flat: ClassVar[bool] = False

    # Its data

    @classmethod
    def recognises(cls, data: Dataset) -> bool | str:
        """Tell whether data are of this assay, when the user has not said.

        Parameters
        ----------
        data : Dataset
            Data of this assay's `kind`.

        Returns
        -------
        bool or str
            False by default. Claim data only on evidence, such as the form of their ids. A text claims them too, and is
            shown as that evidence: it reads on from "because".
        """
        return False

    @classmethod
    def tidied(cls, data: Dataset, rank: str | None = None, expected: pa.Table | None = None) -> Dataset:
        """Choose the features to use, where a table holds the same measurements at several levels. `gf.read` calls it.

        Parameters
        ----------
        data : Dataset
            Data of this assay, which may be tidy already.
        rank : str, optional
            The level that the user asked for. Without it, report the choice with `gf.decide`.
        expected : pyarrow.Table, optional
            The features of a model that the data are read for.

        Returns
        -------
        Dataset
            By default, `data`.

        Raises
        ------
        GenoframeError
            If the data have no such rank.
        """
        if rank is not None:
            raise GenoframeError(f"Data of the assay {data.assay} have no ranks. Leave out --rank, or check --assay.")
        return data

    def counted(self, count: int) -> str:
        """Write a number of features in this assay's words.

        Parameters
        ----------
        count : int
            How many there are.

        Returns
        -------
        str
            Such as "1,200 taxa".
        """
        return f"{count:,} {self.singular if count == 1 else self.plural}"

    def scale(self, data: Dataset) -> str:
        """Name the scale of the values, for `genoframe inspect`.

        Parameters
        ----------
        data : Dataset
            Data of this assay.

        Returns
        -------
        str
            A few words, such as "relative abundances".
        """
        return "as measured"

    def guessed_scale(self, data: Dataset) -> str | None:
        """Say which value of the setting `scale` the data call for. A run decides on it once, and its plan states it.

        Parameters
        ----------
        data : Dataset
            Data of this assay.

        Returns
        -------
        str or None
            Such as "log". None, the default, if there is nothing to guess.
        """
        return None

    def transformer(self) -> Any:
        """Make the step that brings the values to a scale on which they can be learned from.

        `auto-normalize` fits it in every fold, in place of its own logarithms and normalisation, and then corrects for
        any batches. So it serves every recipe that starts with that step. Its `fit` may name `features`, `cohort` and
        `scale`, the run's setting; and its `method` gives the words for the report.

        Returns
        -------
        estimator or None
            An unfitted, registered transformer that keeps the columns. None leaves the choice to `auto-normalize`.
        """
        return None

    def arranged(self, pipeline: Any) -> Any:
        """Give the pipeline that a run fits in place of the one that was asked for, as several assays need.

        Parameters
        ----------
        pipeline : Pipeline
            Unfitted, with only the steps that the outcome needs. Do not change it.

        Returns
        -------
        Pipeline
            By default, the same.
        """
        return pipeline

    # Matching

    def locate(self, wanted: pa.Table, offered: pa.Table) -> tuple[Array, list[str]]:
        """Find features in another table. The default goes by id, and allows for the ways in which R respells ids.

        Parameters
        ----------
        wanted, offered : pyarrow.Table
            Feature tables.

        Returns
        -------
        columns : ndarray of int
            Each wanted feature's position among those offered, or -1.
        notes : list of str
            What to tell the user.
        """
        return self.located_by(respelled, wanted, offered)

    def located_by(self, key: Callable[[str], str], wanted: pa.Table, offered: pa.Table) -> tuple[Array, list[str]]:
        """Find features by id, and the rest by another spelling. Use it in `locate`.

        Parameters
        ----------
        key : callable
            Turns every spelling of an id into the same text. Ids of one table that share it are not matched by it.
        wanted, offered : pyarrow.Table
            Feature tables.

        Returns
        -------
        tuple of (ndarray of int, list of str)
            As for `locate`.
        """
        if wanted["feature_id"].equals(offered["feature_id"]):
            return np.arange(len(wanted)), []
        ids, offered_ids = cells_of(wanted, "feature_id"), cells_of(offered, "feature_id")
        columns = positions(ids, offered_ids)
        loose = match_rest(columns, ids, offered_ids, key)
        if not loose:
            return columns, []
        count = self.counted(len(loose))
        example = f"'{offered_ids[columns[loose[0]]]}' to '{ids[loose[0]]}'"
        return columns, [f"Matched {count} by another spelling of the id, such as {example}."]

    def match(self, data: Dataset, features: pa.Table) -> Matched:
        """Put a Dataset's values in the order of other features. The default has NaN for those that `locate` lacks.

        Parameters
        ----------
        data : Dataset
            The new samples. They may have been read as another assay.
        features : pyarrow.Table
            The wanted features, such as a model's.

        Returns
        -------
        Matched
            The values, and which features are present.
        """
        columns, notes = self.locate(features, data.features)
        present = columns >= 0
        X = data.X
        if not np.array_equal(columns, np.arange(X.shape[1])):
            X = gather(X, np.arange(len(X)), np.maximum(columns, 0))
        X = as_floats(X)
        if not present.all():
            X[:, ~present] = np.nan
        return Matched(X, present, tuple(notes), self.remedy)

    def common(self, data: Dataset, other: Dataset) -> Dataset:
        """Keep the features that another Dataset also measures, for `gf.common_with` and `gf.concat`.

        Parameters
        ----------
        data : Dataset
            The data to restrict.
        other : Dataset
            The other data.

        Returns
        -------
        Dataset
            The samples of `data`. By default, with the features that `locate` finds.

        Raises
        ------
        GenoframeError
            If the two share no feature.
        """
        is_common = self.locate(data.features, other.features)[0] >= 0
        if not is_common.any():
            raise GenoframeError(
                f"The two data sets share no feature: one has {listing(data.feature_ids, 3)}, and the other "
                f"{listing(other.feature_ids, 3)}. {self.remedy}"
            )
        if is_common.all():
            return data
        common = data.take(features=is_common)
        note = f"Kept the {is_common.sum():,} of {self.counted(data.shape[1])} that both data sets measure."
        return common.described(common.samples, common.features, [*data.notes, note])

    def pool(self, cohorts: Mapping[str, Dataset], features: pa.Table) -> dict[str, Matched]:
        """Put the values of several cohorts in one order and coding, for `gf.concat`.

        Parameters
        ----------
        cohorts : mapping of str to Dataset
            The cohorts by name.
        features : pyarrow.Table
            The features that they have in common.

        Returns
        -------
        dict of str to Matched
            By default, what `match` gives for each.
        """
        return {name: self.match(data, features) for name, data in cohorts.items()}

    # The checks before fitting

    def profiles(self, matrix: Matrix, count: int, cohorts: Collection[Array], scale: str | None) -> Array:
        """Give the values by which samples are compared, to find those that are not independent.

        Parameters
        ----------
        matrix : Matrix of shape (n_samples, n_features)
            The study's samples, as measured.
        count : int
            The most features to read.
        cohorts : collection of ndarray
            The rows of each cohort. Empty if the run has none.
        scale : str or None
            The run's setting `scale`.

        Returns
        -------
        ndarray of float32 of shape (n_samples, n_compared)
            Centred columns that vary, with NaN for missing values. By default, evenly spaced ones as they are.
        """
        step = -(-matrix.shape[1] // count)
        values = as_floats(matrix.take(columns=slice(None, None, step)).to_array()).astype(np.float32, copy=False)
        values = values[:, varies(values)]
        values -= column_means(values)
        return values

    def donors(self, profiles: Array) -> Array | None:
        """Find sets of samples from one source, such as the cells of a donor. Each is kept on one side of every split.

        Parameters
        ----------
        profiles : ndarray of shape (n_samples, n_compared)
            From `profiles`, less the mean of any batch or cohort.

        Returns
        -------
        ndarray of int of shape (n_samples,) or None
            A code for each sample. None, the default, if there are no such sets.
        """
        return None

    def families(self, profiles: Array, features: pa.Table) -> Array | None:
        """Find sets of relatives. A run scores within them, or holds them out whole.

        Parameters
        ----------
        profiles : ndarray of shape (n_samples, n_compared)
            From `profiles`.
        features : pyarrow.Table
            All the features of the data.

        Returns
        -------
        ndarray of int of shape (n_samples,) or None
            A code for each sample. None, the default, if there are no relatives.
        """
        return None

    def technical_measures(self, values: Array, scale: str | None) -> Iterable[tuple[str, Array, bool]]:
        """Give the measures of a sample's quality that are tested as confounders, besides its missingness.

        Parameters
        ----------
        values : ndarray of shape (n_samples, n_some_features)
            Floats, as measured, of one cohort.
        scale : str or None
            The run's setting `scale`.

        Returns
        -------
        iterable of (str, ndarray, bool)
            For each: its name within a sentence, a matrix like `values` whose row means it is, and whether
            normalisation removes it. By default there are none.
        """
        return ()

    def may_equal_outcome(self, features: pa.Table) -> bool:
        """Tell whether a true feature can match the outcome exactly, as the marker of a Mendelian trait does.

        Parameters
        ----------
        features : pyarrow.Table
            The features of the data.

        Returns
        -------
        bool
            With False, the default, such a feature is left out as a copy of the outcome.
        """
        return False

    def contradicted_parents(
        self, parents: Mapping[str, tuple[str | None, str | None]], matrix: Matrix, ids: list[str]
    ) -> list[tuple[str, int, float]]:
        """Check a pedigree against the values. Only an assay that `is_heritable` is asked.

        Parameters
        ----------
        parents : mapping of str to (str or None, str or None)
            Each individual's sire and dam.
        matrix : Matrix of shape (n_samples, n_features)
            The values.
        ids : list of str
            The id of each row.

        Returns
        -------
        list of (str, int, float)
            For each link that cannot be true: the child, 0 for its sire or 1 for its dam, and the share of features in
            conflict. By default there are none.
        """
        return []

    # What a model keeps

    def fit(self, training: TrainingSet) -> None:
        """Learn what the other methods need from the training samples. The default keeps means and variances.

        It is called in every fold, so put off with `defer` whatever only a finished model needs. Keep only summaries
        from which no sample can be worked out.

        Parameters
        ----------
        training : TrainingSet
            The samples of this fit.
        """
        self.moments_: tuple[Array, Array] | None
        self.defer("moments_", partial(_means_and_variances, training.matrix))

    def units(self) -> Units | None:
        """Describe the values as measured, for the formula of a model that does not transform them.

        Returns
        -------
        Units or None
            The training means and variances, or None if they are not kept.
        """
        return self.moments_ and Units("value", *self.moments_)

    def typical(self, n_features: int, prepare: Callable[[Array], Array]) -> Array:
        """Give the typical training sample, from which explanations start.

        Parameters
        ----------
        n_features : int
            The number of the model's features.
        prepare : callable
            Turns one sample's measured values into prepared ones.

        Returns
        -------
        ndarray of shape (n_features,)
            Its prepared values. By default, those of the means in `units`.
        """
        units = self.units()
        return prepare(units.means if units else np.full(n_features, np.nan))

    def effects(self) -> tuple[Array, Array] | None:
        """Give the training effects of the model's features, which `validate` looks for in each cohort.

        Returns
        -------
        tuple of (ndarray, ndarray) or None
            The features' positions, the weightiest first, and for each a row of correlations with the outcome's
            residuals. None, the default, if they are not kept.
        """
        return None

    # New samples

    def admit(self, matched: Matched, features: pa.Table, weights: Weights, shares: Array) -> Admission:
        """Refuse the new samples that the model cannot be trusted on, and impute what this assay can.

        The core then refuses those with too many missing values, and asks the steps. Each sample's treatment must not
        depend on the others.

        Parameters
        ----------
        matched : Matched
            The samples, from `match`. In a fold, `X` may be a lazy `Matrix` of genotype calls.
        features : pyarrow.Table
            The model's features.
        weights : Weights
            The model's weights on them.
        shares : ndarray of shape (n_features,)
            Each one's share of the total weight.

        Returns
        -------
        Admission
            By default, the samples as they are, with none refused.
        """
        return Admission(matched.X, [None] * len(matched.X))

    def discounted(self, details: dict[str, Array], admission: Admission) -> dict[str, Array]:
        """Correct the predictor's further columns for what was imputed.

        Parameters
        ----------
        details : dict of str to ndarray
            What the predictor's `predict_details` gave.
        admission : Admission
            What `admit` gave for the same samples.

        Returns
        -------
        dict of str to ndarray
            The same columns. By default they are unchanged.
        """
        return details

    def region(self) -> TrainingRegion | None:
        """Say where the training samples lie. Only an assay that `can_adapt` is asked.

        Returns
        -------
        TrainingRegion or None
            A classifier is less certain of samples outside it. None, the default, leaves it as it is.
        """
        return None

    # Another laboratory

    @property
    def can_adapt(self) -> bool:
        """Whether this fitted assay can `adapt`. False by default."""
        return False

    def adapt(self, X: Array, prepared: Array, is_unbridged: bool) -> Shift:
        """Find how a laboratory's values differ from the training samples'. The core then corrects the scores.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)
            Ten or more of its samples, as measured.
        prepared : ndarray of shape (n_samples, n_features)
            The same after the pipeline's normalisation and imputation.
        is_unbridged : bool
            Whether the steps would refuse most of them as another kind of values.

        Returns
        -------
        Shift
            With a copy of this assay for that laboratory.
        """
        raise NotImplementedError

    def aligned(self, prepared: Array, X: Array) -> Array:
        """Move samples onto the training scale. It is asked only of the copy that `adapt` made.

        Parameters
        ----------
        prepared : ndarray of shape (n_samples, n_features)
            Their prepared values.
        X : ndarray of shape (n_samples, n_features)
            Their values as measured, which show what was missing.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Each feature shifted and scaled.
        """
        raise NotImplementedError

    # The report

    def measures(
        self, rounds: list[HeldOut], net: Callable[[], list[HeldOut]], heritability: float, top_fraction: float
    ) -> list[tuple[Metric, list[HeldOut]]]:
        """Give further measures of a cross-validated regression, by which this assay's users judge it.

        Parameters
        ----------
        rounds : list of HeldOut
            The held-out predictions of each repeat.
        net : callable
            Gives the same, adjusted for any covariates and periods.
        heritability : float
            The folds' mean estimate, or NaN.
        top_fraction : float
            The run's setting of that name.

        Returns
        -------
        list of (Metric, list of HeldOut)
            Each measure with the predictions that it is computed from. By default there are none.
        """
        return []

    def outputs(self, features: pa.Table, weights: Weights) -> Iterable[Output]:
        """Give figures, tables or notes to stand beside the signature.

        Parameters
        ----------
        features : pyarrow.Table
            The model's features.
        weights : Weights
            The model's weights on them.

        Returns
        -------
        iterable of Output
            By default, none.
        """
        return ()


def _means_and_variances(matrix: Matrix) -> tuple[Array, Array]:
    moments = matrix.moments()
    return moments.means, moments.variances


def assay_named(name: str) -> Assay:
    """A new, unfitted instance of a registered assay."""
    record = current_registry().get(name, "assay")
    assay = record.call()
    if not isinstance(assay, Assay):
        raise GenoframeError(f"The assay '{name}' of {record.origin} is not a subclass of gf.Assay.")
    return assay


def registered_name(assay: Assay) -> str:
    """The name under which an assay is registered, or else that of its class."""
    record = current_registry().record_of(assay)
    return record.name if record else type(assay).__name__
