"""`evaluate`, and the Evaluation that it returns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..base.errors import GenoframeError
from ..base.outputs import Section
from ..data.dataset import Dataset
from ..learn.pipeline import Pipeline
from ..learn.recipes import as_pipeline
from ..report.assembly import assemble
from ..study.preparation import prepare
from ..study.settings import Settings
from ..study.study import Study
from ..validation.design import design
from ..validation.evaluation import EvaluationRecord, validate
from ..validation.runner import Runner
from .presentable import Presentable


class Evaluation(EvaluationRecord, Presentable):
    """Made by `evaluate`."""

    def sections(self) -> list[Section]:
        """What the report says of a validation alone."""
        return assemble(evaluation=self)


def evaluate_study(pipeline: Pipeline, study: Study, settings: Settings) -> Evaluation:
    if not settings.folds:
        raise GenoframeError("Validation needs 2 folds or more.")
    study = study.by_environment() if settings.new_environments else study
    plan = design(study, study.y, settings, settings.repeats or pipeline.repeats)
    with Runner(study, settings) as runner:
        return validate(Evaluation, pipeline.name or "the pipeline", pipeline, plan, runner)


def evaluate(
    pipeline: Pipeline | str,
    data: Dataset,
    target: str | Sequence[str],
    *,
    folds: int = 5,
    repeats: int | None = None,
    group: str | None = None,
    seed: int = 0,
    **settings: Any,
) -> Evaluation:
    """Refit the whole pipeline in every fold, and score it on the samples held out. See `Settings` for the keywords."""
    chosen = Settings.of(target=target, folds=folds, repeats=repeats, group=group, seed=seed, **settings)
    steps = as_pipeline(pipeline)
    return evaluate_study(steps, prepare([steps], data, chosen), chosen)
