"""How well a trained model predicts new cohorts, and the report of that."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.boundary import returned_outputs
from ..base.columns import stacked_tables
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Figure, Note, Output, Section, Table
from ..base.protocols import call
from ..base.writing import local_folder
from ..display.page import Verdict, page
from ..display.presentable import Presentable
from ..model.answers import Answers
from ..model.model import Model
from ..model.provenance import versions
from ..outcomes.choice import choose_metrics
from ..stats.intervals import Sampling
from ..stats.prediction import HeldOut, Prediction
from ..stats.scores import CohortScores, Scores
from ..validation.baselines import correlation, predict_from, stacked
from ..validation.effects import Effects
from ..validation.external import Attempt
from . import plots
from .characteristics import characteristics, flow
from .methods import DECISION_CURVES, VICKERS, MethodsText, measures, methods_sections
from .results import publish
from .summary import SCHEMA_VERSION
from .tables import cohorts_table, gain_table
from .verdict import how_to_read, undefined_verdict, with_limits


class Validation(Scores, Presentable):
    """What `validate` returns: how well a trained model predicts new cohorts.

    The locked model is the model as it was given. The adapted model is its copy after `Model.adapt` on each cohort,
    without that cohort's outcomes.

    Parameters
    ----------
    model : Model
        The model under test.
    attempts : dict of str to Attempt
        Each cohort with its predictions.
    metrics : dict
        Metrics beside the outcome's own.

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
    notes : list of Note
        Remarks and warnings on each cohort.
    model : Model
        The locked model.
    figures : dict of str to Figure
        The report's figures by name.
    """

    def __init__(self, model: Model, attempts: dict[str, Attempt], metrics: Mapping[str, Any]) -> None:
        self.model, self.attempts, parts = model, attempts, list(attempts.values())
        self._scored = np.concatenate([attempt.scored for attempt in parts])
        self._y = np.concatenate([attempt.y for attempt in parts])
        self._cohort = np.repeat(list(attempts), [len(attempt.y) for attempt in parts])
        if self._scored.sum() < 2:
            seen = sum(int((attempt.known & attempt.seen).sum()) for attempt in parts)
            cause = (
                f"the model has learned from {seen:,} of them" if seen else f"they lack a usable '{model.outcome.name}'"
            )
            raise GenoframeError(
                f"Fewer than two of the {len(self._y):,} samples can be scored: {cause}. "
                "Give other samples, or their outcomes (--samples, --target)."
            )
        weights = np.concatenate([attempt.roles.weights_or_ones for attempt in parts])
        keys = [(name, unit) for name, attempt in attempts.items() for unit in attempt.roles.units]
        sampling = Sampling(np.unique(keys, axis=0, return_inverse=True)[1].ravel(), model.outcome.extremes)
        rows = np.flatnonzero(self._scored)
        null = model.outcome.null(self._y[rows], weights[rows])
        definitions = choose_metrics(model.outcome, metrics, self._y[rows], parts[0].roles.weights is not None)

        def held_out(answers: list[Answers | None]) -> list[HeldOut]:
            found = [
                one.prediction.where(one.called, null) if one else null.take(np.zeros(len(attempt.y), int))
                for one, attempt in zip(answers, parts, strict=True)
            ]
            return [HeldOut(rows, self._y[rows], Prediction.joined(found).take(rows), weights[rows], 0 * rows)]

        super().__init__(held_out([attempt.locked for attempt in parts]), definitions, sampling)
        self._neutral = held_out([attempt.neutral for attempt in parts]) if parts[0].neutral else None
        self.adapted: Scores | None = None
        if any(attempt.adapted for attempt in parts):
            self.adapted = Scores(
                held_out([attempt.adapted or attempt.locked for attempt in parts]), definitions, sampling
            )

    @property
    def roles(self) -> dict[str, Any]:
        """Each sample's `cohort`, `groups` and coded `covariates`, and the `neutral` rounds, for `Outcome.outputs`."""
        coded = [self.model.fit.coding.keywords(attempt.roles)["covariates"] for attempt in self.attempts.values()]
        covariates = None if coded[0] is None else np.concatenate(coded)
        return {
            "cohort": self._cohort,
            "groups": self.sampling.units,
            "covariates": covariates,
            "neutral": self._neutral,
        }

    @cached_property
    def rival(self) -> Scores | None:
        """The scores of the covariates alone, fitted to these very samples, which favours them. None without any."""
        if self._neutral is None:
            return None
        (one,) = self.rounds
        table = pa.table({str(j): column for j, column in enumerate(self.roles["covariates"][one.rows].T)})
        found = predict_from(self.model.outcome, table, one.observed, one.weights, table)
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
        (one,), cohort = self._neutral, self._cohort[self._neutral[0].rows]
        design = np.c_[self.roles["covariates"][one.rows], cohort[:, None] == np.unique(cohort)]
        values = np.c_[self.model.outcome.residuals(one.observed, design[:, :-1]), one.prediction.scores]
        left = values - design @ np.linalg.lstsq(design, values)[0]
        return correlation([stacked(one, np.where(np.abs(left).max(axis=0) > 1e-9, left, 0))], self.sampling)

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
        return [
            replace(note, text=f"{name}: {note.text}") if are_several else note
            for name, attempt in self.attempts.items()
            for note in dict.fromkeys(attempt.notes)
        ]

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
        return Effects.of(self.model, parts) if parts else None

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
            columns |= {
                key: values.take(known) for key, values in self.model.outcome.decode(attempt.y[attempt.known]).items()
            }
            for prefix, answers in (("", attempt.locked), ("adapted_", attempt.adapted)):
                if answers:
                    columns |= {prefix + key: answers.table[key] for key in answers.table.column_names[1:]}
            columns["in_training"] = pa.array(attempt.seen, mask=~(attempt.seen | self.model.knows_its_samples))
            tables.append(pa.table(columns))
        return pa.concat_tables(tables, promote_options="default")

    @property
    def methods(self) -> MethodsText:
        """How the model was tested, in words for a paper."""
        return _methods(self)

    def sections(self) -> list[Section]:
        return [
            Section("How well does it predict?", _accuracy(self)),
            Section("What do the features add to the covariates?", _added(self)),
            Section("Do the features keep their effects?", _features(self)),
            Section("The samples", _samples(self)),
            Section("The model and the data", _facts(self)),
        ]

    def summary(self) -> dict[str, Any]:
        """Give the results as plain values.

        Returns
        -------
        dict
            The contents of summary.json, such as `verdict`, `metrics`, `intervals`, `adapted` and `cohorts`.
        """
        model = self.model
        adaptations = {name: one.adaptation and asdict(one.adaptation) for name, one in self.attempts.items()}
        return {
            "schema_version": SCHEMA_VERSION,
            "verdict": asdict(external_verdict(self)),
            "training_verdict": model.training_verdict,
            "target": model.outcome.name,
            "classes": model.outcome.counts(self.rounds[0].observed),
            "positive": model.positive,
            **self.as_json(),
            "adapted": self.adapted and self.adapted.as_json(),
            "cohorts": {
                name: found.as_json() | {"adaptation": adaptations[name]} for name, found in self.cohorts.items()
            },
            "lost_features": self.lost_features.to_pylist(),
            "training_samples": self.training_samples,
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
        """Write report.html, summary.json, predictions.tsv, and the report's other tables and figures.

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
        html = page(f"genoframe validation: {self.model.outcome.name}", external_verdict(self), self.notes, sections)
        tables = {"predictions": self.predictions, "effects": self.effects and self.effects.table}
        return publish(place, html, tables, sections, self.summary())

    def __repr__(self) -> str:
        lines = [
            f"{self.definitions[name].title}: {self.describe(name)}"
            + (f"; adapted {self.adapted.describe(name)}" if self.adapted else "")
            for name in self.metrics
        ]
        return "\n  ".join([f"Validation on {counted(int(self._scored.sum()), 'new sample')}", *lines])


def _holds(check: Validation, scores: Scores, side: str) -> bool:
    """Above chance, and not merely because the cohorts differ in outcome."""
    name, within = check.headline.name, [getattr(found, side) for found in check.cohorts.values()]
    margins = [
        (one.metrics[name] - (check.headline.chance or 0), max(one.intervals[name]) - min(one.intervals[name]))
        for one in within
        if one and name in one.metrics
    ]
    # Stouffer's sum of the cohorts' own scores, each over its interval's half-width.
    total = check.headline.direction * sum(2 * margin / max(width, 1e-9) for margin, width in margins)
    return scores.is_above_chance and (len(within) == 1 or total > len(margins) ** 0.5)


def external_verdict(check: Validation) -> Verdict:
    """The verdict on an external validation, for which the locked or the adapted model may show a signal."""
    metric, target, cohorts = check.headline, check.model.outcome.name, check.cohorts.values()
    if metric.name not in check.metrics:
        return undefined_verdict("samples")
    n_samples, n_called = sum(one.n_samples for one in cohorts), sum(one.n_called for one in cohorts)
    sentences = [
        f"On {counted(n_samples, 'new sample')}, the locked model's {metric.title} is {check.describe(metric.name)}. "
        + how_to_read(metric)
    ]
    if n_called < n_samples:
        no_calls = counted(n_samples - n_called, "no-call")
        sentences.append(f"That includes {no_calls}: a sample with no prediction counts as chance.")
    holds = _holds(check, check, "locked")
    if holds:
        sentences += check.model.outcome.sentences(check.metrics)
    elif check.is_above_chance:
        sentences.append(
            "That may come from differences between the cohorts: within them, it is not clearly above chance."
        )
    if check.adapted:
        score = check.adapted.describe(metric.name)
        sentences.append(f"Adapted to the new samples, without using their outcomes, the model scores {score}.")
    if lost := set(check.lost_features["feature_id"].to_pylist()):
        sentences.append(f"{len(lost):,} of its features lost or reversed their effect, or were not measured.")
    holds_adapted = check.adapted is not None and _holds(check, check.adapted, "adapted")
    if not (holds or holds_adapted):
        headline = f"In these samples, the model does not clearly predict '{target}' better than chance."
        return Verdict("nothing", headline, sentences)
    if partial_r := check.partial_r:
        sentences.append(
            f"Adjusted for the covariates, the correlation r between score and outcome is {with_limits(partial_r)}."
        )
        if partial_r[1] <= 0:
            headline = (
                f"The model predicts '{target}' in new samples, but its features do not clearly add to the covariates."
            )
            return Verdict("covariates only", headline, sentences)
    condition = "" if holds else ", once it is adapted"
    return Verdict("signal", f"The model predicts '{target}' better than chance in new samples{condition}.", sentences)


def _sides(check: Validation) -> dict[str, Scores]:
    return {"Locked": check} | ({"Adapted": check.adapted} if check.adapted else {})


def sides_table(check: Validation) -> pa.Table:
    """Each metric of the locked model beside the adapted one's."""
    names = [name for name in check.definitions if any(name in scores.metrics for scores in _sides(check).values())]
    columns = {f"{title} (95% interval)": [*map(scores.describe, names)] for title, scores in _sides(check).items()}
    return pa.table({"Metric": [check.definitions[name].title for name in names], **columns})


def _draw_side_by_side(panels: dict[str, Figure], figure: Any) -> None:
    for part, (title, panel) in zip(figure.subfigures(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        panel.draw(part)
        part.axes[0].set_title(title)


def _paired_outputs(check: Validation) -> list[Output]:
    """The outcome's figures, each with a panel for the locked model and one for the adapted."""
    outcome, panels, others = check.model.outcome, dict[str, dict[str, Figure]](), list[Output]()
    for title, scores in _sides(check).items():
        interval, rival = partial(check.sampling.interval, rounds=scores.rounds), check.rival and check.rival.rounds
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


def _samples(check: Validation) -> list[Output]:
    attempts, outcome, (scored,) = check.attempts, check.model.outcome, check.rounds
    left_out = {
        "No outcome": sum(int(np.sum(~attempt.known)) for attempt in attempts.values()),
        "Used to train or recalibrate the model": sum(
            int(np.sum(attempt.known & attempt.seen)) for attempt in attempts.values()
        ),
    }
    kept = {"Scored": len(scored.rows)} | {
        f"Scored: {name}": count for name, count in outcome.counts(scored.observed).items()
    }
    kept["Scored as chance (no-call)"] = sum(one.n_samples - one.n_called for one in check.cohorts.values())
    tables = [attempt.data.samples.filter(attempt.scored) for attempt in attempts.values()]
    cohort, first = check.roles["cohort"][scored.rows], [*outcome.columns, *check.model.fit.coding.covariates.levels]
    members = {name: np.flatnonzero(cohort == name) for name in attempts}
    return [
        flow(len(scored.rows) + sum(left_out.values()), left_out, kept),
        characteristics(stacked_tables(tables), members, first),
    ]


def _methods(check: Validation) -> MethodsText:
    model, version = check.model, versions(check.model.pipeline)["genoframe"]
    n_trained, n_tested = model.provenance["n_samples"], len(check.rounds[0].rows)
    adapting = (
        "In a second analysis, the model was first adapted to each cohort without using its outcomes: where the cohort "
        "clearly differed from the training data, each feature's mean and spread were matched to those in training, "
        "and the scores were corrected accordingly."
    )
    validation = (
        f"The performance measures were {measures(check.definitions.values())}. Their 95% confidence intervals were "
        "obtained by a jackknife."
    )
    return MethodsText(
        data=(
            f"A locked model of '{model.outcome.name}', trained on {counted(n_trained, 'sample')}, was tested on "
            f"{counted(n_tested, 'new sample')} from {counted(len(check.attempts), 'cohort')}, using "
            f"genoframe {version}."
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


def _accuracy(check: Validation) -> list[Output]:
    model, caption = (
        check.model,
        "The locked model is the model as it was saved, and predicts each sample independently.",
    )
    if check.adapted:
        caption += " The adapted model has also seen the values of the cohort's samples, but none of their outcomes."
    if model.positive:
        caption += f" The positive class is {model.positive}."
    items: list[Output] = [Table("metrics", "", sides_table(check), caption, written=False)]
    if len(check.attempts) > 1:
        items.append(Table("cohorts", "By cohort", cohorts_table(check.cohorts, model.outcome.metrics)))
    return items + _paired_outputs(check)


def _added(check: Validation) -> list[Output]:
    caption = "The model of the covariates alone is fitted to these same samples, which favours it."
    return [gain_table(check, check.rival, check.gain, caption)] if check.rival and check.gain else []


def _features(check: Validation) -> list[Output]:
    if check.effects is None:
        return []
    caption = (
        "An effect is a correlation with the outcome. It is 'lost' if it is under a third of that in training, and its "
        "95% confidence interval includes 0 but not the training effect."
    )
    lost = Table("lost", "Features that lost their effect", check.lost_features, caption, written=False)
    return [lost if len(lost.table) else Note("No feature clearly lost its effect."), plots.forest(check.effects)]


def _facts(check: Validation) -> list[Output]:
    model, seen = check.model, check.training_samples
    texts = [f"{model!r}, trained on {counted(model.provenance['n_samples'], 'sample')}."]
    if model.rule:
        texts.append(model.rule.text)
    if model.knows_its_samples:
        overlap = f"Also in the training set: {listing(seen, 200)}."
        texts.append(overlap if seen else "No sample has the values of a training sample.")
    return [*map(Note, texts), *(note for note in check.notes if not note.warning)]
