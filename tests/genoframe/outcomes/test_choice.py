"""Outcomes and metrics from plugins and from scikit-learn."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics
from sklearn.base import BaseEstimator

import genoframe as gf
from genoframe.testing import check_component, simulate_expression
from genoframe_plugins.genomic.index import Traits
from support import register, with_columns

PAIR = np.dtype([("low", float), ("high", float)])
RANGE = gf.Problem(("range",), "range")


def middles(y):
    return (y["low"] + y["high"]) / 2


def _r(observed, prediction, weights):
    spread = np.cov(middles(observed), prediction.scores, aweights=weights, ddof=0)
    return spread[0, 1] / np.sqrt(spread[0, 0] * spread[1, 1]) if np.ptp(prediction.scores) > 1e-9 else 0.0


class Midpoints(BaseEstimator, gf.Saveable):
    def fit(self, X, y, sample_weight=None):
        root = np.sqrt(gf.sample_weights(sample_weight, len(y)))
        self.slopes_ = np.linalg.lstsq(np.c_[X[:, :5], np.ones(len(X))] * root[:, None], middles(y) * root)[0]
        return self

    def predict(self, X):
        return X[:, :5] @ self.slopes_[:-1] + self.slopes_[-1]

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.estimator_type = "range"
        return tags


@dataclass(frozen=True)
class Range(gf.Outcome):
    """Two columns and a structured `y`, with nothing taken from the built-in outcomes."""

    upper: str = ""
    problem, metrics = RANGE, (gf.Metric("middle_r", "r", _r, needs="scores", worst=-1, chance=0),)

    @classmethod
    def of(cls, samples, target, upper):
        return cls(target, upper)

    @classmethod
    def problems_of(cls, y):
        return [RANGE] if y.dtype == PAIR else []

    @property
    def columns(self):
        return self.name, self.upper

    def encode(self, samples):
        y = np.array(list(zip(*(samples[name].to_numpy() for name in self.columns), strict=True)), PAIR)
        return y, ~np.isnan(middles(y))

    def decode(self, y):
        return {"observed": pa.array(y["low"]), "observed_upper": pa.array(y["high"])}

    def predict(self, predictor, rule):
        return gf.Prediction(predictor.values())

    def table(self, prediction):
        return {"prediction": pa.array(prediction.scores)}

    def null(self, y, weights):
        return gf.Prediction(np.average(middles(y), weights=weights, keepdims=True))

    def baseline(self):
        return Midpoints()

    def residuals(self, y, covariates=None):
        return gf.Regression("").residuals(middles(y), covariates)

    def association(self, y, batch):
        return gf.Regression("").association(middles(y), batch)


@pytest.fixture
def ranges(genoframe_registry):
    register(genoframe_registry, "outcome", "range", Range, options=(("upper", "The upper limit."),))
    register(genoframe_registry, "regressor", "midpoints", Midpoints)
    data = simulate_expression()
    return with_columns(data, top=data.samples["value"].to_numpy() + 1)


def test_an_outcome_of_two_columns_runs_everywhere(ranges):
    pipeline = gf.Pipeline([gf.create("scale"), gf.ByOutcome(number=gf.create("ridge"), others={"range": Midpoints()})])
    check_component("range", "outcome", pipeline=pipeline, data=ranges, target="value", upper="top")
    found = gf.compare({"a": pipeline, "b": Midpoints()}, ranges, "value", upper="top", repeats=1, n_jobs=1)
    assert found.summary()["verdict"]["status"] == "signal"
    assert found.predictions.column_names[4:8] == ["observed", "observed_upper", "prediction", "score"]
    assert isinstance(pipeline.fit(ranges.X, found.best.study.y).steps_[-1], Midpoints)


def test_an_outcome_that_no_step_predicts_is_not_taken_for_classes(ranges):
    with pytest.raises(gf.GenoframeError, match="'range' of acme, which signature cannot predict"):
        gf.train("signature", ranges, "value", upper="top")
    with pytest.raises(gf.GenoframeError, match="no predictor"):
        gf.recipe("signature").fit(ranges.X, np.zeros(48, PAIR))
    with pytest.raises(gf.GenoframeError, match="'number' has no option 'upper'"):
        gf.train("signature", ranges, "value", outcome="number", upper="top")
    with pytest.raises(gf.GenoframeError, match="needs 'upper'"):
        gf.train(Midpoints(), ranges, "value", outcome="range")


class ByCalls(gf.Classification):
    metrics = property(lambda self: gf.Classification("y", ("a", "b")).metrics[2:])


class Unfinished(gf.Outcome):
    pass


class Short(gf.Regression):
    def predict(self, predictor, rule):
        return gf.Prediction(np.zeros(1))


class Unstratified(gf.Regression):
    def strata(self, y):
        return y


@pytest.mark.parametrize(
    ("code", "target", "message"),
    [
        (ByCalls, "label", "need only scores"),
        (Unfinished, "label", "lacks association"),
        (dict, "label", "not a subclass"),
        (Unstratified, "value", "from strata"),
        (Short, "value", "from predict"),
    ],
)
def test_a_faulty_outcome_is_named(genoframe_registry, code, target, message):
    register(genoframe_registry, "outcome", "faulty", code)
    with pytest.raises(gf.GenoframeError, match=f"'faulty' of acme.*{message}"):
        gf.evaluate("signature", simulate_expression(), target, outcome="faulty", repeats=1)


def test_scikit_learns_scorers_score_the_held_out_predictions():
    wanted = ["average_precision", "neg_log_loss", metrics.make_scorer(metrics.fbeta_score, beta=2)]
    found = gf.evaluate("signature", simulate_expression(effect=0.6), "label", metrics=wanted, repeats=1)
    rows = found.predictions.to_pandas()
    truth, chances = rows["observed"] == "B", rows["probability_B"]
    expected = {
        "average_precision": metrics.average_precision_score(truth, chances),
        "neg_log_loss": -metrics.log_loss(truth, chances),
        "fbeta_score": metrics.fbeta_score(truth, rows["prediction"] == "B", beta=2),
    }
    assert {name: found.metrics[name] for name in expected} == pytest.approx(expected)
    assert all(found.intervals[name][0] < value < found.intervals[name][1] <= 1 for name, value in expected.items())


def test_a_metric_of_a_plugin_is_reported_with_an_interval_also_for_new_samples(genoframe_registry):
    mae = gf.Metric("mae", "MAE", lambda y, said, w: np.average(abs(y - said.values), weights=w), best=0, worst=np.inf)
    register(genoframe_registry, "metric", "mae", mae)
    found = gf.analyze("ridge", data := simulate_expression(), "value", metrics="mae", repeats=1)
    rows = found.evaluation.predictions.to_pandas()
    assert found.summary()["metrics"]["mae"] == pytest.approx(
        metrics.mean_absolute_error(rows["observed"], rows["prediction"])
    )
    low, high = found.model.score(data, metrics=["mae"]).intervals["mae"]
    assert 0 < low < high


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ("rmse", "does not apply"),
        ("acuracy", "Did you mean 'accuracy'"),
        (gf.Metric("auc", "Mine", lambda *_: 0.5), "Two metrics are named 'auc'"),
        (gf.Metric("odd", "Odd", lambda *_: "high"), "'odd' must return one number"),
        (gf.Metric("odd", "Odd", lambda *_: 7.0), "'odd' returned 7, outside its range"),
        ({"odd": lambda estimator, X, y: estimator.coef_}, "scorer 'odd' cannot score"),
    ],
)
def test_a_metric_that_cannot_be_used_says_why(wanted, message):
    with pytest.raises(gf.GenoframeError, match=message):
        gf.evaluate("signature", simulate_expression(), "label", metrics=wanted, repeats=1)


def test_the_note_says_how_a_score_is_read_when_the_pipeline_only_classifies():
    data = with_columns(simulate_expression(60), score=np.arange(60) % 3)
    result = gf.evaluate(gf.create("lda"), data, "score", folds=2, repeats=1)
    assert len(result.classes) == 3
    assert any("taken as classes" in note.text for note in result.notes)


def test_the_baseline_of_several_traits_leaves_their_values_alone():
    y = np.array([(value, np.nan) for value in range(6)], [("first", float), ("second", float)])
    Traits("first", ("second",)).baseline().fit(np.c_[np.arange(6.0)], y, np.ones(6))
    assert np.isnan(y["second"]).all()
