"""numba's cache stays right, and tidy, through an upgrade."""

import ast
import os
import time
from pathlib import Path

import pytest

import scext_lineage as sl
from scext_lineage._core.compiled import remove_outdated

PACKAGE = Path(sl.__file__).parent


def names_in(nodes):
    return {part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name)}


def borrowed(source):
    """Return the names that a file's kernels take from other files of the package, also through its constants."""
    nodes = ast.parse(source).body
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith("scext_lineage")]
    foreign = {alias.asname or alias.name for node in imports for alias in node.names}
    for node in nodes:
        if isinstance(node, ast.Assign) and names_in([node.value]) & foreign:
            foreign |= names_in(node.targets)
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    kernels = [node for node in functions if any(name.endswith("kernel") for name in names_in(node.decorator_list))]
    return foreign & names_in(line for node in kernels for line in node.body)


@pytest.mark.parametrize("use", ["other(x)", "x * TWICE"])
def test_a_borrowed_name_is_noticed(use):
    assert borrowed(f"from scext_lineage.a import other, ONCE\nTWICE = 2 * ONCE\n@kernel\ndef f(x):\n    return {use}")


def test_kernels_use_their_own_file_alone():
    found = {path.name: borrowed(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py")}
    assert not {name: names for name, names in found.items() if names}


def test_only_outdated_cache_files_are_removed(tmp_path):
    (cache := tmp_path / "part" / "__pycache__").mkdir(parents=True)
    ages = {"../own.py": 50, "own.f-9.py311.nbi": 10, "own.f-9.py311.1.nbc": 10, "own.cpython-311.pyc": 99}
    outdated = {"own.f-7.py311.nbi": 99, "own.f-7.py311.1.nbc": 99, "gone.f-9.py311.nbi": 10}
    for name, age in (ages | outdated).items():
        (cache / name).touch()
        os.utime(cache / name, (time.time() - age,) * 2)
    remove_outdated(tmp_path)
    assert {name for name in ages | outdated if (cache / name).exists()} == set(ages)
