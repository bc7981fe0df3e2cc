"""The Model: what it tells about itself, and what it does with new samples."""

from __future__ import annotations

import logging
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ..assays.protocol import registered_name
from ..assays.records import Matched
from ..base.arrays import Array
from ..base.boundary import name_of
from ..base.errors import GenoframeError, counted, listing
from ..base.locations import Location
from ..base.outputs import Figure, Note, Output, Section
from ..base.protocols import Weights, fitted_steps
from ..base.threads import one_blas_thread
from ..data.dataset import Dataset
from ..data.multi_assay import assay_columns
from ..display.assembly import assemble
from ..display.presentable import Presentable
from ..learn.protocol import Properties
from ..learn.wrapper import Wrapper
from ..outcomes.rules import DecisionRule
from ..study.agreement import Disagreement
from ..study.fit import Fit
from ..study.hybrids import as_trained
from . import admission, explanation, file, schema
from .adaptation import Adaptation, CannotAdapt, adapt_fit, given_prevalence
from .answers import Answers, answer_data
from .codes import code_objections, with_training_codes
from .formula import Formula, formula_of
from .formula_checks import FormulaChecks
from .linear import Scorer
from .observed import observed, renamed, restated, with_means
from .recognition import Recognition
from .scoring import Scoring, new_among, scored

logger = logging.getLogger(__name__)

FEATURE_COLUMNS = ("feature_id", "symbol", "chromosome", "position", "cm", "allele", "other_allele")
"""The columns of a model's feature table that its signature shows."""

_FAILURES = {
    "nothing": "it did not predict clearly better than chance",
    "confounded": "a confounder can explain its score",
    "covariates only": "it did not predict clearly better than its covariates alone",
}


def log(notes: list[Note]) -> None:
    """Log each note, as a warning if it is one."""
    for note in notes:
        logger.log(logging.WARNING if note.warning else logging.INFO, note.text)


class Model(Presentable):
    """A trained model, which predicts new samples and can be saved. `train`, `analyze` and `load` make one.

    It holds everything that was learned, from normalisation to the decision rule, and knows its features by id.

    Parameters
    ----------
    fit : Fit
        The fitted pipeline with its outcome, features and decision rule.
    provenance : dict
        How it was trained.
    recognition : Recognition
        The hashes by which it knows its training samples.
    formula_checks : FormulaChecks
        How its formula compared with its predictions for training samples.

    Attributes
    ----------
    kind : {"expression", "genotypes"}
        The kind of data that it takes.
    assay : str
        Their assay.
    outcome : Outcome
        What it predicts. `outcome.name` is the target column.
    classes : tuple of str
        The class labels, or empty if it is not a classifier.
    positive : str or None
        The positive class, if there are two.
    rule : DecisionRule or None
        How probabilities become a predicted class. `print(model.rule)` gives it as a sentence.
    signature : pyarrow.Table
        The features that the predictions depend on, with their weights.
    inputs : pyarrow.Table
        The features that it reads from a new sample, including those that only normalisation needs.
    formula : Formula or None
        The `intercept`, `weights` and `table` of a model that those reproduce.
    adaptation : Adaptation or None
        What `adapt` found, if that made this model.
    training_verdict : str or None
        The status of its training run's verdict, such as "signal" or "nothing".
    features : pyarrow.Table
        All the features of the training data.
    weights : Weights
        The coefficient or importance of each of `features`.
    shares : ndarray of shape (n_features,)
        Each feature's share of the total weight. A coefficient counts in proportion to its feature's spread.
    pipeline : Pipeline
        The fitted steps.
    provenance : dict
        Among other things `n_samples`, `class_counts`, `settings`, `seed`, `versions`, and the SHA-256 `checksum` of
        the training data.
    figures : dict of str to Figure
        The figures of the model's steps, by name.

    Examples
    --------
    >>> data = gf.read(gf.DEMO_DATA)
    >>> model = gf.train(gf.recipe("signature", max_genes=3), data, target="label")
    >>> model.classes, model.positive
    (('NEG', 'BCR/ABL'), 'BCR/ABL')
    >>> model.signature["symbol"][0].as_py()
    'ABL1'
    """

    def __init__(
        self, fit: Fit, provenance: dict[str, Any], recognition: Recognition, formula_checks: FormulaChecks
    ) -> None:
        self.fit = fit
        self.provenance = provenance
        self._recognition = recognition
        self._checks = formula_checks
        self.kind = fit.assay.kind
        self.assay = registered_name(fit.assay)
        self.pipeline = fit.pipeline
        self.outcome = fit.outcome
        self.features = fit.features
        self.weights: Weights = self.pipeline.weigh()
        self.shares = self.pipeline.shares()

    # About itself

    @property
    def classes(self) -> tuple[str, ...]:
        """The class labels, or an empty tuple if the model is not a classifier."""
        return self.outcome.labels

    @property
    def positive(self) -> str | None:
        """The positive class, to which higher scores point. None unless there are two classes."""
        return self.outcome.positive

    @property
    def rule(self) -> DecisionRule | None:
        """How probabilities become a predicted class, or risk scores a risk group. None for regression."""
        return self.fit.rule

    @property
    def adaptation(self) -> Adaptation | None:
        """What `adapt` found in the laboratory's samples. None if the model has not been adapted."""
        return self.fit.laboratory and Adaptation(**self.fit.laboratory.facts)

    @property
    def training_verdict(self) -> str | None:
        """The `status` of its training run's verdict. None after `gf.train`, and in release 0.3 or before."""
        return self.provenance.get("verdict")

    @property
    def verdict_notes(self) -> list[Note]:
        """What every use of the model says if that verdict was not "signal". Otherwise an empty list."""
        status = self.training_verdict
        if status in _FAILURES:
            text = f"This model failed its validation: {_FAILURES[status]}. Do not rely on its predictions or features."
            return [Note(text, warning=True)]
        if status == "not validated":
            return [Note("This model was not validated when it was trained.")]
        return []

    @cached_property
    def signature_columns(self) -> Array:
        """The positions in `features` of the signature's features, the largest share first."""
        used = np.flatnonzero(self.weights.used)
        return used[np.argsort(-self.shares[used], kind="stable")]

    def _described(self, columns: Array) -> pa.Table:
        """The ids, symbols, positions and alleles of the features at these positions."""
        shown = [name for name in FEATURE_COLUMNS if name in self.features.column_names]
        if assay_columns(self.features):
            shown.insert(1, "assay")
        return self.features.select(shown).take(columns)

    @cached_property
    def signature(self) -> pa.Table:
        """A row for each feature that the predictions depend on, the largest share first.

        The columns are `feature_id` and any symbol, position and alleles; the coefficient (`weight`, or
        `weight_<class>` for each of several classes) or the `importance`, if the method gives one; the feature's
        `share` of the model's total weight; and any `remark`, such as that it is a reference gene.
        """
        columns, weights = self.signature_columns, self.weights
        table = self._described(columns)
        if weights.meaning == "importance":
            table = table.append_column("importance", pa.array(weights.values.sum(axis=0)[columns]))
        elif weights.meaning == "coefficient" and len(weights.values) == 1:
            table = table.append_column("weight", pa.array(weights.values[0, columns]))
        elif weights.meaning == "coefficient" and len(weights.values) == len(self.classes):
            for label, values in zip(self.classes, weights.values, strict=True):
                table = table.append_column(f"weight_{label}", pa.array(values[columns]))
        table = table.append_column("share", pa.array(self.shares[columns]))
        if remarks := self.pipeline.remarks():
            table = table.append_column("remark", pa.array([remarks.get(column, "") for column in columns.tolist()]))
        return table

    @property
    def inputs(self) -> pa.Table:
        """The features that the model reads from a new sample.

        The column `role` is "signature", or "normalisation" for a feature that only serves to normalise the sample.
        """
        others = np.flatnonzero(~self.weights.used & self.pipeline.reads_whole_sample)
        roles = ["signature"] * len(self.signature_columns) + ["normalisation"] * len(others)
        table = self._described(np.r_[self.signature_columns, others])
        return table.append_column("role", pa.array(roles, pa.string()))

    @property
    def privacy_notes(self) -> list[Note]:
        """A warning if the model stores the values of training samples, and otherwise an empty list."""
        # A wrapper only passes on what the steps inside it declare.
        steps = [step for step in fitted_steps(self.pipeline) if not isinstance(step, Wrapper)]
        holders = {name_of(step) for step in steps if Properties(step).keeps_samples}
        text = (
            f"The model holds the values of training samples, because {listing(sorted(holders))} cannot predict "
            "without them. Share it only where you may share the data."
        )
        return [Note(text, warning=True)] if holders else []

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.fit)

    @cached_property
    def _unchecked_formula(self) -> Formula | None:
        """The formula of a linear model, whether or not it reproduced the predictions in training."""
        with one_blas_thread():
            return formula_of(self._scorer, self._checks.with_missing_values)

    @property
    def formula(self) -> Formula | None:
        """The model as an intercept and weights, whose `table` is model.tsv. None unless those give its predictions.

        That needs a linear model with a single score, which corrects no batches; see `for_new_batches`.
        """
        return None if self._checks.objection(self.fit) else self._unchecked_formula

    @property
    def why_no_formula(self) -> str | None:
        """For a linear model that has no `formula`, what its predictions do that a formula cannot. Otherwise None."""
        objection = self._checks.objection(self.fit)
        return objection if objection and self._unchecked_formula else None

    def for_new_batches(self) -> Self:
        """Make a copy that treats every sample as coming from a new batch and cohort.

        A model that corrects the samples of its training batches has no formula, but this copy of it has. The two give
        the same predictions for any sample that is not of a training batch or cohort.

        Returns
        -------
        Model
            The copy.

        Examples
        --------
        >>> from genoframe.testing import simulate_expression
        >>> model = gf.train(gf.recipe("signature", panel=True), simulate_expression(), "label", batch="split")
        >>> model.formula is None, model.for_new_batches().formula is None
        (True, False)
        """
        return type(self)(replace(self.fit, ignores_batches=True), self.provenance, self._recognition, self._checks)

    def outputs(self) -> list[Output]:
        """Gather what the model's steps report about their fit.

        Returns
        -------
        list of Note, Table, File and Figure
            The steps' own outputs, then any notes on privacy, adaptation and calibration.
        """
        pipeline = self.pipeline
        outputs = [*pipeline.outputs(self.features, self.classes or None), *self.privacy_notes]
        if self.adaptation:
            outputs += self.adaptation.notes
        if hasattr(pipeline, "classes_") and pipeline.calibrate and not pipeline.has_true_probabilities:
            text = (
                "The probabilities are not calibrated, because the predictor could not be fitted in any inner fold: "
                "there are too few samples or groups, or its own `cv` is a fixed list of splits. Use them only to rank "
                "samples."
            )
            outputs.append(Note(text, warning=True))
        return outputs

    def save(self, path: Location) -> None:
        """Write the model to a .gfm file, which holds JSON and arrays, and no pickle.

        Parameters
        ----------
        path : path, URI or file object
            Where to write. An existing file is replaced.

        Raises
        ------
        GenoframeError
            If a step is not a registered component that can be saved, or the model exceeds the file's size limits.

        Examples
        --------
        >>> data = gf.read(gf.DEMO_DATA)
        >>> model = gf.train("signature", data, target="label")
        >>> model.save("model.gfm")
        >>> gf.load("model.gfm").predict(data).equals(model.predict(data))
        True
        """
        file.write(schema.Stored(self.fit, self.provenance, self._recognition, self._checks), path)

    # New samples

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
        data = as_trained(self.provenance["settings"], data)
        matched = self.match(data)
        answers = self._answer(data, matched)
        log(answers.notes)
        table, key = answers.table, self.outcome.ranked_by
        if key is None:
            return table.sort_by("sample_id")
        if self.fit.assay.is_heritable and self.fit.coding.covariates.levels:
            genetic_values = answer_data(self.fit, data, matched, is_neutral=True).table[key]
            key = "genetic_value"
            table = table.append_column(key, genetic_values)
        table = table.sort_by([(key, "descending"), ("sample_id", "ascending")])
        ranks = pa.array(np.arange(len(table)) + 1, mask=np.asarray(table[key].is_null()))
        return table.append_column("rank", ranks)

    def adapt(self, data: Dataset, target: str | None = None, prevalence: Any = None, **columns: str) -> Self:
        """Make a copy of the model for the laboratory or platform that measured these samples.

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
            The outcome's further columns, such as `event`, if they have other names than in training. `recode` states
            these samples' own labels or unit, as in "label:1=0,2=1" or "time:days=months".

        Returns
        -------
        Model
            The adapted model, whose `adaptation` says what was found. This model is unchanged.

        Raises
        ------
        GenoframeError
            If its assay does not adapt, as genotypes do not; if it is from a release before 0.3; if there are too few
            usable samples; or if features with over 75% of the model's weight are absent or constant.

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
        data = restated(self.outcome, self.provenance["settings"], data, target, columns)
        data = renamed(self.outcome, data, columns)
        proportions = given_prevalence(prevalence, self.outcome)
        X = self.match(data).X
        data, notes = with_training_codes(self.fit, data)
        for name, reason in zip(data.sample_ids, code_objections(self.fit, data), strict=True):
            if reason:
                raise CannotAdapt(f"Cannot adapt with the sample {name}: {reason}.")
        notes += [*admission.batch_notes(self.fit, data), *admission.covariate_notes(self.fit, data)]
        # In the order of the ids, so that the order of the file changes nothing.
        order = np.argsort(data.sample_ids)
        roles = self.fit.coding.read(data.samples)
        labels, known = None, np.zeros(len(X), bool)
        if target is not None:
            y, known = observed(self.outcome, data, target, notes, columns.get("recode"))
            if not known.any():
                raise GenoframeError(
                    f"No sample has a value of '{target}' that the model knows. Adapt without the target."
                )
            labels = y[order], known[order]
        with one_blas_thread():
            fit = adapt_fit(self.fit, X[order], roles.take(order), proportions, labels)
        recognition = self._recognition
        if known.any():
            rows = np.flatnonzero(known)
            recognition = recognition.with_recalibration(
                X, data.sample_ids, rows, self.signature_columns, self._is_of_hybrids
            )
        log([*self.verdict_notes, *notes])
        return type(self)(fit, self.provenance, recognition, self._checks)

    @property
    def _is_of_hybrids(self) -> bool:
        return bool(self.provenance["settings"].get("parents"))

    @property
    def knows_its_samples(self) -> bool:
        """Whether the model can recognise its training samples. One with very few features cannot."""
        return bool(self._recognition.fingerprints or self._recognition.bands)

    def seen(self, X: Array, ids: list[str]) -> tuple[Array, Array]:
        """Find the samples that the model has learned from, by hashes of their values.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)
            The values of the model's features, as in `match(data).X`.
        ids : list of str
            The sample ids, which only models of hybrids, very small ones and those of format 1 need.

        Returns
        -------
        trained : ndarray of bool, shape (n_samples,)
            True for a training sample.
        recalibrated : ndarray of bool, shape (n_samples,)
            True for a sample whose outcome was given to `adapt`.
        """
        return self._recognition.seen(X, ids, self.signature_columns, self._is_of_hybrids)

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
        return self.fit.assay.match(data, self.features)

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
        data = as_trained(self.provenance["settings"], data)
        return self._answer(data, self.match(data), neutral)

    def _answer(self, data: Dataset, matched: Matched, is_neutral: bool = False) -> Answers:
        """The answers for data that are matched already, with any note on the model's verdict first."""
        answers = answer_data(self.fit, data, matched, is_neutral)
        return replace(answers, admission=replace(answers.admission, notes=[*self.verdict_notes, *answers.notes]))

    def score(self, data: Dataset, target: str | None = None, metrics: Any = None, **columns: str) -> Scoring:
        """Predict new samples and, for those that have the outcome, measure how good the predictions are.

        The metrics leave out no-calls, and any samples that the model was trained or recalibrated on. If that leaves
        fewer than two, the training samples are scored, with a warning. `gf.validate` gives a full external validation.

        Parameters
        ----------
        data : Dataset
            The new samples.
        target : str, optional
            The outcome's column, if it has another name than in training.
        metrics : str, Metric, list or dict, optional
            Metrics to compute beside the outcome's own: names, `Metric` objects or scikit-learn scorers.
        **columns : str
            The outcome's further columns, such as `event`, if they have other names than in training. `recode` states
            these samples' own labels or unit, as in "label:1=0,2=1" or "time:days=months".

        Returns
        -------
        Scoring
            The predictions, the notes, and the metrics with their 95% confidence intervals.

        Examples
        --------
        >>> data = gf.read(gf.DEMO_DATA)
        >>> model = gf.train("signature", data.take(slice(0, 50)), target="label")
        >>> scoring = model.score(data)
        >>> scoring.n_called, scoring.n_scored
        (79, 29)
        >>> scoring.metrics["auc"] > 0.8
        True
        """
        admission.check_samples(data)
        notes: list[Note] = []
        data = restated(self.outcome, self.provenance["settings"], data, target, columns)
        data = renamed(self.outcome, data, columns)
        data = with_means(self.outcome, self.provenance["settings"], data, target, notes)
        matched = self.match(data)
        answers = self._answer(data, matched)
        notes += answers.notes
        unscored = Scoring(answers.table, notes, int(answers.called.sum()))
        outcome = replace(self.outcome, name=target or self.outcome.name)
        if target is None and not set(outcome.columns) <= set(data.samples.column_names):
            return unscored
        try:
            y, known = observed(self.outcome, data, target, notes, columns.get("recode"))
        except Disagreement as error:
            # The predictions do not depend on how the outcomes are written.
            return replace(unscored, notes=[*notes, Note(f"Not scored. {error}", warning=True)])
        known = known & answers.called
        if known.sum() < 2:
            return unscored
        known, is_fit = new_among(known, *self.seen(matched.X, data.sample_ids), self.knows_its_samples, notes)
        if known.sum() < 2:
            return unscored
        return scored(replace(unscored, is_fit=is_fit), outcome, answers, y, known, metrics)

    def explain(self, data: Dataset, top: int | None = None) -> pa.Table:
        """Split each sample's score into the contributions of its features and covariates.

        The score is the log odds of the positive class or, with more than two classes, of the predicted class. For
        other outcomes it is the prediction. Contributions are relative to a typical training sample.

        Parameters
        ----------
        data : Dataset
            The samples to explain. No-calls are left out.
        top : int, optional
            Keep each sample's `top` largest contributions, and sum the others into the row "(other features)".

        Returns
        -------
        pyarrow.Table
            The columns `sample_id`, `feature_id` and `contribution`, with any `symbol` and, for more than two classes,
            the `class`. A sample's rows sum to its score. The first, "(baseline)", is the typical sample's score, and
            "(not additive)" holds any part that belongs to no single feature.

        Raises
        ------
        GenoframeError
            If no sample gets a prediction, if the model predicts several traits, or if it has over 300 features and is
            neither made of trees nor linear with a single score.

        Examples
        --------
        >>> data = gf.read(gf.DEMO_DATA)
        >>> model = gf.train("signature", data, target="label")
        >>> model.explain(data.take([0]), top=2)["feature_id"].to_pylist()
        ['(baseline)', '..._at', '..._at', '(other features)']
        """
        top = explanation.checked_top(self._scorer, top, data)
        answers = self.answer(data)
        log(answers.notes)
        return explanation.explain(self._scorer, answers, top)

    def explanation(self, data: Dataset) -> Figure:
        """Draw the contributions of `explain` as waterfall plots.

        Parameters
        ----------
        data : Dataset
            The samples, of which the first six are drawn, each with its 15 largest contributions.

        Returns
        -------
        Figure
            It shows itself in a notebook, and its `save` writes a file.

        Examples
        --------
        >>> data = gf.read(gf.DEMO_DATA)
        >>> model = gf.train("signature", data, target="label")
        >>> model.explanation(data.take([0])).save("explanation.svg")
        """
        admission.check_samples(data)
        first = data.take(slice(explanation.MOST_PANELS))
        reckoning = self.outcome.reckoning(self.rule)
        return explanation.waterfalls(
            self.explain(first, explanation.MOST_BARS), reckoning.score if reckoning else "the score"
        )

    def sections(self) -> list[Section]:
        return assemble(model=self)

    def __repr__(self) -> str:
        outcome = f"{self.outcome.name} ({listing(self.classes)})" if self.classes else self.outcome.name
        size = f"{len(self.signature_columns):,} of {counted(len(self.features), 'feature')}"
        adapted = ", adapted" if self.adaptation else ""
        failed = "; it failed its validation" if self.training_verdict in _FAILURES else ""
        return f"Model of {outcome}, by {self.pipeline.name or 'a pipeline'}{adapted}: {size}{failed}"
