"""Sphinx's settings for scripts/build-site."""

import re
import sys
from pathlib import Path

from pygments.lexers.special import TextLexer
from sphinx.highlighting import lexers

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "site"))

project = "zcopy"
release = ".".join(
    re.findall(r"#define ZCOPY_VERSION_\w+ (\d+)", (ROOT / "include/zcopy/base.h").read_text())
)
root_doc = "README"
extensions = [
    "autoapi.extension",
    "breathe",
    "myst_parser",
    # These are in this folder.
    "header_pages",
    "name_links",
    "navigation",
    "python_pages",
    "source_pages",
]

# Markdown as GitHub shows it.
myst_heading_anchors = 6
smartquotes = False
highlight_language = "text"
# To draw a diagram, a page would have to fetch Mermaid's script, so it shows the diagram's text.
lexers["mermaid"] = TextLexer()

breathe_projects = {"zcopy": str(ROOT / "build/site-work/xml")}
breathe_default_project = "zcopy"
breathe_domain_by_extension = {"h": "c", "hpp": "cpp"}
breathe_show_include = False
breathe_show_define_initializer = True
breathe_show_enumvalue_initializer = True
# Breathe declares namespace zcopy again for each header that opens it, as C++ allows.
suppress_warnings = ["duplicate_declaration.cpp"]
toc_object_entries_show_parents = "hide"

# AutoAPI reads the package's source, so nothing has to be compiled.
autoapi_dirs = [str(ROOT / "python/zcopy")]
autoapi_root = "reference/python"
autoapi_add_toctree_entry = False
autoapi_options = [
    "members",
    "undoc-members",
    "imported-members",
    "inherited-members",
    "show-inheritance",
]
# In docstrings, `Io.run` becomes a link, and anything else between backquotes is code.
default_role = "py:obj"

html_theme = "furo"
html_title = f"zcopy {release}"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_search_scorer = str(ROOT / "site/search_scorer.js")
html_copy_source = False
html_show_copyright = False
# Excerpts under search results are fetched, which a browser refuses for pages opened as files.
html_show_search_summary = False
