from dataclasses import asdict
from typing import Annotated

import typer

from . import console
from .files import (
    destination,
    output_name,
    refuse_binary_output,
    refuse_to_lose,
    standard_or,
)
from .model_options import ModelArgument, PrevalenceOption, model_in, prevalence_of, reading_for
from .outcomes import OutcomeColumns
from .read_options import ReadOptions
from .study import DataArgument


def adapt(
    model: ModelArgument,
    data: DataArgument,
    out: Annotated[
        str,
        typer.Option(
            metavar="FILE",
            callback=standard_or,
            help="The model to write, such as lab.gfm.",
        ),
    ],
    reading: ReadOptions,
    outcome_options: OutcomeColumns,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Also recalibrate on these outcomes. Without it, none is read.")
    ] = None,
    prevalence: PrevalenceOption = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
    as_json: console.JsonFlag = False,
) -> None:
    """Make a model for another laboratory, from ten or more of its samples."""
    from .model_screens import verdict_record

    refuse_binary_output(out, as_json)
    file = destination(out, [model, *data, *reading.paths])
    if not force:
        refuse_to_lose(out)
    shares = prevalence_of(prevalence)
    trained = model_in(model)
    dataset = reading.read_cohort(data, **reading_for(trained, target, *outcome_options.columns))
    console.show_notes(dataset.notes)
    adapted = trained.adapt(dataset, target, shares, **outcome_options)
    adapted.save(file)
    assert adapted.adaptation
    if as_json:
        console.show_json(
            asdict(adapted.adaptation)
            | verdict_record(adapted, adapted.adaptation.notes)
            | {"decision_rule": adapted.rule and asdict(adapted.rule), "file": output_name(out)}
        )
        return
    for note in adapted.adaptation.notes:
        console.out.print(note.text, style="yellow" if note.warning else None)
    if adapted.rule:
        console.out.print(f"Decision rule: {adapted.rule}")
    console.out.print(f"Wrote {output_name(out)}. Use it with genoframe predict, for this laboratory.")
