"""The part of a report that says what each of several assays is worth."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.errors import listing
from ..base.outputs import Note, Section, Table
from ..model.model import Model
from ..validation.assays import Estimate
from ..validation.evaluation import Evaluation


def _with_interval(estimate: Estimate, form: str) -> str:
    """An estimate with its limits in the format `form`, or "not defined"."""
    return "not defined" if np.isnan(estimate[0]) else "{:{f}} ({:{f}} to {:{f}})".format(*estimate, f=form)


def assays_table(evaluation: Evaluation, model: Model | None = None) -> pa.Table:
    """A row for each assay."""
    metric = evaluation.study.outcome.metrics[0]
    rows = []
    chosen = Counter(model.signature["assay"].to_pylist()) if model else None
    for name, found in evaluation.assays.items():
        row = {"Assay": name, "Samples": f"{found.n_samples:,}", "Features": f"{found.n_features:,}"}
        if chosen is not None:
            row["In signature"] = f"{chosen[name]:,}"
        row[f"{metric.title} alone"] = _with_interval(found.alone, metric.form)
        row["The others add"] = _with_interval(found.gain_over_alone, metric.form)
        row["It adds to the others"] = _with_interval(found.gain_over_others, metric.form)
        rows.append(row)
    return pa.Table.from_pylist(rows)


def _untested_assays(evaluation: Evaluation) -> list[str]:
    """The assays whose worth these splits could not measure."""
    return [name for name, found in evaluation.assays.items() if np.isnan(found.together[0])]


def sufficient_assay(evaluation: Evaluation) -> str | None:
    """The assay that is enough alone: it beats chance, and the others add least to it, and not clearly. Or None."""
    if _untested_assays(evaluation):
        return None
    metric = evaluation.study.outcome.metrics[0]
    gains = {
        name: found.gain_over_alone
        for name, found in evaluation.assays.items()
        if all(metric.direction * (limit - (metric.chance or 0)) > 0 for limit in found.alone)
    }
    best = min(gains, key=gains.__getitem__, default=None)
    return best if best and gains[best][1] <= 0 else None


def assays_conclusion(evaluation: Evaluation) -> str:
    """Whether one assay is enough, in a sentence or two."""
    metric, found = evaluation.study.outcome.metrics[0], evaluation.assays
    if untested := _untested_assays(evaluation):
        return (
            f"These splits cannot show the worth of {listing(untested, 20)}. An assay needs samples on both sides of "
            "a split, which it lacks if only one cohort has it."
        )
    if name := sufficient_assay(evaluation):
        return (
            f"As far as these data show, one assay is enough: {name}. The others change its {metric.title} by "
            f"{_with_interval(found[name].gain_over_alone, metric.form)}. It was picked after seeing the scores, which "
            "flatters it a little."
        )
    if adding := [name for name, one in found.items() if one.gain_over_others[1] > 0]:
        return f"These assays clearly add to the others: {listing(adding, 20)}."
    return "No assay is shown to be enough alone, and none to be needed."


def assays_summary(evaluation: Evaluation) -> dict[str, Any] | None:
    """Each assay's scores, and any assay that is enough alone, for summary.json. None without several assays."""
    if not evaluation.assays:
        return None
    each = {
        name: {key: list(value) if isinstance(value, tuple) else value for key, value in found._asdict().items()}
        for name, found in evaluation.assays.items()
    }
    return {"metric": evaluation.study.outcome.metrics[0].name, "enough": sufficient_assay(evaluation), "each": each}


def assays(evaluation: Evaluation, model: Model | None = None) -> Section | None:
    """Each assay's score alone, and the paired differences."""
    if not evaluation.assays:
        return None
    caption = (
        "Each row is scored on the held-out samples that have that assay, predicted as if they had only that one, or "
        "lacked it. The last two columns are paired differences, and ranges are 95% confidence intervals."
    )
    table = Table("assays", "", assays_table(evaluation, model), caption)
    return Section("What does each assay add?", [Note(assays_conclusion(evaluation)), table])
