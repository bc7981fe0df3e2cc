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
from ..model.provenance import versions
from ..stats.scores import Scores
from ..validation.external import ValidationRecord
from . import plots
from .characteristics import characteristics, flow
from .checklists import evaluation_checklists
from .methods import VICKERS, Methods, in_a_sentence, methods_sections
from .page import page
from .results import publish
from .summary import SCHEMA_VERSION
from .tables import cohorts_table, gain_table
from .verdict import Verdict, scale


def _holds(check: ValidationRecord, scores: Scores, side: str) -> bool:
    """Above chance, and not merely because the cohorts differ in outcome."""
    name, within = check.headline.name, [getattr(found, side) for found in check.cohorts.values()]
    gaps = [
        (one.metrics[name] - (check.headline.chance or 0), max(one.intervals[name]) - min(one.intervals[name]))
        for one in within
        if one and name in one.metrics
    ]
    # Stouffer's sum of the cohorts' own scores, each over its interval's half-width.
    total = check.headline.direction * sum(2 * gap / max(width, 1e-9) for gap, width in gaps)
    return scores.is_above_chance and (len(within) == 1 or total > len(gaps) ** 0.5)


def external_verdict(check: ValidationRecord) -> Verdict:
    metric, target, cohorts = check.headline, check.model.outcome.name, check.cohorts.values()
    if metric.name not in check.metrics:
        sentence = "The samples all have the same outcome, so the model cannot be told from a constant guess."
        return Verdict("not validated", "This model could not be validated.", [sentence])
    n_samples, n_called = sum(one.n_samples for one in cohorts), sum(one.n_called for one in cohorts)
    sentences = [
        f"On {counted(n_samples, 'new sample')}, the locked model's {metric.title} is "
        f"{check.describe(metric.name)}, where {scale(metric)}."
    ]
    if n_called < n_samples:
        sentences.append(f"It makes no call for {n_samples - n_called:,} of them, which count as chance.")
    if holds := _holds(check, check, "locked"):
        sentences += check.model.outcome.sentences(check.metrics)
    if check.adapted:
        sentences.append(f"Adapted without the outcomes, it scores {check.adapted.describe(metric.name)}.")
    if lost := set(check.lost_features["feature_id"].to_pylist()):
        sentences.append(f"{len(lost):,} of its features lost their effect or were not measured.")
    if check.is_above_chance and not holds:
        sentences.append(
            "That comes from differences between the cohorts: within them, it is not clearly above chance."
        )
    holds_adapted = check.adapted is not None and _holds(check, check.adapted, "adapted")
    if (holds or holds_adapted) and (partial_r := check.partial_r):
        sentences.append(
            "Among samples that are alike in the covariates, r is {:z.2f} ({:z.2f} to {:z.2f}).".format(*partial_r)
        )
        if partial_r[1] <= 0:
            headline = (
                f"The model predicts '{target}' in new samples, but its features do not clearly add to the covariates."
            )
            return Verdict("covariates only", headline, sentences)
    if holds:
        return Verdict("signal", f"The model predicts '{target}' better than chance in new samples.", sentences)
    if holds_adapted:
        return Verdict(
            "signal", f"The model predicts '{target}' better than chance in new samples, once it is adapted.", sentences
        )
    return Verdict(
        "nothing", f"In these samples, the model does not clearly predict '{target}' better than chance.", sentences
    )


def sides(check: ValidationRecord) -> dict[str, Scores]:
    return {"Locked": check} | ({"Adapted": check.adapted} if check.adapted else {})


def sides_table(check: ValidationRecord) -> pa.Table:
    """Each metric of the locked model beside the adapted one's."""
    names = [name for name in check.definitions if any(name in scores.metrics for scores in sides(check).values())]
    columns = {f"{title} (95% interval)": [*map(scores.describe, names)] for title, scores in sides(check).items()}
    return pa.table({"Metric": [check.definitions[name].title for name in names], **columns})


def _draw_side_by_side(panels: dict[str, Figure], figure: Any) -> None:
    for part, (title, panel) in zip(figure.subfigures(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        panel.draw(part)
        part.axes[0].set_title(title)


def _paired_outputs(check: ValidationRecord) -> list[Output]:
    """The outcome's figures, each with a panel for the locked model and one for the adapted."""
    outcome, panels, others = check.model.outcome, dict[str, dict[str, Figure]](), list[Output]()
    for title, scores in sides(check).items():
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
        "Learned from": sum(int(np.sum(attempt.known & attempt.seen)) for attempt in attempts.values()),
    }
    kept = {"Scored": len(scored.rows)} | {
        f"Scored: {name}": count for name, count in outcome.counts(scored.observed).items()
    }
    kept["Scored, and given no call"] = sum(one.n_samples - one.n_called for one in check.cohorts.values())
    tables = [attempt.data.samples.filter(attempt.scored) for attempt in attempts.values()]
    cohort, first = check.roles["cohort"][scored.rows], [*outcome.columns, *check.model.fit.coding.covariates.levels]
    sides = {name: np.flatnonzero(cohort == name) for name in attempts}
    return [
        flow(len(scored.rows) + sum(left_out.values()), left_out, kept),
        characteristics(stacked_tables(tables), sides, first),
    ]


def _methods(check: ValidationRecord) -> Methods:
    model, version = check.model, versions(check.model.pipeline)["genoframe"]
    titles = (in_a_sentence(metric.title) for metric in check.definitions.values())
    return Methods(
        f"A locked model of '{model.outcome.name}', trained on {counted(model.provenance['n_samples'], 'sample')}, was "
        f"tested on {counted(len(check.rounds[0].rows), 'new sample')} from {counted(len(check.attempts), 'cohort')}, "
        f"with genoframe {version}.",
        "Each sample was prepared by the model's stored parameters, apart from all others. One that got no call "
        "counted as chance.",
        "A second analysis first matched the level and the spread of the features to the training data in each "
        "cohort, without its outcomes." * bool(check.adapted),
        model.rule.text if model.rule else "",
        f"The measures were {listing(titles, 20)}, with 95% intervals from a jackknife."
        + " Clinical utility was assessed by decision curve analysis (Vickers and Elkin 2006)." * bool(model.positive),
        [VICKERS] * bool(model.positive),
        {},
    )


def external_sections(check: ValidationRecord) -> list[Section]:
    model, effects = check.model, check.effects
    caption = (
        "The locked model takes each sample alone. The adapted one has also seen the cohort's other samples, "
        "but none of their outcomes." + (f" The positive class is {model.positive}." if model.positive else "")
    )
    accuracy: list[Output] = [Table("metrics", "", sides_table(check), caption, written=False)]
    if len(check.attempts) > 1:
        accuracy.append(Table("cohorts", "By cohort", cohorts_table(check.cohorts, model.outcome.metrics)))
    added: list[Output] = []
    if check.rival and check.gain:
        added.append(
            gain_table(
                check,
                check.rival,
                check.gain,
                "The covariates alone are fitted to these very samples, which favours them.",
            )
        )
    features: list[Output] = []
    if effects:
        caption = "Lost: under a third of the training effect, with an interval that holds 0 and not that effect."
        lost = Table("lost", "Features that lost their effect", check.lost_features, caption, written=False)
        features = [lost if len(lost.table) else Note("No feature clearly lost its effect."), plots.forest(effects)]
    seen = check.training_samples
    found = (
        f"Also in the training set: {listing(seen, 200)}." if seen else "No sample has the values of a training sample."
    )
    facts = [
        Note(f"{model!r}, trained on {counted(model.provenance['n_samples'], 'sample')}."),
        *([Note(model.rule.text)] if model.rule else []),
    ]
    return [
        Section("How well does it predict?", accuracy + _paired_outputs(check)),
        Section("What do the features add to the covariates?", added),
        Section("Do the features keep their effects?", features),
        Section("The samples", _samples(check)),
        Section(
            "The model and the data",
            [*facts, *[Note(found)] * model.knows_its_samples, *(note for note in check.notes if not note.warning)],
        ),
    ]


def external_summary(check: ValidationRecord) -> dict[str, Any]:
    model, adaptations = check.model, {name: attempt.adaptation for name, attempt in check.attempts.items()}
    return {
        "schema_version": SCHEMA_VERSION,
        "verdict": asdict(external_verdict(check)),
        "target": model.outcome.name,
        "classes": model.outcome.counts(check.rounds[0].observed),
        "positive": model.positive,
        **check.as_json(),
        "adapted": check.adapted and check.adapted.as_json(),
        "cohorts": {
            name: found.as_json() | {"adaptation": (one := adaptations[name]) and asdict(one)}
            for name, found in check.cohorts.items()
        },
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
    if (folder / "model.gfm").exists():
        raise GenoframeError(
            f"{folder} holds a trained model and its report, which these would displace. Choose another."
        )
    methods = _methods(check)
    sections = [*external_sections(check), *methods_sections(methods, evaluation_checklists(check, methods), command)]
    html = page(f"genoframe validation: {check.model.outcome.name}", external_verdict(check), check.notes, sections)
    tables = {"predictions": check.predictions, "effects": check.effects and check.effects.table}
    return publish(folder, html, tables, sections, external_summary(check))
