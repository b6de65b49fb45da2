"""`make gpu-test` itself, at a small size on the pretend GPU."""

import os
import re
import subprocess
import sys

import pytest
import torch

from benchmarks import gpu, span_head
from tests.commands import ROOT
from tests.gpu import check

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="the real GPU is used")

PASSING = """
import pytest  # needs_gpu
@pytest.mark.gpu
@pytest.mark.parametrize("n", [1, 2])
def test_passes(n): assert n
@pytest.mark.gpu
def test_skips(): pytest.skip("needs two")
def test_needs_no_gpu(): assert False
"""


@pytest.fixture
def checked(tmp_path, capsys):
    """Runs the check on a file of tests, and gives its status, the table's cells and its errors."""

    def run(tests):
        (tmp_path / "test_made_up.py").write_text(tests)
        with check.pretend_benchmarks():
            status = check.main(check.SMALL, tmp_path)
        table, errors = capsys.readouterr()
        rows = (re.split(r"\s\s+", line) for line in table.splitlines()[2:])
        return status, [(name, cells) for name, *cells in rows], errors

    return run


def test_without_a_gpu_it_fails_in_one_line(capsys):
    assert check.main([]) == 1
    table, errors = capsys.readouterr()
    assert table == "" and re.fullmatch(r"error: .* no GPU .*\n", errors)


def test_one_table_holds_the_tests_and_each_way(checked, monkeypatch):
    seen, loss = [], span_head.mention_loss

    def watched(*arguments):
        half = torch.is_autocast_enabled("cuda") and torch.get_autocast_dtype("cuda")
        seen.append((torch.backends.cuda.matmul.allow_tf32, half))
        return loss(*arguments)

    def too_large(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(span_head, "mention_loss", watched)
    monkeypatch.setattr(gpu, "PRESETS", gpu.PRESETS[:1])
    plain = span_head.HEADS["plain"]
    monkeypatch.setitem(
        span_head.HEADS, "plain", lambda head, *a: (too_large if head.training else plain)(head, *a)
    )
    status, rows, _ = checked(PASSING)
    tests, ways = rows[:2], dict(rows[2:])
    assert status == 0
    assert [cells for _, cells in tests] == [["2 passed"], ["1 skipped"]]
    assert tests[1][0].endswith("test_made_up (needs two)")
    assert [name.partition(" (")[0] for name in ways] == [
        *(f"{mode}, {name}" for mode in ("inference", "training") for name in gpu.VARIANTS),
        *(f"{row}, spanbert-large-kbp" for row in ("fit step", "GPU busy", "operations")),
    ]
    assert re.fullmatch(r"[\d,.]+ ms", *ways["fit step, spanbert-large-kbp"])
    assert ways["GPU busy, spanbert-large-kbp"] == ["not measured"]
    assert ways["training, defaults"][1] == "1.00"
    assert ways["training, plain head"] == ["out of memory"]
    assert seen[::2] == [
        (True, False),
        (False, False),
        (True, torch.bfloat16),
        (True, torch.float16),
    ]


@pytest.mark.parametrize("broken", ["test", "benchmark"])
def test_a_failure_is_shown_and_fails_the_check(broken, checked, monkeypatch):
    def rows(options):
        yield "a way", "1 ms"
        assert broken != "benchmark", "the cause"

    monkeypatch.setattr(gpu, "rows", rows)
    failing = "@pytest.mark.gpu\ndef test_fails(): raise ValueError('the cause')"
    status, table, errors = checked(PASSING + failing * (broken == "test"))
    results = [result for _, (result,) in table]
    assert (status, "the cause" in errors) == (1, True)
    assert {"2 passed", "1 ms", "1 FAILED" if broken == "test" else "FAILED"} <= set(results)


def test_only_a_package_that_is_not_there_is_a_skip(tmp_path):
    mark = "import pytest\n@pytest.mark.gpu\n"
    files = {
        "at_the_top": "import absent_package.part",
        "inside": mark + "def test(): import absent_package",
        "misspelt": mark + "def test(): import json.absent_part",
    }
    for name, text in files.items():
        (tmp_path / f"test_{name}.py").write_text(text)
    rows, passed = check.run_tests(tmp_path)
    assert not passed
    assert [(name.rpartition("test_")[2], outcome) for name, outcome in rows] == [
        ("at_the_top (needs the package absent_package)", "1 skipped"),
        ("inside (needs the package absent_package)", "1 skipped"),
        ("misspelt", "1 FAILED"),
    ]


LACKING = "ray mlflow spacy en_core_web_sm lightgbm udapi conllu playwright xdist hypothesis"
BARE = f"""
import importlib.metadata, sys
sys.modules.update(dict.fromkeys({LACKING.split()}))

def version(name, known=importlib.metadata.version):
    return known("not-installed" if name == "corefgrid" else name)

importlib.metadata.version = version
"""


def test_it_runs_where_neither_corefgrid_nor_ray_nor_mlflow_is_installed(tmp_path, monkeypatch):
    (tmp_path / "bare.py").write_text(BARE + "import benchmarks.gpu")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, (tmp_path, ROOT))))
    little = "test_a_model_predicts_as_on_a_cpu and (glove or trees)"
    files = check.gpu_files(ROOT / "tests")
    rows, passed = check.run_tests(*files, "-p", "bare", "-m", "pretend_gpu", "-k", little)
    assert passed
    assert set(rows) >= {
        ("tests.gpu.test_systems", "1 passed"),
        ("tests.gpu.test_systems (needs the package lightgbm)", "1 skipped"),
        ("tests.jobs.predict.test_api (needs the package spacy)", "1 skipped"),
        ("tests.jobs.trials.test_gpu_sweeps (needs the package ray)", "1 skipped"),
    }


@pytest.mark.parametrize("with_wheels", [False, True])
def test_make_takes_the_python_at_hand_where_there_are_only_wheels(with_wheels, tmp_path):
    for name in ("setup.cfg", "constraints.txt", *[".whl/a.whl"] * with_wheels):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    command = ["make", "-nf", ROOT / "Makefile", "gpu-test", f"PYTHON={sys.executable}"]
    steps = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert ("-m venv" in steps, "--no-index" in steps) == (not with_wheels, with_wheels)
    assert "-m tests.gpu.check" in steps
