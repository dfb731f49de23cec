"""Writes a page of the reference for each public header."""

from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

INCLUDE = Path(__file__).resolve().parent.parent / "include"
FOLDERS = {".h": "c", ".hpp": "cpp"}
PAGE = """# {name}

```{{eval-rst}}
.. doxygenfile:: {file}
```

[The header's source](../../include/{name})
"""


def page_of(header: str) -> str:
    """For a name as programs include it, such as zcopy/io.h."""
    path = Path(header)
    return f"reference/{FOLDERS[path.suffix]}/{'-'.join(path.with_suffix('').parts[1:])}"


def headers() -> list[str]:
    return [str(path.relative_to(INCLUDE)) for path in INCLUDE.rglob("*") if path.suffix in FOLDERS]


def write_pages(app: Sphinx) -> None:
    for name in headers():
        page = app.srcdir / f"{page_of(name)}.md"
        page.parent.mkdir(exist_ok=True)
        page.write_text(PAGE.format(name=name, file=Path(name).name))


def join_shared_comments(app: Sphinx, page: nodes.document) -> None:
    """Shows neighbours that share a comment as the header does: together, with one copy of it."""
    for entry in list(page.findall(addnodes.desc)):
        if entry["domain"] != "c" or entry["objtype"] != "function":
            continue
        later = entry.next_node(addnodes.desc, descend=False, siblings=True)
        if later is not None and entry[-1].astext() == later[-1].astext() != "":
            later[:0] = entry[:-1]
            entry.parent.remove(entry)


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", write_pages)
    app.connect("doctree-read", join_shared_comments)
