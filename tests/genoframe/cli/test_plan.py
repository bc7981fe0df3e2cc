"""A plan shows what a run decides, and repeats the run."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import genoframe as gf
from genoframe.cli import run
from genoframe.testing import simulate_expression, simulate_genotypes

QUICK = "--folds 2 --repeats 1 --jobs 1"
STUDIES = {
    "classes": "a.tsv --samples sheet.tsv --target label --covariates age,ward --threshold sensitivity=0.8",
    "number": "a.tsv --samples sheet.tsv --target value --where ward=1 --where ward=2 --only-genes genes.txt",
    "survival": "a.tsv --samples sheet.tsv --target time --event status",
    "cohorts": "a.tsv b.tsv --samples sheet.tsv --target label --recipe ridge",
    "trial": "markers.tsv --records plots.tsv --target yield --recipe gblup",
    "own recipe": "a.tsv --samples sheet.tsv --target label --recipe own.py:recipe --strength 0.01",
}
OWN = """import genoframe as gf
def recipe(strength: float = 1.0):
    return gf.Pipeline([gf.create("scale"), gf.create("logistic", C=strength)])
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (place := tmp_path / "study").mkdir()
    monkeypatch.chdir(place)
    data, herd, rng = simulate_expression(120, 60), simulate_genotypes(60, 80), np.random.default_rng(0)
    for name, rows in (("a.tsv", slice(80)), ("b.tsv", slice(80, None))):
        columns = {"gene": data.feature_ids} | dict(zip(data.sample_ids[rows], data.X[rows], strict=True))
        gf.write_table(pa.table(columns), name)
    sheet = {"row": range(120), "name": data.sample_ids} | data.samples.select(["label", "value"]).to_pydict()
    sheet |= {"age": np.r_[-999, rng.integers(30, 80, 119)], "ward": rng.integers(1, 4, 120)}
    sheet |= {"time": rng.exponential(9, 120), "status": rng.choice(["Dead", "Alive"], 120)}
    sheet["diagnosis"] = [f"type {label}" for label in sheet["label"]]
    gf.write_table(pa.table(sheet), "sheet.tsv")
    gf.write_table(
        pa.table({"id": herd.sample_ids} | dict(zip(herd.feature_ids, herd.X.T.clip(0), strict=True))), "markers.tsv"
    )
    yields = np.tile(herd.column("value"), 2) + np.repeat([0, 3], 60) + rng.normal(0, 0.3, 120)
    plots = {"line": herd.sample_ids * 2, "location": np.repeat(["north", "south"], 60), "yield": yields}
    gf.write_table(pa.table(plots), "plots.tsv")
    Path("genes.txt").write_text("\n".join(data.feature_ids[:20]))
    Path("own.py").write_text(OWN)
    return place


def command(line):
    return run(line.split())


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


@pytest.mark.slow
@pytest.mark.parametrize("study", STUDIES)
def test_a_plan_repeats_its_run_from_anywhere_and_guesses_nothing(study, folder, monkeypatch, capsys):
    assert command(f"plan {STUDIES[study]} {QUICK} --out study.toml --json") == 0
    planned = json.loads(capsys.readouterr().out)["decisions"]
    assert command(f"train {STUDIES[study]} {QUICK} --out first") == 0
    assert summary("first")["decisions"] == planned != []

    shutil.move(folder, folder.with_name("moved"))
    monkeypatch.chdir(folder.parent)
    for number, plan in enumerate(["moved/study.toml", "moved/first/study.toml", "0/study.toml"]):
        assert command(f"train --plan {plan} --jobs 1 --out {number}") == 0
        assert "Changed" not in capsys.readouterr().err
        assert Path(f"{number}/predictions.tsv").read_text() == Path("moved/first/predictions.tsv").read_text()
        assert {row["option"] for row in summary(f"{number}")["decisions"]} <= {"--scale"}


def test_python_makes_the_same_plan():
    command(
        "plan a.tsv --samples sheet.tsv --target label --covariates age --max-genes 5 --recipe signature --out a.toml"
    )
    plan = gf.plan("a.tsv", samples="sheet.tsv", target="label", covariates="age", recipe="signature", max_genes=5)
    plan.save("b.toml")
    assert tomllib.loads(Path("a.toml").read_text()) == tomllib.loads(Path("b.toml").read_text())
    assert {"--missing", "--follows-outcome"} <= set(plan.decisions["option"].to_pylist())


@pytest.mark.slow
def test_a_run_in_python_can_be_repeated_only_if_its_data_and_recipe_have_names(capsys):
    data, settings = gf.read("a.tsv", "sheet.tsv"), {"target": "label", "folds": 2, "repeats": 1, "n_jobs": 1}
    gf.analyze("signature", data, **settings).write("first")
    assert command("train --plan first/study.toml --jobs 1 --out second") == 0
    assert summary("first")["metrics"] == summary("second")["metrics"]
    for recipe, given in ((gf.recipe("signature", max_genes=2), data), ("signature", data.take(slice(50)))):
        gf.analyze(recipe, given, **settings).write("other")
        assert command("train --plan other/study.toml --out third") == 2
        assert "was made from Python objects" in capsys.readouterr().err


@pytest.mark.slow
def test_options_overrule_the_plan_and_another_target_is_decided_afresh():
    command(f"plan {STUDIES['classes'].split(' --threshold')[0]} {QUICK} --out study.toml")
    assert command("train --plan study.toml --seed 4 --positive A --jobs 1 --out one") == 0
    assert (summary("one")["settings"]["seed"], summary("one")["positive"]) == (4, "A")
    assert command("train --plan study.toml --target value --jobs 1 --out two") == 0
    assert "--outcome" in [row["option"] for row in summary("two")["decisions"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("--target label --covariates age,ward", "--covariates age"),
        ("--target label --covariates age", "--covariates ward"),
        ("--target row --where ward=1 --where ward=2", "--outcome number"),
        ("--target time --event status", "--event label=A"),
    ],
)
def test_no_decision_outlives_its_premise(first, second):
    Path("sheet.tsv").write_text(Path("sheet.tsv").read_text().replace("ward", "herd"))
    first, second = first.replace("ward", "herd"), second.replace("ward", "herd")
    common, flag = f"a.tsv --samples sheet.tsv {QUICK}", second.split()[0]
    assert command(f"plan {common} {first} --out study.toml") == 0
    assert command(f"train --plan study.toml {second} --jobs 1 --out planned") == 0
    assert command(f"train {common} {first.split(flag)[0]} {second} --out direct") == 0
    assert Path("planned/predictions.tsv").read_text() == Path("direct/predictions.tsv").read_text()


def test_an_edited_target_and_another_recipe_drop_what_went_with_the_old():
    command(f"plan a.tsv --samples sheet.tsv --target label --max-genes 3 {QUICK} --out study.toml")
    Path("study.toml").write_text(Path("study.toml").read_text().replace('["label"]', '["value"]', 1))
    assert command("train --plan study.toml --recipe ridge --jobs 1 --out out") == 0
    assert (summary("out")["target"], summary("out")["recipe"]) == ("value", "ridge")


def test_a_changed_input_is_named(capsys):
    command(f"plan {STUDIES['number']} {QUICK} --out study.toml")
    Path("genes.txt").write_text(Path("genes.txt").read_text().rpartition("\n")[0])
    assert command("train --plan study.toml --jobs 1 --out out -q") == 0
    assert "genes.txt" in capsys.readouterr().err.split("Changed since the plan was made")[1]
    assert any("genes.txt" in text for text in summary("out")["warnings"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("folds =", "fodls =", "Did you mean 'folds'"),
        ("folds = 2", "folds = [2, 3]", "Invalid value"),
        ('id_column = "gene"', "id_column = 1", "no column"),
        ("\nheader_row = 1", "\nheader_row = 'x'", "whole number"),
        ("folds = 2", "folds = 2.5", "Invalid value"),
        ("folds = 2", "folds = two", "line"),
        ("missing =", "misisng =", "Did you mean 'missing'"),
        ("missing =", "batch =", "above the first heading"),
        ("[decided]", "[decided]\nmax_genes = 3", "above the first heading"),
        ("[sha256]", "[sha256]\nbatch = 'ward'", "above the first heading"),
        ("[decided]", "[decidde]", "Did you mean 'decided'"),
        ('file."a.tsv"', 'file."c.tsv"', "not in its `data`"),
    ],
)
def test_a_mistake_in_a_plan_is_named(old, new, message, capsys):
    command(f"plan a.tsv --samples sheet.tsv --target label {QUICK} --out study.toml")
    Path("study.toml").write_text(Path("study.toml").read_text().replace(old, new))
    assert command("train --plan study.toml --out out") == 2
    assert message in capsys.readouterr().err


def test_no_plan_is_replaced():
    assert command(f"plan a.tsv --samples sheet.tsv --target label {QUICK} --out study.toml") == 0
    text = Path("study.toml").read_text()
    assert command("plan a.tsv --samples sheet.tsv --target value --out study.toml") == 2
    assert command("plan a.tsv --samples sheet.tsv --target value --out sheet.tsv --force") == 2
    assert command("train --plan study.toml --seed 1 --jobs 1 --out .") == 0
    assert Path("study.toml").read_text() == text
    assert tomllib.loads(Path("run-study.toml").read_text())["seed"] == 1


@pytest.mark.slow
def test_a_comparison_has_a_plan_too():
    assert command(f"compare a.tsv --samples sheet.tsv --target label --recipe knn --recipe ridge {QUICK} --out a") == 0
    assert command("compare --plan a/study.toml --jobs 1 --out b") == 0
    assert summary("a")["metrics"] == summary("b")["metrics"]


def test_what_was_written_for_one_file_outlives_another_target():
    command(f"plan a.tsv --samples sheet.tsv --target label {QUICK} --out study.toml")
    edited = Path("study.toml").read_text().replace('[file."a.tsv"]', '[file."a.tsv"]\nleave_out = ["g00000"]')
    Path("study.toml").write_text(edited)
    assert command("train --plan study.toml --target value --jobs 1 --out out") == 0
    assert "g00000" not in Path("out/signature.tsv").read_text()
    assert "g00001" in Path("out/signature.tsv").read_text()


def test_another_sheet_is_read_afresh():
    command(f"plan a.tsv --samples sheet.tsv --target label {QUICK} --out study.toml")
    Path("new.csv").write_text("Title\n" + Path("sheet.tsv").read_text().replace("\t", ";").replace("name", "tube"))
    assert command("train --plan study.toml --samples new.csv --jobs 1 --out out") == 0
    assert {"subject": "sheet's ids", "value": "tube"}.items() <= summary("out")["decisions"][0].items()


def test_a_plan_does_not_hide_a_doubt_about_a_column_that_it_did_not_use(capsys):
    ids = simulate_genotypes(60, 80).sample_ids
    gf.write_table(pa.table({"IID": ids, "y": np.arange(60) / 7, "sick": np.arange(60) % 3}), "plink.tsv")
    assert command(f"plan markers.tsv --samples plink.tsv --target y {QUICK} --out study.toml") == 0
    assert command("train --plan study.toml --target sick --jobs 1 --out out") == 2
    assert "--missing sick=0" in capsys.readouterr().err


@pytest.mark.slow
def test_a_name_may_hold_a_comma():
    Path("sheet.tsv").write_text(Path("sheet.tsv").read_text().replace("age", "age, years"))
    gf.plan("a.tsv", "sheet.tsv", target="label", covariates="age, years", folds=2, repeats=1).save("study.toml")
    assert command("train --plan study.toml --jobs 1 --out one") == 0
    assert {row["option"] for row in summary("one")["decisions"]} <= {"--scale"}
    typed = f"train a.tsv --samples sheet.tsv --target label {QUICK} --out two --covariates"
    assert run([*typed.split(), "age\\, years"]) == 0
    assert Path("one/predictions.tsv").read_text() == Path("two/predictions.tsv").read_text()
