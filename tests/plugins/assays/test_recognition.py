"""Which assay data are taken for, and what the assay `generic` does."""

import numpy as np
import pytest

import genoframe as gf
from genoframe.testing import simulate_expression

RNG = np.random.default_rng(0)
POSITIVE = RNG.lognormal(5, 2, (30, 40))
SPARSE = POSITIVE * (RNG.random((30, 40)) < 0.4)
SHARES = SPARSE / SPARSE.sum(axis=1, keepdims=True)
BETAS = np.clip(np.resize([0.05, 0.9], 40) + RNG.normal(0, 0.05, (30, 40)), -0.002, 1.002)
MUTATIONS = (RNG.random((30, 40)) < 0.05).astype(int)
GENES = [f"{first}{second}K1" for first in "ABCDEFGH" for second in "LMNRS"]


def numbered(form):
    return [form.format(j + 10) for j in range(40)]


def table(X, ids):
    samples = {"sample_id": [f"s{i}" for i in range(len(X))], "label": ["a", "b"] * (len(X) // 2)}
    return samples | dict(zip(ids, X.T, strict=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("X", "ids", "assay"),
    [
        (SPARSE, numbered("d__Bacteria;g__G{}"), "microbiome"),
        (SPARSE, numbered("Otu00{}"), "microbiome"),
        (SPARSE, numbered("{:032x}"), "microbiome"),
        (SHARES, numbered("Some species {}"), "microbiome"),
        (100 * SHARES, numbered("Some species {}"), "microbiome"),
        (np.log(SHARES + 1e-5), numbered("d__Bacteria;g__G{}"), "expression"),
        (POSITIVE / POSITIVE.sum(axis=1, keepdims=True), GENES, "expression"),
        (SPARSE.round(), GENES, "expression"),
        (POSITIVE, numbered("P123{}"), "proteomics"),
        (POSITIVE, numbered("P{}"), "expression"),
        (POSITIVE, numbered("HMDB00001{}"), "metabolomics"),
        (SHARES, numbered("HMDB00001{}"), "metabolomics"),
        (POSITIVE, numbered("PC({}:1)"), "metabolomics"),
        (POSITIVE, numbered("serine/threonine kinase {}"), "expression"),
        (POSITIVE, numbered("C{}00_at"), "expression"),
        (BETAS, numbered("cg000000{}"), "methylation"),
        (np.log(POSITIVE) - 5, numbered("cg000000{}_TC21"), "methylation"),
        (RNG.integers(-2, 3, (30, 40)), GENES, "generic"),
        (MUTATIONS, GENES, "generic"),
        (MUTATIONS, numbered("rs{}"), "genotypes"),
        (RNG.integers(0, 2, (30, 40)), GENES, "genotypes"),
    ],
)
def test_the_assay_is_recognised_and_generic_always_wins(X, ids, assay):
    assert gf.read(table(X, ids), target="label").assay == assay
    plain = gf.read(table(X, ids), target="label", assay="generic")
    step = gf.train("signature", plain, "label").pipeline.steps_[0]
    np.testing.assert_array_equal(step.transform(plain.X), X.astype(plain.X.dtype))


def test_rival_assays_are_both_named():
    with pytest.raises(gf.GenoframeError, match=r"microbiome, because.*proteomics, because.*--assay"):
        gf.read(table(SPARSE, numbered("P123{}|s__Escherichia_coli")), target="label")


@pytest.mark.parametrize(
    ("X", "ids", "assay", "scale"),
    [
        (POSITIVE, GENES, "expression", "linear"),
        (np.log(POSITIVE), numbered("P123{}"), "proteomics", "log"),
        (BETAS, numbered("cg000000{}"), "methylation", "beta"),
    ],
)
def test_a_plan_states_the_assay_and_the_scale(X, ids, assay, scale, tmp_path):
    gf.write_table(gf.read(table(X, ids), target="label").to_arrow(), path := tmp_path / "data.tsv")
    gf.plan(path, target="label").save(tmp_path / "study.toml")
    lines = (tmp_path / "study.toml").read_text().splitlines()
    assert {f'assay = "{assay}"', f'scale = "{scale}"'} <= {line.split("#")[0].strip() for line in lines}


def test_equal_rows_of_calls_are_no_repeats_but_equal_rows_of_scores_are():
    data = simulate_expression(60, 200)
    calls = np.random.default_rng(0).integers(-2, 3, (60, 200)) * (np.arange(60) % 5 > 0)[:, None]
    scores = data.X * np.geomspace(1, 1e6, 200)
    scores[1] = scores[0]
    found = [
        gf.analyze("signature", gf.Dataset(X, data.samples, assay="generic"), "label", folds=0).study.repeated_ids
        for X in (calls, scores)
    ]
    assert found == [[], [data.sample_ids[:2]]]


def test_a_tumour_with_no_mutation_is_trained_on_and_is_no_training_sample_when_it_comes_again():
    rng = np.random.default_rng(0)
    calls = (rng.random((200, 60)) < 0.02).astype(int)
    calls[:, 0] = rng.random(200) < 0.3
    samples = {
        "sample_id": [f"s{i}" for i in range(200)],
        "label": np.where(calls[:, 0] ^ (rng.random(200) < 0.1), "b", "a"),
    }
    data = gf.Dataset(calls, samples, assay="generic")
    analysis = gf.analyze("signature", data.take(slice(100)), "label", folds=0)
    assert len(analysis.study.y) == 100
    assert len(gf.validate(analysis.model, data.take(slice(100, None))).predictions) == 100


@pytest.mark.slow
def test_real_tables_are_recognised_and_no_expression_is_claimed(shared_data):
    expected = {
        "assays/c*_16s/*": "microbiome",
        "assays/coeliac_stool/*": "microbiome",
        "assays/crc_metabolome/*": "metabolomics",
        "multi/gut_crc/genera.*": "microbiome",
        "multi/gut_crc/metabolome.*": "metabolomics",
        "multi/covid_overmyer/proteome.*": "proteomics",
        "multi/*/mutation.*": "generic",
        "multi/tcga_adrenocortical/copy_number.*": "generic",
        "cohorts/single/christensen*": "methylation",
        "multi/*/m*rna.*": "expression",
        "expression/*.parquet": "expression",
    }
    for pattern, assay in expected.items():
        assert {gf.read(path).assay for path in shared_data.glob(pattern)} == {assay}, pattern
