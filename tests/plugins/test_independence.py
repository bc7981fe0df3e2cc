"""What import-linter cannot see: the entry points, the kernels, and the code that a component names by its path."""

import ast
import tomllib
from importlib import import_module
from importlib.util import resolve_name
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


def test_a_kernel_is_imported_only_from_its_own_package():
    first_lines = (file.read_text(encoding="utf-8").partition("\n")[0] for file in ROOT.glob("ext/*.pyx"))
    kernels = {line.removeprefix("# module:").strip() for line in first_lines}
    for file in [*ROOT.glob("plugins/**/*.py"), *ROOT.glob("genoframe/**/*.py")]:
        package = ".".join(file.parent.relative_to(ROOT).parts).replace("plugins", "genoframe_plugins", 1)
        imported = set()
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                imported.add(resolve_name("." * node.level + (node.module or ""), package))
            elif isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
        assert {kernel.rpartition(".")[0] for kernel in imported & kernels} <= {package}, file
