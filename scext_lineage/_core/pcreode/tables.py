"""The ensemble as flat arrays, which a file can hold."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from scext_lineage._core.pcreode.run import Run
from scext_lineage._core.trajectory.tree import Tree


def flattened(runs: Sequence[Run], cell_names: Any) -> dict[str, np.ndarray]:
    """Return all runs' nodes, one run after another; `blob` has one value a run."""
    return {
        "run": np.repeat(np.arange(len(runs)), [len(run.cells) for run in runs]),
        "cell": np.asarray(cell_names[np.concatenate([run.cells for run in runs])], object),
        "parent": np.concatenate([run.tree.parent for run in runs]),
        "position": np.vstack([run.tree.positions for run in runs]),
        "named": np.concatenate([run.named for run in runs]),
        "blob": np.array([run.blob for run in runs]),
    }


def restored(arrays: Mapping[str, np.ndarray]) -> list[Run]:
    """Undo `flattened`. The runs' cells are names."""
    runs = []
    for number, blob in enumerate(arrays["blob"]):
        rows = np.flatnonzero(arrays["run"] == number)
        tree = Tree.of_parents(arrays["position"][rows], arrays["parent"][rows])
        runs.append(Run(tree, arrays["cell"][rows], arrays["named"][rows], bool(blob)))
    return runs
