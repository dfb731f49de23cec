"""Puts the files in pins/models.txt into build/models, which the tests use as the hub's cache."""

from pathlib import Path

from huggingface_hub import hf_hub_download

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / "build/models"


def download(repository: str, revision: str, *files: str) -> None:
    for file in files:
        hf_hub_download(repository, file, revision=revision, cache_dir=CACHE)
    # The samples ask for the main branch. Offline, this file says which revision that is.
    main_branch = CACHE / f"models--{repository.replace('/', '--')}" / "refs/main"
    main_branch.parent.mkdir(exist_ok=True)
    main_branch.write_text(revision)


if __name__ == "__main__":
    for line in (ROOT / "scripts/pins/models.txt").read_text().splitlines():
        if not line.startswith("#"):
            download(*line.split())
