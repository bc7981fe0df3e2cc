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
from .keywords import Keywords, settings_of, takes
from .presentable import Presentable


class Evaluation(EvaluationRecord, Presentable):
    """What `evaluate` returns: how well a pipeline predicts samples that it was not fitted to.

    Parameters
    ----------
    name : str
        The pipeline's name.
    study : Study
        The checked samples.
    plan : Design
        The splits.
    results : list of Result
        The predictions of each split.
    definitions : dict of str to Metric
        The metrics to compute.
    top_fraction : float
        The share of candidates that `top_overlap` selects.

    Attributes
    ----------
    metrics : dict of str to float
        Each metric, computed over the held-out predictions of one repeat and then averaged over the repeats. A metric
        that is not defined for these samples is left out.
    intervals : dict of str to (float, float)
        The 95% confidence interval of each metric, for the model that is trained on all the samples.
    definitions : dict of str to Metric
        Each metric by name. The first, the `headline`, is the one on which the verdict rests.
    predictions : pyarrow.Table
        Every held-out prediction, with its `sample_id`, `repeat`, `fold` and observed outcome.
    folds : list of Fold
        Each split's `repeat` and `fold`, the ids of its `train` and `test` samples, and the features it `selected`.
    rounds : list of HeldOut
        The held-out predictions of each repeat, as arrays.
    confusion : ndarray
        For classification, the mean counts per repeat. Rows are the observed `classes`, and columns the predicted.
    always_wrong : pyarrow.Table
        The samples that were held out more than once and misclassified every time.
    baselines : dict of str to Evaluation
        On the same splits: a constant prediction and, where they were named, the covariates alone and the batch alone.
    gain : (float, float, float) or None
        With covariates, the headline metric minus that of the covariates alone, and its confidence limits.
    partial_r : (float, float, float) or None
        With covariates, the correlation of score and outcome after adjusting for them, and its confidence limits.
    stability : Stability
        How often the folds chose each feature (`frequencies`), their `mean_size`, and Nogueira's `index`.
    random_sets : ndarray
        The headline metric of random feature sets of the signature's size. Empty unless the signature is short.
    sizes : pyarrow.Table or None
        The headline metric of shorter signatures, if the method orders its features.
    permutation : PermutationTest or None
        With `permutations`, the test of the headline metric: its `observed` and `shuffled` values, and `p_value`.
    cohorts : dict of str to CohortScores
        With `cohort`, the scores of each cohort's held-out samples, as `locked` and `adapted`.
    adapted : Evaluation or None
        Where whole cohorts were held out, the evaluation after adapting each fold's model to its test cohort.
    notes : list of Note
        Remarks and warnings from reading, checking and splitting.
    seconds : float
        The mean time of one fit with its predictions.
    figures : dict of str to Figure
        The report's figures by name.

    Examples
    --------
    >>> result = gf.evaluate("signature", gf.read(gf.DEMO_DATA), target="label", folds=3, repeats=1)
    >>> result.predictions.column_names[:5]
    ['sample_id', 'repeat', 'fold', 'observed', 'prediction']
    >>> result.baselines["no information"].metrics["auc"]
    0.5
    """

    def sections(self) -> list[Section]:
        return assemble(evaluation=self)


def evaluate_study(pipeline: Pipeline, study: Study, settings: Settings) -> Evaluation:
    """Validate the pipeline on a study that has been checked."""
    if not settings.folds:
        raise GenoframeError("Validation needs 2 folds or more.")
    study = study.by_environment() if settings.new_environments else study
    plan = design(study, study.y, settings, settings.repeats or pipeline.repeats)
    with Runner(study, settings) as runner:
        return validate(Evaluation, pipeline.name or "the pipeline", pipeline, plan, runner)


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
    chosen, steps = settings_of(target, options), as_pipeline(pipeline)
    return evaluate_study(steps, prepare([steps], data, chosen), chosen)
