from dataclasses import asdict
from inspect import getdoc, signature
from typing import Annotated, Any

import typer

from ..base.errors import GenoframeError, suggest
from ..base.registry import LEARNING_KINDS, Component, current_registry
from .console import JsonFlag, out, show_json, show_table
from .statuses import Status, error_record


def _described(record: Component) -> dict[str, Any]:
    """A component's facts and parameters as plain values, with the reason if it cannot be loaded."""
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
    failures = [*map(str, registry.failures), *filter(None, (facts["failure"] for facts in described))]
    if as_json:
        error = error_record(Status.BROKEN_PLUGIN, " ".join(failures)) if failures else {}
        show_json({"components": described, "failures": [asdict(failure) for failure in registry.failures]} | error)
    else:
        _show(records, described, with_manual=bool(name))
        for failure in failures:
            out.print(f"\nFailed: {failure}", style="red")
    if failures:
        raise typer.Exit(Status.BROKEN_PLUGIN)


def _show(records: list[Component], described: list[dict[str, Any]], with_manual: bool) -> None:
    rows = [
        (
            *(facts[key] for key in ("kind", "name", "origin", "summary")),
            "FAILED" if facts["failure"] else ", ".join(facts["parameters"]),
        )
        for facts in described
    ]
    show_table("", ["Kind", "Name", "From", "Summary", "Parameters"], rows)
    for record, facts in zip(records, described, strict=True):
        if with_manual and not facts["failure"]:
            defaults = ", ".join(f"{key}={value!r}" for key, value in facts["parameters"].items())
            manual = record.summary if record.kind == "metric" else getdoc(record.load()) or ""
            out.print(f"\n{record.kind} {record.name}({defaults})\n\n{manual}\n\n{record.citation}")
