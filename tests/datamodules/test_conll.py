import pytest

from datamodules.errors import InputError
from tests.documents import chain_texts
from tests.ldc_trees import ONTONOTES_PART, fill


def conll(*cells, header="#begin document (d); part 000", words="abcdef"):
    rows = [f"d\t0\t{at}\t{words[at]}\t-\t{cell}" for at, cell in enumerate(cells)]
    return "\n".join([header, *rows, "", "#end document", ""])


def test_ontonotes_columns(read):
    [document] = read("a.v4_gold_conll", fill(ONTONOTES_PART, id="bc/x/00/x_0001", part=2))
    assert (document.name, document.part, document.genre) == ("bc/x/00/x_0001", 2, "bc")
    assert list(map(" ".join, document.sentences)) == [
        "Ann paid her cook ( New Oslo ) .",
        "He left ?",
    ]
    assert chain_texts(document) == [["Ann", "her"], ["her cook", "He"]]
    assert document.speakers == ("Speaker#1",) * 9 + ("Bob_Lee",) * 3
    assert document.tags[:3] == ("NNP", "VBD", "PRP$")
    assert document.parses[-3:] == ("(TOP(S(NP*)", "(VP*)", "*))")
    entities = [(entity.span, entity.entity_type) for entity in document.named_entities]
    assert entities == [((0, 0), "PERSON"), ((5, 6), "GPE")]


def test_no_part_number_underscores_a_hash_word_and_no_final_newline(read):
    clean = read("a.conll", conll("(1)", "-", "(1)", words="a#c"))
    odd = conll("(1)", "_", "(1)", words="a#c", header="#begin document (d)").rstrip()
    assert read("a.conll", odd) == clean
    assert clean[0].words == ("a", "#", "c")


@pytest.mark.parametrize(
    ("cells", "spans"),
    [
        (("(1(1)", "1)"), [[(0, 0), (0, 1)]]),
        (("(1", "(1", "1)", "1)"), [[(0, 3), (1, 2)]]),
        (("(1", "(2", "1)", "2)"), [[(0, 2)], [(1, 3)]]),
        (("(3(4)", "(2", "2)3)"), [[(0, 0)], [(0, 2)], [(1, 2)]]),
        (("(1)|(2)", "(2)"), [[(0, 0)], [(0, 0), (1, 1)]]),
    ],
)
def test_brackets(read, cells, spans):
    assert read("a.conll", conll(*cells))[0].spans == spans


def test_a_close_and_an_open_in_one_cell_are_read_as_the_official_scorer_does(read, caplog):
    assert read("a.conll", conll("(1", "1)|(1", "1)"))[0].spans == [[(0, 2), (1, 1)]]
    assert "a.conll:3" in caplog.text


def test_litbank_leaves_its_last_column_empty(read):
    rows = ["d\t0\t0\tAnn" + "\t_" * 8 + "\t(0)", "d\t0\t1\tran" + "\t_" * 8 + "\t"]
    text = "\n".join(["#begin document (d); part 0", *rows, "", "#end document"])
    for variant in (text, text.replace("\t", " ")):
        [document] = read("a.conll", variant)
        assert (document.words, document.spans, document.speakers) == (
            ("Ann", "ran"),
            [[(0, 0)]],
            None,
        )


def test_ontogum_is_named_after_its_file(read):
    text = "# begin document \n0\t#tag\t(3(4)\n1\tNew York\t3)\n2\tx\t_\n# end document\n"
    [document] = read("GUM_bio_x.conll", text)
    assert (document.name, document.genre, document.named) == ("GUM_bio_x", "bio", False)
    assert chain_texts(document) == [["#tag"], ["#tag New York"]]


def test_gum_labels_carry_types(read):
    rows = "0\tits\t(person-4(place-9-Oslo)\n1\tking\tperson-4)\n2\tOslo\t(place-9-Oslo)\n"
    [document] = read("a.conll", f"# begin document GUM_bio_x\n{rows}# end document\n")
    assert chain_texts(document) == [["its", "Oslo"], ["its king"]]
    assert [chain[0].entity_type for chain in document.chains] == ["place", "person"]


def test_words_numbered_through_the_document_break_at_blank_lines(read):
    text = (
        conll("-", "-", "-")
        .replace("\nd\t0\t2", "\n\nd\t0\t2")
        .replace("\nd\t0\t1", "\n# x\nd\t0\t1")
    )
    assert read("a.conll", text)[0].sentences == (("a", "b"), ("c",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (conll("-", "(1", "-"), r":3: a mention of chain '1' opens here and never closes"),
        (conll("-", "1)"), r":3: a mention of chain '1' closes here, but none is open"),
        (conll("7"), r":2: the last column, '7', is not coreference"),
        (conll("*"), r":2: the last column, '\*', is not coreference"),
        (conll("(GPE)"), r":2: the last column"),
        (conll("(1)", "(1)").replace("b\t-\t(1)", "b\t-"), r":3: the row has 5 columns"),
        (conll("-", "-").replace("\tb\t-\t-", ""), r":3: cannot read"),
        (conll("-").replace("\t0\ta", "\tx\ta"), r":2: 'x' is not a word's number"),
        (conll("-").replace("#end document", ""), r":1: .* no '#end document'"),
        (conll("-").replace("#end document\n", "") + conll("-"), r":1: .* no '#end document'"),
        (conll("-") + "d 0 0 a - -\n", r":5: expected '#begin document'"),
        (conll("-") + "#end document\n", r":5: .* follows no '#begin"),
        (conll("-") * 2, r"'d_0' is twice in this file"),
        (conll("-", words=["[WORD]"]), r":2: this is a CoNLL-2012 skeleton.*skeleton2conll"),
        (conll("(1" * 1001), r":2: more than 1,000 mentions are open"),
        ("", r"holds no document"),
    ],
    ids=range(16),
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=rf"a\.conll.*{message}"):
        read("a.conll", text)
