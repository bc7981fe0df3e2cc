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
from ..base.outputs import Figure, File, Section, Table
from ..base.writing import local_folder, write_table, write_together
from ..study.plan import FILE_NAME, Plan

SUMMARY = "summary.json"
Writer = Callable[[Path], object]


def check_folder(name: str | os.PathLike[str]) -> Path:
    """Refuse, before any work is done, a place that results could not be written to."""
    folder = local_folder(name)
    existing = next(path for path in (folder.resolve(), *folder.resolve().parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise GenoframeError(f"Cannot write results to {folder}: {existing} is not a writable folder. Choose another.")
    return folder


def _text(text: str | bytes) -> Writer:
    if isinstance(text, bytes):
        return partial(Path.write_bytes, data=text)
    return partial(Path.write_text, data=text, encoding="utf-8")


def _add(writers: dict[str, Writer], tables: dict[str, pa.Table | None], sections: list[Section]) -> None:
    """Add the run's own tables and then the sections' outputs, under plain names that clash with no other."""
    own = [Table(name, "", table) for name, table in tables.items() if table is not None]
    for output in [*own, *(item for section in sections for item in section.items)]:
        if isinstance(output, Figure):
            name, writer = f"figure-{output.name}.svg", _text(output.svg())
        elif isinstance(output, File):
            name, writer = output.name, _text(output.text)
        elif isinstance(output, Table) and output.written:
            name, writer = f"{output.name}.tsv", partial(write_table, output.table)
        else:
            continue
        writers[_free_name(name, writers)] = writer


def _free_name(wanted: str, taken: Iterable[str]) -> str:
    """A plain file name, with a number in front if it would clash with another on any file system."""
    name, lowered = re.sub(r"[^\w.-]", "_", wanted).lstrip("."), {SUMMARY, *map(str.lower, taken)}
    choices = chain([name], (f"{number}-{name}" for number in count(2)))
    return next(choice for choice in choices if choice.lower() not in lowered)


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
    model: dict[str, Writer] | None = None,
    plan: Plan | None = None,
) -> list[Path]:
    """Write the page, the model's files, the run's tables and those of its sections, and the summary."""
    check_folder(folder)
    writers = {"report.html": _text(html)} | (model or {})
    if plan:
        # The plan that the run was given may lie there, and stays as it is.
        writers[f"run-{FILE_NAME}" if is_input(folder / FILE_NAME) else FILE_NAME] = _text(plan._text(folder))
    _add(writers, tables, sections)
    # The summary comes last: where it stands, the files that it lists are there.
    text = json.dumps(summary | {"files": [*writers, SUMMARY]}, indent=2, ensure_ascii=False) + "\n"
    return write_together(folder, writers | {SUMMARY: _text(text)}, _earlier_files(folder))
