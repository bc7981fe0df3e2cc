"""Several assays of the same samples, from the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from genoframe.cli import run

QUICK = "--repeats 1 --folds 3 --permutations 0 --jobs 1"
TRAINING = "a/rna.csv a/protein.csv --samples a/sheet.csv --target label"


def write_cohort(folder, seed, prefix, n=50):
    """The last ten samples have no proteins. The files in `labelled` hold the outcome."""
    rng, levels = np.random.default_rng(seed), np.linspace(5, 11, 60)
    ids, value = pd.Index([f"{prefix}{row:02}" for row in range(n)], name="sample_id"), rng.normal(size=n)
    sheet = pd.DataFrame({"label": np.where(value > 0, "case", "control"), "value": value}, ids)
    sheet["split"] = ["early"] * (n - 10) + ["late"] * 10
    labelled = folder.with_name(f"{folder.name}_labelled")
    folder.mkdir()
    labelled.mkdir()
    sheet.to_csv(folder / "sheet.csv")
    for name, letter, count in (("rna", "G", n), ("protein", "P", n - 10)):
        table = pd.DataFrame(levels + rng.normal(0, 0.5, (n, 60)), ids).add_prefix(letter)
        table.iloc[:, :3] += 0.6 * value[:, None]
        table[:count].to_csv(folder / f"{name}.csv")
        table.join(sheet[["label", "split"]])[:count].to_csv(labelled / f"{name}.csv")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("assays")
    for seed, (name, prefix) in enumerate({"a": "A", "b": "S", "c": "S"}.items()):
        write_cohort(folder / name, seed, prefix)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert run(f"train {TRAINING} {QUICK} --out trained".split()) == 0
    return folder


@pytest.fixture
def genoframe(folder, tmp_path, monkeypatch, capsys):
    """Runs a command in the cohorts' folder, with OUT for a new path, and gives its JSON."""
    monkeypatch.chdir(folder)

    def command(line, status=0):
        capsys.readouterr()
        words = [word.replace("OUT", str(tmp_path / "out")) for word in line.split()]
        found, printed = run([*words, "--json"]), capsys.readouterr()
        assert found == status, printed
        return json.loads(printed.out)

    return command


def table(path):
    return pd.read_csv(path, sep="\t")


@pytest.mark.slow
def test_a_plan_gives_the_same_result(genoframe, tmp_path):
    genoframe(f"plan {TRAINING} --repeats 1 --folds 3 --permutations 0 --out OUT.toml")
    genoframe("train --plan OUT.toml --jobs 1 --out OUT")
    assert table(tmp_path / "out/predictions.tsv").equals(table("trained/predictions.tsv"))


def test_files_are_found_under_other_names_and_may_be_lacking(genoframe, tmp_path):
    for name, other in (("rna", "two"), ("protein", "one")):
        (tmp_path / f"out_{other}.csv").write_bytes(Path(f"b/{name}.csv").read_bytes())
    for name, files in enumerate(["b/rna.csv b/protein.csv", "OUT_one.csv OUT_two.csv", "b/rna.csv"]):
        genoframe(f"predict trained/model.gfm {files} --out OUT{name}.tsv")
    both, renamed, alone = (table(tmp_path / f"out{name}.tsv")["probability_case"] for name in range(3))
    np.testing.assert_allclose(renamed, both)
    np.testing.assert_allclose(alone[40:], both[40:])
    assert not np.allclose(alone[:40], both[:40])


def test_training_samples_are_not_validated_on(genoframe):
    assert "was trained on" in str(genoframe(f"validate trained/model.gfm {TRAINING} --out OUT", 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    "files",
    [
        "b/rna.csv b/protein.csv --samples b/sheet.csv",
        "b_labelled/rna.csv b/protein.csv",
    ],
)
@pytest.mark.parametrize(("split", "rows"), [("early", range(40)), ("late", range(40, 50))])
def test_where_chooses_samples_of_all_assays(genoframe, tmp_path, files, split, rows):
    genoframe(f"predict trained/model.gfm {files} --where split={split} --out OUT.tsv")
    genoframe(f"predict trained/model.gfm {files} --out OUT_all.tsv")
    chosen, whole = table(tmp_path / "out.tsv"), table(tmp_path / "out_all.tsv")
    np.testing.assert_allclose(chosen["probability_case"], whole["probability_case"][list(rows)])


@pytest.mark.slow
@pytest.mark.parametrize("assays", [["rna"], ["rna", "protein"]])
def test_cohorts_that_number_their_samples_alike_are_validated_apart(genoframe, tmp_path, assays):
    files = " ".join(f"{cohort}_labelled/{assay}.csv" for cohort in "bc" for assay in assays)
    genoframe(f"validate trained/model.gfm {files} --out OUT")
    assert table(tmp_path / "out/predictions.tsv")["cohort"].value_counts().tolist() == [50, 50]


@pytest.mark.slow
def test_such_cohorts_are_pooled_and_keep_their_names_in_a_plan(genoframe, tmp_path):
    files = " ".join(f"{cohort}_labelled/{assay}.csv" for cohort in "bc" for assay in ("rna", "protein"))
    genoframe(f"train {files} --target label --permutations 0 --jobs 1 --out OUT")
    genoframe("train --plan OUT/study.toml --jobs 1 --out OUT_again")
    first = table(tmp_path / "out/predictions.tsv")
    assert len(first) == 100
    assert first.equals(table(tmp_path / "out_again/predictions.tsv"))


@pytest.mark.parametrize(
    "files",
    [
        "b_labelled/rna.csv b/protein.csv c_labelled/rna.csv c/protein.csv",
        "b/rna.csv b/protein.csv c/rna.csv c/protein.csv --samples b/sheet.csv",
    ],
)
def test_files_that_could_be_of_either_cohort_are_refused(genoframe, files):
    assert "ids of its own" in str(genoframe(f"train {files} --target label --out OUT", 2))


def test_plink_is_not_given_weights_of_scaled_calls(genoframe, tmp_path):
    sheet, rng = pd.read_csv("a/sheet.csv"), np.random.default_rng(0)
    calls = rng.binomial(2, 0.4, (30, len(sheet)))
    sheet.assign(value=calls[0] + rng.normal(0, 0.05, len(sheet))).to_csv(tmp_path / "out.csv", index=False)
    lines = ["##fileformat=VCFv4.2", "\t".join(["#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT", *sheet["sample_id"]])]
    for number, row in enumerate(np.array(["0/0", "0/1", "1/1"])[calls], 1):
        lines.append(" ".join([f"1 {number} rs{number} A G . . . GT", *row]))
    (tmp_path / "out.vcf").write_text("\n".join(lines).replace(" ", "\t") + "\n")
    summary = genoframe("train OUT.vcf a/rna.csv --samples OUT.csv --target value --folds 0 --jobs 1 --out OUT")
    assert "rs1" in table(tmp_path / "out/signature.tsv")["feature_id"].tolist()
    assert "PLINK" not in str(summary)
    assert not (tmp_path / "out/plink_weights.txt").exists()


@pytest.mark.slow
def test_an_assay_of_one_cohort_is_not_called_needless(genoframe, tmp_path):
    files = "a_labelled/rna.csv a/protein.csv b_labelled/rna.csv"
    genoframe(f"train {files} --target label --permutations 0 --jobs 1 --out OUT")
    assert table(tmp_path / "out/assays.tsv")["AUC alone"][0] == "not defined"
    assert "cannot show the worth of protein" in (tmp_path / "out/report.html").read_text()
