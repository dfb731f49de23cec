"""Gives each file or folder of the repository that a page links a page of its own, under source/."""

import html
import os
from collections.abc import Iterator
from pathlib import Path

from docutils import nodes
from pygments.lexers import find_lexer_class_for_filename
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.highlighting import PygmentsBridge

ROOT = Path(__file__).resolve().parent.parent

linked: set[Path] = set()


def page_of(path: Path) -> str:
    return f"source/{path.relative_to(ROOT)}"


def link_to(app: Sphinx, path: Path, *text: nodes.Node) -> nodes.reference:
    """A link from the page that Sphinx is reading."""
    linked.add(path)
    uri = app.builder.get_relative_uri(app.env.docname, page_of(path))
    return nodes.reference("", "", *text, refuri=uri, internal=True)


def redirect_links(app: Sphinx, page: nodes.document) -> None:
    folder = (ROOT / app.env.docname).parent
    for link in list(page.findall(addnodes.pending_xref)):
        # MyST has given a domain to the links that lead to other pages.
        if link["reftype"] == "myst" and link["refdomain"] is None:
            path = Path(os.path.normpath(folder / link["reftarget"]))
            # Any other link stays unresolved, and MyST warns of it.
            if ROOT in path.parents and path.exists():
                link.replace_self(link_to(app, path, *link.children))


def entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__pycache")))


def with_contents(path: Path) -> Iterator[Path]:
    yield path
    if path.is_dir():
        for entry in entries(path):
            yield from with_contents(entry)


def listing(app: Sphinx, folder: Path) -> str:
    items = ""
    for entry in entries(folder):
        uri = app.builder.get_relative_uri(page_of(folder), page_of(entry))
        name = f"{entry.name}/" if entry.is_dir() else entry.name
        items += f'<li><a href="{html.escape(uri)}">{html.escape(name)}</a></li>'
    return f"<ul>{items}</ul>"


def highlighted(file: Path) -> str:
    lexer = find_lexer_class_for_filename(file.name)
    language = lexer.aliases[0] if lexer else "text"
    code = file.read_text(errors="replace")
    return PygmentsBridge().highlight_block(code, language, force=True, linenos="inline")


def pages(app: Sphinx) -> Iterator[tuple[str, dict[str, str], str]]:
    for path in {inner for outer in linked for inner in with_contents(outer)}:
        title = html.escape(str(path.relative_to(ROOT)))
        body = listing(app, path) if path.is_dir() else highlighted(path)
        yield page_of(path), {"title": title, "body": f"<h1>{title}</h1>{body}"}, "page.html"


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", redirect_links)
    app.connect("html-collect-pages", pages)
