"""Each metric's numerators and denominators for one document, as the official scorer has them.

Every metric depends only on the chains' sizes and on how many mentions each pair of chains shares,
so no pair of mentions is ever listed, and the work is linear in the mentions.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from math import comb, fsum
from typing import Self

from lightning_modules.metrics.arithmetic import ratio
from lightning_modules.metrics.assignment import best_assignment


@dataclass(frozen=True, slots=True)
class Counts:
    """The numerators and denominators of a metric's recall and precision.

    A corpus's counts are the sum of its documents'. A zero denominator gives a score of 0.
    """

    recall_numerator: float = 0
    recall_denominator: float = 0
    precision_numerator: float = 0
    precision_denominator: float = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.recall_numerator + other.recall_numerator,
            self.recall_denominator + other.recall_denominator,
            self.precision_numerator + other.precision_numerator,
            self.precision_denominator + other.precision_denominator,
        )

    @property
    def recall(self) -> float:
        return ratio(self.recall_numerator, self.recall_denominator)

    @property
    def precision(self) -> float:
        return ratio(self.precision_numerator, self.precision_denominator)

    @property
    def f1(self) -> float:
        return ratio(2 * self.precision * self.recall, self.precision + self.recall)


@dataclass(frozen=True)
class Overlap:
    """The sizes of the key's and the response's chains, and what each pair of them shares."""

    key: list[int]
    response: list[int]
    shared: dict[tuple[int, int], int]
    """How many mentions each (key chain, response chain) shares. Pairs with none are left out."""

    @classmethod
    def of(cls, key: Sequence[Sequence[Hashable]], response: Sequence[Sequence[Hashable]]) -> Self:
        """Count what two sets of chains share. Neither may repeat a span or hold an empty chain."""
        owner = {span: r for r, chain in enumerate(response) for span in chain}
        shared = Counter(
            (k, owner[span]) for k, chain in enumerate(key) for span in chain if span in owner
        )
        return cls([len(chain) for chain in key], [len(chain) for chain in response], shared)


def mentions(overlap: Overlap) -> Counts:
    return _symmetric(overlap, sum(overlap.shared.values()), sum)


def singletons(overlap: Overlap) -> Counts:
    """Mentions that are alone in their chain on both sides."""
    found = sum(overlap.key[k] == overlap.response[r] == 1 for k, r in overlap.shared)
    return _symmetric(overlap, found, lambda sizes: sizes.count(1))


def muc(overlap: Overlap) -> Counts:
    """Vilain et al. 1995: the links that span each chain."""
    found = sum(shared - 1 for shared in overlap.shared.values())
    return _symmetric(overlap, found, lambda sizes: sum(sizes) - len(sizes))


def b_cubed(overlap: Overlap) -> Counts:
    """Bagga and Baldwin 1998: for each mention, the share of its chain that is found with it."""
    return _by_mention(overlap, lambda shared, size, other: shared**2 / size)


def lea(overlap: Overlap) -> Counts:
    """Moosavi and Strube 2016: the share of each chain's links that are found, times its size."""

    def credit(shared: int, size: int, other: int) -> float:
        if size == 1:  # its one link is to itself, which only another singleton has
            return other == 1
        return size * comb(shared, 2) / comb(size, 2)

    return _by_mention(overlap, credit)


def ceaf_m(overlap: Overlap) -> Counts:
    """Luo 2005: the mentions that the best one-to-one alignment of chains gets right."""
    return _symmetric(overlap, best_assignment(overlap.shared), sum)


def ceaf_e(overlap: Overlap) -> Counts:
    """Luo 2005: the best one-to-one alignment of chains, each pair worth its Dice coefficient."""
    dice = {
        (k, r): 2 * shared / (overlap.key[k] + overlap.response[r])
        for (k, r), shared in overlap.shared.items()
    }
    return _symmetric(overlap, best_assignment(dice), len)


def links(overlap: Overlap) -> Counts:
    """BLANC's first class (Luo et al. 2014): pairs of mentions in one chain."""
    return _symmetric(overlap, _pairs_within(list(overlap.shared.values())), _pairs_within)


def non_links(overlap: Overlap) -> Counts:
    """BLANC's second class: pairs of mentions in two chains."""
    by_key, by_response = [0] * len(overlap.key), [0] * len(overlap.response)
    for (k, r), shared in overlap.shared.items():
        by_key[k] += shared
        by_response[r] += shared
    # Of the mentions on both sides: pairs apart in the key, less those together in the response.
    wrongly_linked = _pairs_within(by_response) - _pairs_within(list(overlap.shared.values()))
    return _symmetric(overlap, _pairs_across(by_key) - wrongly_linked, _pairs_across)


def _symmetric(overlap: Overlap, found: float, total: Callable[[list[int]], int]) -> Counts:
    return Counts(found, total(overlap.key), found, total(overlap.response))


def _by_mention(overlap: Overlap, credit: Callable[[int, int, int], float]) -> Counts:
    """Sum the credit of each pair of chains, over the number of mentions.

    `credit` takes what two chains share, the size of the one that is judged, and the other's.
    """
    pairs = [(n, overlap.key[k], overlap.response[r]) for (k, r), n in overlap.shared.items()]
    return Counts(
        fsum(credit(shared, key, response) for shared, key, response in pairs),
        sum(overlap.key),
        fsum(credit(shared, response, key) for shared, key, response in pairs),
        sum(overlap.response),
    )


def _pairs_within(sizes: list[int]) -> int:
    return sum(comb(size, 2) for size in sizes)


def _pairs_across(sizes: list[int]) -> int:
    return comb(sum(sizes), 2) - _pairs_within(sizes)
