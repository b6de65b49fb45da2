"""The papers' tables: what each trains and measures, and how it is set out."""

from datamodules.errors import unknown_name
from jobs.reproduce.layouts.base import Layout
from jobs.reproduce.layouts.classes import ClassLayout
from jobs.reproduce.layouts.gap import GapLayout
from jobs.reproduce.layouts.oracles import OracleLayout
from jobs.reproduce.layouts.perturbations import PerturbationLayout
from jobs.reproduce.layouts.scores import ScoreLayout
from jobs.reproduce.layouts.settings import SettingsLayout

LAYOUTS: dict[str, Layout] = {
    layout.name: layout
    for layout in (
        SettingsLayout("table2"),
        ScoreLayout("table3"),
        OracleLayout("table4"),
        ClassLayout("table5"),
        PerturbationLayout("table7"),
        ScoreLayout("table9"),
        GapLayout("gap-table3"),
    )
}


def find_layout(name: str) -> Layout:
    if name.lower() not in LAYOUTS:
        raise unknown_name("table", name, LAYOUTS)
    return LAYOUTS[name.lower()]
