"""The reference against the headers, and against the lists of released names."""

import re

import pytest

# An entry's description is its own paragraphs, without those of its members.
ENTRIES = """return [...page.querySelectorAll('dt.sig[id]')].map((entry) => ({
    id: entry.id,
    kind: entry.parentNode.classList[1],
    signature: entry.textContent,
    text: [...entry.parentNode.querySelectorAll(':scope > dd > p')].map((p) => p.textContent).join(' '),
}))"""


@pytest.fixture(scope="module")
def pages(read_page, site):
    """The text and the entries of each page of the reference, by its title."""
    found = {}
    for page in (site / "reference").rglob("*.html"):
        title, text = read_page(
            page, "return [page.title, page.querySelector('article').textContent]"
        )
        found[title.partition(" - ")[0]] = text, read_page(page, ENTRIES)
    return found


@pytest.fixture(scope="module")
def entries(pages):
    return {entry["id"]: entry for _, entries in pages.values() for entry in entries}


@pytest.fixture(scope="module")
def headers(source):
    include = source / "include"
    return {str(path.relative_to(include)): path.read_text() for path in include.rglob("*.h*")}


def letters(text):
    return re.sub(r"[\W_]", "", text)


def test_every_c_function_has_a_description(source, entries):
    abi = (source / "tests/package/abi.txt").read_text()
    # The weights' functions are in a static library, so they have a type there but no version.
    functions = {
        *re.findall(r"^(\w+)@@", abi, re.M),
        *re.findall(r"^(\w+): [^(\n]+\((?!\*)", abi, re.M),
    }
    assert {"zcopy_io_begin", "zcopy_weights_open"} < functions
    assert [name for name in functions if not entries[f"c.{name}"]["text"]] == []


def test_every_c_type_field_and_constant_is_listed(source, headers, entries):
    abi = (source / "tests/package/abi.txt").read_text()
    names = {*re.findall(r"^zcopy_\w+|^ZCOPY_\w+", abi, re.M)}
    names |= {*re.findall(r"^#define (ZCOPY_\w+)[ (]", "".join(headers.values()), re.M)}
    assert {"zcopy_plane", "ZCOPY_OK", "ZCOPY_MUST_CHECK"} < names
    assert names - {key.rpartition(".")[2] for key in entries} == set()
    fields = re.findall(r"^(\w+) at \d+: .* (\w+)$", abi, re.M)
    assert ("zcopy_plane", "pitch") in fields
    assert [field for field in fields if "c.{}.{}".format(*field) not in entries] == []


def test_every_comment_at_the_top_level_is_on_its_headers_page(headers, pages):
    missing = []
    for name, header in headers.items():
        public = re.sub(r"namespace detail {.*?}  // namespace detail", "", header, flags=re.S)
        comments = re.findall(r"^/\*.*?\*/|(?:^//[^\n]*\n)+", public, re.S | re.M)
        assert comments, name
        shown = letters(pages[name][0])
        missing += [one for one in comments if "NOLINT" not in one and letters(one) not in shown]
    assert missing == []


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("c.zcopy_set_inout", "Binds your memory"),  # It shares the comment of two before it.
        ("c.zcopy_set_rows", "The same for rows"),
        ("c.zcopy_status.ZCOPY_ERROR_NOT_MAPPED", "An unmap has no map."),  # At its line's end.
        ("c.zcopy_buffer_options.route", "Forces a route"),
        ("c.ZCOPY_MUST_CHECK", "Makes the compiler warn"),
        ("_CPPv4N5zcopy3tvm5Model13unbind_outputEi", "Later runs return that result"),
    ],
)
def test_comment_is_with_its_declaration(entries, name, start):
    assert entries[name]["text"].startswith(start)


def test_every_cpp_class_is_on_its_headers_page(headers, pages):
    checked = set()
    for name, header in headers.items():
        public = re.sub(r"namespace detail {.*?}  // namespace detail", "", header, flags=re.S)
        shown = " ".join(entry["signature"] for entry in pages[name][1])
        for declaration in re.findall(r"^(?:class|struct) \w+", public, re.M):
            assert re.search(rf"{declaration}\b", shown), name
            checked.add(declaration)
    assert {"class Io", "class FramePool", "class Bridge", "class Model", "struct Weight"} < checked


def test_private_parts_are_left_out(pages):
    text = " ".join(text for text, _ in pages.values())
    for private in "Private Members", "check_ended", "result_of", "NOLINT", "ZCOPY_IO_H", "zcopy._":
        assert private not in text
    assert "detach()" in pages["zcopy/cpp/base.hpp"][0]


def test_every_python_name_has_a_description(source, entries):
    lines = (source / "tests/python/names.txt").read_text().splitlines()
    names = [line for line in lines if re.fullmatch(r"[\w.]+", line)]
    assert {"zcopy.Io.run", "zcopy.tvm.Model"} < set(names)
    undescribed = []
    for name in names:
        # A class's description also covers its special methods and its fields.
        if name.endswith("__") or entries[name]["kind"] == "attribute":
            name = name.rpartition(".")[0]
        if not entries[name]["text"]:
            undescribed.append(name)
    assert undescribed == []


def test_python_reference_has_every_parameter_and_word(source, entries):
    text = (source / "tests/python/names.txt").read_text()
    words = re.findall(r"^([\w.]+) has '(.+)'$", text, re.M)
    assert ("zcopy.Access", "read") in words
    assert [word for name, word in words if f'"{word}"' not in entries[name]["text"]] == []

    parameters = re.findall(r"^([\w.]+?)(?:\.__init__)?\((?!self |cls )(\w+) ", text, re.M)
    assert ("zcopy.Io", "workspace") in parameters
    for name, parameter in parameters:
        # A dataclass lists its parameters as fields.
        assert f"{parameter}:" in entries[name]["signature"] or f"{name}.{parameter}" in entries
