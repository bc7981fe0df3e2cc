"""A step that is chosen when the outcome is known."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import BaseEstimator

from ..base.protocols import Saveable
from ..outcomes.predictor import Problem


class ByOutcome(BaseEstimator, Saveable):
    """A step that stands for another, chosen by the outcome when the Pipeline is fitted.

    `many_classes`, if given, replaces `classes` where there are more than two. `others` has the steps for plugins'
    outcomes, by the names that their problems give. Each may be a step or a Pipeline.
    """

    def __init__(
        self, classes: Any = None, number: Any = None, many_classes: Any = None, others: Mapping[str, Any] | None = None
    ) -> None:
        self.classes = classes
        self.number = number
        self.many_classes = many_classes
        self.others = others

    def choose(self, problem: Problem) -> Any:
        """The step for that problem, or None."""
        branches = {
            "classes": self.classes,
            "number": self.number,
            "many_classes": self.many_classes,
            **(self.others or {}),
        }
        return next((branches[name] for name in problem.names if branches.get(name) is not None), None)
