"""The contents of summary.json. summary.schema.json, beside the package's code, describes them."""

from dataclasses import asdict
from math import isfinite
from typing import Any

from ..assays.protocol import registered_name
from ..base.outputs import Note
from ..display.page import Verdict
from ..stats.permutation import PermutationTest
from ..study.confounding import Confounder
from ..study.plan import rows_of
from ..study.settings import Settings
from ..study.study import Study
from ..validation.evaluation import Evaluation
from .assays import assays_summary

SCHEMA_VERSION = 2


def run_summary(
    study: Study, settings: Settings, evaluation: Evaluation | None, verdict: Verdict, notes: list[Note]
) -> dict[str, Any]:
    """What the summaries of a training run and of a comparison have in common."""
    explanation = evaluation.explanation if evaluation and verdict.status == "confounded" else None
    return {
        "schema_version": SCHEMA_VERSION,
        "verdict": asdict(verdict),
        "target": study.outcome.name,
        "classes": study.outcome.counts(study.y),
        "positive": study.outcome.positive,
        "metrics": evaluation.metrics if evaluation else {},
        "intervals": {name: list(limits) for name, limits in evaluation.intervals.items()} if evaluation else {},
        "validation": evaluation and _validation(evaluation),
        "checks": checks_summary(study, explanation.confounders if explanation else []),
        "decisions": rows_of(study.origin.decisions),
        "warnings": [note.text for note in notes if note.warning],
        "notes": [note.text for note in notes if not note.warning],
        "data": {
            "kind": study.assay.kind,
            "assay": registered_name(study.assay),
            "samples": len(study.y),
            "features": len(study.features),
            "sha256": study.checksum,
        },
        "settings": settings.recorded(),
    }


def checks_summary(study: Study, blamed: list[Confounder]) -> dict[str, Any]:
    """The `checks` of summary.json. `blamed` are the confounders that the verdict rests on."""
    names = [one.name for one in blamed]
    checked = [
        {
            "name": one.name.strip("'"),
            "association": one.association,
            "p_value": one.p_value,
            "confounded": one.name in names if one.kind == "column" else one.is_clear,
        }
        for one in study.confounders
    ]
    return {"repeated_samples": study.repeated_ids, "batch": study.batch_check and checked[0], "confounders": checked}


def _permutation(test: PermutationTest) -> dict[str, Any]:
    # JSON has no NaN.
    observed, *shuffled = (score if isfinite(score) else None for score in [test.observed, *test.shuffled.tolist()])
    return {
        "metric": test.metric,
        "permutations": len(shuffled),
        "p_value": test.p_value,
        "sequential": test.is_sequential,
        "observed": observed,
        "shuffled": shuffled,
    }


def _validation(evaluation: Evaluation) -> dict[str, Any]:
    test = evaluation.permutation
    return {
        "design": evaluation.design.description,
        "metric": evaluation.headline.name,
        "fits": len(evaluation.results),
        "confusion": evaluation.confusion.tolist(),
        "stability": evaluation.stability.index,
        "baselines": {name: baseline.metrics for name, baseline in evaluation.baselines.items()},
        "partial_r": evaluation.partial_r and list(evaluation.partial_r),
        "gain": evaluation.gain and list(evaluation.gain),
        "random_sets": evaluation.random_sets.tolist(),
        "no_calls": len(set(evaluation.refused.tolist())),
        "adapted": evaluation.adapted and evaluation.adapted.as_json(),
        "cohorts": {name: found.as_json() for name, found in evaluation.cohorts.items()},
        "assays": assays_summary(evaluation),
        "permutation": test and _permutation(test),
        "p_values": {name: one.p_value for name, one in evaluation.subject.permutations.items()},
        "always_wrong": evaluation.always_wrong["sample_id"].to_pylist(),
    }
