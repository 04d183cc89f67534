"""SoptSC's signaling in format version 1."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.store import Result, stored
from scext_lineage._core.signaling.significance import standard_scores


def from_version_1(adata: AnnData, result: Result) -> None:
    """Take the scored groups from obs, and score the channels by their p-values. Shares and responses are unknown."""
    entry, params = result.entry, result.params
    scored = pd.Categorical(stored(adata, "obs", f"{result.key}_signaling_group"))
    result.groups[params["groupby"]] = scored.set_categories(entry["pairs"]["source"].cat.categories)
    entry["expression"] = {name: params[name] for name in ("layer", "use_raw", "gene_symbols") if name in params}
    params |= {"pathways": "own", "expr_prop": 0.0}
    pairs = entry["interactions"].astype(object)
    targeted = (pairs["up"] != "") | (pairs["down"] != "")
    has_targets = {
        "pairs": targeted.to_numpy().repeat(len(entry["pairs"]) // len(pairs)),
        "pathways": entry["pathways"]["pathway"].isin(pairs["pathway"][targeted]),
    }
    unknown = dict.fromkeys(("ligand_prop", "receptor_prop", "response"), np.float32(np.nan))
    for level, marks in has_targets.items():
        score = standard_scores(np.log(entry[level]["pvalue"].to_numpy(float)))
        entry[level] = entry[level].assign(score=score, **unknown, has_targets=marks)
