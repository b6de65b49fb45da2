"""The local files that settings name, such as an encoder's folder, for workers on other nodes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Self

from datamodules.storage import COPIES
from jobs.shipping import Parcel
from lightning_modules.settings import Settings


def local_paths(settings: Settings) -> dict[str, str]:
    """The settings that name a file or folder here. A recipe has made those absolute."""
    named = {s.name: getattr(settings, s.name) for s in fields(settings) if s.metadata.get("path")}
    return {key: value for key, value in named.items() if Path(value).is_absolute()}


@dataclass(frozen=True)
class Luggage:
    home: str = ""
    """The node that has the originals."""
    parcels: Mapping[str, Parcel] = field(default_factory=dict)

    @classmethod
    def pack(cls, paths: Iterable[str | Path]) -> Self:
        """Nothing, where the work cannot leave this node."""
        from jobs.cluster import can_have_other_nodes, this_node

        if not can_have_other_nodes():
            return cls()
        present = {str(path) for path in paths if Path(path).exists()}
        return cls(this_node(), {path: Parcel.pack(Path(path)) for path in present})

    def unpack(self) -> None:
        """Enter each path in `COPIES`, with its copy on this node."""
        from jobs.cluster import this_node

        if self.parcels and this_node() != self.home:
            COPIES.update({path: str(parcel.unpack()) for path, parcel in self.parcels.items()})


def localised(settings: Settings) -> Settings:
    paths = local_paths(settings)
    return settings.updated({key: COPIES.get(path, path) for key, path in paths.items()})
