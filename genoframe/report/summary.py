"""The contents of summary.json. summary.schema.json, beside the package's code, describes them."""

from dataclasses import asdict
from typing import Any

from ..assays.protocol import registered_name
from ..base.outputs import Note
from ..display.page import Verdict
from ..model.provenance import versions
from ..study.settings import Settings
from ..study.study import Study
from ..validation.comparison import ComparisonRecord
from ..validation.evaluation import Evaluation
from .analysis import AnalysisRecord
from .verdict import comparison_verdict, verdict

SCHEMA_VERSION = 2


def _common(
    study: Study, settings: Settings, evaluation: Evaluation | None, said: Verdict, notes: list[Note]
) -> dict[str, Any]:
    checked = [
        {
            "name": one.name.strip("'"),
            "association": one.association,
            "p_value": one.p_value,
            "confounded": one.is_clear,
        }
        for one in study.confounders
    ]
    return {
        "schema_version": SCHEMA_VERSION,
        "verdict": asdict(said),
        "target": study.outcome.name,
        "classes": study.outcome.counts(study.y),
        "positive": study.outcome.positive,
        "metrics": evaluation.metrics if evaluation else {},
        "intervals": {name: list(limits) for name, limits in evaluation.intervals.items()} if evaluation else {},
        "validation": evaluation and _validation(evaluation),
        "checks": {
            "repeated_samples": study.repeated_ids,
            "batch": study.batch_check and checked[0],
            "confounders": checked,
        },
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
        "permutation": test and {"metric": test.metric, "permutations": len(test.shuffled), "p_value": test.p_value},
        "p_values": {name: one.p_value for name, one in evaluation.permutations.items()},
        "always_wrong": evaluation.always_wrong["sample_id"].to_pylist(),
    }


def analysis_summary(analysis: AnalysisRecord) -> dict[str, Any]:
    """The summary of a training run."""
    said, rule = verdict(analysis.evaluation, analysis.study.outcome.title), analysis.model.rule
    return _common(analysis.study, analysis.settings, analysis.evaluation, said, analysis.notes) | {
        "recipe": analysis.model.pipeline.name,
        "decision_rule": rule and asdict(rule) | {"thresholds": list(rule.thresholds)},
        "signature_size": len(analysis.model.signature),
        "versions": analysis.model.provenance["versions"],
    }


def comparison_summary(comparison: ComparisonRecord) -> dict[str, Any]:
    """The summary of a comparison, whose metrics are the nested estimate's."""
    nested, said = comparison.nested, comparison_verdict(comparison)
    # JSON has no NaN, the one value that differs from itself.
    rows = [
        {key: None if value != value else value for key, value in row.items()} for row in comparison.table.to_pylist()
    ]
    return _common(nested.study, comparison.settings, nested, said, nested.notes) | {
        "recipe": comparison.winner,
        "comparison": rows,
        "versions": versions(comparison.pipelines),
    }
