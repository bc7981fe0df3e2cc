"""Checks for the kinds that take part in validation: outcomes, metrics, splitters and report sections."""

import tempfile
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..api.analysis import analyze
from ..api.evaluation import evaluate
from ..base.errors import GenoframeError
from ..base.protocols import required
from ..base.registry import current_registry
from ..data.dataset import Dataset
from ..display.assembly import section_of
from ..learn.pipeline import Pipeline
from ..learn.recipes import as_pipeline
from ..outcomes.regression import Regression
from ..stats.metrics import Metric
from ..study.preparation import outcome_of
from ..study.settings import Settings
from .checking import require
from .promises import check_promises, example_of
from .simulate import simulate_expression


def check_outcome(
    name: str, pipeline: Pipeline | str | None = None, data: Dataset | None = None, target: str = "", **options: Any
) -> None:
    """The promises, a whole run with its report, and a signal that is found. `options` are the outcome's.

    By default a default recipe predicts `label` or `value` in simulated data.
    Other `data` need the columns that those have.
    """
    is_regression = issubclass(current_registry().get(name, "outcome").load(), Regression)
    if data is None and (example := example_of(name, simulate_expression())):
        data, keywords = example
        target = keywords.pop("target")
        options = keywords | options
    data = data or simulate_expression(n_classes=3)
    run = {"target": target or ("value" if is_regression else "label"), "outcome": name, **options}
    if pipeline is None:
        problem = outcome_of(data, Settings.of(**run)).problem
        pipeline = next((one for one in ("signature", "genomic") if as_pipeline(one).predicts(problem)), "signature")
    check_promises(as_pipeline(pipeline), data, run)
    found = analyze(pipeline, data, **run, covariates="age", batch="split", repeats=1, permutations=2, n_jobs=1)
    with tempfile.TemporaryDirectory() as folder:
        found.write(folder)
    require(found.evaluation and found.evaluation.is_above_chance, "Its first metric must show a clear signal")
    require(found.model.score(data).metrics, "A model must be able to score samples that have the outcome")


def check_metric(name: str, **run: Any) -> None:
    """It is defined on a run, a weight of 2 counts as two samples, and the order of the samples changes nothing."""
    metric = current_registry().get(name, "metric").load()
    require(isinstance(metric, Metric) and metric.name == name, f"Its path must lead to a gf.Metric named '{name}'")
    run = {"target": "value" if metric.estimator_type == "regressor" else "label", **run}
    found = evaluate(
        "signature", simulate_expression(effect=0.7), **run, metrics=name, repeats=1, permutations=0, n_jobs=1
    )
    require(name in found.intervals, "It must be defined on a simulated study")
    one = found.rounds[0]
    rows = np.arange(len(one.rows))
    backwards = metric.measure([one.take(rows[::-1])])
    require(np.isclose(backwards, found.metrics[name]), "The order of the samples must not change it")
    if metric.takes_weights:
        weighted = replace(one, weights=1.0 + (rows < 15))
        doubled = one.take(np.r_[rows, rows[:15]])
        is_same = np.isclose(metric.measure([weighted]), metric.measure([doubled]))
        require(is_same, "A weight of 2 must count as two samples")


def check_splitter(name: str, **run: Any) -> None:
    """Its splits pass the checks of a run that has groups, and are the same each time."""
    data = simulate_expression()
    data = data.described(data.samples.append_column("part", [np.arange(48) // 8]), data.features, ())
    needs = set(required(current_registry().get(name, "splitter").load()))
    if {"labels", "column"} & needs:
        run = {"split_column": "part", **run}
    if "cohorts" in needs:
        run = {"cohort": "part", **run}
    if "periods" in needs:
        run = {"forward": "part", **run}
    if "environments" in needs:
        values = np.tile(data.samples["value"].to_numpy(), 3) + np.arange(144) % 5
        records = pa.table({"sample_id": data.sample_ids * 3, "value": values, "site": np.arange(144) // 48})
        data = data.with_tables({"records": records})
        kind = "sparse_testing" if "individuals" in needs else "new_environments"
        run = {"target": "value", "environment": "site", kind: True, **run}
    run = {"target": "label", **run}
    try:
        first, second = (
            evaluate("signature", data, splitter=name, group="patient", repeats=1, permutations=0, n_jobs=1, **run)
            for _ in range(2)
        )
    except GenoframeError as error:
        raise AssertionError(str(error)) from error
    require(first.folds == second.folds, "The same seed must give the same splits")


def check_section(name: str) -> None:
    """It gives a section, or None, in classification and regression, with and without validation."""
    record = current_registry().get(name, "section")
    for target, folds in (("label", 2), ("value", 2), ("label", 0)):
        found = analyze("signature", simulate_expression(), target, folds=folds, repeats=1, n_jobs=1)
        given = {"analysis": found, "evaluation": found.evaluation, "model": found.model}
        try:
            section_of(record, given | {"methods": found.methods})
        except GenoframeError as error:
            raise AssertionError(str(error)) from error
