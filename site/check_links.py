"""Fails if a site links a file or an anchor that it lacks, or loads anything from elsewhere."""

import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Page(HTMLParser):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.anchors = {""}  # The top of the page.
        self.links: set[tuple[str, str]] = set()
        self.feed(path.read_text())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            if name == "id" and value:
                self.anchors.add(value)
            elif name in ("href", "src") and value:
                self.links.add((tag, value))


def faults(site: Path) -> list[str]:
    files = {path for path in site.rglob("*") if path.is_file()}
    pages = {path: Page(path) for path in files if path.suffix == ".html"}
    found = []
    for path, page in pages.items():
        for tag, link in page.links:
            url = urlsplit(link)
            if url.scheme or url.netloc:
                # A reader may follow a link to another site, but a page must load without one.
                if tag != "a":
                    found.append(f"{path}: {link} needs the network")
                continue
            target = (path.parent / unquote(url.path)).resolve() if url.path else path
            if target not in files:
                found.append(f"{path}: {link} is no file of the site")
            elif target in pages and unquote(url.fragment) not in pages[target].anchors:
                found.append(f"{path}: {link} names a missing anchor")
    return sorted(found)


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]).resolve())) or None)
