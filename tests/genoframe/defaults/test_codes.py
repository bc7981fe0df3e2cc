"""Codes that must not be read as values."""

import numpy as np
import pandas as pd
import pytest

import genoframe as gf
from genoframe.study.preparation import outcome_of
from support import dataset, judged, population, siblings

RNG = np.random.default_rng(0)
IDS = [f"s{row:05}" for row in range(60)]


def sheet_column(tmp_path, values, header="id", **options):
    pd.DataFrame({header: IDS, "y": values}).to_csv(tmp_path / "sheet.csv", index=False)
    return gf.read(dataset(population(60, 0, 0).X), samples=tmp_path / "sheet.csv", **options).column("y")


@pytest.mark.parametrize(
    ("values", "code"),
    [
        (RNG.normal(50, 5, 60).round(1), -999),
        (RNG.normal(0, 3, 60).clip(-8, 8).round(2), -9),
        (RNG.integers(20, 80, 60), -1),
        (RNG.integers(20, 80, 60), 999),
        (RNG.integers(0, 2, 60), 9),
        (RNG.normal(50, 5, 60).round(1), "[Not Available]"),
        (RNG.normal(50, 5, 60).round(1), "'--"),
        (["a", "b"] * 30, "[Not Evaluated]"),
        (["a", "b"] * 30, "not reported"),
    ],
)
def test_a_code_in_a_sheet_is_missing(tmp_path, values, code):
    assert sheet_column(tmp_path, [code] * 6 + list(values[6:])).to_pylist() == [None] * 6 + list(values[6:])


@pytest.mark.parametrize(
    "values",
    [[-1, 0, 1] * 20, [1, 3, 5, 7, 9] * 12, [6, 7, 9] * 20, np.arange(-9, 51), np.arange(40, 100), [-1, 1] * 30],
)
def test_values_that_look_like_codes_stay(tmp_path, values):
    assert sheet_column(tmp_path, values).null_count == 0


def test_codes_can_be_declared_or_kept(tmp_path):
    assert sheet_column(tmp_path, [7, 1, 2] * 20, missing="y=7").null_count == 20
    assert sheet_column(tmp_path, ["x", 1.5, 2] * 20, missing=["x"]).to_pylist()[:2] == [None, 1.5]
    assert sheet_column(tmp_path, [-999, 1, 2] * 20, missing="none").null_count == 0


@pytest.mark.parametrize("header", ["IID", "id"])
def test_a_count_of_zero_is_a_value(tmp_path, header):
    assert sheet_column(tmp_path, [0, 1, 2] * 20, header).null_count == 0


@pytest.mark.parametrize(("values", "code", "count"), [([0, 1, 2] * 20, 0, 20), (np.arange(-30, 30), -9, 1)])
def test_a_plink_code_that_may_be_a_value_of_the_target_stops(tmp_path, values, code, count):
    with pytest.raises(gf.GenoframeError, match=f"--missing y={code}; for the value, --missing none"):
        sheet_column(tmp_path, values, "IID", target="y")
    assert sheet_column(tmp_path, values, "IID", target="y", missing=f"y={code}").null_count == count
    assert sheet_column(tmp_path, values, "IID", target="y", missing="none").null_count == 0


def test_minus_nine_that_is_piled_among_a_plink_traits_values_is_missing(tmp_path):
    assert sheet_column(tmp_path, [-9] * 6 + list(np.linspace(-12, 12, 54)), "IID", target="y").null_count == 6


@pytest.mark.parametrize(
    ("code", "jitter"), [(9, 0), (5, 0), (-1, 0), (3, 0), (4, 0), (-999, 0), (-1, 0.05), (9, 0.05)]
)
def test_a_code_among_genotypes_is_missing(tmp_path, code, jitter):
    X, rng = siblings(60, 1, 80)[0], np.random.default_rng(0)
    X, gaps = (X + rng.normal(0, 1, X.shape) * jitter).clip(0, 2).round(2), rng.random(X.shape) < 0.05
    pd.DataFrame(np.where(gaps, code, X), pd.Index(IDS, name="sample_id")).add_prefix("m").to_csv(tmp_path / "g.csv")
    data = gf.read(tmp_path / "g.csv")
    assert data.kind == "genotypes"
    np.testing.assert_allclose(gf.as_floats(data.X), np.where(gaps, np.nan, X), rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("level", "column"), [(50, "y"), (0, "y"), (50, "age")])
def test_a_value_a_hundred_times_too_large_is_named_and_harmless(level, column):
    data = population(100, 3, 0, number=True)
    columns = {"y": data.column("label").to_numpy() + level, "age": np.linspace(30, 70, 100)}
    columns[column][row := np.abs(columns["y"]).argmax()] *= 100
    summary = judged(dataset(data.X, **columns), covariates="age")
    assert f"s{row:05}" in summary["warnings"][0]
    assert summary["metrics"]["r"] > 0.8


def test_a_skewed_trait_has_no_strays_and_zeros_apart_stop():
    X = population(100, 0, 0).X
    assert not judged(dataset(X, y=np.random.default_rng(0).lognormal(0, 1.5, 100)), folds=0)["warnings"]
    with pytest.raises(gf.GenoframeError, match="--missing y=0"):
        judged(dataset(X, y=np.where(np.arange(100) < 9, 0, np.linspace(45, 55, 100))))


@pytest.mark.parametrize(
    ("name", "settings"), [("herd", {"covariates": "herd"}), ("k", {"covariates": "k"}), ("k", {"factors": "k"})]
)
def test_codes_as_a_covariate_get_an_effect_each(name, settings):
    (X, _), rng, herd = siblings(200, 1, 60), np.random.default_rng(0), np.arange(200) % 10
    y = X[:, :5].sum(axis=1) + rng.normal(0, 3, 10)[herd] + rng.normal(size=200)
    coded = gf.train("gblup", dataset(X, y=y, **{name: 101 + herd}), "y", **settings)
    worded = gf.train("gblup", dataset(X, y=y, herd=[f"H{code}" for code in herd]), "y", covariates="herd")
    assert coded.pipeline.steps_[-1].heritability_ == pytest.approx(worded.pipeline.steps_[-1].heritability_)


def labels_of(name, values, **columns):
    data = dataset(np.zeros((len(values), 1)), **{name: values}, **columns)
    return outcome_of(data, gf.Settings.of(target=name)).labels


def test_a_score_is_a_number_by_its_name_or_its_shape():
    flat, bell = np.arange(90) % 9 + 1, RNG.normal(5, 1.7, 300).round().clip(1, 9)
    assert labels_of("rust_score", flat) == labels_of("y", bell) == ()
    assert len(labels_of("subtype", flat)) == 9
    with pytest.raises(gf.GenoframeError, match="--outcome number"):
        labels_of("y", flat)


@pytest.mark.parametrize(
    ("time", "event"),
    [("OS.time", "OS"), ("PFS_MONTHS", "PFS_STATUS"), ("days_to_death", "vital_status"), ("time", "status")],
)
def test_a_censored_time_stops_and_offers_its_event(time, event):
    with pytest.raises(gf.GenoframeError, match=f"--event {event}\\."):
        labels_of(time, np.linspace(1, 9, 40), **{"sex": [0, 1] * 20, "DSS": [0, 1] * 20, event: [1, 0] * 20})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "values", "is_first"),
    [
        ("followup", RNG.normal(8, 1, 60).round(3), True),
        ("HGB", RNG.normal(8, 1, 60).round(1), True),
        ("PLT", RNG.normal(250, 50, 60).round(3), False),
        ("glucose", RNG.normal(8, 1, 60).round(3), False),
    ],
)
def test_a_clinical_number_is_no_gene(tmp_path, name, values, is_first):
    genes = [f"{'ABCDEFGHIJ'[k % 10]}X{k}" for k in range(150)]
    frame = pd.DataFrame(population(60, 0, 0).X.round(3), pd.Index(IDS, name="sample_id"), genes)
    frame.insert(0 if is_first else 150, name, values)
    frame.to_csv(tmp_path / "data.csv")
    if name.isupper():
        # It could be a gene's symbol, and its digits and size do not show that it is none.
        with pytest.raises(gf.GenoframeError, match=f"{name}.*--sample-columns.*--feature-columns"):
            gf.read(tmp_path / "data.csv")
    else:
        assert gf.read(tmp_path / "data.csv").feature_ids == genes
    assert gf.read(tmp_path / "data.csv", sample_columns=name).feature_ids == genes
    assert name in gf.read(tmp_path / "data.csv", feature_columns=name).feature_ids


def nodes_model():
    rng = np.random.default_rng(0)
    nodes = np.minimum(rng.poisson(1.1, 200), 6)
    y = rng.random(200) < 1 / (1 + np.exp(1.2 - nodes))
    data = gf.Dataset(rng.normal(8, 1, (200, 20)), {"sample_id": [f"s{i}" for i in range(200)], "y": y, "nodes": nodes})
    return gf.train("signature", data, "y", covariates="nodes"), data


def with_nodes(data, nodes):
    samples = {"sample_id": [f"n{i}" for i in range(len(nodes))], "nodes": nodes}
    return gf.Dataset(data.X[[0] * len(nodes)], samples, data.features)


def test_a_new_samples_covariate_is_never_replaced():
    model, data = nodes_model()
    risks = model.predict(with_nodes(data, range(12)))["probability_True"].to_numpy()
    assert (np.diff(risks) > 0).all()


@pytest.mark.parametrize("code", [-9, 99, 999])
def test_a_lone_covariate_that_may_be_a_code_gets_no_call_until_the_user_says(code):
    model, data = nodes_model()
    new = with_nodes(data, [code])
    assert f"--missing nodes={code}" in model.predict(new)["no_call_reason"][0].as_py()
    as_missing, as_true, average = (
        model.predict(one)["probability_True"][0].as_py()
        for one in (gf.read(new, missing=f"nodes={code}"), gf.read(new, missing="none"), with_nodes(data, [None]))
    )
    assert as_missing == average
    assert as_true == pytest.approx(float(code > 0), abs=0.01)
