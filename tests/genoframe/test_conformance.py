"""Every registered component and recipe goes through the public test kit."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin

import genoframe as gf
from genoframe import testing

RECORDS = gf.current_registry().components()
# The default recipe's predictor and a step before it run in the quick suite.
QUICK = {"impute", "stepwise-lda"}


def case(record):
    is_quick = record.name in QUICK or record.kind in ("reader", "command", "metric", "splitter")
    return pytest.param(record, id=f"{record.kind}-{record.name}", marks=[] if is_quick else [pytest.mark.slow])


@pytest.mark.parametrize("record", [*map(case, RECORDS)])
def test_it_conforms(record, recipe_options):
    testing.check_component(record.name, record.kind, **recipe_options(record.name))


def test_no_built_in_plugin_fails():
    assert gf.current_registry().failures == []


class CentresNewSamples(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X - X.mean(axis=0)


class ForgetsGroups(CentresNewSamples):
    def fit(self, X, y=None):
        gf.kfold(y)
        return self

    def transform(self, X):
        return X


class Unseeded(CentresNewSamples):
    def transform(self, X):
        return X + np.random.default_rng().normal(size=X.shape)


@pytest.mark.parametrize(
    ("step", "message"), [(CentresNewSamples(), "held-out"), (ForgetsGroups(), "groups"), (Unseeded(), "order of rows")]
)
def test_the_kit_catches_broken_promises(step, message):
    with pytest.raises(AssertionError, match=message):
        testing.check_pipeline(gf.Pipeline([step, gf.create("logistic", C=0.1)]))
