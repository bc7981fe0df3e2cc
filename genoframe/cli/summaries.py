"""How results look in the terminal."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..base.errors import counted, listing
from ..base.outputs import Note, Table
from ..display.page import MOST_ROWS, Verdict
from ..model.model import Model
from ..model.published import PublishedModel
from ..model.scoring import Scoring
from ..outcomes.operating import INDETERMINATE
from ..report.analysis import Analysis
from ..report.assays import assays_conclusion, assays_table
from ..report.comparison import Comparison
from ..report.contrasts import contrast_sentences, subgroup_sentence, subgroup_table
from ..report.external import Validation, sides_table
from ..report.tables import (
    cohorts_table,
    comparison_table,
    metrics_table,
    readable_signature,
    selection_table,
)
from ..report.trait_map import TraitMap
from ..report.verdict import comparison_verdict, verdict
from ..study.plan import Plan
from .console import out, show_arrow, show_decisions, show_json, show_notes, show_table

LOCUS_COLUMNS = ("locus", "chromosome", "lead", "position", "cm", "probability", "allele", "effect", "joint_p_value")
MOST_IDS = 3


def _show_verdict(said: Verdict) -> None:
    out.print(f"\n{said.headline}", style="bold green" if said.status == "signal" else "bold yellow")
    out.print(" ".join(said.sentences), soft_wrap=not out.is_terminal)


def _show_files(files: list[Path]) -> None:
    names = [path.name for path in files if not path.name.startswith("figure-")]
    names += [f"{counted(len(files) - len(names), 'figure')} (figure-*.svg)"] * (len(files) > len(names))
    out.print(f"\nWrote {listing(names, 30)} in {files[0].parent}. Start with {files[0]}")


def _first_rows(size: int) -> str:
    return f", the first {MOST_ROWS}" if size > MOST_ROWS else ""


def _show_plan(plan: Plan, notes: list[Note]) -> None:
    show_decisions(plan.origin.decisions, [note.text for note in notes if not note.warning])
    show_notes(notes)


def _show_contrasts(run: Analysis | Validation) -> None:
    for column, found in run.subgroups.items():
        show_arrow(f"By {column}", subgroup_table(found))
        out.print(subgroup_sentence(found), soft_wrap=not out.is_terminal)
    if run.against:
        out.print(f"\nAgainst {run.against.rival.model.pipeline.name}", style="bold")
        sentences = [*contrast_sentences(run.against, run.study.outcome), run.against.rival.model.how_scored]
        out.print(" ".join(sentences), soft_wrap=not out.is_terminal)


def show_analysis(analysis: Analysis, files: list[Path], as_json: bool) -> None:
    _show_plan(analysis.plan, analysis.notes)
    if as_json:
        show_json(analysis.summary() | {"files": [path.name for path in files]})
        return
    for output in analysis.outputs:
        if isinstance(output, Table) and output.printed:
            show_arrow(output.title, output.table.select(output.printed).slice(0, MOST_ROWS))
    evaluation, signature = analysis.evaluation, readable_signature(analysis.signature)
    shown = signature.drop_columns([name for name in ("stand_ins", "other_allele") if name in signature.column_names])
    size = analysis.study.assay.counted(len(shown))
    show_arrow(f"Signature: {size}{_first_rows(len(shown))}", shown.slice(0, MOST_ROWS))
    if analysis.candidates is not None:
        order = ", the highest rank first" if "rank" in analysis.candidates.column_names else ""
        title = f"{counted(len(analysis.candidates), 'candidate')} with no outcome{order}"
        show_arrow(
            title,
            analysis.candidates.select(
                [name for name in analysis.candidates.column_names if not name.startswith("in_")]
            ).slice(0, 10),
        )
    if evaluation:
        positive = f"; positive class: {evaluation.positive}" if evaluation.positive else ""
        show_arrow(f"By {evaluation.design.description}{positive}", metrics_table(evaluation))
    if evaluation and len(evaluation.cohorts) > 1:
        show_arrow("By cohort", cohorts_table(evaluation.cohorts, analysis.study.outcome.metrics))
    if evaluation and evaluation.assays:
        show_arrow("By assay", assays_table(evaluation, analysis.model))
        out.print(assays_conclusion(evaluation))
    if evaluation and (table := selection_table(evaluation)):
        show_arrow("Ranking candidates", table)
    if evaluation and evaluation.confusion.size:
        counts = [[f"{round(count, 1):g}" for count in row] for row in evaluation.confusion]
        rows = [(label, *row) for label, row in zip(evaluation.classes, counts, strict=True)]
        predicted = [*evaluation.classes, INDETERMINATE][: len(counts[0])]
        show_table("Confusion matrix, per repeat", ["Observed \\ predicted", *predicted], rows)
    _show_contrasts(analysis)
    if analysis.model.rule:
        out.print(f"\nDecision rule: {analysis.model.rule}")
    _show_verdict(verdict(evaluation, analysis.study.outcome.title))
    _show_files(files)


def show_explanation(table: pa.Table) -> None:
    first = table.filter(pc.equal(table["sample_id"], table["sample_id"][0]))
    title = (
        f"The score of {first['sample_id'][0]} is {pc.sum(first['contribution']).as_py():z.3g}{_first_rows(len(first))}"
    )
    show_arrow(title, first.drop_columns("sample_id").slice(0, MOST_ROWS))


def show_comparison(comparison: Comparison, files: list[Path], as_json: bool) -> None:
    _show_plan(comparison.plan, comparison.best.notes)
    if as_json:
        show_json(comparison.summary() | {"files": [path.name for path in files]})
        return
    show_arrow(f"By {comparison.best.design.description}", comparison_table(comparison))
    _show_verdict(comparison_verdict(comparison.evaluations, comparison.nested))
    _show_files(files)


def show_validation(check: Validation, files: list[Path], as_json: bool) -> None:
    _show_plan(check.plan, check.notes)
    if as_json:
        show_json(check.summary() | {"files": [path.name for path in files]})
        return
    if len(check.lost_features):
        show_arrow(
            f"Features that lost their effect{_first_rows(len(check.lost_features))}",
            check.lost_features.slice(0, MOST_ROWS),
        )
    if len(check.cohorts) > 1:
        show_arrow("By cohort", cohorts_table(check.cohorts, [*check.definitions.values()]))
    show_arrow(
        "On the new samples" + (f"; positive class: {check.outcome.positive}" if check.outcome.positive else ""),
        sides_table(check),
    )
    _show_contrasts(check)
    _show_verdict(check.verdict)
    _show_files(files)


def verdict_record(model: Model, notes: Iterable[Note] = ()) -> dict[str, Any]:
    """For the JSON of a command that uses a model: how its validation went, and that in words before any `notes`."""
    return {"training_verdict": model.training_verdict, "notes": [note.text for note in (*model.verdict_notes, *notes)]}


def scoring_summary(model: Model, scoring: Scoring) -> dict[str, Any]:
    return {
        "samples": len(scoring.table),
        "called": scoring.n_called,
        "scored": scoring.n_scored,
        "is_fit": scoring.is_fit,
        "metrics": scoring.metrics,
        "intervals": scoring.intervals,
        "positive": model.positive,
        "decision_rule": model.rule and asdict(model.rule),
        "training_verdict": model.training_verdict,
        "notes": [note.text for note in scoring.notes],
        "predictions": scoring.table.to_pylist(),
    }


def show_scoring(model: Model, scoring: Scoring, place: str) -> None:
    out.print(f"Wrote {place}: a prediction for {scoring.n_called:,} of {counted(len(scoring.table), 'sample')}.")
    if model.rule:
        out.print(f"Decision rule: {model.rule}")
    if scoring.metrics:
        positive = f"; positive class: {model.positive}" if model.positive else ""
        rows = [(scoring.titles[name], value, *scoring.intervals[name]) for name, value in scoring.metrics.items()]
        opening = "No evidence, only the fit to its own training set" if scoring.is_fit else "Against the outcome"
        title = f"{opening} of {counted(scoring.n_scored, 'sample')}{positive}"
        show_table(title, ["Metric", "Value", "95% from", "to"], rows)


def show_model(model: Model, as_json: bool) -> None:
    """What a model predicts, what it was trained on, and the inputs that it needs."""
    inputs, notes = model.inputs, [output for output in model.outputs() if isinstance(output, Note)]
    notes = [*model.verdict_notes, *notes]
    facts: dict[str, Any] = {
        "target": model.outcome.name,
        "classes": list(model.classes),
        "positive": model.positive,
        "recipe": model.pipeline.name,
        "kind": model.kind,
        "assay": model.assay,
        "covariates": list(model.fit.coding.covariates.levels),
        "training_verdict": model.training_verdict,
    }
    if as_json:
        show_json(
            facts
            | {key: value for key, value in model.provenance.items() if key != "verdict"}
            | {
                "decision_rule": model.rule and asdict(model.rule),
                "notes": [note.text for note in notes],
                "inputs": inputs.to_pylist(),
            }
        )
        return
    facts |= {"decision rule": model.rule and model.rule.text}
    facts |= {"trained on": counted(model.provenance["n_samples"], "sample"), "checksum": model.provenance["checksum"]}
    if isinstance(model, PublishedModel):
        facts, inputs = {"checksum": facts["checksum"]}, model.signature
    rows = [
        (key.replace("_", " ").capitalize(), listing(value, 50) if isinstance(value, list) else value)
        for key, value in facts.items()
        if value
    ]
    show_table(repr(model), ["", ""], rows)
    size = len(model.signature)
    show_arrow(
        f"It needs {counted(size, 'feature')}" + (", the first 500" if size > 500 else ""),
        inputs.slice(0, min(size, 500)),
    )
    if len(inputs) > size:
        out.print(f"\nIt also reads {len(inputs) - size:,} more to normalise a sample, and can do with part of them.")
    for note in notes:
        out.print(note.text, style="yellow" if note.warning else None)
    out.print("--json lists every input.")


def show_map(found: TraitMap, files: list[Path], as_json: bool) -> None:
    _show_plan(found.plan, found.notes)
    if as_json:
        show_json(found.summary() | {"files": [path.name for path in files]})
        return
    for name, title in (("loci", "Loci"), ("suggestive", "Suggestive loci")):
        if table := found.tables.get(name):
            columns = [column for column in LOCUS_COLUMNS if column in table.column_names]
            rows = [
                [*(row[column] for column in columns), _first_ids(row["credible_set"])] for row in table.to_pylist()
            ]
            show_table(title, [*columns, "credible_set"], rows)
    for item in (item for section in found.sections() for item in section.items):
        if isinstance(item, Table) and item.printed:
            show_arrow(item.title, item.table.select(item.printed))
    _show_verdict(found.verdict)
    _show_files(files)


def _first_ids(credible_set: str) -> str:
    ids = credible_set.split()
    return (
        credible_set if len(ids) <= MOST_IDS else f"{' '.join(ids[: MOST_IDS - 1])} and {len(ids) - MOST_IDS + 1} more"
    )
