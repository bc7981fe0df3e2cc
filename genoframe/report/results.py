"""Writes a run's files into its folder, all or none, and keeps what was there."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..base.errors import GenoframeError
from ..base.outputs import File, Section, Table
from ..base.writing import write_table, write_together
from ..model.file import why_unsavable
from ..validation.comparison import ComparisonRecord
from .analysis import AnalysisRecord
from .assembly import analysis_sections, comparison_sections
from .methods import methods_sections
from .page import page
from .summary import analysis_summary, comparison_summary
from .verdict import comparison_verdict, verdict

SUMMARY = "summary.json"
Writer = Callable[[Path], object]


def check_folder(folder: Path) -> None:
    """Refuse, before any work is done, a place that results could not be written to."""
    existing = next(path for path in (folder.resolve(), *folder.resolve().parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise GenoframeError(f"Cannot write results to {folder}: {existing} is not a writable folder. Choose another.")


def _text(text: str) -> Writer:
    return partial(Path.write_text, data=text, encoding="utf-8")


def _add(writers: dict[str, Writer], tables: dict[str, pa.Table | None], sections: list[Section]) -> None:
    """Add the run's own tables and then the sections' tables and files, under plain names that clash with no other."""
    own = [Table(name, "", table) for name, table in tables.items() if table is not None]
    for output in [*own, *(item for section in sections for item in section.items)]:
        if isinstance(output, File) or (isinstance(output, Table) and output.written):
            name = re.sub(r"[^\w.-]", "_", output.name).lstrip(".") + (".tsv" if isinstance(output, Table) else "")
            taken = {SUMMARY, *map(str.lower, writers)}
            name = next(free for n in count(1) if (free := f"{n}-{name}" if n > 1 else name).lower() not in taken)
            writers[name] = partial(write_table, output.table) if isinstance(output, Table) else _text(output.text)


def _earlier_files(folder: Path) -> list[str]:
    try:
        return [str(name) for name in json.loads((folder / SUMMARY).read_bytes())["files"]]
    except (OSError, ValueError, TypeError, KeyError):
        return []


def publish(
    folder: Path,
    html: str,
    tables: dict[str, pa.Table | None],
    sections: list[Section],
    summary: dict[str, Any],
    model: Writer | None = None,
) -> list[Path]:
    """Write the page, the model, the run's tables and those of its sections, and the summary."""
    check_folder(folder)
    writers = {"report.html": _text(html)} | ({"model.gfm": model} if model else {})
    _add(writers, tables, sections)
    # The summary comes last: where it stands, the files that it lists are there.
    text = json.dumps(summary | {"files": [*writers, SUMMARY]}, indent=2, ensure_ascii=False) + "\n"
    return write_together(folder, writers | {SUMMARY: _text(text)}, _earlier_files(folder))


def write_analysis(analysis: AnalysisRecord, folder: Path, command: str | None) -> list[Path]:
    model, evaluation, study = analysis.model, analysis.evaluation, analysis.study
    name = f"the recipe {model.pipeline.name}" if model.pipeline.name else "a custom pipeline"
    sections = analysis_sections(analysis)
    sections += methods_sections({name: model.pipeline}, study, analysis.settings, evaluation, command, model.rule)
    title = f"genoframe report: {study.outcome.name}, by {name}"
    html = page(title, verdict(evaluation, study.outcome.name), analysis.notes, sections)
    tables = {
        "signature": analysis.signature,
        "predictions": evaluation and evaluation.predictions,
        "candidates": analysis.candidates,
        "effects": analysis.effects and analysis.effects.table.drop_columns("fate"),
    }
    save = None if why_unsavable(model.pipeline) else model.save
    return publish(folder, html, tables, sections, analysis_summary(analysis), save)


def write_comparison(comparison: ComparisonRecord, folder: Path, command: str | None) -> list[Path]:
    best = comparison.best
    sections = comparison_sections(comparison)
    sections += methods_sections(comparison.pipelines, best.study, comparison.settings, best, command)
    title = f"genoframe comparison: {best.study.outcome.name}"
    html = page(title, comparison_verdict(comparison), best.notes, sections)
    tables = {"comparison": comparison.table, "predictions": comparison.predictions}
    return publish(folder, html, tables, sections, comparison_summary(comparison))
