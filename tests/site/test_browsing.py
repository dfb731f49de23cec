"""Navigation, links and search, as a reader with no network meets them."""

from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

LINKS_AND_ANCHORS = """return [
    [...page.querySelectorAll('[href], [src]')].map((one) => one.getAttribute('href') ?? one.getAttribute('src')),
    [...page.querySelectorAll('[id]')].map((one) => one.id),
]"""


def article(browser):
    return browser.find_element(By.TAG_NAME, "article")


def follow(browser, link):
    browser.get(link.get_attribute("href"))


def test_home_is_the_readme_and_leads_to_every_page(open_page, browser, source, site):
    open_page("index.html")
    assert "The calls that most programs need" in article(browser).text
    links = browser.find_elements(By.CSS_SELECTOR, ".sidebar-tree .toctree-l1 > a")
    pages = [source / "CHANGELOG.md", *(source / "docs").glob("*.md")]
    wanted = {(site / page.relative_to(source)).with_suffix(".html").as_uri() for page in pages}
    assert wanted < {link.get_attribute("href") for link in links}


def test_every_link_resolves(read_page, site):
    links, anchors = set(), {}
    for page in site.rglob("*.html"):
        addresses, ids = read_page(page, LINKS_AND_ANCHORS)
        links |= {urljoin(page.as_uri(), address) for address in set(addresses)}
        anchors[page] = {"", *ids}
    local = [url for url in map(urlsplit, links) if url.scheme == "file"]
    assert len(local) > 1000
    for url in local:
        target = Path(unquote(url.path))
        assert target.is_file() and target.is_relative_to(site), url
        assert unquote(url.fragment) in anchors.get(target, {""}), url


def test_link_to_a_file_shows_its_code(open_page, browser, source):
    open_page("index.html")
    follow(browser, article(browser).find_element(By.LINK_TEXT, "minimal.cpp"))
    shown = article(browser).text
    assert all(line in shown for line in (source / "samples/minimal.cpp").read_text().splitlines())


def test_link_to_a_folder_leads_to_its_files(open_page, browser):
    open_page("reference/c.html")
    for name in "the headers", "cpp/", "io.hpp":
        follow(browser, article(browser).find_element(By.LINK_TEXT, name))
    assert "class Io " in article(browser).text


@pytest.mark.parametrize(
    ("page", "text", "place"),
    [
        ("index.html", "zcopy_io_begin", "c/io.html#c.zcopy_io_begin"),
        ("index.html", "zcopy::Io", "cpp/cpp-io.html#_CPPv4N5zcopy2IoE"),
        ("reference/c/io.html", "ZCOPY_READ", "c/base.html#c.zcopy_access.ZCOPY_READ"),
        ("reference/python/zcopy/tvm/index.html", "Weights", "zcopy/index.html#zcopy.Weights"),
    ],
)
def test_name_leads_to_the_reference(open_page, browser, page, text, place):
    open_page(page)
    assert article(browser).find_element(By.LINK_TEXT, text).get_attribute("href").endswith(place)


def search(browser, query):
    browser.find_element(By.NAME, "q").send_keys(query, Keys.ENTER)
    summary = "return document.querySelector('.search-summary')?.textContent"
    WebDriverWait(browser, 120, 0.05).until(lambda _: browser.execute_script(summary))
    return browser.find_elements(By.CSS_SELECTOR, "ul.search a")


@pytest.mark.parametrize(
    ("query", "description"),
    [
        ("zcopy_io_begin", "Gives all bound memory to the device"),
        ("ZCOPY_ERROR_FORKED", "OpenCL was already in use"),
        ("zcopy::Registration", "Registers memory"),
        ("zcopy::Io::tune", "Keeps the placements"),
        ("FramePool", "Gives decoders memory"),
        ("zcopy.Workspace.wrap_image", "image"),
        ("numpy_allocator", "NumPy makes"),
        ("zcopy.tvm.Model.run_async", "event loop"),
    ],
)
def test_search_finds_a_name_first(open_page, browser, query, description):
    open_page("index.html")
    first = search(browser, query)[0]
    assert first.text.endswith(query)
    follow(browser, first)
    assert description in browser.find_element(By.CSS_SELECTOR, ":target ~ dd").text


def test_search_finds_prose(open_page, browser):
    open_page("reference/c/io.html")
    follow(browser, search(browser, "interquartile noise")[0])
    assert "/docs/" in browser.current_url
    assert "interquartile" in article(browser).text


def test_search_finds_nothing_for_nonsense(open_page, browser):
    open_page("index.html")
    assert search(browser, "xyzzyplugh") == []
