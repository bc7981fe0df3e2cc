"""Installs the example distribution into a folder of its own, and uses it as its users would."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import genoframe as gf
from genoframe.base.protocols import KEYWORDS
from genoframe.base.registry import KINDS
from genoframe.learn.protocol import MEMBERS

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples" / "genoframe-example"
GUIDE = [ROOT / "docs" / "plugins.md", ROOT / "docs" / "tutorials" / "plugin.md"]
GENOFRAME = shutil.which("genoframe", path=sysconfig.get_path("scripts"))


def run(*command, folder, site=None, status=0):
    environment = {**os.environ, "PYTHONPATH": str(site or ""), "COLUMNS": "200"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    # pip builds in the source folder, so it gets a copy.
    shutil.copytree(EXAMPLE, folder / "source")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", "./source", folder=folder)
    return folder / "site"


@pytest.fixture(scope="module")
def study(site, tmp_path_factory):
    """A folder with three ordered classes in the example's own format, and the results of its recipe."""
    folder = tmp_path_factory.mktemp("study")
    stages = np.arange(45) % 3
    X = np.random.default_rng(0).normal(8, 0.5, (45, 30))
    X[:, :2] += np.outer(stages, [3, -3])
    samples = {f"s{i}": {f"g{j}": value for j, value in enumerate(row)} for i, row in enumerate(X.tolist())}
    (folder / "data.json").write_text(json.dumps(samples))
    (folder / "sheet.csv").write_text("id,stage\n" + "".join(f"s{i},T{stage + 1}\n" for i, stage in enumerate(stages)))
    arguments = "data.json --samples sheet.csv --target stage --recipe pairs --n-changes 1 --repeats 1 --jobs 2"
    run(GENOFRAME, "train", *arguments.split(), "--out", "results", folder=folder, site=site)
    return folder


@pytest.mark.slow
def test_its_components_are_listed(site, tmp_path):
    listed = json.loads(run(GENOFRAME, "plugins", "--json", folder=tmp_path, site=site).stdout)
    ours = [record for record in listed["components"] if record["origin"] == "genoframe-example"]
    kinds = (
        "preprocessor enhancer selector classifier coder reader recipe command assay outcome metric splitter section"
    )
    assert [record["kind"] for record in ours] == kinds.split()
    assert not listed["failures"]
    assert not any(record["failure"] for record in ours)


@pytest.mark.slow
def test_it_trains_predicts_and_adds_a_command(site, study):
    assert json.loads((study / "results" / "summary.json").read_text())["metrics"]["accuracy"] > 0.9
    run(GENOFRAME, "predict", "results/model.gfm", "data.json", "--out", "new.tsv", folder=study, site=site)
    rows = [line.split("\t")[:2] for line in (study / "new.tsv").read_text().splitlines()[1:]]
    assert np.mean([predicted == f"T{int(sample[1:]) % 3 + 1}" for sample, predicted in rows]) > 0.9
    printed = run(
        GENOFRAME, "top-genes", "results/model.gfm", "--count", "2", "--quiet", folder=study, site=site
    ).stdout
    assert sorted(printed.split()) == ["g0", "g1"]


@pytest.mark.slow
def test_it_adds_an_outcome_a_metric_a_splitter_and_a_section(site, study):
    names = ["low", "mid", "high"]
    (study / "grades.csv").write_text("id,grade,row\n" + "".join(f"s{i},{names[i % 3]},{i // 9}\n" for i in range(45)))
    arguments = "data.json --samples grades.csv --target grade --outcome ordered --levels low,mid,high --recipe pairs"
    arguments += " --splitter neighbours --split-column row --metric f1_macro --permutations 2 --out ordered"
    run(GENOFRAME, "train", *arguments.split(), folder=study, site=site)
    summary = json.loads((study / "ordered" / "summary.json").read_text())
    assert (list(summary["classes"]), summary["verdict"]["status"]) == (names, "signal")
    assert (summary["validation"]["metric"], summary["decision_rule"]["name"]) == ("concordance", "median")
    assert min(summary["metrics"]["concordance"], summary["metrics"]["f1_macro"]) > 0.9
    assert "with a buffer zone" in summary["validation"]["design"]
    assert "Fold by fold" in (study / "ordered" / "report.html").read_text()
    assert len((study / "ordered" / "fold_scores.tsv").read_text().splitlines()) == 6
    arguments = "ordered/model.gfm data.json --samples grades.csv --out grades.tsv --json"
    scored = json.loads(run(GENOFRAME, "predict", *arguments.split(), folder=study, site=site).stdout)
    assert scored["metrics"]["concordance"] > 0.9
    refusal = run(GENOFRAME, "predict", *arguments.split(), folder=study, status=2)
    assert "genoframe-example" in refusal.stderr


@pytest.mark.slow
def test_it_adds_an_assay(site, tmp_path):
    y = np.arange(60) % 2
    X = np.random.default_rng(0).uniform(5, 30, (60, 8)) + 25 * np.outer(y, np.arange(8) == 0)
    header = "id,label," + ",".join(f"P{j} | Freq. of Parent" for j in range(8))
    for name, values in (("cells.csv", X), ("new.csv", X + 200 * np.eye(60, 8) * (np.arange(8) == 0))):
        rows = [f"s{i},{'ab'[y[i]]}," + ",".join(map(str, row.round(2))) for i, row in enumerate(values)]
        (tmp_path / name).write_text("\n".join([header, *rows]))

    def command(*words):
        return json.loads(run(GENOFRAME, *words, "--json", folder=tmp_path, site=site).stdout)

    assert command("inspect", "cells.csv")["scale"] == "percentages"
    summary = command("train", "cells.csv", "--target", "label", "--repeats", "1", "--out", "out")
    assert (summary["data"]["assay"], summary["verdict"]["status"]) == ("cytometry", "signal")
    assert "ASIN(SQRT(value/100))" in (tmp_path / "out" / "model.tsv").read_text()
    assert "8 populations" in (tmp_path / "out" / "report.html").read_text()
    reasons = [row["no_call_reason"] for row in command("predict", "out/model.gfm", "new.csv")["predictions"]]
    assert reasons == ["its values are not percentages", *[None] * 59]
    assert command("inspect", "cells.csv", "--assay", "expression")["assay"] == "expression"


@pytest.mark.slow
def test_without_it_its_model_names_the_distribution(study):
    refusal = run(GENOFRAME, "predict", "results/model.gfm", "data.json", "--out", "none.tsv", folder=study, status=2)
    assert "Install or upgrade genoframe-example" in " ".join(refusal.stderr.split())
    assert "Traceback" not in refusal.stderr
    assert not (study / "none.tsv").exists()


@pytest.mark.slow
def test_its_own_tests_pass(site):
    assert " passed" in run(sys.executable, "-m", "pytest", "-q", folder=site.parent / "source", site=site).stdout


def with_short_docstrings(source):
    """The source as the guide shows it, with each docstring cut to its first line."""
    return re.sub(r'^( +""".*)(?<!""")\n(?s:.*?)"""$', r'\1"""', source, flags=re.MULTILINE)


def test_the_guide_quotes_the_example_exactly():
    guide = "\n".join(page.read_text(encoding="utf-8") for page in GUIDE)
    quotes = re.findall(r"^```(?:py|toml)\n# (\S+)\n(.*?)^```", guide, re.DOTALL | re.MULTILINE)
    assert {Path(name).name for name, _ in quotes} == {"pyproject.toml", "selector.py", "recipe.py"}
    for name, code in quotes:
        assert code in with_short_docstrings((EXAMPLE / name).read_text(encoding="utf-8")), name


def test_the_guide_names_every_kind_field_keyword_and_member():
    guide = "\n".join(page.read_text(encoding="utf-8") for page in GUIDE)
    members = [name for name in (*vars(gf.Outcome), *vars(gf.Assay), *MEMBERS) if not name.startswith("_")]
    names = [*KINDS, *KEYWORDS, *(field.name for field in fields(gf.Component)), *members]
    assert [name for name in names if not re.search(rf"`{name}[`( ]", guide)] == []
