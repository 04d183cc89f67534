"""Run the Python port of tradeSeq in its own environment: python tradeseq_peer.py INPUT.npz OUTPUT.npz"""

import sys
import time

import anndata as ad
import numpy as np
import pandas as pd
import tradeseq

given = np.load(sys.argv[1])
adata = ad.AnnData(layers={"counts": given["counts"]}, obsm={key: given[key] for key in ("pseudotime", "cell_weights")})
adata.obs["condition"] = pd.Categorical(given["condition"])
start = time.process_time()
tradeseq.fit_gam(adata, conditions_key="condition", offset=given["offset"], verbose=False)
pvalues = tradeseq.condition_test(adata)["pvalue"].to_numpy(float)
np.savez(sys.argv[2], pvalues=pvalues, seconds=time.process_time() - start)
