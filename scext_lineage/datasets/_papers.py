"""The data of the p-Creode and SoptSC papers."""

from inspect import signature

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scext_lineage._resources.download import extra, fetch

EPIDERMAL_LAYERS = ["Basal", "IFE-DI", "IFE-DII", "IFE-KI", "IFE-KII"]


def epidermis() -> AnnData:
    """Mouse interfollicular epidermis, as analysed in the SoptSC paper.

    From :cite:t:`joost2016` (GSE67602). Downloads 1.8 MB to `sc.settings.datasetdir`, once.

    Returns
    -------
    Raw counts of 720 cells, without spike-ins, and Joost et al.'s labels in `obs["label"]`: Basal, differentiated
    (IFE-DI, IFE-DII) and keratinised (IFE-KI, IFE-KII).

    Examples
    --------
    >>> import scext_lineage as sl
    >>> sl.datasets.epidermis().shape  # doctest: +SKIP
    (720, 24378)
    """
    cells, genes, labels = (
        pd.read_csv(fetch(f"GSE67602_Joost{part}.csv.bz2"))["x"].to_numpy() for part in ("Cells", "Genes", "Annotation")
    )
    counts = np.loadtxt(fetch("GSE67602_JoostData.csv.bz2"), np.float32, delimiter=",", skiprows=1, quotechar='"')
    own = ~pd.Index(genes).str.startswith("ERCC-")
    return AnnData(
        sparse.csr_matrix(counts[own, 1:].T),
        obs=pd.DataFrame({"label": pd.Categorical(labels, EPIDERMAL_LAYERS)}, index=cells),
        var=pd.DataFrame(index=genes[own]),
    )


def myeloid() -> AnnData:
    """Mouse myeloid progenitors, as analysed in the p-Creode paper.

    From :cite:t:`paul2015`, as prepared by p-Creode's authors. Downloads 0.8 MB to
    `sc.settings.datasetdir`, once.

    Returns
    -------
    4,423 unlabelled cells and 171 selected genes, already normalised and arcsinh-transformed.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> sl.datasets.myeloid().shape  # doctest: +SKIP
    (4423, 171)
    """
    table = pd.read_csv(fetch("Myeloid_with_IDs_python_2.csv.gz"))
    return _from_table(table, table.columns)


def thymus() -> AnnData:
    """Mouse thymocytes measured by mass cytometry, as analysed in the p-Creode paper.

    From :cite:t:`setty2016`. Downloads an FCS file of 2.6 MB to
    `sc.settings.datasetdir`, once, and reads it with readfcs 2.0.1 or later.

    Returns
    -------
    25,000 unlabelled cells and 13 surface markers, already arcsinh-transformed.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> sl.datasets.thymus().shape  # doctest: +SKIP
    (25000, 13)
    """
    reader = extra("readfcs").ReadFCS
    if "use_header_offsets" not in signature(reader).parameters:  # only this file's header says where its data begin
        raise ImportError("This data set needs readfcs 2.0.1 or later. Run `pip install --upgrade readfcs`.")
    file = reader(fetch("sample_masscyt.fcs"), use_header_offsets=True)
    return _from_table(file.data, file.channels["PnS"])


def synthetic_y() -> AnnData:
    """Points in the shape of a Y, made by p-Creode's authors as a first example.

    Downloads 52 kB to `sc.settings.datasetdir`, once.

    Returns
    -------
    1,550 points in two dimensions, whose tree has three ends.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> sl.datasets.synthetic_y().shape  # doctest: +SKIP
    (1550, 2)
    """
    table = pd.read_csv(fetch("synthetic.csv"), skiprows=1)
    return _from_table(table, table.columns)


def _from_table(table: pd.DataFrame, genes: pd.Index | pd.Series) -> AnnData:
    return AnnData(
        np.array(table, np.float32, order="C"),
        obs=pd.DataFrame(index=[f"cell{number}" for number in range(len(table))]),
        var=pd.DataFrame(index=list(genes)),
    )
