"""Checks for each kind of registered component."""

import inspect
import os
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import SkipTest

from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import estimator_checks_generator

from ..base.errors import GenoframeError
from ..base.registry import LEARNING_KINDS, create, current_registry
from ..data.dataset import Dataset
from ..data.reading import read
from ..learn.branching import ByOutcome
from ..learn.pipeline import Pipeline
from .promises import check_pipeline, check_recipe, require
from .validation import check_metric, check_outcome, check_section, check_splitter

OTHER_CHECKS: dict[str, Callable[..., None]] = {
    "outcome": check_outcome,
    "metric": check_metric,
    "splitter": check_splitter,
    "section": check_section,
}


def check_scikit_learn(estimator: Any) -> None:
    """scikit-learn's estimator checks, less those that the class lists, with reasons, in `expected_failed_checks`."""
    excused, failures = getattr(estimator, "expected_failed_checks", {}), []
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
    kind, estimator = current_registry().get(name).kind, create(name, **parameters)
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
    """Every check that applies to a registered component, built with `parameters`.

    Give `kind` for any but a learning component. Those pass scikit-learn's checks and, in a pipeline, the promises.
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
    """Empty and garbled files must raise GenoframeError. An `example` must read, and must not crash it when cut."""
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
