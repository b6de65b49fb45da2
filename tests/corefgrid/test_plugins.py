"""A user's own system, preset, format, encoder and corpus."""

import json
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import corefgrid
from datamodules.plugins import VARIABLE
from jobs.cli import app
from jobs.runners.code_digest import code_digests
from tests.commands import ROOT
from tests.tiny import SETTINGS, write_corpus

EXAMPLE = ROOT / "examples" / "focal_plugin"
LAB = """
import re
import corefgrid

def read(path, reading):
    for number, line in enumerate(path.read_text().splitlines()[1:]):
        words = line.split()
        chain = tuple(corefgrid.Mention(at, at) for at, w in enumerate(words) if w.isupper())
        yield corefgrid.Document(f"line-{{number}}", (tuple(words),), (chain,))

OPENING = re.compile("^CAPS")
FORMATS = [corefgrid.Format(title="Caps", suffixes=(".caps",), opening=OPENING, read=read)]
CORPORA = {{"lab-stories": {corpus!r}}}
ENCODERS = {{"lab-bert": lambda: {encoder!r}}}
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Writes modules in the working folder, and names them in the environment."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    names = []

    def write(name, text):
        Path(f"{name}.py").write_text(text)
        sys.path_importer_cache.pop(str(tmp_path), None)
        names.append(name)
        monkeypatch.setenv(VARIABLE, ",".join(names))

    yield write
    for name in names:
        sys.modules.pop(name, None)


def command(*arguments):
    return json.loads(
        CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False).stdout
    )


def test_a_format_a_corpus_and_an_encoder(plugin, tiny_encoder):
    corpus = write_corpus(Path("stories").absolute())
    plugin("lab", LAB.format(corpus=str(corpus), encoder=str(tiny_encoder)))
    Path("key.caps").write_text("CAPS\nANN said SHE left\n")
    Path("response.jsonl").write_text(
        '{"doc_key": "line-0", "sentences": [["ANN", "said", "SHE", "left"]],'
        ' "clusters": [[[0, 0], [2, 2]]]}'
    )
    assert command("score", "key.caps", "response.jsonl")["conll"] == 1
    assert command("stats", "lab-stories")["documents"] == 13
    module, data = corefgrid.build("small-sample", "lab-stories", encoder="lab-bert")
    assert (module.encoder.size, data.corpus.name) == (32, "lab-stories")


def test_the_example_trains_by_its_own_loss_and_its_model_names_it(
    plugin, tiny_encoder, monkeypatch
):
    source = (EXAMPLE / "focal_plugin.py").read_text()
    assert len(source.splitlines()) < 60
    plugin("focal_plugin", source)
    settings = SETTINGS | {"encoder": tiny_encoder, "corpus": write_corpus(Path("stories"))}

    def first_loss(preset, **changes):
        module, data = corefgrid.build(preset, **settings, **changes)
        corefgrid.save(module, "model")
        return float(module.loss(data.training_inputs([0], 0), 0).detach())

    usual = first_loss("small-sample")
    assert first_loss("focal-sample", focus=0) == pytest.approx(usual)
    assert first_loss("Focal-Sample") < 0.99 * usual
    assert corefgrid.load("model").model.recipe.settings.focus == 2
    followed = code_digests(corefgrid.find_preset("focal-sample")).keys()
    assert {"focal_plugin.py", "lightning_modules/span/loss.py"} <= followed

    monkeypatch.delenv(VARIABLE)
    del sys.modules["focal_plugin"]
    with pytest.raises(corefgrid.InputError, match=r"'focal'.*the plugin focal_plugin: install"):
        corefgrid.load("model")
    assert "focal_plugin" not in sys.modules


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "from jobs.presets.span import PRESETS",
            "corefgrid and mine both have 'spanbert-base-ace' in PRESETS",
        ),
        ("PRESETS = [1]", r"mine\.py: malformed PRESETS"),
        ("import absent_library", "cannot import the plugin module 'mine'.*absent_library"),
    ],
)
def test_a_bad_plugin_is_named(plugin, text, message):
    plugin("mine", text)
    with pytest.raises(corefgrid.InputError, match=message):
        corefgrid.find_preset("small-sample")


def test_a_plugin_builds_on_an_earlier_ones_preset(plugin):
    derive = "import corefgrid\nPRESETS = {{'{}': corefgrid.find_preset('{}')}}"
    plugin("first", derive.format("one", "small-sample"))
    plugin("second", derive.format("two", "one"))
    assert corefgrid.find_preset("two").corpus == "sample"
