"""scripts/build-site on a project of a few pages, and what makes it fail."""

import re
import shutil
import subprocess

import pytest

FILES = {
    "README.md": """# Home

## Documentation

### Start: here

| Page | Topic |
|---|---|
| [Two](docs/two.md), [One](docs/one.md#whats-in-iotune) | See also [three](docs/three.md) |

### Later

| Page | Topic |
|---|---|
| [Three](docs/three.md) | More |
""",
    "CHANGELOG.md": "# Changelog\n",
    "docs/one.md": "# One\n\n## What's in `io.tune`?\n\n```console\n$ zcopy probe\n```\n",
    "docs/two.md": "# Two\n\n[Home](../README.md#later), [a folder](../include/zcopy)\n",
    "docs/three.md": "# Three\n",
    "include/zcopy/base.h": "/* The base. */\n#define ZCOPY_VERSION_MAJOR 1\n",
    "include/zcopy/zcopy.hpp": "// C++.\n",
    "python/zcopy/__init__.py": '"""The package."""\n',
}


@pytest.fixture
def build_site(source, tmp_path):
    for folder in "scripts", "site":
        shutil.copytree(source / folder, tmp_path / folder)
    (tmp_path / "build").mkdir()
    (tmp_path / "build/site-tools").symlink_to(source / "build/site-tools")

    def build(changes):
        for name, text in (FILES | changes).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return subprocess.run([tmp_path / "scripts/build-site"], capture_output=True, text=True)

    return build


def test_navigation_follows_the_readme(build_site, tmp_path):
    result = build_site({})
    assert (result.returncode, result.stderr) == (0, "")
    home = (tmp_path / "build/site/index.html").read_text()
    sidebar = re.findall(r'(?:caption-text"|toctree-l1[^>]*><a[^>]*)>([^<]*)', home)
    assert sidebar[:6] == ["Start: here", "Two", "One", "Later", "Three", "Reference"]


def test_every_warning_is_reported_and_fails_the_build(build_site):
    links = "[a](gone.md) [b](../gone.cpp) [c](one.md#gone) [d](#lost) ![e](gone.png)"
    result = build_site({"docs/three.md": f"# Three\n\n{links}\n", "docs/four.md": "# Four\n"})
    assert result.returncode != 0
    for cause in "'gone.md'", "'../gone.cpp'", "'gone'", "'lost'", "gone.png":
        assert re.search(rf"three\.md.*WARNING.*{cause}", result.stderr), result.stderr
    assert "docs/four.md is not listed" in result.stderr


def test_warning_about_a_header_fails_the_build(build_site):
    result = build_site({"include/zcopy/zcopy.hpp": "// C++.\n#endif\n"})
    assert result.returncode != 0
    assert "zcopy.hpp" in result.stderr


def test_faults_in_the_built_html_fail_the_build(build_site):
    """Sphinx passes raw HTML on without a look."""
    links = (
        '<a href="gone.html">a</a> <a href="one.html#gone">b</a> <a href="../../../README.md">c</a>'
        ' <a href="one.html#one">d</a> <img src="https://example.invalid/e.png">'
    )
    result = build_site({"docs/three.md": f"# Three\n\n{links}\n"})
    assert result.returncode != 0
    assert [line.partition("three.html: ")[2] for line in result.stderr.splitlines()] == [
        "../../../README.md is no file of the site",
        "gone.html is no file of the site",
        "https://example.invalid/e.png needs the network",
        "one.html#gone names a missing anchor",
    ]
