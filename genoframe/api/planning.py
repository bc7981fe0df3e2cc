"""`plan`: read and decide, but fit nothing."""

import inspect
from collections.abc import Sequence
from typing import Any

from ..base.arguments import as_list
from ..base.registry import current_registry
from ..data.reading import read
from ..io.options import FOR_EACH_SHEET
from ..learn import recipes
from ..study.plan import Plan, with_full_paths
from ..study.preparation import prepare
from ..study.settings import SETTINGS, Settings
from ..study.sources import read_study
from .published import with_requests

LISTS = ("samples", "records", "annotation", "missing", "sample_columns", "feature_columns", "where", *FOR_EACH_SHEET)


def plan(
    data: Any, samples: Any = None, *, target: str | Sequence[str], recipe: str | None = None, **options: Any
) -> Plan:
    """Read the files and make every decision that a run would, as `genoframe plan` does. Nothing is fitted.

    Parameters
    ----------
    data : path, URI, table, or list of these
        What `read` takes. Several are cohorts, or assays if they have the same samples.
    samples : path, URI, table, or list of these, optional
        The sample sheet, or one for each cohort.
    target : str or list of str
        The column to predict, or several numeric traits.
    recipe : str, optional
        The name of the recipe. By default it is the assay's.
    **options
        The keywords of `read`, of `analyze` and of a named recipe; and `where`, `files_are` and `common_with`, as
        in the command.

    Returns
    -------
    Plan
        Its `decisions` show what was decided and why, and `save` writes the file that `genoframe train --plan` runs.

    Raises
    ------
    GenoframeError
        If a run would stop before fitting, as where two columns could hold the samples' ids.

    Examples
    --------
    >>> plan = gf.plan(gf.DEMO_DATA, target="label")
    >>> plan.decisions.to_pylist()[0].keys()
    dict_keys(['subject', 'value', 'evidence', 'option'])
    """

    def taken(names: Any) -> dict[str, Any]:
        """Remove the options of these names from `options`, and return them."""
        return {name: options.pop(name) for name in list(options) if name in names}

    registry = current_registry()
    other = options.pop("common_with", None)
    reading = {"samples": samples} | taken([*inspect.signature(read).parameters, "where", "files_are"])
    reading |= {name: as_list(reading.get(name)) for name in LISTS}
    own = inspect.signature(registry.get(recipe, "recipe").load()).parameters if recipe else {}
    of_recipe = taken(own.keys() - SETTINGS.keys())
    # A mistyped keyword should not wait for a large file to be read.
    asked = Settings.of(target=target, **options)
    given = vars(asked) | {"target": list(asked.targets)}
    dataset, found = read_study(as_list(data), reading, given, other)
    settings = Settings.of(**options | found)
    name = recipe or registry.default_recipe(dataset.kind, dataset.assay)
    study = prepare([recipes.recipe(name, **of_recipe)], dataset, settings)
    study = with_requests(study, dataset, settings)[0]
    of_recipe = with_full_paths(of_recipe)
    return Plan._of(study.origin, settings, [name])._with(of_recipe | {"cohort": asked.cohort}, of_recipe.values())
