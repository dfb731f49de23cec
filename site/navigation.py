"""Makes the site's navigation from the tables in the README's section "Documentation"."""

import re

from sphinx.application import Sphinx
from sphinx.util import logging

REFERENCE = ["reference/c", "reference/cpp", "Python <reference/python/zcopy/index>", "CHANGELOG"]


def listed_pages(readme: str) -> dict[str, str]:
    """Each page that a table's first column links, with the heading above its first such link."""
    section = readme.partition("\n## Documentation\n")[2].partition("\n## ")[0]
    group = "Documentation"
    pages: dict[str, str] = {}
    for line in section.splitlines():
        if line.startswith("### "):
            group = line.removeprefix("### ")
        elif line.startswith("|"):
            for page in re.findall(r"\]\((docs/[^)#]+)\.md[)#]", line.split("|")[1]):
                pages.setdefault(page, group)
    return pages


def toctree(caption: str, pages: list[str]) -> str:
    return "\n".join(["", "```{toctree}", ":hidden:", f':caption: "{caption}"', *pages, "```", ""])


def add_navigation(app: Sphinx, name: str, source: list[str]) -> None:
    if name != app.config.root_doc:
        return
    pages = listed_pages(source[0])
    for page in sorted(app.env.found_docs - pages.keys()):
        if page.startswith("docs/"):
            logging.getLogger(__name__).warning(
                '%s.md is not listed; link it in the first column of a table under "## Documentation"',
                page,
                location=name,
            )
    for group in dict.fromkeys(pages.values()):
        source[0] += toctree(group, [page for page in pages if pages[page] == group])
    source[0] += toctree("Reference", REFERENCE)


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_navigation)
