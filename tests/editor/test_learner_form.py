"""The form of a tool that fits, with the learner of the manual installed."""

from playwright.sync_api import expect

NAMESAKE = '''

@ml.register_learner("namesake")
class Namesake(Neighbours):
    max_depth: bool = True
    """Another meaning of the same name."""
'''


def test_each_method_shows_its_own_settings(plug_in, page, launch_command, project):
    source = plug_in / "toolbox_neighbours.py"
    source.write_text(source.read_text() + NAMESAKE)
    page.goto(launch_command(project / "soil.yaml").url)
    page.locator('.react-flow__node[data-id="fit"]').get_by_text("ml.fit").click()
    neighbours, depth = (page.locator(f'[data-setting="{name}"]') for name in ("n_neighbours", "max_depth"))
    expect(depth).to_contain_text("The most levels")
    expect(neighbours).to_have_count(0)

    page.get_by_label("method").select_option("neighbours")
    expect(neighbours).to_contain_text("The number of records")
    expect(depth).to_have_count(0)
    expect(page.locator('[data-setting="n_estimators"]')).to_have_count(0)

    page.get_by_label("method").select_option("namesake")
    expect(depth).to_contain_text("Another meaning")
    expect(depth).to_contain_text("true (default)")
