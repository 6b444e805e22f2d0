"""Keeps groups whole: the cells of one polygon, and the records of one site."""

from dataclasses import replace
from typing import Any

import numpy as np

from toolbox.array_types import Ints
from toolbox.spatial.places import Places
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.origin import Origin


class Grouping:
    """Lets a scheme divide groups as if each were one record, at its centre and with its typical target."""

    def __init__(self, origin: Origin, groups: Ints, name: str) -> None:
        self.origin, self.groups, self.name = origin, groups, name
        self.sizes = np.bincount(groups)
        self._members = np.argsort(groups, kind="stable")
        self._starts = np.cumsum(self.sizes) - self.sizes

    @classmethod
    def of(cls, origin: Origin) -> "Grouping | None":
        """Find the groups of the records.

        Groups that share a record are merged, and a record without a group forms its own.
        """
        tags = [origin.tags[role] for role in ("site", "group") if role in origin.tags]
        if not tags:
            return None
        from pandas import factorize
        from scipy.sparse import coo_array, csgraph

        count, records, firsts = len(origin), [], []
        for tag in tags:
            known = np.flatnonzero(tag.positions >= 0)
            _, first, own = np.unique(tag.positions[known], return_index=True, return_inverse=True)
            records.append(known)
            firsts.append(known[first[own]])
        ends = np.concatenate(records), np.concatenate(firsts)
        total, groups = csgraph.connected_components(coo_array((np.ones(len(ends[0])), ends), (count, count)))
        name = " and ".join(f'"{tag.column}"' for tag in tags)
        return cls(origin, factorize(groups)[0], name) if 1 < total < count else None

    def as_records(self) -> Origin:
        from toolbox.spatial.centres import find_group_centres

        places, first = self.origin.places, self.origin[self._members[self._starts]]
        if places:
            places = Places(
                find_group_centres(places.xy, self.groups, places.crs), places.crs, places.is_plane
            )
        return replace(first, places=places, tags={})

    def find_typical(self, observed: Any) -> Any:
        """Find each group's typical target, which is its mean value or its commonest class."""
        if observed is None or observed.dtype.kind == "f":
            return None if observed is None else np.bincount(self.groups, observed) / self.sizes
        classes, own = np.unique(observed, return_inverse=True)
        counts = np.zeros((len(self.sizes), len(classes)), np.int64)
        np.add.at(counts, (self.groups, own), 1)
        return classes[counts.argmax(axis=1)]

    def expand(self, folds: Folds) -> Folds:
        """Turn folds of groups into folds of their records."""
        held, fold = self._records_of(folds.held, folds.fold)
        barred, bars = self._records_of(folds.barred, np.repeat(np.arange(len(folds)), np.diff(folds.starts)))
        whole = f"with each of {len(self.sizes):,} groups of {self.name} kept whole"
        return replace(
            folds,
            description=f"{folds.description}, {whole}",
            fold=fold,
            held=held,
            starts=np.searchsorted(bars, np.arange(len(folds) + 1)),
            barred=barred,
        )

    def _records_of(self, groups: Ints, folds: Ints) -> tuple[Ints, Ints]:
        """List all records of the groups and the fold of each, sorted by fold and then by record."""
        sizes = self.sizes[groups]
        within = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        records, folds = (
            self._members[np.repeat(self._starts[groups], sizes) + within],
            np.repeat(folds, sizes),
        )
        order = np.lexsort((records, folds))
        return records[order], folds[order]
