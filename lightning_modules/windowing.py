"""How a text that is too long for one pass is read. Nothing heavy is imported."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from lightning_modules.settings import checked, setting

WINDOW, MEMORY = 4096, 512

# Those that a sentence's start, or a title, makes look like names.
_PRONOUN = re.compile(
    "i|me|my|mine|we|us|ours?|you|yours?|thou|thee|thy|he|him|his|she|hers?|its?|they|them|theirs?"
    "|(my|our|your|him|her|it|them)sel(f|ves)|this|that|these|those|who|here|there|one"
)


@dataclass(frozen=True)
class Windowing:
    window: int = setting(WINDOW, least=1)
    """The most words that are resolved in one pass."""
    memory: int = setting(MEMORY, least=0)
    """How many earlier mentions a window can link to."""

    def __post_init__(self) -> None:
        for name, value in checked(type(self), asdict(self)).items():
            object.__setattr__(self, name, value)


def name_in(words: Sequence[str]) -> str | None:
    """A mention's wording if it looks like a name, which tells its entity at any distance."""
    wording = " ".join(words).casefold()
    return wording if words[-1][:1].isupper() and not _PRONOUN.fullmatch(wording) else None
