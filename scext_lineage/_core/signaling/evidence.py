"""What the test of channels needs to know of the cells: a few numbers for each gene and group."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np

from scext_lineage._core.geometry.groups import indicator
from scext_lineage._core.parallel import in_threads, slices
from scext_lineage._core.signaling.levels import Levels, Pair, union
from scext_lineage._core.signaling.null import TINY, Enrichment, Null, Strata
from scext_lineage._core.signaling.response import Signature, Signatures
from scext_lineage._core.signaling.spatial import SpatialEdges

GENES_PER_TASK = 128


class Evidence:
    """Gathered from the levels of some pairs at a time.

    On a graph, a channel's cells count as often as they have an edge in it, so each channel has its own sets of cells.
    Without one, the sets are the groups.
    """

    def __init__(
        self, pairs: Sequence[Pair], codes: np.ndarray, strata: Strata, graph: SpatialEdges | None, expr_prop: float
    ) -> None:
        self.pairs, self.codes, self.sizes = pairs, codes.astype(np.int32), np.bincount(codes)
        self.genes = union(part for pair in pairs for part in pair[:4])
        self.signatures = {own: n for n, own in enumerate(dict.fromkeys(p[2:4] for p in pairs if p.up or p.down))}
        self.means, self.shares = np.zeros((2, len(self.genes), len(self.sizes)))
        self.on_graph, self.expr_prop = graph is not None, expr_prop
        sides = [indicator(self.codes)] if graph is None else graph.contacts(self.codes)
        nulls = [Null(weights, strata) for weights in sides]
        self.sending, self.receiving = nulls[0], nulls[-1]
        self.ligands: dict[int, np.ndarray] = {}
        self.receptors: dict[int, np.ndarray] = {}
        self.targets: dict[Signature, np.ndarray] = {}

    def add(self, levels: Levels, numbers: np.ndarray) -> None:
        """Take what the pairs with these numbers need. Those that no group expresses need no null."""
        pairs = [self.pairs[number] for number in numbers]
        genes = union(part for pair in pairs for part in pair[:4])
        in_threads(partial(self._add_groups, levels), [genes[part] for part in slices(len(genes), GENES_PER_TASK)])
        common = set(self.genes[self.shares.max(axis=1) >= self.expr_prop].tolist())
        pairs = [pair for pair in pairs if common.issuperset(pair.ligand) and not common.isdisjoint(pair.receptor)]
        for side, null, found in ((0, self.sending, self.ligands), (1, self.receiving, self.receptors)):
            own = union(pair[:2][side] for pair in pairs)
            parts = [own[part] for part in slices(len(own), GENES_PER_TASK)]
            found.update(zip(own, chain(*in_threads(partial(self._enrich, levels, null), parts)), strict=True))
        new = list({pair[2:4] for pair in pairs if pair.up or pair.down} - set(self.targets))
        self.targets.update(zip(new, in_threads(partial(self._target_change, levels), new), strict=True))

    def responses(self) -> np.ndarray:
        """Return signatures by groups: how far each one's targets stand out from those of the others."""
        if not self.signatures:
            return np.zeros((0, len(self.sizes)))
        model = Signatures(self.signatures)
        return model.responses(self.means[self.genes.searchsorted(model.genes)].T).T

    def _add_groups(self, levels: Levels, genes: np.ndarray) -> None:
        rows, sums = self.genes.searchsorted(genes), levels.power_sums(genes, self.codes, len(self.sizes))
        self.shares[rows], self.means[rows] = sums[:2] / self.sizes

    def _enrich(self, levels: Levels, null: Null, genes: np.ndarray) -> np.ndarray:
        if self.on_graph:
            sums = (null.weights.T @ levels.matrix()[:, genes].astype(float)).toarray().T
        else:
            sums = self.means[self.genes.searchsorted(genes)] * self.sizes
        found = null.enrichment(sums, levels.power_sums(genes, null.strata.codes, len(null.strata.sizes))[1:])
        return np.stack(found, axis=1, dtype=np.float32)

    def _target_change(self, levels: Levels, signature: Signature) -> np.ndarray:
        """Return the log fold change of the up targets less the down targets over like cells, and its deviation."""
        null, (up, down) = self.receiving, (len(genes) * levels.mean(genes) for genes in signature)
        net, codes = up - down, null.strata.codes
        first, second, both = (np.bincount(codes, values) for values in (net, net * net, up + down))
        found: Enrichment = null.enrichment(net @ null.weights, np.array([first, second, 0 * first]), signed=True)
        level = np.maximum(both / null.strata.sizes @ null.shares[0], TINY)
        change = (found.observed - found.expected) / level
        return np.array([np.sign(change) * np.log1p(np.abs(change)), np.sqrt(found.variance) / level])
