"""Completes a key's heads, mention types and entity types. It never replaces an annotation."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from datamodules.document import Chain, Document, Mention, MentionType
from datamodules.language import pronouns
from datamodules.language.english import require_english
from datamodules.language.heads import Phrases, dependency_head, stated_head
from datamodules.language.syntax import Parse, TaggedParse, parse_sentences
from datamodules.spelling import plain

_PRONOUN_TAGS = ("PRP", "WP", "WDT", "DT")
_AMOUNTS = {"DATE", "TIME", "PERCENT", "MONEY", "QUANTITY", "ORDINAL", "CARDINAL"}


def typed(documents: Sequence[Document], *, heads: bool = True) -> list[Document]:
    """Give every chain mention a `mention_type` and, unless `heads` is off, a `head`.

    spaCy reads only the documents whose own annotation leaves one of them open.
    """
    require_english(documents, "the rule for mention types")

    def complete(document: Document) -> Document:
        syntax = _Syntax(document)
        head = syntax.head if heads else stated_head
        chains = (
            tuple(replace(m, head=head(m), mention_type=syntax.mention_type(m)) for m in chain)
            for chain in document.chains
        )
        return replace(document, chains=tuple(chains))

    return list(map(complete, documents))


def with_entity_types(documents: Sequence[Document], *, guess: bool = False) -> list[Document]:
    """Fill in missing entity types, as Lu and Ng (2020, section 4.3) do for OntoNotes.

    A name takes the type of its named entity, and passes it to its chain; the rest stay None.
    With `guess`, spaCy's named entities stand in for a document that has no types at all.
    """

    def complete(document: Document) -> Document:
        syntax, entities = _Syntax(document), document.named_entities
        own = [mention.entity_type for chain in document.chains for mention in chain]
        if all(own):
            return document
        if guess and not entities and not any(own):
            entities = entities_of(syntax.parse)
        by_word = _by_word(entities)
        chains = (_propagate_types(chain, syntax, by_word) for chain in document.chains)
        return replace(document, chains=tuple(chains))

    return list(map(complete, documents))


def parse_documents(documents: Sequence[Document], *, cached: bool = True) -> Iterator[TaggedParse]:
    require_english(documents, "spaCy's parser")
    texts = [[list(map(plain, sentence)) for sentence in d.sentences] for d in documents]
    return parse_sentences(texts, cached=cached)


def entities_of(parse: Parse) -> tuple[Mention, ...]:
    """spaCy's named entities."""
    entities: list[Mention] = []
    for word, kind in enumerate(parse.entities):
        if kind:
            start = word if parse.entity_starts[word] else entities.pop().start
            entities.append(Mention(start, word, kind))
    return tuple(entities)


class _Syntax:
    """A document's syntax: from its annotation, or from a parse made when first needed."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.entities = _by_word(document.named_entities)
        # Another tag set, or a column of placeholders, says nothing that the rules can use.
        self.tags = (
            document.tags if {"NN", "NNS", "NNP", "PRP"} & set(document.tags or ()) else None
        )

    @cached_property
    def parse(self) -> TaggedParse:
        return next(parse_documents([self.document]))

    @cached_property
    def phrases(self) -> Phrases | None:
        parses = self.document.parses
        return Phrases(self.tags, parses) if self.tags and parses else None

    def head(self, mention: Mention) -> int:
        if (head := stated_head(mention)) is not None:
            return head
        if self.phrases:
            return self.phrases.head_of(mention)
        return dependency_head(mention, self.parse)

    def mention_type(self, mention: Mention) -> MentionType:
        if mention.mention_type:
            return mention.mention_type
        head = self.head(mention)
        if head in self.entities and self.entities[head].entity_type not in _AMOUNTS:
            return "NAM"
        word, tag = self.document.words[head], self.tag(head)
        is_personal = word.lower() in pronouns.PERSONAL and word not in pronouns.ALSO_INITIALS
        if tag.startswith(_PRONOUN_TAGS) or (is_personal and mention.start == mention.end):
            return "PRO"
        is_indefinite = mention.start < head and self.document.words[mention.start] in ("a", "an")
        return "NAM" if tag.startswith("NNP") and not is_indefinite else "NOM"

    def tag(self, word: int) -> str:
        """A word's part-of-speech tag.

        spaCy's is checked against the capital letter, in a text that has capitals.
        """
        if self.tags:
            return self.tags[word]
        tag, spelling = self.parse.tags[word], self.document.words[word]
        if tag.startswith("NNP") and spelling.islower() and self.is_cased:
            return "NN"
        is_entity = self.parse.entities[word] not in ("", *_AMOUNTS)
        return "NNP" if is_entity and spelling.istitle() else tag

    @cached_property
    def is_cased(self) -> bool:
        return any(map(str.istitle, self.document.words))


def _by_word(entities: Sequence[Mention]) -> dict[int, Mention]:
    """The widest named entity over each word that has one."""
    widest_last = sorted(entities, key=lambda entity: entity.end - entity.start)
    return {word: e for e in widest_last for word in range(e.start, e.end + 1)}


def _propagate_types(chain: Chain, syntax: _Syntax, entities: dict[int, Mention]) -> Chain:
    def name_type(mention: Mention) -> str | None:
        if mention.entity_type:
            return mention.entity_type if mention.mention_type == "NAM" else None
        entity = entities.get(syntax.head(mention)) if entities else None
        # A date or a sum is no proper noun, but it is a named entity where the spans agree.
        if entity and (entity == mention or syntax.mention_type(mention) == "NAM"):
            return entity.entity_type
        return None

    names = list(map(name_type, chain))
    votes = Counter(filter(None, names))
    chain_type = max(votes, key=votes.__getitem__, default=None)  # the first on a tie
    return tuple(
        replace(mention, entity_type=mention.entity_type or name or chain_type)
        for mention, name in zip(chain, names, strict=True)
    )
