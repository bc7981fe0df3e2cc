"""Pipelines by name."""

from typing import Any

from ..base.errors import GenoframeError
from ..base.registry import current_registry
from .pipeline import Pipeline


def recipe(name: str, /, **options: Any) -> Pipeline:
    """The Pipeline that a registered recipe builds."""
    record = current_registry().get(name, "recipe")
    pipeline = record.call(**options)
    if not isinstance(pipeline, Pipeline):
        raise GenoframeError(
            f"The recipe '{name}' of {record.origin} returned a {type(pipeline).__name__}, not a genoframe.Pipeline."
        )
    pipeline.name = name
    return pipeline


def as_pipeline(value: Any) -> Pipeline:
    """A Pipeline from itself, from the name of a recipe, or from any estimator."""
    if isinstance(value, str):
        return recipe(value)
    return value if isinstance(value, Pipeline) else Pipeline([value])
