"""Designs in which a plain analysis gives a confident wrong answer."""

import numpy as np
import pytest
from breeding import genetic_values, genotyped, herd, output

import genoframe as gf
from support import judged

ANIMALS = herd(3, 60, 300)


def replicated(error):
    rng, (line, site, block) = np.random.default_rng(0), np.indices((180, 3, 3)).reshape(3, -1)
    y = ANIMALS.value[line] + 0.7 * rng.normal(size=(180, 3))[line, site] + error * rng.normal(size=len(line))
    return gf.read(
        genotyped(ANIMALS), records={"line": ANIMALS.ids[line], "site": site.astype(str), "block": block, "y": y + site}
    )


@pytest.mark.slow
@pytest.mark.parametrize(("error", "random"), [(0.5, ()), (0, ()), (0.5, ("site:block",))])
def test_what_replicates_share_is_not_taken_for_an_interaction_of_the_markers(error, random):
    model = gf.train("gblup", replicated(error), "y", environment="site", random=random)
    variances = dict(zip(*output(model, "interaction").select([0, 1]).to_pydict().values(), strict=True))
    common = variances["common to all environments"]
    assert variances["genotype by environment"] < 0.25 * common
    assert sum(variances.values()) - common == pytest.approx(0.49 + error**2, abs=0.2)


def test_a_strong_covariate_gives_a_disease_no_heritability():
    rng = np.random.default_rng(0)
    sex = rng.integers(2, size=180)
    y = (rng.random(180) < 0.1 + 0.8 * sex) * 1.0
    assert gf.create("gblup").fit(ANIMALS.X, y, covariates=sex[:, None] * 1.0).liability_heritability_ < 0.5


def test_a_trend_in_time_is_no_signal():
    animals = herd(5, 60, 300, n_sires=2)
    y = 3 * animals.year + np.random.default_rng(0).normal(size=300)
    found = judged(genotyped(animals, y=y, born=animals.year), "gblup", forward="born")
    assert found["verdict"]["status"] != "signal"


def test_breeding_values_of_several_traits_are_ranked_net_of_covariates():
    rng, sex = np.random.default_rng(0), np.arange(180) % 2
    values = {"a": ANIMALS.value, "b": genetic_values(ANIMALS.X, rng)}
    traits = {name: value + 6 * sex + rng.normal(size=180) for name, value in values.items()}
    data = genotyped(ANIMALS, sex=sex, **traits)
    table = gf.analyze("gblup", data, ["a", "b"], covariates="sex", index=[1, 1], folds=0).breeding_values
    rows = np.searchsorted(ANIMALS.ids, table["sample_id"].to_pylist())
    assert 0.25 < sex[rows[:50]].mean() < 0.75
    assert np.corrcoef(table["index"], sum(values.values())[rows])[0, 1] > 0.6
