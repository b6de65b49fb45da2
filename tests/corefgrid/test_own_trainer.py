"""Every trained system in a user's own Trainer, by the program of the manual."""

import csv
import json
import re
from pathlib import Path

import pytest
import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger
from safetensors.torch import load_file

import corefgrid
from jobs.models import Model
from jobs.presets import SYSTEMS
from jobs.runners.evaluate import evaluate
from tests.commands import ROOT
from tests.gpu.recipes import tiny_recipe
from tests.jobs.trials.resuming import losses, trained
from tests.stored.conftest import stored_inputs  # noqa: F401
from tests.stored.release import MODELS

pytestmark = pytest.mark.usefixtures("stored_inputs")
QUIET = {"enable_progress_bar": False, "enable_model_summary": False, "devices": 1}
BARE = QUIET | {"logger": False, "enable_checkpointing": False}


def built(name, **changes):
    recipe = tiny_recipe(name, **changes)
    return corefgrid.build(recipe.preset, recipe.corpus, **recipe.settings.flat())


def test_these_are_all_the_trained_systems():
    trained_systems = {name for name, system in SYSTEMS.items() if system.trained}
    assert {tiny_recipe(name).system.name for name in MODELS} == trained_systems - {
        "ensemble",
        "gap-ensemble",
    }


@pytest.mark.parametrize("name", MODELS)
def test_a_system_is_fitted_tested_reloaded_and_saved(name):
    system, (module, data) = tiny_recipe(name).system, built(name)
    objective, mode = f"dev/{system.objective}", "min" if system.minimise else "max"
    best, logger = ModelCheckpoint(monitor=objective, mode=mode), CSVLogger("logs")
    trainer = Trainer(max_epochs=2, logger=logger, callbacks=[best], gradient_clip_val=1, **QUIET)
    trainer.fit(module, datamodule=data)
    (tested,) = trainer.test(module, datamodule=data, verbose=False)
    batches = trainer.predict(module, datamodule=data)

    examples, predictions = data.corpus.split("test"), [p for batch in batches for p in batch]
    scores = system.task.score(examples, predictions).flat()
    assert tested == pytest.approx({f"test/{key}": value for key, value in scores.items()})
    rows = list(csv.DictReader(Path(logger.log_dir, "metrics.csv").read_text().splitlines()))
    for column in ("train/loss", objective):
        assert [row["epoch"] for row in rows if row[column]] == ["0", "1"]
    assert f"system: {system.name}" in Path(logger.log_dir, "hparams.yaml").read_text()

    epoch = torch.load(best.best_model_path, weights_only=True)["epoch"] + 1
    corefgrid.save(type(module).load_from_checkpoint(best.best_model_path), "model")
    model = Model.open(Path("model"))
    again = evaluate(model, data.corpus, "dev").scores.flat()[system.objective]
    assert again == pytest.approx(float(best.best_model_score), abs=1e-5)
    card = json.loads(Path("model/model.json").read_bytes())
    assert (card["epoch"], card["dev_scores"][system.objective]) == (epoch, pytest.approx(again))
    assert model.recipe.settings == module.settings
    assert model.training_texts() == set(module.training_texts)


def test_the_manuals_program_runs_as_written(tiny_encoder, monkeypatch):
    from functools import partial

    from tests.tiny import write_corpus

    page = (ROOT / "docs" / "guides" / "trainer.md").read_text()
    write_corpus(Path("my-corpus"))
    monkeypatch.setattr(corefgrid, "build", partial(corefgrid.build, encoder=tiny_encoder))
    exec(re.search(r"```py\n(.*?)```", page, re.DOTALL)[1], {})
    assert corefgrid.load("model").resolve("Ann met Bob.").text == "Ann met Bob."
    assert Model.open(Path("model")).recipe.settings.task_lr == 3e-4


@pytest.mark.parametrize("name", ["span", "stanford", "gap-mlp"])
def test_a_plain_trainer_trains_as_ours_does_and_its_epochs_set_the_schedule(name):
    changes = {"lr_decay": True} if name == "gap-mlp" else {}
    ours = losses(trained(tiny_recipe(name, epochs=3, **changes), Path("ours")))
    theirs = []

    class Losses(Callback):
        def on_train_epoch_end(self, trainer, module):
            theirs.append(float(trainer.callback_metrics["train/loss"]))

    module, data = built(name, epochs=50, **changes)
    trainer = Trainer(max_epochs=3, callbacks=[Losses()], num_sanity_val_steps=0, **BARE)
    trainer.fit(module, datamodule=data)
    assert theirs == pytest.approx(list(ours.values()), rel=1e-3)


def test_each_epoch_has_another_order():
    module, data = built("span")
    inputs, seen = data.training_inputs, {}
    data.training_inputs = lambda at, epoch: seen.setdefault(epoch, []).extend(at) or inputs(at, 0)
    Trainer(max_epochs=2, limit_val_batches=0, **BARE).fit(module, datamodule=data)
    assert seen[0] != seen[1]
    assert sorted(seen[0]) == sorted(seen[1]) == list(range(data.training_size()))


@pytest.mark.parametrize(
    ("options", "norm"),
    [
        ({}, 0.5 * 2**0.5),  # the encoder and the head are clipped apart
        ({"gradient_clip_val": 0.25}, 0.25),
        ({"gradient_clip_val": 0.25, "precision": "bf16-mixed"}, 0.25),
    ],
)
def test_the_trainers_clipping_wins(options, norm):
    module, data = built("span", max_grad_norm=0.5)
    module.loss = lambda *_: 1000 * sum(weight.sum() for weight in module.parameters())
    Trainer(max_steps=1, limit_val_batches=0, **BARE, **options).fit(module, datamodule=data)
    module.trainer.optimizers[0].zero_grad()
    module.loss().backward()
    module.configure_gradient_clipping(
        module.trainer.optimizers[0], module.trainer.gradient_clip_val
    )
    found = torch.nn.utils.get_total_norm([weight.grad for weight in module.parameters()])
    assert float(found) == pytest.approx(norm, rel=1e-3)


def test_a_schedule_needs_an_end():
    module, data = built("span")
    with pytest.raises(corefgrid.InputError, match="max_epochs or max_steps"):
        Trainer(max_epochs=-1, **BARE).fit(module, datamodule=data)


def test_train_takes_callbacks_and_a_logger():
    recipe, last = tiny_recipe("span", epochs=2), ModelCheckpoint("kept", save_top_k=-1)
    lightning = {"callbacks": [last], "logger": CSVLogger("logs")}
    model = corefgrid.train(
        recipe.preset, recipe.corpus, out="out", **lightning, **recipe.settings.flat()
    )
    epoch = json.loads((model / "model.json").read_bytes())["epoch"]
    (checkpoint,) = Path("kept").glob(f"epoch={epoch - 1}-*.ckpt")
    weights = corefgrid.SpanResolver.load_from_checkpoint(checkpoint).state_dict()
    torch.testing.assert_close(load_file(model / "weights.safetensors"), dict(weights))
    assert "dev/conll" in next(Path("logs").rglob("metrics.csv")).read_text()


def test_what_cannot_be_loaded_or_saved_is_refused():
    trained(tiny_recipe("span", epochs=2), Path("trial"))
    with pytest.raises(corefgrid.InputError, match="can only resume"):
        corefgrid.SpanResolver.load_from_checkpoint("trial/1.ckpt")
    module, _ = built("span")
    with pytest.raises(corefgrid.InputError, match="not a saved model"):
        corefgrid.save(module, "trial")
    assert Path("trial/1.ckpt").is_file()
    for _ in range(2):
        corefgrid.save(module, "mine")
    Path("mine/notes.txt").touch()
    corefgrid.save(module, "mine")
    assert Path("mine/notes.txt").exists()
    next(module.parameters()).data[0] = torch.nan
    with pytest.raises(corefgrid.InputError, match="not finite"):
        corefgrid.save(module, "model")


def test_a_training_that_a_users_callback_ends_is_finished():
    recipe, stop = tiny_recipe("span", epochs=9), EarlyStopping("dev/conll", 5, 1, mode="max")
    model = corefgrid.train(
        recipe.preset, recipe.corpus, out="out", callbacks=[stop], **recipe.settings.flat()
    )
    assert len(json.loads(Path("out/metrics.json").read_bytes())) == 2
    assert not (model / "UNFINISHED").exists()


def test_the_schedule_follows_a_longer_trainer_and_a_limit_on_steps():
    rates = []

    class Rates(Callback):
        def on_train_batch_start(self, trainer, *_):
            rates.append(trainer.optimizers[0].param_groups[-1]["lr"])

    def fit(checkpoint=None, **limits):
        module, data = built("gap-bert-mlp", lr_decay=True, task_lr=0.4, batch_size=96)
        trainer = Trainer(callbacks=[Rates()], limit_val_batches=0, **limits, **BARE)
        trainer.fit(module, datamodule=data, ckpt_path=checkpoint)
        trainer.save_checkpoint("last.ckpt")

    fit(max_epochs=100, max_steps=2)
    assert rates == pytest.approx([0.4, 0.2])
    fit(max_epochs=2)
    fit("last.ckpt", max_epochs=4)
    assert rates[4:] == pytest.approx([0.2, 0.1])
