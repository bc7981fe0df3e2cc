"""`analyze`: validate, then train on all samples, as the `train` command does."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..base.errors import GenoframeError
from ..base.outputs import Note, Section
from ..base.writing import local_folder
from ..data.dataset import Dataset
from ..display.assembly import assemble
from ..display.presentable import Presentable
from ..learn.pipeline import Pipeline
from ..learn.recipes import as_pipeline
from ..model.file import why_unsavable
from ..model.model import Model
from ..model.training import train_study
from ..report.analysis import AnalysisRecord
from ..study.preparation import prepare
from ..validation.evaluation import Evaluation
from .evaluation import evaluate_study
from .keywords import Keywords, settings_of, takes

logger = logging.getLogger(__name__)


class Analysis(AnalysisRecord, Presentable):
    """What `analyze` returns: a model trained on all samples, with its validation and its report.

    Parameters
    ----------
    study : Study
        The checked samples.
    settings : Settings
        The run's keywords.
    model : Model
        The trained model.
    evaluation : Evaluation or None
        Its validation.
    candidates : pyarrow.Table or None
        Its predictions for the samples with no outcome.

    Attributes
    ----------
    model : Model
        The model trained on all samples that have the outcome.
    evaluation : Evaluation or None
        The validation of the same pipeline. None with `folds=0`.
    signature : pyarrow.Table
        The model's signature, with how often the folds chose each feature, and its correlated proxies.
    candidates : pyarrow.Table or None
        The samples with no outcome, as `Model.rank` gives them. None if all samples have the outcome.
    breeding_values : pyarrow.Table or None
        From a mixed model of genotypes, the breeding values of all individuals.
    effects : Effects or None
        With several cohorts of expression, each feature's correlation with the outcome in each; see its `table`.
    notes : list of Note
        Remarks and warnings from reading, checking, splitting and fitting.
    settings : Settings
        The run's keywords.
    figures : dict of str to Figure
        The report's figures by name.

    Examples
    --------
    >>> analysis = gf.analyze("signature", gf.read(gf.DEMO_DATA), target="label", folds=3, repeats=1)
    >>> analysis.signature.column_names[-2:]
    ['chosen_in_folds', 'stand_ins']
    >>> analysis.evaluation.metrics["auc"] > 0.8
    True
    """

    model: Model
    evaluation: Evaluation | None

    def sections(self) -> list[Section]:
        return assemble(analysis=self, evaluation=self.evaluation, model=self.model)

    def summary(self) -> dict[str, Any]:
        """Give the results as plain values.

        Returns
        -------
        dict
            The contents of summary.json, such as `verdict`, `metrics`, `intervals`, `warnings` and `settings`.
        """
        from ..report.summary import analysis_summary

        return analysis_summary(self)

    def write(self, folder: str | os.PathLike[str], command: str | None = None) -> list[Path]:
        """Write report.html, model.gfm, summary.json, and the tables and figures of the report.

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
        from ..report.results import write_analysis

        return write_analysis(self, local_folder(folder), command)


@takes(Keywords)
def analyze(pipeline: Pipeline | str, data: Dataset, target: str | Sequence[str], **options: Any) -> Analysis:
    """Check the data, validate a pipeline, and train it on all samples, as `genoframe train` does.

    Parameters
    ----------
    pipeline : Pipeline, estimator or str
        A Pipeline, any scikit-learn estimator, or the name of a recipe.
    data : Dataset
        The samples. Those with no outcome are not trained on, and are predicted as `candidates`.
    target : str or list of str
        The column to predict, or several numeric traits to predict together.

    Returns
    -------
    Analysis
        The evaluation, the model and the signature. Its `write` makes the report.

    See Also
    --------
    Settings : The keywords.
    evaluate : Only validate.

    Examples
    --------
    >>> data = gf.read(gf.DEMO_DATA)
    >>> analysis = gf.analyze("signature", data, target="label", repeats=1)
    >>> analysis.summary()["verdict"]["status"]
    'signal'
    """
    chosen, steps = settings_of(target, options), as_pipeline(pipeline)
    if not chosen.folds:
        chosen.refuse_validation("Leave it out, or give 2 folds or more.")
    study = prepare([steps], data, chosen)
    if reason := why_unsavable(steps.flattened(study.outcome.problem)):
        text = f"No model file can be written: {reason}. To save it, register it as a plugin, with gf.Saveable."
        if not chosen.folds:
            raise GenoframeError(text)
        logger.warning(text)
        study.notes.append(Note(text, warning=True))
    evaluation = evaluate_study(steps, study, chosen) if chosen.folds else None
    model = train_study(steps, study, chosen)
    candidates = model.rank(data.take(study.unlabelled)) if len(study.unlabelled) else None
    return Analysis(study, chosen, model, evaluation, candidates)
