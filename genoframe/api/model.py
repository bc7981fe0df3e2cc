"""`train` and `load`, and the Model that they return."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.errors import listing
from ..base.locations import Location, shown
from ..base.outputs import Figure, Section
from ..base.threads import one_blas_thread, thread_count
from ..data.dataset import Dataset
from ..data.frequencies import Frequencies
from ..learn.pipeline import Pipeline
from ..learn.recipes import as_pipeline
from ..model import file as model_file
from ..model.explanation import explain, waterfalls
from ..model.fitted import FittedModel, Scoring, log
from ..model.linkage import Linkage
from ..model.provenance import versions
from ..model.recognition import choose_bands, hashes_of
from ..model.scoring import score
from ..report.assembly import assemble
from ..study.fitting import Evidence, fit_records
from ..study.preparation import prepare
from ..study.settings import SETTINGS, Settings
from ..study.study import Study
from .keywords import Keywords, settings_of, takes
from .presentable import Presentable

logger = logging.getLogger(__name__)


class Model(FittedModel, Presentable):
    """A trained model, which predicts new samples and can be saved. `train`, `analyze` and `load` make one.

    It holds everything that was learned, from normalisation to the decision rule, and knows its features by id.

    Parameters
    ----------
    fit : Fit
        The fitted pipeline with its outcome, features and decision rule.
    provenance : dict
        How it was trained.

    Attributes
    ----------
    kind : {"expression", "genotypes"}
        The kind of data that it takes.
    outcome : Outcome
        What it predicts. `outcome.name` is the target column.
    classes : tuple of str
        The class labels, or empty if it is not a classifier.
    positive : str or None
        The positive class, if there are two.
    rule : DecisionRule or None
        How probabilities become a predicted class. `print(model.rule)` gives it as a sentence.
    signature : pyarrow.Table
        The features that the predictions depend on, with their weights.
    inputs : pyarrow.Table
        The features that it reads from a new sample, including those that only normalisation needs.
    formula : Formula or None
        For a linear model with one score, its `intercept`, `weights` and `table`.
    adaptation : Adaptation or None
        What `adapt` found, if that made this model.
    features : pyarrow.Table
        All the features of the training data.
    weights : Weights
        The coefficient or importance of each of `features`.
    shares : ndarray of shape (n_features,)
        Each feature's share of the total weight. A coefficient counts in proportion to its feature's spread.
    pipeline : Pipeline
        The fitted steps.
    provenance : dict
        Among other things `n_samples`, `class_counts`, `settings`, `seed`, `versions`, and the SHA-256 `checksum` of
        the training data.
    figures : dict of str to Figure
        The figures of the model's steps, by name.

    Examples
    --------
    >>> data = gf.read(gf.DEMO_DATA)
    >>> model = gf.train(gf.recipe("signature", max_genes=3), data, target="label")
    >>> model.classes, model.positive
    (('NEG', 'BCR/ABL'), 'BCR/ABL')
    >>> model.signature["symbol"][0].as_py()
    'ABL1'
    """

    def score(self, data: Dataset, target: str | None = None, metrics: Any = None, **columns: str) -> Scoring:
        """Predict new samples and, for those that have the outcome, measure how good the predictions are.

        The metrics leave out no-calls, and any samples that the model was trained or recalibrated on. If that leaves
        fewer than two, the training samples are scored, with a warning. `gf.validate` gives a full external validation.

        Parameters
        ----------
        data : Dataset
            The new samples.
        target : str, optional
            The outcome's column, if it has another name than in training.
        metrics : str, Metric, list or dict, optional
            Metrics to compute beside the outcome's own: names, `Metric` objects or scikit-learn scorers.
        **columns : str
            The outcome's further columns, such as `event`, if they have other names than in training.

        Returns
        -------
        Scoring
            The predictions, the notes, and the metrics with their 95% confidence intervals.

        Examples
        --------
        >>> data = gf.read(gf.DEMO_DATA)
        >>> model = gf.train("signature", data.take(slice(0, 50)), target="label")
        >>> scoring = model.score(data)
        >>> scoring.n_called, scoring.n_scored
        (79, 29)
        >>> scoring.metrics["auc"] > 0.8
        True
        """
        return score(self, data, target, metrics, columns)

    def explain(self, data: Dataset, top: int | None = None) -> pa.Table:
        """Split each sample's score into the contributions of its features and covariates.

        The score is the log odds of the positive class or, with more than two classes, of the predicted class. For
        other outcomes it is the prediction. Contributions are relative to a typical training sample.

        Parameters
        ----------
        data : Dataset
            The samples to explain. No-calls are left out.
        top : int, optional
            Keep each sample's `top` largest contributions, and sum the others into the row "(other features)".

        Returns
        -------
        pyarrow.Table
            The columns `sample_id`, `feature_id` and `contribution`, with any `symbol` and, for more than two classes,
            the `class`. A sample's rows sum to its score. The first, "(baseline)", is the typical sample's score, and
            "(not additive)" holds any part that belongs to no single feature.

        Raises
        ------
        GenoframeError
            If no sample gets a prediction, if the model predicts several traits, or if it has over 300 features and is
            neither made of trees nor linear with a single score.

        Examples
        --------
        >>> data = gf.read(gf.DEMO_DATA)
        >>> model = gf.train("signature", data, target="label")
        >>> model.explain(data.take([0]), top=2)["feature_id"].to_pylist()
        ['(baseline)', '..._at', '..._at', '(other features)']
        """
        return explain(self, data, top)

    def explanation(self, data: Dataset) -> Figure:
        """Draw the contributions of `explain` as waterfall plots.

        Parameters
        ----------
        data : Dataset
            The samples, of which the first six are drawn, each with its 15 largest contributions.

        Returns
        -------
        Figure
            It shows itself in a notebook, and its `save` writes a file.

        Examples
        --------
        >>> data = gf.read(gf.DEMO_DATA)
        >>> model = gf.train("signature", data, target="label")
        >>> model.explanation(data.take([0])).save("explanation.svg")
        """
        return waterfalls(self, data)

    def sections(self) -> list[Section]:
        return assemble(model=self)


def train_study(pipeline: Pipeline, study: Study, settings: Settings) -> Model:
    """Fit the pipeline to all of a study's samples."""
    evidence = Evidence.of(study, np.arange(len(study.y)))
    fit = fit_records(pipeline, study, evidence, thread_count(settings.n_jobs), settings.progress)
    trained_on = study.view()
    bands = choose_bands(trained_on, study.kind, np.argsort(-fit.pipeline.shares(), kind="stable"))
    markers = Frequencies.of(trained_on, "allele" in study.features.column_names) if study.kind == "genotypes" else None
    with one_blas_thread():
        linkage = markers and Linkage.of(trained_on, study.features, settings.n_jobs)
    provenance = {
        "n_samples": len(study.y),
        "marker_range": markers and [markers.low, markers.high],
        "frequencies": markers and markers._asdict(),
        "linkage": linkage and linkage._asdict(),
        "class_counts": study.outcome.counts(study.y),
        "settings": settings.recorded(),
        "seed": settings.seed,
        "checksum": study.checksum,
        "fingerprints": [],
        "bands": bands,
        "hashes": hashes_of(trained_on, bands),
        "versions": versions(fit.pipeline) | versions(study.outcome),
    }
    model = Model(fit, provenance)
    log(model.privacy_notes)
    return model


@takes(Keywords, validates=False)
def train(pipeline: Pipeline | str, data: Dataset, target: str | Sequence[str], **options: Any) -> Model:
    """Fit a pipeline to every sample that has the outcome, without validating it.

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
    Model
        The trained model, which predicts new samples and can be saved.

    See Also
    --------
    Settings : The keywords.
    analyze : Validate first, then train.

    Examples
    --------
    >>> data = gf.read(gf.DEMO_DATA)
    >>> model = gf.train("signature", data, target="label", threshold="sensitivity=0.9")
    >>> model.predict(data).column_names[:2]
    ['sample_id', 'prediction']
    """
    chosen, steps = settings_of(target, options), as_pipeline(pipeline)
    chosen.refuse_validation("Use gf.analyze to validate too, or choose the samples with data.where.")
    if idle := [name for name, one in SETTINGS.items() if one.validation == "warn" and options.get(name)]:
        logger.warning("gf.train does not validate, so it has no use for %s. gf.analyze does both.", listing(idle))
    study = prepare([steps], data, chosen)
    if reason := model_file.why_unsavable(steps.flattened(study.outcome.problem)):
        logger.warning("This model will predict, but it cannot be saved: %s.", reason)
    return train_study(steps, study, chosen)


def load(path: Location) -> Model:
    """Read a model from a .gfm file of this release or any earlier one.

    The file holds no pickle, and nothing in it is run as code.

    Parameters
    ----------
    path : path, URI or file object
        A file that `Model.save`, `genoframe train` or `genoframe adapt` wrote.

    Returns
    -------
    Model
        It gives the same predictions as the model that was saved.

    Raises
    ------
    GenoframeError
        If the file cannot be opened, is damaged, comes from a newer release, or needs a plugin that is not installed.

    Examples
    --------
    >>> gf.train("signature", gf.read(gf.DEMO_DATA), target="label").save("model.gfm")
    >>> gf.load("model.gfm")
    Model of label (NEG, BCR/ABL), by signature: 30 of 12,625 features
    """
    stored = model_file.read(path)
    try:
        model = Model(*stored)
        if len(model.shares) != len(model.features):
            raise ValueError("its weights do not match its features")
    except Exception as error:
        raise model_file.damaged(shown(path), error) from error
    return model
