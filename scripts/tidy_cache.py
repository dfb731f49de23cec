"""Remembers which runs of clang-tidy passed, and on what, so that they need not be repeated."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@cache
def digest_of_file(name: str) -> str:
    return digest(Path(name).read_bytes()) if Path(name).is_file() else "missing"


class Passes:
    """A run's `settings` are all that its verdict depends on, other than the files that it reads."""

    def __init__(self, folder: Path, editable_files: Iterable[Path]) -> None:
        self._folder = folder
        folder.mkdir(exist_ok=True)
        # Reading these first keeps an edit made during a run from counting as checked.
        for file in editable_files:
            digest_of_file(str(file))

    def has(self, settings: str) -> bool:
        record = self._record(settings)
        if not record.exists():
            return False
        files = json.loads(record.read_text())
        return all(digest_of_file(name) == known for name, known in files.items())

    def add(self, settings: str, files_read: Iterable[Path]) -> None:
        record = self._record(settings)
        # The rename keeps an interrupted run from leaving half a record.
        draft = record.with_suffix(".draft")
        draft.write_text(json.dumps({str(file): digest_of_file(str(file)) for file in files_read}))
        draft.replace(record)

    def _record(self, settings: str) -> Path:
        return self._folder / f"{digest(settings.encode())}.json"
