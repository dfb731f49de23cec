"""Prints a header's public parts with their plain comments marked as documentation, for Doxygen.

The patterns rely on clang-format's layout.
"""

import re
import sys
from pathlib import Path

FOR_CLANG_TIDY = re.compile(r"^ *(//|/\*) NOLINT.*\n", re.M)
PRIVATE_MEMBERS = re.compile(r"^( *) private:\n.*?^(?=\1(?:};| public:| protected:))", re.S | re.M)
DETAIL = re.compile(r"^namespace detail {.*?^}  // namespace detail", re.S | re.M)
OWNER = re.compile(r"^(?:.+\n)*class Owner {(?s:.*?)^};", re.M)
# A string is matched too, so that nothing inside it is taken for a comment.
STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\\n])*"|/\*.*?\*/|//[^\n]*(?:\n *//[^\n]*)*', re.S)
C_FUNCTION = re.compile(r"^ZCOPY_(?:API|CHECKED_API|MUST_CHECK) ", re.M)
COMMENT_AND_C_FUNCTIONS = re.compile(r"^(/\*\* (?:(?!\*/).)*\*/\n)(ZCOPY_.*?\n\n)", re.S | re.M)


def only_owner(detail: re.Match[str]) -> str:
    """Of namespace detail only Owner is shown, since the public classes inherit its members."""
    owner = OWNER.search(detail[0])
    return f"namespace detail {{\n{owner[0]}\n}}" if owner else ""


def escaped(prose: str) -> str:
    """Keeps Doxygen from reading prose as its commands or as HTML. Code spans are safe already."""
    return re.sub(r"(`[^`]*`)|([\\@<>#%&]|::)", lambda found: found[1] or "\\" + found[2], prose)


def marked(found: re.Match[str]) -> str:
    text = found[0]
    before, after = found.string[: found.start()], found.string[found.end() :]
    ends_its_line = after.startswith("\n")
    if text.startswith(('"', "// namespace")) or not ends_its_line:
        return text
    prose = escaped(re.sub(r"^ *(//|/\*|\*(?!/)) ?| *\*/$", "", text, flags=re.M))
    if not before:
        return f"/** @file\n{prose} */"
    follows_code = before.rpartition("\n")[2].strip() != ""
    return f"/**< {prose} */" if follows_code else f"/** {prose} */"


def repeated(found: re.Match[str]) -> str:
    """A comment covers all C functions up to the next empty line, but Doxygen gives it to one."""
    comment, functions = found.groups()
    return C_FUNCTION.sub(lambda _: comment, functions)


def filtered(header: str) -> str:
    header = FOR_CLANG_TIDY.sub("", header)
    header = PRIVATE_MEMBERS.sub("", header)
    header = DETAIL.sub(only_owner, header)
    header = re.sub(r" *\\\n *", " ", header)  # Each macro's value on one line.
    header = STRING_OR_COMMENT.sub(marked, header)
    header = COMMENT_AND_C_FUNCTIONS.sub(repeated, header)
    return C_FUNCTION.sub("", header)


if __name__ == "__main__":
    print(filtered(Path(sys.argv[1]).read_text()), end="")
