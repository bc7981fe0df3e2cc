"""Runs the manual: each page's `python` and `sh` blocks, in order, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import genoframe as gf
from genoframe import cli

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [page for page in MANUAL if BLOCK.search(page.read_text())]
PUBLIC_FILES = {
    "tutorials/textbook.md": ["formats/COREAD_CMS13_gex.csv", "formats/COREAD_CMS13_subtypes.csv"],
    "tutorials/trial.md": [f"genotypes/soy/{name}" for name in ("soy.bed", "soy.bim", "soy.fam", "plots.csv")],
}


def export_breast_tumours(source, folder):
    """The files that the tutorial's R script writes."""
    for side in ("train", "test"):
        (folder / side).mkdir()
        for file in source.glob("*.parquet"):
            data = gf.read(file, samples=source / "samples.tsv")
            if side in data.column("_split").to_pylist():
                data = data.where(_split=side)
                gf.write_table(data.to_arrow().drop_columns(["label", "_split"]), folder / side / f"{file.stem}.csv")
                sheet = data.samples.select(["sample_id", "label"]).rename_columns(["id", "subtype"])
                gf.write_table(sheet, folder / side / "samples.csv")


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_run(page, tmp_path, request):
    for name in PUBLIC_FILES.get(f"{page.parent.name}/{page.name}", []):
        (tmp_path / Path(name).name).symlink_to(request.getfixturevalue("shared_data") / name)
    if page == ROOT / "docs/tutorials/assays.md":
        export_breast_tumours(request.getfixturevalue("shared_data") / "multi/brca_mixomics", tmp_path)
    lines = ["import subprocess"]
    for language, code in BLOCK.findall(page.read_text()):
        lines.append(code if language == "python" else f"subprocess.run(['bash', '-ec', {code!r}], check=True)")
    (tmp_path / "page.py").write_text("\n".join(lines))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, "page.py"], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_every_recipe_reader_and_assay_is_in_the_manual():
    """The other components are in the generated reference alone."""
    text = " ".join(page.read_text() for page in MANUAL)
    records = [record for record in gf.current_registry().components() if record.origin == "genoframe"]
    names = {record.name for record in records if record.kind in ("recipe", "reader", "assay")} - {"combined"}
    assert [name for name in names if f"`{name}`" not in text] == []


def test_every_option_that_the_manual_names_exists():
    flags = {"--help", "--help-all"}
    for name in [*(command.__name__ for command in cli.COMMANDS), "nimbus"]:
        options = typer.main.get_command(cli.build_app([name])).commands[name].params
        flags |= {flag for option in options for flag in [*option.opts, *option.secondary_opts]}
    guides = [page for page in MANUAL if page.stem not in ("benchmarks", "speed")]
    named = {flag for page in guides for flag in re.findall(r"`(--[a-z][\w-]*)", page.read_text())}
    assert named - flags == set()


@pytest.mark.parametrize("name", ["README.md", "CHANGELOG.md"])
def test_links_into_the_manual_lead_to_a_heading(name):
    """MkDocs checks only the links within the manual."""
    for path, anchor in re.findall(r"\]\((docs/[^)#]+\.md)#?([^)]*)\)", (ROOT / name).read_text()):
        headings = re.findall(r"^#+ (.*)", (ROOT / path).read_text(), re.MULTILINE)
        assert anchor in ["", *(re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings)], path
