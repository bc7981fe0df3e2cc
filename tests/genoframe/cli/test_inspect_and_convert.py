import json
from types import SimpleNamespace

import pytest

import genoframe as gf
from genoframe import cli
from genoframe.cli.read_options import ReadOptions


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    (tmp_path / "data.tsv").write_text("gene\t007\t=1+1\tc\ng1\t7.5\tNA\t9.25\ng2\t3\t3\t3\nglucose\t1.5\t2.5\t4\n")
    (tmp_path / "sheet.csv").write_text("id,label,dose\n007,case,0.5\n=1+1,Case,1.5\nc,case,\nd,control,2\n")

    monkeypatch.chdir(tmp_path)

    def run(line):
        status = cli.run(line.split())
        printed = capsys.readouterr()
        return SimpleNamespace(returncode=status, stdout=printed.out, stderr=printed.err)

    return run


def test_inspect(run):
    shown = run("inspect data.tsv --samples sheet.csv")
    for text in ("3 samples x 3 features", "1 value (11.11%)", "Case (1), case (2)", "alike but for case"):
        assert text in " ".join(shown.stdout.split())
    assert "no sample for 1 row" in shown.stderr
    facts = json.loads(run("inspect data.tsv --samples sheet.csv --json").stdout)
    assert facts["sample_columns"]["dose"] == {
        "missing": 1,
        "distinct": 2,
        "alike": [],
        "min": 0.5,
        "median": 1,
        "max": 1.5,
    }
    assert (facts["values"], facts["constant_features"]) == ({"min": 1.5, "max": 9.25}, 1)


def test_a_bad_file_exits_with_2(run, tmp_path):
    (tmp_path / "data.tsv").write_text("gene\ta\tb\ng1\t1\t2\ng2\t1")
    failed = run("inspect data.tsv")
    assert (failed.returncode, failed.stdout) == (2, "")
    assert "Line 3" in failed.stderr
    assert "Traceback" not in failed.stderr


def test_convert_replaces_only_its_own_kind_of_file(run, tmp_path):
    (tmp_path / "out.parquet").write_text("precious")
    assert run("convert data.tsv out.parquet").returncode == 2
    assert (tmp_path / "out.parquet").read_text() == "precious"
    assert run("convert data.tsv out.parquet --force").returncode == 0
    assert run("convert data.tsv out.parquet --samples sheet.csv --where label=case").returncode == 0
    assert "is an input" in run("convert out.parquet out.parquet --force").stderr
    assert gf.read(tmp_path / "out.parquet").sample_ids == ["007", "c"]


@pytest.mark.usefixtures("run")
def test_read_options(tmp_path):
    path = tmp_path / "data.tsv"
    data = ReadOptions(where=["glucose=4", "glucose=1.5"]).read(path, sample_columns=["g2", None])
    assert (data.sample_ids, data.feature_ids) == (["007", "c"], ["g1"])
    with pytest.raises(gf.GenoframeError, match="no column or row 'glucos'"):
        ReadOptions(sample_columns=["g2,glucos"]).read(path)
    with pytest.raises(gf.GenoframeError, match="COLUMN=VALUE"):
        ReadOptions(where=["glucose"]).read(path)
