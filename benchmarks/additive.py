"""Times the fit and the map of a gam beside the scikit-learn pipeline of docs/learners.md.

The target is a map that is faster than the pipeline's.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import arguments, heading, row, timed
from workloads import regrowth

import toolbox as tb
from toolbox.tools import ml

PEER_ROWS = 50_000  # At a time, as the spline columns of a whole map would fill the memory.


def load_peer() -> Any:
    page = (Path(__file__).resolve().parents[1] / "docs/learners.md").read_text(encoding="utf-8")
    declared: dict[str, Any] = {}
    exec(re.findall(r"```python\n(import numpy.*?)\nx = plots", page, re.DOTALL)[0], declared)
    return declared["fit_pipeline"]


def measure(kind: str, train: pd.DataFrame, cells: pd.DataFrame, stack: tb.Stack) -> None:
    fit_pipeline = load_peer()
    settings: dict[str, Any] = {"loss": "poisson"} if kind == "counts" else {"task": kind}
    slow, peer = timed(lambda: fit_pipeline(train[cells.columns], train.target, kind), 2)
    fast, model = timed(lambda: ml.fit(table=train, columns=list(cells), method="gam", **settings).model, 2)
    row(f"Fit of {kind}", slow, fast)

    def theirs() -> Any:
        predict = peer.predict_proba if kind == "classes" else peer.predict
        return np.concatenate([predict(cells[i : i + PEER_ROWS]) for i in range(0, len(cells), PEER_ROWS)])

    def ours() -> Any:
        found = ml.predict(model=model, predictors=stack, support="none")
        return (found.probability if kind == "classes" else found.map).read()

    (slow, expected), (fast, found) = timed(theirs), timed(ours, 3)
    np.testing.assert_allclose(found.ravel(), expected.T.ravel(), rtol=0, atol=1e-6)
    row(f"Map of {kind}", slow, fast)


def main() -> None:
    options = arguments(__doc__).parse_args()
    rng = np.random.default_rng(options.seed)
    layers, label = regrowth.draw_landscape(rng, options.side)
    cells = pd.DataFrame({name: layer.ravel() for name, layer in layers.items()}, dtype=float)
    train = cells.sample(options.records, random_state=options.seed)
    present, stack = label.ravel()[train.index] * 1, tb.read_stack(layers)
    targets = {"classes": present, "values": rng.normal(present), "counts": rng.poisson(1 + 3 * present)}
    heading(f"{options.records:,} records, {len(layers)} predictors, {len(cells):,} cells")
    for kind, target in targets.items():
        measure(kind, train.assign(target=target), cells, stack)


if __name__ == "__main__":
    main()
