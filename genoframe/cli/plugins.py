from dataclasses import asdict
from inspect import signature
from typing import Annotated, Any

import typer

from ..base.errors import GenoframeError, suggest
from ..base.registry import LEARNING_KINDS, Component, current_registry
from .console import JsonFlag, out, show_json, show_table


def _described(record: Component) -> dict[str, Any]:
    facts = {key: getattr(record, key) for key in ("kind", "name", "origin", "summary", "citation")}
    try:
        code = record.load()
        # Only these are built from parameters that the user gives.
        parameters = signature(code).parameters.values() if record.kind in (*LEARNING_KINDS, "recipe") else ()
    except (GenoframeError, TypeError, ValueError) as error:
        return facts | {"parameters": {}, "failure": str(error)}
    defaults = {item.name: None if item.default is item.empty else item.default for item in parameters}
    return facts | {"parameters": defaults | dict.fromkeys(dict(record.options)), "failure": None}


def plugins(
    name: Annotated[str | None, typer.Argument(help="Show only this component, with its manual.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the installed components and recipes, and any plugin that failed."""
    registry = current_registry()
    records = [record for record in registry.components() if name in (None, record.name)]
    if name and not records:
        raise GenoframeError(f"Nothing is named '{name}'. {suggest(name, (one.name for one in registry.components()))}")
    described = [_described(record) for record in records]
    if as_json:
        show_json({"components": described, "failures": [asdict(failure) for failure in registry.failures]})
        return
    rows = [
        (
            *(facts[key] for key in ("kind", "name", "origin", "summary")),
            "FAILED" if facts["failure"] else ", ".join(facts["parameters"]),
        )
        for facts in described
    ]
    show_table("", ["Kind", "Name", "From", "Summary", "Parameters"], rows)
    for record, facts in zip(records, described, strict=True):
        if name and not facts["failure"]:
            defaults = ", ".join(f"{key}={value!r}" for key, value in facts["parameters"].items())
            manual = record.summary if record.kind == "metric" else record.load().__doc__ or ""
            out.print(f"\n{record.kind} {name}({defaults})\n\n    {manual}\n{record.citation}")
    for failure in [*map(str, registry.failures), *filter(None, (facts["failure"] for facts in described))]:
        out.print(f"\nFailed: {failure}", style="red")
