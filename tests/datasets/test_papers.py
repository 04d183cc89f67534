import hashlib
import sys
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pytest
import requests
import scanpy as sc

import scext_lineage as sl
from scext_lineage._resources import download

CONTENT = b"A title,\nGene X,Gene Y\n1,2\n3,4\n"


@pytest.fixture
def cache(tmp_path):
    usual, sc.settings.datasetdir = sc.settings.datasetdir, tmp_path / "cache"
    yield tmp_path / "cache"
    sc.settings.datasetdir = usual


@pytest.fixture
def served(tmp_path, cache, monkeypatch):
    """The file behind `synthetic_y`, on a server on this machine."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    entry = (f"http://127.0.0.1:{server.server_port}", hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.setattr(download, "FILES", {"synthetic.csv": entry})
    (tmp_path / "synthetic.csv").write_bytes(CONTENT)
    yield tmp_path / "synthetic.csv"
    server.shutdown()
    server.server_close()


@pytest.fixture
def offline(monkeypatch):
    def refuse(*args, **kwargs):
        raise requests.ConnectionError

    monkeypatch.setattr(requests.Session, "send", refuse)


@pytest.fixture
def filled(offline, data_folder, cache):
    sc.settings.datasetdir = data_folder / "raw"


def test_a_file_is_downloaded_once_with_a_progress_bar(served, capsys):
    assert sl.datasets.synthetic_y().X.tolist() == [[1, 2], [3, 4]]
    assert "100%" in capsys.readouterr().err
    served.unlink()
    assert sl.datasets.synthetic_y().shape == (2, 2)


def test_a_damaged_copy_is_replaced(served, cache):
    cache.mkdir()
    (cache / "synthetic.csv").write_bytes(CONTENT[:-4])
    assert sl.datasets.synthetic_y().shape == (2, 2)


def test_a_wrong_download_is_discarded(served, cache):
    served.write_bytes(b"Please log in")
    with pytest.raises(ConnectionError, match="wrong checksum"):
        sl.datasets.synthetic_y()
    assert not list(cache.iterdir())


def test_offline_message_says_what_to_put_where(served, offline, cache):
    with pytest.raises(ConnectionError, match=r"download http.*synthetic\.csv elsewhere") as raised:
        sl.datasets.synthetic_y()
    assert str(cache) in str(raised.value)


def test_a_missing_extra_is_named(offline, cache, monkeypatch):
    monkeypatch.setitem(sys.modules, "readfcs", None)
    with pytest.raises(ImportError, match="pip install readfcs"):
        sl.datasets.thymus()


@pytest.mark.parametrize(("loader", "name"), [("myeloid", "paul15_pcreode"), ("thymus", "setty_thymus")])
def test_values_equal_the_reference(filled, real_data, loader, name):
    loaded, reference = getattr(sl.datasets, loader)(), real_data(name)
    assert list(loaded.var_names) == list(reference.var_names)
    np.testing.assert_allclose(loaded.X, reference.to_df(), atol=1e-3)


def test_epidermis_has_each_cell_under_its_label(filled, real_data):
    loaded, reference = sl.datasets.epidermis(), real_data("joost")
    assert loaded.shape == (720, 24378)
    assert list(loaded.obs["label"]) == list(reference.obs["label"])
    genes = ["Krt14", "Krt10", "Lor"]
    np.testing.assert_array_equal(loaded[:, genes].to_df() > 0, reference[:, genes].to_df() > 0)


def test_synthetic_y(filled):
    assert sl.datasets.synthetic_y().shape == (1550, 2)
