"""Trains a student on a teacher's labels of raw text, and then on gold."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from datamodules.corpora import corpus_folder, load_corpus
from datamodules.corpus import Corpus
from datamodules.document import Document
from datamodules.errors import InputError, listed
from datamodules.files import owned
from datamodules.files.cache import digest
from datamodules.files.lock import sole_writer
from datamodules.files.storage import refuse_to_write_into_corpus, staged
from datamodules.formats import jsonl, write_lines
from datamodules.formats.base import Losses
from datamodules.formats.inputs import Inputs
from datamodules.language.passage import Passage
from datamodules.overlap import HeldOut, letters_of
from jobs.cluster.shared_file import content_digest
from jobs.console import messages
from jobs.models import CARD, MEMBERS, UNFINISHED, WEIGHTS, Model
from jobs.runners.evaluate import refuse_training_texts
from jobs.runners.outputs import refuse_to_write_into_corpora
from jobs.runners.parts import Job, Parts, folder_beside
from jobs.runners.spec import by_content
from jobs.runners.stream import resolved
from jobs.runners.train import Trained, checked_corpus, train
from jobs.systems import Recipe
from lightning_modules.windowing import Windowing

LABELLED, FIRST_STAGE = "labelled", "on-labelled"
_RECORD = "distill.json"
_OPEN = ("gum-full", "litbank")
log = logging.getLogger("corefgrid")


def distill(
    teacher: Model,
    texts: Path,
    student: Recipe,
    out: Path,
    *,
    epochs: int,
    workers: int = 1,
    test: bool = False,
    allow_changed_code: bool = False,
) -> Trained:
    """Write the student as `out/model`. Each of the three steps resumes, and none is done twice."""
    job, out = Job(teacher, Windowing()), out.resolve()
    if not (student.system.task.finds_chains and student.system.resolver_class.parallel):
        raise InputError(f"{student.preset} cannot be a student: name a preset of a span model")
    refuse_to_write_into_corpora([student.corpus], out)
    refuse_to_write_into_corpus(texts, out)
    gold = checked_corpus(student, workers, test=test)
    for split in gold.splits:  # what the teacher was trained on, it would pass on
        refuse_training_texts(teacher, gold, split)
    student, inputs = student.fitted_to(gold), Inputs(texts)
    student.system.resolver_class.check(student.settings)
    first = student.updated({"epochs": epochs}, str(out / LABELLED))
    if _scheme_of(teacher) in student.flat().get("schemes", "").split():
        first = first.updated({"scheme": _scheme_of(teacher)})
    first = replace(first, corpus_options={}, from_corpus=frozenset())

    out.mkdir(parents=True, exist_ok=True)
    with sole_writer(out / ".distilling", InputError("another run is writing this folder", out)):
        if (out / LABELLED / "train.jsonl").is_file():
            _claim(out, teacher, texts, gold, first)
        else:
            kept = _without_held_out(inputs, [gold, *_other_corpora(teacher)])
            _claim(out, teacher, texts, gold, first)
            _label(job, kept, gold, out, workers)
        start = out / FIRST_STAGE / "model"
        options: dict[str, Any] = {"workers": workers, "allow_changed_code": allow_changed_code}
        if not (start / CARD).is_file() or (start / UNFINISHED).exists():
            messages.print("Training on the teacher's labels")
            train(first, out / FIRST_STAGE, **options)
        messages.print(f"Training on {gold.name}")
        settings = student.settings.updated({"init": str(start)})
        return train(replace(student, settings=settings), out, test=test, **options)


def _claim(out: Path, teacher: Model, texts: Path, gold: Corpus[Any], student: Recipe) -> None:
    """Record what the folder's steps are made from, or refuse a folder with other steps."""
    now = {
        "the teacher": teacher.folder and content_digest(teacher.folder / WEIGHTS),
        "the teacher's scheme": _scheme_of(teacher),
        "the texts": content_digest(texts),
        "the corpus": gold.labels,
        **by_content(student.settings),
    }
    if (record := out / _RECORD).is_file():
        try:
            then = dict(json.loads(record.read_bytes()))
        except (ValueError, TypeError) as error:
            raise InputError(f"this file is damaged: {error}", record) from None
        if changed := [name for name, value in now.items() if then.get(name, value) != value]:
            raise InputError(f"these have changed: {listed(changed)}. Give another --out", out)
    elif taken := [name for name in (LABELLED, FIRST_STAGE, "model") if (out / name).exists()]:
        raise InputError(f"{taken[0]} is already here: give another --out", out)
    else:
        with staged(record) as draft:
            draft.write_text(json.dumps(now))


def _scheme_of(teacher: Model) -> str:
    """Return the scheme that the teacher follows on raw text."""
    settings = teacher.recipe.settings.flat()
    return str(
        settings.get("scheme")
        or settings.get("schemes", "").partition(" ")[0]
        or teacher.recipe.corpus
    )


def _other_corpora(teacher: Model) -> Iterator[Corpus[Any]]:
    """Yield the corpora of the teacher or its members, and the open ones that are on this disk."""
    folders = sorted(teacher.folder.glob(f"{MEMBERS}/*")) if teacher.folder else []
    recipes = [model.recipe for model in (teacher, *map(Model.open, folders))]
    for recipe in {str([r.corpus, r.corpus_options]): r for r in recipes if r.corpus}.values():
        try:
            yield recipe.load_corpus()
        except InputError as error:
            log.warning("the texts are not checked against a corpus of the teacher's: %s", error)
    yield from (load_corpus(name) for name in _OPEN if corpus_folder(name).is_dir())


@dataclass(frozen=True)
class _Kept:
    """The passages of some inputs, but for those that are left out."""

    inputs: Inputs
    left_out: frozenset[int]

    def __len__(self) -> int:
        return len(self.inputs) - len(self.left_out)

    def __iter__(self) -> Iterator[Passage]:
        return (passage for at, passage in enumerate(self.inputs) if at not in self.left_out)


def _without_held_out(inputs: Inputs, corpora: Sequence[Corpus[Document]]) -> _Kept:
    """Leave out repeats, and each text with a passage of dev or test, such as its whole book."""
    held_out = HeldOut(d for one in corpora for s in ("dev", "test") for d in one.splits.get(s, ()))
    shared, unused, seen = [], set(), set()
    for at, passage in enumerate(inputs):
        if held_out.overlaps(letters := letters_of(passage.text)):
            shared.append(passage.document.name)
            unused.add(at)
        elif not letters or (text := digest(letters.decode())) in seen:
            unused.add(at)
        else:
            seen.add(text)
    if shared:
        cause = "%d text(s) share a passage with a dev or test split, and are left out: %s"
        log.warning(cause, len(shared), listed(shared))
    if len(unused) == len(inputs):
        raise InputError("no text is left to label", inputs.root)
    return _Kept(inputs, frozenset(unused))


def _label(job: Job, passages: _Kept, gold: Corpus[Document], out: Path, workers: int) -> None:
    """Write a corpus with the teacher's chains as train, and gold documents as dev."""
    dev = gold.split("dev")
    scheme = next((d.scheme for d in dev if d.scheme == _scheme_of(job.model)), dev[0].scheme)
    with (
        folder_beside(out / LABELLED) as folder,
        closing(resolved(passages, Parts(job, folder), workers)) as found,
        owned.writing(out / LABELLED) as draft,
    ):
        labelled = (passage.document for passage in found)
        for split, documents in (
            ("train", labelled),
            ("dev", (d for d in dev if d.scheme == scheme)),
        ):
            write_lines(jsonl.write(documents, Losses()), draft / f"{split}.jsonl")
