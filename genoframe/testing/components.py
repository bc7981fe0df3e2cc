"""Checks for each kind of registered component."""

import inspect
import os
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import SkipTest

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import estimator_checks_generator

from ..api.analysis import analyze
from ..api.model import load
from ..assays.pooling import concat
from ..assays.protocol import assay_named
from ..base.errors import GenoframeError
from ..base.registry import LEARNING_KINDS, create, current_registry
from ..data.dataset import Dataset
from ..data.reading import read
from ..learn.by_outcome import ByOutcome
from ..learn.pipeline import Pipeline
from ..learn.recipes import recipe
from .checking import require
from .promises import check_pipeline, check_promises, check_recipe
from .simulate import simulate_expression, simulate_genotypes
from .validation import check_metric, check_outcome, check_section, check_splitter


def check_assay(name: str, data: Dataset | None = None, target: str = "label") -> None:
    """Check the promises and a whole run, by the assay's default recipe. `data` need the simulated ones' columns."""
    kind = assay_named(name).kind
    data = data or (simulate_genotypes if kind == "genotypes" else simulate_expression)()
    data = Dataset(data.X, data.samples, data.features, assay=name)
    pipeline = recipe(current_registry().default_recipe(kind, name))
    check_promises(pipeline, data, {"target": target})
    analysis = analyze(pipeline, data, target, group="patient", repeats=1, permutations=0, n_jobs=1)
    with tempfile.TemporaryDirectory() as folder:
        analysis.write(folder)
        data.save(Path(folder, "data.parquet"))
        require(read(Path(folder, "data.parquet")).assay == name, "A stored Dataset must keep its assay")
        require(load(Path(folder, "model.gfm")).assay == name, "A stored model must keep its assay")
    pooled = concat({"first": data, "second": data.take(features=slice(None, None, -1))})
    is_aligned = np.array_equal(pooled.X[: len(data.X)], pooled.X[len(data.X) :], equal_nan=True)
    require(is_aligned and pooled.shape[1] == data.shape[1], "Features must match in any order")


OTHER_CHECKS: dict[str, Callable[..., None]] = {
    "assay": check_assay,
    "outcome": check_outcome,
    "metric": check_metric,
    "splitter": check_splitter,
    "section": check_section,
}


def check_scikit_learn(estimator: Any) -> None:
    """Run scikit-learn's estimator checks.

    Parameters
    ----------
    estimator : estimator
        An unfitted instance. To skip checks, give its class the attribute `expected_failed_checks`, a dict from the
        name of each check to the reason.

    Raises
    ------
    AssertionError
        If any check fails, listing them all, or if a skipped check has no reason.
    """
    excused = getattr(estimator, "expected_failed_checks", {})
    failures = []
    require(all(excused.values()), "Each expected failure needs a reason")
    with warnings.catch_warnings():
        # The checks feed estimators odd input on purpose.
        warnings.simplefilter("ignore")
        for instance, check in estimator_checks_generator(estimator, expected_failed_checks=excused, mark="skip"):
            try:
                check(instance)
            except SkipTest:
                continue
            except Exception as error:
                failures.append(f"{getattr(check, 'func', check).__name__}: {type(error).__name__}: {error}")
    require(not failures, "\n".join([f"{type(estimator).__name__} fails scikit-learn's checks:", *failures]))


def _check_learner(name: str, parameters: dict[str, Any]) -> None:
    """Check a learning component by scikit-learn's rules, and as a step of a pipeline."""
    kind = current_registry().get(name).kind
    estimator = create(name, **parameters)
    if kind == "predictor":
        # scikit-learn's checks know no structured outcome.
        check_pipeline(Pipeline([estimator]))
        return
    predicts = kind in ("classifier", "regressor", "coder")
    if predicts:
        is_right = is_regressor if kind == "regressor" else is_classifier
        require(is_right(estimator), f"scikit-learn's tags must agree that '{name}' is a {kind}")
    if kind == "selector":
        require(hasattr(estimator, "get_support"), "A selector needs get_support")
    check_scikit_learn(estimator)
    tags = get_tags(estimator)
    last = ByOutcome(classes=create("lda"), number=None if tags.target_tags.required else create("ridge"))
    check_pipeline(
        Pipeline([estimator] if predicts else [estimator, last]),
        most_classes=2 if tags.classifier_tags and not tags.classifier_tags.multi_class else 3,
    )


def check_component(name: str, kind: str | None = None, **parameters: Any) -> None:
    """Run every check that applies to a registered component. For most plugins this is the only check needed.

    A learning component must pass `check_scikit_learn` (unless its kind is "predictor") and, as a step,
    `check_pipeline`. A recipe gets `check_recipe`, and a reader `check_reader`. An assay, outcome, metric, splitter or
    section is tried in runs on simulated data, and a command must have a docstring.

    Parameters
    ----------
    name : str
        The component's registered name.
    kind : str, optional
        Its kind, such as "recipe". Required for anything but a learning component.
    **parameters : dict
        The parameters of a learning component, the options of a recipe or an outcome, or keywords of `gf.evaluate` for
        a metric or a splitter. An assay takes `data`, with the sample columns of the simulated data.

    Raises
    ------
    AssertionError
        If a check fails. The message states the rule that was broken.

    Examples
    --------
    >>> from genoframe.testing import check_component
    >>> check_component("k-fold", "splitter")
    """
    record = current_registry().get(name, kind or "component")
    require(record.summary.strip() and "\n" not in record.summary, "A component needs a summary of one line")
    if record.kind in LEARNING_KINDS:
        _check_learner(name, parameters)
    elif record.kind == "recipe":
        check_recipe(name, **parameters)
    elif record.kind == "reader":
        check_reader(name)
    elif record.kind in OTHER_CHECKS:
        OTHER_CHECKS[record.kind](name, **parameters)
    else:
        require(inspect.getdoc(record.load()), "A command needs a docstring, which is its help")


def check_reader(name: str, example: str | os.PathLike[str] | None = None, **options: Any) -> None:
    """Check that a reader refuses bad files with a `GenoframeError`, and does not crash on them.

    It is given an empty file and one of arbitrary bytes, both of which it must refuse.

    Parameters
    ----------
    name : str
        The reader's registered name.
    example : str or path-like, optional
        A valid file, which must give a `Dataset`. Truncated copies of it must be either read or refused.
    **options : dict
        Further keywords of `gf.read`.

    Raises
    ------
    AssertionError
        If an empty or garbled file is accepted. Any unexpected exception of the reader is passed on.
    """
    record = current_registry().get(name, "reader")
    contents = [b"", bytes(range(256)) * 4]
    if example is not None:
        require(isinstance(read(example, format=name, **options), Dataset), "The example must give a Dataset")
        whole = Path(example).read_bytes()
        contents += [whole[: len(whole) * part // 4] for part in (1, 2, 3)]
    with tempfile.TemporaryDirectory() as folder:
        for index, content in enumerate(contents):
            path = Path(folder, f"bad{index}{record.suffixes[0] if record.suffixes else ''}")
            path.write_bytes(content)
            try:
                read(path, format=name, **options)
            except GenoframeError:
                continue
            require(index >= 2, f"The reader '{name}' must refuse a file that is empty or garbled")
