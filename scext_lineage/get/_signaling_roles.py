"""What stands out among many pairs: each group's role, and the pathways that are specific to two groups."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.signaling import Names, Signaling, read_signaling
from scext_lineage.get._signaling import SIGNIFICANCE, choose

NEARLY_BEST = 0.75
LINKS_PER_PATHWAY = 2


def signaling_roles(
    adata: AnnData, *, pathway: Names = None, max_qvalue: float | None = SIGNIFICANCE, key: str = "soptsc"
) -> pd.DataFrame:
    """Return how much each group sends and receives through each pathway.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_signaling`.
    pathway
        Keep only these. A pair without a pathway stands for itself.
    max_qvalue
        Count only channels with a q-value up to this.
    key

    Returns
    -------
    A row for each `pathway` with such a channel and each `group`. `sent` and `received` are sums, over the group's
    partners, of the `score` of the pathway's best pair.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_signaling(adata, sl.datasets.pathways("mouse"), groupby="cell_type")
    >>> sl.get.signaling_roles(adata, pathway="Wnt").set_index("group")[["sent", "received"]].idxmax().to_dict()
    {'sent': 'Gamma', 'received': 'Stem'}
    """
    result = read_signaling(adata, key)
    names, scores = pathway_scores(result, choose(result, "pairs", pathway, None, None, None, None, max_qvalue))
    return pd.DataFrame(
        {
            "pathway": names.repeat(len(result.groups)),
            "group": pd.Categorical(result.groups * len(names), result.groups),
            "sent": scores.sum(axis=2).ravel(),
            "received": scores.sum(axis=1).ravel(),
        }
    )


def pathway_scores(result: Signaling, keep: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pathways with a kept channel, best first; and their best pair's score by source and target."""
    pairs, score = result.entry["interactions"].astype(object), result.values("pairs", "score")
    codes, names = pd.factorize(
        pairs["pathway"].where(pairs["pathway"] != "", pairs["ligand"] + " → " + pairs["receptor"])
    )
    scores = np.zeros((len(names), *score.shape[1:]), np.float32)
    for number in np.flatnonzero(keep.any(axis=(1, 2))):
        np.maximum(scores[codes[number]], score[number], out=scores[codes[number]], where=keep[number])
    best = scores.max(axis=(1, 2))
    order = np.argsort(-best, kind="stable")[: np.count_nonzero(best)]
    return np.array(names, object)[order], scores[order]


def specific_links(result: Signaling, keep: np.ndarray, n_pathways: int) -> pd.DataFrame:
    """Return `pathway`, `source`, `target` and `weight` of the links that most exceed their pathway's other links."""
    names, scores = pathway_scores(result, keep)
    scores = scores.reshape(len(names), len(result.groups) ** 2)
    rows = []
    for number in np.argsort(scores.mean(axis=1) - scores.max(axis=1), kind="stable")[:n_pathways]:
        own = scores[number]
        links = (link for link in np.argsort(-own)[:LINKS_PER_PATHWAY] if own[link] >= NEARLY_BEST * own.max())
        rows += [(names[number], *divmod(link, len(result.groups)), own[link]) for link in links]
    return pd.DataFrame(rows, columns=["pathway", "source", "target", "weight"])
