"""Trials as they are really laid out: other units at a site, replicated plots, reciprocal crosses and selfs."""

import numpy as np
import pytest
from designs import dataset, daughters, factorial, sites, two_traits

import genoframe as gf
from genoframe.model import combining_ability
from genoframe.stats.environment_scales import environment_scales
from genoframe_plugins.penalized import estimators

QUICK = {"folds": 3, "repeats": 1, "n_jobs": 1}
CROSSES = factorial()
PARENTS = {"parents": ("female", "male"), "n_jobs": 1}


def by_id(data, target="y", recipe="gblup", **settings):
    analysis = gf.analyze(recipe, data, target, folds=0, **settings)
    return analysis, analysis.breeding_values.sort_by("sample_id")


@pytest.mark.slow
@pytest.mark.parametrize("is_replicated", [True, False])
@pytest.mark.parametrize("factor", [0.1, 1000])
def test_another_unit_at_one_site_changes_no_breeding_value(factor, is_replicated):
    trial = sites([1, 1, 1], is_replicated=is_replicated)
    y = trial.records["y"] * np.where(np.array(trial.records["site"]) == "S01", factor, 1)
    plain, expected = by_id(trial.data, environment="site")
    analysis, found = by_id(dataset(trial.X, trial.ids, trial.records | {"y": y}), environment="site")
    for name in ("breeding_value", "observed"):
        # The factor is estimated, from as few as 40 records.
        assert np.std(found[name].to_numpy() - expected[name].to_numpy()) < 0.25
    assert [note.warning for note in analysis.notes if "another scale" in note.text and "S01" in note.text] == [True]
    assert not any("another scale" in note.text for note in plain.notes)


def test_noise_or_a_poor_season_is_no_other_scale():
    rng, codes = np.random.default_rng(0), np.arange(4).repeat(100)
    y = np.array([50, 50, 50, 10])[codes] + np.array([1, 1, 8, 1])[codes] * rng.normal(size=400)
    assert (environment_scales(y, codes) == 1).all()
    lodged = np.where(codes == 0, 1 + (np.arange(400) == 0), rng.integers(1, 10, 400))
    assert (environment_scales(lodged * 1.0, codes) == 1).all()


def test_a_site_with_a_narrow_spread_does_not_take_over():
    trial = sites([1, 1, 1])
    y = np.where(np.array(trial.records["site"]) == "S02", 50 + trial.records["y"] / 10, trial.records["y"])
    values = by_id(dataset(trial.X, trial.ids, trial.records | {"y": y}), environment="site")[1]["breeding_value"]
    # The average site shows 0.7 of each genetic value.
    assert np.std(values) > 0.4
    assert np.corrcoef(values, trial.value)[0, 1] > 0.85


def test_the_heritability_is_of_one_plot_where_a_site_has_several():
    trial = sites([1] * 8)
    records = trial.records | {"site": np.repeat(["north", "south"], 4 * 120)}
    records["y"] = records["y"] - 3 * np.arange(8).repeat(120)
    joined = gf.train("gblup", dataset(trial.X, trial.ids, records), "y", environment="site").pipeline.steps_[-1]
    apart = gf.train("gblup", trial.data, "y", environment="site").pipeline.steps_[-1]
    assert joined.heritability_ == pytest.approx(apart.heritability_, abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["gblup", "genomic"])
def test_those_with_records_have_their_exact_reliabilities(recipe):
    trial = sites([1, 1, 2], n_snps=400)
    exact = by_id(trial.data, recipe=gf.recipe("gblup", reliability="exact"), environment="site")[1]
    found = by_id(trial.data, recipe=recipe, environment="site")[1]
    assert found["reliability"].to_numpy() == pytest.approx(exact["reliability"].to_numpy(), abs=1e-3)


def test_so_they_have_for_several_traits():
    trial = two_traits()
    together = by_id(trial.data, ["a", "b"], environment="site")[1]["reliability_a"].to_numpy()
    alone = by_id(trial.data, "a", environment="site")[1]["reliability"].to_numpy()
    assert together == pytest.approx(alone, abs=0.08)


def test_a_proven_bull_has_an_exact_reliability_where_cows_are_genotyped_too():
    trial, rng = daughters(n_snps=300), np.random.default_rng(0)
    rows = np.arange(0, 200, 8)
    cows = (rng.binomial(1, trial.X[trial.sire[rows]] / 2) + rng.binomial(1, 0.5, (len(rows), 300))).astype(np.int8)
    data = dataset(np.r_[trial.X, cows], np.r_[trial.ids, np.array(trial.records["cow"])[rows]], trial.records)
    analysis, values = by_id(data, pedigree=trial.pedigree, environment="herd")
    assert len(values) == 40 + 300
    for table in (values, analysis.candidates.sort_by("sample_id")):
        proven, young = np.split(table["reliability"].to_numpy()[:40], [30])
        assert np.ptp(proven) < 0.15
        assert proven.min() > young.max() + 0.1


@pytest.mark.parametrize("other", [{"test_size": 0.3}, {"splitter": "k-fold"}])
def test_sparse_testing_is_not_dropped_for_other_splits(other):
    with pytest.raises(gf.GenoframeError, match="no use for 'sparse_testing'"):
        gf.evaluate("gblup", sites([1, 1], 30).data, "y", environment="site", sparse_testing=True, **other)


def with_crosses(females, males, y):
    more = {"female": females, "male": males, "y": y}
    return {name: np.r_[cells, more[name]] for name, cells in CROSSES.records.items()}


def untidy(kind):
    females, males, y = CROSSES.records.values()
    is_turned = np.random.default_rng(0).random(len(y)) < 0.5
    return {
        "some reciprocals": with_crosses(males[:5], females[:5], y[:5] + 0.1),
        "all reciprocals": with_crosses(males, females, y + 0.4 * np.sin(np.arange(len(y)))),
        "either way": {
            "female": np.where(is_turned, males, females),
            "male": np.where(is_turned, females, males),
            "y": y,
        },
        "selfs": with_crosses(CROSSES.ids[:3], CROSSES.ids[:3], [5.0, 4.0, 4.5]),
        "both roles": with_crosses(["F001", "F002"], ["F000", "F000"], [9.0, 10.0]),
    }[kind]


@pytest.mark.parametrize("kind", ["some reciprocals", "all reciprocals", "either way", "selfs", "both roles"])
def test_a_factorial_keeps_its_two_sides(kind):
    analysis = gf.analyze("gblup", dataset(CROSSES.X, CROSSES.ids, untidy(kind)), "y", folds=0, **PARENTS)
    truth = CROSSES.truth - CROSSES.truth.mean()
    general = analysis.combining_ability.lines.sort_by("line")["gca"].to_numpy()
    assert np.sqrt(np.mean((general - np.r_[truth.mean(axis=1), truth.mean(axis=0)]) ** 2)) < 0.2
    assert len(analysis.candidates) == 300 - len(CROSSES.tested)


def test_selfs_do_not_count_as_crosses_of_new_parents():
    records = with_crosses(CROSSES.ids, CROSSES.ids, 4 + np.sin(np.arange(35)))
    found = gf.evaluate("gblup", dataset(CROSSES.X, CROSSES.ids, records), "y", **PARENTS | QUICK)
    assert found.metrics["r_no_parent"] < found.metrics["r_two_parents"] < found.metrics["r"] - 0.1


def test_the_call_rate_of_hybrids_is_that_of_their_parents():
    X = CROSSES.X.copy()
    X[np.random.default_rng(0).random(X.shape) < 0.12] = gf.MISSING_CALL
    assert len(gf.train("gblup", dataset(X, CROSSES.ids, CROSSES.records), "y", **PARENTS).signature) > 45


def test_a_run_on_hybrids_keeps_its_verdict_and_its_rival(tmp_path):
    (tmp_path / "theirs.csv").write_text("feature_id,weight\nm001,1\nm002,-1\n")
    analysis = gf.analyze("gblup", CROSSES.data, "y", against=tmp_path / "theirs.csv", **PARENTS | QUICK)
    assert analysis.model.training_verdict == "signal"
    first, second = (CROSSES.crosses[CROSSES.tested, column] for column in (1, 2))
    expected = first / first.std() - second / second.std()
    assert np.corrcoef(analysis.against.rival.scores, expected)[0, 1] > 0.999


def test_a_parent_is_no_confounder_of_new_crosses():
    new = np.setdiff1d(np.arange(300), CROSSES.tested)
    records = {"female": CROSSES.ids[new // 15], "male": CROSSES.ids[20 + new % 15], "y": 10 + CROSSES.truth.flat[new]}
    model = gf.train("gblup", CROSSES.data, "y", **PARENTS)
    said = gf.validate(model, dataset(CROSSES.X, CROSSES.ids, records)).summary()["verdict"]
    assert "male'" not in " ".join(said["sentences"])


def test_the_heritability_of_hybrids_is_of_the_variance_that_they_show():
    step = gf.train("gblup", CROSSES.data, "y", **PARENTS).pipeline.steps_[-1]
    assert step.mean_heritability_ == pytest.approx(1 - step.noise_variance_ / CROSSES.records["y"].var(ddof=1))


def test_no_cross_is_predicted_twice(monkeypatch):
    predict, seen = combining_ability._predicted, []

    def counting(model, lines, pairs, parents):
        seen.extend(map(tuple, pairs.tolist()))
        return predict(model, lines, pairs, parents)

    whole = gf.analyze("gblup", CROSSES.data, "y", folds=0, **PARENTS).candidates
    monkeypatch.setattr(combining_ability, "MOST_CROSSES", 200)
    monkeypatch.setattr(combining_ability, "_predicted", counting)
    found = gf.analyze("gblup", CROSSES.data, "y", folds=0, **PARENTS).candidates
    assert len(seen) == len(set(seen))
    names = ["sample_id", "female", "male"]
    assert set(zip(*found.select(names).to_pydict().values(), strict=True)) < set(
        zip(*whole.select(names).to_pydict().values(), strict=True)
    )
    assert found["prediction"][:3].to_pylist() == pytest.approx(whole["prediction"][:3].to_pylist())


@pytest.mark.parametrize("n_sites", [1, 2])
def test_hybrids_have_dominance_in_each_of_several_traits(n_sites, tmp_path):
    records = {name: np.tile(cells, n_sites) for name, cells in CROSSES.records.items()}
    count, rng = len(records["y"]), np.random.default_rng(0)
    records["y"] = records["y"] + rng.normal(0, 0.2, count)
    records["z"] = 100 * (np.tile(CROSSES.crosses[CROSSES.tested, :9].sum(axis=1), n_sites) + rng.normal(size=count))
    records["z"][::5] = np.nan
    data = dataset(CROSSES.X, CROSSES.ids, records)
    together, alone = (gf.analyze("gblup", data, target, folds=0, **PARENTS) for target in (["z", "y"], "y"))
    found, expected = (one.combining_ability.crosses.sort_by("sample_id") for one in (together, alone))
    assert np.sqrt(np.mean((found["prediction_y"].to_numpy() - expected["prediction"].to_numpy()) ** 2)) < 0.1
    assert np.std(found["sca"]) > 0.1
    assert (together.model.pipeline.steps_[-1].heritability_errors_ < 0.3).all()
    together.model.save(tmp_path / "model.gfm")
    assert gf.load(tmp_path / "model.gfm").predict(data).equals(together.model.predict(data))


def test_the_slope_of_a_panel_comes_from_panels_of_its_size(monkeypatch):
    relaxed, sizes = estimators._relaxed, []

    def counting(whole, coef, folds):
        sizes.extend(np.count_nonzero(own) for _, own, _ in folds)
        return relaxed(whole, coef, folds)

    monkeypatch.setattr(estimators, "_relaxed", counting)
    trial = sites([1], count=300, n_snps=200)
    gf.create("lasso", max_features=10).fit(trial.X, trial.records["y"])
    assert 0 < min(sizes) <= max(sizes) <= 10


def test_a_filter_that_reads_the_records_is_no_mixed_model():
    trial, member = daughters(), gf.Pipeline([gf.create("genotype-filter"), gf.create("ridge")])
    stack = gf.Pipeline([gf.create("stack", estimators=[member, member])])
    with pytest.raises(gf.GenoframeError, match="need a mixed model"):
        gf.train(stack, trial.data, "y", pedigree=trial.pedigree, environment="herd")


@pytest.mark.parametrize("is_replicated", [True, False])
@pytest.mark.parametrize("factors", [[1, 0.001], [1, 0.1], [1, 1, 0.1, 0.1]])
def test_narrow_sites_do_not_take_over_where_they_are_half_of_all(factors, is_replicated):
    trial = sites([1] * len(factors), count=200, is_replicated=is_replicated, seed=5)
    codes = np.unique(trial.records["site"], return_inverse=True)[1]
    y = 50 + (trial.records["y"] - 50 - 3 * codes) * np.array(factors)[codes]
    data = dataset(trial.X, trial.ids, trial.records | {"y": y})
    values = gf.train("gblup", data, "y", environment="site").pipeline.predict(trial.X)
    # The average site shows about half of each genetic value. With the weight on the narrow one, this was 1,000.
    assert 1 < np.polyfit(values, trial.value, 1)[0] < 8
    assert np.corrcoef(values, trial.value)[0, 1] > 0.7


def test_the_markers_tell_that_one_of_two_sites_is_noisy():
    trial = sites([1, 3], count=200, seed=5)
    table = gf.train("gblup", trial.data, "y", environment="site").pipeline.steps_[-1].residual_variances_
    assert table["residual_variance"].to_pylist() == pytest.approx([1, 9], rel=0.4)
