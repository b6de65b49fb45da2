import conllu
import pytest

from datamodules.document import Document, Mention
from datamodules.errors import InputError
from datamodules.formats import write_documents
from tests.datamodules.samples import table
from tests.documents import chain_texts


def test_types_heads_speakers_and_multiword_tokens(read):
    text = table(
        "# speaker = Ann Lee",
        "1 Her Entity=(e2-person-2(e1-person-1)",
        "2-3 cook's _",
        "2 cook Bridge=e1<e2|Entity=e2)|SpaceAfter=No",
        "3 's _",
        "",
        "1 She SplitAnte=e1<e2|Entity=(e1-self%2Dperson)",
    )
    [document] = read("a.conllu", text)
    assert document.sentences == (("Her", "cook", "'s"), ("She",))
    assert document.speakers == ("Ann Lee",) * 3 + ("-",)
    labels = [[(m.span, m.entity_type, m.head) for m in chain] for chain in document.chains]
    assert labels == [
        [((0, 0), "person", 0), ((3, 3), "self-person", None)],
        [((0, 1), "person", 1)],
    ]


@pytest.mark.parametrize(
    ("fields", "opens", "closes"),
    [
        ("GRP", "(1", "1)"),
        ("GRP-etype-infstat-minspan", "(1-place-new-1,2", "1)"),
        ("entity-GRP-identity", "(place-1-Oslo", "place-1-Oslo)"),
    ],
)
def test_declared_fields(read, fields, opens, closes):
    rows = f"1 a Entity={opens}", f"2 b Entity={closes}", f"3 c Entity={opens})"
    assert chain_texts(read("a.conllu", table(*rows, fields=fields))[0]) == [["a b", "c"]]


def test_brackets_are_read_in_written_order(read):
    text = table("1 a Entity=(e1", "2 b Entity=e1)(e1", "3 c Entity=e1)")
    assert read("a.conllu", text)[0].spans == [[(0, 1), (1, 2)]]


def test_zero_and_discontinuous_mentions_are_kept(read, caplog):
    text = table(
        "1 a Entity=(e5[1/2]-thing-2)",
        "1.1 _ Entity=(e6-person-1)(e7-person-2",
        "2 b Entity=e7)",
        "3 c Entity=(e5[2/2]-thing-2)",
    )
    [document] = read("a.conllu", text)
    assert [(m.nodes, m.head, m.empty_head) for (m,) in document.chains] == [
        (((0, 1),), None, (0, 1)),
        (((0, 0), (2, 0)), 2, None),
        (((0, 1), (1, 0)), 1, None),
    ]
    assert (chain_texts(document), caplog.text) == ([["a b c"], ["b"]], "")


def test_what_is_written_parses_with_the_conllu_package(tmp_path):
    chains = ((Mention(0, 0),), (Mention(0, 1, "person", head=1),))
    documents = [Document(name, (("Her", "New York"),), chains) for name in "ab"]
    write_documents(documents, tmp_path / "a.conllu")
    sentences = conllu.parse((tmp_path / "a.conllu").read_text())
    assert [sentence.metadata["newdoc id"] for sentence in sentences] == ["a", "b"]
    assert [(word["form"], word["misc"]) for word in sentences[1]] == [
        ("Her", {"Entity": "(e4-person-2(e3)"}),
        ("New York", {"Entity": "e4)"}),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("1 a Entity=(e1"), ":3: .*never closes"),
        (table("1 a Entity=e1)"), ":3: .*none is open"),
        (table("1 a Entity=e1"), ":3: cannot read the brackets"),
        (table("1 a Entity=(e1[1/2])"), ":3: .*never comes"),
        (table("1 a Entity=(e1[2/2])"), ":3: .*follows no piece 1"),
        (table("1-2 a Entity=(e1)"), ":3: .*not on a range"),
        (table("1 a _", "3 b _"), ":4: word 3 follows word 1"),
        (table("x a _"), ":3: 'x' is not a word's number"),
        (table() + "1\ta\n", ":4: .*10 columns"),
        (table(fields="etype"), ":2: .*no 'eid'"),
    ],
    ids=range(10),
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=rf"a\.conllu{message}"):
        read("a.conllu", text)


def test_a_treebank_without_coreference_is_no_key(read):
    text = "# sent_id = 1\n1\ta\t_\t_\t_\t_\t_\t_\t_\t_\n"
    assert read("a.conllu", text)[0].words == ("a",)
    with pytest.raises(InputError, match="no coreference"):
        read("a.conllu", text, role="key")
