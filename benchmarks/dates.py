"""Times the reading of a CSV with a column of dates in several spellings, against pandas with the format."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import timed

import toolbox as tb

SPELLINGS = "%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y", "%d/%m/%Y %H:%M"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows, rng = parser.parse_args().rows, np.random.default_rng(1)
    moments = pd.Series(np.datetime64("2010-01-01") + rng.integers(0, 3650 * 86_400, rows).astype("m8[s]"))
    table = pd.DataFrame(rng.random((rows, 4)).round(4), columns=list("abcd"))
    table["site"] = [f"S{number}" for number in rng.integers(0, 50, rows)]
    print("| Dates | toolbox | pandas |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "dated.csv")
        for spelling in SPELLINGS:
            table.assign(day=moments.dt.strftime(spelling)).to_csv(path, index=False)
            ours, _ = timed(partial(tb.read_table, path), 3)
            theirs, _ = timed(partial(pd.read_csv, path, parse_dates=["day"], date_format=spelling))
            print(f"| `{moments[0].strftime(spelling)}` | {ours:.2f} s | {theirs:.2f} s |")


if __name__ == "__main__":
    main()
