from typing import Annotated

import typer

from ..study.settings import Settings
from .console import JsonFlag, command_line
from .files import expect_predictions, expect_results
from .outcomes import OutcomeOptions
from .read_options import ReadOptions
from .recipes import RecipeOptions, build_pipelines
from .runs import PlanOption, Run
from .study import DataArguments, OutFolder, StudyOptions


def compare(
    data: DataArguments,
    out: OutFolder,
    study: StudyOptions,
    reading: ReadOptions,
    outcome_options: OutcomeOptions,
    options: RecipeOptions,
    recipe: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A method, or FILE.py:OBJECT. Repeat it for each. The default is all that suit the data.",
        ),
    ] = None,
    plan: PlanOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Validate several recipes on the same splits, and say which differences are real."""
    study.start_workers()
    from ..api import comparison
    from .screens import show_comparison

    expect_results(out, "comparison.tsv")
    expect_predictions(out, bool(study.values["cohort"]) or len(data) > 1)
    run = Run(data, study, reading, outcome_options)
    with run.started(out):
        named = build_pipelines(recipe, options) if recipe else {}
        dataset = run.read()
        names = [] if named else comparison.default_recipes(dataset, Settings.of(**run.settings))
        pipelines = named or build_pipelines(names, options)
        found = comparison.compare(pipelines.values(), dataset, **run.settings)
        found.plan = run.completed(found.plan, list(pipelines), options)
        found.best.study.notes.extend(run.warnings)
        files = found.write(out, command_line())
    show_comparison(found, files, as_json)
