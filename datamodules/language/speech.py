"""Tells what characters say from what the narrator says, by quotation marks and dashes."""

from datamodules.document import Document

NARRATION = 0
_CLOSERS = {
    '"': {'"'},
    "'": {"'"},
    "``": {"''"},
    "`": {"'"},
    "\u201c": {"\u201d"},
    "\u2018": {"\u2019"},
    "\u00ab": {"\u00bb"},
    "\u201e": {"\u201c", "\u201d"},
}
_DASHES = {"\u2014", "--"}
_LONGEST = 1000  # words. A mark that was never closed must not turn the rest into speech


def quotations(document: Document) -> list[int]:
    """Each word's quotation, numbered from 1, or `NARRATION`. One inside another is part of it."""
    numbers: list[int] = []
    opener, number, opened = "", 0, 0
    for sentence in document.sentences:
        if opener in _DASHES or len(numbers) - opened > _LONGEST:
            opener = ""
        for at, word in enumerate(sentence):
            before = sentence[at - 1] if at else ""
            after = sentence[at + 1] if at + 1 < len(sentence) else ""
            if not opener:
                if _opens(word, before, after):
                    opener, number, opened = word, number + 1, len(numbers)
            elif word == opener and not before and after[:1].isupper():
                opened = len(numbers)  # each paragraph of a speech opens it again
            elif word in _CLOSERS.get(opener, ()) and not _is_apostrophe(word, before, after):
                opener = ""
            numbers.append(number if opener else NARRATION)
    return numbers


def _opens(word: str, before: str, after: str) -> bool:
    if word in _DASHES:
        return not before
    return word in _CLOSERS and bool(after) and not _is_apostrophe(word, before, after)


def _is_apostrophe(word: str, before: str, after: str) -> bool:
    """Whether a mark is an apostrophe, as in `the boys ' hats` and `goin ' home`."""
    return word in "'\u2019" and before.endswith(("s", "in")) and after[:1].isalpha()
