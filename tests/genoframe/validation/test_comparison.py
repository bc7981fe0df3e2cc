from operator import itemgetter

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.dummy import DummyClassifier
from sklearn.preprocessing import FunctionTransformer

import genoframe as gf
from genoframe.api.comparison import default_recipes
from genoframe.testing import simulate_expression
from support import with_columns


class OneGene(ClassifierMixin, BaseEstimator):
    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.middle_ = np.median(X[:, self.column])
        self.sign_ = np.sign(np.corrcoef(X[:, self.column], y)[0, 1])
        return self

    def predict(self, X):
        return (self.sign_ * (X[:, self.column] - self.middle_) > 0).astype(int)


def test_recipes_share_their_splits_and_differences_are_paired():
    pipelines = {"guess": DummyClassifier(), "signature": "signature", "twin": "signature"}
    found = gf.compare(pipelines, simulate_expression(), "label", covariates="age", repeats=1)
    assert list(found.rows) == ["signature", "twin", "guess", "take the winner", "no information", "covariates alone"]
    assert len({str([fold.test for fold in one.folds]) for one in found.rows.values()}) == 1
    assert found.difference("signature", "twin") == (0, 0, 0)
    assert found.difference("signature", "guess")[1] > 0
    assert {"genes", "stability", "seconds"} <= set(found.table.column_names)


@pytest.mark.slow
def test_taking_the_winner_on_noise_is_estimated_without_its_optimism():
    pipelines = {f"gene {column}": OneGene(column) for column in range(12)}
    runs = [gf.compare(pipelines, simulate_expression(effect=0, seed=seed), "label", repeats=1) for seed in range(4)]
    flattered, nested = np.mean([[run.best.metrics["mcc"], run.nested.metrics["mcc"]] for run in runs], axis=0)
    assert nested < 0.12 < 0.2 < flattered


def test_the_default_recipes_suit_the_outcome():
    data = simulate_expression()
    assert {"signature", "forest", "shrunken-centroids"} <= set(default_recipes(data, gf.Settings("label")))
    assert "shrunken-centroids" not in default_recipes(data, gf.Settings("value"))


def noise_of_genes(data, **options):
    pipelines = {f"gene {k}": gf.Pipeline([FunctionTransformer(itemgetter(np.s_[:, [k]])), LDA()]) for k in range(5)}
    return gf.compare(pipelines, data, "label", folds=3, repeats=1, permutations=0, n_jobs=1, **options)


def test_a_winner_that_always_wins_keeps_its_scores_and_costs_no_further_fit():
    heard = set()
    pipelines = {"guess": DummyClassifier(), "signature": "signature"}
    found = gf.compare(
        pipelines, simulate_expression(effect=3), "label", repeats=1, progress=lambda *one: heard.add(one)
    )
    assert found.wins == found.summary()["wins"] == {"signature": 1, "guess": 0}
    assert (found.nested.metrics, found.nested.intervals) == (found.best.metrics, found.best.intervals)
    assert {(title, total) for title, _, total in heard} == {("Validating guess", 5), ("Validating signature", 5)}


def test_every_figure_of_the_verdict_loses_its_optimism():
    data = with_columns(simulate_expression(60, effect=0), site=["north"] * 30 + ["south"] * 30)
    found = noise_of_genes(data, covariates="age", cohort="site", splitter="k-fold")
    nested, best = found.nested, found.best
    fall = best.metrics["auc"] - nested.metrics["auc"]
    assert fall > 0
    assert np.subtract(best.intervals["auc"], nested.intervals["auc"]) == pytest.approx([fall, fall])
    assert np.subtract(best.gain, nested.gain) == pytest.approx([fall] * 3)
    assert found.difference(found.winner, "take the winner") == pytest.approx([fall] * 3)
    assert nested.partial_r[0] < best.partial_r[0]
    assert nested.r_within_cohorts[0] < best.r_within_cohorts[0]
    own, corrected = (sum(part.locked.metrics["auc"] for part in one.cohorts.values()) for one in (best, nested))
    assert corrected < own


def test_groups_are_resampled_whole():
    found = noise_of_genes(simulate_expression(effect=0), group="patient")
    bootstrap, groups = found.nested.bootstrap, found.best.study.roles.groups
    assert bootstrap.counts.shape[1] == len(set(groups)) == len(set(zip(groups, bootstrap.units, strict=True)))
    assert bootstrap.stretch == 1.5


def test_a_single_split_needs_no_allowance_for_training():
    data = with_columns(simulate_expression(60, effect=0), part=["train"] * 30 + ["test"] * 30)
    assert noise_of_genes(data, split_column="part").nested.bootstrap.stretch == 1
