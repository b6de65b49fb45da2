"""What a setting declares, and what follows from it, for a plugin's as for ours."""

from dataclasses import dataclass, make_dataclass
from typing import Literal

import pytest

from datamodules.errors import InputError
from jobs.cluster.job_files import path_settings
from lightning_modules.settings import Settings, setting
from lightning_modules.span.settings import SpanSettings


@dataclass(frozen=True, kw_only=True)
class Mine(SpanSettings):
    tags: Literal["BIO", "stack"] = setting("BIO", role="weights")
    beams: int = setting(1, role="inference", memory="costs")
    added_later: bool = setting(True, before=False)
    focus: float = 2.0
    ffnn_size: int = 7


def test_a_plugins_settings_join_the_roles_in_one_line_each():
    assert {"tags", "ffnn_size"} <= Mine().fixed()
    assert not {"beams", "focus"} & Mine().fixed()
    assert "beams" in Mine.named(role="inference", memory="costs")
    assert (Mine().added_later, Mine.stored({}).added_later) == (True, False)
    with pytest.raises(InputError, match="at least 1"):
        Mine(ffnn_size=0)


@pytest.mark.parametrize("typed", ["BIO", "bio", " Bio "])
def test_a_choice_keeps_its_capitals(typed):
    assert Mine().updated({"tags": typed}).tags == "BIO"


@pytest.mark.parametrize(
    ("kind", "default"), [(tuple[str, ...], ("a", "b")), (float | None, None), (Literal[1, 2], 1)]
)
def test_a_setting_of_another_type_is_refused_by_name(kind, default):
    odd = make_dataclass("Odd", [("members", kind, default)], bases=(Settings,), frozen=True)
    with pytest.raises(InputError, match=r"Odd\.members has the type"):
        odd()


def test_a_plugins_own_file_counts_beside_a_starting_model():
    taught = make_dataclass(
        "Taught", [("teacher", str, setting("", path=True))], bases=(SpanSettings,), frozen=True
    )
    assert path_settings(taught(init="a", teacher="b")) == {"init": "a", "teacher": "b"}
