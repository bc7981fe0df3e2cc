"""Gives a command the options of the dataclasses, the settings, the outcomes and the recipes that it takes."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import is_dataclass
from functools import wraps
from pathlib import Path
from typing import Any

from ..base.errors import GenoframeError
from .console import QuietFlag, current
from .outcomes import OutcomeColumns, OutcomeOptions
from .recipes import RecipeOptions
from .runs import refuse_unnamed
from .study import StudyOptions, ValidationOptions

FROM_PLUGINS = (OutcomeOptions, OutcomeColumns, RecipeOptions)


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """A function's parameters, with their annotations evaluated, all made keyword-only."""
    found = inspect.signature(function, eval_str=True).parameters.values()
    return [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in found]


def _is_of(parameter: inspect.Parameter, *kinds: type) -> bool:
    """Whether a parameter is annotated with a subclass of one of these classes."""
    return isinstance(parameter.annotation, type) and issubclass(parameter.annotation, kinds)


def expanded(command: Callable[..., Any], arguments: Sequence[str]) -> Callable[..., Any]:
    """The command with a flat list of parameters, as typer wants it."""
    flat: dict[str, inspect.Parameter] = {}
    groups: dict[str, tuple[Any, list[str]]] = {}
    # Plugins come last, so that none of their keywords can displace an option of the command.
    for parameter in sorted(_parameters(command), key=lambda parameter: _is_of(parameter, *FROM_PLUGINS)):
        if _is_of(parameter, StudyOptions, ValidationOptions, *FROM_PLUGINS):
            members = [member for member in parameter.annotation.parameters(arguments) if member.name not in flat]
        elif isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation):
            members = _parameters(parameter.annotation)
        else:
            flat[parameter.name] = parameter
            continue
        flat |= {member.name: member for member in members}
        groups[parameter.name] = parameter.annotation, [member.name for member in members]

    has_quiet = "quiet" in flat
    flat.setdefault(
        "quiet", inspect.Parameter("quiet", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=QuietFlag)
    )

    @wraps(command)
    def regrouped(**values: Any) -> None:
        current.get().is_quiet = bool(values["quiet"] if has_quiet else values.pop("quiet"))
        refuse_unnamed(current.get().plan, values)
        for name, value in values.items():
            # As a Path, a URI has lost a slash, and would name a local folder.
            if isinstance(value, Path) and re.fullmatch(r"-|\w{2,}:[/\\].*", str(value)):
                raise GenoframeError(f"--{name.replace('_', '-')} takes a local path, not a URI or -.")
        built = {name: build(**{key: values.pop(key) for key in keys}) for name, (build, keys) in groups.items()}
        command(**values, **built)

    vars(regrouped)["__signature__"] = inspect.Signature(list(flat.values()))
    regrouped.__annotations__ = {name: parameter.annotation for name, parameter in flat.items()}
    return regrouped
