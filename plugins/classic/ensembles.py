"""Ensembles of any pipelines or estimators: majority voting, averaging and stacking."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy.optimize import nnls
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, get_tags
from sklearn.utils.metaestimators import available_if

import genoframe as gf

DEFAULT_MEMBERS = ("knn", "linear-svm", "shrunken-centroids")


class Ensemble(gf.Wrapper):
    """The base of the ensembles. Each member runs as a Pipeline, which passes it the keywords that it takes.

    An ensemble does classification or regression, whichever all its members can. If they can do both, `y` decides.
    """

    def __init__(self, estimators: Sequence[Any] | None = None, random_state: Any = None) -> None:
        self.estimators = estimators
        self.random_state = random_state

    def _estimators(self, seed: int = 0) -> Sequence[Any]:
        """The members as given, once checked, or else the default ones, seeded with `seed`."""
        if self.estimators is None:
            return [gf.create(name, random_state=seed) for name in DEFAULT_MEMBERS]
        if not isinstance(self.estimators, list | tuple) or not self.estimators:
            raise gf.GenoframeError(
                f"estimators must be a list of pipelines or estimators, not {self.estimators!r}. "
                'For example: estimators=[gf.recipe("knn"), gf.recipe("elastic-net")].'
            )
        for position, member in enumerate(self.estimators, 1):
            if isinstance(member, type) or not hasattr(member, "get_params"):
                raise gf.GenoframeError(
                    f"Member {position} of the ensemble, {member!r}, is not a pipeline or an estimator. "
                    "Make each member with gf.recipe(name), gf.create(name) or gf.Pipeline(steps)."
                )
        return self.estimators

    def _predicts(self, problem: gf.Problem) -> bool:
        """Whether every member can predict this kind of outcome."""
        is_usual = problem.estimator_type in ("classifier", "regressor")
        return is_usual and all(gf.Pipeline([member]).predicts(problem) for member in self._estimators())

    @property
    def takes_gaps(self) -> bool:  # type: ignore[override]
        return all(get_tags(gf.Pipeline([member])).input_tags.allow_nan for member in self._estimators())

    def fit(self, X: Any, y: Any, **context: Any) -> Self:
        X, y = self.training_input(X, y)
        if y.dtype.names:
            raise gf.GenoframeError(
                "Ensembles do only classification and regression. For survival, use one of the members on its own."
            )
        if is_regressor(self) or (y.dtype.kind == "f" and not is_classifier(self)):
            self.__dict__.pop("classes_", None)
            y = y.astype(float)
            problem, wanted = gf.NUMBER, "a numeric outcome"
        else:
            self.classes_, y = gf.class_codes(y)
            problem = gf.MANY_CLASSES if len(self.classes_) > 2 else gf.TWO_CLASSES
            wanted = "classes"
        seed = gf.draw_seed(self.random_state)
        estimators = self._estimators(seed)
        self.names_ = _names(estimators)
        for name, member in zip(self.names_, estimators, strict=True):
            if not gf.Pipeline([member]).predicts(problem):
                raise gf.GenoframeError(
                    f"The ensemble's member '{name}' cannot predict {wanted}. "
                    "Use only classifiers for classification, and only regressors for regression."
                )
        self.shares_ = self._learn_shares(estimators, X, y, seed, context)
        self.members_ = [gf.Pipeline([member]).fit(X, y, **context) for member in compress(estimators, self.shares_)]
        return self

    def _learn_shares(self, estimators: Sequence[Any], X: gf.Array, y: gf.Array, seed: int, context: Any) -> gf.Array:
        """The weight of each member. They are equal unless a subclass learns them."""
        return np.full(len(estimators), 1 / len(estimators))

    def _member_predictions(self, X: Any, context: dict[str, Any]) -> gf.Array:
        X = self.new_input(X)
        return np.array([_predict(member, X, context) for member in self.members_])

    def combined(self, probabilities: gf.Array) -> gf.Array:
        """The members' probabilities, or predicted values, combined into one."""
        return np.tensordot(self.shares_[self.shares_ > 0], probabilities, 1)

    def wrapped(self) -> list[gf.Pipeline]:
        return self.members_

    def predict(self, X: Any, **context: Any) -> gf.Array:
        combined = self.combined(self._member_predictions(X, context))
        return self.classes_[combined.argmax(axis=1)] if hasattr(self, "classes_") else combined

    def _has_probabilities(self) -> bool:
        is_fitted = hasattr(self, "members_")
        return hasattr(self, "classes_") if is_fitted else not is_regressor(self)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, **context: Any) -> gf.Array:
        return self.combined(self._member_predictions(X, context))

    def predict_details(self, X: Any, **context: Any) -> dict[str, gf.Array]:
        """The fraction of members that predict the ensemble's class or, for regression, their standard deviation."""
        predictions = self._member_predictions(X, context)
        if hasattr(self, "classes_"):
            agrees = predictions.argmax(axis=2) == self.combined(predictions).argmax(axis=1)
            return {"member_agreement": agrees.mean(axis=0)}
        return {"member_spread": predictions.std(axis=0)}

    def score(self, X: Any, y: Any) -> float:
        """Accuracy, or R squared."""
        metric = accuracy_score if hasattr(self, "classes_") else r2_score
        return float(metric(y, self.predict(X)))

    def weigh(self) -> gf.Weights:
        """The members' weights, averaged by share. They keep their signs if every member has coefficients."""
        parts = [member.weigh() for member in self.members_]
        used = np.any([part.used for part in parts], axis=0)
        meanings = {part.meaning for part in parts}
        if meanings == {"equal"}:
            return gf.Weights(used[None].astype(float), used, "equal")
        signed = meanings == {"coefficient"} and len({part.values.shape for part in parts}) == 1
        values = [part.values if signed else part.magnitudes[None] for part in parts]
        # Only regression coefficients share a unit; other weights are made to sum to 1.
        if hasattr(self, "classes_") or not signed:
            values = [part / (np.abs(part).sum() or 1) for part in values]
        mean = np.tensordot(self.shares_[self.shares_ > 0], values, 1)
        return gf.Weights(mean, used, "coefficient" if signed else "importance")

    def _member_table(self) -> dict[str, Any]:
        return {"member": self.names_, "share": self.shares_}

    def outputs(self, features: pa.Table | None = None, classes: Sequence[str] | None = None) -> Iterator[gf.Output]:
        yield gf.Table("members", "Members of the ensemble", pa.table(self._member_table()))
        for position, member in zip(np.flatnonzero(self.shares_), self.members_, strict=True):
            name = self.names_[position]
            for output in member.outputs(features, classes):
                if isinstance(output, gf.Note):
                    yield replace(output, text=f"{name}: {output.text}")
                else:
                    yield replace(output, name=f"member{position + 1}-{output.name}", title=f"{name}: {output.title}")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if not self._predicts(gf.NUMBER):
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        elif not self._predicts(gf.TWO_CLASSES):
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


class Mean(Ensemble):
    """An ensemble that averages its members' probabilities or, for regression, their predictions.

    Parameters
    ----------
    estimators : list of Pipeline or estimator, optional
        The members. By default, `knn`, `linear-svm` and `shrunken-centroids`, which are classifiers.
    random_state : int, optional
        Seeds the default members.

    Attributes
    ----------
    names_ : list of str
        The name of each member.
    shares_ : ndarray of shape (n_members,)
        The weight of each member. The weights sum to 1.
    members_ : list of Pipeline
        The fitted members whose weight is above 0.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> mean = gf.create("mean", estimators=[gf.create("lda", shrinkage=0.8), gf.create("logistic", C=1)])
    >>> mean.fit(data.X[:40], data.samples["label"][:40]).names_
    ['lda', 'logistic']
    """


class Vote(Ensemble):
    """An ensemble that predicts the class that most of its members predict.

    The probabilities are `(votes + mean probability) / (n_members + 1)`. So the members' mean probability breaks ties,
    and can never overturn a lead of one vote.

    Parameters
    ----------
    estimators : list of Pipeline or estimator, optional
        The members. By default, `knn`, `linear-svm` and `shrunken-centroids`, which are classifiers.
    random_state : int, optional
        Seeds the default members.

    Attributes
    ----------
    names_ : list of str
        The name of each member.
    shares_ : ndarray of shape (n_members,)
        The weight of each member. The weights sum to 1.
    members_ : list of Pipeline
        The fitted members whose weight is above 0.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> vote = gf.create("vote", random_state=0).fit(data.X[:40], data.samples["label"][:40])
    >>> vote.predict(data.X[40:44]).tolist()
    ['A', 'B', 'B', 'B']
    """

    def _predicts(self, problem: gf.Problem) -> bool:
        return problem.estimator_type == "classifier"

    def combined(self, probabilities: gf.Array) -> gf.Array:
        votes = np.eye(len(self.classes_))[probabilities.argmax(axis=2)].sum(axis=0)
        shares: gf.Array = (votes + super().combined(probabilities)) / (len(probabilities) + 1)
        return shares


class Stack(Ensemble):
    """Stacking: a weighted mean of the members, with weights learnt from their out-of-fold predictions.

    The weights are at least 0, sum to 1, and minimise the squared error on inner folds, with a slight pull towards
    equal weights. It does classification and regression.

    Parameters
    ----------
    estimators : list of Pipeline or estimator, optional
        The members. By default, `knn`, `linear-svm` and `shrunken-centroids`, which are classifiers.
    cv : int, default 5
        The number of inner folds. If none can be made, the weights are equal.
    random_state : int, optional
        Seeds the inner folds and the default members.

    Attributes
    ----------
    names_ : list of str
        The name of each member.
    shares_ : ndarray of shape (n_members,)
        The weight of each member. The weights sum to 1.
    members_ : list of Pipeline
        The fitted members whose weight is above 0.
    errors_ : ndarray of shape (n_members,)
        Each member's mean squared error on the inner folds, or NaN if there were none.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> members = [gf.create("lda", shrinkage=0.8), gf.create("logistic", C=1)]
    >>> stack = gf.create("stack", estimators=members, random_state=0).fit(data.X[:40], data.samples["label"][:40])
    >>> stack.names_, round(float(stack.shares_.sum()), 6)
    (['lda', 'logistic'], 1.0)
    """

    def __init__(self, estimators: Sequence[Any] | None = None, cv: int = 5, random_state: Any = None) -> None:
        super().__init__(estimators, random_state)
        self.cv = cv

    def _learn_shares(self, estimators: Sequence[Any], X: gf.Array, y: gf.Array, seed: int, context: Any) -> gf.Array:
        splits = gf.inner_folds(y, context.get("groups"), self.cv, seed)
        if not splits:
            self.errors_ = np.full(len(estimators), np.nan)
            return super()._learn_shares(estimators, X, y, seed, context)
        truth = np.eye(len(self.classes_))[y] if hasattr(self, "classes_") else y
        weights = gf.sample_weights(context.get("sample_weight"), len(y))
        by_fold = []
        for done, (train, test) in enumerate(splits, 1):
            quiet = {**context, "progress": None}
            fitting = gf.context_rows(quiet, train)
            predicting = gf.context_rows(quiet, test)
            fitted = (gf.Pipeline([member]).fit(X[train], y[train], **fitting) for member in estimators)
            differences = [_predict(member, X[test], predicting) - truth[test] for member in fitted]
            by_fold.append(np.array([(one.T * np.sqrt(weights[test])).ravel() for one in differences]))
            if context.get("progress"):
                context["progress"]("Stacking", done, len(splits))
        held_out = np.concatenate([test for _, test in splits])
        residuals = np.hstack(by_fold).T / np.sqrt(weights[held_out].sum() or 1)
        self.errors_ = (residuals**2).sum(axis=0)
        return best_shares(residuals, len(held_out))

    def _member_table(self) -> dict[str, Any]:
        return {**super()._member_table(), "inner_squared_error": pa.array(self.errors_, from_pandas=True)}


def best_shares(residuals: gf.Array, n_samples: int) -> gf.Array:
    """Shares, at least 0 and summing to 1, that minimise |residuals @ shares|^2 + e |shares|^2 / n_samples.

    e is the best member's error, so the second term is worth about one sample: it evens out members that are alike.
    """
    count = residuals.shape[1]
    errors = (residuals**2).sum(axis=0)
    scale = np.sqrt(max(errors.min(), 1e-12 * errors.max()) or 1)
    # The objective is a quadratic form, so a row that only draws the sum towards 1 leaves the proportions exact.
    design = np.vstack([residuals / scale, np.eye(count) / np.sqrt(n_samples), np.ones(count)])
    solution = nnls(design, np.r_[np.zeros(len(design) - 1), 1])[0]
    shares: gf.Array = solution / solution.sum()
    return shares


def _predict(member: gf.Pipeline, X: gf.Array, context: dict[str, Any]) -> gf.Array:
    """A member's probabilities or, for regression, its predicted values."""
    predict = member.predict_proba if hasattr(member, "classes_") else member.predict
    return np.asarray(predict(X, **context), float)


def _names(estimators: Sequence[Any]) -> list[str]:
    """A name for each member, numbered where several share one."""
    names = [_name(member) for member in estimators]
    return [f"{name} {position}" if names.count(name) > 1 else name for position, name in enumerate(names, 1)]


def _name(member: Any) -> str:
    """A member's name: its pipeline's, or else its predictor's registered name or class name."""
    if isinstance(member, gf.Pipeline) and member.steps:
        return member.name or _name(member.steps[-1])
    if isinstance(member, gf.ByOutcome):
        return _name(member.number if member.classes is None else member.classes)
    record = gf.current_registry().record_of(member)
    return record.name if record else type(member).__name__
