import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from datamodules.errors import InputError
from jobs.cluster.shared_file import SharedFile
from jobs.cluster.storage import Storage, scratch
from jobs.redaction import redacted
from jobs.tracking.retry_queue import RetryQueue
from jobs.trials import lease
from jobs.trials.lease import Lease


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at postgresql://ann:pa/ss@db/x now", "at postgresql://***@db/x now"),
        ("http://ann:p@ss@host:5000/a", "http://***@host:5000/a"),
        ("https://h/x?a=1&X-Amz-Signature=abc&b=2", "https://h/x?a=1&X-Amz-Signature=***&b=2"),
        ("https://ghp_abcdefghij@host/x", "https://***@host/x"),
        ("denied for wJalrXUtnFEMI.", "denied for ***."),
        ("http://host:5000/a and ann@example.org", "http://host:5000/a and ann@example.org"),
        ("http://host:5000/ann@x", "http://host:5000/ann@x"),
    ],
)
def test_credentials_are_blanked(text, shown, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wJalrXUtnFEMI")
    assert redacted(text) == shown


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("s3://key:hunter2@bucket/x", "holds a credential"),
        ("s3://bucket/x?region=y", "takes no options"),
        ("ftp://host/x", "a folder, s3:// or gs://"),
    ],
)
def test_a_bad_address_is_refused(address, message):
    with pytest.raises(InputError, match=message) as refusal:
        Storage.at(address).read()
    assert "hunter2" not in str(refusal.value)


def test_a_folder_goes_to_storage_and_back(tmp_path):
    (tmp_path / "in" / "deep").mkdir(parents=True)
    (tmp_path / "in" / "deep" / "a b.gz").write_bytes(b"not compressed")
    storage = Storage.at((tmp_path / "my store").as_uri())
    (storage / "x").upload(tmp_path / "in")
    (storage / "x").download(tmp_path / "out")
    assert (tmp_path / "out" / "deep" / "a b.gz").read_bytes() == b"not compressed"
    (storage / "x").delete()
    assert list((tmp_path / "my store").iterdir()) == []


@pytest.mark.parametrize("packed", ["encoder", "encoder/weights"])
@pytest.mark.parametrize("damage", [lambda file: file.write_text("ab"), Path.unlink])
def test_a_nodes_damaged_copy_is_unpacked_again(packed, damage, tmp_path, monkeypatch):
    for name in ("put", "get"):
        monkeypatch.setattr(f"ray.{name}", bytes)
    (tmp_path / "encoder").mkdir()
    (tmp_path / "encoder" / "weights").write_text("abcdef")
    shared_file = SharedFile.pack(tmp_path / packed)
    [file] = shared_file.unpack().parent.rglob("weights")
    damage(file)
    shared_file.unpack()
    assert file.read_text() == "abcdef"


def test_a_lease_keeps_a_second_driver_out_until_its_holder_is_dead(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "BEAT", 0.2)
    file = Storage.at(tmp_path) / "lease.json"
    with Lease(file).held(), pytest.raises(InputError, match="already running"), Lease(file).held():
        pass
    asleep = Lease(file)
    file.write({"holder": asleep.holder, "time": 0})
    with Lease(file).held(), pytest.raises(InputError, match="already running"):
        asleep.check()


def test_a_killed_process_leaves_no_scratch_folder_for_long(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    dies = "import os\nfrom jobs.cluster.storage import scratch\nwith scratch(): os._exit(0)"
    with scratch() as mine:
        subprocess.run([sys.executable, "-c", dies], check=True)
        assert len(list(tmp_path.iterdir())) == 2
        with scratch() as later:
            assert set(tmp_path.iterdir()) == {mine.parent, later.parent}


def test_a_retry_queue_sits_out_an_outage_without_holding_up_the_job(monkeypatch):
    monkeypatch.setattr("jobs.tracking.retry_queue._PAUSE", 0.01)
    back, tried, delivered, queue = threading.Event(), threading.Event(), [], RetryQueue()

    def deliver(number):
        up = back.is_set()
        tried.set()
        if not up:
            raise ConnectionError("down")
        delivered.append(number)

    with queue.running("advice"):
        for number in range(5):
            queue.send(lambda number=number: deliver(number))
        assert tried.wait(30)
        back.set()
    assert sorted(delivered) == [0, 1, 2, 3, 4]


def test_a_retry_queue_gives_up_on_a_lasting_outage_with_advice(monkeypatch, capsys):
    monkeypatch.setenv("COREFGRID_TRACKING_PATIENCE", "0")
    queue = RetryQueue()
    with queue.running("Run it again."):
        queue.send(lambda: 1 / 0)
    assert "Run it again." in capsys.readouterr().err


def test_a_write_is_not_lost_when_the_environment_changes_under_it(monkeypatch, capsys):
    monkeypatch.setenv("ABOUT_TO_GO", "1")
    written, queue = [], RetryQueue()

    def write():
        names = list(os.environ)
        os.environ.pop("ABOUT_TO_GO", None)  # as the driver does when Tune has ended
        written.append({name: os.environ[name] for name in names})

    with queue.running("advice"):
        queue.send(write)
    assert len(written) == 1
    assert "refused" not in capsys.readouterr().err
