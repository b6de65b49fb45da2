"""Documents for tests: built from bare offsets, and read back as text."""

from datamodules.document import Document, Mention


def document(chains, words=60, name="d"):
    words = [f"w{at}" for at in range(words)] if isinstance(words, int) else words.split()
    mentions = tuple(tuple(Mention(*span) for span in chain) for chain in chains)
    return Document(name, (tuple(words),), mentions)


def chain_texts(document):
    return [[" ".join(document.words[a : b + 1]) for a, b in chain] for chain in document.spans]
