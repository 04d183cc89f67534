"""The lineage: a rooted tree over groups of cells."""
