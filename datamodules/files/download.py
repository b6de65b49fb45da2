"""Open corpora come from a pinned commit, and only a file with the right checksum is kept."""

import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

from datamodules.errors import InputError
from datamodules.files.full_disk import no_room

HOST = "https://raw.githubusercontent.com"
log = logging.getLogger("corefgrid")


def fetch(repository: str, commit: str, files: Mapping[str, tuple[str, str]], folder: Path) -> None:
    """Download the `files` that `folder` lacks: local path -> (path in the repository, SHA-256)."""
    missing = [name for name in files if not _holds_bytes(folder / name)]
    if not missing:
        return
    import pooch

    log.warning("downloading %d file(s) of %s into %s", len(missing), repository, folder)
    pooch.get_logger().setLevel(logging.WARNING)

    def download(name: str) -> None:
        remote, checksum = files[name]
        url, target = f"{HOST}/{repository}/{commit}/{quote(remote)}", folder / name
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            # pooch writes beside the target and renames once the checksum is right.
            pooch.retrieve(url, f"sha256:{checksum}", fname=target.name, path=target.parent)
        except (OSError, ValueError) as error:
            if full := no_room(error):
                raise OSError(full.errno, full.strerror, str(folder)) from None
            raise InputError(
                f"cannot download {url}: {error}. Fetch it by other means and save it under this "
                "name, or set COREFGRID_DATA to a folder that holds the corpus",
                target,
            ) from None

    download(missing[0])  # alone, so that a machine with no network fails once
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(download, missing[1:]))


def _holds_bytes(file: Path) -> bool:
    return file.is_file() and file.stat().st_size > 0
