"""An MkDocs hook that makes the pages of the reference from the public names, the registry and their docstrings."""

import ast
import inspect
import json
import re
import runpy
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import genoframe as gf
from genoframe import cli, io, testing

ROOT = Path(__file__).resolve().parents[1]
FOR_USERS = {
    "Data": (
        "read read_table write_table Dataset annotate concat combine separate common_with match_features Matched "
        "DEMO_DATA Location"
    ),
    "Pipelines": "recipe create Pipeline ByOutcome",
    "Runs": "plan train evaluate analyze compare validate map_trait published load Plan Settings GenoframeError",
    "Results": "Model Scoring DecisionRule Adaptation Evaluation Analysis Comparison Validation TraitMap Figure",
}
# The other names, by the layer of the core that defines them.
FOR_AUTHORS = {
    "learn": "Steps and their inputs",
    "assays": "Assays",
    "outcomes": "Outcomes",
    "model": "Formulas",
    "report": "Report sections",
    "stats": "Metrics, splits and calibration",
    "study": "Roles",
    "data": "Features and pedigrees",
    "matrix": "Matrices",
    "io": "Readings",
    "base": "Registering, outputs, arrays, threads and messages",
}
COMPONENTS = {
    "recipes": ("Recipes", "Ready pipelines, for `--recipe NAME` and `gf.recipe(name, **options)`.", ["recipe"]),
    "components": (
        "Components",
        "Steps of a pipeline, made by `gf.create(name, **parameters)`.",
        ["preprocessor", "enhancer", "selector", "classifier", "regressor", "predictor", "coder"],
    ),
    "others": (
        "Readers, assays, outcomes and metrics",
        "These are named in `--format`, `--assay`, `--outcome`, `--splitter` and `--metric`.",
        ["reader", "assay", "outcome", "splitter", "metric", "mapper"],
    ),
}
# The settings are added to their docstrings and signatures on import, so the source does not show them.
COMPLETED = {
    f"{code.__module__}.{code.__name__}": code for code in (gf.train, gf.evaluate, gf.analyze, gf.compare, gf.Settings)
}


def parameters_of(code: object) -> griffe.Parameters:
    found = []
    for one in inspect.signature(code).parameters.values():
        default = None if one.default is one.empty else repr(one.default).replace("<factory>", "dict()")
        kind = griffe.ParameterKind[one.kind.name.lower()]
        found.append(griffe.Parameter(one.name, kind=kind, default=default))
    return griffe.Parameters(*found)


class Docstrings(griffe.Extension):
    def on_function(self, *, func: griffe.Function, **_: object) -> None:
        if code := COMPLETED.get(func.path.removesuffix(".__init__")):
            func.parameters = parameters_of(code)

    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if not obj.docstring:
            return
        if obj.path in COMPLETED:
            obj.docstring.value = inspect.getdoc(COMPLETED[obj.path])
        # griffe would show the first of a set of choices as the default.
        obj.docstring.value = re.sub(r"(?m)^(\w+ : )\{(.*)\}", r"\1one of \2", obj.docstring.value)


def entry(path: str, **options: object) -> str:
    # plugins/ is installed under another name.
    path = path.replace("genoframe_plugins.", "plugins.")
    return f"::: {path}\n" + (f"    options: {json.dumps(options)}\n" if options else "")


def homes() -> dict[str, str]:
    """The module that defines each name of the top level."""
    stub = ast.parse(Path(gf.__file__).with_suffix(".pyi").read_text(encoding="utf-8"))
    return {node.names[0].name: node.module for node in stub.body if isinstance(node, ast.ImportFrom)}


def page(title: str, opening: str, groups: dict[str, list[str]]) -> str:
    sections = (f"## {heading}\n\n" + "\n".join(entries) for heading, entries in groups.items() if entries)
    return "\n\n".join([f"# {title}", opening, *sections])


def component(record: gf.Component) -> str:
    heading = f"### {record.name}\n\n"
    if record.kind == "metric":
        return f"{heading}{record.summary}.\n"
    code, hidden = record.load(), ("members", "inherited_members", "show_root_heading", "show_root_toc_entry")
    text = entry(f"{code.__module__}.{code.__name__}", **dict.fromkeys(hidden, False), show_signature=False)
    return f"{heading}{text}\n{record.citation}\n"


def commands_page() -> str:
    """Each command's full help."""
    plugged_in = [record.name for record in gf.current_registry().components("command") if record.origin == "genoframe"]
    groups = {}
    for name in [*(command.__name__ for command in cli.COMMANDS), *plugged_in]:
        with redirect_stdout(StringIO()) as text:
            cli.run([name, "--help-all"])
        groups[name] = [f"```text\n{text.getvalue()}```\n"]
    return page("Commands", "This is what `genoframe COMMAND --help-all` prints.", groups)


def rules_page() -> str:
    """The docstrings of the modules in rules.py."""
    bare = {"members": False, "show_root_toc_entry": False, "show_root_full_path": True}
    rules = runpy.run_path(str(ROOT / "tools/rules.py"))["RULES"]
    groups = {heading: [entry(module, **bare) for module in modules] for heading, modules in rules.items()}
    opening = "The thresholds, formulas and reasons behind the manual, each from the module that applies it."
    return page("The rules in detail", opening, groups)


def example_page() -> str:
    """The source of the example plugin."""
    files = sorted(ROOT.glob("examples/genoframe-example/src/*/*.py"))
    groups = {f"`{file.name}`": [f"```py\n{file.read_text(encoding='utf-8')}```\n"] for file in files}
    return page("The example plugin", "These files are in `examples/genoframe-example`.", groups)


def pages() -> dict[str, str]:
    modules = homes()
    entries = {name: entry(f"genoframe.{module}.{name}") for name, module in modules.items()}
    users = {heading: [entries.pop(name) for name in names.split()] for heading, names in FOR_USERS.items()}
    authors: dict[str, list[str]] = {heading: [] for heading in FOR_AUTHORS.values()}
    for name in sorted(entries, key=str.lower):
        authors[FOR_AUTHORS[modules[name].partition(".")[0]]].append(entries[name])
    for heading, module in (("genoframe.io", io), ("genoframe.testing", testing)):
        authors[heading] = [entry(f"{module.__name__}.{name}") for name in module.__all__]
    found = {
        "users": page(
            "For users", "Names of the package `genoframe`. [The Python API](../api.md) is the guide.", users
        ),
        "plugin-authors": page("For plugin authors", "[Plugin protocols](../plugins.md) is the guide.", authors),
        "commands": commands_page(),
        "rules": rules_page(),
        "example-plugin": example_page(),
    }
    records = [record for record in gf.current_registry().components() if record.origin == "genoframe"]
    for name, (title, opening, kinds) in COMPONENTS.items():
        groups = {f"{kind.title()}s": [component(one) for one in records if one.kind == kind] for kind in kinds}
        found[name] = page(title, opening, groups)
    return found


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name, text in pages().items():
        files.append(File.generated(config, f"reference/{name}.md", content=text))
    return files
