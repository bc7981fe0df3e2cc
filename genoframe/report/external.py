"""The report of an external validation."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.boundary import returned_outputs
from ..base.columns import stacked_tables
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Figure, Note, Output, Section, Table
from ..base.protocols import call
from ..display.page import Verdict, page
from ..model.provenance import versions
from ..stats.scores import Scores
from ..validation.external import ValidationRecord
from . import plots
from .characteristics import characteristics, flow
from .checklists import evaluation_checklists
from .methods import DECISION_CURVES, VICKERS, Methods, measures, methods_sections
from .results import publish
from .summary import SCHEMA_VERSION
from .tables import cohorts_table, gain_table
from .verdict import how_to_read, undefined_verdict, with_limits


def _holds(check: ValidationRecord, scores: Scores, side: str) -> bool:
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


def external_verdict(check: ValidationRecord) -> Verdict:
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


def _sides(check: ValidationRecord) -> dict[str, Scores]:
    return {"Locked": check} | ({"Adapted": check.adapted} if check.adapted else {})


def sides_table(check: ValidationRecord) -> pa.Table:
    """Each metric of the locked model beside the adapted one's."""
    names = [name for name in check.definitions if any(name in scores.metrics for scores in _sides(check).values())]
    columns = {f"{title} (95% interval)": [*map(scores.describe, names)] for title, scores in _sides(check).items()}
    return pa.table({"Metric": [check.definitions[name].title for name in names], **columns})


def _draw_side_by_side(panels: dict[str, Figure], figure: Any) -> None:
    for part, (title, panel) in zip(figure.subfigures(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        panel.draw(part)
        part.axes[0].set_title(title)


def _paired_outputs(check: ValidationRecord) -> list[Output]:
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


def _samples(check: ValidationRecord) -> list[Output]:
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


def _methods(check: ValidationRecord) -> Methods:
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
    return Methods(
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


def _accuracy(check: ValidationRecord) -> list[Output]:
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


def _added(check: ValidationRecord) -> list[Output]:
    caption = "The model of the covariates alone is fitted to these same samples, which favours it."
    return [gain_table(check, check.rival, check.gain, caption)] if check.rival and check.gain else []


def _features(check: ValidationRecord) -> list[Output]:
    if check.effects is None:
        return []
    caption = (
        "An effect is a correlation with the outcome. It is 'lost' if it is under a third of that in training, and its "
        "95% confidence interval includes 0 but not the training effect."
    )
    lost = Table("lost", "Features that lost their effect", check.lost_features, caption, written=False)
    return [lost if len(lost.table) else Note("No feature clearly lost its effect."), plots.forest(check.effects)]


def _facts(check: ValidationRecord) -> list[Output]:
    model, seen = check.model, check.training_samples
    texts = [f"{model!r}, trained on {counted(model.provenance['n_samples'], 'sample')}."]
    if model.rule:
        texts.append(model.rule.text)
    if model.knows_its_samples:
        overlap = f"Also in the training set: {listing(seen, 200)}."
        texts.append(overlap if seen else "No sample has the values of a training sample.")
    return [*map(Note, texts), *(note for note in check.notes if not note.warning)]


def external_sections(check: ValidationRecord) -> list[Section]:
    """The report, up to its methods."""
    return [
        Section("How well does it predict?", _accuracy(check)),
        Section("What do the features add to the covariates?", _added(check)),
        Section("Do the features keep their effects?", _features(check)),
        Section("The samples", _samples(check)),
        Section("The model and the data", _facts(check)),
    ]


def external_summary(check: ValidationRecord) -> dict[str, Any]:
    """The contents of summary.json."""
    model = check.model
    adaptations = {name: one.adaptation and asdict(one.adaptation) for name, one in check.attempts.items()}
    return {
        "schema_version": SCHEMA_VERSION,
        "verdict": asdict(external_verdict(check)),
        "target": model.outcome.name,
        "classes": model.outcome.counts(check.rounds[0].observed),
        "positive": model.positive,
        **check.as_json(),
        "adapted": check.adapted and check.adapted.as_json(),
        "cohorts": {name: found.as_json() | {"adaptation": adaptations[name]} for name, found in check.cohorts.items()},
        "lost_features": check.lost_features.to_pylist(),
        "training_samples": check.training_samples,
        "warnings": [note.text for note in check.notes if note.warning],
        "notes": [note.text for note in check.notes if not note.warning],
        "model": {
            "recipe": model.pipeline.name,
            "samples": model.provenance["n_samples"],
            "sha256": model.provenance["checksum"],
        },
        "versions": versions(model.pipeline),
    }


def write_external(check: ValidationRecord, folder: Path, command: str | None) -> list[Path]:
    """Write the report, the tables and the summary of an external validation."""
    if (folder / "model.gfm").exists():
        raise GenoframeError(
            f"{folder} holds a trained model and its report, which these results would displace. Choose another folder."
        )
    methods = _methods(check)
    sections = [*external_sections(check), *methods_sections(methods, evaluation_checklists(check, methods), command)]
    html = page(f"genoframe validation: {check.model.outcome.name}", external_verdict(check), check.notes, sections)
    tables = {"predictions": check.predictions, "effects": check.effects and check.effects.table}
    return publish(folder, html, tables, sections, external_summary(check))
