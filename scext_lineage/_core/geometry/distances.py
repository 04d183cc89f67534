"""Distances between every two of a few hundred points."""

import numpy as np

from scext_lineage._core.compiled import kernel


def distances(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the Euclidean distance from each of `rows` to each of `columns`. Fastest with many columns."""
    found = np.empty((len(rows), len(columns)), np.float32)
    fill_squares(np.ascontiguousarray(rows, np.float32), by_axis(columns), found, True)
    return found


def by_axis(points: np.ndarray) -> np.ndarray:
    """Return one row an axis. That is no copy if the points are float32 in Fortran order."""
    return np.ascontiguousarray(points.T, np.float32)


@kernel
def fill_squares(rows: np.ndarray, axes: np.ndarray, found: np.ndarray, roots: bool) -> None:
    """Fill `found` with the squared distances from `rows` to points given `by_axis`, or with their `roots`."""
    for i in range(rows.shape[0]):
        line = found[i]
        for j in range(len(line)):
            line[j] = 0
        for axis in range(rows.shape[1]):
            value, others = rows[i, axis], axes[axis]
            for j in range(len(line)):
                line[j] += (others[j] - value) * (others[j] - value)
        if roots:
            for j in range(len(line)):
                line[j] = np.sqrt(line[j])
