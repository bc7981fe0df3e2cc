from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..base.inputs import listing_inputs
from .console import JsonFlag, command_line, current
from .files import expect_predictions, source
from .model_options import ModelArgument, PrevalenceOption, TargetOption, model_in, prevalence_of, reading_for
from .outcomes import OutcomeOptions
from .read_options import ReadOptions
from .runs import PlanOption, Run
from .study import DataArguments, OutFolder, ValidationOptions

if TYPE_CHECKING:
    from ..study.plan import Plan


def validate(
    model: ModelArgument,
    data: DataArguments,
    out: OutFolder,
    study: ValidationOptions,
    reading: ReadOptions,
    outcome_options: OutcomeOptions,
    target: TargetOption = None,
    new_people: Annotated[
        bool, typer.Option("--new-people", help="No sample is of a training person, however alike they seem.")
    ] = False,
    prevalence: PrevalenceOption = None,
    plan: PlanOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Test a model or a published signature on new cohorts, and write the report."""
    from ..api import validation
    from ..report.results_folder import check_folder
    from ..study.sources import named_columns
    from .screens import show_validation

    check_folder(out)
    expect_predictions(out, bool(study.values["cohort"]) or len(data) > 1)
    run = Run(data, study, reading, outcome_options)
    run.settings = study.values | {"target": target, "positive": outcome_options.pop("positive", None)}
    run.settings["outcome_options"] = dict(outcome_options)
    by_file = run.follow(saved) if (saved := current.get().plan) else {}
    settings = run.settings | run.settings["outcome_options"] | {"against": source(run.settings["against"])}
    del settings["outcome_options"]
    with listing_inputs() as files:
        shares = prevalence_of(prevalence)
        trained = model_in(model)
        named = named_columns(run.settings | {"target": []})
        keywords = reading_for(trained, target, *named)
        cohorts = reading.read_cohorts(data, by_file=by_file, **keywords)
        check = validation.validate(trained, cohorts, prevalence=shares, new_people=new_people, **settings)
    check.plan = _completed(check.plan, run, model, files, by_file)
    check.study.notes.extend(run.warnings)
    show_validation(check, check.write(out, command_line()), as_json)


def _completed(plan: "Plan", run: Run, model: str, files: list[Any], by_file: dict[str, Any]) -> "Plan":
    """The plan with what only the command knows: the model's file, and the reading options as they were given."""
    from dataclasses import replace

    from ..data.origin import place_of

    given = dict.fromkeys(["target", "sample_columns"]) | vars(run.reading)
    given |= {"model": place_of(model), "data": run.paths, "target": run.settings["target"]}
    given |= {name: value or None for name, (value, _) in run.followed.items()}
    plan = replace(plan, origin=replace(plan.origin, by_file=by_file))
    return plan._with(given, files, {name: decided for name, (_, decided) in run.followed.items()})
