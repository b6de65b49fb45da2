"""Keeps the results that are ranked together from being trained under different conditions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from datamodules.errors import InputError, listed
from jobs.cluster.storage import Storage
from jobs.runners.code_digest import code_digests
from jobs.runners.provenance import differences, spacy_model
from jobs.systems import Recipe

CONDITIONS, COMMITS = "conditions.json", "commits.json"
"""Two files, so that work that resumes under other conditions still loads the same encoders."""


@dataclass(frozen=True)
class Conditions:
    """Those of the results so far, and those of the training that is left."""

    file: Storage
    then: Mapping[str, str]
    now: Mapping[str, str]

    @classmethod
    def of(
        cls, folder: Storage, left: Iterable[Recipe], settings: Mapping[str, str], *, results: bool
    ) -> Self:
        """While there are no `results`, nothing can be mixed with them."""
        now, resolvers = dict(settings), set()
        for recipe in left:
            now |= spacy_model(recipe.settings)
            resolvers.add(recipe.system.resolver)
        for resolver in sorted(resolvers):
            now |= code_digests(resolver)
        return cls(folder / CONDITIONS, read_texts(folder / CONDITIONS) if results else {}, now)

    @property
    def changes(self) -> str:
        code = {name: value for name, value in self.now.items() if name.endswith(".py")}
        changes = differences(self.then, {k: v for k, v in self.now.items() if k not in code})
        if files := [name for name in code if self.then.get(name, code[name]) != code[name]]:
            changes.append(f"the training code has changed in {listed(files, 5)}")
        return "; ".join(changes)

    def keep(self, start_anew: str) -> None:
        """Store them for the next launch, or refuse this one. `start_anew` names an option."""
        if self.changes:
            raise InputError(
                f"the results so far were trained under other conditions: {self.changes}. Restore"
                f" those, start anew with another {start_anew}, or delete this file to resume"
                " regardless",
                self.file.uri,
            )
        self.file.write({**self.then, **self.now})


def read_texts(file: Storage) -> dict[str, str]:
    """State from before these files has none."""
    if (texts := file.read()) is None:
        return {}
    if not (isinstance(texts, dict) and all(isinstance(text, str) for text in texts.values())):
        raise InputError("expected a JSON object whose values are text", file.uri)
    return texts
