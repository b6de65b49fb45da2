"""`make gpu-test` itself, at a small size on the pretend GPU."""

import re

import pytest
import torch

from benchmarks import gpu, span_head
from tests.gpu import check
from tests.gpu.pretend import pretend_cuda

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="the real GPU is used")

SMALL = ["--words=8", "--layers=1", "--width=12", "--repeats=1"]
PASSING = """
import pytest
@pytest.mark.gpu
@pytest.mark.parametrize("n", [1, 2])
def test_passes(n): assert n
@pytest.mark.gpu
def test_skips(): pytest.skip("needs two")
def test_needs_no_gpu(): assert False
"""


@pytest.fixture
def checked(tmp_path, monkeypatch, capsys):
    """Runs the check on a file of tests, and gives its status, the table's cells and its errors."""

    def run(tests):
        (tmp_path / "test_made_up.py").write_text(tests)
        with pretend_cuda():
            status = check.main(SMALL, tmp_path)
        table, errors = capsys.readouterr()
        rows = (re.split(r"\s\s+", line) for line in table.splitlines()[2:])
        return status, [(name, cells) for name, *cells in rows], errors

    for module in ("timing", "random_model"):
        monkeypatch.setattr(f"benchmarks.{module}.DEVICE", "cuda")
    monkeypatch.setattr(torch.cuda, "max_memory_allocated", lambda: 0)  # it has no allocator
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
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
    plain = span_head.HEADS["plain"]
    monkeypatch.setitem(
        span_head.HEADS, "plain", lambda head, *a: (too_large if head.training else plain)(head, *a)
    )
    status, rows, _ = checked(PASSING)
    tests, ways = rows[:2], dict(rows[2:])
    assert status == 0
    assert [cells for _, cells in tests] == [["2 passed"], ["1 skipped"]]
    assert tests[1][0].endswith("test_made_up (needs two)")
    assert list(ways) == [
        f"{mode}, {name}" for mode in ("inference", "training") for name in gpu.VARIANTS
    ]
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
