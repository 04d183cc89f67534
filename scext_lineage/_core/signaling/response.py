"""Whose targets explain a profile of expression.

Ligands share many targets, so all signatures are fitted together, by ridge regression as in CytoSig.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from scext_lineage._core.signaling.levels import Genes, union

Signature = tuple[Genes, Genes]
"""The up and the down targets."""

MOST_SIGNATURES = 10_000
RIDGE = 0.1
"""The penalty, as a share of a signature's targets: near-copies then share a response, where else noise would."""


class Signatures:
    """Distinct sets of signed targets, as columns of a linear model over all their `genes`."""

    def __init__(self, signatures: Iterable[Signature]) -> None:
        self.numbers = {signature: number for number, signature in enumerate(dict.fromkeys(signatures))}
        if len(self.numbers) > MOST_SIGNATURES:
            raise ValueError(
                f"The table has {len(self.numbers):,} sets of targets, over the limit of {MOST_SIGNATURES:,}. "
                "Give the pairs of one ligand or pathway the same targets."
            )
        parts = [part for signature in self.numbers for part in signature]
        self.genes = genes = union(parts)
        sizes = np.array([len(part) for part in parts])
        rows = genes.searchsorted(np.concatenate(parts))
        signs = np.resize([1.0, -1.0], len(parts)).repeat(sizes)
        self.signs = sparse.csc_array((signs, rows, np.append(0, sizes.cumsum()[1::2])), (len(genes), len(sizes) // 2))
        self.n_targets, totals = np.diff(self.signs.indptr), self.signs.sum(axis=0)
        self.gram = (self.signs.T @ self.signs).toarray() - np.outer(totals, totals) / len(genes)
        self.factor = linalg.cho_factor(self.gram + RIDGE * np.diag(self.n_targets))

    def effects(self, profiles: np.ndarray) -> np.ndarray:
        """Return how far each signature moves its targets, for profiles by genes. A shift of all genes moves none."""
        centred = profiles - profiles.mean(axis=1, keepdims=True)
        return linalg.cho_solve(self.factor, (centred @ self.signs).T).T * (1 + RIDGE)

    @cached_property
    def unit_variances(self) -> np.ndarray:
        """Each effect's variance for a profile of independent genes with variance 1."""
        inverse = linalg.cho_solve(self.factor, np.eye(len(self.gram)))
        return (inverse * (inverse @ self.gram)).sum(axis=1) * (1 + RIDGE) ** 2

    def responses(self, profiles: np.ndarray) -> np.ndarray:
        """Return the effects less their median, in standard deviations of an effect of as many random genes."""
        spread = profiles.std(axis=1, keepdims=True) / np.sqrt(self.n_targets)
        found = self.effects(profiles) / np.maximum(spread, 1e-30)
        return found - np.median(found, axis=1, keepdims=True)
