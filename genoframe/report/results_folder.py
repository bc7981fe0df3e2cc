"""Writes a run's files into its folder, all or none, and keeps what was there."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..base.errors import GenoframeError
from ..base.inputs import is_input
from ..base.outputs import Figure, File, Output, Table
from ..base.writing import local_folder, write_table, write_together
from ..display.page import Files, Page, html_of
from ..study.plan import FILE_NAME, Plan

REPORT, SUMMARY, FIGURES = "report.html", "summary.json", "figures"
Writer = Callable[[Path], object]


def check_folder(name: str | os.PathLike[str]) -> Path:
    """Refuse, before any work is done, a place that results could not be written to."""
    folder = local_folder(name)
    existing = next(path for path in (folder.resolve(), *folder.resolve().parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise GenoframeError(f"Cannot write results to {folder}: {existing} is not a writable folder. Choose another.")
    return folder


def _writer_of(text: str | bytes) -> Writer:
    if isinstance(text, bytes):
        return partial(Path.write_bytes, data=text)
    return partial(Path.write_text, data=text, encoding="utf-8")


def _file_of(output: Output) -> tuple[str, Writer] | None:
    """The name that an output asks for, made plain, and what writes it. None if it is only shown."""
    if isinstance(output, Figure):
        return f"{FIGURES}/{_safe_name(output.name)}.svg", _writer_of(output.svg())
    if isinstance(output, File):
        return _safe_name(output.name), _writer_of(output.text)
    if isinstance(output, Table) and output.written:
        return f"{_safe_name(output.name)}.tsv", partial(write_table, output.table)
    return None


def _safe_name(name: str) -> str:
    """A file name that cannot leave its folder or be hidden."""
    return re.sub(r"[^\w.-]", "_", name).lstrip(".")


def _free_name(wanted: str, taken: Iterable[str]) -> str:
    """The name, with a number in front if it would clash with another on any file system."""
    folder, slash, name = wanted.rpartition("/")
    lowered = {REPORT, SUMMARY, FIGURES, *map(str.lower, taken)}
    choices = chain([wanted], (f"{folder}{slash}{number}-{name}" for number in count(2)))
    return next(choice for choice in choices if choice.lower() not in lowered)


def _earlier_files(folder: Path) -> list[str]:
    """The files of an earlier run in this folder, as its summary lists them."""
    try:
        return [str(name) for name in json.loads((folder / SUMMARY).read_bytes())["files"]]
    except (OSError, ValueError, TypeError, KeyError):
        return []


def publish(
    folder: Path,
    page: Page,
    tables: dict[str, pa.Table | None],
    summary: dict[str, Any],
    plan: Plan,
    model: dict[str, Writer] | None = None,
) -> list[Path]:
    """Write the page, the model's files, the plan, the run's tables, the sections' outputs and the summary."""
    check_folder(folder)
    writers, files = dict(model or {}), Files()
    # The plan that the run was given may lie there, and stays as it is.
    writers[f"run-{FILE_NAME}" if is_input(folder / FILE_NAME) else FILE_NAME] = _writer_of(plan._text(folder))
    own_tables = [Table(name, "", table) for name, table in tables.items() if table is not None]
    for output in [*own_tables, *(item for section in page.sections for item in section.items)]:
        if file := _file_of(output):
            wanted, writer = file
            name = _free_name(wanted, writers)
            writers[name] = writer
            files.by_output[id(output)] = name
    files.names = [*writers, SUMMARY]
    # The summary comes last: where it stands, the files that it lists are there.
    text = json.dumps(summary | {"files": [REPORT, *files.names]}, indent=2, ensure_ascii=False) + "\n"
    writers = {REPORT: _writer_of(html_of(page, files)), **writers, SUMMARY: _writer_of(text)}
    return write_together(folder, writers, _earlier_files(folder))
