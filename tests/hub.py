"""A Hugging Face cache, filled as a download from the Hub would leave it."""

import shutil

import pytest
from huggingface_hub import constants

from lightning_modules.encoders.hub import COMMITS

NAME, FIRST, SECOND = "tests/encoder", "1" * 40, "2" * 40


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Makes a folder the latest commit of a model, as a new process would find it."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))

    def publish(folder, commit, name=NAME):
        model = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
        shutil.copytree(folder, model / "snapshots" / commit, dirs_exist_ok=True)
        (model / "refs").mkdir(exist_ok=True)
        (model / "refs" / "main").write_text(commit)
        COMMITS.clear()

    yield publish
    COMMITS.clear()
