"""Tools: each reads an AnnData and stores its result there."""

from scext_lineage._text.parameters import describe_shared
from scext_lineage.tl._ingest import ingest
from scext_lineage.tl._lineage_to_paga import lineage_to_paga
from scext_lineage.tl._pcreode import pcreode
from scext_lineage.tl._pcreode_select import pcreode_select
from scext_lineage.tl._prune import prune
from scext_lineage.tl._soptsc_cluster import soptsc_cluster
from scext_lineage.tl._soptsc_lineage import soptsc_lineage
from scext_lineage.tl._soptsc_signaling import soptsc_signaling

__all__ = [
    "ingest",
    "lineage_to_paga",
    "pcreode",
    "pcreode_select",
    "prune",
    "soptsc_cluster",
    "soptsc_lineage",
    "soptsc_signaling",
]

describe_shared(__name__)
