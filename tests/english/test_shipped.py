"""The model `english`."""

import json

import pytest
import torch
from huggingface_hub import try_to_load_from_cache
from safetensors.torch import load_file
from transformers import RobertaConfig, RobertaModel

from jobs.models import Model
from jobs.presets import find_preset
from jobs.runners.find_model import SHIPPED, located
from lightning_modules.encoders.transformer import TransformerEncoder
from lightning_modules.span.resolver import SpanResolver
from tests.commands import ROOT
from tests.docs.pages import examples

FOLDER = SHIPPED["english"]
CARD = json.loads((FOLDER / "model.json").read_bytes())


def test_it_is_small_and_its_weights_fit_todays_code():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) <= 20 * 10**6
    with torch.device("meta"):
        encoder = TransformerEncoder(RobertaModel(RobertaConfig(num_hidden_layers=10)), None)
        wanted = SpanResolver(Model.open(FOLDER).recipe.settings, encoder, []).state_dict()
    stored = load_file(FOLDER / "weights.safetensors")
    assert sorted([*stored, *CARD["pretrained"]["weights"]]) == sorted(wanted)
    assert all(weight.shape == wanted[name].shape for name, weight in stored.items())


def test_its_card_gives_the_preset_that_made_it():
    preset, own = find_preset("fast-english"), Model.open(FOLDER).recipe.settings.flat()
    assert {
        key for key, value in preset.settings.flat().items() if own[key] != value
    } <= preset.from_corpus
    assert CARD["pretrained"]["commit"] in (FOLDER / "README.md").read_text()


def test_a_users_folder_of_that_name_counts_only_if_it_holds_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "english").mkdir()
    assert located("English") == located("english") == FOLDER
    (tmp_path / "english" / "model.json").touch()
    assert located("english").resolve() == tmp_path / "english"


@pytest.mark.slow
def test_the_readmes_example_prints_what_it_shows(capsys):
    name, commit = CARD["settings"]["encoder"], CARD["pretrained"]["commit"]
    if not isinstance(try_to_load_from_cache(name, "model.safetensors", revision=commit), str):
        pytest.skip(f"{name} is not in the Hub's cache")
    ((code, _),) = examples(ROOT / "README.md", "py")
    exec(code, {})
    assert capsys.readouterr().out == code.rpartition("# ")[2]
