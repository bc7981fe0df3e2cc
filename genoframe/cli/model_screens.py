"""How a model, its predictions and its explanations look in the terminal."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..base.errors import counted, listing
from ..base.outputs import Note
from ..display.page import MOST_ROWS
from ..model.model import Model
from ..model.published import PublishedModel
from ..model.scoring import Scoring
from .console import out, show_arrow, show_json, show_table

MOST_INPUTS_SHOWN = 500


def _first_rows(size: int) -> str:
    return f", the first {MOST_ROWS}" if size > MOST_ROWS else ""


def show_explanation(table: pa.Table) -> None:
    first = table.filter(pc.equal(table["sample_id"], table["sample_id"][0]))
    title = (
        f"The score of {first['sample_id'][0]} is {pc.sum(first['contribution']).as_py():z.3g}{_first_rows(len(first))}"
    )
    show_arrow(title, first.drop_columns("sample_id").slice(0, MOST_ROWS))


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
    inputs = model.inputs
    own_notes = [output for output in model.outputs() if isinstance(output, Note)]
    notes = [*model.verdict_notes, *own_notes]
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
    title = f"It needs {counted(size, 'feature')}"
    if size > MOST_INPUTS_SHOWN:
        title += f", the first {MOST_INPUTS_SHOWN}"
    show_arrow(title, inputs.slice(0, min(size, MOST_INPUTS_SHOWN)))
    if len(inputs) > size:
        out.print(f"\nIt also reads {len(inputs) - size:,} more to normalise a sample, and can do with part of them.")
    for note in notes:
        out.print(note.text, style="yellow" if note.warning else None)
    out.print("--json lists every input.")
