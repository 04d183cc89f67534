"""Plots of stored results."""

from scext_lineage._text.parameters import describe_shared
from scext_lineage.pl._chord import chord
from scext_lineage.pl._cluster_tree import cluster_tree
from scext_lineage.pl._clusters import cluster_spectrum, similarity
from scext_lineage.pl._density import density
from scext_lineage.pl._ensemble import ensemble
from scext_lineage.pl._fates import fates
from scext_lineage.pl._lineage import lineage
from scext_lineage.pl._modules import gene_modules
from scext_lineage.pl._occupancy import branch_occupancy
from scext_lineage.pl._signaling_cells import signaling_embedding, signaling_trends
from scext_lineage.pl._signaling_comparison import ligand_activity, signaling_comparison
from scext_lineage.pl._signaling_dotplot import signaling_dotplot
from scext_lineage.pl._signaling_heatmap import signaling_heatmap
from scext_lineage.pl._signaling_lineage import signaling_lineage
from scext_lineage.pl._signaling_roles import signaling_roles
from scext_lineage.pl._topology import topology
from scext_lineage.pl._trend_heatmap import trend_heatmap
from scext_lineage.pl._trends import gene_trends

__all__ = [
    "branch_occupancy",
    "chord",
    "cluster_spectrum",
    "cluster_tree",
    "density",
    "ensemble",
    "fates",
    "gene_modules",
    "gene_trends",
    "ligand_activity",
    "lineage",
    "signaling_comparison",
    "signaling_dotplot",
    "signaling_embedding",
    "signaling_heatmap",
    "signaling_lineage",
    "signaling_roles",
    "signaling_trends",
    "similarity",
    "topology",
    "trend_heatmap",
]

describe_shared(__name__)
