"""What workers need to load what the driver would: its local files, and its Hub commits."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from datamodules.files.storage import COPIES
from jobs.cluster.shared_file import SharedFile
from jobs.models import Model
from lightning_modules.chain_settings import ChainSettings
from lightning_modules.encoders.hub import COMMITS
from lightning_modules.encoders.released import place_of
from lightning_modules.settings import Settings


def local_paths(settings: Settings) -> dict[str, str]:
    """Return the settings whose value is a file or folder on this node."""
    named = path_settings(settings)
    return {key: value for key, value in named.items() if place_of(value).exists()}


def model_paths(model: Model) -> list[str]:
    """Return every file and folder that a trained model reads."""
    outside = {} if model.recipe.system.task.saves_encoder else local_paths(model.recipe.settings)
    return [*([str(model.folder)] if model.folder else []), *outside.values()]


@dataclass(frozen=True)
class JobFiles:
    """A job's local files and Hub commits, in a form that can be sent to any node."""

    home: str = ""
    """The node that has the originals."""
    shared: Mapping[str, SharedFile] = field(default_factory=dict)
    commits: Mapping[str, str] = field(default_factory=COMMITS.copy)

    @classmethod
    def pack(cls, paths: Iterable[str | Path]) -> Self:
        """Put the files in Ray's object store, unless the work cannot leave this node."""
        from jobs.cluster.connection import can_have_other_nodes, this_node

        if not can_have_other_nodes():
            return cls()
        present = {str(path) for path in paths if place_of(str(path)).exists()}
        return cls(this_node(), {path: SharedFile.pack(place_of(path)) for path in present})

    def unpack(self) -> None:
        """Enter each path in `COPIES`, with its copy on this node, and each commit in `COMMITS`."""
        from jobs.cluster.connection import this_node

        COMMITS.update(self.commits)
        if self.shared and this_node() != self.home:
            COPIES.update(
                {path: str(shared_file.unpack()) for path, shared_file in self.shared.items()}
            )


def localised(settings: Settings) -> Settings:
    """Return the settings with this node's copies in place of the launching node's files."""
    named = path_settings(settings)
    return settings.updated({key: COPIES[value] for key, value in named.items() if value in COPIES})


def path_settings(settings: Settings) -> dict[str, str]:
    """Return the settings that name what training reads.

    A starting model of chains holds what its weights came from, such as its encoder and vectors.
    """
    keys = settings.named(path=True)
    if settings.init and isinstance(settings, ChainSettings):
        keys = ["init", *settings.named(path=True, from_model=False)]
    return {key: getattr(settings, key) for key in keys if getattr(settings, key)}
