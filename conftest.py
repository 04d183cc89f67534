"""Settings for both the tests and the doctests."""

import matplotlib as mpl
import pytest
import requests
from hypothesis import settings
from matplotlib import pyplot as plt

mpl.use("agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _no_windows(monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: None)
    yield
    plt.close("all")


@pytest.fixture(autouse=True)
def _no_downloads(monkeypatch):
    """Only a server that a test starts on this machine may be asked for a file."""
    send = requests.Session.send

    def local_only(session, request, **options):
        assert request.url.startswith("http://127.0.0.1:"), f"a test tried to download {request.url}"
        return send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", local_only)
