"""A document beside the text that it was cut from, which gives its mentions character offsets."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from datamodules.document import Document
from datamodules.language.english import language_code


@dataclass(frozen=True)
class TextMention:
    """A mention by character offsets. `text` is the slice `[start:end]` of its passage's text."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Passage:
    """A text with its tokenised document, whose chains it gives as character offsets."""

    text: str
    document: Document = field(default=Document("", ()), repr=False)
    """The text's words, in order, and its chains. It is empty until the text is `tokenised`."""
    fields: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """The other fields of its JSON record, such as an `id`."""

    @classmethod
    def of(cls, document: Document, text: str | None = None) -> Self:
        """Pair a document with its text.

        If no text spells its words, one is made with a sentence a line and spaces between words.
        """
        if text is None or word_offsets(text, document.words) is None:
            text = "\n".join(map(" ".join, document.sentences))
        return cls(text, document)

    def tokenised(self) -> Self:
        from datamodules.language.tokenizer import split_text

        if self.document.sentences:
            return self
        return self.having(sentences=split_text(self.text, self.document.language))

    def in_language(self, language: str | None) -> Self:
        """A copy in that language, unless its file named one."""
        return self.having(
            language=self.document.language or (language and language_code(language))
        )

    def having(self, **changes: Any) -> Self:
        """A copy with other values in its document."""
        return replace(self, document=replace(self.document, **changes))

    @cached_property
    def chains(self) -> list[list[TextMention]]:
        offsets = word_offsets(self.text, self.document.words)
        if offsets is None:
            raise ValueError("the document's words are not those of the text")

        def located(first: int, last: int) -> TextMention:
            start, end = offsets[first][0], offsets[last][1]
            return TextMention(start, end, self.text[start:end])

        return [[located(*span) for span in chain] for chain in self.document.spans]

    def as_json(self) -> dict[str, Any]:
        return {"text": self.text, "chains": [list(map(asdict, chain)) for chain in self.chains]}


def word_offsets(text: str, words: Sequence[str]) -> list[tuple[int, int]] | None:
    """Each word's characters, or None unless only white space lies between them in the text."""
    offsets, end = [], 0
    for word in words:
        start = text.find(word, end)
        if start < 0 or text[end:start].strip():
            return None
        end = start + len(word)
        offsets.append((start, end))
    return offsets
