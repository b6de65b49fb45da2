"""A `train` that is stopped at any point goes on, and ends as an unbroken one does."""
# ruff: noqa: F811

import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from datamodules.errors import InputError
from jobs.models import Model
from jobs.presets import find_preset
from jobs.runners.train import train
from jobs.runners.train_state import TrainState
from tests.commands import call, printed, runs, store
from tests.editing import LOSS, edit  # noqa: F401
from tests.hub import FIRST, NAME, SECOND, publish  # noqa: F401
from tests.tiny import SETTINGS, flags, write_corpus

NOISY = {"dropout": 0.3, "encoder_dropout": True, "epochs": 4}


@pytest.fixture(scope="module")
def recipe(tiny_encoder, tmp_path_factory):
    corpus = write_corpus(tmp_path_factory.mktemp("resuming") / "corpus")
    changes = SETTINGS | NOISY | {"encoder": tiny_encoder}
    return find_preset("small-sample").updated(changes, str(corpus))


def results(folder):
    epochs = json.loads((folder / "metrics.json").read_text())
    files = "model/weights.safetensors", "model/model.json", "predictions/dev.conll"
    timeless = [metrics | {"train/seconds": 0} for metrics in epochs]
    return timeless, [(folder / name).read_bytes() for name in files]


@pytest.fixture(scope="module")
def unbroken(recipe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    train(recipe, folder)
    return results(folder)


@contextmanager
def stopped_in(method, call):
    """Ctrl-C comes as the state's method is called for that time."""
    original, calls = getattr(TrainState, method), []

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == call:
            raise KeyboardInterrupt
        return original(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TrainState, method, interrupted)
        with pytest.raises((KeyboardInterrupt, SystemExit)):
            yield
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Lightning ignores a second one


@pytest.mark.parametrize(("method", "call"), [("save", 3), ("publish", 1), ("publish", 4)])
def test_it_ends_with_an_unbroken_runs_results(recipe, unbroken, tmp_path, method, call):
    with stopped_in(method, call):
        train(recipe, tmp_path)
    trained = train(recipe, tmp_path, test=True)
    assert results(tmp_path) == unbroken
    assert not list(tmp_path.rglob("UNFINISHED")) + list(tmp_path.glob("unfinished-training"))
    (run,) = runs(tmp_path).values()
    assert (run.info.run_id, run.info.status) == (trained.run.id, "FINISHED")
    curve = store(tmp_path).get_metric_history(trained.run.id, "train/loss")
    assert [point.step for point in curve] == [1, 2, 3, 4]
    page = (tmp_path / "report" / "analysis.html").read_text()
    assert "small-sample" in page and "on corpus, test split" in page


def test_an_unfinished_model_says_so_and_only_its_own_command_goes_on(recipe, tmp_path, caplog):
    with stopped_in("add", 3):
        train(recipe, tmp_path)
    Model.open(tmp_path / "model")
    assert "is unfinished" in caplog.text
    with pytest.raises(InputError, match="unfinished here: seed was 0 and is now 1"):
        train(recipe.updated({"seed": 1}), tmp_path)

    (tmp_path / "model").rename(tmp_path / "mine")
    (tmp_path / "model").mkdir()
    with pytest.raises(InputError, match="a model is already here"):
        train(recipe, tmp_path)
    (tmp_path / "model").rmdir()
    train(recipe.updated({"seed": 1, "epochs": 1}), tmp_path)
    assert len(results(tmp_path)[0]) == 1


def test_it_goes_on_at_its_commit_and_under_changed_code_only_if_allowed(
    recipe, tmp_path, publish, edit, tiny_encoder
):
    recipe = recipe.updated({"encoder": NAME, "epochs": 2})
    publish(tiny_encoder, FIRST)
    with stopped_in("add", 2):
        train(recipe, tmp_path)
    publish(tiny_encoder, SECOND)
    edit("lightning_modules/encoders/transformer.py", "int8 is for a CPU", "int8 needs a CPU")
    edit(LOSS)
    with pytest.raises(InputError, match=f"began: {LOSS}\\. .* --allow-changed-code"):
        train(recipe, tmp_path)
    run = train(recipe, tmp_path, allow_changed_code=True).run
    tags = runs(tmp_path)[run.id].data.tags
    assert (tags[f"commit.{NAME}"], tags["changed_code"]) == (FIRST, "true")
    assert "under changed training code" in call("table", tmp_path, "--split=dev").stdout


def test_a_new_model_never_gets_the_test_score_of_the_one_before(recipe, tmp_path):
    short, out = recipe.updated({"epochs": 1}), tmp_path / "out"
    score = train(short, out, test=True).test.scores.conll
    assert printed(call("table", out, "--json"))["rows"][0]["scores"]["conll"]["mean"] == score
    (out / "model").rename(tmp_path / "first")
    train(short.updated({"seed": 1}), out)
    assert "has no predictions on test" in call("table", out, status=2).stderr
    assert not (out / "report" / "analysis.html").exists()
    (out / "model").rename(tmp_path / "second")
    (tmp_path / "first").rename(out / "model")
    assert "not those of the model" in call("table", out, "--split=dev", status=2).stderr


@pytest.mark.parametrize("name", ["predictions/dev.conll", "metrics.json", "results.json"])
def test_a_users_file_in_the_way_is_refused_before_training(recipe, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="no record of writing it"):
        train(recipe, tmp_path)
    assert (tmp_path / name).read_text() == "mine"
    assert not (tmp_path / "model").exists()


def test_without_an_output_folder_it_finds_the_one_that_it_was_stopped_in(
    recipe, unbroken, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with stopped_in("add", 3):
        train(recipe)
    (folder,) = Path("runs").glob("small-sample-*")
    assert train(recipe.updated({"epochs": 1})).model.parent != folder.resolve()
    assert train(recipe).model.parent == folder.resolve()
    assert results(folder) == unbroken


def test_a_killed_command_goes_on(recipe, tiny_encoder, tmp_path):
    longer = NOISY | {"epochs": 12}
    arguments = ["train", "small-sample", "--corpus", recipe.corpus, "--out", tmp_path / "killed"]
    arguments += [*flags(tiny_encoder, **longer), "--json"]
    with subprocess.Popen([sys.executable, "-m", "jobs.cli", *arguments]) as process:
        while process.poll() is None and not (tmp_path / "killed" / "metrics.json").exists():
            time.sleep(0.01)
        process.kill()
    done = call(*arguments)
    assert "Resuming after epoch" in done.stderr
    assert list(runs(tmp_path / "killed")) == [printed(done)["run"]]
    train(recipe.updated(longer), tmp_path / "whole")
    assert results(tmp_path / "killed") == results(tmp_path / "whole")
