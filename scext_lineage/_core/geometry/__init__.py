"""Points in space: principal axes, their weights, neighbours and k-means."""
