"""Parameters that mean the same in many functions, each documented once.

In a public function's docstring, a parameter that is listed without a description gets the one from here.
"""

import re
import sys
from inspect import cleandoc
from textwrap import indent

SHARED = {
    "use_rep": """
        Key of `obsm` in which cells are compared, or `"X"` for the genes themselves. Default: what `sc.pp.neighbors`
        used, or else the stored PCA, or else principal components that are not stored. See :doc:`/input`.""",
    "n_pcs": "Use only this many leading columns or principal components. 0 stands for the genes themselves.",
    "layer": "Layer to read in place of `X`.",
    "use_raw": """
        Whether to read `adata.raw`. Default: if no layer is named, unless `X` is fitter, as it is beside raw counts.
        See :doc:`/input`.""",
    "gene_symbols": "Column of `var` that holds the genes' names.",
    "mask_var": "Genes to use: a boolean array, or the name of such a column of `var`.",
    "mask_obs": "Cells to analyse: a boolean array, or the name of such a column of `obs`. Others get missing values.",
    "root": """
        Where the process starts: a cell's name, `(obs_column, group)`, `(obs_column, [groups])`, a list of cells, or
        marker genes of the earliest cells. Default: what `time_key` or `transitions_key` says, else `uns["iroot"]`,
        else a guess. See :doc:`/methods/direction`.""",
    "time_key": """
        Column of `obs` with sampling times: numbers, ordered categories, or labels such as `E10.5` and `24h`. It may
        have missing values, or be a score that rises with time. Pseudotime then follows these times.""",
    "transitions_key": """
        A directed graph of the cells in `obsp` or `uns`, such as scVelo's `"velocity_graph"` or CellRank's `"T_fwd"`.
        It gives the root, and informs the edges and the fates.""",
    "key_added": "Prefix of the results, in place of the tool's own.",
    "key": "Prefix of the stored result: the tool's `key_added`.",
    "random_state": "Seed.",
    "n_jobs": "Threads, or -1 for all cores. It does not change the result. Default: `sc.settings.n_jobs`.",
    "copy": "Return a changed copy, and leave `adata` as it is.",
    "sample": "Column of `obs` with the independent replicates: animals, donors or cultures.",
    "condition": "Column of `obs` with the conditions.",
    "reference": "The condition that the others are compared with. Default: the first.",
    "batch_key": "Column of `obs` with batches, whose effect is fitted beside the condition's.",
    "path": "End states or branches at which the paths finish. Default: every end state.",
    "start": "Branch at which the paths begin. Default: the root.",
    "pathway, ligand, receptor": "The pairs to average. Default: all.",
    "palette": "Colours of the categories. Default: those of scanpy's plots.",
    "cmap": "Colour map of numbers.",
    "cmap, vmin, vmax": "Colour map of numbers, and its limits. Default: the range of the nodes' means.",
    "ncols": "Panels in a row.",
    "ax": "Axes to draw a single panel in.",
    "show": "Whether to show the figure. Default: `sc.settings.autoshow`, unless `ax` is given.",
}

_SECTION = re.compile(r"(?<=Parameters\n----------\n).*?(?=\n\n\S|\Z)", re.DOTALL)
_UNDESCRIBED = re.compile(r"^\w+(, \w+)*$(?!\n )", re.MULTILINE)


def describe_shared(module: str) -> None:
    """Complete the docstrings of the functions in a module's `__all__`."""
    for name in sys.modules[module].__all__:
        function = getattr(sys.modules[module], name)
        if function.__doc__:  # `python -OO` drops them
            text = cleandoc(function.__doc__)
            function.__doc__ = _SECTION.sub(lambda section: _UNDESCRIBED.sub(_entries, section[0]), text)


def _entries(names: re.Match[str]) -> str:
    listed = [names[0]] if names[0] in SHARED else names[0].split(", ")
    return "\n".join(f"{name}\n{indent(cleandoc(SHARED[name]), '    ')}" for name in listed)
