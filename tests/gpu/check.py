"""`make gpu-test`: every test that needs a GPU, then the benchmarks, as one table."""

import os
import subprocess
import sys
import traceback
from collections import Counter
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch
from xml.etree import ElementTree

import torch

from tests.commands import ROOT
from tests.gpu.pretend import pretend_cuda

SMALL = ["--words=8", "--layers=1", "--width=12", "--repeats=1"]
_OUTCOMES = {"failure": "FAILED", "error": "FAILED", "skipped": "skipped"}


def gpu_files(folder):
    """The test files that have GPU tests. The others are not imported, as they need much more."""
    files = sorted(folder.rglob("test_*.py"))
    return [f for f in files if f.parent.name == "gpu" or b"needs_gpu" in f.read_bytes()]


def run_tests(*selection):
    """A row for each file and outcome, and whether pytest was content. It shows what failed."""
    with TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.xml"
        options = ["-q", "-p", "tests.gpu.missing", "--continue-on-collection-errors"]
        command = [sys.executable, "-m", "pytest", *options, f"--junitxml={report}", *selection]
        # The machine's own plugins of pytest are not needed, and may not suit its version.
        own = {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run(
            command, cwd=ROOT, env=os.environ | own, stdout=subprocess.PIPE, text=True
        )
        if done.returncode:
            print(done.stdout, file=sys.stderr)
        if not report.exists():
            return [("pytest", "FAILED")], False
        counts = Counter(map(_outcome, ElementTree.parse(report).iter("testcase")))
    rows = [(name, f"{count} {outcome}") for (name, outcome), count in sorted(counts.items())]
    return rows, not done.returncode and any(outcome == "passed" for _, outcome in counts)


def _outcome(case):
    name = case.get("classname") or case.get("name")  # the second, of a file that did not import
    for part in case:
        if part.tag == "skipped":
            reason = part.get("message")
            if reason == "collection skipped":  # its text is (file, line, 'Skipped: reason')
                reason = part.text.partition("Skipped: ")[2][:-2]
            name += f" ({reason})"
        if part.tag in _OUTCOMES:
            return name, _OUTCOMES[part.tag]
    return name, "passed"


@contextmanager
def pretend_benchmarks():
    with (
        patch("benchmarks.timing.DEVICE", "cuda"),
        patch("benchmarks.random_model.DEVICE", "cuda"),
        pretend_cuda(),
    ):
        yield


def main(arguments=None, folder=ROOT / "tests"):
    """The exit status. The arguments are the benchmark's, and `--pretend`."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if pretend := "--pretend" in arguments:
        arguments = [*SMALL, *(word for word in arguments if word != "--pretend")]
    elif not torch.cuda.is_available():
        print(
            f"error: torch {torch.__version__} finds no GPU that it can use. PRETEND=1 runs the"
            " tests on the pretend one",
            file=sys.stderr,
        )
        return 1
    from benchmarks import gpu

    options = gpu.parse(arguments)
    print("Testing, then timing. This takes some minutes.", file=sys.stderr)
    # Before this process takes any of the GPU's memory.
    rows, passed = run_tests(*gpu_files(folder), "-m", "gpu or pretend_gpu" if pretend else "gpu")
    with pretend_benchmarks() if pretend else nullcontext():
        try:
            rows += gpu.rows(options)
        except Exception:  # the tests' results must not be lost with it
            traceback.print_exc()
            rows, passed = [*rows, ("benchmarks.gpu", "FAILED")], False
        print(gpu.table(options, rows))
    if pretend:
        print("No GPU was used: the times are a CPU's, with a tiny model.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
