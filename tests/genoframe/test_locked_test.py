"""Operating points, the published formula, explanations and the parts of a paper."""

import csv
import math
import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.compute as pc
import pytest
from scipy.special import logit

import genoframe as gf
from genoframe.cli import run
from genoframe.stats import shapley, utility

GENES = [f"G{j}" for j in range(80)]


def study(n=90, seed=0, effect=0.8, as_counts=False):
    rng = np.random.default_rng(seed)
    y, age = np.arange(n) % 2, rng.normal(60, 9, n)
    X = np.random.default_rng(99).normal(8, 1.5, 80) + rng.normal(0, 0.7, (n, 80)) + rng.normal(0, 0.3, (n, 1))
    X[:, :6] += effect * 0.7 * y[:, None]
    samples = {
        "sample_id": [f"s{seed}_{i:03}" for i in range(n)],
        "label": np.array(["control", 'ca"se'])[y],
        "kind": np.array(list("abc"))[np.digitize(X[:, 0] - X[:, 0].mean(), [-0.4, 0.4])],
        "age": (age + 6 * y).round(),
        "site": rng.choice(["north", "south", "west"], n),
        "size": X[:, 0] - X[:, 1] + rng.normal(size=n),
        "time": rng.exponential(np.exp(-y)),
        "event": rng.random(n) < 0.8,
    }
    return gf.Dataset(np.rint(2**X) if as_counts else X, samples, GENES)


def totals(table):
    return (
        table.group_by("sample_id")
        .aggregate([("contribution", "sum")])
        .sort_by("sample_id")["contribution_sum"]
        .to_numpy()
    )


def by_table(path, data):
    """Each sample's answers from the published table alone."""
    rows = list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))
    functions = {"LN": math.log, "ABS": abs, "EXP": math.exp, "IF": lambda test, a, b: a if test else b}
    answers = []
    for values, facts in zip(data.X.tolist(), data.samples.to_pylist(), strict=True):
        names, score = {row["term"]: float(row["weight"]) for row in rows if row["role"] == "constant"}, 0.0
        for row in rows:
            column, _, level = row["term"].partition("=")
            if row["role"] in ("feature", "reference"):
                score += float(row["weight"]) * eval(
                    row["definition"], functions, {"value": values[GENES.index(column)]}
                )
            elif row["role"] in ("covariate", "intercept"):
                score += float(row["weight"]) * (facts[column] == level if level else facts.get(column, 1))
        results = [row for row in rows if row["role"] == "result" and row["term"].startswith(("prob", "surv"))]
        answers.append([eval(row["definition"], functions, names | {"score": score}) for row in results] or [score])
    return np.ravel(answers)


@pytest.mark.parametrize(
    ("settings", "column"),
    [
        ({"target": "label", "threshold": "sensitivity=0.9"}, 'probability_ca"se'),
        ({"target": "size"}, "prediction"),
        ({"target": "time", "event": "event", "horizon": 1}, "survival_1"),
    ],
)
@pytest.mark.parametrize("as_counts", [False, True])
def test_a_panels_table_alone_gives_its_answers(tmp_path, settings, column, as_counts):
    recipe, new = gf.recipe("signature", panel=True, max_genes=12), study(60, 1, as_counts=as_counts)
    model = gf.train(recipe, study(as_counts=as_counts), covariates=["age", "site"], **settings)
    gf.write_table(model.formula.table, tmp_path / "model.tsv")
    np.testing.assert_allclose(by_table(tmp_path / "model.tsv", new), model.predict(new)[column], atol=1e-6)


def test_an_adapted_panels_table_holds_too(tmp_path):
    new = study(60, 1)
    new = gf.Dataset(new.X + np.random.default_rng(0).normal(0, 0.3, 80), new.samples, new.features)
    model = gf.train(gf.recipe("signature", panel=True), study(), "label").adapt(new)
    gf.write_table(model.formula.table, tmp_path / "model.tsv")
    np.testing.assert_allclose(
        by_table(tmp_path / "model.tsv", new), model.predict(new)['probability_ca"se'], atol=1e-6
    )


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_the_workbook_computes_the_predictions(tmp_path):
    recipe, new = gf.recipe("signature", panel=True, max_genes=12), study(40, 1, as_counts=True)
    settings = {"covariates": ["age", "site"], "threshold": "0.3,0.7", "folds": 0}
    analysis = gf.analyze(recipe, study(as_counts=True), "label", **settings)
    analysis.write(tmp_path)
    book = openpyxl.load_workbook(tmp_path / "model.xlsx")
    rows = {}
    for cell in book.active["A"]:
        rows.setdefault(cell.value, cell.row)
    for column, (values, facts) in enumerate(zip(new.X.tolist(), new.samples.to_pylist(), strict=True), 5):
        for name, value in (dict(zip(GENES, values, strict=True)) | facts).items():
            if name in rows:
                book.active.cell(rows[name], column, value)
    for name in analysis.model.signature["feature_id"].to_pylist():
        book.active.cell(rows[name], 45, 1e6 * (rows[name] % 2))
    book.active.cell(rows["age"], 45, 50)
    book.active.cell(rows["site"], 45, "West")
    book.active.cell(rows[name], 46, 5)
    book.save(tmp_path / "filled.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run(
        ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "out", "filled.xlsx"],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    sheet, expected = (
        openpyxl.load_workbook(tmp_path / "out/filled.xlsx", data_only=True).active,
        analysis.model.predict(new),
    )
    found = {
        name: [cell.value for cell in sheet[rows[name]][4:46]] for name in ("check", "prediction", 'probability_ca"se')
    }
    assert found["check"] == ["ok"] * 40 + ["off scale", "incomplete"]
    assert found["prediction"][:40] == expected["prediction"].to_pylist()
    np.testing.assert_allclose(found['probability_ca"se'][:40], expected['probability_ca"se'], atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["label", "kind", "size", "time"])
@pytest.mark.parametrize("recipe", ["signature", "forest", "boosting", "ridge"])
def test_contributions_sum_to_the_score(recipe, target):
    new, settings = study(4, 1), {"event": "event"} if target == "time" else {}
    pipeline = gf.recipe(recipe, **{"trees": 30} if recipe == "forest" else {})
    model = gf.train(pipeline, study(60), target, covariates=["age", "site"], n_jobs=1, **settings)
    table, answers = model.explain(new), model.predict(new).to_pylist()
    called = ['ca"se' if target == "label" else row["prediction"] for row in answers]
    scores = [
        logit(row[f"probability_{name}"]) if model.classes else name for row, name in zip(answers, called, strict=True)
    ]
    np.testing.assert_allclose(totals(table), scores, atol=1e-6)
    np.testing.assert_allclose(totals(model.explain(new, top=2)), scores, atol=1e-6)
    rest = table.filter(pc.equal(table["feature_id"], "(not additive)"))["contribution"].to_numpy()
    assert target == "kind" or np.abs(rest).max(initial=0) < 0.5
    assert model.explanation(new).render().axes


def test_a_linear_models_contribution_is_its_weight_times_the_deviation():
    data, new = study(), study(1, 1)
    model = gf.train("signature", data, "label", normalize=False)
    found = dict(zip(*model.explain(new).select(["feature_id", "contribution"]).to_pydict().values(), strict=True))
    for row in model.signature.to_pylist():
        column = GENES.index(row["feature_id"])
        assert found[row["feature_id"]] == pytest.approx(
            row["weight"] * (new.X[0, column] - data.X[:, column].mean()), abs=1e-6
        )


def test_the_values_of_trees_are_shapleys():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 4))
    forest = gf.create("forest-regressor", n_estimators=5, random_state=0).fit(X, X[:, 0] * X[:, 1] + X[:, 2])
    masks = (np.arange(16)[:, None] >> np.arange(4)) % 2 == 1
    worth = forest.predict(np.where(masks, X[0], X[1]))
    expected = [
        sum((worth[k | 1 << j] - worth[k]) / (4 * math.comb(3, masks[k].sum())) for k in range(16) if not masks[k, j])
        for j in range(4)
    ]
    np.testing.assert_allclose(
        shapley.of_trees(forest.forest(), X[:1], X[1], np.zeros(1, int))[0], expected, atol=1e-12
    )


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["signature", "ridge"])
def test_the_threshold_is_met_saved_and_kept_by_adapting(tmp_path, recipe):
    new = study(1000, 1)
    gf.train(recipe, study(200), "label", threshold="sensitivity=0.9").save(tmp_path / "m.gfm")
    model = gf.load(tmp_path / "m.gfm")
    shifted = gf.Dataset(new.X + np.random.default_rng(0).normal(0, 1, 80), new.samples, new.features)
    for one, data in ((model, new), (model.adapt(shifted), shifted)):
        assert one.score(data).metrics["sensitivity"] == pytest.approx(0.9, abs=0.07)


def test_an_indeterminate_zone():
    analysis = gf.analyze("signature", study(200, effect=0.5), "label", threshold="spec=95%,sens=95%", repeats=1)
    metrics, (low, high) = analysis.evaluation.metrics, analysis.model.rule.parameters["cuts"]
    assert min(metrics["sensitivity"], metrics["specificity"]) > 0.88
    table = analysis.model.predict(study(100, 1, effect=0.5))
    chances = table['probability_ca"se'].to_numpy()
    assert (np.array(table["prediction"]) == "indeterminate").tolist() == ((low < chances) & (chances <= high)).tolist()
    assert 0.1 < metrics["indeterminate"] < 0.8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"threshold": 90}, "between 0 and 1"),
        ({"threshold": "recall=0.9"}, "takes sensitivity"),
        ({"threshold": "sensitivity=0.9,0.5"}, "two probabilities"),
        ({"threshold": 0.5, "target": "kind"}, "for two classes"),
    ],
)
def test_a_bad_threshold(settings, message):
    with pytest.raises(gf.GenoframeError, match=message):
        gf.train("signature", study(), **{"target": "label"} | settings)


def test_predictive_values_follow_bayes():
    result = gf.evaluate("signature", study(), "label", threshold=0.4, prevalence=0.02, repeats=1)
    hits, false_alarms = result.metrics["sensitivity"], 1 - result.metrics["specificity"]
    assert result.metrics["ppv"] == pytest.approx(0.02 * hits / (0.02 * hits + 0.98 * false_alarms))
    table = next(item.table for item in result.outputs if item.name == "operating-point")
    assert table["estimate"].to_pylist() == pytest.approx(
        [result.metrics["ppv"], result.metrics["npv"], hits / false_alarms, (1 - hits) / (1 - false_alarms)]
    )
    assert all(row["low"] < row["estimate"] < row["high"] for row in table.to_pylist())


@pytest.mark.slow
@pytest.mark.parametrize("prevalence", [None, 0.1])
def test_net_benefit_agrees_with_dcurves(prevalence):
    dcurves = pytest.importorskip("dcurves")
    rng, thresholds = np.random.default_rng(0), np.arange(1, 100) / 100
    chances = rng.integers(1, 100, 300) / 100
    is_case = rng.random(300) < chances
    found = dcurves.dca(
        pd.DataFrame({"y": is_case * 1, "p": chances}), "y", ["p"], thresholds.tolist(), prevalence=prevalence
    )
    ours = utility.net_benefit(is_case, chances, np.ones(300), thresholds, prevalence or is_case.mean())
    np.testing.assert_allclose(ours, found[found.model == "p"].net_benefit, atol=1e-12)


def test_net_benefit_by_counting():
    is_case, chances = np.array([True, True, False, False, False]), np.array([0.9, 0.1, 0.2, 0.5, 0.1])
    assert utility.net_benefit(is_case, chances, np.ones(5), np.array([0.2]), 0.4) == pytest.approx(1 / 5 - 2 / 5 / 4)


def test_firths_odds_ratio_adds_a_half_to_each_cell():
    exposed, is_case = np.repeat([0, 0, 1, 1], [12, 5, 0, 9]), np.repeat([0, 1, 0, 1], [12, 5, 0, 9]) == 1
    found, _ = utility.log_odds_ratio(np.c_[exposed], is_case, np.ones(26), np.arange(26))
    assert found == pytest.approx(np.log(9.5 * 12.5 / (0.5 * 5.5)))


@pytest.mark.parametrize(
    "settings", [{"target": "label"}, {"target": "size"}, {"target": "time", "event": "event"}, {"target": "kind"}]
)
def test_the_lists_of_an_assay(tmp_path, settings):
    (tmp_path / "allowed.txt").write_text("\n".join(["gene", *GENES[:30], "ABSENT"]), "utf-16")
    lists = {
        "reference_genes": "g70,G71",
        "force_genes": "G60",
        "exclude_genes": "G0",
        "only_genes": tmp_path / "allowed.txt",
    }
    signature = gf.train(gf.recipe("signature", max_genes=8, **lists), study(), **settings).signature.to_pydict()
    remarks = dict(zip(signature["feature_id"], signature["remark"], strict=True))
    assert [remarks.pop(name) for name in ("G60", "G70", "G71")] == ["forced in", *["reference gene, not a marker"] * 2]
    assert set(remarks) <= set(GENES[1:30])
    assert settings["target"] == "kind" or len(remarks) <= 5
    with pytest.raises(gf.GenoframeError, match="No feature has the id or the symbol G100"):
        gf.train(gf.recipe("signature", exclude_genes="G100"), study(), **settings)


@pytest.mark.slow
def test_a_total_over_classes_and_a_panel_of_snps():
    assert len(gf.train(gf.recipe("signature", max_genes=7, in_total=True), study(), "kind").signature) <= 7
    rng = np.random.default_rng(0)
    X = rng.binomial(2, np.r_[0.1, np.full(4500, 0.5)], (150, 4501)).astype(np.int8)
    data = gf.Dataset(X, {"sample_id": [f"s{i}" for i in range(150)], "y": 3.0 * X[:, 0] + rng.normal(size=150)})
    for recipe in ("signature", "genomic"):
        model = gf.train(gf.recipe(recipe, max_genes=5), data, "y")
        assert len(model.signature) <= 5
        assert model.signature["feature_id"][0].as_py() == data.feature_ids[0]
        columns = [data.feature_ids.index(name) for name in model.formula.features["feature_id"].to_pylist()]
        np.testing.assert_allclose(
            model.formula.intercept + X[:, columns] @ model.formula.weights,
            model.predict(data)["prediction"],
            atol=1e-5,
        )


def test_ct_values_point_the_other_way_and_none_means_low():
    data = study(effect=3)
    cycles = np.where(
        data.X[:, :12] < np.quantile(data.X[:, 0], 0.3) * (np.arange(12) == 0), np.nan, 33 - data.X[:, :12]
    )
    data = gf.Dataset(cycles, data.samples, GENES[:12])
    model = gf.train(gf.recipe("signature", reference_genes="G10,G11", only_genes="G0"), data, "label", scale="ct")
    assert model.signature["weight"][0].as_py() > 0
    assert set(model.predict(data.take(np.isnan(cycles[:, 0])))["prediction"].to_pylist()) == {"control"}


@pytest.mark.parametrize("references", ["G10", "G10,G11"])
@pytest.mark.parametrize("failed", [40, np.nan])
def test_a_failed_reference_gene_gives_no_call(references, failed):
    data = study()
    X = 35 - np.array(data.X)
    recipe = gf.recipe("signature", reference_genes=references)
    model = gf.train(recipe, gf.Dataset(X, data.samples, data.features), "label", scale="ct")
    X[0, 10], X[1, 10:12] = failed, failed
    called = model.predict(gf.Dataset(X, data.samples, data.features))["prediction"].is_valid().to_pylist()
    assert called == [references == "G10,G11" and failed != 40, False] + [True] * (len(X) - 2)


def test_a_short_list_gives_up_no_marker_as_a_reference():
    model = gf.train(gf.recipe("signature", panel=True, only_genes="G0,G1,G2,G3,G4,G5"), study(), "label")
    assert not model.formula.is_reference.any()


def test_the_confusion_matrix_counts_indeterminate_results():
    counts = gf.analyze("signature", study(), "label", threshold="0.2,0.8", repeats=1).evaluation.confusion
    assert counts.shape == (2, 3)
    assert counts.sum() == 90


def test_pairs_show_a_change_that_patients_hide():
    rng, y = np.random.default_rng(0), np.arange(24) % 2
    X = 8 + rng.normal(size=(12, 900)).repeat(2, axis=0) + rng.normal(0, 0.6, (24, 900))
    X[:, :10] += 1.2 * y[:, None]
    samples = {"sample_id": [f"s{i:02}" for i in range(24)], "y": y, "pair": np.arange(24) // 2, "own": np.arange(24)}
    data, recipe = gf.Dataset(X, samples), gf.recipe("signature", max_genes=10)
    paired, alone = (gf.analyze(recipe, data, "y", group=group, folds=0) for group in ("pair", "own"))
    chosen = [
        gf.create("stepwise-lda", max_genes=10, random_state=0).fit(X, y, groups=groups).order_
        for groups in (samples["pair"], None)
    ]
    assert np.sum(chosen[0] < 10) > np.sum(chosen[1] < 10)
    assert any("within pairs" in note.text for note in paired.notes)
    assert any("pairs nothing" in note.text for note in alone.notes)


@pytest.mark.slow
def test_each_size_is_scored_on_held_out_samples():
    result = gf.evaluate(gf.recipe("signature", max_genes=10), study(effect=0.7), "label", repeats=2)
    sizes = dict(zip(*result.sizes.select(["size", "auc"]).to_pydict().values(), strict=True))
    single = gf.evaluate(gf.recipe("signature", max_genes=1), study(effect=0.7), "label", repeats=2)
    assert list(sizes) == [1, 2, 3, 5, 7, 10]
    assert sizes[1] == pytest.approx(single.metrics["auc"], abs=0.06)
    assert sizes[5] > sizes[1]


@pytest.mark.slow
def test_the_commands_write_what_a_paper_needs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, data in (("a", study()), ("b", study(60, 1))):
        samples = data.samples.append_column("relapse", [[None, *(np.arange(1, len(data.X)) % 2).tolist()]])
        gf.Dataset(data.X, samples, data.features).save(f"{name}.parquet")
    options = "--covariates age --panel --threshold sensitivity=0.9 --repeats 1 --jobs 1"
    assert run(f"train a.parquet --target relapse {options} --out m".split()) == 0
    assert run(["validate", "m/model.gfm", "b.parquet", "--out", "v"]) == 0
    assert run(["explain", "m/model.gfm", "b.parquet", "--sample", "s1_001", "--out", "e.tsv", "--plot", "e.svg"]) == 0
    page = (tmp_path / "m/report.html").read_text()
    assert "89 samples (44 with relapse = 0, 45 with relapse = 1)" in page
    assert "Bolstad" not in page
    assert page.count('href="#part-') == page.count("<section id=")
    for folder, first, item in (("m", 90, "22"), ("v", 60, "24")):
        assert gf.read_table(f"{folder}/flow.tsv")["samples"].cast("int64").to_pylist()[:3] == [first, 1, first - 1]
        assert gf.read_table(f"{folder}/added-value.tsv")["auc"][2].as_py() > 0
        assert gf.read_table(f"{folder}/added-value.tsv")["auc"][1].as_py() < 0.85
        answers = dict(zip(*gf.read_table(f"{folder}/tripod-ai.tsv").select([0, 2]).to_pydict().values(), strict=True))
        assert answers["17"] == "FOR THE AUTHOR" != answers[item]
        assert "Covariates alone, AUC" in (tmp_path / folder / "figures/roc.svg").read_text()
    assert set(gf.read_table("e.tsv")["sample_id"].to_pylist()) == {"s1_001"}
    assert "log odds" in (tmp_path / "e.svg").read_text()


def test_a_new_cohort_is_not_taken_for_pooled_ones_on_two_scales():
    pooled = gf.concat({"logs": study(60), "counts": study(60, 1, as_counts=True)})
    model = gf.train("signature", pooled, "label", cohort="study")
    assert not gf.validate(model, study(60, 2)).training_samples


def tied(seed, n=150):
    """Two markers, so that there are four scores, and the highest has about a fifth of the controls."""
    rng = np.random.default_rng(seed)
    liability = rng.normal(size=n)
    X = (liability[:, None] + rng.normal(0, 0.7, (n, 2)) > 0) * 2
    y = np.where(liability + rng.normal(size=n) > 0.3, "case", "control")
    return gf.Dataset(X, {"sample_id": [f"s{i:03}" for i in range(n)], "y": y})


@pytest.mark.slow
@pytest.mark.parametrize("aim", ["specificity=0.9", "specificity=0.7", "sensitivity=0.9", "sensitivity=0.7"])
@pytest.mark.parametrize("seed", range(4))
def test_a_threshold_among_tied_scores_is_met_by_the_saved_model_or_refused(seed, aim):
    data, (kind, level) = tied(seed), aim.split("=")
    try:
        model = gf.train("genomic", data, "y", threshold=aim, n_jobs=1)
    except gf.GenoframeError as error:
        reason = str(error)
    else:
        metrics, reason = model.score(data).metrics, None
        assert metrics[kind] >= float(level) - 0.02
        assert min(metrics["sensitivity"], metrics["specificity"]) > 0.2
    assert reason is None or (level == "0.9" and "No threshold meets the aim" in reason)


def test_a_predictive_value_has_one_interval():
    result = gf.evaluate("signature", study(), "label", threshold="sensitivity=0.9", repeats=2)
    rows = next(item.table for item in result.outputs if item.name == "operating-point").to_pylist()
    for row, name in zip(rows, ("ppv", "npv"), strict=False):
        assert (row["estimate"], row["low"], row["high"]) == (result.metrics[name], *result.intervals[name])
