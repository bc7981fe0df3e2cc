import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import genoframe as gf

pytestmark = pytest.mark.filterwarnings("error")

TWINS = ["knn", "elastic-net", "linear-svm", "radial-svm", "boosting", "neural-net"]
CLASSIFIERS = [*TWINS, "shrunken-centroids"]


def create(name, **parameters):
    if name.startswith("boosting"):
        pytest.importorskip("xgboost")
        parameters = {"n_estimators": [10, 40], **parameters}
    return gf.create(name, **{"random_state": 0, "cv": 3, **parameters})


@pytest.mark.slow
@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifiers_learn_and_call_the_likeliest_class(make_data, name, n_classes):
    (X, y), (new, truth) = (make_data(n_classes=n_classes, effect=2.5, signal=6, seed=seed) for seed in (0, 1))
    labels = np.array(["a", "b", "c"])
    model = create(name).fit(X.astype(np.float32), labels[y])
    assert model.score(new, labels[truth]) > 0.85
    assert_array_equal(model.predict(new), labels[model.predict_proba(new).argmax(axis=1)])
    assert_allclose(model.predict_proba(new[:1]), model.predict_proba(new)[:1])
    weights = gf.weigh(model, X.shape[1])
    assert weights.meaning == "equal" or weights.magnitudes.argmax() < 6
    chosen = np.argmin(model.tuning_["inner_loss"])
    assert all(model.tuning_[key][chosen] == value for key, value in model.best_params_.items())


@pytest.mark.parametrize("name", TWINS)
def test_regressors_learn(make_data, name):
    (X, y), (new, truth) = (make_data(n=100, p=5, n_classes=0, signal=2, seed=seed) for seed in (0, 1))
    assert create(f"{name}-regressor").fit(X, y).score(new, truth) > 0.45


@pytest.mark.slow
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_threads_change_nothing(make_data, name):
    X, y = make_data(n=40)
    one, three = (create(name, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert one.tuning_ == three.tuning_
    assert_array_equal(one.predict_proba(X), three.predict_proba(X))


@pytest.mark.slow
@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("y", [[0, 1], [0] * 7 + [1], [0, 0, 0, 1, 1, 2]])
@pytest.mark.parametrize("constant", [False, True])
def test_tiny_classes_and_constant_features(name, y, constant):
    X = np.random.default_rng(0).normal(size=(len(y), 10)) * (not constant)
    model = create(name).fit(X, y)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert list(model.outputs())


@pytest.mark.parametrize("name", ["knn", "linear-svm", "radial-svm"])
def test_groups_keep_replicates_from_making_noise_look_certain(make_data, name):
    groups, new = np.repeat(np.arange(30), 3), make_data(p=100, effect=0, seed=9)[0]
    leaky, honest = [], []
    for seed in range(4):
        X, y = make_data(n=30, p=100, effect=0, seed=seed)
        leaky.append(create(name).fit(X[groups], y[groups]))
        honest.append(create(name).fit(X[groups], y[groups], groups=groups))
    assert np.mean([min(model.tuning_["inner_loss"]) for model in leaky]) < 0.45
    assert np.mean([min(model.tuning_["inner_loss"]) for model in honest]) > 0.6
    assert np.mean([model.predict_proba(new).max(axis=1) for model in honest]) < 0.65


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_sample_weights_shift_the_probabilities(make_data, name):
    X, y = make_data(effect=0.3)
    plain, weighted = (create(name).fit(X, y, sample_weight=1 + extra * y).predict_proba(X) for extra in (0, 4))
    assert weighted[:, 1].mean() > plain[:, 1].mean() + 0.03


def test_samples_of_weight_zero_are_left_out(make_data):
    X, y = make_data()
    weighted = create("knn").fit(X, y, sample_weight=np.arange(60) < 40)
    assert_array_equal(weighted.predict_proba(X), create("knn").fit(X[:40], y[:40]).predict_proba(X))


def test_coefficients_give_the_calibrated_log_odds(make_data):
    X, y = make_data()
    model = create("linear-svm").fit(X, y)
    assert_allclose(expit(X @ model.coef_[0] + model.intercept_[0]), model.predict_proba(X)[:, 1])


def test_progress_reaches_the_end_and_numpy_is_left_alone(make_data):
    calls, before = [], np.random.get_state()[1:3]  # noqa: NPY002
    create("radial-svm", random_state=None).fit(*make_data(), progress=lambda *report: calls.append(report))
    assert calls[-1][1] == calls[-1][2]
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("knn", {"n_neighbors": 2.5}),
        ("knn", {"n_neighbors": []}),
        ("knn", {"cv": -1}),
        ("linear-svm", {"C": [1, 0]}),
        ("radial-svm", {"gamma": "scale"}),
        ("elastic-net", {"l1_ratio": 1.5}),
        ("neural-net", {"hidden_layers": [4, 0]}),
        ("shrunken-centroids", {"threshold": np.nan}),
        ("boosting", {"subsample": 0}),
    ],
)
def test_bad_parameters_are_named(make_data, name, parameters):
    with pytest.raises(gf.GenoframeError, match=next(iter(parameters))):
        create(name, **parameters).fit(*make_data())


def test_damaged_trees_are_refused(make_data):
    state = create("boosting").fit(*make_data()).get_state()
    state["children_"][1] = 0
    with pytest.raises(gf.GenoframeError, match="damaged"):
        create("boosting").set_state(state)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 6)), min_size=2, max_size=30))
def test_inner_folds_keep_groups_whole_and_train_on_every_class(samples):
    y, groups = np.array(samples).T
    for train, test in gf.inner_folds(y, groups, 5, 0):
        assert set(y[train]) == set(y)
        assert not set(groups[train]) & set(groups[test])
        assert sorted([*train, *test]) == list(range(len(y)))
