"""Applies a fitted model to new samples: matches their features, screens them, predicts, and adapts to them."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Note
from ..base.protocols import Unbridged
from ..base.threads import one_blas_thread
from ..data.dataset import Dataset
from ..data.frequencies import Frequencies
from ..data.matching import Matched, match_features
from ..matrix.dense import DenseMatrix
from ..outcomes.protocol import Outcome
from ..stats.prediction import Prediction
from ..study.roles import Roles
from . import admission
from .adaptation import FEWEST_SAMPLES, adapt_fit, given_prevalence
from .description import ModelDescription
from .linkage import Imputed, Linkage, impute
from .observed import observed, renamed
from .recognition import fingerprints, hashes_of, marks, recognised

logger = logging.getLogger(__name__)


def log(notes: list[Note]) -> None:
    """Log each note, as a warning if it is one."""
    for note in notes:
        logger.log(logging.WARNING if note.warning else logging.INFO, note.text)


def called_columns(outcome: Outcome, prediction: Prediction, called: Array) -> dict[str, pa.Array]:
    """A prediction as the columns that users see, with nulls for the no-calls."""
    rows = pa.array(np.arange(len(called)), mask=~called)
    return {name: pa.array(values).take(rows) for name, values in outcome.table(prediction).items()}


@dataclass(frozen=True)
class Scoring:
    """What `Model.score` returns: predictions, and their metrics if the samples have the outcome.

    Parameters
    ----------
    table : pyarrow.Table
        The table that `Model.predict` gives.
    notes : list of Note
        Remarks and warnings, such as on absent features, no-calls and samples that were not scored.
    n_called : int
        The number of samples that got a prediction.
    n_scored : int
        The number of samples on which the metrics were computed.
    metrics : dict of str to float
        Each metric by name. Empty if fewer than two samples could be scored.
    intervals : dict of str to (float, float)
        The 95% confidence interval of each metric.
    titles : dict of str to str
        The title of each metric, for display.
    is_fit : bool
        True if the scored samples are training samples, so that the metrics do not show how well the model predicts.
    """

    table: pa.Table
    notes: list[Note]
    n_called: int
    n_scored: int = 0
    metrics: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    is_fit: bool = False


@dataclass(frozen=True)
class Answers:
    """Predictions as a table and in the outcome's coding. `called` is False for the no-calls."""

    table: pa.Table
    notes: list[Note]
    prediction: Prediction
    called: Array


class FittedModel(ModelDescription):
    """A model that takes new samples. `gf.Model` adds what builds on its predictions: scores and explanations."""

    def predict(self, data: Dataset) -> pa.Table:
        """Predict new samples, each independently of the others.

        Features are matched by id, and extra ones are ignored. Notes on absent features and no-calls are logged.

        Parameters
        ----------
        data : Dataset
            The new samples, with any covariates that the model uses among their sample columns.

        Returns
        -------
        pyarrow.Table
            A row per sample, in the order of `data`, with `sample_id`, `prediction` and the outcome's further columns,
            such as `probability_<class>`. A sample that cannot be predicted is a no-call: its values are null, and an
            extra column, `no_call_reason`, says why.

        Raises
        ------
        GenoframeError
            If the data lack too much of the signature, or a covariate that the model needs.

        Examples
        --------
        >>> data = gf.read(gf.DEMO_DATA)
        >>> model = gf.train("signature", data.take(slice(0, 60)), target="label")
        >>> model.predict(data.take(slice(60, None))).column_names
        ['sample_id', 'prediction', 'probability_NEG', 'probability_BCR/ABL']
        """
        answers = self.answer(data)
        log(answers.notes)
        return answers.table

    def rank(self, data: Dataset) -> pa.Table:
        """Predict new samples and sort them, as for choosing selection candidates.

        Parameters
        ----------
        data : Dataset
            The candidates.

        Returns
        -------
        pyarrow.Table
            The table of `predict` with a column `rank`, the highest prediction first; for two classes, the highest
            probability of the positive class. No-calls come last. A genotype model with covariates ranks by an extra
            column, `genetic_value`: the prediction with the covariates at their training means. More than two classes
            have no order, so their table is sorted by id and has no `rank`.

        Examples
        --------
        >>> from genoframe.testing import simulate_genotypes
        >>> herd = simulate_genotypes(60, 100)
        >>> model = gf.train("gblup", herd.take(slice(0, 50)), target="value")
        >>> model.rank(herd.take(slice(50, None)))["rank"].to_pylist()[:3]
        [1, 2, 3]
        """
        matched, roles = self.match(data), self.fit.coding.read(data.samples)
        answers = self._answer(data, matched, roles)
        log(answers.notes)
        table, key = answers.table, self.outcome.ranked_by
        if key is None:
            return table.sort_by("sample_id")
        if self.kind == "genotypes" and self.fit.coding.covariates.levels:
            genetic_values = self._answer(data, matched, roles.without_covariates()).table[key]
            key = "genetic_value"
            table = table.append_column(key, genetic_values)
        table = table.sort_by([(key, "descending"), ("sample_id", "ascending")])
        ranks = pa.array(np.arange(len(table)) + 1, mask=np.asarray(table[key].is_null()))
        return table.append_column("rank", ranks)

    def adapt(self, data: Dataset, target: str | None = None, prevalence: Any = None, **columns: str) -> Self:
        """Make a copy of an expression model for the laboratory or platform that measured these samples.

        If the samples clearly differ from the training samples, each feature is centred and scaled to match those, and
        the scores are corrected. The new model is fixed like any other, and predicts each later sample alone.

        Parameters
        ----------
        data : Dataset
            At least 10 usable samples from the laboratory.
        target : str, optional
            A column of known outcomes, with which the model is also recalibrated. The new model never scores those
            samples. By default no outcome is read.
        prevalence : float or dict, optional
            The known class proportions in `data`: that of the positive class, or a dict by class, which may leave one
            class out. By default they are estimated.
        **columns : str
            The outcome's further columns, such as `event`, if they have other names than in training.

        Returns
        -------
        Model
            The adapted model, whose `adaptation` says what was found. This model is unchanged.

        Raises
        ------
        GenoframeError
            If the model is one of genotypes or from a release before 0.3, if there are too few usable samples, or if
            features with over 75% of the model's weight are absent or constant.

        Examples
        --------
        >>> data = gf.read(gf.DEMO_DATA)
        >>> model = gf.train("signature", data.take(slice(0, 50)), target="label")
        >>> new = data.take(slice(50, None))
        >>> z_scores = gf.Dataset((new.X - new.X.mean(axis=0)) / new.X.std(axis=0), new.samples, new.features)
        >>> adapted = model.adapt(z_scores)
        >>> adapted.adaptation.shifted, adapted.adaptation.n_samples
        (True, 29)
        """
        admission.check_samples(data)
        data = renamed(self.outcome, data, columns)
        proportions, X = given_prevalence(prevalence, self.outcome), self.match(data).X
        notes = admission.batch_notes(self.fit, data)
        notes += admission.covariate_notes(self.fit.coding.covariates.levels, self.kind, data)
        # In the order of the ids, so that the order of the file changes nothing.
        order, roles = np.argsort(data.sample_ids), self.fit.coding.read(data.samples)
        labels, known = None, np.zeros(len(X), bool)
        if target is not None:
            y, known = observed(self.outcome, data, target, notes)
            if not known.any():
                raise GenoframeError(
                    f"No sample has a value of '{target}' that the model knows. Adapt without the target."
                )
            labels = y[order], known[order]
        with one_blas_thread():
            fit = adapt_fit(self.fit, X[order], roles.take(order), proportions, labels)
        assert fit.laboratory
        hashes = (self.fit.laboratory or fit.laboratory).hashes
        if known.any():
            hashes = np.union1d(hashes, self._hashes(X, data.sample_ids, np.flatnonzero(known)))
        log(notes)
        return type(self)(replace(fit, laboratory=fit.laboratory._replace(hashes=hashes)), self.provenance)

    def _hashes(self, X: Array, ids: list[str], rows: Array) -> Array:
        """Hashes by which `seen` will recognise these rows. With under two for each, ids are hashed as well."""
        hashes = hashes_of(DenseMatrix(X).take(rows), self.provenance["bands"])
        if len(hashes) < 2 * len(rows):
            return np.union1d(hashes, marks(X, ids, self.signature_columns)[rows])
        return hashes

    @property
    def knows_its_samples(self) -> bool:
        """Whether the model can recognise its training samples. One with very few features cannot."""
        return bool(self.provenance["fingerprints"] or self.provenance["bands"])

    def seen(self, X: Array, ids: list[str]) -> tuple[Array, Array]:
        """Find the samples that the model has learned from, by hashes of their values.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)
            The values of the model's features, as in `match(data).X`.
        ids : list of str
            The sample ids, which only very small models and those of format 1 need.

        Returns
        -------
        trained : ndarray of bool, shape (n_samples,)
            True for a training sample.
        recalibrated : ndarray of bool, shape (n_samples,)
            True for a sample whose outcome was given to `adapt`.
        """
        matrix, bands = DenseMatrix(X), self.provenance["bands"]
        trained, recalibrated = recognised(matrix, bands, self.provenance["hashes"]), np.zeros(len(X), bool)
        if stored := self.provenance["fingerprints"]:
            trained |= np.isin(fingerprints(matrix, ids), stored)
        if self.fit.laboratory and len(hashes := self.fit.laboratory.hashes):
            by_id = np.isin(marks(X, ids, self.signature_columns), hashes).mean(axis=1) > 0.75
            recalibrated = recognised(matrix, bands, hashes) | by_id
        return trained, recalibrated

    def match(self, data: Dataset) -> Matched:
        """Put the data's values in the order of the model's features, with genotypes recoded to its alleles.

        Parameters
        ----------
        data : Dataset
            The new samples.

        Returns
        -------
        Matched
            The values `X`, a mask `present` of the features that the data have, and notes on the matching.
        """
        admission.check_samples(data)
        stored = self.provenance["frequencies"]
        return match_features(data, self.features, self.kind, stored and Frequencies(**stored))

    def answer(self, data: Dataset, neutral: bool = False) -> Answers:
        """Predict as `predict` does, but return the notes instead of logging them.

        Parameters
        ----------
        data : Dataset
            The new samples.
        neutral : bool, default False
            Set the covariates to their training means, so that only the features count.

        Returns
        -------
        Answers
            With the `table` of `predict`, the `notes`, the same predictions as a `Prediction` (`prediction`), and a
            mask `called` that is False for the no-calls.
        """
        matched, roles = self.match(data), self.fit.coding.read(data.samples)
        return self._answer(data, matched, roles.without_covariates() if neutral else roles)

    def _answer(self, data: Dataset, matched: Matched, roles: Roles) -> Answers:
        fit, shares = self.fit, admission.needed_shares(self.fit)
        X, infinite = admission.without_infinity(matched.X)
        miscoded = admission.miscoded_genotypes(self.provenance, X)
        X, kept = self._imputed(X, matched.present)
        notes = self._notes_on(data, matched, roles, shares, kept)
        with one_blas_thread():
            checks = infinite, miscoded, admission.too_few_markers(kept), admission.objections(fit, X, roles, shares)
            codes = [None] * len(X) if data._has_no_codes else fit.coding.covariates.suspected_codes(roles.covariates)
            reasons = [self._advised(reason) for reason in admission.first_reasons(*checks, codes)]
            refused = np.array([reason is not None for reason in reasons])
            predictor = fit.predictor(admission.blanked(X, refused), roles)
            prediction, details = fit.predict(predictor), predictor.details()
        columns = called_columns(self.outcome, prediction, ~refused)
        details |= {name: values * kept for name, values in details.items() if name.startswith("reliability")}
        columns |= {name: pa.array(values, mask=refused) for name, values in details.items()}
        table = pa.table({"sample_id": data.samples["sample_id"], **columns})
        if refused.any():
            table = table.append_column("no_call_reason", pa.array(reasons, pa.string()))
            ids = np.array(data.sample_ids)[refused]
            named = f"{counted(len(ids), 'sample')} ({listing(ids, 5)})"
            notes.append(Note(f"No call for {named}. {ids[0]}: {reasons[refused.argmax()]}.", warning=True))
        return Answers(table, notes, prediction, ~refused)

    def _notes_on(self, data: Dataset, matched: Matched, roles: Roles, shares: Array, kept: Array) -> list[Note]:
        """What the data lack, and what was done about it. Raises if they lack too much."""
        fit, used = self.fit, self.signature_columns
        if fit.laboratory:
            used = used[shares[used] > 0]
        most_kept = float(kept.max()) if self.provenance["linkage"] else None
        notes = [Note(text) for text in matched.notes]
        notes += admission.absent_features(self.features, self.kind, used, shares, matched, data, most_kept)
        if n_sparse := int(np.sum(kept < (1 if matched.present.all() else kept.max()))):
            text = (
                f"The many missing calls of {counted(n_sparse, 'sample')} are imputed from linked SNPs, which lowers "
                "any reliability that is reported."
            )
            notes.append(Note(text))
        notes += admission.batch_notes(fit, data)
        if roles.covariates is not None and roles.covariates.num_columns:
            notes += admission.covariate_notes(fit.coding.covariates.levels, self.kind, data)
        if self.kind == "genotypes" and (unseen := list(filter(None, admission.unseen_levels(fit, roles)))):
            text = (
                f"A covariate is set to its training average for {counted(len(unseen), 'sample')}. In the first, "
                f"{unseen[0]}."
            )
            notes.append(Note(text))
        return notes

    def _imputed(self, X: Array, present: Array) -> Imputed:
        if not (stored := self.provenance["linkage"]):
            return Imputed(X, np.ones(len(X)))
        linkage = Linkage(**stored)
        if self.weights.meaning == "coefficient":
            weights = self.weights.values
        else:
            # Importances have no sign, so linked markers are assumed to act in the same direction.
            weights = np.sqrt(self.shares)[None] * linkage.directions
        with one_blas_thread():
            return impute(linkage, X, present, weights, self.provenance["marker_range"])

    def _advised(self, reason: str | None) -> str | None:
        if isinstance(reason, Unbridged) and self.fit.reference:
            return f"{reason}; to predict it, `adapt` the model to {FEWEST_SAMPLES} or more samples from its laboratory"
        return reason
