"""Who says each word: the corpus's speaker, or inside quotation marks whoever is quoted."""

import re
from bisect import bisect
from dataclasses import dataclass

from lightning_modules.ranker.filters import word_set
from lightning_modules.ranker.tree import Tree

_DOUBLE = ("\N{LEFT DOUBLE QUOTATION MARK}", "``"), ("\N{RIGHT DOUBLE QUOTATION MARK}", "''"), '"'
_SINGLE = ("\N{LEFT SINGLE QUOTATION MARK}", "`"), ("\N{RIGHT SINGLE QUOTATION MARK}",), "'"
_REPORTING = word_set("""
    say says said tell tells told ask asks asked add adds added answer answers answered reply
    replies replied cried called shouted exclaimed whispered murmured muttered remarked observed
    continued repeated returned rejoined responded retorted inquired enquired demanded declared
    explained insisted suggested protested interrupted began announced wrote thought""")
_MAX_VERB_DISTANCE = 6  # words between a quotation's end and the verb that reports it


@dataclass(frozen=True)
class Speakers:
    of_word: list[int]
    named_by: dict[int, int]
    """The speaker that each word names, for the words that name one as a mention's head."""


def find_speakers(tree: Tree) -> Speakers:
    labels = tree.document.speakers or ("",) * len(tree.words)
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    of_word = [numbers[label] for label in labels]
    names = {
        part: numbers[label] for label in numbers for part in re.split(r"[\s_]", label.lower())
    }
    named_by = {
        word: names[text]
        for word, text in enumerate(tree.words)
        if text in names and tree.tags[word].startswith("NNP")
    }

    quotes = quotations(tree)
    quoted = {word for quote in quotes for word in quote}
    starts, voices = [quote.start for quote in quotes], list(range(-len(quotes), 0))
    for verb, text in enumerate(tree.words):
        if text not in _REPORTING or verb in quoted:
            continue
        after = bisect(starts, verb)
        reported = []
        if after and verb - quotes[after - 1].stop <= _MAX_VERB_DISTANCE:
            reported.append(after - 1)
        if after < len(quotes) and starts[after] in tree.sentence_of(verb):
            reported.append(after)
        # In `said Ann`, the parser often takes the subject for an object.
        subjects = tree.dependents(verb, "nsubj") or tree.dependents(verb, "dobj")
        if reported:
            voices[reported[-1]] = voices[reported[0]]
            named_by |= {word: voices[reported[0]] for word in subjects if word not in quoted}
    for quote, voice in zip(quotes, voices, strict=True):
        of_word[quote.start : quote.stop] = [voice] * len(quote)
    return Speakers(of_word, named_by)


def quotations(tree: Tree) -> list[range]:
    """Find the quotations, marks included, by double or single marks, whichever are commoner."""
    styles = [
        (_marks(tree, (*style[0], *style[1], style[2])), style) for style in (_DOUBLE, _SINGLE)
    ]
    marks, (openers, _, straight) = max(styles, key=lambda found: len(found[0]))
    quotes, start = [], None
    for word in marks:
        opens = tree.words[word] in openers
        if tree.words[word] == straight:  # a sentence's edges correct for an unmatched mark
            opens = bool(tree.beside(word, 1)) and (start is None or not tree.beside(word, -1))
        if opens and start is None:
            start = word
        elif not opens and start is not None:
            quotes.append(range(start, word + 1))
            start = None
    return quotes


def _marks(tree: Tree, forms: tuple[str, ...]) -> list[int]:
    def is_possessive(word: int) -> bool:
        return tree.tags[word] == "POS" and tree.beside(word, -1).endswith("s")

    return [at for at, text in enumerate(tree.words) if text in forms and not is_possessive(at)]
