"""CoNLL as other corpora and tools write it."""

import pytest

from datamodules.errors import InputError
from datamodules.formats import read_documents
from tests.cases.samples import FERRY, FILES, MILL, mill_conll

ROW = "mill 2 {n} {word} {chains}"
ENTITIES = ["(DATE)", "*", "(FAC*", "*)", "*", "(PERSON)", "*", "*"]


@pytest.mark.parametrize(
    ("file", "key"),
    [
        ("01-space-in-name", "harbour notes_0"),
        ("02-no-speaker-column", "harbour_0"),
        ("08-wikicoref", "Harbour ferry_0"),
        ("09-number-first", "harbour_0"),
    ],
)
def test_each_dialect_gives_the_ferry(records, file, key):
    assert records("convert", FILES / f"{file}.conll") == [{"doc_key": key, **FERRY}]


@pytest.mark.parametrize("name", ["the old mill", "chapter 2", "2 0 1", "a (b) c+"])
@pytest.mark.parametrize("gap", [" ", "   ", "\t"])
def test_01_the_header_says_where_a_name_with_spaces_ends(records, write, name, gap):
    text = mill_conll(gap.join([name, "2", "{n}", "{word}", "{chains}"]), f"({name}); part 002")
    assert records("convert", write("a.conll", text)) == [{"doc_key": f"{name}_2", **MILL}]


def test_01_a_header_may_also_repeat_the_first_two_cells(records, write):
    text = mill_conll(ROW, "mill 2")
    assert records("convert", write("a.conll", text)) == [{"doc_key": "mill 2_0", **MILL}]


@pytest.mark.parametrize("name", ["old mill", "chapter 2"])
def test_01_a_name_with_spaces_that_the_header_lacks_is_refused(records, write, name):
    with pytest.raises(InputError, match=r"a\.conll:2: .*is there a space"):
        records("convert", write("a.conll", mill_conll(name + " 2 {n} {word} {chains}")))


@pytest.mark.parametrize("predicates", ["", "(V*) "])
def test_02_named_entities_are_no_speakers(write, predicates):
    row = "mill 2 {n} {word} X * - - - {entity} " + predicates + "{chains}"
    [read] = read_documents(write("a.conll", mill_conll(row, entity=ENTITIES)))
    assert read.speakers is None
    assert [entity.entity_type for entity in read.named_entities] == ["DATE", "FAC", "PERSON"]


@pytest.mark.parametrize("names", [["Ann", "Speaker#2"], ["(unknown)", "-"], ["*", "Bo"]])
def test_02_true_speakers_stay(write, names):
    text = mill_conll("mill 2 {n} {word} X * - - - {speaker} {chains}", speaker=names * 4)
    assert read_documents(write("a.conll", text))[0].speakers == tuple(names * 4)


def test_08_null_is_passed_over_but_a_stray_row_is_not(records, write):
    first, second = mill_conll(ROW), mill_conll(ROW, "(mill); part 003")
    found = records("convert", write("a.conll", "null\n", first, "\nnull \nnull\n", second))
    assert found == [{"doc_key": f"mill_{part}", **MILL} for part in (2, 3)]
    with pytest.raises(InputError, match=r"a\.conll:15: expected '#begin document'"):
        records("convert", write("a.conll", first, "null\n", "null 0 0 Ann (1)\n"))


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(
    "row",
    [
        "{n}\t{word}\tNN\t{chains}",
        "{n} {word} {word} {word} NN NN _ _ 0 0 ROOT ROOT (org) {chains}",
        "{n}\t{word}\t{word} x\t\t3\t{chains}\t",
        "7 2 {n} {word} {chains}",  # these two are CoNLL-2012
        "7\t2\t{n}\t{word}\tNN\t{chains}",
    ],
)
def test_09_the_number_may_come_first(records, write, row, first):
    text = mill_conll(row, "(7); part 002", first)
    assert records("convert", write("a.conll", text)) == [{"doc_key": "7_2", **MILL}]


@pytest.mark.parametrize("file", ["10-other-words.conll", "10-two-columns.conll"])
def test_10_a_response_without_the_words_is_scored_only_by_position(conll_f1, file):
    key = FILES / "10-key.conll"
    assert conll_f1(key, FILES / file, "--by-position") == pytest.approx(0.625)
    with pytest.raises(InputError, match=file):
        conll_f1(key, FILES / file)


@pytest.mark.parametrize("header", ["(mill); part 2", ""])
@pytest.mark.parametrize(
    "row", ["{chains}", "{word} {chains}", "a b\tx y [WORD] (7 *) {chains}", "{word}\t{cell}"]
)
def test_10_only_the_last_column_counts(conll_f1, write, row, header):
    cells = ["", "", "(1|(0)", "1)", "", "(0)", "", "(1)"]
    text = mill_conll(row, header, cell=cells).replace("\n\n", "\n# a comment\n", 1)
    key = write("key.jsonl", {"doc_key": "mill_2", **MILL})
    assert conll_f1(key, write("a.conll", text), "--by-position") == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sold -\n", "", "7 rows for the key's 8"),
        ("sold -\n", "sold -\nall -\n", "9 rows for the key's 8"),
        ("sold -", "sold", r"a\.conll:10: the last column, 'sold'"),
        ("(mill)", "(farm)", "it lacks 1 document"),
    ],
)
def test_10_other_rows_or_documents_are_refused(conll_f1, write, old, new, message):
    response = write("a.conll", mill_conll("{word} {chains}").replace(old, new))
    with pytest.raises(InputError, match=message):
        conll_f1(write("key.conll", mill_conll(ROW)), response, "--by-position")
