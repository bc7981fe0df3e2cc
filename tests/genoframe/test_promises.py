"""Promises over every recipe and assay, such as that what is published gives the predictions."""

import csv
import inspect
import io
import math
import shutil
import subprocess
import zipfile

import numpy as np
import openpyxl
import pytest
from scipy.special import logit

import genoframe as gf
from genoframe.testing import check_component, simulate_expression, simulate_genotypes

SMALL = {"trees": 20, "sweeps": 50}
GENE_SETS = {"first": ["GENE0", "GENE1", "GENE2"], "last": ["GENE6", "GENE7"]}
QUICK = ("signature", "genomic", "panel")
NAMES = [*(record.name for record in gf.current_registry().components("recipe")), "panel"]
RECIPES = [pytest.param(name, marks=[] if name in QUICK else [pytest.mark.slow]) for name in NAMES]
OUTCOMES = {
    "classes": ({"target": "label"}, gf.TWO_CLASSES),
    "number": ({"target": "value"}, gf.NUMBER),
    "survival": ({"target": "time", "event": "event", "horizon": 1}, gf.Problem(("survival",), "survival")),
}
FUNCTIONS = {"LN": math.log, "EXP": math.exp, "SQRT": math.sqrt, "ABS": abs, "MAX": max, "TRUE": True}
FUNCTIONS |= {"AND": lambda *parts: all(parts), "IF": lambda test, yes, no: yes if test else no}


def pipeline_of(name):
    if name == "panel":
        return gf.recipe("signature", panel=True, max_genes=16)
    known = inspect.signature(gf.current_registry().get(name, "recipe").load()).parameters
    options = {key: value for key, value in SMALL.items() if key in known}
    return gf.recipe(name, **options | ({"gene_sets": GENE_SETS} if name == "bosio-knowledge" else {}))


def study(name, n_samples=160, missing=0.02, **columns):
    """Data that suit the recipe, with a few missing values, and a sample in ten far from the others."""
    is_genomic = name != "panel" and ".genomic:" in gf.current_registry().get(name, "recipe").path
    data, rng = (simulate_genotypes if is_genomic else simulate_expression)(n_samples, 60), np.random.default_rng(0)
    signal = data.column("value").to_numpy()
    X = np.array(data.X)
    if not is_genomic:
        X[80::10] += rng.normal(0, 1, X[80::10].shape)
    X[rng.random(X.shape) < missing] = gf.MISSING_CALL if is_genomic else np.nan
    columns |= {
        "time": rng.exponential(np.exp((signal.mean() - signal) / signal.std())),
        "event": rng.random(len(X)) < 0.8,
    }
    columns["site"] = rng.choice(["north", "south", "west"], len(X))
    return gf.Dataset(X, data.samples.to_pydict() | columns, data.features, data.kind)


def by_table(table, values, facts):
    """One sample's results from the text of model.tsv alone, or None if it says that it does not apply."""
    gf.write_table(table, stream := io.StringIO())
    rows = list(csv.DictReader(stream.getvalue().splitlines(), delimiter="\t"))

    def of(*roles):
        return [row for row in rows if row["role"] in roles]

    def compute(row, **names):
        return eval(row["definition"].replace("^", "**"), FUNCTIONS, names)

    def column(name, some):
        return np.array([float(row[name].replace("NA", "nan")) for row in some])

    features = of("feature", "reference", "normalisation")
    found = np.array([compute(row, value=values[row["term"]]) for row in features])
    known, means = ~np.isnan(found), column("training_mean", features)
    roles, deviations = np.array([row["role"] for row in features]), (found - means)[known]
    statistics = {
        "missing": np.sum(~known & (roles != "normalisation")),
        "missing_share": column("share", features)[~known].sum(),
        "measured": known.sum(),
        "lowest": found[known].min(initial=np.inf),
        "highest": found[known].max(initial=-np.inf),
    }
    if not known.any():
        return None
    statistics |= {"spread": found[known].var(), "level": deviations.mean(), "distance": np.mean(deviations**2)}
    statistics |= {"profile": means[known].var(), "noise": column("training_variance", features)[known].mean()}
    if not compute(of("check")[0], **statistics):
        return None
    if not known.all():
        shifts = deviations[roles[known] == "reference"]
        found = np.where(
            known,
            found,
            column("if_missing", features) + (shifts.mean() if len(shifts) else np.nan if "reference" in roles else 0),
        )
    if np.isnan(found).any():
        return None
    score = float(of("intercept")[0]["weight"]) + found @ column("weight", features)
    for row in of("covariate"):
        name, _, level = row["term"].partition("=")
        value = float(row["if_missing"]) if facts[name] is None else facts[name] == level if level else facts[name]
        score += float(row["weight"]) * value
    names = {row["term"]: float(row["weight"]) for row in of("constant")}
    if "outlying" in names:
        scaled = column("outlying_scale", features) * found
        sums = [
            [
                column(f"outlying_weight_{w}", features) @ (scaled - column(f"outlying_centre_{c}", features)) ** 2
                for c in "12"
            ]
            for w in "12"
        ]
        names["outlying"] = max(max(map(min, sums)) - 1, 0)
    results = [row for row in of("result")[1:] if row["term"] != "risk_group"]
    return {row["term"]: compute(row, **names, score=score) for row in results}


def assert_table_gives_predictions(model, new, least=0.75):
    n_answered = 0
    expected, facts = model.predict(new).to_pylist(), new.samples.to_pylist()
    for values, own, predicted in zip(gf.as_floats(new.X).tolist(), facts, expected, strict=True):
        if found := by_table(model.formula.table, dict(zip(new.feature_ids, values, strict=True)), own):
            n_answered += 1
            for name, value in found.items():
                assert predicted[name] == (value if isinstance(value, str) else pytest.approx(value, abs=2e-4))
    assert n_answered > least * len(expected)


@pytest.mark.slow
@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize("name", RECIPES)
def test_inputs_formula_and_explanation_give_the_predictions(name, outcome):
    (settings, problem), pipeline, data = OUTCOMES[outcome], pipeline_of(name), study(name)
    if not pipeline.predicts(problem):
        pytest.skip("the recipe has no predictor for this outcome")
    model = gf.train(pipeline, data.take(slice(80)), **settings, covariates=["age", "site"], n_jobs=1)
    new = data.take(slice(80, None))
    expected = model.predict(new)

    if len(model.inputs):
        found = model.predict(new.take(features=np.isin(new.feature_ids, model.inputs["feature_id"].to_pylist())))
        for column in expected.column_names:
            is_float = expected[column].type == "double"
            assert found[column].to_pylist() == (
                pytest.approx(expected[column].to_pylist(), abs=1e-5) if is_float else expected[column].to_pylist()
            )

    assert model.why_no_formula is None
    assert model.formula or name not in ("signature", "panel")
    if model.formula and model.formula.units:
        assert_table_gives_predictions(model, new)

    few = new.take(np.flatnonzero(expected["prediction"].is_valid())[:11:5])
    totals = model.explain(few).group_by("sample_id", use_threads=False).aggregate([("contribution", "sum")])
    scores = model.predict(few)["probability_B" if model.classes else "prediction"].to_numpy()
    np.testing.assert_allclose(totals["contribution_sum"], logit(scores) if model.classes else scores, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["signature", "panel"])
def test_an_adapted_models_table_gives_its_predictions(name):
    data = study(name, 240)
    new = data.take(slice(80, None))
    new = gf.Dataset(new.X + np.random.default_rng(1).normal(0, 0.3, 60), new.samples, new.features)
    model = gf.train(pipeline_of(name), data.take(slice(80)), "label").adapt(new.take(features=slice(1, None)))
    assert model.adaptation.shifted
    assert_table_gives_predictions(model, new, least=0.5)


def test_values_below_detection_count_as_low_in_the_table_too():
    data = study("panel", missing=0)
    data = gf.Dataset(np.where(data.X < 5.5, np.nan, data.X), data.samples, data.features)
    model = gf.train(pipeline_of("panel"), data.take(slice(80)), "label", missing_values="low")
    assert (model.formula.fills < model.formula.means - 1)[~model.formula.is_reference].all()
    assert_table_gives_predictions(model, data.take(slice(80, None)))


@pytest.mark.slow
@pytest.mark.parametrize("role", ["batch", "cohort"])
@pytest.mark.parametrize("name", ["signature", "panel"])
def test_a_model_that_corrects_batches_has_a_formula_only_for_new_ones(name, role, tmp_path):
    data = study(name)
    shifts = np.random.default_rng(0).normal(0, 0.5, (3, 60))[np.unique(data.column("site"), return_inverse=True)[1]]
    data = gf.Dataset(data.X + shifts, data.samples, data.features)
    analysis = gf.analyze(pipeline_of(name), data, "label", **{role: "site"}, folds=0)
    assert not {"model.tsv", "model.xlsx"} & {path.name for path in analysis.write(tmp_path)}
    assert "for_new_batches" in (tmp_path / "report.html").read_text()
    assert gf.load(tmp_path / "model.gfm").formula is None
    analysis.model.for_new_batches().save(tmp_path / "new.gfm")
    model = gf.load(tmp_path / "new.gfm")
    elsewhere = gf.Dataset(data.X, data.samples.drop_columns("site"), data.features)
    assert model.predict(data).equals(analysis.model.predict(elsewhere))
    if name == "panel":
        assert_table_gives_predictions(model, data)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
@pytest.mark.parametrize(
    ("name", "outcome", "column"),
    [
        ("signature", "classes", "probability_B"),
        ("panel", "classes", "probability_B"),
        ("panel", "survival", "survival_1"),
        ("genomic", "number", "prediction"),
    ],
)
def test_the_workbook_gives_the_prediction_or_none(name, outcome, column, tmp_path):
    data = study(name)
    settings = OUTCOMES[outcome][0] | {"covariates": ["age", "site"], "folds": 0}
    analysis = gf.analyze(pipeline_of(name), data.take(slice(80)), **settings)
    analysis.write(tmp_path)
    new = data.take(slice(80, 128))
    X, facts = gf.as_floats(new.X).copy(), new.samples.to_pydict()
    X[1], X[2] = 4 ** X[1], X[2] + 1
    facts["age"][3] = facts["site"][4] = None
    new = gf.Dataset(X, facts, new.features, "expression")

    book = openpyxl.load_workbook(tmp_path / "model.xlsx")
    rows = {cell.value: cell.row for cell in reversed(book.active["A"])}
    for place, (values, own) in enumerate(zip(X.tolist(), new.samples.to_pylist(), strict=True), 5):
        for key, value in [*zip(new.feature_ids, values, strict=True), ("age", own["age"]), ("site", own["site"])]:
            if key in rows and value == value:
                book.active.cell(rows[key], place, value)
    book.save(tmp_path / "filled.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "out", "filled.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    sheet = openpyxl.load_workbook(tmp_path / "out/filled.xlsx", data_only=True).active
    checks, found = (np.array([cell.value for cell in sheet[rows[key]][4:52]]) for key in ("check", column))

    is_answered = np.isin(checks, ("ok", "imputed"))
    assert checks[1] == "off scale"
    assert checks[3:5].tolist() == ["imputed"] * 2
    assert is_answered.sum() > 38
    assert not any(found[~is_answered])
    expected = analysis.model.predict(new.take(is_answered))[column]
    np.testing.assert_allclose(found[is_answered].astype(float), expected, atol=1e-4)


@pytest.mark.slow
def test_no_formula_of_a_workbook_passes_excels_limit(tmp_path):
    data = study("signature", 480, centre=[f"centre {number % 120}" for number in range(480)])
    gf.analyze("signature", data, "value", covariates="centre", folds=0).write(tmp_path)
    cells = [cell.value for row in openpyxl.load_workbook(tmp_path / "model.xlsx").active.iter_rows() for cell in row]
    assert 100 < max(len(str(getattr(value, "text", value))) for value in cells) < 2000


def stored(model):
    """Every array of the file, but for the hashes by which the model knows its samples."""
    model.save(stream := io.BytesIO())
    with zipfile.ZipFile(stream) as archive:
        arrays = [np.load(io.BytesIO(archive.read(name))) for name in archive.namelist() if name.endswith(".npy")]
    return [array for array in arrays if array.dtype.kind in "if"]


def assert_no_sample_is_a_sum_of_stored_rows(model, X):
    """Nor close to one. A model with as many rows as features spans everything, so only the fewer are tried."""
    width = X.shape[1]
    parts = [array.reshape(-1, width) for array in stored(model) if array.shape[-1:] == (width,)]
    rows = np.vstack([np.ones(width), *(part for part in parts if len(part) < 10)])
    rows = np.nan_to_num(rows, posinf=0, neginf=0).astype(float)
    rows = np.linalg.svd(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300), full_matrices=False)
    basis = rows[2][rows[1] > 1e-7]
    deviations = X - X.mean(axis=0)
    left = np.linalg.norm(deviations - deviations @ basis.T @ basis, axis=1) / np.linalg.norm(deviations, axis=1)
    assert left.min() > 0.4


@pytest.mark.slow
@pytest.mark.parametrize("design", ["class of one", "class of one, twice", "batch of one"])
@pytest.mark.parametrize("name", RECIPES)
def test_no_sample_can_be_worked_out_from_a_model_file(name, design):
    is_genomic = study(name).kind == "genotypes"
    data = (simulate_genotypes if is_genomic else simulate_expression)(61, 300)
    X, columns, settings = np.array(data.X), data.samples.to_pydict(), {}
    if design == "batch of one":
        columns["run"], settings = ["first", "first", "second", "second"] * 15 + ["late"], {"batch": "run"}
    else:
        columns["label"][-1] = "rare"
    if design.endswith("twice"):
        X[-2], columns["label"][-2] = X[-1], "rare"
    model = gf.train(pipeline_of(name), gf.Dataset(X, columns, data.features), "label", **settings, n_jobs=1)
    if model.privacy_notes:
        assert name in ("knn", "radial-svm", "stack", "vote")
        return
    assert_no_sample_is_a_sum_of_stored_rows(model, gf.as_floats(X).astype(float))
    if "class" in design:
        assert not model.predict(data)["probability_rare"].to_numpy().any()


def test_a_class_of_one_cannot_be_half_of_a_model():
    data = simulate_expression()
    data = gf.Dataset(data.X, data.samples.to_pydict() | {"label": ["case"] + ["control"] * 47}, data.features)
    with pytest.raises(gf.GenoframeError, match=r"alone in its class: s0000 \(case\)"):
        gf.train("signature", data, "label")


# Every assay of measurements, on values of its own kind.

ASSAYS = [
    record.name
    for record in gf.current_registry().components("assay")
    if record.load().kind == "expression" and record.name != "combined"
]
MEASURED = {
    "microbiome": lambda logs: np.floor(np.maximum(4**logs / 2000 - 10, 0)),
    "proteomics": lambda logs: np.where(logs < 6, np.nan, 2 ** (logs + 12)),
    "metabolomics": lambda logs: np.where(logs < 6, 0, 2**logs),
    "methylation": lambda logs: 1 / (1 + 2 ** (8 - logs)),
    "generic": lambda logs: logs * np.geomspace(1, 0.01, logs.shape[1]),
}
OTHER_UNITS = {"microbiome": 1e-6, "proteomics": 1000, "metabolomics": 1000, "methylation": 100}


def measured(assay, *arguments, **keywords):
    data = simulate_expression(*arguments, **keywords)
    return gf.Dataset(MEASURED.get(assay, np.array)(data.X), data.samples, data.features, assay=assay)


@pytest.mark.slow
@pytest.mark.parametrize("assay", ASSAYS)
def test_every_assay_passes_the_test_kit_on_its_own_values(assay):
    check_component(assay, "assay", data=measured(assay))


@pytest.mark.slow
@pytest.mark.parametrize("assay", ASSAYS)
def test_every_assay_scores_noise_at_chance_in_other_cohorts_and_after_adapting(assay):
    data = measured(assay, 240, 100, effect=0)
    samples = data.samples.to_pydict() | {"site": np.repeat(list("ABC"), 80)}
    found = gf.evaluate("signature", gf.Dataset(data.X, samples, assay=assay), "label", cohort="site", n_jobs=1)
    # A leak could only raise them.
    assert max(found.metrics["auc"], found.adapted.metrics["auc"]) < 0.62


@pytest.mark.parametrize("assay", ASSAYS)
def test_every_assay_states_true_probabilities(assay):
    data = measured(assay, 1200, 40, effect=0.5)
    new = data.take(slice(200, None))
    chances = gf.train("signature", data.take(slice(200)), "label").predict(new)["probability_B"].to_numpy()
    is_case = np.array(new.column("label")) == "B"
    for some in (chances < 0.35, chances > 0.65):
        assert abs(chances[some].mean() - is_case[some].mean()) < 0.08


@pytest.mark.parametrize("assay", ASSAYS)
def test_every_assay_refuses_infinity_by_its_place(assay):
    data = measured(assay)
    X = data.X.copy()
    X[3, 7] = np.inf
    with pytest.raises(gf.GenoframeError, match=f"'{data.sample_ids[3]}' has an infinite value at 'g00007'"):
        gf.train("signature", gf.Dataset(X, data.samples, data.features, assay=assay), "label")


@pytest.mark.slow
@pytest.mark.parametrize("assay", ASSAYS)
def test_every_assays_table_gives_its_predictions(assay):
    data = measured(assay, 160, 60)
    model = gf.train(pipeline_of("panel"), data.take(slice(80)), "label")
    assert model.formula
    # A microbiome's formula is of normalised values, and the table takes no logarithm of 0.
    if model.formula.units:
        new = data.take(slice(80, None))
        assert_table_gives_predictions(
            model, gf.Dataset(np.where(new.X == 0, np.nan, new.X), new.samples, new.features)
        )


@pytest.mark.slow
@pytest.mark.parametrize("assay", ASSAYS)
def test_no_assay_depends_on_the_unit_or_the_digits_written(assay):
    data = measured(assay, 80, 60)
    X = np.vectorize(lambda value: float(f"{value:.7g}"))(data.X * OTHER_UNITS.get(assay, 1))
    found = [
        gf.train("signature", one.take(slice(60)), "label").predict(one)["probability_B"].to_numpy()
        for one in (data, gf.Dataset(X, data.samples, data.features, assay=assay))
    ]
    np.testing.assert_allclose(*found, atol=1e-3)


@pytest.mark.parametrize("assay", ASSAYS)
def test_no_assay_gives_a_sample_away(assay):
    data = measured(assay, 61, 300)
    samples = data.samples.to_pydict() | {"run": ["first", "first", "second", "second"] * 15 + ["late"]}
    model = gf.train("signature", gf.Dataset(data.X, samples, data.features, assay=assay), "label", batch="run")
    prepared = np.asarray(model.pipeline.prepared(data.X), float)
    assert_no_sample_is_a_sum_of_stored_rows(model, prepared)
