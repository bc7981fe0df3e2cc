"""The options that `train` and `compare` share with `plan`."""

import inspect
from collections.abc import Sequence
from types import MappingProxyType
from typing import Annotated, Any, get_args

import typer

from ..base import workers
from ..base.declarations import Option, Panel, Setting
from ..study.settings import OF_VALIDATE, SETTINGS, split_names

DataArgument = Annotated[
    list[str], typer.Argument(metavar="DATA...", help="A data file, its URI, or -. One for each assay of the model.")
]
DataArguments = Annotated[
    list[str], typer.Argument(metavar="DATA...", help="The data files: cohorts, or assays of the same samples.")
]
OutFolder = Annotated[str, typer.Option("--out", metavar="DIR", help="The folder for the results.")]
COMMON_WITH = Option("Reading", "OTHER_DATA", "Use only features that this file also has.")


def _is_listed(setting: Setting) -> bool:
    """Whether a setting's option may be repeated, or hold commas."""
    return setting.is_list or setting.name == "metrics"


def _option_type(setting: Setting) -> tuple[Any, Any]:
    """The type and the default of a setting's option."""
    if setting.name == "target":
        return list[str], inspect.Parameter.empty
    if _is_listed(setting):
        return list[str], None
    if setting.kind in (bool, int, float):
        return setting.kind, setting.default
    # Whatever else the keyword takes, such as a table or a function, is named by text.
    return str, setting.default


def _parameter(keyword: str, option: Option, kind: Any, default: Any) -> inspect.Parameter:
    name = option.name or keyword
    # A switch that is off by default needs no --no- form, which typer adds unless it is given the flag.
    flags = [f"--{name.replace('_', '-')}"] if default is False else []
    described = typer.Option(*flags, metavar=option.metavar, help=option.help, rich_help_panel=option.panel)
    annotation: Any = Annotated[kind, described]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


class StudyOptions:
    """The settings that have an option, by their keywords in `values`, and --common-with."""

    def __init__(self, common_with: str | None = None, **given: Any) -> None:
        self.common_with = common_with
        self.values: dict[str, Any] = {}
        for name, one in SETTINGS.items():
            if one.option:
                value = given.get(one.option.name or name, one.default)
                self.values[name] = split_names(value) if _is_listed(one) else value

    @staticmethod
    def parameters(arguments: Sequence[str]) -> list[inspect.Parameter]:
        """One parameter for each option, panel by panel."""
        options = [(name, one.option, *_option_type(one)) for name, one in SETTINGS.items() if one.option]
        options.append(("common_with", COMMON_WITH, str, None))
        options.sort(key=lambda entry: get_args(Panel).index(entry[1].panel))
        return [_parameter(*entry) for entry in options]

    def start_workers(self) -> None:
        """Start the workers early, so that they import their libraries while this process does, and while it reads."""
        from ..base.threads import thread_count

        folds, n_jobs = self.values["folds"], self.values["n_jobs"]
        if folds and n_jobs and self.values["scheduler"] is None:
            workers.start(min(thread_count(n_jobs), folds) - 1)


class ValidationOptions(StudyOptions):
    """Those of the settings that `validate` takes."""

    HELP = MappingProxyType(
        {
            "outcome": "For a published signature: classes, number or a plugin's outcome.",
            "group": "Samples that share this (patient, family) count as one in the intervals.",
            "batch": "Check that the outcome is not confounded with this.",
            "cohort": "Divide the samples into cohorts by this.",
            "covariates": "Test what the score adds to these. Repeat it, or use commas.",
            "scale": "counts, linear, log, beta or ct, for the checks and for z-scores.",
        }
    )

    def __init__(self, **given: Any) -> None:
        super().__init__(**given)
        self.values = {name: self.values[name] for name in OF_VALIDATE}

    @classmethod
    def parameters(cls, arguments: Sequence[str]) -> list[inspect.Parameter]:
        found = []
        for name in OF_VALIDATE:
            if option := SETTINGS[name].option:
                option = option._replace(help=cls.HELP.get(name, option.help))
                found.append(_parameter(name, option, *_option_type(SETTINGS[name])))
        return found
