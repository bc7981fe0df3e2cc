"""Results go to standard output; notes, progress and errors to standard error. Users' text is never markup."""

import json
import logging
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from ..base.locations import shown
from ..base.outputs import cell_text

if TYPE_CHECKING:
    from ..base import outputs, protocols
    from ..base.decisions import Decision
    from ..study.plan import SavedPlan

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result, or the error, as JSON.")]
QuietFlag = Annotated[bool, typer.Option("--quiet", "-q", help="Print no progress and no notes; warnings stay.")]

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


@dataclass
class Invocation:
    """One run of a command."""

    command_line: str | None = None
    is_quiet: bool = False
    has_read_input: bool = False
    has_printed_json: bool = False
    printed: set[str] = field(default_factory=set)
    plan: "SavedPlan | None" = None


current: ContextVar[Invocation] = ContextVar("invocation")


@contextmanager
def invocation(arguments: Sequence[str]) -> Iterator[None]:
    typed = (re.sub(r"\w+://.*", lambda uri: shown(uri[0]), word) for word in arguments)
    token = current.set(Invocation(shlex.join(["genoframe", *typed])))
    try:
        yield
    finally:
        current.reset(token)
        out.stderr = False


def command_line() -> str | None:
    return current.get(Invocation()).command_line


def _say_once(text: str, warning: bool) -> None:
    """Print a note or a warning, unless this run has printed it already. --quiet keeps only the warnings."""
    run = current.get(Invocation())
    if text not in run.printed and (warning or not run.is_quiet):
        run.printed.add(text)
        err.print(Text.assemble(("Warning: ", "bold yellow") if warning else ("Note: ", "dim"), text))


def show_notes(notes: "Iterable[str | outputs.Note]") -> None:
    for note in notes:
        if isinstance(note, str):
            _say_once(note, warning=False)
        else:
            _say_once(note.text, note.warning)


def show_decisions(decisions: "Sequence[Decision]", notes: Iterable[str]) -> None:
    """Print the decisions not yet shown. One whose evidence is a note replaces that note; the others share a line."""
    from ..study.plan import rows_in_brief

    run = current.get(Invocation())
    notes = list(notes)
    brief = []
    for row in rows_in_brief(decisions):
        text = f"{row['subject']}: {row['value']} ({row['option']})"
        if text in run.printed or row["value"] == "none":
            continue
        one = next(one for one in decisions if one.evidence == row["evidence"])
        replaced = list(filter(one.says, notes))
        run.printed.update([text, *replaced])
        if not replaced:
            brief.append(text)
        elif not run.is_quiet:
            # Such evidence gives the value itself.
            err.print(Text.assemble(("Decided: ", "dim"), f"{row['subject']} ({row['option']}). {row['evidence']}"))
    if brief and not run.is_quiet:
        err.print(Text.assemble(("Decided: ", "dim"), "; ".join(brief) + "."))


def show_error(text: str) -> None:
    err.print(Text.assemble(("Error: ", "bold red"), text))


class LogHandler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        # Other threads log too, and have contexts of their own.
        self._context = copy_context()

    def emit(self, record: logging.LogRecord) -> None:
        self._context.copy().run(_say_once, record.getMessage(), record.levelno >= logging.WARNING)


def show_json(value: object) -> None:
    current.get(Invocation()).has_printed_json = True
    # JSON has no NaN and no infinity.
    finite = json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)
    sys.stdout.write(json.dumps(finite, indent=2) + "\n")


def show_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(header))
    for name in header:
        table.add_column(Text(name), overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell_text(value)) for value in row))
    out.print()
    if title:
        out.print(title, style="bold")
    # A pipe has no width to fit into.
    width = out.width if out.is_terminal else 240
    Console(width=width, markup=False, highlight=False, emoji=False, stderr=out.stderr).print(table)


def show_arrow(title: str, table: Any) -> None:
    show_table(title, table.column_names, zip(*(column.to_pylist() for column in table.columns), strict=True))


@contextmanager
def progress_bars() -> "Iterator[protocols.Progress | None]":
    """Bars on a terminal; in a log file, a line for each quarter of a task."""
    if current.get(Invocation()).is_quiet:
        yield None
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    tasks: dict[str, TaskID] = {}
    quarters: dict[str, int] = {}
    bars = Progress(*columns, console=err, transient=True, redirect_stdout=False)

    def draw(task: str, done: int, total: int) -> None:
        if task not in tasks:
            tasks[task] = bars.add_task(task)
        bars.update(tasks[task], completed=done, total=total, visible=done < total)

    def write(task: str, done: int, total: int) -> None:
        if total and 4 * done // total > quarters.get(task, -1):
            quarters[task] = 4 * done // total
            err.print(f"{task}: {done:,} of {total:,}")

    with bars if err.is_terminal else nullcontext():
        yield draw if err.is_terminal else write
