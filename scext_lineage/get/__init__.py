"""Stored results, as tidy DataFrames."""

from scext_lineage._text.parameters import describe_shared
from scext_lineage.get._branch_genes import fork_genes, path_genes
from scext_lineage.get._cell_signaling import cell_signaling, signaling_trends
from scext_lineage.get._cluster_markers import cluster_markers, membership
from scext_lineage.get._cluster_tree import cluster_tree, clusters
from scext_lineage.get._clusters import cluster_counts, cluster_spectrum, similarity
from scext_lineage.get._conditions import condition_genes
from scext_lineage.get._density import density
from scext_lineage.get._ensemble import scores, topologies, tree, tree_score
from scext_lineage.get._fate_genes import fate_genes
from scext_lineage.get._ligand_activity import ligand_activity
from scext_lineage.get._lineage import lineage
from scext_lineage.get._modules import gene_modules
from scext_lineage.get._occupancy import branch_occupancy, occupancy_test
from scext_lineage.get._shifts import shift_test
from scext_lineage.get._signaling import signaling
from scext_lineage.get._signaling_comparison import signaling_comparison
from scext_lineage.get._signaling_liana import signaling_liana
from scext_lineage.get._signaling_lineage import signaling_lineage
from scext_lineage.get._signaling_matrix import signaling_matrix
from scext_lineage.get._signaling_roles import signaling_roles
from scext_lineage.get._tree import edges, fates, loops, nodes
from scext_lineage.get._trends import gene_trends

__all__ = [
    "branch_occupancy",
    "cell_signaling",
    "cluster_counts",
    "cluster_markers",
    "cluster_spectrum",
    "cluster_tree",
    "clusters",
    "condition_genes",
    "density",
    "edges",
    "fate_genes",
    "fates",
    "fork_genes",
    "gene_modules",
    "gene_trends",
    "ligand_activity",
    "lineage",
    "loops",
    "membership",
    "nodes",
    "occupancy_test",
    "path_genes",
    "scores",
    "shift_test",
    "signaling",
    "signaling_comparison",
    "signaling_liana",
    "signaling_lineage",
    "signaling_matrix",
    "signaling_roles",
    "signaling_trends",
    "similarity",
    "topologies",
    "tree",
    "tree_score",
]

describe_shared(__name__)
