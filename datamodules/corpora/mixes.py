"""Several corpora as one: those of `a,b,c`, and those of a CorefUD release."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from datamodules.corpus import MAX_MIXED, SPLITS, Corpus
from datamodules.document import Document
from datamodules.errors import InputError
from datamodules.formats.conllu import TREEBANK_FILE
from datamodules.formats.files import Collection
from datamodules.overlap import check_apart


def treebanks_in(collection: Collection) -> dict[str, Collection]:
    """Return each corpus's files by a name such as `es_ancora`, if all have CorefUD's names."""
    files = defaultdict(list)
    for file in collection.files:
        if not (treebank := TREEBANK_FILE.match(file.name)):
            return {}
        files[treebank[1].lower()].append(file)
    return {name: Collection(collection.root, own, []) for name, own in sorted(files.items())}


def plain_name(name: str) -> str:
    """Return a corpus's name in the characters that MLflow allows, and with no space."""
    return re.sub(r"[^\w.-]", "_", name)


def mixed(name: str, members: Sequence[Corpus[Document]]) -> Corpus[Document]:
    """Join corpora into one.

    Each document records its own corpus, and that one's rule on singletons.
    """
    if len(members) > MAX_MIXED:
        raise InputError(f"a mix holds at most {MAX_MIXED} corpora, not {len(members)}", name)
    names = tuple(plain_name(member.name) for member in members)
    if twice := [own for own, uses in Counter(names).items() if uses > 1]:
        raise InputError(f"two corpora are called {twice[0]}: leave one out, or rename it", name)
    uses = Counter(d.key for member in members for part in member.splits.values() for d in part)

    def marked(document: Document, at: int) -> Document:
        has_singletons = members[at].singletons
        scoring = replace(document.scoring, mix=names, member=at, has_singletons=has_singletons)
        prefix = f"{names[at]}/" * (uses[document.key] > 1)  # so that one file can hold them all
        return replace(document, name=prefix + document.name, scoring=scoring)

    splits = {
        split: [marked(d, at) for at, one in enumerate(members) for d in one.splits.get(split, ())]
        for split in SPLITS
        if any(split in member.splits for member in members)
    }
    check_apart(splits, Path(name))
    contents = json.dumps([(member.fingerprint, member.singletons) for member in members])
    named = list(zip(names, members, strict=True))
    return Corpus(
        name=name,
        splits=splits,
        fingerprint=hashlib.sha256(contents.encode()).hexdigest()[:16],
        singletons=any(member.singletons for member in members),
        tags={f"{own}.{key}": value for own, one in named for key, value in one.tags.items()},
        records={f"{own}/{key}": text for own, one in named for key, text in one.records.items()},
    )
