"""Cells times a matrix, which is most of the work for each new cell. scipy's product takes twice as long."""

import numpy as np

from scext_lineage._core.compiled import summing_kernel
from scext_lineage._core.geometry.pca import Points

VECTOR = 8
"""Rows of a multiple of this length are added wholly by vector instructions."""


def project(cells: Points, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `cells @ weights`, and each cell's sum of squared deviations from its mean over the genes."""
    n_genes, width = weights.shape
    padded = np.zeros((n_genes, (width // VECTOR + 1) * VECTOR), np.float32)
    padded[:, :width], padded[:, width] = weights, 1
    if isinstance(cells, np.ndarray):
        products, squares = cells @ padded, np.einsum("ij,ij->i", cells, cells)
    else:
        products, squares = np.zeros((cells.shape[0], padded.shape[1]), np.float32), np.zeros(cells.shape[0])
        _add_products(cells.data, cells.indices, cells.indptr, padded, products, squares)
    return products[:, :width], squares - np.square(products[:, width]) / n_genes


@summing_kernel
def _add_products(
    values: np.ndarray,
    genes: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    products: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Take four of a cell's genes at a time, so that its row is written a quarter as often."""
    for cell in range(len(squares)):
        row, rest = products[cell], starts[cell] + (starts[cell + 1] - starts[cell]) % 4
        for at in range(starts[cell], rest):
            value, own = values[at], weights[genes[at]]
            squares[cell] += value * value
            for column in range(len(row)):
                row[column] += value * own[column]
        for at in range(rest, starts[cell + 1], 4):
            a, b, c, d = values[at], values[at + 1], values[at + 2], values[at + 3]
            of_a, of_b = weights[genes[at]], weights[genes[at + 1]]
            of_c, of_d = weights[genes[at + 2]], weights[genes[at + 3]]
            squares[cell] += a * a + b * b + c * c + d * d
            for column in range(len(row)):
                row[column] += a * of_a[column] + b * of_b[column] + c * of_c[column] + d * of_d[column]
