"""Predicts a sample that lacks an assay by a model of the assays that it has."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import is_classifier
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

import genoframe as gf

from .parts import parts_of

MOST_MISSING_WEIGHT = 0.5

Pattern = tuple[bool, ...]
"""For each assay, whether it is there."""


class Submodels(gf.Deferring, gf.Wrapper):
    """Fits a pipeline to several assays, and again to fewer of them for the samples that lack some.

    A run on a Dataset from `gf.combine` puts this around all that follows normalisation. The main model, whose
    features are the signature, is fitted to all samples. A sample that lacks an assay which that model uses is
    predicted by a submodel: the same pipeline, fitted and calibrated without the lacking assays. So its prediction
    is as certain as its own assays allow, and no more.

    There is a submodel for each assay alone, for each left out, and for each set that some training sample has. With
    up to three assays, those are all sets. Any other sample gets the largest set that it has in full.

    Parameters
    ----------
    estimator : estimator, optional
        The pipeline or predictor. It must take missing values. By default it is `impute` and then `lda`.
    random_state : int, optional
        Seeds the inner folds that calibrate a classifier.

    Attributes
    ----------
    main_ : Pipeline
        The model of all assays.
    names_ : list of str
        The assays.
    patterns_ : list of tuple of bool
        The assays of each submodel, in the order in which they are tried.
    submodels_ : list of Pipeline or None
        Each one's model, or None if its samples were too few to fit one. They are fitted when first needed.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> first, second = data.take(features=slice(0, None, 2)), data.take(features=slice(1, None, 2))
    >>> model = gf.train("signature", gf.combine({"rna": first, "protein": second}), "label")
    >>> model.predict(gf.combine({"rna": first}))["assays"][0].as_py()
    'rna'
    """

    takes_genotypes = False
    takes_gaps = True
    submodels_: list[gf.Pipeline | None]

    def __init__(self, estimator: Any = None, random_state: int | None = None) -> None:
        self.estimator = estimator
        self.random_state = random_state

    def fit(self, X: Any, y: Any, **context: Any) -> Self:
        X, y = self.training_input(X), np.asarray(y)
        parts = parts_of(gf.feature_table(context.get("features"), X.shape[1]))
        self.names_, self.columns_ = list(parts), [part.columns for part in parts.values()]
        self.main_, self._held_out = self._fitted(X, y, context)
        self.__dict__.pop("classes_", None)
        if hasattr(self.main_, "classes_"):
            self.classes_ = self.main_.classes_
        self.used_ = self._assays_of(self.main_)

        has, alone = self._availability(X), np.eye(len(parts), dtype=bool)
        shares = np.array([self.main_.shares()[columns].sum() for columns in self.columns_])
        patterns = {tuple(row.tolist()) for row in np.vstack([alone, ~alone, has]) if self._needs_submodel(row)}
        self.patterns_ = sorted(patterns, key=lambda row: (-sum(row), -shares[list(row)].sum(), row))
        self._makers = [partial(self._submodel, X, y, has, np.array(row), context) for row in self.patterns_]
        self._made: dict[int, gf.Pipeline | None] = {}
        self.defer("submodels_", self._all_submodels)
        return self

    def _fitted(self, X: gf.Array, y: gf.Array, context: dict[str, Any]) -> tuple[gf.Pipeline, gf.Array | None]:
        """A fitted pipeline, calibrated as a run would, and any held-out probabilities."""
        pipeline = self._unfitted()
        if not is_classifier(pipeline):
            return pipeline.fit(X, y, **context), None
        problem = gf.MANY_CLASSES if len(np.unique(y)) > 2 else gf.TWO_CLASSES
        pipeline = pipeline.flattened(problem)
        return pipeline, pipeline.fit_for_run(X, y, problem, gf.draw_seed(self.random_state), **context).held_out

    def _unfitted(self) -> gf.Pipeline:
        if self.estimator is None:
            return gf.Pipeline([gf.create("impute"), gf.create("lda")])
        return gf.Pipeline([self.estimator])

    def _submodel(
        self, X: gf.Array, y: gf.Array, has: gf.Array, pattern: gf.Array, context: dict[str, Any]
    ) -> gf.Pipeline | None:
        """A pipeline fitted to the assays in `pattern` alone, or None if the samples that have them allow none."""
        rows = np.flatnonzero(has[:, pattern].any(axis=1))
        if len(np.unique(y[rows], axis=0)) < max(2, len(getattr(self, "classes_", ()))):
            return None
        try:
            return self._fitted(self._blanked(X[rows], pattern), y[rows], gf.context_rows(context, rows))[0]
        except gf.GenoframeError:
            # The main model took all the samples, so these are too few, or they lack a forced gene.
            return None

    def _blanked(self, X: gf.Array, pattern: gf.Array) -> gf.Array:
        """The values with 0 for every assay outside `pattern`, so that no step can use them."""
        are_kept = np.ones(X.shape[1], bool)
        for columns, is_kept in zip(self.columns_, pattern, strict=True):
            are_kept[columns] = is_kept
        return np.where(are_kept, X, 0)

    def _submodel_number(self, number: int) -> gf.Pipeline | None:
        """The submodel for `patterns_[number]`, which is fitted now if it has not been yet."""
        if "submodels_" in vars(self):
            return self.submodels_[number]
        if number not in self._made:
            self._made[number] = self._makers[number]()
        return self._made[number]

    def _all_submodels(self) -> list[gf.Pipeline | None]:
        found = [self._submodel_number(number) for number in range(len(self.patterns_))]
        # The makers refer to the training samples.
        self._makers, self._made = [], {}
        return found

    def _availability(self, X: gf.Array) -> gf.Array:
        """For each sample and assay, whether the sample has it."""
        is_known = ~np.isnan(X)
        return np.column_stack([is_known[:, columns].any(axis=1) for columns in self.columns_])

    def _assays_of(self, pipeline: gf.Pipeline) -> gf.Array:
        used = pipeline.weigh().used
        return np.array([used[columns].any() for columns in self.columns_])

    def _needs_submodel(self, pattern: gf.Array) -> bool:
        return bool(pattern.any() and (self.used_ & ~pattern).any())

    def _model_for(self, has: gf.Array) -> tuple[gf.Pipeline, gf.Array]:
        """The model for a sample with these assays, and the assays that it was fitted to."""
        if self._needs_submodel(has):
            for number, pattern in enumerate(map(np.array, self.patterns_)):
                if (pattern & ~has).any():
                    continue
                if submodel := self._submodel_number(number):
                    return submodel, pattern
        return self.main_, np.ones(len(has), bool)

    def _routed(self, X: Any, context: dict[str, Any], ask: Callable[[gf.Pipeline, gf.Array, Any], Any]) -> gf.Array:
        """What `ask(model, values, keywords)` gives for each sample, from the model of its assays."""
        X = self.new_input(X)
        patterns, codes = np.unique(self._availability(X), axis=0, return_inverse=True)
        answers, order = [], []
        for code, has in enumerate(patterns):
            rows = np.flatnonzero(codes.ravel() == code)
            model, pattern = self._model_for(has)
            answers.append(np.asarray(ask(model, self._blanked(X[rows], pattern), gf.context_rows(context, rows))))
            order.append(rows)
        return np.asarray(np.concatenate(answers)[np.argsort(np.concatenate(order))])

    def predict(self, X: Any, **context: Any) -> gf.Array:
        return self._routed(X, context, lambda model, values, own: model.predict(values, **own))

    @available_if(is_classifier)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, **context: Any) -> gf.Array:
        return self._routed(X, context, lambda model, values, own: model.predict_proba(values, **own))

    def predict_details(self, X: Any, **context: Any) -> dict[str, gf.Array]:
        """The column `assays`, with those that each prediction rests on."""

        def names(model: gf.Pipeline, values: gf.Array, _: Any) -> list[str]:
            are_used = self._assays_of(model) & self._availability(values)
            return [" + ".join(np.compress(row, self.names_)) for row in are_used]

        return {"assays": self._routed(X, context, names)} if any(self.names_) else {}

    def screen(self, X: Any, **context: Any) -> list[str | None]:
        def reasons(model: gf.Pipeline, values: gf.Array, own: dict[str, Any]) -> gf.Array:
            found = np.array(model.screen(values, **own), object)
            lost = np.isnan(values) @ model.shares()
            for row in np.flatnonzero(lost > MOST_MISSING_WEIGHT):
                found[row] = f"its missing values carry {lost[row]:.0%} of the model's weight"
            return found

        return list(self._routed(X, context, reasons))

    def wrapped(self) -> list[gf.Pipeline]:
        return [self.main_]

    @property
    def reads_whole_sample(self) -> bool:
        """The submodels read features that are not in the signature."""
        return bool(getattr(self, "patterns_", ())) or super().reads_whole_sample

    @property
    def calibrated(self) -> bool:
        return hasattr(self, "classes_") and self.main_.has_true_probabilities

    @property
    def neutral_probabilities(self) -> gf.Array | None:
        is_plain = self.calibrated and self.main_.calibrated
        return gf.Properties(self.main_.steps_[-1]).neutral_probabilities if is_plain else None

    def held_out_probabilities(self) -> gf.Array | None:
        return getattr(self, "_held_out", None)

    def scores_by_size(self, X: Any, **context: Any) -> gf.Array | None:
        predictor = self.main_.predictor(self.new_input(X), **context)
        return predictor.ask("scores_by_size") if gf.Properties(predictor.step).scores_by_size else None

    def method(self, features: pa.Table | None = None) -> gf.Method:
        registry, sentences, citations = gf.current_registry(), list[str](), list[str]()
        for step in self.main_.steps_:
            own, record = gf.Properties(step).method, registry.record_of(step)
            found = own and gf.call(own)
            if found is None:
                name, citation = (record.name, record.citation) if record else (type(step).__name__, "")
                found = gf.Method(f"The next step was {name}.", (citation,))
            sentences.append(found.text)
            citations += found.citations
        sentences.append(
            "A sample that lacked an assay of the signature was predicted by a submodel: the same steps, fitted to "
            "the assays that the sample had."
        )
        return gf.Method(" ".join(filter(None, sentences)), (*citations, registry.get("submodels").citation))

    def __sklearn_tags__(self) -> Any:
        tags = get_tags(self._unfitted())
        tags.input_tags.allow_nan = True
        return tags
