"""Turns the options of plugins' outcomes into options of a command."""

import inspect
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from ..base.registry import current_registry


def optional_parameter(name: str, kind: Any, option: Any) -> inspect.Parameter:
    """A keyword-only parameter for a typer option of this type, which is None unless it is given."""
    annotation: Any = Annotated[kind | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


class OutcomeOptions(dict[str, str]):
    """The outcome's keywords that the user gave."""

    def __init__(self, **values: str | None) -> None:
        super().__init__({name: value for name, value in values.items() if value is not None})

    @property
    def columns(self) -> list[str]:
        """The sample columns that these options may name."""
        return [value.partition("=")[0].strip() for value in self.values()]

    @staticmethod
    def parameters(arguments: Sequence[str]) -> list[inspect.Parameter]:
        """One optional parameter, of text, for each option of a registered outcome."""
        found: dict[str, inspect.Parameter] = {}
        for record in current_registry().registered("outcome"):
            for name, text in filter(all, record.options):
                metavar = "COLUMN" if name in record.column_options else None
                option = typer.Option(help=f"{text} ({record.name})", metavar=metavar, rich_help_panel="Samples")
                found.setdefault(name, optional_parameter(name, str, option))
        return list(found.values())


class OutcomeColumns(OutcomeOptions):
    """The outcome's options that name a column, which new samples may have under another name, and --recode."""

    def __init__(self, recode: list[str] | None = None, **values: str | None) -> None:
        super().__init__(recode=",".join(recode) if recode else None, **values)

    @staticmethod
    def parameters(arguments: Sequence[str]) -> list[inspect.Parameter]:
        names = {name for record in current_registry().registered("outcome") for name in record.column_options}
        text = "These samples' own labels or unit: label:1=0,2=1 or time:days=months."
        option = typer.Option(metavar="COLUMN:OLD=NEW", help=text, rich_help_panel="Samples")
        recode = optional_parameter("recode", list[str], option)
        return [*(one for one in OutcomeOptions.parameters(arguments) if one.name in names), recode]
