"""A document's words with their parse, in the form that the rules ask about."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

from datamodules.document import Document, Mention, Span
from datamodules.spelling import plain
from datamodules.syntax import TaggedParse, parse_sentences


class Tree:
    def __init__(self, document: Document, parse: TaggedParse) -> None:
        self.document, self.parse = document, parse
        self.words = [plain(word).lower() for word in document.words]
        self.tags, self.relations, self.heads = parse.tags, parse.dependencies, parse.heads
        self.children: list[list[int]] = [[] for _ in self.words]
        for word, head in enumerate(self.heads):
            if head != word:
                self.children[head].append(word)
        starts = accumulate(map(len, document.sentences), initial=0)
        self._sentences = [range(*bounds) for bounds in pairwise(starts)]

    def sentence_of(self, word: int) -> range:
        return self._sentences[self.parse.sentences[word]]

    def beside(self, word: int, steps: int) -> str:
        """The word so many steps away, or nothing where the sentence has ended."""
        return self.words[word + steps] if word + steps in self.sentence_of(word) else ""

    def dependents(self, word: int, *relations: str) -> list[int]:
        return [child for child in self.children[word] if self.relations[child] in relations]

    def extent(self, word: int, children: Sequence[int]) -> Span:
        """What a word covers together with those of its children and all their descendants."""
        below = list(children)
        for descendant in below:
            below += self.children[descendant]
        return min([word, *below]), max([word, *below])

    def head_of(self, mention: Mention) -> int:
        """The mention's own head if it has one, else its highest word that is not punctuation."""
        if mention.head is not None and mention.start <= mention.head <= mention.end:
            return mention.head
        words = range(mention.start, mention.end + 1)
        return self.parse.highest([w for w in words if self.parse.pos[w] != "PUNCT"] or words)

    def is_pronoun(self, word: int) -> bool:
        return self.tags[word].startswith("PRP")

    def is_noun(self, word: int) -> bool:
        return self.tags[word].startswith("NN")

    @cached_property
    def entities(self) -> list[Span]:
        """spaCy's named entities."""
        spans: list[Span] = []
        for word, kind in enumerate(self.parse.entities):
            if kind:
                spans.append((word if self.parse.entity_starts[word] else spans.pop()[0], word))
        return spans


def trees(documents: Sequence[Document], *, cached: bool = True) -> Iterator[Tree]:
    texts = [[list(map(plain, sentence)) for sentence in d.sentences] for d in documents]
    return map(Tree, documents, parse_sentences(texts, cached=cached))
