"""`gf.map_trait` and `genoframe map`."""

import itertools
import json
from importlib.resources import files

import jsonschema
import numpy as np
import pyarrow as pa
import pytest
from breeding import genotyped, herd, output, trial
from scipy.special import expit, gammaln, softmax
from scipy.stats import binom, norm
from sklearn.linear_model import LogisticRegression

import genoframe as gf
from genoframe.cli import run
from genoframe.testing import simulate_expression
from genoframe_plugins.blocks import signals
from genoframe_plugins.shared.mixed.saddlepoint import CasesAndControls, Resampled
from genoframe_plugins.shared.mixed.scan import MOST_PARTS, parts_left_out

CAUSAL = {"snp0030": 1.0, "snp0200": -1.0}


@pytest.fixture(scope="module")
def animals():
    return herd(2, 150, 300)


@pytest.fixture(scope="module")
def trait(animals):
    return (
        animals.X[:, [30, 200]] @ [*CAUSAL.values()] + 0.3 * animals.value + np.random.default_rng(0).normal(size=300)
    )


@pytest.fixture(scope="module")
def found(animals, trait):
    return gf.map_trait(genotyped(animals, y=trait), target="y", n_jobs=1)


def sets_of(result):
    return [set(text.split()) for text in result.loci["credible_set"].to_pylist()]


def assert_finds(result, causal=CAUSAL):
    assert sorted(name for one in sets_of(result) for name in one & set(causal)) == sorted(causal)
    assert len(result.loci) == len(causal)


def unrelated(n_samples, n_snps, low, high, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, rng.uniform(low, high, n_snps), (n_samples, n_snps)).astype(np.int8)
    return X, [f"p{row:04}" for row in range(n_samples)], rng


def cross(n_lines, n_markers, seed=0):
    """Doubled haploids, with three chromosomes, markers 3 cM apart, and a map in cM alone."""
    rng, places = np.random.default_rng(seed), np.arange(3 * n_markers)
    X = 2 * (np.cumsum(rng.random((n_lines, len(places))) < np.where(places % n_markers, 0.03, 0.5), axis=1) % 2)
    features = {"feature_id": [f"m{place:03}" for place in places], "chromosome": (1 + places // n_markers).astype(str)}
    return X.astype(np.int8), pa.table(features | {"cm": 3.0 * (places % n_markers)}), rng


def lines_with(X, features, y):
    return gf.Dataset(X, {"sample_id": [f"l{row:03}" for row in range(len(X))], "y": y}, features)


def test_each_locus_has_its_snp_its_effect_and_a_block(found):
    assert_finds(found)
    effects = dict(zip(found.loci["chromosome"].to_pylist(), found.loci["effect"].to_pylist(), strict=True))
    assert effects == pytest.approx({"1": 1, "4": -1}, abs=0.3)
    assert set(CAUSAL) <= {name for block in found.tables["blocks"]["snps"].to_pylist() for name in block}
    assert found.summary()["verdict"]["status"] == "signal"


def test_the_schema_describes_the_summary(found):
    schema = json.loads(files("genoframe").joinpath("summary.schema.json").read_text())
    summary = json.loads(json.dumps(found.summary()))
    jsonschema.validate(summary, schema)
    assert set(summary) <= set(schema["properties"])
    del summary["loci"]
    with pytest.raises(jsonschema.ValidationError, match="loci"):
        jsonschema.validate(summary, schema)


def test_no_note_or_decision_speaks_of_splits(animals, trait):
    summary = gf.map_trait(genotyped(animals, y=trait, family=animals.family), "y", blocks=False).summary()
    said = json.dumps([summary["notes"], summary["warnings"], summary["decisions"]])
    assert "given a shared random effect" in said
    assert "split" not in said


def test_the_scan_has_what_a_meta_analysis_needs(animals, trait):
    X = animals.X.copy()
    X[:7, 30] = gf.MISSING_CALL
    data = gf.Dataset(X, {"sample_id": animals.ids, "y": trait}, animals.features)
    row = gf.map_trait(data, "y", blocks=False).scan.sort_by("feature_id").to_pylist()[30]
    assert (row["allele"], row["other_allele"], row["n"]) == ("A", "G", 293)
    assert row["frequency"] == pytest.approx(X[7:, 30].mean() / 2)


def test_order_alleles_units_and_threads_change_nothing(animals, trait, found):
    rng = np.random.default_rng(1)
    rows, columns, swap = rng.permutation(300), rng.permutation(300), rng.random(300) < 0.5
    X = np.where(swap, 2 - animals.X, animals.X).astype(np.int8)[rows][:, columns]
    data = gf.Dataset(X, {"sample_id": animals.ids[rows], "y": 1e-20 * trait[rows]}, animals.features.take(columns))
    other = gf.map_trait(data, "y", n_jobs=2, blocks=False)
    assert sets_of(other) == sets_of(found)
    p_values = (np.log(one.scan.sort_by("feature_id")["p_value"]) for one in (other, found))
    np.testing.assert_allclose(*p_values, rtol=1e-3, atol=1e-3)


def test_the_signals_follow_the_exact_posterior():
    rng, count, n_snps = np.random.default_rng(0), 5, 40
    Z = rng.normal(size=(60, 1)) + 0.6 * rng.normal(size=(60, count))
    y = 0.5 * Z[:, 1] + rng.normal(size=60)
    information, chromosomes, favour = Z.T @ Z, np.array([0, 0, 0, 1, 1]), np.array([3, 3, 3, 1, 1])
    logs, states = [], []
    for sizes in itertools.product(range(-1, 3), repeat=count):
        kinds = np.array(sizes)[inside := np.array(sizes) >= 0]
        covariance = (
            np.eye(60) + Z[:, inside] * signals.SIZES[kinds, 0] / information.diagonal()[inside] @ Z[:, inside].T
        )
        log = -np.linalg.slogdet(covariance)[1] / 2 - 30 * np.log(y @ np.linalg.solve(covariance, y))
        log += len(kinds) * np.log(signals.ONE_MORE / n_snps) + gammaln(len(kinds) + 1)
        logs.append(log + np.log(signals.SIZE_SHARES[kinds]).sum() + np.log(3) * inside[:3].any())
        states.append(inside)
    statistics = signals.Statistics(information, Z.T @ y, y @ y, 60)
    draws = signals.sample_signals(statistics, signals.Prior(n_snps, chromosomes, favour), 1, 3000, 0)
    np.testing.assert_allclose(np.bincount(draws.snps) / draws.n_sweeps, softmax(logs) @ np.array(states), atol=0.03)


def test_two_peaks_of_a_cross_are_two_loci_and_two_blocks():
    X, features, rng = cross(200, 35)
    data = lines_with(X, features, 1.5 * X[:, 10] - X[:, 21] + rng.normal(size=200))
    result = gf.map_trait(data, "y")
    assert_finds(result, ("m010", "m021"))
    assert result.loci["cm"].to_pylist() == [30, 63]
    assert "position" not in result.loci.column_names
    # The scan misses the second, and neither is credited with variance that the other cancels.
    assert result.loci["joint_p_value"][1].as_py() < 1e-10 * result.loci["p_value"][1].as_py()
    assert result.loci["variance_explained"][0].as_py() < 1.5**2 * X[:, 10].var() / np.var(data.column("y"))
    blocks = output(gf.train(gf.recipe("block-regression", sweeps=2000), data, "y"), "blocks")["snps"].to_pylist()
    assert sorted(len({"m010", "m021"} & set(block)) for block in blocks)[-2:] == [1, 1]


def test_a_variant_between_two_markers_is_one_locus():
    X, features, rng = cross(300, 35)
    typed = np.flatnonzero(np.abs(np.arange(105) - 15) > 1)
    result = gf.map_trait(lines_with(X[:, typed], features.take(typed), X[:, 15] + 0.4 * rng.normal(size=300)), "y")
    assert sets_of(result) == [{"m013", "m017"}]


def test_snps_that_cannot_be_told_apart_are_all_in_the_set():
    X, ids, rng = unrelated(200, 60, 0.2, 0.5)
    X[:, 20:45] = X[:, [20]]
    result = gf.map_trait(gf.Dataset(X, {"sample_id": ids, "y": X[:, 20] + 0.5 * rng.normal(size=200)}), "y")
    assert [len(one) for one in sets_of(result)] == [25]


def test_a_trait_that_is_a_genotype_maps_to_it(animals):
    result = gf.map_trait(genotyped(animals, y=animals.X[:, 30] * 1.5), "y", blocks=False)
    assert result.loci["lead"].to_pylist() == ["snp0030"]


def test_the_saddlepoint_gives_the_binomial_tail():
    carriers, risk, cases = 40, 0.02, 7
    z = (cases - carriers * risk) / np.sqrt(carriers * risk * (1 - risk))
    mid_p = binom.sf(cases, carriers, risk) + binom.pmf(cases, carriers, risk) / 2
    values = ((np.arange(1000) < 1000 * risk) - risk) / np.sqrt(risk * (1 - risk))
    for residuals in (Resampled(values, np.ones(carriers)), CasesAndControls(np.full(carriers, risk))):
        tested = residuals.test(np.ones((carriers, 1)), np.array([z]))
        assert 0.5 < 2 * norm.sf(tested.z[0]) / mid_p < 2
    log_odds = tested.bends[0] * (cases / carriers - risk) / (risk * (1 - risk))
    assert log_odds == pytest.approx(np.log(cases / (carriers - cases) * (1 - risk) / risk), rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["rare cases", "skewed"])
def test_rare_alleles_pass_no_threshold_by_chance(kind):
    X, ids, rng = unrelated(500, 2000, 0.012, 0.04)
    y = (rng.permutation(500) < 6).astype(int) if kind == "rare cases" else rng.lognormal(sigma=1.3, size=500)
    plain = np.abs(gf.correlations(X.astype(float), y)).max() * np.sqrt(500)
    assert 2 * norm.sf(plain) < 0.05 / 2000 / 10
    data = gf.Dataset(X, {"sample_id": ids, "y": y})
    result = gf.map_trait(data, "y")
    assert (result.summary()["scan"]["snps_under_threshold"], len(result.loci)) == (0, 0)
    assert np.nanmin(gf.create("gblup", scan=True).fit(X, y).scan_["p_values"]) > 0.05 / 2000


@pytest.mark.slow
def test_alleles_of_a_stratum_at_high_risk_are_not_inflated():
    X, ids, rng = unrelated(600, 400, 0.2, 0.5)
    is_exposed = np.arange(600) < 150
    X[~is_exposed, :200] = 0
    y = (rng.random(600) < np.where(is_exposed, 0.5, 0.02)).astype(int)
    scan = gf.map_trait(gf.Dataset(X, {"sample_id": ids, "y": y, "site": is_exposed}), "y", covariates="site").scan
    private = scan.filter(np.asarray(scan["frequency"]) < 0.15)
    assert 0.7 < np.mean(norm.isf(np.asarray(private["p_value"]) / 2) ** 2) < 1.3


def test_cases_have_a_log_odds_ratio_toward_the_positive_class():
    X, ids, rng = unrelated(600, 30, 0.2, 0.5)
    data = gf.Dataset(X, {"sample_id": ids, "y": np.where(rng.random(600) < expit(X[:, 3] - 2.0), "ill", "well")})
    slope = LogisticRegression(C=1e9).fit(X[:, [3]], np.asarray(data.column("y")) == "ill").coef_[0, 0]
    for positive, expected in (("ill", slope), ("well", -slope)):
        (locus,) = gf.map_trait(data, "y", positive=positive).loci.to_pylist()
        assert locus["log_odds_ratio"] == pytest.approx(expected, rel=0.1)


def test_a_family_environment_has_an_effect_with_no_option():
    animals, rng = herd(2, 120, 400), np.random.default_rng(0)
    codes = np.unique(animals.family, return_inverse=True)[1]
    data = genotyped(
        animals, y=2 * rng.normal(size=codes.max() + 1)[codes] + rng.normal(size=240), family=animals.family
    )
    result = gf.map_trait(data, "y")
    variances = dict(zip(*result.tables["variances"].select([0, 1]).to_pydict().values(), strict=True))
    assert variances["family"] > variances["noise"]
    assert (result.summary()["scan"]["snps_under_threshold"], len(result.loci)) == (0, 0)
    trained = output(gf.train("mixed-scan", data, "y"), "scan")
    np.testing.assert_allclose(trained["p_value"], result.scan["p_value"], rtol=0.02)


@pytest.mark.parametrize("role", ["covariates", "batch", "cohort", "group", "random"])
def test_a_column_that_explains_a_snp_away_is_used(role):
    X, ids, rng = unrelated(240, 50, 0.2, 0.5)
    site = np.arange(240) // 12
    X[:, 7] = 2 * (site % 2) * (rng.random(240) < 0.95)
    y = 50 + 0.6 * (site % 2) + np.linspace(-1.5, 1.5, 20)[site] + 0.3 * rng.normal(size=240)
    data = gf.Dataset(X, {"sample_id": ids, "y": y, "pen": np.char.add("pen", site.astype(str))})
    assert len(gf.map_trait(data, "y", blocks=False).loci) == 1
    assert len(gf.map_trait(data, "y", blocks=False, **{role: "pen"}).loci) == 0


def test_records_environments_weights_and_a_pedigree():
    animals = herd(3, 60, 300)
    plots = trial(animals)
    plots["y"] += 1.5 * animals.X[np.searchsorted(animals.ids, plots["line"]), 30]
    records = pa.table({name: plots[name] for name in ("line", "site", "block", "age", "w", "y")})
    data = gf.read(genotyped(animals, slice(30, None)), records=records)
    options = {"environment": "site", "covariates": "age", "weight": "w", "random": "site:block"}
    result = gf.map_trait(data, "y", pedigree=animals.pedigree, blocks=False, **options)
    assert "snp0030" in sets_of(result)[0]
    assert "site:block" in result.tables["variances"]["component"].to_pylist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 3}, "'folds' is a setting of prediction"),
        ({"threshold": 0.3}, "'threshold' is a setting of prediction"),
        ({"min_mav": 0.1}, "min_maf"),
        ({"target": ["y", "kind"]}, "one trait at a time"),
        ({"target": "kind"}, "--positive"),
        ({"mapper": "mixed"}, "no mapper named"),
        ({"covariates": "double"}, "explain the trait entirely"),
    ],
)
def test_what_cannot_be_used_is_refused(animals, trait, options, message):
    data = genotyped(animals, y=trait, double=2 * trait, kind=np.array(["a", "b", "c"] * 100))
    with pytest.raises(gf.GenoframeError, match=message):
        gf.map_trait(data, **{"target": "y"} | options)


def test_expression_is_refused():
    with pytest.raises(gf.GenoframeError, match="needs genotypes"):
        gf.map_trait(simulate_expression(), "label")


def test_what_is_left_out_with_each_snp():
    def parts(names):
        return parts_left_out(pa.table({"chromosome": names})).tolist()

    assert parts(["2", "1", "chr2", "1", "0", None]) == [1, 0, 1, 0, -1, -1]
    assert parts(["1"] * 8 + ["2"] * 2) == [-1] * 8 + [1, 1]
    scaffolds = parts([f"s{place // 2}" for place in range(1000)])
    assert len(set(scaffolds)) == MOST_PARTS
    assert scaffolds[::2] == scaffolds[1::2]


@pytest.mark.slow
def test_the_command_writes_its_files_and_repeats_from_its_plan(animals, trait, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    genotyped(animals, y=trait, noise=np.random.default_rng(2).normal(size=300)).save("herd.parquet")
    assert run(["map", "herd.parquet", "--target", "y", "--min-maf", "0.05", "--jobs", "1", "--out", "a"]) == 0
    assert capsys.readouterr().out.split()[:3] == ["'y'", "maps", "to"]
    assert {"report.html", "loci.tsv", "scan.tsv", "study.toml"} <= set(
        json.loads((tmp_path / "a/summary.json").read_text())["files"]
    )
    assert "genoframe map --plan" in (tmp_path / "a/study.toml").read_text()
    assert run(["map", "--plan", "a/study.toml", "--out", "b", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["settings"]["min_maf"] == 0.05
    assert (tmp_path / "a/loci.tsv").read_text() == (tmp_path / "b/loci.tsv").read_text()
    assert run(["map", "herd.parquet", "--target", "noise", "--no-blocks", "--out", "c"]) == 0
    (header,) = (tmp_path / "c/loci.tsv").read_text().splitlines()
    assert {"chromosome", "lead", "probability", "credible_set"} <= set(header.split("\t"))
    assert run(["map", "herd.parquet", "--target", "y", "--folds", "3", "--out", "d"]) == 2


@pytest.mark.slow
def test_train_prints_its_blocks_and_points_to_map(animals, trait, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    genotyped(animals, y=trait).save("herd.parquet")
    assert (
        run(
            [
                "train",
                "herd.parquet",
                "--target",
                "y",
                "--recipe",
                "block-regression",
                "--folds",
                "0",
                "--jobs",
                "1",
                "--out",
                "a",
            ]
        )
        == 0
    )
    printed = capsys.readouterr()
    assert "Blocks of SNPs" in printed.out
    assert "Signature" not in printed.out
    assert "genoframe map" in printed.err


@pytest.mark.slow
def test_the_barley_has_two_loci_for_heading_on_one_chromosome(shared_data):
    folder = shared_data / "genotypes/barley"
    data = gf.read(folder / "markers.csv", records=folder / "records.txt", genetic_map=folder / "map.csv")
    loci = gf.map_trait(data, "hddate").loci
    assert (loci["chromosome"].to_pylist(), loci["cm"].to_pylist()) == (["2", "2"], [39.3, 71.8])
    assert gf.map_trait(data, "height").loci["chromosome"].to_pylist() == ["2", "3", "7"]
    assert gf.map_trait(data, "amylase").verdict.headline.startswith("SNPs are associated")
