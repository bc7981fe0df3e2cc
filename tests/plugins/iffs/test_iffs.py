import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneGroupOut
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import genoframe as gf
from genoframe_plugins.iffs.cv_scores import LdaScorer, Rule
from genoframe_plugins.shared.candidates import Budget
from reference import iffs as reference


def awkward(name, seed=0):
    rng = np.random.default_rng(seed)
    y = (np.arange(37) % 3 == 0).astype(int)
    X = rng.normal(size=(37, 19)) + rng.normal(size=(37, 1)) + y[:, None] * rng.uniform(0, 1.2, 19)
    if name == "constant and repeated":
        X[:, 0], X[:, 5], X[:, 17], X[:, 18] = 0.1, X[:, 2], 3 - 2 * X[:, 2], 0
    elif name == "ties":
        X = X.round()
    elif name == "far from zero":
        X = X * 1e-3 + 1e4
    elif name == "float32":
        X = X.astype(np.float32)
    elif name.startswith("p="):
        X = X[:, : int(name[2:])]
    return X, y


CASES = ["plain", "constant and repeated", "ties", "far from zero", "float32", "p=1", "p=2", "p=3"]


@pytest.mark.parametrize("shrinkage", [0.0, 0.6])
@pytest.mark.parametrize("case", CASES)
def test_scan_gives_each_candidate_the_errors_and_reliability_of_a_refit(case, shrinkage):
    X, y = awkward(case)
    splits, budget = gf.kfold(y, None, 8, 1), Budget(X, None, None)
    scorer = LdaScorer(X, y, splits, Rule("linear", 10, 0.05, len(y)), shrinkage, budget, gf.Threads(1))
    for subset in [(), (1,), (2, 1), (4, 2, 9)]:
        if max(subset, default=0) < X.shape[1] and (candidates := budget(subset)).any():
            expected = [
                reference.errors_and_reliability(X.astype(float), y, (*subset, new), splits, shrinkage)
                for new in np.flatnonzero(candidates)
            ]
            (found,) = scorer.measure([(subset, candidates)])
            np.testing.assert_allclose(found.T, np.c_[np.flatnonzero(candidates), expected], 1e-5, 1e-7)


@pytest.mark.parametrize("shrinkage", [0.0, 0.6])
@pytest.mark.parametrize("case", ["plain", "collinear", "markers", "outliers", "separable", "one rare class"])
def test_the_screen_keeps_every_candidate_with_the_fewest_errors(case, shrinkage):
    rng = np.random.default_rng(3)
    y = (np.arange(60) % (12 if case == "one rare class" else 2) == 0).astype(int)
    X = rng.normal(size=(60, 1500)) + y[:, None] * rng.exponential(1 if case == "separable" else 0.2, 1500)
    if case == "collinear":
        X = X[:, np.arange(1500) % 50] + 10.0 ** rng.uniform(-9, 0, 1500) * rng.normal(size=X.shape)
    elif case == "markers":
        X = X.round().clip(0, 2)
    elif case == "outliers":
        X *= np.exp(3 * rng.normal(size=X.shape))
    splits, budget = gf.kfold(y, None, 5, 0), Budget(X, None, None)
    problems = [(subset, budget(subset)) for subset in (tuple(range(0, 25 * k, 25)) for k in (0, 1, 2, 3, 4, 7, 33))]
    with gf.Threads(2) as threads:
        screened, whole = (
            LdaScorer(X, y, splits, Rule(name, 10, 0.05, 60), shrinkage, budget, threads).measure(problems)
            for name in ("lexicographic", "linear")
        )
    for some, every in zip(screened, whole, strict=True):
        fewest = every[1].min()
        np.testing.assert_array_equal(some[:, some[1] <= fewest], every[:, every[1] == fewest])


@pytest.mark.parametrize("criterion", ["shrunken", "lexicographic", "linear"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("row", [0, 20])
def test_a_value_that_is_not_finite_is_refused(criterion, value, row):
    X, y = awkward("plain")
    X[row, -1] = value
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        gf.create("iffs", criterion=criterion).fit(X, y)


@pytest.mark.slow
@pytest.mark.parametrize("criterion", ["shrunken", "lexicographic", "exponential", "linear"])
@pytest.mark.parametrize("case", CASES)
def test_search_sets_the_records_of_the_slow_search(case, criterion):
    X, y = awkward(case, seed=1)
    exact, splits = X.astype(float), gf.kfold(y, None, 3, 1)

    def score(subset):
        if criterion == "shrunken":
            return 0, reference.shrunken_score(exact, y, subset, 0.3)
        return reference.rule_score(criterion, *reference.errors_and_reliability(exact, y, subset, splits, 0.3), len(y))

    expected = reference.search(score, np.flatnonzero((X[0] != X).any(axis=0)), 4)
    found = gf.create("iffs", max_features=4, criterion=criterion, shrinkage=0.3, cv=splits).fit(X, y)
    np.testing.assert_allclose(found.scores_ * [-1, 1], [value for value, _ in expected], 1e-6)
    assert found.subsets_ == [sorted(subset) for _, subset in expected]


def test_several_classes_use_every_contrast():
    X, _ = awkward("plain")
    y = np.arange(len(X)) % 4
    expected = reference.search(lambda subset: (0, reference.shrunken_score(X, y, subset, 0.8)), range(19), 3)
    assert gf.create("iffs", max_features=3).fit(X, y).subsets_ == [sorted(subset) for _, subset in expected]


def test_floating_finds_a_pair_that_forward_selection_misses():
    rng = np.random.default_rng(0)
    y, noise = np.arange(200) % 2, 4 * rng.normal(size=200)
    X = np.c_[rng.normal(size=200) + 1.5 * y, noise + 2 * y, noise + 0.2 * rng.normal(size=200)]
    plain, floating = (gf.create("iffs", max_features=2, shrinkage=0, floating=on).fit(X, y) for on in (False, True))
    assert 0 in plain.subsets_[1]
    assert floating.subsets_[1] == [1, 2]


@pytest.mark.parametrize("criterion", ["lexicographic", "linear"])
def test_many_tiles_and_threads_change_nothing(criterion):
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(50, 700)), np.arange(50) % 2
    splits = gf.kfold(y, None, 5, 0)
    fits = [gf.create("iffs", max_features=4, criterion=criterion, cv=splits, n_jobs=n).fit(X, y) for n in (1, 3)]
    assert fits[0].subsets_ == fits[1].subsets_
    first = fits[0].subsets_[0]
    scores = [reference.errors_and_reliability(X[:, [j]], y, [0], splits, 0) for j in range(700)]
    assert first == [max(range(700), key=lambda j: reference.rule_score(criterion, *scores[j], 50))]


def test_scikit_learns_lda_through_the_general_path_selects_as_the_kernel_does():
    X, y = awkward("plain")
    X, y = np.vstack([X[y == 0][:12], X[y == 1][:12]])[:, :7], np.repeat([0, 1], 12)
    options = {"max_features": 2, "criterion": "lexicographic", "cv": gf.kfold(y, None, 3, 0)}
    slow = gf.create("iffs", estimator=LinearDiscriminantAnalysis(), **options).fit(X, y)
    fast = gf.create("iffs", **options).fit(X, y)
    assert slow.subsets_ == fast.subsets_
    np.testing.assert_allclose(slow.scores_, fast.scores_, 1e-4)


def test_a_classifier_that_is_not_linear_finds_what_lda_cannot():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 4))
    selector = gf.create("iffs", max_features=1, estimator=KNeighborsClassifier(), cv=3, random_state=0)
    assert selector.fit(X, np.abs(X[:, 2]) > 0.7).subsets_ == [[2]]


def test_genes_inside_metagenes_count_against_the_budget():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = rng.normal(size=(60, 40)) + 1.5 * y[:, None]
    sizes = [
        gf.Pipeline([gf.create("treelets"), gf.create("iffs", max_features=3, max_genes=limit), gf.create("lda")])
        .fit(X, y)
        .weigh()
        .used.sum()
        for limit in (7, None)
    ]
    assert 3 < sizes[0] <= 7 < sizes[1]


def test_it_is_tuned_by_grid_search():
    X, y = awkward("plain")
    search = GridSearchCV(make_pipeline(gf.create("iffs"), gf.create("lda")), {"iffs__max_features": [1, 3]}, cv=3)
    assert search.fit(X, y).best_score_ > 0.6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "lexical"}, "lexicographic"),
        ({"max_features": 0}, "at least 1"),
        ({"shrinkage": 2}, "at most 1"),
        ({"criterion": "linear", "cv": list(KFold(3).split(range(37)))}, "group on both sides"),
    ],
)
def test_mistakes_are_named(options, message):
    X, y = awkward("plain")
    with pytest.raises(gf.GenoframeError, match=message):
        gf.create("iffs", **options).fit(X, y, groups=np.arange(len(y)) % 5)


def test_groups_for_a_splitter_may_be_a_list():
    X, y = awkward("plain")
    selector, groups = gf.create("iffs", max_features=2, criterion="linear", cv=LeaveOneGroupOut()), np.arange(37) % 4
    assert selector.fit(X, y, groups=groups.tolist()).subsets_ == selector.fit(X, y, groups=groups).subsets_
