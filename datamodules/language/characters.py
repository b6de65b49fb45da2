"""Joins the chains that the parts of a long text found for one character."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain as flattened

from datamodules.document import Chain, Document, Mention, Span
from datamodules.language.english import is_foreign
from datamodules.language.names import TITLES, Name, Names, name_in
from datamodules.language.pronouns import FIRST_SINGULAR, GENDER, PERSONAL
from datamodules.language.speech import NARRATION, quotations

NARRATOR = "narrator"
"""The title of the name that a narrator's `I` has. Its one word is the speaker, if there is one."""
_GENDER_RATIO = 3  # how many times commoner `he` must be than `she`, or the reverse
_NAME_RATIO = 10  # how many times commoner a full name must be than rivals, to get a short name
_FAMILY_TITLES = {"mr", "mrs", "miss"}  # a family has several of each, but one `Sir` or `Captain`
_GENDER = GENDER | dict.fromkeys(("it", "its", "itself"), "it")
_MAX_COOCCURRENCE = 0.02  # the share of a name's sentences that may hold the person's other names


@dataclass(eq=False)
class _Character:
    """The mentions, names and pronouns that are taken to be one entity's."""

    mentions: list[Mention] = field(default_factory=list)
    names: Counter[Name] = field(default_factory=Counter)
    pronouns: Counter[str] = field(default_factory=Counter)
    places: dict[Name, set[tuple[int, int]]] = field(default_factory=dict)
    """Each name's places, as a sentence's and a quotation's number."""

    @property
    def titles(self) -> set[str]:
        return {name.title for name in self.names} - {""}

    @property
    def gender(self) -> str:
        if stated := {TITLES[title] for title in self.titles} - {""}:
            return stated.pop()
        he, she = self.pronouns["he"], self.pronouns["she"]
        return "he" if he > _GENDER_RATIO * she else "she" if she > _GENDER_RATIO * he else ""

    @property
    def is_person(self) -> bool:
        return bool(self.titles or self.pronouns["he"] or self.pronouns["she"])

    @property
    def is_thing(self) -> bool:
        return bool(self.pronouns["it"]) and not self.is_person

    def add(self, other: "_Character") -> None:
        self.mentions += other.mentions
        self.names += other.names
        self.pronouns += other.pronouns
        self.places |= other.places


class Characters:
    """Identifies a document's characters by their names, and joins the chains of each."""

    def __init__(self, document: Document) -> None:
        self.document, self._names = document, Names(document)
        self._quotations, self._english = quotations(document), not is_foreign(document)
        self._sentences = [at for at, sentence in enumerate(document.sentences) for _ in sentence]

    def name(self, span: Span) -> Name | None:
        """What identifies a mention at any distance: a proper name, or the narrator's `I`."""
        if self._pronoun(span) in FIRST_SINGULAR and self._quotations[span[0]] == NARRATION:
            speakers = self.document.speakers
            return Name(NARRATOR, (speakers[span[0]] if speakers else "",))
        return self._names.of(span)

    def is_pronoun(self, span: Span) -> bool:
        return self._pronoun(span) in PERSONAL

    def joined(self, chains: Iterable[Chain]) -> list[Chain]:
        """Merge chains whose commonest name is equal, then those whose names are one person's."""
        named: dict[Name, _Character] = defaultdict(_Character)
        others: dict[object, list[Mention]] = defaultdict(list)
        for number, chain in enumerate(chains):
            names = {m: name for m in chain if (name := self.name(m.span))}
            usual = _commonest(names.values())
            if isinstance(usual, Name) and usual.title != NARRATOR:
                own = [mention.start for mention, name in names.items() if name == usual]
                self._record(named[usual], chain, usual, own)
            else:
                others[usual or self._description(chain) or number] += chain
        groups = [*(character.mentions for character in _clustered(named)), *others.values()]
        return sorted(tuple(sorted(mentions)) for mentions in groups)

    def names_of_person(self, chain: Sequence[Span]) -> list[tuple[str, int]]:
        """Count a chain's names, as the text spells them.

        In English the list is empty unless a title or a pronoun shows that the chain is a person.
        """
        named = {span: name for span in chain if (name := self.name(span))}
        titled = any(name.title for name in named.values())
        if self._english and not (titled or any(self._pronoun(span) in GENDER for span in chain)):
            return []
        return Counter(
            "the narrator" if name.title == NARRATOR else " ".join(self.document.words[a : b + 1])
            for (a, b), name in named.items()
        ).most_common()

    def _record(self, character: _Character, chain: Chain, name: Name, starts: list[int]) -> None:
        character.mentions += chain
        character.names[name] += len(starts)
        character.pronouns.update(filter(None, (_GENDER.get(self._pronoun(m.span)) for m in chain)))
        places = character.places.setdefault(name, set())
        places.update((self._sentences[at], self._quotations[at]) for at in starts)

    def _description(self, chain: Chain) -> object:
        """The chain's commonest description that serves as a name, such as `the Hatter`."""
        wordings = (self.document.words[m.start : m.end + 1] for m in chain)
        definite = (words for words in wordings if words[0].casefold() == "the")
        return _commonest(filter(None, map(name_in, definite)))

    def _pronoun(self, span: Span) -> str:
        """A one-word English mention in lower case, to look up as a pronoun; otherwise empty.

        A final full stop is removed, as spaCy takes the end of `said I.` for an initial.
        """
        is_word = self._english and span[0] == span[1]
        return self.document.words[span[0]].casefold().rstrip(".") if is_word else ""


def _clustered(named: dict[Name, _Character]) -> list[_Character]:
    """Merge the characters whose names are one person's.

    Full names come first, so that a shorter one is compared with all that it could stand for.
    """
    characters: list[_Character] = []
    with_word: dict[str, list[tuple[Name, _Character]]] = defaultdict(list)
    order = {n: (-len(n.words), bool(n.title), -own.names[n], n) for n, own in named.items()}
    for name in sorted(order, key=order.__getitem__):
        own, fitting = named[name], Counter[_Character]()
        for fuller, character in with_word[name.words[0]]:
            if _is_short_for(name, fuller) and _agree(own, character):
                fitting[character] += character.names[fuller]
        if referent := _referent(name, own, fitting):
            referent.add(own)
        else:
            characters.append(own)
        for word in set(name.words):
            with_word[word].append((name, referent or own))
    return characters


def _is_short_for(name: Name, fuller: Name) -> bool:
    """Whether `name` can abbreviate `fuller`.

    `Mrs. Lee` cannot stand for `Ann Lee`: she is more often her mother.
    """
    if name.title == "mrs":
        return name.words == fuller.words
    rest = iter(fuller.words)
    return all(word in rest for word in name.words)


def _agree(one: _Character, other: _Character) -> bool:
    genders = {one.gender, other.gender} - {""}
    people = (one.is_person or other.is_person) and not (one.is_thing or other.is_thing)
    return people and len(genders) < 2 and len(one.titles | other.titles) < 2


def _referent(name: Name, own: _Character, fitting: Counter[_Character]) -> _Character | None:
    """Choose the character that a short name refers to, or None if that is unclear.

    `fitting` holds the characters whose fuller names fit, each with the count of those names.
    """
    same_title = [other for other in fitting if name.title in other.titles - _FAMILY_TITLES]
    if len(same_title) == 1:
        return same_title[0]
    if not fitting:
        return None
    (likeliest, count), *rivals = fitting.most_common(2)
    if rivals and (name.title or count < _NAME_RATIO * rivals[0][1]):
        return None
    return None if _often_cooccur(own, name, likeliest) else likeliest


def _often_cooccur(own: _Character, name: Name, character: _Character) -> bool:
    """Whether `name` often shares a sentence and a speaker with another name of `character`.

    If so they are two people, such as `Tom` and his father.
    """
    plain = set() if name.title else {*name.words}  # `Holmes` may well follow `Sherlock Holmes`
    others = (places for other, places in character.places.items() if plain.isdisjoint(other.words))
    places, theirs = own.places[name], set(flattened.from_iterable(others))
    chances = min(len(places), len(theirs)) if name.title else len(places)
    return len(places & theirs) > _MAX_COOCCURRENCE * chances


def _commonest(values: Iterable[object]) -> object:
    counts = Counter(values)
    return max(counts, key=counts.__getitem__, default=None)
