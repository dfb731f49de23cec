"""Fixtures for the site that scripts/build-site has made."""

import pytest


@pytest.fixture(scope="session")
def site(source):
    return source / "build/site"


@pytest.fixture(scope="session")
def window_size():
    return "1400,1000"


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
