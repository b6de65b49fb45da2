"""WinoBias's twins: each sentence comes once with its stereotype and once against it.

The documents' names say which is which, and they stay the same under another file name or format.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from datamodules.document import Document
from datamodules.errors import listed

log = logging.getLogger("corefgrid")
_KEY = re.compile(
    r"nw/(?P<split>dev|test)_(?P<type>type[12])/(?P<anti>not_)?stereotype//(?P<number>[0-9]+)_0"
)


class Halves(NamedTuple):
    """The places of the pro- and anti-stereotyped documents. Twins stand at the same index."""

    pro: list[int]
    anti: list[int]


def _parts(key: Document) -> re.Match[str] | None:
    has_its_chain = len(key.chains) == 1 and len(key.chains[0]) > 1
    return _KEY.fullmatch(key.key.lower()) if has_its_chain else None


def find_halves(keys: Sequence[Document]) -> dict[str, Halves]:
    """Return each whole type's halves, or nothing unless every document is WinoBias's."""
    found: dict[str, tuple[dict[str, int], dict[str, int]]] = defaultdict(lambda: ({}, {}))
    for at, key in enumerate(keys):
        if not (match := _parts(key)):
            return {}
        found[match["type"]][bool(match["anti"])][f"{match['split']} {match['number']}"] = at
    halves = {}
    for kind, (pro, anti) in sorted(found.items()):
        if alone := sorted(pro.keys() ^ anti.keys()):
            log.warning(
                "WinoBias's %s gets no gap, as the key has %d sentence(s) in one half only: %s",
                kind,
                len(alone),
                listed((keys[(pro | anti)[name]].name for name in alone), 3),
            )
        else:
            names = sorted(pro)
            halves[kind] = Halves([pro[name] for name in names], [anti[name] for name in names])
    return halves
