"""The one model of a trajectory: a rooted tree, and the cells' places, pseudotime and fates on it."""
