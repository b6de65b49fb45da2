"""CoNLL-U as CorefUD's systems, Stanza and older GUM write it."""

import re

import pytest

from datamodules.errors import InputError
from tests.cases.samples import FERRY, FILES, MILL
from tests.jobs.predict.samples import STORED

DECLARED = "# global.Entity = eid-etype-head-other\n"


def conllu(*sentences, header=DECLARED):
    """A sentence is its nodes, each `ID FORM HEAD MISC`. An empty node's HEAD is its DEPS."""
    lines = []
    for number, nodes in enumerate(sentences):
        rows = [node.split() for node in nodes]
        words = " ".join(row[1] for row in rows if row[0].isdecimal())
        lines += [f"# sent_id = s{number}", f"# text = {words}"]
        for node, form, head, misc in rows:
            tree = f"{head}\tdep\t_" if node.isdecimal() else f"_\t_\t{head}"
            lines.append(f"{node}\t{form}\t_\t_\t_\t_\t{tree}\t{misc}")
        lines.append("")
    return f"# newdoc id = mill\n{header}" + "\n".join([*lines, ""])


def mill(misc, header=DECLARED):
    """`misc` is a word's cell by its place in the document."""
    cells = (misc.get(at, "_") for at in range(8))
    sentences = [
        [f"{n} {word} {n - 1} {next(cells)}" for n, word in enumerate(words, 1)]
        for words in MILL["sentences"]
    ]
    return conllu(*sentences, header=header)


def entities(brackets):
    return {at: f"Entity={cell}" for at, cell in brackets.items()}


KEY = mill(entities({2: "(e1--2(e2--1)", 3: "e1)", 5: "(e2--1)", 7: "(e1--1)"}))


def complaints(caplog, run):
    try:
        run()
    except InputError as error:
        return str(error)
    return caplog.text


@pytest.mark.parametrize("side", [1, -1], ids=["response", "key"])
@pytest.mark.parametrize("kind", ["identity", "declared", "undeclared"])
def test_04_a_file_with_no_mention_is_named(conll_f1, write, caplog, kind, side):
    full, bare = FILES / "04-key.conllu", FILES / "04-no-entity.conllu"
    if kind != "identity":
        header = DECLARED if kind == "declared" else "# note = no Entity yet\n"
        full, bare = (
            write("full.conllu", KEY),
            write("bare.conllu", mill({0: "NamedEntity=No"}, header)),
        )
    assert bare.name in complaints(caplog, lambda: conll_f1(*[full, bare][::side]))


def without_entities(text):
    text = re.sub(r"(?m)^# global\.Entity.*\n", "", text)
    return re.sub(r"(?m)\t$", "\t_", re.sub(r"\|Entity=[^|\n]*|Entity=[^|\n]*\|?", "", text))


STORY = conllu(
    ["1 Ann 2 Entity=(e7--1)|Gloss=A", "2 met 0 _", "3 Bob 2 Lang=en", "4 . 2 _"],
    ["1-2 Sheleft _ _", "1 She 2 _", "2 left 0 _", "2.1 _ 2:obl _", "3 . 2 _"],
    header=DECLARED + "# licence = none\n",
)


@pytest.mark.parametrize("made", [False, True])
def test_05_predict_changes_only_entity(command, write, tmp_path, made):
    source = write("in.conllu", STORY) if made else FILES / "05-input.conllu"
    command("predict", STORED, source, "-o", tmp_path / "out.conllu")
    written = (tmp_path / "out.conllu").read_text()
    assert without_entities(written) == without_entities(source.read_text())
    openings = re.findall(r"\([^()|\n]*", written)
    assert openings
    assert all(re.fullmatch(r"\(e[0-9]+-[^-]*-[0-9]+", opening) for opening in openings)


@pytest.mark.parametrize(
    ("flags", "kept", "dropped"),
    [
        ([], 0.360185, 0.438889),
        (["--match", "exact"], 0.360185, 0.438889),
        (["--match", "partial"], 0.679861, 0.808333),
        (["--match", "head"], 0.847222, 1),
    ],
)
def test_06_each_matching_gives_the_corefud_scorers_figure(conll_f1, flags, kept, dropped):
    files = FILES / "05-06-key.conllu", FILES / "06-response.conllu"
    assert conll_f1(*files, *flags) == pytest.approx(kept, abs=1e-6)
    assert conll_f1(*files, *flags, "--singletons", "drop") == pytest.approx(dropped, abs=1e-6)


@pytest.mark.parametrize(
    ("brackets", "perfect"),
    [
        ({2: "(e2--1)", 3: "(e1--1)"}, {"partial", "head"}),
        ({1: "(e1--3", 2: "(e2--1)", 3: "e1)"}, {"head"}),
    ],
    ids=["shorter", "longer"],
)
def test_06_a_partial_match_lies_inside_the_keys_mention(conll_f1, write, brackets, perfect):
    key = write("key.conllu", KEY)
    response = write("a.conllu", mill(entities(brackets | {5: "(e2--1)", 7: "(e1--1)"})))
    scores = {m: conll_f1(key, response, "--match", m) for m in ("exact", "partial", "head")}
    assert {match for match, score in scores.items() if score == 1} == perfect


def test_07_zeros_count(conll_f1):
    score = conll_f1(FILES / "07-key.conllu", FILES / "07-response.conllu")
    assert score == pytest.approx(0.722222, abs=1e-6)


def test_07_zeros_pair_by_their_dependencies(conll_f1, write):
    def zero(name, node, deps):
        nodes = sorted(["1 vino 0 _", "2 ayer 1 _", f"{node} _ {deps} Entity=(e1--1)"])
        return write(name, conllu(["1 Ana 0 Entity=(e1--1)"], nodes))

    key = zero("key.conllu", "0.1", "1:nsubj")
    assert conll_f1(key, zero("a.conllu", "2.1", "1:nsubj")) == 1
    assert conll_f1(key, zero("a.conllu", "2.1", "2:obj")) < 1


def test_16_a_type_is_never_taken_for_a_chain(records, write):
    old = entities({0: "(time-4-1999)", 5: "(person-2-Ann)", 7: "(time-9-Mill)"})
    for path in (FILES / "16-type-first.conllu", write("a.conllu", mill(old, header=""))):
        with pytest.raises(InputError, match=r"global\.Entity"):
            records("convert", path)
    path = write("a.conllu", mill(old, header="# global.Entity = etype-GRP-identity\n"))
    assert records("convert", path)[0]["clusters"] == [[[0, 0]], [[5, 5]], [[7, 7]]]
    path = write("a.conllu", KEY.replace(DECLARED, "").replace("--", "-place-"))
    assert records("convert", path)[0]["clusters"] == MILL["clusters"]


def test_17_stanzas_chains(records, write):
    assert records("convert", FILES / "17-stanza.conllu")[0]["clusters"] == FERRY["clusters"]
    chains = {2: "unit-id12,start-repr-id3", 3: "end-repr-id3", 5: "unit-repr-id12", 7: "unit-id3"}
    misc = {at: f"start_char=0|coref_chains={cell}|ner=O" for at, cell in chains.items()}
    path = write("a.conllu", mill(misc, header=""))
    assert records("convert", path)[0]["clusters"] == MILL["clusters"]
