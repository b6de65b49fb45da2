"""Install spaCy's English model, which is not on PyPI."""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib import invalidate_caches, metadata
from pathlib import Path

from datamodules.errors import InputError
from datamodules.files.storage import staged
from datamodules.language.syntax import MODEL

_SECONDS = 300


def install() -> None:
    """Try spaCy's own download, then conda-forge's copy. Does nothing if the model is there."""
    if _installed():
        return
    faults = []
    for name, source in (("spacy download", _from_spacy), ("conda-forge", _from_conda_forge)):
        print(f"Installing {MODEL} with {name}", file=sys.stderr)
        try:
            source()
        except subprocess.CalledProcessError as error:
            faults.append(f"{name}: {error.stdout.strip().rpartition(chr(10))[2][:200]}")
        except (subprocess.TimeoutExpired, OSError) as error:
            faults.append(f"{name}: {error}")
        if _installed():
            return
    raise InputError("\n  ".join([f"cannot install {MODEL}", *faults]))


def _installed() -> bool:
    invalidate_caches()
    return any(metadata.distributions(name=MODEL))


def _from_spacy() -> None:
    _run(sys.executable, "-m", "spacy", "download", MODEL)


def _from_conda_forge() -> None:
    """Install the model from conda-forge. It is plain data, so it can move between environments."""
    client = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if client is None:
        raise FileNotFoundError("none of micromamba, mamba and conda is on the PATH")
    series = ".".join(metadata.version("spacy").split(".")[:2])
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch) / "env"
        options = ("--yes", "--no-deps", "--override-channels", "--channel", "conda-forge")
        _run(client, "create", *options, "--prefix", str(prefix), f"spacy-model-{MODEL}={series}")
        record = next(prefix.rglob(f"{MODEL}-*.dist-info"), prefix / "absent")
        for folder in (record.with_name(MODEL), record):  # the record marks it installed, so last
            with staged(Path(sysconfig.get_path("purelib")) / folder.name) as draft:
                shutil.copytree(folder, draft)


def _run(*command: str) -> None:
    subprocess.run(
        command,
        check=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=_SECONDS,
    )
