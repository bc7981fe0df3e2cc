"""Every public name and component has a numpydoc docstring, and the built-in plugins use no other name."""

import ast
import doctest
import inspect
import re
from dataclasses import MISSING, fields
from pathlib import Path

import pytest
from numpydoc.docscrape import get_doc_object
from numpydoc.validate import validate

import genoframe as gf
from genoframe import io, testing
from genoframe.base.registry import LEARNING_KINDS

ROOT = Path(__file__).resolve().parents[1]
MODULES = {module.__name__: module for module in (gf, io, testing)}
PUBLIC = {f"{path}.{name}": getattr(module, name) for path, module in MODULES.items() for name in module.__all__}
COMPONENTS = [
    record
    for record in gf.current_registry().components(*LEARNING_KINDS, "recipe", "reader", "assay", "outcome", "splitter")
    if record.origin == "genoframe"
]
RUNS = gf.train, gf.evaluate, gf.analyze, gf.compare
# A docstring with a summary; known sections, in order; each parameter once, with a type and a description; a result.
CHECKS = {"GL06", "GL07", "GL08", "SS01", "PR01", "PR02", "PR04", "PR07", "PR10", "RT01", "RT03", "YD01"}


def is_ours(code):
    is_code = inspect.isclass(code) or inspect.isroutine(code)
    return is_code and (code.__module__ or "").startswith("genoframe")


def members(cls):
    """Each public method and property, where genoframe defines it."""
    for base in filter(is_ours, cls.__mro__):
        for name, member in vars(base).items():
            if not name.startswith("_") and (inspect.isroutine(member) or isinstance(member, property)):
                yield f"{base.__module__}.{base.__qualname__}.{name}", getattr(base, name)


CODE = {f"{code.__module__}.{code.__qualname__}": code for code in PUBLIC.values() if is_ours(code)}
CODE |= {name: member for cls in list(CODE.values()) if inspect.isclass(cls) for name, member in members(cls)}
CODE |= {f"{(code := record.load()).__module__}.{code.__qualname__}": code for record in COMPONENTS}


def faults(name, code):
    if not inspect.isclass(code) and not inspect.isfunction(code) and not inspect.ismethod(code):
        return [] if inspect.getdoc(code) else ["a property needs a docstring"]
    if inspect.isclass(code) and not vars(code).get("__doc__"):
        return ["a class needs a docstring of its own"]
    if not code.__doc__ and inspect.getdoc(code):
        # It overrides a method, and inherits its docstring.
        return []
    found = validate(get_doc_object(code))["errors"]
    return [text for check, text in found if check in CHECKS]


@pytest.mark.slow
def test_every_public_name_and_component_is_documented():
    found = [f"{name}: {fault}" for name, code in CODE.items() for fault in faults(name, code)]
    assert len(CODE) > 300
    assert not found, "\n".join(found)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, code in CODE.items() if ">>>" in (code.__doc__ or "")])
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(CODE[name]), {"gf": gf}, name, None, 0)
    report = []
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example, out=report.append).failed, report[0]


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.__name__)
def test_a_run_names_its_keywords_with_the_defaults_of_the_settings(run):
    defaults = {field.name: field.default for field in fields(gf.Settings)}
    offered = {name for record in gf.current_registry().components("outcome") for name, _ in record.options}
    parameters = inspect.signature(run).parameters
    for name in list(parameters)[3:-1]:
        assert name in defaults.keys() | offered
        assert parameters[name].default == (None if defaults.get(name, MISSING) is MISSING else defaults[name]), name
    lacking = (defaults.keys() | offered) - parameters.keys() - {"outcome_options", "traits"}
    assert not lacking or (run is gf.train and {"folds", "permutations"} < lacking)


def parsed(*patterns):
    return [ast.parse(file.read_text(encoding="utf-8")) for pattern in patterns for file in ROOT.glob(pattern)]


def nodes_of(trees):
    return [node for tree in trees for node in ast.walk(tree)]


def plugin_nodes():
    """The syntax of the plugins, with their kernels' imports of genoframe."""
    kernels = [file.read_text(encoding="utf-8") for file in ROOT.glob("ext/*.p[xy][dix]")]
    imports = re.findall(r"(?m)^ *((?:from|import) genoframe\b.*)", "\n".join(kernels))
    trees = parsed("plugins/**/*.py", "plugins/**/*.pyi", "examples/*/src/**/*.py")
    return nodes_of([*trees, *map(ast.parse, imports)])


def names_used(nodes):
    for node in nodes:
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "gf":
            yield f"genoframe.{node.attr}"
        elif isinstance(node, ast.ImportFrom) and not node.level and node.module.partition(".")[0] == "genoframe":
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            for alias in node.names:
                # Under any other name, the uses of the package would go unseen.
                if alias.name.partition(".")[0] == "genoframe" and (alias.name, alias.asname) != ("genoframe", "gf"):
                    yield ast.unparse(node)


def test_plugins_use_only_public_names():
    used = set(names_used(plugin_nodes()))
    assert "genoframe.hookimpl" in used
    assert used - PUBLIC.keys() <= {"genoframe.__version__"}


def private_members(nodes):
    """The names with one leading underscore that these classes define, or that this code assigns to an object."""
    names = set()
    for node in nodes:
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            names.add(node.attr)
        elif isinstance(node, ast.ClassDef):
            for member in node.body:
                if isinstance(member, ast.FunctionDef):
                    names.add(member.name)
                elif isinstance(member, ast.AnnAssign):
                    names.add(ast.unparse(member.target))
                elif isinstance(member, ast.Assign):
                    names.update(map(ast.unparse, member.targets))
    return set(filter(is_private, names))


def is_private(name):
    return bool(re.match(r"_[A-Za-z]", name))


@pytest.mark.slow
def test_plugins_read_no_private_member_of_the_core():
    nodes = plugin_nodes()
    read = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    # A text may be a name for getattr.
    read |= {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    of_the_core = private_members(nodes_of(parsed("genoframe/**/*.py")))
    assert of_the_core
    assert not (read & of_the_core) - private_members(nodes)


def test_plugins_override_no_private_member_of_the_core():
    found = set()
    for record in COMPONENTS:
        bases = getattr(record.load(), "__mro__", ())
        core = {name for base in bases if base.__module__.startswith("genoframe.") for name in vars(base)}
        for base in bases:
            if base.__module__.startswith("genoframe_plugins."):
                found |= {f"{base.__name__}.{name}" for name in core & vars(base).keys() if is_private(name)}
    # Python and scikit-learn put these on classes.
    assert not {name for name in found if not name.endswith(("._abc_impl", "._sklearn_auto_wrap_output_keys"))}
