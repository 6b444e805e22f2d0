"""The script that the page exports runs wherever `toolbox run` does."""

import subprocess
import sys

import toolbox as tb

UNUSED = """\
  broken:
    tool: table.filter
    inputs: {table: spare}
    settings: {where: "1 > 0"}
outputs:
  scores.csv: fit.scores
"""


def test_a_graph_named_after_a_library_exports_only_what_its_outputs_need(page, launch, project):
    text = (project / "soil.yaml").read_text().replace("nodes:", "  spare: {table: spare.gpkg}\nnodes:")
    (project / "random.yaml").write_text(text[: text.index("outputs:")] + UNUSED)
    (project / "spare.gpkg").write_text("This is no GeoPackage.")
    page.goto(launch(project / "random.yaml").url)

    page.get_by_role("button", name="YAML and Python").click()
    page.get_by_role("button", name="Python", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    download.value.save_as(script := project / download.value.suggested_filename)
    subprocess.run([sys.executable, "-W", "ignore", script], check=True)

    assert "ml.predict" not in script.read_text()
    [expected] = tb.run(project / "random.yaml", out=project / "cli").files
    assert (project / "results/scores.csv").read_bytes() == expected.read_bytes()
