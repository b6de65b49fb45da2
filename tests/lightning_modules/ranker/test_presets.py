import json
import runpy
import sys
from collections import Counter

import pytest

from datamodules.errors import InputError
from jobs.presets import find_preset
from lightning_modules.ranker.settings import RankerSettings
from tests.commands import ROOT

# Lu and Ng (2020), section 2: wrong link, false anaphoric, false new.
BEST = {"ace": (1.0, 0.5, 1.0), "ontonotes": (1.0, 0.5, 0.8), "kbp": (1.0, 0.5, 0.8)}
SEARCHED = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3, 1.4, 1.5]


@pytest.mark.parametrize("corpus", BEST)
def test_presets_and_grids_are_the_papers(corpus, monkeypatch, capsys):
    def dry_run(*flags):
        monkeypatch.setattr(sys, "argv", ["sweep", "--dry-run", *flags])
        with pytest.raises(SystemExit, match=r"^0$"):
            runpy.run_path(str(ROOT / "tune" / f"stanford_{corpus}.py"), run_name="__main__")
        return capsys.readouterr().out

    recipe = find_preset(f"stanford-{corpus}")
    settings = recipe.settings
    assert (settings.alpha_wl, settings.alpha_fa, settings.alpha_fn) == BEST[corpus]
    assert (recipe.corpus, recipe.stand_in) == (corpus, "")
    grid = {"alpha_wl": [1.0], "alpha_fa": SEARCHED, "alpha_fn": SEARCHED}
    assert json.loads(dry_run("--json")) == {"trials": 225, "epochs": 225 * 300, "grid": grid}
    assert dry_run("--table2").startswith(f"1 trial of stanford-{corpus} on {corpus}\n")


def test_the_laptop_preset_names_every_departure():
    laptop, paper = find_preset("stanford-litbank"), find_preset("stanford-ontonotes").flat()
    assert laptop.stand_ins == {k: v for k, v in laptop.flat().items() if v != paper[k]}


@pytest.mark.parametrize(
    ("changes", "counts"),
    [
        ({}, (150, 50, 100)),
        ({"epochs": 12}, (6, 2, 4)),
        ({"epochs": 3}, (1, 1, 1)),
        ({"epochs": 2}, (1, 0, 1)),
        ({"epochs": 1}, (0, 0, 1)),
        ({"epochs": 9, "top_pairs_share": 0}, (6, 0, 3)),
        ({"epochs": 9, "top_pairs_share": 0, "ranking_share": 1}, (0, 0, 9)),
        ({"epochs": 10, "top_pairs_share": 0.5, "ranking_share": 0.5}, (0, 5, 5)),
    ],
)
def test_the_stages_divide_the_epochs(changes, counts):
    names = ("all-pairs", "top-pairs", "ranking")
    expected = Counter(dict(zip(names, counts, strict=True))).elements()
    assert RankerSettings(**changes).stages() == list(expected)


def test_shares_above_the_whole_are_refused():
    with pytest.raises(InputError, match="add up to at most 1"):
        RankerSettings(top_pairs_share=0.7)
