"""A role reaches a step alike in training, in held-out folds and in `predict`, or else it is refused."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.metrics import roc_auc_score

import genoframe as gf
from genoframe.testing import simulate_expression
from support import register, with_columns


class CentreBatches(TransformerMixin, BaseEstimator, gf.Saveable):
    def fit(self, X, y=None, batch=None):
        self.means_ = np.array([X[batch == code].mean(axis=0) for code in np.unique(batch)])
        return self

    def transform(self, X, batch=None):
        return X if batch is None else X - self.means_[np.minimum(batch, len(self.means_) - 1)]

    def screen(self, X, batch):
        return ["its batch is new" if code == len(self.means_) else None for code in batch]


@pytest.fixture(scope="module")
def batches():
    data, run = simulate_expression(90), np.arange(90) % 3
    shifts = 20 * np.random.default_rng(0).normal(size=(3, 40))
    return with_columns(data, data.X + shifts[run], run=np.array(["r1", "r2", "r3"])[run])


@pytest.mark.parametrize("nested", [False, True])
def test_the_batch_reaches_held_out_and_new_samples(batches, nested, genoframe_registry, tmp_path):
    register(genoframe_registry, "preprocessor", "centre-batches", CentreBatches)
    pipeline = gf.Pipeline([CentreBatches(), gf.create("lda", shrinkage=0.5)])
    found = gf.analyze(
        gf.create("oaa", estimator=pipeline) if nested else pipeline, batches, "label", batch="run", repeats=1
    )
    assert found.evaluation.metrics["auc"] > 0.85
    found.model.save(tmp_path / "model.gfm")
    model, last = gf.load(tmp_path / "model.gfm"), batches.where(run="r3")
    alone, together = (model.predict(part)["probability_B"].to_numpy() for part in (last, batches))
    np.testing.assert_allclose(alone, together[2::3])
    assert model.predict(with_columns(last, run=["r9"] * 30))["no_call_reason"][0].as_py() == "its batch is new"
    with pytest.raises(gf.GenoframeError, match=r"needs each sample's batch.*'run'"):
        model.predict(gf.Dataset(last.X, last.sample_ids, last.features))


def test_the_default_model_finds_the_batch_of_a_sample_that_names_none(batches):
    model = gf.train("signature", batches, "label", batch="run", group="patient")
    bare = gf.Dataset(batches.X, batches.sample_ids, batches.features)
    assert np.corrcoef(*(model.predict(data)["probability_B"] for data in (bare, batches)))[0, 1] > 0.9


SEEN = []


class Witness(gf.Step):
    def fit(self, X, y, **context):
        return self

    def predict(self, X, groups, batch, sample_weight, features, covariates=None):
        SEEN.append((X[:, 0], groups, batch, sample_weight, len(features)))
        return X[:, 1]


def test_every_role_is_given_for_each_sample_wherever_it_is_predicted():
    data, number = simulate_expression(), np.arange(48)
    data.X[:, 0] = number
    data = with_columns(data, w=1.0 + number, run=number % 2)
    SEEN.clear()
    gf.analyze(Witness(), data, "value", group="patient", batch="run", weight="w", repeats=1, n_jobs=1).model.predict(
        data
    )
    # Each of the six fits also scores its own training samples.
    assert len(SEEN) == 12
    for numbers, groups, batch, weights, n_features in SEEN:
        assert (batch.tolist(), weights.tolist(), n_features) == ((numbers % 2).tolist(), (1 + numbers).tolist(), 40)
        assert ((groups[:, None] == groups) == (numbers[:, None] // 2 == numbers // 2)).all()


def test_weights_count_in_the_fit_and_in_the_metrics():
    data = simulate_expression(80, effect=0.6)
    weights = np.where(np.array(data.samples["label"].to_pylist()) == "B", 4.0, 1.0) * (1 + np.arange(80) % 2)
    found = gf.evaluate("elastic-net", with_columns(data, w=weights), "label", weight="w", repeats=1, group="sample_id")
    rows = found.predictions.sort_by("sample_id").to_pandas()
    assert np.average(rows["probability_B"], weights=weights) == pytest.approx(0.8, abs=0.05)
    assert found.metrics["auc"] == pytest.approx(
        roc_auc_score(rows["observed"], rows["probability_B"], sample_weight=weights)
    )


class NeedsBatch(CentreBatches):
    def fit(self, X, y, batch):
        return self


@pytest.mark.parametrize(
    ("pipeline", "settings", "message"),
    [
        (gf.create("lda"), {"weight": "age"}, "'lda' of genoframe cannot use weights"),
        (gf.create("oaa", estimator=gf.create("lda")), {"weight": "age"}, "'lda' of genoframe cannot use weights"),
        ("elastic-net", {"weight": "value"}, "'value' is missing or not above 0"),
        (gf.Pipeline([NeedsBatch(), gf.create("lda")]), {}, "NeedsBatch needs 'batch'"),
        ("signature", {"grup": "patient"}, "Did you mean 'group'"),
        ("signature", {"split_column": "split"}, "trains on all samples"),
        ("signature", {"permutations": 9}, "trains on all samples"),
    ],
)
def test_what_cannot_be_used_is_refused(pipeline, settings, message):
    with pytest.raises(gf.GenoframeError, match=message):
        gf.train(pipeline, simulate_expression(), "label", **settings)


def test_a_pipeline_refuses_a_keyword_that_no_step_names():
    data, y = simulate_expression(), np.arange(48) % 2
    with pytest.raises(gf.GenoframeError, match="Did you mean 'groups'"):
        gf.recipe("signature").fit(data.X, y, group=y)
    with pytest.raises(gf.GenoframeError, match="Did you mean 'covariates'"):
        gf.recipe("signature").fit(data.X, y).predict(data.X, covariate=y)
