import gc
from pathlib import Path

import pytest
from hypothesis import settings

from genoframe.base.workers import collect_seldom

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
collect_seldom()


def pytest_addoption(parser):
    parser.addoption("--simulations", type=int, default=40, help="runs of each scenario in tests/statistics")


def pytest_collection_finish():
    # The garbage collector need not search the libraries and the collected tests again and again.
    gc.freeze()


@pytest.fixture
def n_simulations(request):
    return request.config.getoption("--simulations")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets beside the checkout. Tests that need it skip without it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder


@pytest.fixture
def recipe_options(tmp_path):
    """What a recipe cannot do without, for the test kit's simulated data."""
    names = [name for k in range(40) for name in (f"GENE{k}", f"snp{k:05}", f"feature_{k + 1:02}")]
    (tmp_path / "sets.gmt").write_text("".join(f"set{k}\t\t" + "\t".join(names[k::5]) + "\n" for k in range(5)))
    return lambda name: {"gene_sets": tmp_path / "sets.gmt"} if name == "bosio-knowledge" else {}
