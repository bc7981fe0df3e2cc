"""How well a trained model predicts new cohorts, and the report of that."""

from __future__ import annotations

import os
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.boundary import returned_outputs
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Figure, Note, Output, Section, Table
from ..base.protocols import call
from ..base.writing import local_folder
from ..display.page import Page, Verdict
from ..display.presentable import Presentable
from ..model.answers import Answers
from ..model.model import Model
from ..model.provenance import versions
from ..model.published import PublishedModel
from ..outcomes.choice import choose_metrics
from ..outcomes.protocol import Outcome
from ..stats.intervals import Sampling
from ..stats.metrics import Metric
from ..stats.prediction import HeldOut, Prediction
from ..stats.scores import CohortScores, Scores
from ..stats.stratified import ranking_metrics
from ..study.covariates import Covariates
from ..study.plan import Plan, rows_in_brief, rows_of
from ..study.settings import Settings
from ..study.study import Study
from ..validation.against import Contrast, Rival, published_record, standard_scores, within_cohorts
from ..validation.baselines import Explanation, correlation, predict_from, stacked
from ..validation.design import Design
from ..validation.effects import Effects
from ..validation.evaluation import Evaluation
from ..validation.external import Attempt
from ..validation.folds import Result
from ..validation.subgroups import Subgroups, subgroups_of
from ..validation.tables import with_scores
from . import contrasts, plots
from .characteristics import characteristics, flow
from .external_verdict import Findings, judge
from .methods import DECISION_CURVES, VICKERS, MethodsText, interval_methods, measures, methods_sections
from .opening import after_validating, remarks, study_in_brief
from .results_folder import publish
from .score_plots import score_outputs
from .summary import SCHEMA_VERSION, checks_summary
from .tables import cohorts_table, gain_table


class ValidationPlan(Plan):
    """The plan of a validation, which `genoframe validate --plan` follows."""

    def _text(self, folder: Path) -> str:
        return super()._text(folder).replace("genoframe train", "genoframe validate", 1)


class Validation(Scores, Presentable):
    """What `validate` returns: how well a model predicts new cohorts.

    The locked model is the model as it was given. The adapted model is its copy after `Model.adapt` on each cohort,
    without that cohort's outcomes.

    Parameters
    ----------
    model : Model
        The model under test.
    attempts : dict of str to Attempt
        Each cohort with its predictions.
    study : Study
        The scored samples, after the checks.
    settings : Settings
        The run's keywords.
    plan : Plan
        Its files, options and decisions.
    against : Rival, optional
        A published signature's score for each of the scored samples.

    Attributes
    ----------
    metrics : dict of str to float
        The locked model's metrics, over all new samples that have the outcome. A no-call is scored as a prediction with
        no information.
    intervals : dict of str to (float, float)
        The 95% confidence interval of each metric.
    adapted : Scores or None
        The adapted model's `metrics` and `intervals`. A cohort that could not be adapted to keeps its locked
        predictions. None if no cohort could.
    cohorts : dict of str to CohortScores
        For each cohort: `n_samples`, `n_called`, and the `locked` and `adapted` scores.
    predictions : pyarrow.Table
        Each sample's cohort, outcome and predictions. The adapted model's columns start with `adapted_`.
    effects : Effects or None
        For expression, each feature's correlation with the outcome in training and in each cohort; see its `table`.
    lost_features : pyarrow.Table
        The features whose effect is lost or reversed in a cohort, or that a cohort does not measure.
    training_samples : list of str
        The ids of the samples that the model was trained or recalibrated on. They are left out of all metrics.
    gain : (float, float, float) or None
        With covariates, the first metric minus that of the covariates alone, and its confidence limits.
    partial_r : (float, float, float) or None
        With covariates, the correlation of score and outcome after adjusting for them, and its confidence limits.
    against : Contrast or None
        With that keyword: the signature's scores (`theirs`), the paired `difference`, and what the model has `added`.
    subgroups : dict of str to Subgroups
        For each column of `subgroup`: its `table` of measures, and the `p_value` of their difference.
    outcome : Outcome
        What was predicted. For a published signature it is read from these samples.
    plan : Plan
        The run's files, options and decisions, which `write` saves as study.toml.
    notes : list of Note
        Remarks and warnings on each cohort, and from the checks.
    model : Model
        The locked model.
    figures : dict of str to Figure
        The report's figures by name.
    """

    def __init__(
        self,
        model: Model,
        attempts: dict[str, Attempt],
        study: Study,
        settings: Settings,
        plan: Plan,
        against: Rival | None = None,
    ) -> None:
        self.model, self.attempts, self.study, self.settings, self.plan = model, attempts, study, settings, plan
        self.outcome = study.outcome
        self._against = against
        parts = list(attempts.values())
        self._published = model if isinstance(model, PublishedModel) else None
        self._scored = np.concatenate([attempt.scored for attempt in parts])
        self._cohort = np.repeat(list(attempts), [attempt.scored.sum() for attempt in parts])
        definitions = choose_metrics(self.outcome, settings.metrics, study.y, study.roles.weights is not None)
        if self._published:
            definitions = self._metrics_for_signature(definitions)
        sampling = Sampling(study.roles.units, partial(_extremes_of_groups, self.outcome, study.roles.units))
        super().__init__(self._held_out([attempt.locked for attempt in parts]), definitions, sampling)
        if self._published and self._published.needs_cohort:
            within = within_cohorts(self, study)
            super().__init__(within.rounds, within.definitions, within.sampling)
        self.adapted: Scores | None = None
        if any(attempt.adapted for attempt in parts):
            answers = [attempt.adapted or attempt.locked for attempt in parts]
            self.adapted = Scores(self._held_out(answers), definitions, sampling)
        self._neutral = self._held_out([attempt.neutral for attempt in parts]) if parts[0].neutral else None
        if self._neutral is None and study.roles.covariates is not None:
            self._neutral = self._predicting_scores.rounds

    def _metrics_for_signature(self, definitions: dict[str, Metric]) -> dict[str, Metric]:
        """The metrics that need only a ranking, and any of a formula's numbers that were asked for."""
        has_unit = bool(self._published and self._published.is_formula and self.outcome.is_quantity)
        kept = ranking_metrics(definitions)
        lost = {name for one in self.attempts.values() if one.adaptation for name in one.adaptation.lost_features}
        for name in self.settings.metrics.keys() - kept.keys():
            if not has_unit:
                raise GenoframeError(
                    f"The metric '{name}' needs more than a ranking, and the signature gives only a score. "
                    "Leave it out."
                )
            if lost:
                raise GenoframeError(
                    f"The metric '{name}' needs the whole formula, and the data lack {listing(sorted(lost))}. "
                    "Leave it out."
                )
        return kept | {name: definitions[name] for name in self.settings.metrics}

    def _held_out(self, answers: list[Answers | None]) -> list[HeldOut]:
        """The scored samples' predictions, in which a no-call has no information."""
        y, weights = self.study.y, self.study.roles.weights_or_ones
        if self._published:
            scores = np.concatenate([one.prediction.scores for one in answers if one])[self._scored]
            called = np.concatenate([one.called for one in answers if one])[self._scored]
            prediction = Prediction(standard_scores(scores, called))
            if self.outcome.is_quantity and called.any():
                filled = np.where(called, scores, scores[called].mean())
                prediction = Prediction(filled, filled)
        else:
            null = self.outcome.null(y, weights)
            found = [
                one.prediction.where(one.called, null) if one else null.take(np.zeros(len(attempt.y), int))
                for one, attempt in zip(answers, self.attempts.values(), strict=True)
            ]
            prediction = Prediction.joined(found).take(self._scored)
        return [HeldOut(np.arange(len(y)), y, prediction, weights, np.zeros(len(y), int))]

    @property
    def _predicting_scores(self) -> Scores:
        """The locked model's scores or, if it predicts no sample, the adapted one's."""
        has_calls = any(one.locked and one.locked.called.any() for one in self.attempts.values())
        return self if has_calls or self.adapted is None else self.adapted

    @cached_property
    def _covariates(self) -> Array | None:
        """The model's own covariates and any named for this validation, as one numeric matrix. None without any."""
        own = [self.model.fit.coding.keywords(attempt.roles)["covariates"] for attempt in self.attempts.values()]
        parts = [] if own[0] is None else [np.concatenate(own)[self._scored]]
        if (named := self.study.roles.covariates) is not None:
            coded = Covariates.fit(named).transform(named)
            parts.append(np.zeros((len(named), 1)) if coded is None else coded)
        return np.hstack(parts) if parts else None

    def _as_evaluation(self, scores: Scores) -> Evaluation:
        """These scores as an Evaluation of one held-out fold, so that confounders are judged as in training."""
        study, (one,) = self.study, scores.rounds
        if self._covariates is not None:
            table = pa.table({str(number): column for number, column in enumerate(self._covariates.T)})
            study = replace(study, roles=replace(study.roles, covariates=table))
        result = Result(one.prediction, 0 * one.prediction.scores[:1])
        if self._neutral and self.model.fit.coding.covariates.levels:
            result = replace(result, neutral_scores=self._neutral[0].prediction.scores)
        design = Design([[(one.rows, one.rows)]], "external validation", [])
        return Evaluation("the model", study, design, [result], self.definitions, self.settings.top_fraction)

    @property
    def roles(self) -> dict[str, Any]:
        """Each sample's `cohort`, `groups` and coded `covariates`, and the `neutral` rounds, for `Outcome.outputs`."""
        return {
            "cohort": self._cohort,
            "groups": self.sampling.units,
            "covariates": self._covariates,
            "neutral": self._neutral,
        }

    @cached_property
    def against(self) -> Contrast | None:
        """The published signature beside the model. None unless `against` was given, and the outcomes differ."""
        if self._against is None or self.headline.name not in self.metrics:
            return None
        return Contrast.of(self._against, self._predicting_scores, self._as_evaluation(self._predicting_scores))

    @cached_property
    def subgroups(self) -> dict[str, Subgroups]:
        """The locked model's results by each column of `subgroup`; or the adapted one's, if only it predicts."""
        is_calibrated = self._published is None
        return {
            name: subgroups_of(self._predicting_scores, self.study, name, is_calibrated)
            for name in self.settings.subgroup
        }

    @cached_property
    def _findings(self) -> Findings:
        def explanation(scores: Scores) -> Explanation | None:
            return self._as_evaluation(scores).explanation if self.study.confounders else None

        return Findings(
            published=self._published,
            study=self.study,
            locked=self,
            adapted=self.adapted,
            cohorts=list(self.cohorts.values()),
            n_lost=len(set(self.lost_features["feature_id"].to_pylist())),
            partial_r=self.partial_r if self.headline.name in self.metrics else None,
            explanation=explanation,
        )

    @cached_property
    def verdict(self) -> Verdict:
        """The conclusion: its `status`, `headline` and `sentences`."""
        return judge(self._findings)

    @cached_property
    def rival(self) -> Scores | None:
        """The scores of the covariates alone, fitted to these very samples, which favours them. None without any."""
        if self._neutral is None or self.headline.name not in self.metrics:
            return None
        (one,) = self.rounds
        table = pa.table({str(j): column for j, column in enumerate(self.roles["covariates"][one.rows].T)})
        found = predict_from(self.outcome, table, one.observed, one.weights, table)
        return Scores([replace(one, prediction=found.prediction)], self.definitions, self.sampling)

    @cached_property
    def gain(self) -> tuple[float, float, float] | None:
        """The locked model's headline metric less the `rival`'s, and its 95% limits. None without covariates."""
        if self.rival is None or (name := self.headline.name) not in self.rival.metrics:
            return None
        limits = self.sampling.difference(self.headline, self.rounds, self.rival.rounds)
        return self.metrics[name] - self.rival.metrics[name], *limits

    @cached_property
    def partial_r(self) -> tuple[float, float, float] | None:
        """The correlation of score and outcome, adjusted for covariates and cohorts, and its 95% limits; or None."""
        if self._neutral is None:
            return None
        (one,) = self._neutral
        cohort = self._cohort[one.rows]
        cohort_indicators = cohort[:, None] == np.unique(cohort)
        design = np.c_[self.roles["covariates"][one.rows], cohort_indicators]
        values = np.c_[self.outcome.residuals(one.observed, design[:, :-1]), one.prediction.scores]
        residuals = values - design @ np.linalg.lstsq(design, values)[0]
        # Of a column that the design explains fully, only rounding error is left.
        varies = np.abs(residuals).max(axis=0) > 1e-9
        return correlation([stacked(one, np.where(varies, residuals, 0))], self.sampling)

    @cached_property
    def cohorts(self) -> dict[str, CohortScores]:
        """The scores of each cohort, by its name: `locked` as trained, and `adapted` to it."""
        found = {}
        for name, attempt in self.attempts.items():
            rows = np.flatnonzero(self._cohort == name)
            called = attempt.scored & (attempt.locked.called if attempt.locked else False)
            adapted = self.adapted.among(rows) if self.adapted and attempt.adapted else None
            found[name] = CohortScores(int(attempt.scored.sum()), int(called.sum()), self.among(rows), adapted)
        return found

    @property
    def notes(self) -> list[Note]:
        """The notes and warnings about each cohort. With several, each starts with its cohort's name."""
        are_several = len(self.attempts) > 1
        notes = [
            replace(note, text=f"{name}: {note.text}") if are_several else note
            for name, attempt in self.attempts.items()
            for note in dict.fromkeys(attempt.notes)
        ]
        notes += [*self.study.notes, *(self._against.notes if self._against else [])]
        if self._against and self.against is None:
            notes.append(
                Note("The signature cannot be compared, as the samples that it scores have one outcome.", warning=True)
            )
        return notes

    @property
    def training_samples(self) -> list[str]:
        """The ids of the samples that the model has learned from, which are left out of every score."""
        return [
            str(name) for attempt in self.attempts.values() for name in np.array(attempt.data.sample_ids)[attempt.seen]
        ]

    @cached_property
    def effects(self) -> Effects | None:
        """Each feature's correlation with the outcome, in training and in each cohort, whose `table` lists them.

        It covers the model's 300 weightiest features. It is None unless the model is one of expression, and some cohort
        has four scored samples.
        """
        parts = {
            name: (attempt.prepared[attempt.scored], attempt.y[attempt.scored])
            for name, attempt in self.attempts.items()
            if attempt.scored.sum() > 3
        }
        n_units = {name: len(np.unique(self.sampling.units[self._cohort == name])) for name in parts}
        return Effects.of(self.model, parts, n_units) if parts else None

    @cached_property
    def lost_features(self) -> pa.Table:
        """A table of the features whose effect is lost or reversed in a cohort, or that it does not measure."""
        if self.effects is None:
            return pa.table({"feature_id": pa.array([], pa.string())})
        table = self.effects.table
        return table.filter(~np.isin(table["fate"].to_pylist(), ("kept", "unclear")))

    @cached_property
    def predictions(self) -> pa.Table:
        """A table of each sample's outcome and prediction. The adapted model's columns start with `adapted_`."""
        tables = []
        for name, attempt in self.attempts.items():
            columns = {"sample_id": attempt.data.samples["sample_id"], "cohort": [name] * len(attempt.y)}
            known = pa.array(np.cumsum(attempt.known) - 1, mask=~attempt.known)
            observed = self.outcome.decode(attempt.y[attempt.known])
            columns |= {key: values.take(known) for key, values in observed.items()}
            for prefix, answers in (("", attempt.locked), ("adapted_", attempt.adapted)):
                if answers:
                    columns |= {prefix + key: answers.table[key] for key in answers.table.column_names[1:]}
            columns["in_training"] = pa.array(attempt.seen, mask=~(attempt.seen | self.model.knows_its_samples))
            tables.append(pa.table(columns))
        table = pa.concat_tables(tables, promote_options="default")
        others = {"adapted_score": self.adapted.rounds} if self.adapted else {}
        return with_scores(table, self.study, self, others, self._scored)

    @property
    def methods(self) -> MethodsText:
        """How the model was tested, in words for a paper."""
        return _methods(self)

    def sections(self) -> list[Section]:
        return [
            Section("How well does it predict?", _accuracy_outputs(self)),
            Section("What do the features add to the covariates?", _gain_outputs(self)),
            *([contrasts.contrast_section(self.against, self.outcome)] if self.against else []),
            contrasts.subgroups_section(self.subgroups, self.headline.chance),
            Section("Do the features keep their effects?", _effect_outputs(self), folded=True),
            Section("The samples", _sample_tables(self), folded=True),
            Section("The checks", _check_notes(self), folded=True),
        ]

    def summary(self) -> dict[str, Any]:
        """Give the results as plain values.

        Returns
        -------
        dict
            The contents of summary.json, such as `verdict`, `metrics`, `intervals`, `adapted` and `cohorts`.
        """
        model = self.model
        found = [one.adaptation for one in self.attempts.values() if one.adaptation]
        not_found = sorted({name for one in found for name in one.lost_features})
        blamed = self._findings.confounders if self.verdict.status == "confounded" else []
        adaptations = {name: one.adaptation and asdict(one.adaptation) for name, one in self.attempts.items()}
        return {
            "schema_version": SCHEMA_VERSION,
            "verdict": asdict(self.verdict),
            "training_verdict": model.training_verdict,
            "target": self.outcome.name,
            "classes": self.outcome.counts(self.study.y),
            "positive": self.outcome.positive,
            **self.as_json(),
            "adapted": self.adapted and self.adapted.as_json(),
            "cohorts": {
                name: found.as_json() | {"adaptation": adaptations[name]} for name, found in self.cohorts.items()
            },
            "lost_features": self.lost_features.to_pylist(),
            "training_samples": self.training_samples,
            "published": self._published and published_record(self._published, not_found),
            **contrasts.contrasts_summary(self.against, self.subgroups),
            "checks": checks_summary(self.study, blamed) | {"groups": len(np.unique(self.sampling.units))},
            "decisions": rows_of(self.plan.origin.decisions),
            "warnings": [note.text for note in self.notes if note.warning],
            "notes": [note.text for note in self.notes if not note.warning],
            "model": {
                "recipe": model.pipeline.name,
                "samples": model.provenance["n_samples"],
                "sha256": model.provenance["checksum"],
            },
            "versions": versions(model.pipeline),
        }

    def write(self, folder: str | os.PathLike[str], command: str | None = None) -> list[Path]:
        """Write report.html, summary.json, study.toml, predictions.tsv, and the report's other tables and figures.

        Parameters
        ----------
        folder : path
            A local folder, which is made if need be. Any earlier results in it are moved aside, not overwritten.
            A folder that holds a model.gfm is refused.
        command : str, optional
            A command line for the report to show as the way to repeat the run.

        Returns
        -------
        list of Path
            The files written, with report.html first.
        """
        place = local_folder(folder)
        if (place / "model.gfm").exists():
            raise GenoframeError(
                f"{place} holds a trained model and its report, which these results would displace. "
                "Choose another folder."
            )
        sections = self.sections()
        sections += methods_sections(self.methods, command, validation=self)
        title = f"genoframe validation: {self.outcome.name}"
        decisions = rows_in_brief(self.plan.origin.decisions)
        next_steps = after_validating(self.verdict.status, self.adapted is not None)
        page = Page(title, self.verdict, self.notes, _in_brief(self), decisions, next_steps, sections)
        tables = {"predictions": self.predictions, "effects": self.effects and self.effects.table}
        tables["subgroups"] = contrasts.subgroups_table(self.subgroups)
        return publish(place, page, tables, self.summary(), self.plan)

    def __repr__(self) -> str:
        lines = [
            f"{self.definitions[name].title}: {self.describe(name)}"
            + (f"; adapted {self.adapted.describe(name)}" if self.adapted else "")
            for name in self.metrics
        ]
        return "\n  ".join([f"Validation on {counted(int(self._scored.sum()), 'new sample')}", *lines])


def _extremes_of_groups(outcome: Outcome, units: Array, held_out: HeldOut) -> HeldOut | None:
    """The outcome's pseudo-observations for the intervals, weighted for grouped samples.

    Each weighs as much as a group's samples of one stratum, or replicates would drown it.
    """
    if (found := outcome.extremes(held_out)) is None:
        return None
    n_cells = len(np.unique(np.c_[units[held_out.rows], outcome.strata(held_out.observed)], axis=0))
    return replace(found, weights=found.weights * len(held_out.rows) / n_cells)


def _scores_by_title(check: Validation) -> dict[str, Scores]:
    """The scores that the report shows side by side: the signature's, or the locked and any adapted model's."""
    if check._published:
        return {"Signature": check}
    return {"Locked": check} | ({"Adapted": check.adapted} if check.adapted else {})


def sides_table(check: Validation) -> pa.Table:
    """Each metric of the locked model beside the adapted one's."""
    names = [
        name for name in check.definitions if any(name in scores.metrics for scores in _scores_by_title(check).values())
    ]
    columns = {
        f"{title} (95% interval)": [*map(scores.describe, names)] for title, scores in _scores_by_title(check).items()
    }
    return pa.table({"Metric": [check.definitions[name].title for name in names], **columns})


def _draw_side_by_side(panels: dict[str, Figure], figure: Any) -> None:
    for part, (title, panel) in zip(figure.subfigures(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        panel.draw(part)
        part.axes[0].set_title(title)


def _paired_outputs(check: Validation) -> list[Output]:
    """The outcome's figures, each with a panel for the locked model and one for the adapted."""
    outcome = check.outcome
    panels: dict[str, dict[str, Figure]] = {}
    others: list[Output] = []
    for title, scores in _scores_by_title(check).items():
        interval = partial(check.sampling.interval, rounds=scores.rounds)
        rival = check.rival and check.rival.rounds
        found = call(outcome.outputs, scores.rounds, interval=interval, rival=rival, **check.roles)
        for output in returned_outputs(outcome, "outputs", found):
            if isinstance(output, Figure):
                panels.setdefault(output.name, {})[title] = output
            elif scores is check:
                others.append(output)
    figures: list[Output] = []
    for name, pair in panels.items():
        first = next(iter(pair.values()))
        size = first.size[0] * len(pair), first.size[1] + 0.2
        figures.append(Figure(name, first.title, partial(_draw_side_by_side, pair), first.caption, size))
    return figures + others


def _sample_tables(check: Validation) -> list[Output]:
    """The flow of samples, and their characteristics by cohort."""
    study, outcome = check.study, check.outcome
    kept = {"Scored": len(study.y)} | {f"Scored: {name}": count for name, count in outcome.counts(study.y).items()}
    kept["Scored as chance (no-call)"] = sum(one.n_samples - one.n_called for one in check.cohorts.values())
    first = [*outcome.columns, *check.model.fit.coding.covariates.levels, *check.settings.covariates]
    members = {name: np.flatnonzero(check.roles["cohort"] == name) for name in check.attempts}
    return [
        flow(len(study.y) + sum(study.left_out.values()), study.left_out, kept),
        *characteristics(study.samples, members, first),
    ]


def _methods(check: Validation) -> MethodsText:
    """The methods paragraph of an external validation, of a trained model or a published signature."""
    model, version = check.model, versions(check.model.pipeline)["genoframe"]
    n_trained, n_tested = model.provenance["n_samples"], len(check.rounds[0].rows)
    adapting = (
        "In a second analysis, the model was first adapted to each cohort without using its outcomes: where the cohort "
        "clearly differed from the training data, each feature's mean and spread were matched to those in training, "
        "and the scores were corrected accordingly."
    )
    n_units = len(np.unique(check.sampling.units))
    units = f"{counted(n_units, 'group')} of related samples" if n_units < n_tested else "samples"
    sentences = [
        "The samples were checked for replicates, and for batches and technical differences associated with the "
        f"outcome. The performance measures were {measures(check.definitions.values())}.",
        *interval_methods(check, check.outcome, units, bool(check.gain or check.against)),
        *contrasts.stratified_methods(check),
        *contrasts.contrasts_methods(check.against, check.subgroups),
    ]
    validation = " ".join(dict.fromkeys(sentences))
    tested = f"from {counted(len(check.attempts), 'cohort')}, using genoframe {version}."
    if published := check._published:
        scored = " ".join(
            dict.fromkeys(one.adaptation.notes[0].text for one in check.attempts.values() if one.adaptation)
        )
        terms = "by its formula" if published.is_formula else "as the weighted sum of z-scores within each cohort"
        data = (
            f"A published signature of {counted(len(model.features), 'feature')} ({model.pipeline.name}) was tested "
            f"as a predictor of '{check.outcome.name}' on {counted(n_tested, 'sample')} {tested}"
        )
        preparation = (
            f"It was scored {terms}, and a higher score was taken to mean {check.outcome.higher_means}. "
            f"{published.reading}"
        )
        return MethodsText(
            data=data,
            preparation=f"{preparation} {scored}",
            model="",
            rule="",
            validation=validation,
            citations=[],
            facts={},
        )
    return MethodsText(
        data=(
            f"A locked model of '{model.outcome.name}', trained on {counted(n_trained, 'sample')}, was tested on "
            f"{counted(n_tested, 'new sample')} {tested}"
        ),
        preparation=(
            "Each sample was preprocessed independently, with the parameters stored in the model. A sample for which "
            "the model gave no prediction (a no-call) was scored as if predicted with no information."
        ),
        model=adapting if check.adapted else "",
        rule=model.rule.text if model.rule else "",
        validation=f"{validation} {DECISION_CURVES}" if model.positive else validation,
        citations=[VICKERS] if model.positive else [],
        facts={},
    )


def _accuracy_outputs(check: Validation) -> list[Output]:
    """The metrics, overall and by cohort, and the outcome's figures."""
    outcome = check.outcome
    caption = "The locked model is the model as it was saved, and predicts each sample independently."
    if check._published:
        caption = "A score is no probability and has no threshold, so it is its ranking of the samples that is judged."
    if check.adapted:
        caption += " The adapted model has also seen the values of the cohort's samples, but none of their outcomes."
    if outcome.positive:
        caption += f" The positive class is {outcome.positive}."
    items: list[Output] = [Table("metrics", "", sides_table(check), caption, written=False)]
    if len(check.attempts) > 1:
        items.append(Table("cohorts", "By cohort", cohorts_table(check.cohorts, [*check.definitions.values()])))
    if check._published:
        return items + score_outputs(outcome, check.rounds[0], check.roles, check._published.needs_cohort)
    return items + _paired_outputs(check)


def _gain_outputs(check: Validation) -> list[Output]:
    """The table of what the score adds to the covariates, if there are any."""
    caption = "The model of the covariates alone is fitted to these same samples, which favours it."
    if not (check.rival and check.gain):
        return []
    if check.study.roles.covariates is None:
        return [gain_table(check, check.rival, check.gain, caption)]
    # Covariates that were named only now are no part of the score.
    return [gain_table(check, check.rival, check.gain, caption, "The signature" if check._published else "The model")]


def _effect_outputs(check: Validation) -> list[Output]:
    """The features that lost their effect, and the forest plot of the effects by cohort."""
    if check.effects is None:
        return []
    caption = (
        "An effect is a correlation with the outcome. It is 'lost' if it is under a third of that in training, and its "
        "95% confidence interval includes 0 but not the training effect."
    )
    lost = Table("lost", "Features that lost their effect", check.lost_features, caption, written=False)
    return [lost if len(lost.table) else Note("No feature clearly lost its effect."), plots.forest(check.effects)]


def _in_brief(check: Validation) -> dict[str, str]:
    """The facts under the verdict, by heading: the model, its training and test data, and its decision rule."""
    model = check.model
    facts = {"Tested": repr(model)}
    if not check._published:
        facts["Trained on"] = counted(model.provenance["n_samples"], "sample")
    facts |= study_in_brief(check.study, "Tested on")
    if model.rule:
        facts["Decision rule"] = model.rule.text
    return facts


def _check_notes(check: Validation) -> list[Output]:
    """The results of the checks for training samples and for confounders, and the remaining notes."""
    model, study = check.model, check.study
    seen = check.training_samples
    texts = []
    if check._published:
        texts.append("Whether its authors used any of these samples cannot be told from a table.")
    if model.knows_its_samples:
        overlap = f"Also in the training set: {listing(seen, 200)}."
        texts.append(overlap if seen else "No sample has the values of a training sample.")
    if tested := [one.name for one in study.confounders if one.has_levels]:
        texts.append(f"These columns were tested as confounders: {listing(tested, 20)}.")
    return [*map(Note, texts), *remarks(check.notes, check.plan.origin.decisions)]
