"""The keywords that the four kinds of run share, for `help`, `inspect.signature`, type checkers and editors."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

from ..base.declarations import Setting, declarations, with_parameters
from ..data.dataset import Dataset
from ..study.settings import SETTINGS, Settings

Own = ParamSpec("Own")
Declared = ParamSpec("Declared")
Result = TypeVar("Result", covariant=True)

_OPTIONS = "**options\n    The keywords of a plugin's outcome. An unknown keyword is refused.\n"


@dataclass(frozen=True)
class Keywords(Settings):
    """The settings, and the keywords of the built-in outcomes. Only its declarations are used.

    The registry could name the latter, but to ask it here would import every plugin while `train` is being defined.
    """

    threshold: str | float | None = Setting().described(
        """For two classes, the operating point: a probability, or an aim such as "sensitivity=0.9". Two of them, as in
        "0.2,0.8" or "sensitivity=0.95,specificity=0.95", leave an indeterminate zone between.""",
        takes="str or float",
    )
    prevalence: float | None = Setting().described(
        """For two classes, the proportion of positives where the test will be used. It sets the predictive values, the
        decision curve and any heritability on the liability scale, and changes no predicted class. A model of genotypes
        gives its probabilities at that prevalence.""",
    )
    event: str | None = Setting().described(
        """The column that says whether each time ended in the event, or "column=value". It makes the target a
        right-censored survival time.""",
    )
    event_time: str | None = Setting().described(
        """For survival, the column of the times of the events, such as TCGA's `days_to_death`, if the target holds the
        last follow-up. An event with no time there has the target's.""",
    )
    horizon: float | None = Setting().described(
        """For survival, the time at which survival probabilities, AUC and the Brier score are given, in the target's
        unit. Of several times, the metrics use the first.""",
    )
    risk_groups: int | None = Setting().described(
        "For survival, the number of risk groups, which are of equal size in training. The default is 2.",
        takes="{2, 3, 4}",
    )
    index: str | Mapping[str, float] | None = Setting().described(
        'For several traits, the economic weight of a unit of each, as in "protein=2,oil=-1".', takes="str or dict"
    )


class Run(Protocol[Own, Declared, Result]):
    """A run as type checkers see it. Editors complete the first form, and the second admits a plugin's keywords."""

    __name__: str

    @overload
    def __call__(
        self,
        pipeline: Any,
        data: Dataset,
        /,
        target: str | Sequence[str],
        *args: Declared.args,
        **kwargs: Declared.kwargs,
    ) -> Result: ...
    @overload
    def __call__(self, *args: Own.args, **kwargs: Own.kwargs) -> Result: ...


def takes(
    keywords: Callable[Concatenate[str, Declared], Keywords], *, validates: bool = True
) -> Callable[[Callable[Own, Result]], Run[Own, Declared, Result]]:
    """List the keywords that a run takes as `**options` in its signature and its docstring. It is not wrapped."""
    listed = [
        one
        for name, one in declarations(keywords).items()
        if name not in ("target", "outcome_options") and (validates or not one.validation)
    ]
    parameters = [
        inspect.Parameter(one.name, inspect.Parameter.KEYWORD_ONLY, default=one.default, annotation=one.annotation)
        for one in listed
    ]

    def describe(run: Callable[Own, Result]) -> Run[Own, Declared, Result]:
        signature = inspect.signature(run)
        *own, options = signature.parameters.values()
        vars(run)["__signature__"] = signature.replace(parameters=[*own, *parameters, options])
        run.__doc__ = with_parameters(run.__doc__, listed, _OPTIONS)
        return cast(Run[Own, Declared, Result], run)

    return describe


def settings_of(target: str | Sequence[str], options: Mapping[str, Any]) -> Settings:
    """The checked settings of a run that has just been called."""
    # An outcome's keyword is known only while its plugin is registered, but its default is always allowed.
    unset = {name for name in declarations(Keywords).keys() - SETTINGS.keys() if options.get(name) is None}
    return Settings.of(target=target, **{name: value for name, value in options.items() if name not in unset})
