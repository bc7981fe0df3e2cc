from .console import JsonFlag, command_line
from .files import expect_predictions, expect_results
from .outcomes import OutcomeOptions
from .read_options import ReadOptions
from .recipes import RecipeOption, RecipeOptions, build_pipelines, default_recipe
from .runs import PlanOption, Run
from .study import DataArguments, OutFolder, StudyOptions


def train(
    data: DataArguments,
    out: OutFolder,
    study: StudyOptions,
    reading: ReadOptions,
    outcome_options: OutcomeOptions,
    options: RecipeOptions,
    recipe: RecipeOption = None,
    plan: PlanOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Validate a recipe, train it on all samples, and write the model with its report."""
    study.start_workers()
    from ..api.analysis import analyze
    from .screens import show_analysis

    expect_results(out, "model.gfm", "signature.tsv")
    if study.values["folds"]:
        expect_predictions(out, bool(study.values["cohort"]) or len(data) > 1)
    run = Run(data, study, reading, outcome_options)
    with run.started(out):
        # A mistake in a named recipe should not wait for a large file to be read.
        named = build_pipelines([recipe], options) if recipe else {}
        dataset = run.read()
        pipelines = named or build_pipelines([default_recipe(dataset)], options)
        ((name, pipeline),) = pipelines.items()
        analysis = analyze(pipeline, dataset, **run.settings)
        analysis.plan = run.completed(analysis.plan, [name], options)
        analysis.study.notes.extend(run.warnings)
        files = analysis.write(out, command_line())
    show_analysis(analysis, files, as_json)
