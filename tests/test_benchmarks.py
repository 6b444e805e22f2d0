"""The benchmarks need nothing but the clone."""

import subprocess
import sys

from helpers import ROOT

# The stages assert that the toolbox gives the peer's numbers.
TINY_HEADLINE = """
import pathlib, sys
import additive, baseline, editor, every_tool, explaining, headline, scale, timing, validation, wide
import archives, boosters, compiling, dates, drift, figures, fitting, quantiles, thinning, time_steps
from toolbox.registry import load_tools
assert {name.split()[0] for name in every_tool.CASES} == set(load_tools()), "every tool needs a case"
data = pathlib.Path(sys.argv[1])
options = timing.arguments(None).parse_args(["--side", "256", "--records", "300", "--trees", "3"])
headline.write_workload(data, options)
headline.stages(data, options, baseline.run(data, data / "peer", options.trees))
"""


def test_the_scripts_load_and_the_headline_agrees_with_its_peer(tmp_path):
    command = [sys.executable, "-c", TINY_HEADLINE, tmp_path]

    table = subprocess.check_output(command, cwd=ROOT / "benchmarks", text=True)

    assert "| Forest prediction |" in table and "| DI of every cell |" in table
