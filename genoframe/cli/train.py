from typing import Annotated

import typer

from .console import JsonFlag, command_line
from .files import expect_predictions, expect_results
from .outcomes import OutcomeOptions
from .reading import ReadOptions
from .recipes import RecipeOptions, build_pipelines, default_recipe
from .study import DataArguments, OutFolder, StudyOptions


def train(
    data: DataArguments,
    out: OutFolder,
    study: StudyOptions,
    reading: ReadOptions,
    outcome_options: OutcomeOptions,
    options: RecipeOptions,
    recipe: Annotated[
        str | None,
        typer.Option(metavar="NAME | FILE.py:OBJECT", help="The default is signature, or genomic for genotypes."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Validate a recipe, train it on all samples, and write the model with its report."""
    study.start_workers()
    from ..api.analysis import analyze
    from .summaries import show_analysis

    expect_results(out, "model.gfm", "signature.tsv")
    if study.values["folds"]:
        expect_predictions(out, bool(study.values["cohort"]) or len(data) > 1)
    # A mistake in a named recipe should not wait for a large file to be read.
    named = build_pipelines([recipe], options) if recipe else {}
    with study.settings(out, outcome_options) as settings:
        dataset, found_settings = study.read(data, reading, outcome_options)
        settings.update(found_settings)
        (pipeline,) = (named or build_pipelines([default_recipe(dataset)], options)).values()
        analysis = analyze(pipeline, dataset, **settings)
        files = analysis.write(out, command_line())
    show_analysis(analysis, files, as_json)
