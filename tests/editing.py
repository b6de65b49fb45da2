"""Edits a copy of the source, which is then the training code that is digested."""

import shutil

import pytest

from jobs.runners import code_digest
from tests.commands import ROOT

LOSS = "lightning_modules/span/loss.py"


def forget_code():
    code_digest._digests.cache_clear()
    code_digest._read.cache_clear()


@pytest.fixture
def edit(tmp_path_factory, monkeypatch):
    copy = tmp_path_factory.mktemp("source")
    for package in ("jobs", "lightning_modules", "datamodules"):
        skipped = shutil.ignore_patterns("__pycache__", "sample")
        shutil.copytree(ROOT / package, copy / package, ignore=skipped)

    def edit(name, old="", new="import math\n"):
        text = (path := copy / name).read_text()
        assert old in text
        path.write_text(text.replace(old, new, 1) if old else text + new)
        monkeypatch.setattr(code_digest, "ROOT", copy)
        forget_code()

    yield edit
    forget_code()
