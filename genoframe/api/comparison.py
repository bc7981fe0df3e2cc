"""`compare`: validate several pipelines on the same splits."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..base.errors import GenoframeError
from ..base.registry import current_registry
from ..data.dataset import Dataset
from ..learn.pipeline import Pipeline
from ..learn.recipes import as_pipeline, recipe
from ..report.comparison import Comparison
from ..study.preparation import outcome_of, prepare, reads_records
from ..study.settings import Settings
from ..validation.chance import permute
from ..validation.design import design
from ..validation.evaluation import validate
from ..validation.runner import Runner
from .keywords import Keywords, settings_of, takes

DEFAULT_REPEATS = 3


def default_recipes(data: Dataset, settings: Settings) -> list[str]:
    """The recipes that suit the data and the outcome, which `compare` runs when none is named."""
    problem = outcome_of(data, settings).problem
    is_mixed = settings.random or settings.pedigree is not None
    names = [
        record.name
        for record in current_registry().components("recipe")
        if {data.kind, data.assay} & set(record.compared_on)
    ]
    suited = [name for name in names if recipe(name).predicts(problem)]
    return [name for name in suited if not is_mixed or reads_records(recipe(name), problem)]


def _named(pipelines: Mapping[str, Any] | Iterable[Any]) -> dict[str, Pipeline]:
    """The pipelines by distinct names: the keys of a dict, or else their own, with the position added to a repeat."""
    if isinstance(pipelines, Mapping):
        return {name: as_pipeline(value) for name, value in pipelines.items()}
    named: dict[str, Pipeline] = {}
    listed = [pipelines] if isinstance(pipelines, str) else pipelines
    for position, value in enumerate(map(as_pipeline, listed), 1):
        name = value.name or f"pipeline {position}"
        named[f"{name} ({position})" if name in named else name] = value
    return named


@takes(Keywords)
def compare(
    pipelines: Mapping[str, Any] | Iterable[Any] | None, data: Dataset, target: str | Sequence[str], **options: Any
) -> Comparison:
    """Validate several pipelines on the same splits, with a confidence interval for each difference.

    Parameters
    ----------
    pipelines : list, dict or None
        Pipelines, estimators or names of recipes; a dict gives them names. None takes a quick set of the recipes that
        suit the data and the outcome.
    data : Dataset
        The samples. Those with no outcome are left out.
    target : str or list of str
        The column to predict, or several numeric traits to predict together.

    Returns
    -------
    Comparison
        Each pipeline's evaluation, their paired differences, and an estimate that allows for picking the winner.

    See Also
    --------
    Settings : The keywords.
    evaluate : One pipeline.

    Examples
    --------
    >>> data = gf.read(gf.DEMO_DATA)
    >>> found = gf.compare(["signature", "knn"], data, target="label", folds=3, repeats=1)
    >>> found.winner
    'signature'
    """
    settings = settings_of(target, options)
    settings._refuse_reporting("a comparison")
    given = default_recipes(data, settings) if pipelines is None else pipelines
    named = _named(given)
    if not named or not settings.folds:
        raise GenoframeError("A comparison needs at least one recipe, and 2 folds or more.")
    study = prepare(list(named.values()), data, settings)
    if settings.new_environments or settings.sparse_testing:
        study = study.by_environment(settings.sparse_testing)
    repeats = settings.repeats or min(DEFAULT_REPEATS, *(pipeline.repeats for pipeline in named.values()))
    plan = design(study, study.y, settings, repeats)
    with Runner(study, settings) as runner:
        evaluations = {
            name: validate(name, steps, plan, runner, f"Validating {name}", True) for name, steps in named.items()
        }
        recipes = given if isinstance(given, list | tuple) else [None]
        comparison = Comparison(named, evaluations, settings, recipes)
        permute(list(named.values()), list(evaluations.values()), comparison.nested, runner)
    return comparison
