"""Makes Python's reference show the package as its users see it, with no private module."""

import re
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

# These show what `with`, `[]` and calls work on.
SYNTAX = ("__enter__", "__exit__", "__aenter__", "__aexit__", "__getitem__", "__call__")
NEEDLESS_MODULE = re.compile(r"^(zcopy[\w.]*|collections\.abc|contextlib|numpy\.typing)\.")


def public(name: str) -> str:
    """Turns zcopy._io.Io into zcopy.Io."""
    return re.sub(r"\._\w+(?=\.)", "", name)


def is_skipped(app: Sphinx, kind: str, name: str, member: Any, skip: bool, options: object) -> bool:
    if kind == "class":
        member.bases = [public(base) for base in member.bases if "_native." not in base]
        # Only the package can call such a constructor.
        if "_native." in member.args:
            member.constructor.obj["args"] = []
    return skip and not name.endswith(SYNTAX)


def shorten_types(app: Sphinx, page: nodes.document) -> None:
    for signature in page.findall(addnodes.desc_signature):
        for link in signature.findall(addnodes.pending_xref):
            if link["refdomain"] == "py":
                text = NEEDLESS_MODULE.sub("", link.astext())
                link[:] = [nodes.Text(text)]
                link["reftarget"] = public(link["reftarget"])


def setup(app: Sphinx) -> None:
    app.connect("autoapi-skip-member", is_skipped)
    app.connect("doctree-read", shorten_types)
