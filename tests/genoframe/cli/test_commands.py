import json
import subprocess
import sys
from importlib.resources import files

import jsonschema
import pyarrow.csv
import pytest

import genoframe as gf
from genoframe import cli
from genoframe.testing import simulate_expression, simulate_genotypes
from support import run_process

SCHEMA = json.loads(files("genoframe").joinpath("summary.schema.json").read_text())
TRAIN = "train data.parquet --target label --repeats 1 --out out"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    simulate_expression().save("data.parquet")

    def run(line):
        return cli.run(line.split()), *capsys.readouterr()

    return run


def read_tsv(path):
    return pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(delimiter="\t"))


@pytest.mark.slow
def test_train_writes_its_files_and_a_new_process_predicts_alike(run, tmp_path):
    status, out, err = run(f"{TRAIN} --where split=train --positive A --max-genes 3")
    assert status == 0
    assert all(text in out for text in ("MCC", "positive class: A", "better than chance", "GENE"))
    assert "Validating" in err
    names = {"report.html", "summary.json", "predictions.tsv", "signature.tsv", "model.gfm"}
    assert {path.name for path in (tmp_path / "out").iterdir()} > names | {"model.tsv", "figures"}

    answer = run_process(
        "predict", "out/model.gfm", "data.parquet", "--where", "split=test", "--out", "new.tsv", "--json"
    )
    data = gf.read("data.parquet")
    model = gf.train(gf.recipe("signature", max_genes=3), data.where(split="train"), "label", positive="A")
    assert read_tsv("new.tsv").equals(model.predict(data.where(split="test")))
    assert json.loads(answer.stdout)["metrics"] == model.score(data.where(split="test")).metrics
    roles = [row["role"] for row in json.loads(run("inspect out/model.gfm --json")[1])["inputs"]]
    assert roles.count("signature") == len(model.signature)
    assert "It needs" in run("inspect out/model.gfm")[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        f"{TRAIN} --batch split --covariates age --permutations 2",
        f"{TRAIN} --folds 0",
        "train herd.parquet --target value --repeats 1 --group patient --out out",
        "compare data.parquet --target label --recipe signature --recipe knn --repeats 1 --folds 2 --out out",
    ],
)
def test_json_output_is_the_summary_and_follows_the_schema(run, tmp_path, line):
    simulate_genotypes().save("herd.parquet")
    status, out, _ = run(f"{line} --json")
    assert status == 0
    summary = json.loads((tmp_path / "out/summary.json").read_text(), parse_constant=pytest.fail)
    assert json.loads(out) == summary
    jsonschema.validate(summary, SCHEMA)
    assert set(summary) <= set(SCHEMA["properties"])
    written = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert sorted(tmp_path / "out" / name for name in summary["files"]) == sorted(written)


def test_a_function_in_the_users_file_is_a_recipe_with_options(run, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import genoframe as gf\n"
        "def build(size: int = 5):\n"
        "    return gf.Pipeline([gf.create('iffs', max_features=size), gf.create('lda')])\n"
    )
    assert json.loads(run(f"{TRAIN} --recipe mine.py:build --size 2 --folds 0 --json")[1])["signature_size"] == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (TRAIN.replace("label", "lable"), "label"),
        (TRAIN.replace("data.", "absent."), "absent.parquet"),
        (f"{TRAIN} --recipe signatur", "Did you mean 'signature'"),
        (f"{TRAIN} --recipe knn --max-genes 3", "--max-genes is not an option of knn"),
        (f"{TRAIN} --recipe broken.py:pipeline", "broken.py, line 2"),
        (f"{TRAIN} --recipe broken.py", "broken.py:OBJECT"),
        (f"{TRAIN} --where split=validation", "validation"),
        (f"{TRAIN} --folds 1", "2 or more"),
        (f"{TRAIN}/../data.parquet", "not a writable folder"),
        ("predict data.parquet data.parquet --out new.tsv", "not a genoframe model"),
        ("predict absent.gfm data.parquet --out data.parquet", "is an input"),
    ],
)
def test_a_mistake_exits_2_with_one_paragraph_and_writes_nothing(run, tmp_path, line, message):
    (tmp_path / "broken.py").write_text("x = 1\npipeline = 1 / 0\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.slow
def test_nothing_of_the_users_is_overwritten(run, tmp_path):
    run(f"{TRAIN} --folds 0")
    first = (tmp_path / "out/model.gfm").read_bytes()
    (tmp_path / "out/notes.txt").write_text("mine")
    run(f"{TRAIN} --folds 0")
    assert not (tmp_path / "out/earlier-1").exists()
    assert "earlier-1" in run(f"{TRAIN} --folds 0 --max-genes 1")[2]
    assert (tmp_path / "out/earlier-1/model.gfm").read_bytes() == first
    assert run("predict out/model.gfm data.parquet --out out/notes.txt")[0] == 2
    assert (tmp_path / "out/notes.txt").read_text() == "mine"
    assert [run("predict out/model.gfm data.parquet --out new.csv")[0] for _ in range(2)] == [0, 0]


def test_ids_that_look_like_formulas_stay_text(run, tmp_path):
    data = simulate_expression()
    ids = ["=1+1", "@x", "-5", "007", *data.sample_ids[4:]]
    gf.Dataset(data.X, data.samples.to_pydict() | {"sample_id": ids}, data.features).save("odd.parquet")
    run(f"{TRAIN} --folds 0")
    run("predict out/model.gfm odd.parquet --out new.tsv")
    assert read_tsv("new.tsv")["sample_id"].to_pylist()[:4] == ["'=1+1", "'@x", "-5", "007"]


def python(source):
    return subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, check=True)


def test_help_imports_nothing_heavy():
    source = "import sys; from genoframe import cli; cli.run(['--help']); print(*sys.modules)"
    assert not {"sklearn", "matplotlib", "numpy", "pyarrow"} & set(python(source).stdout.split())


@pytest.mark.slow
def test_the_library_prints_nothing_and_leaves_global_state_alone(tmp_path):
    source = f"""
import logging, random, warnings
import jinja2, matplotlib.figure, numpy, sklearn, threadpoolctl
import genoframe as gf
from genoframe.testing import simulate_expression

def state():
    return (
        dict.copy(matplotlib.rcParams), numpy.geterr(), numpy.random.get_state()[1].tolist(), random.getstate(),
        sklearn.get_config(), sorted(map(str, threadpoolctl.threadpool_info())),
        list(logging.root.handlers), list(warnings.filters),
    )

analyze = gf.analyze
before = state()
analyze("signature", simulate_expression(), "label", repeats=1).write({str(tmp_path)!r})
assert state() == before
"""
    done = python(source)
    assert done.stdout + done.stderr == ""


@pytest.mark.parametrize("recode", [lambda X: X - 1.0, lambda X: X * 0.95 + 0.05])
def test_markers_that_are_not_calls_get_the_genomic_recipe(run, recode):
    herd = simulate_genotypes(80)
    gf.Dataset(recode(herd.X), herd.samples).save("dosages.parquet")
    summary = json.loads(run("train dosages.parquet --target value --repeats 1 --out out --json")[1])
    assert (summary["recipe"], summary["verdict"]["status"]) == ("genomic", "signal")
