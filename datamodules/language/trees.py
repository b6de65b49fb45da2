"""Mentions' heads, from the dependency trees that came in a CoNLL-U file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from datamodules.document import Document, Node
from datamodules.language.conllu_rows import DEPS, HEAD, enhanced_parents, node_of, sentences_of
from datamodules.nodes import Nodes, head_of, headed

Parents = Mapping[Node, Node]


def parents_in(document: Document) -> Parents:
    """Each node's parent, but for roots. An empty node's is the first in its DEPS."""
    parents = {}
    for sentence in sentences_of(document.conllu or ""):
        for cells in sentence.rows:
            node = node_of(cells[0], sentence.first_word)
            edges = enhanced_parents(cells[DEPS if "." in cells[0] else HEAD], sentence.first_word)
            if node and edges and cells[HEAD] != "0":
                parents[node] = edges[0][0]
    return parents


def with_heads(document: Document, parsed: Document | None = None) -> Document:
    """Give a head to each mention that lacks one, from the trees of `parsed` or else its own.

    Without trees, the document is unchanged.
    """
    parsed = parsed or document
    if all(head_of(mention) for chain in document.chains for mention in chain):
        return document
    if not (parents := parents_in(parsed)):
        return document
    nodes = Nodes(parsed.empty_nodes)
    chains = tuple(
        tuple(m if head_of(m) else headed(m, _highest(nodes.of(m), parents)) for m in chain)
        for chain in document.chains
    )
    return replace(document, chains=chains)


def _highest(nodes: Sequence[Node], parents: Parents) -> Node:
    """The head of some nodes.

    Among those whose parent is outside, it is the one above all the others, or else the first.

    This is the choice of udapi's `corefud.MoveHead`, which made CorefUD's own heads.
    """
    inside = set(nodes)
    tops = [node for node in nodes if parents.get(node) not in inside] or nodes
    if len(tops) == 1:
        return tops[0]
    shared = set.intersection(*(_ancestry(node, parents) for node in tops))
    return next((node for node in tops if node in shared), tops[0])


def _ancestry(node: Node, parents: Parents) -> set[Node]:
    path = {node}
    while (node := parents.get(node, node)) not in path:  # a root, or a cycle, ends it
        path.add(node)
    return path
