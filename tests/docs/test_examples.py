import re
import runpy
import shutil
from unittest.mock import patch

import pytest
from typer.main import get_command

import corefgrid
from docs import generate
from jobs.cli import app
from tests.commands import ROOT
from tests.docs.pages import DOCS, README, command_lines, examples
from tests.jobs.predict.samples import STORED


def with_examples(language):
    pages = [page for page in (README, *DOCS) if examples(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@with_examples("python")
def test_python_examples_print_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    for name in ("small", "fast"):
        shutil.copytree(STORED, tmp_path / "runs" / name / "model")
    monkeypatch.chdir(tmp_path)
    names = {}
    for code, output in examples(page, "python"):
        exec(compile(code, page, "exec"), names)
        assert capsys.readouterr().out == output


def parse(words):
    """Raises what the command would for a wrong flag or argument, and runs nothing."""
    match words:
        case ["corefgrid", name, *arguments]:
            command = get_command(app).commands[name]
        case ["python", script, *arguments] if script.startswith("tune/"):
            with patch("jobs.sweep.command.run_command") as run:
                runpy.run_path(str(ROOT / script), run_name="__main__")
            command = get_command(run.call_args.args[0])
        case ["ray", "submit", _, script, *rest] if "--" in rest:
            return parse(["python", script, *rest[rest.index("--") + 1 :]])
        case _:
            return None
    return command.make_context(words[1], arguments).params


@with_examples("sh")
def test_commands_take_the_flags_that_the_page_gives(page):
    for script, _ in examples(page, "sh"):
        for words in command_lines(script):
            parse(words)


@pytest.mark.parametrize(
    "start", ["corefgrid train small-sample", "python tune/demo.py", "ray submit a tune/demo.py --"]
)
def test_a_wrong_flag_is_found(start):
    assert parse([*start.split(), "--workers", "2"])["workers"] == 2
    with pytest.raises(Exception, match="No such option"):
        parse([*start.split(), "--wrong"])


def test_the_reference_is_what_the_code_gives():
    if not hasattr(get_command(app).commands["ui"].params[0], "type_descriptor"):
        pytest.skip("the reference is written with the typer of constraints.txt")
    for page, text in generate.pages().items():
        assert page.read_text("utf-8") == text, f"{page.name} is out of date: run `make docs`"


def test_the_reference_has_every_public_name():
    page = (generate.REFERENCE / "python.md").read_text("utf-8")
    assert set(corefgrid.__all__) - set(re.findall(r"`(\w+)[`(.]", page)) == set()
