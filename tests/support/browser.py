"""Real Chromium, from the system. Tests, benchmarks and the screenshot use it."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "/Applications/Chromium.app/Contents/MacOS/Chromium")


@contextmanager
def chromium(home):
    found = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    assert found, "Chromium is not installed: run scripts/test, which sets it up"
    with sync_playwright() as playwright:
        env = {"HOME": str(home), "PATH": os.defpath}
        browser = playwright.chromium.launch(executable_path=found, env=env, args=["--disable-gpu"])
        yield browser
        browser.close()
