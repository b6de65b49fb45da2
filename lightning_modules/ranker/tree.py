"""A document's words with their parse, in the form that the rules read."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

from datamodules.document import Document, Mention, Span
from datamodules.language.heads import dependency_head
from datamodules.language.mention_types import entities_of, parse_documents
from datamodules.language.syntax import TaggedParse
from datamodules.nodes import on_words
from datamodules.spelling import plain


class Tree:
    """A document's dependency trees, with its words in lower case."""

    def __init__(self, document: Document, parse: TaggedParse) -> None:
        self.document, self.parse = on_words(document), parse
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
        """The span of a word together with the given children and all their descendants."""
        below = list(children)
        for descendant in below:
            below += self.children[descendant]
        return min([word, *below]), max([word, *below])

    def head_of(self, mention: Mention) -> int:
        return dependency_head(mention, self.parse)

    def is_pronoun(self, word: int) -> bool:
        return self.tags[word].startswith("PRP")

    def is_noun(self, word: int) -> bool:
        return self.tags[word].startswith("NN")

    @cached_property
    def entities(self) -> list[Span]:
        """spaCy's named entities."""
        return [entity.span for entity in entities_of(self.parse)]


def trees(documents: Sequence[Document], *, cached: bool = True) -> Iterator[Tree]:
    return map(Tree, documents, parse_documents(documents, cached=cached))
