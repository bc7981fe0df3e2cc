"""A model of sparse or skewed values knows its own samples, and takes no stranger for one."""

import numpy as np
import pytest

from genoframe.matrix.dense import DenseMatrix
from genoframe.model.recognition import choose_bands, hashes_of, recognised


@pytest.mark.parametrize("zeros", [0, 0.4])
def test_strangers_with_low_values_are_not_recognised(zeros):
    rng = np.random.default_rng(0)
    values = np.exp(rng.normal(3, 2.5, (2400, 40))) * (rng.random((2400, 40)) >= zeros)
    own, strangers = DenseMatrix(values[:400]), DenseMatrix(values[400:])
    bands = choose_bands(own, False, np.arange(8))
    hashes = hashes_of(own, bands)
    assert recognised(own, bands, hashes).all()
    assert not recognised(strangers, bands, hashes).any()
