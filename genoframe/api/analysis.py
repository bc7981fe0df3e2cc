"""`analyze`: validate, then train on all samples, as the `train` command does."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..base.errors import GenoframeError
from ..base.outputs import Note, Section
from ..data.dataset import Dataset
from ..learn.pipeline import Pipeline
from ..learn.recipes import as_pipeline
from ..model.file import why_unsavable
from ..report.analysis import AnalysisRecord
from ..report.assembly import analysis_sections
from ..study.preparation import prepare
from ..study.settings import Settings
from .evaluation import evaluate_study
from .model import train_study
from .presentable import Presentable

logger = logging.getLogger(__name__)


class Analysis(AnalysisRecord, Presentable):
    """Made by `analyze`."""

    def sections(self) -> list[Section]:
        """The report, up to its methods."""
        return analysis_sections(self)

    def summary(self) -> dict[str, Any]:
        """The contents of summary.json."""
        from ..report.summary import analysis_summary

        return analysis_summary(self)

    def write(self, folder: str | os.PathLike[str], command: str | None = None) -> list[Path]:
        """Write the report, the summary, the tables and the model. `command` is shown as the way to repeat the run."""
        from ..report.results import write_analysis

        return write_analysis(self, Path(folder), command)


def analyze(pipeline: Pipeline | str, data: Dataset, target: str | Sequence[str], **settings: Any) -> Analysis:
    """Check the data, validate the pipeline, and train it on all samples. See `Settings` for the keywords."""
    chosen, steps = Settings.of(target=target, **settings), as_pipeline(pipeline)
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
