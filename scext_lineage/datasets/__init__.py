"""Simulated data, the papers' data, and pathway tables."""

from scext_lineage._text.parameters import describe_shared
from scext_lineage.datasets._papers import epidermis, myeloid, synthetic_y, thymus
from scext_lineage.datasets._pathways import interactions, pathways
from scext_lineage.datasets._simulate import simulate

__all__ = ["epidermis", "interactions", "myeloid", "pathways", "simulate", "synthetic_y", "thymus"]

describe_shared(__name__)
