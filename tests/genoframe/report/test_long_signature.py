"""The weights of very many features are written once."""

import pytest

import genoframe as gf
from genoframe.report import analysis
from genoframe.testing import simulate_genotypes

FILES = {"signature.tsv", "model.tsv", "plink_weights.txt"}


@pytest.mark.parametrize(
    ("most", "has_alleles", "expected"),
    [(100, True, FILES), (20, True, {"plink_weights.txt"}), (20, False, {"signature.tsv"})],
)
def test_the_weights_of_a_long_signature_are_in_one_file(most, has_alleles, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(analysis, "MOST_REPEATED_WEIGHTS", most)
    data = simulate_genotypes(80, 60)
    features = {"feature_id": data.feature_ids} | ({"allele": ["A"] * 60} if has_alleles else {})
    result = gf.analyze("gblup", gf.Dataset(data.X, data.samples, features, "genotypes"), "value", folds=0)
    written = result.write(tmp_path)
    assert FILES & {path.name for path in written} == expected
    for name in expected:
        assert len((tmp_path / name).read_text().splitlines()) > len(result.model.signature)
    texts = [path.read_text() for path in written if path.suffix in (".html", ".tsv", ".json")]
    assert not [name for name in FILES - expected if any(name in text for text in texts)]
