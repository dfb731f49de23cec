"""Links each name of the API, header or page to its place, wherever the prose or a signature has it."""

import re

from docutils import nodes
from header_pages import headers, page_of
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.nodes import make_refnode

NAME = re.compile(r"(\b(?:zcopy[_./]|zcopy::|ZCOPY_|docs/)[\w:./-]*\w)")
LEFT_ALONE = (nodes.reference, nodes.title, nodes.literal_block, nodes.raw, addnodes.desc_name)

# The page and the anchor of each name.
places: dict[str, tuple[str, str]] = {}


def collect_places(app: Sphinx, env: BuildEnvironment) -> None:
    places.update({f"{page}.md": (page, "") for page in env.found_docs})
    places.update({header: (page_of(header), "") for header in headers()})
    for domain in "c", "cpp", "py":
        for name, _, kind, page, anchor, _ in env.domains[domain].get_objects():
            # Sphinx puts a C enumerator's type before its name.
            key = name.rpartition(".")[2] if kind == "enumerator" else name
            places.setdefault(key, (page, anchor))


def is_left_alone(node: nodes.Node) -> bool:
    return isinstance(node, LEFT_ALONE) or (node.parent is not None and is_left_alone(node.parent))


def link_names(app: Sphinx, page: nodes.document, page_name: str) -> None:
    for text in list(page.findall(nodes.Text)):
        if not NAME.search(text) or is_left_alone(text):
            continue
        pieces: list[nodes.Node] = []
        for word in NAME.split(text):
            piece: nodes.Node = nodes.Text(word)
            if word in places:
                piece = make_refnode(app.builder, page_name, *places[word], piece)
            pieces.append(piece)
        text.parent.replace(text, pieces)


def setup(app: Sphinx) -> None:
    app.connect("env-updated", collect_places)
    app.connect("doctree-resolved", link_names)
