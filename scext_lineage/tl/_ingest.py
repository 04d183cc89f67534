"""New cells on a fitted result."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
from anndata import AnnData

from scext_lineage._anndata import store
from scext_lineage._anndata.cells import groups
from scext_lineage._anndata.matrix import Block
from scext_lineage._anndata.running import RandomState, require_anndata, running, seed_from
from scext_lineage._anndata.shared_genes import SharedEmbedding, SharedGenes, shared_values
from scext_lineage._core.ingest.mapping import Target, fit_mappings, joined, joint_strata, mapped
from scext_lineage._core.ingest.space import even_sample
from scext_lineage._core.parallel import stream
from scext_lineage._text import messages
from scext_lineage.tl._ingest_results import Source, sources_in

FEWEST_REFERENCE_CELLS = 10
MOST_BATCHES = 500


def ingest(
    adata: AnnData,
    reference: AnnData,
    *,
    key: str | None = None,
    obs: str | Sequence[str] | None = None,
    batch_key: str | None = None,
    use_rep: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    key_added: str | None = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Give new cells a reference's clusters, branches, pseudotime and fates, without fitting those again.

    The cells are compared on the genes that they share, and a change of batch or platform is corrected.
    See :doc:`/methods/ingest`.

    Parameters
    ----------
    adata
        The new cells, log-normalised. They need no principal components, and may lack any of the reference's types.
    reference
        With its expression and the results, as read from a file; it may be backed. It is not changed.
    key
        Prefix of the reference's results to hand on. Default: all of its clusters and trees.
    obs
        Columns of `reference.obs` whose groups are handed on too, such as cell types.
    batch_key
        Column of `adata.obs` with batches, each of which is corrected apart.
    use_rep
        Key of `obsm` with an embedding in which both data sets already lie, to compare them in. Default: the genes.
    layer
        Layer of `adata` to read in place of `X`.
    use_raw
        Whether to read `adata.raw`. The default, which the reference always follows, is in :doc:`/input`.
    gene_symbols
        Column of `var` that holds the genes' names, in either data set or in both.
    key_added
        Prefix of the results in `adata`, in place of the reference's.
    random_state, n_jobs, copy

    Returns
    -------
    `None`, or the copy, with these set, where `key` is each result's prefix:

    `obs[key]`, `obs[f"{key}_confidence"]`
        For clusters: the likeliest, and its probability.
    `obs[f"{key}_branch"]`, `_node`, `_pseudotime`, `_entropy`, `obsm[f"{key}_fates"]`, `obsm[f"X_{key}"]`
        For a tree: the cells' places on it. The tree is copied too, so its getters and plots work on `adata`.
    `obs[f"ingest_{column}"]`, `obs[f"ingest_{column}_confidence"]`
        For each column in `obs`.
    `obs["ingest_unmatched"]`, `obs["ingest_novelty"]`
        Whether the cell resembles nothing in the reference, which is a novelty above 1. Such a cell has the nearest
        answers that the reference offers, but no confidence and even fates.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> cells = sl.datasets.simulate()
    >>> reference, adata = cells[::2].copy(), cells[1::2].copy()
    >>> sl.tl.pcreode(reference, root=("cell_type", "Stem"))
    >>> sl.tl.ingest(adata, reference)
    >>> sorted(sl.get.fates(adata))
    ['Alpha', 'Beta', 'Gamma']
    """
    with running(adata, n_jobs):
        require_anndata(reference)
        if adata is reference:
            raise ValueError(
                "`adata` and `reference` are the same object. Pass the new cells first, then the reference."
            )
        seed, columns = seed_from(random_state), [obs] if isinstance(obs, str) else list(() if obs is None else obs)
        sources = sources_in(reference, key, columns)
        params = {"key": key, "obs": columns, "batch_key": batch_key, "use_rep": use_rep, "random_state": seed}
        results = _empty_results(adata, sources, key_added, params, copy=copy)
        batches = _batches(adata, batch_key)
        values = shared_values(
            reference, adata, use_rep=use_rep, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols
        )

        by_cells: dict[bytes, list[Source]] = {}
        for source in sources:
            by_cells.setdefault(np.packbits(source.analysed()).tobytes(), []).append(source)
        novelty = np.zeros(adata.n_obs, np.float32)
        for alike in by_cells.values():
            targets = [source.targets() for source in alike]
            [own_novelty], *found = _placed(values, alike[0].analysed(), [*chain(*targets)], batches, seed)
            novelty = np.maximum(novelty, own_novelty)
            for source, own in zip(alike, targets, strict=True):
                result = results[source.tool, source.key]
                source.add(result, adata, [found.pop(0) for _ in own])
                _copy_colors(reference, source.column, result, source.name_in(result))
        results["ingest", "ingest"].obs |= {"ingest_novelty": novelty, "ingest_unmatched": novelty > 1}
        if count := int((novelty > 1).sum()):
            messages.warn(
                f"{count:,} of {adata.n_obs:,} cells resemble nothing in the reference; see obs['ingest_unmatched']."
            )
    return _write_all(adata, list(results.values()), copy=copy)


def _empty_results(
    adata: AnnData, sources: Sequence[Source], key_added: str | None, params: Mapping[str, object], *, copy: bool
) -> dict[tuple[str, str], store.Result]:
    """Return a result for each tool and prefix. One that was fitted on the new cells themselves is never replaced."""
    prefixes = {source.key for source in sources if source.tool != "ingest"}
    if key_added is not None and len(prefixes) != 1:
        raise ValueError("`key_added` renames the results under one prefix. Choose which with `key`, or leave it out.")
    results = {}
    for tool, prefix in [*((source.tool, source.key) for source in sources), ("ingest", "ingest")]:
        key = store.checked_key(adata, tool, prefix if key_added is None or tool == "ingest" else key_added, copy=copy)
        if key in store.keys_of(adata, tool) and "ingested" not in adata.uns[key + store.SUFFIXES[tool]]:
            raise ValueError(
                f"`adata` has its own result of `tl.{tool}` under the key {key!r}. "
                f"Keep both with `key={prefix!r}, key_added='reference'`."
            )
        results[tool, prefix] = store.Result(tool, key, dict(params), {"ingested": 0})
    return results


def _batches(adata: AnnData, batch_key: str | None) -> np.ndarray:
    """Return each cell's batch, numbered without gaps. Cells without one are a batch."""
    if batch_key is None:
        return np.zeros(adata.n_obs, np.intp)
    codes = groups(adata, batch_key).codes.astype(np.intp)
    if codes.max() >= MOST_BATCHES:
        raise ValueError(f"obs[{batch_key!r}] has over {MOST_BATCHES} batches. Name a coarser column.")
    return codes - codes.min()


def _placed(
    values: SharedGenes | SharedEmbedding, analysed: np.ndarray, targets: list[Target], batches: np.ndarray, seed: int
) -> list[list[np.ndarray]]:
    """Fit on samples of both data sets, and pass once over all new cells. Returns novelty, then each target's part."""
    cells = np.flatnonzero(analysed)
    if len(cells) < FEWEST_REFERENCE_CELLS:
        raise ValueError(f"The reference needs at least {FEWEST_REFERENCE_CELLS} analysed cells, not {len(cells)}.")
    rng = stream(seed, 0)
    cells = cells[even_sample(joint_strata([target.taken(cells) for target in targets]), rng)]
    sample = even_sample(batches, rng)
    known, new, columns = values.samples(cells, sample)
    by_batch = [new[batches[sample] == batch] for batch in range(batches.max() + 1)]
    mappings = fit_mappings(known, [target.taken(cells) for target in targets], by_batch, seed)

    def place(rows: slice, block: Block) -> list[list[np.ndarray]]:
        return mapped(block, batches[rows], mappings)

    return joined(values.new.map(place, columns, label="placing cells"))


def _copy_colors(reference: AnnData, column: str, result: store.Result, name: str) -> None:
    if f"{column}_colors" in reference.uns and hasattr(known := reference.obs.get(column), "cat"):
        colors = dict(zip(map(str, known.cat.categories), reference.uns[f"{column}_colors"], strict=False))
        if set(colors) >= set(categories := result.obs[name].categories):
            result.uns[f"{name}_colors"] = np.array([colors[category] for category in categories], object)


def _write_all(adata: AnnData, results: Sequence[store.Result], *, copy: bool) -> AnnData | None:
    """Write to a stand-in first, so that a refusal of any result leaves `adata` as it was."""
    stand_in = AnnData(obs=adata.obs.copy(deep=False), obsm=dict(adata.obsm), uns=dict(adata.uns))
    for result in results:
        store.write(stand_in, result)
    adata = adata.copy() if copy else adata
    for result in results:
        store.write(adata, result)
    return adata if copy else None
