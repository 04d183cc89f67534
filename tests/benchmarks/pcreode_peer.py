"""Run the authors' pcreode 2.2.2 on one table of points. This needs that program's own environment.

python pcreode_peer.py FOLDER N_RUNS RADIUS NOISE TARGET reads FOLDER/points.csv, and leaves the trees in FOLDER.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pcreode

if __name__ == "__main__":
    sys.tracebacklimit = 0
    folder, n_runs = Path(sys.argv[1]), int(sys.argv[2])
    radius, noise, target = map(float, sys.argv[3:])
    points = pd.read_csv(folder / "points.csv").to_numpy()
    np.random.seed(0)  # noqa: NPY002  (the program takes no seed)
    density = pcreode.Density(points).get_density(radius)
    np.savetxt(folder / "density.txt", density)
    start = time.process_time()
    pcreode.pCreode(points, density, noise, target, f"{folder}/", num_runs=n_runs)
    (folder / "seconds.txt").write_text(str((time.process_time() - start) / n_runs))
