"""`make gpu-test`: every test that needs a GPU, then the benchmarks, as one table."""

import os
import subprocess
import sys
import traceback
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import torch

from tests.commands import ROOT

_OUTCOMES = {"failure": "FAILED", "error": "FAILED", "skipped": "skipped"}


def run_tests(folder):
    """A row for each file and outcome, and whether pytest was content. It shows what failed."""
    with TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.xml"
        command = [sys.executable, "-m", "pytest", folder, "-qm", "gpu", f"--junitxml={report}"]
        offline = os.environ | {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
        done = subprocess.run(command, cwd=ROOT, env=offline, stdout=subprocess.PIPE, text=True)
        if done.returncode:
            print(done.stdout, file=sys.stderr)
        counts = Counter(map(_outcome, ElementTree.parse(report).iter("testcase")))
    rows = [(name, f"{count} {outcome}") for (name, outcome), count in sorted(counts.items())]
    return rows, not done.returncode


def _outcome(case):
    name = case.get("classname") or case.get("name")  # the second, of a file that did not import
    for part in case:
        if part.tag in _OUTCOMES:
            reason = f" ({part.get('message')})" * (part.tag == "skipped")
            return name + reason, _OUTCOMES[part.tag]
    return name, "passed"


def main(arguments=None, folder=ROOT / "tests"):
    """The exit status. The arguments are the benchmark's."""
    if not torch.cuda.is_available():
        print(f"error: torch {torch.__version__} finds no GPU that it can use", file=sys.stderr)
        return 1
    from benchmarks import gpu

    options = gpu.parse(arguments)
    print("Testing, then timing. This takes some minutes.", file=sys.stderr)
    rows, passed = run_tests(folder)  # before this process takes any of the GPU's memory
    try:
        rows += gpu.rows(options)
    except Exception:  # the tests' results must not be lost with it
        traceback.print_exc()
        rows, passed = [*rows, ("benchmarks.gpu", "FAILED")], False
    print(gpu.table(options, rows))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
