from types import SimpleNamespace

import pytest

import genoframe as gf
from support import run_process

GOOD = """
import genoframe as gf

@gf.hookimpl
def genoframe_components():
    return [gf.Component("classifier", "{name}", "A tree", "{path}")]
"""
TREE = "sklearn.tree:DecisionTreeClassifier"
FAULTS = {
    "crashes": ("import no_such_module", "no_such_module"),
    "exits": ("raise SystemExit(3)", "SystemExit"),
    "usurps": (GOOD.format(name="lda", path=TREE), "genoframe already uses"),
    "misspells": (GOOD.replace("_components", "_component"), "genoframe_component"),
    "unmarked": (GOOD.replace("@gf.hookimpl", ""), "hookimpl"),
    "returns_dict": (GOOD.split("return")[0] + "return {'name': 'x'}", "not a list"),
    "returns_tuples": (GOOD.split("return")[0] + "return [('classifier', 'x')]", "tuple"),
    "shouts": (GOOD.format(name="My_Tree", path=TREE), "lower case"),
}


def install(folder, name, source):
    (folder / f"gf_{name}.py").write_text(source)
    info = folder / f"gf_{name}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: gf-{name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[genoframe]\n{name} = gf_{name}\n")


@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_plugin_is_named_and_breaks_nothing_else(name, tmp_path, monkeypatch):
    source, cause = FAULTS[name]
    install(tmp_path, name, source)
    install(tmp_path, f"zz_{name}", GOOD.format(name="tree", path=TREE))
    monkeypatch.syspath_prepend(tmp_path)
    with gf.use_registry(gf.Registry.discover()) as registry:
        (failure,) = registry.failures
        assert f"gf-{name}" in str(failure)
        assert cause in str(failure)
        assert [type(gf.create(key)).__name__ for key in ("tree", "lda")] == ["DecisionTreeClassifier", "LDA"]
        with pytest.raises(gf.GenoframeError, match=f"gf-{name}"):
            gf.create("absent")


@pytest.mark.slow
def test_the_command_lists_origins_parameters_and_failures(tmp_path):
    install(tmp_path, "crashes", FAULTS["crashes"][0])
    install(tmp_path, "lazy", GOOD.format(name="late", path="absent_module:Late"))
    listed = run_process("plugins", cwd=tmp_path)
    assert listed.returncode == 4
    assert all(word in listed.stdout for word in ("gf-crashes", "absent_module", "max_features", "stepwise-lda"))


def test_the_fixture_keeps_a_registration_to_itself(genoframe_registry):
    record = gf.Component("classifier", "tree", "A tree", TREE)
    genoframe_registry.register(SimpleNamespace(genoframe_components=gf.hookimpl(lambda: [record])))
    assert gf.create("tree", max_depth=2).max_depth == 2
    with pytest.raises(gf.GenoframeError, match="no component"):
        gf.Registry.discover().get("tree")


def test_a_wrong_name_or_parameter_gets_the_right_one():
    with pytest.raises(gf.GenoframeError, match="Did you mean 'treelets'"):
        gf.create("treelet")
    with pytest.raises(gf.GenoframeError, match="max_genes"):
        gf.recipe("signature", genes=3)


def test_the_first_recipe_to_claim_a_kind_of_data_is_its_default(genoframe_registry):
    claim = gf.Component("recipe", "aaa", "Mine", "mine:recipe", default_on=("expression",))
    plugin = SimpleNamespace(genoframe_components=gf.hookimpl(lambda: [claim]))
    genoframe_registry.register(plugin)
    assert [genoframe_registry.default_recipe(kind) for kind in ("expression", "genotypes")] == ["signature", "genomic"]
    alone = gf.Registry()
    alone.register(plugin)
    assert alone.default_recipe("expression") == "aaa"
    with pytest.raises(gf.GenoframeError, match="No recipe is the default for genotypes"):
        alone.default_recipe("genotypes")
