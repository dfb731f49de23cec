"""Fixtures for the site that scripts/build-site has made."""

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service


@pytest.fixture(scope="session")
def site(source):
    return source / "build/site"


@pytest.fixture(scope="session")
def browser():
    options = webdriver.ChromeOptions()
    # It can find no host, and tests may run as root, which has no sandbox.
    for argument in "--headless=new", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND":
        options.add_argument(argument)
    options.add_argument("--window-size=1400,1000")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service("chromedriver"), options=options) as browser:
        yield browser


@pytest.fixture(scope="session")
def read_page(browser):
    """Runs a script on `page`, a file that Chromium has parsed. That is faster than showing it."""

    def read(file, script):
        parse = "const page = new DOMParser().parseFromString(arguments[0], 'text/html');"
        return browser.execute_script(parse + script, file.read_text())

    return read


@pytest.fixture
def open_page(browser, site):
    yield lambda page: browser.get((site / page).as_uri())
    # Errors of scripts, and all that a page failed to fetch.
    assert browser.get_log("browser") == []
