"""The options that `train` and `compare` share, and the steps that they share."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, count
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from ..base import workers
from ..base.declarations import Option, Panel, Setting
from ..base.errors import GenoframeError
from ..base.locations import shown
from ..study.settings import SETTINGS
from .console import progress_bars, show_notes
from .files import source
from .outcomes import OutcomeOptions
from .reading import ReadOptions, listed

if TYPE_CHECKING:
    from ..data.dataset import Dataset

DataArgument = Annotated[str, typer.Argument(metavar="DATA", help="An expression or genotype file, its URI, or -.")]
DataArguments = Annotated[
    list[str], typer.Argument(metavar="DATA...", help="Expression or genotype files. Several are cohorts.")
]
OutFolder = Annotated[str, typer.Option("--out", metavar="DIR", help="The folder for the results.")]
COMMON_WITH = Option("Reading", "OTHER_DATA", "Use only features that this file also has.")


def _is_listed(one: Setting) -> bool:
    """Whether its option may be repeated, or hold commas."""
    return one.is_list or one.name == "metrics"


def _option_type(one: Setting) -> tuple[Any, Any]:
    """The type and the default of a setting's option."""
    if one.name == "target":
        return list[str], inspect.Parameter.empty
    if _is_listed(one):
        return list[str], None
    if one.kind in (bool, int, float):
        return one.kind, one.default
    # Whatever else the keyword takes, such as a table or a function, is named by text.
    return str, one.default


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
                self.values[name] = listed(value) if _is_listed(one) else value

    @staticmethod
    def parameters(arguments: Sequence[str]) -> list[inspect.Parameter]:
        """One parameter for each option, panel by panel."""
        options = [(name, one.option, *_option_type(one)) for name, one in SETTINGS.items() if one.option]
        options.append(("common_with", COMMON_WITH, str, None))
        options.sort(key=lambda entry: get_args(Panel).index(entry[1].panel))
        return [_parameter(*entry) for entry in options]

    @property
    def columns(self) -> list[str]:
        """The sample columns that they may name."""
        # A comma may separate targets, or be part of one's name.
        columns = listed(self.values["target"])
        for name, value in self.values.items():
            if SETTINGS[name].column and value:
                names = [value] if isinstance(value, str) else value
                columns += names
                if SETTINGS[name].column == "crossed":
                    columns += [part for crossed in names for part in crossed.split(":")]
        return columns

    def start_workers(self) -> None:
        """They import their libraries while this process does, and while it reads."""
        from ..base.threads import thread_count

        folds, n_jobs = self.values["folds"], self.values["n_jobs"]
        if folds and n_jobs and self.values["scheduler"] is None:
            workers.start(min(thread_count(n_jobs), folds) - 1)

    def read(
        self, paths: list[str], reading: ReadOptions, outcome_options: OutcomeOptions
    ) -> tuple["Dataset", dict[str, Any]]:
        """The pooled files, and the settings that depend on them."""
        from ..assays.matching import common_with
        from ..assays.pooling import concat

        target, cohort = self.values["target"], self.values["cohort"]
        # An outcome's option may name a further column of the outcome.
        columns = [*self.columns, *outcome_options.columns]
        cohorts = reading.read_cohorts(
            paths,
            kind="expression" if self.values["scale"] else None,
            target=target[0],
            sample_columns=list(filter(None, columns)),
        )
        data = next(iter(cohorts.values()))
        known = {
            name: {key for table in (one.samples, *one.tables.values()) for key in table.column_names}
            for name, one in cohorts.items()
        }
        targets = target if set(target) <= set().union(*known.values()) else listed(target)
        if len(cohorts) > 1:
            for path, names in zip(paths, known.values(), strict=True):
                if names.isdisjoint(targets):
                    raise GenoframeError(
                        f"The samples of {shown(path)} have no '{targets[0]}'. Give their sheet with --samples."
                    )
            taken = {name for one in cohorts.values() for name in one.samples.column_names}
            column = next(
                name for name in chain([cohort, "study"], map("file{}".format, count(1))) if name and name not in taken
            )
            data, cohort = concat(cohorts, column), cohort or column
        if self.common_with:
            other = ReadOptions(annotation=reading.annotation).read(self.common_with, expected_features=data.features)
            data = common_with(data, other)
        show_notes(data.notes)
        return data, {"cohort": cohort, "target": targets or target}

    @contextmanager
    def settings(self, out: str, outcome_options: OutcomeOptions) -> Iterator[dict[str, Any]]:
        """The library's keywords. Finished folds wait in the output folder until the block ends without error."""
        from ..report.results import check_folder

        folder = check_folder(out)
        checkpoint = folder / ".resume"
        with progress_bars() as progress:
            yield self.values | {
                "pedigree": source(self.values["pedigree"]),
                "outcome_options": outcome_options,
                "checkpoint": checkpoint,
                "progress": progress,
            }
        with suppress(OSError):
            for file in checkpoint.glob("*.npz"):
                file.unlink()
            checkpoint.rmdir()
