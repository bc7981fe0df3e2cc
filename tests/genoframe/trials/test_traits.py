import numpy as np
import pytest
from breeding import genetic_values, genotyped, herd, output, trial

import genoframe as gf

ANIMALS, RNG = herd(3, 60, 200), np.random.default_rng(0)
COSTLY = 0.9 * ANIMALS.value + 0.436 * genetic_values(ANIMALS.X, RNG)
COLUMNS = {
    "cheap": ANIMALS.value + 0.5 * RNG.normal(size=180),
    "costly": np.where(np.arange(180) % 4, np.nan, 100 + 10 * (COSTLY + RNG.normal(size=180))),
}
DATA = genotyped(ANIMALS, **COLUMNS)


def test_a_trait_that_few_have_borrows_from_one_that_all_have():
    together, alone = gf.train("genomic", DATA, ["cheap", "costly"]), gf.train("gblup", DATA, "costly")
    values = together.predict(DATA)["prediction_costly"], alone.predict(DATA)["prediction"]
    joint, single = (np.corrcoef(one, COSTLY)[0, 1] for one in values)
    assert joint > single + 0.1
    (row,) = output(together, "correlations").to_pylist()
    assert abs(row["genetic"] - 0.9) < 2 * row["genetic_error"] + 0.1


@pytest.mark.parametrize("index", ["cheap=2, costly=-0.1", {"costly": -0.1, "cheap": 2}, [2, -0.1]])
def test_the_prediction_is_the_index(index):
    table = gf.train("gblup", DATA, ["cheap", "costly"], index=index).predict(DATA)
    merit = 2 * table["prediction_cheap"].to_numpy() - 0.1 * table["prediction_costly"].to_numpy()
    assert np.ptp(table["prediction"].to_numpy() - merit) < 1e-9


def test_what_cannot_be_done_is_said():
    for recipe, target, more, message in (
        ("gblup", ["cheap", "costly"], {"index": "cheep=1"}, "not one of the targets"),
        ("gblup", ["cheap", "cheap"], {}, "twice"),
        ("gblup", "cheap", {"index": "cheap=1"}, "once for each"),
        ("ridge", ["cheap", "costly"], {}, "cannot predict"),
    ):
        with pytest.raises(gf.GenoframeError, match=message):
            gf.train(recipe, DATA, target, **more)


def test_each_trait_is_scored_on_those_who_have_it():
    found = gf.evaluate("gblup", DATA, ["cheap", "costly"], repeats=1, n_jobs=1, group="sample_id")
    table = found.predictions.drop_null()
    errors = table["observed_costly"].to_numpy() - table["prediction_costly"].to_numpy()
    assert len(errors) == 45
    assert found.metrics["rmse_costly"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert found.metrics["r"] == pytest.approx((found.metrics["r_cheap"] + found.metrics["r_costly"]) / 2)


@pytest.mark.slow
def test_with_records_families_and_a_pedigree(tmp_path):
    plots = trial(ANIMALS, share=0.5)
    plots["other"] = np.where(
        plots["block"] < 3, np.nan, -plots["truth"] + plots["age"] + np.cos(np.arange(len(plots["y"])))
    )
    data = gf.read(genotyped(ANIMALS, slice(None, None, 2)), records=plots)
    settings = {"environment": "site", "covariates": "age", "within": "family", "pedigree": ANIMALS.pedigree}
    found = gf.analyze("gblup", data, ["y", "other"], repeats=1, permutations=1, n_jobs=1, **settings)
    found.write(tmp_path)
    assert output(found.model, "correlations")["genetic"][0].as_py() < -0.6
    assert found.evaluation.metrics["rmse_y"] < 2
    assert {"r_within_y", "r_within_other"} <= found.evaluation.metrics.keys()
    table = found.breeding_values.sort_by("sample_id")
    assert np.corrcoef(table["breeding_value_y"].to_numpy()[1::2], ANIMALS.value[1::2])[0, 1] > 0.6
