"""The kinds that swap words for others of the training set."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from random import Random

from datamodules.document import Document
from datamodules.language.mention_types import typed, with_entity_types
from datamodules.perturbations.edits import Edit, Phrase
from datamodules.perturbations.matching import ReplacementChooser, Term, commonest, vocabulary
from datamodules.perturbations.slots import Slot, name_slots, nominal_slots
from datamodules.perturbations.words import Words, in_case_of, tagged


def names(documents: Sequence[Document], seed: int) -> list[list[Edit]]:
    def spell(slot: Slot, term: Term, replacement: Term) -> tuple[str, ...]:
        """Spell a replacement. Capitals carry over from a heading, but not from an acronym."""
        in_capitals = (
            " ".join(slot.phrase.words).isupper() and slot.phrase.words != term.phrase.words
        )
        return tuple(word.upper() if in_capitals else word for word in replacement.phrase.words)

    return _mentions(documents, seed, name_slots, spell, same_type=False, numbered=False)


def nominals(documents: Sequence[Document], seed: int, *, same_type: bool) -> list[list[Edit]]:
    def spell(slot: Slot, _: Term, replacement: Term) -> tuple[str, ...]:
        return (in_case_of(slot.phrase.words[0], replacement.phrase.words[0]),)

    return _mentions(documents, seed, nominal_slots, spell, same_type=same_type, numbered=True)


def context(documents: Sequence[Document], seed: int, classes: frozenset[str]) -> list[list[Edit]]:
    """Swap the words with these tags outside the mentions.

    Each becomes the next of a shuffled cycle, so none stays and none leaves the set.
    """
    texts = [(words, list(words.context(classes))) for words in tagged(documents)]
    tags: dict[str, Counter[str]] = defaultdict(Counter)
    for words, places in texts:
        for at in places:
            tags[words[at].lower()][words.tags[at]] += 1
    if len(tags) < 2:
        return [[] for _ in documents]
    cycle = _random(seed).sample(sorted(tags), len(tags))
    replacements = {cycle[at - 1]: (word, commonest(tags[word])) for at, word in enumerate(cycle)}

    def edit(at: int, word: str) -> Edit:
        replacement, tag = replacements[word.lower()]
        return Edit(range(at, at + 1), Phrase((in_case_of(word, replacement),), (tag,)))

    return [[edit(at, words[at]) for at in places] for words, places in texts]


def _mentions(
    documents: Sequence[Document],
    seed: int,
    find: Callable[[Words], Iterator[Slot]],
    spell: Callable[[Slot, Term, Term], tuple[str, ...]],
    *,
    same_type: bool,
    numbered: bool,
) -> list[list[Edit]]:
    slots = [list(find(words)) for words in tagged(with_entity_types(typed(documents), guess=True))]
    random = _random(seed)
    terms = vocabulary(slots, random)
    chooser = ReplacementChooser([*terms.values()], random, same_type=same_type, numbered=numbered)
    replacements = chooser.solve()

    def plan(found: list[Slot]) -> list[Edit]:
        edits: dict[int, Edit] = {}
        for slot in found:
            term, start = terms[slot.key], slot.place.start
            if replacement := replacements.get(term):
                phrase = replace(replacement.phrase, words=spell(slot, term, replacement))
                chains = (*edits[start].chains, slot.chain) if start in edits else (slot.chain,)
                new_type = None if same_type else replacement.entity_type
                edits[start] = Edit(slot.place, phrase, entity_type=new_type, chains=chains)
        return [edits[start] for start in sorted(edits)]

    return list(map(plan, slots))


def _random(seed: int) -> Random:
    return Random(str(seed))  # as a number, -1 would be 1
