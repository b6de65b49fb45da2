"""ACE and Rich ERE, whose mentions are characters of another file."""

import re

import pytest

from datamodules.errors import InputError
from datamodules.formats import read_documents
from tests.documents import chain_texts
from tests.ldc_trees import ACE_SOURCE, FORUM_SOURCE, fill, put, write_apf, write_ere


@pytest.fixture
def apf(tmp_path):
    return write_apf(tmp_path / "bc" / "timex2norm", "d.01", fill(ACE_SOURCE, id="d.01"))


@pytest.fixture
def ere(tmp_path):
    def write(marked):
        return write_ere(tmp_path / "ere/d.rich_ere.xml", tmp_path / "source/d.cmp.txt", marked)

    return write


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    return put(path, text.replace(old, new, 1))


def test_ace_extents(apf, caplog):
    [document] = read_documents(apf)
    assert (document.name, document.genre) == ("d.01", "bc")
    assert chain_texts(document) == [
        ["Ann", "me"],
        ["A&B", "The Oslo based firm"],
        ["the cook", "He", "him"],
        ["Oslo", "Oslo"],
        ["Bob"],
    ]
    cook = document.chains[2][0]
    assert (cook.entity_type, cook.mention_type, document.words[cook.head]) == (
        "PER",
        "NOM",
        "cook",
    )
    assert ("He", "thanked", "me", ".") in document.sentences
    said_by = dict(zip(document.words, document.speakers, strict=True))
    assert [said_by[word] for word in ("STORY", "thanked", "pays")] == ["-", "Ann", "Bob"]
    assert not caplog.text


def test_ace_heads_are_over_the_same_words(apf):
    [heads], [extents] = read_documents(apf, mention_spans="heads"), read_documents(apf)
    assert heads.sentences == extents.sentences
    assert chain_texts(heads)[1:3] == [["A&B", "firm"], ["cook", "He", "him"]]


def test_ace_offsets_counted_out(tmp_path):
    """Worked out without `ldc_trees`: tags count for nothing, `&amp;` for five, END is included."""
    put(tmp_path / "d.sgm", "<DOC>\n<TEXT>\nA &amp; B hired the cook.\n</TEXT>\n</DOC>")
    extent = '<extent><charseq START="18" END="25">the cook</charseq></extent>'
    head = '<head><charseq START="22" END="25">cook</charseq></head>'
    entity = (
        f'<entity TYPE="PER"><entity_mention TYPE="NOM">{extent}{head}</entity_mention></entity>'
    )
    put(tmp_path / "d.apf.xml", f"<source_file><document>{entity}</document></source_file>")
    [document] = read_documents(tmp_path)
    assert (" ".join(document.words), document.spans) == ("A & B hired the cook .", [[(4, 5)]])


def test_a_sentence_never_ends_inside_a_mention(tmp_path):
    apf = write_apf(tmp_path, "d", "<T>They saw {a ORG NAM|Yes! We\n\nCan} today. It won.</T>")
    assert [len(sentence) for sentence in read_documents(apf)[0].sentences] == [8, 3]


def test_a_mention_that_is_not_at_its_offsets_is_reported(apf, caplog):
    [document] = read_documents(edit(apf, ">Bob<", ">Robert<"))
    assert len(document.chains) == 4
    assert re.search(r"1 mention\(s\) are not at their offsets.*apf.xml:\d+", caplog.text)


def test_a_source_that_was_edited_is_refused(apf):
    edit(apf.with_name("d.01.sgm"), "<DOC>", "<DOC>a preface")
    with pytest.raises(InputError, match="10 of 10 mentions are not at their offsets"):
        read_documents(apf)


def test_ere_authors_quotes_and_links(ere, caplog):
    path = ere(fill(FORUM_SOURCE, quoted="{c PER NOM|The ^$job} left."))
    [document] = read_documents(path)
    assert " ".join(document.words) == (
        "Ann The cook left Oslo . I miss him & the food . "
        "bob The cook left . I saw him in the city today ."
    )
    assert chain_texts(document) == [
        ["Ann", "I"],
        ["The cook", "him", "The cook", "him"],
        ["Oslo", "the city"],
        ["bob", "I"],
    ]
    assert document.speakers == ("Ann",) * 13 + ("bob",) + ("Ann",) * 4 + ("bob",) * 8
    assert chain_texts(read_documents(path, mention_spans="heads")[0])[2] == ["Oslo", "city"]
    assert (document.genre, caplog.text) == ("df", "")


def test_unannotated_quotes_are_left_out(ere, caplog):
    [document] = read_documents(ere(fill(FORUM_SOURCE, quoted="Somebody left.")))
    assert "Somebody" not in document.words
    assert "1 quoted region(s)" in caplog.text


def test_ere_offsets_that_are_off_by_one(ere):
    path = ere("Then {a PER NAM|Kim} left.")
    assert chain_texts(read_documents(edit(path, 'offset="5"', 'offset="4"'))[0]) == [["Kim"]]


def test_ere_offsets_that_skip_the_declaration_or_count_carriage_returns(ere, tmp_path):
    path = ere("a\r\n" * 5 + "{a PER NAM|Kim} left.")
    assert chain_texts(read_documents(path)[0]) == [["Kim"]]
    path = ere("<doc>{a PER NAM|Kim} left.")
    edit(tmp_path / "source/d.cmp.txt", "<doc>", '<?xml version="1.0"?>\n<doc>')
    assert chain_texts(read_documents(path)[0]) == [["Kim"]]


def test_an_excerpt_keeps_only_its_own_posts(tmp_path):
    marked = '<post author="a">One</post><post author="b">{x PER NAM|Kim} left</post>'
    path = write_ere(tmp_path / "t_27-70.rich_ere.xml", tmp_path / "t.xml", marked)
    assert read_documents(path)[0].words == ("b", "Kim", "left")


def test_a_stated_id_cannot_point_outside_the_release(tmp_path):
    path = write_ere(tmp_path / "in/d.rich_ere.xml", tmp_path / "secret.txt", "{a PER NAM|Kim}")
    with pytest.raises(InputError, match="found no source text"):
        read_documents(edit(path, 'doc_id="secret"', 'doc_id="../secret"'))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('START="', 'START="x', r":\d+: the start of <charseq> must be a whole number"),
        ("</entity>", "", r":\d+: not valid XML"),
        ('SYSTEM "apf.v5.1.1.dtd"', '[<!ENTITY a "aa"><!ENTITY b "&a;&a;">]', ":2: .*entities"),
        ('SYSTEM "apf.v5.1.1.dtd"', '[<!ENTITY a SYSTEM "d.01.sgm">]', ":2: .*entities"),
        ("<entity ", "<a>" * 5000 + "<entity ", r":\d+: not valid XML: Excessive depth"),
    ],
    ids=range(5),
)
def test_faults_are_named(apf, old, new, message):
    with pytest.raises(InputError, match=rf"apf\.xml{message}"):
        read_documents(edit(apf, old, new))


def test_an_external_dtd_is_never_read(apf):
    put(apf.with_name("apf.v5.1.1.dtd"), "not a DTD <<<")
    assert len(read_documents(apf)[0].chains) == 5


def test_a_missing_source_is_named(apf):
    apf.with_name("d.01.sgm").unlink()
    with pytest.raises(InputError, match=r"d\.01\.sgm, is not beside it"):
        read_documents(apf)
