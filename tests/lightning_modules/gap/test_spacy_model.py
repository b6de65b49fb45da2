import subprocess
from pathlib import Path

import pytest

from datamodules.errors import InputError
from jobs.cli import spacy_model


@pytest.fixture
def site(tmp_path, monkeypatch):
    """An environment that lacks the model."""
    monkeypatch.setattr(spacy_model, "MODEL", "xx_model")
    monkeypatch.setattr(spacy_model.sysconfig, "get_path", lambda _: str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def offline_but_for_conda(*command):
    if "--prefix" not in command:
        raise subprocess.CalledProcessError(1, command, "Traceback\nno route to host\n")
    packages = Path(command[command.index("--prefix") + 1]) / "lib" / "site-packages"
    for file in ("xx_model/meta.json", "xx_model-3.8.0.dist-info/METADATA"):
        (packages / file).parent.mkdir(parents=True)
        (packages / file).write_text("Name: xx_model\nVersion: 3.8.0\n")


def test_conda_forge_is_the_second_source_and_a_second_call_does_nothing(site, monkeypatch):
    monkeypatch.setattr(spacy_model, "_run", offline_but_for_conda)
    monkeypatch.setattr(spacy_model.shutil, "which", lambda name: name)
    spacy_model.install()
    assert (site / "xx_model" / "meta.json").is_file()
    monkeypatch.setattr(spacy_model, "_run", lambda *_: 1 / 0)
    spacy_model.install()


def test_both_causes_are_reported(site, monkeypatch):
    monkeypatch.setattr(spacy_model, "_run", offline_but_for_conda)
    monkeypatch.setattr(spacy_model.shutil, "which", lambda name: None)
    with pytest.raises(InputError, match=r"no route to host\n.*none of micromamba"):
        spacy_model.install()
