"""The keys of `model.json`, each written and read by name. model.schema.json, in the package, describes them.

A reader passes over keys that it does not know, so a later release may add any that change no prediction. Every other
change raises `FORMAT_VERSION`, and adds a step to migrations.py.
"""

from dataclasses import asdict
from typing import Any, NamedTuple

from ..outcomes.rules import DecisionRule
from ..study.covariates import Covariates
from ..study.fit import Fit, Laboratory, TrainingScores
from ..study.roles import RoleCoding
from .formula_checks import FormulaChecks
from .recognition import Recognition
from .values import Decoder, Encoder

FORMAT = "genoframe model"
FORMAT_VERSION = 3
PROVENANCE = ("n_samples", "class_counts", "settings", "seed", "checksum", "versions", "verdict")


class Stored(NamedTuple):
    """What a model is made of."""

    fit: Fit
    provenance: dict[str, Any]
    recognition: Recognition
    formula_checks: FormulaChecks


def _record(part: Any, encoder: Encoder) -> dict[str, Any] | None:
    """A named tuple's encoded fields by name. None stays None."""
    return None if part is None else {key: encoder.encode(value) for key, value in part._asdict().items()}


def _part(kind: Any, record: dict[str, Any] | None, decoder: Decoder) -> Any:
    """The named tuple of the class `kind` that `_record` stored. None stays None."""
    return record and kind(*(decoder.decode(record[key]) for key in kind._fields))


def encoded(model: Stored, encoder: Encoder) -> dict[str, Any]:
    """The contents of `model.json`. The encoder collects the arrays."""
    fit, coding, rule = model.fit, model.fit.coding, model.fit.rule
    return {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "assay": encoder.assay(fit.assay),
        "provenance": {key: encoder.encode(model.provenance.get(key)) for key in PROVENANCE},
        "outcome": encoder.outcome(fit.outcome),
        "decision_rule": rule and asdict(rule),
        "roles": {
            "columns": coding.columns,
            "batches": coding.batches,
            "cohorts": coding.cohorts,
            "first_new_group": coding.first_new_group,
            "missing_codes": coding.missing_codes,
            "unclear_codes": coding.unclear_codes,
        },
        "covariates": {
            "levels": coding.covariates.levels,
            "means": encoder.encode(coding.covariates.means),
            "scales": encoder.encode(coding.covariates.scales),
        },
        "pipeline": encoder.encode(fit.pipeline),
        "features": encoder.encode(fit.features),
        "training_scores": _record(fit.training_scores, encoder),
        "laboratory": _record(fit.laboratory, encoder),
        "ignores_batches": fit.ignores_batches,
        "recognition": _record(model.recognition, encoder),
        "formula_checks": _record(model.formula_checks, encoder),
    }


def decoded(contents: dict[str, Any], decoder: Decoder) -> Stored:
    """A model from the contents of `model.json`, in the present format."""
    rule, roles, stored = contents["decision_rule"], contents["roles"], contents["covariates"]
    covariates = Covariates(stored["levels"], decoder.decode(stored["means"]), decoder.decode(stored["scales"]))
    fit = Fit(
        pipeline=decoder.decode(contents["pipeline"]),
        outcome=decoder.component(contents["outcome"], "outcome"),
        assay=decoder.component(contents["assay"], "assay"),
        features=decoder.decode(contents["features"]),
        coding=RoleCoding(
            roles["columns"],
            roles["batches"],
            roles["first_new_group"],
            covariates,
            roles["cohorts"],
            roles["missing_codes"],
            roles["unclear_codes"],
        ),
        rule=rule and DecisionRule(rule["name"], rule["text"], tuple(rule["thresholds"]), rule["parameters"]),
        training_scores=_part(TrainingScores, contents["training_scores"], decoder),
        laboratory=_part(Laboratory, contents["laboratory"], decoder),
        ignores_batches=contents["ignores_batches"],
    )
    return Stored(
        fit,
        {key: decoder.decode(contents["provenance"].get(key)) for key in PROVENANCE},
        _part(Recognition, contents["recognition"], decoder),
        _part(FormulaChecks, contents["formula_checks"], decoder),
    )
