"""The published tables that `corefgrid reproduce` can run."""

from pkgutil import resolve_name

from datamodules.errors import unknown_name
from jobs.reproduce.table import PaperTable

LU_AND_NG = ("table2", "table3", "table4", "table5", "table7", "table9")
TABLES = {"gap-table3": "jobs.reproduce.gap:TABLE3"}


def find_table(name: str) -> PaperTable:
    if name.lower() not in TABLES:
        raise unknown_name("table", name, [*LU_AND_NG, *TABLES])
    table: PaperTable = resolve_name(TABLES[name.lower()])
    return table
