import importlib.util
import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import genoframe as gf
from genoframe.stats.heterogeneity import Estimate, holm, p_of_difference
from support import followed, population, with_columns

SEX = ["F", "M"] * 100


@pytest.fixture(scope="module")
def model():
    return gf.train("signature", population(80, 1.5, 0), "label")


def test_two_estimates_get_welchs_t_test():
    from scipy.stats import ttest_ind

    rng = np.random.default_rng(0)
    parts = rng.normal(size=8), rng.normal(1, 3, 15)
    found = p_of_difference([Estimate(one.mean(), one.var(ddof=1) / len(one), len(one) - 1) for one in parts])
    assert found == pytest.approx(ttest_ind(*parts, equal_var=False).pvalue)
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_the_figures_follow_from_the_predictions(model):
    check = gf.validate(model, with_columns(population(120, 1.2, 1), sex=SEX[:120]), subgroup="sex")
    women = check.predictions.to_pydict()
    is_case, chances = np.array(women["observed"][::2]) == "case", np.array(women["probability_case"][::2])
    found = check.summary()["subgroups"]["sex"]
    expected = {
        "auc": roc_auc_score(is_case, chances),
        "sensitivity": np.mean(np.array(women["prediction"][::2])[is_case] == "case"),
        "calibration": is_case.mean() - chances.mean(),
    }
    assert {name: found["levels"]["F"]["metrics"][name] for name in expected} == pytest.approx(expected)
    assert found["p_values"].keys() == {"auc", "sensitivity", "specificity", "calibration"}
    assert found["p_value"] > 0.05


def test_a_model_that_fails_in_one_subgroup_is_found_out(model):
    X = np.where((np.arange(160) % 2)[:, None], population(160, 0, 2).X, population(160, 1.5, 1).X)
    found = gf.validate(model, with_columns(population(160, 0, 1), X, sex=SEX[:160]), subgroup="sex").subgroups["sex"]
    assert found.p_values["auc"] < 0.01
    assert found.p_values["specificity"] > 0.05


def test_tiny_empty_and_one_class_subgroups_are_shown_and_not_tested(model):
    site = ["cases only"] * 8 + ["alone", None, None] + ["main"] * 49
    check = gf.validate(model, with_columns(population(60, 1.5, 1), site=site), subgroup="site")
    found = check.subgroups["site"]
    assert {name: one.n_samples for name, one in found.levels.items()} == {
        "alone": 1,
        "cases only": 8,
        "main": 49,
        "(no value)": 2,
    }
    assert "auc" not in found.levels["cases only"].figures
    assert found.p_values.keys() == {"sensitivity"}
    assert check.figures["subgroups-site"].svg()


@pytest.mark.parametrize(("values", "message"), [(["F"] * 40, "do not differ"), (list(range(40)), "too many")])
def test_a_column_that_makes_no_subgroups_is_refused_before_fitting(values, message):
    with pytest.raises(gf.GenoframeError, match=message):
        gf.analyze("signature", with_columns(population(40, 1, 0), age=values), "label", subgroup="age")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "keywords", "tested"),
    [
        (population(60, 2, 0, number=True), {"target": "label"}, {"r", "calibration"}),
        (followed(80, 1, 0), {"target": "time", "event": "event"}, {"c_index", "calibration"}),
        (
            with_columns(population(60, 1, 0), grade=list("aabbcc") * 10),
            {"target": "grade"},
            {"auc", "calibration_a", "calibration_b", "calibration_c"},
        ),
    ],
    ids=["number", "survival", "classes"],
)
def test_every_outcome_has_subgroups_and_keeps_its_verdict(data, keywords, tested, tmp_path):
    data = with_columns(data, sex=SEX[: data.shape[0]])
    analysis = gf.analyze("ridge", data, repeats=2, n_jobs=1, subgroup="sex", **keywords)
    analysis.write(tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["subgroups"]["sex"]["p_values"].keys() == tested
    assert "in each subgroup" in (tmp_path / "report.html").read_text()
    assert summary["verdict"] == gf.analyze("ridge", data, repeats=2, n_jobs=1, **keywords).summary()["verdict"]


@pytest.mark.slow
@pytest.mark.parametrize("design", ["one small", "one of one class", "5 replicates each", "number, replicates"])
def test_the_error_rate_holds(design, n_simulations):
    spec = importlib.util.spec_from_file_location("subgroups", Path(__file__).parents[3] / "benchmarks/subgroups.py")
    spec.loader.exec_module(benchmark := importlib.util.module_from_spec(spec))
    rng = np.random.default_rng(100)
    p_values = [benchmark.p_values(rng, *benchmark.DESIGNS[design])[0] for _ in range(n_simulations)]
    assert np.mean(np.array(p_values) < 0.05) <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / n_simulations)
