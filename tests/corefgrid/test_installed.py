"""The wheel, outside the checkout: beside a plugin, and beside a user's own `jobs`."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.commands import ROOT, run
from tests.tiny import flags, write_corpus

pytestmark = pytest.mark.slow

_SOURCE = ("corefgrid", "datamodules", "jobs", "lightning_modules", "tune", "examples")
SWEEP = 'from jobs.sweep import main\n\nmain("focal-sample", {"focus": [1, 2]})\n'
NOTED = """
# A plugin that is not installed. It notes whose jobs it met, and whether Ray uploaded a copy of it.
import glob, os, sys, jobs

copies = [c for at in sys.path if "py_modules" in at for c in glob.glob(at + "/noted.py")]
with open(f"{folder}/{{os.getpid()}}.seen", "w") as file:
    print(jobs.__file__, bool(copies), file=file)
"""
OTHER_PIPELINES = """
import warnings

warnings.filterwarnings("error", "Failure attempting to register")
import spacy, mlflow

nlp = spacy.blank("en")
print(len(nlp("Ann left.")), mlflow.MlflowClient("sqlite:///own.db").search_experiments()[0].name)
import corefgrid
for use in (lambda: nlp.add_pipe("corefgrid"), lambda: corefgrid.load):
    try:
        use()
    except ImportError as error:
        print(error)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Our wheel and the example's, installed in one folder."""
    folder = tmp_path_factory.mktemp("installed")
    for name in _SOURCE:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--quiet"]
    projects = folder, folder / "examples" / "focal_plugin"
    run("-m", "pip", "install", *offline, "--target", folder / "site", *projects)
    return folder / "site"


@pytest.fixture
def project(site, tmp_path):
    """Options for a process in a project that has packages of our names."""
    for name in ("jobs", "datamodules"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise SystemExit('the user\\'s own')\n")
    return {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}


def test_the_wheel_holds_every_file_of_the_packages(site):
    def files(root):
        found = (path for name in _SOURCE[:4] for path in (root / name).rglob("*.*"))
        return {path.relative_to(root) for path in found if path.suffix != ".pyc"}

    assert files(ROOT) - files(site) == set()


def test_a_plugin_runs_in_a_halving_sweep_of_two_workers_and_its_model_predicts(
    site, project, tiny_encoder, tmp_path
):
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts" / "focal.py").write_text(SWEEP)
    (tmp_path / "noted.py").write_text(NOTED.format(folder=tmp_path))
    project["env"]["COREFGRID_PLUGINS"] = "noted"
    write_corpus(tmp_path / "stories")
    options = (
        "--corpus=stories",
        "--workers=2",
        "--grid=focus=1,1.5",
        *flags(tiny_encoder, epochs=8),
    )
    done = run("scripts/focal.py", *options, "--scheduler=halving", "--json", **project)
    model = json.loads(done.stdout)["model"]
    assert (done.stderr.count("  epoch 2 "), done.stderr.count("  epoch 3 ")) == (2, 1)

    seen = [path.read_text().split() for path in tmp_path.glob("*.seen")]
    assert {ours for ours, _ in seen} == {str(site / "jobs" / "__init__.py")}
    assert sum(uploaded == "True" for _, uploaded in seen) >= 2
    (tmp_path / "text.txt").write_text("Ann met Bob. She left.")
    run(site / "bin" / "corefgrid", "predict", model, "text.txt", "-o", "out.jsonl", **project)
    assert [[0, 0], [4, 4]] in json.loads((tmp_path / "out.jsonl").read_bytes())["clusters"]


def test_a_users_package_harms_no_pipeline_and_is_named_where_it_hides_ours(
    site, project, tmp_path
):
    words, *errors = run("-c", OTHER_PIPELINES, **project).stdout.splitlines()
    hidden = f"{tmp_path / 'datamodules'} hides corefgrid's own package 'datamodules': rename it"
    assert words == "3 Default"
    assert [error[: len(hidden)] for error in errors] == [hidden] * 2
    assert hidden in run("-m", "corefgrid", "--help", status=2, **project).stderr
    demo = [sys.executable, "-m", "tune.demo"]
    assert hidden in subprocess.run(demo, capture_output=True, text=True, **project).stderr
