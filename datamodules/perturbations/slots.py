"""The words that are swapped for a mention: a name's proper part, or a nominal's head."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from datamodules.document import Mention, MentionType
from datamodules.perturbations.edits import Phrase
from datamodules.perturbations.words import COMMON_NOUNS, NOUNS, PROPER_NOUNS, VERBS, Words

_INSIDE_NAMES = re.compile("(?i)of|the|and|for|[-&.'\u2019]|d[aeiu]|del|della|der|l[ae]|v[ao]n|al")
_ARTICLES = frozenset(("a", "an", "the"))
_NOT_NOUNS = re.compile(
    "(?i)(some|any|every|no)(one|body|thing)|ones?|oneself|none|(an)?other|others|else|t?here"
    "|this|that|these|those|each|both|n?either|all|some"
)
_FUNCTION_TAGS = frozenset(("CD", "DT", "PDT", "IN", "CC", "WRB", "NUM", "DET", "ADP", "CCONJ"))


@dataclass(frozen=True)
class Slot:
    """The words of one mention that a perturbation may replace."""

    place: range
    phrase: Phrase
    chain: int
    entity_type: str | None
    typical: bool
    """Whether it would make a good replacement: a whole name, or a plain common noun."""

    @property
    def key(self) -> str:
        return " ".join(self.phrase.words).casefold()


def name_slots(words: Words) -> Iterator[Slot]:
    labels = {
        at: entity.entity_type or ""
        for entity in words.document.named_entities
        for at in range(entity.start, entity.end + 1)
    }
    found: dict[int, range] = {}  # mentions that cross may share a name
    for chain, mention, head in _heads(words, "NAM"):
        own = words.own(mention)
        if not words.may_change(head):
            if not (proper := [at for at in own if _is_proper(words, at)]):
                continue
            head = max(proper)
        place = found.get(head) or range(
            _name_edge(words, head, -1, found), _name_edge(words, head, 1, found) + 1
        )
        found.update(dict.fromkeys(place, place))
        part = slice(place.start, place.stop)
        phrase = Phrase(
            words.document.words[part],
            tuple(words.tags[part]),
            head - place.start,
            labels.get(head, ""),
        )
        whole = len(own) == mention.end - mention.start + 1  # not `Earl` of `Earl of [Moreland]`
        yield Slot(place, phrase, chain, mention.entity_type, whole)


def nominal_slots(words: Words) -> Iterator[Slot]:
    for chain, mention, head in _heads(words, "NOM"):
        if (at := _noun(words, mention, head)) is not None:
            word, tag = words[at], words.tags[at]
            typical = tag in COMMON_NOUNS and word.islower()
            yield Slot(
                range(at, at + 1), Phrase((word,), (tag,)), chain, mention.entity_type, typical
            )


def _heads(words: Words, mention_type: MentionType) -> Iterator[tuple[int, Mention, int]]:
    """Yield each mention of a type, with its chain's number and its head.

    One whose head lies in a nested mention, as in `Tom and Huck`, is left to change with that one.
    """
    for number, chain in enumerate(words.document.chains):
        for mention in chain:
            head = mention.head
            if (
                mention.mention_type == mention_type
                and head is not None
                and head in words.own(mention)
            ):
                yield number, mention, head


def _noun(words: Words, mention: Mention, head: int) -> int | None:
    """The word to swap in a nominal mention, if any.

    It is the head or, if the parser's head is no noun, the last of the mention's first run of
    nouns.
    """
    if _NOT_NOUNS.fullmatch(words[head]):
        return None
    usable = {
        at
        for at in words.own(mention)
        if words.may_change(at)
        and words.tags[at] not in _FUNCTION_TAGS
        and not _NOT_NOUNS.fullmatch(words[at])
    }
    nouns = {at for at in usable if words.tags[at] in NOUNS}
    if nouns and head not in nouns:
        return min(at for at in nouns if at + 1 not in nouns)
    is_verb = words.tags[head] in VERBS and head < mention.end  # unlike `the wan being`
    return head if head in usable and not is_verb else None


def _name_edge(words: Words, head: int, step: int, taken: dict[int, range]) -> int:
    """The last word of the name on one side of its head."""
    last = at = head
    while max(at, at + step) not in words.edges and at + step not in taken:
        at += step
        if _is_proper(words, at) or (step > 0 and at == last + 1 and words[at].isdecimal()):
            last = at
        elif not _INSIDE_NAMES.fullmatch(words[at]) or words.is_pronoun(at):
            break
    return last


def _is_proper(words: Words, at: int) -> bool:
    if not words.may_change(at) or words[at].lower() in _ARTICLES:
        return False
    opens_sentence = at in words.sentence_starts and words.tags[at] not in NOUNS
    return words.tags[at] in PROPER_NOUNS or (words[at][0].isupper() and not opens_sentence)
