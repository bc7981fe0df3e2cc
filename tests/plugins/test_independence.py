"""What import-linter cannot see: the entry points, and the code that a component names by its path."""

import tomllib
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = sorted({file.parent.name for file in ROOT.glob("plugins/*/*.py")} - {"shared"})


def test_every_folder_but_the_shared_one_is_a_plugin():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    modules = set(project["entry-points"]["genoframe"].values()) - {"genoframe.builtin"}
    assert modules == {f"genoframe_plugins.{folder}" for folder in FOLDERS}


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_plugin_registers_only_its_own_code(folder):
    package = f"genoframe_plugins.{folder}"
    for record in import_module(package).genoframe_components():
        assert record.path.startswith((f"{package}.", f"{package}:")), record.name
