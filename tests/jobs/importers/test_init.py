"""Training that starts from a model."""

import json
import shutil
from pathlib import Path

import pytest
from huggingface_hub import ModelCard
from pytorch_lightning import Trainer

import corefgrid
from datamodules.errors import InputError
from datamodules.overlap import text_digest
from jobs.cluster.job_files import local_paths
from jobs.model_card import model_card
from jobs.models import Model
from jobs.presets import find_preset
from jobs.runners.evaluate import evaluate
from jobs.runners.find_model import find_model
from jobs.runners.spec import by_content
from jobs.sweep import main
from tests.jobs.importers.samples import DATA, command, started
from tests.jobs.trials.resuming import trained
from tests.stored.conftest import stored_inputs  # noqa: F401
from tests.stored.release import RELEASE, stored_model
from tests.tiny import STORIES, document, write_corpus

SPAN = RELEASE / "models" / "span" / "model"
TWO = [STORIES[0], STORIES[2]]
QUIET = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
RATES = {
    "span-start-to-end": ["encoder_lr", "task_lr"],
    "elmo": ["task_lr"],
    "stanford": ["all_pairs_lr", "top_pairs_lr", "ranking_lr"],
    "lingmess": ["encoder_lr", "task_lr"],
}


@pytest.mark.parametrize("name", RATES)
def test_rates_of_zero_leave_the_dev_scores(name, stored_inputs, tmp_path):  # noqa: F811
    source = DATA / name if name == "lingmess" else stored_model(name).folder
    shutil.rmtree("vectors"), shutil.rmtree(tmp_path / "hub")  # the model is all that it needs
    recipe = started(source, "stories", epochs=1, **dict.fromkeys(RATES[name], 0))
    recipe.system.resolver_class.check(recipe.settings)
    trained(recipe, tmp_path / "out")
    with find_model(str(source)) as model:
        before = evaluate(model, recipe.load_corpus(), "dev").scores.flat()
    assert before["mentions_f1"] > 0
    assert Model.open(tmp_path / "out" / "model").card["dev_scores"] == pytest.approx(before)


@pytest.mark.parametrize("name", ["lingmess", "joshi"])
def test_a_model_that_knew_no_singletons_learns_them(name, tmp_path):
    command("import", DATA / name, source := tmp_path / "source")
    corpus = write_corpus(tmp_path / "corpus", TWO, TWO)
    rates = {"encoder_lr": 3e-3, "task_lr": 2e-2, "dropout": 0, "encoder_dropout": False}
    module, data = corefgrid.build("small-sample", corpus, init=source, max_grad_norm=10, **rates)
    trainer = Trainer(max_epochs=30, limit_val_batches=0, enable_checkpointing=False, **QUIET)
    trainer.fit(module, datamodule=data)
    trainer.save_checkpoint(tmp_path / "last.ckpt")
    corefgrid.save(type(module).load_from_checkpoint(tmp_path / "last.ckpt"), tmp_path / "model")
    before = corefgrid.load(source).resolve_documents(TWO)
    assert all(len(chain) > 1 for found in before for chain in found.chains)
    after = corefgrid.load(tmp_path / "model").resolve_documents(TWO)
    assert [sorted(found.spans) for found in after] == [sorted(key.spans) for key in TWO]
    licence = "CC BY-NC 4.0" if name == "joshi" else "MIT"
    assert licence in ModelCard.load(tmp_path / "model" / "README.md").text


def test_a_model_has_seen_the_texts_of_the_one_it_started_from(tmp_path):
    seen, new = (document(word, f"{word} met Bob . " * 5 + ".", [[(0, 0)]]) for word in ("A", "B"))
    source = shutil.copytree(SPAN, tmp_path / "source")
    (source / "training_texts.txt").write_text(text_digest(seen))
    corpus, out = write_corpus(tmp_path / "corpus", [new]), tmp_path / "out"
    done = command(
        "train", "--init", source, "--corpus", corpus, "--set=epochs=1", "--out", out, "--json"
    )
    assert Model.open(out / "model").training_texts() == {text_digest(seen), text_digest(new)}
    with pytest.raises(InputError, match=r"trained on 1 text\(s\) of this dev split"):
        started(out / "model", write_corpus(tmp_path / "leaky", dev=[seen]))

    card, run = ModelCard.load(out / "model" / "README.md"), json.loads(done)
    results = {result.metric_type: result.metric_value for result in card.data.eval_results}
    assert results["conll"] == pytest.approx(run["metrics"]["dev/conll"], abs=1e-4)
    assert (card.data.library_name, card.data.eval_results[0].dataset_name) == (
        "corefgrid",
        "corpus",
    )
    assert str(tmp_path) not in card.content


def test_a_preset_says_how_to_train_and_the_model_all_else():
    own, preset = stored_model("span").recipe.settings, find_preset("fast-litbank").settings
    settings = started(SPAN, "sample", "fast-litbank", top_span_ratio=0.9).settings
    assert (settings.task_lr, settings.epochs) == (preset.task_lr, preset.epochs)
    assert (settings.head, settings.frozen_layers) == (own.head, own.frozen_layers)
    assert (settings.top_span_ratio, settings.decoding) == (0.9, own.decoding)


def test_a_model_is_scored_on_a_new_corpus_as_it_was_on_its_own(tmp_path):
    card = json.loads((shutil.copytree(SPAN, tmp_path / "model") / "model.json").read_bytes())
    card["corpus"]["options"] = {"singletons": "learn", "fold": 3}
    (tmp_path / "model" / "model.json").write_text(json.dumps(card))
    assert started(tmp_path / "model", "sample").corpus_options == {"singletons": "learn"}


@pytest.mark.parametrize(
    ("corpus", "named"), [("litbank,/data/ours", "litbank, ours"), (".", "a local corpus")]
)
def test_a_model_card_names_every_corpus_and_no_path(corpus, named):
    card = Model.open(SPAN).card
    text = model_card({**card, "corpus": card["corpus"] | {"name": corpus}})
    assert f"It was trained on {named} for" in text


def test_the_starting_model_counts_by_content_and_is_all_that_workers_need(tmp_path):
    moved = shutil.copytree(SPAN, tmp_path / "moved")
    (moved / "README.md").write_text("Edited before an upload.")
    assert by_content(started(moved, "sample").settings) == by_content(
        started(SPAN, "sample").settings
    )
    (moved / "genres.json").write_text('["other"]')
    assert by_content(started(moved, "sample").settings) != by_content(
        started(SPAN, "sample").settings
    )
    assert local_paths(started(moved, "sample").settings) == {"init": str(moved)}


def test_a_sweep_leaves_out_the_axes_that_the_model_fixes(monkeypatch, capsys):
    def sweep(*flags):
        monkeypatch.setattr("sys.argv", ["sweep", f"--init={SPAN}", "--dry-run", "--json", *flags])
        with pytest.raises(SystemExit) as ended:
            main("small-sample", {"max_span_width": [5, 9], "task_lr": [0.1, 0.2]})
        return ended.value.code, capsys.readouterr()

    assert json.loads(sweep()[1].out)["grid"] == {"task_lr": [0.1, 0.2]}
    for axis in ("max_span_width", "init"):
        status, printed = sweep(f"--grid={axis}=5,9")
        assert status == 2 and f"{axis} cannot" in printed.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--init", SPAN, "--set=ffnn_size=7"], "ffnn_size cannot change with --init"),
        ([f"--set=init={SPAN}", "--set=encoder=a/b"], "encoder cannot change with --init"),
        (["--init", SPAN, "--set=max_training_segments=9"], "max_training_segments cannot"),
        (["glove-ace", "--init", SPAN], "the system glove cannot start from this model of span"),
        (["--init", DATA / "f-coref"], "name the corpus"),
        (
            ["--init", RELEASE / "models" / "gap-trees"],
            "is fitted in one step, so it cannot be fine-tuned",
        ),
        ([], "name a preset, or a model"),
    ],
)
def test_what_cannot_go_on_is_refused(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        command("train", *arguments)
    assert not list(Path().iterdir())
