import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import genoframe as gf
from genoframe.testing import simulate_expression, simulate_genotypes


class Recorder(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None, features=None, groups=None, batch=None):
        self.given_ = {"X": X, "features": features, "groups": groups, "batch": batch}
        return self

    def transform(self, X, features=None):
        self.names_ = features["feature_id"].to_pylist()
        return X


def test_a_step_is_given_the_keywords_that_it_names():
    data = simulate_expression()
    steps = [SelectKBest(k=3), Recorder(), gf.create("lda")]
    model = gf.train(gf.Pipeline(steps), data, "label", group="patient", batch="split")
    recorder = model.pipeline.steps_[1]
    recorder.names_ = None
    model.predict(data)
    assert recorder.names_ == sorted(model.signature["feature_id"].to_pylist())
    assert (len(set(recorder.given_["groups"])), len(set(recorder.given_["batch"]))) == (24, 2)
    assert not hasattr(steps[1], "given_")


def test_only_a_step_that_asks_sees_genotypes_as_bytes():
    data = simulate_genotypes()
    data.X[0, 0] = gf.MISSING_CALL
    steps = [gf.create("variance-filter"), gf.create("impute"), Recorder(), gf.create("lda")]
    seen = gf.train(gf.Pipeline(steps), data, "label").pipeline.steps_[2].given_["X"]
    assert seen[0, 0] == pytest.approx(data.X[1:, 0].mean())


@pytest.mark.parametrize(
    "reducer", [lambda: gf.create("treelets"), lambda: PCA(5), lambda: SelectKBest(f_regression, k=7)]
)
def test_traced_weights_give_the_models_own_predictions(reducer):
    data = simulate_expression()
    pipeline = gf.Pipeline([reducer(), LinearRegression()]).fit(data.X, data.samples["value"].to_numpy())
    np.testing.assert_allclose(
        np.diff(data.X @ pipeline.weigh().values[0]), np.diff(pipeline.predict(data.X)), atol=1e-6
    )


@pytest.mark.slow
def test_a_scikit_learn_pipeline_without_probabilities_is_evaluated_and_traced():
    result = gf.evaluate(make_pipeline(StandardScaler(), SelectKBest(k=5), LinearSVC()), simulate_expression(), "label")
    assert result.metrics["auc"] > 0.9
    assert len(result.folds[0].selected) == 5


def test_covariates_become_columns_for_a_predictor_that_does_not_name_them():
    data = simulate_expression()
    model = gf.train(gf.Pipeline([StandardScaler(), LogisticRegression()]), data, "label", covariates="age")
    assert (model.pipeline.steps_[-1].n_features_in_, len(model.signature)) == (41, 40)


def test_missing_values_in_new_samples_are_filled_even_with_no_imputer():
    data = simulate_expression()
    pipeline = gf.Pipeline([gf.create("lda")]).fit(data.X, data.X[:, 0] > 8)
    blank, average = np.full((1, 40), np.nan), data.X.mean(axis=0, keepdims=True)
    np.testing.assert_allclose(pipeline.predict_proba(blank), pipeline.predict_proba(average))
    with pytest.raises(gf.GenoframeError, match="impute"):
        pipeline.fit(np.vstack([data.X, blank]), np.arange(49) % 2)


class Flattens(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.ravel()


class AnswersOnce(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.zeros(1)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([Flattens(), LinearSVC()], "Flattens returned the shape"),
        ([AnswersOnce()], "AnswersOnce returned the shape"),
        (["treelets", LinearSVC()], "Step 1"),
        ([StandardScaler()], "predict"),
        ([PCA(50), LinearSVC()], "PCA cannot be fitted"),
        ([LinearRegression()], "has 2 classes"),
    ],
)
def test_a_faulty_pipeline_is_named(steps, message):
    with pytest.raises(gf.GenoframeError, match=message):
        gf.evaluate(gf.Pipeline(steps), simulate_expression(), "label")


def test_a_step_that_reorders_columns_is_traced_or_refused():
    data = simulate_expression()
    reorder = ColumnTransformer([("last", StandardScaler(), [30, 31])], remainder="passthrough")
    pipeline = make_pipeline(reorder, SelectKBest(k=5), LogisticRegression())
    assert sorted(gf.train(pipeline, data, "label").signature["feature_id"].to_pylist()) == data.feature_ids[:5]
    with pytest.raises(gf.GenoframeError, match="by position"):
        gf.train(pipeline, data.take(features=np.arange(40)[::-1]), "label")


def test_class_weights_are_given_by_label():
    model = gf.train(LogisticRegression(class_weight={"A": 5, "B": 1}), simulate_expression(), "label", positive="A")
    assert model.pipeline.steps_[0].class_weight == {1: 5, 0: 1}


def test_a_predictor_can_report_on_a_covariate_that_it_got_as_a_column():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 6)), np.arange(40) % 2
    fitted = gf.Pipeline([gf.create("thinning", n_experts=1)]).fit(X, y, covariates=y[:, None] + X[:, :1] / 20)
    (experts,) = fitted.outputs()
    assert experts.table["feature_id"].to_pylist() == ["covariate0"]


def test_a_step_that_works_in_place_after_a_selector_spares_the_callers_data():
    X = np.random.default_rng(0).normal(5, 2, (20, 4))
    given = X.copy()
    gf.Pipeline([gf.create("variance-filter"), StandardScaler(copy=False), gf.create("lda")]).fit(X, np.arange(20) % 2)
    np.testing.assert_array_equal(X, given)


def faulty(base, **methods):
    return type("Faulty", (base,), methods)()


def transformer(**methods):
    return [faulty(Flattens, **{"transform": lambda self, X: X[:, :2], **methods}), gf.create("lda")]


def classifier(**methods):
    return [faulty(AnswersOnce, **{"predict": lambda self, X: (X[:, 0] > 8) * 1, **methods})]


@pytest.mark.parametrize(
    ("steps", "method"),
    [
        (transformer(get_support=lambda self: np.array(["g1", "g2"])), "get_support"),
        (transformer(get_support=lambda self: np.array([17, 23])), "get_support"),
        (transformer(get_support=lambda self: np.arange(40) < 3), "get_support"),
        (transformer(transform=lambda self, X: X[:, : len(X) // 2]), "transform"),
        (transformer(transform=lambda self, X: X.astype(str)), "transform"),
        (transformer(describe=lambda self, features: features), "describe"),
        (transformer(trace=lambda self, weights: weights), "trace"),
        (transformer(screen=lambda self, X: [False] * len(X)), "screen"),
        (transformer(remarks=lambda self: ["first"]), "remarks"),
        (transformer(outputs=lambda self: ["a note"]), "outputs"),
        (classifier(predict=lambda self, X: np.full(len(X), 7)), "predict"),
        (classifier(predict_proba=lambda self, X: np.ones((len(X), 2))), "predict_proba"),
        (classifier(predict_proba=lambda self, X: np.full((len(X), 2), np.nan)), "predict_proba"),
        (classifier(decision_function=lambda self, X: X), "decision_function"),
        (classifier(classes_=np.array([1, 0])), "fit"),
        (classifier(weigh=lambda self: gf.Weights(np.ones((1, 3)), np.ones(3, bool))), "weigh"),
        (classifier(predict_details=lambda self, X: {"prediction": X[:, 0]}), "predict_details"),
        (classifier(held_out_probabilities=lambda self: np.ones((3, 2)) / 2), "held_out_probabilities"),
        (classifier(held_out_probabilities=lambda self: np.zeros((48, 2))), "held_out_probabilities"),
        (classifier(calibrated=True, discrimination=5), "discrimination"),
    ],
)
def test_what_a_step_returns_is_checked_and_the_step_is_named(steps, method):
    def use():
        model = gf.train(gf.Pipeline(steps), simulate_expression(), "label")
        return model.predict(simulate_expression(12)), model.signature, model.outputs()

    with pytest.raises(gf.GenoframeError, match=f"Faulty returned .* from {method};"):
        use()


@pytest.mark.parametrize(("target", "key"), [("label", "stepwise-lda__max_genes"), ("value", "lasso__max_features")])
def test_a_grid_search_reaches_a_steps_parameters_in_every_branch(target, key):
    data = simulate_expression(60, n_classes=3, effect=0.8)
    y, scoring = data.samples[target].to_numpy(), "r2" if target == "value" else "neg_log_loss"
    search = GridSearchCV(gf.recipe("signature"), {key: [1, 5]}, cv=3, scoring=scoring, error_score="raise")
    search.fit(data.X, y)
    assert np.ptp(search.cv_results_["mean_test_score"]) > 0
    assert search.best_estimator_.weigh().used.sum() <= 3 * search.best_params_[key]


def test_steps_of_one_name_are_set_together_or_by_number():
    pipeline = gf.Pipeline([gf.create("variance-filter"), PCA(), gf.create("variance-filter"), gf.create("lda")])
    pipeline.set_params(**{"variance-filter__max_features": 9, "pca__n_components": 5, "name": "mine"})
    pipeline.set_params(**{"variance-filter-2__max_features": 3})
    assert [pipeline.steps[0].max_features, pipeline.steps[1].n_components, pipeline.steps[2].max_features] == [9, 5, 3]
    with pytest.raises(gf.GenoframeError, match="Did you mean 'lda__shrinkage'"):
        pipeline.set_params(lda__shrink=0.5)


@pytest.mark.parametrize("nest", [make_pipeline, lambda *steps: gf.Pipeline(steps)])
def test_a_nested_pipeline_may_hold_only_transformers(nest):
    data, steps = simulate_expression(), [StandardScaler(), SelectKBest(k=5)]
    nested, flat = gf.Pipeline([nest(*steps), gf.create("lda")]), gf.Pipeline([*steps, gf.create("lda")])
    assert gf.train(nested, data, "label").predict(data).equals(gf.train(flat, data, "label").predict(data))


def test_a_refit_that_fails_leaves_the_earlier_fit_whole():
    X, y = simulate_expression().X, np.arange(48) % 2
    pipeline = gf.Pipeline([PCA(10), gf.create("lda")]).fit(X, y)
    before = pipeline.predict_proba(X)
    with pytest.raises(gf.GenoframeError, match="PCA cannot be fitted"):
        pipeline.fit(X[:4], y[:4])
    np.testing.assert_array_equal(pipeline.predict_proba(X), before)


def test_the_stored_state_keeps_its_names():
    state = gf.Pipeline([gf.create("lda")]).fit(simulate_expression().X, np.arange(48) % 2).get_state()
    names = "steps_ n_features_in_ widths_ fills_ recalibration_ spreads_ n_appended_ column_maps_ wants_inputs_only_"
    assert " ".join(state) == f"{names} classes_"
