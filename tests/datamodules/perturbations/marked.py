"""Fully annotated documents from one line of text, so that no test needs a parser.

`[ann:PER:NAM Dr./NNP ^Lee/NNP ]` is a mention of the chain `ann`. `^` marks a head that is not the
last word, and `//` ends a sentence.
"""

from collections import defaultdict

from datamodules.chains import in_order
from datamodules.document import Document, Mention


def marked(text, name="d", **columns):
    sentences, tags, opened, chains = [[]], [], [], defaultdict(list)
    for token in text.split():
        if token == "//":
            sentences.append([])
        elif token[0] == "[":
            opened.append([*token[1:].split(":"), len(tags), None])
        elif token == "]":
            chain, entity_type, mention_type, start, head = opened.pop()
            end = len(tags) - 1
            head = end if head is None else head
            chains[chain].append(Mention(start, end, entity_type or None, mention_type, head))
        else:
            if token[0] == "^":
                opened[-1][-1] = len(tags)
            word, _, tag = token.lstrip("^").partition("/")
            sentences[-1].append(word)
            tags.append(tag or ".")
    sentences = tuple(map(tuple, sentences))
    return Document(name, sentences, in_order(chains.values()), tags=tuple(tags), **columns)


def text_of(document):
    return " // ".join(map(" ".join, document.sentences))


def assert_chains_survive(before, after):
    """Every mention is still there, and begins and ends in the same order as all the others."""
    assert list(map(len, after.chains)) == list(map(len, before.chains))
    assert len(after.sentences) == len(before.sentences)
    old, new = (_edges(document) for document in (before, after))
    moves = sorted(set(zip(old, new, strict=True)))
    assert len(moves) == len(set(old)) == len(set(new))
    assert [to for _, to in moves] == sorted(set(new))
    for column in ("speakers", "tags", "parses"):
        values = getattr(after, column)
        assert (values is None) == (getattr(before, column) is None)
        assert values is None or len(values) == len(after.words)
    for was, now in zip(mentions_of(before), mentions_of(after), strict=True):
        assert now.mention_type == was.mention_type
        assert (now.entity_type is None) == (was.entity_type is None)
        assert now.head is None if was.head is None else now.start <= now.head <= now.end


def mentions_of(document):
    return [mention for chain in document.chains for mention in chain]


def _edges(document):
    ends = [0]
    for sentence in document.sentences:
        ends.append(ends[-1] + len(sentence))
    return [*ends, *(at for m in mentions_of(document) for at in (m.start, m.end + 1))]
