"""Which settings a map of a trait takes, and which keywords are a mapper's own. The command line imports it early."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_origin

DEFAULT_MAPPER = "mixed-model"
MAP_SETTINGS = (
    *("target", "positive", "outcome", "recode", "covariates", "factors", "follows_outcome", "group", "batch"),
    *("cohort", "weight", "environment", "random", "pedigree", "pedigree_columns", "seed", "n_jobs", "progress"),
    *("keep_together", "drop_outliers"),
)
"""Any other is refused, so that a new setting is never dropped in silence."""
MAP_OUTCOME_OPTIONS = ("prevalence",)


def own_keywords(mapper: Callable[..., Any]) -> list[str]:
    """The names of a mapper's own options: its parameters that are `Annotated` with their help, as a recipe's are."""
    parameters = inspect.signature(mapper, eval_str=True).parameters.values()
    return [one.name for one in parameters if get_origin(one.annotation) is Annotated]
