"""Turns `--recipe` into Pipelines, and recipes' keywords into options."""

import inspect
import os
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin

import typer

from ..base.errors import GenoframeError, listing, suggest
from ..base.inputs import note_input
from ..base.registry import current_registry
from .outcomes import optional_parameter

if TYPE_CHECKING:
    from ..data.dataset import Dataset
    from ..learn.pipeline import Pipeline

RECIPE_PANEL = "Recipe options"
OPTION_TYPES = (bool, int, float, str, Path)
METAVARS: dict[type, str] = {int: "N", float: "NUMBER", Path: "FILE"}
# Other spellings, in the words of another job.
SYNONYMS = {"max_genes": ["--max-snps"]}
RecipeOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="The method, or FILE.py:OBJECT. The default is signature, or genomic for genotypes."
    ),
]


class RecipeOptions(dict[str, Any]):
    """The recipe keywords that the user gave."""

    def __init__(self, **values: Any) -> None:
        super().__init__({name: value for name, value in values.items() if value is not None})

    @staticmethod
    def parameters(arguments: Sequence[str]) -> list[inspect.Parameter]:
        return _recipe_parameters(arguments)


@lru_cache
def _run_file(path: Path, version: int) -> dict[str, Any]:
    """Run a Python file once, and give its globals. `version` tells an edited file from the one already run."""
    sys.path.insert(0, str(path.parent))
    try:
        return runpy.run_path(str(path))
    except Exception as error:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == str(path)]
        place = f"{path.name}, line {lines[-1]}" if lines else path.name
        raise GenoframeError(f"{place}: {type(error).__name__}: {error}") from error


def _source(name: str) -> Any:
    """A recipe's function, or the object that FILE.py:OBJECT names."""
    file, _, attribute = name.rpartition(":")
    if name.endswith(".py"):
        raise GenoframeError(f"Name the pipeline in that file too: --recipe {name}:OBJECT")
    if not file.endswith(".py"):
        return current_registry().get(name, "recipe").load()
    if not Path(file).is_file():
        raise GenoframeError(f"There is no file {file}. Check the name before the colon in --recipe.")
    note_input(Path(file))
    names = _run_file(Path(file).resolve(), Path(file).stat().st_mtime_ns)
    if attribute not in names:
        public = [key for key in names if not key.startswith("_")]
        raise GenoframeError(f"{file} defines no '{attribute}'. {suggest(attribute, public)}")
    return names[attribute]


def _globals_of(source: Any) -> dict[str, Any]:
    """The globals of a function, of the one inside a `partial`, or of an object's `__call__`."""
    function = inspect.unwrap(getattr(source, "func", source))
    found: dict[str, Any] = getattr(function, "__globals__", None) or type(function).__call__.__globals__
    return found


def option_keywords(source: Any) -> Iterator[tuple[str, type, str, Any]]:
    """The name, type, help and default of each keyword that an option can give."""
    if not callable(source) or isinstance(source, type):
        return
    for parameter in inspect.signature(source).parameters.values():
        kind, text = parameter.annotation, ""
        if isinstance(kind, str):
            # With `eval_str`, the return type would import scikit-learn before any worker has been started.
            kind = eval(kind, _globals_of(source))
        if get_origin(kind) is Annotated:
            kind, text = get_args(kind)[0], str(get_args(kind)[1])
        kinds = [type(parameter.default)] if kind is parameter.empty else get_args(kind) or [kind]
        if usable := [option for option in kinds if option in OPTION_TYPES]:
            yield parameter.name, usable[0], text, parameter.default


def values_of(flag: str, arguments: Sequence[str]) -> list[str]:
    """What a command line gives for an option that is needed before the others are known."""
    words: list[str] = []
    for word in arguments:
        words += word.split("=", 1) if word.startswith("--") else [word]
    return [value for word, value in pairwise(words) if word == flag]


def _keywords_of_recipes(names: Sequence[str]) -> Iterator[tuple[str, str, type, str, Any]]:
    """The recipe, name, type, help and default of each of these recipes' keywords."""
    for name in dict.fromkeys(names):
        # A broken recipe must not stop the others. Using it reports its fault.
        with suppress(Exception):
            yield from [(name, *keyword) for keyword in option_keywords(_source(name))]


def _recipe_parameters(arguments: Sequence[str]) -> list[inspect.Parameter]:
    """One optional parameter for each keyword of the recipes named on the command line, and of all the others."""
    named = values_of("--recipe", arguments)
    found: dict[str, tuple[type, str, dict[str, Any]]] = {}
    registered = [record.name for record in current_registry().components("recipe")]
    for name, keyword, kind, text, default in _keywords_of_recipes([*named, *registered]):
        # The first recipe with a keyword gives its type and its help.
        _, _, defaults = found.setdefault(keyword, (kind, text, {}))
        defaults[name] = default
    parameters = []
    for keyword, (kind, text, defaults) in found.items():
        flag = f"--{keyword.replace('_', '-')}"
        if kind is bool and any(defaults.values()):
            flag += f"/--no-{flag[2:]}"
        users = [
            name + ("" if not value or value is inspect.Parameter.empty else f": {value}")
            for name, value in defaults.items()
        ]
        text = f"{text} ({listing(users, 4)})"
        option = typer.Option(
            flag, *SYNONYMS.get(keyword, []), help=text, metavar=METAVARS.get(kind), rich_help_panel=RECIPE_PANEL
        )
        parameters.append(optional_parameter(keyword, kind, option))
    return parameters


def keywords_of_interest(arguments: Sequence[str]) -> set[str]:
    """The keywords of the recipes that the command line names, and of those that the user has installed."""
    installed = [record.name for record in current_registry().components("recipe") if record.origin != "genoframe"]
    return {keyword for _, keyword, *_ in _keywords_of_recipes([*values_of("--recipe", arguments), *installed])}


def default_recipe(data: "Dataset") -> str:
    return current_registry().default_recipe(data.kind, data.assay)


def build_pipelines(names: Sequence[str], options: RecipeOptions) -> "dict[str, Pipeline]":
    """Each recipe, given the options that it takes. An option that none takes is a mistake."""
    sources = {name: _source(name) for name in names}
    taken = {name: {keyword for keyword, *_ in option_keywords(source)} for name, source in sources.items()}
    if unknown := sorted(options.keys() - set().union(*taken.values())):
        raise GenoframeError(f"--{unknown[0].replace('_', '-')} is not an option of {listing(names)}. Leave it out.")
    for value in options.values():
        # A recipe may open its files in any way, and as late as in a worker's fit.
        if isinstance(value, str | Path) and os.path.isfile(value):
            note_input(value)
    return {
        name: _build(name, source, {key: value for key, value in options.items() if key in taken[name]})
        for name, source in sources.items()
    }


def _build(name: str, source: Callable[..., Any], options: dict[str, Any]) -> "Pipeline":
    """The Pipeline of a registered recipe or of FILE.py:OBJECT, with these options."""
    from ..learn.pipeline import Pipeline
    from ..learn.recipes import as_pipeline, recipe

    if ".py:" not in name:
        return recipe(name, **options)
    try:
        built = source if hasattr(source, "fit") and not isinstance(source, type) else source(**options)
    except Exception as error:
        raise GenoframeError(
            f"{name} must be a Pipeline, or a function that returns one ({type(error).__name__}: {error})."
        ) from error
    pipeline = as_pipeline(built)
    return Pipeline(pipeline.steps, Path(name).name, pipeline.repeats, pipeline.calibrate)
