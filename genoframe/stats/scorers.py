"""scikit-learn's scorers as metrics."""

import warnings
from functools import partial
from math import inf
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from ..base.arrays import Array
from ..base.errors import GenoframeError
from ..base.protocols import names
from .metrics import Metric
from .prediction import Prediction

# The worst values of those of scikit-learn's scores, by their functions' names, whose best is 1.
WORST = {
    **dict.fromkeys(("precision", "recall", "f1", "fbeta", "jaccard", "average_precision", "roc_auc"), 0.0),
    **dict.fromkeys(("accuracy", "balanced_accuracy", "top_k_accuracy"), 0.0),
    **dict.fromkeys(("matthews_corrcoef", "cohen_kappa"), -1.0),
    **dict.fromkeys(("r2", "explained_variance", "d2_absolute_error", "d2_log_loss", "d2_brier"), -inf),
}


class _Replay(BaseEstimator):
    """A scorer wants an estimator to ask. This one repeats a prediction that has been made."""

    def __init__(self, prediction: Prediction) -> None:
        self.prediction = prediction

    def predict(self, X: Any) -> Any:
        return self.prediction.values


class _Regressor(RegressorMixin, _Replay):
    pass


class _Classifier(ClassifierMixin, _Replay):
    @property
    def classes_(self) -> Array:
        return np.arange(self.predict_proba(None).shape[1])

    def predict_proba(self, X: Any) -> Any:
        return self.prediction.probabilities


def _score(scorer: Any, observed: Array, prediction: Prediction, weights: Array) -> Any:
    """Call a scikit-learn scorer on a prediction that has already been made."""
    replay = (_Regressor if prediction.probabilities is None else _Classifier)(prediction)
    weighting = {"sample_weight": weights} if np.ptp(weights) else {}
    with warnings.catch_warnings():
        # These speak of a class that is absent, or never predicted.
        warnings.simplefilter("ignore", UserWarning)
        return scorer(replay, np.empty((len(observed), 0)), observed, **weighting)


def _score_if_defined(scorer: Any, observed: Array, prediction: Prediction, weights: Array) -> Any:
    try:
        return _score(scorer, observed, prediction, weights)
    except ValueError:
        # This is how scikit-learn says that, for one, a class is absent.
        return np.nan


def from_scorer(name: str, scorer: Any, observed: Array, prediction: Prediction) -> Metric:
    """Make a Metric of a scorer, after trying it on one prediction. As in scikit-learn, higher is better."""
    try:
        _score(scorer, observed, prediction, np.ones(len(observed)))
    except Exception as error:
        raise GenoframeError(
            f"The scorer '{name}' cannot score this outcome ({type(error).__name__}: {error}). It is given the "
            "held-out predictions and no features, and classes are the codes 0, 1, ..., the positive one being 1."
        ) from error
    function = getattr(scorer, "_score_func", scorer)
    best, worst = _range(function, getattr(scorer, "_sign", 1), getattr(scorer, "_kwargs", {}))
    score, takes_weights = partial(_score_if_defined, scorer), names(function, "sample_weight")
    return Metric(name, name, score, best=best, worst=worst, takes_weights=takes_weights, form="z.3g")


def _range(function: Any, sign: int, options: dict[str, Any]) -> tuple[float, float]:
    """The best and the worst of a scorer, as far as they are known."""
    name = function.__name__ if getattr(function, "__module__", "").startswith("sklearn.metrics") else ""
    if sign < 0 and name.endswith(("_error", "_loss", "_deviance")):
        return 0.0, -inf
    if sign > 0 and name.removesuffix("_score") in WORST and options.keys().isdisjoint(("adjusted", "normalize")):
        return 1.0, WORST[name.removesuffix("_score")]
    return inf, -inf
