import numpy as np
import pytest

import genoframe as gf

CHANGES = {
    "level": lambda X: X + 3,
    "scale": lambda X: 0.6 * X + 1,
    "unlogged": lambda X: 2**X,
    "log10": lambda X: X * np.log10(2),
}


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("panel", [False, True])
def test_level_and_scale_are_bridged_with_few_features(cohort, changed, change, panel):
    model = gf.train(gf.recipe("signature", panel=panel), cohort(0, 100, n_features=200), "label")
    new = cohort(1, 100, n_features=200)
    if panel:
        whole = model.predict(changed(new, CHANGES[change](new.X)))
        new = new.take(features=np.isin(new.feature_ids, model.inputs["feature_id"].to_pylist()))
        assert model.predict(changed(new, CHANGES[change](new.X))).equals(whole)
    plain, moved = (model.predict(changed(new, X))["prediction"].to_pylist() for X in (new.X, CHANGES[change](new.X)))
    assert np.mean(np.array(plain) == moved) > 0.93


def test_a_remote_sample_gets_a_less_certain_probability(cohort):
    model = gf.train("signature", cohort(0, 120, effect=0.6), "label")

    def sure_and_wrong(fitted, data):
        chances = fitted.predict(data)["probability_case"].to_numpy()
        return np.mean(np.abs(chances - (np.array(data.samples["label"].to_pylist()) == "case")) > 0.9)

    remote = [cohort(1, 60, laboratory, effect=0.6, noise=1.5) for laboratory in range(8)]
    assert np.mean([sure_and_wrong(model, data) for data in remote]) < 0.05
    near = model.predict(cohort(2, 200, effect=0.6))["probability_case"].to_numpy()
    assert np.mean(np.abs(near - 0.5) > 0.4) > 0.4


def test_counts_with_a_few_very_highly_expressed_genes_are_not_refused(cohort, changed):
    def counts(data, bright):
        return changed(data, np.round(2**data.X * np.where(np.arange(1200) // 3 == bright, 1e4, 1)))

    model = gf.train("signature", counts(cohort(0), 100), "label")
    assert model.predict(counts(cohort(1, 20), 200))["prediction"].null_count == 0
