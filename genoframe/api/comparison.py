"""`compare`, and the Comparison that it returns."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..base.errors import GenoframeError
from ..base.outputs import Section
from ..base.registry import current_registry
from ..data.dataset import Dataset
from ..learn.pipeline import Pipeline
from ..learn.recipes import as_pipeline, recipe
from ..report.assembly import comparison_sections
from ..study.preparation import outcome_of, prepare, reads_records
from ..study.settings import Settings
from ..validation.comparison import ComparisonRecord, pick_fold_winners
from ..validation.design import design
from ..validation.evaluation import validate
from ..validation.runner import Runner
from .evaluation import Evaluation
from .presentable import Presentable

DEFAULT_REPEATS = 3


class Comparison(ComparisonRecord, Presentable):
    """Made by `compare`."""

    def sections(self) -> list[Section]:
        """The report, up to its methods."""
        return comparison_sections(self)

    def summary(self) -> dict[str, Any]:
        """The contents of summary.json."""
        from ..report.summary import comparison_summary

        return comparison_summary(self)

    def write(self, folder: str | os.PathLike[str], command: str | None = None) -> list[Path]:
        """Write report.html, summary.json, comparison.tsv and predictions.tsv."""
        from ..report.results import write_comparison

        return write_comparison(self, Path(folder), command)


def default_recipes(data: Dataset, settings: Settings) -> list[str]:
    """The recipes that suit the data and the outcome, which `compare` runs when none is named."""
    problem, is_mixed = outcome_of(data, settings).problem, settings.random or settings.pedigree is not None
    names = [record.name for record in current_registry().components("recipe") if data.kind in record.compared_on]
    suited = [name for name in names if recipe(name).predicts(problem)]
    return [name for name in suited if not is_mixed or reads_records(recipe(name), problem)]


def _named(pipelines: Mapping[str, Any] | Iterable[Any]) -> dict[str, Pipeline]:
    if isinstance(pipelines, Mapping):
        return {name: as_pipeline(value) for name, value in pipelines.items()}
    named: dict[str, Pipeline] = {}
    for position, value in enumerate(map(as_pipeline, [pipelines] if isinstance(pipelines, str) else pipelines), 1):
        name = value.name or f"pipeline {position}"
        named[f"{name} ({position})" if name in named else name] = value
    return named


def compare(
    pipelines: Mapping[str, Any] | Iterable[Any] | None, data: Dataset, target: str | Sequence[str], **settings: Any
) -> Comparison:
    """Validate pipelines or recipes on the same splits. None takes every recipe that suits the data and the outcome.

    See `Settings` for the keywords.
    """
    chosen = Settings.of(target=target, **settings)
    named = _named(default_recipes(data, chosen) if pipelines is None else pipelines)
    if not named or not chosen.folds:
        raise GenoframeError("A comparison needs at least one recipe, and 2 folds or more.")
    study = prepare(list(named.values()), data, chosen)
    study = study.by_environment() if chosen.new_environments else study
    repeats = chosen.repeats or min(DEFAULT_REPEATS, *(pipeline.repeats for pipeline in named.values()))
    plan = design(study, study.y, chosen, repeats)
    with Runner(study, chosen) as runner:
        evaluations = {
            name: validate(Evaluation, name, steps, plan, runner, f"Validating {name}", True)
            for name, steps in named.items()
        }
        return Comparison(named, evaluations, pick_fold_winners(named, plan, runner), chosen)
