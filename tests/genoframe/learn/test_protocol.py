"""What a step declares is read in one way, passed on by wrappers and tried by the kit. Nothing is guessed."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, OneToOneFeatureMixin
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA, KernelPCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import KNNImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

import genoframe as gf
from genoframe import testing
from genoframe.learn.protocol import MEMBERS
from genoframe.testing import simulate_expression

DATA = simulate_expression(60, 30)


def trained(*steps, target="label"):
    return gf.train(gf.Pipeline(list(steps)), DATA, target, n_jobs=1)


def on_inputs(model, data=DATA):
    return model.predict(data.take(features=np.isin(data.feature_ids, model.inputs["feature_id"].to_pylist())))


@pytest.mark.parametrize(
    "middle",
    [
        KernelPCA(10),
        Nystroem(n_components=10),
        PCA(10, whiten=True),
        FunctionTransformer(np.fliplr),
        FunctionTransformer(np.cumsum, kw_args={"axis": 1}),
        ColumnTransformer([("all", Normalizer(), list(range(10)))]),
    ],
    ids=lambda step: type(step).__name__,
)
def test_a_step_that_mixes_columns_is_opaque(middle):
    model = trained(SelectKBest(k=10), middle, SelectKBest(k=2), LogisticRegression())
    assert len(model.signature) == 10
    assert "weight" not in model.signature.column_names
    assert model.formula is None
    assert on_inputs(model).equals(model.predict(DATA))


@pytest.mark.parametrize("middle", [StandardScaler(), FunctionTransformer(np.log1p)], ids=["scaler", "function"])
def test_a_step_that_treats_each_column_alone_is_traced(middle):
    model = trained(middle, SelectKBest(f_regression, k=2), Ridge(), target="value")
    assert len(model.inputs) == len(model.formula.weights) == 2
    assert set(model.inputs["feature_id"].to_pylist()) < set(DATA.feature_ids[:5])


@pytest.mark.parametrize("middle", [Normalizer(), KNNImputer()], ids=["normalizer", "imputer"])
def test_a_step_that_keeps_its_columns_but_reads_them_all_needs_them_all(middle):
    model = trained(middle, SelectKBest(k=2), LogisticRegression())
    assert (len(model.signature), len(model.inputs)) == (2, 30)


def test_a_projection_is_traced_through_its_components():
    model = trained(PCA(3), LogisticRegression())
    projection, last = model.pipeline.steps_
    np.testing.assert_allclose(model.weights.values, last.coef_ @ projection.components_, rtol=1e-5)


class Differences(gf.Transformer):
    def fit(self, X, y=None):
        self.training_input(X)
        return self

    def transform(self, X):
        return np.diff(self.new_input(X)[:, :3])

    def trace(self, weights):
        return weights @ np.diff(np.eye(self.n_features_in_)[:, :3]).T


def test_a_feature_whose_weights_cancel_is_still_used():
    model = trained(Differences(), gf.create("knn"))
    assert sorted(model.signature["feature_id"].to_pylist()) == DATA.feature_ids[:3]


class BestFirst(gf.Selector):
    def fit(self, X, y=None):
        self.support_ = np.arange(self.training_input(X).shape[1]) < 3
        return self

    def transform(self, X):
        return self.new_input(X)[:, [2, 0, 1]]


def test_a_selector_must_keep_the_order_of_its_mask():
    with pytest.raises(gf.GenoframeError, match=r"BestFirst.*in the order of that mask"):
        trained(BestFirst(), gf.create("lda"))


class Plain(OneToOneFeatureMixin, gf.Transformer):
    def fit(self, X, y=None):
        self.training_input(X)
        return self

    def transform(self, X):
        return self.new_input(X)


class FlagAsMethod(Plain):
    def label_free(self):
        return False


class FaultyProperty(Plain):
    @property
    def label_free(self):
        return self.misspelt_


class FaultyOnFewer(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y) if len(y) == 60 else {}["a bug"]
        return self

    def predict(self, X):
        return np.zeros(len(X), int)


@pytest.mark.parametrize(
    ("steps", "error", "message"),
    [
        ([FlagAsMethod(), LogisticRegression()], gf.GenoframeError, "`label_free`, which must be True or False"),
        ([FaultyProperty(), LogisticRegression()], AttributeError, "misspelt_"),
        ([FaultyOnFewer()], KeyError, "a bug"),
    ],
)
def test_a_plugins_own_error_is_not_hidden(steps, error, message):
    with pytest.raises(error, match=message):
        trained(*steps)


def test_a_wrapper_answers_for_every_member_of_a_predictor():
    of_transformers = {"label_free", "looked_at_outcome_", "describe", "trace", "units"}
    assert [name for name in MEMBERS if not hasattr(gf.Wrapper, name)] == [n for n in MEMBERS if n in of_transformers]


class Fussy(gf.Step):
    """A regressor with all that a wrapper may drop."""

    keeps_samples = reads_whole_sample = True

    def fit(self, X, y):
        self.coef_ = np.eye(self.training_input(X).shape[1])[0]
        self.mean_ = float(np.mean(y))
        return self

    def predict(self, X):
        return self.new_input(X)[:, 0] / 100 + self.mean_

    def screen(self, X):
        return ["it is too high" if value > 50 else None for value in np.asarray(X)[:, 0]]

    def remarks(self):
        return {0: "the first"}


@pytest.mark.parametrize(
    ("wrapper", "settings"),
    [
        (gf.create("binary-trait", estimator=Fussy()), {"target": "label"}),
        (gf.create("oaa", estimator=gf.create("binary-trait", estimator=Fussy())), {"target": "split"}),
        (gf.create("stack", estimators=[Fussy(), Fussy()]), {"target": "value"}),
        (gf.create("survival-trait", estimator=Fussy()), {"target": "age", "event": "label=B"}),
    ],
    ids=["binary-trait", "oaa", "stack", "survival-trait"],
)
def test_the_built_in_wrappers_pass_it_all_on(wrapper, settings):
    model = gf.train(wrapper, DATA, **settings, n_jobs=1)
    new = gf.Dataset(DATA.X + 100 * np.eye(60, 30), DATA.samples, DATA.features)
    assert model.predict(new)["no_call_reason"][0].as_py() == "it is too high"
    assert (model.signature["remark"].to_pylist(), len(model.inputs)) == (["the first"], 30)
    assert "Fussy" in model.privacy_notes[0].text


class ReadsLabels(gf.Selector):
    label_free = True

    def fit(self, X, y):
        self.support_ = SelectKBest(k=5).fit(*self.training_input(X, y)).get_support()
        return self


class CentresRows(Plain):
    def transform(self, X):
        X = self.new_input(X)
        return X - X.mean(axis=1, keepdims=True)


class Misspelt(Plain):
    labelfree = True


class NamesGroup(Plain):
    def fit(self, X, y=None, group=None):
        return super().fit(X)


class WrongTrace(Differences):
    def trace(self, weights):
        return -super().trace(weights)


class WrongUnits(Plain):
    def fit(self, X, y=None):
        self.means_, self.variances_ = X.mean(axis=0), X.var(axis=0)
        return super().fit(X)

    def units(self):
        return gf.Units("value*1.01", self.means_, self.variances_)


class Unlevelled(Plain):
    levels_samples = True


class Hoards(Plain):
    def fit(self, X, y=None):
        self.rows_ = X - X.mean(axis=0)
        return super().fit(X)


class CountsMissingCalls(Plain):
    takes_genotypes = takes_gaps = True

    def transform(self, X):
        return np.nan_to_num(self.new_input(X).astype(float))


class Logistic(ClassifierMixin, gf.Step):
    def fit(self, X, y):
        X, y = self.training_input(X, y)
        fitted = LogisticRegression(C=100, max_iter=2000).fit(X, y)
        self.classes_, self.coef_, self.intercept_ = fitted.classes_, fitted.coef_, fitted.intercept_
        self._own = self.predict_proba(X)
        return self

    def predict_proba(self, X):
        return np.exp(gf.log_probabilities(gf.class_scores((self.new_input(X) @ self.coef_.T + self.intercept_)[:, 0])))

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class Overconfident(Logistic):
    calibrated = True


class NotHeldOut(Logistic):
    def held_out_probabilities(self):
        return self._own


class HidesWeights(Logistic):
    def weigh(self):
        return gf.Weights(self.coef_ * (np.arange(40) < 5), np.arange(40) < 5)


FALSE_DECLARATIONS = {
    ReadsLabels: "`label_free`, but its fit depends on the outcome",
    CentresRows: "must declare `reads_whole_sample`",
    Misspelt: "Did you mean `label_free`",
    NamesGroup: "keyword `group`",
    WrongTrace: "`trace`",
    WrongUnits: "the `units` of",
    Unlevelled: "`levels_samples`",
    Hoards: "`keeps_samples`",
    CountsMissingCalls: "`takes_genotypes`",
    Overconfident: "`calibrated`",
    NotHeldOut: "`held_out_probabilities`",
    HidesWeights: "`inputs` must be enough",
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Plain, Logistic, *FALSE_DECLARATIONS], ids=lambda kind: kind.__name__)
def test_the_kit_tries_each_declaration(kind, genoframe_registry, monkeypatch):
    monkeypatch.setattr(gf, kind.__name__, kind, raising=False)
    is_last = issubclass(kind, Logistic)

    class Plugin:
        @gf.hookimpl
        def genoframe_components(self):
            return [gf.Component("classifier" if is_last else "enhancer", "tried", "?", f"genoframe:{kind.__name__}")]

    genoframe_registry.register(Plugin())
    pipeline = gf.Pipeline([kind()] if is_last else [kind(), gf.create("lda")])
    kinds = ("genotypes",) if kind is CountsMissingCalls else ("expression",)
    if kind not in FALSE_DECLARATIONS:
        testing.check_pipeline(pipeline, kinds, most_classes=2)
        return
    with pytest.raises(AssertionError, match=FALSE_DECLARATIONS[kind]):
        testing.check_pipeline(pipeline, kinds, most_classes=2)


def test_a_step_that_was_fitted_to_calls_gets_dosages_without_gaps():
    calls = testing.simulate_genotypes(60, 40)
    model = gf.train(gf.Pipeline([gf.create("oaa")]), calls, "label", n_jobs=1)
    dosages = gf.as_floats(calls.X).clip(0.01, 1.99)
    dosages[0, 3] = np.nan
    found = model.predict(gf.Dataset(dosages, calls.samples, calls.features))
    np.testing.assert_allclose(found["probability_B"], model.predict(calls)["probability_B"], atol=0.1)
