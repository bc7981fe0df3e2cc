"""Several pipelines validated on the same splits, and their report."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..base.errors import check_choice
from ..base.outputs import Section
from ..base.writing import local_folder
from ..display.assembly import assemble
from ..display.page import Page
from ..display.presentable import Presentable
from ..learn.pipeline import Pipeline
from ..model.provenance import versions
from ..study.plan import Plan, rows_in_brief
from ..study.settings import Settings
from ..validation.comparison import TAKE_THE_WINNER, Bootstrap, Winner, ranked
from ..validation.evaluation import Evaluation
from .methods import MethodsText, methods_of, methods_sections
from .opening import after_comparing, study_in_brief, validation_in_brief
from .results_folder import publish
from .summary import run_summary
from .verdict import comparison_verdict


class Comparison(Presentable):
    """What `compare` returns: several pipelines validated on the same splits.

    The winner's own score is optimistic, because it was picked for that score. The figure to report is that of
    `nested`.

    Parameters
    ----------
    pipelines : dict of str to Pipeline
        The pipelines by name.
    evaluations : dict of str to Evaluation
        The validation of each.
    settings : Settings
        The run's keywords.
    recipes : list, optional
        The names of the recipes, if the run was given them so.

    Attributes
    ----------
    plan : Plan
        The run's files, options and decisions, which `write` saves as study.toml.
    table : pyarrow.Table
        The content of comparison.tsv: a row for each pipeline, for `nested` and for each baseline, with its metrics and
        its paired difference from the winner.
    winner : str
        The name of the pipeline with the best score.
    best : Evaluation
        The winner's evaluation.
    nested : Evaluation
        The winner's evaluation, with its scores and their intervals corrected for its having been picked. In each of
        200 bootstrap resamples of the samples, or of their groups, a winner is picked by its held-out predictions and
        scored on those that the resample left out. The fall from its usual score counts 1.5 times in cross-validation,
        where those left out have trained the models for the others. The `predictions` are the winner's own.
    evaluations : dict of str to Evaluation
        Each pipeline's evaluation, the best first.
    wins : dict of str to float
        The share of the resamples in which each pipeline scored highest.
    pipelines : dict of str to Pipeline
        The unfitted pipelines. Pass `pipelines[winner]` to `train` to get a model.
    predictions : pyarrow.Table
        Every held-out prediction of every pipeline.
    settings : Settings
        The run's keywords.
    figures : dict of str to Figure
        The report's figures by name.
    """

    def __init__(
        self,
        pipelines: dict[str, Pipeline],
        evaluations: Mapping[str, Evaluation],
        settings: Settings,
        recipes: Iterable[Any] = (None,),
    ) -> None:
        self.plan = Plan._of(next(iter(evaluations.values())).study.origin, settings, recipes)
        self.pipelines, self.settings = pipelines, settings
        rivals = ranked(list(evaluations.values()))
        self.evaluations = {evaluation.name: evaluation for evaluation in rivals}
        self.best = rivals[0]
        bootstrap = Bootstrap(rivals)
        self.nested: Evaluation = Winner(TAKE_THE_WINNER, rivals, bootstrap)
        self.wins = {one.name: float((bootstrap.picks == place).mean()) for place, one in enumerate(rivals)}

    @property
    def winner(self) -> str:
        """The name of the recipe with the best held-out score."""
        return self.best.name

    @property
    def rows(self) -> dict[str, Evaluation]:
        """The evaluation behind each row of `table`, by name: the recipes, "take the winner" and the baselines."""
        return self.evaluations | {TAKE_THE_WINNER: self.nested} | self.best.baselines

    def difference(self, first: str, second: str, metric: str | None = None) -> tuple[float, float, float]:
        """Compare two recipes or baselines, as a paired difference.

        Parameters
        ----------
        first, second : str
            Two names among `rows`.
        metric : str, optional
            The name of a metric. By default it is the one that ranks the recipes.

        Returns
        -------
        tuple of (float, float, float)
            The first's score less the second's, and the 95% limits of that difference.

        Raises
        ------
        GenoframeError
            If a name is unknown.
        """
        for name in (first, second):
            check_choice("row", name, self.rows)
        metric = metric or self.best.criterion.name
        check_choice("metric", metric, self.best.definitions)
        if second == TAKE_THE_WINNER and first != TAKE_THE_WINNER:
            # Only that row knows its correction.
            estimate, low, high = self.difference(second, first, metric)
            return -estimate, -high, -low
        return self.rows[first].difference(self.rows[second], self.best.definitions[metric])

    @cached_property
    def table(self) -> pa.Table:
        """A table of `rows`: the score, its difference from the winner's, other metrics, size, stability and time."""
        metric = self.best.criterion.name
        records = []
        for name, evaluation in self.rows.items():
            low, high = evaluation.intervals.get(metric, (None, None))
            record: dict[str, Any] = {"recipe": name, metric: evaluation.metrics.get(metric), "low": low, "high": high}
            differences = self.difference(name, self.winner)
            record |= zip(("difference", "difference_low", "difference_high"), differences, strict=True)
            record |= evaluation.metrics
            if name not in self.best.baselines:
                record |= {"genes": evaluation.stability.mean_size, "stability": evaluation.stability.index}
            if name in self.evaluations:
                record["seconds"] = evaluation.seconds
            records.append(record)
        return pa.Table.from_pylist(records)

    @property
    def predictions(self) -> pa.Table:
        """A table of every held-out prediction of every recipe, which the column `recipe` names."""
        tables = {name: evaluation.predictions for name, evaluation in self.evaluations.items()}
        return pa.concat_tables(
            table.add_column(1, "recipe", pa.repeat(name, len(table))) for name, table in tables.items()
        )

    @property
    def methods(self) -> MethodsText:
        """How the recipes were compared, in words for a paper."""
        return methods_of(self.best.study, self.settings, self.nested, self.pipelines)

    def sections(self) -> list[Section]:
        return assemble(comparison=self, evaluation=self.best)

    def summary(self) -> dict[str, Any]:
        """Give the results as plain values.

        Returns
        -------
        dict
            The contents of summary.json, whose `metrics` are those of `nested` and whose `recipe` is the winner.
        """
        nested = self.nested
        conclusion = comparison_verdict(self.evaluations, nested)
        # JSON has no NaN, the one value that differs from itself.
        rows = [
            {key: None if value != value else value for key, value in row.items()} for row in self.table.to_pylist()
        ]
        return run_summary(nested.study, self.settings, nested, conclusion, nested.notes) | {
            "recipe": self.winner,
            "comparison": rows,
            "wins": self.wins,
            "versions": versions(self.pipelines),
        }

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
        place, best = local_folder(folder), self.best
        sections = self.sections()
        sections += methods_sections(self.methods, command, comparison=self, evaluation=best)
        title = f"genoframe comparison: {best.study.outcome.title}"
        conclusion = comparison_verdict(self.evaluations, self.nested)
        brief = study_in_brief(best.study, "Compared on") | validation_in_brief(best)
        decisions = rows_in_brief(best.study.origin.decisions)
        next_steps = after_comparing(self.winner, conclusion.status)
        page = Page(title, conclusion, best.notes, brief, decisions, next_steps, sections)
        tables = {"comparison": self.table, "predictions": self.predictions}
        return publish(place, page, tables, self.summary(), self.plan)

    def __repr__(self) -> str:
        lines = [f"{name}: {evaluation.describe(self.best.criterion.name)}" for name, evaluation in self.rows.items()]
        return "\n  ".join([f"Comparison of {self.best.criterion.name}, by {self.best.design.description}", *lines])
