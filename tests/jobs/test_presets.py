import pytest

from datamodules.errors import InputError
from jobs.cluster.capacity import TrialResources, divide
from jobs.presets import find_preset
from jobs.sweep.grid import Grid
from tests.commands import call, call_sweep, printed, run
from tune.spanbert_kbp import GRID

# Lu and Ng (2020), Table 2 and section 2.
KEYS = (
    "max_span_width",
    "max_top_antecedents",
    "max_training_segments",
    "top_span_ratio",
    "max_segment_length",
    "encoder_lr",
    "task_lr",
)
TABLE_2 = {
    "spanbert-base-ace": (30, 50, 3, 0.35, 384, 2e-5, 1e-4),
    "spanbert-large-ace": (30, 50, 3, 0.4, 512, 1e-5, 3e-4),
    "spanbert-base-ontonotes": (30, 50, 3, 0.4, 384, 2e-5, 1e-4),
    "spanbert-large-ontonotes": (30, 50, 3, 0.4, 512, 1e-5, 3e-4),
    "spanbert-base-kbp": (20, 50, 3, 0.35, 384, 2e-5, 1e-4),
    "spanbert-large-kbp": (10, 35, 3, 0.35, 512, 2e-5, 2e-4),
}
RANGES = (
    [10, 20, 30],
    [35, 40, 45, 50],
    [3, 4, 5],
    [0.3, 0.35, 0.4, 0.45, 0.5],
    [128, 256, 384, 512],
    [1e-5, 2e-5],
    [1e-4, 2e-4, 3e-4],
)


@pytest.mark.parametrize("name", TABLE_2)
def test_presets_equal_table_2(name):
    _, size, corpus = name.split("-")
    settings = printed(call("presets", name, "--json"))
    assert tuple(settings[key] for key in KEYS) == TABLE_2[name]
    assert settings["corpus"] == corpus
    assert settings["encoder"] == f"SpanBERT/spanbert-{size}-cased"

    point = printed(
        call_sweep(f"spanbert_{corpus}", "--size", size, "--table2", "--dry-run", "--json")
    )
    assert point["trials"] == 1
    assert tuple(value for key in KEYS for value in point["grid"][key]) == TABLE_2[name]


@pytest.mark.parametrize("corpus", ["ace", "ontonotes", "kbp"])
def test_each_script_has_the_papers_grid(corpus):
    shown = printed(call_sweep(f"spanbert_{corpus}", "--dry-run", "--json"))
    assert shown == {
        "trials": 4320,
        "epochs": 4320 * 20,
        "grid": dict(zip(KEYS, RANGES, strict=True)),
    }


def test_set_fixes_an_axis_and_grid_replaces_or_adds_one():
    changes = ["--set", "task_lr=5e-4", "--grid", "encoder_lr=3e-5, 0.00003", "--grid", "seed=1,2"]
    shown = printed(call_sweep("spanbert_kbp", *changes, "--dry-run", "--json"))
    assert shown["trials"] == 4320 // 3 // 2 * 2
    assert [shown["grid"][key] for key in ("task_lr", "encoder_lr", "seed")] == [
        [5e-4],
        [3e-5],
        [1, 2],
    ]


def test_only_departures_from_the_paper_make_a_stand_in():
    preset = find_preset("spanbert-base-kbp")
    assert Grid.build(preset, GRID).recipe({"task_lr": 3e-4, "seed": 5}).stand_in == ""
    grid = Grid.build(preset, GRID, corpus="litbank", fixed={"epochs": "2"})
    assert grid.recipe({"task_lr": 0.1}).stand_ins == {
        "corpus": "litbank",
        "epochs": 2,
        "task_lr": 0.1,
    }


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("max_span_widht", "3", "did you mean 'max_span_width'"),
        ("max_span_width", "0", "at least 1"),
        ("max_span_width", "2.5", "a whole number"),
        ("top_span_ratio", "1.5", "at most 1"),
        ("task_lr", "nan", "a number"),
        ("precision", "bf16", "did you mean 'bf16-mixed'"),
        ("gradient_checkpointing", "perhaps", "true or false"),
        ("fold", "first", "a whole number"),
        ("encoder", "./absent", "does not exist"),
    ],
)
def test_a_bad_setting_is_refused(key, value, message):
    with pytest.raises(InputError, match=message):
        find_preset("small-litbank").updated({key: value})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--grid", "task_lr=1e-4,fast"], "task_lr must be a number, not 'fast'"),
        (["--grid", "task_lr=1e-4", "--set", "task_lr=1e-4"], "both --set and --grid"),
        (["--grid", "fold=0,1"], "use --set"),
        (["--grid", "seed=1", "--grid", "seed=2"], "an axis twice"),
        (["--set", "epochs"], "KEY=VALUE"),
        (["--size", "larg"], "did you mean 'large'"),
        ([], "LDC2017E51"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_starts(arguments, message, tmp_path, monkeypatch):
    monkeypatch.setenv("COREFGRID_DATA", str(tmp_path))
    done = call_sweep("spanbert_kbp", *arguments, status=2, cwd=tmp_path)
    assert message in done.stderr
    assert list(tmp_path.iterdir()) == []


def imported(*arguments, status=0):
    lines = run("-X", "importtime", *arguments, status=status).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["--help"], 0), (["presets"], 0), (["train", "small-sample", "--set", "x=1"], 2)],
)
def test_the_door_imports_nothing_heavy(arguments, status):
    modules = imported("-m", "jobs.cli", *arguments, status=status)
    assert "typer" in modules
    assert not modules & {"torch", "ray", "mlflow"}


def test_the_span_model_needs_only_a_bare_gpu_box():
    absent = ["ray", "mlflow", "spacy", "lxml", "conllu", "pooch", "lightgbm", "jobs"]
    block = f"import sys; sys.modules.update(dict.fromkeys({absent}))"
    run("-c", f"{block}; import lightning_modules.span.resolver, benchmarks.span_head")


@pytest.mark.parametrize(
    ("resources", "workers", "jobs", "expected"),
    [
        ({"CPU": 2}, 1, 4320, TrialResources(1, cpus=1, gpus=0, concurrent=2)),
        ({"CPU": 2}, 2, 4320, TrialResources(2, cpus=1, gpus=0, concurrent=1)),
        ({"CPU": 16}, 2, 2, TrialResources(2, cpus=4, gpus=0, concurrent=2)),
        ({"CPU": 16, "memory": 13e9}, 1, 9, TrialResources(1, cpus=8, gpus=0, concurrent=2)),
        (
            {"CPU": 64, "GPU": 8},
            3,
            100,
            TrialResources(3, cpus=1, gpus=1, concurrent=2, one_node=True),
        ),
    ],
)
def test_trials_never_ask_for_more_than_there_is(resources, workers, jobs, expected):
    assert divide([resources], workers, jobs) == expected


def test_more_workers_than_gpus_are_refused():
    with pytest.raises(InputError, match="3 workers need a GPU each, and there are 2"):
        divide([{"CPU": 64, "GPU": 2}], 3, 1)
