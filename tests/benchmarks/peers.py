"""The peers' environments, which uv builds once under `.benchmark/`."""

import subprocess
import sys
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parents[2] / ".benchmark"
MODERN = f"{sys.version_info.major}.{sys.version_info.minor}"
ENVIRONMENTS = {
    "scanpy": (MODERN, "scanpy igraph"),
    "liana": (MODERN, "liana anndata<0.14"),
    "fastccc": ("3.11", "fastccc"),
    "palantir": (MODERN, "palantir anndata<0.14"),
    "cellrank": (MODERN, "cellrank anndata<0.14"),
    "scfates": (MODERN, "scFates scanpy<1.13 anndata<0.14"),
    "tradeseq": (MODERN, "tradeseq-python==1.13.12"),  # builds pycairo, which needs Cairo's headers
    "pcreode": (
        "3.10",
        "numpy==1.23.5 pandas==1.5.3 scikit-learn==1.1.3 scipy==1.10.1 igraph==0.9.11 matplotlib==3.7.5 ipython",
    ),
}


@cache
def python_of(peer):
    """Return the interpreter that has this peer; for None, the one that has this package."""
    if peer is None:
        return sys.executable
    version, packages = ENVIRONMENTS[peer]
    home = FOLDER / peer
    if not (home / "installed").exists():
        _uv("venv", "--clear", "--python", sys.executable if version == MODERN else version, home)
        _uv("pip", "install", "--python", home, "--compile-bytecode", *packages.split())
        if peer == "pcreode":  # its own requirements no longer install
            _uv("pip", "install", "--python", home, "--no-deps", "pcreode==2.2.2")
        (home / "installed").touch()
    return str(home / "bin" / "python")


def _uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)
