"""What a training is, written down. `train`, sweeps and tables all store it and compare it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from datamodules.corpus import Corpus
from datamodules.errors import InputError, listed
from datamodules.files.cache import digest
from datamodules.language import syntax
from jobs.cluster.job_files import local_paths, path_settings
from jobs.cluster.shared_file import content_digest
from jobs.console import messages
from jobs.presets import SYSTEMS
from jobs.runners.code_digest import LOOP, code_digests
from jobs.systems import Recipe
from lightning_modules.encoders.hub import COMMITS, commit_of
from lightning_modules.encoders.released import names_a_file, place_of
from lightning_modules.gap.settings import NO_ENCODER
from lightning_modules.settings import Settings, marks_of

ALLOW_CHANGED_CODE = "--allow-changed-code"
CHANGED_CODE = "changed_code"
"""The tag of a run that went on from the results of other training code."""
_COMMIT = "commit."


@dataclass(frozen=True)
class TrainingSpec:
    """All that decides a training's results."""

    system: str
    settings: Mapping[str, Any]
    """All that can change a score. A local file counts by its contents."""
    corpus: Mapping[str, Any]
    """Its options, and digests of its contents. None stands for a value that is not on record."""
    workers: int
    versions: Mapping[str, str] = field(default_factory=dict)
    """Each Hub model's commit, and the version of spaCy's model if training parses."""
    code: Mapping[str, str] = field(default_factory=dict)
    """A digest of each file of the training code."""

    @classmethod
    def requested(cls, recipe: Recipe, corpus: Corpus[Any], workers: int) -> Self:
        """Return the part that a command chooses, without versions or code."""
        contents = {
            "corpus_fingerprint": corpus.fingerprint,
            "corpus_labels": corpus.labels,
            "corpus_has_singletons": corpus.singletons,
        }
        settings = by_content(recipe.settings)
        return cls(recipe.system.name, settings, contents | _options(recipe.options), workers)

    @classmethod
    def of(cls, recipe: Recipe, corpus: Corpus[Any], workers: int) -> Self:
        """Return the whole spec, as this process would train it."""
        versions = commits(recipe.settings)
        with suppress(InputError):  # the training itself says what is missing
            if recipe.settings.parses:
                versions[syntax.MODEL] = syntax.model_version()
        requested = cls.requested(recipe, corpus, workers)
        return replace(requested, versions=versions, code=code_digests(recipe))

    @classmethod
    def stored(cls, values: Mapping[str, Any]) -> Self:
        """Read a stored spec. A setting that was added since gets the value that it had then."""
        spec = cls(**values)
        if not (system := SYSTEMS.get(spec.system)):  # its plugin is not installed here
            return spec
        settings = system.settings.stored({}).scoring() | dict(spec.settings)
        corpus = _options(system.task.options) | dict(spec.corpus)
        return replace(spec, settings=settings, corpus=corpus)

    def flat(self) -> dict[str, Any]:
        """Return what a command chooses, under the names that messages use."""
        return {"system": self.system, **self.settings, **self.corpus, "--workers": self.workers}

    @property
    def key(self) -> str:
        """A digest of what a command chooses. It is not stored, as a new setting changes it."""
        return digest(sorted(self.flat().items()))[:16]

    @property
    def tags(self) -> dict[str, str]:
        """The MLflow tags that record its versions and code."""
        code = {"training_code": digest(self.code)[:12]} if LOOP in self.code else {}
        return {**self.versions, **code}

    def differences(self, now: "TrainingSpec") -> list[str]:
        """List all that has changed but the code."""
        return differences({**self.flat(), **self.versions}, {**now.flat(), **now.versions})


@dataclass(frozen=True)
class Changes:
    """What has changed since some results were trained, and the one rule for going on from them."""

    differences: list[str]
    files: list[str]
    """The files of the training code that have changed."""
    other_code: bool
    """Whether the code differs or is not on record, as in an earlier format's state."""

    @classmethod
    def between(cls, pairs: Iterable[tuple[TrainingSpec, TrainingSpec]]) -> Self:
        """Compare each stored spec with what would be trained now."""
        found, files, other_code = dict[str, None](), set[str](), False
        for then, now in pairs:
            found |= dict.fromkeys(then.differences(now))
            if then.code != now.code:
                files.update(changed_files(then.code, now.code))
                other_code = True
        return cls(list(found), sorted(files), other_code)

    def obstacle(self, allow_changed_code: bool, start_anew: str) -> str:
        """Return why training may not go on, or nothing. `start_anew` is the other way out."""
        if self.differences:
            return (
                f"it began under other conditions: {listed(self.differences)}. Restore those to"
                f" resume it, or {start_anew}"
            )
        if self.files and not allow_changed_code:
            return (
                f"these files have changed since the training began: {listed(self.files)}. Restore"
                f" them, add {ALLOW_CHANGED_CODE} to resume regardless, or {start_anew}"
            )
        return ""

    @property
    def cause(self) -> str:
        """What has changed, as a clause. Empty if nothing has."""
        files = f"these files have changed: {listed(self.files)}" if self.files else ""
        known = "; ".join(filter(None, [listed(self.differences), files]))
        return known or ("an earlier release trained them" if self.other_code else "")

    def warn(self, start_anew: str) -> None:
        """Say so, if training now could give other results than the stored ones."""
        if self.cause:
            messages.print(
                f"warning: today's code may not give the stored results, as {self.cause}."
                f" To train from the start, {start_anew}"
            )


def differences(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Describe each value that has changed. One that either side has no record of has not."""
    return [
        f"{key} was {_shown(then[key])} and is now {_shown(value)}"
        for key, value in now.items()
        if then.get(key) not in (None, value)
    ]


def changed_files(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """List the files whose digests differ. A new file changes the one that imports it."""
    return [file for file, value in now.items() if then.get(file, value) != value]


def by_content(settings: Settings) -> dict[str, Any]:
    """Return the settings that can change a score, with a digest in place of each local path.

    A model's card is left out of its digest, so it is free to edit.
    """
    files = {
        key: content_digest(place_of(name), without=["README.md"] if key == "init" else [])
        for key, name in local_paths(settings).items()
    }
    return settings.scoring() | files


def commits(settings: Settings) -> dict[str, str]:
    """Return the commit of each Hub model that the settings name, if it can be found."""
    found = {}
    for name in path_settings(settings).values():
        if not (name == NO_ENCODER or names_a_file(name) or place_of(name).exists()):
            with suppress(OSError, ValueError):
                found[_COMMIT + name] = commit_of(name)
    return found


def pin(versions: Mapping[str, str]) -> None:
    """Make every loader in this process take these commits from now on."""
    COMMITS.update(
        {key.removeprefix(_COMMIT): v for key, v in versions.items() if key.startswith(_COMMIT)}
    )


def _options(options: Any) -> dict[str, Any]:
    """Return a corpus's options, without the paths: the fingerprint covers what those hold."""
    marks = marks_of(type(options))
    return {key: value for key, value in asdict(options).items() if not marks[key].path}


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value)) or "empty"
    return str(value) or "empty"
