"""What follows from the declarations of the settings."""

import subprocess
import sys
from pathlib import Path

import pytest

import genoframe as gf
from genoframe.cli.study import StudyOptions
from genoframe.study.settings import SETTINGS
from genoframe.study.sources import named_columns

PROGRAM = """
from typing import assert_type
import genoframe as gf

data = gf.read("data.csv")
assert_type(gf.train("signature", data, target="time", event="status", covariates=["age"]), gf.Model)
assert_type(gf.evaluate(pipeline="gblup", data=data, target=["a", "b"], metrics=["r2"]), gf.Evaluation)
assert_type(gf.analyze("signature", data, "label", threshold=0.3, of_a_plugin=1), gf.Analysis)
assert_type(gf.compare(pipelines=None, data=data, target="label", folds=3), gf.Comparison)
gf.train("signature", data)  # type: ignore[call-overload]
"""


def test_results_record_the_same_keys_in_the_same_order():
    keys = """target positive outcome group keep_together batch cohort recode covariates factors follows_outcome
    drop_outliers scale normalize missing_values weight environment random pedigree pedigree_columns parents within
    forward new_environments sparse_testing top_fraction split_column folds repeats test_size splitter metrics
    against subgroup permutations seed threshold"""
    assert list(gf.Settings.of(threshold=0.3, target="y").recorded()) == keys.split()


@pytest.mark.parametrize("name", [name for name, one in SETTINGS.items() if one.range])
def test_a_number_out_of_range_is_refused(name):
    with pytest.raises(gf.GenoframeError, match=f"{name} must be a"):
        gf.Settings.of(target="y", **{name: SETTINGS[name].range.low - 1})


@pytest.mark.parametrize("name", [name for name, one in SETTINGS.items() if one.column])
def test_values_in_place_of_a_column_are_refused(name):
    with pytest.raises(gf.GenoframeError, match="takes the name of a sample column"):
        gf.Settings.of(**{"target": "y", name: [1, 2]})


def test_options_become_keywords_and_name_their_columns():
    options = StudyOptions(target=["y"], random=["cage,site:block"], split_column="set", metric=["auc,mcc"], jobs=2)
    settings = gf.Settings.of(**options.values)
    assert (settings.random, list(settings.metrics), settings.n_jobs) == (("cage", "site:block"), ["auc", "mcc"], 2)
    assert set(named_columns(options.values | {"outcome_options": {}})) == {
        "y",
        "cage",
        "site:block",
        "site",
        "block",
        "set",
    }


@pytest.mark.slow
def test_a_program_with_documented_keywords_passes_mypy():
    pytest.importorskip("mypy")
    command = [sys.executable, "-m", "mypy", "--config-file=", "--strict", "--follow-imports=silent", "-c", PROGRAM]
    found = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert not found.returncode, found.stdout
