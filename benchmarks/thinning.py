"""Times sample.thin on many points in memory, beside a loop over a k-d tree that keeps the same ones."""

import argparse
import time

import geopandas as gpd
import numpy as np
import pyproj
from scipy.spatial import cKDTree

from toolbox.tools import sample


def thin_with_tree(table: gpd.GeoDataFrame, metres: float) -> gpd.GeoDataFrame:
    points = table.get_coordinates().to_numpy()
    if table.crs.is_geographic:
        to_space = pyproj.Transformer.from_crs(4326, 4978, always_xy=True)
        points = np.column_stack(to_space.transform(*points.T, np.zeros(len(points))))
    tree, (is_kept, is_barred) = cKDTree(points, balanced_tree=False), np.zeros((2, len(table)), bool)
    for i in np.random.default_rng(1).permutation(len(table)).tolist():
        if not is_barred[i]:
            is_kept[i] = is_barred[tree.query_ball_point(points[i], metres)] = True
    return table[is_kept]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=1_000_000)
    count, rng = parser.parse_args().points, np.random.default_rng(0)
    towns = rng.uniform(-50, 50, (2, 20))[:, rng.integers(20, size=count)]
    layouts = {
        "even, UTM": (rng.uniform(3e5, 7e5, (2, count)), 32618, 1000),
        "even, lon/lat": (rng.uniform(-60, 60, (2, count)), 4326, 10_000),
        "20 dense clusters, lon/lat": (towns + rng.normal(0, 0.02, (2, count)), 4326, 1000),
    }
    print("| Points | Kept | k-d tree, CPU s | sample.thin, CPU s |\n|---|---|---|---|")
    for name, (xy, crs, metres) in layouts.items():
        table = gpd.GeoDataFrame(geometry=gpd.points_from_xy(*xy), crs=crs)
        sample.thin(table=table[:10], distance=metres)  # This loads the kernel.
        start = time.process_time()
        expected, middle = thin_with_tree(table, metres), time.process_time()
        found, end = sample.thin(table=table, distance=metres), time.process_time()
        assert len(found.index.symmetric_difference(expected.index)) <= 1e-4 * count
        print(f"| {name} | {len(found):,} | {middle - start:.2f} | {end - middle:.2f} |")


if __name__ == "__main__":
    main()
