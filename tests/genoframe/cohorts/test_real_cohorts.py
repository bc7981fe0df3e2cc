import pytest

import genoframe as gf


@pytest.mark.slow
def test_an_array_signature_serves_counts_and_two_colour_ratios(shared_data):
    names = ("bild_gse3143", "tcga_rnaseq", "hu_gse1992")
    pooled = gf.concat({name: gf.read(shared_data / "cohorts/breast" / f"{name}.parquet") for name in names})
    model = gf.train("signature", pooled.where(study=names[0]), "label")
    counts, ratios = gf.validate(model, {name: pooled.where(study=name) for name in names[1:]}).cohorts.values()
    assert counts.locked.metrics["mcc"] > 0.6
    assert ratios.n_called < 10
    assert min(counts.adapted.metrics["mcc"], ratios.adapted.metrics["mcc"]) > 0.65
