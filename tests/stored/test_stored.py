"""Files written by a release open, whole, in every later one."""

import json
from pathlib import Path

import numpy as np
import pytest

import genoframe as gf
from genoframe.cli import run
from genoframe.model.recognition import fingerprints

HERE = Path(__file__).parent
MODELS = sorted(HERE.glob("*/*.gfm"))
QUICK = ("signature-label", "genomic-label")


def assert_same(predictions, expected):
    for found, stored in zip(predictions, expected, strict=False):
        for name, value in stored.items():
            assert found[name] == (pytest.approx(value, rel=1e-5, abs=1e-6) if isinstance(value, float) else value)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_predicts_as_it_did(path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    model = gf.load(path)
    data = gf.read(path.with_name(f"{model.assay}.parquet"))
    assert np.nan_to_num(data.X[0]).tolist() == expected["first_values"]
    assert_same(model.predict(data).to_pylist(), expected["predictions"])
    assert sorted(model.signature["feature_id"].to_pylist()) == expected["signature"]
    assert model.sections()


@pytest.mark.slow
@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_can_be_saved_again_and_holds_what_a_new_one_does(path, tmp_path):
    """If this fails, a component stores something else than it did: raise its `state_version`, and upgrade the old."""
    model = gf.load(path)
    data = gf.read(path.with_name(f"{model.assay}.parquet"))
    model.save(tmp_path / "again.gfm")
    assert gf.load(tmp_path / "again.gfm").predict(data).equals(model.predict(data))
    settings = {key: model.provenance["settings"][key] for key in ("target", "positive", "covariates")}
    settings |= json.loads(path.with_name("expected.json").read_text())[path.stem].get("settings", {})
    stored, new = (
        dict(stored_names(one.pipeline)) for one in (model, gf.train(model.pipeline, data, **settings, n_jobs=1))
    )
    assert {name: stored[name] for name in stored.keys() & new.keys()} == {
        name: new[name] for name in stored.keys() & new.keys()
    }


def stored_names(value):
    """Each fitted component's class, with the names in its state."""
    if isinstance(value, gf.Saveable):
        yield type(value).__name__, sorted(value.get_state().keys() - {"classes_"})
        value = list(value.get_state().values())
    for item in value if isinstance(value, list) else ():
        yield from stored_names(item)


@pytest.mark.parametrize("folder", sorted(path.parent.name for path in HERE.glob("*/expected.json")))
def test_stored_datasets_keep_their_tables(folder):
    names = "expression.parquet", "expression.arrow", "genotypes.parquet"
    parquet, arrow, genotypes = (gf.read(HERE / folder / name) for name in names)
    assert parquet.to_arrow().equals(arrow.to_arrow())
    assert parquet.samples.column_names[:6] == ["sample_id", "label", "value", "patient", "age", "split"]
    assert (genotypes.kind, genotypes.features["allele"][0].as_py()) == ("genotypes", "A")
    assert genotypes.X.shape == ((24, 8) if folder in ("0.1.0", "0.2.0") else (36, 8))


def test_a_stored_dataset_keeps_its_records():
    records = gf.read(HERE / "0.3.0" / "genotypes.parquet").records
    assert (records.column_names, len(records)) == (["sample_id", "site", "yield"], 72)


def test_a_samples_fingerprint_is_the_one_that_stored_models_hold():
    calls = (np.arange(200) % 3).astype(np.int8)[None]
    assert fingerprints(gf.Dataset(calls).matrix, ["s1"]) == ["62b937b81e29"]


# The quick tests take the default recipes of each release.
CASES = [
    pytest.param(path, id=f"{path.parent.name}/{path.stem}", marks=[] if path.stem in QUICK else [pytest.mark.slow])
    for path in MODELS
]


def command(capsys, *words):
    """Its exit status and its JSON. Any exception but a clear refusal fails the test."""
    status = run([*map(str, words), "--json"])
    return status, json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("path", CASES)
def test_every_command_takes_a_stored_model(path, tmp_path, capsys):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    model = gf.load(path)
    with_outcomes = path.with_name(f"{model.assay}.parquet")
    data = gf.read(with_outcomes)
    gf.Dataset(data.X, data.samples.select(["sample_id", "age", "split"]), data.features, assay=data.assay).save(
        tmp_path / "bare.parquet"
    )
    for file in (with_outcomes, tmp_path / "bare.parquet"):
        status, found = command(capsys, "predict", path, file)
        assert status == 0
        assert bool(found["metrics"]) == (file == with_outcomes)
        assert_same(found["predictions"], expected["predictions"])

    status, found = command(capsys, "inspect", path)
    assert status == 0
    assert {row["feature_id"] for row in found["inputs"]} >= set(expected["signature"])

    status, found = command(capsys, "explain", path, with_outcomes, "--sample", data.sample_ids[0])
    assert found["contributions"] if status == 0 else "several traits" in found["error"]["message"]

    # Other people: each has the values of other samples, feature by feature.
    others = tmp_path / "others.parquet"
    renamed = data.samples.set_column(0, "sample_id", [[f"new-{name}" for name in data.sample_ids]])
    renamed = renamed.append_column("yield", renamed["value"])
    gf.Dataset(np.random.default_rng(0).permuted(data.X, axis=0), renamed, data.features, assay=data.assay).save(others)
    status, found = command(capsys, "validate", path, others, "--out", tmp_path / "check")
    assert status == 0
    assert found["metrics"]

    status, found = command(capsys, "adapt", path, others, "--out", tmp_path / "adapted.gfm")
    if model.kind == "expression" and path.parent.name not in ("0.1.0", "0.2.0"):
        assert status == 0
        assert gf.load(tmp_path / "adapted.gfm").adaptation.n_samples == len(data.X)
    else:
        assert status == 2
        assert "adapt" in found["error"]["message"]


@pytest.mark.parametrize("path", sorted(HERE.glob("*/special/*.gfm")), ids=lambda path: f"{path.parts[-3]}/{path.stem}")
def test_stored_hybrids_and_published_signatures_predict_as_they_did(path, capsys):
    status, found = command(capsys, "predict", path, path.with_suffix(".parquet"))
    assert status == 0
    assert_same(found["predictions"], json.loads(path.with_suffix(".json").read_text()))
    assert command(capsys, "inspect", path)[0] == 0


def test_the_last_release_stored_every_assay():
    assays = {record.name for record in gf.current_registry().components("assay") if record.origin == "genoframe"}
    assert {gf.read(HERE / "0.4.0" / f"{assay}.parquet").assay for assay in assays} == assays
