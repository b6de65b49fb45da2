"""What a later launch must share with the earlier ones. Epochs are made up, as in test_leading."""
# ruff: noqa: F811

import json
import pickle
import shutil
from dataclasses import field, make_dataclass, replace

import pytest
from jobs.runners.provenance import go_on_from, provenance

from datamodules.errors import InputError
from datamodules.language import syntax
from jobs.cluster.job_files import JobFiles
from jobs.presets import PRESETS, find_preset
from jobs.reproduce.cells import Cells, plan_cells
from jobs.runners import code_digest
from jobs.sweep.design import Design
from jobs.sweep.grid import Grid
from jobs.sweep.study import Sweep
from lightning_modules.encoders.loading import load_tokenizer
from tests.commands import ROOT
from tests.hub import FIRST, NAME, SECOND, publish  # noqa: F401
from tests.jobs.trials.test_driver import RATES, leading, make_sweep, out, train  # noqa: F401
from tests.lightning_modules.lstm import tiny as lstm

LOSS = "lightning_modules/span/loss.py"


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Changes a copy of the source, which is then the code that is digested."""
    for package in ("jobs", "lightning_modules", "datamodules"):
        skipped = shutil.ignore_patterns("__pycache__", "sample")
        shutil.copytree(ROOT / package, tmp_path / "source" / package, ignore=skipped)

    def edit(name, old="", new="import math\n"):
        text = (path := tmp_path / "source" / name).read_text()
        assert old in text
        path.write_text(text.replace(old, new, 1) if old else text + new)
        monkeypatch.setattr(code_digest, "ROOT", tmp_path / "source")
        code_digest._read.cache_clear()

    return edit


def start(study, out):
    with leading(study, out) as progress:
        train(progress, study.trials[0], 0.5)
    return study


def left(study, out):
    with leading(study, out) as progress:
        return [trial.number for trial in progress.waiting]


def with_defaults(recipe, **defaults):
    """As a later release would have it."""
    specs = [(key, type(value), field(default=value)) for key, value in defaults.items()]
    kind = make_dataclass("Later", specs, bases=(type(recipe.settings),), frozen=True, kw_only=True)
    settings = kind(**recipe.settings.flat() | defaults)
    return replace(recipe, system=replace(recipe.system, settings=kind), settings=settings)


def test_a_later_launch_and_its_workers_load_the_first_ones_commit(out, publish, tiny_encoder):
    newer = shutil.copytree(tiny_encoder, out / "newer")
    with (newer / "vocab.txt").open("a") as vocabulary:
        vocabulary.write("zebra\n")
    axes = {"encoder": [NAME, str(tiny_encoder)], **RATES}
    publish(tiny_encoder, FIRST)
    first = start(make_sweep(axes), out)
    (out / first.name / "conditions.json").unlink()

    publish(newer, SECOND)
    assert "zebra" in load_tokenizer(NAME).get_vocab()
    with leading(again := make_sweep(axes), out) as progress:
        job_files = pickle.dumps(JobFiles.pack([]))
        train(progress, again.trials[1], 0.5)
    assert [trial.provenance[f"commit.{NAME}"] for trial in again.trials[:2]] == [FIRST, FIRST]

    publish(newer, SECOND)
    pickle.loads(job_files).unpack()
    assert "zebra" not in load_tokenizer(NAME).get_vocab()


def test_a_changed_default_mixes_no_trials_and_a_new_setting_changes_nothing(out, monkeypatch):
    def sweep(**defaults):
        recipe = with_defaults(find_preset("small-sample"), **defaults)
        return Sweep(Design(Grid.build(recipe, RATES)), 1)

    first = start(sweep(weight_decay=0.01), out)
    assert sweep(weight_decay=0.5).name != first.name
    monkeypatch.setattr("jobs.runners.identity._FIRST_DEFAULTS", {})  # as for a plugin's system
    assert sweep(weight_decay=0.5).name == first.name
    with pytest.raises(InputError, match=r"weight_decay was 0.01 and is now 0.5\. .* --name"):
        left(sweep(weight_decay=0.5), out)
    assert left(sweep(weight_decay=0.01, novelty=3), out) == [2, 3, 4]


def test_changed_code_is_refused_until_the_named_file_is_deleted(out, edit):
    first = start(make_sweep(), out)
    edit(LOSS)
    with pytest.raises(InputError, match=f"code has changed in {LOSS}\\. ") as refusal:
        left(make_sweep(), out)
    file = out / first.name / "conditions.json"
    assert str(file) in str(refusal.value)
    file.write_text("[]")
    with pytest.raises(InputError, match=r"conditions\.json: expected a JSON object"):
        left(make_sweep(), out)
    file.unlink()
    assert left(make_sweep(), out) == [2, 3, 4]


def test_other_code_may_begin_a_sweep_again_or_report_a_finished_one(out, edit):
    with leading(first := make_sweep(), out) as progress:
        progress.broke(first.trials[0], InputError("a bug"), "")
    edit(LOSS)
    with leading(mended := make_sweep(), out) as progress:
        for trial in mended.trials[:3]:
            train(progress, trial, 0.5)
        progress.broke(mended.trials[3], InputError("too wide"), "")
    edit(LOSS)
    assert left(later := make_sweep(), out) == []
    assert [trial.failure for trial in later.trials] == ["", "", "", "too wide"]
    assert later.trials[0].provenance == mended.trials[0].provenance != first.trials[0].provenance


def test_another_spacy_model_is_refused_only_where_it_is_used(out, monkeypatch):
    perturbed = {"perturb": ["none", "verb-seen", "nam-unseen"]}
    monkeypatch.setattr(syntax, "model_version", lambda: "3.8.0")
    for axes in (RATES, perturbed):
        start(make_sweep(axes), out)
    monkeypatch.setattr(syntax, "model_version", lambda: "3.9.0")
    assert left(make_sweep(), out) == [2, 3, 4]
    with pytest.raises(InputError, match=r"en_core_web_sm was 3\.8\.0 and is now 3\.9\.0"):
        left(make_sweep(perturbed), out)
    parsing = [name for name, recipe in PRESETS.items() if syntax.MODEL in provenance(recipe)]
    assert {"stanford-ace", "gap-parallelism", "gap-lstm-dot", "gap-weighted-bert-syntax"} <= {
        *parsing
    }
    assert not {"glove-ace", "gap-random", "gap-weighted-bert"} & {*parsing}


def test_the_tables_state_grows_but_not_under_other_conditions(out, edit, tiny_encoder):
    vectors = dict(flag.removeprefix("--set=").split("=") for flag in lstm.flags("glove", out))

    def cells(system, seeds=1, defaults=None, **changes):
        changes |= vectors if system == "glove" else {"encoder": tiny_encoder}
        (cell,) = plan_cells([system], "sample", changes, False)
        cell.recipe = with_defaults(cell.recipe, **defaults or {})
        return Cells([cell], seeds, 1)

    start(cells("glove"), out)
    start(cells("spanbert-base"), out)
    assert left(cells("glove", 2), out) == [2]
    assert left(cells("glove", max_grad_norm=2), out) == [1]
    with pytest.raises(InputError, match=r"glove's max_grad_norm was 5.0 and is now 2.0.* --out"):
        left(cells("glove", 2, {"max_grad_norm": 2.0}), out)
    edit("lightning_modules/encoders/bilstm.py")
    assert left(cells("spanbert-base", 2), out) == [2]
    edit(LOSS)
    with pytest.raises(InputError, match=LOSS):
        left(cells("spanbert-large"), out)


def test_the_codes_digest_follows_what_trains_and_nothing_else(edit):
    def code():
        return provenance(find_preset("small-sample"))["training_code"]

    seen = [code()]
    edit(LOSS, '"""', '# a comment\n\n\n"""Reworded. ')
    edit(LOSS, "import torch\n", "import \\\n    torch\n")
    edit("lightning_modules/settings.py", "    seed:", "    novelty: int = 3\n    seed:")
    for name in (
        "jobs/cli/train.py",
        "datamodules/files/pages.py",
        "lightning_modules/gap/mlp.py",
    ):
        edit(name)
    assert code() == seen[0]
    for name in (
        "jobs/runners/loops.py",
        "datamodules/batching/segments.py",
        "lightning_modules/metrics/chains.py",
    ):
        edit(name)
        seen.append(code())
    edit(LOSS, new="SCALE = 1\n")
    seen.append(code())
    edit(LOSS, "SCALE = 1", "SCALE = 2")
    assert len({*seen, code()}) == 6


def test_a_single_training_goes_on_at_its_commit_and_not_under_other_code(
    publish, edit, tiny_encoder, tmp_path
):
    recipe = find_preset("small-sample").updated({"encoder": NAME})
    publish(tiny_encoder, FIRST)
    stored = provenance(recipe)
    publish(tiny_encoder, SECOND)
    go_on_from(stored, recipe, tmp_path)
    assert provenance(recipe)[f"commit.{NAME}"] == FIRST
    edit(LOSS)
    with pytest.raises(InputError, match=f"training_code was {stored['training_code']} and is now"):
        go_on_from(stored, recipe, tmp_path)


def test_a_large_grid_stores_every_value_and_makes_few_recipes(out, monkeypatch):
    axes = {"ffnn_size": range(1, 21), "feature_size": range(1, 19), "epochs": range(1, 13)}
    sweep, made = make_sweep(axes), []
    monkeypatch.setattr(sweep, "recipe", lambda t: made.append(t) or Sweep.recipe(sweep, t))
    assert len(left(sweep, out)) == 4320
    assert len(made) <= 2 * (20 + 18 + 12)
    stored = json.loads((out / sweep.name / "conditions.json").read_text())
    assert sorted(map(int, stored["epochs"].split(", "))) == list(axes["epochs"])
    assert stored.keys() >= sweep.common.settings.flat().keys() - {"frozen_cache_mb"}
