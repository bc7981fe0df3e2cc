"""Files on the command line: paths, URIs, and "-" for standard input or output."""

import csv
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from ..base.errors import GenoframeError
from ..base.inputs import expect_output, note_input
from ..base.locations import first_of, shown
from . import console

STANDARD = "-"
LONGEST_HEADER = 1 << 16


def standard_or(name: str) -> str:
    """The name, or "-" for /dev/stdout: writing to that by name would replace the file it is redirected to."""
    return STANDARD if name in ("/dev/stdout", "/dev/fd/1") else name


ForceFlag = Annotated[bool, typer.Option("--force", help="Replace the output even if it holds something else.")]
TableOption = Annotated[
    str,
    typer.Option(
        "--out",
        metavar="FILE",
        callback=standard_or,
        help="The table to write: TSV, or CSV if it ends in .csv. - is standard output.",
    ),
]


def source(name: str | None) -> Any:
    """What the library is given for an input."""
    if name != STANDARD:
        return name
    run = console.current.get()
    if run.has_read_input:
        raise GenoframeError("Only one input can be -, which stands for standard input. Name the others.")
    if sys.stdin is None or sys.stdin.isatty():
        raise GenoframeError("- stands for standard input, but nothing is piped in. Name the file.")
    run.has_read_input = True
    return sys.stdin.buffer


def destination(name: str, inputs: Iterable[str] = ()) -> Any:
    """What the library is given for an output, which must be none of the inputs.

    Reading reports every input. Those named in `inputs` are reported now, so that a slip shows before anything is read.
    """
    for given in inputs:
        note_input(sys.stdin if given == STANDARD else given)
    if name == STANDARD:
        console.out.stderr = True
        return sys.stdout.buffer
    expect_output(name)
    return name


def expect_results(folder: str, *names: str) -> None:
    """Stop before any fitting if an input is where one of these results, the report or the summary will go.

    Which other files a run writes is known only at its end, and they are checked then.
    """
    for name in ("report.html", "summary.json", *names):
        expect_output(Path(folder, name))


def expect_predictions(folder: str, has_cohorts: bool) -> None:
    """Stop before any fitting if an input is where the tables of a run that tests a model will go."""
    expect_results(folder, "predictions.tsv")
    if has_cohorts:
        expect_results(folder, "cohorts.tsv")


def refuse_to_lose(name: str, content: str = "", is_replaceable: Callable[[str], bool] = lambda _: False) -> None:
    """Stop at an existing file, unless it is empty or an earlier output of the same kind."""
    if name != STANDARD and first_of(name, 1) and not is_replaceable(name):
        other = f" and is not {content}" if content else ""
        raise GenoframeError(f"{shown(name)} exists{other}. Choose another name, or give --force.")


def _refuse_to_lose_table(name: str, noun: str, columns: Sequence[str]) -> None:
    """Stop at an existing file, unless it starts with the same two columns and has none that a user added."""

    def is_ours(name: str) -> bool:
        line = first_of(name, LONGEST_HEADER).decode(errors="replace").partition("\n")[0]
        header = next(csv.reader([line.replace("\r", "")], delimiter="\t" if "\t" in line else ","), [])
        added = (column for column in header if not column.startswith(("probability_", "no_call_reason")))
        return header[:2] == list(columns[:2]) and set(added) <= set(columns)

    refuse_to_lose(name, f"a table of {noun} with the same columns", is_ours)


def deliver_table(table: Any, noun: str, name: str, file: Any, force: bool, as_json: bool) -> str | None:
    """Write a command's table to its `destination`, unless JSON takes its place. Returns the file's name, if any."""
    from ..base.writing import write_table

    if not force:
        _refuse_to_lose_table(name, noun, table.column_names)
    if not (as_json and name == STANDARD):
        write_table(table, file)
    return None if name == STANDARD else output_name(name)


def refuse_binary_output(name: str, as_json: bool) -> None:
    if name == STANDARD and (as_json or sys.stdout.isatty()):
        raise GenoframeError("This output is not text. Name a file, or pipe it on without --json.")


def output_name(name: str) -> str:
    return "standard output" if name == STANDARD else shown(name)
