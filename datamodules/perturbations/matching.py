"""Gives each name or noun of a training set one replacement from the same set.

A string has one replacement everywhere, and chains share strings, so the paper's conditions cannot
all hold at once. They are dropped in this order: last the type, before it that two entities of a
document stay apart, and first that coreferent strings get coreferent replacements.
"""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from random import Random
from typing import TypeVar

from datamodules.perturbations.edits import Phrase
from datamodules.perturbations.slots import Slot
from datamodules.perturbations.words import PLURALS

_DRAWS = 32  # of so many random candidates, the least used is taken
_Value = TypeVar("_Value", str, Phrase)


def commonest(counts: Counter[_Value]) -> _Value:
    return min(counts, key=lambda value: (-counts[value], value))


@dataclass(eq=False)
class Term:
    """A string, and its labels and counts in the training set."""

    phrases: Counter[Phrase] = field(default_factory=Counter)
    types: Counter[str] = field(default_factory=Counter)
    chains: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    """The chains that hold it, by document."""
    partners: Counter["Term"] = field(default_factory=Counter)
    """The other strings of its chains, with how many chains they share."""
    typical: bool = False
    # These are set once all is counted.
    phrase: Phrase = field(init=False)
    entity_type: str | None = None
    rank: int = 0
    """The term's place in a seeded shuffle, which breaks every tie."""


def vocabulary(slots: Sequence[Sequence[Slot]], random: Random) -> dict[str, Term]:
    """Collect a `Term` for each distinct string. `slots` has a list for each document."""
    terms: dict[str, Term] = defaultdict(Term)
    for document, found in enumerate(slots):
        chains: dict[int, set[str]] = defaultdict(set)
        for slot in found:
            term = terms[slot.key]
            term.phrases[slot.phrase] += 1
            term.chains[document].add(slot.chain)
            term.typical |= slot.typical
            if slot.entity_type:
                term.types[slot.entity_type] += 1
            chains[slot.chain].add(slot.key)
        for keys in chains.values():
            for key, other in permutations(sorted(keys), 2):
                terms[key].partners[terms[other]] += 1
    for rank, key in enumerate(random.sample(sorted(terms), len(terms))):
        term = terms[key]
        term.phrase, term.rank = commonest(term.phrases), rank
        term.entity_type = commonest(term.types) if term.types else None
    return dict(terms)


class ReplacementChooser:
    """Chooses each term's replacement, from terms of the same entity type or of another.

    With `numbered`, a singular stays a singular and a plural a plural where they can.
    """

    def __init__(self, terms: Sequence[Term], random: Random, *, same_type: bool, numbered: bool):
        self.random, self.same_type, self.numbered = random, same_type, numbered
        self.terms = sorted((term for term in terms if term.entity_type), key=lambda t: t.rank)
        self.types = frozenset(term.entity_type for term in self.terms)
        typical = Counter((t.entity_type, self._plural(t)) for t in self.terms if t.typical)
        self.eligible = dict.fromkeys(
            t for t in self.terms if t.typical or typical[t.entity_type, self._plural(t)] < 2
        )
        """The terms that may replace another: typical ones, and others where those are too few."""
        self.replacements: dict[Term, Term] = {}
        self.uses: Counter[Term] = Counter()
        self.holders: dict[Term, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        """The chains that will hold each replacement, by document."""
        self.pools: dict[object, deque[Term]] = {}

    def solve(self) -> dict[Term, Term]:
        for term in self._linked_order():
            if replacement := self._by_partners(term) or self._at_random(term):
                self.replacements[term] = replacement
                self.uses[replacement] += 1
                for document, chains in term.chains.items():
                    self.holders[replacement][document] |= chains
        return self.replacements

    def _linked_order(self) -> Iterator[Term]:
        """Yield each term soon after one of its partners, and those with many partners first."""
        met: set[Term] = set()
        for root in sorted(self.terms, key=lambda term: -len(term.partners)):
            waiting = [] if root in met else [(0, 0, root)]
            met.add(root)
            while waiting:
                term = heapq.heappop(waiting)[2]
                yield term
                for partner in term.partners:
                    if partner.entity_type and partner not in met:
                        met.add(partner)
                        heapq.heappush(waiting, (-len(partner.partners), partner.rank, partner))

    def _by_partners(self, term: Term) -> Term | None:
        """Choose the term that corefers with the most of its partners' replacements.

        On a tie, one that no partner has taken is best.
        """
        taken: Counter[Term] = Counter()
        for partner, chains in term.partners.items():
            if partner in self.replacements:
                taken[self.replacements[partner]] += chains
        support = taken.copy()
        for replacement, chains in taken.items():
            for candidate in replacement.partners:
                support[candidate] += chains
        types, plural = self._types_for(term), self._plural(term)
        fitting = [
            candidate
            for candidate in support
            if candidate in self.eligible
            and candidate.entity_type in types
            and self._plural(candidate) == plural
        ]
        fitting.sort(key=lambda c: (-support[c], c in taken, self.uses[c], c.rank))
        return next((c for c in fitting if c is not term and not self._merges(term, c)), None)

    def _at_random(self, term: Term) -> Term | None:
        """Draw a replacement at random.

        It has as many partners if possible, so that the term's own partners find replacements.
        """
        types, plural = self._types_for(term), self._plural(term)
        wanted = len(term.partners)
        sizes = [size for size in (64, 32, 16, 8, 4, 3, 2, 1, 0) if size <= wanted]
        for size, number in [*((size, plural) for size in sizes), (0, None)]:
            pool, drawn = self._pool(types, size, number), []
            for _ in range(len(pool)):
                pool.rotate(-1)
                if (candidate := pool[-1]) is not term and not self._merges(term, candidate):
                    drawn.append(candidate)
                    if len(drawn) == _DRAWS or not self.uses[candidate]:
                        break
            if drawn:
                return min(drawn, key=self.uses.__getitem__)
        return min((c for c in pool if c is not term), key=self.uses.__getitem__, default=None)

    def _pool(self, types: frozenset[str | None], size: int, plural: bool | None) -> deque[Term]:
        if (types, size, plural) not in self.pools:
            fitting = [
                term
                for term in self.eligible
                if term.entity_type in types
                and len(term.partners) >= size
                and plural in (None, self._plural(term))
            ]
            self.pools[types, size, plural] = deque(self.random.sample(fitting, len(fitting)))
        return self.pools[types, size, plural]

    def _types_for(self, term: Term) -> frozenset[str | None]:
        if self.same_type:
            return frozenset([term.entity_type])
        return self.types.difference(term.types) or self.types - {term.entity_type}

    def _plural(self, term: Term) -> bool:
        return self.numbered and term.phrase.tags[term.phrase.head] in PLURALS

    def _merges(self, term: Term, replacement: Term) -> bool:
        """Whether two entities of a document would then share a string that they did not."""
        holders = self.holders[replacement]
        shared = holders.keys() & term.chains.keys()
        return any(len(holders[document] | term.chains[document]) > 1 for document in shared)
