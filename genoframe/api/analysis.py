"""`analyze`: validate, then train on all samples, as the `train` command does."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any

from ..base.errors import GenoframeError
from ..base.outputs import Note
from ..data.dataset import Dataset
from ..learn.pipeline import Pipeline
from ..learn.recipes import as_pipeline
from ..model.file import why_unsavable
from ..model.training import train_study
from ..report.analysis import Analysis
from ..report.hybrids import HybridAnalysis
from ..report.verdict import verdict
from ..study.hybrids import crossed
from ..study.preparation import prepare
from .evaluation import evaluate_study
from .keywords import Keywords, settings_of, takes
from .published import with_requests

logger = logging.getLogger(__name__)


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
    settings = settings_of(target, options)
    steps = as_pipeline(pipeline)
    if not settings.folds:
        settings.refuse_validation("Leave it out, or give 2 folds or more.")
    study = prepare([steps], data, settings)
    is_of_crosses = settings.parents and settings.against is not None
    study, rival = with_requests(study, crossed(data, settings.parents, []) if is_of_crosses else data, settings)
    if reason := why_unsavable(steps.flattened(study.outcome.problem)):
        text = f"No model file can be written: {reason}. To save it, register it as a plugin, with gf.Saveable."
        if not settings.folds:
            raise GenoframeError(text)
        logger.warning(text)
        study.notes.append(Note(text, warning=True))
    evaluation = evaluate_study(steps, study, settings) if settings.folds else None
    model = train_study(steps, study, settings)
    model.provenance["verdict"] = verdict(evaluation, study.outcome.title).status
    if settings.parents:
        return HybridAnalysis(study, settings, model, evaluation, data, pipeline, rival)
    candidates = model.rank(data.take(study.unlabelled)) if len(study.unlabelled) else None
    return Analysis(study, settings, model, evaluation, candidates, pipeline, rival)
