"""The help. A command's `--help` has what most runs need, and its `--help-all` has every option."""

import shutil
from collections.abc import Sequence
from typing import Any

from typer.core import TyperCommand, TyperGroup

from .recipes import RECIPE_PANEL, keywords_of_interest

HELP_FLAGS = ("-h", "--help", "--help-all")
OWN_PANEL = "Options"
# The panels that commands share, and which of their options are in the short help.
USUAL = {
    "Reading": ("samples", "records", "annotation", "genetic_map", "where", "assay"),
    "Samples": ("positive", "event", "group", "batch", "cohort", "covariates", "threshold"),
    "Trials": ("environment", "pedigree", "parents", "within"),
    "Measurements": (),
    "Validation": ("folds", "against", "subgroup", "seed", "jobs"),
    RECIPE_PANEL: ("max_genes", "panel"),
}
FLAG_WIDTH = 22
WIDEST_PAGE = 120


def _panel(option: Any) -> str:
    return option.rich_help_panel or OWN_PANEL


def _as_typed(option: Any) -> str:
    """An option as the user types it, such as `--folds N`."""
    flags = ", ".join([*option.opts, *option.secondary_opts])
    if option.is_flag:
        return flags
    return f"{flags} {option.metavar or 'VALUE'}"


def _description(option: Any) -> str:
    text = option.help or ""
    if not option.is_flag and isinstance(option.default, int | float | str):
        return f"{text} (default: {option.default})"
    return text


def _usual(options: list[Any], command_line: Sequence[str]) -> list[Any]:
    """The options of the short help: the command's own, and the usual ones of the shared panels."""
    names = {name for names in USUAL.values() for name in names}
    if any(_panel(option) == RECIPE_PANEL for option in options):
        names |= keywords_of_interest(command_line)
    return [option for option in options if option.name in names or _panel(option) not in USUAL]


def _argument_name(argument: Any) -> str:
    name: str = argument.metavar or argument.name.upper()
    return name if argument.required else f"[{name}]"


def _write_opening(command: Any, ctx: Any, formatter: Any) -> None:
    formatter.width = min(shutil.get_terminal_size().columns, WIDEST_PAGE)
    command.format_usage(ctx, formatter)
    formatter.write_paragraph()
    formatter.write_text(command.help or "")


def _write_section(formatter: Any, title: str, rows: Sequence[tuple[str, str]], width: int = FLAG_WIDTH) -> None:
    if rows:
        with formatter.section(title):
            # Padding gives all sections the same columns.
            formatter.write_dl([(term.ljust(width), text) for term, text in rows], col_max=width)


class ProgramWithHelp(TyperGroup):
    """The program itself, whose help lists the commands."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_opening(self, ctx, formatter)
        rows = [(name, command.help or "") for name, command in self.commands.items()]
        _write_section(formatter, "Commands", rows, max(len(name) for name, _ in rows))
        formatter.write_paragraph()
        formatter.write_text(f"{ctx.command_path} COMMAND --help explains a command, and --version gives the version.")


class CommandWithHelp(TyperCommand):
    """A command whose context's `obj` is the command line, which says how much help is wanted."""

    def _parameters(self, kind: str) -> list[Any]:
        return [parameter for parameter in self.params if parameter.param_type_name == kind]

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        required = [_as_typed(option) for option in self._parameters("option") if option.required]
        return [*map(_argument_name, self._parameters("argument")), *required, "[OPTIONS]"]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        options = self._parameters("option")
        shown = options if "--help-all" in ctx.obj else _usual(options, ctx.obj)

        _write_opening(self, ctx, formatter)
        arguments = [(_argument_name(one), one.help or "") for one in self._parameters("argument")]
        _write_section(formatter, "Arguments", arguments)
        for panel in dict.fromkeys([OWN_PANEL, *USUAL, *map(_panel, shown)]):
            rows = [(_as_typed(one), _description(one)) for one in shown if _panel(one) == panel]
            _write_section(formatter, panel, rows)
        if len(shown) < len(options):
            formatter.write_paragraph()
            formatter.write_text(f"{ctx.command_path} --help-all shows {len(options) - len(shown)} more options.")
