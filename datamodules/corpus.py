"""A corpus in memory, for either task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from datamodules.errors import InputError, unknown_name

Example = TypeVar("Example")
SPLITS = ("train", "dev", "test")
MAX_MIXED = 100
"""The most corpora that can be read as one."""


@dataclass(frozen=True)
class Corpus(Generic[Example]):
    """Documents, or GAP examples, by split."""

    name: str
    splits: Mapping[str, Sequence[Example]]
    fingerprint: str
    """A digest of what the splits hold, whatever their files' paths and formats."""
    singletons: bool = True
    """Whether a mention that corefers with nothing is annotated."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """Tags for a run on this corpus: its fold, corrected labels, a generated split."""
    records: Mapping[str, str] = field(default_factory=dict)
    """Files for a run to keep beside its results, as name to text: a generated split's lists."""

    def split(self, name: str) -> Sequence[Example]:
        if name not in SPLITS:
            raise unknown_name("split", name, SPLITS)
        if not self.splits.get(name):
            rule = "a corpus is a folder with train, dev and test files"
            hint = f": {rule}" if set(self.splits) == {"test"} else ""
            raise InputError(f"the corpus {self.name} has no {name} split{hint}")
        return self.splits[name]
