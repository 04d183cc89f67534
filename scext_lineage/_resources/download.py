"""Public files, fetched once into `sc.settings.datasetdir` and checked against their SHA-256."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

import scanpy as sc

from scext_lineage._text import messages

HOST = "https://raw.githubusercontent.com"
RSOPTSC = f"{HOST}/mkarikom/RSoptSC/052195bb98157e6a35957b71141ef1bf5bb9f024/inst/extdata"
PCREODE = f"{HOST}/KenLauLab/pCreode/983218599fb6291c3eee9196289ac0e0470620f1/data"
WISHBONE = f"{HOST}/ManuSetty/wishbone/7023ce388de93925cbc99f884662b90825855da5/data"
CELLCHAT = f"{HOST}/jinworks/CellChat/75253cd0c9e68410e6e721a6d3a0419a1d7e358f/data"
SECACTPY = f"{HOST}/data2intelligence/SecActpy/50a5ec5ba70484b5281bc51d1edb003b3c061a1a/secactpy/data"
PROGENY = f"{HOST}/saezlab/progeny/cad6be0514c3248b9465e48f1cfd2f6a4c3dfb6f/data"
SECACT = f"{HOST}/data2intelligence/SecAct/8d9ce8355b3c7c05fff28f4dc3d393747a9f93cc/inst/extdata"
FILES = {
    "CellChatDB.human.rda": (CELLCHAT, "582e99db2bb1b1e05c0364553893d804952bd007fef870720a9cc659a7bd3ad8"),
    "CellChatDB.mouse.rda": (CELLCHAT, "dd59b19646e546b3ed41f394ad2cf64cf44f3d3fcfbb58ac176f0fe1322f9413"),
    "CytoSig.tsv.gz": (SECACTPY, "e72365938f9482b3c211610d873c037c222591a8325eb95f602c79e29c5ea2af"),
    "model_mouse_full.rda": (PROGENY, "574f0c4f0668e8f8d1bb44b7690dbd4b4b5771f53a323f9397f8059faf7ce797"),
    "Mouse2Human_filter.csv": (SECACT, "059b7d8b4540dfceeaa71a63dc436d8a9ebf42c9a3bcc2592fc16ec040ba53c5"),
    "GSE67602_JoostAnnotation.csv.bz2": (RSOPTSC, "2041aa4b643d9568fdf4363f7b48403ddaf6177d9cbe510d5b021d03fcfa6724"),
    "GSE67602_JoostCells.csv.bz2": (RSOPTSC, "92ee728e84404c5c221d27f5458590724127422761b65a05bc2da54f8fd4bbe9"),
    "GSE67602_JoostData.csv.bz2": (RSOPTSC, "8b59a896859f0fba6c953eda9643697acc78c38b4d0424ec8b343d8ec3759909"),
    "GSE67602_JoostGenes.csv.bz2": (RSOPTSC, "2ed3380f0405ebc507a3590fa4643aeb9a334a0a8330bc79a6a920d5574360e8"),
    "Myeloid_with_IDs_python_2.csv.gz": (PCREODE, "29ce7326cdd04d27abc1e97f9ba2a383c3b69d4e057415f6c32cf1a149541c63"),
    "synthetic.csv": (PCREODE, "909e65a2fe7ebcb371b9e0ae4e41f7a2a37b6e7b8ff72e0d5809984853484274"),
    "sample_masscyt.fcs": (WISHBONE, "abc942fcee5d81a5f85c1f6e6ba53fb17ed10cd032119ca6f4b4a074cefe0afe"),
}


def dataset_folder() -> Path:
    """Return where downloads are kept."""
    return Path(sc.settings.datasetdir).absolute()


def fetch(name: str) -> Path:
    """Return the path of a file, downloading it if the cache lacks it or holds a damaged copy."""
    import pooch

    address, checksum = FILES[name]
    url, folder = f"{address}/{name}", dataset_folder()
    if (folder / name).is_file() and pooch.file_hash(folder / name) == checksum:
        return folder / name  # pooch would need to write here, and a shared cache may be read-only
    remedy = f"Try again with a connection, or download {url} elsewhere and put it in {folder}."
    try:
        show_progress = sc.settings.verbosity >= messages.WARNING
        return Path(pooch.retrieve(url, f"sha256:{checksum}", name, folder, progressbar=show_progress))
    except PermissionError as error:
        raise PermissionError(f"Cannot write to {folder}. Set `sc.settings.datasetdir` to another folder.") from error
    except OSError as error:
        raise ConnectionError(
            f"There is no intact copy of {name} in `sc.settings.datasetdir`, and it could not be downloaded. {remedy} "
            "`sl.datasets.simulate()` and `sl.datasets.pathways()` need no connection."
        ) from error
    except ValueError as error:
        raise ConnectionError(f"The download of {name} has the wrong checksum and was discarded. {remedy}") from error


def fetch_all(names: Sequence[str]) -> None:
    """Fetch files that are needed together. Without a connection, give the addresses of all that are missing."""
    for number, name in enumerate(names, 1):
        try:
            fetch(name)
        except ConnectionError as error:
            others = [f"{FILES[own][0]}/{own}" for own in names[number:] if not (dataset_folder() / own).is_file()]
            raise ConnectionError("\nAlso needed: ".join([str(error), *others])) from error.__cause__


def extra(package: str) -> ModuleType:
    """Import a package of the `datasets` extra."""
    try:
        return import_module(package)
    except ImportError as error:
        raise ImportError(
            f"This data set needs {package}, which is part of the `datasets` extra. Run `pip install {package}`."
        ) from error
