"""Bytes to text. `json.detect_encoding` is undocumented, so each encoding is tried."""

import bz2
import gzip
import io
import lzma
import zipfile

import pytest

from datamodules.errors import InputError
from datamodules.files.text import read_opening, read_text

TEXT = "Zoë left.\n她 ran 🏃\n"
ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


def zipped(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", data)
    return file.getvalue()


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["bare", "marked"])
@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", [TEXT, "a", ""], ids=["lines", "letter", "empty"])
def test_each_encoding_gives_the_text(tmp_path, text, encoding, mark):
    (path := tmp_path / "a").write_bytes((mark + text).encode(encoding))
    assert read_text(path) == read_opening(path) == text


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["bare", "marked"])
@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("fault", ["\0", "\udc00"], ids=["nul", "surrogate"])
def test_a_bad_character_is_refused_with_its_line(tmp_path, fault, encoding, mark):
    (path := tmp_path / "a").write_bytes(f"{mark}{TEXT}{fault}a".encode(encoding, "surrogatepass"))
    with pytest.raises(InputError, match=r"a:3: this is not text in UTF-8"):
        read_text(path)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_a_packed_file_is_refused(tmp_path, pack):
    (path := tmp_path / "a").write_bytes(pack(TEXT.encode()))
    with pytest.raises(InputError, match="unpack the file, or save it as UTF-8"):
        read_text(path)
