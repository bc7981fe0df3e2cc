"""Sections as HTML that needs no script and no network."""

import base64
import math
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any

import jinja2

from ..base.columns import is_number_type
from ..base.outputs import Figure, Note, Section, Table

MOST_ROWS = 30
LONGEST_CELL = 90


@dataclass(frozen=True)
class Verdict:
    """The conclusion at the top of a report.

    `status` is "signal", "nothing", "confounded", "covariates only" or "not validated".
    """

    status: str
    headline: str
    sentences: list[str]


def _cell(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z.3g}"
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    return str(value)


def _cut(text: str, longest: int | None) -> str:
    return text if longest is None or len(text) <= longest else f"{text[:longest]}…"


def _table(item: Table) -> dict[str, Any]:
    # A table with headings has a file that holds it whole.
    longest = LONGEST_CELL if any(map(str.strip, item.table.column_names)) and not item.whole else None
    shown = item.table if item.whole else item.table.slice(0, MOST_ROWS)
    columns = [[_cut(_cell(value), longest) for value in column.to_pylist()] for column in shown.columns]
    return {
        "header": [name.replace("_", " ").strip() for name in shown.column_names],
        "numeric": [is_number_type(kind) for kind in shown.schema.types],
        "rows": list(zip(*columns, strict=True)),
        "hidden": len(item.table) - len(shown),
    }


def _image(figure: Figure) -> str:
    # As an image, an SVG can run nothing, whatever a plugin draws.
    return "data:image/svg+xml;base64," + base64.b64encode(figure.svg().encode()).decode()


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("genoframe.display"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        table=_table,
        image=_image,
        runs=lambda items: [(kind.__name__, list(run)) for kind, run in groupby(items, type)],
    )
    return environment


def fragment(sections: list[Section]) -> str:
    """The sections alone, for a notebook."""
    return _templates().get_template("sections.html").render(sections=sections)


def page(title: str, verdict: Verdict, notes: list[Note], sections: list[Section]) -> str:
    """A whole report: the verdict, the warnings among the notes, and the sections."""
    warnings = [note.text for note in notes if note.warning]
    template = _templates().get_template("report.html")
    return template.render(title=title, verdict=verdict, warnings=warnings, sections=sections)
