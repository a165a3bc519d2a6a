import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.serving import Served
from tests.support.world import PATIENCE_SECONDS

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as started:
        yield started


@pytest.fixture
def served(world):
    with Served(world, "control-pane", "--no-open") as started:
        yield started


@pytest.fixture
def tab(browser):
    """An empty tab, in which no script may fail."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        opened, errors = context.new_page(), []
        opened.on("pageerror", lambda error: errors.append(error))
        yield opened
        assert not errors


@pytest.fixture
def page(tab, served):
    tab.goto(f"{served.url}/?token={served.token}")
    return tab
