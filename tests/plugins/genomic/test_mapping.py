"""Mapping under family structure."""

import shutil
import subprocess

import numpy as np
import pytest
from bed_reader import to_bed
from breeding import genotyped, herd, output

import genoframe as gf
from reference import mixed_model


def test_the_scan_is_the_wald_test_of_each_snp_without_its_chromosome():
    animals, rng = herd(2, 40, 100), np.random.default_rng(0)
    age = rng.normal(size=80)
    # Each chromosome is dealt out anew, so there is no structure, for which the reference has no effect.
    X = np.hstack([rng.permutation(one) for one in np.hsplit(animals.X, 5)])
    y = X @ rng.normal(0, 0.15, 100) + 1.2 * X[:, 5] + age + rng.normal(size=80)
    X[:, 9] = 1
    found = gf.create("gblup", scan=True).fit(X, y, covariates=age, features=animals.features).scan_
    Z, fixed = X[:, 20:] - X[:, 20:].mean(axis=0), np.c_[np.ones(80), age]
    for snp in (5, 6):
        expected = mixed_model.wald_test(X[:, snp], Z @ Z.T / 100, fixed, y)
        np.testing.assert_allclose([found["effects"][snp], found["errors"][snp]], expected, rtol=0.01)
    assert np.flatnonzero(np.isnan(found["p_values"])).tolist() == [9]


@pytest.mark.skipif(not shutil.which("gemma"), reason="gemma is not on PATH")
def test_the_scan_agrees_with_gemma(tmp_path):
    animals, rng = herd(3), np.random.default_rng(0)
    y = animals.value + animals.X[:, 5] + rng.normal(size=180)
    for name, snps in (("own", slice(60)), ("rest", slice(60, None))):
        to_bed(tmp_path / f"{name}.bed", animals.X[:, snps].copy(), {"pheno": y.astype(str)})
    for more in (["rest", "-gk", "1"], ["own", "-lmm", "1", "-k", "output/result.cXX.txt"]):
        subprocess.run(["gemma", "-bfile", *more], cwd=tmp_path, check=True, capture_output=True)
    theirs = gf.read_table(tmp_path / "output/result.assoc.txt")
    ours = gf.create("gblup", scan=True).fit(animals.X, y, features=animals.features).scan_["p_values"][:60]
    # GEMMA fits the variance ratio again for each SNP.
    np.testing.assert_allclose(np.log10(ours), np.log10(theirs["p_wald"]), atol=0.15)


def best_block(animals, y):
    model = gf.train(gf.recipe("block-regression", sweeps=1000), genotyped(animals, y=y), "y", n_jobs=2)
    return max(model.pipeline.steps_[-1].blocks_.to_pylist(), key=lambda block: block["probability"], default=None)


@pytest.mark.slow
def test_a_family_environment_gives_no_block_and_hides_no_locus():
    animals = herd(2, 120, 400)
    codes, rng = np.unique(animals.family, return_inverse=True)[1], np.random.default_rng(0)
    traits = [1.5 * rng.normal(size=codes.max() + 1)[codes] + rng.normal(size=240) for _ in range(4)]
    assert sum((best_block(animals, y) or {"probability": 0})["probability"] >= 0.9 for y in traits) == 0
    block = best_block(animals, traits[0] + 1.5 * animals.X[:, 123])
    assert block["probability"] > 0.9
    assert "snp0123" in block["snps"]


def test_tetraploid_dosages_are_mapped_and_scored_from_half_the_markers():
    first, second, rng = herd(2, 100, seed=1), herd(2, 100, seed=2), np.random.default_rng(0)
    X = (first.X + second.X).astype(float)
    data = gf.Dataset(X, {"sample_id": first.ids, "y": X[:, 50] + rng.normal(size=200)}, first.features)
    model = gf.train("mixed-scan", data, "y")
    assert output(model, "scan")["feature_id"][0].as_py() == "snp0050"
    assert output(model, "scan")["effect"][0].as_py() == pytest.approx(1, abs=0.25)
    full, thin = (model.predict(one)["prediction"] for one in (data, data.take(features=slice(1, None, 2))))
    assert np.corrcoef(full, thin)[0, 1] > 0.95
