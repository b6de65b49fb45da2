"""The rules that reject a candidate mention. Each returns True to reject it."""

from collections.abc import Callable

from datamodules.document import Mention
from lightning_modules.ranker.tree import Tree


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FILLERS = word_set("mm hmm ahem um")
_STOP_WORDS = word_set("there ltd. u.s. u.k. u.s.s.r u.s.s.r.")
_NEGATIONS = word_set("none no nothing not")
_AMOUNTS = word_set("""
    one two three four five six seven eight nine ten hundred thousand million billion hundreds
    thousands millions billions tens dozens half all group groups bunch number numbers pinch amount
    total mile miles pounds""")
_TIMES = word_set("""
    second minute hour day week month year decade century millennium now today tomorrow yesterday
    tonight morning noon afternoon evening night midnight age time era epoch period semester
    monday tuesday wednesday thursday friday saturday sunday spring summer autumn fall winter season
    january february march april may june july august september october november december""")
_COPULAS = word_set("is 's \N{RIGHT SINGLE QUOTATION MARK}s was be been become becomes became")
_RAISING = word_set("seem seems seemed appear appears appeared means follows turns turned")
_CLAUSES = ("ccomp", "xcomp")


def filler(tree: Tree, mention: Mention) -> bool:
    return tree.words[tree.head_of(mention)] in _FILLERS


def nationality_adjective(tree: Tree, mention: Mention) -> bool:
    head = tree.head_of(mention)
    is_adjective = tree.tags[head].startswith("JJ") or tree.relations[head] == "amod"
    has_article = bool(tree.dependents(head, "det"))
    return tree.parse.entities[head] == "NORP" and is_adjective and not has_article


def stop_word(tree: Tree, mention: Mention) -> bool:
    first = tree.words[mention.start]
    return first in ("etc.", "'s") or (mention.start == mention.end and first in _STOP_WORDS)


def negated(tree: Tree, mention: Mention) -> bool:
    return tree.words[mention.start] in _NEGATIONS


def partitive(tree: Tree, mention: Mention) -> bool:
    """Whether a mention follows an amount and `of`, as the `apples` of `dozens of apples` does."""
    return tree.beside(mention.start, -1) == "of" and tree.beside(mention.start, -2) in _AMOUNTS


def bare_noun(tree: Tree, mention: Mention) -> bool:
    head = tree.head_of(mention)
    is_bare = mention.start == mention.end or tree.tags[mention.start] == "JJ"
    return tree.tags[head] == "NN" and is_bare and tree.words[head] not in _TIMES


def percent_or_money(tree: Tree, mention: Mention) -> bool:
    head = tree.head_of(mention)
    return tree.words[head] == "%" or tree.parse.entities[head] in ("PERCENT", "MONEY")


def pleonastic_it(tree: Tree, mention: Mention) -> bool:
    """Whether it is the empty `it` of `it is clear that`, `it was said that` or `it seems that`."""
    word, verb = mention.start, tree.heads[mention.start]
    if mention.end != word or tree.words[word] != "it":
        return False
    if tree.relations[word] not in ("nsubj", "nsubjpass"):
        return tree.relations[word] == "expl"
    if tree.words[verb] in _RAISING or tree.relations[word] == "nsubjpass":
        clauses = tree.dependents(verb, "ccomp")
    elif tree.words[verb] in _COPULAS and (predicates := tree.dependents(verb, "acomp", "attr")):
        clauses = [c for holder in (verb, *predicates) for c in tree.dependents(holder, *_CLAUSES)]
        # The parser reads the infinitive of `it is a mistake to leave` as a relative clause.
        relatives = [c for holder in predicates for c in tree.dependents(holder, "relcl")]
        clauses += [clause for clause in relatives if tree.beside(clause, -1) == "to"]
    else:
        return False
    return any(clause > verb for clause in clauses)


_BASIC = (filler, nationality_adjective, stop_word, pleonastic_it)
FILTERS: dict[str, tuple[Callable[[Tree, Mention], bool], ...]] = {
    "all": (*_BASIC, negated, partitive, bare_noun, percent_or_money),
    "basic": _BASIC,
}
