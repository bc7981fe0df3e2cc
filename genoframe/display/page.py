"""Sections as HTML that needs no script and no network."""

import base64
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import jinja2

from ..base.columns import is_number_type
from ..base.outputs import Figure, Note, Output, Section, Table, cell_text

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


class NextStep(NamedTuple):
    """A piece of advice, and any command that follows it."""

    text: str
    command: str = ""


@dataclass(frozen=True)
class Page:
    """A whole report. It opens with the verdict, the warnings among the notes, and the next three fields."""

    title: str
    verdict: Verdict
    notes: list[Note]
    brief: dict[str, str]
    """The main facts of the run, by heading."""
    decisions: list[dict[str, str]]
    """Each one's `subject`, `value`, `evidence` and `option`."""
    next_steps: list[NextStep]
    sections: list[Section]


@dataclass
class Files:
    """The files beside a page, to which it links."""

    names: list[str] = field(default_factory=list)
    by_output: dict[int, str] = field(default_factory=dict)
    """The name that each output was written under, by the output's `id`."""

    def of(self, output: Output) -> str | None:
        """An output's file. A table that is only shown may be a view of the run's table of the same name."""
        if isinstance(output, Table) and not output.written and f"{output.name}.tsv" in self.names:
            return f"{output.name}.tsv"
        return self.by_output.get(id(output))


def _cut(text: str, longest: int | None) -> str:
    return text if longest is None or len(text) <= longest else f"{text[:longest]}…"


def _table(item: Table) -> dict[str, Any]:
    """What the template needs to show a table: its header, its rows as text, and how many rows are hidden."""
    # A table with headings has a file that holds it whole.
    longest = LONGEST_CELL if any(map(str.strip, item.table.column_names)) and not item.whole else None
    shown = item.table if item.whole else item.table.slice(0, MOST_ROWS)
    columns = [[_cut(cell_text(value), longest) for value in column.to_pylist()] for column in shown.columns]
    return {
        "header": [name.replace("_", " ").strip() for name in shown.column_names],
        "numeric": [is_number_type(kind) for kind in shown.schema.types],
        "rows": list(zip(*columns, strict=True)),
        "hidden": len(item.table) - len(shown),
    }


def _image(figure: Figure) -> str:
    """A figure as a data URI."""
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
    return _templates().get_template("sections.html").render(sections=sections, files=Files())


def html_of(page: Page, files: Files) -> str:
    """The page as a document."""
    return _templates().get_template("report.html").render(page=page, sections=page.sections, files=files)
