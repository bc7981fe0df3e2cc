"""Runs one step of a Pipeline, and checks what it returns."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils import get_tags

from ..base.arrays import Array, as_floats
from ..base.boundary import name_of, returned_numbers, wrong_return
from ..base.errors import GenoframeError, suggest
from ..base.protocols import KEYWORDS, call, context_rows, names, required, takes, walk
from ..matrix.protocol import Matrix
from .columns import find_column_map
from .grouped_cv import whole_groups
from .memo import FittedTransformer
from .predictor import Problem
from .protocol import ANSWERING, Properties, input_for, methods_of
from .records import Records
from .tracing import describe_outputs, numbered_features


def check_keywords(steps: list[Any], context: Mapping[str, Any]) -> None:
    """Refuse a keyword that no step takes, which would otherwise be dropped in silence."""
    for name in sorted(context.keys() - KEYWORDS):
        if not any(names(method, name) for method in methods_of(walk(steps), ("fit", *ANSWERING))):
            raise GenoframeError(f"A Pipeline takes no keyword '{name}'. {suggest(name, KEYWORDS)}")


def check_roles(steps: list[Any], context: Mapping[str, Any]) -> None:
    """Refuse weights that the predictor would ignore, and a step that needs a role which is not given."""
    if context.get("sample_weight") is not None and not takes(steps[-1].fit, "sample_weight"):
        raise GenoframeError(
            f"The predictor {name_of(steps[-1])} cannot use weights: its fit has no sample_weight. "
            "Leave the weights out, or choose a predictor that takes them."
        )
    for step in steps:
        # The slices skip X and y.
        needed = required(step.fit)[2:]
        needed += [name for method in methods_of([step], ANSWERING) for name in required(method)[1:]]
        for name in needed:
            if name != "features" and context.get(name) is None:
                raise GenoframeError(
                    f"The step {name_of(step)} needs '{name}', which this run does not have. "
                    "Supply it, or choose another step."
                )


def outcome_for(step: Any, y: Array, problem: Problem) -> Array:
    """The `y` for a transformer. Ours get a substitute for a structured outcome; other libraries' get it as it is."""
    if problem.stand_in is None or not Properties(step).follows_protocol:
        return y
    return problem.stand_in(y, get_tags(step).classifier_tags is not None)


def fit_step(step: Any, X: Array, y: Array, **context: Any) -> None:
    """Fit a step, with groups kept whole in any cross-validation inside it."""
    try:
        with whole_groups(step, y, context.get("groups")):
            call(step.fit, X, y, **context)
    except GenoframeError:
        raise
    except ValueError as error:
        # This is how scikit-learn refuses a parameter or a kind of data.
        message = f"The step {name_of(step)} cannot be fitted to {len(X):,} samples by {X.shape[1]:,} features: {error}"
        raise GenoframeError(" ".join(message.split())) from error


def transformed(step: Any, X: Array, width: int | None, **context: Any) -> Array:
    """A step's output, which must have `width` columns if that is known."""
    wanted = "a dense matrix with one row per sample" + (f" and, as in training, {width:,} columns" if width else "")
    return returned_numbers(
        step, "transform", call(step.transform, X, **context), (len(X), width), wanted, finite=False
    )


def fit_transformer(step: Any, X: Any, fill: Array | None, y: Array, context: Mapping[str, Any]) -> FittedTransformer:
    """Fit a transformer, and find out what it gives the next step."""
    fit_step(step, X, y, **context)
    output = transformed(step, X, None, **context)
    width = output.shape[1]

    def transform(rows: Array) -> Array:
        """Transform made-up rows, which all get the roles of the first sample."""
        return transformed(step, rows, width, **context_rows({**context, "records": None}, np.zeros(len(rows), int)))

    column_map = find_column_map(step, X, width, transform).value
    return FittedTransformer(
        step, fill, output, describe_outputs(step, column_map, context["features"], width), column_map
    )


def with_kin_transformed(step: Any, records: Records | None, width: int, features: pa.Table) -> Records | None:
    """The records, with the genotypes of their relatives passed through a fitted step."""
    if records is None or (kin := records.kin) is None:
        return records
    X = transformed(step, input_for(step, kin.X), width, features=features) if len(kin.X) else np.empty((0, width))
    return replace(records, kin=kin._replace(X=X))


def objections(step: Any, X: Array, **context: Any) -> list[str | None]:
    """A step's reason to refuse each sample, or None."""
    if (screen := Properties(step).screen) is None:
        return [None] * len(X)
    found = call(screen, X, **context)
    reasons = list(found) if isinstance(found, Iterable) else []
    if len(reasons) != len(X) or not all(isinstance(reason, str | None) for reason in reasons):
        raise wrong_return(step, "screen", np.asarray(found, object), "a sentence or None for each sample")
    return reasons


def with_covariates(X: Array, covariates: Array | None, n_appended: int) -> Array:
    """Covariates become more columns for a predictor that has no keyword for them. Absent ones are 0, their mean."""
    if not n_appended:
        return X
    return np.column_stack([as_floats(X), np.zeros((len(X), n_appended)) if covariates is None else covariates])


def with_covariate_names(features: pa.Table, n_appended: int) -> pa.Table:
    """The feature table of the matrix that `with_covariates` gives."""
    if not n_appended:
        return features
    return pa.concat_tables([features, numbered_features(n_appended, "covariate")], promote_options="default")


def as_input(X: Any) -> Any:
    """A Matrix as it is, and anything else as an array."""
    return X if isinstance(X, Matrix) else np.asarray(X)


def first_reasons(*checks: Iterable[str | None]) -> list[str | None]:
    """For each sample, the reason that the earliest of the checks gives, or None."""
    return [next(filter(None, reasons), None) for reasons in zip(*checks, strict=True)]
