"""Step 5, continued: removing what the cells do not bear out."""

import numpy as np

from scext_lineage._core.geometry.distances import distances
from scext_lineage._core.pcreode.denoising import widest_spread
from scext_lineage._core.trajectory.tree import Tree, tree_of

WIDTHS_IN_A_TWIG = 3.5
CLOSEST_FORKS = 2 / 3


def pruned(tree: Tree, cells: np.ndarray, weights: np.ndarray, step: float, fewest_cells: float) -> Tree:
    """Cut, weakest first, the twigs that hold too few cells or do not stand out from the scatter around the tree."""
    while (tree.degree > 2).any():
        node, scatter, squares = tree.scatter(cells)
        branch = tree.branches()
        tips = np.flatnonzero(tree.degree == 1)
        twigs = branch[tips]
        bases = tree.parent[branch.searchsorted(twigs)]
        bases[0] = (tree.degree > 2).argmax()  # the first twig runs from its end to its fork
        own = (branch == twigs[:, None]) & (tree.degree < 3)
        count, weight, square = (own @ np.bincount(node, values, len(branch)) for values in (None, weights, squares))
        lengths = np.bincount(branch, tree.lengths())[twigs]
        directions = (tree.positions[tips] - tree.positions[bases]).astype(float)
        variances = (directions @ scatter * directions).sum(axis=1) / ((directions * directions).sum(axis=1) + 1e-60)
        # Doublets and damaged cells scatter more than the rest, so a twig of them must be longer.
        squares.partition(len(squares) // 2)
        looseness = square / np.maximum(count, 1) / (squares[len(squares) // 2] + 1e-30)
        widths = np.sqrt(np.maximum(variances, 0) * np.maximum(looseness, 1))
        strength = np.minimum(lengths / np.maximum(WIDTHS_IN_A_TWIG * widths, step), weight / fewest_cells)
        if strength.min() >= 1:
            break
        tree = tree_of(tree.positions, tree.edges()[branch[1:] != twigs[strength.argmin()]])[0]
    return tree


def simplified(tree: Tree, cells: np.ndarray, step: float) -> Tree:
    """Drop inner nodes that lie where no cell does, and merge forks too close to put in order."""
    filled = np.bincount(tree.project(cells).node, minlength=len(tree.parent)) > 0
    while True:
        parents, lengths = tree.parent[1:], tree.lengths()[1:]
        empty, fork = ~filled & (tree.degree > 1), tree.degree > 2
        inner = (tree.degree[1:] > 1) & (tree.degree[parents] > 1)
        spare = (empty[1:] | empty[parents]) & (inner | ~(fork[1:] | fork[parents]))
        spare |= fork[1:] & fork[parents] & (lengths < CLOSEST_FORKS * step)
        if not spare.any():
            return tree
        child = 1 + int(np.where(spare, lengths, np.inf).argmin())
        kept, lost = (child, tree.parent[child]) if empty[tree.parent[child]] else (tree.parent[child], child)
        positions = tree.positions.copy()
        if not empty[lost]:
            positions[kept] = (positions[kept] + positions[lost]) / 2
        edges = np.delete(tree.edges(), child - 1, axis=0)
        tree, order = tree_of(positions, np.where(edges == lost, kept, edges))
        filled = filled[order]


def is_blob(tree: Tree, cells: np.ndarray) -> bool:
    """Tell whether the tree spans less than two twigs would, so that it only wanders about in one cloud."""
    width = widest_spread(tree.scatter(cells)[1])
    width *= np.sqrt(len(cells) / max(len(cells) - 2 * len(tree.parent), 1))  # a tree fits few cells too well
    return bool(distances(tree.positions, tree.positions).max() < 2 * WIDTHS_IN_A_TWIG * width)
