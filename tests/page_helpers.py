"""What a user does on the editor's page."""

from playwright.sync_api import expect


def node(page, name):
    return page.locator(f'.react-flow__node[data-id="{name}"]')


def socket(page, name, side, port=""):
    return node(page, name).locator(f'.react-flow__handle.{side}[data-handleid=":{port}"]')


def centre(locator):
    locator.wait_for()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=6)
    page.mouse.up()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def select(page, name):
    node(page, name).locator("strong").click()
    expect(page.get_by_label("Name", exact=True)).to_have_value(name.removeprefix("/"))


def set_setting(page, name, text):
    field = page.locator(f'[data-setting="{name}"]')
    field.locator("input").fill(text)
    field.locator("input").press("Enter")


def expect_states(page, **states):
    for name, state in states.items():
        expect(node(page, name).locator(".badge")).to_have_attribute("data-state", state)


def saved(page, path):
    expect(page.locator(".file")).to_contain_text("not saved")
    page.keyboard.press("Control+s")
    expect(page.locator(".file")).not_to_contain_text("not saved")
    return path.read_text()
