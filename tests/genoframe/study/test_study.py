import numpy as np
import pyarrow as pa
import pytest

import genoframe as gf
from genoframe.study.preparation import outcome_of, prepare
from genoframe.testing import simulate_expression, simulate_genotypes
from support import with_columns


def study(data, target="label", **settings):
    return prepare([gf.recipe("signature")], data, gf.Settings.of(target=target, **settings))


def outcome_for(values, **settings):
    data = with_columns(gf.Dataset(np.zeros((len(values), 1))), y=values)
    return outcome_of(data, gf.Settings.of(target="y", **settings))


def warnings_of(found):
    return " ".join(note.text for note in found.notes if note.warning)


@pytest.mark.parametrize(
    ("values", "options", "classes"),
    [
        (["NEG", "BCR/ABL"], {}, ("NEG", "BCR/ABL")),
        (["case", "control"], {}, ("control", "case")),
        (["ALL", "AML"], {"positive": "ALL"}, ("AML", "ALL")),
        ([1.0, 0.0], {}, ("0", "1")),
        ([True, False], {}, ("False", "True")),
        ([10, 2, 3], {}, ("2", "3", "10")),
        ([10, 2, 3], {"outcome": "number"}, ()),
        ([0.5, 2, 3], {}, ()),
        (["a", "b", "c"], {"positive": "b"}, ("not b", "b")),
    ],
)
def test_a_column_is_read_as_classes_or_a_number(values, options, classes):
    outcome = outcome_for(values * 4, **options)
    y, known = outcome.encode(pa.table({"y": values * 4}))
    assert (outcome.labels, known.all()) == (classes, True)
    assert "not b" in classes or outcome.decode(y)["observed"].to_pylist() == values * 4


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["Tumor", "tumor", "normal"] * 16, "'Tumor' and 'tumor'"),
        (["stage I", "stageI", "none"] * 16, "case or spacing"),
        (["a"] * 48, "only 'a'"),
        ([f"id{index}" for index in range(48)], "48 different labels"),
        (["<0.1", *map(str, np.arange(47) / 2)], "'<0.1'"),
    ],
)
def test_an_unusable_target_is_explained(values, message):
    with pytest.raises(gf.GenoframeError, match=message):
        study(with_columns(simulate_expression(), label=values))


def test_samples_without_an_outcome_are_named_and_ranked():
    data = simulate_expression()
    data = with_columns(data, value=[None, None, *data.samples["value"].to_pylist()[2:]])
    analysis = gf.analyze("signature", data, "value", folds=0)
    assert "2 samples (s0000, s0001)" in analysis.notes[0].text
    assert analysis.candidates["rank"].to_pylist() == [1, 2]


@pytest.mark.parametrize("change", [lambda X: X, lambda X: X + 1.5, lambda X: X + np.sin(np.arange(X.size)) / 10])
def test_a_repeat_is_found_even_if_brighter_or_noisy(change):
    data = simulate_expression(n_features=300)
    data.X[7] = change(data.X[3].copy())
    data.X[7, :20] = np.nan
    assert study(data).repeated_ids == [["s0003", "s0007"]]


def test_tight_classes_are_not_taken_for_repeats():
    rng = np.random.default_rng(0)
    data = simulate_expression(n_features=300)
    is_b = np.array(data.samples["label"].to_pylist()) == "B"
    assert study(with_columns(data, data.X + np.outer(is_b, rng.normal(0, 8, 300)))).repeated_ids == []


def test_twins_are_found_among_genotypes():
    data = simulate_genotypes(n_features=500)
    data.X[9] = data.X[2]
    assert study(data).repeated_ids == [["s0002", "s0009"]]


@pytest.mark.parametrize("target", ["label", "value"])
def test_a_copy_of_the_outcome_is_left_out(target):
    data = simulate_expression()
    data.X[:, 11] = 3 - 2 * study(data, target).y
    data.X[5, 11] = np.nan
    found = study(data, target)
    assert "g00011" in warnings_of(found)
    assert "g00011" not in found.features["feature_id"].to_pylist()


def test_infinity_is_refused_with_its_place():
    data = simulate_expression()
    data.X[4, 6] = -np.inf
    with pytest.raises(gf.GenoframeError, match=r"'s0004'.*'g00006'"):
        study(data)


@pytest.mark.parametrize("target", ["label", "value"])
def test_confounding_is_flagged_only_where_it_exists(target):
    data = simulate_expression()
    data = with_columns(data, site=["x" if value > 0.2 else "y" for value in data.samples["value"].to_pylist()])
    assert "confounded" in warnings_of(study(data, target, batch="site"))
    assert warnings_of(study(simulate_expression(), target, batch="split")) == ""


@pytest.mark.slow
def test_public_studies_with_known_faults(shared_data):
    def read(name, **options):
        return gf.read(shared_data / "expression" / f"{name}.parquet", target="label", **options)

    bladder = read("dyrskjot_bladder", samples=shared_data / "annotation/dyrskjot_bladder_batches.tsv")
    assert study(bladder, batch="batch").batch_check.is_clear
    assert ["EWS-T13", "TEST-21"] in study(read("khan_srbct")).repeated_ids
    assert study(read("montpick_sex_rnaseq")).repeated_ids == []


@pytest.mark.parametrize(
    "labels",
    ["ER-/ER+", "Solid Tissue Normal/Primary Tumor", "healthy control/cancer", "no relapse/Relapse", "alive/Dead"],
)
def test_the_positive_class_is_the_one_that_people_mean(labels):
    assert outcome_for(labels.split("/") * 4).classes == tuple(labels.split("/"))


def test_few_features_show_exact_repeats_but_few_markers_show_none():
    data = simulate_expression(n_features=4)
    data.X[7] = data.X[3]
    assert study(data).repeated_ids == [["s0003", "s0007"]]
    rare = np.random.default_rng(0).binomial(2, 0.05, (48, 15))
    assert study(gf.Dataset(rare, data.samples)).repeated_ids == []


def test_empty_samples_are_left_out():
    data = simulate_expression(n_features=60)
    data.X[1], data.X[2] = np.nan, 0
    found = study(data)
    assert "no measurements: s0001, s0002" in warnings_of(found)
    assert len(found.y) == 46
