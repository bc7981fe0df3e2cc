"""`train` and `load`, and the Model that they return."""

from __future__ import annotations

import logging
import os
from typing import Any

import numpy as np

from ..base.outputs import Section
from ..base.threads import thread_count
from ..data.dataset import Dataset
from ..learn.pipeline import Pipeline
from ..learn.recipes import as_pipeline
from ..model import file as model_file
from ..model.fitted import FittedModel, flattened
from ..model.provenance import fingerprints, versions
from ..outcomes.outcome import Outcome
from ..study.covariates import Covariates
from ..study.settings import Settings
from ..study.study import Study, prepare
from .presentable import Presentable

logger = logging.getLogger(__name__)


class Model(FittedModel, Presentable):
    """Made by `train` or `load`."""

    def sections(self) -> list[Section]:
        from ..report.sections import model_sections

        return model_sections(self)


def train_study(pipeline: Pipeline, study: Study, settings: Settings) -> Model:
    pipeline, everyone = flattened(pipeline, study), np.arange(len(study.y))
    fitted, coding = study.fit(pipeline, everyone, study.y, thread_count(settings.n_jobs), settings.progress)
    provenance = {
        "n_samples": len(study.y),
        "markers_are_binary": study.kind == "genotypes"
        and "allele" not in study.features.column_names
        and int(study.X.max()) < 2,
        "class_counts": study.class_counts,
        "settings": settings.recorded(),
        "seed": settings.seed,
        "checksum": study.checksum,
        "fingerprints": sorted(fingerprints(study.X, study.rows, study.columns, study.sample_ids)),
        "versions": versions(pipeline),
    }
    return Model(fitted, study.outcome, study.features, study.kind, coding, provenance)


def train(pipeline: Pipeline | str, data: Dataset, target: str, **settings: Any) -> Model:
    """Fit the pipeline to every sample that has the outcome. See `Settings` for the keywords."""
    chosen, steps = Settings.of(target=target, **settings), as_pipeline(pipeline)
    study = prepare([steps], data, chosen)
    if reason := model_file.why_unsavable(flattened(steps, study)):
        logger.warning("This model will predict, but it cannot be saved: %s.", reason)
    return train_study(steps, study, chosen)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a .gfm file. Nothing in the file is run."""
    contents = model_file.read(path)
    try:
        coded = {"outcome": Outcome(**contents["outcome"]), "covariates": Covariates(**contents["covariates"])}
        contents |= coded
        model = Model(**contents)
        if len(model.shares) != len(model.features):
            raise ValueError("its weights do not match its features")
    except Exception as error:
        raise model_file.damaged(path, error) from error
    return model
