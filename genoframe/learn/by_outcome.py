"""A step that is chosen when the outcome is known."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import BaseEstimator

from ..base.protocols import Saveable
from .predictor import Problem


class ByOutcome(BaseEstimator, Saveable):
    """A step of a `Pipeline` that stands for one of several, chosen by the kind of outcome at fitting.

    With it, one pipeline serves both classification and regression. Each branch is a step or a pipeline. The pipeline
    cannot predict a kind of outcome that has no branch.

    Parameters
    ----------
    classes : estimator, optional
        The branch for classification.
    number : estimator, optional
        The branch for regression.
    many_classes : estimator, optional
        The branch for more than two classes. By default, `classes` serves those too.
    others : mapping of str to estimator, optional
        The branches for other outcomes, such as "survival", by the names in their `Problem`.

    Examples
    --------
    >>> pipeline = gf.Pipeline([gf.ByOutcome(classes=gf.create("lda"), number=gf.create("ridge"))])
    >>> from genoframe.testing import simulate_expression
    >>> model = gf.train(pipeline, simulate_expression(), "label")
    >>> model.pipeline.steps_
    [LDA(...)]
    >>> pipeline.predicts(gf.NUMBER)
    True
    """

    def __init__(
        self, classes: Any = None, number: Any = None, many_classes: Any = None, others: Mapping[str, Any] | None = None
    ) -> None:
        self.classes = classes
        self.number = number
        self.many_classes = many_classes
        self.others = others

    def choose(self, problem: Problem) -> Any:
        """Choose the branch for a problem.

        Parameters
        ----------
        problem : Problem
            What is to be predicted. Its `names` are tried in order.

        Returns
        -------
        estimator or None
            The first branch that is set, or None.
        """
        branches = {
            "classes": self.classes,
            "number": self.number,
            "many_classes": self.many_classes,
            **(self.others or {}),
        }
        return next((branches[name] for name in problem.names if branches.get(name) is not None), None)
