import numpy as np
import pytest
from scipy.stats import linregress
from sklearn import metrics
from sklearn.dummy import DummyRegressor

import genoframe as gf
from genoframe.stats.number_metrics import SLOPE
from genoframe.stats.permutation import donors
from genoframe.stats.stability import Stability
from genoframe.testing import simulate_expression
from support import with_columns

QUICK = gf.Pipeline([gf.create("iffs", max_features=3, floating=False), gf.create("lda")], "quick")


def by_repeat(result):
    table = result.predictions.to_pandas()
    return [rows for _, rows in table.groupby("repeat")]


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [2, 3])
def test_class_metrics_are_scikit_learns_averaged_over_repeats(n_classes):
    result = gf.evaluate(
        QUICK, simulate_expression(n_classes=n_classes, effect=0.7), "label", repeats=2, group="sample_id"
    )
    expected = []
    for rows in by_repeat(result):
        truth, calls, chances = rows["observed"], rows["prediction"], rows.filter(like="probability_").to_numpy()
        expected.append(
            [
                metrics.matthews_corrcoef(truth, calls),
                metrics.balanced_accuracy_score(truth, calls),
                metrics.accuracy_score(truth, calls),
                metrics.roc_auc_score(truth, chances[:, 1] if n_classes == 2 else chances, multi_class="ovr"),
                metrics.brier_score_loss(truth, chances, scale_by_half=True),
            ]
        )
    names = ["mcc", "balanced_accuracy", "accuracy", "auc", "brier"]
    np.testing.assert_allclose([result.metrics[name] for name in names], np.mean(expected, axis=0))
    everything = result.predictions.to_pydict()
    np.testing.assert_allclose(
        result.confusion * 2, metrics.confusion_matrix(everything["observed"], everything["prediction"])
    )
    assert all(low <= result.metrics[name] <= high for name, (low, high) in result.intervals.items())


def test_number_metrics_are_the_textbook_ones():
    result = gf.evaluate("signature", simulate_expression(), "value", repeats=1)
    (rows,) = by_repeat(result)
    pair = rows["observed"], rows["prediction"]
    means = {fold: rows["observed"][rows["fold"] != fold].mean() for fold in set(rows["fold"])}
    line = linregress(rows["prediction"] - rows["fold"].map(means), rows["observed"])
    expected = [line.rvalue, metrics.r2_score(*pair), metrics.root_mean_squared_error(*pair), line.slope]
    assert result.metrics == pytest.approx(dict(zip(["r", "r2", "rmse", "slope"], expected, strict=True)))


def test_a_fold_that_shrinks_to_nearly_nothing_leaves_the_slope_open():
    rng, rows = np.random.default_rng(0), np.arange(100)
    scores = rng.normal(size=100)
    y, limits = scores + rng.normal(size=100), []
    for shrinkage in (1, 0.01):
        shrunk = np.where(rows % 5 == 0, shrinkage, 1) * scores
        limits.append(SLOPE.widen([gf.HeldOut(rows, y, gf.Prediction(shrunk), np.ones(100), rows % 5)], 0.7, 1.3))
    assert limits[0] == pytest.approx((0.7, 1.3), abs=0.1)
    assert limits[1][1] > 50


def test_a_perfect_score_still_has_an_interval():
    data = simulate_expression()
    data.X[:, 0] += 20 * (np.array(data.samples["label"].to_pylist()) == "A")
    result = gf.evaluate(QUICK, data, "label", repeats=1)
    assert result.metrics["mcc"] == 1
    assert 0.6 < result.intervals["mcc"][0] < 0.95


@pytest.mark.slow
@pytest.mark.parametrize("design", [{"folds": 4}, {"test_size": 0.25}, {"split_column": "split"}])
def test_no_group_crosses_a_split(design):
    result = gf.evaluate(QUICK, simulate_expression(), "label", group="patient", repeats=2, **design)
    for fold in result.folds:
        assert len(fold.test) == 12
        assert not {int(name[1:]) // 2 for name in fold.train} & {int(name[1:]) // 2 for name in fold.test}


def test_a_split_column_that_tears_a_group_is_refused():
    data = with_columns(simulate_expression(), fold=np.arange(48) % 3)
    assert len(gf.evaluate(QUICK, data, "label", split_column="fold").folds) == 3
    with pytest.raises(gf.GenoframeError, match="both sides"):
        gf.evaluate(QUICK, data, "label", split_column="fold", group="patient")


@pytest.mark.slow
def test_a_repeat_of_a_test_sample_is_withheld_from_training():
    data = simulate_expression()
    data.X[5] = data.X[0]
    (fold,) = gf.evaluate(QUICK, data, "label", split_column="split").folds
    assert "s0000" in fold.test
    assert "s0005" not in fold.train


@pytest.mark.parametrize("labels", [["rare"] + ["common"] * 47, ["x", "y", "y", *["a", "b", "c"] * 15]])
def test_tiny_classes_are_handled_and_reported(labels):
    result = gf.evaluate("signature", with_columns(simulate_expression(), label=labels), "label", repeats=1)
    assert len(result.predictions) == 48
    assert "(1)" in result.notes[-1].text


def test_the_order_of_the_file_changes_nothing_and_the_seed_does():
    data = simulate_expression(effect=0.5)
    turned = data.take(np.arange(48)[::-1], np.arange(40)[::-1])
    first, second, third = (
        gf.evaluate("signature", version, "label", repeats=1, seed=seed)
        for version, seed in ((data, 0), (turned, 0), (data, 1))
    )
    assert first.predictions.equals(second.predictions)
    assert first.intervals == second.intervals
    assert not first.predictions.equals(third.predictions)


@pytest.mark.slow
def test_shuffled_labels_score_at_chance_even_with_every_sample_entered_twice():
    scores = []
    for seed in range(6):
        data = simulate_expression(30, 200, effect=0, seed=seed)
        doubled = {"sample_id": [f"id{index}" for index in range(60)], "label": data.samples["label"].to_pylist() * 2}
        result = gf.evaluate("signature", gf.Dataset(np.vstack([data.X, data.X]), doubled), "label", repeats=1)
        assert len(result.study.repeated_ids) == 30
        scores.append(result.metrics["mcc"])
    assert np.mean(scores) < 0.2


@pytest.mark.slow
def test_a_permutation_p_value_is_never_zero():
    data = simulate_expression()
    patients = [f"{label}{index % 6}" for index, label in enumerate(data.samples["label"].to_pylist())]
    result = gf.evaluate(
        QUICK, with_columns(data, patient=patients), "label", group="patient", repeats=1, permutations=9
    )
    assert result.permutation.p_value == 0.1


def test_permutations_move_whole_groups_and_stay_in_their_batch():
    groups, rng = np.repeat(np.arange(8), [1, 2, 3, 4, 1, 2, 3, 4]), np.random.default_rng(0)
    y, batch = groups % 2, groups // 4
    outcomes = [y[donors(y, groups, batch, rng)] for _ in range(30)]
    for outcome in outcomes:
        labels = [set(outcome[groups == group]) for group in range(8)]
        assert sorted(map(tuple, labels[:4])) == sorted(map(tuple, labels[4:])) == [(0,), (0,), (1,), (1,)]
    assert len({tuple(outcome) for outcome in outcomes}) > 10
    pairs = np.arange(12) // 2
    assert (donors(np.arange(12) % 2, pairs, None, rng) % 2).reshape(6, 2).sum(axis=1).tolist() == [1] * 6


def test_nogueiras_index():
    assert Stability.of([np.array([0, 1])] * 3, 10).index == 1
    # Frequencies 1, 1/2, 1/2, 0: the mean unbiased variance is 1/4, and so is that of random halves.
    assert Stability.of([np.array([0, 1]), np.array([0, 2])], 4).index == 0
    assert Stability.of([np.arange(4)] * 2, 4).index is None


@pytest.mark.slow
def test_baselines_and_wrong_samples():
    data = simulate_expression(60, effect=3)
    labels, values = data.samples["label"].to_pylist(), np.array(data.samples["value"])
    labels[values.argmax()] = "A"
    data = with_columns(data, label=labels, site=labels)
    result = gf.evaluate(QUICK, data, "label", batch="site", covariates="age", repeats=3)
    scores = {name: baseline.metrics["mcc"] for name, baseline in result.baselines.items()}
    assert (scores["no information"], scores["batch alone"]) == (0, 1)
    assert scores["covariates alone"] < 0.4
    assert np.median(result.random_sets) < result.metrics["auc"]
    assert data.sample_ids[values.argmax()] in result.always_wrong["sample_id"].to_pylist()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fold": 3}, "'folds'"),
        ({"folds": 1}, "2 or more"),
        ({"seed": None}, "whole number"),
        ({"group": np.arange(48)}, "name of a sample column"),
        ({"group": "patients"}, "'patient'"),
        ({"positive": "Z"}, "A, B"),
    ],
)
def test_a_wrong_setting_gets_the_remedy(settings, message):
    with pytest.raises(gf.GenoframeError, match=message):
        gf.evaluate(QUICK, simulate_expression(), "label", **settings)


@pytest.mark.slow
def test_differences_between_held_out_sites_do_not_turn_r_negative():
    data, sites = simulate_expression(90), np.arange(90) % 3
    data = with_columns(data, site=sites, value=data.samples["value"].to_numpy() + 3 * sites)
    assert gf.evaluate("ridge", data, "value", group="site").metrics["r"] > 0.1


@pytest.mark.parametrize("folds", [10, 48])
@pytest.mark.parametrize("strategy", [{"strategy": "constant", "constant": 0}, {"strategy": "median"}, {}])
def test_a_constant_is_not_flattered_whether_or_not_it_follows_the_training_mean(strategy, folds):
    result = gf.evaluate(DummyRegressor(**strategy), simulate_expression(), "value", folds=folds, repeats=1)
    assert result.metrics["r"] < 0.1


def test_only_the_test_values_of_a_split_column_are_tested():
    data = with_columns(simulate_expression(), part=["train_set", "train_set", "Test set", "excluded"] * 12)
    (fold,) = gf.evaluate(QUICK, data, "label", split_column="part").folds
    assert (len(fold.train), len(fold.test)) == (24, 12)


@pytest.mark.parametrize("effect", [0, 1])
def test_partial_r_is_the_correlation_within_the_levels_of_a_covariate(effect):
    rng = np.random.default_rng(0)
    X, male = rng.normal(size=(300, 20)), np.arange(300) % 2 == 0
    y = 10 * male + effect * X[:, 0] + rng.normal(size=300)
    data = with_columns(gf.Dataset(X), weight=y, sex=np.where(male, "M", "F"))
    result = gf.evaluate(gf.create("ridge"), data, "weight", covariates="sex", repeats=1)
    estimate, low, high = result.partial_r
    assert result.metrics["r"] > 0.95
    assert low < effect * np.sqrt(0.5) < high < low + 0.37
    if effect:
        (rows,) = by_repeat(result)
        within = [part["observed"].corr(part["prediction"]) for _, part in rows.groupby(rows["observed"] > 5)]
        assert estimate == pytest.approx(np.mean(within), abs=0.02)
    assert gf.evaluate(gf.create("ridge"), data, "weight", repeats=1).partial_r is None


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gblup", "knn-regressor"])
def test_partial_r_of_noise_is_near_zero_whether_or_not_covariates_are_shrunk(name):
    rng = np.random.default_rng(0)
    herd = np.arange(200) % 40
    y = rng.normal(size=40)[herd] + rng.normal(size=200)
    data = with_columns(gf.Dataset(rng.integers(0, 3, (200, 100))), weight=y, herd=[f"herd{code}" for code in herd])
    _, low, high = gf.evaluate(gf.create(name), data, "weight", covariates="herd", repeats=2).partial_r
    assert -0.4 < low < 0 < high < 0.4
