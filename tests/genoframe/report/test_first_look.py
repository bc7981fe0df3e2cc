"""What a reader sees first, on the page and in the terminal, suits the job and says nothing twice."""

import json
import re

import numpy as np
import pyarrow as pa
import pytest

import genoframe as gf
from genoframe import cli
from genoframe.testing import simulate_expression, simulate_genotypes
from support import with_columns

QUICK = ["--repeats", "1", "--folds", "3", "--jobs", "1", "--quiet"]


def with_unknown(data, target, count):
    values = data.samples[target].to_pylist()
    return with_columns(data, **{target: [None] * count + values[count:]})


def train(data, target, folder, capsys):
    """The terminal's text and the page."""
    data.save(folder / "data.parquet")
    assert (
        cli.run(["train", str(folder / "data.parquet"), "--target", target, "--out", str(folder / "out"), *QUICK]) == 0
    )
    return capsys.readouterr().out, (folder / "out/report.html").read_text()


def open_headings(page):
    return re.findall(r"<details open>\s*<summary><h2>(.*?)</h2>", page)


@pytest.mark.slow
def test_a_signature_ends_on_one_screen_and_patients_are_no_candidates(tmp_path, capsys):
    screen, page = train(with_unknown(simulate_expression(), "label", 3), "label", tmp_path, capsys)
    lines = screen.strip().splitlines()
    assert lines[0] == "The model predicts 'label' better than chance."
    assert len(lines) <= 22
    assert "report.html" in lines[-1]
    assert "Signature:" in screen
    assert "3 samples with no outcome" in screen
    assert open_headings(page) == ["How well does it predict?", "Which features does the model use?"]
    assert not re.search(r"[Cc]andidates?\b(?!\.tsv)", screen + page)


@pytest.mark.slow
def test_every_link_leads_to_a_file_of_the_run_and_checklists_are_only_files(tmp_path, capsys):
    _, page = train(simulate_expression(), "label", tmp_path, capsys)
    written = json.loads((tmp_path / "out/summary.json").read_text())["files"]
    assert set(re.findall(r'<a href="([^"]*)"', page)) == set(written) - {"report.html"}
    assert {"tripod-ai.tsv", "dome.tsv", "figures/roc.svg"} < set(written)
    assert "known health inequalities" not in page


@pytest.mark.slow
def test_no_gene_is_named_first_where_nothing_was_found(tmp_path, capsys):
    screen, page = train(simulate_expression(effect=0), "label", tmp_path, capsys)
    assert screen.strip().startswith("Nothing was found")
    assert "GENE" not in screen + page[: page.index("<main>")]
    assert open_headings(page) == ["How well does it predict?"]
    assert "Do not use this model" in page


def test_a_breeder_gets_a_ranking_and_no_clinical_checklist(tmp_path, capsys):
    screen, page = train(with_unknown(simulate_genotypes(200), "value", 8), "value", tmp_path, capsys)
    assert "Candidates: 8" in screen
    assert "Signature" not in screen
    assert "Candidates" in open_headings(page)
    assert "TRIPOD" not in page
    assert len(re.findall(r"<td>additive</td>", page)) == 1
    assert not {"tripod-ai.tsv", "dome.tsv", "characteristics.tsv"} & {path.name for path in tmp_path.glob("out/*")}


def test_the_probes_of_a_gene_are_one_row(tmp_path):
    data = simulate_expression()
    symbols = ["SAME"] * 3 + data.features["symbol"].to_pylist()[3:]
    data = gf.Dataset(data.X, data.samples, pa.table({"feature_id": data.feature_ids, "symbol": symbols}))
    analysis = gf.analyze(gf.recipe("signature", force_genes=data.feature_ids[:3]), data, "label", repeats=1)
    probes = [row for row in analysis.signature.to_pylist() if row["symbol"] == "SAME"]
    assert len(probes) == 3

    items = [item for section in analysis.sections() for item in section.items]
    (shown,) = [item.table for item in items if isinstance(item, gf.Table) and item.name == "signature"]
    (gene,) = [row for row in shown.to_pylist() if row["symbol"] == "SAME"]
    assert gene["weight"] == pytest.approx(sum(row["weight"] for row in probes))
    assert gene["chosen_in_folds"] == 1
    assert np.sum(shown["share"]) == pytest.approx(1)
    labels = [label.get_text() for label in analysis.figures["heat-map"].render().axes[0].get_yticklabels()]
    assert labels.count("SAME") == 1
    assert not any("SAME" in text for text in shown["stand_ins"].to_pylist())


def test_the_methods_name_only_what_the_run_did():
    data = simulate_expression()
    plain = gf.analyze("signature", data, "label", folds=0).methods.paragraph
    assert not re.search("covariate|missing|beforehand", plain)
    X = data.X.copy()
    X[0, 7] = np.nan
    fuller = gf.analyze("signature", gf.Dataset(X, data.samples, data.features), "label", covariates="age", folds=0)
    assert "imputed" in fuller.methods.paragraph
    assert "and the covariates" in fuller.methods.paragraph


def test_earlier_figures_move_aside_and_an_edited_summary_moves_nothing_outside(tmp_path):
    data, out = simulate_expression(), tmp_path / "out"
    gf.analyze("signature", data, "label", repeats=1, folds=3).write(out)
    (tmp_path / "mine.txt").write_text("mine")
    summary = json.loads((out / "summary.json").read_text())
    summary["files"] += ["../mine.txt", str(tmp_path / "mine.txt"), "."]
    (out / "summary.json").write_text(json.dumps(summary))
    gf.analyze("signature", data, "label", folds=0).write(out)
    assert (out / "earlier-1/figures/roc.svg").exists()
    assert [path.name for path in (out / "figures").iterdir()] == ["heat-map.svg"]
    assert (tmp_path / "mine.txt").read_text() == "mine"
