"""Runs a model on a user's files."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from io import BytesIO
from pathlib import Path

from datamodules.corpora.guard import refuse_to_join_input
from datamodules.corpus import Corpus
from datamodules.errors import InputError
from datamodules.files import owned
from datamodules.files.pages import SUFFIXES
from datamodules.files.storage import expanded, refuse_to_replace_input
from datamodules.formats import output_file, write_lines
from datamodules.formats.base import Losses
from datamodules.formats.corrections import CHECKSUM
from datamodules.formats.inputs import Inputs
from datamodules.formats.outputs import passage_writer
from datamodules.language.english import ENGLISH, language_code
from jobs.analysis.subject import last_part, model_name
from jobs.models import Model
from jobs.runners.evaluate import evaluate
from jobs.runners.parts import Job, Parts, folder_beside
from jobs.runners.stream import resolved
from lightning_modules.windowing import Windowing

_CHECKSUM = re.compile(f', "{CHECKSUM}": "[^"]*"'.encode())


def predict(
    model: Model,
    source: Path,
    target: Path,
    workers: int = 1,
    windowing: Windowing | None = None,
    language: str | None = None,
) -> None:
    source, target = expanded(source), expanded(target)
    for given in filter(None, (source, model.folder)):
        refuse_to_replace_input(given, target)
    owned.check_unless_old(target)
    if model.recipe.system.task.finds_chains or windowing:
        _write_chains(Job(model, windowing or Windowing()), source, target, workers, language)
        return
    if language and language_code(language) != ENGLISH:
        raise InputError(f"GAP's systems are for English only, and --language is {language}")
    task = model.recipe.system.task
    task.check_output(target)
    examples = task.read(source)
    corpus = Corpus(source.name, {"test": examples}, fingerprint="", singletons=model.singletons)
    answers = evaluate(model, corpus, "test", workers).predictions
    with output_file(target) as draft:
        task.write(examples, answers, draft)


def _write_chains(job: Job, source: Path, target: Path, workers: int, language: str | None) -> None:
    if target.suffix.lower() not in SUFFIXES:  # no reader takes a page for chains
        refuse_to_join_input(source, target)
    losses, subject = Losses(), f"{model_name(job.model.recipe)} on {last_part(source)}"
    write, inputs = passage_writer(target, losses, subject), Inputs(source, language)
    with (
        folder_beside(target) as folder,
        closing(resolved(inputs, Parts(job, folder), workers)) as passages,
    ):
        # It is written in the parts' folder, so even a killed process leaves no other file.
        write_lines(_while_harmless(write(passages), target), folder / "output")
        owned.put(folder / "output", target, lone=True)
    losses.report()


def _while_harmless(lines: Iterable[str], target: Path) -> Iterator[str]:
    """Yield the lines, but refuse at the first that differs from a file that has no record.

    An older release wrote the same lines without their checksums, and that file is adopted.
    """
    if owned.is_replaceable(target, lone=True):
        yield from lines
        return
    with target.open("rb") as old:
        for line in lines:
            for new in BytesIO(f"{line}\n".encode(errors="backslashreplace")):
                if old.readline(len(new)) not in (new, _CHECKSUM.sub(b"", new)):
                    owned.check(target, lone=True)
            yield line
        if not old.read(1):
            owned.adopt(target, lone=True)
