"""Generated pairs with the results of ufal/corefud-scorer 4fd7b0e, and a small release."""

import json
import re
from pathlib import Path

import udapi

from datamodules.garbage import without_cycle_collection
from tests.ldc_trees import put

_ROWS = Path(__file__).with_name("corefud_cases.jsonl").read_text().splitlines()
CASES = [json.loads(row) for row in _ROWS]


def case_files(number):
    """Writes the case whose name starts with that number."""
    case = CASES[number - 1]
    return case, *(put(Path(f"{side}.conllu"), case[side]) for side in ("key", "response"))


def treebank(name, *rows):
    """A document. A row is `ID FORM HEAD [ENTITY]`, and `|` ends a sentence."""
    lines = [f"# newdoc id = {name}", "# global.Entity = eid-etype-head-other"]
    for number, sentence in enumerate(",".join(rows).split("|"), 1):
        lines.append(f"# sent_id = {name}-{number}")
        for at, form, head, *entity in map(str.split, filter(str.strip, sentence.split(","))):
            tree = f"_\t_\t{head}:nsubj" if "." in at else f"{head}\tdep\t_"
            misc = "Entity=" + entity[0].replace("e", f"e{name}") if entity else "_"
            lines.append(f"{at}\t{form}\t_\tX\t_\t_\t{tree}\t{misc}")
        lines.append("")
    return "\n".join(lines) + "\n"


def with_zero(name):
    """One chain, of a phrase and a zero. `Bob` is a singleton that is not annotated."""
    return treebank(
        name,
        "1 the 2 (e1--2, 2 cook 3 e1), 3 saw 0, 4 Bob 3 |",
        "0.1 _ 1 (e1--1), 1 left 0, 2 . 1",
    )


def with_singleton(name):
    return treebank(name, "1 Ann 2 (e1--1), 2 met 0, 3 Eva 2 (e2--1) | 1 She 2 (e1--1), 2 left 0")


def write_release(folder):
    """As CorefUD unpacks. Its two corpora use the same names for their documents."""
    put(folder / "README.md", "# CorefUD\n")
    for title, prefix, make in (
        ("Spanish-A", "es_a", with_zero),
        ("English-B", "en_b", with_singleton),
    ):
        own = folder / "data" / f"CorefUD_{title}"
        put(own / "LICENSE.txt", "A licence.\n")
        put(own / f"{prefix}-corefud-train.conllu", "".join(map(make, "abcdfg")))
        put(own / f"{prefix}-corefud-dev.conllu", "".join(map(make, "xy")))
    return folder


def udapi_document(path):
    with without_cycle_collection():  # or udapi ends with a full one, which is slow beside torch
        return udapi.Document(str(path))


def by_udapi(path):
    """The chains as the format's own library reads them: each mention's nodes and head."""
    return sorted(
        sorted(([w.address() for w in m.words], m.head.address()) for m in entity.mentions)
        for entity in udapi_document(path).coref_entities
    )


def without_coreference(path):
    text = re.sub(r"\b(Entity|Bridge|SplitAnte)=[^|\n]*\|?", "", Path(path).read_text())
    return re.sub(r"\t$", "\t_", re.sub(r"\|$", "", text, flags=re.M), flags=re.M).rstrip("\n")
