import subprocess
import sys
from functools import partial

from genoframe.cli.recipes import option_keywords

OPTIONS_ALONE = """
import sys
from genoframe.cli import build_app

build_app(["train"])
print(*sys.modules)
"""


def test_the_options_of_train_are_known_before_the_libraries_are_imported():
    loaded = subprocess.run([sys.executable, "-c", OPTIONS_ALONE], capture_output=True, text=True, check=True)
    assert "genoframe_plugins.recipes.signature" in loaded.stdout.split()
    assert not {"sklearn", "scipy", "matplotlib"} & set(loaded.stdout.split())


def test_annotations_in_quotes_give_options_for_any_callable():
    def recipe(depth: "int | None" = None) -> "Unknown":  # noqa: F821
        pass

    class Recipe:
        def __call__(self, depth: "int | None" = None):
            pass

    for source in (recipe, partial(recipe), Recipe()):
        assert list(option_keywords(source)) == [("depth", int, "", None)]
