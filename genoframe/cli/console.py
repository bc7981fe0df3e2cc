"""Results go to standard output; notes, progress and errors to standard error. Users' text is never markup."""

import json
import logging
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from ..base import outputs, protocols

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

_said: ContextVar[set[str]] = ContextVar("said")
command_line: ContextVar[str] = ContextVar("command_line")


@contextmanager
def invocation(arguments: Sequence[str]) -> Iterator[None]:
    """One run of a command: it remembers what was typed, and what has been said."""
    said, typed = _said.set(set()), command_line.set(shlex.join(["genoframe", *arguments]))
    try:
        yield
    finally:
        _said.reset(said)
        command_line.reset(typed)


def _say_once(text: str, warning: bool) -> None:
    said = _said.get(set())
    if text not in said:
        said.add(text)
        err.print(Text.assemble(("Warning: ", "bold yellow") if warning else ("Note: ", "dim"), text))


def show_notes(notes: "Iterable[str | outputs.Note]") -> None:
    for note in notes:
        _say_once(*((note, False) if isinstance(note, str) else (note.text, note.warning)))


def show_error(text: str) -> None:
    err.print(Text.assemble(("Error: ", "bold red"), text))


class LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _say_once(record.getMessage(), record.levelno >= logging.WARNING)


def show_json(value: object) -> None:
    sys.stdout.write(json.dumps(value, indent=2, default=str) + "\n")


def _cell(value: object) -> Text:
    return Text("" if value is None else f"{value:z.3g}" if isinstance(value, float) else str(value))


def show_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(header))
    for name in header:
        table.add_column(Text(name), overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    out.print()
    if title:
        out.print(title, style="bold")
    # A pipe has no width to fit into.
    width = out.width if out.is_terminal else 240
    Console(width=width, markup=False, highlight=False, emoji=False).print(table)


def show_arrow(title: str, table: Any) -> None:
    show_table(title, table.column_names, zip(*(column.to_pylist() for column in table.columns), strict=True))


@contextmanager
def progress_bars() -> "Iterator[protocols.Progress]":
    """Bars on a terminal; in a log file, a line for each quarter of a task."""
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
