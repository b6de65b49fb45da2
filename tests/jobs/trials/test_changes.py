"""What a later launch must share with the earlier ones. Epochs are made up."""
# ruff: noqa: F811

import json
import pickle
import shutil
import sys
from dataclasses import field, make_dataclass, replace

import pytest

from datamodules.errors import InputError
from datamodules.language import syntax
from jobs.cluster.job_files import JobFiles
from jobs.presets import PRESETS, find_preset
from jobs.reproduce.layouts import LAYOUTS
from jobs.reproduce.run import plan_cells, plan_studies
from jobs.runners.code_digest import code_digests
from jobs.runners.spec import TrainingSpec
from jobs.sweep.design import Design
from jobs.sweep.grid import Grid
from jobs.sweep.study import Sweep
from lightning_modules.encoders.loading import load_tokenizer
from tests.commands import runs
from tests.editing import LOSS, edit, forget_code  # noqa: F401
from tests.hub import FIRST, NAME, SECOND, publish  # noqa: F401
from tests.jobs.trials.made_up import RATES, leading, make_sweep, train
from tests.lightning_modules.lstm import tiny as lstm


def start(study, out, trials=1):
    with leading(study, out) as progress:
        for trial in study.trials[:trials]:
            train(progress, trial, 0.5)
    return study


def left(study, out, **options):
    with leading(study, out, **options) as progress:
        return [trial.number for trial in progress.waiting]


def later_release(monkeypatch, recipe, **defaults):
    """Gives the recipe's system other defaults, or new settings."""
    specs = [(key, type(value), field(default=value)) for key, value in defaults.items()]
    kind = make_dataclass("Later", specs, bases=(type(recipe.settings),), frozen=True, kw_only=True)
    kind.__module__ = type(recipe.settings).__module__
    system = replace(recipe.system, settings=kind)
    monkeypatch.setattr("jobs.runners.spec.SYSTEMS", {system.name: system})
    return replace(recipe, system=system, settings=kind(**recipe.settings.flat() | defaults))


def test_a_later_launch_and_its_workers_load_the_first_ones_commit(tmp_path, publish, tiny_encoder):
    newer = shutil.copytree(tiny_encoder, tmp_path / "newer")
    with (newer / "vocab.txt").open("a") as vocabulary:
        vocabulary.write("zebra\n")
    axes = {"encoder": [NAME, str(tiny_encoder)], **RATES}
    publish(tiny_encoder, FIRST)
    start(make_sweep(axes), tmp_path)

    publish(newer, SECOND)
    assert "zebra" in load_tokenizer(NAME).get_vocab()
    with leading(again := make_sweep(axes), tmp_path) as progress:
        job_files = pickle.dumps(JobFiles.pack([]))
        train(progress, again.trials[1], 0.5)
    tags = [runs(tmp_path)[trial.run.id].data.tags for trial in again.trials[:2]]
    assert [each[f"commit.{NAME}"] for each in tags] == [FIRST, FIRST]

    publish(newer, SECOND)
    pickle.loads(job_files).unpack()
    assert "zebra" not in load_tokenizer(NAME).get_vocab()


def test_a_new_setting_resumes_and_a_changed_default_names_the_stored_sweep(
    tmp_path, monkeypatch, capsys
):
    def sweep(**defaults):
        recipe = later_release(monkeypatch, find_preset("small-sample"), **defaults)
        return Sweep(Design(Grid.build(recipe, RATES)), 1)

    first = start(sweep(), tmp_path)
    assert left(again := sweep(novelty=3), tmp_path) == [2, 3, 4]
    assert again.name == first.name
    assert left(sweep(weight_decay=0.5), tmp_path) == [1, 2, 3, 4]
    message = " ".join(capsys.readouterr().err.split())
    assert f"In {first.name}, weight_decay was 0.01 and is now 0.5" in message


def test_a_sweep_is_found_under_any_folder_name(tmp_path):
    first = start(make_sweep(), tmp_path)
    (tmp_path / first.name).rename(tmp_path / "monday")
    assert left(again := make_sweep(), tmp_path) == [2, 3, 4]
    assert again.name == "monday"


def test_a_users_copy_does_not_take_a_sweeps_place(tmp_path):
    first = start(make_sweep(), tmp_path)
    (tmp_path / first.name).rename(upgraded := tmp_path / "small-sample-0123456789ab")
    shutil.copytree(upgraded, tmp_path / "backup")
    assert start(make_sweep(), tmp_path, trials=0).name == upgraded.name


def test_the_language_is_part_of_what_is_trained(tmp_path):
    start(make_sweep(), tmp_path, trials=4)
    assert left(make_sweep(fixed={"language": "nl"}), tmp_path) == [1, 2, 3, 4]


def test_changed_code_resumes_only_with_the_flag_and_is_then_tagged(tmp_path, edit):
    start(make_sweep(), tmp_path)
    edit(LOSS)
    with pytest.raises(InputError, match=f"began: {LOSS}\\. .* --allow-changed-code"):
        left(make_sweep(), tmp_path)
    with leading(again := make_sweep(), tmp_path, allow_changed_code=True) as progress:
        train(progress, again.trials[1], 0.5)
    logged = runs(tmp_path)
    ids = [progress.sync.parent.id, *(trial.run.id for trial in again.trials[:2])]
    assert [logged[run].data.tags.get("changed_code") for run in ids] == ["true", None, "true"]
    assert left(make_sweep({"task_lr": [0.1, 0.2]}), tmp_path) == [1, 2]


def test_a_finished_sweep_warns_of_changed_code_and_a_wider_one_reuses_nothing(
    tmp_path, edit, capsys
):
    first = start(make_sweep(), tmp_path, trials=4)
    assert left(make_sweep(), tmp_path) == []
    assert "warning" not in capsys.readouterr().err
    edit(LOSS, 'reduction="sum"', 'reduction="mean"')
    assert left(make_sweep(), tmp_path) == []
    assert f"as these files have changed: {LOSS}" in " ".join(capsys.readouterr().err.split())
    assert left(make_sweep({"task_lr": [0.1, 0.5]}), tmp_path) == [1, 2]
    assert f"Not reusing trials of {first.name}" in " ".join(capsys.readouterr().err.split())


def test_other_code_may_begin_a_sweep_again_but_retries_no_trial_beside_results(tmp_path, edit):
    with leading(first := make_sweep(), tmp_path) as progress:
        progress.on_error(first.trials[0], InputError("a bug"), "")
    edit(LOSS)
    with leading(mended := make_sweep(), tmp_path) as progress:
        for trial in mended.trials[:3]:
            train(progress, trial, 0.5)
        progress.on_error(mended.trials[3], InputError("too wide"), "")
    edit(LOSS)
    assert left(later := make_sweep(), tmp_path) == []
    assert [trial.failure for trial in later.trials] == ["", "", "", "too wide"]
    assert later.trials[0].spec == mended.trials[0].spec != first.trials[0].spec
    assert left(make_sweep(), tmp_path, allow_changed_code=True) == [4]


def test_another_spacy_model_is_refused_only_where_it_is_used(tmp_path, monkeypatch):
    perturbed = {"perturb": ["verb-seen", "nam-unseen"]}
    monkeypatch.setattr(syntax, "model_version", lambda: "3.8.0")
    for axes in (RATES, perturbed):
        start(make_sweep(axes), tmp_path)
    monkeypatch.setattr(syntax, "model_version", lambda: "3.9.0")
    assert left(make_sweep(), tmp_path) == [2, 3, 4]
    with pytest.raises(InputError, match=r"en_core_web_sm was 3\.8\.0 and is now 3\.9\.0"):
        left(make_sweep(perturbed), tmp_path, allow_changed_code=True)
    parsing = {name for name, recipe in PRESETS.items() if recipe.settings.parses}
    assert {
        "stanford-ace",
        "gap-parallelism",
        "gap-lstm-dot",
        "gap-weighted-bert-syntax",
    } <= parsing
    assert not {"glove-ace", "gap-random", "gap-weighted-bert"} & parsing


def test_a_tables_state_grows_but_not_under_other_code(tmp_path, edit, tiny_encoder, monkeypatch):
    vectors = dict(flag.removeprefix("--set=").split("=") for flag in lstm.flags("glove", tmp_path))

    def cells(system, seeds=1, defaults=None, **changes):
        changes |= vectors if system == "glove" else {"encoder": tiny_encoder}
        (cell,) = plan_cells(LAYOUTS["table3"], [system], "sample", changes)
        if defaults:
            cell.recipe = later_release(monkeypatch, cell.recipe, **defaults)
        return plan_studies(LAYOUTS["table3"], [cell], seeds, 1)[0]

    start(cells("glove"), tmp_path)
    start(cells("spanbert-base"), tmp_path)
    assert left(cells("glove", 2), tmp_path) == [2]
    assert left(cells("glove", max_grad_norm=2), tmp_path) == [1]
    assert left(cells("glove", 2, {"max_grad_norm": 2.0}), tmp_path) == [1, 2]
    assert left(cells("glove", 2, {"novelty": 3}), tmp_path) == [2]
    edit("lightning_modules/encoders/bilstm.py")
    assert left(cells("spanbert-base", 2), tmp_path) == [2]
    edit(LOSS)
    with pytest.raises(InputError, match=LOSS):
        left(cells("spanbert-base", 2), tmp_path)


def test_the_codes_digest_follows_what_trains_and_nothing_else(edit):
    def code():
        return json.dumps(code_digests(find_preset("small-sample")))

    seen = [code()]
    edit(LOSS, '"""', '# a comment\n\n\n"""Reworded. ')
    edit(LOSS, "import torch\n", "import \\\n    torch\n")
    edit(LOSS, ") -> Tensor:", ") -> 'torch.Tensor':")
    edit("lightning_modules/encoders/transformer.py", "int8 is for a CPU", "int8 needs a CPU")
    edit("lightning_modules/resolver.py", "this checkpoint can only", "it can only")
    edit("lightning_modules/settings.py", "    seed:", "    novelty: int = 3\n    seed:")
    for name in (
        "jobs/cli/train.py",
        "datamodules/files/pages.py",
        "lightning_modules/gap/mlp.py",
        "lightning_modules/encoders/onnx_encoder.py",
    ):
        edit(name)
    assert code() == seen[0]
    for name in (
        "jobs/runners/loops.py",
        "datamodules/batching/segments.py",
        "lightning_modules/metrics/chains.py",
        "lightning_modules/span/head.py",
    ):
        edit(name)
        seen.append(code())
    for template in (
        "SCALE = {}\n",
        "def f(x):\n    mode = '{}'\n    if x:\n        return mode\n    raise ValueError\n",
        "class Config:\n    margin: float = {}\n",
        "class MySettings:\n    margin: ClassVar[float] = {}\n",
    ):
        edit("lightning_modules/settings.py", new=template.format(1))
        seen.append(code())
        edit("lightning_modules/settings.py", template.format(1), template.format(2))
        seen.append(code())
    assert len(set(seen)) == len(seen)


@pytest.mark.parametrize(
    ("main", "line", "helper"),
    [
        ("idea.py", "import idea_losses", "idea_losses.py"),
        ("idea/model.py", "from .losses import focal", "idea/losses.py"),
        ("idea/model.py", "from idea import losses", "idea/losses.py"),
    ],
)
def test_a_plugins_helper_modules_are_digested(tmp_path, monkeypatch, main, line, helper):
    (tmp_path / main).parent.mkdir(exist_ok=True)
    (tmp_path / main).write_text(f"import numpy\n{line}\n")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    recipe, module = find_preset("small-sample"), main.removesuffix(".py").replace("/", ".")
    recipe = replace(recipe, system=replace(recipe.system, resolver=f"{module}:Model"))
    seen = []
    for text in ("focal = 1", "focal = 2"):
        (tmp_path / helper).write_text(text)
        forget_code()
        seen.append(code_digests(recipe))
    assert [name for name in seen[0] if seen[0][name] != seen[1][name]] == [helper]
    assert not [name for name in seen[0] if name.startswith("numpy")]


def test_a_large_grid_stores_every_value_and_makes_few_recipes(tmp_path, monkeypatch):
    axes = {"ffnn_size": range(1, 21), "feature_size": range(1, 19), "epochs": range(1, 13)}
    sweep, made = make_sweep(axes), []
    monkeypatch.setattr(sweep, "recipe", lambda t: made.append(t) or Sweep.recipe(sweep, t))
    assert len(left(sweep, tmp_path)) == 4320
    assert len(made) <= 50
    stored = json.loads((tmp_path / sweep.name / "study.json").read_text())["sweep"]
    assert stored["axes"] == {key: list(values) for key, values in axes.items()}
    settings = sweep.common.settings.flat()
    assert settings.keys() - stored["common"]["settings"].keys() == {"frozen_cache_mb"}


def test_a_spec_is_the_same_once_it_is_stored():
    recipe = find_preset("small-sample")
    spec = TrainingSpec.of(recipe, recipe.load_corpus(), 2)
    assert TrainingSpec.stored(json.loads(json.dumps(vars(spec)))) == spec
