"""Dosages and ploidy, as VCF and BGEN files state them."""

import shutil
import subprocess

import bgen
import numpy as np
import pytest

import genoframe as gf

NAN = np.nan


def vcf(path, records, alleles="A G"):
    """From each record's chromosome, FORMAT and cells."""
    rows = [record.split() for record in records]
    lines = ["##fileformat=VCFv4.2"]
    for name, number, kind in (("GT", 1, "String"), ("DS", "A", "Float"), ("GP", "G", "Float")):
        lines.append(f'##FORMAT=<ID={name},Number={number},Type={kind},Description="">')
    lines.append("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT")
    lines[-1] += "".join(f"\ts{i}" for i in range(len(rows[0]) - 2))
    for j, (chromosome, *cells) in enumerate(rows):
        lines.append("\t".join([chromosome, str(5_000_000 + j), f"m{j}", *alleles.split(), ".", ".", ".", *cells]))
    path.write_text("\n".join(lines) + "\n")
    return path


def polyploids(path, X, ploidy, alleles="A G"):
    words = np.array(["/".join("0" * (ploidy - n) + "1" * n) for n in range(ploidy + 1)])
    return vcf(path, [f"1 GT {' '.join(column)}" for column in words[X.T]], alleles)


def rare(ploidy, n_samples=60):
    rng = np.random.default_rng(0)
    return rng.binomial(ploidy, rng.uniform(0.02, 0.2, 80), (n_samples, 80))


@pytest.mark.parametrize(
    ("layer", "records", "expected"),
    [
        ("DS", ["1 GT:DS 0/1 1/1:1.9 ./. ./.:0.5", "1 GT 0/0 0/1 1/1 ./."], [[1, 1.9, NAN, 0.5], [0, 1, 2, NAN]]),
        ("GP", ["1 GT:GP 0/1 1/1:0,0.1,0.9", "1 GT:GP 0/0 1/1:."], [[1, 1.9], [0, 2]]),
        ("DS", ["X GT:DS 1/1:1.98 1:0.99 0:0.01 1", "Y GT:DS . 1:0.9 0 1"], [[1.98, 1.98, 0.02, 2], [NAN, 1.8, 0, 2]]),
        (None, ["X DS:GP 1:0,1,0 0.9:0.1,0.9"], [[1, 1.8]]),
        ("DS", ["X GT:DS 0/1:1 0:0.2", "X GT:DS 0/1:1 1:1.9"], [[1, 0.2], [1, 1.9]]),
        ("DS", ["X GT:DS .:0.6 .:0.6", "X GT 0/1 1", "1 GT:DS 0/0 .:0.6"], [[0.6, 1.2], [1, 2], [0, 0.6]]),
        ("DS", ["1 GT:DS 1/1:2.001 0/1:0.9"], [[2, 0.9]]),
        ("DS", ["1 GT:DS 0/0/0/1 0/1/1/1:2.9 0/1:0.9 0/1"], [[1, 2.9, 1.8, 2]]),
        ("GP", ["1 GT:GP 0/1/1:0,0,0.9,0.1 0/1:0,1,0 1/1/1"], [[2.1, 1.5, 3]]),
        (None, ["1 GT 0/0/0/1 0/1 1 ./. . 0/1/./1"], [[1, 2, 4, NAN, NAN, NAN]]),
        (None, ["1 DS 0.1 3 0 0.2"], [[0.1, 3, 0, 0.2]]),
    ],
    ids=[
        "omitted",
        "omitted-GP",
        "haploid",
        "haploid-by-GP",
        "doubled-already",
        "lone-dot",
        "rounded",
        "mixed-DS",
        "mixed-GP",
        "mixed-GT",
        "unstated",
    ],
)
def test_dosages_of_a_vcf(tmp_path, layer, records, expected):
    data = gf.read(vcf(tmp_path / "a.vcf", records), layer=layer)
    np.testing.assert_allclose(gf.as_floats(data.X).T, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("record", "message"), [("1 GT 0/1 0/0", "None of its records has DS"), ("1 GT:DS 0/1:3.5 0/0:0", "ploidy is 2")]
)
def test_dosages_that_a_vcf_cannot_give(tmp_path, record, message):
    with pytest.raises(gf.GenoframeError, match=message):
        gf.read(vcf(tmp_path / "a.vcf", [record]), layer="DS")


@pytest.mark.skipif(not shutil.which("plink2"), reason="PLINK 2 is not installed")
@pytest.mark.parametrize("mode", ["DS", "DS-force", "HDS", "GP"])
def test_plink2_exports_the_dosages_of_its_pgen(tmp_path, mode):
    records = [
        "1 GT:DS 0/1:1 1/1:2 0/0:0 ./.:.",
        "1 GT:DS 0/1:1.05 ./.:1.5 0/0:0 1/1:2",
        "X GT:DS ./.:1.4 1:0.99 .:0.6 1:1",
        "Y GT:DS .:. .:0.4 .:0.6 0:0",
    ]
    (tmp_path / "a.psam").write_text("#IID\tSEX\ns0\t2\ns1\t1\ns2\t1\ns3\t1\n")
    command = ["plink2", "--vcf", vcf(tmp_path / "a.vcf", records), "dosage=DS", "--psam", "a.psam", "--memory", "700"]
    command += ["--make-pgen", "--export", "vcf", f"vcf-dosage={mode}", "--out", "o"]
    subprocess.run(command, check=True, capture_output=True, cwd=tmp_path)
    exported = gf.read(tmp_path / "o.vcf", layer="GP" if mode == "GP" else "DS")
    np.testing.assert_allclose(exported.X, gf.read(tmp_path / "o.pgen").X, atol=1e-3)


@pytest.mark.parametrize("ploidy", [3, 4, 5, 6, 10])
@pytest.mark.parametrize("missing", [None, "none"])
def test_polyploids_with_rare_alleles(tmp_path, ploidy, missing):
    X = rare(ploidy)
    data = gf.read(polyploids(tmp_path / "a.vcf", X, ploidy), missing=missing)
    assert (data.kind, set(data.features["ploidy"].to_pylist())) == ("genotypes", {ploidy})
    np.testing.assert_array_equal(data.X, X)
    np.testing.assert_array_equal(gf.concat([data, data]).X, np.r_[X, X])
    np.testing.assert_array_equal(gf.read(data.to_anndata()).X, X)


def test_polyploids_with_few_copies_stay_dosages(tmp_path):
    gf.read(polyploids(tmp_path / "a.vcf", np.array([[0, 1, 2]]), 4)).save(tmp_path / "a.parquet")
    data = gf.read(tmp_path / "a.parquet")
    assert (data.kind, data.X.dtype, data.X.tolist()) == ("genotypes", np.float32, [[0, 1, 2]])


@pytest.mark.parametrize("ploidy", [3, 4, 6])
def test_the_other_allele_of_a_polyploid(tmp_path, ploidy):
    X = rare(ploidy)
    sheet = {"sample_id": [f"s{i}" for i in range(len(X))], "y": X @ np.random.default_rng(1).normal(size=X.shape[1])}
    data = gf.read(polyploids(tmp_path / "a.vcf", X, ploidy), sheet)
    swapped = gf.read(polyploids(tmp_path / "b.vcf", ploidy - X, ploidy, "G A"))
    np.testing.assert_array_equal(gf.match_features(swapped, data.features, "genotypes").X, X)
    gf.train(gf.recipe("gblup"), data, target="y").save(tmp_path / "a.gfm")
    model = gf.load(tmp_path / "a.gfm")
    assert model.predict(swapped) == model.predict(data)
    with pytest.raises(gf.GenoframeError, match=f"diploid calls.*ploidy {ploidy}"):
        model.predict(gf.read(polyploids(tmp_path / "c.vcf", rare(2), 2)))


@pytest.mark.parametrize("ploidy", [3, 4])
def test_steps_go_by_the_stated_ploidy(tmp_path, ploidy):
    X = rare(ploidy).clip(max=ploidy - 1)
    sheet = {"sample_id": [f"s{i}" for i in range(len(X))], "y": X[:, :9].sum(axis=1) + 0.5}
    data = gf.read(polyploids(tmp_path / "a.vcf", X, ploidy), sheet)
    assert gf.train(gf.recipe("gblup"), data, "y").fit.assay.marker_range_ == [0, ploidy]
    step = gf.create("genotype-filter").fit(data.X, features=data.features)
    np.testing.assert_allclose(step.frequencies_, X.mean(axis=0) / ploidy, atol=1e-6)
    step = gf.create("minor-allele").fit(ploidy - data.X, features=data.features)
    np.testing.assert_array_equal(step.transform(ploidy - data.X), X)


def test_another_ploidy_is_scaled_to_the_wanted_one(tmp_path):
    wanted = gf.read(polyploids(tmp_path / "a.vcf", np.array([[0, 1]]), 6)).features
    data = gf.read(polyploids(tmp_path / "b.vcf", np.array([[1, 3]]), 3, "G A"))
    assert gf.match_features(data, wanted, "genotypes").X.tolist() == [[4, 0]]


@pytest.mark.parametrize("phased", [False, True])
def test_a_polyploid_bgen(tmp_path, phased):
    probabilities = [[0, 0, 0, 1, 0], [0, 1, 0, NAN, NAN], [NAN] * 5]
    if phased:
        probabilities = [[0, 1, 0, 1, 1, 0, 0, 1], [1, 0, 0, 1, *[NAN] * 4], [NAN] * 8]
    with bgen.BgenWriter(tmp_path / "a.bgen", 3, samples=list("abc")) as file:
        file.add_variant("m", "m", "1", 5, ["A", "G"], np.array(probabilities), np.uint8([4, 2, 4]), phased)
    data = gf.read(tmp_path / "a.bgen")
    np.testing.assert_array_equal(data.X.ravel(), [3, 2, NAN])
    assert data.features["ploidy"].to_pylist() == [4]


def table_of(X):
    return {"sample_id": [f"s{i}" for i in range(len(X))]} | {f"m{j}": column for j, column in enumerate(X.T)}


def test_a_table_that_is_declared_to_hold_polyploids():
    data = gf.read(table_of(X := rare(3)), kind="genotypes", missing="none")
    assert (data.kind, data.X.tolist()) == ("genotypes", X.tolist())


def test_a_table_of_phased_codes_is_not_taken_for_tetraploids():
    with pytest.raises(gf.GenoframeError, match="3 and 4 are phased"):
        gf.read(table_of(np.random.default_rng(0).choice([0, 2, 3, 4], (30, 40))))
