import json

import h5py
import numpy as np
import pytest
import torch

from datamodules.errors import InputError
from lightning_modules.encoders import elmo_layers
from lightning_modules.encoders.elmo import Elmo
from lightning_modules.encoders.elmo_files import ElmoOptions
from lightning_modules.encoders.elmo_layers import ElmoLayers
from tests.lightning_modules.lstm.tiny import write_elmo

SENTENCES = [["Ann", "left"], ["é" * 40, "", "saw", "Ann", "."], ["Bob"], ["Ann", "left"]]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("COREFGRID_CACHE", str(tmp_path / "cache"))
    return write_elmo(tmp_path)


def test_it_matches_all_30_sentences_of_the_authors_fixture(public_data):
    folder = public_data("elmo")
    elmo = Elmo(ElmoOptions.read(folder / "options.json"), folder / "lm_weights.hdf5")
    errors = []
    for stream, sentences in enumerate(json.loads((folder / "sentences.json").read_bytes())):
        states = None
        with h5py.File(folder / f"lm_embeddings_{stream}.hdf5") as expected:
            for index, sentence in enumerate(sentences):
                layers, states = elmo([sentence.split()], states)
                top = np.concatenate(expected[str(index)][()], axis=1)
                errors.append(np.abs(layers[:, -1].numpy() - top).max())
    assert len(errors) == 30
    assert max(errors) < 1e-5


def test_a_sentence_is_the_same_alone_and_among_others(files, monkeypatch):
    options, weights = files
    elmo = Elmo(ElmoOptions.read(options), weights)
    alone = torch.cat([elmo([sentence])[0] for sentence in SENTENCES])
    torch.testing.assert_close(elmo(SENTENCES)[0], alone)
    torch.testing.assert_close(alone[0, 0, :4], alone[5, 0, 4:])  # layer 0 is [token; token]

    monkeypatch.setattr(elmo_layers, "_WORDS_AT_ONCE", 8)
    np.testing.assert_allclose(ElmoLayers(*files)(SENTENCES), alone, rtol=1e-3, atol=1e-5)


def test_trials_share_layers_unless_the_weights_differ(files, tmp_path, monkeypatch):
    expected = ElmoLayers(*files)(SENTENCES)
    assert not (tmp_path / "cache").exists()
    ElmoLayers(*files).prepare([SENTENCES[:2], SENTENCES[1:]])

    with monkeypatch.context() as patch:
        patch.delattr(elmo_layers, "Elmo")
        later = ElmoLayers(*files)
        later.prepare([SENTENCES])
        np.testing.assert_allclose(later(SENTENCES), expected, rtol=2e-3, atol=1e-5)

    other = ElmoLayers(*write_elmo(tmp_path, seed=1))
    other.prepare([SENTENCES])
    assert np.abs(other(SENTENCES) - expected).max() > 0.1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"dim": 8', '"dim": 9', r"W_0 is \(8, 32\), but the options call for \(8, 36\)"),
        ('"n_layers": 2', '"n_layers": 3', "Cell2/LSTMCell/W_0 is missing"),
        ('"n_layers": 2', '"n_layers": 0', "0 is not a whole number of at least 1"),
        ('"n_layers": 2', '"n_layers": 1', "it has RNN_0.*Cell1.*the options leave out"),
        ('"n_highway": 1', '"n_highway": 0', "it has CNN_high_0, which the options leave out"),
        ('"lstm"', '"rnn"', "it lacks 'lstm'"),
        ('"cell_clip": 3', '"cell_clip": NaN', "the clip nan is not above 0"),
        ("relu", "gelu", "not relu or tanh"),
        ("true", '"no"', "not true or false"),
        ("}}", "}", "options.json:1: not valid JSON"),
    ],
)
def test_bad_options_are_refused(files, old, new, message):
    files[0].write_text(files[0].read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        ElmoLayers(*files)


def test_a_download_that_was_cut_short_is_refused(files):
    files[1].write_bytes(files[1].read_bytes()[:3000])
    with pytest.raises(InputError, match="cut short"):
        ElmoLayers(*files)


def test_weights_that_are_not_finite_are_refused(files):
    with h5py.File(files[1], "r+") as file:
        file["CNN_proj/b_proj"][1] = np.nan
    with pytest.raises(InputError, match="b_proj holds a number that is not finite"):
        ElmoLayers(*files)(SENTENCES)
