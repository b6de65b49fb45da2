"""The open corpora's sources. Each `.txt` beside this file is the output of `sha256sum`."""

from dataclasses import dataclass, replace
from pathlib import Path

from datamodules.files.download import fetch


@dataclass(frozen=True)
class Pinned:
    """The files of a GitHub repository at one commit, with their checksums."""

    repository: str
    commit: str
    checksums: str
    moved: tuple[str, str] = ("", "")
    """How a local path starts, and how the same file's starts in the repository."""
    without: tuple[str, ...] = ()
    """How the local paths of the listed files that are left out start."""

    def download(self, folder: Path) -> None:
        """Fetch whichever files `folder` lacks."""
        listing = Path(__file__).with_name(self.checksums).read_text(encoding="utf-8")
        rows = (line.split(maxsplit=1) for line in listing.splitlines())
        files = {
            name: (name.replace(*self.moved, 1), checksum)
            for checksum, name in rows
            if not name.startswith(self.without)
        }
        fetch(self.repository, self.commit, files, folder)


LITBANK = Pinned("dbamman/litbank", "3e50db0ffc033d7ccbb94f4d88f6b99210328ed8", "litbank.txt")
LITBANK_SPLITS = Pinned(
    "dbamman/lrec2020-coref",
    "e30de53743d36d1ea2c9e7292c69477fa332713c",
    "litbank-splits.txt",
    ("splits/", "data/litbank_tenfold_splits/"),
)
_NON_COMMERCIAL = tuple(f"dep/GUM_{g}_" for g in ("essay", "fiction", "letter", "podcast", "whow"))
# These are open by the licence file of UD_English-GUM. GUM's own does not list them.
_UNLISTED = tuple(f"dep/GUM_{g}_" for g in ("conversation", "speech", "textbook", "vlog"))
GUM_FULL = Pinned("amir-zeldes/gum", "72ce5ac14978a324c2fd18d49484e65292cbe316", "gum.txt")
GUM_OPEN = replace(GUM_FULL, without=_NON_COMMERCIAL)
GUM = replace(GUM_FULL, without=_NON_COMMERCIAL + _UNLISTED)
ONTOGUM = replace(GUM_FULL, checksums="ontogum.txt", moved=("dep/", "coref/ontogum/conllu/"))
ONTOGUM_OPEN = replace(ONTOGUM, without=_NON_COMMERCIAL)
WINOBIAS = Pinned(
    "uclanlp/corefBias",
    "0bce984dd081bbc10b0622f326727a024c607895",
    "winobias.txt",
    ("test_", "WinoBias/wino/data/conll_format/test_"),
)
