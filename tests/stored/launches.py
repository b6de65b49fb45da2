"""The name and the trial keys under which a command would look for state of format 1."""

import runpy
import sys
from unittest.mock import patch

import pytest

from jobs.presets import SYSTEMS
from jobs.trials import upgrade
from tests.commands import ROOT


class _Launched(BaseException):
    """Carries the study out of the command, past its handling of errors."""


def _launch(study, *_, **__):
    raise _Launched(study)


def study_of(command):
    """Runs a script of `tune/`, or `reproduce`, up to the point where it would start Ray."""
    program, *arguments = command.split()
    with pytest.MonkeyPatch.context() as changes, pytest.raises(_Launched) as stop:
        for system in SYSTEMS.values():  # no released encoder or vectors are needed for a name
            changes.setattr(system.resolver_class, "check", lambda settings: None)
        changes.setattr(sys, "argv", [program, *arguments])
        if program == "corefgrid":
            with patch("jobs.reproduce.run.launched", _launch):
                runpy.run_module("jobs.cli", run_name="__main__")
        else:
            with patch("jobs.sweep.search.launched", _launch):
                runpy.run_path(str(ROOT / program), run_name="__main__")
    return stop.value.args[0]


def launched(command):
    if (study := study_of(command)).sweep_spec:
        name, keys = upgrade.sweep_name(study, study.sweep_spec), [t.key for t in study.trials]
    else:
        name, keys = study.name, [upgrade.table_key(study, trial) for trial in study.trials]
    return {"name": name, "keys": " ".join(keys)}
