import zipfile

import numpy as np
import pytest

import genoframe as gf

RECIPES = ["bosio-iffs", "bosio-thinning", "bosio-knowledge"]


def raw_study(n_classes, seed):
    """Raw intensities with gaps, in which genes 5c to 5c + 4 mark class c."""
    rng = np.random.default_rng(seed)
    y = np.arange(36) % n_classes
    X = 2 ** (np.linspace(7, 11, 60) + 0.3 * rng.normal(size=(36, 60)) + 1.5 * (np.arange(60) // 5 == y[:, None]))
    X[rng.random(X.shape) < 0.01] = np.nan
    samples = {"sample_id": [f"s{seed}_{i}" for i in range(36)], "label": [f"class {c}" for c in y]}
    return gf.Dataset(X, samples, [f"G{i}" for i in range(60)])


@pytest.mark.slow
@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_saved_model_stands_alone(tmp_path, name, n_classes):
    sets = tmp_path / "private_name.gmt"
    sets.write_text("".join(f"set{c}\t\t" + "\t".join(f"G{5 * c + i}" for i in range(5)) + "\n" for c in range(12)))
    model = gf.train(gf.recipe(name, gene_sets=sets), raw_study(n_classes, 0), target="label")
    model.save(tmp_path / "model.gfm")
    sets.unlink()
    with zipfile.ZipFile(tmp_path / "model.gfm") as archive:
        assert not any(b"private_name" in archive.read(member) for member in archive.namelist())
    loaded, new = gf.load(tmp_path / "model.gfm"), raw_study(n_classes, 1)
    assert loaded.predict(new).equals(model.predict(new))
    assert np.mean(loaded.predict(new)["prediction"].to_numpy() == new.samples["label"].to_numpy()) > 0.8
    assert {"enrichment", "metagene_tree.nwk"} <= {getattr(item, "name", "") for item in loaded.outputs()}


def test_mistakes_are_named():
    with pytest.raises(gf.GenoframeError, match="--gene-sets"):
        gf.recipe("bosio-knowledge")
    with pytest.raises(gf.GenoframeError, match="Did you mean 'oaa-paa'"):
        gf.recipe("bosio-iffs", coder="oaa+paa")
