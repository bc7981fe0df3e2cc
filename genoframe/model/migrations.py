"""Brings a stored model up to the present format. It must then give the predictions that it gave before.

A step of `STEPS` rewrites the JSON of one format into that of the next, before anything is built from it. What a
component stores has a version of its own, since a plugin is released apart from the core.
"""

from collections.abc import Callable, Iterator
from typing import Any

from ..outcomes.rules import PREDICTORS_OWN


def migrate(contents: dict[str, Any]) -> None:
    """Rewrite the contents of `model.json` in place."""
    while step := STEPS.get(contents["version"]):
        step(contents)
        contents["version"] += 1


def upgrade_component(build: Any, version: int, parameters: dict[str, Any], state: dict[str, Any] | None) -> None:
    """Rewrite what a class stored at `version`, in place, by that class's own steps."""
    for older in range(version, getattr(build, "state_version", 1)):
        build.upgrade_state(older, parameters, state)


def _components(value: Any) -> Iterator[dict[str, Any]]:
    """The record of every component in an encoded value, at any depth."""
    if isinstance(value, dict) and "component" in value:
        record = value["component"]
        yield record
        value = [*record["parameters"].values(), *(record["state"] or {}).values()]
    elif isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _components(item)


def _from_format_1(contents: dict[str, Any]) -> None:
    """Format 1 took a predictor's probabilities and classes as they were, and told steps no role of new samples."""
    provenance, outcome, covariates = (
        dict(contents[key]["mapping"]) for key in ("provenance", "outcome", "covariates")
    )
    has_classes = bool(outcome["classes"]["tuple"])
    marker_range = [0, 2] if contents["kind"] == "genotypes" else None
    if provenance["markers_are_binary"]:
        marker_range = [0, 1]
    new = {"marker_range": marker_range, "frequencies": None, "linkage": None, "bands": [], "hashes": []}
    contents["provenance"] = {"fingerprints": [], **provenance, **new}
    contents["outcome"] = {
        "name": "classes" if has_classes else "number",
        "origin": "genoframe",
        "state_version": 1,
        "parameters": outcome if has_classes else {"name": outcome["name"]},
        "state": None,
    }
    own = {"name": PREDICTORS_OWN.name, "text": PREDICTORS_OWN.text, "thresholds": [], "parameters": {}}
    contents["decision_rule"] = own if has_classes else None
    contents["roles"] = {"columns": {}, "batches": [], "cohorts": [], "first_new_group": 0}
    contents["reference"] = contents["laboratory"] = None
    contents["covariates"] = covariates | {"levels": dict(covariates["levels"]["mapping"])}
    for record in _components(contents["pipeline"]):
        record["state_version"] = 1
        if record["name"] == "Pipeline" and record["state"] is not None:
            record["state"]["recalibration_"] = None
    contents["pipeline"]["component"]["parameters"]["calibrate"] = False


def _mapping(values: dict[str, Any] | None) -> dict[str, Any] | None:
    """A dict of values that are encoded already, in the form in which an `Encoder` stores a dict."""
    return None if values is None else {"mapping": [list(pair) for pair in values.items()]}


def _from_format_2(contents: dict[str, Any]) -> None:
    """Format 2 kept the assay's state in `provenance`, `reference` and `laboratory`, and did not check formulas."""
    provenance, reference, laboratory = contents["provenance"], contents["reference"], contents["laboratory"]
    contents["training_scores"] = reference and {
        "n_samples": reference["n_samples"],
        "mix": reference.pop("mix"),
        "means": reference.pop("score_means"),
        "covariance": reference.pop("score_covariance"),
    }
    is_expression = contents["kind"] == "expression"
    if is_expression:
        alignment = laboratory and {key: laboratory[key] for key in ("centres", "gains")}
        state = {"reference_": _mapping(reference), "laboratory_": _mapping(alignment)}
    else:
        state = {f"{key}_": provenance[key] for key in ("marker_range", "frequencies", "linkage")} | {"moments_": None}
    record = {"name": contents["kind"], "origin": "genoframe", "state_version": 1, "parameters": {}}
    contents["assay"] = record | {"state": state}
    contents["roles"] |= {"missing_codes": {}, "unclear_codes": {}}
    contents["recognition"] = {key: provenance[key] for key in ("bands", "hashes", "fingerprints")}
    contents["recognition"]["summaries"] = []
    contents["recognition"]["recalibration_hashes"] = laboratory["hashes"] if laboratory else []
    has_batches = is_expression and any(len(contents["roles"][key]) > 1 for key in ("batches", "cohorts"))
    contents["formula_checks"] = {"complete": True, "with_missing_values": False, "in_batches": not has_batches}
    contents["ignores_batches"] = False


STEPS: dict[int, Callable[[dict[str, Any]], None]] = {1: _from_format_1, 2: _from_format_2}
