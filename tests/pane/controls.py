"""Finding and pressing things on the page."""

ECHO = 'echo ready; while read -r line; do echo "heard $line"; done'


def row(page, name):
    return page.locator(".worker").filter(has=page.get_by_text(name, exact=True))


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def confirm(page, button):
    press(page, button)
    page.get_by_role("dialog").get_by_role("button", name=button).click()
