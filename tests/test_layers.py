"""The package's shape: which way imports run, and what every public function offers."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import scext_lineage as sl

PACKAGE = Path(sl.__file__).parent
MAY_IMPORT = {
    "_core": set(),
    "_text": set(),
    "_resources": set(),
    "_anndata": {"_resources", "_core"},
    "pp": {"_anndata", "_core"},
    "tl": {"_resources", "_anndata", "_core"},
    "get": {"_resources", "_anndata", "_core"},
    "pl": {"get", "_anndata"},
    "datasets": {"_resources", "_anndata", "_core"},
}
PUBLIC = [getattr(module, name) for module in (sl.pp, sl.tl, sl.get, sl.pl, sl.datasets) for name in module.__all__]


def imported(layer):
    for path in (PACKAGE / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_run_one_way(layer):
    own = {parts[1] for parts in imported(layer) if parts[0] == "scext_lineage"}
    assert own - {layer} <= MAY_IMPORT[layer] | (set() if layer == "_core" else {"_text"})


def test_resources_know_no_anndata():
    assert "anndata" not in {parts[0] for parts in imported("_resources")}


def test_core_knows_only_arrays():
    assert not {parts[0] for parts in imported("_core")} & {"anndata", "scanpy", "matplotlib"}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_nothing_private_is_taken_from_a_library(layer):
    theirs = [parts for parts in imported(layer) if parts[0] not in ("scext_lineage", "__future__")]
    assert not [parts for parts in theirs if any(part.startswith("_") for part in parts)]
    assert not [parts for parts in theirs if parts[0] == "numba" and parts[1:2] not in ([], ["extending"])]


def test_work_is_spread_in_one_place():
    pattern = re.compile(r"^ *(from|import) (joblib|concurrent|multiprocessing)\b|prange", re.MULTILINE)
    assert [path.stem for path in PACKAGE.rglob("*.py") if pattern.search(path.read_text("utf-8"))] == ["parallel"]


@pytest.mark.parametrize("function", PUBLIC, ids=lambda function: f"{function.__module__}.{function.__name__}")
def test_public_function_documents_its_options_and_has_an_example(function):
    text = inspect.getdoc(function)
    listed = {name for line in text.splitlines() if not line.startswith(" ") for name in line.split(", ")}
    assert {name.lstrip("*") for name in listed} >= set(inspect.signature(function).parameters)
    assert not re.search(r"^\S.*\n\S", text.partition("Parameters\n----------\n")[2].partition("\n\n")[0], re.MULTILINE)
    assert f".{function.__name__}(" in text.partition("Examples\n")[2]


def test_manual_lists_every_public_function():
    listed = set((Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8").split())
    assert {f"{function.__module__.split('.')[1]}.{function.__name__}" for function in PUBLIC} <= listed


def test_each_cited_paper_is_in_the_bibliography():
    known = re.findall(
        r"@\w+\{(\w+),", (Path(__file__).parents[1] / "docs" / "references.bib").read_text(encoding="utf-8")
    )
    cited = {
        key
        for function in PUBLIC
        for keys in re.findall(r":cite:\w:`(.*?)`", function.__doc__)
        for key in keys.split(",")
    }
    assert {"herring2018", "wang2019"} <= {key.strip() for key in cited} <= set(known)
