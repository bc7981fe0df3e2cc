"""Whether a locked threshold, and the interval of what the features add, hold on fresh samples."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import genoframe as gf

pytestmark = pytest.mark.slow


def study(n, seed, share=0.4, effect=0.5, clinical=0.0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) < share * n).astype(int)
    X = 8 + rng.normal(size=(n, 10)).repeat(30, axis=1) * 0.5 + rng.normal(size=(n, 300))
    X[:, ::20] += effect * y[:, None]
    return gf.Dataset(X, {"sample_id": [f"{seed}_{i}" for i in range(n)], "y": y, "age": rng.normal(clinical * y)})


@pytest.mark.parametrize(("n", "share"), [(100, 0.4), (100, 0.2), (400, 0.4)])
@pytest.mark.parametrize("aim", ["sensitivity", "specificity"])
def test_ninety_percent_is_ninety_percent(n, share, aim, n_simulations):
    fresh = study(2000, 10**6, share)
    models = (
        gf.train("signature", study(n, seed, share), "y", threshold=f"{aim}=0.9", n_jobs=1)
        for seed in range(n_simulations)
    )
    calls = [np.asarray(model.predict(fresh)["prediction"]) for model in models]
    own = np.asarray(fresh.column("y")) == (code := int(aim == "sensitivity"))
    print(n, share, aim, mean := np.mean([found[own] == code for found in calls]))
    assert 0.85 <= mean <= 0.96


@pytest.mark.parametrize(("effect", "clinical"), [(0.0, 1.0), (0.5, 1.0), (0.4, 2.0)])
def test_the_gain_in_auc_is_covered(effect, clinical, n_simulations):
    fresh, covered = study(3000, 10**6, effect=effect, clinical=clinical), []
    for seed in range(n_simulations):
        data = study(100, seed, effect=effect, clinical=clinical)
        analysis = gf.analyze("signature", data, "y", covariates=["age"], repeats=1, permutations=0, n_jobs=1)
        rival = LogisticRegression().fit(np.c_[data.column("age")], data.column("y"))
        scores = analysis.model.predict(fresh)["probability_1"], rival.decision_function(np.c_[fresh.column("age")])
        truth, (_, low, high) = (
            np.subtract(*(roc_auc_score(fresh.column("y"), one) for one in scores)),
            analysis.evaluation.gain,
        )
        covered.append(low <= truth <= high)
    print(effect, clinical, np.mean(covered))
    assert np.mean(covered) >= 0.9
