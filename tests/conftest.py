from pathlib import Path

import anndata as ad
import pytest
from pipeline import run_tools

import scext_lineage as sl

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Fail a test of real data that is skipped although the data is beside the checkout."""
    report = yield
    needs_data = "data_folder" in getattr(item, "fixturenames", ())
    if report.skipped and needs_data and (item.config.rootpath.parent / "shared" / "data").is_dir():
        report.outcome, report.longrepr = "failed", f"skipped although ../shared/data is present: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data_folder():
    if not DATA.is_dir():
        pytest.skip("the real data sets are not at ../shared/data")
    return DATA


@pytest.fixture(scope="session")
def real_data(data_folder):
    """Read a real data set by name."""
    return lambda name: ad.read_h5ad(data_folder / f"{name}.h5ad")


@pytest.fixture(scope="session")
def _simulated():
    return sl.datasets.simulate()


@pytest.fixture
def simulated(_simulated):
    return _simulated.copy()


@pytest.fixture(scope="session")
def _small():
    return sl.datasets.simulate(400, n_genes=200)


@pytest.fixture
def small(_small):
    return _small.copy()


@pytest.fixture(scope="session")
def _analysed(_small):
    return run_tools(_small.copy())


@pytest.fixture
def analysed(_analysed):
    """`small`, with the results of all four tools."""
    return _analysed.copy()
