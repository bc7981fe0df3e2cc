"""No command replaces or moves a file that it reads."""

import os
import shutil
import uuid
import zipfile
from pathlib import Path

import fsspec
import numpy as np
import pyarrow as pa
import pytest
from bed_reader import to_bed
from scipy import io, sparse

import genoframe as gf
from genoframe import cli
from genoframe.api import analysis, comparison, validation
from genoframe.io import companion
from genoframe.testing import simulate_expression
from support import register

DATA = simulate_expression(40, 40)
GENES = "\n".join(DATA.feature_ids) + "\n"
TRAIN = "train data.parquet --target label --jobs 1 --repeats 1 --out out"
RECIPE = """
import genoframe as gf

def mine(listed: str = ""):
    return gf.recipe("signature")

def fixed():
    return gf.recipe("signature", only_genes="out/signature.tsv")
"""


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("inputs"), np.random.default_rng(0)
    DATA.save(folder / "data.parquet")
    gf.train("signature", DATA, "label", n_jobs=1).save(folder / "model.gfm")
    gf.write_table(DATA.samples.select(["sample_id"]).append_column("age", [range(40)]), folder / "sheet.tsv")
    (folder / "genes.txt").write_text(GENES)
    (folder / "sets.gmt").write_text("\t".join(["set", "", *DATA.feature_ids[:20]]) + "\n")
    (folder / "recipe.py").write_text(RECIPE)
    with zipfile.ZipFile(folder / "data.zip", "w") as archive:
        archive.write(folder / "data.parquet", "data.parquet")
        archive.write(folder / "model.gfm", "model.gfm")
    with zipfile.ZipFile(folder / "outer.zip", "w") as archive:
        archive.write(folder / "data.zip", "inner.zip")
    to_bed(folder / "herd.bed", rng.integers(0, 3, (8, 5), np.int8))
    for name in ("cells", "counts", "out"):
        (folder / name).mkdir()
    io.mmwrite(folder / "cells/matrix.mtx", sparse.coo_array(rng.poisson(9, (40, 3))))
    (folder / "cells/features.tsv").write_text(GENES)
    (folder / "cells/barcodes.tsv").write_text("a\nb\nc\n")
    for name in "abc":
        rows = (f"{gene}\t900\t800\t1.5\t{rng.poisson(90)}\n" for gene in DATA.feature_ids)
        (folder / f"counts/{name}.sf").write_text("Name\tLength\tEffectiveLength\tTPM\tNumReads\n" + "".join(rows))
    (folder / "soft.tsv").symlink_to("cells/barcodes.tsv")
    os.link(folder / "cells/barcodes.tsv", folder / "hard.svg")
    return folder


@pytest.fixture
def run(originals, tmp_path, monkeypatch, capsys):
    shutil.copytree(originals, tmp_path, symlinks=True, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    os.remove("hard.svg")
    os.link("cells/barcodes.tsv", "hard.svg")

    def run(line):
        return cli.run(line.split()), capsys.readouterr().err

    return run


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(run, line):
    before = contents()
    status, err = run(line)
    assert (status, "is an input" in err) == (2, True), err
    assert contents() == before


@pytest.mark.parametrize(
    "line",
    [
        "predict model.gfm zip://data.parquet::data.zip --out data.zip",
        "predict zip://model.gfm::file://data.zip data.parquet --out data.zip",
        "predict model.gfm zip://data.parquet::zip://inner.zip::outer.zip --out outer.zip",
        "predict model.gfm simplecache::file://data.parquet --out data.parquet",
        "predict model.gfm dir://data.parquet::file://. --out data.parquet",
        "predict model.gfm data.parquet --out simplecache::file://data.parquet",
        "predict model.gfm cells/matrix.mtx --out cells/barcodes.tsv",
        "predict model.gfm cells --out cells/matrix.mtx",
        "predict model.gfm cells --out soft.tsv",
        "predict model.gfm counts --out counts/b.sf",
        "predict model.gfm herd --out herd.bed",
        "predict model.gfm herd.bed --out herd.fam",
        "explain model.gfm cells --plot hard.svg",
        "adapt model.gfm cells --out cells/features.tsv",
        "convert zip://data.parquet::data.dat data.dat",
    ],
)
def test_force_replaces_no_input(run, line):
    shutil.copy("data.zip", "data.dat")
    assert_refused(run, f"{line} --force")


@pytest.mark.parametrize("place", [shutil.copy, os.link, lambda file, name: os.symlink(f"../{file}", name)])
@pytest.mark.parametrize(
    ("file", "name", "line"),
    [
        ("genes.txt", "signature.tsv", f"{TRAIN} --only-genes out/signature.tsv"),
        ("genes.txt", "signature.tsv", f"{TRAIN} --recipe recipe.py:mine --listed out/signature.tsv"),
        ("genes.txt", "signature.tsv", f"{TRAIN} --recipe recipe.py:fixed"),
        ("sets.gmt", "signature.tsv", f"{TRAIN} --gene-sets out/signature.tsv"),
        ("sheet.tsv", "predictions.tsv", f"{TRAIN} --samples out/predictions.tsv"),
        ("sheet.tsv", "comparison.tsv", TRAIN.replace("train", "compare") + " --samples out/comparison.tsv"),
        ("sheet.tsv", "predictions.tsv", "validate model.gfm data.parquet --samples out/predictions.tsv --out out"),
        ("sheet.tsv", "cohorts.tsv", f"{TRAIN} --samples out/cohorts.tsv --cohort age"),
        ("model.gfm", "report.html", "validate out/report.html data.parquet --out out"),
    ],
)
def test_an_input_with_the_name_of_a_result_stops_the_run_before_it_fits(run, monkeypatch, place, file, name, line):
    for module, function in ((analysis, "analyze"), (comparison, "compare"), (validation, "validate")):
        monkeypatch.setattr(module, function, lambda *_, **__: pytest.fail("The work has started."))
    place(file, f"out/{name}")
    assert_refused(run, line)


def test_a_recipes_file_is_an_input(run):
    Path("out/signature.tsv").symlink_to("../recipe.py")
    assert_refused(run, f"{TRAIN} --recipe recipe.py:mine")


def test_a_result_that_could_not_be_foreseen_is_refused_at_the_end(run):
    with zipfile.ZipFile("out/model.xlsx", "w") as archive:
        archive.write("sheet.tsv")
    assert_refused(run, f"{TRAIN} --folds 0 --panel --samples zip://sheet.tsv::out/model.xlsx")


def test_a_folder_that_holds_an_input_is_not_moved(run):
    Path("out/signature.tsv").mkdir()
    shutil.copy("sheet.tsv", "out/signature.tsv")
    assert_refused(run, f"{TRAIN} --folds 0 --samples out/signature.tsv/sheet.tsv")


def test_an_earlier_result_that_is_read_and_not_written_stays(run):
    assert run(TRAIN)[0] == 0
    shutil.copy("sheet.tsv", "out/predictions.tsv")
    assert run(f"{TRAIN} --folds 0 --samples out/predictions.tsv")[0] == 0
    assert Path("out/predictions.tsv").read_bytes() == Path("sheet.tsv").read_bytes()
    assert Path("out/earlier-1/report.html").exists()


def test_a_file_that_is_only_near_the_inputs_is_replaced(run):
    for _ in range(2):
        assert run("convert counts counts/all.parquet")[0] == 0


def test_python_may_save_data_where_they_came_from(run):
    run("inspect data.parquet")
    gf.read("data.parquet").save("data.parquet")


@pytest.mark.parametrize(
    ("data", "out"), [("counts", "counts/a.sf"), ("cells/", "cells/barcodes.tsv"), ("herd.bed", "herd.bim")]
)
def test_files_read_with_a_remote_one_are_inputs(run, data, out):
    folder, memory = f"memory://{uuid.uuid4().hex}", fsspec.filesystem("memory")
    for path, content in contents().items():
        memory.pipe(f"{folder}/{path.as_posix()}", content)
    assert_refused(run, f"predict model.gfm {folder}/{data} --out {folder}/{out} --force")
    assert memory.cat(f"{folder}/{out}") == Path(out).read_bytes()


def test_the_companion_of_a_plugins_reader_is_an_input(run, genoframe_registry):
    def read_rows(path):
        genes = companion(path, "genes.txt").read_text().split()
        return gf.Reading(DATA.X, DATA.samples, pa.table({"feature_id": genes}))

    register(genoframe_registry, "reader", "rows", read_rows)
    assert_refused(run, "predict model.gfm sheet.tsv --format rows --out genes.txt --force")


def test_a_plugins_command_cannot_replace_what_it_read(run, genoframe_registry):
    def tidy(sheet: Path):
        gf.write_table(gf.read_table(sheet), sheet)

    register(genoframe_registry, "command", "tidy", tidy)
    assert_refused(run, "tidy sheet.tsv")


def test_nimbus_neither_replaces_nor_moves_an_input(run):
    calls = np.random.default_rng(0).integers(0, 3, (40, 6))
    rows = "".join(f"{row[0] + 0.5} {number} {' '.join(map(str, row))}\n" for number, row in enumerate(calls))
    for name in ("testing_file_predictions.txt", "training_file_predictions.txt"):
        Path(name).write_text(rows)
    Path("config.yml").write_text("input: {training: training_file_predictions.txt}\nforest: {forest_size: 5}")
    assert_refused(run, "nimbus")
    Path("config.yml").write_text("input: {training: testing_file_predictions.txt}\nforest: {forest_size: 5}")
    assert run("nimbus --jobs 1")[0] == 0
    assert Path("testing_file_predictions.txt").read_text() == rows
