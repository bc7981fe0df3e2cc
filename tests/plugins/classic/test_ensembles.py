import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier, is_regressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.tree import DecisionTreeClassifier

import genoframe as gf
from genoframe_plugins.classic.ensembles import best_shares

pytestmark = pytest.mark.filterwarnings("error")


class Fixed(ClassifierMixin, BaseEstimator):
    def __init__(self, probabilities=(0.5, 0.5), refusal=None):
        self.probabilities = probabilities
        self.refusal = refusal

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.tile(self.probabilities, (len(X), 1))

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def screen(self, X):
        return [self.refusal] + [None] * (len(X) - 1)


@pytest.mark.parametrize(
    ("second_class", "by_vote", "by_mean"),
    [([0.0, 0.6, 0.6], "b", "a"), ([0.4, 0.9], "b", "b"), ([0.1, 0.6], "a", "a")],
)
def test_the_majority_wins_and_probabilities_settle_ties(second_class, by_vote, by_mean):
    members, X, y = [Fixed((1 - chance, chance)) for chance in second_class], np.eye(2), ["a", "b"]
    vote, mean = (gf.create(name, estimators=members).fit(X, y) for name in ("vote", "mean"))
    assert (vote.predict(X)[0], mean.predict(X)[0]) == (by_vote, by_mean)
    assert y[vote.predict_proba(X)[0].argmax()] == by_vote
    assert vote.predict_proba(X)[0].sum() == pytest.approx(1)
    assert mean.predict_proba(X)[0, 1] == pytest.approx(np.mean(second_class))
    assert vote.predict_details(X)["member_agreement"][0] == pytest.approx(2 / 3 if len(members) == 3 else 1 / 2)


def test_the_mean_of_regressors_averages_predictions_and_coefficients(make_data):
    X, y = make_data(n_classes=0)
    members = [LinearRegression(), Ridge(100)]
    mean = gf.create("mean", estimators=members).fit(X, y)
    assert is_regressor(mean)
    assert not hasattr(mean, "predict_proba")
    assert_allclose(mean.predict(X), np.mean([member.fit(X, y).predict(X) for member in members], axis=0))
    assert_allclose(mean.weigh().values[0], np.mean([member.coef_ for member in members], axis=0))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mean", "stack"])
def test_members_that_serve_both_outcomes_make_an_ensemble_that_does(make_data, name):
    ensemble = gf.create(name, estimators=[gf.recipe("knn"), gf.recipe("linear-svm")], random_state=0)
    assert not is_classifier(ensemble)
    assert not is_regressor(ensemble)
    assert ensemble.fit(*make_data()).predict(make_data()[0]).dtype.kind == "i"
    assert ensemble.fit(*make_data(n_classes=0)).predict(make_data()[0]).dtype.kind == "f"


def test_weights_are_traced_through_each_member(make_data):
    X, y = make_data(effect=3)
    members = [
        gf.Pipeline([gf.create("univariate-filter", max_features=count), learner])
        for count, learner in ((2, gf.create("knn")), (4, gf.create("linear-svm")))
    ]
    vote = gf.create("vote", estimators=members).fit(X, y)
    weights = vote.weigh()
    assert (weights.meaning, np.flatnonzero(weights.used).tolist()) == ("importance", [0, 1, 2, 3])
    assert weights.values.sum() == pytest.approx(1)
    tables = {output.name: output.table for output in vote.outputs() if isinstance(output, gf.Table)}
    assert list(tables) == ["members", "member1-tuning", "member2-tuning"]
    assert tables["members"]["member"].to_pylist() == ["knn", "linear-svm"]


def test_members_get_the_keywords_and_the_form_of_genotypes_that_they_take():
    seen = []

    class Spy(Fixed):
        takes_genotypes = True

        def fit(self, X, y, groups, covariates):
            seen.append((X.dtype, set(groups), len(covariates) == len(X)))
            return super().fit(X, y)

    X = np.random.default_rng(0).integers(0, 3, (24, 5)).astype(np.int8)
    groups = np.arange(24) // 4
    stack = gf.create("stack", estimators=[Spy(), DecisionTreeClassifier(random_state=0)], cv=3, random_state=0)
    stack.fit(X, np.arange(24) % 2, groups=groups, covariates=np.ones((24, 1)))
    assert [(dtype, len(whole), rows) for dtype, whole, rows in seen] == [(np.int8, 4, True)] * 3 + [(np.int8, 6, True)]


def test_stacking_trusts_held_out_skill_and_not_memory(make_data):
    X, y = make_data(n=120, effect=1.2)
    members = [gf.create("knn", n_neighbors=1, cv=0), gf.create("shrunken-centroids", random_state=0)]
    stack = gf.create("stack", estimators=members, random_state=0).fit(X, y)
    assert stack.shares_[1] > 0.7
    assert stack.errors_[1] < stack.errors_[0]


def test_stacking_without_a_possible_fold_is_a_plain_mean(make_data):
    X, y = make_data()
    assert_array_equal(gf.create("stack").fit(X, y, groups=y).shares_, np.full(3, 1 / 3))


def test_shares_solve_the_constrained_problem():
    rng = np.random.default_rng(0)
    residuals = rng.normal(size=(40, 1)) * [1, 1, 1, 3] + rng.normal(size=(40, 4))
    least = (residuals**2).sum(axis=0).min()
    expected = minimize(
        lambda shares: ((residuals @ shares) ** 2).sum() / least + shares @ shares / 40,
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda shares: shares.sum() - 1},
        tol=1e-12,
    ).x
    assert_allclose(best_shares(residuals, 40), expected, atol=1e-5)
    assert best_shares(residuals, 40)[3] == 0


def test_one_refusal_is_enough():
    vote = gf.create("vote", estimators=[Fixed(), Fixed(refusal="too dim")]).fit(np.eye(2), [0, 1])
    assert vote.screen(np.eye(2)) == ["too dim", None]


@pytest.mark.parametrize(
    ("members", "message"),
    [([], "must be a list"), (["knn"], "Member 1"), ([Fixed(), Ridge()], "'Ridge' cannot predict classes")],
)
def test_bad_members_are_named(make_data, members, message):
    with pytest.raises(gf.GenoframeError, match=message):
        gf.create("mean", estimators=members).fit(*make_data())
