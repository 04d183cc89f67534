"""How a column of groups has been edited since a tool saw it."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Regrouping(NamedTuple):
    """The groups that a tool saw, and what has become of them."""

    then: pd.Categorical
    """Each cell's group as the tool saw it, with all the groups of that time in their order; missing if left out."""
    names: dict[str, str]
    """Each of those groups' present name: that of most of its cells. Merged groups share one."""
    split: list[str]
    """The groups whose cells now have several names."""

    @property
    def merged(self) -> list[str]:
        """The groups that share their present name with another."""
        names = pd.Series(self.names, dtype=object)
        return list(names.index[names.duplicated(keep=False)])

    @property
    def now(self) -> pd.Categorical:
        """`then` under the present names. Without merges, the codes are the same."""
        codes, names = pd.factorize(np.array(list(self.names.values()), object))
        return pd.Categorical.from_codes(np.append(codes, -1)[self.then.codes], list(names))


def regrouping(then: pd.Categorical, now: pd.Categorical | None) -> Regrouping:
    """Compare two labellings of the same cells. A group none of whose cells has a label now keeps its name."""
    old = [str(name) for name in then.categories]
    if now is None:
        return Regrouping(then, dict(zip(old, old, strict=True)), [])
    new = [str(name) for name in now.categories]
    both = (then.codes >= 0) & (now.codes >= 0)
    pairs = pd.Series(then.codes[both].astype(np.int64) * len(new) + now.codes[both]).value_counts()
    group, became = np.divmod(pairs.index.to_numpy(), len(new))
    commonest = dict(zip(group[::-1], became[::-1], strict=True))
    taken = {new[number] for number in commonest.values()}
    names = {
        name: new[commonest[number]] if number in commonest else f"{name} (absent)" if name in taken else name
        for number, name in enumerate(old)
    }
    return Regrouping(then, names, [old[number] for number in np.flatnonzero(np.bincount(group) > 1)])
