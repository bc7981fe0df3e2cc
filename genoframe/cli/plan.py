from pathlib import Path
from typing import Annotated

import typer

from ..base.inputs import expect_output
from . import console
from .console import JsonFlag
from .files import ForceFlag, refuse_to_lose
from .outcomes import OutcomeOptions
from .read_options import ReadOptions
from .recipes import RecipeOption, RecipeOptions, build_pipelines, default_recipe
from .runs import Run
from .study import DataArguments, StudyOptions


def plan(
    data: DataArguments,
    study: StudyOptions,
    reading: ReadOptions,
    outcome_options: OutcomeOptions,
    options: RecipeOptions,
    recipe: RecipeOption = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The plan to write, such as study.toml.")] = None,
    force: ForceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Show what a run would decide by itself, without fitting, and write it as a plan for train."""
    from ..study.plan import Plan
    from ..study.preparation import prepare
    from ..study.settings import Settings

    if out:
        expect_output(out)
    if out and not force:
        # A plan is there to be edited, so even an earlier one may hold someone's work.
        refuse_to_lose(str(out))
    run = Run(data, study, reading, outcome_options)
    with run.started():
        named = build_pipelines([recipe], options) if recipe else {}
        dataset = run.read(shows_decisions=False)
        pipelines = named or build_pipelines([default_recipe(dataset)], options)
        settings = Settings.of(**run.settings)
        prepared = prepare(list(pipelines.values()), dataset, settings)
    found = run.completed(Plan._of(prepared.origin, settings, pipelines), list(pipelines), options)
    if out:
        found.save(out)
    decisions = found.origin.decisions
    console.show_notes(
        note for note in prepared.notes if note.warning or not any(one.says(note.text) for one in decisions)
    )
    if as_json:
        console.show_json({"decisions": found.decisions.to_pylist(), "file": out and str(out)})
        return
    console.show_arrow(f"To predict '{prepared.outcome.title}' from {prepared.size}", found.decisions)
    if out:
        console.out.print(f"\nWrote {out}. Run it with: genoframe train --plan {out} --out DIR")
