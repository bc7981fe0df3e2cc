"""The command line as other programs use it: JSON, quiet, standard streams, URIs and exit statuses."""

import io
import json
import sys
import uuid
from pathlib import Path

import pytest

import genoframe as gf
from genoframe import cli
from genoframe.testing import simulate_expression

DATA = simulate_expression()
NEW = simulate_expression(seed=1)


@pytest.fixture(scope="module")
def model():
    return gf.train("signature", DATA, "label", n_jobs=1)


@pytest.fixture
def run(model, tmp_path, monkeypatch, capsysbinary):
    monkeypatch.chdir(tmp_path)
    NEW.save("new.parquet")
    model.save("model.gfm")

    def run(line, piped=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(piped))))
        status, (out, err) = cli.run(line.split()), capsysbinary.readouterr()
        return status, out, err.decode()

    return run


def parsed(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_predictions_and_contributions_as_json(run, model, tmp_path):
    assert parsed(run("predict model.gfm new.parquet --json")[1])["predictions"] == model.predict(NEW).to_pylist()
    found = parsed(run("explain model.gfm new.parquet --top 2 --json")[1])
    assert found == {"contributions": model.explain(NEW, 2).to_pylist(), "file": None} | {
        "training_verdict": None,
        "notes": [],
    }
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.gfm", "new.parquet"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict model.gfm absent.csv", "absent.csv: There is no such file"),
        ("train new.parquet --out run", "--target"),
        ("predict model.gfm new.parquet --colour", "--colour"),
        ("fly", "fly"),
        ("predict - -", "Only one input"),
        ("convert new.parquet -", "not text"),
        ("train new.parquet --target label --out memory://run", "Give a local folder"),
        ("train new.parquet --target label --out -", "Give a local folder"),
    ],
)
def test_a_mistake_as_json(run, line, message):
    status, out, err = run(f"{line} --json", Path("model.gfm").read_bytes())
    error = parsed(out)["error"]
    assert (status, error["status"], error["kind"]) == (2, 2, "bad_input")
    assert message in error["message"]
    assert message in err


def test_no_prediction_is_a_result_and_an_error(run):
    gf.Dataset(NEW.X * float("nan"), NEW.samples, NEW.features, "expression").save("blank.parquet")
    status, out, _ = run("predict model.gfm blank.parquet --json")
    assert (status, parsed(out)["error"]["kind"]) == (3, "no_predictions")
    assert all(row["prediction"] is None and row["no_call_reason"] for row in parsed(out)["predictions"])


def test_standard_output_holds_the_table_alone(run):
    run("predict model.gfm new.parquet --out new.tsv")
    status, out, err = run("predict model.gfm - --out -", Path("new.parquet").read_bytes())
    assert (status, out) == (0, Path("new.tsv").read_bytes())
    assert "Metric" in err
    assert run("predict - new.parquet --quiet", Path("model.gfm").read_bytes()) == (0, out, "")


def test_binary_files_pass_through_pipes(run):
    stored = run("convert new.parquet -")[1]
    adapted = run("adapt model.gfm - --out -", stored)[1]
    assert gf.load(io.BytesIO(adapted)).adaptation
    assert parsed(run("inspect - --json", adapted)[1])["target"] == "label"
    assert parsed(run("inspect - --json", stored)[1])["n_samples"] == NEW.shape[0]


@pytest.mark.slow
def test_quiet_keeps_the_results(run):
    line = "train new.parquet --target label --repeats 1 --jobs 1 --out "
    loud, quiet = run(f"{line}a"), run(f"{line}b --quiet")
    assert "Validating" in loud[2]
    assert "Note" in loud[2]
    assert quiet[2] == ""
    assert b"AUC" in quiet[1]


def test_a_platforms_names_and_empty_outputs(run):
    for number in (1, 2, 3):
        Path(f"dataset_{number}.dat").touch()
    assert run("convert new.parquet dataset_1.dat")[0] == 0
    assert run("adapt model.gfm dataset_1.dat --out dataset_2.dat")[0] == 0
    assert run("predict dataset_2.dat dataset_1.dat --out dataset_3.dat")[0] == 0
    assert len(gf.read_table("dataset_3.dat")) == NEW.shape[0]
    assert b"It needs" in run("inspect dataset_2.dat")[1]


def test_uris_are_inputs_and_outputs_and_are_not_overwritten(run, model):
    folder = f"memory://{uuid.uuid4().hex}"
    model.save(f"{folder}/model.gfm")
    assert run(f"convert new.parquet {folder}/new.parquet")[0] == 0
    line = f"predict {folder}/model.gfm {folder}/new.parquet --out {folder}"
    assert [run(f"{line}/new.tsv")[0] for _ in range(2)] == [0, 0]
    assert len(gf.read_table(f"{folder}/new.tsv")) == NEW.shape[0]
    assert "is an input" in run(f"{line}/new.parquet --force")[2]
    assert "is not a table of predictions" in run(f"predict model.gfm new.parquet --out {folder}/model.gfm")[2]


def test_plugins_fails_when_a_plugin_did(run):
    assert run("plugins signature")[0] == 0
    registry = gf.Registry()
    record = gf.Component("classifier", "lost", "Its code is gone", "no_such_module:Lost")
    registry.register(type("Plugin", (), {"genoframe_components": gf.hookimpl(lambda self: [record])})())
    with gf.use_registry(registry):
        assert run("plugins")[0] == 4
        status, out, _ = run("plugins --json")
    assert (status, parsed(out)["error"]["kind"]) == (4, "broken_plugin")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict model.gfm new.parquet --out mine.tsv", "with the same columns"),
        ("explain model.gfm new.parquet --plot mine.svg", "mine.svg exists"),
        ("explain model.gfm new.parquet --out ./x.svg --plot x.svg", "of its own"),
        ("explain model.gfm mine.svg --plot mine.svg --force", "is an input"),
        ("predict model.gfm mine.tsv --out local://mine.tsv --force", "is an input"),
        ("nimbus --out memory://x", "takes a local path"),
    ],
)
def test_a_users_files_are_not_lost(run, line, message):
    text, names = "sample_id\tprediction\tnotes\n", ["mine.tsv", "mine.svg"]
    for name in names:
        Path(name).write_text(text)
    status, _, err = run(line)
    assert (status, [Path(name).read_text() for name in names]) == (2, [text] * 2)
    assert message in err


def test_the_file_behind_standard_input_is_an_input(run, monkeypatch, capsysbinary):
    with open("new.parquet") as piped:
        monkeypatch.setattr(sys, "stdin", piped)
        assert cli.run(["predict", "model.gfm", "-", "--out", "new.parquet", "--force"]) == 2
    assert b"is an input" in capsysbinary.readouterr().err


def test_dev_stdout_is_standard_output(run):
    assert run("predict model.gfm new.parquet --out /dev/stdout")[1].startswith(b"sample_id\tprediction")
