import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from datamodules.corpora import load_corpus
from datamodules.errors import InputError
from datamodules.files import download
from tests.ldc_trees import put

FILES = {"sub/a.txt": ("data/a.txt", hashlib.sha256(b"right").hexdigest())}


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder that stands in for GitHub, on the loopback interface."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(download, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield tmp_path / "served"
        server.shutdown()


def test_a_file_is_downloaded_once(served, tmp_path):
    remote = put(served / "o/r/abc/data/a.txt", "right")
    download.fetch("o/r", "abc", FILES, tmp_path / "local")
    remote.unlink()
    download.fetch("o/r", "abc", FILES, tmp_path / "local")
    assert (tmp_path / "local/sub/a.txt").read_text() == "right"


def test_an_empty_file_is_downloaded_again(served, tmp_path):
    put(served / "o/r/abc/data/a.txt", "right")
    local = put(tmp_path / "local/sub/a.txt", "")
    download.fetch("o/r", "abc", FILES, tmp_path / "local")
    assert local.read_text() == "right"


@pytest.mark.parametrize(("name", "message"), [("a.txt", "SHA256"), ("other.txt", "404")])
def test_a_wrong_or_absent_file_leaves_nothing(served, tmp_path, name, message):
    put(served / "o/r/abc/data" / name, "wrong")
    with pytest.raises(InputError, match=f"cannot download .*{message}"):
        download.fetch("o/r", "abc", FILES, tmp_path / "local")
    assert not any(file.is_file() for file in (tmp_path / "local").rglob("*"))


def test_litbank_comes_whole_from_its_two_repositories(served, public_data, tmp_path, monkeypatch):
    folder = public_data("litbank")
    for place, target in (
        ("litbank/3e50db0ffc033d7ccbb94f4d88f6b99210328ed8/coref", "coref"),
        (
            "lrec2020-coref/e30de53743d36d1ea2c9e7292c69477fa332713c/data/litbank_tenfold_splits",
            "splits",
        ),
    ):
        (served / "dbamman" / place).parent.mkdir(parents=True)
        (served / "dbamman" / place).symlink_to(folder.absolute() / target)
    monkeypatch.setenv("COREFGRID_DATA", str(tmp_path / "data"))
    assert len(load_corpus("litbank").split("train")) == 80


def test_winobias_comes_with_its_licence(served, public_data, tmp_path, monkeypatch):
    folder = public_data("winobias").absolute()
    root = served / "uclanlp/corefBias/0bce984dd081bbc10b0622f326727a024c607895"
    (root / "WinoBias/wino/data").mkdir(parents=True)
    (root / "WinoBias/wino/data/conll_format").symlink_to(folder)
    (root / "LICENSE").symlink_to(folder / "LICENSE")
    monkeypatch.setenv("COREFGRID_DATA", str(tmp_path / "data"))
    assert len(load_corpus("winobias").split("test")) == 4 * 396
    assert (tmp_path / "data/winobias/LICENSE").is_file()
