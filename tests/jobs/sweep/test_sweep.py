import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from lxml import html
from playwright.sync_api import expect

from corefgrid import load
from jobs.models import Model
from tests.commands import ROOT, corefgrid, printed, runs, store, sweep
from tests.tiny import flags, write_corpus


@pytest.fixture(scope="module")
def swept(tiny_encoder, tmp_path_factory):
    """Four trials, of which two cannot run. Every path is relative to the user's folder."""
    folder = tmp_path_factory.mktemp("sweep")
    write_corpus(folder / "my corpus")
    (folder / "encoder").symlink_to(tiny_encoder)
    (folder / "home").mkdir()
    grid = ["--grid", "task_lr=1e-6,1e-2", "--grid", "max_segment_length=16,600"]
    changes = flags("encoder", epochs=6, task_lr=None, max_segment_length=None)
    arguments = ["--table2", "--corpus", "my corpus", "--out", "out", "--json", *grid, *changes]
    environment = os.environ | {"HOME": str(folder / "home")}
    done = sweep("spanbert_kbp", *arguments, status=1, cwd=folder, env=environment)
    return folder, printed(done), done.stderr


def test_a_sweep_is_a_parent_with_a_child_a_trial(swept):
    folder, result, messages = swept
    assert messages.startswith("4 trials of spanbert-base-kbp on my corpus")
    children = runs(folder / "out")
    parent = children.pop(result["run"])
    assert [run.data.tags["mlflow.parentRunId"] for run in children.values()] == [result["run"]] * 4
    assert {
        (r.data.params["task_lr"], r.data.params["max_segment_length"], r.info.status)
        for r in children.values()
    } == {
        ("1e-06", "16", "FINISHED"),
        ("0.01", "16", "FINISHED"),
        ("1e-06", "600", "FAILED"),
        ("0.01", "600", "FAILED"),
    }
    assert parent.data.tags["failure"] == "2 of 4 trials failed"
    for trial in result["failed"]:
        assert "reads at most 512 subtokens" in children[trial["run"]].data.tags["failure"]
    assert len({run.data.tags["corpus_fingerprint"] for run in [parent, *children.values()]}) == 1


def test_a_trial_keeps_its_curves_model_and_predictions(swept):
    folder, result, _ = swept
    client = store(folder / "out")
    assert len(result["ranking"]) == 2
    for trial in result["ranking"]:
        for name in ("train/loss", "dev/conll", "dev/lea_f1", "dev/singleton_recall"):
            # The best epoch's scores stand again at the last step, for MLflow's table.
            again = name.startswith("dev/") and trial["dev"]["best_epoch"] < 6
            steps = [m.step for m in client.get_metric_history(trial["run"], name)]
            assert steps == [1, 2, 3, 4, 5, 6] + [6] * again
        kept = [client.list_artifacts(trial["run"], name) for name in ("model", "predictions")]
        paths = {artifact.path for listing in kept for artifact in listing}
        assert {"model/weights.safetensors", "predictions/dev.conll"} <= paths
        assert {"version.torch", "version.corefgrid"} <= client.get_run(
            trial["run"]
        ).data.tags.keys()


def test_the_winner_alone_is_scored_on_test(swept):
    folder, result, _ = swept
    winner, second = result["ranking"]
    assert winner["dev"]["conll"] > second["dev"]["conll"]
    tested = {key for key, run in runs(folder / "out").items() if "test/conll" in run.data.metrics}
    assert tested == {winner["run"], result["run"]}
    again = corefgrid("evaluate", result["run"], "my corpus", "--out", "out", "--json", cwd=folder)
    assert printed(again) == result["test"]
    kept = store(folder / "out").list_artifacts(winner["run"], "report")
    assert [artifact.path for artifact in kept] == ["report/analysis.html"]


def test_the_second_is_tested_against_the_winner_as_compare_would(swept, tmp_path):
    folder, result, _ = swept
    client, (winner, second) = store(folder / "out"), result["ranking"]
    responses = []
    for trial in (winner, second):
        (own := tmp_path / trial["run"]).mkdir()
        responses.append(client.download_artifacts(trial["run"], "predictions/dev.conll", str(own)))
        assert client.get_run(trial["run"]).data.tags["versus_winner"] == trial["versus_winner"]
    compared = printed(corefgrid("compare", folder / "my corpus/dev.jsonl", *responses, "--json"))
    assert second["p"] == compared["scores"]["conll"]["p"] < 1
    # Five documents cannot give a p below 1/16.
    assert (winner["versus_winner"], second["versus_winner"]) == ("winner", "not behind")


def test_the_parent_serves_the_winner(swept):
    import mlflow.pyfunc
    import pandas

    folder, result, _ = swept
    path = store(folder / "out").download_artifacts(result["run"], "model", str(folder))
    served, text = mlflow.pyfunc.load_model(path), "Ann met Bob. She left."
    expected = load(result["model"]).resolve(text).as_json()
    assert expected["chains"]
    assert (
        served.predict([text]) == served.predict(pandas.DataFrame({"text": [text]})) == [expected]
    )
    assert not list(Path(path).rglob("*.pkl"))


def test_the_reports_command_trains_the_winner_again(swept):
    folder, result, _ = swept
    page = Path(store(folder / "out").download_artifacts(result["run"], "report.html", str(folder)))
    tree = html.fromstring(page.read_text())
    settings = {
        row[0].text: (row[1].text, row[2].text) for row in tree.get_element_by_id("settings")
    }
    assert (settings["setting"], settings["task_lr"]) == (("here", "Table 2"), ("0.01", "0.0001"))
    _, *command = shlex.split(tree.get_element_by_id("command").text)
    again = printed(corefgrid(*command, "--out", "again", "--json", cwd=folder))
    assert again["test"] == result["test"]
    assert again["metrics"]["dev/conll"] == result["ranking"][0]["dev"]["conll"]


def test_ray_writes_nothing_in_the_users_home(swept):
    assert list((swept[0] / "home").rglob("*ray*")) == []


@contextmanager
def started(*arguments):
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)  # the group that this test made
        process.communicate(timeout=120)


def wait_for(address):
    for _ in range(240):
        with suppress(OSError):
            return urllib.request.urlopen(address, timeout=5).close()
        time.sleep(0.5)
    pytest.fail(f"nothing answered at {address}")


def test_the_ui_sorts_and_compares_the_trials_and_opens_the_report(swept, browser):
    folder, result, _ = swept
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    experiment = store(folder / "out").get_run(result["run"]).info.experiment_id
    winner, second = (f"trial-{trial['trial']} " for trial in result["ranking"])
    with started("-m", "jobs.cli", "ui", "--out", folder / "out", "--port", port):
        wait_for(f"{address}/health")
        page = browser.new_page(viewport={"width": 1600, "height": 1000})
        page.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)
        runs_page = f"{address}/#/experiments/{experiment}/runs"
        page.goto(f"{runs_page}?workflowType=machine_learning")
        page.locator(".ag-row button").first.click()  # unfolds the parent
        names = page.locator(".ag-row a", has_text=re.compile(f"^({winner}|{second})"))

        def expect_order(*order):
            def shown():
                placed = ((name.bounding_box()["y"], name.inner_text()) for name in names.all())
                return tuple(text.split()[0] + " " for _, text in sorted(placed))

            expect(names).to_have_count(2)
            for _ in range(120):
                with suppress(TypeError):  # a row that is being redrawn has no box
                    if shown() == order:
                        return
                page.wait_for_timeout(500)
            pytest.fail(f"the trials are shown as {shown()}")

        page.get_by_test_id("sort-select-dropdown").click()
        page.get_by_role("menuitemcheckbox", name="dev/conll", exact=True).click()
        expect_order(winner, second)
        page.get_by_test_id("sort-select-dropdown").click()
        page.get_by_test_id("sort-select-asc").click()
        expect_order(second, winner)
        page.keyboard.press("Escape")

        for name in (winner, second):
            page.locator(".ag-row", has_text=name).locator("input[type=checkbox]").first.check()
        page.get_by_role("button", name="Compare", exact=True).click()
        expect(page.get_by_text("Comparing 2 Runs")).to_be_visible()
        for text in ("task_lr=0.01", "task_lr=1e-06"):
            expect(page.get_by_text(text).first).to_be_visible()

        page.goto(f"{runs_page}/{result['run']}/artifacts")
        page.get_by_text("report.html", exact=True).click()
        report = page.frame_locator("iframe")
        expect(report.get_by_role("heading", name="The winner")).to_contain_text(
            f"trial {result['ranking'][0]['trial']}"
        )
        expect(report.locator("#analysis")).to_contain_text("among this run's artifacts")

        page.goto(f"{runs_page}/{result['run']}")
        expect(
            page.get_by_text(f"The winner is trial {result['ranking'][0]['trial']}")
        ).to_be_visible()
        with page.expect_popup() as opened:  # MLflow opens a description's links in a new tab
            page.get_by_role("link", name="report/analysis.html").click()
        analysis = opened.value.frame_locator("iframe")
        expect(analysis.locator("#subject")).to_contain_text("test split")


def test_asha_stops_a_weak_trial_of_two_workers_and_the_next_gets_their_cores(
    tiny_encoder, tmp_path
):
    changes = flags(tiny_encoder, epochs=10, task_lr=None, encoder_lr=1e-6)
    arguments = ["--corpus", write_corpus(tmp_path / "corpus"), "--out", tmp_path, "--json"]
    options = ["--grid", "task_lr=1e-2,1e-7,1e-8", "--scheduler", "asha", "--workers", 2]
    result = printed(sweep("demo", *arguments, *options, *changes))
    client = store(tmp_path)
    strong, *weak = (
        len(client.get_metric_history(t["run"], "train/loss")) for t in result["ranking"]
    )
    assert max(weak) < strong == 10 and len(weak) == 2
    assert all(trial["p"] for trial in result["ranking"][1:])  # counted over both workers
    assert {run.info.status for run in runs(tmp_path).values()} == {"FINISHED"}


def test_a_stored_sweep_goes_on_is_interrupted_and_picks_a_winner_when_time_is_up(tmp_path):
    """In format 1. Its first trial is finished, and its second has many epochs to go."""
    stored = shutil.copytree(ROOT / "tests" / "stored" / "sweep-format-1", tmp_path / "stored")
    before = [json.loads(path.read_text()) for path in stored.glob("state/*/records/*.json")]
    finished, broken = sorted(before, key=lambda record: not record["ended"])
    arguments = ["--corpus", write_corpus(tmp_path / "corpus"), "--storage", stored / "state"]
    arguments += ["--table2", "--grid=epochs=2,9999", "--out", tmp_path, "--json"]
    arguments += flags(stored / "encoder", epochs=None)

    def statuses():
        ordered = sorted(runs(tmp_path).values(), key=lambda run: run.info.run_name)
        return {run.info.run_id: run.info.status for run in ordered}

    with started(ROOT / "tune" / "demo.py", *arguments) as process:
        first = next(line for line in process.stderr if " epoch " in line)
        process.send_signal(signal.SIGTERM)
        last_words = process.communicate(timeout=120)[1]
    assert first.startswith(f"trial 2  epoch {len(broken['history']) + 1} ")
    assert (process.returncode, "SIGTERM" in last_words) == (130, False), last_words
    interrupted = statuses()
    assert list(interrupted.values()) == ["KILLED", "FINISHED", "KILLED"]

    done = sweep("demo", *arguments, "--max-hours=0.00001")
    assert "Stopped with 1 of 2 trials unfinished" in done.stderr
    assert statuses() == interrupted
    (winner,) = printed(done)["ranking"]
    assert winner["dev"]["conll"] == finished["history"][-1]["metrics"]["dev/best_conll"]
    curve = store(tmp_path).get_metric_history(list(interrupted)[2], "train/loss")
    losses = [epoch["metrics"]["train/loss"] for epoch in broken["history"]]
    assert [point.step for point in curve] == list(range(1, len(curve) + 1))
    assert [point.value for point in curve[: len(losses)]] == losses
    assert curve[len(losses)].value < losses[0] / 2  # it did not begin again


def test_two_sweeps_of_one_name_started_together_share_nothing(tiny_encoder, tmp_path):
    def start(seed):
        arguments = ["--corpus", tmp_path / "corpus", "--out", tmp_path, "--table2", "--json"]
        return printed(sweep("demo", *arguments, *flags(tiny_encoder, epochs=1, seed=seed)))

    write_corpus(tmp_path / "corpus")
    with ThreadPoolExecutor() as pool:
        results = dict(zip((1, 2), pool.map(start, (1, 2)), strict=True))
    logged = runs(tmp_path)
    assert len(logged) == 4
    for seed, result in results.items():
        trial = logged[result["ranking"][0]["run"]].data
        assert (trial.params["seed"], trial.tags["mlflow.parentRunId"]) == (
            str(seed),
            result["run"],
        )
        assert Model.open(Path(result["model"])).recipe.settings.seed == seed
