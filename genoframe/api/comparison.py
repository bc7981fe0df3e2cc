"""`compare`, and the Comparison that it returns."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..base.errors import GenoframeError
from ..base.outputs import Section
from ..base.registry import current_registry
from ..base.writing import local_folder
from ..data.dataset import Dataset
from ..display.assembly import assemble
from ..display.presentable import Presentable
from ..learn.pipeline import Pipeline
from ..learn.recipes import as_pipeline, recipe
from ..study.preparation import outcome_of, prepare, reads_records
from ..study.settings import Settings
from ..validation.comparison import ComparisonRecord, pick_fold_winners
from ..validation.design import design
from ..validation.evaluation import validate
from ..validation.runner import Runner
from .keywords import Keywords, settings_of, takes

DEFAULT_REPEATS = 3


class Comparison(ComparisonRecord, Presentable):
    """What `compare` returns: several pipelines validated on the same splits.

    The winner's own score is optimistic, because it was picked for that score. The figure to report is that of
    `nested`.

    Parameters
    ----------
    pipelines : dict of str to Pipeline
        The pipelines by name.
    evaluations : dict of str to Evaluation
        The validation of each.
    fold_winners : list of str
        The best pipeline within each split.
    settings : Settings
        The run's keywords.

    Attributes
    ----------
    table : pyarrow.Table
        The content of comparison.tsv: a row for each pipeline, for `nested` and for each baseline, with its metrics and
        its paired difference from the winner.
    winner : str
        The name of the pipeline with the best score.
    best : Evaluation
        The winner's evaluation.
    nested : Evaluation
        The estimate for the procedure of taking the winner. In each split, a winner is picked by inner cross-validation
        of the training samples, and then predicts the held-out ones.
    evaluations : dict of str to Evaluation
        Each pipeline's evaluation, the best first.
    fold_winners : list of str
        The pipeline that the inner cross-validation picked in each split.
    pipelines : dict of str to Pipeline
        The unfitted pipelines. Pass `pipelines[winner]` to `train` to get a model.
    predictions : pyarrow.Table
        Every held-out prediction of every pipeline.
    settings : Settings
        The run's keywords.
    figures : dict of str to Figure
        The report's figures by name.
    """

    def sections(self) -> list[Section]:
        return assemble(comparison=self, evaluation=self.best)

    def summary(self) -> dict[str, Any]:
        """Give the results as plain values.

        Returns
        -------
        dict
            The contents of summary.json, whose `metrics` are those of `nested` and whose `recipe` is the winner.
        """
        from ..report.summary import comparison_summary

        return comparison_summary(self)

    def write(self, folder: str | os.PathLike[str], command: str | None = None) -> list[Path]:
        """Write report.html, summary.json, comparison.tsv, predictions.tsv, and the report's other tables and figures.

        Parameters
        ----------
        folder : path
            A local folder, which is made if need be. Any earlier results in it are moved aside, not overwritten.
        command : str, optional
            A command line for the report to show as the way to repeat the run.

        Returns
        -------
        list of Path
            The files written, with report.html first.
        """
        from ..report.results import write_comparison

        return write_comparison(self, local_folder(folder), command)


def default_recipes(data: Dataset, settings: Settings) -> list[str]:
    """The recipes that suit the data and the outcome, which `compare` runs when none is named."""
    problem, is_mixed = outcome_of(data, settings).problem, settings.random or settings.pedigree is not None
    names = [
        record.name
        for record in current_registry().components("recipe")
        if {data.kind, data.assay} & set(record.compared_on)
    ]
    suited = [name for name in names if recipe(name).predicts(problem)]
    return [name for name in suited if not is_mixed or reads_records(recipe(name), problem)]


def _named(pipelines: Mapping[str, Any] | Iterable[Any]) -> dict[str, Pipeline]:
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
        Each pipeline's evaluation, their paired differences, and a nested estimate that allows for picking the winner.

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
    chosen = settings_of(target, options)
    named = _named(default_recipes(data, chosen) if pipelines is None else pipelines)
    if not named or not chosen.folds:
        raise GenoframeError("A comparison needs at least one recipe, and 2 folds or more.")
    study = prepare(list(named.values()), data, chosen)
    study = study.by_environment() if chosen.new_environments else study
    repeats = chosen.repeats or min(DEFAULT_REPEATS, *(pipeline.repeats for pipeline in named.values()))
    plan = design(study, study.y, chosen, repeats)
    with Runner(study, chosen) as runner:
        evaluations = {
            name: validate(name, steps, plan, runner, f"Validating {name}", True) for name, steps in named.items()
        }
        return Comparison(named, evaluations, pick_fold_winners(named, plan, runner), chosen)
