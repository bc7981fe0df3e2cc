"""`evaluate`: cross-validate one pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..base.errors import GenoframeError
from ..data.dataset import Dataset
from ..learn.pipeline import Pipeline
from ..learn.recipes import as_pipeline
from ..study.preparation import prepare
from ..study.settings import Settings
from ..study.study import Study
from ..validation.chance import permute
from ..validation.design import design
from ..validation.evaluation import Evaluation, validate
from ..validation.parents import score_by_parents
from ..validation.runner import Runner
from .keywords import Keywords, settings_of, takes


def evaluate_study(pipeline: Pipeline, study: Study, settings: Settings) -> Evaluation:
    """Validate the pipeline on a study that has been checked."""
    if not settings.folds:
        raise GenoframeError("Validation needs 2 folds or more.")
    if settings.new_environments or settings.sparse_testing:
        study = study.by_environment(settings.sparse_testing)
    plan = design(study, study.y, settings, settings.repeats or pipeline.repeats)
    with Runner(study, settings) as runner:
        evaluation = validate(pipeline.name or "the pipeline", pipeline, plan, runner)
        permute([pipeline], [evaluation], evaluation, runner)
        if settings.parents and study.roles.environments is None:
            is_own_design = settings.split_column or settings.splitter or settings.forward or study.roles.cohorts
            score_by_parents(evaluation, pipeline, runner, bool(is_own_design))
    return evaluation


@takes(Keywords)
def evaluate(pipeline: Pipeline | str, data: Dataset, target: str | Sequence[str], **options: Any) -> Evaluation:
    """Cross-validate a pipeline: refit every step in every fold, and score the held-out samples.

    Parameters
    ----------
    pipeline : Pipeline, estimator or str
        A Pipeline, any scikit-learn estimator, or the name of a recipe.
    data : Dataset
        The samples. Those with no outcome are left out.
    target : str or list of str
        The column to predict, or several numeric traits to predict together.

    Returns
    -------
    Evaluation
        The metrics with their 95% intervals, and every held-out prediction.

    See Also
    --------
    Settings : The keywords.
    compare : Several pipelines on the same splits.

    Examples
    --------
    >>> data = gf.read(gf.DEMO_DATA)
    >>> result = gf.evaluate("signature", data, target="label", repeats=1)
    >>> low, high = result.intervals["auc"]
    >>> 0.5 < low < result.metrics["auc"] < high
    True
    """
    settings = settings_of(target, options)
    steps = as_pipeline(pipeline)
    settings._refuse_reporting("gf.evaluate")
    return evaluate_study(steps, prepare([steps], data, settings), settings)
