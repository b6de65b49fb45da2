"""Which mention of a response counts as which of the key, by the rules of the CorefUD scorer."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from datamodules.document import Document, Match, Mention, Node
from datamodules.nodes import Nodes, head_of
from lightning_modules.metrics.assignment import best_pairs

_RELATION_WEIGHT = 10


@dataclass(frozen=True, slots=True, eq=False)
class _NodeMention:
    mention: Mention
    nodes: tuple[Node, ...]
    head: Node
    parents: frozenset[tuple[Node, str]]
    """The parents of a zero's head. Other mentions have none."""


def pair_mentions(key: Document, response: Document, match: Match) -> dict[Mention, Mention]:
    """Map the response's mentions to the key's, one to one. Neither side may repeat a mention."""
    keys, responses = _node_mentions(key, response), _node_mentions(response, key)
    steps = [_zeros, _equal_with_heads if match == "head" else _equal]
    steps += {"exact": [], "head": [_same_head], "partial": [_partial]}[match]
    paired: dict[Mention, Mention] = {}
    for step in steps:
        pairs = step(keys, responses)
        paired |= {responses[r].mention: keys[k].mention for k, r in pairs}
        keys = _without(keys, {k for k, _ in pairs})
        responses = _without(responses, {r for _, r in pairs})
    return paired


def _node_mentions(document: Document, other: Document) -> list[_NodeMention]:
    """A document's mentions with their nodes, in the order that settles ties.

    A format with no empty nodes takes the other side's.
    """
    empty_nodes = other.empty_nodes if document.empty_nodes is None else document.empty_nodes
    nodes, parents = Nodes(empty_nodes), {e.node: e.parents for e in empty_nodes or ()}
    found = []
    for chain in document.chains:
        for mention in chain:
            own = tuple(nodes.of(mention))
            head = head_of(mention) or (own or [(mention.start, 0)])[0]
            found.append(_NodeMention(mention, own, head, frozenset(parents.get(head, ()))))
    return sorted(found, key=lambda one: (one.nodes[:1], one.nodes[-1:], len(one.nodes)))


def _without(mentions: list[_NodeMention], taken: set[int]) -> list[_NodeMention]:
    return [mention for at, mention in enumerate(mentions) if at not in taken]


Side = Sequence[_NodeMention]
Pairs = list[tuple[int, int]]
Marks = Callable[[_NodeMention], Iterable[Hashable]]


def _zeros(keys: Side, responses: Side) -> Pairs:
    """Pair zeros by their parents, as a system may put an empty node anywhere in its sentence."""

    def parents(zero: _NodeMention) -> frozenset[Node]:
        return frozenset(parent for parent, _ in zero.parents)

    def weight(key: _NodeMention, response: _NodeMention) -> float:
        relations = _f1(key.parents, response.parents)
        return _RELATION_WEIGHT * relations + _f1(parents(key), parents(response))

    rows, columns = ([at for at, m in enumerate(side) if m.head[1]] for side in (keys, responses))
    zeros = [keys[at] for at in rows], [responses[at] for at in columns]
    return [(rows[k], columns[r]) for k, r in _best(*zeros, parents, parents, weight)]


def _equal(keys: Side, responses: Side) -> Pairs:
    places = {key.nodes: at for at, key in enumerate(keys)}
    return [(places.pop(one.nodes), at) for at, one in enumerate(responses) if one.nodes in places]


def _equal_with_heads(keys: Side, responses: Side) -> Pairs:
    return [(k, r) for k, r in _equal(keys, responses) if keys[k].head == responses[r].head]


def _same_head(keys: Side, responses: Side) -> Pairs:
    return _best(keys, responses, _head, _head, _share)


def _partial(keys: Side, responses: Side) -> Pairs:
    """Pair mentions where the response holds the key's head, and lies within the key."""

    def weight(key: _NodeMention, response: _NodeMention) -> float:
        return _share(key, response) if set(key.nodes).issuperset(response.nodes) else 0.0

    return _best(keys, responses, _head, lambda response: response.nodes, weight)


def _head(mention: _NodeMention) -> list[Node]:
    return [mention.head]


def _share(key: _NodeMention, response: _NodeMention) -> float:
    return len(set(key.nodes).intersection(response.nodes)) / max(len(key.nodes), 1)


def _f1(ours: frozenset[Hashable], theirs: frozenset[Hashable]) -> float:
    if not (shared := len(ours & theirs)):
        return 0
    shares = shared / len(ours), shared / len(theirs)
    return 2 * math.prod(shares) / sum(shares)


def _best(
    keys: Side,
    responses: Side,
    key_marks: Marks,
    response_marks: Marks,
    weight: Callable[[_NodeMention, _NodeMention], float],
) -> Pairs:
    """The pairing of the greatest weight. Only mentions that share a mark can pair."""
    marked = defaultdict(list)
    for k, key in enumerate(keys):
        for mark in key_marks(key):
            marked[mark].append(k)
    weights = {
        (k, r): value
        for r, response in enumerate(responses)
        for mark in response_marks(response)
        for k in marked.get(mark, ())
        if (value := weight(keys[k], response))
    }
    return best_pairs(weights, len(keys), len(responses))
