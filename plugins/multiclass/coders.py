"""Estimators that fit a two-class pipeline to each column of a code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import check_random_state, get_tags

import genoframe as gf

from . import codes
from .joint import Joint, log_odds

DECODINGS = ("l1", "hamming")
MOST_FIGURES = 8


class Coder(ClassifierMixin, gf.Wrapper):
    """Fits a copy of `estimator` to each two-class problem of a code, and predicts by the nearest code word.

    Subclasses write `_code`.
    """

    def __init__(self, estimator: Any = None, decoding: str = "l1") -> None:
        self.estimator = estimator
        self.decoding = decoding

    def _code(self, n_classes: int) -> gf.Array:
        """Classes by columns: 1 and 0 for the two sides of a problem, and -1 for a class that it leaves out."""
        raise NotImplementedError

    def _pipeline(self) -> gf.Pipeline:
        """A new, unfitted pipeline for one two-class problem."""
        # The default is no parameter, so nothing else can seed it.
        return gf.Pipeline([gf.create("logistic", random_state=0) if self.estimator is None else self.estimator])

    def _next_pipeline(self, features: pa.Table | None) -> gf.Pipeline:
        """What to fit to the first problem that `estimators_` does not hold yet."""
        return self._pipeline()

    def fit(self, X: Any, y: Any, **context: Any) -> Self:
        gf.check_choice("decoding", self.decoding, DECODINGS)
        X, y = self.training_input(X, y, dtype="numeric")
        weights = context.get("sample_weight")
        if weights is not None and not np.all(weights):
            counted = np.flatnonzero(gf.sample_weights(weights, len(y)))
            X, y, context = X[counted], y[counted], gf.context_rows(context, counted)
        self.classes_, labels = gf.class_codes(y)
        self.code_ = self._code(len(self.classes_))
        self.problems_, self.counts_ = codes.distinct_problems(self.code_)
        self.estimators_: list[gf.Pipeline] = []
        for problem in self.problems_.T:
            sides = problem[labels].astype(int)
            rows = np.flatnonzero(sides != codes.LEFT_OUT)
            given = X if len(rows) == len(X) else X[rows]
            pipeline = self._next_pipeline(context.get("features"))
            self.estimators_.append(pipeline.fit(given, sides[rows], **gf.context_rows(context, rows)))
            if progress := context.get("progress"):
                progress("Fitting two-class problems", len(self.estimators_), len(self.counts_))
        self._calibrate(labels)
        return self

    def _calibrate(self, labels: gf.Array) -> None:
        """Learn anything that joining the fitted problems needs."""

    @property
    def takes_gaps(self) -> bool:  # type: ignore[override]
        return bool(get_tags(self._pipeline()).input_tags.allow_nan)

    @property
    def calibrated(self) -> bool:
        """Whether every problem is calibrated. Hamming decoding reorders the probabilities, so it never is."""
        return self.decoding == "l1" and all(pipeline.calibrated for pipeline in getattr(self, "estimators_", ()))

    def wrapped(self) -> list[gf.Pipeline]:
        return self.estimators_

    def combined(self, probabilities: gf.Array) -> gf.Array | None:
        """The classes' probabilities from the problems', or None if some problem leaves a class out."""
        if (self.problems_ == codes.LEFT_OUT).any():
            return None
        known = ~np.isnan(probabilities.sum(axis=(0, 2)))[:, None]
        return np.where(known, self._joined(np.where(known, probabilities, 0.5)), np.nan)

    def _joined(self, probabilities: gf.Array) -> gf.Array:
        """The classes' probabilities, from the problems', which have the shape (n_problems, n_samples, 2)."""
        return codes.decode(probabilities[:, :, 1].T, self.problems_, self.counts_, self.decoding == "hamming")

    def predict_proba(self, X: Any, **context: Any) -> gf.Array:
        X = self.new_input(X, dtype="numeric")
        return self._joined(np.array([pipeline.predict_proba(X, **context) for pipeline in self.estimators_]))

    def predict(self, X: Any, **context: Any) -> gf.Array:
        nearest = self.predict_proba(X, **context).argmax(axis=1)
        return np.asarray(self.classes_[nearest])

    def weigh(self) -> gf.Weights:
        """For each class, the mean weights of the problems that single it out. Two classes have one row."""
        parts = [pipeline.weigh() for pipeline in self.estimators_]
        if len(self.classes_) == 2:
            return parts[0]
        ones, zeros = self.problems_ == 1, self.problems_ == 0
        # Being among "all the others" says little about a class.
        is_balanced = zeros.sum(axis=0) == ones.sum(axis=0)
        shares = (ones * 1.0 - zeros * is_balanced) / ones.sum(axis=0)
        shares /= np.maximum(np.abs(shares).sum(axis=1, keepdims=True), 1e-300)
        meaning = parts[0].meaning
        if meaning != "coefficient":
            shares = np.abs(shares)
        values = shares @ np.array([part.values[-1] for part in parts])
        return gf.Weights(values, np.any([part.used for part in parts], axis=0), meaning)

    def outputs(self, features: pa.Table | None = None, classes: Sequence[str] | None = None) -> Iterator[gf.Output]:
        """The problems, and their pipelines' outputs: tables of one name are joined, and the rest numbered."""
        features = gf.feature_table(features, self.n_features_in_)
        names = np.array([str(label if classes is None else classes[label]) for label in self.classes_])
        if len(names) == 2:
            yield from self.estimators_[0].outputs(features, names.tolist())
            return
        sides = [[" + ".join(names[problem == side]) for side in (0, 1)] for problem in self.problems_.T]
        yield self._problem_table(features, sides)
        notes: dict[gf.Note, list[int]] = {}
        tables: dict[str, list[gf.Table]] = {}
        n_figures = 0
        for number, (pipeline, labels) in enumerate(zip(self.estimators_, sides, strict=True), 1):
            for item in pipeline.outputs(features, labels):
                if isinstance(item, gf.Note):
                    notes.setdefault(item, []).append(number)
                elif isinstance(item, gf.Table):
                    table = item.table.add_column(0, "problem", pa.repeat(number, len(item.table)))
                    tables.setdefault(item.name, []).append(replace(item, table=table))
                elif isinstance(item, gf.File) or n_figures < MOST_FIGURES:
                    if isinstance(item, gf.Figure):
                        n_figures += 1
                    title = f"{item.title} (problem {number}: {labels[1]})"
                    yield replace(item, name=f"problem_{number}_{item.name}", title=title)
        for name, parts in tables.items():
            joined = pa.concat_tables([part.table for part in parts], promote_options="permissive")
            yield replace(parts[0], name=f"problems_{name}", table=joined)
        for note, numbers in notes.items():
            if len(numbers) == len(sides):
                yield note
            elif note.warning or len(notes) <= len(names):
                yield replace(note, text=f"Problem {gf.listing(numbers)}: {note.text}")

    def _problem_table(self, features: pa.Table, sides: list[list[str]]) -> gf.Table:
        """A table of each problem's two sides and the features that it uses."""
        used = [features["feature_id"].filter(pipeline.weigh().used).to_pylist() for pipeline in self.estimators_]
        columns = {
            "problem": np.arange(1, len(sides) + 1),
            "classes": [labels[1] for labels in sides],
            "against": [labels[0] for labels in sides],
            "n_features": [len(ids) for ids in used],
            "features": [gf.listing(ids, 6) for ids in used],
        }
        return gf.Table("problems", "Two-class problems", pa.table(columns), "Each problem has its own classifier.")


def _count_genes(columns: gf.Array, features: pa.Table | None) -> int:
    """How many distinct genes these columns hold, counting those inside metagenes."""
    if features is None or "members" not in features.column_names:
        return len(columns)
    return len({gene for column in columns.tolist() for gene in features["members"][column].as_py()})


class OneAgainstAll(Coder):
    """Multiclass classification by one two-class problem for each class, against all the others.

    Around `stepwise-lda`, without covariates and with `"l1"`, the problems are calibrated together, and a run predicts
    the class whose discriminant lies farthest beyond its own boundary.

    Parameters
    ----------
    estimator : classifier or Pipeline, optional
        What is fitted to each two-class problem. By default, `logistic`.
    decoding : {"l1", "hamming"}, default "l1"
        How the distance to a class's code word is measured: from the problems' probabilities, or by counting the
        problems whose predicted side differs, with ties broken by `"l1"`.
    max_genes : int, optional
        The most genes in all the problems together, which share it out in turn. `estimator` must then have a parameter
        `max_genes`, as `stepwise-lda` has.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    code_ : ndarray of shape (n_classes, n_columns)
        The code matrix: 1 and 0 are a column's two sides, and -1 is a class that it leaves out.
    problems_ : ndarray of shape (n_classes, n_problems)
        The columns of `code_`, less those that are constant, repeated or complementary.
    estimators_ : list of Pipeline
        The fitted estimator of each of those problems.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression(n_classes=4)
    >>> coder = gf.create("oaa", estimator=gf.create("lda", shrinkage=0.8))
    >>> coder = coder.fit(data.X, data.samples["label"])
    >>> coder.code_.shape, len(coder.estimators_)
    ((4, 4), 4)
    """

    state_version = 2

    def __init__(self, estimator: Any = None, decoding: str = "l1", max_genes: int | None = None) -> None:
        super().__init__(estimator, decoding)
        self.max_genes = max_genes

    @classmethod
    def upgrade_state(cls, version: int, parameters: dict[str, Any], state: dict[str, Any] | None) -> None:
        """Version 1 calibrated each problem alone."""
        if state is not None:
            state["joint_"] = None

    def _calibrate(self, labels: gf.Array) -> None:
        joint = None
        if len(self.classes_) > 2 and self.decoding == "l1":
            joint = Joint.fit(self.estimators_, labels)
        self.joint_ = joint._asdict() if joint else None

    @property
    def _joint(self) -> Joint | None:
        stored = getattr(self, "joint_", None)
        return Joint(**stored) if stored else None

    def _joined(self, probabilities: gf.Array) -> gf.Array:
        joint = self._joint
        return joint.probabilities(log_odds(probabilities)) if joint else super()._joined(probabilities)

    @property
    def neutral_probabilities(self) -> gf.Array | None:
        """The probabilities of a sample that lies on every boundary, if the problems were calibrated together."""
        joint = self._joint
        return joint.probabilities(joint.boundaries[None])[0] if joint else None

    def weigh(self) -> gf.Weights:
        weights = super().weigh()
        joint = self._joint
        if joint is None:
            return weights
        return gf.Weights(joint.factors[:, None] * weights.values, weights.used, weights.meaning)

    def method(self, features: pa.Table | None = None) -> gf.Method | None:
        first, *later = self.estimators_[0].steps_
        method = gf.Properties(first).method
        if not method or later:
            return None
        inner = gf.call(method, features=features)
        if not inner:
            return None
        total = f", with at most {self.max_genes} features in all" if self.max_genes else ""
        return gf.Method(
            f"Each class was set against all the others by a model of its own{total}. {inner.text}", inner.citations
        )

    def _next_pipeline(self, features: pa.Table | None) -> gf.Pipeline:
        if self.max_genes is None:
            return self._pipeline()
        if self.estimator is None or "max_genes" not in self.estimator.get_params():
            raise gf.GenoframeError(
                "oaa: max_genes needs an estimator that has a parameter max_genes, such as stepwise-lda."
            )
        if gf.check_number("max_genes", self.max_genes, 1, whole=True) < len(self.counts_):
            raise gf.GenoframeError(
                f"Each of the {len(self.classes_)} classes needs at least one gene, but the limit leaves "
                f"{self.max_genes} for all of them. Raise --max-genes."
            )
        # Genes that the earlier problems left unused, or had in common, go to the later ones.
        used = np.any([pipeline.weigh().used for pipeline in self.estimators_], axis=0)
        spent = _count_genes(np.flatnonzero(used), features)
        share = (self.max_genes - spent) // (len(self.counts_) - len(self.estimators_))
        return gf.Pipeline([clone(self.estimator).set_params(max_genes=share)])

    def _code(self, n_classes: int) -> gf.Array:
        return codes.one_against_all(n_classes)


class OneAgainstOne(Coder):
    """Multiclass classification by one two-class problem for each pair of classes, on their samples alone.

    Parameters
    ----------
    estimator : classifier or Pipeline, optional
        What is fitted to each two-class problem. By default, `logistic`.
    decoding : {"l1", "hamming"}, default "l1"
        How the distance to a class's code word is measured: from the problems' probabilities, or by counting the
        problems whose predicted side differs, with ties broken by `"l1"`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    code_ : ndarray of shape (n_classes, n_columns)
        The code matrix: 1 and 0 are a column's two sides, and -1 is a class that it leaves out.
    problems_ : ndarray of shape (n_classes, n_problems)
        The columns of `code_`, less those that are constant, repeated or complementary.
    estimators_ : list of Pipeline
        The fitted estimator of each of those problems.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression(n_classes=4)
    >>> coder = gf.create("oao", estimator=gf.create("lda", shrinkage=0.8))
    >>> coder = coder.fit(data.X, data.samples["label"])
    >>> coder.code_.shape, len(coder.estimators_)
    ((4, 6), 6)
    """

    def _code(self, n_classes: int) -> gf.Array:
        return codes.one_against_one(n_classes)


class PairsAgainstAll(Coder):
    """Multiclass classification by setting each class, and each pair of classes, against all the others.

    Parameters
    ----------
    estimator : classifier or Pipeline, optional
        What is fitted to each two-class problem. By default, `logistic`.
    decoding : {"l1", "hamming"}, default "l1"
        How the distance to a class's code word is measured: from the problems' probabilities, or by counting the
        problems whose predicted side differs, with ties broken by `"l1"`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    code_ : ndarray of shape (n_classes, n_columns)
        The code matrix: 1 and 0 are a column's two sides, and -1 is a class that it leaves out.
    problems_ : ndarray of shape (n_classes, n_problems)
        The columns of `code_`, less those that are constant, repeated or complementary.
    estimators_ : list of Pipeline
        The fitted estimator of each of those problems.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression(n_classes=4)
    >>> coder = gf.create("oaa-paa", estimator=gf.create("lda", shrinkage=0.8))
    >>> coder = coder.fit(data.X, data.samples["label"])
    >>> coder.code_.shape, len(coder.estimators_)
    ((4, 10), 7)
    """

    def _code(self, n_classes: int) -> gf.Array:
        return np.hstack([codes.one_against_all(n_classes), codes.pairs_against_all(n_classes)])


class RandomCode(Coder):
    """Multiclass classification by a random error-correcting output code.

    Each column sets a random group of classes against the rest. Of 100 random codes, the one whose closest code words
    lie farthest apart is used. If there are no more than `n_columns` possible splits, all are used.

    Parameters
    ----------
    estimator : classifier or Pipeline, optional
        What is fitted to each two-class problem. By default, `logistic`.
    decoding : {"l1", "hamming"}, default "l1"
        How the distance to a class's code word is measured: from the problems' probabilities, or by counting the
        problems whose predicted side differs, with ties broken by `"l1"`.
    n_columns : int, optional
        The number of splits. By default, 10 log2(n_classes), rounded up.
    random_state : int, optional
        Seeds the code.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    code_ : ndarray of shape (n_classes, n_columns)
        The code matrix: 1 and 0 are a column's two sides, and -1 is a class that it leaves out.
    problems_ : ndarray of shape (n_classes, n_problems)
        The columns of `code_`, less those that are constant, repeated or complementary.
    estimators_ : list of Pipeline
        The fitted estimator of each of those problems.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression(n_classes=4)
    >>> coder = gf.create("ecoc", estimator=gf.create("lda", shrinkage=0.8), n_columns=5, random_state=0)
    >>> coder = coder.fit(data.X, data.samples["label"])
    >>> coder.code_.shape, len(coder.estimators_)
    ((4, 5), 5)
    """

    def __init__(
        self, estimator: Any = None, decoding: str = "l1", n_columns: int | None = None, random_state: int | None = None
    ) -> None:
        super().__init__(estimator, decoding)
        self.n_columns = n_columns
        self.random_state = random_state

    def _code(self, n_classes: int) -> gf.Array:
        n_columns = int(np.ceil(10 * np.log2(n_classes))) if self.n_columns is None else self.n_columns
        fewest = (n_classes - 1).bit_length()
        if gf.check_number("n_columns", n_columns, whole=True) < fewest:
            raise gf.GenoframeError(f"ecoc needs n_columns of at least {fewest} to tell {n_classes} classes apart.")
        return codes.random_code(n_classes, n_columns, check_random_state(self.random_state))
