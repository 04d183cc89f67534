"""The README's commands and example, and an installation that cannot be written to."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot as plt

import scext_lineage as sl
from scext_lineage.__main__ import main

README = Path(__file__).parents[2] / "README.md"


def test_the_demonstration_prints_the_ends_and_saves_the_figures(tmp_path, capsys):
    main([str(tmp_path / "new" / "figures")])
    assert {"Alpha", "Beta", "Gamma", "Wnt4", "feedback"} <= set(capsys.readouterr().out.split())
    assert [plt.imread(path).std() > 0 for path in tmp_path.rglob("*.png")] == [True] * 4
    with pytest.raises(SystemExit):
        main([str(tmp_path / "new" / "figures" / "chord.png")])


def test_the_readmes_example_runs_as_it_stands():
    names = {}
    exec(re.search(r"```python\n(.*?)```", README.read_text(encoding="utf-8"), re.DOTALL)[1], names)
    assert sorted(sl.get.fates(names["adata"])) == ["Alpha", "Beta", "Gamma"]


@pytest.mark.skipif(sys.platform != "linux", reason="moves the user's cache folder as Linux does")
def test_it_runs_where_no_kernel_can_be_cached(tmp_path):
    package = shutil.copytree(Path(sl.__file__).parent, tmp_path / "scext_lineage", ignore=lambda *_: ["__pycache__"])
    for module in package.rglob("__init__.py"):  # unlike permissions, a file in the folder's place also stops root
        module.with_name("__pycache__").touch()
    code = "import scext_lineage as sl; a = sl.datasets.simulate(99); sl.tl.soptsc_cluster(a); print(sl.__file__)"
    variables = os.environ | {"XDG_CACHE_HOME": str(package / "__pycache__"), "NUMBA_CACHE_DIR": ""}
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert str(package) in done.stdout
    assert "is compiling" in done.stdout + done.stderr


def test_compiling_is_announced_once_after_installation(tmp_path):
    code = "import scext_lineage as sl; a = sl.datasets.simulate(99); [sl.pp.neighborhood_variance(a) for _ in 'ab']"
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "capture_output": True, "text": True}
    runs = [subprocess.run([sys.executable, "-c", code], check=True, **options) for _ in range(2)]
    assert [(done.stdout + done.stderr).count("is compiling") for done in runs] == [1, 0]
