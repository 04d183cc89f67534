"""The papers' preprocessing that scanpy lacks."""

from scext_lineage._text.parameters import describe_shared
from scext_lineage.pp._arcsinh import arcsinh
from scext_lineage.pp._neighborhood_variance import neighborhood_variance

__all__ = ["arcsinh", "neighborhood_variance"]

describe_shared(__name__)
