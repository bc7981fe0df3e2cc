"""An unused column is a confounder or a grouping because of what it holds, whatever it is called."""

import numpy as np
import pytest

import genoframe as gf
from genoframe.testing import simulate_genotypes

N = 160


def study(effect, y, seed=0, **columns):
    """`effect` moves the first 20 of 200 genes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(8, 1.5, 200) + rng.normal(0, 1, (len(y), 200))
    X[:, :20] += np.c_[effect]
    return gf.Dataset(X, {"sample_id": [f"s{row:03}" for row in range(len(y))], "y": y, **columns})


def verdict(data, recipe="signature", **settings):
    found = gf.analyze(recipe, data, "y", repeats=1, n_jobs=1, **settings).summary()["verdict"]
    return found["status"], " ".join([found["headline"], *found["sentences"]])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "levels"), [("site", "ab"), ("country", "ab"), ("x7", (0.5, 12.25)), ("tech", ("ann", ""))]
)
def test_a_confounder_is_found_under_any_name(name, levels):
    rng, is_far = np.random.default_rng(1), np.arange(N) < 90
    y = np.where(is_far & (rng.random(N) < 0.7), "case", "control")
    noise = {f"other{k}": rng.choice(list("abc"), N) for k in range(10)}
    data = study(0.9 * is_far, y, **{name: np.where(is_far, *levels)}, **noise)
    status, text = verdict(data)
    assert status == "confounded"
    assert f"but the column '{name}' can explain" in text
    assert float(text.split(f"Within the levels of '{name}', AUC is ")[1][:4]) < 0.65
    assert verdict(data, follows_outcome=name)[0] == "signal"


@pytest.mark.parametrize("seed", range(3))
def test_columns_that_restate_or_follow_the_outcome_are_no_confounders(seed):
    rng, is_case = np.random.default_rng(seed), np.arange(N) % 2 == 0
    columns = {
        "diagnosis": np.where(is_case, "tumour", "normal"),
        "stage": np.where(is_case, rng.choice(["I", "II", "III"], N), "none"),
        "grade": [int(rng.integers(1, 4)) if case else None for case in is_case],
        "response": np.where(is_case, rng.choice(["CR", "PR"], N), rng.choice(["SD", "PD"], N)),
        "treated": is_case ^ (rng.random(N) < 0.1),
    }
    assert verdict(study(0.7 * is_case, is_case.astype(int), seed, **columns))[0] == "signal"


def test_bins_and_rounded_relatives_of_a_quantity_are_no_confounders():
    rng = np.random.default_rng(0)
    y = rng.normal(50, 10, N)
    columns = {"level": np.digitize(y, [45, 55]), "other": np.rint(y + rng.normal(0, 3, N))}
    analysis = gf.analyze("signature", study(y / 10, y, **columns), "y", repeats=1, n_jobs=1)
    assert analysis.summary()["verdict"]["status"] == "signal"
    assert analysis.study.roles.groups is None


def test_classes_from_separate_places_are_confounded():
    places = np.arange(N) % 4
    shifts = np.random.default_rng(1).normal(0, 0.8, (4, 20))
    status, text = verdict(study(shifts[places], places // 2, origin=[f"place {place}" for place in places]))
    assert (status, "'origin'" in text) == ("confounded", True)


@pytest.mark.slow
@pytest.mark.parametrize("spell", [lambda code: f"w{code}", lambda code: 7 * int(code) + 1000])
def test_a_grouping_is_found_under_any_name(spell):
    rng, owners = np.random.default_rng(1), np.arange(N) // 4
    data = study(rng.normal(0, 0.8, (N // 4, 20))[owners], owners % 2, x7=[spell(code) for code in owners])
    evaluation = gf.evaluate("signature", data, "y", repeats=1, n_jobs=1)
    assert all(set(owners[train]).isdisjoint(owners[test]) for train, test in evaluation.design.splits)
    assert gf.evaluate("signature", data, "y", group="sample_id", repeats=1).study.roles.groups.max() == N - 1


def test_no_accuracy_is_stated_where_trials_explain_the_result():
    rng, trials = np.random.default_rng(0), np.arange(N) // 20
    herd = simulate_genotypes(N, 300)
    parents = rng.binomial(2, 0.5, (8, 300))
    X = np.where(rng.random((N, 300)) < 0.6, parents[trials], rng.binomial(2, 0.5, (N, 300))).astype(np.int8)
    columns = {"sample_id": herd.sample_ids, "y": rng.normal(0, 1.5, 8)[trials] + rng.normal(0, 1, N), "field": trials}
    summary = gf.analyze("gblup", gf.Dataset(X, columns, herd.features), "y", repeats=1, n_jobs=1).summary()
    assert "the column 'field'" in summary["verdict"]["headline"]
    assert "accuracy" not in summary["metrics"]


def test_a_misspelt_column_is_refused():
    with pytest.raises(gf.GenoframeError, match="stage"):
        gf.train("signature", study(np.zeros(N), np.arange(N) % 2, stage=np.arange(N) % 3), "y", follows_outcome="stag")
