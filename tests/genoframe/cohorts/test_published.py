"""Somebody else's signature as a model, and beside ours."""

import csv
import io
import json
import tomllib

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import genoframe as gf
from genoframe.cli import run
from support import dataset, followed, population, with_columns

GENES = [f"G{number}" for number in range(150)]


def named(data):
    return gf.Dataset(data.X, data.samples, GENES)


def standard(X):
    return (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)


def text(content):
    return gf.published(io.StringIO(content))


def scores_of(check, data):
    found = dict(zip(*check.predictions.select(["sample_id", "prediction"]).to_pydict().values(), strict=True))
    return np.array([found[name] for name in data.sample_ids])


@pytest.fixture(scope="module")
def data():
    return named(population(60, 1.2, 0))


@pytest.mark.parametrize(
    "content",
    [
        "gene,weight\nG0,1\nG1,1\nG20,-1\n",
        "G20,-1\nG0,1\nG1,1\n",
        "Symbol;Direction;Remark\nG0;Up;a\nG1;up;b\nG20;Down;c\n",
        "gene\tsign\nG0\t+\nG1\t+\nG20\t-\n",
        "rank,gene,p_value,Coefficient\n1,g0,0.01,1\n2,g1,0.02,1\n3,g20,0.04,\N{MINUS SIGN}1\n4,g30,0.9,0\n",
        "gene,weight,direction\nG0,1,up\nG1,1,up\nG20,1,down\n",
        "probe,gene_name,w\n1_at,G0,1\n2_at,G1,1\n3_at,G20,-1\n",
        "Up,Down\nG0,G20\nG1,\n",
    ],
)
def test_a_list_is_a_sum_of_z_scores_however_it_is_saved(data, content):
    check, expected = gf.validate(text(content), data, "label"), standard(data.X[:, [0, 1, 20]]) @ [1, 1, -1]
    assert scores_of(check, data) == pytest.approx(expected, abs=1e-4)
    assert check.metrics == {"auc": pytest.approx(roc_auc_score(np.arange(60) < 30, expected))}
    assert check.summary()["published"]["scored_on"] == "z-scores"
    assert check.predictions.column_names[:5] == ["sample_id", "cohort", "observed", "prediction", "in_training"]


@pytest.mark.parametrize("content", ["gene\nG0\nG1\n", "G0\nG1\n"])
def test_a_plain_list_has_weights_of_one(content):
    assert text(content).signature.select(["feature_id", "weight"]).to_pydict() == {
        "feature_id": ["G0", "G1"],
        "weight": [1, 1],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("patient,weight\nP1,70\nP2,82\n", "rows are samples"),
        ("gene,fold change\nG0,1.5\nG1,0.6\n", "logarithm"),
        ("gene,coef_os,coef_pfs\nG0,1,2\nG1,-1,1\n", "'coef_os', 'coef_pfs'"),
        ("gene,prognosis\nG0,good\nG1,poor\nG2,poor\n", "'prognosis'"),
        ("gene,weight\nG0,1\nG1,\n", r"Row 2 \(G1\)"),
        ("gene,weight\nG0,1\nG0,-1\n", "G0 more than once"),
        ("signature,gene,weight\nA,G0,1\nA,G1,1\nB,G2,1\n", "several signatures"),
        ("gene,weight\n(Intercept),1\n", "No feature"),
    ],
)
def test_an_unclear_table_is_refused(content, message):
    with pytest.raises(gf.GenoframeError, match=message):
        text(content)


def test_an_intercept_makes_a_formula_of_the_values(data, tmp_path):
    model = text("term,estimate\n(Intercept),-3\nG0,0.5\nG20,-2\n")
    expected = -3 + data.X[:, [0, 20]] @ [0.5, -2]
    model.save(tmp_path / "formula.gfm")
    for one in (model, gf.load(tmp_path / "formula.gfm")):
        assert one.predict(data)["prediction"].to_numpy() == pytest.approx(expected, abs=1e-4)
        assert one.predict(data.take([3]))["prediction"].to_numpy() == pytest.approx(expected[3:4], abs=1e-4)
    check = gf.validate(model, with_columns(data, value=expected + 1), "value", metrics="rmse")
    assert check.metrics == pytest.approx({"r": 1, "rmse": 1}, abs=1e-4)
    assert "formula of the values" in " ".join(check.verdict.sentences)


def test_a_formula_does_not_make_up_a_missing_value(data):
    model, X = text("term,estimate\n(Intercept),-3\nG0,0.5\nG20,-2\n"), data.X.copy()
    X[0, 0] = np.nan
    assert model.predict(gaps := with_columns(data, X))["prediction"].null_count == 1
    assert model.adapt(gaps).predict(gaps)["prediction"][0].as_py() == pytest.approx(
        -3 + 0.5 * X[1:, 0].mean() - 2 * X[0, 20], abs=1e-4
    )
    with pytest.raises(gf.GenoframeError, match="lack 1 of the 2"):
        model.predict(data.take(features=np.arange(1, 150)))


def test_z_scores_need_a_cohort_which_makes_another_model(data, tmp_path):
    model = text("gene,weight\nG0,2\nG20,-1\n")
    with pytest.raises(gf.GenoframeError, match="genoframe adapt"):
        model.predict(data)
    model.adapt(data).save(tmp_path / "cohort.gfm")
    fixed, expected = gf.load(tmp_path / "cohort.gfm"), standard(data.X[:, [0, 20]]) @ [2, -1]
    assert fixed.predict(data.take([7, 2]))["prediction"].to_numpy() == pytest.approx(expected[[7, 2]], abs=1e-4)
    assert sum(fixed.explain(data.take([7]))["contribution"].to_pylist()) == pytest.approx(expected[7], abs=1e-4)
    assert fixed.predict(with_columns(data, 2**data.X))["prediction"].null_count == 60
    assert fixed.signature["weight"].to_pylist() == [2, -1]
    assert "in the column 'weight'" in fixed.how_scored


def test_each_cohort_is_standardised_alone(data):
    other = named(population(40, 1.2, 1))
    check = gf.validate(text("gene\nG0\nG1\n"), [data, with_columns(other, 0.5 * other.X + 7)], "label")
    assert check.predictions["prediction"].to_numpy()[60:] == pytest.approx(
        standard(other.X[:, :2]).sum(axis=1), abs=1e-4
    )
    assert check.verdict.status == "signal"


@pytest.fixture(scope="module")
def unequal_cohorts():
    """One is mostly of cases and the other of controls."""
    rng, cohorts = np.random.default_rng(0), {}
    for name, n_cases, size in (("a", 42, 48), ("b", 5, 32)):
        is_case = np.arange(size) < n_cases
        X = rng.normal(8, 1, (size, 150))
        X[is_case, :4] += 1.5
        samples = {"sample_id": [f"{name}{row:02}" for row in range(size)], "label": np.where(is_case, "case", "no")}
        cohorts[name] = gf.Dataset(X, samples, GENES)
    return cohorts


def mean_auc(cohorts, score):
    areas = [roc_auc_score(np.array(one.samples["label"]) == "case", score(one)) for one in cohorts.values()]
    return np.average(areas, weights=[one.shape[0] for one in cohorts.values()])


def test_z_scores_are_ranked_only_within_their_cohort(unequal_cohorts):
    check = gf.validate(text("gene\nG0\nG1\nG2\nG3\n"), unequal_cohorts, "label")
    expected = mean_auc(unequal_cohorts, lambda one: standard(one.X[:, :4]).sum(axis=1))
    assert check.metrics["auc"] == pytest.approx(expected)
    assert 0.7 < check.intervals["auc"][0] < expected - 0.02
    assert "weighted by their numbers of samples" in check.methods.validation
    assert list(check.figures) == ["roc-1", "roc-2"]
    rival = gf.validate(text("gene\nG0\n"), unequal_cohorts, "label", against=text("gene\nG1\n")).against
    assert rival.ours.headline.title == check.headline.title == "AUC within cohorts"


def test_the_mix_of_outcomes_in_cohorts_gives_a_model_no_lead(unequal_cohorts):
    genes = "G0,1\nG1,1\nG2,1\nG3,1\n"
    formula, z_scores = text(f"gene,weight\nintercept,0\n{genes}"), text(f"gene,weight\n{genes}")
    contrast = gf.validate(formula, unequal_cohorts, "label", against=z_scores).against
    assert contrast.ours.metrics["auc"] == pytest.approx(
        mean_auc(unequal_cohorts, lambda one: one.X[:, :4].sum(axis=1))
    )
    assert abs(contrast.difference[0]) < 0.02
    assert contrast.difference[1] <= 0 <= contrast.difference[2]


def test_z_scores_cannot_tell_one_cohort_from_another(data):
    with pytest.raises(gf.GenoframeError, match="only between the cohorts"):
        gf.validate(text("gene\nG0\n"), [data.take(slice(0, 30)), data.take(slice(30, None))], "label")


def test_counts_of_the_signature_alone_are_not_divided_by_their_total(data):
    counts = np.random.default_rng(0).poisson(2 ** data.X[:, :2]).astype(float)
    check = gf.validate(text("gene\nG0\nG1\n"), gf.Dataset(counts, data.samples, GENES[:2]), "label", scale="counts")
    assert scores_of(check, data) == pytest.approx(standard(np.log2(1 + counts)).sum(axis=1), abs=1e-4)


def test_an_entrez_id_is_not_taken_for_the_number_of_a_probe(data):
    features = {"feature_id": [str(number) for number in range(1, 151)], "symbol": GENES}
    model = text("gene,entrez_id\nG0,101\nG1,77\nTP53,140\n")
    check = gf.validate(model, gf.Dataset(data.X, data.samples, features), "label")
    assert scores_of(check, data) == pytest.approx(standard(data.X[:, :2]).sum(axis=1), abs=1e-4)


def test_a_formula_is_not_used_without_its_clinical_terms(data):
    model = text("term,coef\n(Intercept),1\nG0,1\nAge,0.03\n")
    with pytest.raises(gf.GenoframeError, match="columns of the samples, and not features: Age"):
        model.predict(aged := with_columns(data, age=np.arange(20.5, 80)))
    with pytest.raises(gf.GenoframeError, match="needs the whole formula"):
        gf.validate(text("term,coef\n(Intercept),1\nG0,1\nMYC,0.1\n"), aged, "age", metrics="rmse")


def test_covariates_are_not_said_to_be_in_the_score(data):
    aged = with_columns(data, age=np.random.default_rng(0).normal(60, 10, 60))
    (added,) = gf.validate(text("gene\nG0\n"), aged, "label", covariates="age").sections()[1].items
    assert added.table["model"].to_pylist() == ["The signature", "Covariates alone", "Difference"]


def test_a_formula_warns_of_raw_counts(data):
    counts = np.random.default_rng(0).negative_binomial(1, 0.002, data.shape).astype(float)
    for X, expected in ((counts, True), (data.X, False)):
        notes = text("term,coef\n(Intercept),1\nG0,1\n").score(with_columns(data, X)).notes
        assert any("raw counts" in note.text for note in notes) == expected


def test_counts_are_taken_per_million_and_logged(data):
    rng = np.random.default_rng(0)
    counts = rng.poisson(2 ** (data.X + rng.normal(-2, 3, 150)) * rng.uniform(0.3, 3, (60, 1))).astype(float)
    logs = np.log2(1 + 1e6 * counts / counts.sum(axis=1, keepdims=True))
    check = gf.validate(text("gene\nG0\nG1\n"), with_columns(data, counts), "label")
    assert scores_of(check, data) == pytest.approx(standard(logs[:, :2]).sum(axis=1), abs=1e-4)
    assert ("scale", "counts") in [(row["subject"], row["value"]) for row in check.summary()["decisions"]]
    check = gf.validate(text("gene\nG0\nG1\n"), with_columns(data, counts), "label", scale="log")
    assert scores_of(check, data) == pytest.approx(standard(counts[:, :2]).sum(axis=1), abs=1e-4)


def test_features_that_are_not_found_are_named(data):
    summary = gf.validate(text("gene\nG0\nG1\nTP53\n"), data, "label").summary()
    assert summary["published"]["not_found"] == ["TP53"]
    assert any("TP53" in warning for warning in summary["warnings"])
    with pytest.raises(gf.GenoframeError, match="lack 2 of the 3"):
        gf.validate(text("gene\nG0\nMYC\nTP53\n"), data, "label")


def test_the_direction_is_never_reversed_to_flatter(data):
    against_it = text("gene,weight\nG0,-1\nG1,-1\n")
    check = gf.validate(against_it, data, "label")
    assert check.metrics["auc"] < 0.2
    assert check.verdict.status == "nothing"
    assert "wrong way round" in check.verdict.headline
    assert gf.validate(against_it, data, "label", positive="control").metrics["auc"] == pytest.approx(
        1 - check.metrics["auc"]
    )


def test_the_size_of_a_formulas_scores_changes_no_interval(data):
    small, large = (text(f"gene,weight\nintercept,{k}\nG0,{k}\nG1,{k}\n") for k in (1, 1000))
    assert gf.validate(small, data, "label").intervals["auc"] == pytest.approx(
        gf.validate(large, data, "label").intervals["auc"]
    )


def test_the_counted_allele_changes_no_score():
    X = np.random.default_rng(0).binomial(2, 0.3, (30, 3)).astype(np.int8)
    features = {"feature_id": ["rs1", "rs2", "rs3"], "allele": list("AAC"), "other_allele": list("GCT")}
    swapped = features | {"allele": features["other_allele"], "other_allele": features["allele"]}
    model = text("rsID,effect_allele,other_allele,effect_weight\nintercept,,,0\nrs1,A,G,0.5\nrs2,C,A,1\n")
    for one in (dataset(X, features), dataset(2 - X, swapped)):
        assert model.predict(one)["prediction"].to_pylist() == pytest.approx(0.5 * X[:, 0] + 2 - X[:, 1])
    with pytest.raises(gf.GenoframeError, match="effect_allele"):
        text("snp,weight\nintercept,0\nrs1,1\n").predict(dataset(X, features))
    with pytest.raises(gf.GenoframeError, match="which allele they count"):
        model.predict(dataset(X, features["feature_id"]))


@pytest.mark.slow
def test_survival_and_numbers_get_a_report(tmp_path):
    model = text("gene\nG0\nG1\nG2\n")
    check = gf.validate(model, named(followed(80, 1, 0)), "time", event="event", horizon=0.5)
    assert check.metrics.keys() == {"c_index", "auc", "uno_c"}
    assert check.verdict.status == "signal"
    assert "hazard-ratios.tsv" in [path.name for path in check.write(tmp_path / "a")]
    assert not any("calibration" in name or "training" in one.caption for name, one in check.figures.items())
    check = gf.validate(model, named(population(60, 2, 0, number=True)), "label")
    assert list(check.metrics) == ["r"]
    assert check.write(tmp_path / "b")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"target": None}, "--target"),
        ({"prevalence": 0.2}, "no probability"),
        ({"threshold": 0.5}, "no probability"),
        ({"metrics": "brier"}, "only a score"),
        ({"target": "grade"}, "--positive"),
        ({"folds": 3}, "setting of training"),
    ],
)
def test_what_a_score_cannot_give_is_refused(data, keywords, message):
    with pytest.raises(gf.GenoframeError, match=message):
        gf.validate(text("gene\nG0\n"), with_columns(data, grade=list("abc") * 20), **{"target": "label"} | keywords)


def test_against_is_paired_and_says_what_the_model_adds(data):
    model, new = gf.train("signature", data, "label"), named(population(150, 1.2, 1))
    weak = gf.validate(model, new, against=text("gene\nG11\n"))
    alone = gf.validate(text("gene\nG11\n"), new, "label")
    assert weak.against.theirs.intervals["auc"] == pytest.approx(alone.intervals["auc"])
    assert weak.against.difference[0] == pytest.approx(weak.metrics["auc"] - alone.metrics["auc"])
    assert min(weak.against.difference) > 0
    assert weak.against.added[1] > 0
    wrong_way = gf.validate(model, new, against=text("gene,sign\nG0,down\n"))
    assert "points the wrong way" in wrong_way.sections()[2].items[0].text
    rows = "".join(f"{row['feature_id']},{row['weight']}\n" for row in model.signature.to_pylist())
    itself = gf.validate(model, new, against=text(f"gene,weight\nintercept,0\n{rows}")).against
    assert np.ptp(itself.difference) < 0.03
    assert itself.added[1] <= 0


def test_against_in_training_is_on_the_held_out_samples(data):
    split = with_columns(data, part=["train", "train", "test"] * 20)
    analysis = gf.analyze("signature", split, "label", split_column="part", against={"gene": ["G3"]}, n_jobs=1)
    expected = roc_auc_score(np.arange(60)[2::3] < 30, data.X[2::3, 3])
    assert analysis.summary()["against"]["metrics"]["auc"] == pytest.approx(expected)
    assert analysis.against.difference[0] == pytest.approx(analysis.evaluation.metrics["auc"] - expected)


@pytest.mark.parametrize("keywords", [{"against": {"gene": ["G0"]}}, {"subgroup": "sex"}], ids=["against", "subgroup"])
@pytest.mark.parametrize(
    "start",
    [gf.train, gf.evaluate, lambda *given, **more: gf.analyze(*given, folds=0, **more), gf.compare],
    ids=["train", "evaluate", "no folds", "compare"],
)
def test_a_run_that_cannot_use_the_keyword_refuses_it(data, start, keywords):
    with pytest.raises(gf.GenoframeError, match=next(iter(keywords))):
        start("signature", with_columns(data, sex=["F", "M"] * 30), "label", **keywords)


@pytest.mark.slow
def test_the_commands(data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with_columns(data, sex=["F", "M"] * 30).save("data.parquet")
    (tmp_path / "genes.csv").write_text(content := "gene,sign\nG0,up\nG1,up\n")
    train = "train data.parquet --target label --repeats 1 --jobs 1 --subgroup sex --against"
    for command in (
        "validate genes.csv data.parquet --target label --out check",
        "adapt genes.csv data.parquet --out cohort.gfm",
        "inspect cohort.gfm",
        "predict cohort.gfm data.parquet --out scores.tsv",
        f"{train} genes.csv --out run",
        "train --plan run/study.toml --jobs 1 --out again",
    ):
        assert run(command.split()) == 0, command
    shown = capsys.readouterr().out
    assert "sex" in shown
    assert "Against genes.csv" in shown
    assert "z-score" in (tmp_path / "check/report.html").read_text()
    plan = tomllib.loads((tmp_path / "run/study.toml").read_text())
    assert (plan["against"], plan["subgroup"]) == ("../genes.csv", ["sex"])
    assert "../genes.csv" in plan["sha256"]
    first, second = (json.loads((tmp_path / name / "summary.json").read_text()) for name in ("run", "again"))
    assert first["against"] == second["against"]
    assert {"against.tsv", "subgroups.tsv"} <= set(first["files"])

    (tmp_path / "out").mkdir()
    (tmp_path / "out/against.tsv").write_text(content)
    for command in (
        f"{train} out/against.tsv --out out",
        "validate genes.csv data.parquet --target label --against out/against.tsv --out out",
        "predict genes.csv data.parquet --out genes.csv --force",
        "validate genes.csv data.parquet --target label --against run/model.gfm --out other",
    ):
        assert run(command.split()) == 2, command
    assert (tmp_path / "out/against.tsv").read_text() == (tmp_path / "genes.csv").read_text() == content


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
@pytest.mark.parametrize("cohort", ["Hugo", "Van_Allen"])
def test_the_published_lists_agree_with_a_sum_by_hand(shared_data, cohort):
    data = gf.read(shared_data / f"formats/ICB_small_{cohort}.rda")
    for name in ("CYT_Rooney", "COX_IS_Bonavita"):
        path, total = shared_data / f"signatures/{name}.csv", np.zeros(data.shape[0])
        for row in rows_of(path):
            if row["gene_name"] in data.feature_ids:
                total += float(row["weight"]) * standard(data.X[:, data.feature_ids.index(row["gene_name"])])
        check = gf.validate(gf.published(path), data, "response")
        assert scores_of(check, data) == pytest.approx(total, abs=1e-4)
        response = np.array(data.samples["response"].to_pylist())
        known = np.isin(response, ["R", "NR"])
        assert check.metrics["auc"] == pytest.approx(roc_auc_score(response[known] == "R", total[known]))


@pytest.mark.slow
def test_the_clock_agrees_with_a_sum_by_hand(shared_data):
    folder, path = shared_data / "formats", shared_data / "signatures/horvath.csv"
    data = gf.read(folder / "MethylationDataExample55.rda", samples=folder / "SampleAnnotationExample55.csv")
    intercept, *rows = rows_of(path)
    places = {name: column for column, name in enumerate(data.feature_ids)}
    terms = [float(row["CoefficientTraining"]) * data.X[:, places[row["CpGmarker"]]].astype(float) for row in rows]
    total = float(intercept["CoefficientTraining"]) + sum(terms)
    assert gf.published(path).predict(data)["prediction"].to_numpy() == pytest.approx(total, abs=1e-6)
    check = gf.validate(gf.published(path), data, "Age")
    assert check.metrics["r"] == pytest.approx(np.corrcoef(total, data.samples["Age"])[0, 1])


def test_of_several_assays_the_signature_reads_its_own(data):
    counts = np.random.default_rng(0).negative_binomial(1, 0.002, (60, 400)).astype(float)
    both, model = gf.combine({"rna": data, "other": dataset(counts)}), text("gene\nG0\nG1\n")
    assert gf.validate(model, both, "label").metrics == gf.validate(model, data, "label").metrics
    with pytest.raises(gf.GenoframeError, match="each have the features"):
        gf.validate(model, gf.combine({"rna": data, "protein": data}), "label")


def test_samples_that_lack_its_assay_do_not_count_against_a_signature(data):
    model, some = text("gene\nG0\nG1\n"), data.take(np.arange(0, 60, 2))
    other = gf.Dataset(data.X[:, :40], data.samples, [f"P{number}" for number in range(40)])
    both, alone = gf.combine({"rna": some, "protein": other}), gf.validate(model, some, "label").metrics
    assert gf.validate(model, both, "label").metrics == pytest.approx(alone)
    contrast = gf.validate(text("id\nP0\nP1\n"), both, "label", against=model).against
    assert contrast.n_samples == 30
    assert contrast.theirs.metrics == pytest.approx(alone)
    assert contrast.difference[0] == pytest.approx(0)
