"""`train` and `load`, which give a Model."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any

from ..base.errors import listing
from ..base.locations import Location, shown
from ..data.dataset import Dataset
from ..learn.pipeline import Pipeline
from ..learn.recipes import as_pipeline
from ..learn.weighted_sum import WeightedSum
from ..model import file as model_file
from ..model.model import Model
from ..model.published import PublishedModel
from ..model.training import train_study
from ..study.preparation import prepare
from ..study.settings import SETTINGS
from .keywords import Keywords, settings_of, takes

logger = logging.getLogger(__name__)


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
    settings = settings_of(target, options)
    steps = as_pipeline(pipeline)
    settings.refuse_validation("Use gf.analyze to validate too, or choose the samples with data.where.")
    if idle := [name for name, one in SETTINGS.items() if one.validation == "warn" and options.get(name)]:
        logger.warning("gf.train does not validate, so it has no use for %s. gf.analyze does both.", listing(idle))
    study = prepare([steps], data, settings)
    if reason := model_file.why_unsavable(steps.flattened(study.outcome.problem)):
        logger.warning("This model will predict, but it cannot be saved: %s.", reason)
    return train_study(steps, study, settings)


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
        is_published = isinstance(stored.fit.pipeline.steps_[-1], WeightedSum)
        model = PublishedModel(*stored) if is_published else Model(*stored)
        if len(model.shares) != len(model.features):
            raise ValueError("its weights do not match its features")
    except (ValueError, LookupError, AttributeError, TypeError) as error:
        raise model_file.damaged(shown(path), error) from error
    return model
