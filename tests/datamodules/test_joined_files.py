"""What `cat` and `paste` make of good files."""

import pytest

from datamodules.errors import InputError
from datamodules.formats import read_documents, write_documents
from datamodules.formats.gap import read_answers
from datamodules.formats.inputs import Inputs
from tests.documents import document
from tests.ldc_trees import ONTONOTES_PART, fill, put


@pytest.mark.parametrize("reader", [read_documents, Inputs])
@pytest.mark.parametrize("suffix", [".jsonl", ".conll", ".conllu"])
def test_a_second_byte_order_mark_is_named(tmp_path, suffix, reader):
    path, texts = tmp_path / f"joined{suffix}", []
    for name in "ab":
        write_documents([document([[(0, 0), (1, 1)]], 3, name)], path)
        texts.append("\ufeff" + path.read_text())
    with pytest.raises(InputError, match="byte-order mark") as fault:
        reader(put(path, "".join(texts)))
    assert fault.value.line == texts[0].count("\n") + 1


def test_so_is_one_in_gap_answers_but_prose_may_hold_one(tmp_path):
    with pytest.raises(InputError, match=r"a\.tsv:2: a byte-order mark"):
        read_answers(put(tmp_path / "a.tsv", "\ufeffx-1\tTRUE\tFALSE\n\ufeffx-2\tTRUE\tFALSE\n"))
    (passage,) = Inputs(put(tmp_path / "a.txt", "\ufeffOne.\n\ufeffTwo."))
    assert passage.text == "One.\n\ufeffTwo."


@pytest.mark.parametrize("added", ["\t-", " _"])
def test_a_column_after_the_chains_is_named(read, added, caplog):
    lines = fill(ONTONOTES_PART, id="nw/a", part=0).splitlines()
    text = "\n".join(line + added * line.startswith("nw") for line in lines)
    with pytest.raises(InputError, match=r"a\.conll:2: .*column 14, the last.*column 13 holds"):
        read("a.conll", text, role="key")
    assert read("a.conll", text, role="response")[0].chains == ()
    assert "brackets in column 13, but chains are read from column 14" in caplog.text


def test_trees_names_and_roles_do_not_pass_for_chains(read, caplog):
    lines = fill(ONTONOTES_PART, id="nw/a", part=0).splitlines()
    text = "\n".join(f"{line.rsplit(' ', 1)[0]} -" if "nw" in line[:2] else line for line in lines)
    assert (read("a.conll", text, role="key")[0].chains, caplog.text) == ((), "")
